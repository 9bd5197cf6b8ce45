//! A delegation's own books. Every movement is an entry, and a step is saved only if its entries
//! take the balance from what it was to what it is. Nothing here saturates.

use serde::{Deserialize, Serialize};

use super::event::{Event, Stated};
use super::state::Gate;
use super::transition::Transition;
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::{blob, limits};

/// What has happened to the money besides the hold's opening and its close.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Books {
    /// How much of the amount was added after the opening.
    pub raised: u64,
    /// By how much the price that closed it was above the hold.
    pub overrun: u64,
    /// What charges, credits and corrections have added to the settlement's figures.
    pub spent_since: i64,
    pub written_off_since: i64,
    /// When the last of those was made.
    pub changed_at: Millis,
    /// How many entries there are besides the opening and the close.
    pub more_entries: u32,
    pub is_corrected: bool,
    pub flags: Vec<Flag>,
    pub flags_are_seen: bool,
}

blob::record!(Books {
    2: raised,
    4: overrun,
    6: spent_since,
    8: written_off_since,
    10: changed_at,
    12: more_entries,
    14: is_corrected,
    16: flags,
    18: flags_are_seen
});

/// Something about a payment that a person should know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    /// It cost more than its hold.
    OverHold,
    /// Its price could not be read, so it was taken to cost its hold.
    PriceUnreadable,
    /// One call or task made several orders, and all were paid for.
    SeveralOrders,
    /// No client of the gateway collected its order.
    Uncollected,
}

/// What a budget's totals have of a delegation, or a change to that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Balance {
    pub held: i64,
    pub spent: i64,
    pub written_off: i64,
}

/// What an entry in the journal is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Entry {
    Hold,
    Raise,
    Close,
    /// A price above the hold, or an order that turned up after the close.
    Charge,
    /// Evidence shows that something which was paid for is undone.
    Credit,
    Correction,
    /// A return has ended with nothing to credit.
    ReturnClosed,
    // These move nothing. They say who did what, and why.
    Approval,
    Denial,
    Revoke,
    Retry,
    Return,
    Acknowledgement,
}

/// One entry in the journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Movement {
    /// Counts the delegation's entries, from 1.
    pub entry: u32,
    pub event: Entry,
    pub held: i64,
    pub spent: i64,
    pub written_off: i64,
    pub by: Option<String>,
    pub reason: Option<String>,
}

impl Balance {
    pub(super) fn holding(amount: u64) -> Self {
        let held = amount.cast_signed();
        Self {
            held,
            ..Self::default()
        }
    }

    pub(super) fn spending(spent: i64) -> Self {
        Self {
            spent,
            ..Self::default()
        }
    }

    fn after(self, movement: &Movement) -> Option<Self> {
        Some(Self {
            held: self.held.checked_add(movement.held)?,
            spent: self.spent.checked_add(movement.spent)?,
            written_off: self.written_off.checked_add(movement.written_off)?,
        })
    }
}

impl Gate {
    pub(super) fn held(&self) -> u64 {
        self.settlement.map_or(self.terms.amount, |_| 0)
    }

    /// Absent if more went out than was held, which `check_money` refuses.
    pub(super) fn released(&self) -> Option<u64> {
        self.settlement.map_or(Some(0), |it| {
            (self.terms.amount.checked_sub(it.spent)?).checked_sub(it.written_off)
        })
    }

    /// The hold before any raise, which is what a business key compares.
    pub fn opening_amount(&self) -> u64 {
        self.terms.amount.saturating_sub(self.books.raised)
    }

    /// Absent if a total is out of range, which `check_money` refuses.
    fn checked_balance(&self) -> Option<Balance> {
        let total = |closed: Option<u64>, since| {
            let total = closed.unwrap_or(0).checked_add_signed(since)?;
            (total <= limits::INTEGER).then_some(total.cast_signed())
        };
        let (closed, books) = (self.settlement, &self.books);
        Some(Balance {
            held: self.held().cast_signed(),
            spent: total(closed.map(|it| it.spent), books.spent_since)?,
            written_off: total(closed.map(|it| it.written_off), books.written_off_since)?,
        })
    }

    /// What its entries in the journal add up to.
    pub fn balance(&self) -> Balance {
        self.checked_balance().unwrap_or_default()
    }

    /// What it has cost in all, write-offs included. A correction states this anew.
    pub fn total(&self) -> u64 {
        let balance = self.balance();
        (balance.spent + balance.written_off).cast_unsigned()
    }

    /// When the total last changed. Absent until the close.
    pub fn total_changed_at(&self) -> Option<Millis> {
        Some(self.settlement?.at.max(self.books.changed_at))
    }

    pub fn last_entry(&self) -> u32 {
        let own = 1 + u32::from(self.settlement.is_some());
        self.books.more_entries.saturating_add(own)
    }

    /// Checks that what is held, spent, written off and released makes up the amount, and that no
    /// more has been credited than was charged.
    pub(super) fn check_money(&self) -> Result<()> {
        let is_sound = self.released().is_some()
            && self.checked_balance().is_some()
            && (self.books.raised..=limits::INTEGER).contains(&self.terms.amount);
        is_sound.then_some(()).ok_or_else(|| self.money_is_wrong())
    }

    /// Checks too that `movements` take the balance from what it was `before` to what it is.
    pub(super) fn check_conserved(&self, before: Balance, movements: &[Movement]) -> Result<()> {
        self.check_money()?;
        let adds_up = movements.iter().try_fold(before, Balance::after) == Some(self.balance());
        adds_up.then_some(()).ok_or_else(|| self.money_is_wrong())
    }

    fn money_is_wrong(&self) -> Error {
        Error::corrupt(format!(
            "its money does not add up to the hold of {}",
            self.describe(self.terms.amount)
        ))
    }
}

impl Transition {
    /// Says who gave the command that this step carries out, and why, for its entries.
    pub fn on_behalf_of(&mut self, by: Option<&str>, reason: Option<&str>) -> Result<()> {
        by.map(|by| limits::label("`by`", by, limits::NAME))
            .transpose()?;
        self.by = by.map(String::from);
        self.because(reason)
    }

    pub(super) fn because(&mut self, reason: Option<&str>) -> Result<()> {
        reason.map(limits::reason).transpose()?;
        self.reason = reason.map(String::from);
        Ok(())
    }

    pub(super) fn stated(&self) -> Stated {
        let (by, reason) = (self.by.clone(), self.reason.clone());
        Stated { reason, by }
    }

    /// Makes an entry. `cause` is its reason, unless a person has given one.
    pub(super) fn book(&mut self, event: Entry, change: Balance, cause: Option<String>) {
        if !matches!(event, Entry::Hold | Entry::Close) {
            let books = &mut self.gate.books;
            books.more_entries = books.more_entries.saturating_add(1);
        }
        self.movements.push(Movement {
            entry: self.gate.last_entry(),
            event,
            held: change.held,
            spent: change.spent,
            written_off: change.written_off,
            by: self.by.clone(),
            reason: self.reason.clone().or(cause),
        });
    }

    /// Makes an entry that moves nothing, if there is a person to name in it.
    pub(super) fn book_act(&mut self, event: Entry) {
        if self.by.is_some() {
            self.book(event, Balance::default(), None);
        }
    }

    /// Moves money after the close, which stays as it was.
    pub(super) fn book_beside(&mut self, event: Entry, change: Balance, cause: Option<String>) {
        let books = &mut self.gate.books;
        // A sum that wraps is out of range, and so the step is not saved.
        books.spent_since = books.spent_since.wrapping_add(change.spent);
        books.written_off_since = books.written_off_since.wrapping_add(change.written_off);
        if change != Balance::default() {
            books.changed_at = self.gate.now;
        }
        self.book(event, change, cause);
    }

    /// Spends beside the close. No budget refuses it, since it has happened.
    pub(super) fn charge(&mut self, order: Option<&str>, amount: u64) {
        if amount > 0 {
            let cause = match order {
                Some(order) => format!("the order {order} turned up after the close"),
                None => "the price was above the hold".to_owned(),
            };
            self.book_beside(
                Entry::Charge,
                Balance::spending(amount.cast_signed()),
                Some(cause),
            );
            self.record(Event::Charged { order, amount });
        }
    }

    /// Gives back what a late order was charged at, or as much of that as still stands.
    pub(super) fn credit(&mut self, order: &str, amount: u64) {
        let amount = amount.min(self.gate.balance().spent.cast_unsigned());
        if amount > 0 {
            let cause = format!("the order {order} was read back as undone");
            self.book_beside(
                Entry::Credit,
                Balance::spending(-amount.cast_signed()),
                Some(cause),
            );
            self.record(Event::Credited { order, amount });
        }
    }

    /// Raises the flags that are not up yet. They need a person until one has seen them.
    pub fn flag(&mut self, flags: &[Flag]) {
        let books = &mut self.gate.books;
        let new: Vec<_> = (flags.iter().copied())
            .filter(|it| !books.flags.contains(it))
            .collect();
        if !new.is_empty() {
            books.flags.extend(&new);
            books.flags_are_seen = false;
            self.record(Event::Flagged { flags: &new });
        }
    }

    /// Lowers a flag that is no longer true, as when an order is collected after all.
    #[cfg(feature = "guard")]
    pub fn unflag(&mut self, flag: Flag) {
        let flags = &mut self.gate.books.flags;
        if flags.contains(&flag) {
            flags.retain(|it| *it != flag);
            self.record(Event::Unflagged { flag });
        }
    }

    /// A person has seen the flags.
    pub fn acknowledge(&mut self) -> Result<()> {
        let books = &mut self.gate.books;
        if books.flags.is_empty() {
            return Err(Error::not_allowed(
                "the delegation has no flag to acknowledge",
            ));
        }
        if !std::mem::replace(&mut books.flags_are_seen, true) {
            self.book_act(Entry::Acknowledgement);
            self.record(Event::Acknowledged(self.stated()));
        }
        Ok(())
    }
}
