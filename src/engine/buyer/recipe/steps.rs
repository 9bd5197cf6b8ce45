//! Running a recipe's steps, and judging what each returns.
//!
//! A question's code is written as if steps took no time, as it is for reads. A step that has not
//! been answered yet pauses it, and it runs again from the top with the answers so far.

use serde::{Deserialize, Serialize};

use super::{Recipe, RecipeCall, RecipeStep, key_of};
use crate::clock::{MINUTE, Millis};
use crate::engine::context::Stop;
use crate::engine::supplier::Handled;
use crate::engine::{Answer, Cause};
use crate::error::Error;
use crate::gate::Gate;
use crate::gate::recipe::{Amount, Found};
use crate::json::Json;
use crate::{blob, json, limits, money};

/// For a step that changes nothing, or whose time limit the gate does not set.
const STEP_WITHIN: Millis = MINUTE;
/// What `find` may return, and so the most that one order's content can be.
const RETURN_BYTES: usize = 1 << 20;

/// Why a question's code did not reach its end.
pub(super) enum Pause {
    Store(Stop),
    /// This step has to be run first.
    Step(Box<RecipeCall>),
    /// A step has failed, and the question has no answer this time.
    Failed(String),
}

pub(super) type Run<T> = Result<T, Pause>;

impl From<Stop> for Pause {
    fn from(stop: Stop) -> Self {
        Self::Store(stop)
    }
}

impl From<Error> for Pause {
    fn from(error: Error) -> Self {
        Self::Store(error.into())
    }
}

/// Catches a step's failure, and lets any other pause pass on.
pub(super) fn or_none<T>(run: Run<T>) -> Run<Option<T>> {
    match run {
        Err(Pause::Failed(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// How a step ended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Ending {
    /// JSON text, unless it could not be written as such, or is too large to keep.
    Returned(Option<String>),
    /// `verify` is true, and the supplier kept this much.
    Fee(String),
    /// The function says that it definitely had no effect.
    NotApplied,
    NotStarted(String),
    Failed(String),
}

/// The steps that a job has run so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Answers {
    ended: Vec<([u8; 16], Ending)>,
    awaited: Option<([u8; 16], RecipeStep)>,
}

impl Answers {
    pub(super) fn expect(&mut self, call: &RecipeCall) {
        self.awaited = Some((identity(call), call.step));
    }

    pub(super) fn take(&mut self, answer: Answer) {
        let Some((asked, step)) = self.awaited.take() else {
            return;
        };
        let limit = if step == RecipeStep::Call {
            limits::MESSAGE
        } else {
            RETURN_BYTES
        };
        let ending = match answer {
            Answer::Handled(Handled::Returned { value }) => {
                Ending::Returned(value.filter(|it| Json::parse("", it, limit).is_ok()))
            }
            Answer::Handled(Handled::Fee { amount }) => Ending::Fee(amount),
            Answer::Handled(Handled::NotApplied {}) => Ending::NotApplied,
            Answer::Failed {
                cause: Cause::NotStarted,
                why,
            } => Ending::NotStarted(why),
            Answer::Failed { why, .. } => Ending::Failed(why),
            _ => Ending::Failed("it ended in a way that means nothing for this step".to_owned()),
        };
        self.ended.push((asked, ending));
    }
}

fn identity(call: &RecipeCall) -> [u8; 16] {
    // An undo's key names its order. A search may save newer content for that order while the undo
    // is under way, and that must not make it look like another undo, which has yet to be made.
    let subject = (call.step != RecipeStep::Undo).then_some(&call.subject);
    blob::digest(json::write(&(call.step, &call.key, subject)))
}

/// What the steps are told of one delegation. Each is JSON text but the key and the id.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct About {
    pub key: String,
    pub request: String,
    pub opened_at: Millis,
    pub task_id: Option<String>,
    pub result: Option<String>,
}

impl About {
    pub fn of(gate: &Gate, request: String, result: Option<String>) -> Self {
        Self {
            key: key_of(&gate.terms.delegator, &gate.terms.id),
            request,
            opened_at: gate.opened_at,
            task_id: gate.task.id.clone(),
            result,
        }
    }
}

pub(super) struct Steps<'a> {
    pub name: &'a str,
    pub recipe: &'a Recipe,
    pub currency: &'a str,
    pub answers: &'a Answers,
    pub about: About,
}

impl Steps<'_> {
    pub fn call(&self, step: RecipeStep, subject: &str) -> RecipeCall {
        let About {
            key,
            request,
            opened_at,
            task_id,
            result,
        } = self.about.clone();
        RecipeCall {
            recipe: self.name.to_owned(),
            step,
            subject: subject.to_owned(),
            key,
            request,
            opened_at,
            task_id,
            result,
            timeout: STEP_WITHIN,
            not_after: None,
            part: None,
        }
    }

    pub fn ending(&self, call: RecipeCall) -> Run<&Ending> {
        let asked = identity(&call);
        let ended = self.answers.ended.iter().find(|(it, _)| *it == asked);
        ended
            .map(|(_, ending)| ending)
            .ok_or(Pause::Step(Box::new(call)))
    }

    /// What a step returned, as `read` makes of it. Anything else is a failure.
    fn read<T>(
        &self,
        call: RecipeCall,
        expected: &str,
        read: impl Fn(Json) -> Option<T>,
    ) -> Run<T> {
        let step = call.step;
        let value = match self.ending(call)? {
            Ending::Returned(value) => value
                .as_deref()
                .and_then(|it| Json::parse("", it, RETURN_BYTES).ok()),
            Ending::Failed(why) | Ending::NotStarted(why) => return Err(failure(step, why)),
            Ending::Fee(_) | Ending::NotApplied => None,
        };
        value
            .and_then(read)
            .ok_or_else(|| failure(step, &format!("it did not return {expected}")))
    }

    /// `done` or `refused`, or `default` if the recipe has no such step.
    pub fn is(&self, step: RecipeStep, order: &str, default: bool) -> Run<bool> {
        match self.recipe.has(step) {
            true => self.read(self.call(step, order), "true or false", |it| it.read()),
            false => Ok(default),
        }
    }

    /// Of an order that `find` gave. One that cannot be told to be done can still be undone.
    pub fn is_done(&self, order: &str) -> Run<bool> {
        Ok(or_none(self.is(RecipeStep::Done, order, true))? == Some(true))
    }

    pub fn reference(&self, order: &str) -> Run<String> {
        let read = |value: Json| {
            let number = value.read::<i128>().map(|it| it.to_string());
            number
                .or(value.str().map(String::from))
                .filter(|it| Found::is_fit(it))
        };
        if self.recipe.has(RecipeStep::Ref) {
            return self.read(
                self.call(RecipeStep::Ref, order),
                "text or an integer",
                read,
            );
        }
        let order = Json::parse("", order, limits::MESSAGE).ok();
        let reference = order.and_then(|it| read(it.get("id").unwrap_or(it)));
        reference.ok_or_else(|| {
            failure(
                RecipeStep::Ref,
                "the order has no `id`, so the recipe needs a `ref`",
            )
        })
    }

    /// `price` or `fee`. A step that fails gives an amount that cannot be read.
    pub fn amount(&self, step: RecipeStep, order: &str) -> Run<Amount> {
        if !self.recipe.has(step) {
            return Ok(Amount::Unstated);
        }
        let read = |value: Json| match value.is_null() && step == RecipeStep::Fee {
            true => Some(Amount::Unstated),
            false => Some(self.money(&value.str()?)),
        };
        Ok(or_none(self.read(self.call(step, order), "", read))?.unwrap_or(Amount::Unreadable))
    }

    fn money(&self, text: &str) -> Amount {
        money::parse_in(text, self.currency).map_or(Amount::Unreadable, Amount::Is)
    }

    /// Each order that `find` lists for a delegation, with its reference, once.
    pub fn find(&self, about: &About) -> Run<Vec<(String, String)>> {
        let steps = Steps {
            about: about.clone(),
            ..*self
        };
        let list = |value: Json| {
            let mut items = Vec::new();
            value.each_item(&mut |item| items.push(item.text().to_owned()));
            value.is_array().then_some(items)
        };
        let items = steps.read(
            steps.call(RecipeStep::Find, &about.request),
            "a list of at most 1 MiB",
            list,
        )?;
        if items.len() > crate::gate::recipe::MOST_ORDERS {
            return Err(failure(
                RecipeStep::Find,
                "it lists too many orders to be one call's",
            ));
        }
        let mut orders: Vec<(String, String)> = Vec::new();
        for item in items {
            let reference = steps.reference(&item)?;
            if orders.iter().all(|(known, _)| *known != reference) {
                orders.push((reference, item));
            }
        }
        Ok(orders)
    }

    pub fn fence(&self) -> Run<()> {
        let call = self.call(RecipeStep::Fence, &self.about.request);
        self.read(call, "nothing, or true", |it| {
            (it.is_null() || it.is_true()).then_some(())
        })
    }

    /// The fee if the order is undone, and nothing if it stands.
    pub fn verify(&self, order: &str) -> Run<Option<Amount>> {
        let call = self.call(RecipeStep::Verify, order);
        if let Ending::Fee(fee) = self.ending(call.clone())? {
            return Ok(Some(self.money(fee)));
        }
        let is_undone: bool = self.read(call, "true or false", |it| it.read())?;
        is_undone
            .then(|| self.amount(RecipeStep::Fee, order))
            .transpose()
    }
}

pub(super) fn failure(step: RecipeStep, why: &str) -> Pause {
    Pause::Failed(format!("{step}: {}", limits::excerpt(why)))
}
