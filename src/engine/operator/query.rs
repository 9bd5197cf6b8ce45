//! Finding the delegations that a query asks for, through the index of its narrowest part.
//!
//! Columns narrow the search, and the state has the last word, since time changes a view and not
//! its columns.

use serde::{Deserialize, Serialize};

use super::{Query, Skipped, page, search};
use crate::clock::{self, Millis};
use crate::engine::books::{self, budgets, tags};
use crate::engine::buyer::delegation::Loaded;
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{
    DELEGATIONS_AT_RISK, DELEGATIONS_BY_AGE, DELEGATIONS_BY_ATTENTION, DELEGATIONS_BY_SUPPLIER,
    DELEGATIONS_BY_TAG, DISPUTED_DELEGATIONS, Delegation, UNSETTLED_DELEGATIONS,
};
use crate::engine::store::{Cursor, Filter, Page, Record, Scan, Value};
use crate::error::Error;
use crate::gate::Gate;
use crate::wit::gate::Obligation;

/// One page of a query.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Paging {
    pub query: Query,
    pub newest_first: bool,
    pub largest_first: bool,
    pub after: Option<Cursor>,
    pub page_size: Option<usize>,
    /// When it was asked for. A read is known by its parameters, so they cannot follow the clock.
    pub now: Millis,
}

pub(super) struct Found {
    /// Each row, and its gate as time has left it.
    pub delegations: Vec<(Delegation, Gate)>,
    pub damaged: Vec<Skipped>,
    pub after: Option<Cursor>,
}

impl Paging {
    pub fn find(&self, cx: &mut Context) -> Flow<Found> {
        let scan = self.scan(cx)?;
        let page = match &self.query.search {
            Some(name) => self.named(cx, name, &scan.filters)?,
            None => cx.store.scan::<Delegation>(&scan)?,
        };
        let (mut delegations, mut damaged) = (Vec::new(), Vec::new());
        for row in page.rows {
            let id = row.id.clone();
            match Loaded::read(row).and_then(|it| Ok((it.at(cx.now)?, it.row))) {
                Ok((gate, row)) if self.query.admits(&gate) => delegations.push((row, gate)),
                Ok(_) => {}
                Err(error) => damaged.push(Skipped::new(id, error)),
            }
        }
        Ok(Found {
            delegations,
            damaged,
            after: page.next,
        })
    }

    fn named(&self, cx: &mut Context, name: &str, filters: &[Filter]) -> Flow<Page<Delegation>> {
        let ids = search::search(cx, name)?.into_iter();
        let asked = Vec::from_iter(ids.map(|id| cx.store.get::<Delegation>(&[id.into()])));
        let mut rows = Vec::new();
        for row in asked {
            let fits = |row: &Delegation| {
                let row = row.clone().into_row();
                filters.iter().all(|filter| filter.admits(&row))
            };
            rows.extend(row?.filter(fits));
        }
        rows.sort_by_key(|row| row.opened_at);
        if self.newest_first {
            rows.reverse();
        }
        Ok(Page { rows, next: None })
    }

    fn scan(&self, cx: &mut Context) -> Flow<Scan> {
        let query = &self.query;
        let mut scan = Scan {
            filters: query.filters(cx)?,
            newest_first: self.newest_first || self.largest_first,
            ..page(self.after.clone(), self.page_size)
        };
        let mut tags = query.tags(cx)?;
        let supplier = query.supplier.as_deref().map(search::typed).transpose()?;
        let (from, until) = query.opened(self.now)?;
        let is_named = query.search.is_some();
        let is_narrowed = supplier.is_some() || !tags.is_empty();

        if is_named || query.is_for_a_person() {
            let (from, until) = (from.map(u64::cast_signed), until.map(u64::cast_signed));
            (scan.filters).extend(from.map(|it| Filter::Above("opened_at", it - 1)));
            (scan.filters).extend(until.map(|it| Filter::Below("opened_at", it)));
        } else {
            (scan.from, scan.until) = (from, until);
        }
        scan.index = Some(match supplier {
            _ if self.largest_first && !query.is_for_a_person() => {
                let why = "only those that need a person can be listed largest first";
                return Err(Error::invalid(why).into());
            }
            _ if is_named => &DELEGATIONS_BY_AGE,
            _ if self.largest_first => &DELEGATIONS_AT_RISK,
            _ if query.is_for_a_person() => {
                // Another machine's clock may have been a little ahead.
                scan.until = Some(clock::latest_plausible(self.now).unwrap_or(self.now) + 1);
                &DELEGATIONS_BY_ATTENTION
            }
            _ if query.disputed => &DISPUTED_DELEGATIONS,
            _ if is_narrowed && !query.has_closed() && few_are_unsettled(cx)? => {
                &UNSETTLED_DELEGATIONS
            }
            _ if let Some(tag) = tags.pop() => {
                scan.prefix.push(tag.into());
                &DELEGATIONS_BY_TAG
            }
            Some(supplier) => {
                scan.prefix.push(supplier.into());
                &DELEGATIONS_BY_SUPPLIER
            }
            None if query.has_closed() => &DELEGATIONS_BY_AGE,
            None => &UNSETTLED_DELEGATIONS,
        });
        scan.filters.extend(tags.into_iter().map(Filter::Tagged));
        (scan.filters).extend(supplier.map(|it| Filter::Is("supplier", it.into())));
        Ok(scan)
    }
}

/// Closed delegations pile up under a budget's or a supplier's name, so while few are unsettled
/// that is the narrower index. Only in SQL does a cursor fit both.
fn few_are_unsettled(cx: &mut Context) -> Flow<bool> {
    const BEYOND_A_FEW: &str = "SELECT 1 AS found FROM holdback_delegations WHERE unsettled = 1 ORDER BY opened_at, id LIMIT 1 OFFSET 400";
    Ok(cx.store.is_sql() && (cx.store.query("beyond_a_few", BEYOND_A_FEW, Vec::new())?).is_empty())
}

impl Query {
    /// Whether it looks at delegations that are settled.
    pub(super) fn has_closed(&self) -> bool {
        self.all
            || self.search.is_some()
            || self.reference.is_some()
            || self.obligations.contains(&Obligation::Closed)
            || self.needs_a_person()
    }

    fn needs_a_person(&self) -> bool {
        self.needs_person || !self.needs.is_empty()
    }

    /// Whether all that it can find need a person.
    fn is_for_a_person(&self) -> bool {
        let alarms = [Obligation::Escalated, Obligation::CompensationUnconfirmed];
        self.needs_a_person() || self.is_only_for(&alarms)
    }

    fn is_only_for(&self, obligations: &[Obligation]) -> bool {
        !self.obligations.is_empty() && self.obligations.iter().all(|it| obligations.contains(it))
    }

    /// The narrowest comes last.
    fn tags(&self, cx: &mut Context) -> Flow<Vec<String>> {
        let typed = |text: &'_ Option<String>| {
            let text = text.as_deref().map(search::typed).transpose()?;
            Ok::<_, Error>(text.map(String::from))
        };
        let mut wanted = Vec::new();
        if let Some(name) = &self.budget {
            wanted.push(tags::budget(&budgets::existing(cx, name)?.name));
        }
        wanted.extend(typed(&self.label)?.map(|it| tags::label(&it)).transpose()?);
        wanted.extend(typed(&self.actor)?.map(|it| tags::actor(&it)));
        wanted.extend(typed(&self.reference)?.map(|it| tags::reference(&it)));
        Ok(wanted)
    }

    /// The earliest time of opening, and one after the latest.
    fn opened(&self, now: Millis) -> Flow<(Option<Millis>, Option<Millis>)> {
        let time = |what, at: Option<Millis>| at.map(|at| clock::checked(what, at)).transpose();
        let ago = |age| (now + 1).saturating_sub(age);
        let from = time("since", self.since)?.max(self.newer_than.map(ago));
        let ends = [time("until", self.until)?, self.older_than.map(ago)];
        Ok((from, ends.into_iter().flatten().min()))
    }

    fn filters(&self, cx: &mut Context) -> Flow<Vec<Filter>> {
        let mut filters = Vec::new();
        let flags = [
            ("unsettled", !self.has_closed()),
            ("disputed", self.disputed),
        ];
        let flags = flags.into_iter().filter(|(_, is_wanted)| *is_wanted);
        filters.extend(flags.map(|(column, _)| Filter::Flag(column)));
        if self.is_only_for(&[Obligation::Closed]) {
            filters.push(Filter::NotNull("reason"));
        } else if !self.obligations.is_empty() && !self.obligations.contains(&Obligation::Closed) {
            filters.push(Filter::Is("reason", Value::Null));
        }
        if let Some(delegator) = &self.delegator {
            filters.push(Filter::Is("delegator", search::typed(delegator)?.into()));
        }
        if let Some(words) = &self.ordered {
            filters.push(Filter::Contains(
                "summary",
                search::typed(words)?.to_owned(),
            ));
        }

        let [least, most] = [&self.min_amount, &self.max_amount]
            .map(|text| text.as_ref().map(|it| books::amount(cx, it)).transpose());
        let (least, most) = (least?, most?);
        if least
            .as_ref()
            .zip(most.as_ref())
            .is_some_and(|(a, b)| a.currency != b.currency)
        {
            let why = "the least and the greatest amount are in different currencies";
            return Err(Error::invalid(why).into());
        }
        let currency = least.as_ref().or(most.as_ref()).map(|it| &it.currency);
        filters.extend(currency.map(|it| Filter::Is("currency", it.into())));
        filters.extend(least.map(|it| Filter::Above("amount", it.minor_units.cast_signed() - 1)));
        filters.extend(most.map(|it| Filter::Below("amount", it.minor_units.cast_signed() + 1)));
        Ok(filters)
    }

    fn admits(&self, gate: &Gate) -> bool {
        let is_wanted = |need: &_| self.needs.is_empty() || self.needs.contains(need);
        (self.obligations.is_empty() || self.obligations.contains(&gate.obligation()))
            && (!self.needs_a_person() || gate.needs().iter().any(is_wanted))
    }
}
