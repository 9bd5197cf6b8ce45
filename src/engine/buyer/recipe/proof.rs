//! Proving a `find`, without which "not found" shows nothing and a listed order may be anyone's.
//!
//! It must give exactly the order of a call that was done, and nothing for a key that was never
//! used. That is tried before each search and never remembered, so no proof can outlive the code,
//! the account or the upstream that it was made on.
//!
//! A call whose answer named an order that was still pending is done once that order is. It can
//! then prove its own search, so a supplier that never answers "done" at once needs no person.

use super::derive;
use super::questions::about;
use super::steps::{About, Run, Steps, or_none};
use crate::clock::Millis;
use crate::engine::buyer::delegation::Loaded;
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{Delegation, DoneCall};
use crate::engine::store::{Filter, Scan};
use crate::gate::Gate;
use crate::limits;

/// A call may since have been undone, and so be left out of a listing.
const CALLS_TRIED: usize = 2;

/// Notes that a delegation's call was done, so that it can prove its recipe's `find`.
pub(super) fn note_done(cx: &mut Context, gate: &Gate, reference: Option<String>) {
    cx.store.put(DoneCall {
        recipe: gate
            .recipe
            .as_ref()
            .map(|it| it.name.clone())
            .unwrap_or_default(),
        supplier: gate.terms.supplier.clone(),
        recency: limits::INTEGER - cx.now,
        id: gate.terms.id.clone(),
        reference,
    });
}

/// Whether `find` is proven as of `began_at`, with what it is told of this delegation.
pub(super) fn holds(cx: &mut Context, steps: &Steps, gate: &Gate, began_at: Millis) -> Run<bool> {
    // The newest calls may not show in a search yet, so older ones are tried too.
    let caught_up = began_at.saturating_sub(steps.recipe.lag.or(steps.recipe.lease).unwrap_or(0));
    let [newest, older] = [began_at + 1, caught_up].map(|by| done_calls(cx, steps.name, gate, by));
    for call in newest?.into_iter().chain(older?) {
        let Some(known) = known_call(cx, steps, gate, &call)? else {
            continue;
        };
        let gives_its_order = match (&steps.find(&known)?[..], &call.reference) {
            ([(found, _)], Some(reference)) => found == reference,
            (found, None) => !found.is_empty(),
            _ => false,
        };
        if gives_its_order {
            return lists_nothing_else(steps, gate, &known);
        }
    }
    Ok(gives_its_own_order_done(steps, gate)? && lists_nothing_else(steps, gate, &steps.about)?)
}

fn gives_its_own_order_done(steps: &Steps, gate: &Gate) -> Run<bool> {
    let Some(pending) = gate.recipe.as_ref().and_then(|it| it.pending_order()) else {
        return Ok(false);
    };
    match &steps.find(&steps.about)?[..] {
        [(found, content)] if *found == pending.reference => steps.is_done(content),
        _ => Ok(false),
    }
}

/// Whether `find` lists nothing for the request of `known` under a key that was never used.
fn lists_nothing_else(steps: &Steps, gate: &Gate, known: &About) -> Run<bool> {
    let unused = derive(&[&gate.terms.delegator, &gate.terms.id, "unused"]);
    let fresh = About {
        key: unused.clone(),
        task_id: known.task_id.as_ref().and(Some(unused)),
        result: None,
        request: known.request.clone(),
        opened_at: known.opened_at,
    };
    // A `find` that reads the answer may fail when it has none, and that lists nothing.
    let listed = match known.result {
        Some(_) => or_none(steps.find(&fresh))?.unwrap_or_default(),
        None => steps.find(&fresh)?,
    };
    Ok(listed.is_empty())
}

/// The newest calls that were done before `by`.
fn done_calls(cx: &mut Context, recipe: &str, gate: &Gate, by: Millis) -> Flow<Vec<DoneCall>> {
    let mut scan = Scan {
        prefix: vec![recipe.into(), (&gate.terms.supplier).into()],
        filters: vec![Filter::Above(
            "recency",
            (limits::INTEGER - by).cast_signed(),
        )],
        // SQL applies the filter. Any other store is read page by page until a row passes it.
        limit: if cx.store.is_sql() { CALLS_TRIED } else { 200 },
        ..Scan::default()
    };
    loop {
        let mut page = cx.store.scan::<DoneCall>(&scan)?;
        scan.after = page.next;
        if !page.rows.is_empty() || scan.after.is_none() {
            page.rows.truncate(CALLS_TRIED);
            return Ok(page.rows);
        }
    }
}

/// A done call that went the same way as this delegation's, with no more known of it: a `find` that
/// needs the task's id or the answer is blind to a call that has neither.
fn known_call(
    cx: &mut Context,
    steps: &Steps,
    gate: &Gate,
    call: &DoneCall,
) -> Flow<Option<About>> {
    let row = cx.store.get::<Delegation>(&[(&call.id).into()])?;
    let place = |gate: &Gate| {
        (
            gate.peer.endpoint.clone(),
            gate.recipe.as_ref().map(|it| it.key_place.clone()),
        )
    };
    let loaded = row.and_then(|row| Loaded::read(row).ok());
    let Some(Loaded { gate: known, .. }) = loaded.filter(|it| place(&it.gate) == place(gate))
    else {
        return Ok(None);
    };
    let known = about(cx, &known)?;
    Ok(Some(About {
        task_id: steps.about.task_id.as_ref().and(known.task_id),
        result: steps.about.result.as_ref().and(known.result),
        ..known
    }))
}
