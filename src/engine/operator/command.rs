//! What an operator can ask of a whole store.
//!
//! These commands see every delegator's rows, and send no work: whatever they make due is left to a
//! worker. For one delegation, [`Command::Resolve`] gives the id that a buyer's command takes.

use serde::{Deserialize, Serialize};

#[cfg(doc)]
use super::Reply;
use super::verify::Position;
use crate::clock::Millis;
use crate::engine::books::JournalQuery;
use crate::engine::store::Cursor;
use crate::gate::Need;
use crate::wit::gate::Obligation;

/// An operator's command. One that takes `after` does a page of its work, at most `page_size`
/// states: give it again with the reply's `after`, until that is null.
///
/// Looking up a receipt's effect key takes a SQL store, and so do [`Command::Count`] and
/// [`Command::Movements`]. The rest work on any store. Those that write nothing also work on a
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
    /// Delegations as they stand now, in the order that they opened or, if the query is for those
    /// that need a person, that they came to. `largest_first` is for such a query too: it goes by
    /// the money at risk, and has those that needed one when they were last saved. With
    /// `timelines`, each has its timeline's row. Replies [`Reply::Delegations`].
    List {
        #[serde(default)]
        query: Box<Query>,
        #[serde(default)]
        timelines: bool,
        #[serde(default)]
        newest_first: bool,
        #[serde(default)]
        largest_first: bool,
        after: Option<Cursor>,
        page_size: Option<usize>,
    },
    /// Replies [`Reply::Counts`].
    Count {},
    /// Every budget in order of name, or only the one. Replies [`Reply::Budgets`].
    Budgets { name: Option<String> },
    /// Stops a budget, and all below it, from admitting anything new; or lifts that, which nothing
    /// else does. Replies [`Reply::Budget`].
    Freeze {
        name: String,
        frozen: bool,
        by: Option<String>,
        reason: Option<String>,
    },
    /// What each period of a budget has come to. Replies [`Reply::Periods`].
    Periods { name: String },
    /// What counted against a budget, or one `period` of it, from `since` to before `until`, added
    /// up for each `step` of time that has entries. Replies [`Reply::Movements`].
    Movements {
        name: String,
        period: Option<String>,
        since: Millis,
        until: Millis,
        step: Millis,
    },
    /// Entries in order of time. Replies [`Reply::Entries`].
    Journal {
        #[serde(default)]
        query: Box<JournalQuery>,
        #[serde(default)]
        newest_first: bool,
        after: Option<Cursor>,
        page_size: Option<usize>,
    },
    /// Lets amounts be written in a unit such as `USDC`. It may be repeated, with the same
    /// `decimals`. Replies [`Reply::Unit`].
    DeclareUnit { code: String, decimals: usize },
    /// Replies [`Reply::Units`].
    Units {},
    /// Finds the one delegation that has `name` as its id, else as the business key that it holds
    /// now, else as an earlier business key, its task's id, the supplier's reference, the key that
    /// its recipe sent, or the key of an effect in a receipt.
    /// Replies [`Reply::Resolved`].
    Resolve { name: String },
    /// One delegation, by any name that [`Command::Resolve`] takes. Replies [`Reply::Story`].
    Show { name: String },
    /// Applies one change to each selected delegation, in a commit of its own. It is safe to repeat.
    /// A `dry_run` signs and saves nothing, and says which would be changed and which refused.
    /// Replies [`Reply::Changed`].
    Change {
        select: Selection,
        change: Change,
        #[serde(default)]
        dry_run: bool,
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

/// Which delegations to list. By default, those that are held or disputed, or have a return open.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// Closed ones too. A `search`, a `reference`, or `closed` among the `obligations`, says so as well.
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
    /// Opened at this time or later.
    pub since: Option<Millis>,
    /// Opened before this time.
    pub until: Option<Millis>,
    /// A whole name of any kind that [`Command::Resolve`] takes. All that fit are in one page.
    pub search: Option<String>,
    /// Only this delegator's.
    pub delegator: Option<String>,
    /// Only those that are disputed.
    pub disputed: bool,
    /// Only those that need a person, closed or not.
    pub needs_person: bool,
    /// Only those that need one for one of these reasons, if there are any.
    pub needs: Vec<Need>,
    /// Only those that count against this budget, as a parent or otherwise.
    pub budget: Option<String>,
    /// Only those with this label, as in `team=ops`.
    pub label: Option<String>,
    /// Only those that this actor asked for.
    pub actor: Option<String>,
    /// The supplier's own reference, whole.
    pub reference: Option<String>,
    /// Words in the summary of what was ordered. No index has these, so the store looks through
    /// all that the rest of the query leaves.
    pub ordered: Option<String>,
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
    /// Those that a list would have.
    Query(Box<Query>),
    /// Up to 500, each by any name that [`Command::Resolve`] takes.
    Ids(Vec<String>),
}

/// What to do to each, as the buyer's command of the same name does.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "a variant's own comment describes its fields")]
pub enum Change {
    /// Forgets the backoff.
    Retry {
        by: Option<String>,
        reason: Option<String>,
    },
    /// Replaces pinned keys. Each is the text of a JWKS.
    Rekey {
        supplier_keys: Option<String>,
        oversight_keys: Option<String>,
    },
    /// Says that a person has seen the flags.
    Acknowledge { by: String, reason: Option<String> },
    /// Has the host sign a ruling for each, on the whole of its hold.
    Rule {
        verdict: String,
        by: String,
        reason: String,
        key: String,
    },
}
