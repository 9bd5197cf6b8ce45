//! The facts that a gate stores. These types are the stored format: see `blob`.

use serde::{Deserialize, Serialize};

use super::authority::Authority;
use super::obligation::Alarm;
use super::schedule::Schedule;
use super::settlement::Settlement;
use super::task::Task;
use super::terms::Terms;
use crate::audit::Trail;
use crate::blob::{self, Kind};
use crate::clock::Millis;
use crate::error::Result;
use crate::evidence::receipt::Outcome;
use crate::evidence::{KeySet, ruling};
use crate::protocol::{Peer, Subject};
use crate::timeline::Reconciliation;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub terms: Terms,
    pub peer: Peer,
    pub trust: Trust,
    pub opened_at: Millis,
    /// The latest time that any call gave.
    pub now: Millis,
    pub sends: Option<Sends>,
    pub task: Task,
    pub undo: Option<Undo>,
    /// The newest valid receipt.
    pub receipt: Option<HeldReceipt>,
    pub settlement: Option<Settlement>,
    pub disputed: bool,
    /// The peer's latest answer to an action was a refusal for insufficient scope.
    pub scope_refused: bool,
    pub last_error: Option<LastError>,
    pub schedule: Schedule,
    pub authority: Option<Authority>,
    /// What the audit trail last said of the obligation, so that each change is recorded once.
    pub announced: Option<Alarm>,
    pub trail: Trail,
}

/// Whose evidence counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Trust {
    pub supplier: KeySet,
    pub oversight: KeySet,
    /// Where the supplier's keys came from, unless the user pinned them.
    pub card_url: Option<String>,
    /// A receipt named a key that the card may since have gained.
    pub keys_are_stale: bool,
    pub identity_revoked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sends {
    pub count: u32,
    pub first_at: Millis,
    pub latest_at: Millis,
    pub latest_had_outcome: bool,
}

/// An undo is owed. Nothing takes this back, not even the task's completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Undo {
    pub cause: Cause,
    pub since: Millis,
    /// The work had been sent, and its task had not been seen to end.
    pub was_in_flight: bool,
    pub cancel_had_outcome: bool,
    pub cancel_acknowledged_at: Option<Millis>,
    /// The peer said "not cancelable", which proves nothing, and has not been polled since.
    pub poll_first: bool,
    /// A cancel or a compensate met silence or a server error.
    pub went_unanswered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Revoked,
    IdentityRevoked,
    Deadline,
    TaskEnded,
    SendDeclined,
    Receipt,
}

/// What the gate needs of a receipt. The audit trail has the whole of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HeldReceipt {
    pub seq: u64,
    pub outcome: Outcome,
    pub fee: u64,
    pub reconciliation: Reconciliation,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LastError {
    /// The kind of action, or `observe`.
    pub source: String,
    pub text: String,
}

impl Gate {
    pub fn decode(state: &str) -> Result<Self> {
        blob::decode::<Self, Self>(Kind::Gate, state)
    }

    pub fn encode(&self) -> Result<String> {
        blob::encode(Kind::Gate, self)
    }

    pub fn is_gated(&self) -> bool {
        self.terms.exemption.is_none()
    }

    /// Any other agent would read a request to compensate as new work.
    pub fn supplier_can_attest(&self) -> bool {
        self.terms.ledger.is_some() && !self.trust.identity_revoked
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            delegator: &self.terms.delegator,
            run: None,
            peer: &self.peer,
            delegation: &self.terms.id,
            task: self.task.id.as_deref(),
        }
    }

    pub fn case(&self) -> ruling::Case<'_> {
        ruling::Case {
            delegator: &self.terms.delegator,
            id: &self.terms.id,
            hold: self.terms.amount,
            currency: &self.terms.currency,
        }
    }
}
