//! What the gateway would have done, in `observe` mode. These records hold no budget, and nothing
//! is ever done about them.

use serde::{Deserialize, Serialize};

use super::{Call, Refusal, Route};
use crate::clock::Millis;

/// A call that was relayed as it came. It is told once it has ended.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Observed {
    /// The tool, the skill, or the method and path: a name with no argument in it.
    pub tool: String,
    /// What the configuration made of it.
    pub judged: Judged,
    /// How it ended.
    pub ending: Ending,
}

/// What a configuration makes of a call that is not passed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Judged {
    /// A recipe guards it.
    Guarded(Box<Call>),
    /// The front would have refused it.
    Refused(Route, Refusal),
}

/// How an observed call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The agent was given a result.
    Answered,
    /// It did not start, or the upstream gave an error.
    Failed,
    /// It may have gone through, and the agent was not told.
    Lost,
}

/// What would have been done.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Would {
    /// It would have been held and sent.
    Send,
    /// It would have got the result of the same call, whose own client never did.
    Join,
    /// It would have got the result of the earlier call with its key.
    Replay,
    /// It would have waited for a person.
    Wait,
    /// It would have been refused.
    Refuse,
}

/// One record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Observation {
    pub at: Millis,
    pub upstream: String,
    pub caller: String,
    pub tool: String,
    pub recipe: Option<String>,
    pub would: Would,
    /// If it would have been refused, the name of the [`super::Reason`].
    pub reason: Option<String>,
    /// In words, unless it would have been sent.
    pub why: Option<String>,
    /// In minor units of `currency`, if it could be read.
    pub amount: Option<u64>,
    pub currency: Option<String>,
}

/// The records that are alike in all but their caller, time and amount.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "they are an observation's")]
pub struct Tally {
    pub upstream: String,
    pub tool: String,
    pub would: Would,
    pub reason: Option<String>,
    pub currency: Option<String>,
    pub calls: u64,
    /// Their sum.
    pub amount: u64,
    pub first_at: Millis,
    pub last_at: Millis,
}
