use serde_json::{Value, json};

use super::raises::answer;
use super::{CFO, Desk, HEAD};
use crate::support::host::{Outcome, assert_refused};
use crate::support::keys::{OVERSIGHT_KEY, Signer, segment};
use crate::support::{HOUR, MINUTE, merge};

const DAY: u64 = 24 * HOUR;

fn threshold(over: &str, approver: Signer) -> Value {
    json!({ "approval_over": over, "approval_keys": approver.jwks().to_string() })
}

fn awaiting(terms: Value) -> Desk {
    let mut desk = Desk::new("COMPLETED");
    desk.set_budget(threshold("9.99 USD", CFO));
    desk.order(merge(json!({ "actor": "ana" }), terms)).unwrap();
    desk
}

/// The work needed no approval, and has asked for more than does.
fn quoted() -> Desk {
    let mut desk = Desk::new("INPUT_REQUIRED");
    desk.set_budget(threshold("10.00 USD", CFO));
    desk.order(json!({ "actor": "ana", "stale_after": 9 * DAY }))
        .unwrap();
    assert_refused(
        desk.ask("answer", answer("14.00 USD")),
        "approval_required",
        "was not sent",
    );
    desk
}

fn approve(desk: &mut Desk) -> Outcome {
    desk.sign(CFO, "approve", json!({}))
}

#[test]
fn the_money_is_held_and_a_worker_sends_the_work_once_it_is_approved() {
    let mut desk = awaiting(json!({ "stale_after": MINUTE }));
    let view = desk.skip(HOUR).view();
    assert_eq!(
        [
            &view["task"],
            &view["obligation"],
            &view["approval"]["state"]
        ],
        ["unsent", "open", "awaited"]
    );
    assert_eq!((desk.money(), desk.world.heard.len()), ([1000, 0, 0], 0));
    assert_eq!(desk.row()["attention_at"], view["opened_at"]);
    assert_eq!(desk.explain()["can"], json!(["approve", "deny", "revoke"]));

    // The approver's process has no gate, and so can send nothing.
    let gate = desk.host.config["gate"].take();
    approve(&mut desk).unwrap();
    assert!(desk.host.jobs.is_empty());
    desk.host.config["gate"] = gate;
    assert_eq!(desk.wait(0).money(), [0, 1000, 0]);
    assert_eq!(desk.world.heard, ["work"]);
    assert_eq!(desk.entries("event"), ["hold", "approval", "close"]);
    assert_eq!(desk.entries("made_by")[..2], ["ana", "kim"]);
}

#[test]
fn approved_work_waits_for_a_process_that_has_its_credentials() {
    let mut desk = awaiting(json!({}));
    desk.world.has_credentials = false;
    approve(&mut desk).unwrap();
    assert_eq!(desk.wait(MINUTE).money(), [1000, 0, 0]);
    desk.world.has_credentials = true;
    assert_eq!(desk.wait(2 * MINUTE).money(), [0, 1000, 0]);
}

#[test]
fn a_denial_or_a_day_with_no_approval_releases_the_hold() {
    let mut denied = awaiting(json!({}));
    denied.sign(CFO, "deny", json!({})).unwrap();
    let mut forgotten = awaiting(json!({}));
    assert_eq!(forgotten.wait(DAY - 1).money(), [1000, 0, 0]);
    for (mut desk, why) in [
        (denied, "denied by kim"),
        (forgotten, "nobody approved it within a day"),
    ] {
        assert_eq!(desk.wait(1).money(), [0, 0, 0]);
        let view = desk.view();
        assert_eq!(
            [&view["reason"], &view["last_error"]],
            ["never_started", &format!("approval: {why}")]
        );
        assert_refused(approve(&mut desk), "not_allowed", "nothing awaits approval");
        assert_refused(
            desk.ask("approved", json!({})),
            "not_allowed",
            "Nothing was sent",
        );
        assert!(desk.world.heard.is_empty() && desk.row()["attention_at"].is_null());
    }
}

#[test]
fn an_approval_that_only_permits_sends_nothing_and_lapses_a_day_later() {
    let mut desk = awaiting(json!({ "approval_only_permits": true }));
    approve(desk.skip(DAY - 1)).unwrap();
    assert_eq!(desk.wait(DAY - 1).view()["obligation"], "open");
    assert_eq!(desk.wait(1).view()["reason"], "never_started");
    assert!(desk.world.heard.is_empty());
}

#[test]
fn work_that_is_revoked_or_past_its_deadline_cannot_be_approved() {
    let mut revoked = awaiting(json!({}));
    revoked.ask("revoke", json!({})).unwrap();
    let late = awaiting(json!({ "deadline": revoked.host.now + MINUTE }));
    for mut desk in [revoked, late] {
        assert_refused(approve(desk.skip(MINUTE)), "not_allowed", "lapsed");
        assert_eq!((desk.money(), desk.world.heard.len()), ([0, 0, 0], 0));
    }
}

#[test]
fn the_asker_cannot_approve_under_its_name_or_with_its_key_and_may_deny() {
    let mut desk = awaiting(json!({}));
    assert_refused(
        desk.sign(CFO, "approve", json!({ "by": " Ana" })),
        "not_allowed",
        "ana asked",
    );
    let (_, jws) = desk.begin_signing(CFO, "approve", json!({}));
    let own = CFO.sign(
        segment(&jws, 0),
        &merge(segment(&jws, 1), json!({ "iss": "ana" })),
    );
    assert_refused(
        desk.ask("present", json!({ "jws": own })),
        "not_allowed",
        "ana asked",
    );
    desk.sign(CFO, "deny", json!({ "by": "ana" })).unwrap();

    assert_refused(
        approve(&mut awaiting(json!({ "actor": "cfo" }))),
        "not_allowed",
        "cfo asked",
    );
}

#[test]
fn an_approval_counts_only_for_its_own_delegation_request_and_amount() {
    let mut desk = awaiting(json!({}));
    let (_, jws) = desk.begin_signing(CFO, "approve", json!({}));
    for (change, words) in [
        (json!({ "sub": "d-2" }), "d-2"),
        (json!({ "amount": 999 }), "9.99 USD"),
        (json!({ "currency": "EUR" }), "EUR"),
        (json!({ "request": "00" }), "another request"),
    ] {
        let other = CFO.sign(segment(&jws, 0), &merge(segment(&jws, 1), change));
        assert_refused(
            desk.ask("present", json!({ "jws": other })),
            "evidence_refused",
            words,
        );
    }
    assert_refused(
        desk.sign(CFO, "approve", json!({ "amount": "9.00 USD" })),
        "changed",
        "10.00 USD awaits",
    );
    desk.ask("present", json!({ "jws": jws })).unwrap();
    assert_eq!(desk.wait(0).world.heard, ["work"]);
}

#[test]
fn only_a_key_that_the_budget_has_now_approves() {
    let mut desk = awaiting(json!({}));
    let (_, jws) = desk.begin_signing(CFO, "approve", json!({}));
    desk.set_budget(threshold("9.99 USD", HEAD));
    assert_refused(
        desk.ask("present", json!({ "jws": jws })),
        "evidence_refused",
        "does not approve",
    );
    assert_refused(
        desk.sign(OVERSIGHT_KEY, "approve", json!({})),
        "evidence_refused",
        "does not approve",
    );
    desk.sign(HEAD, "approve", json!({})).unwrap();
}

#[test]
fn with_no_keys_of_its_own_a_budget_needs_an_oversight_key() {
    let mut desk = Desk::new("COMPLETED");
    desk.set_budget(json!({ "approval_over": "1.00 USD" }));
    let oversight = desk.host.config["gate"]["oversight"].take();
    assert_refused(desk.order(json!({})), "invalid_input", "nobody could");
    desk.host.config["gate"]["oversight"] = oversight;
    desk.order(json!({})).unwrap();
    desk.sign(OVERSIGHT_KEY, "approve", json!({})).unwrap();
}

#[test]
fn each_budget_whose_threshold_is_passed_has_to_approve() {
    let mut desk = Desk::new("COMPLETED");
    desk.set_budget(merge(
        threshold("5.00 USD", CFO),
        json!({ "name": "company" }),
    ));
    desk.set_budget(merge(
        threshold("1.00 USD", HEAD),
        json!({ "parent": "company" }),
    ));
    desk.order(json!({})).unwrap();
    desk.sign(HEAD, "approve", json!({ "by": "lee" })).unwrap();
    assert_refused(
        desk.sign(HEAD, "approve", json!({})),
        "evidence_refused",
        "company",
    );
    assert_refused(
        desk.ask("approved", json!({ "timeout": 1000 })),
        "timed_out",
        "awaits approval",
    );
    assert!(desk.wait(MINUTE).world.heard.is_empty());
    approve(&mut desk).unwrap();
    assert_eq!(
        desk.ask("settled", json!({})).unwrap()["view"]["spent"],
        1000
    );
}

#[test]
fn a_raise_holds_nothing_until_it_is_approved_and_the_answer_then_goes() {
    let mut desk = quoted();
    assert_refused(
        desk.ask("answer", answer("14.00 USD")),
        "approval_required",
        "14.00 USD",
    );
    assert_eq!((desk.money(), desk.world.heard.len()), ([1000, 0, 0], 1));
    approve(&mut desk).unwrap();
    desk.ask("approved", json!({})).unwrap();
    desk.world.state = "COMPLETED";
    desk.ask("answer", answer("14.00 USD")).unwrap();
    assert_eq!(desk.money(), [0, 1400, 0]);
    assert_eq!(desk.world.heard, ["work", "answer"]);
}

#[test]
fn a_raise_that_is_denied_lapses_or_no_longer_fits_leaves_the_hold_as_it_was() {
    let (mut denied, mut lapsed, mut squeezed) = (quoted(), quoted(), quoted());
    denied.sign(CFO, "deny", json!({})).unwrap();
    assert_refused(
        denied.ask("approved", json!({})),
        "not_allowed",
        "kim denied the raise",
    );
    assert_refused(approve(lapsed.skip(DAY)), "not_allowed", "lapsed");
    squeezed.set_budget(json!({ "limit": "13.00 USD" }));
    assert_refused(approve(&mut squeezed), "budget_exceeded", "q4");
    for mut desk in [denied, lapsed, squeezed] {
        assert_eq!(
            (desk.money(), &desk.view()["obligation"]),
            ([1000, 0, 0], &json!("open"))
        );
    }
}

#[test]
fn an_approval_of_a_raise_that_was_denied_does_not_answer_the_next() {
    let mut desk = quoted();
    let (_, jws) = desk.begin_signing(CFO, "approve", json!({}));
    desk.sign(CFO, "deny", json!({})).unwrap();
    desk.ask("raise", json!({ "hold": "14.00 USD", "by": "kim" }))
        .unwrap();
    assert_refused(
        desk.ask("present", json!({ "jws": jws })),
        "evidence_refused",
        "another request",
    );
    assert_refused(approve(&mut desk), "not_allowed", "kim asked");
}

#[test]
fn work_that_awaits_approval_cannot_be_raised_past_it() {
    let mut desk = awaiting(json!({}));
    desk.set_budget(json!({ "clear": ["approval_over"] }));
    assert_refused(
        desk.ask("raise", json!({ "hold": "11.00 USD" })),
        "not_allowed",
        "approved and sent",
    );
    assert!(desk.wait(MINUTE).world.heard.is_empty());
}
