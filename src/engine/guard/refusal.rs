//! What an agent is told in place of a result: what happened, whether anything was ordered, and
//! whether to call again.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::clock::{Millis, SECOND};
use crate::error::Error;
use crate::wit::types::Failure;

/// The argument, or with a hyphen the header, that carries the token for a second order.
pub const AGAIN: &str = "holdback_again";

/// How much of an earlier result the words quote.
const QUOTED_CHARS: usize = 2000;

/// A refusal or an error. Its `Display` is the words for a model, and its JSON is for a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// Of what kind it is.
    pub reason: Reason,
    /// What happened, in a sentence or two.
    pub what: String,
    /// What stands at the supplier for such a call.
    pub ordered: Ordered,
    /// Whether to call again.
    pub again: Again,
    /// The hold that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegation: Option<String>,
    /// With [`Again::WithToken`]: to pass as [`AGAIN`]. It works once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// The beginning of the earlier call's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// How long the upstream asked to be left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Millis>,
}

/// Why there is no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// It matches no recipe, and is not passed.
    NoRecipe,
    /// The request, or its amount, cannot be read.
    Invalid,
    /// A budget does not cover it.
    OverBudget,
    /// A rule of the buyer's forbids it.
    NotAllowed,
    /// The task or the session does not exist, or is another caller's.
    NotFound,
    /// The gateway or its store cannot take it now.
    Unavailable,
    /// Its key was used for another request.
    KeyReused,
    /// The same call has been made, and its result collected.
    Repeat,
    /// A person has yet to approve it.
    AwaitingApproval,
    /// It did not reach a handler, or left nothing behind.
    NotStarted,
    /// Whether it ordered anything is not known yet.
    Unknown,
    /// What it ordered is being undone.
    Undoing,
    /// What it ordered has been undone.
    Undone,
}

/// What stands at the supplier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ordered {
    /// Nothing, from this call.
    No,
    /// The order of an earlier call.
    Earlier,
    /// Perhaps an order.
    Unknown,
}

/// Whether to call again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Again {
    /// It would be refused again.
    No,
    /// The same call is safe, and may get further.
    Later,
    /// Only once it has been put right.
    Changed,
    /// Only for a second order, with the token.
    WithToken,
}

impl Refusal {
    /// The advice follows from the reason. `what` is one or more whole sentences.
    pub fn new(reason: Reason, what: impl Into<String>) -> Self {
        use Reason::*;
        let (ordered, again) = match reason {
            NoRecipe | OverBudget | NotAllowed | NotFound => (Ordered::No, Again::No),
            Invalid | KeyReused | Undone => (Ordered::No, Again::Changed),
            Unavailable | AwaitingApproval | NotStarted => (Ordered::No, Again::Later),
            Repeat => (Ordered::Earlier, Again::WithToken),
            Unknown | Undoing => (Ordered::Unknown, Again::Later),
        };
        Self {
            reason,
            what: what.into(),
            ordered,
            again,
            delegation: None,
            token: None,
            result: None,
            retry_after: None,
        }
    }

    /// For a command that ended with an error, or with none because its store failed.
    /// `was_relayed` says that it had asked for a relay by then.
    pub fn failed(error: Option<&Failure>, was_relayed: bool) -> Self {
        let Some(error) = error.filter(|_| !was_relayed) else {
            return match was_relayed {
                true => Self::new(
                    Reason::Unknown,
                    "The call was sent, and the gateway could not save what came of it.",
                ),
                false => Self::new(
                    Reason::Unavailable,
                    "The gateway cannot reach its store, so it did not send the call.",
                ),
            };
        };
        let reason = match error.code.as_str() {
            "budget_exceeded" => Reason::OverBudget,
            "invalid_input" | "too_large" => Reason::Invalid,
            "not_allowed" | "not_found" | "capability_scope_divergence" => Reason::NotAllowed,
            _ => Reason::Unavailable,
        };
        // The words go on to say so.
        let cause = error.message.replace(" Nothing was held or sent.", "");
        let cause = cause.replace(" Nothing was sent.", "");
        let cause = cause.trim_end_matches('.');
        Self::new(reason, format!("The gateway refused the call: {cause}."))
    }

    /// The HTTP status, for a protocol that has no other form. Clients repeat a 409 or a 503 by
    /// themselves, so only what is safe to repeat and may pass has one.
    pub fn status(&self) -> u16 {
        match self.reason {
            Reason::Invalid => 400,
            Reason::OverBudget => 402,
            Reason::NoRecipe | Reason::NotAllowed => 403,
            Reason::NotFound => 404,
            Reason::KeyReused | Reason::Repeat | Reason::Undone => 422,
            Reason::AwaitingApproval | Reason::Unknown | Reason::Undoing => 409,
            Reason::Unavailable | Reason::NotStarted => 503,
        }
    }

    pub(super) fn of(error: Error) -> Self {
        Self::failed(Some(&error.into()), false)
    }

    pub(super) fn about(self, delegation: &str) -> Self {
        let delegation = Some(delegation.to_owned());
        Self { delegation, ..self }
    }

    /// With the beginning of an earlier call's result.
    pub fn quoting(self, result: Option<String>) -> Self {
        let result = result.map(|it| it.chars().take(QUOTED_CHARS).collect());
        Self { result, ..self }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ordered = match self.ordered {
            Ordered::No => "This call ordered nothing.",
            Ordered::Earlier => "The earlier order stands, and this call ordered nothing more.",
            Ordered::Unknown => "An order may exist, so do not order it in any other way.",
        };
        write!(out, "{} {ordered} ", self.what)?;
        match (self.again, &self.token, self.retry_after) {
            (Again::WithToken, Some(token), _) => write!(
                out,
                "Do not call again unless you want a second, separate order: then repeat the call \
                 with {AGAIN} set to \"{token}\"."
            ),
            (Again::Later, _, Some(wait)) => write!(
                out,
                "It is safe to make the same call again in {} seconds.",
                wait.div_ceil(SECOND)
            ),
            (Again::Later, ..) => write!(out, "It is safe to make the same call again later."),
            (Again::Changed, ..) => write!(out, "Call again only once that is put right."),
            (Again::No | Again::WithToken, ..) => write!(out, "Do not call again: tell the user."),
        }?;
        match &self.result {
            Some(result) => write!(out, " The earlier result: {result}"),
            None => Ok(()),
        }
    }
}
