//! The buyer's part of the worker: which delegations are due, and the job that advances one.

use serde::{Deserialize, Serialize};

use super::Stage;
use super::delegation::{self, Advancing, Loaded};
use crate::clock::{MINUTE, Millis};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::tables::{BarredSupplier, DUE_DELEGATIONS, Delegation};
use crate::engine::store::{Filter, Page, Scan, record};
use crate::engine::worker::{self, Due, Wanted};
use crate::protocol::Protocol;

record! {
    DueDelegation in DELEGATIONS {
        id: String,
        supplier: String,
        due_at: Millis,
    }
}

/// A supplier's cancels take turns apart from its polls, so that they never wait behind them.
pub(super) fn group(supplier: &str, urgent: bool) -> String {
    format!("{} {supplier}", if urgent { "stop" } else { "poll" })
}

pub(in crate::engine) fn due(cx: &mut Context, urgent: bool, wanted: Wanted) -> Flow<Page<Due>> {
    let delegator = cx.config.gate.as_ref().map(|gate| gate.delegator.as_str());
    let kind = group("", urgent);
    let busy = wanted
        .busy
        .iter()
        .filter_map(|group| group.strip_prefix(&kind));
    let unspoken = [Protocol::Temporal, Protocol::StepFunctions]
        .into_iter()
        .filter(|protocol| !delegation::can_speak(cx, *protocol));
    let filters = (busy.map(|supplier| Filter::IsNot("supplier", supplier.into())))
        .chain(unspoken.map(|protocol| Filter::IsNot("protocol", protocol.to_string().into())))
        .chain(wanted.filter.clone())
        .collect();
    let page = cx.store.scan::<DueDelegation>(&Scan {
        index: Some(&DUE_DELEGATIONS),
        prefix: vec![delegator.into(), urgent.into()],
        filters,
        after: wanted.after,
        limit: wanted.limit,
        ..Scan::default()
    })?;
    let rows = page.rows.into_iter().map(|row| Due {
        at: row.due_at,
        key: format!("advance {}", row.id),
        group: group(&row.supplier, urgent),
        stage: Stage::Advance(Advance {
            id: row.id,
            supplier: row.supplier,
        })
        .into(),
    });
    Ok(Page {
        rows: rows.collect(),
        next: page.next,
    })
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Advance {
    id: String,
    supplier: String,
}

impl Advance {
    pub(super) fn run(self, cx: &mut Context) -> Flow {
        let row = cx.store.get::<Delegation>(&[(&self.id).into()]);
        // The save will ask for it.
        cx.store.get::<BarredSupplier>(&[(&self.supplier).into()])?;
        let Some(row) = row? else {
            return Ok(Then::done());
        };
        worker::make_room(cx, &group(&self.supplier, row.urgent));
        // Another worker was first.
        if !worker::is_due(row.due_at, row.updated_at, cx.now) {
            return Ok(Then::done());
        }
        let saved = Loaded::read(row.clone())
            .map_err(Into::into)
            .and_then(|loaded| delegation::apply_to(cx, &loaded, Advancing::Yes, &|_| Ok(())));
        if let Err(error) = attempt(saved)? {
            cx.log_error(&format!("delegation {:?} is damaged", self.id), &error);
            // Or it would come first for ever.
            let due_at = Some(cx.now + MINUTE);
            cx.store.update(
                &row,
                Delegation {
                    due_at,
                    updated_at: cx.now,
                    ..row.clone()
                },
            );
        }
        Ok(Then::done())
    }
}
