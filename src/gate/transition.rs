//! One call on a gate: time passes, the event happens, and the money settles if it now can.

use super::state::{Cause, Gate, LastError, Undo};
use super::task::Phase;
use super::ticket::Ticket;
use crate::clock::{self, Millis};
use crate::error::Result;
use crate::json::Object;
use crate::wit::gate::BudgetDelta;
use crate::wit::types::AuditRecord;

/// What to save in one transaction, and what to do once it is saved.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub gate: Gate,
    pub tickets: Vec<Ticket>,
    pub records: Vec<AuditRecord>,
    pub budget: BudgetDelta,
    /// The peer's whole task or answer, if an event carried a current one.
    pub result: Option<String>,
    /// When to `advance`. Absent if time alone will change nothing.
    pub wake_at: Option<Millis>,
}

/// A gate on its way from one saved state to the next: `open` or `resume` it, apply any number of
/// events, and `finish`. After an event that fails, drop it.
#[derive(Clone)]
pub(crate) struct Transition {
    pub(super) gate: Gate,
    pub(super) tickets: Vec<Ticket>,
    pub(super) budget: BudgetDelta,
    pub(super) result: Option<String>,
    records: Vec<AuditRecord>,
}

impl Transition {
    /// Holds the amount of a gate that is new.
    pub fn open(gate: Gate) -> Self {
        let terms = &gate.terms;
        let detail = Object::new()
            .with("delegator", &terms.delegator)
            .with("supplier", &terms.supplier)
            .with("protocol", gate.peer.protocol.to_string())
            .with("class", &terms.class)
            .with("amount", terms.amount)
            .with("currency", &terms.currency)
            .with("budget", &terms.budget)
            .with("key", terms.business_key.as_ref().map(|key| &key.name))
            .with("exemption", terms.exemption)
            .with("cooperative", terms.ledger.is_some())
            .with("policy_version", &terms.policy_version);
        let mut transition = Self::new(gate);
        transition.budget.held = transition.gate.terms.amount.cast_signed();
        transition.record("opened", detail);
        transition.apply_deadline();
        transition.settle();
        transition
    }

    /// Lets time pass for a gate that was stored.
    pub fn resume(gate: Gate, now: Millis) -> Result<Self> {
        let mut transition = Self::new(gate);
        clock::tick(&mut transition.gate.now, now)?;
        transition.apply_deadline();
        transition.settle();
        Ok(transition)
    }

    fn new(gate: Gate) -> Self {
        Self {
            gate,
            tickets: Vec::new(),
            budget: BudgetDelta {
                held: 0,
                spent: 0,
                written_off: 0,
            },
            result: None,
            records: Vec::new(),
        }
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn finish(mut self) -> Result<Step> {
        self.settle();
        self.announce();
        self.announce_denial();
        Ok(Step {
            wake_at: self.gate.wake_at(),
            gate: self.gate,
            tickets: self.tickets,
            records: self.records,
            budget: self.budget,
            result: self.result,
        })
    }

    fn apply_deadline(&mut self) {
        if let Some(deadline) = self.gate.deadline().filter(|at| *at <= self.gate.now) {
            self.owe_undo_since(deadline, Cause::Deadline);
        }
    }

    pub(super) fn owe_undo(&mut self, cause: Cause) {
        self.owe_undo_since(self.gate.now, cause);
    }

    fn owe_undo_since(&mut self, since: Millis, cause: Cause) {
        if self.gate.undo.is_none() && self.gate.settlement.is_none() {
            self.gate.undo = Some(Undo {
                cause,
                since,
                was_in_flight: self.gate.sends.is_some() && !self.gate.task.phase.is_final(),
                cancel_had_outcome: false,
                cancel_acknowledged_at: None,
                poll_first: false,
                went_unanswered: false,
            });
            self.record("undo_owed", Object::new().with("cause", cause));
        }
    }

    pub(super) fn record(&mut self, event: &str, detail: impl serde::Serialize) {
        let Gate {
            trail, terms, now, ..
        } = &mut self.gate;
        self.records
            .push(trail.append(&terms.id, *now, event, &detail));
    }

    /// A failure that only repeats the last one is not recorded again.
    pub(super) fn note_error(&mut self, event: &str, source: &str, text: String) {
        let detail = Object::new().with("source", source).with("error", &text);
        let error = Some(LastError {
            source: source.to_owned(),
            text,
        });
        if self.gate.last_error != error {
            self.gate.last_error = error;
            self.record(event, detail);
        }
    }

    pub(super) fn clear_error(&mut self, source: &str) {
        self.gate.last_error.take_if(|error| error.source == source);
    }
}

impl Gate {
    /// The deadline, while it could still make an undo owed.
    pub(super) fn deadline(&self) -> Option<Millis> {
        let applies = self.undo.is_none() && self.task.phase != Phase::Completed;
        self.terms.deadline.filter(|_| applies)
    }
}
