//! Reading the journal, a page at a time, through the index of the query's narrowest part.

use super::period::Span;
use super::{Entry, EntryBudget, JournalQuery, Movements, budgets, tags};
use crate::clock::{self, Millis};
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{
    JOURNAL_BY_DELEGATION, JOURNAL_BY_TAG, JOURNAL_BY_TIME, JournalEntry, Period,
};
use crate::engine::store::{Filter, Page, Scan, column};
use crate::error::{Error, Result};
use crate::json;
use crate::limits;

const MOST_STEPS: u64 = 1000;
const MOVEMENTS: &str = "SELECT at / CAST(? AS BIGINT) AS step, CAST(SUM(held) AS BIGINT) AS held, \
        CAST(SUM(spent) AS BIGINT) AS spent, CAST(SUM(written_off) AS BIGINT) AS written_off \
    FROM holdback_journal_tags JOIN holdback_journal USING (at, id) \
    WHERE tag = ? AND at >= ? AND at < ? GROUP BY 1 ORDER BY 1";

/// `scan` says which page, and in which direction.
pub(crate) fn page(cx: &mut Context, query: &JournalQuery, mut scan: Scan) -> Flow<Page<Entry>> {
    let time = |what, at: Option<Millis>| at.map(|at| clock::checked(what, at)).transpose();
    (scan.from, scan.until) = (time("since", query.since)?, time("until", query.until)?);
    let mut wanted = Vec::new();
    wanted.extend(typed(&query.label)?.map(tags::label).transpose()?);
    wanted.extend(typed(&query.actor)?.map(tags::actor));

    let budget = (query.budget.as_deref().map(|it| budgets::existing(cx, it))).transpose()?;
    let span = query.period.as_deref().map(Span::named).transpose()?;
    let booked = match (&budget, &span) {
        (Some(budget), Some(span)) => {
            (cx.store).get::<Period>(&[(&budget.name).into(), (&span.name).into()])?
        }
        _ => None,
    };
    match booked {
        Some(it) => wanted.push(tags::period(&it.budget, &it.period)),
        None => {
            wanted.extend(budget.map(|it| tags::budget(&it.name)));
            if let Some(Span { times, .. }) = span {
                scan.from = scan.from.max(Some(times.start));
                scan.until = Some(scan.until.map_or(times.end, |it| it.min(times.end)));
            }
        }
    }

    let mut wanted = wanted.into_iter();
    (scan.index, scan.prefix) = if let Some(id) = typed(&query.delegation)? {
        (Some(&JOURNAL_BY_DELEGATION), vec![id.into()])
    } else if let Some(tag) = wanted.next() {
        (Some(&JOURNAL_BY_TAG), vec![tag.into()])
    } else {
        (Some(&JOURNAL_BY_TIME), Vec::new())
    };
    scan.filters.extend(wanted.map(Filter::Tagged));
    let Page { rows, next } = cx.store.scan(&scan)?;
    let rows = rows.into_iter().map(entry).collect::<Result<_>>()?;
    Ok(Page { rows, next })
}

/// A budget's entries between two times, added up by the store for each `step` since 1970.
pub(crate) fn movements(
    cx: &mut Context,
    budget: &str,
    period: Option<&str>,
    times: std::ops::Range<Millis>,
    step: Millis,
) -> Flow<Vec<Movements>> {
    let (since, until) = (times.start, clock::checked("until", times.end)?);
    if clock::checked("step", step)? == 0 || since > until || (until - since) / step > MOST_STEPS {
        let why = "give times in order, and a step that divides them into at most 1000";
        return Err(Error::invalid(why).into());
    }
    budgets::existing(cx, budget)?;
    let tag = match period {
        Some(period) => tags::period(budget, &Span::named(period)?.name),
        None => tags::budget(budget),
    };
    let parameters = vec![step.into(), tag.into(), since.into(), until.into()];
    let rows = cx.store.query("movements", MOVEMENTS, parameters)?;
    let steps = rows.iter().map(|row| {
        Ok(Movements {
            at: column::<u64>(row, "step")? * step,
            held: column(row, "held")?,
            spent: column(row, "spent")?,
            written_off: column(row, "written_off")?,
        })
    });
    Ok(steps.collect::<Result<_>>()?)
}

/// A part of a query, fit to look up.
fn typed(text: &Option<String>) -> Result<Option<&str>> {
    let text = text.as_deref().map(str::trim);
    (text.map(|it| limits::label("a part of the query", it, limits::TEXT))).transpose()?;
    Ok(text)
}

pub(crate) fn entry(row: JournalEntry) -> Result<Entry> {
    let terms = row.terms.as_deref().map(json::read).transpose();
    let terms = terms.map_err(|_| Error::corrupt(format!("the entry {:?} is damaged", row.id)))?;
    let budgets = tags::accounts_in(&row.tags).into_iter();
    let budgets = budgets.map(|(name, period)| EntryBudget {
        name,
        period: Some(period).filter(|it| !it.is_empty()),
    });
    Ok(Entry {
        actor: tags::actor_in(&row.tags),
        labels: tags::labels_in(&row.tags),
        budgets: budgets.collect(),
        id: row.id,
        at: row.at,
        event: row.event,
        delegation: row.delegation,
        number: row.number,
        supplier: row.supplier,
        currency: row.currency,
        held: row.held,
        spent: row.spent,
        written_off: row.written_off,
        limit: row.limit_amount,
        terms,
        by: row.made_by,
        reason: row.reason,
    })
}
