//! What the gateway would have done in observe mode, for a team that is deciding whether to enforce.

use holdback::engine::guard::{Command, Observation, Reply, Tally, Would};
use maud::{Markup, html};

use super::PAGE_SIZE;
use crate::console::access::Visit;
use crate::console::frame::{self, Page, Problem};
use crate::console::words;
use crate::host::{self, Given};

const DAYS: u64 = 30;

pub async fn page(visit: Visit) -> Page {
    let since = Some(host::now().saturating_sub(DAYS * 86_400_000));
    let latest = Command::Observations {
        upstream: None,
        only_changed: true,
        after: visit.fields.after()?,
        limit: PAGE_SIZE,
    };
    let ask = |command| visit.host().guard(command, Given::default());
    let (Reply::Tallies { tallies }, Reply::Observations { records, after }) =
        (ask(Command::Tallies { since }).await?, ask(latest).await?)
    else {
        return Err(Problem::unexpected());
    };
    let calls: u64 = tallies.iter().map(|it| it.calls).sum();
    let changed = tallies.iter().filter(|it| it.would != Would::Send);
    let changed: u64 = changed.map(|it| it.calls).sum();
    let body = html! {
        h1 { "What observe mode saw" }
        p.lede { "These calls went through untouched, and hold no budget. This is what enforcing would have done." }
        @if tallies.is_empty() && records.is_empty() {
            p.empty { "Nothing has been observed. Set " code { "mode = \"observe\"" } " in the gateway's configuration to try it without refusing anything." }
        } @else {
            section {
                h2 { "In the last " (DAYS) " days, enforcing would have changed " (changed) " of " (words::plural(calls, "call")) }
                table {
                    thead { tr { th { "Call" } th { "Would have been" } th.amount { "Calls" } th.amount { "Amount" } } }
                    tbody { @for it in &tallies { (tally(it)) } }
                }
            }
        }
        @if !records.is_empty() { section {
            h2 { "The latest that it would have changed" }
            table {
                thead { tr { th { "When" } th { "Call" } th { "Would have been" } th.amount { "Amount" } } }
                tbody { @for it in &records { (observation(it)) } }
            }
        } }
        (frame::pager(&visit, after.as_ref()))
    };
    Ok(frame::page(&visit, "Observed", &body))
}

fn tally(it: &Tally) -> Markup {
    html! {
        tr {
            td { bdi { (it.tool) } small { (it.upstream) } }
            td { (fate(it.would, it.reason.as_deref())) }
            td.amount data-label="Calls" { (it.calls) }
            td.amount data-label="Amount" { @if let Some(currency) = &it.currency { (words::money(it.amount, currency)) } }
        }
    }
}

fn observation(it: &Observation) -> Markup {
    html! {
        tr {
            td { (frame::time(it.at)) }
            td { bdi { (it.tool) } small { (it.upstream) @if !it.caller.is_empty() { ", called by " (it.caller) } } }
            td { (fate(it.would, it.reason.as_deref())) @if let Some(why) = &it.why { small { bdi { (why) } } } }
            td.amount data-label="Amount" {
                @if let (Some(amount), Some(currency)) = (it.amount, &it.currency) { (words::money(amount, currency)) }
            }
        }
    }
}

fn fate(would: Would, reason: Option<&str>) -> Markup {
    let (tone, words) = match would {
        Would::Send => ("good", "Held and sent"),
        Would::Join | Would::Replay => (
            "wait",
            "Answered with the first order, and not ordered twice",
        ),
        Would::Wait => ("wait", "Kept waiting for approval"),
        Would::Refuse => ("bad", "Refused"),
    };
    html! { span class=(tone) { (words) } @if let Some(reason) = reason { " " code.state { (reason) } } }
}
