//! What completed work really cost: as it was accepted, or as it is read from the result.

use super::balance::Flag;
use super::event::Event;
use super::recipe::{Amount, MOST_ORDERS};
use super::settlement::Reason;
use super::state::Gate;
use super::task::Phase;
use super::terms::Settle;
use super::ticket::Ticket;
use super::transition::Transition;
use crate::clock::SECOND;
use crate::error::{Error, Result};
use crate::retry::{LONGEST_WAIT, Retry};
use crate::{blob, limits};

/// The user's function that reads a price from the result, for work that has no recipe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reader {
    /// It is found by name, as a recipe is.
    pub name: String,
    /// Absent until it has been read.
    pub price: Option<Amount>,
    /// The process that last tried had no reader of this name.
    pub is_missing: bool,
    pub retry: Retry,
}

blob::record!(Reader {
    2: name,
    4: price,
    6: is_missing,
    8: retry
});

impl Gate {
    /// The reader, while the work is waiting for it.
    pub(super) fn awaited_reader(&self) -> Option<&Reader> {
        let is_payable = self.task.phase == Phase::Completed
            && !self.task.is_anothers
            && self.undo.is_none()
            && self.settlement.is_none();
        self.reader
            .as_ref()
            .filter(|it| is_payable && it.price.is_none())
    }

    /// Whether the price is about to be read.
    pub fn awaits_price(&self) -> bool {
        self.awaited_reader().is_some_and(|it| !it.is_missing)
    }

    /// With no price to go by, an order costs the hold.
    pub(super) fn cost(&self, price: Amount) -> u64 {
        match price {
            Amount::Is(price) => price,
            Amount::Unstated | Amount::Unreadable => self.terms.amount,
        }
    }

    pub(super) fn is_acceptable(&self) -> bool {
        matches!(self.task.phase, Phase::Completed | Phase::Gone) || self.task.is_unreadable
    }

    /// The supplier's own names for the work.
    pub fn references(&self) -> Vec<&str> {
        let mut references: Vec<_> = self.references.iter().map(String::as_str).collect();
        for order in self.recipe.iter().flat_map(|it| &it.orders) {
            if !references.contains(&order.reference.as_str()) {
                references.push(&order.reference);
            }
        }
        references
    }
}

impl Transition {
    /// Pays `amount` for the work, else its price, else the hold. An amount above the hold needs
    /// `over`. The same again changes nothing.
    pub fn accept(&mut self, amount: Option<u64>, over: bool) -> Result<()> {
        let gate = &self.gate;
        let hold = gate.terms.amount;
        let price = amount.unwrap_or(hold);
        if let Some(paid) = gate.settlement.filter(|it| it.reason == Reason::Completed) {
            let paid = paid.spent + gate.books.overrun;
            let was_read = gate.recipe.is_some() || gate.reader.is_some();
            return match paid == price || (amount.is_none() && was_read) {
                true => Ok(()),
                false => Err(Error::not_allowed(format!(
                    "the delegation has closed as completed for {}, so it is too late to pay {}",
                    gate.describe(paid),
                    gate.describe(price)
                ))),
            };
        }
        self.check_wanted("accept it")?;
        if !gate.is_acceptable() {
            return Err(Error::not_allowed(
                "only a task that is completed or gone, or whose answer cannot be read, can be accepted",
            ));
        }
        if price > hold && !over {
            return Err(Error::invalid(format!(
                "{} is more than the hold of {}. If that is what it cost, accept it with `over`.",
                gate.describe(price),
                gate.describe(hold)
            )));
        }
        if amount.is_none() && gate.awaits_price() {
            self.gate.terms.settle = Settle::OnCompletion;
            return Ok(());
        }
        let read = (gate.reader.as_ref()).map(|it| it.price.unwrap_or(Amount::Unreadable));
        let stated = amount.map(Amount::Is).or(read).unwrap_or_default();
        self.record(Event::Accepted {
            amount: gate.cost(stated),
        });
        match amount {
            None if self.gate.recipe.is_some() => self.pay_for_orders(),
            _ => self.pay_prices(&[stated]),
        }
        Ok(())
    }

    /// Closes the gate as completed. That spends at most the hold, and any more is a charge.
    pub(super) fn pay_prices(&mut self, prices: &[Amount]) {
        let gate = &self.gate;
        let sum = prices.iter().try_fold(0_u64, |sum, price| {
            sum.checked_add(gate.cost(*price))
                .filter(|sum| *sum <= limits::INTEGER)
        });
        let total = sum.unwrap_or(gate.terms.amount);
        let spent = total.min(gate.terms.amount);
        let flags = [
            (total > spent, Flag::OverHold),
            (
                sum.is_none() || prices.contains(&Amount::Unreadable),
                Flag::PriceUnreadable,
            ),
            (prices.len() > 1, Flag::SeveralOrders),
        ];
        let flags: Vec<_> = flags.into_iter().filter(|it| it.0).map(|it| it.1).collect();
        self.close(self.gate.pay(Reason::Completed, spent));
        self.flag(&flags);
        self.gate.books.overrun = total - spent;
        self.charge(None, total - spent);
    }

    /// Pays for work whose price has been read, unless it has to be accepted.
    pub(super) fn settle_by_reader(&mut self) {
        let gate = &self.gate;
        let is_due = gate.terms.settle == Settle::OnCompletion
            && gate.task.phase == Phase::Completed
            && gate.undo.is_none()
            && gate.settlement.is_none();
        if let Some(price) = gate
            .reader
            .as_ref()
            .and_then(|it| it.price)
            .filter(|_| is_due)
        {
            self.pay_prices(&[price]);
        }
    }

    pub(super) fn hand_out_price(&mut self) {
        let gate = &mut self.gate;
        let is_due = gate
            .awaited_reader()
            .is_some_and(|it| it.retry.due_at() <= gate.now);
        if let Some(reader) = gate.reader.as_mut().filter(|_| is_due) {
            reader
                .retry
                .hand_out(&gate.terms.id, gate.now, SECOND, LONGEST_WAIT);
            self.tickets.push(Ticket::Price(reader.retry.attempts));
        }
    }

    /// This process has the reader, so the price is read afresh if another had none.
    pub fn use_reader(&mut self) {
        if let Some(reader) = self.gate.reader.as_mut().filter(|it| it.is_missing) {
            (reader.is_missing, reader.retry) = (false, Retry::default());
        }
    }

    /// Takes what the reader gave, or with nothing, that this process has no such reader.
    pub fn take_price(&mut self, price: Option<Amount>) {
        let is_awaited = self.gate.awaited_reader().is_some();
        if let Some(reader) = self.gate.reader.as_mut().filter(|_| is_awaited) {
            (reader.price, reader.is_missing) = (price, price.is_none());
            if let Some(Amount::Is(amount)) = price {
                self.record(Event::PriceRead { amount });
            }
            self.settle();
        }
    }

    /// Keeps one of the supplier's own names for the work, by which a statement is matched.
    pub fn note_reference(&mut self, reference: &str) -> Result<()> {
        limits::label("the reference", reference, limits::NAME)?;
        let references = &mut self.gate.references;
        if references.iter().all(|it| it != reference) {
            references.push(reference.to_owned());
            limits::count(
                "the delegation",
                references.len(),
                MOST_ORDERS,
                "references",
            )?;
            self.record(Event::Referenced { reference });
        }
        Ok(())
    }
}
