//! Collecting: saving that the agent is about to hear of its order.

use super::stored::Uncollected;
use super::{Reply, Route};
use crate::engine::buyer::delegation::{self, Advancing, Event, Loaded};
use crate::engine::buyer::recipe;
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::Delegation;
use crate::gate::Gate;

/// Saves `event` and, unless the caller has gone, the collection. With neither, nothing is written.
pub(super) fn save(cx: &mut Context, loaded: &Loaded, event: Option<Event>) -> Flow<Gate> {
    let collects = !cx.host.caller_has_gone;
    if event.is_none() && (loaded.gate.is_collected() || !collects) {
        return Ok(loaded.at(cx.now)?);
    }
    let saved = delegation::apply_to(cx, loaded, Advancing::IfServed, &|transition| {
        event.map(|event| event(transition)).transpose()?;
        if collects {
            transition.collect();
        }
        Ok(())
    })?;
    strike_off(cx, &saved.gate)?;
    Ok(saved.gate)
}

/// Takes a call off its route's list, if nothing is left to collect.
pub(super) fn strike_off(cx: &mut Context, gate: &Gate) -> Flow<()> {
    let Some(relayed) = gate.relayed.as_ref().filter(|_| !awaits_collection(gate)) else {
        return Ok(());
    };
    let route = Route {
        caller: relayed.caller.clone(),
        upstream: relayed.upstream.clone(),
    };
    if let Some(listed) = route.uncollected(cx, &gate.terms.id)? {
        cx.store.delete(&listed);
    }
    Ok(())
}

fn awaits_collection(gate: &Gate) -> bool {
    !gate.is_collected() && gate.undo.is_none() && gate.settlement.is_none()
}

/// Collects each of the caller's orders that an answer names.
pub(super) fn named_in(cx: &mut Context, route: &Route, answer: &str) -> Flow {
    let prefix = [route.digest(cx)?.into()];
    let listed = cx.store.all::<Uncollected>(None, &prefix)?;
    let rows: Vec<_> = (listed.iter())
        .map(|it| cx.store.get::<Delegation>(&[(&it.id).into()]))
        .collect();
    for (listed, row) in listed.iter().zip(rows) {
        // One that is damaged must not stop every answer on its route.
        match row?.and_then(|row| Loaded::read(row).ok()) {
            Some(loaded) if !awaits_collection(&loaded.gate) => cx.store.delete(listed),
            Some(loaded) if names(answer, &loaded.gate) => drop(save(cx, &loaded, None)?),
            Some(_) => {}
            None => cx.store.delete(listed),
        }
    }
    Ok(Then::reply(Reply::Allowed {}))
}

/// The key counts too: an agent that lists its orders may see one before the search does.
fn names(answer: &str, gate: &Gate) -> bool {
    let key = recipe::key_of(&gate.terms.delegator, &gate.terms.id);
    let orders = gate.recipe.iter().flat_map(|it| &it.orders);
    let mut names = orders.map(|it| &it.reference).chain(&gate.task.id);
    answer.contains(&key) || names.any(|name| has_word(answer, name))
}

/// `ord-1` is not in `ord-12`, and nor is `7` in `7.50`.
fn has_word(text: &str, word: &str) -> bool {
    let goes_on = |beside: &mut dyn Iterator<Item = char>| match beside.next() {
        Some('.') => beside.next().is_some_and(|it| it.is_ascii_digit()),
        next => next.is_some_and(|it| it.is_alphanumeric() || matches!(it, '-' | '_')),
    };
    text.match_indices(word).any(|(at, _)| {
        let (before, after) = (text.get(..at), text.get(at + word.len()..));
        !goes_on(&mut before.unwrap_or_default().chars().rev())
            && !goes_on(&mut after.unwrap_or_default().chars())
    })
}
