//! The user's handlers, as a host is asked to run them.

use serde::{Deserialize, Serialize};

use crate::clock::Millis;

/// A call of one of an effect's handlers.
///
/// When the `timeout` ends, tell the handler to stop, in the language's own way. An undo or a
/// read-back is then `timed_out`. But wait for `apply`, however long it takes and even if the caller
/// has gone, and answer with what it gives: a commit that nobody reports could outlive its undo. If
/// the caller went before `apply` began, answer `not_started`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Handler {
    /// Which of them.
    pub role: Role,
    /// The effect's kind.
    pub kind: String,
    /// The idempotency key to pass downstream.
    pub key: String,
    /// JSON text.
    pub arguments: String,
    /// JSON text: what `apply` gave, if its commit was reported.
    pub result: Option<String>,
    /// Real time.
    pub timeout: Millis,
}

/// One of an effect's handlers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Makes the change. Only [`super::Command::Effect`] asks for it.
    Apply,
    /// Takes it back.
    Undo,
    /// Reads back whether it is gone.
    Verify,
}

/// How a handler ended. The engine judges it, so a host does not look at what was returned.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Handled {
    /// It returned. An undo has succeeded only with `null` or `true`, and a read-back counts only
    /// with `true` or `false`.
    Returned {
        /// JSON text, `"null"` for nothing. Absent if the value cannot be written as JSON.
        value: Option<String>,
    },
    /// An undo has succeeded, and leaves a charge.
    Fee {
        /// As in "25.00 USD".
        amount: String,
    },
    /// The downstream system definitely refused `apply`.
    NotApplied {},
    /// An undo is under way.
    NotYet {},
    /// An undo can never succeed, or the effect was declared with none.
    Irreversible {},
    /// This process declares no such effect, or no read-back for it.
    Undeclared {},
}
