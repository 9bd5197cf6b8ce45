//! Suppliers that are rolled back, throttled, dead, flapping, or that say too much.

use holdback::gate;
use serde_json::{Value, json};

use crate::support::gate::{Buyer, HOLD};
use crate::support::keys::{SUPPLIER_KEY, receipt, ruling};
use crate::support::{HOUR, MINUTE, SECOND, START, SUPPLIER, URI, a2a, assert_fails};

const LOST: &str = "canceled escalated extension_lost";

fn with_card() -> Value {
    json!({ "card_url": "https://supplier.example/card" })
}

fn show_card(buyer: &mut Buyer, declares: bool) {
    let params = json!({ "issuer": SUPPLIER, "ledger": "l-1", "keys": SUPPLIER_KEY.jwks() });
    let extensions = Vec::from_iter(declares.then(|| json!({ "uri": URI, "params": params })));
    let card = json!({ "capabilities": { "extensions": extensions } });
    buyer.report("fetch_keys", json!({ "status": 200, "body": card }));
}

fn answered(result: Value) -> Value {
    json!({ "status": 200, "body": { "jsonrpc": "2.0", "id": 1, "result": result } })
}

fn run_compensation_as_work(buyer: &mut Buyer) {
    assert_eq!(buyer.due(), ["compensate"]);
    let mut order = a2a::task("WORKING");
    order["id"] = "t-2".into();
    buyer.report("compensate", answered(json!({ "task": order })));
}

#[test]
fn compensation_that_ran_as_work_waits_for_the_card_to_declare_the_extension() {
    let mut buyer = Buyer::canceled(with_card());
    run_compensation_as_work(&mut buyer);
    for _ in 0..3 {
        assert_eq!(buyer.wait(HOUR).due(), ["fetch_keys"]);
        show_card(&mut buyer, false);
        assert_eq!(buyer.status(), LOST);
    }
    assert_eq!(buyer.trail.count("compensation_ran_as_work"), 1);

    show_card(&mut buyer, true);
    assert_eq!(buyer.due(), ["compensate"]);
    let answer = a2a::message(json!({ "receipt": receipt(json!({})) }));
    buyer.report("compensate", answered(answer));
    assert_eq!(buyer.status(), "canceled closed compensated");
}

#[test]
fn a_card_that_went_on_declaring_the_extension_is_believed_only_once() {
    let mut buyer = Buyer::canceled(with_card());
    for _ in 0..2 {
        run_compensation_as_work(&mut buyer);
        show_card(&mut buyer, true);
    }
    assert_eq!(buyer.wait(HOUR).due(), ["fetch_keys"]);
    show_card(&mut buyer, false);
    show_card(&mut buyer, true);
    assert_eq!(buyer.due(), ["compensate"]);
}

#[test]
fn with_no_card_to_read_only_an_operator_starts_compensation_again() {
    let mut buyer = Buyer::canceled(json!({}));
    run_compensation_as_work(&mut buyer);
    assert!(buyer.wait(HOUR).due().is_empty());
    assert_eq!(buyer.status(), LOST);
    assert!(buyer.ways_to_close().contains("a retry"));
    buyer.call(gate::retry).unwrap();
    assert_eq!(buyer.due(), ["compensate"]);
}

#[test]
fn silence_has_the_card_read_since_a_repeat_may_be_running_as_slow_work() {
    for (mut buyer, ticket, repeat) in [
        (Buyer::canceled(with_card()), "compensate", "compensate"),
        (Buyer::in_doubt(with_card()), "send", "resend"),
    ] {
        buyer.report(ticket, json!({ "body": "timed out" }));
        assert!(buyer.due().contains(&"fetch_keys".into()));
        for declares in [true, false] {
            let mut buyer = buyer.clone();
            show_card(&mut buyer, declares);
            let due = buyer.wait(MINUTE).due();
            assert_eq!(due.contains(&repeat.into()), declares);
            assert_eq!(due.contains(&"fetch_keys".into()), !declares);
        }
    }
}

#[test]
fn a_refused_credential_escalates_until_one_is_taken() {
    for status in [401, 403] {
        let mut buyer = Buyer::working(json!({}));
        buyer.revoke().unwrap();
        buyer.report("cancel", json!({ "status": status }));
        buyer.report("poll", json!({ "status": 429 }));
        buyer.report("poll", json!({ "failure": "unreachable" }));
        assert_eq!(buyer.status(), "working escalated credential_refused");
        assert!(buyer.ways_to_close().starts_with("A credential"));
        buyer.report("cancel", answered(a2a::task("CANCELED")));
        assert_eq!(buyer.status(), "canceled revocation_pending_compensation");
    }
}

#[test]
fn an_answer_that_cannot_be_read_shows_and_can_be_paid_for() {
    let too_deep = json!({ "status": 200, "body": "[".repeat(129) + &"]".repeat(129) });
    let too_large = json!({ "status": 200, "body": " ".repeat((16 << 20) + 1) });
    let cut = json!({ "failure": "unreadable", "body": "over the limit" });
    for outcome in [too_deep, too_large, cut] {
        for (mut buyer, ticket) in [
            (Buyer::in_doubt(json!({})), "send"),
            (Buyer::working(json!({})), "poll"),
        ] {
            buyer.report(ticket, outcome.clone());
            assert_eq!(buyer.detail()["escalation"], "answer_unreadable");
            assert!(buyer.view().last_error.unwrap().contains("over the limit"));
            buyer.accept(None).unwrap();
            assert_eq!(buyer.money(), [HOLD, 0, 0]);
        }
    }
}

#[test]
fn an_unreadable_list_or_one_that_is_overtaken_cannot_be_paid_for() {
    let unreadable = json!({ "failure": "unreadable" });
    let mut listed = Buyer::in_doubt(json!({}));
    listed.report("find", unreadable.clone());
    let mut overtaken = Buyer::working(json!({}));
    overtaken.report("poll", unreadable);
    overtaken.report("poll", answered(a2a::task("WORKING")));
    for mut buyer in [listed, overtaken] {
        assert_fails(buyer.accept(None), "not_allowed", "can be accepted");
    }
}

#[test]
fn nothing_that_a_peer_says_makes_a_report_fail() {
    let mut other = a2a::task("COMPLETED");
    other["id"] = "t-2".into();
    let mut buyer = Buyer::working(json!({}));
    buyer.report("poll", answered(other));
    assert_eq!(buyer.status(), "working open");
    assert!(
        buyer
            .view()
            .last_error
            .unwrap()
            .contains("not this delegation's")
    );

    let mut odd = a2a::task("COMPLETED");
    odd["contextId"] = "c".repeat(1000).into();
    buyer.report("poll", answered(odd));
    assert_eq!(buyer.money(), [HOLD, 0, 0]);
}

#[test]
fn retry_after_puts_off_its_own_action_and_no_other() {
    let throttled = json!({ "status": 503, "retry_after": 2 * MINUTE });
    for ticket in ["poll", "cancel", "compensate"] {
        let mut buyer = Buyer::working(json!({}));
        buyer.revoke().unwrap();
        buyer.due();
        buyer.report(ticket, throttled.clone());
        // An acknowledged cancel would otherwise bring the poll forward.
        buyer.report("cancel", answered(a2a::task("WORKING")));

        let due = buyer.clone().wait(2 * MINUTE - 1).due();
        assert_eq!((due.len(), due.contains(&ticket.into())), (2, false));
        assert_eq!(buyer.clone().wait(2 * MINUTE).due().len(), 3);
        buyer.call(gate::retry).unwrap();
        assert_eq!(buyer.due().len(), 3);
    }
}

#[test]
fn no_retry_after_puts_an_undo_off_for_more_than_a_day() {
    let mut buyer = Buyer::canceled(json!({}));
    buyer.report(
        "compensate",
        json!({ "status": 429, "retry_after": u64::MAX }),
    );
    assert_eq!(buyer.detail()["next_action_at"], START + 24 * HOUR);
}

#[test]
fn a_dead_suppliers_repeats_are_folded() {
    let mut buyer = Buyer::working(json!({}));
    buyer.revoke().unwrap();
    while buyer.now < START + 24 * HOUR {
        for ticket in buyer.due() {
            buyer.report(&ticket, json!({ "failure": "unreachable" }));
        }
        buyer.sleep();
    }
    assert!(buyer.trail.0.len() < 50, "{:?}", buyer.trail.events());
    let cancels = buyer.trail.details("cancel_requested");
    let attempts: Vec<_> = cancels.iter().map(|it| &it["attempt"]).collect();
    assert_eq!(attempts, [1, 2, 3, 4, 8, 16, 32, 64]);
    assert_eq!(cancels[3], json!({ "attempt": 4 }));
    assert_eq!(cancels[7], json!({ "attempt": 64, "times": 64 }));

    // What an operator asks for, and what ends the hold, are always there.
    buyer.call(gate::retry).unwrap();
    buyer.due();
    assert_eq!(buyer.trail.count("cancel_requested"), 9);
    buyer.present(&ruling("write_off", json!({}))).unwrap();
    assert!(
        buyer
            .trail
            .events()
            .ends_with(&["ruling_accepted", "closed"])
    );
}

#[test]
fn a_flapping_suppliers_repeats_are_folded() {
    let mut buyer = Buyer::working(json!({}));
    let flap = |buyer: &mut Buyer, times| {
        for _ in 0..times {
            buyer
                .wait(SECOND)
                .report("poll", json!({ "status": 200, "body": a2a::error(-32001) }));
            buyer.report("poll", answered(a2a::task("WORKING")));
        }
        buyer.trail.0.len()
    };
    let length = flap(&mut buyer, 65);
    assert!(length < 50, "{length}");
    assert_eq!(flap(&mut buyer, 60), length);
    buyer.see("COMPLETED");
    assert!(buyer.trail.events().ends_with(&["task_ended", "closed"]));
}
