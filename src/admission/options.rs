//! What the caller says about the work and about itself. `wit/admission.wit` describes each field.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::limits;

const OPERATIONS: [&str; 7] = [
    "send",
    "get",
    "cancel",
    "reply",
    "compensate",
    "subscribe",
    "push",
];
/// A task needs these only if the caller uses them.
const OPTIONAL_OPERATIONS: [&str; 2] = ["subscribe", "push"];
const HOPS: usize = 64;
const OTHERS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Options {
    pub skill: Option<String>,
    pub holds: Vec<String>,
    pub require: BTreeMap<String, Vec<String>>,
    pub uses: Vec<String>,
    pub hops: Vec<Hop>,
    pub aliases: BTreeMap<String, Vec<String>>,
    pub strict: bool,
    pub horizon: Option<Millis>,
    pub refreshable: bool,
    pub others: Vec<String>,
    pub any_skill: bool,
    pub received_at: Option<Millis>,
}

/// One holder in the chain that a token came down.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hop {
    pub name: String,
    pub scopes: Vec<String>,
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        limits::count("the chain", self.hops.len(), HOPS, "hops")?;
        limits::count("`others`", self.others.len(), OTHERS, "cards")?;
        limits::count("`uses`", self.uses.len(), OPERATIONS.len(), "operations")?;
        for operation in self.require.keys() {
            check_operation("`require`", operation)?;
        }
        for operation in &self.uses {
            check_operation("`uses`", operation)?;
        }
        Ok(())
    }

    pub(super) fn may_need(&self, operation: &str) -> bool {
        !OPTIONAL_OPERATIONS.contains(&operation) || self.uses.iter().any(|used| used == operation)
    }
}

/// A misspelt operation would otherwise read as "no requirement".
pub(super) fn check_operation(owner: &str, operation: &str) -> Result<()> {
    if OPERATIONS.contains(&operation) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{owner} names the operation \"{}\"; the operations are {}",
        limits::excerpt(operation),
        OPERATIONS.join(", ")
    )))
}
