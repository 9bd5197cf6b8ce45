//! Booking what a step moved: an entry for each movement, and their sum to each account.

use super::accounts::{Balance, admit_all, altered};
use super::tags;
use crate::engine::context::{Context, Flow};
use crate::engine::store::Bound;
use crate::engine::store::tables::{Delegation, JournalEntry, Period};
use crate::error::{Error, Result};
use crate::gate::{Gate, Movement};

const TOTALS: [&str; 3] = ["held", "spent", "written_off"];
/// The audit trail has the whole of a longer reason.
const REASON_CHARS: usize = 1000;

/// Books the movements that took a delegation from `before` to `row`. If they hold more, every
/// account has to admit that, now and again as it commits. If it fails, it has written nothing.
pub(crate) fn book(
    cx: &mut Context,
    before: Option<&Delegation>,
    row: &Delegation,
    movements: &[Movement],
) -> Flow<()> {
    let moved = conserved(before, row, movements)?;
    if movements.is_empty() {
        return Ok(());
    }
    // A hold of nothing is admitted too, since its price may turn out to be more.
    let raises = (movements.iter()).filter(|it| it.held > 0 || before.is_none() && it.held == 0);
    let increase = raises.map(|it| it.held.unsigned_abs()).reduce(|a, b| a + b);
    if increase.is_some() || moved != [0; 3] {
        let balances = Balance::of_all(cx, &tags::accounts_in(&row.tags))?;
        if let Some(increase) = increase {
            let total = before.map_or(0, |it| it.held) + increase;
            admit_all(&balances, &row.currency, total, increase, cx.now)?;
        }
        if let Some(unsound) = balances
            .iter()
            .find(|it| !it.can_take(&row.currency, moved))
        {
            // Reads are no snapshot. If a racer has booked this already, the save will conflict.
            return match before.map(|it| cx.store.has_changed(it)).transpose()? {
                Some(true) => Ok(()),
                _ => Err(altered(&unsound.budget.name).into()),
            };
        }
        for balance in &balances {
            // What has happened is booked even past the limit, after which nothing new is admitted.
            let most_used = increase.map(|increase| balance.budget.limit_amount - increase);
            let (over_all_time, in_period) = balance.bounds(most_used);
            (cx.store).add(&balance.budget, &increments(moved), over_all_time);
            balance.add_to_period(cx, moved, in_period);
        }
    }
    for (number, movement) in movements.iter().enumerate() {
        cx.store.append(JournalEntry {
            id: format!("delegation:{}:{:08}:{number:02}", row.id, row.version),
            at: cx.now,
            event: movement.event.to_string(),
            delegation: Some(row.id.clone()),
            number: Some(movement.entry.into()),
            supplier: Some(row.supplier.clone()),
            tags: tags::of_entry(&row.tags),
            currency: row.currency.clone(),
            held: movement.held,
            spent: movement.spent,
            written_off: movement.written_off,
            limit_amount: None,
            terms: None,
            made_by: movement.by.as_deref().map(storable),
            reason: movement.reason.as_deref().map(storable),
        });
    }
    Ok(())
}

/// Words that any store takes, so that they cannot block a close. PostgreSQL refuses a NUL.
pub(super) fn storable(words: &str) -> String {
    (words.chars().filter(|c| *c != '\0').take(REASON_CHARS)).collect()
}

/// The sum of the movements, which has to be what the row has changed by.
fn conserved(
    before: Option<&Delegation>,
    row: &Delegation,
    movements: &[Movement],
) -> Result<[i64; 3]> {
    let plus = |[a, b, c]: [i64; 3], it: &Movement| {
        let (held, spent) = (a.checked_add(it.held)?, b.checked_add(it.spent)?);
        Some([held, spent, c.checked_add(it.written_off)?])
    };
    let start = before.map_or([0; 3], Delegation::totals);
    let is_conserved = movements.iter().try_fold(start, plus) == Some(row.totals());
    let moved = movements.iter().try_fold([0; 3], plus);
    moved.filter(|_| is_conserved).ok_or_else(|| {
        let id = &row.id;
        Error::corrupt(format!(
            "the totals of delegation {id:?} are altered: its movements do not add up to them"
        ))
    })
}

fn increments(moved: [i64; 3]) -> Vec<(&'static str, i64)> {
    TOTALS.into_iter().zip(moved).collect()
}

impl Balance {
    fn can_take(&self, currency: &str, moved: [i64; 3]) -> bool {
        let totals = self.period.iter().map(Period::totals);
        let mut totals = totals.chain([self.budget.totals()]).flatten();
        self.budget.currency == currency
            && (totals.by_ref().zip(moved.into_iter().cycle()))
                .all(|(total, by)| total.checked_add_signed(by).is_some())
    }

    /// Puts a bound on the budget's own row or on its period's, whichever the limit applies to.
    pub(super) fn bounds(&self, most_used: Option<u64>) -> (Option<Bound>, Option<Bound>) {
        let bound: Option<Bound> = most_used.map(|most| (&TOTALS[..], most.cast_signed()));
        match self.limited_period() {
            Some(_) => (None, bound),
            None => (bound, None),
        }
    }

    /// Of two first holds of a period, one inserts its row, and the other conflicts and then adds.
    pub(super) fn add_to_period(&self, cx: &mut Context, moved: [i64; 3], bound: Option<Bound>) {
        let Some(period) = &self.period else { return };
        if self.period_is_stored {
            return cx.store.add(period, &increments(moved), bound);
        }
        let [held, spent, written_off] = moved.map(i64::unsigned_abs);
        cx.store.insert(Period {
            held,
            spent,
            written_off,
            ..period.clone()
        });
    }
}

/// The money in question, if the delegation needs a person: its hold, the raise that it awaits, or
/// all that it has cost.
pub(crate) fn at_risk(gate: &Gate, row: &Delegation) -> Option<u64> {
    let cost = row.totals().into_iter().fold(0, i64::saturating_add);
    let asked = gate.awaited_approval().map_or(0, |it| it.amount);
    (!gate.needs().is_empty()).then(|| row.amount.max(asked).max(cost.unsigned_abs()))
}

impl Delegation {
    /// What it has held, spent and written off, with all that was charged and credited since.
    pub(crate) fn totals(&self) -> [i64; 3] {
        let spent = self.spent.cast_signed().saturating_add(self.charged);
        let written_off = (self.written_off.cast_signed()).saturating_add(self.written_off_since);
        [self.held.cast_signed(), spent, written_off]
    }
}

impl JournalEntry {
    pub(crate) fn totals(&self) -> [i64; 3] {
        [self.held, self.spent, self.written_off]
    }
}
