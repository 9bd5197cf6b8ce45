//! What the host asks for.

use super::schedule::Chore;
use super::settlement::Reason;
use super::state::{Cause, Sends};
use super::task::Phase;
use super::terms;
use super::ticket::Ticket;
use super::transition::Transition;
use crate::error::{Error, Result};
use crate::json::Object;
use crate::limits;
use crate::protocol::Peer;

fn with_reason(reason: Option<&str>) -> Result<Object> {
    reason.map(limits::reason).transpose()?;
    Ok(Object::new().with("reason", reason))
}

impl Transition {
    pub fn submit(&mut self) -> Result<()> {
        self.check_wanted("send it")?;
        let gate = &mut self.gate;
        let may_repeat = gate
            .wanted_from(Chore::Resend)
            .is_some_and(|at| at <= gate.now);
        if gate.sends.is_some() && !may_repeat {
            return Err(Error::not_allowed(
                "the work was already sent, and another send could order it twice",
            ));
        }
        let count = gate.sends.map_or(1, |sends| sends.count.saturating_add(1));
        gate.sends = Some(Sends {
            count,
            first_at: gate.sends.map_or(gate.now, |sends| sends.first_at),
            latest_at: gate.now,
            latest_had_outcome: false,
        });
        if gate.task.phase == Phase::Unsent {
            gate.task.phase = Phase::InDoubt;
            gate.task.since = gate.now;
        }
        self.tickets.push(Ticket::Send(count));
        self.record("request_sent", Object::new().with("attempt", count));
        Ok(())
    }

    pub fn answer(&mut self) -> Result<()> {
        self.check_wanted("answer its task")?;
        if !self.gate.task.phase.is_running() {
            return Err(Error::not_allowed("there is no running task to answer"));
        }
        let peer = &self.gate.peer;
        if !peer.protocol.plane().can_answer(peer) {
            return Err(Error::not_allowed(format!(
                "a task cannot be answered over {}",
                peer.protocol
            )));
        }
        let count = self.gate.schedule.answers.saturating_add(1);
        self.gate.schedule.answers = count;
        self.tickets.push(Ticket::Answer(count));
        self.record("answer_sent", Object::new().with("attempt", count));
        Ok(())
    }

    pub fn accept(&mut self, amount: Option<u64>) -> Result<()> {
        self.check_wanted("accept it")?;
        if !matches!(self.gate.task.phase, Phase::Completed | Phase::Gone) {
            return Err(Error::not_allowed(
                "only a task that is completed or gone can be accepted",
            ));
        }
        let hold = self.gate.terms.amount;
        let spent = amount.unwrap_or(hold);
        if spent > hold {
            return Err(Error::invalid(format!(
                "{spent} is more than the hold of {hold}"
            )));
        }
        self.record("accepted", Object::new().with("amount", spent));
        self.close(self.gate.pay(Reason::Completed, spent));
        Ok(())
    }

    pub fn revoke(&mut self, reason: Option<&str>) -> Result<()> {
        let detail = with_reason(reason)?;
        match self.gate.settlement {
            // An error, so that nobody believes it worked.
            Some(settlement) if settlement.paid => {
                return Err(Error::not_allowed(
                    "the work was completed and paid for, so it cannot be revoked",
                ));
            }
            Some(_) => {}
            None => {
                self.record("revoke_requested", detail);
                self.owe_undo(Cause::Revoked);
                self.settle();
            }
        }
        Ok(())
    }

    pub fn revoke_identity(&mut self, reason: Option<&str>) -> Result<()> {
        let detail = with_reason(reason)?;
        if !self.gate.trust.identity_revoked {
            self.gate.trust.identity_revoked = true;
            self.record("identity_revoked", detail);
            self.owe_undo(Cause::IdentityRevoked);
            self.settle();
        }
        Ok(())
    }

    pub fn rekey(&mut self, supplier: Option<&str>, oversight: Option<&str>) -> Result<()> {
        let supplier = terms::keys("the supplier's key set", supplier)?;
        let oversight = terms::keys("the oversight key set", oversight)?;
        if supplier.is_none() && oversight.is_none() {
            return Err(Error::invalid("give supplier_keys, oversight_keys or both"));
        }
        if let Some(keys) = oversight {
            self.record("rekeyed", Object::new().with("oversight", keys.kids()));
            self.gate.trust.oversight = keys;
        }
        if let Some(keys) = supplier {
            self.gate.trust.card_url = None;
            self.replace_supplier_keys(keys, "operator");
        }
        self.gate.check_an_undo_could_end()
    }

    /// Hands out whatever is due.
    pub fn advance(&mut self) {
        self.hand_out_due();
        self.hand_out_authority();
    }

    /// Forgets the backoff, so that whatever is owed is due at once.
    pub fn retry(&mut self) {
        self.forget_backoff();
        self.forget_authority_backoff();
    }

    /// The supplier has moved. The caller vouches that `peer` is the same supplier.
    pub fn follow(&mut self, peer: Peer) -> Result<()> {
        let context = self.gate.peer.context.clone();
        self.gate.peer = Peer { context, ..peer };
        self.gate.peer.protocol.plane().check(&self.gate.subject())
    }

    /// Refuses to take the work further once it is closed or being undone.
    fn check_wanted(&self, to: &str) -> Result<()> {
        let obstacle = match (self.gate.settlement, self.gate.undo) {
            (Some(settlement), _) => format!("has closed as {}", settlement.reason),
            (None, Some(_)) => "is being undone".to_owned(),
            (None, None) => return Ok(()),
        };
        Err(Error::not_allowed(format!(
            "the delegation {obstacle}, so it is too late to {to}"
        )))
    }
}
