//! Looking for the order of a call whose answer was lost, and when "not found" is believed.

use serde_json::json;

use super::provider::{LEASE, Mishap, Story};
use crate::support::{HOUR, MINUTE, SECOND};

#[test]
fn an_order_that_is_found_completes_the_delegation_and_is_its_result() {
    let mut story = Story::proven(json!({}), &[]);
    story.pay_with(Mishap::AnswerLost);
    assert_eq!(
        (story.wait(0).status(), story.money()),
        ("completed observed".into(), [0, 1000])
    );
    let result = story.run(json!({ "result": { "id": "d" } })).unwrap();
    assert_eq!(result["result"], r#"{"id":1,"paid":true}"#);
}

#[test]
fn several_orders_are_all_charged_and_flagged() {
    let mut story = Story::proven(json!({}), &[]);
    story.pay_with(Mishap::AnswerLost);
    let key = story.psp.charges[1].key.clone();
    story.psp.land(&key);
    assert_eq!(
        story.wait(0).view()["flags"],
        json!(["over_hold", "several_orders"])
    );
    assert_eq!(story.money(), [0, 2000]);
}

#[test]
fn nothing_found_frees_the_hold_only_once_the_lease_has_run_out() {
    let mut story = Story::proven(json!({}), &[]);
    story.pay_with(Mishap::RequestLost);
    assert_eq!(story.wait(LEASE - 1).money(), [1000, 0]);
    assert_eq!(story.wait(1).status(), "no_compensation_required assumed");
}

#[test]
fn an_order_that_lands_within_the_lease_is_undone_before_the_hold_is_freed() {
    let mut story = Story::proven(json!({}), &[]);
    story.pay_with(Mishap::RequestLost);
    story.revoke();
    let key = story.wait(LEASE - SECOND).psp.strays[0].clone();
    story.psp.land(&key);
    assert_eq!(story.wait(SECOND).status(), "compensated observed");
    assert_eq!((story.psp.charges[1].refunds, story.money()), (1, [0, 0]));
}

#[test]
fn an_order_that_lands_after_the_lease_is_charged_disputed_undone_and_credited() {
    let mut story = Story::proven(json!({}), &["fee"]);
    story.psp.fixed.insert("fee", "0.30 USD".into());
    story.pay_with(Mishap::RequestLost);
    let key = story.wait(HOUR).psp.strays[0].clone();
    story.psp.land(&key);
    story.psp.refunds_are_pending = true;
    assert_eq!(story.wait(2 * HOUR).view()["disputed"], true);
    assert_eq!(story.money(), [0, 1000]);

    story.psp.charges[1].is_refunded = true;
    assert_eq!(
        (story.wait(HOUR).money(), story.psp.charges[1].refunds),
        ([0, 30], 1)
    );
    assert_eq!(story.status(), "no_compensation_required assumed");
}

#[test]
fn the_search_goes_on_for_a_day_at_growing_intervals_and_then_ends() {
    let mut story = Story::proven(json!({}), &[]);
    story.pay_with(Mishap::RequestLost);
    let before = story.wait(LEASE).runs("find");
    assert!(story.wait(24 * HOUR - 1).view()["recipe"]["search_until"].is_u64());
    assert!(story.wait(1).host.rows("delegations_due").is_empty());
    // Each search is proven first, which takes two more.
    assert!((10..25).contains(&((story.runs("find") - before) / 3)));
}

#[test]
fn the_days_last_search_is_made_again_until_it_is_believed() {
    let mut story = Story::proven(json!({}), &[]);
    story.pay_with(Mishap::RequestLost);
    let key = story.wait(LEASE + 23 * HOUR).psp.strays[0].clone();
    story.psp.land(&key);
    story.expect("find", Mishap::AnswerLost);
    assert_eq!(story.wait(HOUR).view()["disputed"], false);
    assert_eq!(story.wait(15 * MINUTE).view()["disputed"], true);
    assert_eq!((story.psp.charges[1].refunds, story.money()), (1, [0, 0]));
    assert!(story.host.rows("delegations_due").is_empty());
}

#[test]
fn the_days_search_ends_if_its_recipe_has_been_removed() {
    let mut story = Story::proven(json!({}), &[]);
    story.pay_with(Mishap::RequestLost);
    story.wait(LEASE).host.config["gate"]["recipes"] = json!({});
    assert!(
        story
            .wait(24 * HOUR)
            .host
            .rows("delegations_due")
            .is_empty()
    );
}

#[test]
fn a_search_from_before_the_fence_frees_nothing_though_the_clock_has_not_moved() {
    let mut story = Story::proven(json!({ "lease": null }), &["fence"]);
    story.pay_with(Mishap::RequestLost);
    story.expect("fence", Mishap::RequestLost);
    let key = story.wait(0).psp.strays[0].clone();
    assert_eq!((story.runs("find"), story.runs("fence")), (3, 1));

    story.psp.land(&key);
    story.run(json!({ "retry": { "id": "d" } })).unwrap();
    assert_eq!(story.wait(0).status(), "completed observed");
}

#[test]
fn a_fence_ends_the_matter_once_reads_have_caught_up() {
    for is_revoked in [true, false] {
        let mut story = Story::proven(json!({ "lease": null, "lag": MINUTE }), &["fence"]);
        story.pay_with(Mishap::RequestLost);
        if is_revoked {
            story.revoke();
        }
        assert_eq!(story.wait(MINUTE - 1).money(), [1000, 0]);
        assert_eq!(story.wait(1).status(), "no_compensation_required observed");
        assert!(story.psp.fenced.contains(&story.psp.strays[0]));
    }
}

#[test]
fn a_fence_that_fails_counts_for_nothing() {
    let mut story = Story::proven(json!({ "lease": null }), &["fence"]);
    story.psp.fixed.insert("fence", false.into());
    story.pay_with(Mishap::RequestLost);
    story.revoke();
    assert_eq!(
        (story.wait(HOUR).status(), story.money()),
        ("compensation_unconfirmed".into(), [1000, 0])
    );
}

#[test]
fn with_no_lease_and_no_fence_not_found_shows_nothing_until_the_recipe_is_corrected() {
    let mut story = Story::proven(json!({ "lease": null }), &[]);
    story.pay_with(Mishap::RequestLost);
    assert_eq!(story.wait(25 * HOUR).status(), "escalated no_lease");
    assert!(story.explain().contains("state a lease or a fence"));
    story.declare(json!({}), &[]);
    assert_eq!(
        story.wait(HOUR).status(),
        "no_compensation_required assumed"
    );
}

#[test]
fn a_find_is_not_believed_until_a_call_has_been_done() {
    let mut story = Story::new(json!({}), &[]);
    story.pay_with(Mishap::RequestLost);
    assert_eq!(story.wait(HOUR).status(), "escalated find_unproven");
    assert!(story.explain().contains("no `find` has been proven"));
    story.pay(json!({ "id": "later", "budget": null })).unwrap();
    assert_eq!(
        story.wait(HOUR).status(),
        "no_compensation_required assumed"
    );
}

#[test]
fn a_find_that_is_blind_or_lists_other_orders_frees_nothing_and_undoes_nothing() {
    let spoil: [fn(&mut Story); 4] = [
        |story| drop(story.psp.fixed.insert("find", json!([]))),
        |story| story.psp.lists_everything = true,
        |story| drop(story.psp.fixed.insert("find", json!([{ "id": 0 }]))),
        // The account behind it is another than the one that took the calls.
        |story| story.psp.charges.iter_mut().for_each(|it| it.key.clear()),
    ];
    for spoil in spoil {
        let mut story = Story::proven(json!({}), &[]);
        story.pay_with(Mishap::AnswerLost);
        spoil(&mut story);
        story.revoke();
        assert_eq!(story.wait(HOUR).status(), "escalated find_unproven");
        assert_eq!((story.runs("undo"), story.money()), (0, [1000, 0]));
    }
}

#[test]
fn a_find_that_returns_no_list_has_failed() {
    for value in [
        json!(null),
        json!({ "data": [] }),
        json!(false),
        json!("[]"),
    ] {
        let mut story = Story::proven(json!({}), &[]);
        story.psp.fixed.insert("find", value);
        story.pay_with(Mishap::RequestLost);
        assert!(
            story.wait(HOUR).view()["last_error"]
                .as_str()
                .unwrap()
                .contains("a list")
        );
        assert_eq!(story.money(), [1000, 0]);
    }
}

#[test]
fn another_delegations_order_is_never_counted_even_as_a_calls_own_answer() {
    let mut story = Story::proven(json!({}), &[]);
    story.psp.fixed.insert("call", json!({ "id": 0 }));
    story.pay(json!({})).unwrap();
    story.revoke();
    assert_eq!(story.wait(HOUR).status(), "escalated order_not_found");
    assert_eq!((story.runs("undo"), story.money()), (0, [1000, 0]));
}

#[test]
fn a_recipe_that_is_missing_or_for_another_supplier_escalates_its_holds() {
    for (recipes, status) in [
        (false, "escalated recipe_missing"),
        (true, "escalated recipe_changed"),
    ] {
        let mut story = Story::proven(json!({}), &[]);
        story.pay_with(Mishap::AnswerLost);
        story.host = story.host.beside();
        story.declare(json!({ "supplier": "https://other.example" }), &[]);
        if !recipes {
            story.host.config["gate"]["recipes"] = json!({});
        }
        assert_eq!(
            (story.wait(HOUR).status(), story.runs("find")),
            (status.into(), 0)
        );
        story.declare(json!({}), &[]);
        assert_eq!(story.wait(HOUR).status(), "completed observed");
    }
}
