//! When the money moves. It moves once, for one of these reasons and no other: time, retries and
//! fast cancels close nothing.

use serde::{Deserialize, Serialize};

use super::state::{Gate, HeldReceipt};
use super::task::Phase;
use super::terms::{Exemption, Settle};
use super::transition::Transition;
use crate::clock::Millis;
use crate::evidence::Ruling;
use crate::evidence::receipt::Outcome;
use crate::evidence::ruling::Verdict;
use crate::json::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Reason {
    NeverStarted,
    Completed,
    Exempt,
    Compensated,
    NoCompensationRequired,
    WrittenOff,
    RuledUndone,
    RuledKept,
}

/// Whatever is neither spent nor written off is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Settlement {
    pub reason: Reason,
    pub spent: u64,
    pub written_off: u64,
    /// The work stands and was paid for, as against a fee for work that was undone.
    pub paid: bool,
    pub at: Millis,
}

/// Whether the work may be ordered again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Undone {
    Yes,
    /// The gate has not closed.
    NotYet,
    /// It was paid for, written off or disputed, so its effects stand or may.
    Never,
}

impl Settlement {
    pub fn released(&self, amount: u64) -> u64 {
        amount
            .saturating_sub(self.spent)
            .saturating_sub(self.written_off)
    }

    /// Whether a receipt that came after the close says that the books are wrong.
    pub fn is_contradicted_by(&self, receipt: &HeldReceipt) -> bool {
        let by_receipt = matches!(
            self.reason,
            Reason::Compensated | Reason::NoCompensationRequired
        );
        match receipt.outcome {
            Outcome::Unknown => by_receipt,
            Outcome::Partial => self.reason != Reason::WrittenOff,
            Outcome::Compensated | Outcome::NoCompensationRequired => {
                self.paid || self.written_off > 0 || receipt.fee != self.spent
            }
        }
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        (self.paid, self.spent, self.written_off) != (other.paid, other.spent, other.written_off)
    }
}

impl Gate {
    /// The settlement that the facts call for. An `accept`, a ruling and a send turned away at the
    /// door are events, and close the gate as they happen.
    fn settlement_due(&self) -> Option<Settlement> {
        let phase = self.task.phase;
        let owed = self.undo.is_some();
        if owed && phase == Phase::Unsent {
            return Some(self.release_all(Reason::NeverStarted));
        }
        if !owed && phase == Phase::Completed && self.terms.settle == Settle::OnCompletion {
            return Some(self.pay(Reason::Completed, self.terms.amount));
        }
        if self.exemption_closes() {
            return Some(match phase {
                Phase::Completed => self.pay(Reason::Exempt, self.terms.amount),
                _ => self.release_all(Reason::Exempt),
            });
        }
        // A receipt that names a task makes it known, so one held while in doubt names none.
        let receipt = self.discharging_receipt()?;
        (phase.has_ended() || phase == Phase::InDoubt).then(|| Settlement {
            spent: receipt.fee,
            ..self.release_all(match receipt.outcome {
                Outcome::Compensated => Reason::Compensated,
                _ => Reason::NoCompensationRequired,
            })
        })
    }

    fn exemption_closes(&self) -> bool {
        let owed = self.undo.is_some();
        match (self.terms.exemption, self.task.phase) {
            (None, _) => false,
            (Some(Exemption::ReadOnly), Phase::Gone) => true,
            (Some(Exemption::ReadOnly), Phase::InDoubt) => owed,
            (Some(_), phase) => owed && phase.is_final(),
        }
    }

    /// Whether nothing of the work stands.
    pub fn undone(&self) -> Undone {
        match self.settlement {
            None => Undone::NotYet,
            Some(it) if it.paid || it.reason == Reason::WrittenOff || self.disputed => {
                Undone::Never
            }
            Some(_) => Undone::Yes,
        }
    }

    /// Whether the work is known to have had no effects at all.
    pub(crate) fn had_no_effects(&self) -> bool {
        let never_started = self
            .settlement
            .is_some_and(|it| it.reason == Reason::NeverStarted);
        never_started || self.terms.exemption == Some(Exemption::ReadOnly)
    }

    pub(super) fn discharging_receipt(&self) -> Option<&HeldReceipt> {
        self.receipt.as_ref().filter(|receipt| {
            !self.trust.identity_revoked
                && receipt.outcome.leaves_nothing_standing()
                && receipt.fee <= self.terms.fee_cap
        })
    }

    pub(super) fn as_ruled(&self, ruling: &Ruling) -> Settlement {
        match ruling.verdict() {
            Verdict::Undone => self.release_all(Reason::RuledUndone),
            Verdict::Keep => self.pay(Reason::RuledKept, ruling.amount()),
            Verdict::WriteOff => Settlement {
                written_off: ruling.amount(),
                ..self.release_all(Reason::WrittenOff)
            },
        }
    }

    pub(super) fn pay(&self, reason: Reason, spent: u64) -> Settlement {
        Settlement {
            spent,
            paid: true,
            ..self.release_all(reason)
        }
    }

    pub(super) fn release_all(&self, reason: Reason) -> Settlement {
        Settlement {
            reason,
            spent: 0,
            written_off: 0,
            paid: false,
            at: self.now,
        }
    }
}

impl Transition {
    pub(super) fn settle(&mut self) {
        if let Some(settlement) = self.gate.settlement_due() {
            self.close(settlement);
        }
    }

    /// The only place where money moves. Closing is final.
    pub(super) fn close(&mut self, settlement: Settlement) {
        if self.gate.settlement.is_some() {
            return;
        }
        let amount = self.gate.terms.amount;
        self.gate.settlement = Some(settlement);
        self.budget.held = self.budget.held.saturating_sub_unsigned(amount);
        self.budget.spent = settlement.spent;
        self.budget.written_off = settlement.written_off;
        // Why a send was turned away is all that its sender will have to go on.
        if settlement.reason != Reason::NeverStarted {
            self.gate.last_error = None;
        }
        let detail = Object::new()
            .with("reason", settlement.reason)
            .with("spent", settlement.spent)
            .with("written_off", settlement.written_off)
            .with("released", settlement.released(amount));
        self.record("closed", detail);
    }

    pub(super) fn dispute(&mut self, why: &str) {
        self.gate.disputed = true;
        self.record("disputed", Object::new().with("why", why));
    }
}
