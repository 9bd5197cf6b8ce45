//! Budgets and the journal. Totals move here and nowhere else, in the transaction of the step that
//! moves them, and each movement leaves an entry.

use super::Reply;
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::{Budget, Delegation, JournalEntry};
use crate::error::{Error, Kind, Result};
use crate::wit::gate::BudgetDelta;
use crate::wit::money::Amount;
use crate::{limits, money};

pub(super) fn set(cx: &mut Context, name: String, limit: &str) -> Flow {
    limits::label("the budget's name", &name, limits::NAME)?;
    let limit = money::parse(limit)?;
    let before = read_for(cx, Some(&name))?;
    let after = match &before {
        // Programs set their budgets each time that they start, and a charge may have passed the limit.
        Some(same)
            if (same.limit_amount, &same.currency) == (limit.minor_units, &limit.currency) =>
        {
            return reply(same);
        }
        Some(before) => before.with_limit(&limit)?,
        None => Budget {
            name,
            version: 1,
            currency: limit.currency,
            limit_amount: limit.minor_units,
            held: 0,
            spent: 0,
            written_off: 0,
        },
    };
    match &before {
        // The totals may have moved since they were read, and must still fit.
        Some(before) => {
            let raise = after.limit_amount.cast_signed() - before.limit_amount.cast_signed();
            let bound = Some((TOTALS, after.limit_amount.cast_signed()));
            (cx.store).add(before, &[("version", 1), ("limit_amount", raise)], bound);
        }
        None => cx.store.insert(after.clone()),
    }
    cx.store.append(JournalEntry {
        id: format!("budget:{}:{}", after.name, after.version),
        at: cx.now,
        event: "limit".to_owned(),
        delegation: None,
        budget: Some(after.name.clone()),
        currency: after.currency.clone(),
        held: 0,
        spent: 0,
        written_off: 0,
        limit_amount: Some(after.limit_amount),
    });
    reply(&after)
}

const TOTALS: &[&str] = &["held", "spent", "written_off"];

pub(super) fn show(cx: &mut Context, name: &str) -> Flow {
    let budget = read_for(cx, Some(name))?;
    reply(&budget.ok_or_else(|| Error::not_found(missing(name)))?)
}

fn reply(budget: &Budget) -> Flow {
    Ok(Then::reply(Reply::Budget(budget.figures()?)))
}

fn missing(name: &str) -> String {
    format!("there is no budget {name:?}: set it first")
}

pub(super) fn read_for(cx: &mut Context, name: Option<&str>) -> Flow<Option<Budget>> {
    name.map_or(Ok(None), |name| cx.store.get(&[name.into()]))
}

/// Books what a step moved. A delegation's first save is refused unless its budget covers it.
pub(super) fn book(
    cx: &mut Context,
    before: Option<&Delegation>,
    row: &Delegation,
    moved: &BudgetDelta,
) -> Flow<()> {
    let (held, spent, written_off) = (
        moved.held,
        moved.spent.cast_signed(),
        moved.written_off.cast_signed(),
    );
    let charged = row.charged.cast_signed() - before.map_or(0, |it| it.charged.cast_signed());
    let entry = |suffix: &str, event: &str, [held, spent, written_off]: [i64; 3]| JournalEntry {
        id: format!("delegation:{}:{}{suffix}", row.id, row.version),
        at: cx.now,
        event: event.to_owned(),
        delegation: Some(row.id.clone()),
        budget: row.budget.clone(),
        currency: row.currency.clone(),
        held,
        spent,
        written_off,
        limit_amount: None,
    };
    let mut entries = Vec::new();
    if before.is_none() || (held, spent, written_off) != (0, 0, 0) {
        let event = if before.is_none() { "hold" } else { "close" };
        entries.push(entry("", event, [held, spent, written_off]));
    }
    if charged != 0 {
        let event = if charged > 0 { "charge" } else { "credit" };
        entries.push(entry(":beside", event, [0, charged, 0]));
    }
    if let Some(name) = row.budget.as_deref().filter(|_| !entries.is_empty()) {
        let increments = [
            ("held", held),
            ("spent", spent + charged),
            ("written_off", written_off),
        ];
        let stays_sound = |budget: &Budget| {
            budget.currency == row.currency
                && budget.held.checked_add_signed(held).is_some()
                && budget.spent.checked_add_signed(spent + charged).is_some()
        };
        match read_for(cx, Some(name))? {
            Some(budget) if before.is_none() => {
                let most_used = budget.admit(row.amount, &row.currency)?;
                cx.store.add(
                    &budget,
                    &increments,
                    Some((TOTALS, most_used.cast_signed())),
                );
            }
            None if before.is_none() => return Err(Error::invalid(missing(name)).into()),
            // What has happened is booked even past the limit, after which nothing new is admitted.
            Some(budget) if stays_sound(&budget) => cx.store.add(&budget, &increments, None),
            _ => {
                return Err(
                    Error::corrupt(format!("the budget {name:?} is gone or altered")).into(),
                );
            }
        }
    }
    entries.into_iter().for_each(|it| cx.store.append(it));
    Ok(())
}

impl Budget {
    fn used(&self) -> Result<u64> {
        let used = self.held.checked_add(self.spent);
        let used = used.and_then(|used| used.checked_add(self.written_off));
        used.ok_or_else(|| {
            Error::corrupt(format!("the totals of the budget {:?} overflow", self.name))
        })
    }

    fn available(&self) -> Result<u64> {
        Ok(self.limit_amount - self.used()?.min(self.limit_amount))
    }

    /// Gives the most that the budget may have used for this hold still to fit.
    fn admit(&self, hold: u64, currency: &str) -> Result<u64> {
        let name = &self.name;
        let asked = format(hold, currency)?;
        if self.currency != currency {
            let own = &self.currency;
            return Err(Error::invalid(format!(
                "the budget {name:?} is in {own}: {asked} is not"
            )));
        }
        match self.limit_amount.checked_sub(hold) {
            Some(most_used) if self.used()? <= most_used => Ok(most_used),
            _ => Err(Kind::BudgetExceeded(format!(
                "the budget {name:?} has {} left of {}, which does not cover {asked}. Nothing was held or sent.",
                format(self.available()?, currency)?,
                format(self.limit_amount, currency)?,
            ))
            .into()),
        }
    }

    fn with_limit(&self, limit: &Amount) -> Result<Self> {
        let (name, currency) = (&self.name, &self.currency);
        if *currency != limit.currency {
            let other = &limit.currency;
            return Err(Error::invalid(format!(
                "the budget {name:?} is in {currency}, not {other}"
            )));
        }
        if self.used()? > limit.minor_units {
            return Err(Kind::BudgetExceeded(format!(
                "the budget {name:?} already uses {}, which is more than {}: {} is held, {} spent and {} written off",
                format(self.used()?, currency)?,
                money::format(limit)?,
                format(self.held, currency)?,
                format(self.spent, currency)?,
                format(self.written_off, currency)?,
            ))
            .into());
        }
        Ok(Self {
            version: self.version + 1,
            limit_amount: limit.minor_units,
            ..self.clone()
        })
    }

    pub(crate) fn figures(&self) -> Result<super::Budget> {
        Ok(super::Budget {
            name: self.name.clone(),
            currency: self.currency.clone(),
            limit: self.limit_amount,
            held: self.held,
            spent: self.spent,
            written_off: self.written_off,
            available: self.available()?,
        })
    }
}

fn format(minor_units: u64, currency: &str) -> Result<String> {
    let currency = currency.to_owned();
    money::format(&Amount {
        minor_units,
        currency,
    })
}

/// Reads an amount that has to be in the currency of a hold.
pub(crate) fn minor_units(text: &str, currency: &str) -> Result<u64> {
    let amount = money::parse(text)?;
    if amount.currency != currency {
        return Err(Error::invalid(format!(
            "{} is not in {currency}, the currency of the hold",
            money::format(&amount)?
        )));
    }
    Ok(amount.minor_units)
}
