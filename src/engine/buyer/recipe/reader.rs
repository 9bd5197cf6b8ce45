//! The job that reads a price, and the supplier's reference, from the result of work with no recipe.

use serde::{Deserialize, Serialize};

use super::questions::about;
use super::steps::{Answers, Pause, Run, Steps, or_none};
use super::{Recipe, RecipeStep, declared};
use crate::engine::buyer::call::Errand;
use crate::engine::buyer::delegation::{self, Advancing};
use crate::engine::buyer::exchange::Exchange;
use crate::engine::buyer::{Stage, due, result};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::{Action, Answer, worker};
use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::gate::recipe::Amount;
use crate::json::Json;
use crate::limits;
use crate::protocol::order;

/// How often the whole result is asked for, over some minutes, before its price is given up.
const FETCHES: u32 = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reading {
    id: String,
    attempt: u32,
    answers: Answers,
}

/// The reader called `name`, if this process declares one.
pub(in crate::engine::buyer) fn reader<'a>(cx: &Context<'a>, name: &str) -> Result<&'a Recipe> {
    let reader =
        declared(cx, name).filter(|it| it.has(RecipeStep::Price) || it.has(RecipeStep::Ref));
    reader.ok_or_else(|| {
        Error::invalid(format!(
            "there is no reader {name:?} with a price or a ref. Nothing was held or sent."
        ))
    })
}

impl Reading {
    pub(in crate::engine::buyer) fn new(gate: &Gate, attempt: u32) -> Self {
        let (id, answers) = (gate.terms.id.clone(), Answers::default());
        Self {
            id,
            attempt,
            answers,
        }
    }

    pub(in crate::engine::buyer) fn resume(mut self, cx: &mut Context, answer: Answer) -> Flow {
        self.answers.take(answer);
        // Asked for together with the state.
        let _ = (
            delegation::request(cx, &self.id),
            delegation::result(cx, &self.id),
        );
        let loaded = delegation::load(cx, &self.id)?;
        let gate = &loaded.gate;
        let name = gate.reader.as_ref().map_or("", |it| &it.name);
        let (price, reference) = match (reader(cx, name), result::is_stored_whole(cx, gate)?) {
            (Err(_), _) => (None, None),
            (_, false) if self.attempt <= FETCHES => {
                return Exchange::new(gate, Errand::Fetch { for_caller: false })
                    .find_credentials(cx);
            }
            // An earlier result may hold a quote, which is not the price.
            (_, false) => (Some(Amount::Unreadable), None),
            (Ok(recipe), true) => {
                let (currency, answers, about) =
                    (&gate.terms.currency, &self.answers, about(cx, gate)?);
                match read(
                    &Steps {
                        name,
                        recipe,
                        currency,
                        answers,
                        about,
                    },
                    gate,
                ) {
                    Ok((price, reference)) => (Some(price), reference),
                    Err(Pause::Failed(_)) => (Some(Amount::Unreadable), None),
                    Err(Pause::Store(stop)) => return Err(stop),
                    Err(Pause::Step(call)) => {
                        self.answers.expect(&call);
                        return Ok(Then::act(Action::Recipe(*call), Stage::Reading(self)));
                    }
                }
            }
        };
        delegation::apply_to(cx, &loaded, Advancing::IfServed, &|transition| {
            reference
                .as_ref()
                .map(|it| transition.note_reference(it))
                .transpose()?;
            transition.take_price(price);
            Ok(())
        })?;
        worker::make_room(cx, &due::group(&gate.terms.supplier, gate.is_urgent()));
        Ok(Then::done())
    }
}

fn read(steps: &Steps, gate: &Gate) -> Run<(Amount, Option<String>)> {
    let result = steps.about.result.as_deref();
    let result = result.and_then(|it| Json::parse("", it, limits::INPUT).ok());
    let content = result.and_then(|it| order::content_of(gate.peer.protocol, it));
    let content = content.as_deref().unwrap_or("null");
    let reference = match steps.recipe.has(RecipeStep::Ref) {
        true => or_none(steps.reference(content))?,
        false => None,
    };
    Ok((steps.amount(RecipeStep::Price, content)?, reference))
}
