//! The ledger as its host sees it.

use serde::Serialize;

use super::effect::{Effect, Standing};
use super::state::Ledger;
use crate::clock::Millis;
use crate::evidence::receipt::Outcome;
use crate::extension::Answer;
use crate::{json, wit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Phase {
    Open,
    Completed,
    /// Fenced, with no receipt yet.
    Undoing,
    Receipted,
}

#[derive(Serialize)]
struct Detail<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    currency: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<ReceiptSummary>,
}

#[derive(Serialize)]
struct ReceiptSummary {
    seq: u64,
    outcome: Outcome,
}

#[derive(Serialize)]
struct EffectDetail {
    begun_at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    lease_ends_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    may_still_land: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    committed_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compensation_started_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compensated_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verified_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fee: Option<u64>,
}

impl Ledger {
    pub(crate) fn phase(&self) -> Phase {
        match (self.receipt(), self.fenced_at) {
            (Some(_), _) => Phase::Receipted,
            (None, Some(_)) => Phase::Undoing,
            (None, None) if self.is_completed() => Phase::Completed,
            (None, None) => Phase::Open,
        }
    }

    /// Once fenced, the extension's value for any answer, as JSON.
    pub(crate) fn answer(&self) -> Option<String> {
        self.fenced_at?;
        let receipt = self.receipt().map(|it| Answer::Receipt(it.jws.clone()));
        Some(json::write(&receipt.unwrap_or(Answer::Pending)))
    }

    /// An effect is in doubt, irreversible, or failing to be undone.
    pub(crate) fn needs_attention(&self) -> bool {
        self.effects.iter().any(Effect::needs_attention)
    }

    /// Nothing is owed, so the ledger may be purged.
    pub(crate) fn is_finished(&self) -> bool {
        let is_at_rest = match self.phase() {
            Phase::Receipted => true,
            Phase::Completed => self.next_pending().is_none(),
            Phase::Open | Phase::Undoing => false,
        };
        is_at_rest && !self.needs_attention()
    }

    pub(crate) fn view(&self) -> wit::ledger::View {
        wit::ledger::View {
            delegator: self.delegator.clone(),
            id: self.id.clone(),
            task_id: self.task.clone(),
            phase: self.phase().to_string(),
            fenced: self.is_closed_to_work(),
            finished: self.is_finished(),
            attention: self.needs_attention(),
            opened_at: self.opened_at,
            answer: self.answer(),
            last_error: self.last_error.clone(),
            detail: json::write(&Detail {
                currency: self.currency.as_deref(),
                receipt: self.receipt().map(|it| ReceiptSummary {
                    seq: it.seq,
                    outcome: it.outcome,
                }),
            }),
        }
    }

    pub(crate) fn effect_views(&self) -> Vec<wit::ledger::Effect> {
        self.effects.iter().map(|it| it.view(self.now)).collect()
    }

    /// The effects that are in doubt, irreversible or being undone.
    pub(crate) fn unsettled_effect_views(&self) -> Vec<wit::ledger::Effect> {
        use Standing::{InDoubt, Irreversible, Undoing};
        let is_unsettled = |it: &&Effect| matches!(it.standing(), InDoubt | Irreversible | Undoing);
        let unsettled = self.effects.iter().filter(is_unsettled);
        unsettled.map(|it| it.view(self.now)).collect()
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

    fn view(&self, now: Millis) -> wit::ledger::Effect {
        wit::ledger::Effect {
            key: self.key.to_string(),
            kind: self.kind.clone(),
            status: self.standing().to_string(),
            detail: json::write(&EffectDetail {
                begun_at: self.begun_at,
                lease_ends_at: self.lease_ends_at(),
                may_still_land: self.lease_ends_at().map(|at| at > now),
                committed_at: self.commit.map(|commit| commit.at),
                compensation_started_at: self.undo.map(|undo| undo.started_at),
                compensated_at: self.undo.and_then(|undo| undo.compensated_at),
                verified_at: self.undo.and_then(|undo| undo.verified_at),
                fee: self.undo.map(|undo| undo.fee).filter(|fee| *fee > 0),
            }),
        }
    }
}
