//! How things stand until the gate closes. Time can raise an alarm here, and can do nothing else.

use serde::{Deserialize, Serialize};

use super::approval::APPROVAL_LASTS;
use super::event::Event;
use super::state::{Gate, Refusal};
use super::task::Phase;
use super::transition::Transition;
use crate::clock::Millis;
use crate::evidence::receipt::Outcome;
use crate::wit::gate::Obligation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Alarm {
    Escalated(Escalation),
    Unconfirmed,
}

/// Why a person has to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Escalation {
    IdentityRevoked,
    PartialReceipt,
    UnknownReceipt,
    FeeOverCap,
    InsufficientScope,
    TaskGone,
    SendInDoubt,
    Stale,
    CancelUnconfirmed,
    CredentialRefused,
    AnswerUnreadable,
    ExtensionLost,
    OtherDelegation,
    RecipeMissing,
    RecipeChanged,
    FindUnproven,
    NoLease,
    NoUndo,
    UndoUnconfirmed,
    OrderNotFound,
    FeeUnreadable,
    ReaderMissing,
}

impl Gate {
    /// Derived from the facts on every call, so it cannot disagree with them.
    pub fn obligation(&self) -> Obligation {
        self.settlement
            .map_or_else(|| self.standing(), |_| Obligation::Closed)
    }

    /// How the latest obligation stands: the return if there has been one, and otherwise the hold.
    pub fn standing(&self) -> Obligation {
        match self.alarm() {
            _ if self.closing().is_some() => Obligation::Closed,
            Some(Alarm::Escalated(_)) => Obligation::Escalated,
            Some(Alarm::Unconfirmed) => Obligation::CompensationUnconfirmed,
            None if self.is_gated() && self.undo.is_some() => {
                Obligation::RevocationPendingCompensation
            }
            None => Obligation::Open,
        }
    }

    pub(super) fn escalation(&self) -> Option<Escalation> {
        match self.alarm()? {
            Alarm::Escalated(cause) => Some(cause),
            Alarm::Unconfirmed => None,
        }
    }

    fn alarm(&self) -> Option<Alarm> {
        if self.closing().is_some() {
            return None;
        }
        if let Some(cause) = self.escalation_by_facts() {
            return Some(Alarm::Escalated(cause));
        }
        let (at, alarm) = self.timed_alarm();
        let unanswered = self.is_gated() && self.undo.is_some_and(|undo| undo.went_unanswered);
        (at <= self.now || unanswered || self.undo_is_overdue()).then_some(alarm)
    }

    /// When the alarm went off, as nearly as is known, or when it will if nothing else happens.
    pub(super) fn alarm_at(&self) -> Option<Millis> {
        let is_early = self.escalation_by_facts().is_some()
            || self
                .undo
                .is_some_and(|it| it.was_overdue || (it.went_unanswered && self.is_gated()));
        let at = match is_early {
            true => self.undo.map_or(self.task.since, |it| it.since),
            false => self.timed_alarm().0,
        };
        self.closing().is_none().then_some(at)
    }

    fn escalation_by_facts(&self) -> Option<Escalation> {
        let receipt = self.receipt.as_ref();
        Some(match receipt.map(|receipt| receipt.outcome) {
            _ if self.trust.identity_revoked => Escalation::IdentityRevoked,
            Some(Outcome::Partial) => Escalation::PartialReceipt,
            Some(Outcome::Unknown) => Escalation::UnknownReceipt,
            _ if receipt.is_some_and(|it| it.fee > self.fee_cap()) => Escalation::FeeOverCap,
            _ if self.task.is_anothers || self.receipt_misses_the_work() => {
                Escalation::OtherDelegation
            }
            _ if !self.extension.is_relied_on() => Escalation::ExtensionLost,
            _ if self.refusal == Some(Refusal::Scope) => Escalation::InsufficientScope,
            _ if self.refusal == Some(Refusal::Credential) => Escalation::CredentialRefused,
            _ if let Some(cause) = self.recipe_escalation() => cause,
            _ if self.awaited_reader().is_some_and(|it| it.is_missing) => Escalation::ReaderMissing,
            _ if self.undo.is_none() && self.task.is_unreadable => Escalation::AnswerUnreadable,
            _ if self.undo.is_none() && self.task.phase == Phase::Gone => Escalation::TaskGone,
            _ => return None,
        })
    }

    pub(super) fn undo_is_overdue(&self) -> bool {
        self.undo.is_some_and(|undo| {
            undo.was_overdue || undo.since.saturating_add(self.terms.confirm_within) <= self.now
        })
    }

    /// The alarm that goes off if nothing else happens, and when.
    pub(super) fn timed_alarm(&self) -> (Millis, Alarm) {
        let (confirm, stale) = (self.terms.confirm_within, self.terms.stale_after);
        let (since, wait, alarm) = match self.undo {
            Some(undo) if self.is_gated() => (undo.since, confirm, Alarm::Unconfirmed),
            Some(undo) => (
                undo.since,
                confirm,
                Alarm::Escalated(Escalation::CancelUnconfirmed),
            ),
            None if self.task.phase == Phase::InDoubt => (
                self.task.since,
                confirm.min(stale),
                Alarm::Escalated(Escalation::SendInDoubt),
            ),
            // Work that waits to be approved, or then to be sent, lapses before it is stale.
            None if self.task.phase == Phase::Unsent && self.approval.is_some() => (
                self.task.since,
                stale.max(2 * APPROVAL_LASTS),
                Alarm::Escalated(Escalation::Stale),
            ),
            None => (self.task.since, stale, Alarm::Escalated(Escalation::Stale)),
        };
        (since.saturating_add(wait), alarm)
    }
}

impl Transition {
    pub(super) fn announce(&mut self) {
        let alarm = self.gate.alarm();
        if alarm == std::mem::replace(&mut self.gate.announced, alarm) {
            return;
        }
        match alarm {
            Some(Alarm::Escalated(cause)) => {
                self.record_folded(cause.into(), Event::Escalated { cause })
            }
            Some(Alarm::Unconfirmed) => self.record_folded("", Event::CompensationUnconfirmed {}),
            None if self.gate.closing().is_none() => self.record_folded("", Event::Recovered {}),
            None => {}
        }
    }
}
