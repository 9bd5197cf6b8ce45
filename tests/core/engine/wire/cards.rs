//! Finding a supplier's card, and what follows when it changes.

use serde_json::{Value, json};

use crate::support::host::{Outcome, assert_refused};
use crate::support::keys::{NEXT_KEY, SUPPLIER_KEY};
use crate::support::wire::*;
use crate::support::{MINUTE, URI, merge};

const ELSEWHERE: &str = "https://new.example/rpc";

fn connect(buyer: &mut Wired, url: &str) -> Outcome {
    buyer.connect(json!({ "to": { "a2a": { "url": url } } }))
}

fn at(endpoint: &str, card: Value) -> Value {
    let interface = json!({ "url": endpoint, "protocolVersion": "1.0" });
    merge(card, json!({ "supportedInterfaces": [interface] }))
}

fn serve(buyer: &mut Wired, url: &str, card: Value) {
    buyer.on(&format!("GET {url}"), response(200, card));
}

#[test]
fn a_card_is_found_wherever_its_service_keeps_it() {
    let arn = "/runtimes/arn%3Aaws%3Ax%2Fshop/invocations";
    for (given, place) in [
        ("/\n", "/.well-known/agent.json".to_owned()),
        ("/cards/shop.JSON?v=2", "/cards/shop.JSON?v=2".to_owned()),
        ("/a2a/v1/card", "/a2a/v1/card".to_owned()),
        ("/agents/7/manifest", "/agents/7/manifest".to_owned()),
        (
            &format!("{arn}/?q=1#top"),
            format!("{arn}/.well-known/agent-card.json?q=1"),
        ),
    ] {
        let mut buyer = Wired::new();
        // A site that answers every path with its front page.
        buyer.script(|_| Some(response(200, "<html>")));
        serve(
            &mut buyer,
            &format!("{AGENT}{place}"),
            at("/rpc", card(json!({}))),
        );
        assert_eq!(
            connect(&mut buyer, &format!("{AGENT}{given}")).unwrap()["endpoint"],
            ENDPOINT
        );
    }
}

#[test]
fn connect_names_the_cause() {
    let on_loopback = at("http://localhost:9999", card(json!({})));
    for (answer, code, words) in [
        (response(404, ""), "unreachable", "no agent card"),
        (response(308, ""), "unreachable", "no redirect is followed"),
        (response(503, ""), "unreachable", "HTTP 503"),
        (response(401, ""), "unreachable", "Give a token"),
        (response(200, "<html>"), "unreachable", "not JSON"),
        (failed("not_started"), "unreachable", "Oops"),
        (
            response(200, on_loopback),
            "invalid_input",
            "local to the agent's machine",
        ),
    ] {
        let mut buyer = Wired::new();
        buyer.on(&format!("GET {CARD_URL}"), answer);
        assert_refused(connect(&mut buyer, AGENT), code, words);
    }
    let mut buyer = Wired::new();
    buyer.on(&format!("GET {ENDPOINT}"), response(307, ""));
    assert_refused(
        connect(&mut buyer, ENDPOINT),
        "unreachable",
        "no agent card",
    );
    for (url, words) in [
        ("shop.example", "https://"),
        ("https://me:secret@shop.example", "credential"),
    ] {
        assert_refused(connect(&mut Wired::new(), url), "invalid_input", words);
    }
}

#[test]
fn the_token_is_shown_for_a_card_only_if_it_asks() {
    let mut buyer = Wired::new().given(json!({ "token": "t" }));
    buyer.script(|request| {
        let status = if request.token() == Some("t") {
            200
        } else {
            401
        };
        request
            .name
            .starts_with("GET")
            .then(|| response(status, cooperative_card("l-1")))
    });
    connect(&mut buyer, AGENT).unwrap();

    // A receipt under a new key has the card read again.
    let metadata = json!({ URI: { "receipt": NEXT_KEY.receipt(json!({})) } });
    let canceled = merge(task("CANCELED"), json!({ "metadata": metadata }));
    buyer
        .on("SendMessage", ok(json!({ "task": canceled })))
        .order();
    buyer.pass(0);
    let requests = buyer.requests();
    let for_card = requests.iter().filter(|it| it.name.starts_with("GET"));
    assert_eq!(
        for_card.map(Request::token).collect::<Vec<_>>(),
        [None, Some("t"), None, Some("t")]
    );
}

#[test]
fn no_credential_goes_in_clear_on_the_word_of_a_card() {
    let in_clear = at("http://shop.example/rpc", card(json!({})));
    for mut buyer in [
        Wired::new().given(json!({ "token": "t" })),
        Wired::new().given(json!({ "headers": [["X-Api-Key", "k"]] })),
        Wired::with(json!({ "has_credentials_callback": true })),
    ] {
        serve(&mut buyer, CARD_URL, in_clear.clone());
        assert_refused(connect(&mut buyer, AGENT), "invalid_input", "in clear");
        let address = json!({ "url": AGENT, "card": in_clear.to_string() });
        buyer.connect(json!({ "to": { "a2a": address } })).unwrap();
    }
    let anonymous = Wired::agent(in_clear);
    assert_says(&anonymous.host.noticed("log")[0]["message"], "in clear");
}

#[test]
fn after_a_refusal_the_card_is_read_again_once() {
    let mut buyer = Wired::agent(cooperative_card("l-1"));
    serve(&mut buyer, CARD_URL, cooperative_card("l-2"));
    buyer.script(|request| {
        match request.params["message"]["metadata"][URI]["ledger"].as_str()? {
            "l-2" => Some(ok(json!({ "task": task("COMPLETED") }))),
            _ => Some(rpc_error(
                200,
                -32600,
                "The work is addressed to another ledger.",
            )),
        }
    });
    assert_eq!(buyer.order()["held"], 10_000);
    for id in ["d-2", "d-3"] {
        let view = buyer.delegate(json!("x"), json!({ "id": id })).unwrap();
        assert_eq!(standing(&view), "completed closed completed");
    }
    assert_eq!(
        buyer.names(),
        [
            "SendMessage",
            &format!("GET {CARD_URL}"),
            "SendMessage",
            "SendMessage"
        ]
    );
}

#[test]
fn a_supplier_that_runs_an_undo_as_work_is_asked_only_once() {
    let mut buyer = Wired::agent(cooperative_card("l-1"));
    buyer
        .on("SendMessage", ok(json!({ "task": task("WORKING") })))
        .order();
    serve(&mut buyer, CARD_URL, card(json!({})));
    let new_order = merge(task("WORKING"), json!({ "id": "t-2" }));
    buyer
        .on("SendMessage", ok(json!({ "task": new_order })))
        .on("CancelTask", ok(task("CANCELED")));
    buyer.revoke();
    for _ in 0..5 {
        assert_eq!(buyer.pass(20 * MINUTE)["obligation"], "escalated");
    }
    assert_eq!(
        buyer
            .names()
            .iter()
            .filter(|it| *it == "SendMessage")
            .count(),
        2
    );
}

#[test]
fn a_hold_follows_its_supplier_only_on_the_users_word() {
    let (moved, new_card_url) = (
        at(ELSEWHERE, cooperative_card("l-1")),
        "https://new.example/card.json",
    );
    let pinning = |keys: Value| json!({ "keys": keys.to_string() });
    for (first, card_url, then, options, follows) in [
        (
            cooperative_card("l-1"),
            CARD_URL,
            moved.clone(),
            json!({}),
            true,
        ),
        (
            cooperative_card("l-1"),
            new_card_url,
            moved.clone(),
            pinning(SUPPLIER_KEY.jwks()),
            true,
        ),
        (
            card(json!({})),
            new_card_url,
            at(ELSEWHERE, card(json!({}))),
            json!({ "moved_from": ENDPOINT }),
            true,
        ),
        // Any card can claim the name, the ledger and the public keys.
        (
            cooperative_card("l-1"),
            new_card_url,
            moved.clone(),
            json!({}),
            false,
        ),
        (
            cooperative_card("l-1"),
            new_card_url,
            moved,
            pinning(NEXT_KEY.jwks()),
            false,
        ),
        (
            cooperative_card("l-1"),
            CARD_URL,
            at(ELSEWHERE, cooperative_card("l-2")),
            json!({}),
            false,
        ),
    ] {
        let mut buyer = Wired::agent(first);
        buyer
            .on("SendMessage", ok(json!({ "task": task("WORKING") })))
            .order();
        buyer.restart();
        buyer.on("GetTask", failed("not_started"));
        buyer.script(|it| (it.action["url"] == ELSEWHERE).then(|| ok(task("COMPLETED"))));
        serve(&mut buyer, card_url, then);
        buyer
            .connect(merge(
                json!({ "to": { "a2a": { "url": card_url } } }),
                options.clone(),
            ))
            .unwrap();
        let settled = buyer.run("settled", json!({ "id": ID, "timeout": MINUTE }));
        assert_eq!(settled.is_ok(), follows, "{card_url} {options}");
        assert_eq!(buyer.pass(MINUTE)["task"] == "completed", follows);
    }
}

#[test]
fn a_cooperative_hold_does_not_follow_to_a_server_with_no_ledger() {
    let mut buyer = Wired::agent(cooperative_card("l-1"));
    (buyer.on("SendMessage", ok(json!({ "task": task("WORKING") })))).order();
    let url = "https://new.example/card.json";
    serve(&mut buyer, url, at(ELSEWHERE, card(json!({}))));
    (buyer.connect(json!({ "to": { "a2a": { "url": url } }, "moved_from": ENDPOINT }))).unwrap();
    buyer.on("CancelTask", ok(task("CANCELED")));
    buyer.script(|it| (it.action["url"] == ENDPOINT).then(|| failed("not_started")));
    buyer.revoke();
    buyer.pass(20 * MINUTE);
    let requests = buyer.requests();
    assert!(requests.iter().any(|it| it.name == "CancelTask"));
    assert!(requests.iter().all(|it| it.action["url"] != ELSEWHERE));
}

#[test]
fn a_move_that_is_rolled_back_keeps_its_backoff() {
    let mut buyer = Wired::agent(card(json!({})));
    (buyer.on("SendMessage", ok(json!({ "task": task("WORKING") })))).order();
    let url = "https://new.example/card.json";
    serve(&mut buyer, url, at(ELSEWHERE, card(json!({}))));
    for (to, from) in [(url, ENDPOINT), (AGENT, ELSEWHERE)] {
        (buyer.connect(json!({ "to": { "a2a": { "url": to } }, "moved_from": from }))).unwrap();
    }
    buyer.requests();
    let mut calls = 0;
    buyer.script(move |_| {
        calls += 1;
        assert!(calls < 20, "it goes to and fro without waiting");
        Some(failed("not_started"))
    });
    buyer.pass(20 * MINUTE);
    let requests = buyer.requests();
    assert!(!requests.is_empty() && requests.iter().all(|it| it.action["url"] == ENDPOINT));
}
