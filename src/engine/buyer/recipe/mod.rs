//! Recipes: running the user's steps, for the questions that a gate asks.
//!
//! `steps` lets a question's code be written straight through, `questions` is that code, and
//! `orders` keeps what the steps found. What it all means for the money is the gate's to say.

mod contract;
mod orders;
mod perform;
mod proof;
mod questions;
mod reader;
#[cfg(feature = "guard")]
mod relayed;
mod steps;
mod undo;
mod verdict;

pub use contract::*;
pub(super) use perform::perform;
pub(crate) use questions::Job;
pub(crate) use reader::Reading;
pub(super) use reader::reader;
#[cfg(feature = "guard")]
pub(crate) use relayed::{Appraisal, content};

use std::borrow::Cow;

use crate::blob;
use crate::engine::context::Context;
use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::gate::recipe::{self, Abilities, Hindrance};
use crate::protocol::order;
use crate::{clock, json, limits};

/// The key that goes downstream. It derives from the id alone, so equal orders are never merged.
pub(crate) fn key_of(delegator: &str, id: &str) -> String {
    derive(&[delegator, id])
}

/// A request as it is sent. What is stored has no key, so that equal requests stay equal.
pub(super) fn with_key<'r>(gate: &Gate, request: &'r str) -> Result<Cow<'r, str>> {
    let Some(recipe) = &gate.recipe else {
        return Ok(request.into());
    };
    let key = key_of(&gate.terms.delegator, &gate.terms.id);
    order::with_key(
        gate.peer.protocol,
        request,
        recipe.key_place.as_deref(),
        &key,
    )
    .map(Cow::Owned)
}

/// Each step of one order's undo has a key of its own, which is the same on every try.
pub(crate) fn undo_key(gate: &Gate, order: &str, step: usize) -> String {
    let kind = match step {
        0 => "undo".to_owned(),
        _ => format!("undo {step}"),
    };
    derive(&[&gate.terms.delegator, &gate.terms.id, &kind, order])
}

fn derive(parts: &[&str]) -> String {
    format!(
        "hb-{}",
        hex::encode(blob::digest::<16>(json::write(&parts)))
    )
}

pub(crate) fn declared<'a>(cx: &Context<'a>, name: &str) -> Option<&'a Recipe> {
    cx.config.gate.as_ref()?.recipes.get(name)
}

/// The recipe of a delegation, if this process has it and it still fits what was sent.
pub(super) fn usable<'a>(cx: &Context<'a>, gate: &Gate) -> Result<&'a Recipe, Hindrance> {
    let kept = gate.recipe.as_ref().ok_or(Hindrance::Missing)?;
    let recipe = declared(cx, &kept.name).filter(|it| it.check(&kept.name).is_ok());
    let recipe = recipe.ok_or(Hindrance::Missing)?;
    let is_for_another = recipe
        .supplier
        .as_ref()
        .is_some_and(|it| *it != gate.terms.supplier);
    match is_for_another || recipe.key != kept.key_place {
        true => Err(Hindrance::Changed),
        false => Ok(recipe),
    }
}

/// What a new delegation keeps of the recipe `name`.
pub(crate) fn for_new_work(cx: &Context, name: &str, is_plain: bool) -> Result<recipe::Recipe> {
    let recipe =
        declared(cx, name).ok_or_else(|| Error::invalid(format!("there is no recipe {name:?}")))?;
    recipe.check(name)?;
    Ok(recipe::Recipe {
        name: name.to_owned(),
        key_place: recipe.key.clone(),
        is_plain,
        abilities: recipe.abilities(),
        ..recipe::Recipe::default()
    })
}

impl Recipe {
    fn has(&self, step: RecipeStep) -> bool {
        self.steps.contains(&step)
    }

    pub(super) fn abilities(&self) -> Abilities {
        let steps = |only_repeatable: bool| {
            let steps = self.undo_steps.iter().enumerate();
            let steps = steps.filter(|(_, repeatable)| **repeatable || !only_repeatable);
            steps.map(|(index, _)| recipe::step_bit(index)).sum()
        };
        Abilities {
            find: self.has(RecipeStep::Find),
            undo: self.has(RecipeStep::Undo),
            verify: self.has(RecipeStep::Verify),
            fence: self.has(RecipeStep::Fence),
            repeatable: self.repeatable,
            lease: self.lease,
            lag: self.lag.unwrap_or(0),
            key_lasts: self.key_lasts,
            undo_steps: steps(false),
            repeatable_steps: steps(true),
        }
    }

    fn check(&self, name: &str) -> Result<()> {
        limits::label("the recipe's name", name, limits::NAME)?;
        (self
            .key
            .as_ref()
            .map(|key| limits::label("the recipe's key", key, limits::NAME)))
        .transpose()?;
        for (what, duration) in [
            ("lease", self.lease),
            ("lag", self.lag),
            ("key_lasts", self.key_lasts),
        ] {
            clock::checked(what, duration.unwrap_or(0))?;
        }
        let (steps, most) = (self.undo_steps.len(), recipe::MOST_UNDO_STEPS);
        limits::count("an undo", steps, most, "steps")?;
        let fault = if self.has(RecipeStep::Undo) && !self.has(RecipeStep::Verify) {
            "has an undo and no verify: an undo's own answer proves nothing"
        } else if self.lease == Some(0) {
            "has a lease of zero: it is the longest that an order can take to land and be found"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!(
            "the recipe {name:?} {fault}. Nothing was held or sent."
        )))
    }
}
