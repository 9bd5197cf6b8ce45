//! What a recipe makes of the work's result. It needs no store.

use serde::{Deserialize, Serialize};

use super::RecipeStep;
use super::steps::{Run, Steps, or_none};
use crate::gate::Gate;
use crate::gate::recipe::{Reading, Verdict};
use crate::json::Json;
use crate::limits;
use crate::protocol::{Protocol, order};
use crate::wit::gate::TaskState;

/// All that a verdict depends on, besides the result.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Work {
    protocol: Protocol,
    has_failed: bool,
    is_task: bool,
}

impl Work {
    pub fn of(gate: &Gate) -> Self {
        let state = gate.task.phase.into();
        Self {
            protocol: gate.peer.protocol,
            has_failed: matches!(state, TaskState::Failed | TaskState::Rejected),
            is_task: gate.task.id.is_some(),
        }
    }

    /// What the steps are given of a result. It is the order, if it has a reference.
    pub fn content(self, result: Option<&str>) -> String {
        let result = result.and_then(|it| Json::parse("", it, limits::INPUT).ok());
        let content = result.and_then(|it| order::content_of(self.protocol, it));
        content.unwrap_or_else(|| "null".to_owned())
    }

    pub fn read(self, steps: &Steps, content: &str) -> Run<Reading> {
        // An error's text is rarely of the shape that `refused` expects of an answer.
        let is_refused = steps.is(RecipeStep::Refused, content, false);
        let is_refused = match self.has_failed {
            true => or_none(is_refused)? == Some(true),
            false => is_refused?,
        };
        // An agent's or a tool's words are not an order, unless the recipe's own `ref` finds one there.
        let is_words = self.protocol != Protocol::Function
            && !content.starts_with('{')
            && !steps.recipe.has(RecipeStep::Ref);
        let reference = match self.has_failed || is_refused || is_words {
            true => None,
            false => or_none(steps.reference(content))?,
        };
        let is_done = match reference {
            _ if self.has_failed => false,
            _ if is_refused => or_none(steps.is(RecipeStep::Done, content, false))? == Some(true),
            // A completed task is done, unless it shows an order that is not.
            None if self.is_task => true,
            _ => steps.is(RecipeStep::Done, content, true)?,
        };
        let verdict = match (is_done, is_refused) {
            (true, false) => Verdict::Done,
            (false, true) => Verdict::Refused,
            _ => Verdict::Unknown,
        };
        let price = match verdict == Verdict::Done || reference.is_some() {
            true => steps.amount(RecipeStep::Price, content)?,
            false => Default::default(),
        };
        Ok(Reading {
            verdict,
            reference,
            price,
        })
    }
}
