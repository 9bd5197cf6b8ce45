//! One call on a ledger: time passes, the store is checked, and the event happens.

use super::state::Ledger;
use super::ticket::Ticket;
use crate::clock::{self, Millis};
use crate::error::Result;
use crate::json::Object;
use crate::wit::ledger::{Home, Step};
use crate::wit::types::{Action, AuditRecord};

/// How the caller goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Decision {
    Recorded,
    Start,
    Resume,
    Repeat,
    Reject,
    Attempt,
    Replay,
    Late,
    Complete,
    NotYet,
    Fenced,
    TooLate,
}

pub(super) struct Turn {
    pub ledger: Ledger,
    actions: Vec<Action>,
    records: Vec<AuditRecord>,
}

impl Turn {
    /// The event works on a copy, so an error changes nothing.
    pub fn run(
        state: &str,
        home: &Home,
        now: Millis,
        event: &dyn Fn(&mut Self) -> Result<Decision>,
    ) -> Result<Step> {
        Self::resume(state, home, now)?.then(event)
    }

    pub fn resume(state: &str, home: &Home, now: Millis) -> Result<Self> {
        let mut turn = Self::new(Ledger::decode(state)?);
        clock::tick(&mut turn.ledger.now, now)?;
        if turn.ledger.addressed_to != home.ledger {
            turn.go_astray("the store was restored");
        }
        Ok(turn)
    }

    pub fn new(ledger: Ledger) -> Self {
        Self {
            ledger,
            actions: Vec::new(),
            records: Vec::new(),
        }
    }

    pub fn then(mut self, event: &dyn Fn(&mut Self) -> Result<Decision>) -> Result<Step> {
        let decision = event(&mut self)?;
        Ok(Step {
            state: self.ledger.encode()?,
            view: self.ledger.view(),
            decision: decision.to_string(),
            wake_at: self.ledger.wake_at(),
            actions: self.actions,
            records: self.records,
        })
    }

    /// Only the store that the work was addressed to can say that nothing happened.
    pub fn go_astray(&mut self, why: &str) {
        if !self.ledger.astray {
            self.ledger.astray = true;
            self.record("astray", Object::new().with("why", why));
            self.withdraw_statement();
        }
    }

    pub fn hand_out(&mut self, ticket: Ticket, detail: Object) {
        self.actions.push(Action {
            kind: ticket.kind(),
            ticket: ticket.to_string(),
            request: None,
            detail: detail.finish(),
        });
    }

    pub fn record(&mut self, event: &str, detail: Object) {
        let Ledger { trail, id, now, .. } = &mut self.ledger;
        self.records.push(trail.append(id, *now, event, &detail));
    }

    /// A failure that only repeats the last one is not recorded again.
    pub fn note_error(&mut self, text: String) {
        if self.ledger.last_error.as_ref() != Some(&text) {
            self.record("action_failed", Object::new().with("error", &text));
            self.ledger.last_error = Some(text);
        }
    }
}

impl Ledger {
    fn wake_at(&self) -> Option<Millis> {
        let work = self
            .next_pending()
            .map(|effect| effect.due_at())
            .or(self.sign_due_at());
        let stop = self.stop.map(|retry| retry.next_at);
        Some(work.into_iter().chain(stop).min()?.max(self.now))
    }
}
