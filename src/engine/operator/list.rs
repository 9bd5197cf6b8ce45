//! Lists of delegations and budgets.

use serde::{Deserialize, Serialize};

use super::query::Paging;
use super::{Listed, Reply};
use crate::clock::Millis;
use crate::engine::books::{self, budgets};
use crate::engine::buyer::delegation;
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::column;
use crate::engine::store::tables::Delegation;
use crate::error::{Error, Kind};
use crate::gate::Gate;
use crate::timeline;

/// A row that format 1 saved has only a guess at `attention_at`.
const COUNTS: &str = "SELECT (SELECT COUNT(*) FROM holdback_delegations) AS delegations, \
    (SELECT COUNT(*) FROM holdback_delegations WHERE unsettled = 1) AS unsettled, \
    (SELECT COUNT(*) FROM holdback_delegations \
        WHERE attention_at <= ? AND (updated_at > 0 OR at_risk IS NOT NULL)) AS needs_person, \
    (SELECT COUNT(*) FROM holdback_ledgers) AS ledgers";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(super) paging: Paging,
    pub(super) timelines: bool,
}

impl Listing {
    pub(super) fn run(&self, cx: &mut Context) -> Flow {
        cx.store.read_any_version()?;
        let found = self.paging.find(cx)?;
        let listed = (found.delegations.iter()).map(|(row, gate)| self.listed(cx, row, gate));
        Ok(Then::reply(Reply::Delegations {
            delegations: Vec::from_iter(listed).into_iter().collect::<Flow<_>>()?,
            with_closed: self.paging.query.has_closed(),
            damaged: found.damaged,
            after: found.after,
        }))
    }

    fn listed(&self, cx: &mut Context, row: &Delegation, gate: &Gate) -> Flow<Listed> {
        let summary = match &row.summary {
            // Format 1 kept none.
            None => delegation::request(cx, &row.id)?.map(|it| books::summary(&it)),
            summary => summary.clone(),
        };
        let needs = gate.needs();
        Ok(Listed {
            view: gate.view(),
            needs_since: gate.attention_at().filter(|_| !needs.is_empty()),
            at_risk: books::at_risk(gate, row),
            needs,
            summary,
            timeline: (self.timelines.then(|| timeline::row(&row.state))).transpose()?,
        })
    }
}

pub(super) fn count(cx: &mut Context, now: Millis) -> Flow {
    cx.store.read_any_version()?;
    let row = (cx.store.query("count", COUNTS, vec![now.into()])?.pop()).unwrap_or_default();
    Ok(Then::reply(Reply::Counts {
        delegations: column(&row, "delegations")?,
        unsettled: column(&row, "unsettled")?,
        needs_person: column(&row, "needs_person")?,
        ledgers: column(&row, "ledgers")?,
    }))
}

pub(super) fn budgets(cx: &mut Context, name: Option<&str>) -> Flow {
    let budgets = match name {
        None => budgets::all(cx)?,
        Some(name) => {
            vec![
                attempt(budgets::show(cx, name))?.map_err(|error| match error.kind() {
                    Kind::NotFound(_) => Error::invalid(format!(
                        "there is no budget '{name}': give a limit to set it"
                    )),
                    _ => error,
                })?,
            ]
        }
    };
    Ok(Then::reply(Reply::Budgets { budgets }))
}
