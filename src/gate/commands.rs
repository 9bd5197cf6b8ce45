//! What a user or an operator asks for.

use super::balance::Entry;
use super::event::{Event, KeysFrom};
use super::state::Cause;
use super::terms;
use super::ticket::Ticket;
use super::transition::Transition;
use crate::error::{Error, Result};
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
        // The trail folds events that keep repeating. Each answer to a question is new, and is
        // kept.
        self.gate.trail.unfold();
        self.record(Event::AnswerSent { attempt });
        Ok(())
    }

    /// Makes an undo owed. The hold stays, unless the work cannot have started.
    pub fn revoke(&mut self, reason: Option<&str>) -> Result<()> {
        self.because(reason)?;
        match self.gate.closing() {
            // Revoking paid work is an error, so that the caller does not think that it was
            // stopped.
            Some(settlement) if settlement.paid => {
                return Err(Error::not_allowed(
                    "the work was completed and paid for, so it cannot be revoked: take it back instead",
                ));
            }
            Some(_) => {}
            None => {
                self.book_act(Entry::Revoke);
                self.record(Event::RevokeRequested(self.stated()));
                self.owe_undo(Cause::Revoked);
                self.settle();
            }
        }
        Ok(())
    }

    /// Stops trusting the supplier: an undo is owed, and its receipts no longer count.
    pub fn revoke_identity(&mut self, reason: Option<&str>) -> Result<()> {
        self.because(reason)?;
        if !self.gate.trust.identity_revoked {
            self.gate.trust.identity_revoked = true;
            self.record(Event::IdentityRevoked(self.stated()));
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
        self.book_act(Entry::Retry);
        self.record(Event::RetryRequested(self.stated()));
    }

    /// The supplier has moved, and the caller vouches that `peer` is the same one. Whatever is owed
    /// is due there at once. A closed gate stays as it is.
    pub fn follow(&mut self, peer: Peer) -> Result<()> {
        let context = self.gate.peer.context.clone();
        let peer = Peer { context, ..peer };
        if peer == self.gate.peer || self.gate.closing().is_some() {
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
