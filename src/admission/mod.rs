//! Refuses work whose lifecycle the token cannot cover.
//!
//! The card's requirements, the skill's, and the scopes of every operation that the task may need
//! must all be met. The token is read, not verified: this prevents orphaned tasks, and does not
//! replace the server's own check.

mod card;
mod fields;
mod interface;
mod options;
mod prepared;
mod report;
mod scopes;
mod token;

pub(crate) use card::declared_keys;
pub use card::prepare;

use crate::error::{Error, Result};
use crate::json::Object;
use crate::limits::excerpt;
use crate::wit::admission::{Decision, Grant};
use options::Options;
use prepared::{Card, List};
use report::{Report, listed, with_warnings};
use scopes::{Demand, Finding, Holder};
use token::Token;

/// Judges a grant. A refusal is a verdict, not an error.
pub fn check(prepared: &str, grant: &Grant, options: &str, now: u64) -> Result<Decision> {
    let inputs = Inputs::read(prepared, grant, options, now)?;
    inputs.case(now).decide()
}

/// As [`check`], before delegating: a refusal is an error, and so is an unnamed skill that would fail.
pub fn admit(prepared: &str, grant: &Grant, options: &str, now: u64) -> Result<Decision> {
    let inputs = Inputs::read(prepared, grant, options, now)?;
    inputs.case(now).admit()
}

/// The fewest of the grant's scopes with which the next holder would still be admitted.
pub fn attenuate(prepared: &str, grant: &Grant, options: &str, now: u64) -> Result<Vec<String>> {
    let inputs = Inputs::read(prepared, grant, options, now)?;
    let case = inputs.case(now);
    case.admit()?;
    let demand = case.demand(case.card, Skills::AnyThatMayRun)?;
    let granted = demand.granted(&case.holder, &demand.missing(&case.holder));
    Ok(granted.into_iter().map(str::to_owned).collect())
}

/// Whether a task's creator could read an `input-required` and answer it. The server is asking
/// about its own card, so nothing is advisory.
pub fn may_interrupt(prepared: &str, grant: &Grant, options: &str, now: u64) -> Result<bool> {
    let inputs = Inputs::read(prepared, grant, options, now)?;
    let case = inputs.case(now);
    let demand = Demand {
        lists: case.lists(case.card, Skills::Named)?,
        fixed: case.operation_scopes(case.card, &|name| matches!(name, "get" | "reply")),
    };
    Ok(case.judge(&demand)? != Finding::Short && case.defect.is_none())
}

struct Inputs<'a> {
    card: Card<'a>,
    token: Token<'a>,
    options: Options,
}

impl<'a> Inputs<'a> {
    fn read(prepared: &'a str, grant: &'a Grant, options: &str, now: u64) -> Result<Self> {
        Ok(Self {
            card: Card::decode(prepared)?,
            token: Token::read(grant, now)?,
            options: Options::read(options)?,
        })
    }

    fn case(&self, now: u64) -> Case<'_> {
        let (token, options) = (&self.token, &self.options);
        let scopes = token.scopes.as_deref().unwrap_or_default();
        let refreshable = options.refreshable || token.refreshable;
        Case {
            card: &self.card,
            token,
            options,
            holder: Holder::new(
                scopes.split_ascii_whitespace().collect(),
                &token.audiences,
                options,
            ),
            defect: token.defect(now, options.horizon.filter(|_| !refreshable)),
        }
    }
}

/// One caller, before one card.
struct Case<'a> {
    card: &'a Card<'a>,
    token: &'a Token<'a>,
    options: &'a Options,
    holder: Holder<'a>,
    /// Why the token is of no use, whatever its scopes.
    defect: Option<&'static str>,
}

/// Whose requirements count beside the card's own.
#[derive(Clone, Copy, PartialEq)]
enum Skills {
    Named,
    /// A send names no skill, so unless the caller does, the agent may pick any.
    AnyThatMayRun,
}

impl<'a> Case<'a> {
    fn decide(&self) -> Result<Decision> {
        let demand = self.demand(self.card, Skills::Named)?;
        self.decision(&demand, self.judge(&demand)?)
    }

    fn admit(&self) -> Result<Decision> {
        let demand = self.demand(self.card, Skills::Named)?;
        let finding = self.judge(&demand)?;
        if self.refuses(finding) {
            let report = Report::new(self, &demand, &self.subject(), true)?;
            return Err(report.into_error(&self.warnings(&demand)));
        }
        let failing = self.failing_skills();
        if !failing.is_empty() && self.is_enforced() && !self.options.any_skill {
            let subject = format!(
                "no skill was named, so the agent may pick any; covering {}",
                listed(&failing, ", ")
            );
            let widest = self.demand(self.card, Skills::AnyThatMayRun)?;
            let report = Report::new(self, &widest, &subject, true)?;
            return Err(report.into_error(&self.warnings(&demand)));
        }
        self.decision(&demand, finding)
    }

    fn decision(&self, demand: &Demand, finding: Finding) -> Result<Decision> {
        let refused = self.refuses(finding);
        let verdict = match finding {
            _ if refused => "refused",
            Finding::Short => "advisory",
            Finding::Covered => "covered",
            Finding::Unchecked => "undeclared",
        };
        let warnings = self.warnings(demand);
        let (detail, missing) = if refused || finding == Finding::Short {
            let report = Report::new(self, demand, &self.subject(), refused)?;
            (report.detail(&warnings), report.missing)
        } else {
            (with_warnings(Object::new(), &warnings), Vec::new())
        };
        Ok(Decision {
            verdict: verdict.to_owned(),
            missing,
            detail: detail.finish(),
        })
    }

    fn judge(&self, demand: &Demand) -> Result<Finding> {
        let finding = demand.judge(&self.holder);
        if finding == Finding::Short && self.token.scopes.is_none() && self.defect.is_none() {
            return Err(Error::invalid(format!(
                "{} needs scopes, and the token's cannot be read; introspect it and give the \
                 response, or give its scopes",
                self.subject()
            )));
        }
        Ok(finding)
    }

    fn refuses(&self, finding: Finding) -> bool {
        self.defect.is_some() || (finding == Finding::Short && self.is_enforced())
    }

    fn is_enforced(&self) -> bool {
        self.options.strict || !self.card.advisory
    }

    fn demand<'c>(&'c self, card: &'c Card, skills: Skills) -> Result<Demand<'c>> {
        Ok(Demand {
            lists: self.lists(card, skills)?,
            fixed: self.operation_scopes(card, &|name| self.options.may_need(name)),
        })
    }

    fn lists<'c>(&self, card: &'c Card, skills: Skills) -> Result<Vec<&'c List<'c>>> {
        let mut lists: Vec<&List> = card.lists.iter().collect();
        if let Some(id) = &self.options.skill {
            // If two skills share the id, either may run.
            let mut named = card.skills.iter().filter(|s| s.id == **id).peekable();
            if named.peek().is_none() {
                return Err(unknown_skill(card, id));
            }
            lists.extend(named.flat_map(|skill| &skill.lists));
        } else if skills == Skills::AnyThatMayRun && !self.options.any_skill {
            lists.extend(card.skill_lists());
        }
        Ok(lists)
    }

    /// From the extension's table and the caller's own.
    fn operation_scopes<'c>(
        &'c self,
        card: &'c Card,
        needed: &dyn Fn(&str) -> bool,
    ) -> Vec<&'c str> {
        let mut all = Vec::new();
        for (_, scopes) in card.operations.iter().filter(|(name, _)| needed(name)) {
            all.extend(scopes);
        }
        for (_, scopes) in self.options.require.iter().filter(|(name, _)| needed(name)) {
            all.extend(scopes.iter().flat_map(|scope| scope.split_whitespace()));
        }
        all
    }

    /// The skills that the token would fail, when the caller names none.
    fn failing_skills(&self) -> Vec<&'a str> {
        if self.options.skill.is_some() {
            return Vec::new();
        }
        let fails = |list| self.holder.judge(list) == Finding::Short;
        let failing = (self.card.skills.iter()).filter(|skill| skill.lists.iter().any(fails));
        failing.map(|skill| &*skill.id).collect()
    }

    fn warnings(&self, demand: &Demand) -> Vec<String> {
        let topics = [
            (
                "no skill was named, and the token does not cover these: ",
                self.failing_skills(),
            ),
            (
                "counted as met, since they are requests to an issuer and no token carries them: ",
                demand.requests(&self.holder),
            ),
        ];
        let raised = topics.iter().filter(|(_, names)| !names.is_empty());
        raised
            .map(|(topic, names)| format!("{topic}{}", listed(names, ", ")))
            .collect()
    }

    fn subject(&self) -> String {
        match &self.options.skill {
            Some(id) => format!("skill \"{}\"", excerpt(id)),
            None => "the agent".to_owned(),
        }
    }
}

fn unknown_skill(card: &Card, id: &str) -> Error {
    let known = match card.skill_ids().as_slice() {
        [] => "it lists none".to_owned(),
        ids => format!("it has {}", listed(ids, ", ")),
    };
    Error::invalid(format!(
        "the card has no skill \"{}\"; {known}",
        excerpt(id)
    ))
}

/// As a set.
fn sorted(mut names: Vec<&str>) -> Vec<&str> {
    names.sort_unstable();
    names.dedup();
    names
}
