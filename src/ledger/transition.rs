//! One change to a ledger: time passes, the store is checked, and events happen.

use super::event::Event;
use super::state::{Ledger, StoreIdentity};
use crate::clock::Millis;
use crate::error::Result;
use crate::wit::types::AuditRecord;

/// A ledger while events are applied to it. After an error, drop it: nothing has been saved.
#[derive(Clone)]
pub(crate) struct Transition {
    pub(super) ledger: Ledger,
    records: Vec<AuditRecord>,
}

/// What to save, in one transaction, before anything that was handed out is performed.
pub(crate) struct Step {
    pub ledger: Ledger,
    pub records: Vec<AuditRecord>,
}

impl Transition {
    /// Takes up a stored ledger. `store` must have been read with it, or after it.
    pub fn resume(mut ledger: Ledger, store: &StoreIdentity, now: Millis) -> Result<Self> {
        ledger.set_clock(now)?;
        let mut transition = Self {
            ledger,
            records: Vec::new(),
        };
        if transition.ledger.addressed_to != store.id {
            transition.lose_history("the store was restored");
        }
        Ok(transition)
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn finish(self) -> Step {
        Step {
            ledger: self.ledger,
            records: self.records,
        }
    }

    /// Only the store that the work was addressed to can say that nothing happened.
    pub(super) fn lose_history(&mut self, why: &str) {
        if !self.ledger.history_lost {
            self.ledger.history_lost = true;
            self.record(&Event::HistoryLost { why });
            self.withdraw_statement();
        }
    }

    pub(super) fn record(&mut self, event: &Event) {
        let Ledger { trail, id, now, .. } = &mut self.ledger;
        self.records
            .push(trail.append(id, *now, event.into(), event));
    }

    /// For an event that can recur without end.
    pub(super) fn record_folded(&mut self, event: &Event) {
        let Ledger { trail, id, now, .. } = &mut self.ledger;
        self.records
            .extend(trail.append_folded(id, *now, event.into(), "", event));
    }

    /// A failure that only repeats the last one is not recorded again.
    pub(super) fn note_error(&mut self, error: String) {
        if self.ledger.last_error.as_ref() != Some(&error) {
            self.record_folded(&Event::ActionFailed { error: &error });
            self.ledger.last_error = Some(error);
        }
    }
}
