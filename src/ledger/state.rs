//! The facts that a ledger stores. These types are the stored format: see `blob`.

use super::effect::{Effect, EffectKey, Standing};
use super::format1;
use super::statement::Statement;
use crate::audit::Trail;
use crate::blob::{self, Kind};
use crate::clock::{self, Millis};
use crate::error::{Error, Result};
use crate::retry::Retry;

/// The store that ledgers live in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StoreIdentity {
    /// Random, and new after each restore from a backup.
    pub id: String,
    /// The newest `opened_at` of any ledger that has been purged.
    pub purged_through: Option<Millis>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ledger {
    pub delegator: String,
    pub id: String,
    pub currency: Option<String>,
    pub opened_at: Millis,
    /// The latest time that a call gave, unless that clock has since proved to be ahead.
    pub now: Millis,
    /// The id of the store that the work was addressed to.
    pub addressed_to: String,
    /// This store is not that one, or has purged its record, so it cannot know what happened.
    pub history_lost: bool,
    pub task: Option<String>,
    pub completed_at: Option<Millis>,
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
    pub unknown: blob::Unknown,
}

blob::record!(Ledger {
    2: delegator,
    4: id,
    6: currency,
    8: opened_at,
    10: now,
    12: addressed_to,
    14: history_lost,
    16: task,
    18: completed_at,
    20: fenced_at,
    22: stop,
    24: effects,
    26: statement,
    28: last_seq,
    30: last_error,
    32: trail,
    ..unknown
});

impl Ledger {
    pub fn decode(state: &str) -> Result<Self> {
        blob::decode::<Self, format1::Ledger>(Kind::Ledger, state)
    }

    pub fn encode(&self) -> Result<String> {
        blob::encode(Kind::Ledger, self)
    }

    /// Takes the caller's time. If an earlier caller's clock was far ahead, the waits that it set
    /// keep their length, so that what is due does not wait for that time to come.
    pub fn set_clock(&mut self, now: Millis) -> Result<()> {
        if let Some(by) = clock::ahead_by(self.now, now) {
            self.now = now;
            let undos = self.effects.iter_mut().filter_map(|it| it.undo.as_mut());
            let signing = self.statement.as_mut().and_then(Statement::retry);
            let retries = undos.map(|undo| &mut undo.retry).chain(signing);
            retries.chain(&mut self.stop).for_each(|it| it.set_back(by));
        }
        clock::tick(&mut self.now, now)?;
        let doubts = self.effects.iter_mut().flat_map(|it| &mut it.doubts);
        doubts.for_each(|doubt| doubt.set_clock(self.now));
        Ok(())
    }

    pub fn is_completed(&self) -> bool {
        self.completed_at.is_some()
    }

    /// A restored store may have lost the fence, so a ledger with no history counts as fenced.
    pub fn is_closed_to_work(&self) -> bool {
        self.fenced_at.is_some() || self.history_lost
    }

    /// Whether this effect has committed, and no undo of it has begun.
    pub fn stands(&self, key: EffectKey) -> bool {
        let stands = |effect: &Effect| effect.standing() == Standing::Committed;
        self.effects.iter().any(|it| it.key == key && stands(it))
    }

    /// When something is next due, and never before the latest call.
    pub fn wake_at(&self) -> Option<Millis> {
        let work = self.next_pending().map(Effect::due_at);
        let stop = self.stop.map(|retry| retry.next_at);
        let first = work.or(self.sign_due_at()).into_iter().chain(stop).min()?;
        Some(first.max(self.now))
    }

    /// The effect that everything else waits for: undoing runs in reverse order.
    pub(super) fn next_pending(&self) -> Option<&Effect> {
        self.pending().next()
    }

    /// The effects that are still to be waited for or undone, last first.
    pub(super) fn pending(&self) -> impl Iterator<Item = &Effect> {
        let fenced = self.fenced_at.is_some();
        // A restored store may have lost the report of a commit that has since been paid for.
        let is_unasked = move |effect: &Effect| {
            self.history_lost && !fenced && effect.standing() == Standing::InDoubt
        };
        let last_first = self.effects.iter().rev();
        last_first.filter(move |effect| effect.is_pending(fenced) && !is_unasked(effect))
    }

    pub(super) fn effect(&mut self, key: EffectKey) -> Result<&mut Effect> {
        self.effects
            .iter_mut()
            .find(|effect| effect.key == key)
            .ok_or_else(|| Error::invalid(format!("this delegation has no effect {key}")))
    }
}
