//! Open holds follow a supplier that has moved.
//!
//! Any card can claim any name, ledger and public keys, so a card's word is not enough. It takes the
//! user's: naming the old endpoint, pinning the hold's own keys for the new one, or connecting to the
//! very card that the hold trusts for its keys. A hold moves only once its old endpoint has failed,
//! since a supplier may serve at two.

use super::connection::Connection;
use crate::engine::context::{Context, Flow};
use crate::evidence::KeySet;
use crate::gate::Gate;
use crate::json;
use crate::protocol::Peer;

fn endpoint_key(old: &str) -> String {
    json::write(&["moved from", old])
}

fn name_key(supplier: &str) -> String {
    json::write(&["latest of", supplier])
}

/// Offers a new connection to the holds that it may serve.
pub(super) fn announce(cx: &mut Context, connection: &Connection, moved_from: Option<&str>) {
    let offer = &connection.offer;
    let has_identity = connection.keys.is_some() || offer.card_url.is_some();
    let by_name = (offer.extension.is_some() && has_identity).then(|| name_key(&offer.supplier));
    for key in by_name.into_iter().chain(moved_from.map(endpoint_key)) {
        cx.remember(key, Some(json::write(connection)));
    }
    if moved_from.is_some() {
        // After a move is rolled back, holds would otherwise go to and fro with no backoff.
        cx.remember(endpoint_key(&offer.peer.endpoint), None);
    }
}

/// Where the delegation's supplier now is, if that is somewhere else, and its card.
pub(super) fn successor(cx: &mut Context, gate: &Gate) -> Flow<Option<(Peer, Option<String>)>> {
    let named = Connection::recall_under(cx, &endpoint_key(&gate.peer.endpoint));
    let namesake = Connection::recall_under(cx, &name_key(&gate.terms.supplier));
    // With no ledger, it would run a repeated send or a request to compensate as new work.
    let named = named?.filter(|it| gate.terms.ledger.is_none() || it.offer.ledger().is_some());
    let mut namesake = namesake?.filter(|it| is_vouched_for(it, gate));
    if let Some(key) = namesake
        .as_ref()
        .map(|it| endpoint_key(&it.offer.peer.endpoint))
        && Connection::recall_under(cx, &key)?.is_some()
    {
        // The user has said that the supplier left there.
        namesake = None;
    }
    Ok(named.or(namesake).and_then(|it| {
        let (old, new) = (&gate.peer, it.offer.peer);
        let protocol = match (old.protocol, new.protocol) {
            // A task belongs to the revision that it was made in.
            (old, new) if old == new || (old.is_mcp() && new.is_mcp()) => old,
            (old, new) if old.is_a2a() && new.is_a2a() => new,
            _ => return None,
        };
        let route = old.route.clone();
        let card_url = gate.trust.card_url.as_ref().and(it.offer.card_url);
        (new.endpoint != old.endpoint).then_some((
            Peer {
                protocol,
                route,
                ..new
            },
            card_url,
        ))
    }))
}

fn is_vouched_for(connection: &Connection, gate: &Gate) -> bool {
    let pinned = (connection.keys.as_deref()).and_then(|keys| KeySet::parse("", keys).ok());
    let card_url = connection.offer.card_url.as_ref();
    gate.terms.ledger.is_some()
        && connection.offer.ledger() == gate.terms.ledger.as_ref()
        && (pinned.as_ref() == Some(&gate.trust.supplier)
            || (card_url.is_some() && card_url == gate.trust.card_url.as_ref()))
}
