//! What the gate does with evidence, and with the keys that vouch for it.

use super::replies::no_answer;
use super::state::{Cause, Gate, HeldReceipt};
use super::task::Phase;
use super::transition::Transition;
use crate::admission;
use crate::error::{Error, Result};
use crate::evidence::ruling::{self, Verdict};
use crate::evidence::{Jws, Key, KeySet, Receipt, Ruling, Type};
use crate::json::Object;
use crate::timeline::Reconciliation;
use crate::wit::{self, gate::Outcome};

impl Transition {
    /// Takes a receipt or a ruling, as a compact JWS.
    pub fn present(&mut self, jws: &str) -> Result<()> {
        let jws = Jws::parse(jws)?;
        match jws.kind {
            Type::Receipt => self.take_receipt(&jws)?,
            Type::Ruling => self.take_ruling(&jws)?,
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
        };
        self.record("receipt_accepted", receipt.into_record());
        if self
            .gate
            .settlement
            .is_some_and(|it| it.is_contradicted_by(&held))
        {
            self.dispute("a later receipt contradicts the settlement");
        }
        self.gate.receipt = Some(held);
        self.owe_undo(Cause::Receipt);
        Ok(())
    }

    fn take_ruling(&mut self, jws: &Jws) -> Result<()> {
        let ruling = Ruling::verify(jws, &self.gate.trust.oversight, self.gate.case())?;
        let ruled = self.gate.as_ruled(&ruling);
        let standing = self.gate.settlement;
        if standing.is_none() {
            self.gate.check_may_rule(ruling.verdict())?;
        }
        self.record("ruling_accepted", ruling.into_record());
        if standing.is_some_and(|it| it.differs_from(&ruled)) {
            self.dispute("a later ruling contradicts the settlement");
        }
        self.close(ruled);
        Ok(())
    }

    /// Takes the card that `fetch_keys` asked for.
    pub(super) fn take_card(&mut self, outcome: &Outcome) {
        if !self.gate.trust.keys_are_stale {
            return;
        }
        match self.gate.keys_on_card(outcome) {
            Ok(keys) if keys == self.gate.trust.supplier => self.gate.trust.keys_are_stale = false,
            Ok(keys) => self.replace_supplier_keys(keys, "card"),
            Err(cause) => self.note_error("action_failed", &outcome.ticket, cause.to_string()),
        }
    }

    pub(super) fn replace_supplier_keys(&mut self, keys: KeySet, from: &str) {
        let detail = Object::new()
            .with("supplier", keys.kids())
            .with("from", from);
        self.record("rekeyed", detail);
        self.gate.trust.supplier = keys;
        self.gate.trust.keys_are_stale = false;
        // A receipt that was refused may now count.
        self.gate.schedule.compensate.hasten(self.gate.now);
    }
}

impl Gate {
    /// The signing input of a ruling on this delegation, for an oversight key given as a JWK.
    pub fn draft_ruling(&self, ruling: &wit::gate::Ruling, key: &str) -> Result<String> {
        let key = Key::parse(key)?;
        if self.trust.oversight.find(&key.kid) != Some(&key) {
            return Err(Error::refused(format!(
                "the key {:?} is not one of this delegation's oversight keys; pin it with rekey",
                key.kid
            )));
        }
        ruling::draft(ruling, self.case(), &key, self.now)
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

    pub(super) fn check_may_rule(&self, verdict: Verdict) -> Result<()> {
        let obstacle = if self.undo.is_none() && self.escalation().is_none() {
            "nothing is owed or escalated, so there is nothing to rule on"
        } else if self.task.phase.is_running()
            && !self.undo.is_some_and(|undo| undo.cancel_had_outcome)
        {
            "the task may still be running: revoke it, and rule once the cancel has been tried"
        } else if verdict != Verdict::WriteOff
            && self.is_gated()
            && self.supplier_can_attest()
            && self.receipt.is_none()
        {
            "the supplier has sent no receipt, so its effects may still be moving: only write_off is allowed"
        } else {
            return Ok(());
        };
        Err(Error::not_allowed(obstacle))
    }

    fn keys_on_card(&self, outcome: &Outcome) -> Result<KeySet> {
        let declared = match outcome.status {
            Some(200) => admission::declared_keys(&outcome.body)?,
            Some(status) => return Err(Error::invalid(format!("HTTP {status}"))),
            None => return Err(Error::invalid(no_answer(outcome))),
        };
        declared
            .filter(|(issuer, _)| *issuer == self.terms.supplier)
            .map(|(_, jwks)| KeySet::parse("the card's key set", &jwks))
            .transpose()?
            .filter(|keys| !keys.is_empty())
            .ok_or_else(|| Error::invalid("the card has no keys for this supplier"))
    }
}
