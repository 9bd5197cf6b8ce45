//! The agent's own undo, and an undo in several steps.

use serde_json::{Value, json};

use super::super::recipes::provider::{Mishap, returned};
use super::gateway::*;
use crate::support::{HOUR, SECOND};

fn undo(caller: &str, reference: &str) -> Value {
    let undo = json!({
        "route": route(caller), "plane": mcp(json!({})), "recipe": "order",
        "reference": reference, "step": 0,
    });
    json!({ "guard": { "undo": undo } })
}

fn cancelled() -> Fate {
    Fate::Answers(result(
        json!({ "structuredContent": { "status": "cancelled" } }),
    ))
}

fn ordered(recipe: Value) -> Gateway {
    let mut gateway = Gateway::with(recipe);
    gateway.order();
    gateway
}

fn take_back(gateway: &mut Gateway) {
    let take_back = json!({ "id": gateway.hold()["id"], "reason": "too many" });
    gateway
        .run(json!({ "buyer": { "take_back": take_back } }))
        .unwrap();
}

fn undo_keys(gateway: &Gateway) -> Vec<&str> {
    let log = gateway.shop.books.log.iter();
    log.filter(|it| it.0 == "undo")
        .map(|it| it.1.as_str())
        .collect()
}

fn script(gateway: &mut Gateway, mishaps: impl IntoIterator<Item = Mishap>) {
    (gateway.shop.books.mishaps).insert("undo", mishaps.into_iter().collect());
}

#[test]
fn the_agents_undo_is_the_only_one_made_and_only_the_read_back_credits_it() {
    let mut gateway = ordered(json!({}));
    let flight = gateway.expect(cancelled()).begin(undo("ada", "0"));
    gateway.wait(0);
    assert_eq!(told(&gateway.finish(flight)), "answer");
    assert_eq!(gateway.wait(LONG).money(), [0, 1000]);

    gateway.shop.books.charges[0].is_refunded = true;
    assert_eq!(gateway.wait(LONG).money(), [0, 0]);
    assert!(undo_keys(&gateway).is_empty());
    assert_eq!(gateway.order(), "answer");
}

#[test]
fn it_joins_an_undo_that_has_been_made_and_is_not_sent() {
    let mut gateway = ordered(json!({}));
    gateway.shop.books.refunds_are_pending = true;
    take_back(&mut gateway);
    gateway.wait(0);
    assert_eq!(told(&gateway.run(undo("ada", "0")).unwrap()), "undoing");
    gateway.shop.books.charges[0].is_refunded = true;
    assert_eq!(
        told(&gateway.wait(LONG).run(undo("ada", "0")).unwrap()),
        "undone"
    );
    assert_eq!(
        (gateway.shop.relays.len(), undo_keys(&gateway).len()),
        (1, 1)
    );
}

#[test]
fn one_whose_response_is_lost_is_made_again_only_if_it_is_repeatable_and_with_its_key() {
    for repeatable in [false, true] {
        let mut gateway = ordered(json!({ "repeatable": repeatable }));
        gateway.expect(Fate::Answers(failed("timed_out")));
        gateway.run(undo("ada", "0")).unwrap();
        gateway.wait(LONG);
        let key = gateway.shop.relays[1]["key"].as_str().unwrap();
        assert_eq!(undo_keys(&gateway), repeatable.then_some(key).as_slice());
        assert_eq!(gateway.money(), [0, if repeatable { 0 } else { 1000 }]);
    }
}

#[test]
fn one_that_did_not_start_is_left_to_the_recipe() {
    let mut gateway = ordered(json!({}));
    gateway.expect(Fate::Answers(failed("not_started")));
    gateway.run(undo("ada", "0")).unwrap();
    assert_eq!(gateway.wait(LONG).money(), [0, 0]);
    assert_eq!(gateway.shop.books.charges[0].refunds, 1);
}

#[test]
fn an_order_that_was_never_collected_can_be_undone_too() {
    let mut gateway = Gateway::new();
    gateway.call_and_leave(json!({}));
    gateway.expect(cancelled()).run(undo("ada", "0")).unwrap();
    gateway.shop.books.charges[0].is_refunded = true;
    assert_eq!(gateway.wait(LONG).money(), [0, 0]);
}

#[test]
fn an_unknown_order_is_not_guarded_and_anothers_is_refused() {
    let mut gateway = ordered(json!({}));
    for (caller, reference, reply) in [
        ("ada", "7", "unguarded"),
        ("ada", "\u{0}", "unguarded"),
        ("bo", "0", "not_found"),
    ] {
        assert_eq!(told(&gateway.run(undo(caller, reference)).unwrap()), reply);
    }
    assert_eq!(gateway.wait(LONG).standing(), 1);
}

#[test]
fn each_step_has_its_own_key_and_is_told_what_the_one_before_returned() {
    let mut gateway = ordered(json!({ "undo_steps": [true, true, false] }));
    let skipped = json!({ "handled": { "not_applied": {} } });
    script(
        &mut gateway,
        [returned(json!("quote")), skipped].map(Mishap::Answers),
    );
    take_back(&mut gateway);
    let mut parts = Vec::new();
    let Gateway { host, shop, .. } = &mut gateway;
    host.run_due(&mut |kind, action| {
        parts.extend(action.get("part").cloned());
        shop.answer(kind, action)
    });
    assert_eq!(parts[2], json!({ "index": 2, "previous": "\"quote\"" }));
    let keys = undo_keys(&gateway);
    assert!(keys.len() == 3 && keys[0] != keys[1] && keys[1] != keys[2] && keys[0] != keys[2]);
    assert_eq!(gateway.wait(LONG).money(), [0, 0]);
}

#[test]
fn a_step_that_fails_stops_the_try_and_does_not_use_up_the_steps_after_it() {
    let mut gateway = ordered(json!({ "undo_steps": [false, false] }));
    script(&mut gateway, [Mishap::RequestLost]);
    take_back(&mut gateway);
    assert_eq!(undo_keys(gateway.wait(0)).len(), 1);
    assert_eq!(gateway.wait(LONG).money(), [0, 0]);
    let keys = undo_keys(&gateway);
    assert!(keys.len() == 2 && keys[0] != keys[1]);
}

#[test]
fn a_step_that_may_have_started_is_repeated_only_if_it_is_repeatable_itself() {
    let mut gateway = ordered(json!({ "undo_steps": [true, false] }));
    gateway.shop.books.refunds_are_pending = true;
    take_back(&mut gateway);
    assert_eq!(gateway.wait(LONG).money(), [0, 1000]);
    let keys = undo_keys(&gateway);
    let runs = |key| keys.iter().filter(|it| **it == key).count();
    assert!(runs(keys[0]) > 1);
    assert_eq!(runs(keys[1]), 1);
}

#[test]
fn undoing_one_of_a_calls_orders_leaves_the_other() {
    let mut gateway = Gateway::new().proven();
    gateway.expect(Fate::Lost).call_and_leave(json!({}));
    gateway.land_the_first_relay();
    let reply = gateway.wait(LONG).run(undo("ada", "2")).unwrap();
    assert_eq!(
        (told(&reply), gateway.wait(LONG).standing()),
        ("not_allowed", 2)
    );
}

#[test]
fn an_outcome_that_is_saved_twice_does_not_erase_a_later_undo() {
    let mut gateway = ordered(json!({}));
    gateway.shop.books.refunds_are_pending = true;
    let relay = gateway.host.step(&json!({ "command": undo("ada", "0") }));
    let unsent = json!({ "next": relay["next"], "answer": failed("not_started") });
    // It commits, and the host is told that it failed.
    gateway.host.step(&unsent);
    assert_eq!(gateway.wait(15 * SECOND).shop.books.charges[0].refunds, 1);
    gateway.host.step(&unsent);
    assert_eq!(gateway.wait(LONG).shop.books.charges[0].refunds, 1);
}

#[test]
fn a_correction_and_a_read_back_do_not_credit_one_refund_twice() {
    let mut gateway = Gateway::new().proven();
    (gateway.expect(Fate::Answers(failed("other")))).call_and_leave(json!({}));
    gateway.wait(LONG).shop.books.refunds_are_pending = true;
    gateway.land_the_first_relay();
    gateway.land_the_first_relay();
    assert_eq!(gateway.wait(HOUR).money(), [0, 2000]);

    gateway.shop.books.charges[2].is_refunded = true;
    gateway.oversee("correct", json!({ "total": "10.00 USD" }));
    assert_eq!(gateway.wait(HOUR).money(), [0, 1000]);
    gateway.shop.books.charges[1].is_refunded = true;
    assert_eq!(gateway.wait(HOUR).money(), [0, 0]);
}

#[test]
fn an_order_that_a_repeat_brought_back_can_be_returned() {
    let mut gateway = Gateway::with(json!({ "key_lasts": LONG })).proven();
    gateway.usual["plane"] = mcp(json!({ "may_make_task": true }));
    gateway.expect(Fate::Lost).call_and_leave(json!({}));
    let order = json!({ "id": 1, "paid": true });
    gateway.shop.task = json!({ "content": [], "structuredContent": order });
    // So that the repeat brings it back, and not a search.
    let lost = vec![Mishap::RequestLost; 100];
    gateway.shop.books.mishaps.insert("find", lost.into());
    assert_eq!(gateway.wait(LONG).money(), [0, 1000]);

    gateway.shop.books.mishaps.clear();
    take_back(&mut gateway);
    assert_eq!(gateway.wait(HOUR).money(), [0, 0]);
}
