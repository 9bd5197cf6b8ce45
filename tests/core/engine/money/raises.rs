use serde_json::{Value, json};

use super::Desk;
use crate::support::host::{Outcome, assert_refused, outcome_of};

fn quoted() -> Desk {
    Desk::ordered("INPUT_REQUIRED", json!({ "key": "req-1" }))
}

fn raise(desk: &mut Desk, hold: &str) -> Outcome {
    desk.ask("raise", json!({ "hold": hold }))
}

pub(super) fn answer(hold: &str) -> Value {
    json!({ "message": json!({ "parts": [{ "text": "Agreed." }] }).to_string(), "hold": hold })
}

#[test]
fn a_quote_above_the_hold_is_answered_and_booked_in_full() {
    let mut desk = quoted();
    desk.world.state = "COMPLETED";
    desk.ask("answer", answer("14.00 USD")).unwrap();
    assert_eq!(desk.money(), [0, 1400, 0]);
    assert_eq!(desk.entries("event"), ["hold", "raise", "close"]);
    let view = desk.view();
    assert_eq!([&view["amount"], &view["opening_amount"]], [1400, 1000]);
}

#[test]
fn an_answer_is_not_sent_unless_its_raise_is_held() {
    let mut desk = quoted();
    assert_refused(
        desk.ask("answer", answer("100.01 USD")),
        "budget_exceeded",
        "q4",
    );
    assert_refused(
        desk.ask("answer", answer("14.00 EUR")),
        "invalid_input",
        "USD",
    );
    assert_eq!(
        (desk.money(), &desk.world.heard[..]),
        ([1000, 0, 0], &["work"][..])
    );
}

#[test]
fn an_answer_that_cannot_be_sent_raises_nothing() {
    let mut desk = quoted();
    let unreadable = json!({ "message": "{", "hold": "14.00 USD" });
    assert_refused(desk.ask("answer", unreadable), "invalid_input", "");
    assert_eq!(desk.money(), [1000, 0, 0]);
}

#[test]
fn a_hold_is_never_lowered_and_the_same_raise_again_changes_nothing() {
    let mut desk = quoted();
    for _ in 0..2 {
        raise(&mut desk, "14.00 USD").unwrap();
    }
    assert_refused(
        raise(&mut desk, "13.99 USD"),
        "invalid_input",
        "never lowered",
    );
    desk.ask("answer", answer("9.00 USD")).unwrap();
    assert_eq!(desk.entries("held"), [1000, 400]);
}

#[test]
fn a_cap_for_one_call_applies_to_the_new_total() {
    let mut desk = quoted();
    desk.set_budget(json!({ "per_call": "12.00 USD" }));
    assert_refused(
        raise(&mut desk, "12.01 USD"),
        "budget_exceeded",
        "12.00 USD",
    );
    raise(&mut desk, "12.00 USD").unwrap();
}

#[test]
fn a_raise_takes_all_of_its_budgets_or_none() {
    let mut desk = Desk::new("WORKING");
    desk.set_budget(json!({ "name": "team", "limit": "12.00 USD" }));
    desk.order(json!({ "budgets": ["team"] })).unwrap();
    assert_refused(raise(&mut desk, "13.00 USD"), "budget_exceeded", "team");
    raise(&mut desk, "12.00 USD").unwrap();
    let team = desk.run(json!({ "budget": { "name": "team" } })).unwrap();
    assert_eq!((desk.money(), &team["held"]), ([1200, 0, 0], &json!(1200)));
}

#[test]
fn a_business_key_compares_the_opening_amount() {
    let mut desk = quoted();
    raise(&mut desk, "14.00 USD").unwrap();
    let again = desk.order(json!({ "id": null, "key": "req-1" })).unwrap();
    assert_eq!(again["view"]["id"], "d-1");
    let other = desk.order(json!({ "id": null, "key": "req-1", "hold": "14.00 USD" }));
    assert_refused(other, "invalid_input", "something else");
}

#[test]
fn a_raise_that_loses_a_race_with_a_revoke_holds_nothing() {
    let mut desk = quoted();
    let input =
        json!({ "command": { "buyer": { "raise": { "id": "d-1", "hold": "14.00 USD" } } } });
    let step = desk.host.decide(&input);
    desk.ask("revoke", json!({})).unwrap();
    assert!(!desk.host.commit(&step));
    assert_refused(
        outcome_of(&desk.host.step(&input)).unwrap(),
        "not_allowed",
        "being undone",
    );
    assert_eq!(desk.money(), [1000, 0, 0]);
}

#[test]
fn an_undo_releases_the_raise_too() {
    let mut desk = quoted();
    raise(&mut desk, "14.00 USD").unwrap();
    desk.world.state = "CANCELED";
    desk.ask("revoke", json!({})).unwrap();
    assert_eq!(desk.wait(0).view()["released"], 1400);
    assert_eq!(desk.money(), [0, 0, 0]);
    assert_refused(raise(&mut desk, "15.00 USD"), "not_allowed", "has closed");
}
