//! What the gate does with evidence: receipts and rulings, and where the other kinds go.

use super::approval::Approvers;
use super::event::Event;
use super::settlement::{Reason, Settlement};
use super::state::{Cause, Gate, HeldReceipt};
use super::task::Phase;
use super::transition::Transition;
use crate::error::{Error, Result};
use crate::evidence::ruling::{self, Verdict};
use crate::evidence::{Jws, Key, Receipt, Ruling, Type};
use crate::timeline::Reconciliation;
use crate::wit;

impl Transition {
    /// Takes a receipt, a ruling or a correction, as a compact JWS.
    pub fn present(&mut self, jws: &str) -> Result<()> {
        self.present_to(jws, &[])
    }

    /// Takes those, or the decision of one of `approvers`.
    pub fn present_to(&mut self, jws: &str, approvers: &[Approvers]) -> Result<()> {
        let jws = Jws::parse(jws)?;
        match jws.kind {
            Type::Receipt => self.take_receipt(&jws)?,
            Type::Ruling => self.take_ruling(&jws)?,
            Type::Approval => self.decide(&jws, approvers)?,
            Type::Correction => self.take_correction(&jws)?,
        }
        self.settle();
        Ok(())
    }

    /// Takes a receipt that came inside a peer's message.
    pub(super) fn take_enclosed_receipt(&mut self, jws: &str) -> Result<()> {
        let jws = Jws::parse(jws)?;
        let trust = &mut self.gate.trust;
        trust.keys_are_stale |= trust.card_url.is_some() && trust.supplier.find(&jws.kid).is_none();
        self.take_receipt(&jws)
    }

    fn take_receipt(&mut self, jws: &Jws) -> Result<()> {
        let receipt = self.gate.verify_receipt(jws)?;
        let claims = receipt.claims();
        if self
            .gate
            .receipt
            .as_ref()
            .is_some_and(|held| claims.seq <= held.seq)
        {
            return Ok(());
        }
        if let Some(task) = &claims.task {
            self.identify_task(task)
                .map_err(|cause| Error::refused(cause.to_string()))?;
            if self.gate.task.phase == Phase::InDoubt {
                self.enter(Phase::Working);
            }
        }

        let held = HeldReceipt {
            seq: claims.seq,
            outcome: claims.outcome,
            fee: claims.fee.unwrap_or(0),
            reconciliation: Reconciliation::of(claims),
            saw_no_work: claims.task.is_none() && claims.effects.is_empty(),
        };
        self.record(Event::ReceiptAccepted(receipt.into_record()));
        let gate = &self.gate;
        let bears_out_a_correction = gate.books.is_corrected
            && held.outcome.leaves_nothing_standing()
            && held.fee == gate.total();
        if gate
            .closing()
            .is_some_and(|it| it.is_contradicted_by(&held))
            && !bears_out_a_correction
        {
            self.dispute("a later receipt contradicts the settlement");
        }
        self.gate.receipt = Some(held);
        self.owe_undo(Cause::Receipt);
        Ok(())
    }

    fn take_ruling(&mut self, jws: &Jws) -> Result<()> {
        let ruling = Ruling::verify(jws, &self.gate.trust.oversight, self.gate.case())?;
        let ruled = self.gate.as_ruled(ruling.verdict(), ruling.amount());
        let standing = self.gate.closing();
        if let (None, Some(obstacle)) = (standing, self.gate.obstacle_to(&ruled)) {
            return Err(Error::not_allowed(obstacle.to_string()));
        }
        self.on_behalf_of(Some(ruling.by()), Some(ruling.reason()))?;
        self.record(Event::RulingAccepted(ruling.into_record()));
        if standing.is_some_and(|it| it.differs_from(&ruled)) {
            self.dispute("a later ruling contradicts the settlement");
        }
        self.close(ruled);
        Ok(())
    }
}

impl Gate {
    /// The signing input of a ruling on this delegation, for an oversight key given as a JWK.
    pub fn draft_ruling(&self, ruling: &wit::gate::Ruling, key: &str) -> Result<String> {
        ruling::draft(ruling, self.case(), &self.oversight_key(key)?, self.now)
    }

    pub(super) fn oversight_key(&self, key: &str) -> Result<Key> {
        let key = Key::parse(key)?;
        if self.trust.oversight.find(&key.kid) != Some(&key) {
            return Err(Error::refused(format!(
                "the key {:?} is not one of this delegation's oversight keys; pin it with rekey",
                key.kid
            )));
        }
        Ok(key)
    }

    fn verify_receipt(&self, jws: &Jws) -> Result<Receipt> {
        if self.trust.identity_revoked {
            return Err(Error::refused("the supplier's identity was revoked"));
        }
        let terms = &self.terms;
        let receipt = Receipt::verify(
            jws,
            &self.trust.supplier,
            &terms.supplier,
            &terms.delegator,
            &terms.id,
        )?;
        match &receipt.claims().task {
            Some(task) if self.task.is_other_than(task) => {
                Err(Error::refused("it is about another task"))
            }
            Some(_) if self.sends.is_none() => {
                Err(Error::refused("it names a task, and nothing was sent"))
            }
            _ => Ok(receipt),
        }
    }

    /// What stands in the way of a ruling on `amount`, by default all that is at stake.
    pub fn obstacle_to_verdict(&self, verdict: Verdict, amount: Option<u64>) -> Option<Obstacle> {
        self.obstacle_to(&self.as_ruled(verdict, amount.unwrap_or(self.at_stake())))
    }

    /// What stands in the way of a ruling that leads to `settlement`, if anything does.
    ///
    /// A revoke, a wait of `confirm_within` and a write-off of the whole hold get past all of these,
    /// so every hold has a way out.
    fn obstacle_to(&self, settlement: &Settlement) -> Option<Obstacle> {
        let is_write_off = settlement.reason == Reason::WrittenOff;
        let frees_nothing = is_write_off && settlement.written_off == self.at_stake();
        let cancel_was_tried = self.undo.is_some_and(|undo| undo.cancel_had_outcome);
        let awaits_receipt =
            self.is_gated() && self.supplier_can_attest() && self.receipt.is_none();

        if self.undo.is_none() && self.escalation().is_none() {
            return Some(Obstacle::NothingToRuleOn);
        }
        if self.task.phase.is_running()
            && !cancel_was_tried
            && !(frees_nothing && self.undo_is_overdue())
        {
            return Some(Obstacle::CancelNotTried);
        }
        if awaits_receipt && !is_write_off {
            return Some(Obstacle::NoReceipt);
        }
        (self.in_flight_until().is_some() && !frees_nothing).then_some(Obstacle::SendInFlight)
    }
}

/// Why a ruling is not allowed yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("nothing is owed or escalated, so there is nothing to rule on")]
    NothingToRuleOn,
    #[error(
        "the task may still be running: revoke it, and rule once the cancel has been tried, \
         or write off the whole hold once the undo is overdue"
    )]
    CancelNotTried,
    #[error(
        "the supplier has sent no receipt, so its effects may still be moving: \
         only write_off is allowed"
    )]
    NoReceipt,
    #[error(
        "a send is still in flight, so its order may yet land: until it has an outcome or \
         reaches its time limit, only write_off of the whole hold is allowed"
    )]
    SendInFlight,
}
