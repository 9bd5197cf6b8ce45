//! Observe mode: what would have been done, with nothing held.

use serde_json::{Value, json};

use super::gateway::*;
use crate::support::merge;

fn observe(gateway: &mut Gateway, changes: Value, ending: &str) -> String {
    let judged = json!({ "guarded": merge(gateway.usual.clone(), changes) });
    let observed = json!({ "tool": "place_order", "judged": judged, "ending": ending });
    let reply = gateway.ask(json!({ "observe": observed }));
    gateway.host.now += 1;
    let record = &reply["observations"]["records"][0];
    let reason = record["reason"].as_str().or(record["would"].as_str());
    reason.unwrap().to_owned()
}

fn costing(count: u32, hold: &str) -> Value {
    json!({ "request": chairs(count), "terms": { "hold": hold, "budget": "q4" } })
}

#[test]
fn it_records_what_would_have_been_joined_replayed_and_refused() {
    let mut gateway = Gateway::new();
    for (changes, ending, would) in [
        (json!({}), "failed", "send"),
        (json!({ "key": "a" }), "lost", "send"),
        (json!({ "key": "b" }), "answered", "join"),
        (json!({}), "answered", "repeat"),
        (json!({ "key": "a" }), "answered", "replay"),
        (
            json!({ "key": "a", "request": chairs(1) }),
            "answered",
            "key_reused",
        ),
        (
            json!({ "request": chairs(2), "unreadable": "no total" }),
            "answered",
            "invalid",
        ),
        (json!({ "request": "[" }), "failed", "invalid"),
        (json!({ "route": route("bo") }), "answered", "send"),
    ] {
        assert_eq!(observe(&mut gateway, changes, ending), would);
    }
    assert_eq!(
        observe(gateway.wait(REPEAT_WITHIN), json!({}), "answered"),
        "send"
    );
}

#[test]
fn its_calls_add_up_against_the_limit_and_yet_hold_nothing_and_answer_no_real_call() {
    let mut gateway = Gateway::new();
    for (count, hold, ending, would) in [
        (40, "60.00 USD", "answered", "send"),
        (2, "40.00 USD", "failed", "send"),
        (3, "40.01 USD", "answered", "over_budget"),
        (4, "40.00 USD", "answered", "send"),
        (5, "0.01 USD", "answered", "over_budget"),
    ] {
        assert_eq!(observe(&mut gateway, costing(count, hold), ending), would);
    }
    assert_eq!(gateway.wait(LONG).money(), [0, 0]);
    assert!(gateway.holds().is_empty() && gateway.shop.books.log.is_empty());
    assert_eq!(told(&gateway.call(costing(40, "100.00 USD"))), "answer");
}

#[test]
fn records_are_paged_newest_first_and_can_leave_out_what_would_not_have_changed() {
    let mut gateway = Gateway::new();
    for count in [1, 1, 2, 2, 2] {
        observe(
            &mut gateway,
            json!({ "request": chairs(count) }),
            "answered",
        );
    }
    // An operator's host has no gate.
    gateway.host.config["gate"] = Value::Null;
    let mut read = |only_changed: bool, upstream: &str| {
        let (mut after, mut times) = (Value::Null, Vec::new());
        loop {
            let query = json!({ "upstream": upstream, "only_changed": only_changed, "after": after, "limit": 2 });
            let page = gateway.ask(json!({ "observations": query }))["observations"].clone();
            let records = page["records"].as_array().unwrap().iter();
            times.extend(records.map(|it| it["at"].as_u64().unwrap() - crate::support::START));
            after = page["after"].clone();
            if after.is_null() {
                return times;
            }
        }
    };
    assert_eq!(read(false, "shop"), [4, 3, 2, 1, 0]);
    assert_eq!(read(true, "shop"), [4, 3, 1]);
    assert!(read(false, "other").is_empty());
}
