//! What is stored, on any kind of store. `schema.sql` says the same in SQL.
//!
//! Only a `state` decides anything. The columns beside it are copies of its view, for queries.

pub(crate) use super::book_tables::*;
use super::row::{Row, Value, cell, record};
use super::values_of;
use crate::clock::Millis;

#[derive(Debug)]
pub(crate) struct Table {
    /// In SQL, `holdback_` stands before it.
    pub name: &'static str,
    pub key: &'static [&'static str],
    pub indexes: &'static [&'static Index],
}

#[derive(Debug)]
pub(crate) struct Index {
    pub name: &'static str,
    /// They end with the table's key, so that every row has a place of its own.
    pub columns: &'static [&'static str],
    pub covers: Covers,
    /// It can be scanned backwards too, for which a key-value store keeps each entry twice. Only
    /// its last two columns are then reversed.
    pub both_ways: bool,
}

/// Which rows an index has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Covers {
    All,
    Null(&'static str),
    NotNull(&'static str),
    /// Those in which this flag is set.
    Flag(&'static str),
    /// Each row, once for each line of its column `tags`, which is the index's first column, `tag`.
    /// In SQL it is a table that has the index's name. Such rows are never deleted or `put`.
    Tags,
}

impl Index {
    /// The places that a row has in the index.
    pub fn entries(&self, row: &Row) -> Vec<Vec<Value>> {
        let has = match self.covers {
            Covers::All => true,
            Covers::Null(column) => *cell(row, column) == Value::Null,
            Covers::NotNull(column) => *cell(row, column) != Value::Null,
            Covers::Flag(column) => *cell(row, column) == true.into(),
            Covers::Tags => {
                let rest = values_of(row, self.columns.get(1..).unwrap_or_default());
                let entry = |tag: &str| [&[tag.into()], rest.as_slice()].concat();
                return tags_of(row).map(entry).collect();
            }
        };
        Vec::from_iter(has.then(|| values_of(row, self.columns)))
    }
}

impl Table {
    pub fn tag_index(&self) -> Option<&'static Index> {
        let mut indexes = self.indexes.iter().copied();
        indexes.find(|index| matches!(index.covers, Covers::Tags))
    }
}

pub(super) fn tags_of(row: &Row) -> std::str::Lines<'_> {
    match cell(row, "tags") {
        Value::Text(tags) => tags.lines(),
        _ => "".lines(),
    }
}

pub(crate) const fn table(name: &'static str, key: &'static [&'static str]) -> Table {
    let indexes = &[];
    Table { name, key, indexes }
}

/// An index that people page through, from either end.
pub(super) const fn listing(
    name: &'static str,
    columns: &'static [&'static str],
    covers: Covers,
) -> Index {
    Index {
        name,
        columns,
        covers,
        both_ways: true,
    }
}

pub(crate) const META: Table = table("meta", &["name"]);

record! {
    Meta in META {
        name: String,
        value: String,
    }
}

// The buyer's side.

pub(crate) const DELEGATIONS: Table = Table {
    indexes: &[
        &DUE_DELEGATIONS,
        &OPEN_DELEGATIONS,
        &DELEGATIONS_BY_TASK,
        &DELEGATIONS_BY_KEY,
        &DELEGATIONS_BY_ORDER_KEY,
        &DELEGATIONS_BY_AGE,
        &DELEGATIONS_BY_SUPPLIER,
        &DELEGATIONS_BY_TAG,
        &UNSETTLED_DELEGATIONS,
        &DISPUTED_DELEGATIONS,
        &DELEGATIONS_BY_ATTENTION,
        &DELEGATIONS_AT_RISK,
    ],
    ..table("delegations", &["id"])
};

pub(crate) const DUE_DELEGATIONS: Index = Index {
    name: "delegations_due",
    columns: &["delegator", "urgent", "due_at", "id"],
    covers: Covers::NotNull("due_at"),
    both_ways: false,
};

pub(crate) const OPEN_DELEGATIONS: Index = Index {
    name: "delegations_open",
    columns: &["opened_at", "id"],
    covers: Covers::Null("reason"),
    both_ways: false,
};

pub(crate) const DELEGATIONS_BY_TASK: Index = Index {
    name: "delegations_task",
    columns: &["task_id", "id"],
    covers: Covers::NotNull("task_id"),
    both_ways: false,
};

pub(crate) const DELEGATIONS_BY_KEY: Index = Index {
    name: "delegations_key",
    columns: &["business_key", "id"],
    covers: Covers::NotNull("business_key"),
    both_ways: false,
};

pub(crate) const DELEGATIONS_BY_ORDER_KEY: Index = Index {
    name: "delegations_order_key",
    columns: &["order_key", "id"],
    covers: Covers::NotNull("order_key"),
    both_ways: false,
};

pub(crate) const DELEGATIONS_BY_AGE: Index =
    listing("delegations_age", &["opened_at", "id"], Covers::All);

pub(crate) const DELEGATIONS_BY_SUPPLIER: Index = listing(
    "delegations_supplier",
    &["supplier", "opened_at", "id"],
    Covers::All,
);

pub(crate) const DELEGATIONS_BY_TAG: Index =
    listing("delegation_tags", &["tag", "opened_at", "id"], Covers::Tags);

pub(crate) const UNSETTLED_DELEGATIONS: Index = listing(
    "delegations_unsettled",
    &["opened_at", "id"],
    Covers::Flag("unsettled"),
);

pub(crate) const DISPUTED_DELEGATIONS: Index = listing(
    "delegations_disputed",
    &["opened_at", "id"],
    Covers::Flag("disputed"),
);

pub(crate) const DELEGATIONS_BY_ATTENTION: Index = listing(
    "delegations_attention",
    &["attention_at", "id"],
    Covers::NotNull("attention_at"),
);

pub(crate) const DELEGATIONS_AT_RISK: Index = listing(
    "delegations_at_risk",
    &["at_risk", "id"],
    Covers::NotNull("at_risk"),
);

record! {
    Delegation in DELEGATIONS {
        id: String,
        /// Counts the saves. A save holds only if nobody else has saved since the load.
        version: u64,
        state: String,
        protocol: String,
        delegator: String,
        supplier: String,
        business_key: Option<String>,
        budget: Option<String>,
        currency: String,
        amount: u64,
        opened_at: Millis,
        task: String,
        task_id: Option<String>,
        obligation: String,
        authority: String,
        reason: Option<String>,
        disputed: bool,
        held: u64,
        spent: u64,
        written_off: u64,
        released: u64,
        last_error: Option<String>,
        due_at: Option<Millis>,
        /// What is due stops or undoes, and so goes first.
        urgent: bool,
        /// On the clock of whoever saved it, and 0 if that was the release of format 1.
        updated_at: Millis,
        /// Spent beside the settlement or after it, less what has been credited.
        charged: i64,
        /// The same for what is written off.
        written_off_since: i64,
        closed_at: Option<Millis>,
        /// The key that its recipe sends downstream.
        order_key: Option<String>,
        /// Its accounts and whatever else it is found by, from `books::tags`.
        tags: String,
        /// What was ordered, in a line.
        summary: Option<String>,
        /// It is held or disputed, or a return is open.
        unsettled: bool,
        /// Since when it needs a person, or when it will if nothing else happens.
        attention_at: Option<Millis>,
        /// The money in question, if it needed a person when it was saved.
        at_risk: Option<u64>,
    }
}

pub(crate) const BUSINESS_KEYS: Table = table("keys", &["delegator", "business_key"]);

record! {
    /// The delegation that a business key names now.
    BusinessKey in BUSINESS_KEYS {
        delegator: String,
        business_key: String,
        id: String,
    }
}

impl BusinessKey {
    /// A key that names no delegation, and never will: a chain's undo came before its child opened.
    pub fn blocked(delegator: String, business_key: String) -> Self {
        Self {
            delegator,
            business_key,
            id: String::new(),
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.id.is_empty()
    }
}

pub(crate) const REQUESTS: Table = table("requests", &["id"]);

record! {
    /// Apart from the state, so that a step does not rewrite it.
    StoredRequest in REQUESTS {
        id: String,
        request: String,
    }
}

pub(crate) const RESULTS: Table = table("results", &["id"]);

record! {
    /// The peer's latest whole task or answer.
    StoredResult in RESULTS {
        id: String,
        result: String,
    }
}

pub(crate) const AUDIT_LINES: Table = table("records", &["id", "seq"]);

record! {
    AuditLine in AUDIT_LINES {
        id: String,
        seq: u64,
        line: String,
    }
}

pub(crate) const BARRED_SUPPLIERS: Table = table("barred_suppliers", &["supplier"]);

record! {
    /// A supplier whose identity is revoked.
    BarredSupplier in BARRED_SUPPLIERS {
        supplier: String,
        revoked_at: Millis,
    }
}

pub(crate) const ORDERS: Table = table("orders", &["recipe", "supplier", "reference"]);

record! {
    /// An order that a recipe has found, and the delegation that it belongs to.
    StoredOrder in ORDERS {
        recipe: String,
        supplier: String,
        reference: String,
        id: String,
        /// JSON text, for the recipe's steps.
        content: String,
    }
}

pub(crate) const DONE_CALLS: Table = table("done_calls", &["recipe", "supplier", "recency", "id"]);

record! {
    /// A call that was done, on which its recipe's `find` can be proven.
    DoneCall in DONE_CALLS {
        recipe: String,
        supplier: String,
        /// 2^53-1 less the time, so that the newest comes first.
        recency: u64,
        id: String,
        reference: Option<String>,
    }
}

// The supplier's side.

pub(crate) const LEDGER_IDENTITY: Table = table("ledger_identity", &["only_row"]);

record! {
    /// Which store this is, to the buyers that address work to it.
    LedgerIdentity in LEDGER_IDENTITY {
        /// Always 1.
        only_row: u64,
        ledger: String,
        purged_through: Option<Millis>,
    }
}

pub(crate) const LEDGERS: Table = Table {
    indexes: &[&DUE_LEDGERS, &LEDGERS_BY_TASK],
    ..table("ledgers", &["delegator", "id"])
};

pub(crate) const DUE_LEDGERS: Index = Index {
    name: "ledgers_due",
    columns: &["due_at", "delegator", "id"],
    covers: Covers::NotNull("due_at"),
    both_ways: false,
};

/// In SQL it is unique.
pub(crate) const LEDGERS_BY_TASK: Index = Index {
    name: "ledgers_task",
    columns: &["task_id", "delegator", "id"],
    covers: Covers::NotNull("task_id"),
    both_ways: false,
};

record! {
    LedgerRow in LEDGERS {
        delegator: String,
        id: String,
        version: u64,
        state: String,
        task_id: Option<String>,
        phase: String,
        fenced: bool,
        finished: bool,
        attention: bool,
        opened_at: Millis,
        updated_at: Millis,
        last_error: Option<String>,
        due_at: Option<Millis>,
    }
}

pub(crate) const EFFECTS: Table = Table {
    indexes: &[&EFFECTS_BY_KEY],
    ..table("effects", &["delegator", "id", "effect_key"])
};

pub(crate) const EFFECTS_BY_KEY: Index = Index {
    name: "effects_key",
    columns: &["effect_key", "delegator", "id"],
    covers: Covers::All,
    both_ways: false,
};

record! {
    /// What an effect's undo needs: its arguments and, if its commit was reported, its result.
    StoredEffect in EFFECTS {
        delegator: String,
        id: String,
        effect_key: String,
        kind: String,
        arguments: String,
        result: Option<String>,
    }
}

pub(crate) const LEDGER_AUDIT_LINES: Table = table("ledger_records", &["delegator", "id", "seq"]);

record! {
    LedgerAuditLine in LEDGER_AUDIT_LINES {
        delegator: String,
        id: String,
        seq: u64,
        line: String,
    }
}
