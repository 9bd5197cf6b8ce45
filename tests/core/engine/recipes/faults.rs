//! Whatever goes wrong, the books and the budget agree, or the hold is escalated and whole.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::provider::{LEASE, Mishap, Story};
use crate::support::HOUR;
use crate::support::host::Killed;

/// Runs `part`, and if the process is killed in it, starts another and runs it again.
fn survive(story: &mut Story, part: impl Fn(&mut Story)) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| part(story))) {
        if !panic.is::<Killed>() {
            resume_unwind(panic);
        }
        story.host = story.host.beside();
        part(story);
    }
}

/// Pays, perhaps revokes, and lets any call that was lost land just within its lease.
fn live(story: &mut Story, is_revoked: bool, strays_land: bool) {
    let settle = if is_revoked {
        "manual"
    } else {
        "on_completion"
    };
    let terms = json!({ "key": "req-1", "settle": settle });
    survive(story, |story| drop(story.pay(terms.clone()).unwrap()));
    if is_revoked {
        survive(story, Story::revoke);
    }
    let lands_at = story.host.now + LEASE - 1;
    survive(story, |story| _ = story.wait(lands_at - story.host.now));
    for key in std::mem::take(&mut story.psp.strays)
        .iter()
        .filter(|_| strays_land)
    {
        story.psp.land(key);
    }
    survive(story, |story| _ = story.wait(HOUR));
}

#[track_caller]
fn judge(story: &mut Story, is_repeatable: bool) {
    let own = story.psp.charges[1..].to_vec();
    let standing = own.iter().filter(|it| !it.is_refunded).count() as i64;
    let status = story.status();
    assert!(own.len() <= 1, "it was ordered twice");
    assert_eq!(
        story.psp.charges[0].refunds, 0,
        "another's order was refunded"
    );
    assert!(
        is_repeatable || own.iter().all(|it| it.refunds <= 1),
        "it was refunded twice"
    );
    match status.starts_with("escalated") {
        true => assert_eq!(story.money(), [1000, 0], "{status}"),
        false => assert_eq!(story.money(), [0, 1000 * standing], "{status}"),
    }
}

#[test]
fn a_kill_on_either_side_of_every_save_does_no_harm() {
    for mishap in [None, Some(Mishap::AnswerLost), Some(Mishap::RequestLost)] {
        for is_revoked in [false, true] {
            let play = |kill_in: Option<usize>| {
                let mut story = Story::proven(json!({}), &[]);
                story
                    .psp
                    .mishaps
                    .insert("call", mishap.iter().cloned().collect());
                story.host.kill_in = kill_in;
                let before = story.host.commits;
                live(&mut story, is_revoked, true);
                judge(&mut story, false);
                story.host.commits - before.min(story.host.commits)
            };
            let saves = play(None);
            assert!(saves >= 2);
            (0..2 * saves).for_each(|moment| _ = play(Some(moment)));
        }
    }
}

fn mishaps() -> impl Strategy<Value = Vec<Mishap>> {
    let odd = Mishap::Answers(super::provider::returned(json!(17.5)));
    prop::collection::vec(
        prop::sample::select(vec![Mishap::AnswerLost, Mishap::RequestLost, odd]),
        0..3,
    )
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_mix_of_mishaps_does_no_harm(
        [call, find, undo, verify, fence] in [mishaps(), mishaps(), mishaps(), mishaps(), mishaps()],
        [has_lease, has_fence, is_repeatable, is_revoked, strays_land, is_pending] in any::<[bool; 6]>(),
        kill_in in prop::option::of(0_usize..24),
    ) {
        let recipe = json!({ "lease": has_lease.then_some(LEASE), "repeatable": is_repeatable });
        let mut story = Story::proven(recipe, if has_fence { &["fence"] } else { &[] });
        // A call that returns has been done, whatever it returns.
        let call = call.into_iter().filter(|it| !matches!(it, Mishap::Answers(_))).collect();
        for (step, mishaps) in [("call", call), ("find", find), ("undo", undo), ("verify", verify), ("fence", fence)] {
            story.psp.mishaps.insert(step, mishaps.into());
        }
        (story.psp.refunds_are_pending, story.host.kill_in) = (is_pending, kill_in);
        live(&mut story, is_revoked, strays_land);
        judge(&mut story, is_repeatable);
    }
}
