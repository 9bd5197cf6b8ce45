//! How one delegation compares with its rows, and what that calls for.

use super::matching::{self, Name};
use super::rows::Billed;
use super::statement::{self, Statement};
use super::{Finding, Kind, Order, Remedy, Reply, Signing, date, number};
use crate::clock::Millis;
use crate::engine::buyer::delegation;
use crate::engine::context::{Context, Flow};
use crate::engine::store::record;
use crate::error::{Error, Result};
use crate::evidence::ruling::Verdict;
use crate::gate::{Gate, Transition};
use crate::json;
use crate::wit::gate::Obligation;
use crate::{limits, money};

const ORDERS_IN_A_PAGE: usize = 1000;
/// A remedy, or why there is none.
type Called = Result<Option<Remedy>, String>;

record! {
    State in DELEGATIONS {
        id: String,
        state: String,
    }
}

pub(super) fn page(cx: &mut Context, statement: &Statement, orders: &[Order]) -> Flow<Reply> {
    limits::count("a page", orders.len(), ORDERS_IN_A_PAGE, "delegations")?;
    let mut findings = Vec::new();
    if orders.is_empty() {
        return Ok(Reply::Compared { findings });
    }
    let marks = matching::marks(orders.len());
    let text = format!("SELECT id, state FROM holdback_delegations WHERE id IN ({marks})");
    let ids = orders.iter().map(|order| (&order.id).into()).collect();
    let states: Vec<State> = cx.store.query_as("compared", &text, ids)?;
    for order in orders {
        let found = (states.iter().find(|it| it.id == order.id))
            .ok_or_else(|| Error::not_found("the store no longer has it"))
            .and_then(|row| delegation::decode(&row.id, &row.state))
            .and_then(|gate| Transition::resume(gate, cx.now)?.finish())
            .and_then(|step| one(statement, order, &step.gate, cx.now));
        findings.extend(found.unwrap_or_else(|error| Some(Finding::failed(&order.id, error))));
    }
    Ok(Reply::Compared { findings })
}

pub(super) fn one(
    statement: &Statement,
    order: &Order,
    gate: &Gate,
    now: Millis,
) -> Result<Option<Finding>> {
    let billing = order.lines.iter().filter(|line| line.0 != matching::PAID);
    let rows = (billing.map(|line| json::read(&line.0)))
        .collect::<Result<Vec<Billed>, _>>()
        .map_err(|_| statement::not_ours())?;
    let held = gate.settlement.is_none();
    let case = Case {
        statement,
        gate,
        now,
        ours: if held {
            gate.terms.amount
        } else {
            gate.total()
        },
        decimals: money::exponent(&gate.terms.currency)?,
    };
    let (kind, billed, called) = match case.sum(&rows) {
        _ if rows.is_empty() && (case.ours == 0 || case.is_under_way()) => return Ok(None),
        _ if rows.is_empty() && !order.lines.is_empty() => {
            let why = "the statement has our payment of it, so it was billed on another";
            (Kind::Missing, None, Err(why.to_owned()))
        }
        _ if rows.is_empty() => (Kind::Missing, None, case.when_missing()),
        Err(why) => (Kind::Unclear, None, Err(why)),
        Ok(sum) => {
            let kind = if case.agrees_with(sum) {
                Kind::Agrees
            } else {
                Kind::Differs
            };
            (kind, Some(sum.net()), case.when_billed(sum, &rows))
        }
    };
    Ok(Some(Finding {
        kind,
        id: order.id.clone(),
        key: gate.terms.business_key.as_ref().map(|it| it.name.clone()),
        currency: Some(gate.terms.currency.clone()),
        ours: Some(case.ours),
        held,
        billed,
        lines: rows.iter().map(|row| row.line).collect(),
        remedy: called.clone().ok().flatten(),
        note: called.err(),
        applied: false,
        error: None,
    }))
}

struct Case<'a> {
    statement: &'a Statement,
    gate: &'a Gate,
    now: Millis,
    /// What it has cost, or its hold.
    ours: u64,
    decimals: usize,
}

/// What an order's rows add up to.
#[derive(Clone, Copy, Default)]
struct Sum {
    charged: u64,
    credited: u64,
}

impl Sum {
    fn net(self) -> i64 {
        self.charged.cast_signed() - self.credited.cast_signed()
    }
}

impl Case<'_> {
    fn sum(&self, rows: &[Billed]) -> Result<Sum, String> {
        let code = money::code(&self.gate.terms.currency);
        let mut sum = Sum::default();
        for row in rows {
            let fault = |fault: &str| format!("line {} {fault}", row.line);
            if let Some(doubt) = &row.doubt {
                return Err(fault(doubt));
            }
            if !number::can_mean(&row.label, code) {
                return Err(fault(&format!(
                    "is in {}, and the order is in {code}",
                    row.label
                )));
            }
            for amount in &row.amounts {
                let units = number::in_minor_units(amount, self.decimals)
                    .ok_or_else(|| fault(&format!("has {amount}, which is no amount of {code}")))?;
                let side = if units < 0 {
                    &mut sum.credited
                } else {
                    &mut sum.charged
                };
                *side = (side.checked_add(units.unsigned_abs()))
                    .filter(|sum| *sum <= limits::INTEGER)
                    .ok_or_else(|| fault("takes the sum past 2^53-1 minor units"))?;
            }
        }
        Ok(sum)
    }

    /// A refund often comes a statement after its charge. It agrees if we have credited as much.
    fn agrees_with(&self, sum: Sum) -> bool {
        let (gate, before) = (self.gate, self.ours + sum.credited);
        let was_credited = gate.settlement.is_some_and(|close| {
            let returned = gate.returning.as_ref().map(|it| it.amount);
            // Of paid work, the part of the hold that was not spent was never billed.
            let undone = (!close.paid).then_some(gate.terms.amount);
            [undone, Some(close.spent), returned].contains(&Some(before))
        });
        sum.charged == before || (sum.charged == 0 && sum.credited > 0 && was_credited)
    }

    /// It is held, and will close by itself unless something goes wrong.
    fn is_under_way(&self) -> bool {
        self.gate.settlement.is_none()
            && !matches!(
                self.gate.obligation(),
                Obligation::Escalated | Obligation::CompensationUnconfirmed
            )
    }

    fn when_billed(&self, sum: Sum, rows: &[Billed]) -> Called {
        let gate = self.gate;
        if self.agrees_with(sum) && (gate.settlement.is_some() || self.is_under_way()) {
            refuse_if(
                gate.disputed,
                "it is disputed, which `holdback correct` ends",
            )?;
            return Ok(None);
        }
        refuse_if(
            self.is_under_way(),
            "it is still under way, and may yet close by itself",
        )?;
        if let Some((line, caution)) = rows
            .iter()
            .find_map(|it| Some((it.line, it.caution.as_ref()?)))
        {
            return Err(format!("line {line} {caution}"));
        }
        let total = sum.charged.checked_sub(sum.credited).ok_or(
            "more is credited than charged, so the charge is on another statement: \
             reconcile one that has both, or settle it by hand",
        )?;
        self.check_is_not_stale()?;
        if total < self.ours {
            // With all that we paid among its charges, the statement lacks no earlier row.
            let begins_late = self
                .statement
                .span()
                .is_some_and(|it| gate.opened_at < it.start);
            refuse_if(
                begins_late && sum.charged != self.ours,
                &format!(
                    "it was ordered on {}, before the statement begins, so an earlier one may \
                     have the rest. If not, give --from and --to",
                    date::describe(gate.opened_at)
                ),
            )?;
            if let Some(gap) = &self.statement.gap {
                return Err(gap.clone());
            }
            refuse_if(
                sum.charged == 0,
                "its rows bill nothing, as a delivery note would, so its charge may be elsewhere",
            )?;
            refuse_if(
                self.has_unknown_charge(self.ours - total),
                "a row that fits no delegation has the amount that is lacking, and may be the rest",
            )?;
        }
        self.remedy(total)
    }

    /// Last month's statement must not take back this month's refund.
    fn check_is_not_stale(&self) -> Result<(), String> {
        let gate = self.gate;
        let is_after = |at: Millis| self.statement.span().map(|span| at >= span.end);
        let is_stale = match (gate.settlement, gate.total_changed_at()) {
            (Some(close), Some(at)) if at > close.at => is_after(at).unwrap_or(true),
            (Some(close), _) => !close.paid && is_after(close.at) == Some(true),
            (None, _) => gate
                .undo
                .is_some_and(|undo| is_after(undo.since) == Some(true)),
        };
        refuse_if(
            is_stale,
            "it has been undone, returned or corrected since, as far as the statement's dates \
             show. If the statement covers that too, give --from and --to",
        )
    }

    fn when_missing(&self) -> Called {
        let (statement, gate) = (self.statement, self.gate);
        let (Some(covers), None) = (statement.covers, statement.why_absence_shows_nothing()) else {
            return Ok(None);
        };
        let last_send = gate.send_limit();
        let ended_at = match gate.settlement {
            Some(close) if close.paid => close.at,
            _ => gate.task.since.max(last_send.unwrap_or(0).min(self.now)),
        };
        // No statement has what is yet to happen, whatever dates it is said to cover.
        refuse_if(
            gate.opened_at < covers.start + statement.margin
                || ended_at + statement.margin > covers.end.min(self.now),
            "it is too recent, or too near the edge of the dates, so it may be on another \
             statement (see --margin)",
        )?;
        refuse_if(
            gate.total_changed_at() > gate.settlement.map(|close| close.at),
            "its total has changed since it closed, so it is known to have been billed",
        )?;
        refuse_if(
            self.has_unknown_charge(self.ours),
            "a row that fits no delegation has the same amount, and may be this order",
        )?;
        refuse_if(
            !statement.unknown_charges.is_empty()
                && !statement.matched_by.iter().any(|it| self.has(*it)),
            "we lack the kind of name by which the rows match, so one that fits no delegation may be it",
        )?;
        self.remedy(0)
    }

    fn has_unknown_charge(&self, amount: u64) -> bool {
        let mut unknown = self.statement.unknown_charges.iter();
        unknown.any(|it| number::in_minor_units(it, self.decimals) == Some(amount.cast_signed()))
    }

    fn has(&self, name: Name) -> bool {
        let gate = self.gate;
        match name {
            Name::Id => true,
            Name::OurKey => gate.recipe.is_some(),
            Name::BusinessKey => gate.terms.business_key.is_some(),
            Name::Task => gate.task.id.is_some(),
            Name::Reference => !gate.references().is_empty(),
        }
    }

    /// What would make it have cost `total`.
    fn remedy(&self, total: u64) -> Called {
        let gate = self.gate;
        refuse_if(
            gate.has_open_return(),
            "a return is open, and will credit it when it closes",
        )?;
        refuse_if(
            total < self.ours && gate.task.phase.is_running(),
            "its task may still be running, and so may yet order",
        )?;
        let (action, verdict) = match (gate.settlement, total) {
            (Some(_), _) => (Signing::Correct, None),
            (None, 0) => (Signing::Undone, Some(Verdict::Undone)),
            (None, _) => (Signing::Keep, Some(Verdict::Keep)),
        };
        match verdict.and_then(|verdict| gate.obstacle_to_verdict(verdict, None)) {
            Some(obstacle) => Err(obstacle.to_string()),
            None => Ok(Some(Remedy { action, total })),
        }
    }
}

fn refuse_if(condition: bool, why: &str) -> Result<(), String> {
    match condition {
        true => Err(why.to_owned()),
        false => Ok(()),
    }
}

impl Finding {
    pub(super) fn failed(id: &str, error: Error) -> Self {
        Self {
            kind: Kind::Unclear,
            id: id.to_owned(),
            key: None,
            currency: None,
            ours: None,
            held: false,
            billed: None,
            lines: Vec::new(),
            remedy: None,
            note: None,
            applied: false,
            error: Some(error.into()),
        }
    }
}
