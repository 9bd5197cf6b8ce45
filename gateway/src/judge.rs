//! What the configuration makes of a call: a recipe guards it, it passes, or it is refused.

use std::sync::LazyLock;

use holdback::engine::guard::{AGAIN, Reason, Refusal};

use crate::config::{Cel, Located, Pass, Protocol, Recipe, Route, Step};
use crate::expr::{Expr, Scope};
use crate::json::{Json, fold, quote};
use crate::upstream::Upstream;

/// An agent's call, in terms that every protocol shares.
#[derive(Clone, Debug)]
pub struct Call {
    /// An MCP tool's name, or a method and a path as in `POST /v1/orders`. For A2A it is empty.
    pub name: String,
    /// What expressions have as `args`.
    pub args: Json,
}

pub enum Verdict<'a> {
    Guard(&'a Recipe),
    Pass,
    Refuse(Refusal),
}

/// The agent's own call of a step of a recipe's undo.
pub struct AgentsUndo<'a> {
    pub recipe: &'a Recipe,
    pub step: usize,
    /// The order's `ref`, which the engine may not know.
    pub reference: String,
    /// Where the step's arguments have its key. The agent's call gets the same one as the worker's
    /// repeat of it, or the supplier would take them for two.
    pub key_place: Option<String>,
}

impl Upstream {
    /// Recipes come first, in their order, and then `pass`. Ask [`Self::undo_of`] before this.
    pub fn judge(&self, call: &Call) -> Verdict<'_> {
        self.verdict(call).unwrap_or_else(|why| {
            let what = format!("The gateway cannot judge the call: {why}.");
            Verdict::Refuse(Refusal::new(Reason::Invalid, what))
        })
    }

    fn verdict(&self, call: &Call) -> Result<Verdict<'_>, String> {
        let recipes = &self.config.recipes;
        let mut is_named = false;
        for recipe in recipes {
            if let Some(params) = matches(&recipe.tool, &recipe.request, &call.name) {
                is_named = true;
                call.args.check_deeply()?;
                call.args.check_spelling_deeply(&recipe.names_read())?;
                if holds(&recipe.when, &call.args, &params)? {
                    return Ok(Verdict::Guard(recipe));
                }
            }
        }
        // A name that is written out in `pass` is meant to be another call.
        let is_listed = self.config.pass.iter().any(|it| {
            let request = it.request.as_ref().map(|it| &it.source);
            it.tool.as_ref().or(request) == Some(&call.name)
        });
        if !is_named
            && !is_listed
            && let Some(recipe) = recipes.iter().find(|it| it.resembles(&call.name))
        {
            return Err(format!("it must be spelled {}", quote(recipe.target())));
        }
        for pass in &self.config.pass {
            let Some(params) = passes(pass, &call.name) else {
                continue;
            };
            if let Some(when) = &pass.when {
                call.args.check_deeply()?;
                call.args.check_spelling_deeply(&when.member_names())?;
            }
            if holds(&pass.when, &call.args, &params)? {
                return Ok(Verdict::Pass);
            }
        }
        let mut undos = self.undo_steps();
        if !is_named && undos.any(|(.., it)| matches(&it.tool, &it.request, &call.name).is_some()) {
            let what = format!(
                "The gateway allows {} only to undo the whole of an order that it placed, and this \
                 call does not do that.",
                quote(&call.name)
            );
            return Ok(Verdict::Refuse(Refusal::new(Reason::NoRecipe, what)));
        }
        let subject = match self.config.protocol() {
            Protocol::A2a => "this message".to_owned(),
            _ if is_named => format!("{} with these arguments", quote(&call.name)),
            _ => quote(&call.name),
        };
        let what = format!(
            "The gateway does not allow {subject}: no recipe guards it, and it is not listed as \
             spending nothing."
        );
        Ok(Verdict::Refuse(Refusal::new(Reason::NoRecipe, what)))
    }

    /// The undos that this call may be. If the engine knows none of their orders, [`Self::judge`] it.
    pub fn undo_of(&self, call: &Call) -> Vec<AgentsUndo<'_>> {
        let steps = self.undo_steps().filter_map(|(recipe, step, it)| {
            let params = matches(&it.tool, &it.request, &call.name)?;
            call.args.check_deeply().ok()?;
            let reference = reference_in(recipe, it, &call.args, &params)?;
            Some(AgentsUndo {
                recipe,
                step,
                reference,
                key_place: it.args.as_ref().and_then(|args| args.place_of_key()),
            })
        });
        steps.collect()
    }

    /// The recipes that may guard a call of this name.
    pub fn recipes_for(&self, name: &str) -> impl Iterator<Item = &Recipe> {
        let recipes = self.config.recipes.iter();
        recipes.filter(move |it| matches(&it.tool, &it.request, name).is_some())
    }

    /// Whether the verdict on a call of this name depends on its arguments.
    pub fn reads_arguments(&self, name: &str) -> bool {
        let mut conditional = self.config.pass.iter().filter(|it| it.when.is_some());
        self.recipes_for(name).next().is_some() || conditional.any(|it| passes(it, name).is_some())
    }

    /// Whether every call of this tool would be refused, whatever its arguments.
    pub fn refuses_tool(&self, name: &str) -> bool {
        let mut patterns = self.config.pass.iter().filter_map(|it| it.tool.as_ref());
        self.recipes_for(name).next().is_none()
            && !patterns.any(|pattern| fits(pattern, name))
            && !(self.undo_steps()).any(|(.., step)| step.tool.as_deref() == Some(name))
    }

    fn undo_steps(&self) -> impl Iterator<Item = (&Recipe, usize, &Step)> {
        let recipes = self.config.recipes.iter();
        let steps = recipes.flat_map(|recipe| {
            let steps = recipe.undo.iter().enumerate();
            steps.map(move |(index, step)| (recipe, index, &step.value))
        });
        steps.filter(|(.., it)| {
            it.message.is_none() && it.upstream.as_ref().is_none_or(|it| *it == self.name)
        })
    }
}

impl Recipe {
    /// Its tool, or its method and path.
    pub fn target(&self) -> &str {
        let request = self.request.as_ref().map(|it| it.source.as_str());
        self.tool.as_deref().or(request).unwrap_or("message")
    }

    /// What each hole of its path holds in this call.
    pub fn params(&self, call: &Call) -> Json {
        matches(&self.tool, &self.request, &call.name).unwrap_or_default()
    }

    /// Takes the agent's own key out of the arguments, and any object that this leaves empty.
    pub fn take_key(&self, args: &mut Json) -> Option<String> {
        fn take(value: &mut Json, path: &str) -> Option<Json> {
            let Some((first, rest)) = path.split_once('.') else {
                return value.remove(path);
            };
            let inner = value.get_mut(first)?;
            let key = take(inner, rest)?;
            if inner.members().is_empty() {
                value.remove(first);
            }
            Some(key)
        }
        match take(args, self.key.as_ref()?)? {
            Json::Null => None,
            Json::String(text) => Some(text).filter(|it| !it.trim().is_empty()),
            other => Some(other.to_string()),
        }
    }

    /// Puts the gateway's key in the arguments, if the recipe has a place for it there.
    pub fn put_key(&self, args: &mut Json, key: &str) {
        if let Some(path) = &self.key {
            args.set_at(path, key.into());
        }
    }

    pub fn resembles(&self, name: &str) -> bool {
        self.tool.as_ref().is_some_and(|it| fold(it) == fold(name))
            || self.request.as_ref().is_some_and(|it| it.resembles(name))
    }

    /// The members on which its judgement of a call rests.
    fn names_read(&self) -> Vec<String> {
        let read = self.read.iter().flat_map(|step| step.inputs());
        let expressions = [self.when.as_deref(), Some(&*self.hold)].into_iter();
        let names = expressions
            .flatten()
            .chain(read)
            .flat_map(Expr::member_names);
        let key = self.key.iter().flat_map(|path| path.split('.'));
        names.chain(key.chain([AGAIN]).map(String::from)).collect()
    }
}

/// The order that a call of an undo's step is about: as the step's `ref` says, or else whatever
/// stands where the gateway would have put the order's.
fn reference_in(recipe: &Recipe, step: &Step, args: &Json, params: &Json) -> Option<String> {
    if let Some(stated) = &step.reference {
        args.check_spelling_deeply(&stated.member_names()).ok()?;
        let scope = Scope::default().with("args", args).with("params", params);
        return stated.text(&scope).ok();
    }
    static DEFAULT: LazyLock<Option<Expr>> = LazyLock::new(|| Expr::compile("order.id").ok());
    let reference = recipe.reference.as_deref().or(DEFAULT.as_ref())?;
    // One tool or path may stand for a whole API. With `{'action': 'cancel', 'id': order.id}` as the
    // undo, a call that pays for or reads a known order must not be taken for it.
    if step
        .args
        .as_ref()
        .is_some_and(|it| !it.agrees_with(args, reference))
    {
        return None;
    }
    let mut holes = step.request.iter().flat_map(|route| route.holes());
    let found = match holes.find(|hole| hole.is_same_member(reference)) {
        Some(hole) => params.get(hole.source()),
        None => {
            let place = step.args.as_ref()?.place_of(reference)?;
            place.iter().try_fold(args, |value, name| value.get(name))
        }
    };
    found?.as_text().map(String::from)
}

/// What the holes of the path hold, if a call of this name is the tool's or the request's.
fn matches(tool: &Option<String>, request: &Option<Located<Route>>, name: &str) -> Option<Json> {
    match (tool, request) {
        (Some(tool), _) => (tool == name).then_some(Json::Null),
        (_, Some(route)) => route.matches(name),
        (None, None) => Some(Json::Null),
    }
}

fn passes(pass: &Pass, name: &str) -> Option<Json> {
    match &pass.tool {
        Some(pattern) => fits(pattern, name).then_some(Json::Null),
        None => matches(&None, &pass.request, name),
    }
}

fn holds(when: &Option<Cel>, args: &Json, params: &Json) -> Result<bool, String> {
    let scope = Scope::default().with("args", args).with("params", params);
    when.as_ref().map_or(Ok(true), |it| it.truth(&scope))
}

/// `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name
        .strip_prefix(first)
        .and_then(|it| it.strip_suffix(last));
    let after = |text, part| Some(str::split_once(text, part)?.1);
    inner.is_some_and(|inner| middle.split('*').try_fold(inner, after).is_some())
}
