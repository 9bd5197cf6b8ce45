//! Setting, freezing and reading budgets. Each change is an entry in the journal.

use super::accounts::{self, BUDGETS, Balance, Cause, find, missing};
use super::booking::storable;
use super::period::Calendar;
use super::{Budget, BudgetTerms, PeriodTotals, SetBudget, Term, tags, units};
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{self, JournalEntry};
use crate::error::{Error, Result};
use crate::evidence::KeySet;
use crate::{json, limits, money};

/// Who changes a budget, and why.
pub(crate) struct Author<'a> {
    pub by: Option<&'a str>,
    pub reason: Option<&'a str>,
}

pub(crate) fn set(cx: &mut Context, change: &SetBudget) -> Flow<Budget> {
    limits::label("the budget's name", &change.name, limits::NAME)?;
    let author = Author {
        by: change.by.as_deref(),
        reason: change.reason.as_deref(),
    };
    author.check()?;
    let before = find(cx, &change.name)?;
    let mut after = changed(cx, before.as_ref(), change)?;
    // Programs set their budgets each time that they start, and a charge may have passed the limit.
    if before.as_ref() == Some(&after) {
        return figures(cx, after);
    }
    after.version += 1;
    if before.as_ref().is_none_or(|it| it.parent != after.parent) {
        adopt(cx, &after)?;
    }
    let balance = Balance::current(cx, after.clone())?;
    match &before {
        None => cx.store.insert(after.clone()),
        Some(before) => {
            let is_tighter =
                after.limit_amount < before.limit_amount || after.period != before.period;
            let most_used = (is_tighter && !change.force).then_some(after.limit_amount);
            if most_used.is_some_and(|most| balance.used() > most) {
                return Err(overused(&balance, cx).into());
            }
            // The totals may move after they were read, and must still fit.
            let (over_all_time, in_period) = balance.bounds(most_used);
            cx.store.update_within(before, after.clone(), over_all_time);
            if in_period.is_some() {
                balance.add_to_period(cx, [0; 3], in_period);
            }
        }
    }
    record(cx, &after, "budget", &author)?;
    Ok(balance.figures(cx)?)
}

pub(crate) fn freeze(cx: &mut Context, name: &str, frozen: bool, author: &Author) -> Flow<Budget> {
    author.check()?;
    let before = existing(cx, name)?;
    let mut after = before.clone();
    if before.frozen != frozen {
        (after.frozen, after.version) = (frozen, before.version + 1);
        cx.store.update(&before, after.clone());
        let event = if frozen { "freeze" } else { "unfreeze" };
        record(cx, &after, event, author)?;
    }
    figures(cx, after)
}

pub(crate) fn show(cx: &mut Context, name: &str) -> Flow<Budget> {
    let budget = existing(cx, name)?;
    figures(cx, budget)
}

pub(crate) fn all(cx: &mut Context) -> Flow<Vec<Budget>> {
    let rows = cx.store.all(None, &[])?.into_iter();
    let asked = Vec::from_iter(rows.map(|row| figures(cx, row)));
    asked.into_iter().collect()
}

/// The budget's currency, and its periods in order of name.
pub(crate) fn periods(cx: &mut Context, name: &str) -> Flow<(String, Vec<PeriodTotals>)> {
    let budget = existing(cx, name)?;
    let rows = cx.store.all::<tables::Period>(None, &[name.into()])?;
    let periods = rows.into_iter().map(|row| PeriodTotals {
        period: row.period,
        held: row.held,
        spent: row.spent,
        written_off: row.written_off,
    });
    Ok((budget.currency, periods.collect()))
}

pub(crate) fn existing(cx: &mut Context, name: &str) -> Flow<tables::Budget> {
    Ok(find(cx, name)?.ok_or_else(|| Error::not_found(missing(name)))?)
}

fn figures(cx: &mut Context, budget: tables::Budget) -> Flow<Budget> {
    Ok(Balance::current(cx, budget)?.figures(cx)?)
}

/// The row with the change made, and its `version` as it was.
fn changed(
    cx: &mut Context,
    before: Option<&tables::Budget>,
    change: &SetBudget,
) -> Flow<tables::Budget> {
    let name = &change.name;
    let mut amount =
        |text: &Option<String>| text.as_ref().map(|it| units::amount(cx, it)).transpose();
    let amounts = [&change.limit, &change.per_call, &change.approval_over].map(&mut amount);
    let amounts = amounts.into_iter().collect::<Flow<Vec<_>>>()?;
    let mut row = match (before, amounts.first()) {
        (Some(before), _) => before.clone(),
        (None, Some(Some(limit))) => tables::Budget::new(name, &limit.currency),
        (None, _) => {
            let why = format!("there is no budget {name:?}: give a limit to set it");
            return Err(Error::invalid(why).into());
        }
    };
    if let Some(other) = amounts
        .iter()
        .flatten()
        .find(|it| it.currency != row.currency)
    {
        let (own, other) = (money::code(&row.currency), money::code(&other.currency));
        return Err(Error::invalid(format!("the budget {name:?} is in {own}, not {other}")).into());
    }
    let amount = |at: usize| Some(amounts.get(at)?.as_ref()?.minor_units);
    let period = change.period.as_deref().map(Calendar::parse).transpose()?;
    let supplier = change.supplier.as_deref().map(str::trim);
    (supplier.map(|it| limits::label("the supplier", it, limits::TEXT))).transpose()?;
    let keys = change
        .approval_keys
        .as_deref()
        .map(approval_keys)
        .transpose()?;

    row.limit_amount = amount(0).unwrap_or(row.limit_amount);
    change.put(Term::PerCall, &mut row.per_call, amount(1))?;
    change.put(Term::ApprovalOver, &mut row.approval_over, amount(2))?;
    change.put(Term::Parent, &mut row.parent, change.parent.clone())?;
    change.put(
        Term::Period,
        &mut row.period,
        period.map(|it| it.to_string()),
    )?;
    change.put(
        Term::Supplier,
        &mut row.supplier,
        supplier.map(String::from),
    )?;
    change.put(Term::ApprovalKeys, &mut row.approval_keys, keys)?;
    Ok(row)
}

impl SetBudget {
    fn put<T>(&self, term: Term, column: &mut Option<T>, given: Option<T>) -> Result<()> {
        match (given, self.clear.contains(&term)) {
            (Some(_), true) => {
                let term = json::write(&term);
                return Err(Error::invalid(format!("{term} is both given and cleared")));
            }
            (None, false) => {}
            (given, _) => *column = given,
        }
        Ok(())
    }
}

/// As they are stored: public members only, and always spelled the same.
fn approval_keys(text: &str) -> Result<String> {
    let keys = KeySet::parse("the approval keys", text)?;
    if keys.is_empty() {
        return Err(Error::invalid("the approval keys: there is no key in them"));
    }
    Ok(json::write(&keys.jwks()))
}

/// Checks a new parent. The commit depends on the terms of all above it, so that two changes at
/// once cannot make a loop.
fn adopt(cx: &mut Context, child: &tables::Budget) -> Flow<()> {
    let (name, Some(parent)) = (&child.name, &child.parent) else {
        return Ok(());
    };
    let refusal = |why: &str| {
        let why = format!("the budget {parent:?} cannot be the parent of {name:?}: {why}");
        Err(Error::invalid(why).into())
    };
    if parent == name {
        return refusal("that would make a loop");
    }
    let above = accounts::lineage(cx, vec![parent.clone()])?;
    if above.contains_key(name) {
        return refusal("that would make a loop");
    }
    if above.values().any(|it| it.currency != child.currency) {
        return refusal("they are in different currencies, and nothing converts between them");
    }
    limits::count("a hold", above.len() + 1, BUDGETS, "budgets")?;
    (above.values()).for_each(|budget| cx.store.add(budget, &[], None));
    Ok(())
}

fn overused(balance: &Balance, cx: &Context) -> Error {
    let budget = &balance.budget;
    let text = |minor_units| money::describe(minor_units, &budget.currency);
    let [held, spent, written_off] = balance.totals().map(text);
    let message = format!(
        "the budget {:?} already uses {}{}, which is more than {}: {held} is held, {spent} spent \
         and {written_off} written off. To set it anyway, force it.",
        budget.name,
        text(balance.used()),
        balance.in_period(),
        text(budget.limit_amount),
    );
    balance.refusal(Cause::Limit, message, cx.now)
}

fn record(cx: &mut Context, budget: &tables::Budget, event: &str, author: &Author) -> Result<()> {
    cx.store.append(JournalEntry {
        id: budget.entry_id(),
        at: cx.now,
        event: event.to_owned(),
        delegation: None,
        number: None,
        supplier: None,
        tags: tags::budget(&budget.name),
        currency: budget.currency.clone(),
        held: 0,
        spent: 0,
        written_off: 0,
        limit_amount: Some(budget.limit_amount),
        terms: Some(json::write(&budget.terms()?)),
        made_by: author.by.map(storable),
        reason: author.reason.map(storable),
    });
    Ok(())
}

impl Author<'_> {
    fn check(&self) -> Result<()> {
        (self.by).map_or(Ok(()), |by| limits::label("`by`", by, limits::NAME))?;
        self.reason.map_or(Ok(()), limits::reason)
    }
}

impl tables::Budget {
    fn new(name: &str, currency: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: 0,
            currency: currency.to_owned(),
            limit_amount: 0,
            held: 0,
            spent: 0,
            written_off: 0,
            parent: None,
            period: None,
            per_call: None,
            supplier: None,
            approval_over: None,
            approval_keys: None,
            frozen: false,
        }
    }

    /// The id of the entry that gave it these terms.
    pub(crate) fn entry_id(&self) -> String {
        format!("budget:{}:{:08}", self.name, self.version)
    }

    pub(crate) fn terms(&self) -> Result<BudgetTerms> {
        Ok(BudgetTerms {
            parent: self.parent.clone(),
            period: self.period.clone(),
            per_call: self.per_call,
            supplier: self.supplier.clone(),
            approval_over: self.approval_over,
            approval_keys: self.keys()?.kids().into_iter().map(String::from).collect(),
            frozen: self.frozen,
        })
    }
}

impl Balance {
    fn figures(&self, cx: &Context) -> Result<Budget> {
        let [held, spent, written_off] = self.totals();
        Ok(Budget {
            name: self.budget.name.clone(),
            currency: self.budget.currency.clone(),
            limit: self.budget.limit_amount,
            held,
            spent,
            written_off,
            available: self.available(),
            terms: self.budget.terms()?,
            current_period: self.limited_period().map(|it| it.period.clone()),
            resets_at: self.resets_at(cx.now),
        })
    }
}
