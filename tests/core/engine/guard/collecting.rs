//! Orders that their agents have not heard of.

use serde_json::{Value, json};

use super::gateway::*;

fn undone_if_left() -> Value {
    json!({ "undo_uncollected": true })
}

fn show(gateway: &mut Gateway, caller: &str, answer: &str) {
    gateway.ask(json!({ "collect": { "route": route(caller), "answer": answer } }));
}

#[test]
fn an_order_that_nobody_collects_is_paid_for_and_flagged_until_its_key_comes_back() {
    let mut gateway = Gateway::new();
    gateway.call_and_leave(json!({ "key": "k" }));
    assert_eq!(gateway.wait(REPEAT_WITHIN - 1).money(), [1000, 0]);
    assert_eq!(gateway.wait(1).money(), [0, 1000]);
    assert_eq!(gateway.hold()["needs"], json!(["uncollected"]));

    assert_eq!(told(&gateway.call(json!({ "key": "k" }))), "replay");
    assert_eq!(gateway.hold().get("needs"), None);
}

#[test]
fn or_if_the_recipe_says_so_it_is_undone_by_any_worker_and_the_same_call_is_new_work() {
    let mut gateway = Gateway::new();
    gateway.call_and_leave(json!({ "key": "k", "undo_uncollected": true }));
    gateway.restart();
    assert_eq!(gateway.wait(REPEAT_WITHIN).hold()["reason"], "compensated");
    assert_eq!((gateway.standing(), gateway.money()), (0, [0, 0]));
    assert_eq!(told(&gateway.call(json!({ "key": "k" }))), "answer");
}

#[test]
fn an_order_that_is_collected_at_the_last_moment_is_kept() {
    let mut gateway = Gateway::new();
    gateway.call_and_leave(undone_if_left());
    assert_eq!(gateway.wait(REPEAT_WITHIN - 1).order(), "replay");
    assert_eq!(gateway.wait(LONG).money(), [0, 1000]);
    assert_eq!(gateway.standing(), 1);
}

#[test]
fn a_collection_that_races_the_undo_loses_and_hands_nothing_out() {
    let mut gateway = Gateway::new();
    gateway.shop.books.refunds_are_pending = true;
    gateway.call_and_leave(undone_if_left());
    let mut other = gateway.host.beside();
    let collecting = other.decide(&json!({ "command": gateway.command(json!({})) }));
    assert_eq!(told(&collecting["reply"]), "replay");
    gateway.wait(REPEAT_WITHIN);
    assert!(!other.commit(&collecting));
    assert_eq!(gateway.order(), "undoing");
}

#[test]
fn a_request_whose_client_has_gone_collects_nothing() {
    let mut gateway = Gateway::new();
    gateway.call_and_leave(undone_if_left());
    gateway.host.caller_has_gone = true;
    assert_eq!(gateway.order(), "nothing");
    show(&mut gateway, "ada", r#"{"id": 0}"#);
    assert_eq!(gateway.wait(LONG).standing(), 0);
}

#[test]
fn only_an_answer_to_its_own_caller_with_its_whole_reference_collects_an_order() {
    let mut gateway = Gateway::new();
    gateway.call_and_leave(undone_if_left());
    let before = gateway.host.commits;
    show(&mut gateway, "bo", r#"{"id": 0}"#);
    show(
        &mut gateway,
        "ada",
        r#"{"jsonrpc": "2.0", "ids": [10, "0a", "a-0"], "total": 0.5}"#,
    );
    assert_eq!(gateway.host.commits, before);

    show(&mut gateway, "ada", "Your order is number 0.");
    assert_eq!(gateway.money(), [0, 1000]);
    assert_eq!(gateway.wait(LONG).standing(), 1);
}

#[test]
fn an_agent_that_sees_its_order_before_the_search_does_has_collected_it() {
    let mut gateway = Gateway::new().proven();
    gateway.expect(Fate::Lost).call_and_leave(undone_if_left());
    let listing = json!([{ "reference": gateway.shop.books.charges[1].key }]);
    show(&mut gateway, "ada", &listing.to_string());
    assert_eq!(gateway.wait(LONG).money(), [0, 1000]);
    assert_eq!(gateway.standing(), 1);
}

#[test]
fn calls_that_the_worker_has_closed_do_not_stay_on_the_list() {
    let mut gateway = Gateway::new();
    gateway.call_and_leave(undone_if_left());
    show(gateway.wait(LONG), "ada", "{}");
    assert!(gateway.host.rows("uncollected").is_empty());
}
