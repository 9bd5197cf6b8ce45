//! What an executor asks of the ledger: to begin an effect, to report it, and to complete.

use super::effect::{Commit, Effect, EffectKey, Standing};
use super::event::{Attempted, Event};
use super::state::Ledger;
use super::ticket::Attempt;
use super::transition::Transition;
use crate::clock::Millis;
use crate::error::{Error, Kind, Result};
use crate::{blob, clock, limits};

/// Short and plain, so that a receipt for the most effects stays within its own limit.
const KIND_BYTES: usize = 64;

/// An effect that is about to be attempted.
pub(crate) struct Intent<'a> {
    pub kind: &'a str,
    /// Tells several effects of one kind apart.
    pub name: Option<&'a str>,
    /// Any text that is equal for equal arguments.
    pub arguments: &'a str,
    /// The longest that the attempt can be in flight.
    pub lease: Millis,
    /// It may be tried again at once under its key.
    pub idempotent: bool,
    /// It has a read-back.
    pub verifiable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Begun {
    /// Perform the effect, and report this attempt.
    Attempt(Attempt),
    /// It has committed already: give its stored result.
    Replay(EffectKey),
}

/// What is known of an attempt. An exception or a timeout shows neither, and is not reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Report {
    Committed,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timeliness {
    InTime,
    /// It committed after its undo began, and so will be undone again.
    Late,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Completion {
    Complete,
    /// An effect is in doubt, or is being undone.
    NotYet,
}

impl Transition {
    /// Saves an intent. Fails with `fenced`.
    pub fn begin(&mut self, intent: &Intent) -> Result<Begun> {
        let fresh = self.ledger.new_effect(intent)?;
        self.ledger.check_open("no effect may begin")?;
        let key = fresh.key;

        let ledger = &mut self.ledger;
        let earlier = ledger.effects.iter().find(|effect| effect.key == key);
        if earlier.is_some_and(|effect| effect.arguments != fresh.arguments) {
            return Err(Error::invalid(format!(
                "this delegation already has a {} with other arguments; give each its own name",
                intent.kind
            )));
        }
        let obstacle = match earlier.map(|effect| (effect.standing(), effect.idempotent)) {
            Some((Standing::Committed, _)) => return Ok(Begun::Replay(key)),
            _ if ledger.is_completed() => Some("the task has completed"),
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
        let number = effect.start_attempt(ledger.now, intent.lease);
        ledger.effects.push(effect);
        limits::count(
            "the delegation",
            ledger.effects.len(),
            limits::EFFECTS,
            "effects",
        )?;
        let attempt = Attempt { key, number };
        self.record(&Event::EffectBegun(attempted(attempt, intent.kind)));
        Ok(Begun::Attempt(attempt))
    }

    /// A report may be repeated, by a host that cannot tell whether it was saved.
    pub fn report(&mut self, attempt: Attempt, report: Report) -> Result<Timeliness> {
        let Attempt { key, number } = attempt;
        let (now, has_statement) = (self.ledger.now, self.ledger.statement.is_some());
        let effect = self.ledger.effect(key)?;
        if !(1..=effect.attempts).contains(&number) {
            return Err(Error::invalid(format!(
                "the effect {key} has had no attempt {number}"
            )));
        }
        // Only this attempt's doubt ends: another may still be in flight, and could land behind an
        // undo that did not wait for it.
        let doubts = effect.doubts.len();
        effect.doubts.retain(|doubt| doubt.attempt != Some(number));
        let was_in_doubt = effect.doubts.len() < doubts;
        if was_in_doubt {
            effect.reported_at = Some(now);
        }
        let kind = effect.kind.clone();
        let attempt = attempted(attempt, &kind);
        if report == Report::Refused {
            if was_in_doubt {
                self.record(&Event::EffectRefused(attempt));
            }
            return Ok(Timeliness::InTime);
        }

        match (effect.commit, effect.undo) {
            (Some(_), None) => return Ok(Timeliness::InTime),
            // The host that repeats its report must not go on as if the effect stood.
            (Some(first), Some(_)) if first.attempt == number => return Ok(Timeliness::Late),
            // Once an undo has begun, another attempt's commit may have landed after it.
            _ => {}
        }
        effect.commit = Some(Commit {
            attempt: number,
            at: now,
        });
        effect.reported_at = Some(now);
        if let Some(undo) = &mut effect.undo {
            undo.start_over();
            undo.retry.restart(now);
        } else if !has_statement {
            self.record(&Event::ExternalEffectCommitted(attempt));
            return Ok(Timeliness::InTime);
        }
        let after_receipt = self.ledger.last_seq > 0;
        self.record(&Event::LateCommit {
            attempt,
            after_receipt,
        });
        self.withdraw_statement();
        Ok(Timeliness::Late)
    }

    /// Asks to complete the task. Fails with `fenced`.
    pub fn complete(&mut self) -> Result<Completion> {
        self.ledger.check_open("the task may not complete")?;
        let is_settled = |effect: &Effect| {
            matches!(
                effect.standing(),
                Standing::Committed | Standing::Absent | Standing::Undone
            )
        };
        if !self.ledger.is_completed() {
            if !self.ledger.effects.iter().all(is_settled) {
                return Ok(Completion::NotYet);
            }
            self.ledger.completed_at = Some(self.ledger.now);
            self.record(&Event::Completed {});
        }
        Ok(Completion::Complete)
    }
}

impl Ledger {
    /// Fails with `fenced` if the ledger is closed to work, saying what follows from that.
    pub fn check_open(&self, consequence: &str) -> Result<()> {
        if !self.is_closed_to_work() {
            return Ok(());
        }
        let cause = match self.fenced_at {
            Some(_) => "was revoked",
            None => "was addressed to another store than this",
        };
        Err(Kind::Fenced(format!(
            "the delegation {:?} {cause}, so {consequence}",
            self.id
        ))
        .into())
    }

    fn new_effect(&self, intent: &Intent) -> Result<Effect> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c);
        limits::label("the effect's kind", intent.kind, KIND_BYTES)?;
        if !intent.kind.chars().all(is_plain) {
            return Err(Error::invalid(
                "an effect's kind has only letters, digits and _.:-",
            ));
        }
        if let Some(name) = intent.name {
            limits::label("the effect's name", name, limits::NAME)?;
        }
        limits::bytes("the effect's arguments", intent.arguments, limits::MESSAGE)?;
        if clock::checked("the lease", intent.lease)? == 0 {
            return Err(Error::invalid(
                "the lease is the longest that an attempt can take, so it cannot be zero",
            ));
        }
        Ok(Effect {
            key: EffectKey::derive(&self.delegator, &self.id, intent.kind, intent.name),
            kind: intent.kind.to_owned(),
            arguments: blob::digest(intent.arguments),
            idempotent: intent.idempotent,
            verifiable: intent.verifiable,
            begun_at: self.now,
            attempts: 0,
            doubts: Vec::new(),
            commit: None,
            reported_at: None,
            undo: None,
        })
    }
}

fn attempted(attempt: Attempt, kind: &str) -> Attempted<'_> {
    Attempted {
        key: attempt.key.to_string(),
        kind,
        attempt: attempt.number,
    }
}
