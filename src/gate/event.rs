//! Everything that a gate writes in its audit trail. A case's name is the record's `event`, and its
//! fields are the record's `detail`.

use serde::Serialize;

use super::balance::Flag;
use super::obligation::Escalation;
use super::recipe::Verdict;
use super::settlement::Reason;
use super::state::Cause;
use super::task::Phase;
use super::terms::Exemption;
use crate::clock::Millis;
use crate::evidence::{correction, decision, receipt, ruling};

#[derive(Serialize, strum::IntoStaticStr)]
#[serde(untagged)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Event<'a> {
    Opened(Opening<'a>),
    RequestSent {
        attempt: u32,
    },
    AnswerSent {
        attempt: u32,
    },
    TaskChanged(TaskChange<'a>),
    TaskEnded(TaskChange<'a>),
    StatusContradicted {
        stands: Phase,
        #[serde(skip_serializing_if = "Option::is_none")]
        peer_state: Option<&'a str>,
    },
    ActionFailed {
        source: &'a str,
        error: &'a str,
    },
    SupplierMoved {
        from: &'a str,
        to: &'a str,
    },
    RetryRequested(Stated),

    RevokeRequested(Stated),
    IdentityRevoked(Stated),
    UndoOwed {
        cause: Cause,
    },
    CancelRequested {
        attempt: u32,
    },
    CompensateRequested {
        attempt: u32,
    },
    /// The supplier took a request to compensate for an order, which nothing here will undo.
    CompensationRanAsWork {},
    CompensationUnconfirmed {},
    Escalated {
        cause: Escalation,
    },
    Recovered {},

    ReceiptAccepted(receipt::Record),
    RulingAccepted(ruling::Record),
    EvidenceRefused {
        source: &'a str,
        error: &'a str,
    },
    #[strum(serialize = "rekeyed")]
    SupplierRekeyed {
        supplier: Vec<&'a str>,
        from: KeysFrom,
    },
    #[strum(serialize = "rekeyed")]
    OversightRekeyed {
        oversight: Vec<&'a str>,
    },

    AnswerRead {
        verdict: Verdict,
    },
    OrderFound {
        order: &'a str,
    },
    Fenced {},
    UndoRequested {
        order: &'a str,
        attempt: u32,
    },
    OrderUndone {
        order: &'a str,
        fee: u64,
    },
    Flagged {
        flags: &'a [Flag],
    },
    #[cfg(feature = "guard")]
    Unflagged {
        flag: Flag,
    },
    Acknowledged(Stated),
    /// Money that moves after the close, which stays as it was.
    Charged {
        #[serde(skip_serializing_if = "Option::is_none")]
        order: Option<&'a str>,
        amount: u64,
    },
    Credited {
        order: &'a str,
        amount: u64,
    },

    ApprovalRequested {
        number: u64,
        amount: u64,
        budgets: Vec<String>,
        #[serde(flatten)]
        stated: Stated,
    },
    Approved(decision::Record),
    Denied(decision::Record),
    ApprovalLapsed {
        number: u64,
    },
    Raised {
        was: u64,
        amount: u64,
        #[serde(flatten)]
        stated: Stated,
    },

    ReturnOpened {
        number: u32,
        amount: u64,
        fee_cap: u64,
        #[serde(flatten)]
        stated: Stated,
    },
    ReturnClosed {
        number: u32,
        reason: Reason,
        spent: u64,
        written_off: u64,
        credited: u64,
    },
    Corrected {
        #[serde(flatten)]
        correction: correction::Record,
        was: u64,
    },

    Referenced {
        reference: &'a str,
    },
    PriceRead {
        amount: u64,
    },
    Accepted {
        amount: u64,
    },
    Closed {
        reason: Reason,
        spent: u64,
        written_off: u64,
        released: u64,
    },
    Disputed {
        why: &'a str,
    },

    RevocationRequested {
        attempt: u32,
    },
    SurfaceRefused {
        surface: &'a str,
    },
    AuthorityDenied {
        from: Millis,
    },
}

#[derive(Serialize)]
pub(super) struct Opening<'a> {
    pub delegator: &'a str,
    pub supplier: &'a str,
    pub protocol: &'a str,
    pub class: &'a str,
    pub amount: u64,
    pub currency: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exemption: Option<Exemption>,
    pub cooperative: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_version: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<&'a str>,
}

#[derive(Serialize)]
pub(super) struct TaskChange<'a> {
    pub task: Phase,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_state: Option<&'a str>,
    /// Who ended it, if it has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Party>,
}

/// Who gave a command, and why, as far as they said.
#[derive(Serialize)]
pub(super) struct Stated {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Party {
    Delegator,
    Peer,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum KeysFrom {
    Card,
    Operator,
}
