//! Telling people, once, that something has come to need them.
//!
//! Everything that is new goes into one notification, which is saved in the transaction that marks
//! its subjects as noticed. There is never a second until the first has arrived, so an outage on
//! either side ends in one message and not in a flood.

use serde::{Deserialize, Serialize};

use crate::clock::{self, HOUR, Millis};
use crate::engine::books::{self, budgets};
use crate::engine::buyer::delegation;
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::record;
use crate::engine::store::tables::{Table, table};
use crate::error::{Error, Result};
use crate::gate::Need;
use crate::{id, json};

/// How many holds a notification names. It counts the rest.
const NAMED: usize = 10;
/// A hold that recovers and fails again is not told of twice within this time.
const QUIET: Millis = HOUR;
const LONGEST_BACKOFF: Millis = HOUR;

const ALERTS: Table = table("alerts", &["subject"]);
const OUTBOX: Table = table("outbox", &["name"]);
const WEBHOOK: &str = "webhook";

/// A row that format 1 saved has only a guess at `attention_at`.
const UNNOTICED: &str = "SELECT id, attention_at FROM holdback_delegations \
    WHERE attention_at <= ? AND (updated_at > 0 OR at_risk IS NOT NULL) AND NOT EXISTS ( \
        SELECT 1 FROM holdback_alerts WHERE subject = 'hold ' || id \
        AND (occasion = attention_at OR noticed_at > ?)) \
    ORDER BY COALESCE(at_risk, held) DESC, id LIMIT 10000";

/// When to notify.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AlertRules {
    /// The least time between two notifications, and before the first retry.
    pub every: Millis,
    /// A budget is near its limit once it has used this many percent of it.
    pub budget_percent: u8,
}

/// All that is new since the last one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notification {
    /// The same on every try, so that a receiver can drop a repeat.
    pub id: String,
    /// Those with the most money at risk.
    pub holds: Vec<HoldAlert>,
    /// How many more have come to need a person.
    pub more_holds: usize,
    /// Those that are near their limit.
    pub budgets: Vec<BudgetAlert>,
}

/// A delegation that has come to need a person. Nothing in it was written by an agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "as in a list of delegations")]
pub struct HoldAlert {
    pub id: String,
    pub needs: Vec<Need>,
    pub supplier: String,
    pub at_risk: u64,
    pub currency: String,
}

/// A budget that is near its limit. It is told of once for each period and limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "as in a budget")]
pub struct BudgetAlert {
    pub name: String,
    pub period: Option<String>,
    pub used: u64,
    pub limit: u64,
    pub currency: String,
}

record! {
    /// Something that has been put in a notification.
    Noticed in ALERTS {
        subject: String,
        /// Since when a hold needed a person, or what a budget's limit was. Another is news.
        occasion: u64,
        noticed_at: Millis,
    }
}

record! {
    Outbox in OUTBOX {
        name: String,
        version: u64,
        /// As JSON, until it has arrived.
        notification: Option<String>,
        attempts: u64,
        next_at: Millis,
    }
}

record! {
    Unnoticed in DELEGATIONS {
        id: String,
        attention_at: Millis,
    }
}

pub(super) fn next(
    cx: &mut Context,
    rules: AlertRules,
    as_of: Millis,
) -> Flow<Option<Notification>> {
    let before = cx.store.get::<Outbox>(&[WEBHOOK.into()])?;
    // A wait that is longer than any backoff was set by a clock that ran ahead.
    let longest = LONGEST_BACKOFF.max(rules.every);
    let wait = (before.as_ref()).map_or(0, |it| it.next_at.saturating_sub(cx.now));
    if (1..=longest).contains(&wait) {
        return Ok(None);
    }
    let unsent = before.as_ref().map(Outbox::unsent).transpose()?.flatten();
    let notification = match unsent {
        Some(unsent) => unsent,
        None => match gather(cx, rules, as_of)? {
            Some(new) => new,
            None => return Ok(None),
        },
    };
    let attempts = before.as_ref().map_or(0, |it| it.attempts);
    let backoff = rules.every.saturating_mul(1 << attempts.min(32));
    let after = Outbox {
        name: WEBHOOK.to_owned(),
        version: before.as_ref().map_or(1, |it| it.version + 1),
        notification: Some(json::write(&notification)),
        attempts: attempts + 1,
        next_at: from_now(cx, backoff.min(longest))?,
    };
    match &before {
        Some(before) => cx.store.update(before, after),
        None => cx.store.insert(after),
    }
    Ok(Some(notification))
}

pub(super) fn notified(cx: &mut Context, id: &str, rules: AlertRules) -> Flow {
    if let Some(before) = cx.store.get::<Outbox>(&[WEBHOOK.into()])?
        && before.unsent()?.is_some_and(|it| it.id == id)
    {
        let after = Outbox {
            version: before.version + 1,
            notification: None,
            attempts: 0,
            next_at: from_now(cx, rules.every)?,
            ..before.clone()
        };
        cx.store.update(&before, after);
    }
    Ok(Then::done())
}

fn gather(cx: &mut Context, rules: AlertRules, as_of: Millis) -> Flow<Option<Notification>> {
    let parameters = vec![as_of.into(), as_of.saturating_sub(QUIET).into()];
    let unnoticed: Vec<Unnoticed> = cx.store.query_as("unnoticed", UNNOTICED, parameters)?;
    let named = Vec::from_iter(unnoticed.iter().take(NAMED).map(|it| hold(cx, &it.id)));
    let named = named.into_iter().collect::<Flow<Vec<_>>>()?;
    let budgets = nearly_used(cx, rules.budget_percent)?;
    if unnoticed.is_empty() && budgets.is_empty() {
        return Ok(None);
    }

    let of_holds = (unnoticed.iter()).map(|it| (format!("hold {}", it.id), it.attention_at));
    for (subject, occasion) in of_holds.chain(budgets.iter().map(|it| (it.subject(), it.limit))) {
        cx.store.put(Noticed {
            subject,
            occasion,
            noticed_at: cx.now,
        });
    }
    let holds = Vec::from_iter(named.into_iter().flatten());
    Ok(Some(Notification {
        id: id::mint()?,
        more_holds: unnoticed.len() - holds.len(),
        holds,
        budgets,
    }))
}

/// One that is damaged, or has just recovered, is counted and not named.
fn hold(cx: &mut Context, id: &str) -> Flow<Option<HoldAlert>> {
    let loaded = attempt(delegation::load(cx, id))?;
    let Ok((gate, row)) = loaded.and_then(|it| Ok((it.at(cx.now)?, it.row))) else {
        return Ok(None);
    };
    Ok(books::at_risk(&gate, &row).map(|at_risk| HoldAlert {
        id: row.id,
        needs: gate.needs(),
        supplier: row.supplier,
        at_risk,
        currency: row.currency,
    }))
}

fn nearly_used(cx: &mut Context, percent: u8) -> Flow<Vec<BudgetAlert>> {
    let all = budgets::all(cx)?.into_iter().map(|it| BudgetAlert {
        used: it.used(),
        name: it.name,
        period: it.current_period,
        limit: it.limit,
        currency: it.currency,
    });
    let is_near = |it: &BudgetAlert| {
        it.used > 0 && u128::from(it.used) * 100 >= u128::from(it.limit) * u128::from(percent)
    };
    let near = all.filter(is_near);
    let asked =
        Vec::from_iter(near.map(|it| (cx.store.get::<Noticed>(&[it.subject().into()]), it)));
    let mut new = Vec::new();
    for (noticed, budget) in asked {
        if noticed?.is_none_or(|it| it.occasion != budget.limit) {
            new.push(budget);
        }
    }
    Ok(new)
}

fn from_now(cx: &Context, wait: Millis) -> Result<Millis> {
    clock::checked("the next notification", cx.now.saturating_add(wait))
}

impl BudgetAlert {
    fn subject(&self) -> String {
        json::write(&("budget", &self.name, &self.period))
    }
}

impl Outbox {
    fn unsent(&self) -> Result<Option<Notification>> {
        let read = self.notification.as_deref().map(serde_json::from_str);
        (read.transpose()).map_err(|_| Error::corrupt("the unsent notification cannot be read"))
    }
}
