//! What an operator is told.

use serde::{Deserialize, Serialize};

use super::verify::Position;
use crate::clock::Millis;
use crate::engine::books::{Budget, Entry, Movements, PeriodTotals, Unit};
use crate::engine::store::Cursor;
use crate::gate::Need;
use crate::wit::gate::View;
use crate::wit::types::Failure;
use crate::wit::{admission, ledger};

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
    /// How many delegations there are, how many of those are held or disputed, how many need a
    /// person, and how many states a supplier has.
    Counts {
        delegations: u64,
        unsettled: u64,
        needs_person: u64,
        ledgers: u64,
    },
    /// The budgets.
    Budgets { budgets: Vec<Budget> },
    /// One budget.
    Budget(Budget),
    /// In order of name, which for periods of one length is that of time.
    Periods {
        currency: String,
        periods: Vec<PeriodTotals>,
    },
    /// In order of time.
    Movements { movements: Vec<Movements> },
    /// A page of the journal.
    Entries {
        entries: Vec<Entry>,
        after: Option<Cursor>,
    },
    /// One unit.
    Unit(Unit),
    /// The units that the store has declared.
    Units { units: Vec<Unit> },
    /// The delegation's id.
    Resolved { id: String },
    /// One delegation.
    Story(Box<Story>),
    /// The ids that were changed, and those that could not be. `views` has each of `changed` as it
    /// now stands.
    Changed {
        changed: Vec<String>,
        views: Vec<View>,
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
    /// Why it needs a person, if it does.
    pub needs: Vec<Need>,
    /// Since when.
    pub needs_since: Option<Millis>,
    /// The money in question then, in minor units.
    pub at_risk: Option<u64>,
    /// What was ordered, in a line.
    pub summary: Option<String>,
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
    /// What was ordered: the request, as JSON text.
    pub request: Option<String>,
    /// Its entries in the journal, oldest first.
    pub entries: Vec<Entry>,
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
