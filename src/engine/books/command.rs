//! What is asked of the books, and what they say. Money is text on the way in, as in
//! "1250.00 USD", and minor units of a `currency` on the way out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clock::Millis;

/// Creates a budget, or changes its terms. A term that is left out stays as it is, so that a
/// program which sets its limit at each start undoes nothing else. It never lifts a freeze.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetBudget {
    /// The budget.
    pub name: String,
    /// The most that may be held, spent and written off together. A new budget needs one.
    pub limit: Option<String>,
    /// A budget that its holds count against too, from now on.
    pub parent: Option<String>,
    /// The limit is for each `day`, `week`, `month`, `quarter` or `year`: in UTC, or at an offset,
    /// as in `month+02:00`. A week begins on Monday.
    pub period: Option<String>,
    /// The most that one hold may be.
    pub per_call: Option<String>,
    /// Every hold for this supplier counts against it, named or not.
    pub supplier: Option<String>,
    /// A larger hold is not sent until it is approved.
    pub approval_over: Option<String>,
    /// Who may approve: the text of a JWKS. By default, the delegation's oversight keys.
    pub approval_keys: Option<String>,
    /// Terms to remove.
    #[serde(default)]
    pub clear: Vec<Term>,
    /// Allow a limit below what is used. Open holds stay, and nothing new is admitted.
    #[serde(default)]
    pub force: bool,
    /// Who changes it, for the journal.
    pub by: Option<String>,
    /// Why, for the journal.
    pub reason: Option<String>,
}

/// A term of [`SetBudget`] that a budget can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "`SetBudget` describes them")]
pub enum Term {
    Parent,
    Period,
    PerCall,
    Supplier,
    ApprovalOver,
    ApprovalKeys,
}

/// A budget's terms and totals. With a `period`, the totals are those of the current one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Budget {
    pub name: String,
    pub currency: String,
    pub limit: u64,
    pub held: u64,
    pub spent: u64,
    pub written_off: u64,
    /// What is left of its own limit. A parent may have less.
    pub available: u64,
    /// In JSON its members stand beside the others.
    #[serde(flatten)]
    pub terms: BudgetTerms,
    /// As in `2026-12`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_period: Option<String>,
    /// When the next period begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Millis>,
}

impl Budget {
    /// What is held, spent and written off. It can be more than the limit.
    pub fn used(&self) -> u64 {
        // Each is below 2^53.
        self.held + self.spent + self.written_off
    }
}

/// A budget's terms other than its limit. In JSON, those that are not set are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "`SetBudget` describes them")]
pub struct BudgetTerms {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_call: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supplier: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_over: Option<u64>,
    /// Their `kid`s.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approval_keys: Vec<String>,
    /// It admits nothing new, and nor does any budget below it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub frozen: bool,
}

/// What the holds that opened in one period of a budget come to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct PeriodTotals {
    pub period: String,
    pub held: u64,
    pub spent: u64,
    pub written_off: u64,
}

/// What a budget's entries in one stretch of time add up to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "as in an `Entry`")]
pub struct Movements {
    /// When the stretch begins.
    pub at: Millis,
    pub held: i64,
    pub spent: i64,
    pub written_off: i64,
}

/// Which entries of the journal to read: those that fit all that is given.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JournalQuery {
    /// Those that count against this budget, or change it.
    pub budget: Option<String>,
    /// As in `2026`, `2026-Q4`, `2026-12`, `2026-W52` or `2026-12-29`. If `budget` has had such a
    /// period, the entries that count against it, whenever they were made. Otherwise those made on
    /// these dates, in UTC.
    pub period: Option<String>,
    /// Of delegations with this label, as in `team=ops`.
    pub label: Option<String>,
    /// Of delegations that this actor asked for.
    pub actor: Option<String>,
    /// Of the delegation with this id.
    pub delegation: Option<String>,
    /// Made at this time or later.
    pub since: Option<Millis>,
    /// Made before this time.
    pub until: Option<Millis>,
}

/// One movement of money, or one change to a budget. Every balance is the sum of its entries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// Opaque, and unique in the store.
    pub id: String,
    /// When it was made, on the clock of whoever made it.
    pub at: Millis,
    /// Money moves in a `hold`, `raise`, `close`, `charge`, `credit`, `correction` or
    /// `return_closed`, and in the `opening` that a migration carries over. An `approval`, `denial`,
    /// `revoke`, `retry`, `return` or `acknowledgement` says who did what. A budget changes in a
    /// `budget`, `freeze` or `unfreeze`. A later release may have more.
    pub event: String,
    /// Absent for a change to a budget.
    pub delegation: Option<String>,
    /// Counts the delegation's entries. A correction names the last that its signer saw.
    pub number: Option<u64>,
    /// The delegation's.
    pub supplier: Option<String>,
    /// Who asked for the delegation.
    pub actor: Option<String>,
    /// The delegation's.
    pub labels: BTreeMap<String, String>,
    /// Each of these moves by the whole of the amounts below.
    pub budgets: Vec<EntryBudget>,
    /// Of all the amounts.
    pub currency: String,
    /// The change in what is held.
    pub held: i64,
    /// The change in what is spent.
    pub spent: i64,
    /// The change in what is written off.
    pub written_off: i64,
    /// A budget's limit after a change to it.
    pub limit: Option<u64>,
    /// Its other terms after that change.
    pub terms: Option<BudgetTerms>,
    /// Who made the movement or the change, if that is known.
    pub by: Option<String>,
    /// Why.
    pub reason: Option<String>,
}

/// A budget that an [`Entry`] counts against.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EntryBudget {
    /// The budget.
    pub name: String,
    /// The period in which the hold opened, if the budget had periods then.
    pub period: Option<String>,
}

/// A unit of a store's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unit {
    /// As people write it: `USDC`.
    pub code: String,
    /// How many it has.
    pub decimals: usize,
    /// As views, budgets and entries name it: `USDC/6`.
    pub currency: String,
}
