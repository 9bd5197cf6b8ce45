//! What goes into one call of the engine, and what comes out.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::store::{Read, Row, Writes};
use super::{Action, Answer, Command, Reply, Stage};
use crate::clock::Millis;
use crate::error::Error;
use crate::json;
use crate::wit::types::{AuditRecord, Failure};

/// One call: a `command` to begin, or a `next` to go on from.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// What the user asked for.
    pub command: Option<Command>,
    /// The `next` of the step before, or of a job.
    pub next: Option<Next>,
    /// What came of that step's action, if it had one.
    pub answer: Option<Answer>,
    /// What this step's reads have given so far, by each read's `id`.
    #[serde(default)]
    pub rows: BTreeMap<String, Vec<Row>>,
    /// The time, read afresh for every call.
    pub now: Millis,
    /// What the host is doing.
    #[serde(default)]
    pub host: HostState,
}

/// What a host is doing at this moment.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostState {
    /// [`Command::Work`] or [`Command::RunDue`] is running here.
    pub has_worker: bool,
    /// How many jobs each group has, running or waiting their turn. A group with none is left out.
    pub jobs: BTreeMap<String, usize>,
    /// How many event streams are open.
    pub streams: usize,
    /// The protocols for which a vendor's client is connected: `temporal`, `step-functions`.
    pub clients: Vec<String>,
    /// For a gateway's command: the client whose request it serves has left, or has cancelled.
    pub caller_has_gone: bool,
}

/// What the host does next, in the order of the fields. In JSON, what is empty is left out.
#[derive(Clone, Default, Serialize)]
pub struct Step {
    /// From now until the command ends, a signal on this topic ends its next [`Action::Sleep`].
    /// It comes before the reads, so that no change is missed between the two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch: Option<String>,
    /// If the store fails in this step, wait this long and start the step over. Without it, the
    /// failure ends the command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_store_after: Option<Millis>,
    /// If there are any, nothing below is set: fetch them, and call again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Read>,
    /// One durable transaction. Nothing below happens unless it commits, and once it has begun, a
    /// caller that goes away must not stop the command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes: Option<Writes>,
    /// Things to take note of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    /// Commands to run in the background. If this command is a job, and the step has its `reply`
    /// or `error`, its own turn ends and its key is free before these start.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<Job>,
    /// For the caller. The command may go on after it, as when it follows a stream, and a host
    /// that is stopping need not wait for the rest. Only a command's first reply or error counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<Reply>,
    /// For the caller, in place of a reply. With no caller, the host logs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// What to perform before the next step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// A trace span for the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
    /// Where to go on from. Without it, the command has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Next>,
}

impl Step {
    pub(crate) fn refusal(error: Error) -> Self {
        Self {
            error: Some(error.into()),
            ..Self::default()
        }
    }
}

/// A command in mid-course. It may hold a token, so it is kept in memory and never logged.
/// In JSON it is a string, which only the same version of the engine can read.
#[derive(Clone)]
pub struct Next(pub(super) Box<Stage>);

impl Serialize for Next {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&json::write(&self.0))
    }
}

impl<'de> Deserialize<'de> for Next {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        json::read(&String::deserialize(deserializer)?)
            .map(Self)
            .map_err(|_| serde::de::Error::custom("next is not one that this engine gave"))
    }
}

/// A command for the background. It has no caller, and no credentials are given with it.
#[derive(Clone, Serialize)]
pub struct Job {
    /// If a job with this key is running or waiting, drop this one.
    pub key: String,
    /// At most `share` jobs of one group run at a time, and the rest wait their turn.
    pub group: String,
    /// The same for every job of a group.
    pub share: usize,
    /// Where it begins.
    pub next: Next,
}

/// Something for the host to take note of, once the step's writes have committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    /// An audit record was saved: for the user's callback, and for counters.
    Record(AuditRecord),
    /// Wakes the commands that watch `topic`.
    Signal {
        /// What has changed.
        topic: String,
        /// Work is due at this time. A command that sleeps until then or earlier need not wake.
        /// A host that has an alarm in place of a worker sets it by this.
        due_at: Option<Millis>,
    },
    /// Keep a value in memory for [`super::store::Source::Recall`], or with none forget it.
    Remember {
        /// Its name.
        key: String,
        /// Opaque.
        value: Option<String>,
    },
    /// The credentials given with this command are now [`super::CredentialSource::Connection`].
    Connected {
        /// With the endpoint, because any card can claim any supplier's name.
        supplier: String,
        /// Where requests go.
        endpoint: String,
    },
    /// The credentials given with this command are now [`super::CredentialSource::Sender`]. Another
    /// process may finish the delegation, so the host keeps only the newest 100,000.
    Sent {
        /// The delegation.
        id: String,
        /// To keep with them, as their `sent_token`.
        sent_token: Option<String>,
    },
    /// The delegation needs its sender's credentials no more.
    Finished {
        /// The delegation.
        id: String,
    },
    /// A line for the log. It holds no token.
    Log {
        /// How serious it is.
        level: Level,
        /// What happened.
        message: String,
        /// The code of the error that it tells of, if there was one.
        code: Option<&'static str>,
    },
}

/// How serious a line of the log is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// It is handled.
    Info,
    /// It goes on, and someone may want to know.
    Warning,
    /// Someone should look.
    Error,
}

/// A trace span. The host puts `holdback.` before its name and each attribute's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Span {
    /// `action` or `effect`.
    pub name: &'static str,
    /// Ids and kinds, never a request's content.
    pub attributes: BTreeMap<&'static str, String>,
}
