//! Signs a remedy, and records it. Each is decided on the state that it changes, so a second run,
//! or two at once, find nothing left to do.

use serde::{Deserialize, Serialize};

use super::statement::Statement;
use super::{Apply, Finding, Remedy, Reply, Signing, compare};
use crate::clock::Millis;
use crate::engine::Answer;
use crate::engine::buyer::{delegation, signing};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::error::{Error, Kind, Result};
use crate::gate::Gate;
use crate::{limits, wit};

/// A reason names at most this many lines.
const LINES_NAMED: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Applying {
    apply: Apply,
    /// How it compared before anything was signed.
    first: Finding,
    /// What is being signed, and its signing input. Absent between a ruling and its correction.
    signing: Option<(Remedy, String)>,
}

pub(super) fn start(cx: &mut Context, apply: Apply, first: Option<Finding>) -> Flow {
    let gate = delegation::load(cx, &apply.order.id)?.at(cx.now)?;
    let found = apply.compare(&gate, cx.now)?;
    let Some((remedy, finding)) = found.as_ref().and_then(|it| Some((it.remedy?, it))) else {
        return reply(found);
    };
    let input = apply.draft(&gate, remedy, &finding.lines);
    let first = first.unwrap_or_else(|| finding.clone());
    let input = match input {
        Ok(input) => input,
        Err(error) => return fail(first, error),
    };
    let sign = signing::action(&input);
    let signing = Some((remedy, input));
    Ok(Then::act(
        sign,
        Applying {
            apply,
            first,
            signing,
        },
    ))
}

impl Applying {
    pub fn resume(mut self, cx: &mut Context, answer: Answer) -> Flow {
        let Some((remedy, input)) = self.signing.take() else {
            return start(cx, self.apply, Some(self.first));
        };
        let (apply, now) = (&self.apply, cx.now);
        let jws = signing::seal(&input, &apply.key, answer)?;
        let saved = delegation::apply(cx, &apply.order.id, &|transition| {
            // A ruling on a hold that has closed meanwhile would dispute it.
            if apply
                .compare(transition.gate(), now)?
                .and_then(|it| it.remedy)
                != Some(remedy)
            {
                let why = "it changed while the remedy was being signed: reconcile again";
                return Err(Kind::Changed(why.to_owned()).into());
            }
            transition.present(&jws)
        });
        match attempt(saved)? {
            Err(error) => fail(self.first, error),
            Ok(saved) if remedy.action == Signing::Keep && saved.gate.total() < remedy.total => {
                Ok(Then::next(self))
            }
            Ok(_) => {
                self.first.applied = true;
                reply(Some(self.first))
            }
        }
    }
}

impl Apply {
    fn compare(&self, gate: &Gate, now: Millis) -> Result<Option<Finding>> {
        compare::one(&Statement::read(&self.statement)?, &self.order, gate, now)
    }

    fn draft(&self, gate: &Gate, remedy: Remedy, lines: &[u64]) -> Result<String> {
        limits::reason(&self.reason)?;
        let named = Vec::from_iter(lines.iter().take(LINES_NAMED).map(u64::to_string)).join(", ");
        let reason = match lines.len() {
            0 => format!("{} (no row)", self.reason),
            1 => format!("{} (line {named})", self.reason),
            2..=LINES_NAMED => format!("{} (lines {named})", self.reason),
            _ => format!("{} (lines {named} and more)", self.reason),
        };
        let (verdict, amount) = match remedy.action {
            Signing::Correct => {
                return gate.draft_correction(remedy.total, &self.by, &reason, &self.key);
            }
            Signing::Keep => ("keep", Some(remedy.total.min(gate.terms.amount))),
            Signing::Undone => ("undone", None),
        };
        let ruling = wit::gate::Ruling {
            verdict: verdict.to_owned(),
            by: self.by.clone(),
            reason,
            amount,
        };
        gate.draft_ruling(&ruling, &self.key)
    }
}

fn fail(mut finding: Finding, error: Error) -> Flow {
    finding.error = Some(error.into());
    reply(Some(finding))
}

fn reply(finding: Option<Finding>) -> Flow {
    let findings = Vec::from_iter(finding);
    Ok(Then::reply(Reply::Compared { findings }))
}
