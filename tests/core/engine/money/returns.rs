use serde_json::json;

use super::super::recipes::provider::Story;
use super::Desk;
use crate::support::host::{assert_refused, outcome_of};
use crate::support::keys::{OVERSIGHT_KEY, receipt, ruling};
use crate::support::{HOUR, MINUTE, SUPPLIER};

/// Paid work whose supplier does not answer the return.
fn unanswered() -> Desk {
    let mut desk = Desk::paid();
    desk.world.receipt = None;
    desk.take_back().unwrap();
    desk
}

fn plain(terms: serde_json::Value) -> Desk {
    let mut desk = Desk::with_extensions("COMPLETED", json!([]));
    desk.order(terms).unwrap();
    desk.take_back().unwrap();
    desk
}

#[test]
fn a_receipt_credits_a_return_and_the_close_stays_as_it_was() {
    let mut desk = Desk::paid();
    assert_refused(
        desk.ask("returned", json!({})),
        "not_allowed",
        "not been taken back",
    );
    desk.take_back().unwrap();
    assert_eq!(
        (desk.money(), &desk.row()["unsettled"]),
        ([0, 1000, 0], &json!(1))
    );
    desk.ask("returned", json!({})).unwrap();
    desk.take_back().unwrap();
    assert_eq!(
        (desk.money(), &desk.row()["unsettled"]),
        ([0, 0, 0], &json!(0))
    );
    assert_eq!(desk.entries("event"), ["hold", "close", "return", "credit"]);
    let view = desk.view();
    assert_eq!([&view["reason"], &view["basis"]], ["completed", "observed"]);
    assert_eq!(
        [&view["spent"], &view["total"], &view["return"]["credited"]],
        [1000, 0, 1000]
    );
    assert_eq!(
        [&view["return"]["reason"], &view["return"]["basis"]],
        ["compensated", "signed"]
    );
    assert_eq!(view["disputed"], false);
}

#[test]
fn only_work_that_was_paid_for_can_be_taken_back() {
    let mut desk = Desk::ordered("COMPLETED", json!({ "settle": "manual" }));
    assert_refused(desk.take_back(), "not_allowed", "revoke it");
    desk.ask("revoke", json!({})).unwrap();
    assert_refused(
        desk.wait(0).take_back(),
        "not_allowed",
        "closed as compensated",
    );
    assert_refused(
        Desk::paid().ask("take_back", json!({ "reason": " " })),
        "invalid_input",
        "reason",
    );
}

#[test]
fn a_return_credits_an_overrun_too_less_a_fee_within_its_cap() {
    for (fee, spent, escalation) in [(200, 200, json!(null)), (201, 1400, json!("fee_over_cap"))] {
        let mut desk = Desk::ordered("COMPLETED", json!({ "settle": "manual" }));
        desk.ask("accept", json!({ "amount": "14.00 USD", "over": true }))
            .unwrap();
        desk.world.receipt = Some(json!({ "fee": fee }));
        desk.ask(
            "take_back",
            json!({ "reason": "Late.", "fee_cap": "2.00 USD" }),
        )
        .unwrap();
        assert_eq!(desk.wait(0).money(), [0, spent, 0]);
        assert_eq!(desk.view()["return"]["escalation"], escalation);
        assert_eq!(desk.row()["attention_at"].is_null(), escalation.is_null());
    }
}

#[test]
fn time_credits_nothing_and_a_silent_suppliers_return_can_be_written_off() {
    let mut desk = unanswered();
    assert_refused(
        desk.ask("returned", json!({ "timeout": 2000 })),
        "compensation_unconfirmed",
        "nothing was credited",
    );
    assert_eq!(desk.skip(99 * HOUR).money(), [0, 1000, 0]);
    assert_eq!(desk.view()["needs"], json!(["unconfirmed"]));
    let explained = desk.explain();
    assert!(explained["ways"][0].as_str().unwrap().contains("receipt"));
    assert!(explained["ways"][1].as_str().unwrap().contains("write_off"));
    assert_eq!(explained["can"], json!(["retry", "write_off", "correct"]));
    assert_refused(desk.rule("undone", None), "not_allowed", "only write_off");
    desk.rule("write_off", None).unwrap();
    assert_eq!(desk.money(), [0, 0, 1000]);
    assert!(desk.row()["due_at"].is_null());
    assert_refused(desk.take_back(), "not_allowed", "written off");
}

#[test]
fn with_no_receipts_and_no_recipe_only_a_ruling_ends_a_return_even_of_exempt_work() {
    for terms in [json!({}), json!({ "exemption": "shared_coordinator" })] {
        let mut desk = plain(terms);
        assert_eq!(desk.skip(HOUR).money(), [0, 1000, 0]);
        assert_eq!(desk.world.heard, ["work"]);
        assert!(
            desk.explain()["ways"][0]
                .as_str()
                .unwrap()
                .contains("undone, keep or write_off")
        );
        desk.rule("undone", None).unwrap();
        assert_eq!(desk.money(), [0, 0, 0]);
    }
}

#[test]
fn a_ruling_counts_for_one_return_and_credits_no_more_than_is_left() {
    let mut desk = plain(json!({}));
    let of_the_hold = json!({ "jws": ruling("undone", json!({})) });
    assert_refused(
        desk.ask("present", of_the_hold),
        "evidence_refused",
        "the hold, not return 1",
    );
    let (_, of_the_first) =
        desk.begin_signing(OVERSIGHT_KEY, "rule", json!({ "verdict": "undone" }));
    desk.rule("keep", Some("3.00 USD")).unwrap();
    assert_eq!(desk.money(), [0, 300, 0]);

    desk.skip(HOUR).take_back().unwrap();
    assert_eq!(
        desk.view()["return"]["obligation"],
        "revocation_pending_compensation"
    );
    assert_refused(
        desk.ask("present", json!({ "jws": of_the_first })),
        "evidence_refused",
        "return 1, not return 2",
    );
    assert_refused(
        desk.rule("keep", Some("3.01 USD")),
        "invalid_input",
        "more than the return",
    );
    desk.rule("undone", None).unwrap();
    assert_eq!(desk.money(), [0, 0, 0]);
}

#[test]
fn of_credits_that_race_one_is_booked() {
    let mut desk = unanswered();
    let present = |seq| json!({ "command": { "buyer": { "present": { "id": "d-1", "jws": receipt(json!({ "seq": seq })) } } } });
    let (correction, _) =
        desk.begin_signing(OVERSIGHT_KEY, "correct", json!({ "total": "0.00 USD" }));
    let inputs = [present(1), present(2), correction];
    let steps = inputs.each_ref().map(|it| desk.host.decide(it));
    assert_eq!(steps.map(|it| desk.host.commit(&it)), [true, false, false]);
    desk.host.step(&inputs[1]);
    assert_refused(
        outcome_of(&desk.host.step(&inputs[2])).unwrap(),
        "changed",
        "0.00 USD",
    );
    assert_eq!(desk.money(), [0, 0, 0]);
}

#[test]
fn a_return_credits_only_what_a_correction_has_left_and_never_charges() {
    for (total, spent) in [("4.00 USD", 100), ("0.50 USD", 50)] {
        let mut desk = Desk::ordered("COMPLETED", json!({ "fee_cap": "1.00 USD" }));
        desk.world.receipt = Some(json!({ "fee": 100 }));
        desk.take_back().unwrap();
        desk.correct(total).unwrap();
        assert_eq!(desk.wait(0).money(), [0, spent, 0]);
    }
}

#[test]
fn a_receipt_that_came_unasked_disputes_until_a_return_takes_it() {
    let mut desk = Desk::paid();
    desk.ask("present", json!({ "jws": receipt(json!({})) }))
        .unwrap();
    assert_eq!(
        (desk.money(), &desk.view()["disputed"]),
        ([0, 1000, 0], &json!(true))
    );
    desk.take_back().unwrap();
    assert_eq!(
        (desk.money(), &desk.view()["disputed"]),
        ([0, 0, 0], &json!(false))
    );
}

#[test]
fn the_receipt_of_a_supplier_that_was_barred_after_the_payment_credits_nothing() {
    let mut desk = Desk::paid();
    desk.ask("present", json!({ "jws": receipt(json!({})) }))
        .unwrap();
    desk.run(json!({ "revoke_identity": { "supplier": SUPPLIER } }))
        .unwrap();
    desk.take_back().unwrap();
    assert_eq!(desk.wait(MINUTE).money(), [0, 1000, 0]);
    assert_eq!(desk.view()["return"]["escalation"], "identity_revoked");
}

#[test]
fn returned_work_may_be_ordered_again_under_its_key() {
    let mut desk = Desk::ordered("COMPLETED", json!({ "key": "k" }));
    let again = json!({ "id": "d-2", "key": "k", "supersedes": "d-1" });
    desk.take_back().unwrap();
    assert_refused(
        desk.order(again.clone()),
        "compensation_unconfirmed",
        "being returned",
    );
    desk.wait(0).order(again).unwrap();
}

#[test]
fn a_recipe_undoes_paid_work_once_and_credits_it_when_that_is_read_back() {
    let mut story = Story::new(json!({}), &["fee"]);
    story.psp.fixed.insert("fee", "0.30 USD".into());
    story.psp.refunds_are_pending = true;
    story.pay(json!({ "fee_cap": "0.50 USD" })).unwrap();
    story
        .run(json!({ "take_back": { "id": "d", "reason": "Unwanted." } }))
        .unwrap();
    assert_eq!(story.wait(6 * MINUTE).money(), [0, 1000]);
    assert_eq!(story.view()["return"]["escalation"], "undo_unconfirmed");
    story.psp.charges[0].is_refunded = true;
    assert_eq!((story.wait(HOUR).money(), story.runs("undo")), ([0, 30], 1));
    assert_eq!(story.view()["return"]["basis"], "observed");
}

#[test]
fn a_read_back_that_was_under_way_does_not_undo_what_a_ruling_keeps() {
    let mut story = Story::new(json!({}), &[]);
    story.pay(json!({ "settle": "manual" })).unwrap();
    story.revoke();
    let keep = ruling("keep", json!({ "sub": "d" }));
    story
        .run(json!({ "present": { "id": "d", "jws": keep } }))
        .unwrap();
    assert_eq!(
        (story.wait(MINUTE).runs("verify"), story.runs("undo")),
        (1, 0)
    );
}
