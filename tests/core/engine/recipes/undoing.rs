//! Each order is read back, undone if it stands, and read back again.

use serde_json::{Value, json};

use super::provider::{Mishap, Story, returned};
use crate::support::{HOUR, MINUTE};

fn revoked(changes: Value, more: &[&str], terms: Value) -> Story {
    let mut story = Story::new(changes, more);
    story
        .pay(crate::support::merge(terms, json!({ "settle": "manual" })))
        .unwrap();
    story.revoke();
    story
}

fn usual() -> Story {
    revoked(json!({}), &[], json!({}))
}

#[test]
fn the_order_that_a_call_gave_needs_no_search_and_has_an_undo_key_of_its_own() {
    let mut story = usual();
    assert_eq!(
        (story.wait(0).status(), story.money()),
        ("compensated observed".into(), [0, 0])
    );
    let (steps, keys): (Vec<_>, Vec<_>) = story.psp.log.into_iter().unzip();
    assert_eq!(steps, ["call", "verify", "undo", "verify"]);
    assert_ne!(keys[0], keys[2]);
}

#[test]
fn an_order_that_is_already_undone_is_left_alone() {
    let mut story = usual();
    story.psp.charges[0].is_refunded = true;
    assert_eq!(
        (story.wait(0).status(), story.runs("undo")),
        ("compensated observed".into(), 0)
    );
}

#[test]
fn an_undo_whose_answer_is_lost_is_read_back() {
    let mut story = usual();
    story.expect("undo", Mishap::AnswerLost);
    assert_eq!(
        (story.wait(0).status(), story.runs("undo")),
        ("compensated observed".into(), 1)
    );
}

#[test]
fn an_undo_that_may_have_started_is_made_again_only_if_it_is_repeatable() {
    for (repeatable, undos, status) in [
        (false, 1, "escalated undo_unconfirmed"),
        (true, 2, "compensated observed"),
    ] {
        let mut story = revoked(json!({ "repeatable": repeatable }), &[], json!({}));
        story.expect("undo", Mishap::RequestLost);
        assert_eq!(
            (story.wait(HOUR).status(), story.runs("undo")),
            (status.into(), undos)
        );
        let mut keys = story.psp.log.iter().filter(|(step, _)| step == "undo");
        let first = keys.next().unwrap();
        assert!(keys.all(|it| it == first));
    }
}

#[test]
fn an_undo_that_definitely_did_not_start_is_made_again() {
    let mut story = usual();
    story.expect(
        "undo",
        Mishap::Answers(json!({ "handled": { "not_applied": {} } })),
    );
    assert_eq!(story.wait(MINUTE).status(), "compensated observed");
}

#[test]
fn a_pending_refund_keeps_the_hold_and_is_not_made_twice_even_on_a_retry() {
    let mut story = usual();
    story.psp.refunds_are_pending = true;
    assert_eq!(story.wait(HOUR).status(), "escalated undo_unconfirmed");
    story.run(json!({ "retry": { "id": "d" } })).unwrap();
    assert_eq!(story.wait(HOUR).money(), [1000, 0]);
    story.psp.charges[0].is_refunded = true;
    assert_eq!(
        (story.wait(HOUR).status(), story.runs("undo")),
        ("compensated observed".into(), 1)
    );
}

#[test]
fn of_two_workers_that_read_an_order_as_standing_one_undoes_it() {
    let mut story = usual();
    story.psp.refunds_are_pending = true;
    let twin = story.host.jobs[0].clone();
    story.host.jobs.push_front(twin);
    assert_eq!(story.wait(0).runs("undo"), 1);
    assert!(story.runs("verify") >= 2);
}

#[test]
fn a_read_back_that_is_not_true_or_false_proves_nothing() {
    for value in [
        json!(null),
        json!("refunded"),
        json!(1),
        json!({ "refunded": false }),
    ] {
        let mut story = usual();
        story.psp.fixed.insert("verify", value);
        assert_eq!(
            (story.wait(HOUR).money(), story.runs("undo")),
            ([1000, 0], 0)
        );
    }
}

#[test]
fn a_fee_is_spent_if_it_can_be_read_and_is_within_the_cap() {
    for (fee, status, money) in [
        (json!("0.30 USD"), "compensated observed", [0, 30]),
        (json!(null), "compensated observed", [0, 0]),
        (json!("0.51 USD"), "escalated fee_over_cap", [1000, 0]),
        (json!(30), "escalated fee_unreadable", [1000, 0]),
        (json!("0.30 EUR"), "escalated fee_unreadable", [1000, 0]),
    ] {
        let mut story = revoked(json!({}), &["fee"], json!({ "fee_cap": "0.50 USD" }));
        story.psp.fixed.insert("fee", fee);
        assert_eq!(
            (story.wait(HOUR).status(), story.money()),
            (status.into(), money)
        );
    }
}

#[test]
fn with_no_undo_an_order_that_stands_is_escalated_until_it_reads_as_undone() {
    let mut story = revoked(
        json!({ "steps": ["call", "find", "verify"] }),
        &[],
        json!({}),
    );
    assert_eq!(story.wait(HOUR).status(), "escalated no_undo");
    story.psp.charges[0].is_refunded = true;
    assert_eq!(story.wait(HOUR).status(), "compensated observed");
}

#[test]
fn work_that_was_reported_done_is_never_closed_as_absent() {
    let mut story = Story::proven(json!({}), &[]);
    story.expect("call", Mishap::Answers(returned(json!("Thank you.\n"))));
    story.pay(json!({ "settle": "manual" })).unwrap();
    story.revoke();
    assert_eq!(
        (story.wait(25 * HOUR).status(), story.money()),
        ("escalated order_not_found".into(), [1000, 0])
    );
}

#[test]
fn the_read_backs_of_a_supplier_whose_identity_is_revoked_free_nothing() {
    let mut story = usual();
    story
        .run(json!({ "revoke_identity": { "supplier": super::provider::PSP } }))
        .unwrap();
    assert_eq!(
        (story.wait(HOUR).status(), story.money()),
        ("escalated identity_revoked".into(), [1000, 0])
    );
}

#[test]
fn an_undo_is_not_made_again_because_a_search_saved_newer_content_meanwhile() {
    let mut story = Story::proven(json!({}), &[]);
    story.pay(json!({ "settle": "manual" })).unwrap();
    story.revoke();
    let Story { host, psp } = &mut story;
    let (store, mut changed) = (host.store.clone(), 0);
    host.run_due(&mut |kind, action| {
        for (key, row) in store.borrow_mut().iter_mut() {
            if action["step"] == "undo" && key.starts_with("orders/") && row.contains("paid") {
                *row = row.replace("paid", "settled");
                changed += 1;
            }
        }
        psp.answer(kind, action)
    });
    assert_eq!((changed, story.psp.charges[1].refunds), (2, 1));
    assert_eq!(story.status(), "compensated observed");
}

#[test]
fn a_refund_is_not_made_again_because_a_step_was_put_before_it() {
    let mut story = revoked(json!({ "undo_steps": [false] }), &[], json!({}));
    story.psp.refunds_are_pending = true;
    (story.wait(0)).declare(json!({ "undo_steps": [false, false] }), &[]);
    assert_eq!(story.wait(HOUR).psp.charges[0].refunds, 1);
}

#[test]
fn a_refused_retry_does_not_forget_the_undo_before_it() {
    let mut story = revoked(json!({ "repeatable": true }), &[], json!({}));
    story.psp.refunds_are_pending = true;
    story.wait(0);
    let refusal = Mishap::Answers(json!({ "handled": { "not_applied": {} } }));
    story.psp.mishaps.insert("undo", vec![refusal; 100].into());
    story.wait(MINUTE).declare(json!({}), &[]);
    story.psp.mishaps.clear();
    assert_eq!(story.wait(HOUR).psp.charges[0].refunds, 1);
}
