//! What a ledger writes to its audit trail. The names and members are stored, so they do not change.

use serde::Serialize;

use crate::evidence::Proof;
use crate::evidence::receipt::Outcome;

#[derive(Serialize, strum::IntoStaticStr)]
#[serde(untagged)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Event<'a> {
    Admitted(Arrival<'a>),
    Rejected(Arrival<'a>),
    #[strum(serialize = "astray")]
    HistoryLost {
        why: &'a str,
    },
    EffectBegun(Attempted<'a>),
    EffectRefused(Attempted<'a>),
    ExternalEffectCommitted(Attempted<'a>),
    LateCommit {
        #[serde(flatten)]
        attempt: Attempted<'a>,
        after_receipt: bool,
    },
    Completed {},
    Fenced {
        by: &'a str,
    },
    CompensationStarted {
        key: String,
        kind: &'a str,
    },
    CompensationSucceeded(Found),
    PostStateVerified(Found),
    Irreversible(Found),
    Repaired {
        key: String,
        reason: &'a str,
        fee: u64,
    },
    ActionFailed {
        error: &'a str,
    },
    ReceiptIssued {
        #[serde(flatten)]
        proof: Proof,
        seq: u64,
        outcome: Outcome,
    },
    ReceiptWithdrawn {
        seq: u64,
    },
}

#[derive(Serialize)]
pub(super) struct Arrival<'a> {
    pub delegator: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<&'a str>,
}

#[derive(Serialize)]
pub(super) struct Attempted<'a> {
    pub key: String,
    pub kind: &'a str,
    pub attempt: u32,
}

#[derive(Serialize)]
pub(super) struct Found {
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fee: Option<u64>,
}
