//! Acting on one hold or on many. A person first reviews what will happen, and to how much money.
//! The form then names the version of each hold that they saw, and the engine refuses any other.

use std::collections::BTreeMap;

use axum::response::{IntoResponse, Redirect};
use holdback::engine::buyer::Choice;
use maud::{Markup, html};

use super::PAGE_SIZE;
use crate::console::access::Visit;
use crate::console::action::{ACTIONS, Action, Options};
use crate::console::fields::{hold_link, link};
use crate::console::frame::{self, Page, Problem};
use crate::console::words;

/// A form for each, which leads to its review.
pub fn forms(visit: &Visit, options: &Options) -> Markup {
    let possible = ACTIONS.iter().filter(|it| options.can.contains(&it.choice));
    let (allowed, barred): (Vec<_>, Vec<_>) = possible.partition(|it| it.key(visit).is_ok());
    let hold = &options.hold;
    html! {
        .row.actions {
            @for action in allowed {
                form.row action="/review" {
                    input type="hidden" name="action" value=(action.choice);
                    input type="hidden" name="hold" value=(hold.id);
                    input type="hidden" name="seen" value=(options.version);
                    @if let Some(meaning) = action.amount {
                        label {
                            span { (meaning) }
                            input name="amount" required inputmode="decimal" size="12"
                                value=(words::decimal(action.whole(hold).into(), &hold.currency));
                        }
                    }
                    button.primary[action.choice == Choice::Approve] { (action.label) "…" }
                }
            }
        }
        @if let Some(Err(problem)) = barred.first().map(|it| it.key(visit)) { p.quiet { (problem.message) } }
    }
}

/// The name and label of each action that this person can take on many holds.
pub fn in_bulk(visit: &Visit) -> Vec<(Choice, &'static str)> {
    let allowed = ACTIONS
        .iter()
        .filter(|it| it.choice != Choice::Correct && it.key(visit).is_ok());
    allowed.map(|it| (it.choice, it.label)).collect()
}

/// What has just been done, on the page that follows it.
pub fn done(visit: &Visit) -> Markup {
    let action = Action::named(visit.fields.exact("done")).ok();
    html!(@if let Some(action) = action { p.notice.good role="status" { (action.done) } })
}

pub async fn review(visit: Visit) -> Page {
    let (fields, name) = (&visit.fields, &visit.person.name);
    let action = Action::named(fields.exact("action"))?;
    let is_signed = action.key(&visit)?.is_some();
    let (mut chosen, mut passed_over) = (Vec::new(), Vec::new());
    let mut freed = BTreeMap::<String, i128>::new();
    for id in selected(&visit)? {
        let options = Options::of(&visit, id).await?;
        if fields
            .typed("seen")
            .is_some_and(|seen| seen != options.version)
        {
            return Err(Problem::changed());
        }
        if !options.can.contains(&action.choice) {
            passed_over.push(options.hold);
            continue;
        }
        let hold = &options.hold;
        let (amount, _) = action.amount(&visit, hold)?;
        *freed.entry(hold.currency.clone()).or_default() += action.frees(hold, amount);
        chosen.push((options, amount));
    }
    let body = html! {
        h1 { (action.label) @if chosen.len() > 1 { ": " (chosen.len()) " holds" } }
        p.lede { (action.meaning) }
        @if !chosen.is_empty() { section { form method="post" action="/act" {
            (visit.form_token())
            input type="hidden" name="action" value=(action.choice);
            input type="hidden" name="amount" value=(fields.exact("amount"));
            table {
                thead { tr { th { "What was ordered" } th { "How it stands" } th.amount { (action.amount.unwrap_or("Amount")) } } }
                tbody { @for (Options { hold, version, .. }, amount) in &chosen { tr {
                    td {
                        input type="hidden" name="hold" value={ (version) " " (hold.id) };
                        a href=(hold_link(&hold.id)) { bdi { (hold.title()) } }
                        (super::holds::parties(hold))
                    }
                    td { (hold.standing()) }
                    td.amount { (hold.money(*amount)) }
                } } }
            }
            @for (currency, amount) in freed.iter().filter(|(_, amount)| **amount != 0) {
                p.notice.wait {
                    @if *amount > 0 { "This frees " } @else { "This charges a further " }
                    strong { (words::money(amount.abs(), currency)) }
                    ", on the word of " strong { bdi { (name) } } "."
                }
            }
            label {
                span { "Why? The journal keeps this, with your name" @if is_signed { " and a signature" } "." }
                input name="reason" required[action.needs_reason()] autofocus maxlength="500";
            }
            .row { button.primary { (action.label) } a.button href="/" { "Cancel" } }
        } } }
        @if !passed_over.is_empty() { section {
            h2 { "That cannot be done to these, which stay as they are" }
            ul { @for hold in &passed_over {
                li { a href=(hold_link(&hold.id)) { bdi { (hold.title()) } } ": " (hold.standing()) }
            } }
        } }
    };
    Ok(frame::page(&visit, action.label, &body))
}

/// Each hold is a commit of its own, so one that has changed does not stop the rest.
pub async fn carry_out(visit: Visit) -> Page {
    let action = Action::named(visit.fields.exact("action"))?;
    action.key(&visit)?;
    if action.needs_reason() && visit.fields.typed("reason").is_none() {
        return Err(Problem::invalid(
            "This needs a reason. Go back and give one.",
        ));
    }
    let mut outcomes = Vec::new();
    for field in selected(&visit)? {
        let (version, id) = field.split_once(' ').ok_or_else(Problem::changed)?;
        outcomes.push((id, action.apply(&visit, id, version).await));
    }
    if let [_] = outcomes.as_slice() {
        let (id, outcome) = outcomes.remove(0);
        outcome?;
        let done = action.choice.to_string();
        return Ok(Redirect::to(&link("/hold", [("id", id), ("done", &done)])).into_response());
    }
    let done = outcomes
        .iter()
        .filter(|(_, outcome)| outcome.is_ok())
        .count();
    let body = html! {
        h1 { (action.label) ": " (done) " of " (outcomes.len()) " done" }
        section { ul { @for (id, outcome) in &outcomes { li {
            @match outcome {
                Ok(title) => { a href=(hold_link(id)) { bdi { (title) } } ": " span.good { (action.done) } },
                Err(problem) => { a href=(hold_link(id)) { code { (id) } } ": " span.bad { (problem.message) } },
            }
        } } } }
    };
    Ok(frame::page(&visit, action.label, &body))
}

fn selected(visit: &Visit) -> Result<Vec<&str>, Problem> {
    let mut holds = Vec::from_iter(visit.fields.all("hold").take(PAGE_SIZE + 1));
    holds.dedup();
    match holds.len() {
        1..=PAGE_SIZE => Ok(holds),
        _ => Err(Problem::invalid(format!(
            "Go back, and select from 1 to {PAGE_SIZE} holds."
        ))),
    }
}
