//! Stopping the executor, and undoing its effects one at a time, last first.

use serde::{Deserialize, Serialize};

use super::effect::{Effect, EffectKey, Stage, Standing, Undo};
use super::event::{Event, Found};
use super::state::Ledger;
use super::ticket::{Reversal, ReversalKind, Ticket};
use super::transition::Transition;
use crate::clock::{Millis, SECOND};
use crate::error::{Error, Result};
use crate::evidence::Key;
use crate::retry::LONGEST_WAIT;
use crate::{limits, money};

pub(super) const FIRST_WAIT: Millis = SECOND;

/// What is next on the way to a receipt. It is handed out again after a backoff, until it is answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Due {
    /// Run an effect's undo or its read-back, and give [`Transition::take_finding`] the outcome.
    Reversal { reversal: Reversal, kind: String },
    /// Sign this, and give [`Transition::take_signed`] the JWS.
    Signature { input: String },
}

/// What an undo or a read-back found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Finding {
    /// The effect is gone. The fee is what the supplier keeps, as in "25.00 USD".
    Done {
        fee: Option<String>,
    },
    /// The undo is under way, or the read-back finds the effect standing.
    NotYet,
    Irreversible {
        fee: Option<String>,
    },
    /// It shows nothing.
    Failed {
        why: String,
    },
}

/// An effect whose facts can no longer change: its one attempt has committed, and the fence is up.
/// So its undo need not be saved before it is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Undoable {
    pub key: EffectKey,
    pub verifiable: bool,
}

impl Transition {
    /// True if the executor is to be told to stop. That stays due until [`Self::take_stopped`].
    pub fn hand_out_stop(&mut self) -> bool {
        let ledger = &mut self.ledger;
        let due = ledger.stop.as_mut().filter(|it| it.next_at <= ledger.now);
        due.map(|retry| retry.hand_out(&ledger.id, ledger.now, FIRST_WAIT, LONGEST_WAIT))
            .is_some()
    }

    pub fn take_stopped(&mut self) {
        self.ledger.stop = None;
    }

    /// Hands out what is due. `key` is the signer's public key.
    pub fn advance(&mut self, issuer: &str, key: &Key) -> Result<Option<Due>> {
        limits::label("the issuer", issuer, limits::NAME)?;
        let now = self.ledger.now;
        let Some(next) = self.ledger.next_pending() else {
            let input = self.hand_out_sign(issuer, key)?;
            return Ok(input.map(|input| Due::Signature { input }));
        };
        if next.due_at() > now {
            return Ok(None);
        }
        let kind = next.kind.clone();
        let reversal = self.hand_out_reversal(next.key)?;
        Ok(Some(Due::Reversal { reversal, kind }))
    }

    fn hand_out_reversal(&mut self, key: EffectKey) -> Result<Reversal> {
        let (id, now) = (self.ledger.id.clone(), self.ledger.now);
        let effect = self.ledger.effect(key)?;
        let first_of_kind = effect.undo.is_none().then(|| effect.kind.clone());
        let undo = effect.undo.get_or_insert(Undo::new(now));
        undo.retry.hand_out(&id, now, FIRST_WAIT, LONGEST_WAIT);
        let reversal = Reversal {
            kind: match undo.stage {
                Stage::Verifying => ReversalKind::Verify,
                _ => ReversalKind::Undo,
            },
            key,
            number: undo.retry.attempts,
        };
        if let Some(kind) = &first_of_kind {
            let key = key.to_string();
            self.record(&Event::CompensationStarted { key, kind });
        }
        Ok(reversal)
    }

    /// A finding about facts that have changed since its hand-out is dropped. A fee that cannot be
    /// read, is in another currency, or takes the sum out of range is an error, and changes nothing.
    pub fn take_finding(&mut self, reversal: Reversal, finding: &Finding) -> Result<()> {
        let Reversal { kind, key, number } = reversal;
        let fee = match finding {
            Finding::Done { fee } | Finding::Irreversible { fee } => {
                self.ledger.read_fee(key, fee.as_deref())?
            }
            Finding::NotYet => 0,
            Finding::Failed { why } => {
                self.take_failure(Ticket::Reversal(reversal), why);
                0
            }
        };
        let now = self.ledger.now;
        let effect = self.ledger.effect(key)?;
        let awaited = match kind {
            ReversalKind::Undo => Stage::Undoing,
            ReversalKind::Verify => Stage::Verifying,
        };
        let is_current = |undo: &&mut Undo| {
            undo.stage == awaited && undo.stale_through < number && number <= undo.retry.attempts
        };
        let Some(undo) = effect.undo.as_mut().filter(is_current) else {
            return Ok(());
        };

        let found = Found {
            key: key.to_string(),
            fee: Some(fee).filter(|fee| *fee > 0),
        };
        let event = match (kind, finding) {
            (_, Finding::Failed { .. }) => {
                undo.is_failing = true;
                return Ok(());
            }
            (ReversalKind::Undo, Finding::NotYet) => return Ok(()),
            (ReversalKind::Undo, Finding::Done { .. }) => {
                undo.stage = match effect.verifiable {
                    true => Stage::Verifying,
                    false => Stage::Undone,
                };
                undo.compensated_at = Some(now);
                // The backoff is kept, so that an undo that never takes is not repeated in a spin.
                undo.retry.hasten(now);
                Event::CompensationSucceeded(found)
            }
            (ReversalKind::Verify, Finding::Done { .. }) => {
                undo.stage = Stage::Undone;
                undo.verified_at = Some(now);
                Event::PostStateVerified(found)
            }
            (ReversalKind::Verify, Finding::NotYet) => {
                undo.start_over();
                undo.is_failing = true;
                self.note_error("verify: the effect still stands after its undo".to_owned());
                return Ok(());
            }
            (_, Finding::Irreversible { .. }) => {
                undo.stage = Stage::Irreversible;
                Event::Irreversible(found)
            }
        };
        // An undo that says it is done, and that its read-back refutes, can go round for days.
        let is_over = undo.stage != Stage::Verifying;
        let is_repeat = !is_over && undo.stale_through > 0 && fee <= undo.fee;
        // A repeated undo does not charge again.
        undo.fee = undo.fee.max(fee);
        if is_over {
            self.ledger.last_error = None;
        }
        match is_repeat {
            true => self.record_folded(&event),
            false => self.record(&event),
        }
        Ok(())
    }

    /// Notes why something that was handed out gave nothing. It stays due.
    pub fn take_failure(&mut self, ticket: Ticket, why: &str) {
        self.note_error(format!("{}: {}", ticket.kind(), limits::excerpt(why)));
    }

    /// As [`Self::take_finding`], for a finding that only this caller has: one that is refused
    /// counts as a failure.
    pub fn take_finding_or_failure(&mut self, reversal: Reversal, finding: &Finding) -> Result<()> {
        self.take_finding(reversal, finding).or_else(|refusal| {
            let why = refusal.to_string();
            self.take_finding(reversal, &Finding::Failed { why })
        })
    }

    /// Takes what the undo, and then any read-back, found of the first of [`Ledger::undoable`], with
    /// no hand-out before them. They are dropped if another worker has taken the effect up meanwhile.
    pub fn take_unannounced(&mut self, key: EffectKey, findings: &[Finding]) -> Result<()> {
        if self.ledger.undoable().next().is_none_or(|it| it.key != key) {
            return Ok(());
        }
        for (finding, kind) in findings
            .iter()
            .zip([ReversalKind::Undo, ReversalKind::Verify])
        {
            let reversal = self.hand_out_reversal(key)?;
            if reversal.kind == kind {
                self.take_finding_or_failure(reversal, finding)?;
            }
        }
        Ok(())
    }

    /// Records that someone undid an effect by hand, which leads to the next receipt.
    pub fn repair(&mut self, key: EffectKey, reason: &str, fee: Option<&str>) -> Result<()> {
        limits::reason(reason)?;
        let fee = self.ledger.read_fee(key, fee)?;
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
        self.ledger.trail.unfold();
        let key = key.to_string();
        self.record(&Event::Repaired { key, reason, fee });
        self.withdraw_statement();
        Ok(())
    }
}

impl Ledger {
    /// The effects that are next to be undone, in order, for as long as each is [`Undoable`].
    pub fn undoable(&self) -> impl Iterator<Item = Undoable> {
        let is_final =
            |effect: &&Effect| effect.attempts == 1 && effect.standing() == Standing::Committed;
        self.pending().take_while(is_final).map(|effect| Undoable {
            key: effect.key,
            verifiable: effect.verifiable,
        })
    }

    fn read_fee(&self, key: EffectKey, text: Option<&str>) -> Result<u64> {
        let read = |text| money::parse_knowing(text, self.currency.as_deref());
        let Some(fee) = text.map(read).transpose()? else {
            return Ok(0);
        };
        match &self.currency {
            Some(currency) if *currency != fee.currency => Err(Error::invalid(format!(
                "the fee is in {}, and the delegation in {currency}",
                fee.currency
            ))),
            _ => {
                let others = self.effects.iter().filter(|effect| effect.key != key);
                sum_of_fees(others.map(Effect::fee).chain([fee.minor_units]))?;
                Ok(fee.minor_units)
            }
        }
    }
}

/// A sum that JSON cannot keep exact is an error.
pub(super) fn sum_of_fees(mut fees: impl Iterator<Item = u64>) -> Result<u64> {
    let sum = fees.try_fold(0, u64::checked_add);
    limits::integer("the sum of the fees", sum.unwrap_or(u64::MAX))
}
