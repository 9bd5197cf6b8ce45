//! Which token goes with which request.

use serde_json::{Value, json};

use crate::support::START;
use crate::support::host::assert_refused;
use crate::support::wire::*;

fn with_callback(gives: Value) -> Wired {
    let mut buyer = Wired::with(json!({ "has_credentials_callback": true }));
    buyer.network.credentials.insert("callback", gives);
    buyer
}

/// A working task, at an agent that lets in only `valid`.
fn working(buyer: Wired, valid: &'static str) -> Wired {
    let mut buyer = buyer.connected_to(card(json!({})));
    buyer
        .on("SendMessage", ok(json!({ "task": task("WORKING") })))
        .order();
    buyer.script(move |request| match request.token() == Some(valid) {
        true => Some(ok(task("COMPLETED"))),
        false => Some(response(401, "")),
    });
    buyer
}

fn tokens(buyer: &mut Wired) -> Vec<String> {
    let token = |it: &Request| it.token().unwrap_or("none").to_owned();
    buyer.requests().iter().map(token).collect()
}

fn authority() -> Value {
    let surface = json!({ "name": "api", "probe_url": "https://api.example/me" });
    json!({ "authority": { "revocation_endpoint": "https://issuer.example/revoke", "surfaces": [surface] } })
}

#[test]
fn a_refused_token_gives_way_to_the_next_source() {
    let buyer = with_callback(json!({ "token": "asked" })).given(json!({ "token": "sent" }));
    let mut buyer = working(buyer, "asked");
    buyer
        .network
        .credentials
        .insert("connection", json!({ "token": "connected" }));
    assert_eq!(standing(&buyer.pass(0)), "completed closed completed");
    assert_eq!(tokens(&mut buyer), ["sent", "sent", "connected", "asked"]);
}

#[test]
fn when_no_token_works_each_is_tried_once_and_the_hold_is_escalated() {
    let mut buyer = working(Wired::new().given(json!({ "token": "sent" })), "another");
    let view = buyer.pass(0);
    assert_eq!(standing(&view), "working escalated");
    assert_says(&view["last_error"], "401");
    assert_eq!(tokens(&mut buyer), ["sent", "sent"]);
}

#[test]
fn a_source_whose_callback_fails_gives_way_too() {
    let mut buyer = working(Wired::new().given(json!({ "token": "sent" })), "connected");
    buyer
        .network
        .credentials
        .insert("connection", json!({ "token": "connected" }));
    let Wired { host, network, .. } = &mut buyer;
    host.run_due(&mut |kind, action| match action["sources"][0] == "sender" {
        true => failed("other"),
        false => network.answer(kind, action),
    });
    assert_eq!(standing(&buyer.pass(0)), "completed closed completed");
}

#[test]
fn new_work_goes_with_the_token_that_was_admitted_or_not_at_all() {
    let buyer = with_callback(json!({ "token": "asked" })).given(json!({ "token": "given" }));
    let mut buyer = buyer.connected_to(card(json!({})));
    assert_eq!(
        buyer.on("SendMessage", response(401, "")).order()["reason"],
        "never_started"
    );
    assert_eq!(tokens(&mut buyer), ["given"]);
}

#[test]
fn a_connection_with_no_token_takes_the_callbacks_and_not_another_callers() {
    let buyer = with_callback(json!({ "token": "asked" })).given(json!({ "scopes": "buy" }));
    let mut buyer = buyer.connected_to(card(json!({ "security": [{ "oauth": ["buy"] }] })));
    buyer
        .on("SendMessage", ok(json!({ "task": task("WORKING") })))
        .order();
    buyer.network.credentials.remove("callback");
    buyer
        .network
        .credentials
        .insert("connection", json!({ "token": "another's" }));
    buyer.pass(0);
    assert_eq!(tokens(&mut buyer), ["asked", "none"]);
}

#[test]
fn with_no_credential_nothing_is_sent() {
    let mut buyer = working(Wired::new(), "t");
    buyer.restart();
    buyer.names();
    assert_says(&buyer.pass(1000)["last_error"], "no credential");
    assert!(buyer.names().is_empty());
}

#[test]
fn both_tokens_are_admitted_before_anything_is_held() {
    let grant = |scope: &str| {
        json!({ "access_token": "x", "scope": scope, "expires_in": 60, "refresh_token": "r" })
            .to_string()
    };
    let late = json!({ "deadline": START + 120_000 });
    for (given, terms, code, words) in [
        (
            json!({ "token": grant("read") }),
            json!({}),
            "capability_scope_divergence",
            "buy",
        ),
        (
            json!({ "token": grant("buy"), "control_token": grant("read") }),
            json!({}),
            "capability_scope_divergence",
            "buy",
        ),
        (
            json!({ "token": grant("buy") }),
            late,
            "capability_scope_divergence",
            "expires",
        ),
        (
            json!({ "token": "a\nb c", "scopes": "buy" }),
            json!({}),
            "invalid_input",
            "token",
        ),
        (
            json!({ "token": grant("buy") }),
            authority(),
            "invalid_input",
            "client=",
        ),
        (
            json!({ "token": "x", "control_token": "Bearer x", "scopes": "buy", "client": { "id": "c" } }),
            authority(),
            "invalid_input",
            "revoked with it",
        ),
    ] {
        let guarded = card(json!({ "security": [{ "oauth": ["buy"] }] }));
        let mut buyer = Wired::new().given(given).connected_to(guarded);
        assert_refused(buyer.delegate(json!("x"), terms), code, words);
        assert!(buyer.names().is_empty() && buyer.host.rows("delegations").is_empty());
    }
}

#[test]
fn an_mcp_token_is_judged_by_what_the_user_requires() {
    let mut buyer = Wired::new().given(json!({ "token": "t", "scopes": "call" }));
    buyer.on("tools/list", ok(json!({ "tools": [{ "name": "buy" }] })));
    let admission = json!({ "require": { "cancel": ["stop"] } }).to_string();
    let address = json!({ "url": ENDPOINT, "revision": "2026-07-28" });
    buyer
        .connect(json!({ "to": { "mcp": address }, "admission": admission }))
        .unwrap();
    assert_refused(
        buyer.delegate(json!({ "name": "buy" }), json!({})),
        "capability_scope_divergence",
        "stop",
    );
}

#[test]
fn only_the_token_that_was_sent_is_revoked_and_probed() {
    let client = json!({ "id": "a&b", "secret": "s:t" });
    let given = json!({ "token": "Bearer w+1", "control_token": "c", "client": client });
    let mut buyer = Wired::new().given(given).connected_to(card(json!({})));
    buyer.on("SendMessage", ok(json!({ "task": task("WORKING") })));
    buyer.delegate(json!("x"), authority()).unwrap();
    assert_eq!(buyer.host.noticed("sent")[0]["sent_token"], "w+1");

    // As after a restart: the connection's token may be any.
    buyer.revoke();
    assert!(
        buyer
            .requests()
            .iter()
            .all(|it| it.action["url"] == ENDPOINT)
    );

    buyer.network.credentials.get_mut("sender").unwrap()["sent_token"] = json!("w+1");
    buyer.on("POST https://issuer.example/revoke", response(200, ""));
    buyer.on("GET https://api.example/me", response(401, ""));
    buyer.run("retry", json!({ "id": ID })).unwrap();
    buyer
        .run("denied", json!({ "id": ID, "timeout": 600_000 }))
        .unwrap();
    let mut requests = buyer.requests();
    requests.retain(|it| it.action["url"] != ENDPOINT);
    let revocation = requests
        .iter()
        .find(|it| it.action["via"] == "issuer")
        .unwrap();
    assert_eq!(
        revocation.action["body"],
        "token_type_hint=access_token&token=w%2B1"
    );
    assert_eq!(
        revocation.header("Authorization"),
        Some("Basic YSUyNmI6cyUzQXQ=")
    );
    assert_eq!(requests.last().unwrap().token(), Some("w+1"));
}

#[test]
fn work_that_is_taken_back_while_its_token_is_awaited_never_leaves() {
    let mut buyer = Wired::agent(card(json!({})));
    buyer.on("SendMessage", failed("not_started")).order();
    buyer.host.now += 10_000;
    let mut operator = buyer.host.beside();
    let Wired { host, network, .. } = &mut buyer;
    host.run_due(&mut |kind, action| {
        assert_eq!(kind, "credentials");
        let revoke = json!({ "buyer": { "revoke": { "id": ID } } });
        operator
            .run(revoke, &mut crate::support::host::no_world)
            .unwrap();
        network.answer(kind, action)
    });
    assert_eq!(buyer.pass(0)["reason"], "never_started");
}
