//! Says what is missing, who dropped it, and what to do about it.

use serde::Serialize;

use super::case::{Case, Skills};
use super::requirements::Requirements;
use super::scopes::{Demand, Finding, Holder};
use super::sorted;
use crate::error::{Error, Kind, Result};
use crate::json;
use crate::limits::excerpt;
use crate::wit::admission::Decision;

/// A message names at most this many things. The detail has them all.
const NAMED: usize = 20;

/// How a grant fared.
#[derive(Debug)]
pub(crate) struct Judgement {
    pub verdict: Verdict,
    pub shortfall: Option<Shortfall>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Verdict {
    Covered,
    /// No scope could be checked.
    Undeclared,
    /// Scopes are missing, but the card declares only protocol 0.x.
    Advisory,
    Refused,
}

/// What a grant lacks. `wit/admission.wit` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct Shortfall {
    message: String,
    #[serde(skip)]
    missing: Vec<String>,
    required: Vec<String>,
    held: Vec<String>,
    dropped: Vec<Dropped>,
    mint: String,
    others: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_ways: Vec<Vec<String>>,
}

#[derive(Debug, Serialize)]
struct Dropped {
    scope: String,
    hop: usize,
    name: String,
}

/// The `detail` of a decision, or of a refusal, which has nowhere else to put `missing`.
#[derive(Serialize)]
struct Detail<'a> {
    #[serde(flatten)]
    shortfall: Option<&'a Shortfall>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<&'a [String]>,
}

impl Judgement {
    /// What a caller that was admitted should still be told.
    pub fn notices(self) -> Vec<String> {
        let advice = self.shortfall.map(|shortfall| shortfall.message);
        advice.into_iter().chain(self.warnings).collect()
    }
}

impl From<Judgement> for Decision {
    fn from(judgement: Judgement) -> Self {
        Self {
            verdict: judgement.verdict.to_string(),
            detail: json::write(&Detail {
                shortfall: judgement.shortfall.as_ref(),
                warnings: judgement.warnings,
                missing: None,
            }),
            missing: judgement.shortfall.map_or_else(Vec::new, |it| it.missing),
        }
    }
}

impl Shortfall {
    /// `subject` is what makes the demand, as in `skill "procure"`.
    pub(super) fn new(case: &Case, demand: &Demand, subject: &str, refused: bool) -> Result<Self> {
        let needed = demand.missing(&case.holder);
        let required = demand.required(&case.holder, &needed);
        // Nothing is known to be missing from a token that cannot be read.
        let missing = case.token.scopes.as_ref().map_or(&[][..], |_| &needed);
        let drops = drops(case, missing);
        let others = others(case)?;
        let ways = demand.other_ways(&case.holder);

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
            let others: Vec<&str> = others.iter().map(String::as_str).collect();
            message.extend([", or use ", &listed(&others, " or ")]);
        }
        message.push('.');
        let hints = [
            spelling(&case.holder, missing),
            other_ways(case.card, &ways),
        ];
        for hint in hints.iter().flatten() {
            message.extend([" ", hint]);
        }

        Ok(Self {
            message,
            missing: owned(missing),
            required: owned(&required),
            held: owned(&sorted(case.holder.scopes.clone())),
            dropped: dropped(missing, &drops),
            mint: required.join(" "),
            others,
            other_ways: ways.into_iter().map(<[String]>::to_vec).collect(),
        })
    }

    pub(super) fn into_error(self, warnings: Vec<String>) -> Error {
        let detail = json::write(&Detail {
            shortfall: Some(&self),
            warnings,
            missing: Some(&self.missing),
        });
        let message = self.message;
        Kind::CapabilityScopeDivergence { message, detail }.into()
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

fn dropped(missing: &[&str], drops: &[Dropper]) -> Vec<Dropped> {
    let entry = |(&scope, drop): (&&str, &Dropper)| {
        drop.map(|(hop, name)| Dropped {
            scope: scope.to_owned(),
            hop,
            name: excerpt(name),
        })
    };
    missing.iter().zip(drops).filter_map(entry).collect()
}

/// A sentence on the `ways` in that need no scope, if there are any.
pub(super) fn other_ways(card: &Requirements, ways: &[&[String]]) -> Option<String> {
    let scheme = |name: &String| match card.schemes.get(name) {
        Some(kind) => format!("\"{}\" ({kind})", excerpt(name)),
        None => format!("\"{}\"", excerpt(name)),
    };
    let way = |schemes: &&[String]| {
        let schemes: Vec<String> = schemes.iter().take(NAMED).map(scheme).collect();
        schemes.join(" with ")
    };
    let ways: Vec<String> = ways.iter().take(NAMED).map(way).collect();
    (!ways.is_empty()).then(|| {
        format!(
            "The card also takes {}, with no scope: if you have that, name it in `holds`.",
            ways.join(" or ")
        )
    })
}

/// A sentence on the first missing scope that the token seems to have in another spelling.
fn spelling(holder: &Holder, missing: &[&str]) -> Option<String> {
    missing.iter().take(NAMED).find_map(|scope| {
        let in_list = |held: &&str| held.split(',').any(|part| part == *scope);
        if holder.scopes.iter().any(in_list) {
            return Some("Scopes are separated by spaces, not commas.".to_owned());
        }
        Some(format!(
            "The token has {}: if that is the issuer's name for {}, say so in `aliases`.",
            excerpt(holder.lookalike_of(scope)?),
            excerpt(scope)
        ))
    })
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// The other agents that would take this token for this work, with no shortfall.
fn others(case: &Case) -> Result<Vec<String>> {
    let mut labels = Vec::new();
    for prepared in &case.options.others {
        let card = Requirements::decode(prepared)?;
        let fits = (case.demand(&card, Skills::AnyThatMayRun))
            .is_ok_and(|demand| demand.judge(&case.holder) != Finding::Short);
        if fits && case.defect.is_none() {
            labels.push(card.label);
        }
    }
    Ok(labels)
}
