//! Stopping the executor, and undoing its effects one at a time, last first.

use serde::Deserialize;

use super::effect::{EffectKey, Stage, Standing, Undo};
use super::ticket::{Job, Ticket};
use super::turn::Turn;
use crate::clock::{Millis, SECOND};
use crate::error::{Error, Result};
use crate::json::{self, Object};
use crate::retry::LONGEST_WAIT;
use crate::wit::ledger::Outcome;
use crate::{limits, money};

pub(super) const FIRST_WAIT: Millis = SECOND;

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Finding {
    Done,
    NotYet,
    Irreversible,
    Failed,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Particulars {
    fee: Option<String>,
    jws: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Repair {
    reason: Option<String>,
    fee: Option<String>,
}

impl Turn {
    pub(super) fn hand_out_stop(&mut self) {
        let ledger = &mut self.ledger;
        if let Some(retry) = ledger
            .stop
            .as_mut()
            .filter(|retry| retry.next_at <= ledger.now)
        {
            retry.hand_out(&ledger.id, ledger.now, FIRST_WAIT, LONGEST_WAIT);
            self.hand_out(Ticket::Stop, Object::new());
        }
    }

    pub(super) fn hand_out_undo(&mut self) {
        let (id, now) = (self.ledger.id.clone(), self.ledger.now);
        let due = self
            .ledger
            .next_pending()
            .filter(|effect| effect.due_at() <= now);
        let Some(key) = due.map(|effect| effect.key) else {
            return;
        };
        let Ok(effect) = self.ledger.effect(key) else {
            return;
        };

        let is_first = effect.undo.is_none();
        let undo = effect.undo.get_or_insert(Undo::new(now));
        undo.retry.hand_out(&id, now, FIRST_WAIT, LONGEST_WAIT);
        let job = if undo.stage == Stage::Verifying {
            Job::Verify
        } else {
            Job::Undo
        };
        let ticket = Ticket::Effect(job, key, undo.retry.attempts);
        let detail = Object::new()
            .with("key", key.to_string())
            .with("kind", &effect.kind);
        if is_first {
            self.record("compensation_started", detail.clone());
        }
        self.hand_out(ticket, detail);
    }

    pub(super) fn reply(&mut self, outcome: &Outcome) -> Result<()> {
        let ticket: Ticket = outcome.ticket.parse()?;
        let particulars: Particulars = json::options(&outcome.options)?;
        let finding = outcome.result.parse().map_err(|_| {
            Error::invalid("an outcome's result is done, not_yet, irreversible or failed")
        })?;
        if finding == Finding::Failed {
            let why = limits::excerpt(particulars.error.as_deref().unwrap_or("it failed"));
            self.note_error(format!("{}: {why}", ticket.kind()));
        }
        match (ticket, finding) {
            (Ticket::Effect(job @ (Job::Undo | Job::Verify), key, attempt), _) => {
                let fee = self.read_fee(particulars.fee.as_deref())?;
                self.take_finding(job, key, attempt, finding, fee)
            }
            (Ticket::Effect(..), _) => {
                Err(Error::invalid("an attempt takes a report, not a reply"))
            }
            (Ticket::Stop, Finding::Done) => {
                self.ledger.stop = None;
                Ok(())
            }
            (Ticket::Sign, Finding::Done) => self.take_signed(&particulars.jws.unwrap_or_default()),
            (Ticket::Stop | Ticket::Sign, _) => Ok(()),
        }
    }

    fn take_finding(
        &mut self,
        job: Job,
        key: EffectKey,
        attempt: u32,
        finding: Finding,
        fee: u64,
    ) -> Result<()> {
        let now = self.ledger.now;
        let effect = self.ledger.effect(key)?;
        let awaited = if job == Job::Undo {
            Stage::Undoing
        } else {
            Stage::Verifying
        };
        let is_current = |undo: &&mut Undo| {
            undo.stage == awaited && undo.stale_through < attempt && attempt <= undo.retry.attempts
        };
        let Some(undo) = effect.undo.as_mut().filter(is_current) else {
            return Ok(());
        };

        let event = match (job, finding) {
            (_, Finding::Failed) => {
                undo.is_failing = true;
                return Ok(());
            }
            (Job::Undo, Finding::NotYet) => return Ok(()),
            (Job::Undo, Finding::Done) => {
                undo.stage = if effect.verifiable {
                    Stage::Verifying
                } else {
                    Stage::Undone
                };
                undo.compensated_at = Some(now);
                // The backoff is kept, so that an undo that never takes is not repeated in a spin.
                undo.retry.hasten(now);
                "compensation_succeeded"
            }
            (_, Finding::Done) => {
                undo.stage = Stage::Undone;
                undo.verified_at = Some(now);
                "post_state_verified"
            }
            (_, Finding::NotYet) => {
                undo.start_over();
                undo.is_failing = true;
                self.note_error("verify: the effect still stands after its undo".to_owned());
                return Ok(());
            }
            (_, Finding::Irreversible) => {
                undo.stage = Stage::Irreversible;
                "irreversible"
            }
        };
        // A repeated undo does not charge again.
        undo.fee = undo.fee.max(fee);
        if undo.stage != Stage::Verifying {
            self.ledger.last_error = None;
        }
        self.record(
            event,
            Object::new()
                .with("key", key.to_string())
                .with("fee", Some(fee).filter(|fee| *fee > 0)),
        );
        Ok(())
    }

    pub(super) fn repair(&mut self, key: EffectKey, repair: Repair) -> Result<()> {
        limits::reason(repair.reason.as_deref().unwrap_or_default())?;
        let fee = self.read_fee(repair.fee.as_deref())?;
        let now = self.ledger.now;
        let effect = self.ledger.effect(key)?;
        match effect.standing() {
            Standing::Undoing | Standing::Irreversible => {}
            Standing::InDoubt if effect.due_at() <= now => {}
            Standing::InDoubt => {
                return Err(Error::not_allowed(format!(
                    "the effect {key} may still land: wait for its lease to end"
                )));
            }
            standing => {
                return Err(Error::not_allowed(format!(
                    "the effect {key} is {standing}, so there is nothing to repair"
                )));
            }
        }
        let undo = effect.undo.get_or_insert(Undo::new(now));
        undo.stage = Stage::Undone;
        undo.compensated_at = Some(now);
        undo.fee = fee;
        self.ledger.last_error = None;
        let detail = Object::new()
            .with("key", key.to_string())
            .with("reason", repair.reason)
            .with("fee", fee);
        self.record("repaired", detail);
        self.withdraw_statement();
        Ok(())
    }

    fn read_fee(&self, text: Option<&str>) -> Result<u64> {
        let Some(fee) = text.map(money::parse).transpose()? else {
            return Ok(0);
        };
        match &self.ledger.currency {
            Some(currency) if *currency != fee.currency => Err(Error::invalid(format!(
                "the fee is in {}, and the delegation in {currency}",
                fee.currency
            ))),
            _ => Ok(fee.minor_units),
        }
    }
}
