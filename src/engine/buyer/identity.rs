//! Revoking a supplier's identity: bar it, and then tell each of its open delegations.
//!
//! The bar alone is enough to be safe, since every close looks for it. Telling them starts their
//! cancels at once.

use serde::{Deserialize, Serialize};

use super::delegation::{self, Advancing, Loaded};
use super::{Reply, Stage};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::tables::{BarredSupplier, Delegation, OPEN_DELEGATIONS};
use crate::engine::store::{Cursor, Filter, Scan, record};
use crate::limits;
use crate::wit::types::Failure;

record! {
    Named in DELEGATIONS {
        id: String,
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Revoking {
    supplier: String,
    reason: Option<String>,
    after: Option<Cursor>,
    told: Vec<String>,
    failed: Vec<(String, Failure)>,
}

pub(super) fn bar(cx: &mut Context, supplier: String, reason: Option<String>) -> Flow {
    limits::label("the supplier", &supplier, limits::NAME)?;
    reason.as_deref().map(limits::reason).transpose()?;
    if cx
        .store
        .get::<BarredSupplier>(&[(&supplier).into()])?
        .is_none()
    {
        cx.store.insert(BarredSupplier {
            supplier: supplier.clone(),
            revoked_at: cx.now,
        });
    }
    Ok(Then::next(Stage::Revoking(Revoking {
        supplier,
        reason,
        after: None,
        told: Vec::new(),
        failed: Vec::new(),
    })))
}

impl Revoking {
    /// One delegation to a commit, so that a busy worker cannot make a whole batch conflict for ever.
    pub(super) fn run(mut self, cx: &mut Context) -> Flow {
        let page = cx.store.scan::<Named>(&Scan {
            index: Some(&OPEN_DELEGATIONS),
            filters: vec![Filter::Is("supplier", (&self.supplier).into())],
            after: self.after.take(),
            limit: 1,
            ..Scan::default()
        })?;
        for Named { id } in page.rows {
            match attempt(self.tell(cx, &id))? {
                Ok(()) => self.told.push(id),
                Err(error) => {
                    cx.log_error(&format!("delegation {id:?} is damaged"), &error);
                    self.failed.push((id, error.into()));
                }
            }
        }
        self.after = page.next;
        Ok(match self.after {
            Some(_) => Then::next(Stage::Revoking(self)),
            None => Then::reply(Reply::Revoked {
                ids: self.told,
                failed: self.failed,
            }),
        })
    }

    fn tell(&self, cx: &mut Context, id: &str) -> Flow<()> {
        if let Some(row) = cx.store.get::<Delegation>(&[id.into()])? {
            let event: delegation::Event = &|it| it.revoke_identity(self.reason.as_deref());
            delegation::apply_to(cx, &Loaded::read(row)?, Advancing::IfServed, event)?;
        }
        Ok(())
    }
}
