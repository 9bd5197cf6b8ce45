//! An inbound A2A or MCP request, and what a server is told to do with it.

use serde::{Deserialize, Serialize};

#[cfg(doc)]
use super::{Asked, Command};
use super::{TaskState, WorkId};
use crate::clock::Millis;

/// An inbound request, as far as the ledger cares.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    /// An A2A message. Gives `work`, `answer` or `refuse`.
    Message {
        /// The extension's value in its metadata.
        envelope: Option<String>,
        /// Its own `taskId`, and not one that the server has minted for it.
        task_id: Option<String>,
        /// Its `contextId`.
        context_id: Option<String>,
        /// Its `referenceTaskIds`.
        #[serde(default)]
        reference_task_ids: Vec<String>,
    },
    /// An MCP `tools/call`, of any tool on the server. Gives `pass`, `work`, `answer` or `refuse`.
    ToolCall {
        /// The extension's value in its `_meta`.
        envelope: Option<String>,
        /// Which tool it calls.
        tool: Tool,
    },
    /// An MCP `tasks/update`. Gives `pass` or `refuse`.
    Update {
        /// The task that it answers.
        task_id: String,
    },
    /// A cancel. Gives `fenced`, `refuse`, or `pass` for a task that the ledger does not know.
    Cancel {
        /// The task to cancel.
        task_id: String,
    },
    /// A read of a task, which the server has allowed and found. It needs no `caller`. Gives `answer`,
    /// to add to the task's metadata, or `pass`.
    Read {
        /// The task that was read.
        task_id: String,
        /// As the server has it.
        state: TaskState,
    },
}

/// What an MCP tool is to the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    /// It runs under the ledger.
    Guarded,
    /// It is `holdback_compensate`.
    Compensation,
    /// Any other.
    Unguarded,
}

/// What to do with an inbound request. In JSON, an object with one member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Inbound {
    /// Leave it to the server.
    Pass {},
    /// Leave it to the server, and give these to [`Command::Admit`] before the user's code runs.
    Work {
        /// Whom the caller speaks for.
        delegator: String,
        /// None for work without the extension, and for a message that names its task.
        envelope: Option<String>,
        /// The `task_id` to admit it under if the server makes no task, as for a plain MCP call.
        call_id: Option<String>,
        /// For [`Asked`].
        arrived_at: Millis,
    },
    /// Answer with this, and run nothing.
    Answer {
        /// The extension's value.
        answer: String,
        /// For an A2A message: the whole message to answer with, as A2A 1.0's JSON.
        message: Option<String>,
    },
    /// The fence is up. Let the server cancel the task, and add [`Command::Answer`] to what it gives.
    /// If the server refuses because the fence has already ended the task, give the task as it is.
    Fenced {
        /// The task's work.
        work: WorkId,
    },
    /// Refuse it.
    Refuse {
        /// Which of the protocol's errors to give.
        kind: Refusal,
        /// For the caller.
        message: String,
    },
}

/// Why an inbound request is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// HTTP 403, with a body that is not HTML. It tells a buyer that nothing ran, so it is given for
    /// nothing else: in particular, for no failure of [`Command::Admit`].
    Forbidden,
    /// The task is unknown, or another delegator's.
    TaskNotFound,
    /// The work has completed.
    NotCancelable,
    /// Invalid parameters.
    Invalid,
}
