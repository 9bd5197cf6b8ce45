//! The two ways in which a supplier's store forgets work: by a purge, and by a restore.
//!
//! Either way it must never again say that nothing happened. A purge raises `purged_through` in the
//! commit that deletes, so no step finds a state gone and the mark not yet raised. A restore cannot
//! say what it lost, so the store takes a new id, and work addressed to the old one is unknown.

use serde::{Deserialize, Serialize};

use super::effects::StoredKey;
use super::{Reply, Skipped, Stage, ledger_identity, page};
use crate::clock::Millis;
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::{LedgerIdentity, LedgerRow};
use crate::engine::store::{Cursor, Filter, Scan, record};
use crate::engine::supplier::ledgers;
use crate::error::Error;
use crate::id;

/// Each of a state's audit records is deleted by name, so a commit takes few states.
const PAGE_SIZE: usize = 20;

record! {
    LineNumber in LEDGER_AUDIT_LINES {
        delegator: String,
        id: String,
        seq: u64,
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Purging {
    before: Millis,
    dry_run: bool,
    page_size: usize,
    after: Option<Cursor>,
    purged: u64,
    damaged: Vec<Skipped>,
}

pub(super) fn start(
    cx: &Context,
    older_than: Millis,
    dry_run: bool,
    page_size: Option<usize>,
) -> Then {
    Then::next(Stage::Purging(Purging {
        before: cx.now.saturating_sub(older_than),
        dry_run,
        page_size: page_size.unwrap_or(PAGE_SIZE),
        after: None,
        purged: 0,
        damaged: Vec::new(),
    }))
}

impl Purging {
    /// If one of a page is saved meanwhile, the commit conflicts, and that one is no longer old.
    pub(super) fn run(mut self, cx: &mut Context) -> Flow {
        if self.dry_run {
            cx.store.read_any_version()?;
        }
        let before = self.before.cast_signed();
        let identity = ledger_identity(cx);
        let page = cx.store.scan::<LedgerRow>(&Scan {
            filters: vec![
                Filter::Is("finished", true.into()),
                Filter::Below("opened_at", before),
                Filter::Below("updated_at", before),
            ],
            ..page(self.after.take(), Some(self.page_size))
        });
        let (identity, page) = (identity?, page?);

        // The state has the last word, and not the columns that found it.
        let (mut finished, mut newest) = (Vec::new(), None);
        for row in page.rows {
            match ledgers::decode(&row) {
                Ok(ledger) if ledger.is_finished() && ledger.opened_at < self.before => {
                    newest = newest.max(Some(ledger.opened_at));
                    finished.push(row);
                }
                Ok(_) => {}
                Err(error) => self.damaged.push(Skipped::new(row.id, error)),
            }
        }
        self.purged += finished.len() as u64;
        let mut purged_through = identity.purged_through;
        if !self.dry_run && !finished.is_empty() {
            purged_through = purged_through.max(newest);
            let raised = LedgerIdentity {
                purged_through,
                ..identity.clone()
            };
            cx.store.update(&identity, raised);
            let deleted: Vec<_> = finished.iter().map(|row| delete(cx, row)).collect();
            deleted.into_iter().collect::<Flow<()>>()?;
        }

        self.after = page.next;
        Ok(match self.after {
            Some(_) => Then::next(Stage::Purging(self)),
            None => Then::reply(Reply::Purged {
                purged: self.purged,
                purged_through,
                damaged: self.damaged,
            }),
        })
    }
}

fn delete(cx: &mut Context, row: &LedgerRow) -> Flow<()> {
    let key = [(&row.delegator).into(), (&row.id).into()];
    let effects = cx.store.all::<StoredKey>(None, &key);
    let lines = cx.store.all::<LineNumber>(None, &key);
    cx.store.delete(row);
    effects?.iter().for_each(|effect| cx.store.delete(effect));
    lines?.iter().for_each(|line| cx.store.delete(line));
    Ok(())
}

pub(super) fn new_ledger_id(cx: &mut Context, confirmed: bool) -> Flow {
    let former = ledger_identity(cx)?;
    if !confirmed {
        return Err(Error::invalid(
            "with a new id, the store answers `unknown` for all earlier work, for good. That is \
             right only after a restore from backup. Add --yes to go on",
        )
        .into());
    }
    let ledger = id::mint()?;
    let renamed = LedgerIdentity {
        ledger: ledger.clone(),
        ..former.clone()
    };
    cx.store.update(&former, renamed);
    let former = former.ledger;
    Ok(Then::reply(Reply::NewLedgerId { ledger, former }))
}
