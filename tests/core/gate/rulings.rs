//! When a ruling has to wait, that one always ends a hold, and what disputes a close.

use serde_json::{Value, json};

use crate::support::gate::{Buyer, HOLD};
use crate::support::keys::{receipt, ruling};
use crate::support::{MINUTE, START, URI, a2a, assert_fails};

fn plain() -> Value {
    json!({ "cooperative": false })
}

fn rule(buyer: &Buyer, verdict: &str, amount: Option<u64>) -> holdback::error::Result<Buyer> {
    let mut buyer = buyer.clone();
    buyer.present(&ruling(verdict, json!({ "amount": amount })))?;
    Ok(buyer)
}

#[test]
fn nothing_is_freed_while_a_send_is_in_flight() {
    let mut buyer = Buyer::in_doubt(plain());
    buyer.revoke().unwrap();
    buyer.wait(5 * MINUTE - 1);
    for (verdict, amount) in [("undone", None), ("keep", None), ("write_off", Some(1))] {
        assert_fails(rule(&buyer, verdict, amount), "not_allowed", "in flight");
    }
    assert!(buyer.ways_to_close().contains("while a send is in flight"));
    assert_eq!(
        rule(&buyer, "write_off", None).unwrap().money(),
        [0, HOLD, 0]
    );

    let mut reported = buyer.clone();
    reported.silence("send");
    buyer.wait(1);
    for buyer in [reported, buyer] {
        assert_eq!(rule(&buyer, "undone", None).unwrap().money(), [0, 0, HOLD]);
    }
}

#[test]
fn a_later_sends_outcome_does_not_end_an_earlier_ones_flight() {
    let mut buyer = Buyer::in_doubt(json!({}));
    buyer.wait(MINUTE).submit().unwrap();
    buyer.report("send", json!({ "attempt": 2 }));
    buyer.revoke_identity();
    assert_fails(rule(&buyer, "undone", None), "not_allowed", "in flight");
}

#[test]
fn an_overdue_undo_can_be_written_off_though_no_cancel_was_tried() {
    let mut buyer = Buyer::working(plain());
    buyer.revoke().unwrap();
    buyer.wait(5 * MINUTE - 1);
    assert_fails(rule(&buyer, "write_off", None), "not_allowed", "overdue");
    buyer.wait(1);
    for (verdict, amount) in [("undone", None), ("write_off", Some(1))] {
        assert_fails(
            rule(&buyer, verdict, amount),
            "not_allowed",
            "cancel has been tried",
        );
    }
    assert!(
        buyer
            .ways_to_close()
            .contains("write_off, the only one allowed before the cancel")
    );
    assert_eq!(
        rule(&buyer, "write_off", None).unwrap().money(),
        [0, HOLD, 0]
    );
}

#[test]
fn from_every_state_a_revoke_a_wait_and_a_write_off_end_the_hold() {
    let events: [fn(&mut Buyer); 9] = [
        |_| {},
        |it| it.report("send", json!({ "failure": "unreadable" })),
        |it| it.report("send", json!({ "status": 429, "retry_after": u32::MAX })),
        |it| it.result("send", json!({ "task": a2a::task("WORKING") })),
        |it| it.result("send", json!({ "task": a2a::task("COMPLETED") })),
        |it| it.report("find", json!({ "status": 401 })),
        |it| it.result("compensate", a2a::message(json!({}))),
        |it| it.revoke_identity(),
        |it| {
            it.wait(1000 * MINUTE).due();
            it.now = START;
        },
    ];
    for kind in [
        json!({}),
        plain(),
        json!({ "exemption": "shared_coordinator" }),
    ] {
        for (first, second) in events
            .iter()
            .flat_map(|a| events.iter().map(move |b| (a, b)))
        {
            let mut buyer = Buyer::in_doubt(kind.clone());
            first(&mut buyer);
            second(&mut buyer);
            if buyer.view().held > 0 {
                buyer.revoke().unwrap();
                buyer = rule(buyer.wait(5 * MINUTE), "write_off", None).unwrap();
            }
            assert_eq!(buyer.view().held, 0);
        }
    }
}

#[test]
fn completion_that_is_learned_after_a_close_as_undone_disputes_it() {
    let task = json!({ "task": a2a::task("COMPLETED") });
    let message = json!({ "message": { "messageId": "m-1", "parts": [] } });
    let mut lost = Buyer::in_doubt(plain());
    lost.silence("send");
    lost.revoke().unwrap();
    let mut turned_away = Buyer::in_doubt(plain());
    turned_away.report("send", json!({ "status": 404 }));

    let cases = [
        (rule(&lost, "undone", None).unwrap(), &task, true),
        (rule(&lost, "undone", None).unwrap(), &message, true),
        (
            rule(&Buyer::canceled(plain()), "undone", None).unwrap(),
            &task,
            true,
        ),
        (turned_away, &message, true),
        (rule(&lost, "keep", None).unwrap(), &task, false),
        (rule(&lost, "write_off", None).unwrap(), &task, false),
    ];
    for (mut buyer, late, is_disputed) in cases {
        let money = buyer.money();
        buyer.result("send", late.clone());
        buyer.result("send", late.clone());
        assert_eq!((buyer.view().disputed, buyer.money()), (is_disputed, money));
        assert_eq!(buyer.trail.count("disputed"), usize::from(is_disputed));
    }
}

#[test]
fn completion_that_was_known_before_the_close_disputes_nothing() {
    let mut buyer = Buyer::canceled(plain());
    buyer.see("COMPLETED");
    let mut buyer = rule(&buyer, "undone", None).unwrap();
    buyer.see("COMPLETED");
    assert!(!buyer.view().disputed);
}

/// What a supplier signs for a delegation that it has never heard of.
fn receipt_for_no_work() -> String {
    receipt(json!({ "task": null, "outcome": "no_compensation_required", "effects": [] }))
}

#[test]
fn a_supplier_that_never_saw_the_work_cannot_sign_off_a_completed_task() {
    let mut replayed = Buyer::working(json!({ "settle": "manual" }));
    replayed.see("COMPLETED");
    replayed.revoke().unwrap();
    replayed.present(&receipt_for_no_work()).unwrap();
    assert_eq!(replayed.status(), "completed escalated other_delegation");
    assert_eq!(replayed.view().held, HOLD);

    // A run that is cancelled before any worker takes it up never reaches the ledger.
    let mut never_taken_up = Buyer::canceled(json!({}));
    never_taken_up.present(&receipt_for_no_work()).unwrap();
    assert_eq!(never_taken_up.money(), [0, 0, HOLD]);
}

#[test]
fn an_answer_that_echoes_another_delegation_is_not_paid_for_repeated_or_signed_off() {
    let mut task = a2a::task("COMPLETED");
    task["history"] = json!([{
        "messageId": "d-0", "role": "ROLE_USER", "metadata": { URI: { "delegation": "d-0" } },
    }]);
    let mut buyer = Buyer::in_doubt(json!({}));
    buyer.result("send", json!({ "task": task }));
    assert_eq!(buyer.due(), ["find"]);
    buyer.revoke().unwrap();
    buyer.present(&receipt_for_no_work()).unwrap();
    assert_eq!(buyer.status(), "in_doubt escalated other_delegation");
}

#[test]
fn an_amount_in_an_error_is_written_as_money() {
    let mut buyer = Buyer::working(json!({ "settle": "manual" }));
    buyer.see("COMPLETED");
    let words = "10.01 USD is more than the hold of 10.00 USD";
    assert_fails(buyer.accept(Some(HOLD + 1)), "invalid_input", words);
    let words = "10.01 USD, is more than the hold of 10.00 USD";
    assert_fails(
        rule(&buyer, "keep", Some(HOLD + 1)),
        "evidence_refused",
        words,
    );
}
