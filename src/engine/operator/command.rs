//! What an operator can ask of a whole store, and what it is told.
//!
//! These commands see every delegator's rows, and send no work: whatever they make due is left to a
//! worker. For one delegation, [`Command::Resolve`] gives the id that a buyer's command takes.

use serde::{Deserialize, Serialize};

use super::verify::Position;
use crate::clock::Millis;
use crate::engine::buyer::Budget;
use crate::engine::store::Cursor;
use crate::wit::gate::{Obligation, View};
use crate::wit::types::Failure;
use crate::wit::{admission, ledger};

/// An operator's command. One that takes `after` does a page of its work, at most `page_size`
/// states: give it again with the reply's `after`, until that is null.
///
/// Looking up a business key, a receipt's effect key or a supplier's name takes a SQL store, and so
/// does [`Command::Count`]. The rest work on any store. Those that write nothing also work on a
/// store of an earlier release that was opened `read_only`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Command {
    /// Reads an agent's card as `connect` would: from the agent's or the card's `url`, with the
    /// credentials that are given with the command, or from its `text`. It uses no store. Replies
    /// [`Reply::Card`].
    ReadCard {
        url: Option<String>,
        text: Option<String>,
    },
    /// Delegations as they stand now, in order of id. With `timelines`, each has its timeline's
    /// row. Replies [`Reply::Delegations`].
    List {
        #[serde(default)]
        query: Box<Query>,
        #[serde(default)]
        timelines: bool,
        after: Option<Cursor>,
        page_size: Option<usize>,
    },
    /// Replies [`Reply::Counts`].
    Count {},
    /// Every budget in order of name, or only the one. Replies [`Reply::Budgets`].
    Budgets { name: Option<String> },
    /// Finds the one delegation that has `name` as its id, else as the business key that it holds
    /// now, else as an earlier business key, its task's id or the key of an effect in a receipt.
    /// Replies [`Reply::Resolved`].
    Resolve { name: String },
    /// One delegation, by any name that [`Command::Resolve`] takes. Replies [`Reply::Story`].
    Show { name: String },
    /// Applies one change to each selected delegation, in a commit of its own. It is safe to repeat.
    /// Replies [`Reply::Changed`].
    Change {
        select: Selection,
        change: Change,
        after: Option<Cursor>,
        page_size: Option<usize>,
    },
    /// The buyer's command of that name, and its reply. Without `force`, it refuses a supplier that
    /// no delegation went to.
    RevokeIdentity {
        supplier: String,
        reason: Option<String>,
        #[serde(default)]
        force: bool,
    },
    /// Checks states, audit trails, budgets and the journal against one another. It writes nothing,
    /// and is safe while workers run. Replies [`Reply::Verified`].
    Verify {
        after: Option<Position>,
        page_size: Option<usize>,
    },
    /// A supplier's effects that are in doubt, irreversible or being undone; with `all`, every
    /// effect; with `search`, every effect of the work that has that delegation id, task id or
    /// effect key. Replies [`Reply::Effects`].
    Effects {
        #[serde(default)]
        all: bool,
        search: Option<String>,
        after: Option<Cursor>,
        page_size: Option<usize>,
    },
    /// Records that the effect `key` was undone by hand. Replies [`Reply::Repaired`].
    Repair {
        key: String,
        reason: String,
        fee: Option<String>,
    },
    /// Deletes a supplier's finished states that were opened, and last changed, more than
    /// `older_than` ago. Replies [`Reply::Purged`].
    Purge {
        older_than: Millis,
        #[serde(default)]
        dry_run: bool,
        page_size: Option<usize>,
    },
    /// Gives a supplier's store a new id, as it needs after a restore from a backup. That cannot be
    /// taken back, so it has to be `confirmed`. Replies [`Reply::NewLedgerId`].
    NewLedgerId {
        #[serde(default)]
        confirmed: bool,
    },
}

/// Which delegations to list. By default, those that are held or disputed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// Closed ones too. A `search`, or `closed` among the `obligations`, says so as well.
    pub all: bool,
    /// Only this supplier's.
    pub supplier: Option<String>,
    /// Only those in one of these, if there are any.
    pub obligations: Vec<Obligation>,
    /// The least amount, such as "10.00 USD". Only that currency is listed.
    pub min_amount: Option<String>,
    /// The greatest amount, in the same currency.
    pub max_amount: Option<String>,
    /// The least time since the work was delegated.
    pub older_than: Option<Millis>,
    /// Less than this time since then.
    pub newer_than: Option<Millis>,
    /// A whole id, business key, task id, or effect key from a receipt.
    pub search: Option<String>,
}

/// Which delegations to change.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Selection {
    /// One, by any name that [`Command::Resolve`] takes.
    One(String),
    /// Those of this supplier that are held or disputed.
    Supplier(String),
    /// All that are held or disputed.
    All {},
}

/// What to do to each, as the buyer's command of the same name does.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Change {
    /// Forgets the backoff.
    Retry {},
    /// Replaces pinned keys. Each is the text of a JWKS.
    Rekey {
        supplier_keys: Option<String>,
        oversight_keys: Option<String>,
    },
}

/// What an operator's command gives. In JSON it is the variant's content alone.
///
/// A state that cannot be read stops nothing: it is left out, and named in `damaged` or `failed`.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Reply {
    /// A card.
    Card(Card),
    /// `with_closed` says whether the query looked at delegations that are closed and undisputed.
    Delegations {
        delegations: Vec<Listed>,
        with_closed: bool,
        damaged: Vec<Skipped>,
        after: Option<Cursor>,
    },
    /// How many delegations there are, how many of those are held or disputed, and how many states
    /// a supplier has.
    Counts {
        delegations: u64,
        unsettled: u64,
        ledgers: u64,
    },
    /// The budgets.
    Budgets { budgets: Vec<Budget> },
    /// The delegation's id.
    Resolved { id: String },
    /// One delegation.
    Story(Box<Story>),
    /// The ids that were changed, and those that could not be.
    Changed {
        changed: Vec<String>,
        failed: Vec<Skipped>,
        after: Option<Cursor>,
    },
    /// What this page `checked`, and what is wrong with it.
    Verified {
        checked: Checked,
        findings: Vec<Finding>,
        after: Option<Position>,
    },
    /// In order of delegator and id, and then in the order that they began.
    Effects {
        effects: Vec<Effect>,
        damaged: Vec<Skipped>,
        after: Option<Cursor>,
    },
    /// The work that the effect belongs to, as it now stands.
    Repaired { view: ledger::View },
    /// How many states were deleted, or would be. Unknown work that was opened no later than
    /// `purged_through` is rejected.
    Purged {
        purged: u64,
        purged_through: Option<Millis>,
        damaged: Vec<Skipped>,
    },
    /// The store's id, and the one that it had.
    NewLedgerId { ledger: String, former: String },
}

/// What a card says, and whether work could be delegated on it.
#[derive(Clone, Debug, Serialize)]
pub struct Card {
    /// In JSON its members stand beside the others.
    #[serde(flatten)]
    pub agent: admission::Agent,
    /// Absent if it has no endpoint that can be called.
    pub exposure: Option<Exposure>,
    /// Why no delegation would open.
    pub blocker: Option<String>,
}

/// How a credential would travel to an endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Exposure {
    /// It would not leave the machine.
    Local,
    /// By https.
    Encrypted,
    /// In clear.
    Clear,
    /// In clear, although the card came by https, so `connect` refuses to send one.
    Downgraded,
}

/// A delegation in a list.
#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    /// As time has left it, which its columns may not show yet.
    pub view: View,
    /// The timeline's row, as JSON text, if it was asked for.
    pub timeline: Option<String>,
}

/// A state that a command passed over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skipped {
    /// The delegation's id.
    pub id: String,
    /// Why.
    pub error: Failure,
}

/// All that is known of one delegation, as of one save.
#[derive(Clone, Debug, Serialize)]
pub struct Story {
    /// As it stands now.
    pub view: View,
    /// The audit trail's lines, oldest first. If it is damaged there are none: a story that may have
    /// been altered is not told as fact.
    pub records: Vec<String>,
    /// What is wrong with the audit trail, if anything.
    pub damage: Option<String>,
    /// The receipts and rulings in those records.
    pub evidence: Vec<Evidence>,
    /// A sentence for each way.
    pub would_close: Vec<String>,
    /// The timeline's row, as JSON text.
    pub timeline: String,
}

/// A receipt or a ruling that a delegation accepted.
#[derive(Clone, Debug, Serialize)]
pub struct Evidence {
    /// As it was presented.
    pub jws: String,
    /// What [`crate::evidence::verify`] says of it, under the key that accepted it.
    pub verified: String,
}

/// How many things of each kind were checked.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Checked {
    pub delegations: u64,
    pub ledger_states: u64,
    pub audit_records: u64,
    pub signatures: u64,
    /// None are on a key-value store, which cannot be summed at one instant.
    pub budgets: u64,
}

/// One fault in a store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// What has the fault.
    pub kind: Subject,
    /// Its id or name.
    pub id: String,
    /// Whose work it is, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegator: Option<String>,
    /// What is wrong.
    pub problem: String,
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// A buyer's state.
    Delegation,
    /// A supplier's state.
    LedgerState,
    /// A budget.
    Budget,
}

/// An effect, and the work that it belongs to.
#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    /// In JSON its members stand beside the others.
    #[serde(flatten)]
    pub effect: ledger::Effect,
    /// Who delegated the work.
    pub delegator: String,
    /// The delegation's id.
    pub id: String,
    /// The work's task, if it has one.
    pub task_id: Option<String>,
    /// The work's latest failure.
    pub last_error: Option<String>,
    /// As the effect was called with them, unless they are lost.
    pub arguments: Option<String>,
}
