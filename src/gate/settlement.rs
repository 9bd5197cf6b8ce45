//! When a hold, or a return, closes. It closes once, for one of these reasons and no other: time,
//! retries and fast cancels close nothing that may have started.

use serde::{Deserialize, Serialize};

use super::balance::{Balance, Entry};
use super::event::Event;
use super::state::{Gate, HeldReceipt};
use super::task::Phase;
use super::terms::{Exemption, Settle};
use super::transition::Transition;
use crate::blob;
use crate::clock::Millis;
use crate::evidence::receipt::Outcome;
use crate::evidence::ruling::Verdict;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Settlement {
    pub reason: Reason,
    pub spent: u64,
    pub written_off: u64,
    /// The work stands and was paid for, as against a fee for work that was undone.
    pub paid: bool,
    pub at: Millis,
}

blob::record!(Settlement {
    2: reason,
    4: spent,
    6: written_off,
    8: paid,
    10: at
});

/// Whether the work may be ordered again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Undone {
    Yes,
    /// The gate has not closed, or its close rests on a lease and the search goes on.
    NotYet,
    /// It was paid for, written off or disputed, so its effects stand or may.
    Never,
}

impl Settlement {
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
    /// The settlement that the facts call for. An `accept`, a ruling and giving up on a send are
    /// events, and close the gate as they happen.
    fn settlement_due(&self) -> Option<Settlement> {
        let phase = self.task.phase;
        let owed = self.undo.is_some();
        if owed && phase == Phase::Unsent {
            return Some(self.release_all(Reason::NeverStarted));
        }
        let pays_itself = self.terms.settle == Settle::OnCompletion
            && !self.task.is_anothers
            && self.recipe.is_none()
            && self.reader.is_none();
        if !owed && phase == Phase::Completed && pays_itself {
            return Some(self.pay(Reason::Completed, self.terms.amount));
        }
        if self.exemption_closes() {
            return Some(match phase {
                Phase::Completed => self.pay(Reason::Exempt, self.terms.amount),
                _ => self.release_all(Reason::Exempt),
            });
        }
        // A receipt that names a task ends the doubt. So if the task is still in doubt, the receipt
        // says that there never was one, and there is no task to wait for.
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
        match (
            self.terms.exemption.filter(|_| !self.is_gated()),
            self.task.phase,
        ) {
            (None, _) => false,
            (Some(Exemption::ReadOnly), Phase::Gone) => true,
            (Some(Exemption::ReadOnly), Phase::InDoubt) => owed,
            (Some(_), phase) => owed && phase.is_final(),
        }
    }

    /// Whether nothing of the work stands.
    pub fn undone(&self) -> Undone {
        match self.closing() {
            None => Undone::NotYet,
            Some(it) if it.paid || it.reason == Reason::WrittenOff || self.disputed => {
                Undone::Never
            }
            // A correction says that more was paid than the fee.
            Some(it) if self.total() > it.spent => Undone::Never,
            Some(_) if self.is_still_searched() => Undone::NotYet,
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
                && receipt.fee <= self.fee_cap()
                && !self.receipt_misses_the_work()
        })
    }

    /// The supplier says that it never saw this delegation, and yet a task ran for it. So the work
    /// is on its books under another id, and the receipt says nothing of that.
    pub(super) fn receipt_misses_the_work(&self) -> bool {
        let task = &self.task;
        let work_ran = task.is_anothers || (task.id.is_some() && task.was_seen_completed);
        work_ran && self.receipt.as_ref().is_some_and(|it| it.saw_no_work)
    }

    pub(super) fn as_ruled(&self, verdict: Verdict, amount: u64) -> Settlement {
        match verdict {
            Verdict::Undone => self.release_all(Reason::RuledUndone),
            Verdict::Keep => self.pay(Reason::RuledKept, amount),
            Verdict::WriteOff => Settlement {
                written_off: amount,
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
    /// Closes the gate if the facts call for it.
    pub(super) fn settle(&mut self) {
        self.watch_collection();
        let gate = &self.gate;
        if gate.undo.is_some() || gate.give_up_at().is_some_and(|at| at <= gate.now) {
            self.give_up_sending();
        }
        if let Some(settlement) = self.gate.settlement_due() {
            self.close(settlement);
        }
        self.settle_by_recipe();
        self.note_readiness();
        self.settle_by_reader();
        self.settle_approval();
    }

    /// The only place where a hold or a return closes. Closing is final.
    pub(super) fn close(&mut self, settlement: Settlement) {
        if self.gate.closing().is_some() {
            return;
        }
        let Settlement {
            reason,
            spent,
            written_off,
            ..
        } = settlement;
        // Why a send did not start is all that its sender will have to go on.
        if reason != Reason::NeverStarted {
            self.gate.last_error = None;
        }
        if self.gate.has_open_return() {
            return self.close_return(settlement);
        }
        self.gate.settlement = Some(settlement);
        let change = Balance {
            held: -self.gate.terms.amount.cast_signed(),
            spent: spent.cast_signed(),
            written_off: written_off.cast_signed(),
        };
        self.book(Entry::Close, change, Some(reason.to_string()));
        if let Some(released) = self.gate.released() {
            self.record(Event::Closed {
                reason,
                spent,
                written_off,
                released,
            });
        }
    }

    pub(super) fn dispute(&mut self, why: &str) {
        self.gate.disputed = true;
        self.record(Event::Disputed { why });
    }
}
