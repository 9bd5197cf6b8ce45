//! What a supplier's host can ask for, and what it is told.
//!
//! A server's glue is short, because it only translates:
//!
//! 1. Give each inbound request to [`Command::Receive`], and do as its [`Inbound`] says.
//! 2. Once the server has chosen a task's id, [`Command::Admit`] the work.
//! 3. Run the user's code while [`Command::WatchFence`] runs beside it, and stop the code if that
//!    replies. Each of its effects is one [`Command::Effect`].
//! 4. Before each status goes out, ask [`Command::Publish`]. If the code raises, [`Command::Cancel`].
//!
//! Undoing and signing are jobs, which those commands and the worker start.
//!
//! An `envelope`, an `answer`, a `card`, `arguments` and a `result` are JSON text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::child::{ChildCommand, ChildReply};
use super::request::{Inbound, Request};
use crate::clock::Millis;
use crate::engine::buyer;
pub use crate::ledger::Admission;
use crate::wit::admission::Grant;

/// A supplier.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LedgerConfig {
    /// Who the supplier is to its buyers.
    pub issuer: String,
    /// The signer's public key: the text of a JWK.
    pub key: String,
    /// Earlier public keys, which the card goes on showing: the text of a JWKS.
    pub retired_keys: Option<String>,
    /// Takes a caller who is not authenticated at its word.
    #[serde(default)]
    pub trust_message: bool,
    /// How long a cancel or a request to compensate waits for the receipt: by default 2 seconds.
    pub answer_within: Option<Millis>,
    /// Present once the user has declared a chain: a child is paid for when its parent has stood
    /// completed for this long.
    pub accept_after: Option<Millis>,
}

/// A command of the side that does the work.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Command {
    /// Replies [`Reply::Entry`].
    Advertise {
        /// The OAuth scopes that each operation needs.
        scopes: Option<BTreeMap<String, Vec<String>>>,
    },
    /// Decides an inbound A2A or MCP request before the server sees it. Replies an [`Inbound`]. If
    /// it fails, the fault is the supplier's: log that, and tell the caller only "The ledger is
    /// unavailable."
    Receive {
        /// What the user's `delegator_of` gave, or else the authenticated name. None for a stranger.
        caller: Option<String>,
        /// What the caller asks.
        request: Request,
    },
    /// For any other control plane: whom a caller speaks for. Replies [`Reply::Delegator`], or fails
    /// with `not_allowed`.
    Identify {
        /// As for [`Command::Receive`].
        caller: Option<String>,
        /// The delegator that its message names.
        claimed: Option<String>,
    },
    /// Takes work, or an answer to it. Replies a [`Work`].
    Admit {
        /// From [`Inbound::Work`] or [`Reply::Delegator`].
        delegator: String,
        /// Without one, the message belongs to the work that owns the task, or else is new work.
        envelope: Option<String>,
        /// Absent only for work with an envelope that is answered at once.
        task_id: Option<String>,
    },
    /// For any other control plane: takes a request to compensate. Replies [`Reply::Answer`].
    Compensate {
        /// From [`Reply::Delegator`].
        delegator: String,
        /// It must ask for compensation.
        envelope: String,
    },
    /// Replies [`Reply::Found`]. It does not ask whose task it is.
    WorkOf {
        /// The server's id for it.
        task_id: String,
        /// Wait for it, on a server that may start a task before [`Command::Admit`] can have its id.
        /// Fails with `not_found` after 30 seconds.
        #[serde(default)]
        awaited: bool,
    },
    /// Replies once the work is closed to effects, on whichever replica. Drop it when the work ends.
    WatchFence {
        /// Which work.
        work: WorkId,
    },
    /// An effect's whole life: saves the intent, runs the handler and reports it, waiting out a store
    /// that is down. Replies [`Reply::Result`], from the store if the same call committed before.
    ///
    /// Fails with `fenced` if the work was taken back, before or during the attempt; and with
    /// `not_allowed` if it committed after its lease. Fails with `not_applied` if it was refused or
    /// did not start, and with `callback_failed` if the handler failed: if the handler raised, raise
    /// that in place of these two. Fails with `invalid_input` if its result was not JSON.
    Effect(Effect),
    /// Delegates further, as an effect of this work, through the gate that the user gave for the
    /// chain. Replies [`Reply::Child`]. It fails as an effect does, or with the gate's own refusal.
    Delegate {
        /// The parent.
        work: WorkId,
        /// Tells several children of one task apart.
        name: Option<String>,
        /// What the host would give its gate. The ledger chooses `key`, `settle` and `supersedes`.
        child: Box<buyer::Delegate>,
    },
    /// Asks before a status goes out. Replies a [`Publication`]. For `completed` it first waits until
    /// no effect is in doubt, and records the work as done, or fails with `fenced`.
    ///
    /// A message in place of a task, and an MCP tool's result, count as `completed`; a result with
    /// `isError` as `failed`.
    Publish {
        /// Which work.
        work: WorkId,
        /// What the user's code wants to say.
        state: TaskState,
        /// For `input_required` and `auth_required` over A2A: who would have to answer.
        asked: Option<Box<Asked>>,
    },
    /// Raises the fence, which starts the undo. Replies [`Reply::Fenced`].
    Cancel {
        /// Which work.
        work: WorkId,
    },
    /// Replies [`Reply::Answer`], after waiting a little for an undo that is under way.
    Answer {
        /// Which work.
        work: WorkId,
        /// In real time. By default the ledger's `answer_within`.
        within: Option<Millis>,
    },
    /// What a ledger asks of its chain's gate. A host meets it only inside
    /// [`crate::engine::Action::OnGate`].
    Child(ChildCommand),
}

/// Names one delegation's work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkId {
    /// Who asked for it.
    pub delegator: String,
    /// The delegation's id.
    pub id: String,
}

/// A task's state, as A2A 1.0 names it less `TASK_STATE_`, in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "A2A defines them")]
pub enum TaskState {
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
    #[serde(other)]
    Unspecified,
}

/// One call of an effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Effect {
    /// The work that it is part of.
    pub work: WorkId,
    /// At most 64 letters, digits and `_.:-`.
    pub kind: String,
    /// Tells several effects of one kind apart.
    pub name: Option<String>,
    /// In any spelling: `{"a": 40.0}` and `{"a":40}` are the same call.
    pub arguments: String,
    /// The longest that one attempt can be in flight.
    pub lease: Millis,
    /// It may be tried again at once under its key.
    #[serde(default)]
    pub idempotent: bool,
    /// It has a read-back.
    #[serde(default)]
    pub verifiable: bool,
}

/// The caller who would have to read and answer a question. Its grant is the first of `grant`, a
/// readable bearer token, and `scopes`. With none, the question is asked.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    /// From [`Inbound::Work`]. The token is judged as of then: the caller may have a new one by now.
    pub arrived_at: Millis,
    /// The server's card.
    pub card: String,
    /// What the user's `skill_of` gave. By default the card's only skill, if it has just one.
    pub skill: Option<String>,
    /// What the user's `grant_of` gave.
    pub grant: Option<Grant>,
    /// The request's `Authorization` header, unread.
    pub authorization: Option<String>,
    /// The scopes that the server's authentication found.
    #[serde(default)]
    pub scopes: Vec<String>,
}

/// What a supplier's command gives its caller. In JSON it is the variant's content alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Reply {
    /// The extension's entry.
    Entry {
        /// For an A2A card, as JSON text. Other control planes publish its `params`.
        entry: String,
    },
    /// What to do with a request.
    Inbound(Inbound),
    /// Whom a caller speaks for.
    Delegator {
        /// Its name.
        delegator: String,
    },
    /// Work that has been admitted.
    Work(Work),
    /// The work that owns a task.
    Found {
        /// Its `decision` is `resume`.
        found: Option<Work>,
    },
    /// What an effect gave.
    Result {
        /// As the handler wrote it.
        result: String,
    },
    /// A delegation in the chain's gate.
    Child {
        /// Its id.
        child: String,
    },
    /// What to publish.
    Publication(Publication),
    /// What came of a cancel.
    Fenced {
        /// False if the work has completed, and stands.
        fenced: bool,
    },
    /// The extension's value for a reply.
    Answer {
        /// `{"receipt"}` or `{"pending"}`. None if the work is not fenced.
        answer: Option<String>,
    },
    /// For the ledger that gave a [`Command::Child`].
    ToLedger(ChildReply),
}

/// One delegation's work, as it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Work {
    /// For later commands.
    pub work: WorkId,
    /// `start`, `resume`, `repeat` or `reject`.
    pub decision: Admission,
    /// The task that owns the work. For a `repeat`, that is the earlier one.
    pub task_id: Option<String>,
    /// No effect may begin.
    pub fenced: bool,
    /// Once fenced, the extension's value. Put it on a task that is rejected or repeated.
    pub answer: Option<String>,
    /// For `reject`: the words of the task's status.
    pub text: Option<&'static str>,
    /// For `repeat`: what to do if the server's store lacks the first task.
    pub if_missing: Option<MissingTask>,
}

/// A repeat can overtake the first send before its task is saved, and a task store can lose a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct MissingTask {
    /// Look for the task for this long, in real time.
    pub wait: Millis,
    /// Then answer with a bare task of its id, in this state.
    pub state: TaskState,
}

/// The status to publish.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Publication {
    /// The one that was asked for, unless there is a `text`.
    pub state: TaskState,
    /// Publish these words and `state`, in place of the user's status.
    pub text: Option<&'static str>,
    /// The task has ended, so ask no more.
    pub ends: bool,
    /// It ends without being paid for, so nothing of it should stand: run [`Command::Cancel`] once
    /// the status is out and the fence is no longer watched.
    pub cancel: bool,
}
