//! The supplier's store, and what its operator does to it.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use holdback::error::{Error, Kind, Result};
use holdback::ledger;
use holdback::wit::ledger::{Home, Step, View};
use holdback::wit::types::Action;
use serde::Deserialize;

use crate::auditor::Sight;
use crate::keys::SUPPLIER_KEYS;
use crate::wire::{Receipt, Task};
use crate::world::{Flaw, Scene, Shared, hash_of};

#[derive(Debug)]
pub struct LedgerRow {
    pub state: String,
    pub view: View,
    pub wake_at: Option<u64>,
    pub receipt: Option<Arc<Receipt>>,
    facts: OnceLock<u64>,
}

/// Until one is taken, the backup is of the empty store.
#[derive(Clone, Debug, Default, Hash)]
pub struct Backup {
    ledger: Option<Arc<LedgerRow>>,
    tasks: Vec<Task>,
}

/// A step that was saved.
pub struct Saved {
    pub decision: String,
    pub actions: Vec<Action>,
}

#[derive(Deserialize)]
struct Answer<'a> {
    receipt: Option<&'a str>,
}

impl Hash for LedgerRow {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let facts = || {
            let facts = ledger::facts(&self.state).expect("a saved state is sound");
            hash_of(&(facts, &self.receipt))
        };
        self.facts.get_or_init(facts).hash(hasher);
    }
}

impl Shared {
    /// The mark of what was purged goes back too, at worst to nothing.
    pub fn move_to_restored_store(&mut self) {
        let suffix = if self.has(Flaw::RestoreKeepsLedgerId) {
            ""
        } else {
            "+"
        };
        self.home = Arc::new(Home {
            ledger: format!("{}{suffix}", self.home.ledger),
            purged_through: None,
        });
    }
}

impl Scene<'_> {
    /// Calls the ledger on this delegation's state, if it has one, and saves the step.
    pub fn call_ledger(
        &mut self,
        event: impl FnOnce(Option<&str>, &Home, u64) -> Result<Step>,
    ) -> Result<Saved> {
        let now = self.shared.clock();
        *self.shared.supplier_time = now.max(*self.shared.supplier_time);
        let before = self.deal.ledger.clone();
        let opened_at = Some(self.deal.gate.view.opened_at);
        if before.is_none() && self.shared.home.purged_through >= opened_at {
            self.show(Sight::CauseForEscalation);
        }
        let step = event(
            before.as_ref().map(|row| &*row.state),
            &self.shared.home,
            now,
        )
        .inspect_err(|error| {
            self.shared
                .log(format_args!("    the ledger refuses: {error}"))
        })?;
        for record in &step.records {
            self.shared.reach(&record.event);
            self.shared
                .log(format_args!("    ledger: {}", record.event));
        }
        self.shared.reach(&step.decision);

        let receipt = match &before {
            Some(row) if row.view.answer == step.view.answer => row.receipt.clone(),
            _ => step.view.answer.as_deref().and_then(|answer| {
                let answer: Answer = serde_json::from_str(answer).expect("an answer is JSON");
                Some(Arc::new(Receipt::read(answer.receipt?)))
            }),
        };
        if let Some(receipt) = &receipt {
            self.show(Sight::ReceiptOffered(&receipt.jws));
        }
        self.deal.ledger = Some(Arc::new(LedgerRow {
            state: step.state,
            view: step.view,
            wake_at: step.wake_at,
            receipt,
            facts: OnceLock::new(),
        }));
        Ok(Saved {
            decision: step.decision,
            actions: step.actions,
        })
    }

    /// The same, for an event that needs a state.
    pub fn call_existing(
        &mut self,
        event: impl FnOnce(&str, &Home, u64) -> Result<Step>,
    ) -> Result<Saved> {
        self.call_ledger(|state, home, now| {
            let lost = || {
                Error::from(Kind::NotAllowed(
                    "the store no longer has this work".to_owned(),
                ))
            };
            event(state.ok_or_else(lost)?, home, now)
        })
    }

    /// Every process dies. What they had sent downstream goes on, with nobody to report it.
    pub fn crash(&mut self) {
        self.deal.executor = None;
        self.deal.jobs.clear();
        self.orphan_attempts();
    }

    pub fn purge(&mut self) {
        let row = self.deal.ledger.take().expect("only a state is purged");
        if !self.shared.has(Flaw::PurgeLeavesNoMark) {
            let home = Arc::make_mut(&mut self.shared.home);
            home.purged_through = home.purged_through.max(Some(row.view.opened_at));
        }
        self.show(Sight::FactsChanged);
    }

    pub fn back_up(&mut self) {
        self.deal.backup = Backup {
            ledger: self.deal.ledger.clone(),
            tasks: self.deal.tasks.clone(),
        };
    }

    pub fn restore(&mut self, with_tasks: bool) {
        self.crash();
        let backup = std::mem::take(&mut self.deal.backup);
        self.deal.ledger = backup.ledger;
        if with_tasks {
            self.deal.tasks = backup.tasks;
        }
        self.show(Sight::FactsChanged);
        self.show(Sight::CauseForEscalation);
    }

    pub fn rotate_key(&mut self) {
        self.shared.signer = (self.shared.signer + 1).min(SUPPLIER_KEYS.len() - 1);
    }
}
