//! A supplier that moves. Only the engine can tell a gate so.

use serde_json::{Value, json};

use crate::support::wire::{ENDPOINT, Wired, card, failed, ok, response, standing, task};
use crate::support::{MINUTE, parse};

const NEW_AGENT: &str = "https://new.example";
const NEW_ENDPOINT: &str = "https://new.example/rpc";

/// Revokes a working task whose endpoint has died, after connecting to the new one with `connect`.
fn revoked_after_a_move(connect: Value) -> Wired {
    let mut buyer = Wired::agent(card(json!({})));
    buyer.on("SendMessage", ok(json!({ "task": task("WORKING") })));
    buyer.order();

    let interface =
        json!({ "url": NEW_ENDPOINT, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
    let moved = card(json!({ "supportedInterfaces": [interface] }));
    buyer.on(
        &format!("GET {NEW_AGENT}/.well-known/agent-card.json"),
        response(200, moved),
    );
    buyer.on("CancelTask", ok(task("CANCELED")));
    buyer.script(|request| (request.action["url"] == ENDPOINT).then(|| failed("timed_out")));
    buyer.connect(connect).unwrap();
    buyer.revoke();
    buyer
}

#[test]
fn an_open_hold_follows_a_supplier_only_on_the_users_word() {
    let to = json!({ "a2a": { "url": NEW_AGENT } });
    let mut told = revoked_after_a_move(json!({ "to": to, "moved_from": ENDPOINT }));
    assert!(standing(&told.pass(0)).starts_with("canceled"));
    let trail = told.host.rows("records");
    let lines = trail.iter().filter_map(|row| row["line"].as_str());
    let moves: Vec<_> = lines
        .map(parse)
        .filter(|it| it["event"] == "supplier_moved")
        .map(|mut it| it["detail"].take())
        .collect();
    assert_eq!(moves, [json!({ "from": ENDPOINT, "to": NEW_ENDPOINT })]);

    let mut untold = revoked_after_a_move(json!({ "to": to }));
    assert!(standing(&untold.pass(MINUTE)).starts_with("working"));
}
