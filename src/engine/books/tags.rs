//! What a delegation and its entries are found by. A row's `tags` have one to a line:
//! `budget:<name>`, `period:<period>:<budget>`, `actor:<actor>`, `label:<name>=<value>` and, for a
//! delegation, `reference:<the supplier's>`.

use std::collections::{BTreeMap, BTreeSet};

use super::Account;
use crate::error::{Error, Result};
use crate::limits;

const LABELS: usize = 16;
const LABEL_NAME: usize = 64;
const LABEL_VALUE: usize = 256;
const REFERENCES: usize = 16;

/// Checks what a delegation is to carry.
pub(crate) fn check_labels(actor: Option<&str>, labels: &BTreeMap<String, String>) -> Result<()> {
    if let Some(actor) = actor {
        limits::label("the actor", actor, limits::NAME)?;
    }
    limits::count("a delegation", labels.len(), LABELS, "labels")?;
    for (name, value) in labels {
        limits::label("a label's name", name, LABEL_NAME)?;
        limits::label("a label's value", value, LABEL_VALUE)?;
        if name.contains('=') {
            return Err(Error::invalid(format!(
                "the label's name {name:?} has an = in it"
            )));
        }
    }
    Ok(())
}

/// A delegation's `tags`.
pub(crate) fn tags<'r>(
    accounts: &[Account],
    actor: Option<&str>,
    labels: &BTreeMap<String, String>,
    references: impl IntoIterator<Item = &'r str>,
) -> String {
    let mut tags = BTreeSet::from_iter(actor.map(self::actor));
    for (name, span) in accounts {
        tags.insert(budget(name));
        tags.extend((!span.is_empty()).then(|| period(name, span)));
    }
    tags.extend((labels.iter()).map(|(name, value)| format!("label:{name}={value}")));
    // A reference is the supplier's text, and a line break in it would make a tag of its own.
    let references = references.into_iter();
    let references = references.filter(|it| limits::label("", it, limits::NAME).is_ok());
    tags.extend(references.take(REFERENCES).map(reference));
    Vec::from_iter(tags).join("\n")
}

pub(crate) fn budget(name: &str) -> String {
    format!("budget:{name}")
}

pub(crate) fn period(budget: &str, period: &str) -> String {
    format!("period:{period}:{budget}")
}

pub(crate) fn actor(actor: &str) -> String {
    format!("actor:{actor}")
}

pub(crate) fn reference(reference: &str) -> String {
    format!("reference:{reference}")
}

/// The tag for a label as a person gives it: `team=ops`.
pub(crate) fn label(text: &str) -> Result<String> {
    match text.contains('=') {
        true => Ok(format!("label:{text}")),
        false => Err(Error::invalid(format!(
            "write the label {:?} with its value, as in team=ops",
            limits::excerpt(text)
        ))),
    }
}

/// Those of a delegation's tags that never change, which its entries have too.
pub(crate) fn of_entry(tags: &str) -> String {
    let kept = tags.lines().filter(|tag| !tag.starts_with("reference:"));
    Vec::from_iter(kept).join("\n")
}

pub(super) fn accounts_in(tags: &str) -> Vec<Account> {
    let periods = values(tags, "period:").filter_map(|it| it.split_once(':'));
    let periods: BTreeMap<_, _> = periods.map(|(period, budget)| (budget, period)).collect();
    let period = |name| periods.get(name).copied().unwrap_or_default().to_owned();
    (values(tags, "budget:").map(|name| (name.to_owned(), period(name)))).collect()
}

/// The account that one tag names, if it names one.
pub(crate) fn account_of(tag: &str) -> Option<Account> {
    let (period, budget) = match tag.split_once(':')? {
        ("budget", name) => ("", name),
        ("period", account) => account.split_once(':')?,
        _ => return None,
    };
    Some((budget.to_owned(), period.to_owned()))
}

pub(super) fn actor_in(tags: &str) -> Option<String> {
    values(tags, "actor:").next().map(String::from)
}

pub(super) fn labels_in(tags: &str) -> BTreeMap<String, String> {
    let labels = values(tags, "label:").filter_map(|it| it.split_once('='));
    (labels.map(|(name, value)| (name.to_owned(), value.to_owned()))).collect()
}

fn values<'t>(tags: &'t str, kind: &'static str) -> impl Iterator<Item = &'t str> {
    tags.lines().filter_map(move |tag| tag.strip_prefix(kind))
}
