//! The tables of budgets, units and the journal. `books.sql` says the same in SQL.

use super::row::record;
use super::tables::{Covers, Index, Table, listing, table};
use crate::clock::Millis;

pub(crate) const BUDGETS: Table = Table {
    indexes: &[&BUDGETS_BY_SUPPLIER],
    ..table("budgets", &["name"])
};

pub(crate) const BUDGETS_BY_SUPPLIER: Index = Index {
    name: "budgets_supplier",
    columns: &["supplier", "name"],
    covers: Covers::NotNull("supplier"),
    both_ways: false,
};

record! {
    /// A budget's terms, and its totals over all time.
    Budget in BUDGETS {
        name: String,
        /// Counts the changes to its terms, and not those to its totals.
        version: u64,
        currency: String,
        limit_amount: u64,
        held: u64,
        spent: u64,
        written_off: u64,
        parent: Option<String>,
        /// How often the limit starts afresh, as in `month+02:00`.
        period: Option<String>,
        per_call: Option<u64>,
        supplier: Option<String>,
        approval_over: Option<u64>,
        /// A JWKS.
        approval_keys: Option<String>,
        frozen: bool,
    }
}

pub(crate) const PERIODS: Table = table("periods", &["budget", "period"]);

record! {
    /// The part of a budget's totals that belongs to the holds that opened in one period.
    Period in PERIODS {
        budget: String,
        /// As in `2026-12`.
        period: String,
        held: u64,
        spent: u64,
        written_off: u64,
    }
}

pub(crate) const UNITS: Table = table("units", &["code"]);

record! {
    Unit in UNITS {
        code: String,
        /// As in `USDC/6`.
        currency: String,
    }
}

pub(crate) const JOURNAL: Table = Table {
    indexes: &[&JOURNAL_BY_TIME, &JOURNAL_BY_DELEGATION, &JOURNAL_BY_TAG],
    ..table("journal", &["id"])
};

pub(crate) const JOURNAL_BY_TIME: Index = listing("journal_time", &["at", "id"], Covers::All);

pub(crate) const JOURNAL_BY_DELEGATION: Index = listing(
    "journal_delegation",
    &["delegation", "at", "id"],
    Covers::NotNull("delegation"),
);

pub(crate) const JOURNAL_BY_TAG: Index =
    listing("journal_tags", &["tag", "at", "id"], Covers::Tags);

record! {
    /// One movement of money, or one change to a budget. Entries are only ever added, and every
    /// balance is the sum of its entries.
    JournalEntry in JOURNAL {
        /// `delegation:<id>:<version>:<n>` or `budget:<name>:<version>`, padded so as to sort.
        id: String,
        at: Millis,
        event: String,
        delegation: Option<String>,
        /// Among the delegation's entries.
        number: Option<u64>,
        supplier: Option<String>,
        /// The accounts that it moves, and the delegation's actor and labels.
        tags: String,
        currency: String,
        held: i64,
        spent: i64,
        written_off: i64,
        limit_amount: Option<u64>,
        /// A budget's other terms after the change, as a JSON object.
        terms: Option<String>,
        made_by: Option<String>,
        reason: Option<String>,
    }
}
