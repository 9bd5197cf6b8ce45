//! One hold: what was asked for, what happened, what that rests on, and what can be done.

use holdback::engine::buyer;
use holdback::engine::operator::{Command, Evidence, Reply};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{act, journal};
use crate::console::access::Visit;
use crate::console::action::Options;
use crate::console::fields::budget_link;
use crate::console::frame::{self, Page, Problem, fact};
use crate::console::hold::Hold;
use crate::console::words;
use crate::host::Given;
use crate::json::Json;

/// A request or an answer may have megabytes.
const SHOWN_BYTES: usize = 20_000;
/// The members of an audit record that are amounts.
const AMOUNTS: [&str; 10] = [
    "amount",
    "fee",
    "fee_cap",
    "spent",
    "written_off",
    "released",
    "credited",
    "was",
    "total",
    "price",
];
/// Those that are shown elsewhere on the page, or mean nothing to a person.
const UNTOLD: [&str; 13] = [
    "jws",
    "jwk",
    "kid",
    "effects",
    "delegator",
    "supplier",
    "currency",
    "protocol",
    "class",
    "cooperative",
    "number",
    "seq",
    "last_entry",
];

#[derive(Deserialize)]
struct Record {
    at: u64,
    event: String,
    detail: Option<Map<String, Value>>,
}

pub async fn page(visit: Visit) -> Page {
    // The version comes first, so that an action is refused if anything below is newer than it.
    let options = Options::of(&visit, visit.fields.exact("id")).await?;
    let (id, name) = (options.hold.id.clone(), options.hold.id.clone());
    let Reply::Story(story) = visit.operate(Command::Show { name }).await? else {
        return Err(Problem::unexpected());
    };
    let answer = match (visit
        .host()
        .buyer(buyer::Command::StoredResult { id }, Given::default()))
    .await?
    {
        buyer::Reply::Json { json } if json != "null" => Some(json),
        _ => None,
    };
    let hold = &options.hold;
    let body = html! {
        (act::done(&visit))
        h1 { bdi { (hold.title()) } }
        p.lede { (hold.standing()) }
        .columns {
            section { h2 { "The order" } (facts(hold)) }
            section {
                h2 { "What happens next" }
                (outlook(hold))
                @if !story.would_close.is_empty() {
                    p { "Any of these would settle it:" }
                    ul { @for way in &story.would_close { li { (way) } } }
                }
                (act::forms(&visit, &options))
            }
        }
        .columns {
            section { h2 { "What was asked for" } (quoted(story.request.as_deref(), "The request was not kept.")) }
            section { h2 { "The supplier's answer" } (quoted(answer.as_deref(), "None has come.")) }
        }
        section { h2 { "Evidence" } (evidence(hold, &story.evidence)) }
        section { h2 { "Money" } (journal::table(&story.entries, false)) }
        section {
            h2 { "Timeline" }
            @match &story.damage {
                Some(damage) => p.bad { "The audit trail is damaged, and is not shown: " (damage) },
                None => (timeline(hold, &story.records)?),
            }
        }
    };
    Ok(frame::page(&visit, hold.title(), &body))
}

fn facts(hold: &Hold) -> Markup {
    let detail = &hold.detail;
    let some = |text: String| Some(text).filter(|it| !it.is_empty());
    let labels = detail
        .labels
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let budgets = html!(@for name in &detail.budgets { a href=(budget_link(name)) { (name) } " " });
    let raised = (detail.opening_amount).map(|was| format!(", raised from {}", hold.money(was)));
    let is_closed = hold.reason.is_some();
    html! {
        dl {
            (fact(if is_closed { "Was held" } else { "Held" }, Some(hold.money(hold.amount) + &raised.unwrap_or_default())))
            (fact("Cost", is_closed.then(|| html!(strong { (hold.money(hold.cost())) }))))
            (fact("Asked by", detail.actor.as_ref()))
            (fact("Supplier", Some(&hold.supplier)))
            (fact("Their reference", some(detail.references.join(", "))))
            (fact("Our key", detail.key.as_ref()))
            (fact("Budgets", (!detail.budgets.is_empty()).then_some(budgets)))
            (fact("Labels", some(Vec::from_iter(labels).join(", "))))
            (fact("Decided by", detail.approval.as_ref().and_then(|it| it.by.as_ref())))
            (fact("Returned because", detail.returning.as_ref().map(|it| &it.why)))
            (fact("Opened", Some(frame::time(hold.opened_at))))
            (fact("Closed", detail.closed_at.map(frame::time)))
            (fact("Id", Some(html!(code { (hold.id) }))))
        }
    }
}

fn outlook(hold: &Hold) -> Markup {
    let detail = &hold.detail;
    html! {
        @if let Some(asked) = hold.awaited_approval() {
            p {
                @if asked.raise {
                    "The hold would rise to " (hold.money(asked.amount)) "."
                } @else {
                    "Nothing is sent until " (hold.money(asked.amount)) " is approved."
                }
                @if let Some(at) = asked.expires_at { " The request lapses on " (frame::time(at)) "." }
            }
        }
        @if let Some(cause) = &detail.escalation { p { (words::escalation(cause)) " " code.state { (cause) } } }
        @if let Some(error) = &hold.last_error { p { "The latest failure: " bdi { code { (error) } } } }
        @if let Some(at) = detail.next_action_at { p.quiet { "The next automatic step is due on " (frame::time(at)) "." } }
        @if hold.reason.is_some() && hold.open_return().is_none() && !hold.disputed {
            p { "Nothing: it is settled." @if !detail.needs.is_empty() { " It only asks to be looked at." } }
        }
    }
}

fn quoted(json: Option<&str>, otherwise: &str) -> Markup {
    html! {
        @match json {
            None => p.quiet { (otherwise) },
            Some(json) if json.len() <= SHOWN_BYTES => .quoted tabindex="0" { (outline(&Json::or_text(json))) },
            Some(json) => {
                pre.quoted tabindex="0" { (&json[..json.floor_char_boundary(SHOWN_BYTES)]) }
                p.quiet { "This is only its beginning." }
            },
        }
    }
}

/// Members keep their order, and numbers their digits.
fn outline(json: &Json) -> Markup {
    html! {
        @match json {
            Json::Object(members) => ul.outline {
                @for (name, value) in members { li { bdi.quiet { (name) } ": " (outline(value)) } }
            },
            Json::Array(items) => ol.outline { @for item in items { li { (outline(item)) } } },
            Json::String(text) => bdi { (text) },
            other => (other),
        }
    }
}

fn evidence(hold: &Hold, signed: &[Evidence]) -> Markup {
    let detail = &hold.detail;
    let orders = detail.recipe.as_ref().map_or(&[][..], |it| &it.orders);
    let of_return = detail.returning.as_ref().and_then(|it| it.basis.as_deref());
    let basis = |name: &str| html!((words::basis(name)) " " code.state { (name) });
    html! {
        @if detail.basis.is_none() && orders.is_empty() && signed.is_empty() { p.quiet { "There is none yet." } }
        dl {
            (fact("The close rests on", detail.basis.as_deref().map(basis)))
            (fact("The return rests on", of_return.map(basis)))
            @for order in orders {
                (fact("An order", Some(html! {
                    (order.reference) @if order.undone { ", read back as undone" } @else { ", not seen to be undone" }
                })))
            }
            @for it in signed { (document(hold, it)) }
        }
    }
}

fn document(hold: &Hold, evidence: &Evidence) -> Markup {
    let verified: Value = serde_json::from_str(&evidence.verified).unwrap_or_default();
    let mut claims = verified["claims"].as_object().cloned().unwrap_or_default();
    let signer = claims.remove("iss").unwrap_or_default();
    claims.retain(|name, _| !["aud", "sub", "iat", "request", "ledger"].contains(&name.as_str()));
    let kind = verified["type"].as_str().unwrap_or_default();
    let kind = kind
        .trim_start_matches("holdback-")
        .trim_end_matches("+jwt");
    fact(
        &format!("A signed {kind}"),
        Some(html! {
            "By " bdi { (signer.as_str().unwrap_or_default()) } ". " (particulars(hold, &claims))
            ul { @for effect in verified["claims"]["effects"].as_array().into_iter().flatten() {
                li { @if let Some(effect) = effect.as_object() { (particulars(hold, effect)) } }
            } }
            details { summary.quiet { "As it was signed" } pre { (evidence.jws) } }
        }),
    )
}

fn timeline(hold: &Hold, lines: &[String]) -> Result<Markup, Problem> {
    let records = lines
        .iter()
        .map(|line| serde_json::from_str::<Record>(line));
    let records = records
        .collect::<Result<Vec<_>, _>>()
        .map_err(Problem::internal)?;
    Ok(html! {
        table {
            thead { tr { th { "When" } th { "What happened" } th { "Details" } } }
            tbody { @for record in records { tr {
                td { (frame::time(record.at)) }
                td { (words::event(&record.event)) }
                td.quiet { @if let Some(detail) = &record.detail { (particulars(hold, detail)) } }
            } } }
        }
    })
}

fn particulars(hold: &Hold, members: &Map<String, Value>) -> Markup {
    let told = members
        .iter()
        .filter(|(name, _)| !UNTOLD.contains(&name.as_str()));
    let told = told.filter_map(|(name, value)| {
        let text = match (value, value.as_u64()) {
            (Value::Null, _) | (_, Some(0)) => return None,
            (_, Some(amount)) if AMOUNTS.contains(&name.as_str()) => hold.money(amount),
            (_, Some(at)) if name.ends_with("_at") => words::date_and_time(at),
            (Value::String(text), _) => text.clone(),
            _ => value.to_string(),
        };
        Some((name.replace('_', " "), text))
    });
    html!(@for (at, (name, text)) in told.enumerate() { @if at > 0 { " · " } (name) ": " bdi { (text) } })
}
