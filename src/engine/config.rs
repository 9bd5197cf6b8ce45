//! What a host says of itself. It is the same in every call.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::buyer::Recipe;
use super::supplier::LedgerConfig;

/// A host is a buyer's, a supplier's or, with neither `gate` nor `ledger`, an operator's.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// How reads and writes are written.
    pub store: StoreConfig,
    /// For a buyer. Without it, the buyer's commands save, and leave what is due to a worker.
    pub gate: Option<GateConfig>,
    /// For a supplier.
    pub ledger: Option<LedgerConfig>,
}

/// What kind of store the host has.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoreConfig {
    /// The language that it speaks.
    pub kind: StoreKind,
    /// What stands before a SQL parameter's number, which counts from 1: `@p` gives `@p1`. By
    /// default SQLite's are a bare `?`, and PostgreSQL's `$1`. Each is used once, in order.
    pub parameter_prefix: Option<String>,
    /// The most bytes that one value may have. A larger request is refused, and a larger result is
    /// not kept.
    pub largest_value: Option<usize>,
}

/// The language of a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoreKind {
    /// SQLite's SQL.
    Sqlite,
    /// PostgreSQL's SQL, at READ COMMITTED.
    Postgres,
    /// Get, ordered scan and a conditional batch.
    KeyValue,
}

/// A buyer.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GateConfig {
    /// Who the buyer is to its suppliers.
    pub delegator: String,
    /// The public keys whose rulings count: the text of a JWKS.
    pub oversight: Option<String>,
    /// Where suppliers push updates. The host keeps the secret: see [`super::Action::Hmac`].
    pub webhook_url: Option<String>,
    /// The user gave a callback for the credentials of suppliers that are not connected.
    #[serde(default)]
    pub has_credentials_callback: bool,
    /// Refuse a hold that would count against no budget.
    #[serde(default)]
    pub require_budget: bool,
    /// Those that this process has declared, by name.
    #[serde(default)]
    pub recipes: BTreeMap<String, Recipe>,
}

impl From<StoreKind> for StoreConfig {
    fn from(kind: StoreKind) -> Self {
        Self {
            kind,
            parameter_prefix: None,
            largest_value: None,
        }
    }
}
