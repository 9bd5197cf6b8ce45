//! A recipe's part in a call that a gateway relays.

use serde::{Deserialize, Serialize};

use super::questions::{Report, appraise, commit};
use super::steps::{About, Answers, Pause, Steps};
use super::verdict::Work;
use super::{declared, orders, usable};
use crate::engine::buyer::delegation::{self, Event, Loaded};
use crate::engine::buyer::result;
use crate::engine::buyer::transport::Progress;
use crate::engine::context::{Context, Flow};
use crate::engine::{Action, Answer};
use crate::gate::recipe::Finding;
use crate::gate::{Gate, Transition};
use crate::json::Json;
use crate::limits;
use crate::protocol::order;
use crate::wit::gate::TaskState;

/// Reads a send's answer before it is saved, so that one commit has both.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Appraisal {
    answers: Answers,
    begun: Option<Box<Begun>>,
}

/// Enough to tell which of the recipe's steps comes next, without loading the state for each.
#[derive(Clone, Serialize, Deserialize)]
struct Begun {
    recipe: String,
    currency: String,
    about: About,
    work: Work,
    content: String,
}

impl Appraisal {
    /// Takes a step's answer, and gives the next step if there is one. It decides nothing:
    /// [`Self::save`] reads all the answers again, with the state as it is by then.
    pub fn take(&mut self, cx: &Context, answer: Answer) -> Option<Action> {
        self.answers.take(answer);
        let begun = self.begun.as_ref()?;
        let steps = Steps {
            name: &begun.recipe,
            recipe: declared(cx, &begun.recipe)?,
            currency: &begun.currency,
            answers: &self.answers,
            about: begun.about.clone(),
        };
        let Err(Pause::Step(call)) = begun.work.read(&steps, &begun.content) else {
            return None;
        };
        self.answers.expect(&call);
        Some(Action::Recipe(*call))
    }

    /// Saves `outcome`, what the recipe makes of its result, and then `after`. `request` is the
    /// one that is stored.
    pub fn save(
        &mut self,
        cx: &mut Context,
        loaded: &Loaded,
        request: &str,
        outcome: Event,
        after: Event,
    ) -> Flow<Progress<Gate>> {
        let mut tried = Transition::resume(loaded.gate.clone(), cx.now)?;
        outcome(&mut tried)?;
        let tried = tried.finish()?;
        let gate = &tried.gate;
        let result = tried.result.and_then(|it| result::read(gate, &it));
        // Any other is left to the worker, which can fetch the rest of it.
        let result = result.filter(|it| gate.wants_appraisal() && result::is_whole(gate, Some(it)));

        let mut report = Report::default();
        if let (Some(result), Some(kept), Ok(recipe)) = (result, &gate.recipe, usable(cx, gate)) {
            let about = About::of(gate, request.to_owned(), Some(result.into_text()));
            let steps = Steps {
                name: &kept.name,
                recipe,
                currency: &gate.terms.currency,
                answers: &self.answers,
                about,
            };
            report = match appraise(cx, &steps, gate) {
                Ok(report) => report,
                Err(Pause::Failed(why)) => Finding::Failed(why).into(),
                Err(Pause::Store(stop)) => return Err(stop),
                Err(Pause::Step(call)) => {
                    let work = Work::of(gate);
                    self.begun = Some(Box::new(Begun {
                        recipe: kept.name.clone(),
                        currency: gate.terms.currency.clone(),
                        content: work.content(steps.about.result.as_deref()),
                        about: steps.about,
                        work,
                    }));
                    self.answers.expect(&call);
                    return Ok(Progress::Pending(Action::Recipe(*call)));
                }
            };
        }
        commit(cx, loaded, report, outcome, after).map(Progress::Ready)
    }
}

/// The order that stands or, if none is named, what the completed work said. It is JSON text.
pub(crate) fn content(cx: &mut Context, gate: &Gate) -> Flow<Option<String>> {
    let mut known = gate.recipe.iter().flat_map(|it| &it.orders);
    if let Some(order) = known.find(|it| it.fee.is_none()) {
        return Ok(orders::read(cx, gate, &order.reference)?.map(|it| it.content));
    }
    if TaskState::from(gate.task.phase) != TaskState::Completed {
        return Ok(None);
    }
    let stored = delegation::result(cx, &gate.terms.id)?;
    let text = stored.and_then(|it| Some(result::read(gate, &it)?.into_text()));
    let result = (text.as_deref()).and_then(|it| Json::parse("", it, limits::INPUT).ok());
    Ok(result.and_then(|it| order::content_of(gate.peer.protocol, it)))
}
