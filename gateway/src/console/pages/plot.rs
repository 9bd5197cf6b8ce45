//! A budget's use over time, drawn backwards from today's total.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Mutex;

use holdback::engine::books::Budget;
use holdback::engine::operator::{Command, Reply};
use maud::{Markup, html};

use crate::console::access::Visit;
use crate::console::frame::{self, Problem};
use crate::console::words;
use crate::{host, lock};

const MINUTE: u64 = 60_000;
const STEPS: u64 = 400;
/// An entry bears its writer's time, and is committed a moment later.
const SETTLES_WITHIN: u64 = MINUTE;

/// What has been added up already, by budget. The journal only grows, so a page reads no more of it
/// than is new.
#[derive(Default)]
pub struct Histories(Mutex<HashMap<String, History>>);

#[derive(Clone, Default)]
struct History {
    period: Option<String>,
    until: u64,
    /// The change in use, by the time at which its step begins.
    changes: BTreeMap<u64, i128>,
}

pub async fn of(visit: &Visit, budget: &Budget) -> Result<Markup, Problem> {
    let (now, step) = (host::now(), step(budget));
    let (start, settled) = ((now / step - STEPS) * step, now - SETTLES_WITHIN);
    let known = lock(&visit.console.histories.0).get(&budget.name).cloned();
    let mut history = (known
        .filter(|it| it.period == budget.current_period && it.until <= settled))
    .unwrap_or_default();
    history.period.clone_from(&budget.current_period);
    history.changes.retain(|at, _| *at >= start);
    history
        .extend(visit, budget, history.until.max(start)..settled)
        .await?;
    lock(&visit.console.histories.0).insert(budget.name.clone(), history.clone());
    history.extend(visit, budget, settled..now + 1).await?;
    Ok(draw(budget, &history.changes, now))
}

/// Long enough for a whole period to fit.
fn step(budget: &Budget) -> u64 {
    match budget.terms.period.as_deref().unwrap_or_default() {
        period if period.starts_with("day") => 5 * MINUTE,
        period if period.starts_with("week") => 30 * MINUTE,
        period if period.starts_with("month") => 120 * MINUTE,
        _ => 1440 * MINUTE,
    }
}

impl History {
    async fn extend(
        &mut self,
        visit: &Visit,
        budget: &Budget,
        times: Range<u64>,
    ) -> Result<(), Problem> {
        let command = Command::Movements {
            name: budget.name.clone(),
            period: budget.current_period.clone(),
            since: times.start,
            until: times.end,
            step: step(budget),
        };
        let Reply::Movements { movements } = visit.operate(command).await? else {
            return Err(Problem::unexpected());
        };
        for it in movements {
            let change: i128 = [it.held, it.spent, it.written_off]
                .map(i128::from)
                .iter()
                .sum();
            *self.changes.entry(it.at).or_default() += change;
        }
        self.until = times.end;
        Ok(())
    }
}

fn draw(budget: &Budget, changes: &BTreeMap<u64, i128>, now: u64) -> Markup {
    let Some(start) = changes.keys().next().map(|first| first - step(budget)) else {
        return html!(p.quiet { "Nothing has moved in this time." });
    };
    let mut used = i128::from(budget.used()) - changes.values().sum::<i128>();
    let mut levels = vec![(start, used)];
    for (at, change) in changes {
        used += change;
        levels.push((*at, used));
    }
    let limit = i128::from(budget.limit);
    let top = levels
        .iter()
        .map(|(_, used)| *used)
        .fold(limit, i128::max)
        .max(1);
    let y = |amount: i128| 1000 - amount * 950 / top;
    let x = |at: u64| (at - start) * 1000 / (now - start);
    let steps = String::from_iter(
        levels
            .iter()
            .map(|(at, used)| format!("H{}V{}", x(*at), y(*used))),
    );
    let [used, limit_text] = [used, limit].map(|it| words::money(it, &budget.currency));
    html! {
        .axis { span.bad { "Limit, dashed: " (limit_text) } span { "Used now: " (used) } }
        svg.plot viewBox="0 0 1000 1000" preserveAspectRatio="none" role="img"
            aria-label={ "Use over time, which has come to " (used) " of " (limit_text) } {
            path.used d={ "M0 1000" (steps) "H1000V1000" } {}
            path.limit d={ "M0 " (y(limit)) "H1000" } {}
        }
        .axis { (frame::time(start)) span { "Now" } }
    }
}
