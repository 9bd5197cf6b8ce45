//! The commands that only read.

use std::collections::BTreeMap;

use super::Reply;
use super::delegation::{self, Loaded};
use crate::clock::Millis;
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::{AuditLine, BusinessKey, Delegation, OPEN_DELEGATIONS};
use crate::engine::store::{Cursor, Filter, Scan, record};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::wit::types::AuditRecord;
use crate::{limits, timeline};

const PAGE: usize = 200;

pub(super) fn get(cx: &mut Context, id: &str) -> Flow {
    let gate = delegation::load(cx, id)?.at(cx.now)?;
    Ok(Then::reply(Reply::from(&gate)))
}

/// The id of the delegation that one of this buyer's business keys names.
pub(crate) fn holder_of(cx: &mut Context, key: &str) -> Flow<Option<String>> {
    let key = [delegator(cx)?.into(), key.into()];
    Ok(cx.store.get::<BusinessKey>(&key)?.map(|it| it.id))
}

pub(super) fn find(cx: &mut Context, key: &str) -> Flow {
    let missing = || Error::not_found(format!("the key {key:?} names no delegation"));
    let id = holder_of(cx, key)?.ok_or_else(missing)?;
    get(cx, &id)
}

pub(super) fn holds(cx: &mut Context, supplier: Option<String>, after: Option<Cursor>) -> Flow {
    let mut scan = open_delegations(delegator(cx)?);
    scan.after = after;
    (scan.filters).extend(supplier.map(|it| Filter::Is("supplier", it.into())));
    let page = cx.store.scan::<Delegation>(&scan)?;
    let mut views = Vec::new();
    for row in page.rows {
        let id = row.id.clone();
        match Loaded::read(row).and_then(|loaded| loaded.at(cx.now)) {
            Ok(gate) => views.push(gate.view()),
            Err(error) => cx.log_error(&format!("delegation {id:?} is damaged"), &error),
        }
    }
    let after = page.next;
    Ok(Then::reply(Reply::Page { views, after }))
}

fn open_delegations(delegator: &str) -> Scan {
    Scan {
        index: Some(&OPEN_DELEGATIONS),
        filters: vec![Filter::Is("delegator", delegator.into())],
        limit: PAGE,
        ..Scan::default()
    }
}

record! {
    Held in DELEGATIONS {
        currency: String,
        obligation: String,
        held: u64,
        opened_at: Millis,
    }
}

/// The running totals of [`exposure`], on a store that cannot add up.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Exposure {
    held: BTreeMap<String, u64>,
    oldest_unconfirmed_age: Millis,
    after: Option<Cursor>,
}

pub(super) fn exposure(cx: &mut Context, mut sums: Exposure) -> Flow {
    const SUMS: &str = "SELECT currency, obligation, CAST(SUM(held) AS BIGINT) AS held, \
        MIN(opened_at) AS opened_at FROM holdback_delegations \
        WHERE delegator = ? AND reason IS NULL GROUP BY currency, obligation";
    let delegator = delegator(cx)?;
    let rows = if cx.store.is_sql() {
        cx.store
            .query_as("exposure", SUMS, vec![delegator.into()])?
    } else {
        let after = sums.after.take();
        let page = cx.store.scan::<Held>(&Scan {
            after,
            ..open_delegations(delegator)
        })?;
        sums.after = page.next;
        page.rows
    };
    for row in rows {
        let held = sums.held.entry(row.currency).or_default();
        *held = held.saturating_add(row.held);
        if matches!(&*row.obligation, "compensation_unconfirmed" | "escalated") {
            let age = cx.now.saturating_sub(row.opened_at);
            sums.oldest_unconfirmed_age = sums.oldest_unconfirmed_age.max(age);
        }
    }
    Ok(match sums.after {
        Some(_) => Then::next(super::Stage::Exposure(sums)),
        None => Then::reply(Reply::Exposure {
            held: sums.held,
            oldest_unconfirmed_age: sums.oldest_unconfirmed_age,
        }),
    })
}

pub(super) fn explain(cx: &mut Context, id: &str) -> Flow {
    let gate = delegation::load(cx, id)?.at(cx.now)?;
    Ok(Then::reply(Reply::Ways {
        ways: gate.ways_out(),
        can: gate.choices(),
        version: gate.version(),
        view: gate.view(),
    }))
}

pub(super) fn records(cx: &mut Context, id: &str) -> Flow {
    let lines = cx.store.all::<AuditLine>(None, &[id.into()])?;
    let records = lines.into_iter().map(|AuditLine { seq, line, .. }| {
        // A damaged line is shown all the same: `verify` is what finds fault with it.
        let parsed = Json::parse("the record", &line, limits::STATE).ok();
        let event = parsed
            .and_then(|it| it.get("event")?.str())
            .unwrap_or_default();
        AuditRecord {
            seq: seq.try_into().unwrap_or(u32::MAX),
            event: event.into_owned(),
            line,
        }
    });
    let records = records.collect();
    Ok(Then::reply(Reply::Records { records }))
}

pub(super) fn timeline(cx: &mut Context, id: &str) -> Flow {
    let json = timeline::row(&delegation::load(cx, id)?.row.state)?;
    Ok(Then::reply(Reply::Json { json }))
}

pub(super) fn stored_result(cx: &mut Context, id: &str) -> Flow {
    let json = delegation::result(cx, id)?.unwrap_or_else(|| "null".to_owned());
    Ok(Then::reply(Reply::Json { json }))
}

pub(crate) fn delegator<'a>(cx: &Context<'a>) -> Result<&'a str> {
    let gate = cx.config.gate.as_ref().map(|gate| gate.delegator.as_str());
    gate.ok_or_else(|| Error::invalid("this command needs the configuration of a gate"))
}
