//! A call is done, refused or unknown.

use serde_json::json;

use super::provider::{LEASE, Mishap, Story, returned};
use crate::support::host::assert_refused;
use crate::support::{HOUR, MINUTE, SECOND};

#[test]
fn a_call_that_is_done_is_paid_for_in_two_commits() {
    let mut story = Story::new(json!({}), &[]);
    let commits = story.host.commits;
    story.pay(json!({})).unwrap();
    assert_eq!(
        (story.status(), story.money()),
        ("completed observed".into(), [0, 1000])
    );
    assert_eq!((story.host.commits - commits, story.psp.log.len()), (2, 1));
    let result = story.run(json!({ "result": { "id": "d" } })).unwrap();
    assert_eq!(result["result"], r#"{"id":0,"paid":true}"#);
}

#[test]
fn equal_calls_have_keys_of_their_own_unless_a_business_key_makes_them_one() {
    let mut story = Story::new(json!({}), &[]);
    for key in [Some("a"), Some("a"), None, None] {
        story.pay(json!({ "id": null, "key": key })).unwrap();
    }
    let keys: std::collections::BTreeSet<_> = story.psp.charges.iter().map(|it| &it.key).collect();
    assert_eq!((keys.len(), story.psp.charges.len()), (3, 3));
}

#[test]
fn a_definite_refusal_frees_the_hold() {
    let declined = returned(json!({ "error": "declined", "paid": false }));
    for answer in [json!({ "handled": { "not_applied": {} } }), declined] {
        let mut story = Story::new(json!({}), &["refused", "done"]);
        story.pay_with(Mishap::Answers(answer));
        assert_eq!(
            (story.status(), story.money()),
            ("never_started observed".into(), [0, 0])
        );
    }
}

#[test]
fn done_and_refused_together_or_a_step_that_fails_is_unknown() {
    let both = json!({ "error": "declined", "paid": true });
    for answer in [both, json!({ "id": 7, "paid": "yes" })] {
        let mut story = Story::new(json!({}), &["refused", "done"]);
        story.pay_with(Mishap::Answers(returned(answer)));
        assert_eq!(story.wait(HOUR).status(), "escalated find_unproven");
        assert_eq!(story.money(), [1000, 0]);
    }
}

#[test]
fn a_pending_payment_is_paid_for_when_it_goes_through_and_freed_when_it_fails() {
    for (goes_through, status) in [
        (true, "completed observed"),
        (false, "compensated observed"),
    ] {
        let mut story = Story::proven(json!({}), &["done"]);
        story.psp.payments_are_pending = true;
        story.pay(json!({})).unwrap();
        assert_eq!(story.wait(2 * LEASE).status(), "open");
        let charge = &mut story.psp.charges[1];
        (charge.is_paid, charge.is_refunded) = (goes_through, !goes_through);
        assert_eq!(
            (story.wait(HOUR).status(), story.runs("undo")),
            (status.into(), 0)
        );
    }
}

#[test]
fn a_payment_that_was_pending_proves_find_once_it_has_gone_through() {
    let mut story = Story::new(json!({}), &["done"]);
    story.psp.payments_are_pending = true;
    story.pay(json!({ "id": "earlier" })).unwrap();
    story.pay_with(Mishap::RequestLost);
    assert_eq!(story.wait(HOUR).status(), "escalated find_unproven");
    assert_eq!(story.money(), [2000, 0]);

    story.psp.charges[0].is_paid = true;
    assert_eq!(
        story.wait(HOUR).status(),
        "no_compensation_required assumed"
    );
    assert_eq!(story.money(), [0, 1000]);
}

#[test]
fn a_pending_payment_does_not_prove_a_find_that_lists_it_under_any_key() {
    let mut story = Story::new(json!({}), &["done"]);
    (story.psp.payments_are_pending, story.psp.lists_everything) = (true, true);
    story.pay(json!({})).unwrap();
    story.psp.charges[0].is_paid = true;
    assert_eq!(story.wait(HOUR).status(), "escalated find_unproven");
}

#[test]
fn an_order_with_no_id_says_so_when_it_is_taken_back() {
    let mut story = Story::new(json!({}), &[]);
    story.psp.fixed.insert("call", json!({ "ID": 7 }));
    story.psp.fixed.insert("find", json!([{ "ID": 7 }]));
    story.pay(json!({ "settle": "manual" })).unwrap();
    story.revoke();
    let explained = story.wait(HOUR).explain();
    assert!(
        explained.contains("the recipe needs a `ref`"),
        "{explained}"
    );
}

#[test]
fn an_unknown_call_is_made_again_only_while_its_key_lasts() {
    for (key_lasts, calls) in [(None, 1), (Some(HOUR), 2)] {
        let mut story = Story::new(json!({ "key_lasts": key_lasts }), &[]);
        story.pay_with(Mishap::RequestLost);
        assert_eq!(story.wait(HOUR).runs("call"), calls);
    }
    let mut story = Story::new(json!({ "key_lasts": 10 * SECOND }), &[]);
    story
        .psp
        .mishaps
        .insert("call", vec![Mishap::RequestLost; 20].into());
    story.pay(json!({})).unwrap();
    let calls = story.wait(10 * SECOND).runs("call");
    assert!(calls > 1 && story.wait(HOUR).runs("call") == calls);
    assert!(
        story
            .psp
            .strays
            .iter()
            .all(|key| *key == story.psp.strays[0])
    );
}

#[test]
fn a_refused_repeat_says_nothing_of_the_first_call() {
    let mut story = Story::new(json!({ "key_lasts": HOUR }), &["refused"]);
    story.expect("call", Mishap::AnswerLost);
    story.expect(
        "call",
        Mishap::Answers(returned(json!({ "error": "declined" }))),
    );
    story.pay(json!({})).unwrap();
    assert_eq!(
        (story.wait(HOUR).runs("call"), story.money()),
        (2, [1000, 0])
    );
}

#[test]
fn a_call_cut_by_a_crash_keeps_its_lease_although_its_repeats_are_refused() {
    let mut story = Story::proven(json!({ "key_lasts": HOUR }), &[]);
    let refusal = Mishap::Answers(json!({ "handled": { "not_applied": {} } }));
    story.psp.mishaps.insert("call", vec![refusal; 100].into());
    let pay = Story::command(json!({ "send_within": MINUTE }));
    story.host.step(&json!({ "command": { "buyer": pay } }));

    assert_eq!(story.wait(MINUTE + LEASE - 1).money(), [1000, 0]);
    assert!(story.runs("call") > 0);
    assert_eq!(
        story.wait(HOUR).status(),
        "no_compensation_required assumed"
    );
}

#[test]
fn work_settles_at_its_price_and_any_excess_is_charged_beside_the_close() {
    for (price, spent, total, flags) in [
        (json!("7.50 USD"), 750, 750, json!(null)),
        (json!("140.00 USD"), 1000, 14_000, json!(["over_hold"])),
        (json!("7.50 EUR"), 1000, 1000, json!(["price_unreadable"])),
        (json!(750), 1000, 1000, json!(["price_unreadable"])),
    ] {
        let mut story = Story::new(json!({}), &["price"]);
        story.psp.fixed.insert("price", price);
        story.pay(json!({})).unwrap();
        let view = story.view();
        assert_eq!((&view["spent"], &view["flags"]), (&json!(spent), &flags));
        assert_eq!(story.money(), [0, total]);
        assert_eq!(story.pay(json!({ "id": "next" })).is_ok(), total < 10_000);
        super::super::shop::set_budget(&mut story.host, "100.00 USD").unwrap();
    }
}

#[test]
fn a_recipe_that_could_not_end_a_hold_is_refused_before_anything_is_held() {
    let mut story = Story::new(json!({ "steps": ["call", "undo"] }), &[]);
    assert_refused(story.pay(json!({})), "invalid_input", "no verify");
    story.declare(json!({}), &[]);
    story.host.config["gate"]["oversight"] = json!(null);
    assert_refused(story.pay(json!({})), "invalid_input", "oversight key");
    assert_eq!((story.runs("call"), story.money()), (0, [0, 0]));
}

#[test]
fn a_caller_that_stops_takes_back_only_what_has_not_been_paid_for() {
    for (settle, status) in [
        ("manual", "compensated observed"),
        ("on_completion", "completed observed"),
    ] {
        let mut story = Story::new(json!({}), &[]);
        story.pay(json!({ "settle": settle })).unwrap();
        story.run(json!({ "abandon": { "id": "d" } })).unwrap();
        assert_eq!(story.wait(0).status(), status);
    }
}
