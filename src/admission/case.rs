//! The decision: one caller's grant, held against one card.

use super::grant::Granted;
use super::options::Options;
use super::report::{Judgement, Shortfall, Verdict, listed, other_ways};
use super::requirements::{List, Requirements};
use super::scopes::{Demand, Finding, Holder};
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::limits::excerpt;

/// One caller, before one card.
pub(super) struct Case<'a> {
    pub card: &'a Requirements,
    pub token: &'a Granted,
    pub options: &'a Options,
    pub holder: Holder<'a>,
    /// Why the token is of no use, whatever its scopes.
    pub defect: Option<&'static str>,
}

/// Whose requirements count beside the card's own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Skills {
    Named,
    /// A send names no skill, so unless the caller does, the agent may pick any.
    AnyThatMayRun,
}

impl<'a> Case<'a> {
    pub fn new(
        card: &'a Requirements,
        token: &'a Granted,
        options: &'a Options,
        now: Millis,
    ) -> Result<Self> {
        options.check()?;
        let required = || {
            let own = options.require.values().flatten();
            let own = own.flat_map(|scopes| scopes.split_whitespace());
            card.scopes().chain(own).collect()
        };
        Ok(Self {
            card,
            token,
            options,
            holder: Holder::new(token.scope_names(required), &token.audiences, options),
            defect: token.defect(now, options.horizon.filter(|_| !options.refreshable)),
        })
    }

    pub fn check(&self) -> Result<Judgement> {
        let demand = self.demand(self.card, Skills::Named)?;
        self.judgement(&demand, self.judge(&demand)?)
    }

    pub fn admit(&self) -> Result<Judgement> {
        let demand = self.demand(self.card, Skills::Named)?;
        let finding = self.judge(&demand)?;
        if self.refuses(finding) {
            let shortfall = Shortfall::new(self, &demand, &self.subject(), true)?;
            return Err(shortfall.into_error(self.warnings(&demand)));
        }
        let failing = self.failing_skills();
        if !failing.is_empty() && self.is_enforced() && !self.options.any_skill {
            let subject = format!(
                "no skill was named, so the agent may pick any; covering {}",
                listed(&failing, ", ")
            );
            let widest = self.demand(self.card, Skills::AnyThatMayRun)?;
            let shortfall = Shortfall::new(self, &widest, &subject, true)?;
            return Err(shortfall.into_error(self.warnings(&demand)));
        }
        self.judgement(&demand, finding)
    }

    pub fn attenuate(&self) -> Result<Vec<String>> {
        self.admit()?;
        let demand = self.demand(self.card, Skills::AnyThatMayRun)?;
        let granted = demand.granted(&self.holder, &demand.missing(&self.holder));
        Ok(granted.into_iter().map(str::to_owned).collect())
    }

    pub fn may_interrupt(&self) -> Result<bool> {
        let demand = Demand {
            lists: self.lists(self.card, Skills::Named)?,
            fixed: self.operation_scopes(self.card, &|name| matches!(name, "get" | "reply")),
        };
        Ok(self.judge(&demand)? != Finding::Short && self.defect.is_none())
    }

    fn judgement(&self, demand: &Demand, finding: Finding) -> Result<Judgement> {
        let refused = self.refuses(finding);
        let shortfall = (refused || finding == Finding::Short)
            .then(|| Shortfall::new(self, demand, &self.subject(), refused));
        Ok(Judgement {
            verdict: match finding {
                _ if refused => Verdict::Refused,
                Finding::Short => Verdict::Advisory,
                Finding::Covered => Verdict::Covered,
                Finding::Unchecked => Verdict::Undeclared,
            },
            shortfall: shortfall.transpose()?,
            warnings: self.warnings(demand),
        })
    }

    fn judge(&self, demand: &Demand) -> Result<Finding> {
        let finding = demand.judge(&self.holder);
        if finding == Finding::Short && self.token.scopes.is_none() && self.defect.is_none() {
            return Err(Error::invalid(format!(
                "{} needs scopes, and the token's cannot be read; introspect it and give the \
                 response, or give its scopes{}",
                self.subject(),
                other_ways(self.card, &demand.other_ways(&self.holder))
                    .map_or_else(String::new, |ways| format!(". {ways}"))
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

    pub fn demand<'c>(&'c self, card: &'c Requirements, skills: Skills) -> Result<Demand<'c>> {
        Ok(Demand {
            lists: self.lists(card, skills)?,
            fixed: self.operation_scopes(card, &|name| self.options.may_need(name)),
        })
    }

    fn lists<'c>(&self, card: &'c Requirements, skills: Skills) -> Result<Vec<&'c List>> {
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
        card: &'c Requirements,
        needed: &dyn Fn(&str) -> bool,
    ) -> Vec<&'c str> {
        let mut all = Vec::new();
        for (_, scopes) in card.operations.iter().filter(|(name, _)| needed(name)) {
            all.extend(scopes.iter().map(String::as_str));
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

fn unknown_skill(card: &Requirements, id: &str) -> Error {
    let known = match card.skill_ids().as_slice() {
        [] => "it lists none".to_owned(),
        ids => format!("it has {}", listed(ids, ", ")),
    };
    Error::invalid(format!(
        "the card has no skill \"{}\"; {known}",
        excerpt(id)
    ))
}
