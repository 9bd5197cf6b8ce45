//! A recipe's steps, as the engine asks for them: expressions, and calls on an upstream.
//!
//! A step that fails in any way has no value. It is never true, and never an empty list.

use std::collections::BTreeSet;
use std::sync::Arc;

use holdback::engine::buyer::{self, RecipeCall, RecipeStep};
use holdback::engine::supplier::Handled;

use crate::client::Failed;
use crate::config::{Cel, Located, Protocol, Recipe, Step};
use crate::expr::Scope;
use crate::front::{Answered, Front, Fronts, OwnCall};
use crate::json::Json;
use crate::judge::Call;
use crate::upstream::Upstream;

/// How many pages one `find` may read.
const PAGES: usize = 100;

/// What the engine is told of a recipe.
pub fn declare(upstream: &Upstream, recipe: &Recipe) -> buyer::Recipe {
    let is_http = upstream.config.protocol() == Protocol::Http;
    let steps = [
        (RecipeStep::Call, is_http),
        (RecipeStep::Find, recipe.find.is_some()),
        (RecipeStep::Fence, recipe.fence.is_some()),
        (RecipeStep::Undo, !recipe.undo.is_empty()),
        (RecipeStep::Verify, recipe.verify.is_some()),
        (RecipeStep::Ref, recipe.reference.is_some()),
        (RecipeStep::Done, recipe.done.is_some()),
        (RecipeStep::Refused, recipe.refused.is_some()),
        (RecipeStep::Price, recipe.price.is_some()),
    ];
    let steps = steps.into_iter().filter(|(_, has)| *has);
    let place = recipe.key.as_ref().or(recipe.key_header.as_ref());
    buyer::Recipe {
        steps: steps.map(|(step, _)| step).collect::<BTreeSet<_>>(),
        supplier: Some(upstream.endpoint.clone()),
        key: place.map(|it| it.value.clone()),
        lease: recipe.lease.map(|it| it.millis),
        lag: recipe.lag.map(|it| it.millis),
        key_lasts: recipe.key_lasts.map(|it| it.millis),
        repeatable: recipe.undo.iter().all(|it| it.repeatable),
        undo_steps: recipe.undo.iter().map(|it| it.repeatable).collect(),
    }
}

/// Runs what the engine has asked for.
pub async fn perform(fronts: &Fronts, asked: &RecipeCall) -> Result<Handled, Failed> {
    let Some((front, recipe)) = fronts.recipe(&asked.recipe) else {
        return Ok(Handled::Undeclared {});
    };
    let call = front.call_of(&Json::or_text(&asked.request));
    let mut steps = Steps::new(fronts, front, recipe, call, &asked.key);
    steps.task = asked.task_id.clone().map_or(Json::Null, Json::from);
    let (index, previous) = asked
        .part
        .as_ref()
        .map_or((0, None), |it| (it.index, it.previous.as_deref()));
    let previous = previous.map(Json::or_text).unwrap_or_default();
    steps.sent_at = (asked.opened_at / 1000).cast_signed().into();
    let subject = Json::or_text(&asked.subject);
    let value = match asked.step {
        RecipeStep::Call => steps.call().await?,
        RecipeStep::Find => Json::Array(steps.find().await?),
        RecipeStep::Fence => steps.fence().await?.into(),
        RecipeStep::Undo => match steps.undo(index, &subject, &previous).await? {
            // The engine takes `false` for a failure, and an undo's own answer proves nothing.
            Some(Json::Bool(_)) => Json::Null,
            Some(answer) => answer,
            None => return Ok(Handled::NotApplied {}),
        },
        RecipeStep::Verify => match steps.verify(&subject).await? {
            ReadBack::Stands(_) => false.into(),
            ReadBack::Undone { fee: None } => true.into(),
            ReadBack::Undone { fee: Some(amount) } => return Ok(Handled::Fee { amount }),
        },
        RecipeStep::Ref => steps.of_order(&recipe.reference, &subject)?,
        RecipeStep::Done => steps.of_order(&recipe.done, &subject)?,
        RecipeStep::Price => steps.of_order(&recipe.price, &subject)?,
        RecipeStep::Refused => steps.refused(&subject).into(),
        RecipeStep::Fee => Json::Null,
    };
    let value = Some(value.to_string());
    Ok(Handled::Returned { value })
}

/// The steps of one recipe, about one call. They hold nothing, and the caller limits their time.
pub struct Steps<'a> {
    fronts: &'a Fronts,
    front: &'a Arc<dyn Front>,
    recipe: &'a Recipe,
    call: Call,
    params: Json,
    key: Json,
    /// The id of the task that the call made, or null.
    pub task: Json,
    /// When the call was held, in Unix seconds.
    pub sent_at: Json,
}

pub enum ReadBack {
    /// With the answer that says so.
    Stands(Json),
    /// A fee that cannot be read is text that is no amount, which the engine escalates.
    Undone { fee: Option<String> },
}

impl<'a> Steps<'a> {
    pub fn new(
        fronts: &'a Fronts,
        front: &'a Arc<dyn Front>,
        recipe: &'a Recipe,
        call: Call,
        key: &str,
    ) -> Self {
        Self {
            fronts,
            front,
            recipe,
            params: recipe.params(&call),
            call,
            key: key.into(),
            task: Json::Null,
            sent_at: (crate::host::now() / 1000).cast_signed().into(),
        }
    }

    /// `args`, `params`, `key`, `task` and `sent_at`.
    pub fn scope(&self) -> Scope<'_> {
        (Scope::default().with("args", &self.call.args))
            .with("params", &self.params)
            .with("key", &self.key)
            .with("task", &self.task)
            .with("sent_at", &self.sent_at)
    }

    /// The answer to the recipe's read before the call, or null if it has none.
    pub async fn read(&self) -> Result<Json, Failed> {
        match &self.recipe.read {
            Some(step) => Ok(self.send(step, &self.scope(), None).await?.result),
            None => Ok(Json::Null),
        }
    }

    /// Makes the guarded call itself, with the key in its place.
    pub async fn call(&self) -> Result<Json, Failed> {
        let key = self.key.as_str().unwrap_or_default();
        let mut args = self.call.args.clone();
        self.recipe.put_key(&mut args, key);
        let mut headers = headers(self.recipe.resend_headers.as_ref(), &self.scope())
            .map_err(Failed::not_started)?;
        headers.extend(self.key_header());
        let call = OwnCall {
            name: self.call.name.clone(),
            args,
            headers,
            accept: Vec::new(),
            key: key.to_owned(),
        };
        Ok(self.front.step(call).await?.result)
    }

    /// The orders on every page.
    pub async fn find(&self) -> Result<Vec<Json>, Failed> {
        let step = declared(&self.recipe.find)?;
        let (mut orders, mut args) = (Vec::new(), None);
        for _ in 0..PAGES {
            let Answered { result, status } = self.send(step, &self.scope(), args).await?;
            let status = i64::from(status).into();
            let scope = self.scope().with("result", &result).with("status", &status);
            orders.extend((declared(&step.orders)?.list(&scope)).map_err(Failed::other)?);
            let next = step.next.as_ref().map(|it| it.value(&scope)).transpose();
            args = next.map_err(Failed::other)?.filter(|it| !it.is_null());
            if args.is_none() {
                return Ok(orders);
            }
        }
        Err(Failed::other(format!("it has more than {PAGES} pages")))
    }

    /// Whether the upstream now refuses the key.
    pub async fn fence(&self) -> Result<bool, Failed> {
        let step = declared(&self.recipe.fence)?;
        let Answered { result, status } = self.send(step, &self.scope(), None).await?;
        let status = i64::from(status).into();
        let scope = self.scope().with("result", &result).with("status", &status);
        declared(&step.fenced)?.truth(&scope).map_err(Failed::other)
    }

    /// One step of the undo, and its answer. There is none if this order does not need the step.
    pub async fn undo(
        &self,
        index: usize,
        order: &Json,
        previous: &Json,
    ) -> Result<Option<Json>, Failed> {
        let step = self.recipe.undo.get(index);
        let step = step.ok_or_else(|| Failed::not_started("the recipe has no such step"))?;
        let scope = self.scope().with("order", order).with("previous", previous);
        let mut current = Json::Null;
        if step.uses("current") {
            let read = self.send(declared(&self.recipe.verify)?, &scope, None);
            current = (read.await.map_err(|it| Failed::not_started(it.why))?).result;
        }
        let scope = scope.with("current", &current);
        let is_needed = step.when.as_ref().map_or(Ok(true), |it| it.truth(&scope));
        if !is_needed.map_err(Failed::not_started)? {
            return Ok(None);
        }
        let mut call = evaluate(step, &scope).map_err(Failed::not_started)?;
        call.key = self.key.as_str().unwrap_or_default().to_owned();
        // An undo at the recipe's own upstream uses the recipe's `refused_statuses` and `key_header`.
        let mut refusals: &[u16] = &[];
        if step.upstream.is_none() {
            refusals = &self.recipe.refused_statuses;
            call.accept.extend(refusals);
            call.headers.extend(self.key_header());
        }
        match self.front_of(step).step(call).await? {
            Answered { status, .. } if refusals.contains(&status) => Err(Failed::not_started(
                format!("the upstream answered {status}"),
            )),
            Answered { result, .. } => Ok(Some(result)),
        }
    }

    pub async fn verify(&self, order: &Json) -> Result<ReadBack, Failed> {
        let step = declared(&self.recipe.verify)?;
        let scope = self.scope().with("order", order);
        let Answered { result, status } = self.send(step, &scope, None).await?;
        let status = i64::from(status).into();
        let scope = scope.with("result", &result).with("status", &status);
        if !(declared(&step.undone)?.truth(&scope)).map_err(Failed::other)? {
            return Ok(ReadBack::Stands(result.clone()));
        }
        let fee = match step.fee.as_ref().map(|it| it.value(&scope)) {
            None | Some(Ok(Json::Null)) => None,
            Some(Ok(Json::String(amount))) => Some(amount),
            Some(_) => Some("unreadable".to_owned()),
        };
        Ok(ReadBack::Undone { fee })
    }

    /// The value of the recipe's `ref`, `done` or `price`.
    pub fn of_order(&self, expression: &Option<Cel>, order: &Json) -> Result<Json, Failed> {
        let scope = self.scope().with("order", order);
        declared(expression)?.value(&scope).map_err(Failed::other)
    }

    /// A good answer often lacks what `refused` looks at, and what fails is not true.
    pub fn refused(&self, result: &Json) -> bool {
        let scope = self.scope().with("result", result);
        (self.recipe.refused.as_ref()).is_some_and(|it| it.truth(&scope) == Ok(true))
    }

    /// `args` stand in for the step's own.
    async fn send(
        &self,
        step: &Step,
        scope: &Scope<'_>,
        args: Option<Json>,
    ) -> Result<Answered, Failed> {
        let mut call = evaluate(step, scope).map_err(Failed::not_started)?;
        call.args = args.unwrap_or(call.args);
        self.front_of(step).step(call).await
    }

    fn front_of(&self, step: &Step) -> &Arc<dyn Front> {
        let other = step.upstream.as_ref().and_then(|it| self.fronts.get(it));
        other.unwrap_or(self.front)
    }

    fn key_header(&self) -> Option<(String, String)> {
        let name = self.recipe.key_header.as_ref()?;
        Some((name.value.clone(), self.key.as_str()?.to_owned()))
    }
}

fn evaluate(step: &Step, scope: &Scope) -> Result<OwnCall, String> {
    let value = |it: Option<&Cel>| it.map_or(Ok(Json::Null), |it| it.value(scope));
    let name = match &step.request {
        Some(route) => format!("{} {}", route.method, route.fill(scope)?),
        None => step.tool.clone().unwrap_or_default(),
    };
    Ok(OwnCall {
        name,
        args: value(step.args.as_ref().or(step.message.as_ref()))?,
        headers: headers(step.headers.as_ref(), scope)?,
        accept: step.accept_statuses.clone(),
        key: String::new(),
    })
}

fn headers(expression: Option<&Cel>, scope: &Scope) -> Result<Vec<(String, String)>, String> {
    let map = expression.map_or(Ok(Json::Null), |it| it.value(scope))?;
    texts(&map).ok_or_else(|| "the headers are not a map of text".to_owned())
}

/// The members of an object whose values are all text or numbers. Null has none.
pub fn texts(map: &Json) -> Option<Vec<(String, String)>> {
    let text = |(name, value): &(String, Json)| Some((name.clone(), value.as_text()?.to_owned()));
    let is_map = matches!(map, Json::Object(_) | Json::Null);
    is_map.then(|| map.members().iter().map(text).collect())?
}

fn declared<T>(it: &Option<Located<T>>) -> Result<&T, Failed> {
    (it.as_deref()).ok_or_else(|| Failed::not_started("the recipe has no such step"))
}
