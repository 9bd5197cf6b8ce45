//! The facts that a ledger stores. These types are the stored format: see `blob`.

use serde::{Deserialize, Serialize};

use super::effect::{Effect, EffectKey, Standing};
use super::statement::Statement;
use crate::audit::Trail;
use crate::blob::{self, Kind};
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::retry::Retry;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub delegator: String,
    pub id: String,
    pub currency: Option<String>,
    pub opened_at: Millis,
    /// The latest time that any call gave.
    pub now: Millis,
    /// The id of the store that the work was addressed to.
    pub addressed_to: String,
    /// This store is not that one, or has purged its record, so it cannot know what happened.
    pub astray: bool,
    pub task: Option<String>,
    pub completed: bool,
    pub fenced_at: Option<Millis>,
    /// Present until the executor has been told to stop.
    pub stop: Option<Retry>,
    /// In the order that they began.
    pub effects: Vec<Effect>,
    pub statement: Option<Statement>,
    /// The highest `seq` that was ever signed.
    pub last_seq: u64,
    pub last_error: Option<String>,
    pub trail: Trail,
}

impl Ledger {
    pub fn decode(state: &str) -> Result<Self> {
        blob::decode::<Self, Self>(Kind::Ledger, state)
    }

    pub fn encode(&self) -> Result<String> {
        blob::encode(Kind::Ledger, self)
    }

    /// A restored store may have lost the fence, so one that is astray counts as fenced.
    pub fn is_closed_to_work(&self) -> bool {
        self.fenced_at.is_some() || self.astray
    }

    /// The effect that everything else waits for: undoing runs in reverse order.
    pub fn next_pending(&self) -> Option<&Effect> {
        let fenced = self.fenced_at.is_some();
        // A restored store may have lost the report of a commit that has since been paid for.
        let is_unasked =
            |effect: &Effect| self.astray && !fenced && effect.standing() == Standing::InDoubt;
        self.effects
            .iter()
            .rfind(|effect| effect.is_pending(fenced) && !is_unasked(effect))
    }

    pub fn effect(&mut self, key: EffectKey) -> Result<&mut Effect> {
        self.effects
            .iter_mut()
            .find(|effect| effect.key == key)
            .ok_or_else(|| Error::invalid(format!("this delegation has no effect {key}")))
    }
}
