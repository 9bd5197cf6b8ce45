//! One change to many delegations.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::search::{self, DelegationId};
use super::{Change, Reply, Selection, Skipped, Stage, held_or_disputed};
use crate::engine::buyer::delegation;
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::{Cursor, Filter, Scan};
use crate::error::{Error, Result};
use crate::gate::Transition;

/// A page of delegations, part-way through.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Changing {
    change: Change,
    waiting: VecDeque<String>,
    changed: Vec<String>,
    failed: Vec<Skipped>,
    after: Option<Cursor>,
}

pub(super) fn start(cx: &mut Context, select: &Selection, change: Change, scan: Scan) -> Flow {
    change.check(select)?;
    let (waiting, after) = match select {
        Selection::One(name) => (VecDeque::from([search::resolve(cx, name)?]), None),
        Selection::Supplier(supplier) => unsettled(cx, Some(search::typed(supplier)?), scan)?,
        Selection::All {} => unsettled(cx, None, scan)?,
    };
    Ok(Then::next(Stage::Changing(Changing {
        change,
        waiting,
        changed: Vec::new(),
        failed: Vec::new(),
        after,
    })))
}

fn unsettled(
    cx: &mut Context,
    supplier: Option<&str>,
    mut scan: Scan,
) -> Flow<(VecDeque<String>, Option<Cursor>)> {
    scan.filters.push(held_or_disputed());
    if let Some(supplier) = supplier {
        if scan.after.is_none() {
            search::check_supplier(cx, supplier, "")?;
        }
        scan.filters.push(Filter::Is("supplier", supplier.into()));
    }
    let page = cx.store.scan::<DelegationId>(&scan)?;
    Ok((page.rows.into_iter().map(|row| row.id).collect(), page.next))
}

impl Changing {
    /// One delegation to a commit, so that a busy worker cannot make a whole page conflict for ever.
    pub(super) fn run(mut self, cx: &mut Context) -> Flow {
        if let Some(id) = self.waiting.pop_front() {
            match attempt(delegation::apply(cx, &id, &|it| self.change.apply(it)))? {
                Ok(_) => self.changed.push(id),
                Err(error) => self.failed.push(Skipped::new(id, error)),
            }
        }
        Ok(match self.waiting.is_empty() {
            false => Then::next(Stage::Changing(self)),
            true => Then::reply(Reply::Changed {
                changed: self.changed,
                failed: self.failed,
                after: self.after,
            }),
        })
    }
}

impl Change {
    fn check(&self, select: &Selection) -> Result<()> {
        let Self::Rekey {
            supplier_keys,
            oversight_keys,
        } = self
        else {
            return Ok(());
        };
        match (supplier_keys, oversight_keys, select) {
            (None, None, _) => Err(Error::invalid(
                "give the supplier's keys, the oversight keys or both",
            )),
            (Some(_), _, Selection::All {}) => Err(Error::invalid(
                "a supplier's keys on every delegation would let it sign for all suppliers: \
                 select that supplier",
            )),
            _ => Ok(()),
        }
    }

    fn apply(&self, transition: &mut Transition) -> Result<()> {
        match self {
            Self::Retry {} => {
                transition.retry();
                Ok(())
            }
            Self::Rekey {
                supplier_keys,
                oversight_keys,
            } => transition.rekey(supplier_keys.as_deref(), oversight_keys.as_deref()),
        }
    }
}
