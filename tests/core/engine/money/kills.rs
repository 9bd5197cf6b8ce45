//! A guarded call is approved, paid for above its hold and taken back, by a process that is killed.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use super::super::recipes::provider::Story;
use crate::support::MINUTE;
use crate::support::host::Killed;
use crate::support::keys::OVERSIGHT_KEY;

fn approve(story: &mut Story) {
    let key = OVERSIGHT_KEY.jwk().to_string();
    let approve = json!({ "buyer": { "approve": { "id": "d", "by": "kim", "key": key } } });
    let mut sign = |_: &str, action: &Value| json!({ "signed": { "signature": OVERSIGHT_KEY.signature(action["input"].as_str().unwrap()) } });
    story.host.run(approve, &mut sign).unwrap();
}

/// It can be run again from the top, as a program is after a crash.
fn buy_and_return(story: &mut Story, patience: u64) {
    if story
        .host
        .rows("delegations")
        .iter()
        .all(|it| it["id"] != "d")
    {
        story.pay(json!({ "send_within": MINUTE })).unwrap();
    }
    if story.view()["approval"]["state"] == "awaited" {
        assert_eq!(story.runs("call"), 0);
        approve(story);
    }
    if story.wait(patience).view()["reason"] == "completed" {
        story
            .run(json!({ "take_back": { "id": "d", "reason": "Unwanted." } }))
            .unwrap();
        story.wait(patience);
    }
}

#[test]
fn nothing_is_ordered_or_refunded_twice_and_only_a_refund_is_credited() {
    for moment in 0.. {
        let mut story = Story::proven(json!({}), &["price"]);
        story.psp.fixed.insert("price", "14.00 USD".into());
        let threshold = json!({ "set_budget": { "name": "q4", "approval_over": "1.00 USD" } });
        story.run(threshold).unwrap();
        story.host.kill_in = Some(moment);
        let Err(death) = catch_unwind(AssertUnwindSafe(|| buy_and_return(&mut story, 0))) else {
            assert_eq!((story.money(), story.runs("undo")), ([0, 0], 1));
            assert!(moment > 10, "only {moment} moments");
            return;
        };
        assert!(death.is::<Killed>());
        story.host = story.host.beside();
        buy_and_return(&mut story, 6 * MINUTE);

        let ours = &story.psp.charges[1..];
        assert!(
            ours.len() <= 1 && ours.iter().all(|it| it.refunds <= 1),
            "{moment}"
        );
        let stands = ours.iter().any(|it| !it.is_refunded);
        assert_eq!(
            story.money(),
            [0, if stands { 1400 } else { 0 }],
            "{moment}"
        );
        // An undo whose intent was saved may have started, and so is left to a person.
        assert_eq!(
            story.view()["return"]["escalation"] == "undo_unconfirmed",
            stands,
            "{moment}"
        );
    }
}
