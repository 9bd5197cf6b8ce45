//! What needs a person: the first page.

use std::cmp::Reverse;

use holdback::engine::operator::{Command, Listed, Query};
use maud::{Markup, html};

use super::PAGE_SIZE;
use super::holds::{self, Found};
use crate::console::access::Visit;
use crate::console::fields::hold_link;
use crate::console::frame::{self, Page, Problem};
use crate::console::hold::Hold;
use crate::console::words;
use crate::host;

pub async fn page(visit: Visit) -> Page {
    let by_age = visit.fields.exact("order") == "age";
    let found = if by_age {
        list(&visit, false).await?
    } else {
        by_money(&visit).await?
    };
    let title = match (found.listed.len(), &found.after) {
        (0, None) => "Needs you".to_owned(),
        (count, None) => format!("({count}) Needs you"),
        (count, Some(_)) => format!("({count}+) Needs you"),
    };
    let rows = found
        .listed
        .iter()
        .map(row)
        .collect::<Result<Vec<_>, _>>()?;
    let body = html! {
        h1 { "Needs you" }
        p.lede {
            @if by_age {
                "The longest wait first. " a href="/" { "Put the most money first" }
            } @else {
                "The most money first. " a href="/?order=age" { "Put the longest wait first" }
            }
        }
        div data-live {
            (holds::damage(&found))
            @if rows.is_empty() && found.after.is_none() {
                p.empty { "Nothing needs you. Approvals, stuck holds, disputes and overruns will appear here by themselves." }
            } @else {
                section { table {
                    thead { tr { th { "What was ordered" } th { "Why it needs you" } th.amount { "At risk" } th { "Waiting for" } } }
                    tbody { @for row in rows { (row) } }
                } }
            }
            (frame::pager(&visit, found.after.as_ref()))
        }
    };
    Ok(frame::page(&visit, &title, &body))
}

/// The store's order by money lacks a hold that has become overdue since it was last saved, as when
/// no worker runs. So while all of them fit on a page, they are found by age and sorted here.
async fn by_money(visit: &Visit) -> Result<Found, Problem> {
    let mut found = match visit.fields.after()? {
        None => list(visit, false).await?,
        Some(_) => return list(visit, true).await,
    };
    if found.after.is_some() {
        let largest = list(visit, true).await?;
        if !largest.listed.is_empty() {
            found = largest;
        } else {
            found.after = None;
        }
    }
    (found.listed).sort_by_key(|it| (Reverse(it.at_risk), it.needs_since));
    Ok(found)
}

async fn list(visit: &Visit, largest_first: bool) -> Result<Found, Problem> {
    let command = Command::List {
        query: Box::new(Query {
            needs_person: true,
            ..Query::default()
        }),
        timelines: false,
        newest_first: false,
        largest_first,
        after: visit.fields.after()?,
        page_size: Some(PAGE_SIZE),
    };
    Found::of(visit.operate(command).await?)
}

fn row(listed: &Listed) -> Result<Markup, Problem> {
    let hold = Hold::read(listed.view.clone())?;
    let waited = listed
        .needs_since
        .map(|since| host::now().saturating_sub(since));
    Ok(html! {
        tr {
            td {
                a id={ "hold " (hold.id) } href=(hold_link(&hold.id)) {
                    bdi { (listed.summary.as_deref().unwrap_or(&hold.id)) }
                }
                (holds::parties(&hold))
            }
            td {
                (hold.standing())
                @if let Some(cause) = &hold.detail.escalation { small { (words::escalation(cause)) } }
            }
            td.amount data-label="At risk" { (hold.money(listed.at_risk.unwrap_or(hold.amount))) }
            td.whole data-label="Waiting for" { (waited.map(words::span).unwrap_or_default()) }
        }
    })
}
