//! What can still happen to work once its hold has closed: a return, and a correction.
//!
//! A return is a second obligation in the same state. It owes an undo as a revoked hold does, and
//! is closed by the same evidence under the same rules, which read [`Gate::closing`] for that. The
//! hold's own settlement stays as it was. One state has every charge and credit, so of two that race
//! only one is saved, and the other is judged again.

use super::balance::{Balance, Entry};
use super::event::Event;
use super::settlement::{Reason, Settlement};
use super::state::{Cause, Gate};
use super::transition::Transition;
use crate::clock::Millis;
use crate::error::{Error, Kind, Result};
use crate::evidence::{Correction, Jws, correction};
use crate::{blob, limits};

/// The latest return. An earlier one has closed, and is in the audit trail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Return {
    /// From 1. A ruling names it, so that one on an earlier obligation cannot close this one.
    pub number: u32,
    pub opened_at: Millis,
    pub why: String,
    pub by: Option<String>,
    /// What the work has cost: the most that can be credited. It follows a correction until the
    /// return closes.
    pub amount: u64,
    pub fee_cap: u64,
    /// Whatever of the amount is neither spent nor written off has been credited.
    pub closing: Option<Settlement>,
}

blob::record!(Return {
    2: number,
    4: opened_at,
    6: why,
    8: by,
    10: amount,
    12: fee_cap,
    14: closing
});

impl Return {
    pub fn credited(&self) -> Option<u64> {
        let closing = self.closing?;
        self.amount
            .checked_sub(closing.spent)?
            .checked_sub(closing.written_off)
    }
}

impl Gate {
    /// How the latest obligation closed: the return if there has been one, and otherwise the hold.
    /// While it is absent, something is owed or awaited.
    pub fn closing(&self) -> Option<Settlement> {
        self.returning
            .as_ref()
            .map_or(self.settlement, |it| it.closing)
    }

    pub fn has_open_return(&self) -> bool {
        self.settlement.is_some() && self.closing().is_none()
    }

    /// What the latest obligation is over.
    pub(super) fn at_stake(&self) -> u64 {
        self.returning
            .as_ref()
            .map_or(self.terms.amount, |it| it.amount)
    }

    /// The most that the supplier may keep for an undo.
    pub(super) fn fee_cap(&self) -> u64 {
        self.returning
            .as_ref()
            .map_or(self.terms.fee_cap, |it| it.fee_cap)
    }

    /// The signing input of a correction, for an oversight key given as a JWK. It names the latest
    /// entry, and is refused if there is another by the time that it is presented.
    pub fn draft_correction(
        &self,
        total: u64,
        by: &str,
        reason: &str,
        key: &str,
    ) -> Result<String> {
        self.check_correctable()?;
        let key = self.oversight_key(key)?;
        let draft = correction::Draft {
            total,
            last_entry: self.last_entry(),
            by,
            reason,
        };
        correction::draft(&draft, self.case(), &key, self.now)
    }

    /// Refuses what was decided without knowing of the latest entry.
    pub fn check_last_entry(&self, seen: u32) -> Result<()> {
        let last = self.last_entry();
        if seen == last {
            return Ok(());
        }
        Err(Kind::Changed(format!(
            "the correction follows entry {seen}, and the delegation's last is {last}, with a total \
             of {}. Nothing was corrected: look at it again.",
            self.describe(self.total())
        ))
        .into())
    }

    fn check_correctable(&self) -> Result<()> {
        let why =
            "the hold has not closed, so there is nothing to correct: accept it, or rule on it";
        self.settlement
            .map(drop)
            .ok_or_else(|| Error::not_allowed(why))
    }
}

impl Transition {
    /// Opens a return of work that was paid for. `fee_cap` is by default the hold's. While a return
    /// is open, or once one has undone the work, this changes nothing.
    pub fn take_back(&mut self, reason: &str, fee_cap: Option<u64>) -> Result<()> {
        self.because(Some(reason))?;
        let gate = &self.gate;
        match (gate.closing(), &gate.returning) {
            (Some(closing), _) if closing.paid => {}
            (Some(closing), _) if closing.reason == Reason::WrittenOff => {
                return Err(Error::not_allowed(
                    "the work was written off, so it cannot be taken back: correct its total instead",
                ));
            }
            (_, Some(_)) => return Ok(()),
            (Some(closing), None) => {
                return Err(Error::not_allowed(format!(
                    "the delegation has closed as {}, so no work was paid for to take back",
                    closing.reason
                )));
            }
            (None, None) => {
                return Err(Error::not_allowed(
                    "the work has not been paid for, so there is nothing to take back: revoke it",
                ));
            }
        }
        let amount = gate.total();
        if let Some(cap) = fee_cap.filter(|cap| *cap > amount) {
            return Err(Error::invalid(format!(
                "fee_cap is more than the work cost: {} against {}",
                gate.describe(cap),
                gate.describe(amount)
            )));
        }
        let number = gate
            .returning
            .as_ref()
            .map_or(0, |it| it.number)
            .saturating_add(1);
        let fee_cap = fee_cap.unwrap_or(gate.terms.fee_cap);
        self.gate.returning = Some(Return {
            number,
            opened_at: gate.now,
            why: limits::excerpt(reason),
            by: self.by.clone(),
            amount,
            fee_cap,
            closing: None,
        });
        self.book(Entry::Return, Balance::default(), None);
        let stated = self.stated();
        self.record(Event::ReturnOpened {
            number,
            amount,
            fee_cap,
            stated,
        });
        // An earlier undo, which a ruling ended, would give this return its old start time and make
        // it overdue at once.
        self.gate.undo = None;
        self.owe_undo(Cause::Returned);
        self.forget_backoff();
        self.settle();
        Ok(())
    }

    /// Credits whatever `closing` neither keeps nor writes off.
    pub(super) fn close_return(&mut self, closing: Settlement) {
        let Some(open) = &mut self.gate.returning else {
            return;
        };
        // A correction may have left less than the fee, and a return never charges.
        let spent = closing.spent.min(open.amount);
        let written_off = closing.written_off.min(open.amount - spent);
        let credited = open.amount - spent - written_off;
        open.closing = Some(Settlement {
            spent,
            written_off,
            ..closing
        });

        let (number, reason) = (open.number, closing.reason);
        let change = Balance {
            held: 0,
            spent: -(credited + written_off).cast_signed(),
            written_off: written_off.cast_signed(),
        };
        let entry = if credited > 0 {
            Entry::Credit
        } else {
            Entry::ReturnClosed
        };
        self.book_beside(entry, change, Some(reason.to_string()));
        self.record(Event::ReturnClosed {
            number,
            reason,
            spent,
            written_off,
            credited,
        });
        if matches!(reason, Reason::Compensated | Reason::NoCompensationRequired) {
            // What was disputed or flagged is the payment, and the evidence has now undone that.
            self.gate.disputed = false;
            self.gate.books.flags_are_seen = true;
        }
    }

    /// States what the work cost in all. That is spent, and replaces any write-off.
    pub(super) fn take_correction(&mut self, jws: &Jws) -> Result<()> {
        let gate = &self.gate;
        let correction = Correction::verify(jws, &gate.trust.oversight, gate.case())?;
        gate.check_correctable()?;
        gate.check_last_entry(correction.last_entry())?;
        let (total, was, before) = (correction.total(), gate.total(), gate.balance());
        self.on_behalf_of(Some(correction.by()), Some(correction.reason()))?;
        let change = Balance {
            held: 0,
            spent: total.cast_signed() - before.spent,
            written_off: -before.written_off,
        };
        self.book_beside(Entry::Correction, change, None);
        self.record(Event::Corrected {
            correction: correction.into_record(),
            was,
        });

        let gate = &mut self.gate;
        gate.disputed = false;
        gate.books.is_corrected = true;
        gate.books.flags_are_seen = true;
        if let Some(open) = gate.returning.as_mut().filter(|it| it.closing.is_none()) {
            open.amount = total;
        }
        if let Some(recipe) = &mut gate.recipe {
            recipe.take_credit(was.saturating_sub(total));
        }
        Ok(())
    }
}
