use serde_json::json;

use crate::support::gate::Buyer;
use crate::support::keys::{NEXT_KEY, Signer};
use crate::support::ledger::{LEASE, Supplier, compensate};
use crate::support::{BUYER, HOUR, SECOND, START, SUPPLIER, assert_fails, parse};

fn pending() -> serde_json::Value {
    json!({ "pending": true })
}

#[test]
fn the_receipt_states_each_effect_with_its_times_and_closes_the_gate() {
    let mut supplier = Supplier::started();
    let attempt = supplier
        .wait(1)
        .begin("order", json!({ "verifiable": true }))
        .unwrap();
    supplier.wait(1).revoke();
    assert!(supplier.due().is_empty());
    assert_eq!(supplier.wait(1).report(&attempt, true), "recorded");
    let undo = supplier.wait(1).take("undo order");
    supplier
        .wait(1)
        .reply(&undo, "done", json!({ "fee": "0.25 USD" }))
        .unwrap();
    supplier.wait(1).perform("verify order", "done");

    let times = json!({
        "begun_at": START + 1, "committed_at": START + 3, "compensation_started_at": START + 4,
        "compensated_at": START + 5, "verified_at": START + 6,
    });
    let effect = supplier.effects().remove(0);
    assert_eq!(
        parse(&effect.detail),
        crate::support::merge(times.clone(), json!({ "fee": 25 }))
    );
    let stated = crate::support::merge(
        times,
        json!({ "key": effect.key, "kind": "order", "status": "undone" }),
    );
    let expected = json!({
        "iss": SUPPLIER, "aud": BUYER, "sub": "d-1", "iat": START / 1000, "seq": 1, "task": "t-1", "outcome": "compensated",
        "fee": 25, "fenced_at": START + 2, "quiet_at": START + 3, "effects": [stated],
    });
    assert_eq!(supplier.sign(), expected);
    let view = supplier.view();
    assert_eq!(
        (&*view.phase, view.finished, supplier.last().wake_at),
        ("receipted", true, None)
    );
    assert_eq!(
        parse(&view.detail),
        json!({ "currency": "USD", "receipt": { "seq": 1, "outcome": "compensated" } })
    );
    assert_eq!(
        supplier.trail.details("compensation_succeeded")[0]["fee"],
        25
    );
    assert_eq!(
        supplier.trail.details("post_state_verified"),
        [json!({ "key": effect.key })]
    );

    let mut buyer = Buyer::canceled(json!({ "fee_cap": 25 }));
    buyer
        .present(supplier.answer()["receipt"].as_str().unwrap())
        .unwrap();
    assert_eq!(buyer.money(), [25, 0, 975]);
}

#[test]
fn effects_are_undone_last_first_and_wait_for_one_in_flight() {
    let mut supplier = Supplier::started();
    let refused = supplier.begin("pay", json!({})).unwrap();
    supplier.report(&refused, false);
    for (kind, committed) in [("order", true), ("quote", false), ("pay", true)] {
        let attempt = supplier.begin(kind, json!({})).unwrap();
        supplier.report(&attempt, committed);
    }
    supplier.begin("ship", json!({})).unwrap();
    assert!(supplier.revoke().due().is_empty());
    supplier
        .wait(LEASE)
        .perform("undo ship", "done")
        .perform("undo pay", "not_yet");
    assert!(supplier.due().is_empty());
    assert!(!supplier.view().attention);
    supplier
        .wait(SECOND)
        .perform("undo pay", "done")
        .perform("undo order", "done");
    assert_eq!(supplier.trail.count("compensation_started"), 3);
    assert_eq!(parse(&supplier.effects()[0].detail).get("fee"), None);

    let claims = supplier.sign();
    assert_eq!(
        (&claims["quiet_at"], claims.get("fee")),
        (&json!(START + LEASE), None)
    );
    let statuses: Vec<_> = claims["effects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["status"])
        .collect();
    assert_eq!(statuses, ["undone", "absent", "undone", "undone"]);
}

#[test]
fn work_is_quiet_from_its_last_attempts_report_however_often_that_is_repeated() {
    let mut supplier = Supplier::started();
    let idempotent = || json!({ "idempotent": true });
    let [first, second] = [(); 2].map(|()| supplier.begin("order", idempotent()).unwrap());
    supplier.report(&second, true);
    supplier.revoke().wait(SECOND).report(&first, true);
    supplier.wait(SECOND).report(&first, true);
    let claims = supplier.perform("undo order", "done").sign();
    assert_eq!(claims["quiet_at"], START + SECOND);
}

#[test]
fn a_failing_undo_is_retried_and_asks_for_attention() {
    let mut supplier = Supplier::ordered(json!({ "verifiable": true }));
    supplier.revoke();
    for _ in 0..2 {
        let undo = supplier.wait(HOUR).take("undo order");
        supplier
            .reply(&undo, "failed", json!({ "error": "Timeout" }))
            .unwrap();
    }
    assert_eq!(
        (
            supplier.view().attention,
            supplier.trail.count("action_failed")
        ),
        (true, 1)
    );
    supplier.wait(HOUR).perform("undo order", "done");
    assert_eq!(supplier.view().last_error.unwrap(), "undo: Timeout");
    supplier.perform("verify order", "done");
    assert_eq!(
        (supplier.view().attention, supplier.view().last_error),
        (false, None)
    );
}

#[test]
fn an_effect_that_survives_its_read_back_is_undone_again() {
    let mut supplier = Supplier::ordered(json!({ "verifiable": true }));
    let slow_read = supplier
        .revoke()
        .perform("undo order", "done")
        .take("verify order");
    supplier.wait(HOUR).perform("verify order", "not_yet");
    assert!(supplier.view().attention && supplier.due().is_empty());
    supplier.wait(HOUR).perform("undo order", "done");
    supplier.reply(&slow_read, "done", json!({})).unwrap();
    assert_eq!(supplier.statuses(), ["undoing"]);
    assert_eq!(
        supplier.perform("verify order", "done").sign()["outcome"],
        "compensated"
    );
}

#[test]
fn an_outcome_counts_only_for_a_hand_out_of_its_own_stage() {
    let mut supplier = Supplier::ordered(json!({ "verifiable": true }));
    let undo = supplier.revoke().take("undo order");
    for forged in [undo.replace("undo", "verify"), undo.replace(":1", ":2")] {
        supplier.reply(&forged, "done", json!({})).unwrap();
    }
    assert_eq!(supplier.trail.count("compensation_succeeded"), 0);
    supplier.reply(&undo, "done", json!({})).unwrap();
    supplier.reply(&undo, "irreversible", json!({})).unwrap();
    supplier.take("verify order");
}

#[test]
fn repeats_get_the_same_bytes() {
    let mut supplier = Supplier::ordered(json!({}));
    supplier.signer = NEXT_KEY;
    let slow = supplier.revoke().perform("undo order", "done").draft();
    assert!(supplier.due().is_empty());
    supplier.reply("sign", "failed", json!({})).unwrap();
    supplier.now = supplier.last().wake_at.unwrap();
    assert_eq!(supplier.draft(), slow);
    supplier
        .reply("sign", "done", json!({ "jws": slow }))
        .unwrap();
    supplier
        .reply("sign", "done", json!({ "jws": slow }))
        .unwrap();
    supplier.wait(HOUR).fence(&compensate()).unwrap();
    assert!(supplier.due().is_empty());
    assert_eq!(
        (supplier.answer(), supplier.view().last_error),
        (json!({ "receipt": slow }), None)
    );
    assert_eq!(supplier.trail.count("receipt_issued"), 1);
}

#[test]
fn a_bad_signature_is_never_kept() {
    let mut supplier = Supplier::started();
    let draft = supplier.revoke().draft();
    let forged = Signer::Ed25519("supplier-1", 9).seal(draft.rsplit_once('.').unwrap().0);
    assert_fails(
        supplier.reply("sign", "done", json!({ "jws": forged })),
        "evidence_refused",
        "signature",
    );
}

#[test]
fn a_commit_after_the_receipt_withdraws_it_and_leads_to_the_next() {
    let mut supplier = Supplier::started();
    let attempt = supplier.begin("order", json!({})).unwrap();
    supplier
        .revoke()
        .wait(LEASE)
        .perform("undo order", "done")
        .sign();
    assert_eq!(supplier.report(&attempt, true), "late");
    assert_eq!(supplier.answer(), pending());
    assert_eq!(
        supplier.trail.details("late_commit")[0]["after_receipt"],
        true
    );
    assert_eq!(supplier.perform("undo order", "done").sign()["seq"], 2);
    assert_eq!(supplier.report(&attempt, true), "late");
    assert!(supplier.due().is_empty());
}

#[test]
fn a_late_commit_is_still_late_when_its_report_is_repeated() {
    let mut supplier = Supplier::started();
    let attempt = supplier.begin("order", json!({})).unwrap();
    supplier.wait(LEASE).take("undo order");
    assert_eq!(supplier.report(&attempt, true), "late");
    assert_eq!(supplier.report(&attempt, true), "late");
    supplier.perform("undo order", "done");
    assert_eq!(supplier.report(&attempt, true), "late");
    assert_eq!(supplier.trail.count("late_commit"), 1);
}

#[test]
fn neither_an_undo_nor_a_signature_from_before_a_late_commit_speaks_for_it() {
    let mut supplier = Supplier::started();
    let attempt = supplier.begin("order", json!({})).unwrap();
    let undo = supplier.revoke().wait(LEASE).take("undo order");
    let mut drafted = supplier.clone();

    supplier.report(&attempt, true);
    assert_eq!(
        supplier.trail.details("late_commit")[0]["after_receipt"],
        false
    );
    supplier.reply(&undo, "done", json!({})).unwrap();
    supplier.take("undo order");

    drafted.reply(&undo, "done", json!({})).unwrap();
    let stale = drafted.draft();
    drafted.report(&attempt, true);
    drafted.perform("undo order", "done").draft();
    drafted
        .reply("sign", "done", json!({ "jws": stale }))
        .unwrap();
    assert_eq!(drafted.answer(), pending());
    assert_eq!(drafted.wait(HOUR).sign()["seq"], 1);
}

#[test]
fn a_commit_by_an_attempt_that_was_refused_or_overtaken_is_undone_too() {
    let mut refused = Supplier::started();
    let attempt = refused.begin("order", json!({})).unwrap();
    refused.report(&attempt, false);
    assert_eq!(
        refused.revoke().sign()["outcome"],
        "no_compensation_required"
    );
    assert_eq!(refused.report(&attempt, true), "late");
    assert_eq!(
        refused.perform("undo order", "done").sign()["outcome"],
        "compensated"
    );

    let mut overtaken = Supplier::started();
    let [first, second] = [(); 2].map(|()| {
        overtaken
            .begin("order", json!({ "idempotent": true }))
            .unwrap()
    });
    overtaken.report(&second, true);
    overtaken.revoke().wait(LEASE).perform("undo order", "done");
    assert_eq!(overtaken.report(&first, true), "late");
    overtaken.take("undo order");
}

#[test]
fn a_late_commit_keeps_completed_work_from_being_purged() {
    let mut supplier = Supplier::started();
    let attempt = supplier.begin("order", json!({})).unwrap();
    supplier
        .wait(LEASE)
        .perform("undo order", "done")
        .complete()
        .unwrap();
    supplier.report(&attempt, true);
    assert!(!supplier.view().finished);
    assert!(supplier.perform("undo order", "done").view().finished);
}

#[test]
fn an_irreversible_effect_gives_partial_until_it_is_repaired() {
    let mut supplier = Supplier::ordered(json!({}));
    let claims = supplier
        .revoke()
        .perform("undo order", "irreversible")
        .sign();
    assert_eq!(
        (&claims["outcome"], &claims["effects"][0]["status"]),
        (&json!("partial"), &json!("irreversible"))
    );
    assert_eq!(
        (supplier.view().attention, supplier.view().finished),
        (true, false)
    );

    assert_fails(supplier.repair(json!({})), "invalid_input", "reason");
    assert_fails(
        supplier.repair(json!({ "reason": "Returned.", "fee": "1.00 EUR" })),
        "invalid_input",
        "in EUR",
    );
    supplier
        .repair(json!({ "reason": "Returned.", "fee": "1.00 USD" }))
        .unwrap();
    assert_eq!(
        supplier.trail.details("receipt_withdrawn"),
        [json!({ "seq": 1 })]
    );
    let claims = supplier.sign();
    assert_eq!(
        [&claims["seq"], &claims["outcome"], &claims["fee"]],
        [&json!(2), &json!("compensated"), &json!(100)]
    );
}

#[test]
fn only_what_is_stuck_can_be_repaired() {
    let reason = || json!({ "reason": "Voided by hand." });
    assert_fails(
        Supplier::ordered(json!({})).repair(reason()),
        "not_allowed",
        "is committed",
    );
    let mut supplier = Supplier::started();
    supplier.begin("order", json!({})).unwrap();
    assert_fails(
        supplier.wait(LEASE - 1).repair(reason()),
        "not_allowed",
        "may still land",
    );
    supplier.wait(1).repair(reason()).unwrap();
    assert_eq!(supplier.statuses(), ["undone"]);
}
