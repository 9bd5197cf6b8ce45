//! What an executor asks of the ledger: to begin an effect, to report it, and to complete.

use serde::Deserialize;

use super::effect::{Commit, Effect, EffectKey, Standing};
use super::ticket::{Job, Ticket};
use super::turn::{Decision, Turn};
use crate::error::{Error, Kind, Result};
use crate::json::{self, Object};
use crate::wit::ledger::Intent;
use crate::{blob, clock, limits};

/// Short and plain, so that a receipt for the most effects stays within its own limit.
const KIND_BYTES: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Traits {
    idempotent: Option<bool>,
    verifiable: Option<bool>,
}

impl Turn {
    pub(super) fn begin(&mut self, intent: &Intent) -> Result<Decision> {
        let fresh = self.read_intent(intent)?;
        self.check_open("no effect may begin")?;
        let key = fresh.key;
        let named = Object::new().with("key", key.to_string());

        let ledger = &mut self.ledger;
        let earlier = ledger.effects.iter().find(|effect| effect.key == key);
        if earlier.is_some_and(|effect| effect.arguments != fresh.arguments) {
            return Err(Error::invalid(format!(
                "this delegation already has a {} with other arguments; give each its own name",
                intent.kind
            )));
        }
        let obstacle = match earlier.map(|effect| (effect.standing(), effect.idempotent)) {
            Some((Standing::Committed, _)) => {
                self.hand_out(Ticket::Effect(Job::Replay, key, 0), named);
                return Ok(Decision::Replay);
            }
            _ if ledger.completed => Some("the task has completed"),
            None | Some((Standing::Absent, _) | (Standing::InDoubt, true)) => None,
            Some((Standing::InDoubt, false)) => {
                Some("an earlier attempt may still land, and it is not idempotent")
            }
            // The undo may have blocked the key downstream, where a retry would then do nothing.
            Some(_) => {
                Some("an earlier attempt never reported, and its undo has begun; use another name")
            }
        };
        if let Some(obstacle) = obstacle {
            return Err(Error::not_allowed(format!(
                "the {} cannot begin: {obstacle}",
                intent.kind
            )));
        }

        // It goes to the end, since it may land after all that began before.
        let position = ledger.effects.iter().position(|effect| effect.key == key);
        let mut effect = position.map_or(fresh, |position| ledger.effects.remove(position));
        let attempt = effect.start_attempt(ledger.now + intent.lease_ms);
        ledger.effects.push(effect);
        limits::count(
            "the delegation",
            ledger.effects.len(),
            limits::EFFECTS,
            "effects",
        )?;

        let detail = named
            .clone()
            .with("kind", &intent.kind)
            .with("attempt", attempt);
        self.record("effect_begun", detail);
        self.hand_out(Ticket::Effect(Job::Attempt, key, attempt), named);
        Ok(Decision::Attempt)
    }

    fn read_intent(&self, intent: &Intent) -> Result<Effect> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c);
        limits::label("the effect's kind", &intent.kind, KIND_BYTES)?;
        if !intent.kind.chars().all(is_plain) {
            return Err(Error::invalid(
                "an effect's kind has only letters, digits and _.:-",
            ));
        }
        let name = intent.name.as_deref();
        name.map(|name| limits::label("the effect's name", name, limits::NAME))
            .transpose()?;
        limits::bytes("the effect's arguments", &intent.arguments, limits::MESSAGE)?;
        if clock::checked("the lease", intent.lease_ms)? == 0 {
            return Err(Error::invalid(
                "the lease is the longest that an attempt can take, so it cannot be zero",
            ));
        }
        let traits: Traits = json::options(&intent.options)?;
        Ok(Effect {
            key: EffectKey::derive(&self.ledger.delegator, &self.ledger.id, &intent.kind, name),
            kind: intent.kind.clone(),
            arguments: blob::digest(&intent.arguments),
            idempotent: traits.idempotent == Some(true),
            verifiable: traits.verifiable == Some(true),
            begun_at: self.ledger.now,
            attempts: 0,
            doubts: Vec::new(),
            commit: None,
            reported_at: None,
            undo: None,
        })
    }

    pub(super) fn report(&mut self, ticket: Ticket, committed: bool) -> Result<Decision> {
        let Ticket::Effect(Job::Attempt, key, attempt) = ticket else {
            return Err(Error::invalid("only an attempt is reported"));
        };
        let now = self.ledger.now;
        let effect = self.ledger.effect(key)?;
        if !(1..=effect.attempts).contains(&attempt) {
            return Err(Error::invalid(format!(
                "the effect {key} has had no attempt {attempt}"
            )));
        }
        let detail = Object::new()
            .with("key", key.to_string())
            .with("kind", &effect.kind)
            .with("attempt", attempt);
        if committed {
            return self.commit(key, Commit { attempt, at: now }, detail);
        }
        // A refusal says nothing of any other attempt.
        if let Some(position) = effect
            .doubts
            .iter()
            .position(|doubt| doubt.attempt == Some(attempt))
        {
            effect.doubts.remove(position);
            effect.reported_at = Some(now);
            self.record("effect_refused", detail);
        }
        Ok(Decision::Recorded)
    }

    fn commit(&mut self, key: EffectKey, commit: Commit, detail: Object) -> Result<Decision> {
        let has_statement = self.ledger.statement.is_some();
        let effect = self.ledger.effect(key)?;
        // Another attempt may still be in flight, and could land behind an undo that did not wait.
        let doubts = effect.doubts.len();
        effect
            .doubts
            .retain(|doubt| doubt.attempt != Some(commit.attempt));
        if effect.doubts.len() < doubts {
            effect.reported_at = Some(commit.at);
        }
        match (effect.commit, effect.undo) {
            (Some(_), None) => return Ok(Decision::Recorded),
            // A host that cannot tell whether its report was saved repeats it, and must not go on
            // as if the effect stood.
            (Some(first), Some(_)) if first.attempt == commit.attempt => return Ok(Decision::Late),
            // Once an undo has begun, another attempt's commit may have landed after it.
            _ => {}
        }
        effect.commit = Some(commit);
        effect.reported_at = Some(commit.at);
        if let Some(undo) = &mut effect.undo {
            undo.start_over();
            undo.retry.restart(commit.at);
        } else if !has_statement {
            self.record("external_effect_committed", detail);
            return Ok(Decision::Recorded);
        }
        self.record(
            "late_commit",
            detail.with("after_receipt", self.ledger.last_seq > 0),
        );
        self.withdraw_statement();
        Ok(Decision::Late)
    }

    pub(super) fn complete(&mut self) -> Result<Decision> {
        self.check_open("the task may not complete")?;
        let is_settled = |effect: &Effect| {
            matches!(
                effect.standing(),
                Standing::Committed | Standing::Absent | Standing::Undone
            )
        };
        if !self.ledger.completed {
            if !self.ledger.effects.iter().all(is_settled) {
                return Ok(Decision::NotYet);
            }
            self.ledger.completed = true;
            self.record("completed", Object::new());
        }
        Ok(Decision::Complete)
    }

    fn check_open(&self, consequence: &str) -> Result<()> {
        if !self.ledger.is_closed_to_work() {
            return Ok(());
        }
        let cause = match self.ledger.fenced_at {
            Some(_) => "was revoked",
            None => "was addressed to another store than this",
        };
        Err(Kind::Fenced(format!(
            "the delegation {:?} {cause}, so {consequence}",
            self.ledger.id
        ))
        .into())
    }
}
