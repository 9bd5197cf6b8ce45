//! The ledger as its host sees it.

use super::effect::{Effect, Standing};
use super::state::Ledger;
use crate::clock::Millis;
use crate::extension::Answer;
use crate::json::Object;
use crate::wit;

impl Ledger {
    pub(super) fn view(&self) -> wit::ledger::View {
        let receipt = self.receipt();
        let answer = receipt.map_or(Answer::Pending, |it| Answer::Receipt(it.jws.clone()));
        let (phase, is_at_rest) = match (receipt, self.fenced_at) {
            (Some(_), _) => ("receipted", true),
            (None, Some(_)) => ("undoing", false),
            (None, None) if self.completed => ("completed", self.next_pending().is_none()),
            (None, None) => ("open", false),
        };
        let attention = self.effects.iter().any(Effect::needs_attention);
        let summary = receipt.map(|it| {
            Object::new()
                .with("seq", it.seq)
                .with("outcome", it.outcome)
        });
        wit::ledger::View {
            delegator: self.delegator.clone(),
            id: self.id.clone(),
            task_id: self.task.clone(),
            phase: phase.to_owned(),
            fenced: self.is_closed_to_work(),
            finished: is_at_rest && !attention,
            attention,
            opened_at: self.opened_at,
            answer: self.fenced_at.map(|_| crate::json::write(&answer)),
            last_error: self.last_error.clone(),
            detail: Object::new()
                .with("currency", &self.currency)
                .nest("receipt", summary)
                .finish(),
        }
    }
}

impl Effect {
    fn needs_attention(&self) -> bool {
        match self.standing() {
            Standing::InDoubt | Standing::Irreversible => true,
            Standing::Undoing => self.undo.is_some_and(|undo| undo.is_failing),
            Standing::Committed | Standing::Absent | Standing::Undone => false,
        }
    }

    pub(super) fn view(&self, now: Millis) -> wit::ledger::Effect {
        let detail = Object::new()
            .with("begun_at", self.begun_at)
            .with("lease_ends_at", self.lease_ends_at())
            .with("may_still_land", self.lease_ends_at().map(|at| at > now))
            .with("committed_at", self.commit.map(|commit| commit.at))
            .with(
                "compensation_started_at",
                self.undo.map(|undo| undo.started_at),
            )
            .with(
                "compensated_at",
                self.undo.and_then(|undo| undo.compensated_at),
            )
            .with("verified_at", self.undo.and_then(|undo| undo.verified_at))
            .with("fee", self.undo.map(|undo| undo.fee).filter(|fee| *fee > 0));
        wit::ledger::Effect {
            key: self.key.to_string(),
            kind: self.kind.clone(),
            status: self.standing().to_string(),
            detail: detail.finish(),
        }
    }
}
