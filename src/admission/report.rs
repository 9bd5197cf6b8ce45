//! Says what is missing, who dropped it, and what to do about it.

use super::prepared::Card;
use super::scopes::{Demand, Finding, Holder};
use super::{Case, Skills, sorted};
use crate::error::{Error, Kind, Result};
use crate::json::Object;
use crate::limits::excerpt;

/// A message names at most this many things. The detail has them all.
const NAMED: usize = 20;

pub(super) struct Report {
    pub missing: Vec<String>,
    message: String,
    detail: Object,
}

impl Report {
    /// `subject` is what makes the demand, as in `skill "procure"`.
    pub fn new(case: &Case, demand: &Demand, subject: &str, refused: bool) -> Result<Self> {
        let needed = demand.missing(&case.holder);
        let required = demand.required(&case.holder, &needed);
        // Nothing is known to be missing from a token that cannot be read.
        let missing = case.token.scopes.as_ref().map_or(&[][..], |_| &needed);
        let drops = drops(case, missing);
        let others = others(case)?;
        let others: Vec<&str> = others.iter().map(String::as_str).collect();

        let mut causes: Vec<String> = case.defect.map(str::to_owned).into_iter().collect();
        if !missing.is_empty() {
            causes.push(format!("{subject} needs {}", blame(case, missing, &drops)));
        } else if causes.is_empty() {
            causes.push(format!(
                "{subject} needs {}, and the token's scopes cannot be read",
                listed(&needed, ", ")
            ));
        }
        let mut message = causes.join(", and ");
        message += if refused {
            ". Nothing was sent. Mint a "
        } else {
            ". The card declares only protocol 0.x, so this is advisory. Mint a "
        };
        message += &match required.as_slice() {
            [] => "new token".to_owned(),
            scopes => format!("token with scope \"{}\"", listed(scopes, " ")),
        };
        if !others.is_empty() {
            message.extend([", or use ", &listed(&others, " or ")]);
        }
        message.push('.');

        let detail = Object::new()
            .with("message", message.as_str())
            .with("required", required.as_slice())
            .with("held", sorted(case.holder.scopes.clone()).as_slice())
            .with_json("dropped", &dropped(missing, &drops))
            .with("mint", required.join(" ").as_str())
            .with("others", others.as_slice());
        Ok(Self {
            missing: missing.iter().map(|&scope| scope.to_owned()).collect(),
            message,
            detail,
        })
    }

    pub fn detail(&self, warnings: &[String]) -> Object {
        with_warnings(self.detail.clone(), warnings)
    }

    pub fn into_error(self, warnings: &[String]) -> Error {
        let detail = self.detail(warnings).with("missing", &*self.missing);
        Kind::CapabilityScopeDivergence {
            message: self.message,
            detail: detail.finish(),
        }
        .into()
    }
}

pub(super) fn with_warnings(detail: Object, warnings: &[String]) -> Object {
    match warnings {
        [] => detail,
        _ => detail.with("warnings", warnings),
    }
}

/// Other people's names, fit for a message.
pub(super) fn listed(names: &[&str], separator: &str) -> String {
    let shown: Vec<String> = names.iter().take(NAMED).map(|n| excerpt(n)).collect();
    let shown = shown.join(separator);
    match names.len().saturating_sub(NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The hop, counted from 1, that came after a scope's last holder. `None` if no hop held it.
type Dropper<'a> = Option<(usize, &'a str)>;

fn drops<'a>(case: &Case<'a>, missing: &[&str]) -> Vec<Dropper<'a>> {
    let hops = &case.options.hops;
    let mut drops = vec![None; missing.len()];
    for (index, hop) in hops.iter().enumerate() {
        let scopes = hop.scopes.iter().flat_map(|s| s.split_whitespace());
        let holder = Holder::new(scopes.collect(), &case.token.audiences, case.options);
        let next = hops.get(index + 1).map_or("the caller", |next| &next.name);
        for (scope, drop) in missing.iter().zip(&mut drops) {
            if !holder.lacks(scope) {
                *drop = Some((index + 2, next));
            }
        }
    }
    drops
}

fn blame(case: &Case, missing: &[&str], drops: &[Dropper]) -> String {
    if case.options.hops.is_empty() {
        return format!("{}, which the token lacks", listed(missing, ", "));
    }
    let clause = |(scope, drop): (&&str, &Dropper)| {
        let scope = excerpt(scope);
        match drop {
            Some((hop, name)) => {
                format!("{scope}, which \"{}\" dropped at hop {hop}", excerpt(name))
            }
            None => format!("{scope}, which no hop held"),
        }
    };
    let clauses: Vec<String> = missing.iter().zip(drops).take(NAMED).map(clause).collect();
    clauses.join(", and ")
}

fn dropped(missing: &[&str], drops: &[Dropper]) -> String {
    let entry = |(&scope, drop): (&&str, &Dropper)| {
        let (hop, name) = (*drop)?;
        let entry = Object::new().with("scope", scope).with("hop", hop as u64);
        Some(entry.with("name", excerpt(name).as_str()).finish())
    };
    let entries: Vec<String> = missing.iter().zip(drops).filter_map(entry).collect();
    format!("[{}]", entries.join(","))
}

/// The other agents that would take this token for this work, with no shortfall.
fn others(case: &Case) -> Result<Vec<String>> {
    let mut labels = Vec::new();
    for prepared in &case.options.others {
        let card = Card::decode(prepared)?;
        let fits = (case.demand(&card, Skills::AnyThatMayRun))
            .is_ok_and(|demand| demand.judge(&case.holder) != Finding::Short);
        if fits && case.defect.is_none() {
            labels.push(card.label.into_owned());
        }
    }
    Ok(labels)
}
