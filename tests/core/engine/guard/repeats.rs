//! The same call, and the same key.

use serde_json::{Value, json};

use super::super::recipes::provider::LEASE;
use super::gateway::*;
use crate::support::HOUR;

fn keyed(key: &str) -> Value {
    json!({ "key": key })
}

#[test]
fn a_key_replays_its_first_response_however_much_later_and_refuses_other_arguments() {
    let mut gateway = Gateway::new();
    let first = gateway.call(keyed("k"));
    gateway.wait(400 * 24 * HOUR).restart();
    let again = gateway.call(json!({ "key": "k", "unreadable": "the checkout has closed" }));
    assert_eq!(told(&again), "replay");
    assert_eq!(again["answer"]["response"], first["answer"]["response"]);

    let other = gateway.call(json!({ "key": "k", "request": chairs(41) }));
    assert_eq!(told(&other), "key_reused");
    assert_eq!(gateway.standing(), 1);
}

#[test]
fn a_key_whose_call_never_started_is_still_unused() {
    let mut gateway = Gateway::new();
    gateway.expect(Fate::Answers(response(401, json!({}))));
    assert_eq!(told(&gateway.call(keyed("k"))), "not_started");
    assert_eq!(told(&gateway.call(keyed("k"))), "answer");
    assert_eq!(told(&gateway.call(keyed("k"))), "replay");
    assert_eq!(gateway.standing(), 1);
}

#[test]
fn a_key_replays_a_refusal_too_and_never_a_result_that_has_been_undone() {
    let mut gateway = Gateway::new();
    let declined = result(json!({ "structuredContent": { "error": "declined" } }));
    gateway
        .expect(Fate::Answers(declined))
        .call(keyed("declined"));
    assert_eq!(told(&gateway.call(keyed("declined"))), "replay");

    let id = gateway.call(keyed("k"))["answer"]["delegation"].clone();
    let take_back = json!({ "take_back": { "id": id, "reason": "too many" } });
    gateway.run(json!({ "buyer": take_back })).unwrap();
    assert_eq!(told(&gateway.call(keyed("k"))), "undone");
    assert_eq!((gateway.shop.relays.len(), gateway.standing()), (2, 0));
}

#[test]
fn a_result_that_nobody_collected_goes_to_the_same_call_even_under_a_new_key() {
    let mut gateway = Gateway::new();
    gateway.call_and_leave(keyed("first"));
    let spelled_otherwise = r#"{ "arguments": { "chairs": 4e1 }, "name": "place_order" }"#;
    let reply = gateway.call(json!({ "key": "second", "request": spelled_otherwise }));
    assert_eq!(told(&reply), "replay");
    gateway.wait(LONG);
    assert_eq!(told(&gateway.call(keyed("second"))), "replay");
    assert_eq!((gateway.standing(), gateway.money()), (1, [0, 1000]));
}

#[test]
fn a_repeat_of_a_collected_call_quotes_it_and_its_token_orders_once_more() {
    let mut gateway = Gateway::new();
    gateway.order();
    let refusal = gateway.call(keyed("new"))["refused"].clone();
    let (token, words) = (refusal["token"].as_str().unwrap(), words(&refusal));
    assert!(words.contains(r#"{"id":0,"paid":true}"#), "{words}");
    assert!(words.contains(&format!("holdback_again set to \"{token}\"")));
    assert_eq!(told(&gateway.call(json!({ "again": "made up" }))), "repeat");
    assert_eq!(gateway.standing(), 1);

    assert_eq!(
        told(&gateway.call(json!({ "key": "new", "again": token }))),
        "answer"
    );
    let reused = gateway.call(json!({ "again": token }));
    assert_eq!(told(&reused), "repeat");
    assert_ne!(reused["refused"]["token"], token);
    assert_eq!((gateway.standing(), gateway.money()), (2, [0, 2000]));
}

#[test]
fn a_second_order_whose_answer_is_lost_is_joined_by_the_retry_with_its_token() {
    let mut gateway = Gateway::new();
    gateway.order();
    let again = json!({ "again": gateway.call(json!({}))["refused"]["token"] });
    gateway.call_and_leave(again.clone());
    assert_eq!(told(&gateway.call(again)), "replay");
    assert_eq!(gateway.standing(), 2);
}

#[test]
fn the_same_call_is_new_work_from_the_end_of_repeat_within() {
    let mut gateway = Gateway::new();
    gateway.order();
    assert_eq!(gateway.wait(REPEAT_WITHIN - 1).order(), "repeat");
    assert_eq!(gateway.wait(1).order(), "answer");
}

#[test]
fn another_caller_upstream_or_request_is_another_call_even_with_the_same_key() {
    let mut gateway = Gateway::new();
    gateway.call_and_leave(keyed("k"));
    for changes in [
        json!({ "key": "k", "route": route("bo") }),
        json!({ "key": "k", "route": { "caller": "ada", "upstream": "other" } }),
        json!({ "request": chairs(41) }),
    ] {
        assert_eq!(told(&gateway.call(changes)), "answer");
    }
    assert_eq!(gateway.standing(), 4);
}

#[test]
fn no_token_and_no_time_overrides_an_unconfirmed_undo() {
    let mut gateway = Gateway::new();
    let id = gateway.call(json!({}))["answer"]["delegation"].clone();
    let again = json!({ "again": gateway.call(json!({}))["refused"]["token"] });
    gateway.shop.books.refunds_are_pending = true;
    let take_back = json!({ "take_back": { "id": id, "reason": "too many" } });
    gateway.run(json!({ "buyer": take_back })).unwrap();
    assert_eq!(told(&gateway.call(again.clone())), "undoing");
    assert_eq!(told(&gateway.wait(LONG).call(again)), "undoing");

    gateway.shop.books.charges[0].is_refunded = true;
    assert_eq!(gateway.wait(LONG).order(), "answer");
}

#[test]
fn no_time_overrides_an_unknown_outcome() {
    let mut gateway = Gateway::new();
    let reply = gateway.expect(Fate::Lost).call(json!({}));
    assert!(words(&reply["refused"]).contains("a person has to"));
    assert_eq!(gateway.wait(LONG).order(), "unknown");
    assert_eq!(gateway.standing(), 1);
}

#[test]
fn a_pending_order_is_handed_out_once_and_gives_no_token_until_it_has_gone_through() {
    let mut gateway = Gateway::new().proven();
    gateway.shop.books.payments_are_pending = true;
    assert_eq!(gateway.order(), "answer");
    let reply = gateway.call(json!({}));
    assert_eq!(
        (told(&reply), reply["refused"].get("token")),
        ("unknown", None)
    );
    assert_eq!(gateway.wait(LONG).money(), [1000, 0]);

    gateway.shop.books.charges[1].is_paid = true;
    // When the next search comes depends on the id, which is minted.
    assert!((0..10).any(|_| gateway.wait(REPEAT_WITHIN / 2).money() == [0, 1000]));
    assert_eq!(gateway.order(), "repeat");
}

#[test]
fn of_two_processes_that_open_the_same_call_one_sends_and_the_other_waits_for_its_result() {
    let mut gateway = Gateway::new();
    let mut other = gateway.host.beside();
    let input = json!({ "command": gateway.command(json!({})) });
    let loser = other.decide(&input);
    let flight = gateway.begin(gateway.command(json!({})));
    assert!(!other.commit(&loser));

    let waiting = other.step(&input);
    assert!(waiting["action"]["sleep"].is_object());
    gateway.host.caller_has_gone = true;
    gateway.finish(flight);
    let woke = json!({ "next": waiting["next"], "answer": { "woke": { "slept": 1 } } });
    assert_eq!(told(&other.step(&woke)["reply"]), "replay");
    assert_eq!((gateway.standing(), gateway.money()), (1, [0, 1000]));
}

#[test]
fn of_two_processes_that_use_one_token_or_collect_one_result_only_one_succeeds() {
    let mut gateway = Gateway::new();
    let mut other = gateway.host.beside();
    gateway.call_and_leave(json!({}));
    let input = json!({ "command": gateway.command(json!({})) });
    let loser = other.decide(&input);
    assert_eq!(gateway.order(), "replay");
    assert!(!other.commit(&loser));

    let again = json!({ "again": other.step(&input)["reply"]["refused"]["token"] });
    let loser = other.decide(&json!({ "command": gateway.command(again.clone()) }));
    assert_eq!(told(&gateway.call(again)), "answer");
    assert!(!other.commit(&loser));
}

#[test]
fn a_refusal_for_want_of_budget_gives_way_to_the_same_call_that_has_just_taken_it() {
    let mut gateway = Gateway::new();
    let too_much = json!({ "terms": { "hold": "101.00 USD", "budget": "q4" } });
    let refusing = (gateway.host).step(&json!({ "command": gateway.command(too_much) }));
    gateway.call_and_leave(json!({}));
    let reply = gateway.pursue(json!({ "next": refusing["next"] }));
    assert_eq!(told(&reply.unwrap()), "replay");
}

#[test]
fn a_call_that_waited_for_anothers_result_under_its_own_key_is_told_that_it_is_a_repeat() {
    let mut gateway = Gateway::new();
    let flight = gateway.begin(gateway.command(keyed("first")));
    let waiting = (gateway.host).step(&json!({ "command": gateway.command(keyed("second")) }));
    assert_eq!(told(&gateway.finish(flight)), "answer");
    let woke = json!({ "next": waiting["next"], "answer": { "woke": { "slept": 1 } } });
    assert_eq!(told(&gateway.pursue(woke).unwrap()), "repeat");
}

#[test]
fn an_order_that_turns_up_after_the_lease_stops_the_same_call_until_it_is_undone() {
    let mut gateway = Gateway::new().proven();
    gateway
        .expect(Fate::Answers(failed("timed_out")))
        .call_and_leave(json!({}));
    gateway.wait(LEASE).shop.books.refunds_are_pending = true;
    let key = gateway.shop.relays[0]["key"].as_str().unwrap();
    gateway.shop.books.land(key);
    assert_eq!(gateway.wait(REPEAT_WITHIN + 1).order(), "undoing");

    gateway.shop.books.charges[1].is_refunded = true;
    assert_eq!(gateway.wait(LONG).order(), "answer");
}
