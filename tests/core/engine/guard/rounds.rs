//! A call that the server answers with a question, and the client then makes again.

use serde_json::{Value, json};

use super::super::recipes::provider::LEASE;
use super::gateway::*;

fn question() -> Value {
    result(json!({ "resultType": "input_required", "requestState": "s", "inputRequests": {} }))
}

fn round() -> Value {
    json!({ "is_round": true, "request_state": "s" })
}

fn asked() -> Gateway {
    let mut gateway = Gateway::new().proven();
    assert_eq!(gateway.expect(Fate::Answers(question())).order(), "answer");
    gateway
}

#[test]
fn rounds_share_one_hold_and_key_however_long_a_person_takes() {
    let mut gateway = asked();
    gateway.wait(REPEAT_WITHIN - 1).restart();
    gateway.expect(Fate::Answers(question())).call(round());
    assert_eq!(told(&gateway.wait(LEASE + 1).call(round())), "answer");
    let relays = &gateway.shop.relays;
    assert!(relays.len() == 3 && relays.iter().all(|it| it["key"] == relays[0]["key"]));
    assert_eq!(gateway.hold()["reason"], "completed");
}

#[test]
fn a_call_that_begins_again_gets_the_question_and_a_round_is_sent_only_once() {
    let mut gateway = asked();
    assert_eq!(gateway.order(), "replay");
    gateway.call_and_leave(round());
    assert_eq!(told(&gateway.call(round())), "replay");
    assert_eq!(told(&gateway.call(round())), "repeat");
    assert_eq!((gateway.shop.relays.len(), gateway.standing()), (2, 1));
}

#[test]
fn a_later_round_that_does_not_start_frees_nothing_and_can_be_made_again() {
    let mut gateway = asked();
    gateway.expect(Fate::Answers(response(401, json!({}))));
    assert_eq!(told(&gateway.call(round())), "unknown");
    assert_eq!(gateway.money(), [1000, 0]);
    assert_eq!(told(&gateway.call(round())), "answer");
}

#[test]
fn a_later_rounds_refusal_says_nothing_of_what_an_earlier_one_ordered() {
    let mut gateway = Gateway::new().proven();
    gateway.expect(Fate::Orders(question())).order();
    let declined = result(json!({ "structuredContent": { "error": "declined" } }));
    gateway.expect(Fate::Answers(declined)).call(round());
    assert_eq!(gateway.money(), [1000, 0]);
    assert_eq!(gateway.wait(LEASE).money(), [0, 1000]);
}

#[test]
fn a_question_that_nobody_answers_closes_by_the_lease_and_a_late_answer_is_refused() {
    let mut gateway = asked();
    assert_eq!(gateway.wait(REPEAT_WITHIN + LEASE - 1).money(), [1000, 0]);
    assert_eq!(gateway.wait(1).hold()["reason"], "no_compensation_required");
    assert_eq!(told(&gateway.call(round())), "invalid");
    assert_eq!(gateway.shop.relays.len(), 1);
}

#[test]
fn a_round_with_other_arguments_is_refused() {
    let mut gateway = asked();
    let reply = gateway.call(json!({ "is_round": true, "request": chairs(4000) }));
    assert_eq!((told(&reply), gateway.shop.relays.len()), ("invalid", 1));
}

#[test]
fn a_question_that_is_saved_twice_does_not_reopen_the_next_round() {
    let mut gateway = Gateway::new().proven();
    let call = json!({ "command": gateway.command(json!({})) });
    let asked = json!({ "next": gateway.host.step(&call)["next"], "answer": question() });
    gateway.host.step(&asked);
    let flight = gateway.begin(gateway.command(round()));
    gateway.host.step(&asked);

    let retry = json!({ "command": gateway.command(round()) });
    assert!(gateway.host.step(&retry)["action"]["sleep"].is_object());
    assert_eq!(told(&gateway.finish(flight)), "answer");
}

#[test]
fn a_round_that_is_repeated_gets_the_question_that_it_led_to() {
    let mut gateway = asked();
    let another = result(json!({ "resultType": "input_required", "requestState": "t" }));
    gateway
        .expect(Fate::Orders(another))
        .call_and_leave(round());
    assert_eq!(told(&gateway.call(round())), "replay");
    assert_eq!((gateway.shop.relays.len(), gateway.standing()), (2, 1));

    gateway.call(json!({ "is_round": true, "request_state": "t" }));
    assert_eq!(gateway.shop.relays.len(), 3);
}

#[test]
fn a_question_that_is_saved_twice_does_not_replace_the_next() {
    let mut gateway = Gateway::new().proven();
    let call = json!({ "command": gateway.command(json!({})) });
    let asked = json!({ "next": gateway.host.step(&call)["next"], "answer": question() });
    gateway.host.step(&asked);
    let another = result(json!({ "resultType": "input_required", "requestState": "t" }));
    gateway
        .expect(Fate::Orders(another))
        .call_and_leave(round());
    gateway.host.step(&asked);
    assert_eq!(told(&gateway.call(round())), "replay");
    assert_eq!(gateway.standing(), 1);
}
