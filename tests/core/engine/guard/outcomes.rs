//! One call: the hold comes first, and each outcome is read as any send's is.

use serde_json::{Value, json};

use super::super::recipes::provider::LEASE;
use super::gateway::*;
use crate::support::parse;

fn terms(hold: &str) -> Value {
    json!({ "terms": { "hold": hold, "budget": "q4" } })
}

fn plain_api(refusals: &[u16]) -> Gateway {
    let mut gateway = Gateway::new();
    gateway.usual["plane"] = json!({ "http": { "refusals": refusals } });
    gateway.usual["request"] = json!({ "method": "POST", "path": "/charges" })
        .to_string()
        .into();
    gateway.expect(Fate::Orders(response(
        200,
        json!({ "id": 0, "paid": true }),
    )));
    gateway.proven()
}

#[test]
fn the_hold_is_saved_before_the_relay_and_the_whole_call_takes_two_commits() {
    let mut gateway = Gateway::new();
    let before = gateway.host.commits;
    let flight = gateway.begin(gateway.command(json!({ "key": "mine" })));
    assert_eq!(gateway.money(), [1000, 0]);

    let reply = gateway.finish(flight);
    let body = parse(reply["answer"]["response"]["body"].as_str().unwrap());
    assert_eq!(body["result"]["structuredContent"]["id"], 0);
    assert_eq!(gateway.wait(LONG).host.commits - before, 2);
    assert_eq!(gateway.money(), [0, 1000]);
    assert_eq!(gateway.hold()["actor"], "ada");
    assert!(gateway.shop.books.charges[0].key.starts_with("hb-"));
    assert!(gateway.host.rows("uncollected").is_empty());
}

#[test]
fn an_amount_that_cannot_be_held_is_refused_in_words_with_nothing_sent() {
    let mut gateway = Gateway::new();
    for (changes, reason, cause) in [
        (terms("100.01 USD"), "over_budget", "100.00 USD left"),
        (terms("10.00 EUR"), "invalid", "is in USD"),
        (
            json!({ "unreadable": "no such key: total" }),
            "invalid",
            "no such key: total",
        ),
    ] {
        let reply = gateway.call(changes);
        let words = words(&reply["refused"]);
        assert_eq!(told(&reply), reason);
        assert!(
            words.contains(cause) && words.contains("ordered nothing"),
            "{words}"
        );
    }
    for hold in ["-1.00 USD", "", "1.001 USD"] {
        assert_eq!(told(&gateway.call(terms(hold))), "invalid");
    }
    assert!(gateway.shop.relays.is_empty() && gateway.holds().is_empty());
}

#[test]
fn a_relay_that_does_not_start_is_tried_again_under_one_hold_while_the_client_waits() {
    let mut gateway = Gateway::new();
    gateway.expect(Fate::Answers(failed("not_started")));
    gateway.expect(Fate::Answers(response(429, json!({}))));
    assert_eq!(gateway.order(), "answer");
    let waits: Vec<_> = gateway.shop.relays.iter().map(|it| &it["after"]).collect();
    assert_eq!(waits, [0, 250, 500]);
    assert_eq!((gateway.standing(), gateway.holds().len()), (1, 1));
}

#[test]
fn once_the_client_has_gone_or_has_been_told_nobody_sends_it() {
    for has_gone in [true, false] {
        let mut gateway = Gateway::new();
        (gateway.shop.fates).extend(vec![Fate::Answers(failed("not_started")); 20]);
        let flight = gateway.begin(gateway.command(json!({})));
        gateway.host.caller_has_gone = has_gone;
        let reply = gateway.finish(flight);
        assert_eq!(told(&reply), "not_started");
        assert!(words(&reply["refused"]).contains("safe to make the same call again"));
        assert_eq!(gateway.shop.relays.len() == 1, has_gone);

        assert_eq!(gateway.wait(LONG).hold()["reason"], "never_started");
        assert!(gateway.shop.requests.is_empty());
    }
}

#[test]
fn a_long_retry_after_is_passed_on_and_not_waited_for() {
    let mut gateway = Gateway::new();
    let mut throttled = response(429, json!({}));
    throttled["response"]["headers"] = json!([["Retry-After", "30"]]);
    let reply = gateway.expect(Fate::Answers(throttled)).call(json!({}));
    assert!(words(&reply["refused"]).contains("again in 30 seconds"));
    assert_eq!((gateway.shop.relays.len(), gateway.money()), (1, [0, 0]));
}

#[test]
fn a_rejected_session_frees_the_hold_and_reaches_the_client_who_can_begin_another() {
    let mut gateway = Gateway::new();
    let error = json!({ "error": { "code": -32000, "message": "No valid session ID provided" } });
    gateway.expect(Fate::Answers(response(400, error)));
    let plane = mcp(json!({ "revision": "2025-06-18", "session": "s" }));
    let reply = gateway.call(json!({ "plane": plane }));
    assert_eq!(reply["answer"]["response"]["status"], 400);
    assert_eq!(gateway.hold()["reason"], "never_started");
}

#[test]
fn a_result_that_the_recipe_reads_as_a_refusal_is_relayed_and_costs_nothing() {
    let mut gateway = Gateway::new();
    let declined = result(json!({ "structuredContent": { "error": "declined" } }));
    assert_eq!(gateway.expect(Fate::Answers(declined)).order(), "answer");
    assert_eq!(gateway.hold()["reason"], "never_started");
    assert_eq!(gateway.order(), "answer");
}

#[test]
fn an_error_after_ordering_is_relayed_with_a_warning_and_its_order_is_undone() {
    let tool_error = result(json!({ "content": [], "isError": true }));
    let rpc_error = response(200, json!({ "error": { "code": -32602, "message": "no" } }));
    for error in [tool_error, rpc_error] {
        let mut gateway = Gateway::new().proven();
        let reply = gateway.expect(Fate::Orders(error)).call(json!({}));
        assert_eq!(reply["answer"]["note"]["ordered"], "unknown");
        assert_eq!(gateway.money(), [1000, 0]);
        assert_eq!(gateway.wait(0).hold()["reason"], "compensated");
        assert_eq!((gateway.standing(), gateway.money()), (0, [0, 0]));
    }
}

#[test]
fn a_lost_response_is_made_up_for_by_the_order_that_the_search_finds() {
    for fate in [
        Fate::Lost,
        Fate::Orders(response(502, json!("bad gateway"))),
    ] {
        let mut gateway = Gateway::new().proven();
        let reply = gateway.expect(fate).call(json!({}));
        assert_eq!(parse(reply["order"]["order"].as_str().unwrap())["id"], 1);
        assert_eq!((gateway.standing(), gateway.money()), (1, [0, 1000]));
    }
}

#[test]
fn with_nothing_found_the_outcome_is_unknown_until_the_lease_has_run_out() {
    let mut gateway = Gateway::new().proven();
    let reply = gateway
        .expect(Fate::Answers(failed("timed_out")))
        .call(json!({}));
    assert!(words(&reply["refused"]).contains("An order may exist"));
    assert_eq!(gateway.order(), "unknown");
    assert_eq!((gateway.shop.relays.len(), gateway.money()), (1, [1000, 0]));

    assert_eq!(gateway.wait(LEASE).hold()["basis"], "assumed");
    assert_eq!(gateway.order(), "answer");
}

#[test]
fn a_result_is_not_handed_out_if_its_call_was_revoked_on_the_way() {
    let mut gateway = Gateway::new();
    gateway.shop.books.refunds_are_pending = true;
    let flight = gateway.begin(gateway.command(json!({})));
    let id = gateway.hold()["id"].clone();
    gateway
        .run(json!({ "buyer": { "revoke": { "id": id } } }))
        .unwrap();
    assert_eq!(told(&gateway.finish(flight)), "undoing");
    assert_eq!(gateway.shop.books.charges[0].refunds, 1);
}

#[test]
fn a_plain_apis_403_404_and_429_free_the_hold_only_if_its_recipe_says_so() {
    for status in [403, 404, 429] {
        for (refusals, held) in [(&[status][..], 0), (&[], 1000)] {
            let mut gateway = plain_api(refusals);
            (gateway.shop.fates).extend(vec![Fate::Answers(response(status, json!({}))); 20]);
            let reply = gateway.call(json!({}));
            assert_eq!(reply["answer"]["response"]["status"], status);
            assert_eq!(gateway.money(), [held, 0], "{status}");
        }
    }
}

#[test]
fn a_plain_apis_body_is_its_order_or_its_refusal() {
    let mut gateway = plain_api(&[]);
    gateway.expect(Fate::Answers(response(402, json!({ "error": "declined" }))));
    assert_eq!(gateway.call(json!({}))["answer"]["note"]["ordered"], "no");
    assert_eq!(gateway.money(), [0, 0]);

    gateway.expect(Fate::Orders(response(
        201,
        json!({ "id": 1, "paid": true }),
    )));
    assert_eq!(gateway.order(), "answer");
    assert_eq!(gateway.money(), [0, 1000]);
}

#[test]
fn a_plain_apis_408_and_5xx_owe_no_undo() {
    for status in [408, 500] {
        let mut gateway = plain_api(&[]);
        gateway.expect(Fate::Orders(response(status, json!({}))));
        assert_eq!(gateway.order(), "order");
        assert_eq!((gateway.standing(), gateway.money()), (1, [0, 1000]));
    }
}

#[test]
fn a_result_that_shows_neither_an_order_nor_a_refusal_is_relayed_with_a_warning() {
    let mut gateway = Gateway::new().proven();
    assert!(gateway.call(json!({ "route": route("cy"), "terms": { "hold": "1.00 USD" } }))["answer"]["note"].is_null());
    let words = result(json!({ "content": [{ "type": "text", "text": "Failed to order" }] }));
    let reply = gateway.expect(Fate::Orders(words)).call(json!({}));
    assert_eq!(reply["answer"]["note"]["ordered"], "unknown");
    assert_eq!(gateway.money(), [1000, 0]);
    assert_eq!(gateway.wait(LEASE).money(), [0, 1000]);
}

#[test]
fn the_refusal_of_a_repeated_send_is_not_handed_out_and_collects_nothing() {
    let mut gateway = Gateway::with(json!({ "key_lasts": LONG })).proven();
    gateway.usual["undo_uncollected"] = true.into();
    gateway.expect(Fate::Answers(failed("other")));
    gateway.shop.task = json!({ "content": [], "structuredContent": { "error": "declined" } });
    assert_eq!(gateway.order(), "unknown");
    assert!(
        gateway
            .shop
            .requests
            .iter()
            .any(|it| it["method"] == "tools/call")
    );

    gateway.land_the_first_relay();
    gateway.wait(2 * LONG);
    assert_eq!((gateway.standing(), gateway.money()), (0, [0, 0]));
}

#[test]
fn an_order_that_is_ruled_kept_after_a_refused_repeat_is_not_ordered_again() {
    let mut gateway = Gateway::with(json!({ "key_lasts": LONG }));
    gateway.expect(Fate::Answers(failed("other")));
    gateway.shop.task = json!({ "content": [], "structuredContent": { "error": "declined" } });
    assert_eq!(gateway.order(), "unknown");
    gateway.land_the_first_relay();

    gateway
        .wait(LONG)
        .oversee("rule", json!({ "verdict": "keep" }));
    assert_eq!(gateway.order(), "not_allowed");
    assert_eq!(gateway.standing(), 1);
}
