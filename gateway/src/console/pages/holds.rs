//! All holds. Every filter is in the address, so that a list can be shared.

use holdback::engine::operator::{Command, Listed, Query, Reply, Skipped};
use holdback::engine::store::Cursor;
use holdback::money;
use holdback::wit::gate::Obligation;
use maud::{Markup, html};
use time::Date;
use time::macros::format_description;

use super::{DOWNLOAD_PAGE_SIZE, PAGE_SIZE, act};
use crate::console::access::Visit;
use crate::console::fields::{Fields, hold_link};
use crate::console::frame::{self, Page, Problem};
use crate::console::hold::Hold;
use crate::console::spreadsheet::{self, CSV, Cell};
use crate::console::words;
use crate::host::{Given, Host};

const DAY: u64 = 86_400_000;

const SHOWN: [(&str, &str); 7] = [
    ("", "All"),
    ("unsettled", "Not settled yet"),
    ("attention", "Needs a person"),
    ("undoing", "Being undone"),
    ("escalated", "Stuck"),
    ("disputed", "Disputed"),
    ("closed", "Closed"),
];

const COLUMNS: [&str; 19] = [
    "id",
    "ordered",
    "actor",
    "supplier",
    "reference",
    "business_key",
    "budgets",
    "labels",
    "state",
    "basis",
    "needs",
    "currency",
    "amount",
    "held",
    "total",
    "released",
    "opened_at",
    "closed_at",
    "last_error",
];

/// A page of a list.
pub struct Found {
    pub listed: Vec<Listed>,
    pub damaged: Vec<Skipped>,
    pub after: Option<Cursor>,
}

impl Found {
    pub fn of(reply: Reply) -> Result<Self, Problem> {
        match reply {
            Reply::Delegations {
                delegations: listed,
                damaged,
                after,
                ..
            } => Ok(Self {
                listed,
                damaged,
                after,
            }),
            _ => Err(Problem::unexpected()),
        }
    }
}

pub async fn page(visit: Visit) -> Page {
    let query = query(&visit).await?;
    let found = list(
        visit.host().clone(),
        query,
        visit.fields.after()?,
        PAGE_SIZE,
    )
    .await?;
    let actions = act::in_bulk(&visit);
    let rows = found.listed.iter().map(|it| row(it, !actions.is_empty()));
    let rows = rows.collect::<Result<Vec<_>, _>>()?;
    let body = html! {
        h1 { "All holds" }
        p.lede { "Each order that money was held for, the newest first." }
        (filters(&visit))
        (damage(&found))
        @if rows.is_empty() && found.after.is_none() {
            p.empty { "No hold fits. " a href="/holds" { "Clear the filters" } }
        } @else {
            section { form action="/review" {
                table {
                    thead { tr {
                        @if !actions.is_empty() { th { input #select-all type="checkbox" aria-label="Select all"; } }
                        th { "What was ordered" } th { "How it stands" }
                        th.amount { "Held" } th.amount { "Cost" } th { "Opened" }
                    } }
                    tbody { @for row in rows { (row) } }
                }
                @if !actions.is_empty() {
                    .row {
                        label {
                            span { "With the selected holds" }
                            select name="action" {
                                @for (name, label) in actions { option value=(name) { (label) } }
                            }
                        }
                        button { "Review" }
                    }
                }
            } }
        }
        (frame::pager(&visit, found.after.as_ref()))
    };
    Ok(frame::page(&visit, "All holds", &body))
}

pub async fn csv(visit: Visit) -> Page {
    let (host, query) = (visit.host().clone(), query(&visit).await?);
    spreadsheet::download(
        ("holds.csv", CSV),
        spreadsheet::heading(COLUMNS)?,
        move |after| {
            let found = list(host.clone(), query.clone(), after, DOWNLOAD_PAGE_SIZE);
            async {
                let found = found.await?;
                let damaged = found.damaged.into_iter().map(|it| Ok(damaged_cells(&it)));
                let rows = found.listed.into_iter().map(cells).chain(damaged);
                Ok((
                    spreadsheet::rows(rows.collect::<Result<Vec<_>, _>>()?)?,
                    found.after,
                ))
            }
        },
    )
    .await
}

async fn list(
    host: Host,
    query: Query,
    after: Option<Cursor>,
    page_size: usize,
) -> Result<Found, Problem> {
    let command = Command::List {
        query: Box::new(query),
        timelines: false,
        newest_first: true,
        largest_first: false,
        after,
        page_size: Some(page_size),
    };
    Found::of(host.operate(command, Given::default()).await?)
}

async fn query(visit: &Visit) -> Result<Query, Problem> {
    let fields = &visit.fields;
    let shown = fields.exact("show");
    let mut query = Query {
        all: shown != "unsettled",
        needs_person: shown == "attention",
        disputed: shown == "disputed",
        obligations: match shown {
            "undoing" => vec![
                Obligation::RevocationPendingCompensation,
                Obligation::CompensationUnconfirmed,
            ],
            "escalated" => vec![Obligation::Escalated],
            "closed" => vec![Obligation::Closed],
            _ => Vec::new(),
        },
        supplier: fields.typed("supplier"),
        budget: fields.typed("budget"),
        actor: fields.typed("actor"),
        label: fields.typed("label"),
        since: midnight(fields, "from")?,
        until: midnight(fields, "to")?.map(|at| at + DAY),
        ..Query::default()
    };
    // One box takes either a hold's name, of any kind, or words of what was ordered.
    if let Some(text) = fields.typed("q") {
        let named = Query {
            search: Some(text.clone()),
            ..Query::default()
        };
        match list(visit.host().clone(), named, None, 1)
            .await?
            .listed
            .is_empty()
        {
            true => query.ordered = Some(text),
            false => query.search = Some(text),
        }
    }
    Ok(query)
}

fn midnight(fields: &Fields, name: &str) -> Result<Option<u64>, Problem> {
    let read = |text: String| {
        let date = Date::parse(&text, format_description!("[year]-[month]-[day]")).ok();
        let at =
            date.and_then(|it| u64::try_from(it.midnight().assume_utc().unix_timestamp()).ok());
        (at.map(|seconds| seconds * 1000)).ok_or_else(|| {
            Problem::invalid(format!("\"{text}\" is not a date such as 2026-12-31."))
        })
    };
    fields.typed(name).map(read).transpose()
}

fn filters(visit: &Visit) -> Markup {
    let fields = &visit.fields;
    let others = ["supplier", "budget", "actor", "label", "from", "to"];
    html! {
        section { form role="search" action="/holds" {
            .row {
                label {
                    span { "Words of the order, an id, a key or the supplier's reference" }
                    input type="search" name="q" value=(fields.exact("q")) size="44";
                }
                label {
                    span { "Show" }
                    select name="show" {
                        @for (name, label) in SHOWN {
                            option value=(name) selected[fields.exact("show") == name] { (label) }
                        }
                    }
                }
                button.primary { "Search" }
                a.button href=(fields.link("/holds.csv", None)) { "Download CSV" }
            }
            details open[others.iter().any(|it| fields.typed(it).is_some())] {
                summary { "More filters" }
                .row {
                    (frame::filter(visit, "Supplier", "supplier", "text", ""))
                    (frame::filter(visit, "Budget", "budget", "text", ""))
                    (frame::filter(visit, "Asked by", "actor", "text", ""))
                    (frame::filter(visit, "Label", "label", "text", "team=ops"))
                    (frame::filter(visit, "From (UTC)", "from", "date", ""))
                    (frame::filter(visit, "To", "to", "date", ""))
                }
            }
        } }
    }
}

fn row(listed: &Listed, is_selectable: bool) -> Result<Markup, Problem> {
    let hold = Hold::read(listed.view.clone())?;
    let title = listed.summary.as_deref().unwrap_or(&hold.id);
    Ok(html! {
        tr {
            @if is_selectable {
                td { input type="checkbox" name="hold" value=(hold.id) aria-label={ "Select " (title) }; }
            }
            td { a href=(hold_link(&hold.id)) { bdi { (title) } } (parties(&hold)) }
            td { (hold.standing()) }
            td.amount data-label="Held" { @if hold.reason.is_none() { (hold.money(hold.held)) } }
            td.amount data-label="Cost" { @if hold.reason.is_some() { (hold.money(hold.cost())) } }
            td data-label="Opened" { (frame::time(hold.opened_at)) }
        }
    })
}

pub fn parties(hold: &Hold) -> Markup {
    html! {
        small {
            bdi { (hold.supplier) }
            @if let Some(actor) = &hold.detail.actor { ", asked by " bdi { (actor) } }
        }
    }
}

/// A record that cannot be read is never left out in silence.
pub fn damage(found: &Found) -> Markup {
    html! {
        @for it in &found.damaged {
            p.notice.bad { "The hold " code { (it.id) } " is damaged, and is not listed: " (it.error.message) }
        }
    }
}

fn cells(listed: Listed) -> Result<[Cell; COLUMNS.len()], Problem> {
    let hold = Hold::read(listed.view)?;
    let (detail, currency) = (&hold.detail, &hold.currency);
    let labels = detail
        .labels
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    Ok([
        Cell::text(&hold.id),
        Cell::optional(listed.summary),
        Cell::optional(detail.actor.as_ref()),
        Cell::text(&hold.supplier),
        Cell::text(detail.references.join(" ")),
        Cell::optional(detail.key.as_ref()),
        Cell::text(detail.budgets.join(" ")),
        Cell::text(Vec::from_iter(labels).join(" ")),
        Cell::text(hold.state()),
        Cell::optional(detail.basis.as_ref()),
        Cell::text(Vec::from_iter(listed.needs.iter().map(words::name)).join(" ")),
        Cell::text(money::code(currency)),
        Cell::amount(hold.amount, currency),
        Cell::amount(hold.held, currency),
        Cell::amount(hold.cost(), currency),
        Cell::amount(hold.released, currency),
        Cell::time(Some(hold.opened_at)),
        Cell::time(detail.closed_at),
        Cell::optional(hold.last_error.as_ref()),
    ])
}

fn damaged_cells(skipped: &Skipped) -> [Cell; COLUMNS.len()] {
    COLUMNS.map(|column| match column {
        "id" => Cell::text(&skipped.id),
        "state" => Cell::text("damaged"),
        "last_error" => Cell::text(&skipped.error.message),
        _ => Cell::text(""),
    })
}
