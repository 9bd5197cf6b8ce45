//! Messages to an A2A agent, stock or cooperative.

use serde_json::{Value, json};

use super::gateway::*;
use super::tasks::act;
use crate::support::keys::{SUPPLIER_KEY, receipt};
use crate::support::{BUYER, MINUTE, SUPPLIER, URI, merge, parse};

/// `changes` go over its card.
fn agent(changes: Value) -> Gateway {
    let mut gateway = Gateway::with(json!({ "key": null }));
    let interface = json!({ "url": SHOP, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
    let card = merge(
        json!({ "name": "Shop", "supportedInterfaces": [interface] }),
        changes,
    );
    let connect = json!({ "to": { "a2a": { "url": SHOP, "card": card.to_string() } } });
    let connected = gateway.run(json!({ "buyer": { "connect": connect } }));
    let connection = &connected.unwrap()["connection"];
    gateway.usual["plane"] =
        json!({ "a2a": { "connection": connection, "waits_for_task": false } });
    gateway.usual["request"] = message("m-1", None).into();
    gateway.shop.task = task("working");
    gateway
}

fn message(id: &str, context: Option<&str>) -> String {
    json!({ "messageId": id, "contextId": context, "parts": [{ "text": "40 chairs" }] }).to_string()
}

fn task(state: &str) -> Value {
    json!({ "id": "t", "status": { "state": state } })
}

fn started() -> Fate {
    Fate::Orders(result(json!({ "task": task("working") })))
}

#[test]
fn a_message_is_the_same_whatever_its_id_and_another_in_another_context() {
    let mut gateway = agent(json!({}));
    gateway
        .expect(started())
        .call_and_leave(json!({ "key": "m-1" }));
    let reply = gateway.call(json!({ "key": "m-2", "request": message("m-2", None) }));
    assert_eq!(
        (told(&reply), &reply["answer"]["task"]),
        ("replay", &json!("t"))
    );

    let stamp = gateway.shop.relays[0]["stamp"].clone();
    let metadata = parse(stamp["metadata"].as_str().unwrap());
    assert_eq!(stamp["message_id"], gateway.hold()["id"]);
    assert_eq!(metadata["holdback/key"], gateway.shop.books.charges[0].key);
    assert_eq!(
        (metadata.get(URI), &stamp["extension"]),
        (Some(&Value::Null), &Value::Null)
    );

    let elsewhere = json!({ "request": message("m-3", Some("c")) });
    assert_eq!(told(&gateway.expect(started()).call(elsewhere)), "answer");
}

#[test]
fn a_task_whose_response_was_lost_is_found_by_its_message() {
    let mut gateway = agent(json!({}));
    gateway.expect(Fate::Lost);
    let flight = gateway.begin(gateway.command(json!({})));
    let history = json!({ "history": [{ "messageId": gateway.hold()["id"] }] });
    gateway.shop.task = json!({ "tasks": [merge(task("working"), history)] });
    assert_eq!(gateway.finish(flight)["task"]["task"], "t");
    assert_eq!(act(&mut gateway, "bo", json!("read")), "not_found");
}

#[test]
fn a_client_that_waits_for_the_task_to_stop_has_not_collected_it_yet() {
    let mut gateway = agent(json!({}));
    gateway.usual["plane"]["a2a"]["waits_for_task"] = true.into();
    assert_eq!(gateway.expect(started()).order(), "answer");
    assert_eq!(gateway.order(), "replay");
    act(&mut gateway, "ada", json!("read"));
    assert_eq!(gateway.order(), "repeat");
}

#[test]
fn a_cooperative_supplier_gets_the_envelope_and_its_receipt_closes_a_cancelled_task() {
    let params = json!({ "issuer": SUPPLIER, "ledger": "l-1", "keys": SUPPLIER_KEY.jwks() });
    let extensions = json!([{ "uri": URI, "params": params }]);
    let mut gateway = agent(json!({ "capabilities": { "extensions": extensions } }));
    gateway.expect(started()).order();
    let (id, stamp) = (
        gateway.hold()["id"].clone(),
        gateway.shop.relays[0]["stamp"].clone(),
    );
    let envelope = &parse(stamp["metadata"].as_str().unwrap())[URI];
    assert_eq!(
        [&envelope["delegation"], &envelope["ledger"]],
        [&id, &json!("l-1")]
    );
    assert_eq!(stamp["extension"], URI);

    act(&mut gateway, "ada", json!("cancel"));
    gateway.shop.task = task("canceled");
    assert_eq!(gateway.wait(MINUTE).money(), [1000, 0]);
    let claims = json!({ "aud": BUYER, "sub": id, "ledger": "l-1", "task": "t" });
    let metadata = json!({ "metadata": { URI: { "receipt": receipt(claims) } } });
    gateway.shop.task = merge(task("canceled"), metadata);
    assert_eq!(gateway.wait(5 * MINUTE).hold()["basis"], "signed");
    assert!(gateway.shop.books.log.is_empty());
}

#[test]
fn a_token_that_could_start_the_task_and_not_follow_it_is_refused_before_the_hold() {
    let flow = json!({ "tokenUrl": "https://id.example", "scopes": { "tasks:read": "", "tasks:write": "" } });
    let scheme = json!({ "oauth2SecurityScheme": { "flows": { "clientCredentials": flow } } });
    let needs = json!([{ "schemes": { "oauth": { "list": ["tasks:read", "tasks:write"] } } }]);
    let mut gateway =
        agent(json!({ "securitySchemes": { "oauth": scheme }, "securityRequirements": needs }));
    for (scopes, reply) in [
        ("tasks:write", "not_allowed"),
        ("tasks:read tasks:write", "answer"),
    ] {
        let secrets = json!({ "token": { "text": "opaque" }, "scopes": { "text": scopes } });
        gateway.usual["plane"]["a2a"]["credentials"] =
            json!({ "source": "given", "secrets": secrets });
        assert!(gateway.holds().is_empty());
        assert_eq!(gateway.expect(started()).order(), reply);
    }
}

#[test]
fn an_answer_carries_the_key_of_the_message_that_made_its_task() {
    let mut gateway = agent(json!({}));
    let asking = result(json!({ "task": task("input-required") }));
    gateway.expect(Fate::Answers(asking)).order();
    let reply =
        gateway.ask(json!({ "task": { "route": route("ada"), "task": "t", "act": "answer" } }));
    let first = &gateway.shop.relays[0]["stamp"];
    assert_eq!(reply["stamp"]["metadata"], first["metadata"]);
    assert_ne!(reply["stamp"]["message_id"], first["message_id"]);
}

#[test]
fn a_stock_agents_recipe_applies_until_its_upstream_has_another_address() {
    for (address, escalation) in [
        (SHOP, None),
        ("https://other.example", Some("recipe_changed")),
    ] {
        let mut gateway = agent(json!({}));
        gateway.expect(started()).order();
        gateway.host.config["gate"]["recipes"]["order"]["supplier"] = address.into();
        gateway.shop.task = task("completed");
        let hold = gateway.wait(0).hold();
        assert_eq!(hold["escalation"].as_str(), escalation);
        assert_eq!(hold["reason"] == "completed", escalation.is_none());
    }
}

#[test]
fn a_message_without_an_extension_that_the_card_requires_is_refused_before_the_hold() {
    let extensions = json!([{ "uri": "urn:terms", "required": true }]);
    let mut gateway = agent(json!({ "capabilities": { "extensions": extensions } }));
    assert_eq!(gateway.order(), "invalid");
    assert!(gateway.holds().is_empty());

    let headers = json!([["a2a-extensions", "urn:terms"]]);
    gateway.usual["plane"]["a2a"]["credentials"] = json!({ "source": "given", "headers": headers });
    assert_eq!(gateway.expect(started()).order(), "answer");
    let poll = &gateway.wait(0).shop.requests[0];
    assert!(poll["headers"].to_string().contains("urn:terms"));
}
