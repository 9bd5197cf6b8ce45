//! What a user or an operator asks for.

use super::event::{Event, KeysFrom, Stated};
use super::settlement::Reason;
use super::state::Cause;
use super::task::Phase;
use super::terms;
use super::ticket::Ticket;
use super::transition::Transition;
use crate::error::{Error, Result};
use crate::limits;
use crate::protocol::{Peer, Protocol, http};

impl Transition {
    /// Hands out [`Ticket::Answer`], for a task that is running and owes no undo.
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
        let attempt = self.gate.schedule.answers.saturating_add(1);
        self.gate.schedule.answers = attempt;
        self.tickets.push(Ticket::Answer(attempt));
        // A long conversation is no flapping.
        self.gate.trail.unfold();
        self.record(Event::AnswerSent { attempt });
        Ok(())
    }

    /// Pays for the work: all of the hold, or `amount` of it. The same again changes nothing.
    pub fn accept(&mut self, amount: Option<u64>) -> Result<()> {
        let gate = &self.gate;
        let hold = gate.terms.amount;
        let spent = amount.unwrap_or(hold);
        if let Some(paid) = gate.settlement.filter(|it| it.reason == Reason::Completed) {
            return match paid.spent == spent || (amount.is_none() && gate.recipe.is_some()) {
                true => Ok(()),
                false => Err(Error::not_allowed(format!(
                    "the delegation has closed as completed for {}, so it is too late to pay {}",
                    gate.describe(paid.spent),
                    gate.describe(spent)
                ))),
            };
        }
        self.check_wanted("accept it")?;
        if !matches!(gate.task.phase, Phase::Completed | Phase::Gone) && !gate.task.is_unreadable {
            return Err(Error::not_allowed(
                "only a task that is completed or gone, or whose answer cannot be read, can be accepted",
            ));
        }
        if spent > hold {
            return Err(Error::invalid(format!(
                "{} is more than the hold of {}",
                gate.describe(spent),
                gate.describe(hold)
            )));
        }
        self.record(Event::Accepted { amount: spent });
        match amount {
            None if self.gate.recipe.is_some() => self.pay_for_orders(),
            _ => self.close(self.gate.pay(Reason::Completed, spent)),
        }
        Ok(())
    }

    /// Makes an undo owed. The hold stays, unless the work cannot have started.
    pub fn revoke(&mut self, reason: Option<&str>) -> Result<()> {
        reason.map(limits::reason).transpose()?;
        match self.gate.settlement {
            // An error, so that nobody believes it worked.
            Some(settlement) if settlement.paid => {
                return Err(Error::not_allowed(
                    "the work was completed and paid for, so it cannot be revoked",
                ));
            }
            Some(_) => {}
            None => {
                self.record(Event::RevokeRequested(Stated { reason }));
                self.owe_undo(Cause::Revoked);
                self.settle();
            }
        }
        Ok(())
    }

    /// Stops trusting the supplier: an undo is owed, and its receipts no longer count.
    pub fn revoke_identity(&mut self, reason: Option<&str>) -> Result<()> {
        reason.map(limits::reason).transpose()?;
        if !self.gate.trust.identity_revoked {
            self.gate.trust.identity_revoked = true;
            self.record(Event::IdentityRevoked(Stated { reason }));
            self.owe_undo(Cause::IdentityRevoked);
            self.settle();
        }
        Ok(())
    }

    /// Replaces pinned keys, each set given as a JWKS.
    pub fn rekey(&mut self, supplier: Option<&str>, oversight: Option<&str>) -> Result<()> {
        let supplier = terms::keys("the supplier's key set", supplier)?;
        let oversight = terms::keys("the oversight key set", oversight)?;
        if supplier.is_none() && oversight.is_none() {
            return Err(Error::invalid("give supplier_keys, oversight_keys or both"));
        }
        if let Some(keys) = oversight {
            self.record(Event::OversightRekeyed {
                oversight: keys.kids(),
            });
            self.gate.trust.oversight = keys;
        }
        if let Some(keys) = supplier {
            self.gate.trust.card_url = None;
            self.replace_supplier_keys(keys, KeysFrom::Operator);
        }
        self.gate.check_an_undo_could_end()
    }

    /// Makes whatever is owed due at once. The caller vouches that what stopped it has been mended,
    /// so this also asks a supplier to compensate that last ran such a request as work.
    pub fn retry(&mut self) {
        if !self.gate.extension.is_relied_on() {
            self.restore_extension();
        }
        self.forget_backoff();
        self.gate.trail.unfold();
        self.record(Event::RetryRequested {});
    }

    /// The supplier has moved, and the caller vouches that `peer` is the same one. Whatever is owed
    /// is due there at once. A closed gate stays as it is.
    pub fn follow(&mut self, peer: Peer) -> Result<()> {
        let context = self.gate.peer.context.clone();
        let peer = Peer { context, ..peer };
        if peer == self.gate.peer || self.gate.settlement.is_some() {
            return Ok(());
        }
        let old = std::mem::replace(&mut self.gate.peer, peer.clone());
        if family(old.protocol) != family(peer.protocol) {
            return Err(Error::invalid(format!(
                "work that was sent over {} cannot be followed over {}",
                old.protocol, peer.protocol
            )));
        }
        peer.protocol.plane().check(&self.gate.subject())?;
        self.forget_backoff();
        self.gate.trail.unfold();
        self.record(Event::SupplierMoved {
            from: &old.endpoint,
            to: &peer.endpoint,
        });
        Ok(())
    }

    /// The supplier's card has moved too. Keys that the user pinned stay pinned.
    pub fn follow_card(&mut self, url: &str) -> Result<()> {
        http::check_url("card_url", url)?;
        if let Some(card_url) = &mut self.gate.trust.card_url {
            url.clone_into(card_url);
        }
        Ok(())
    }

    /// Refuses to take the work further once it is closed or being undone.
    pub(super) fn check_wanted(&self, to: &str) -> Result<()> {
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

/// A task keeps its id from one revision of a protocol to the next.
fn family(protocol: Protocol) -> Protocol {
    match protocol {
        Protocol::A2a03 => Protocol::A2a,
        Protocol::McpCore => Protocol::Mcp,
        other => other,
    }
}
