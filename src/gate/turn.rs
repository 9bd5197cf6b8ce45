//! One call on a gate: time passes, the event happens, and the money settles if it now can.

use super::state::{Cause, Gate, LastError, Undo};
use super::task::Phase;
use crate::clock::{self, Millis};
use crate::error::Result;
use crate::json::Object;
use crate::wit::gate::{BudgetDelta, Step};
use crate::wit::types::{Action, AuditRecord};

pub(super) struct Turn {
    pub gate: Gate,
    pub actions: Vec<Action>,
    pub budget: BudgetDelta,
    pub result: Option<String>,
    records: Vec<AuditRecord>,
}

impl Turn {
    pub fn open(gate: Gate) -> Result<Step> {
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
        let mut turn = Self::new(gate);
        turn.budget.held = turn.gate.terms.amount.cast_signed();
        turn.record("opened", detail);
        turn.apply_deadline();
        turn.finish()
    }

    /// The event works on a copy, so an error changes nothing.
    pub fn run(state: &str, now: Millis, event: &dyn Fn(&mut Self) -> Result<()>) -> Result<Step> {
        let mut turn = Self::resume(state, now)?;
        event(&mut turn)?;
        turn.finish()
    }

    pub fn resume(state: &str, now: Millis) -> Result<Self> {
        let mut turn = Self::new(Gate::decode(state)?);
        clock::tick(&mut turn.gate.now, now)?;
        turn.apply_deadline();
        turn.settle();
        Ok(turn)
    }

    fn new(gate: Gate) -> Self {
        Self {
            gate,
            actions: Vec::new(),
            budget: BudgetDelta {
                held: 0,
                spent: 0,
                written_off: 0,
            },
            result: None,
            records: Vec::new(),
        }
    }

    fn finish(mut self) -> Result<Step> {
        self.settle();
        self.announce();
        self.announce_denial();
        Ok(Step {
            state: self.gate.encode()?,
            view: self.gate.view(),
            wake_at: self.gate.wake_at(),
            actions: self.actions,
            records: self.records,
            budget_delta: self.budget,
            result: self.result,
        })
    }

    fn apply_deadline(&mut self) {
        if let Some(deadline) = self.gate.deadline().filter(|at| *at <= self.gate.now) {
            self.owe_undo_since(deadline, Cause::Deadline);
        }
    }

    pub fn owe_undo(&mut self, cause: Cause) {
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

    pub fn record(&mut self, event: &str, detail: Object) {
        let Gate {
            trail, terms, now, ..
        } = &mut self.gate;
        self.records
            .push(trail.append(&terms.id, *now, event, detail));
    }

    /// A failure that only repeats the last one is not recorded again.
    pub fn note_error(&mut self, event: &str, source: &str, text: String) {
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

    pub fn clear_error(&mut self, source: &str) {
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
