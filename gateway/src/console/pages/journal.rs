//! The journal, and its export.

use holdback::engine::books::{Entry, JournalQuery};
use holdback::engine::operator::{Command, Reply};
use holdback::engine::store::Cursor;
use holdback::money;
use maud::{Markup, html};

use super::{DOWNLOAD_PAGE_SIZE, PAGE_SIZE};
use crate::console::access::Visit;
use crate::console::fields::{Fields, budget_link, hold_link};
use crate::console::frame::{self, Page, Problem};
use crate::console::spreadsheet::{self, CSV, Cell};
use crate::console::words;
use crate::host::{Given, Host};

const COLUMNS: [&str; 15] = [
    "id",
    "at",
    "event",
    "delegation",
    "supplier",
    "actor",
    "labels",
    "budgets",
    "currency",
    "held",
    "spent",
    "written_off",
    "limit",
    "by",
    "reason",
];

pub async fn page(visit: Visit) -> Page {
    let fields = &visit.fields;
    let command = Command::Journal {
        query: query(fields),
        newest_first: true,
        after: fields.after()?,
        page_size: Some(PAGE_SIZE),
    };
    let (entries, after) = read(visit.host().clone(), command).await?;
    let body = html! {
        h1 { "Journal" }
        p.lede { "Every movement of money and every change to a budget, the newest first. Entries are never altered." }
        section { form.row role="search" action="/journal" {
            (frame::filter(&visit, "Period", "period", "text", "2026-12 or 2026-Q4"))
            (frame::filter(&visit, "Budget", "budget", "text", ""))
            (frame::filter(&visit, "Label", "label", "text", "team=ops"))
            button.primary { "Filter" }
            a.button href=(fields.link("/journal.csv", None)) { "Download CSV" }
            a.button href=(fields.link("/journal.jsonl", None)) { "JSON Lines" }
        } }
        @if entries.is_empty() && after.is_none() {
            p.empty { "No entry fits. " a href="/journal" { "Clear the filters" } }
        } @else {
            section { (table(&entries, true)) }
        }
        (frame::pager(&visit, after.as_ref()))
    };
    Ok(frame::page(&visit, "Journal", &body))
}

pub async fn csv(visit: Visit) -> Page {
    let write = |entries: Vec<Entry>| spreadsheet::rows(entries.into_iter().map(cells));
    export(
        &visit,
        ("journal.csv", CSV),
        spreadsheet::heading(COLUMNS)?,
        write,
    )
    .await
}

pub async fn json_lines(visit: Visit) -> Page {
    let write = |entries: Vec<Entry>| {
        let lines = entries
            .iter()
            .map(|entry| serde_json::to_string(entry).map(|line| line + "\n"));
        Ok(lines
            .collect::<Result<String, _>>()
            .map_err(Problem::internal)?
            .into_bytes())
    };
    export(
        &visit,
        ("journal.jsonl", "application/jsonl"),
        Vec::new(),
        write,
    )
    .await
}

/// With `is_mixed`, the entries are of many holds and budgets, and each says which.
pub fn table(entries: &[Entry], is_mixed: bool) -> Markup {
    html! {
        table {
            thead { tr {
                th { "When" } th { "What" } th { "Who, and why" }
                @for name in ["Held", "Spent", "Written off"] { th.amount { (name) } }
            } }
            tbody { @for entry in entries { tr {
                td { (frame::time(entry.at)) }
                td { @if is_mixed { (subject(entry)) } @else { (words::event(&entry.event)) } }
                td {
                    @if let Some(by) = &entry.by { bdi { (by) } }
                    @if let Some(reason) = &entry.reason { small { bdi { (reason) } } }
                }
                @for (name, change) in [("Held", entry.held), ("Spent", entry.spent), ("Written off", entry.written_off)] {
                    td.amount data-label=(name) {
                        @if change > 0 { "+" }
                        @if change != 0 { (words::money(change, &entry.currency)) }
                    }
                }
            } } }
        }
    }
}

fn subject(entry: &Entry) -> Markup {
    let budgets = Vec::from_iter(entry.budgets.iter().map(|it| it.name.as_str()));
    let link =
        (entry.delegation.as_deref().map(hold_link)).or(budgets.first().map(|it| budget_link(it)));
    html! {
        a href=[link] { (words::event(&entry.event)) }
        @if let Some(limit) = entry.limit { ": a limit of " span.whole { (words::money(limit, &entry.currency)) } }
        small {
            @if let Some(supplier) = &entry.supplier { bdi { (supplier) } " " }
            @if !budgets.is_empty() { "(" bdi { (budgets.join(", ")) } ")" }
        }
    }
}

fn query(fields: &Fields) -> Box<JournalQuery> {
    Box::new(JournalQuery {
        budget: fields.typed("budget"),
        period: fields.typed("period"),
        label: fields.typed("label"),
        ..JournalQuery::default()
    })
}

async fn read(host: Host, command: Command) -> Result<(Vec<Entry>, Option<Cursor>), Problem> {
    match host.operate(command, Given::default()).await? {
        Reply::Entries { entries, after } => Ok((entries, after)),
        _ => Err(Problem::unexpected()),
    }
}

async fn export(
    visit: &Visit,
    file: (&str, &'static str),
    heading: Vec<u8>,
    write: fn(Vec<Entry>) -> Result<Vec<u8>, Problem>,
) -> Page {
    let (host, query) = (visit.host().clone(), query(&visit.fields));
    spreadsheet::download(file, heading, move |after| {
        let command = Command::Journal {
            query: query.clone(),
            newest_first: false,
            after,
            page_size: Some(DOWNLOAD_PAGE_SIZE),
        };
        let page = read(host.clone(), command);
        async move {
            let (entries, after) = page.await?;
            Ok((write(entries)?, after))
        }
    })
    .await
}

fn cells(entry: Entry) -> [Cell; COLUMNS.len()] {
    let currency = &entry.currency;
    let labels = entry
        .labels
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let budgets = entry.budgets.iter().map(|it| it.name.as_str());
    [
        Cell::text(entry.id),
        Cell::time(Some(entry.at)),
        Cell::text(entry.event),
        Cell::optional(entry.delegation),
        Cell::optional(entry.supplier),
        Cell::optional(entry.actor),
        Cell::text(Vec::from_iter(labels).join(" ")),
        Cell::text(Vec::from_iter(budgets).join(" ")),
        Cell::text(money::code(currency)),
        Cell::amount(entry.held, currency),
        Cell::amount(entry.spent, currency),
        Cell::amount(entry.written_off, currency),
        (entry.limit).map_or(Cell::text(""), |limit| Cell::amount(limit, currency)),
        Cell::optional(entry.by),
        Cell::optional(entry.reason),
    ]
}
