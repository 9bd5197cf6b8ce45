//! What a gateway can ask for, and what it is told.
//!
//! A *front* speaks one protocol to the agent. It reads the agent's request, relays it when it is
//! told to, and puts a reply in its protocol's form. Anyone's own JSON is text.
//!
//! Every command belongs in a task of its own, which a client that leaves does not cut. The host
//! tells of that in [`crate::engine::HostState::caller_has_gone`]. If a command ends with an
//! `error`, or its store fails, [`Refusal::failed`] has the words.

use serde::{Deserialize, Serialize};

use super::{Observation, Observed, Refusal, Tally};
use crate::clock::Millis;
use crate::engine::buyer::Terms;
use crate::engine::store::Cursor;
use crate::engine::{Credentials, Response};

/// A gateway's command.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Command {
    /// A call that a recipe guards. It may ask for a [`Relay`]. Replies [`Reply::Answer`],
    /// [`Reply::Order`], [`Reply::Task`] or [`Reply::Refused`], or nothing if the caller has gone.
    Call(Box<Call>),
    /// The agent's own call of a recipe's undo. It may ask for a [`Relay`]. Replies
    /// [`Reply::Answer`], [`Reply::Refused`] or [`Reply::Unguarded`].
    Undo(Box<Undo>),
    /// Something that the agent does with a task, or is about to be told of one. Replies
    /// [`Reply::Allowed`], [`Reply::Stamp`], [`Reply::Refused`] or [`Reply::Unguarded`].
    Task {
        route: Route,
        task: String,
        act: Act,
    },
    /// The text of an answer that no recipe guards, before it is written. If it names an order that
    /// this caller has yet to collect, that collects it. Replies [`Reply::Allowed`].
    Collect { route: Route, answer: String },
    /// Makes the caller the owner of a name such as `session:ID`, `context:ID`, or `task:ID` for a
    /// task that no recipe guards. Replies [`Reply::Allowed`], or is refused if it is another's.
    Claim { route: Route, name: String },
    /// For each name, whether it is this caller's: claimed, or the `task:ID` of a guarded call.
    /// Replies [`Reply::Owned`].
    Owns { route: Route, names: Vec<String> },
    /// Records what would have been done with a call that was relayed in `observe` mode. Replies
    /// [`Reply::Observations`], with that one record.
    Observe(Box<Observed>),
    /// The whole store's records, newest first. With `only_changed`, those of calls that would have
    /// gone through as they did are left out. Replies [`Reply::Observations`].
    Observations {
        upstream: Option<String>,
        only_changed: bool,
        after: Option<Cursor>,
        limit: usize,
    },
    /// Those records since a time, counted. It needs a SQL store. Replies [`Reply::Tallies`].
    Tallies { since: Option<Millis> },
}

/// What a gateway's command gives.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Reply {
    /// Give the agent this response of the upstream's.
    Answer {
        delegation: String,
        response: Response,
        /// It came for an earlier request, whose JSON-RPC id it bears. Otherwise it is the one that
        /// this command was just given, and the rest of its stream may be relayed too.
        is_replay: bool,
        /// The task that it names.
        task: Option<String>,
        /// For an error, or a result that shows no order: what that means, to add if there is a place.
        note: Option<Refusal>,
    },
    /// The order went through and its response was lost. Answer with `order`: the item that `find`
    /// gave, or what a repeat of the key said.
    Order { delegation: String, order: String },
    /// The call made this task and its response was lost. Read the task, and answer with that.
    Task { delegation: String, task: String },
    /// Tell the agent this.
    Refused(Refusal),
    /// Go ahead.
    Allowed {},
    /// Go ahead with the answer to an A2A task, and put this on it.
    Stamp(Stamp),
    /// No guarded call made that order or task. An undo then needs `pass`, and a task an owner.
    Unguarded {},
    /// In the order of the names.
    Owned { owned: Vec<bool> },
    /// Ask again with `after` until it is null.
    Observations {
        records: Vec<Observation>,
        after: Option<Cursor>,
    },
    /// The most frequent first.
    Tallies { tallies: Vec<Tally> },
}

/// Who calls, and through which of the gateway's upstreams.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// The caller's name. It is empty if callers have no tokens.
    pub caller: String,
    /// The upstream's name in the configuration.
    pub upstream: String,
}

/// One call of the agent's, and what its recipe's expressions made of it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// Who calls whom.
    pub route: Route,
    /// How the upstream is spoken to.
    pub plane: Plane,
    /// Its name in [`crate::engine::GateConfig::recipes`]. That recipe's `supplier` is the hold's,
    /// unless the upstream signs receipts. Make it the upstream's URL, so that a move is noticed.
    pub recipe: String,
    /// What is asked for, less the agent's key and its `holdback_again`. Two calls are the same if
    /// these are equal as JSON. For MCP it is `{"name", "arguments"}`, for A2A the message in 1.0's
    /// spelling, and for HTTP whatever the recipe's steps need, with the method and the path.
    pub request: String,
    /// The agent's own key: what it had in the recipe's place for one, or an A2A `messageId`.
    pub key: Option<String>,
    /// The agent's `holdback_again`.
    pub again: Option<String>,
    /// It carries the `requestState` or `inputResponses` of an MCP call's later round.
    pub is_round: bool,
    /// That `requestState`.
    pub request_state: Option<String>,
    /// `send_within` is the recipe's `timeout`. Leave `id`, `key` and `settle` unset.
    pub terms: Terms,
    /// Why the amount could not be read, if it could not. A repeat is answered all the same.
    pub unreadable: Option<String>,
    /// For how long after its answer the same call is a repeat, and its order waits to be collected.
    pub repeat_within: Millis,
    /// An order that is not collected by then is undone. Otherwise it is paid for, and flagged.
    pub undo_uncollected: bool,
}

/// An upstream's protocol. The engine's own polls and cancels come as [`crate::engine::Action::Http`]
/// for its endpoint, after [`crate::engine::Action::Credentials`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Plane {
    /// A tool call.
    Mcp {
        /// An http or https URL. For a child process, any that the host knows it by.
        endpoint: String,
        /// The agent's. Any before 2026-07-28 is read as 2025-11-25 is.
        revision: String,
        /// The upstream's id of the session that the call goes in. Its task is asked about there.
        session: Option<String>,
        /// The request has a `task`, or its client offers to take one.
        may_make_task: bool,
    },
    /// A message that names no task.
    A2a {
        /// From [`crate::engine::buyer::Reply::Connected`].
        connection: String,
        /// What the gateway shows the upstream, for admission to judge, with the agent's headers
        /// that activate extensions.
        credentials: Option<Credentials>,
        /// The client is told of a task only once it has stopped, so a reply that names one does not
        /// collect it. [`Command::Task`] does.
        waits_for_task: bool,
    },
    /// A request to a plain API.
    Http {
        /// The statuses by which, its recipe says, this API refuses a request that had no effect.
        refusals: Vec<u16>,
    },
}

/// The agent's own request is to be sent to the upstream, once, with no redirect followed.
///
/// Answer [`crate::engine::Answer::Response`] or [`crate::engine::Answer::Failed`]. Of an MCP stream
/// the `body` is the call's JSON-RPC response, and of an A2A stream its first event's data. Write
/// none of it to the agent until the command replies. It is stored with its `headers`, so give only
/// those that a replay needs, with `Retry-After` and `WWW-Authenticate`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Relay {
    /// To put in the place that the recipe names, instead of the agent's key.
    pub key: String,
    /// For an A2A message.
    pub stamp: Option<Stamp>,
    /// Wait this long first, and if the caller goes meanwhile, answer `not_started`. It is zero
    /// unless the relay before this one did not start.
    pub after: Millis,
    /// Real time, from the end of that wait.
    pub timeout: Millis,
    /// See [`crate::engine::Action`].
    pub not_after: Millis,
}

/// What goes on an A2A message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stamp {
    /// Instead of the agent's. A task whose response was lost is found by it.
    pub message_id: String,
    /// A JSON object, whose members replace those of the message's metadata. A null one removes.
    pub metadata: String,
    /// A URI to add to the message's `extensions`, and to the header that activates them.
    pub extension: Option<String>,
}

/// The agent's own call of a recipe's undo, for the whole of an order.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    /// Who calls whom.
    pub route: Route,
    /// How the upstream is spoken to.
    pub plane: Plane,
    /// As in the [`Call`] that made the order.
    pub recipe: String,
    /// The order's `ref`.
    pub reference: String,
    /// Which of the undo's steps it is, counted from 0.
    pub step: usize,
}

/// What is done with a task. Each is asked before the request is relayed, or the message written,
/// and collects the task unless the caller has gone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Act {
    /// The agent reads it, or subscribes to it.
    Read,
    /// The agent answers its question, which shares the hold. It is refused unless the task is
    /// known to be asking one.
    Answer,
    /// The agent cancels it. Unless it has been paid for, an undo is owed at once.
    Cancel,
    /// The upstream said this of it: a JSON-RPC response or notification, a REST body, or an
    /// event's data. Progress and artifacts need not be told. A result is refused if an undo is owed.
    Heard(String),
}
