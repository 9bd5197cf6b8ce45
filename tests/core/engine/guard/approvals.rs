//! Calls that a person has to approve.

use serde_json::{Value, json};

use super::gateway::*;
use crate::support::keys::OVERSIGHT_KEY;

fn needing_approval() -> Gateway {
    let mut gateway = Gateway::new();
    let budget = json!({ "name": "q4", "approval_over": "5.00 USD" });
    gateway
        .run(json!({ "buyer": { "set_budget": budget } }))
        .unwrap();
    gateway
}

fn decide(gateway: &mut Gateway, verdict: &str) {
    let key = OVERSIGHT_KEY.jwk().to_string();
    let decision = json!({ "id": gateway.hold()["id"], "by": "cy", "key": key });
    gateway
        .run(json!({ "buyer": { verdict: decision } }))
        .unwrap();
}

fn decided_while_waiting(gateway: &mut Gateway, verdict: &str, has_gone: bool) -> Value {
    let opened = (gateway.host).step(&json!({ "command": gateway.command(json!({})) }));
    let asleep = gateway.host.step(&json!({ "next": opened["next"] }));
    assert!(asleep["action"]["sleep"].is_object());
    decide(gateway, verdict);
    gateway.host.caller_has_gone = has_gone;
    let woke = json!({ "next": asleep["next"], "answer": { "woke": { "slept": 1 } } });
    gateway.pursue(woke).unwrap()
}

#[test]
fn it_waits_twenty_seconds_says_so_and_is_sent_only_when_the_agent_asks_again() {
    let mut gateway = needing_approval();
    let began = gateway.host.now;
    let reply = gateway.call(json!({}));
    assert_eq!(gateway.host.now - began, 20_000);
    assert!(words(&reply["refused"]).contains("approve this call for 10.00 USD"));
    assert_eq!(gateway.order(), "awaiting_approval");
    assert_eq!(gateway.money(), [1000, 0]);

    decide(&mut gateway, "approve");
    gateway.wait(LONG);
    assert!(gateway.shop.relays.is_empty() && gateway.shop.requests.is_empty());
    assert_eq!(gateway.order(), "answer");
    assert_eq!(gateway.hold()["reason"], "completed");
}

#[test]
fn an_approval_sends_the_call_of_an_agent_that_is_still_waiting_and_of_no_other() {
    for (has_gone, reply, orders) in [(false, "answer", 1), (true, "nothing", 0)] {
        let mut gateway = needing_approval();
        assert_eq!(
            told(&decided_while_waiting(&mut gateway, "approve", has_gone)),
            reply
        );
        assert_eq!(gateway.standing(), orders);
    }
}

#[test]
fn a_denial_is_told_to_the_agent_that_waits() {
    let mut gateway = needing_approval();
    let reply = decided_while_waiting(&mut gateway, "deny", false);
    assert!(words(&reply["refused"]).contains("Do not call again"));
    assert_eq!((gateway.standing(), gateway.money()), (0, [0, 0]));
}

#[test]
fn two_requests_cannot_both_use_one_approval() {
    let mut gateway = needing_approval();
    gateway.order();
    decide(&mut gateway, "approve");
    let mut other = gateway.host.beside();
    let loser = other.decide(&json!({ "command": gateway.command(json!({})) }));
    Flight::of(&loser);
    assert_eq!(gateway.order(), "answer");
    assert!(!other.commit(&loser));
}

#[test]
fn an_answer_to_an_old_question_does_not_use_an_approval() {
    let mut gateway = needing_approval();
    gateway.order();
    decide(&mut gateway, "approve");
    assert_eq!(told(&gateway.call(json!({ "is_round": true }))), "invalid");
    assert!(gateway.shop.relays.is_empty());
}
