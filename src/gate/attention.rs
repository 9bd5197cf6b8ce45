//! When a delegation needs a person, and what they can do about it.

use serde::{Deserialize, Serialize};

/// Why a person should look at a delegation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Need {
    /// The work, or a raise, awaits approval.
    Approval,
    /// The hold, or its return, is escalated.
    Escalated,
    /// An undo is overdue.
    Unconfirmed,
    /// Evidence contradicts the books, until a correction.
    Disputed,
    /// It cost more than its hold.
    Overrun,
    /// Its price could not be read, or it made several orders.
    Flagged,
    /// No client of the gateway collected its order.
    Uncollected,
}

/// Something that a person can do to a delegation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[allow(missing_docs, reason = "each is a command, or a ruling's verdict")]
pub enum Choice {
    Approve,
    Deny,
    Accept,
    Revoke,
    Retry,
    RuleUndone,
    RuleKeep,
    WriteOff,
    TakeBack,
    Correct,
    Acknowledge,
}
