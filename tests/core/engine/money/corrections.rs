use serde_json::json;

use super::super::recipes::provider::{LEASE, Mishap, Story};
use super::{CFO, Desk};
use crate::support::host::{assert_refused, no_world};
use crate::support::keys::{OVERSIGHT_KEY, receipt};
use crate::support::{HOUR, MINUTE};

#[test]
fn a_correction_states_the_new_total_up_or_down_even_past_the_limit() {
    let mut desk = Desk::paid();
    for (total, spent) in [("7.00 USD", 700), ("250.00 USD", 25000), ("0.00 USD", 0)] {
        desk.correct(total).unwrap();
        assert_eq!(desk.money(), [0, spent, 0]);
        assert_eq!(
            [&desk.view()["spent"], &desk.view()["total"]],
            [1000, spent]
        );
    }
    assert_eq!(
        [&desk.entries("made_by")[4], &desk.entries("reason")[4]],
        ["kim", "Checked."]
    );
    let verified = desk
        .host
        .run(json!({ "operator": { "verify": {} } }), &mut no_world);
    assert_eq!(verified.unwrap()["findings"], json!([]));
}

#[test]
fn it_needs_a_closed_hold_and_an_oversight_key() {
    assert_refused(
        Desk::ordered("WORKING", json!({})).correct("1.00 USD"),
        "not_allowed",
        "has not closed",
    );
    let mut desk = Desk::paid();
    assert_refused(
        desk.sign(CFO, "correct", json!({ "total": "1.00 USD" })),
        "evidence_refused",
        "oversight",
    );
    assert_refused(desk.correct("1.00 EUR"), "invalid_input", "USD");
}

#[test]
fn it_counts_once_and_only_after_the_entry_that_its_signer_saw() {
    let mut desk = Desk::paid();
    let seen = desk.view()["last_entry"].clone();
    let (_, jws) = desk.begin_signing(OVERSIGHT_KEY, "correct", json!({ "total": "7.00 USD" }));
    desk.ask("present", json!({ "jws": jws })).unwrap();
    desk.correct("10.00 USD").unwrap();
    assert_refused(
        desk.ask("present", json!({ "jws": jws })),
        "changed",
        "10.00 USD",
    );
    let stale = json!({ "total": "1.00 USD", "last_entry": seen });
    assert_refused(
        desk.sign(OVERSIGHT_KEY, "correct", stale),
        "changed",
        "follows entry 2",
    );
    assert_eq!(desk.money(), [0, 1000, 0]);
}

#[test]
fn it_ends_a_dispute_which_only_evidence_against_it_begins_again() {
    let mut desk = Desk::paid();
    let disputed_after = |desk: &mut Desk, claims| {
        desk.ask("present", json!({ "jws": receipt(claims) }))
            .unwrap()["view"]["disputed"]
            == true
    };
    assert!(disputed_after(&mut desk, json!({ "seq": 1, "fee": 50 })));
    assert!(
        desk.explain()["ways"][0]
            .as_str()
            .unwrap()
            .contains("correction")
    );
    desk.correct("0.50 USD").unwrap();
    assert!(desk.row()["attention_at"].is_null());
    assert!(!disputed_after(&mut desk, json!({ "seq": 2, "fee": 50 })));
    assert!(disputed_after(&mut desk, json!({ "seq": 3, "fee": 70 })));
}

#[test]
fn it_replaces_a_write_off_with_what_was_really_spent() {
    let mut desk = Desk::ordered("FAILED", json!({}));
    desk.rule("write_off", None).unwrap();
    desk.correct("4.00 USD").unwrap();
    assert_eq!(desk.money(), [0, 400, 0]);
}

#[test]
fn work_that_turns_out_to_have_been_billed_is_not_ordered_again_unawares() {
    let mut desk = Desk::ordered("FAILED", json!({ "key": "k" }));
    desk.wait(0).correct("10.00 USD").unwrap();
    let again = desk.order(json!({ "id": "d-2", "key": "k", "supersedes": "d-1" }));
    assert_refused(again, "not_allowed", "may still stand");
}

#[test]
fn what_it_gave_back_of_a_late_order_is_not_credited_again_when_that_is_undone() {
    let mut story = Story::proven(json!({}), &[]);
    story.psp.refunds_are_pending = true;
    story.pay_with(Mishap::RequestLost);
    assert_eq!(
        story.wait(LEASE + MINUTE).status(),
        "no_compensation_required assumed"
    );
    let key = story.psp.strays[0].clone();
    story.psp.land(&key);
    assert_eq!(story.wait(5 * MINUTE).money(), [0, 1000]);

    let claims = json!({
        "iss": "kim", "aud": crate::support::BUYER, "sub": "d", "iat": 1, "reason": "Refunded, less a fee.",
        "total": 100, "currency": "USD", "last_entry": story.view()["last_entry"],
    });
    let jws = OVERSIGHT_KEY.sign(json!({ "typ": "holdback-correction+jwt" }), &claims);
    story
        .run(json!({ "present": { "id": "d", "jws": jws } }))
        .unwrap();
    assert_eq!(story.money(), [0, 100]);
    story.psp.charges[1].is_refunded = true;
    assert_eq!(story.wait(HOUR).money(), [0, 0]);
}
