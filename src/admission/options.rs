//! What the caller says about the work and about itself. `wit/admission.wit` describes each field.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::{json, limits};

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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Options {
    pub skill: Option<String>,
    pub holds: Vec<String>,
    pub require: BTreeMap<String, Vec<String>>,
    pub uses: Vec<String>,
    pub hops: Vec<Hop>,
    pub aliases: BTreeMap<String, Vec<String>>,
    pub strict: bool,
    pub horizon: Option<u64>,
    pub refreshable: bool,
    pub others: Vec<String>,
    pub any_skill: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Hop {
    pub name: String,
    pub scopes: Vec<String>,
}

impl Options {
    pub fn read(text: &str) -> Result<Self> {
        if matches!(text, "" | "{}") {
            return Ok(Self::default());
        }
        let options: Self = json::options(text)?;
        limits::count("the chain", options.hops.len(), HOPS, "hops")?;
        limits::count("`others`", options.others.len(), OTHERS, "cards")?;
        for operation in options.require.keys() {
            check_operation("`require`", operation)?;
        }
        limits::count("`uses`", options.uses.len(), OPERATIONS.len(), "operations")?;
        for operation in &options.uses {
            check_operation("`uses`", operation)?;
        }
        Ok(options)
    }

    pub fn may_need(&self, operation: &str) -> bool {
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
