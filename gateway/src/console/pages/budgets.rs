//! Budgets: the tree, and one budget with its use over time, its limit and its freeze.

use axum::response::{IntoResponse, Redirect};
use holdback::engine::books::{Budget, SetBudget};
use holdback::engine::buyer;
use holdback::engine::operator::{Command, Reply};
use http::StatusCode;
use maud::{Markup, html};

use super::plot;
use crate::console::access::Visit;
use crate::console::fields::{budget_link, link};
use crate::console::frame::{self, Page, Problem, fact};
use crate::console::hold::typed_amount;
use crate::console::words;
use crate::host::Given;

pub async fn tree(visit: Visit) -> Page {
    let budgets = read(&visit, None).await?;
    let body = html! {
        h1 { "Budgets" }
        p.lede { "What is held counts as used until it is freed. A budget's use includes that of those below it." }
        @if budgets.is_empty() {
            p.empty { "There are no budgets yet. Set one in the gateway's configuration, or with " code { "holdback budget" } "." }
        } @else {
            section { table {
                thead { tr {
                    th { "Budget" } th { "Used in this period" }
                    @for name in ["Held", "Spent", "Left", "Limit"] { th.amount { (name) } }
                } }
                tbody { (branches(&budgets, None, 0)) }
            } }
        }
    };
    Ok(frame::page(&visit, "Budgets", &body))
}

pub async fn one(visit: Visit) -> Page {
    let budget = named(&visit).await?;
    let (name, terms) = (budget.name.as_str(), &budget.terms);
    let money = |amount: u64| words::money(amount, &budget.currency);
    let body = html! {
        @if visit.fields.exact("done") == "saved" { p.notice.good role="status" { "Saved." } }
        h1 { bdi { (name) } }
        p.lede {
            (money(budget.available)) " is left of " (money(budget.limit))
            @if let Some(period) = &budget.current_period { " for " (period) } ". "
            a href=(link("/holds", [("budget", name)])) { "Its holds" } " · "
            a href=(link("/journal", [("budget", name)])) { "Its journal" }
        }
        @if terms.frozen { p.notice.bad { "It is frozen: nothing new can be held against it, or against any budget below it." } }
        section { h2 { "Use over time" } (plot::of(&visit, &budget).await?) }
        .columns {
            section {
                h2 { "Figures and terms" }
                dl {
                    (fact("Held", Some(money(budget.held))))
                    (fact("Spent", Some(money(budget.spent))))
                    (fact("Written off", Some(money(budget.written_off))))
                    (fact("Starts afresh", budget.resets_at.map(frame::time)))
                    (fact("Part of", terms.parent.as_ref().map(|it| html!(a href=(budget_link(it)) { (it) }))))
                    (fact("Most for one order", terms.per_call.map(money)))
                    (fact("Approval above", terms.approval_over.map(money)))
                    (fact("Always applies to", terms.supplier.as_ref()))
                }
            }
            @if visit.person.may_rule { section { h2 { "Change it" } (forms(&visit, &budget)) } }
        }
    };
    Ok(frame::page(&visit, name, &body))
}

pub async fn change(visit: Visit) -> Page {
    if !visit.person.may_rule {
        return Err(Problem::forbidden(
            "Changing a budget is for the people who may rule.",
        ));
    }
    let (fields, budget) = (&visit.fields, named(&visit).await?);
    let (name, by) = (budget.name.clone(), Some(visit.person.name.clone()));
    let reason = fields
        .typed("reason")
        .ok_or_else(|| Problem::invalid("This needs a reason. Go back and give one."))?;
    let reason = Some(reason);
    if let Ok(frozen) = fields.exact("frozen").parse() {
        visit
            .operate(Command::Freeze {
                name,
                frozen,
                by,
                reason,
            })
            .await?;
    } else if fields.exact("seen") == budget.limit.to_string() {
        let (_, limit) = typed_amount(fields.exact("limit"), &budget.currency)?;
        let change = SetBudget {
            name,
            limit: Some(limit),
            force: fields.typed("force").is_some(),
            by,
            reason,
            ..SetBudget::default()
        };
        visit
            .host()
            .buyer(
                buyer::Command::SetBudget(Box::new(change)),
                Given::default(),
            )
            .await?;
    } else {
        let message =
            "Someone has changed its limit since the page was drawn, so nothing was done.";
        return Err(Problem::new(
            StatusCode::CONFLICT,
            "This budget has changed",
            message,
        ));
    }
    Ok(Redirect::to(&link(
        "/budget",
        [("name", &*budget.name), ("done", "saved")],
    ))
    .into_response())
}

async fn read(visit: &Visit, name: Option<String>) -> Result<Vec<Budget>, Problem> {
    match visit.operate(Command::Budgets { name }).await? {
        Reply::Budgets { budgets } => Ok(budgets),
        _ => Err(Problem::unexpected()),
    }
}

async fn named(visit: &Visit) -> Result<Budget, Problem> {
    let name = visit.fields.exact("name").to_owned();
    match visit
        .host()
        .buyer(buyer::Command::Budget { name }, Given::default())
        .await?
    {
        buyer::Reply::Budget(budget) => Ok(budget),
        _ => Err(Problem::unexpected()),
    }
}

fn branches(budgets: &[Budget], parent: Option<&str>, depth: usize) -> Markup {
    html! {
        @for budget in budgets.iter().filter(|it| it.terms.parent.as_deref() == parent) {
            @let money = |amount: u64| words::money(amount, &budget.currency);
            tr {
                td {
                    @for level in 1..=depth { span.twig aria-hidden="true" { @if level == depth { "└" } } }
                    a href=(budget_link(&budget.name)) { bdi { (budget.name) } }
                    @if let Some(parent) = parent { span.unseen { ", part of " (parent) } }
                    @if budget.terms.frozen { " " strong.bad { "Frozen" } }
                }
                td { (gauge(budget)) " " span.quiet { (budget.current_period.as_deref().unwrap_or("in all")) } }
                td.amount data-label="Held" { (money(budget.held)) }
                td.amount data-label="Spent" { (money(budget.spent + budget.written_off)) }
                td.amount data-label="Left" { (money(budget.available)) }
                td.amount data-label="Limit" { (money(budget.limit)) }
            }
            (branches(budgets, Some(&budget.name), depth + 1))
        }
    }
}

fn gauge(budget: &Budget) -> Markup {
    let percent = (budget.used() * 100)
        .checked_div(budget.limit)
        .unwrap_or(100);
    html! {
        meter min="0" max="100" low="80" high="99" optimum="0" value=(percent) aria-label="Used" {}
        " " (percent) "%"
    }
}

fn forms(visit: &Visit, budget: &Budget) -> Markup {
    let frozen = budget.terms.frozen;
    let named = html! { (visit.form_token()) input type="hidden" name="name" value=(budget.name); };
    html! {
        form method="post" action="/budget" {
            (named)
            input type="hidden" name="seen" value=(budget.limit);
            .row {
                label {
                    span { "Limit" }
                    input name="limit" required inputmode="decimal" size="12"
                        value=(words::decimal(budget.limit.into(), &budget.currency));
                }
                label { span { "Why it changes" } input name="reason" required maxlength="500"; }
                button { "Set the limit" }
            }
            label { input type="checkbox" name="force"; " Even if more than that is already used" }
            p.quiet { "A program or a configuration that states this limit sets it again when it next starts." }
        }
        form.row method="post" action="/budget" {
            (named)
            input type="hidden" name="frozen" value=(!frozen);
            label {
                span { @if frozen { "Why it is unfrozen" } @else { "Why it is frozen" } }
                input name="reason" required maxlength="500";
            }
            button { @if frozen { "Unfreeze" } @else { "Freeze" } }
        }
    }
}
