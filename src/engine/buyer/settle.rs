//! The commands that record one fact about one delegation.

use super::delegation::{self, Advancing, Event, Loaded};
use super::{Reply, raise};
use crate::engine::context::{Context, Flow, Then};
use crate::error::Result;
use crate::money;

/// Who gives a command and why, and the version that they saw, as far as they say.
#[derive(Default)]
pub(super) struct Asker {
    pub by: Option<String>,
    pub reason: Option<String>,
    pub version: Option<String>,
}

pub(super) fn record(cx: &mut Context, id: &str, event: Event) -> Flow {
    Asker::default().record(cx, id, event)
}

/// The save holds only if the row is unchanged, so nothing can come between this check and it.
pub(super) fn load_as_seen(cx: &mut Context, id: &str, version: Option<&str>) -> Flow<Loaded> {
    let loaded = delegation::load(cx, id)?;
    if version.is_some() {
        loaded.at(cx.now)?.check_version(version)?;
    }
    Ok(loaded)
}

impl Asker {
    pub fn record(&self, cx: &mut Context, id: &str, event: Event) -> Flow {
        let loaded = load_as_seen(cx, id, self.version.as_deref())?;
        let saved = delegation::apply_to(cx, &loaded, Advancing::IfServed, &|it| {
            it.on_behalf_of(self.by.as_deref(), self.reason.as_deref())?;
            event(it)
        })?;
        Ok(Then::reply(Reply::from(&saved.gate)))
    }

    pub fn take_back(&self, cx: &mut Context, id: &str, fee_cap: Option<&str>) -> Flow {
        let (reason, fee_cap) = (self.reason.as_deref(), amount_of(cx, id, fee_cap)?);
        self.record(cx, id, &|it| {
            it.take_back(reason.unwrap_or_default(), fee_cap)
        })
    }

    pub fn present(&self, cx: &mut Context, id: &str, jws: &str) -> Flow {
        let gate = delegation::load(cx, id)?.gate;
        let approvers = raise::approvers_now(cx, &gate)?;
        self.record(cx, id, &|it| it.present_to(jws, &approvers))
    }
}

/// Work that was paid for before its caller stopped stays as it is.
pub(super) fn abandon(cx: &mut Context, id: &str) -> Flow {
    record(cx, id, &|transition| match transition.gate() {
        gate if gate.settlement.is_some() || gate.undo.is_some() => Ok(()),
        _ => transition.revoke(Some("its caller stopped")),
    })
}

/// Reads an amount that has to be in the currency of a hold.
pub(super) fn amount_in(loaded: &Loaded, amount: &str) -> Result<u64> {
    money::parse_in(amount, &loaded.gate.terms.currency)
}

fn amount_of(cx: &mut Context, id: &str, amount: Option<&str>) -> Flow<Option<u64>> {
    let loaded = delegation::load(cx, id)?;
    Ok(amount.map(|it| amount_in(&loaded, it)).transpose()?)
}

pub(super) fn accept(
    cx: &mut Context,
    id: &str,
    amount: Option<&str>,
    over: bool,
    reference: Option<&str>,
) -> Flow {
    let amount = amount_of(cx, id, amount)?;
    record(cx, id, &|transition| {
        reference
            .map(|it| transition.note_reference(it))
            .transpose()?;
        transition.accept(amount, over)
    })
}
