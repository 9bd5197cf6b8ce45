//! What a buyer can ask for, and what it is told.
//!
//! Money is text, such as "1250.00 USD". A user's own JSON, such as a message, is text too, so that
//! no host's numbers change it on the way. A delegation of another delegator is `not_found`.
//!
//! A command that a person gives takes `by` and `reason`, which go into the journal, and `version`.
//! That is the one that [`Command::Explain`] gave them. If the delegation has since changed in a way
//! that could change their mind, the command fails as `changed`.
//!
//! A command with a `key` has the host sign with the private half of that public JWK.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::engine::books::{Budget, SetBudget};
use crate::engine::store::Cursor;
pub use crate::gate::{Choice, Flag, Need};
use crate::wit::gate::View;
use crate::wit::types::AuditRecord;

/// A buyer's command. Unless it says otherwise, it replies [`Reply::View`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Command {
    /// Creates a budget or changes its terms. What it has used stays. Replies [`Reply::Budget`].
    SetBudget(Box<SetBudget>),
    /// Replies [`Reply::Budget`].
    Budget { name: String },
    /// Finds out how to reach a supplier, with the credentials that are given with the command.
    /// It sends no work. Replies [`Reply::Connected`].
    Connect(Box<Connect>),
    /// Checks the token, holds the amount, and sends the work, with the credentials that are given
    /// with the command. It replies once the send has had an outcome, whatever that was. After an
    /// error, nothing was held or sent.
    Delegate(Box<Delegate>),
    /// Holds the amount, and runs a recipe's `call`. It replies once the call has had an outcome,
    /// whatever that was: an exception leaves the order in doubt, and is not the command's error.
    /// After an error, nothing was held or called. [`Command::Result`] gives what the call returned.
    Perform(Box<super::Perform>),
    /// Replies to a task that asked for input. Replies [`Reply::Answered`], or fails as
    /// `unreachable` if the supplier was not heard to take it.
    ///
    /// With a `hold` above the present one, it first raises that, and sends nothing unless it can.
    /// If the raise has to be approved, it fails as `approval_required`: answer again once it is.
    Answer {
        id: String,
        message: String,
        hold: Option<String>,
    },
    /// Raises the hold to a new total. If that has to be approved, the hold stays as it is until
    /// then. The present total changes nothing, and a lower one is refused.
    Raise {
        id: String,
        hold: String,
        by: Option<String>,
        reason: Option<String>,
    },
    /// Waits until the task ends or asks for input. `answered` is from the latest `answer`: for a
    /// while after it, a task may still show the question. Replies [`Reply::Result`], or fails as
    /// `timed_out`.
    Result {
        id: String,
        timeout: Option<Millis>,
        answered: Option<String>,
    },
    /// Waits until the obligation closes. A timeout is `compensation_unconfirmed`.
    Settled { id: String, timeout: Option<Millis> },
    /// Waits until the latest return closes. A timeout is `compensation_unconfirmed`.
    Returned { id: String, timeout: Option<Millis> },
    /// Waits until nothing awaits approval. It fails as `not_allowed` if the latest request for one
    /// was denied or has lapsed. A timeout is `timed_out`.
    Approved { id: String, timeout: Option<Millis> },
    /// Waits until every surface refuses the work's token. A timeout is `timed_out`.
    Denied { id: String, timeout: Option<Millis> },
    /// Takes a request to the webhook. A token that this gate did not give out is `not_allowed`.
    /// Replies nothing.
    ReceivePush {
        headers: Vec<(String, String)>,
        body: String,
    },
    /// The delegation as it stands.
    Get { id: String },
    /// The delegation that a business key names now.
    Find { key: String },
    /// Those that have not closed, oldest first. Replies [`Reply::Page`].
    Holds {
        supplier: Option<String>,
        after: Option<Cursor>,
    },
    /// What is held, for gauges. Replies [`Reply::Exposure`].
    Exposure {},
    /// Takes the work back. The hold stays until evidence shows that it is undone.
    Revoke {
        id: String,
        reason: Option<String>,
        by: Option<String>,
        version: Option<String>,
    },
    /// Opens a return of work that was paid for. The budget is credited once evidence shows that it
    /// is undone, less a fee of at most `fee_cap`, by default the delegation's own. While a return
    /// is open, or once one has undone the work, this changes nothing.
    ///
    /// Until it closes, `present`, `rule`, `retry` and `explain` are about the return.
    TakeBack {
        id: String,
        reason: String,
        fee_cap: Option<String>,
        by: Option<String>,
        version: Option<String>,
    },
    /// Signs an approval of the amount that awaits one, with one of the budget's approval keys.
    Approve(Box<Decision>),
    /// Signs a denial. Work that was never sent closes, and a raise leaves the hold as it was.
    Deny(Box<Decision>),
    /// Signs, with an oversight key, what closed work really cost in all. That ends a dispute.
    /// `last_entry` is from the view's detail, and by default is the latest. If there has been an
    /// entry since, it fails as `changed`.
    Correct {
        id: String,
        total: String,
        by: String,
        reason: String,
        key: String,
        last_entry: Option<u32>,
        version: Option<String>,
    },
    /// Says that a person has seen the delegation's flags, so that they no longer need one.
    Acknowledge {
        id: String,
        by: String,
        reason: Option<String>,
        version: Option<String>,
    },
    /// As `revoke`, for a caller that was cancelled: it is no error if the work has been paid for.
    /// While `delegate` or `perform` has not replied, the id is in its [`crate::engine::Notice::Sent`].
    Abandon { id: String },
    /// Pays for a completed or gone task: `amount`, else the price that is read from its result,
    /// else the hold. An `amount` above the hold needs `over`. `reference` is the supplier's own.
    /// If the price is still being read, the hold closes once it has been.
    Accept {
        id: String,
        amount: Option<String>,
        #[serde(default)]
        over: bool,
        reference: Option<String>,
    },
    /// Takes a receipt, a ruling, an approval or a correction that came by another way.
    Present { id: String, jws: String },
    /// Has the host sign a ruling with the oversight key whose public JWK is `key`, and presents
    /// it. `verdict` is `write_off`, `undone` or `keep`.
    Rule {
        id: String,
        verdict: String,
        by: String,
        reason: String,
        amount: Option<String>,
        key: String,
        version: Option<String>,
    },
    /// Forgets the backoff, so that whatever is owed is due at once.
    Retry {
        id: String,
        by: Option<String>,
        reason: Option<String>,
        version: Option<String>,
    },
    /// Replaces pinned keys. Each is the text of a JWKS.
    Rekey {
        id: String,
        supplier_keys: Option<String>,
        oversight_keys: Option<String>,
    },
    /// Stops trusting a supplier: no new work goes to it, and its receipts no longer count, for any
    /// delegator of this store. Replies [`Reply::Revoked`].
    RevokeIdentity {
        supplier: String,
        reason: Option<String>,
    },
    /// Replies [`Reply::Ways`].
    Explain { id: String },
    /// Replies [`Reply::Records`].
    Records { id: String },
    /// The timeline's row. Replies [`Reply::Json`].
    Timeline { id: String },
    /// The latest whole task or answer that was saved, in the peer's own JSON, or null. Replies
    /// [`Reply::Json`].
    StoredResult { id: String },
}

/// What a buyer's command gives. In JSON it is the variant's content alone.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Reply {
    /// The delegation, once the command has been saved.
    View { view: View },
    /// A budget.
    Budget(Budget),
    /// `connection` is opaque, for [`Delegate`]. `updates` is the way that was chosen.
    Connected {
        connection: String,
        name: String,
        endpoint: String,
        protocol: String,
        cooperative: bool,
        updates: Updates,
    },
    /// `answered` is opaque, for the next [`Command::Result`].
    Answered {
        view: View,
        answered: Option<String>,
    },
    /// `result` is JSON text, or null if the supplier never showed a readable one. For A2A it is
    /// `{"task"}` or `{"message"}` in 1.0's spelling, whatever the peer's.
    Result { view: View, result: Option<String> },
    /// Ask again with `after` until it is null. A damaged delegation is logged, and left out.
    Page {
        views: Vec<View>,
        after: Option<Cursor>,
    },
    /// What is `held` by currency, and for how long the oldest unconfirmed or escalated hold has
    /// been open.
    Exposure {
        held: BTreeMap<String, u64>,
        oldest_unconfirmed_age: Millis,
    },
    /// The open delegations that now owe an undo, and those that could not be told, with why.
    Revoked {
        ids: Vec<String>,
        failed: Vec<(String, crate::wit::types::Failure)>,
    },
    /// What would close the obligation or the open return, a sentence for each way; what a person
    /// `can` do now; and the `version` of the `view` that these are true of.
    Ways {
        ways: Vec<String>,
        can: Vec<Choice>,
        version: String,
        view: View,
    },
    /// The audit trail, oldest first.
    Records { records: Vec<AuditRecord> },
    /// JSON text.
    Json { json: String },
}

/// An approver's answer.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    /// The delegation.
    pub id: String,
    /// Who decides. Whoever asked cannot approve.
    pub by: String,
    /// Why.
    pub reason: Option<String>,
    /// The public JWK of the key that the host signs with.
    pub key: String,
    /// What they believe that they are deciding on. If another amount awaits, it fails as `changed`.
    pub amount: Option<String>,
    /// From [`Command::Explain`].
    pub version: Option<String>,
}

/// How a supplier's news arrives. Polling goes on beside the other two, as a safety net.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Updates {
    /// On the send's own response.
    Stream,
    /// At the gate's webhook.
    Push,
    /// By asking.
    Poll,
}

/// A supplier to connect to.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Connect {
    /// Its protocol and address.
    pub to: Address,
    /// The text of a JWKS, to pin the keys whose receipts count. By default they are those that the
    /// supplier shows.
    pub keys: Option<String>,
    /// What admission is told besides the card and the token, as the JSON text of its options:
    /// `holds`, `require`, `hops`, `aliases`, `strict` and `others`.
    pub admission: Option<String>,
    /// Its name in [`crate::engine::GateConfig::recipes`], for an A2A or MCP supplier. It is not used
    /// if the supplier signs receipts.
    pub recipe: Option<String>,
    /// The endpoint at which the user knows this supplier to have been. Its open holds follow it.
    pub moved_from: Option<String>,
}

/// Where a supplier is. `extension` is the JSON text of its extension's entry, or of its `params`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Address {
    /// The agent's URL or its card's. With `card`, the text of one, nothing is fetched.
    A2a {
        url: String,
        card: Option<String>,
        updates: Option<Updates>,
    },
    /// A Streamable HTTP endpoint, by default in the newest `revision` that it speaks. With
    /// `resume_only`, the server is not asked anything: open work goes on, and none can begin.
    Mcp {
        url: String,
        revision: Option<String>,
        #[serde(default)]
        resume_only: bool,
    },
    /// The workers that poll a task queue. `stop` is `cancel` or `terminate`.
    Temporal {
        endpoint: String,
        namespace: String,
        task_queue: String,
        stop: Option<String>,
        extension: Option<String>,
    },
    /// A Standard workflow, and the one that undoes its work, by their ARNs.
    StepFunctions {
        endpoint: String,
        state_machine: String,
        compensation: Option<String>,
        extension: Option<String>,
    },
}

/// A piece of work.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delegate {
    /// From [`Reply::Connected`]. A follow-up may leave it out, for the host's latest connection to
    /// the same supplier.
    pub connection: Option<String>,
    /// JSON text. For A2A, a message in 1.0's spelling, of which only `parts` is required. For MCP,
    /// `{"name", "arguments"}`; for Temporal, `{"workflow", "input"}`; for Step Functions, the input.
    pub message: String,
    /// What is agreed.
    pub terms: Terms,
    /// The delegation that this one follows up, in the same context.
    pub follows: Option<String>,
}

/// The terms of a delegation. `wit/gate.wit` describes those that the gate keeps.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs, reason = "the WIT describes them")]
pub struct Terms {
    /// The most that the work may cost.
    pub hold: String,
    pub skill: Option<String>,
    pub any_skill: bool,
    pub key: Option<String>,
    pub budget: Option<String>,
    /// More budgets. The hold counts against all of them, or is refused.
    pub budgets: Vec<String>,
    /// Who asks for the work: a person or an agent.
    pub actor: Option<String>,
    /// The user's own names for it, such as a cost centre.
    pub labels: BTreeMap<String, String>,
    /// The supplier's own reference, if it is known already, as a quote's number is.
    pub reference: Option<String>,
    /// What is ordered, in a few words. By default it is taken from the request.
    pub summary: Option<String>,
    /// The name in [`crate::engine::GateConfig::recipes`] of the `price` step, and any `ref` step, to
    /// run on the completed work's result. Work that has a recipe uses that recipe's own.
    pub reader: Option<String>,
    /// An approval only permits the send, and no worker makes it.
    pub approval_only_permits: bool,
    pub supersedes: Option<String>,
    pub accept_duplicate: bool,
    pub id: Option<String>,
    /// By default, `procurement`.
    pub class: Option<String>,
    pub exemption: Option<String>,
    pub settle: Option<String>,
    pub fee_cap: Option<String>,
    pub deadline: Option<Millis>,
    pub send_within: Option<Millis>,
    pub confirm_within: Option<Millis>,
    pub stale_after: Option<Millis>,
    pub poll_after: Option<Millis>,
    pub poll_every: Option<Millis>,
    pub context: Option<String>,
    pub policy_version: Option<String>,
    pub authority: Option<Authority>,
}

/// Revokes the work's token once an undo is owed. The token must be this work's alone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "the WIT describes them")]
pub struct Authority {
    pub revocation_endpoint: String,
    pub surfaces: Vec<Surface>,
    pub expires_at: Option<Millis>,
    pub probe_every: Option<Millis>,
}

/// A place that takes the token, and one of the two ways to ask it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "the WIT describes them")]
pub struct Surface {
    pub name: String,
    pub introspection_endpoint: Option<String>,
    pub probe_url: Option<String>,
    pub cache_window: Option<Millis>,
}
