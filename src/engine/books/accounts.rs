//! Which accounts a hold counts against, and whether they admit it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::period::{Calendar, Span};
use crate::clock::{self, Millis};
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{BUDGETS_BY_SUPPLIER, Budget, Period};
use crate::error::{Error, Kind, Result};
use crate::evidence::KeySet;
use crate::{json, limits, money};

/// The most budgets that one hold counts against, parents included.
pub(super) const BUDGETS: usize = 16;

/// A budget, and the period in which a hold opened: empty, if the budget had none then.
pub(crate) type Account = (String, String);

/// A budget whose threshold a hold is over.
pub(crate) struct Approval {
    pub budget: String,
    /// With none, the delegation's oversight keys approve.
    pub keys: KeySet,
}

/// The accounts of a hold that opens now: the budgets that it names, those of its supplier, and
/// all their parents.
pub(crate) fn accounts(
    cx: &mut Context,
    names: &[String],
    supplier: &str,
    currency: &str,
) -> Flow<Vec<Account>> {
    let named = lineage(cx, names.to_vec());
    let of_supplier = (cx.store).all::<Budget>(Some(&BUDGETS_BY_SUPPLIER), &[supplier.into()]);
    let (named, mut of_supplier) = (named?, of_supplier?);
    // A supplier may have a budget in each currency. With none in this one, they all refuse it.
    if of_supplier.iter().any(|it| it.currency == currency) {
        of_supplier.retain(|it| it.currency == currency);
    }
    let mut budgets = lineage(cx, of_supplier.into_iter().map(|it| it.name).collect())?;
    budgets.extend(named);
    limits::count("a hold", budgets.len(), BUDGETS, "budgets")?;
    if budgets.is_empty() && cx.config.gate.as_ref().is_some_and(|it| it.require_budget) {
        let why = "this gate requires a budget, and none was named. Nothing was held or sent.";
        return Err(Error::not_allowed(why).into());
    }
    let accounts = budgets
        .into_values()
        .map(|budget| budget.account_at(cx.now));
    Ok(accounts.collect::<Result<_>>()?)
}

/// These budgets and all above them, by name.
pub(super) fn lineage(cx: &mut Context, mut names: Vec<String>) -> Flow<BTreeMap<String, Budget>> {
    let mut budgets = BTreeMap::new();
    while !names.is_empty() {
        let count = budgets.len().max(names.len());
        limits::count("a hold", count, BUDGETS, "budgets")?;
        let rows: Vec<_> = names.iter().map(|name| find(cx, name)).collect();
        let mut parents = Vec::new();
        for (name, row) in names.into_iter().zip(rows) {
            let budget = row?.ok_or_else(|| Error::invalid(missing(&name)))?;
            parents.extend(budget.parent.clone());
            budgets.insert(name, budget);
        }
        parents.retain(|parent| !budgets.contains_key(parent));
        names = parents;
    }
    Ok(budgets)
}

pub(super) fn find(cx: &mut Context, name: &str) -> Flow<Option<Budget>> {
    // No budget has such a name, and PostgreSQL would fail on a NUL.
    match name.contains(char::is_control) || name.len() > limits::NAME {
        true => Ok(None),
        false => cx.store.get(&[name.into()]),
    }
}

pub(super) fn missing(name: &str) -> String {
    let name = limits::excerpt(name);
    format!("there is no budget {name:?}: set it first")
}

/// Whether the accounts would let a hold grow by `increase` to `total`, and whose approval that
/// needs. It writes nothing: [`super::book`] decides again, and makes the commit depend on it.
pub(crate) fn admit(
    cx: &mut Context,
    accounts: &[Account],
    currency: &str,
    total: u64,
    increase: u64,
) -> Flow<Vec<Approval>> {
    let balances = Balance::of_all(cx, accounts)?;
    admit_all(&balances, currency, total, increase, cx.now)?;
    let budgets = balances.into_iter().map(|balance| balance.budget);
    let over = budgets.filter(|budget| budget.approval_over.is_some_and(|it| total > it));
    let approvals = over.map(|budget| {
        Ok(Approval {
            keys: budget.keys()?,
            budget: budget.name,
        })
    });
    Ok(approvals.collect::<Result<_>>()?)
}

/// The keys that approve for a budget now, so that an approver who is removed cannot sign. With
/// none, the delegation's oversight keys do.
pub(crate) fn approvers(cx: &mut Context, budget: &str) -> Flow<KeySet> {
    Ok(find(cx, budget)?.ok_or_else(|| altered(budget))?.keys()?)
}

/// Of several that refuse, it names one that is frozen, or else the one with the least left.
pub(super) fn admit_all(
    balances: &[Balance],
    currency: &str,
    total: u64,
    increase: u64,
    now: Millis,
) -> Result<()> {
    let mut balances: Vec<_> = balances.iter().collect();
    balances.sort_by_key(|it| {
        (
            it.budget.currency == currency,
            !it.budget.frozen,
            it.available(),
        )
    });
    (balances.into_iter()).try_for_each(|it| it.admit(currency, total, increase, now))
}

/// Asks for the rows that [`super::book`] will need, beside other reads.
pub(crate) fn prefetch(cx: &mut Context, accounts: &[Account]) {
    for (name, period) in accounts {
        cx.store.prefetch::<Budget>(&[name.into()]);
        if !period.is_empty() {
            cx.store.prefetch::<Period>(&[name.into(), period.into()]);
        }
    }
}

/// An account, as it was read.
pub(super) struct Balance {
    pub budget: Budget,
    /// Zero if nothing has been booked to it yet.
    pub period: Option<Period>,
    pub period_is_stored: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cause {
    Limit,
    PerCall,
    Frozen,
}

/// The `detail` of `budget_exceeded`.
#[derive(Serialize)]
struct Refusal<'a> {
    budget: &'a str,
    cause: Cause,
    available: u64,
    limit: u64,
    currency: &'a str,
    period: Option<&'a str>,
    resets_at: Option<Millis>,
}

impl Balance {
    pub fn of_all(cx: &mut Context, accounts: &[Account]) -> Flow<Vec<Self>> {
        let asked = accounts.iter().map(|(name, period)| {
            let (budget, stored) = (find(cx, name), stored_period(cx, name, period));
            let budget = budget?.ok_or_else(|| altered(name))?;
            Ok(Self::new(budget, period, stored?))
        });
        Vec::from_iter(asked).into_iter().collect()
    }

    /// The account that a hold which opened now would count against.
    pub fn current(cx: &mut Context, budget: Budget) -> Flow<Self> {
        let (name, period) = budget.account_at(cx.now)?;
        let stored = stored_period(cx, &name, &period)?;
        Ok(Self::new(budget, &period, stored))
    }

    fn new(budget: Budget, period: &str, stored: Option<Period>) -> Self {
        let empty = (!period.is_empty()).then(|| Period {
            budget: budget.name.clone(),
            period: period.to_owned(),
            held: 0,
            spent: 0,
            written_off: 0,
        });
        Self {
            budget,
            period_is_stored: stored.is_some(),
            period: stored.or(empty),
        }
    }

    /// The period that the limit applies to. If the budget has gained or lost its periods since the
    /// hold opened, there is none, and the limit applies to all time.
    pub fn limited_period(&self) -> Option<&Period> {
        (self.period.as_ref()).filter(|_| self.budget.period.is_some())
    }

    /// What is held, spent and written off against the limit.
    pub fn totals(&self) -> [u64; 3] {
        (self.limited_period()).map_or_else(|| self.budget.totals(), Period::totals)
    }

    pub fn used(&self) -> u64 {
        sum(self.totals())
    }

    pub fn available(&self) -> u64 {
        self.budget.limit_amount.saturating_sub(self.used())
    }

    /// When the limit starts afresh, if this is the current period.
    pub fn resets_at(&self, now: Millis) -> Option<Millis> {
        let current = self.budget.span_at(now).ok()??;
        (current.name == self.limited_period()?.period).then_some(current.times.end)
    }

    /// As in ` for 2026-12`.
    pub fn in_period(&self) -> String {
        (self.limited_period()).map_or_else(String::new, |it| format!(" for {}", it.period))
    }

    fn admit(&self, currency: &str, total: u64, increase: u64, now: Millis) -> Result<()> {
        let (budget, name) = (&self.budget, &self.budget.name);
        let text = |minor_units| money::describe(minor_units, currency);
        if budget.currency != currency {
            let (own, asked) = (money::code(&budget.currency), text(total));
            let why = format!("the budget {name:?} is in {own}: {asked} is not");
            return Err(Error::invalid(why));
        }
        let fits = self.used().saturating_add(increase) <= budget.limit_amount;
        if fits && !budget.frozen && budget.per_call.is_none_or(|cap| total <= cap) {
            let ever = sum(budget.totals()).saturating_add(increase);
            return limits::integer("the budget's total over all periods", ever).map(drop);
        }
        let (asked, outcome) = match total == increase {
            true => (text(total), "Nothing was held or sent."),
            false => (format!("{} more", text(increase)), "The hold is as it was."),
        };
        let (available, limit) = (text(self.available()), text(budget.limit_amount));
        let left = format!("{available} left of {limit}{}", self.in_period());
        let (cause, why) = match budget.per_call {
            _ if budget.frozen => (Cause::Frozen, format!("is frozen, with {left}")),
            Some(cap) if total > cap => (
                Cause::PerCall,
                format!(
                    "allows at most {} for one call, and this is {}. It has {left}",
                    text(cap),
                    text(total)
                ),
            ),
            _ => {
                let resets = self.resets_at(now).and_then(clock::format);
                let resets = resets.map(|at| format!(". It starts afresh at {at}"));
                let resets = resets.unwrap_or_default();
                let why = format!("has {left}, which does not cover {asked}{resets}");
                (Cause::Limit, why)
            }
        };
        Err(self.refusal(cause, format!("the budget {name:?} {why}. {outcome}"), now))
    }

    pub fn refusal(&self, cause: Cause, message: String, now: Millis) -> Error {
        let detail = json::write(&Refusal {
            budget: &self.budget.name,
            cause,
            available: self.available(),
            limit: self.budget.limit_amount,
            currency: &self.budget.currency,
            period: self.limited_period().map(|it| it.period.as_str()),
            resets_at: self.resets_at(now),
        });
        Kind::BudgetExceeded { message, detail }.into()
    }
}

fn stored_period(cx: &mut Context, budget: &str, period: &str) -> Flow<Option<Period>> {
    match period {
        "" => Ok(None),
        _ => cx.store.get(&[budget.into(), period.into()]),
    }
}

/// Totals that only damage could make overflow admit nothing.
fn sum(totals: [u64; 3]) -> u64 {
    totals.into_iter().fold(0, u64::saturating_add)
}

pub(super) fn altered(name: &str) -> Error {
    Error::corrupt(format!("the budget {name:?} is gone or altered"))
}

impl Budget {
    pub(crate) fn totals(&self) -> [u64; 3] {
        [self.held, self.spent, self.written_off]
    }

    pub(super) fn keys(&self) -> Result<KeySet> {
        let keys = self.approval_keys.as_deref();
        keys.map_or_else(
            || Ok(KeySet::default()),
            |it| KeySet::parse("the approval keys", it),
        )
    }

    fn span_at(&self, now: Millis) -> Result<Option<Span>> {
        let calendar = self.period.as_deref().map(Calendar::parse).transpose()?;
        calendar.map(|calendar| calendar.at(now)).transpose()
    }

    fn account_at(&self, now: Millis) -> Result<Account> {
        let period = self.span_at(now)?.map(|span| span.name);
        Ok((self.name.clone(), period.unwrap_or_default()))
    }
}

impl Period {
    pub(crate) fn totals(&self) -> [u64; 3] {
        [self.held, self.spent, self.written_off]
    }
}
