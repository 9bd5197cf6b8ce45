//! Lists of delegations and budgets.

use super::{Listed, Query, Reply, Skipped, held_or_disputed, search};
use crate::clock::Millis;
use crate::engine::buyer::delegation;
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::Budget;
use crate::engine::store::{Filter, Scan, column, record};
use crate::error::{Error, Result};
use crate::gate::Transition;
use crate::wit::gate::{Obligation, View};
use crate::wit::money::Amount;
use crate::{money, timeline};

const COUNTS: &str = "SELECT COUNT(*) AS delegations, \
    COUNT(CASE WHEN reason IS NULL OR disputed = 1 THEN 1 END) AS unsettled, \
    (SELECT COUNT(*) FROM holdback_ledgers) AS ledgers FROM holdback_delegations";

record! {
    DelegationState in DELEGATIONS {
        id: String,
        state: String,
    }
}

pub(super) fn delegations(
    cx: &mut Context,
    query: &Query,
    timelines: bool,
    mut scan: Scan,
) -> Flow {
    let bounds = Bounds::of(query)?;
    let with_closed =
        query.all || query.search.is_some() || query.obligations.contains(&Obligation::Closed);
    if !with_closed {
        scan.filters.push(held_or_disputed());
    }
    if let Some(supplier) = &query.supplier {
        (scan.filters).push(Filter::Is("supplier", search::typed(supplier)?.into()));
    }
    if let Some(text) = &query.search {
        let ids = search::search(cx, text)?.into_iter();
        (scan.filters).push(Filter::Any(
            ids.map(|id| Filter::Is("id", id.into())).collect(),
        ));
    }

    let page = cx.store.scan::<DelegationState>(&scan)?;
    let (mut delegations, mut damaged) = (Vec::new(), Vec::new());
    for row in page.rows {
        match listed(&row, timelines, cx.now) {
            Ok(it) if query.admits(&it.view, cx.now) && bounds.admit(&it.view) => {
                delegations.push(it);
            }
            Ok(_) => {}
            Err(error) => damaged.push(Skipped::new(row.id, error)),
        }
    }
    Ok(Then::reply(Reply::Delegations {
        delegations,
        with_closed,
        damaged,
        after: page.next,
    }))
}

/// From the state, since time changes a view and not its columns.
fn listed(row: &DelegationState, with_timeline: bool, now: Millis) -> Result<Listed> {
    let gate = delegation::decode(&row.id, &row.state)?;
    Ok(Listed {
        view: Transition::resume(gate, now)?.finish()?.gate.view(),
        timeline: (with_timeline.then(|| timeline::row(&row.state))).transpose()?,
    })
}

impl Query {
    fn admits(&self, view: &View, now: Millis) -> bool {
        let age = now.saturating_sub(view.opened_at);
        (self.obligations.is_empty() || self.obligations.contains(&view.obligation))
            && self.older_than.is_none_or(|least| age >= least)
            && self.newer_than.is_none_or(|end| age < end)
    }
}

struct Bounds {
    least: Option<Amount>,
    most: Option<Amount>,
}

impl Bounds {
    fn of(query: &Query) -> Result<Self> {
        let parse = |text: &Option<String>| text.as_deref().map(money::parse).transpose();
        match (parse(&query.min_amount)?, parse(&query.max_amount)?) {
            (Some(least), Some(most)) if least.currency != most.currency => Err(Error::invalid(
                "the least and the greatest amount are in different currencies",
            )),
            (least, most) => Ok(Self { least, most }),
        }
    }

    fn admit(&self, view: &View) -> bool {
        let is_comparable = |bound: &Amount| bound.currency == view.currency;
        (self.least.iter()).all(|it| is_comparable(it) && view.amount >= it.minor_units)
            && (self.most.iter()).all(|it| is_comparable(it) && view.amount <= it.minor_units)
    }
}

pub(super) fn count(cx: &mut Context) -> Flow {
    let row = (cx.store.query("count", COUNTS, Vec::new())?.pop()).unwrap_or_default();
    Ok(Then::reply(Reply::Counts {
        delegations: column(&row, "delegations")?,
        unsettled: column(&row, "unsettled")?,
        ledgers: column(&row, "ledgers")?,
    }))
}

pub(super) fn budgets(cx: &mut Context, name: Option<&str>) -> Flow {
    let rows = match name {
        None => cx.store.all::<Budget>(None, &[])?,
        Some(name) => vec![cx.store.get(&[name.into()])?.ok_or_else(|| {
            Error::invalid(format!(
                "there is no budget '{name}': give a limit to set it"
            ))
        })?],
    };
    let budgets = rows.iter().map(Budget::figures).collect::<Result<_>>()?;
    Ok(Then::reply(Reply::Budgets { budgets }))
}
