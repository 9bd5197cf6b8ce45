//! A gateway that is killed at every moment of a call, under an agent that tries again.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::json;

use super::gateway::*;
use crate::support::MINUTE;
use crate::support::host::Killed;

/// Runs `story` until it is killed. False if it reached its end.
fn is_killed(gateway: &mut Gateway, moment: usize, story: impl FnOnce(&mut Gateway)) -> bool {
    gateway.host.kill_in = Some(moment);
    let ending = catch_unwind(AssertUnwindSafe(|| story(gateway)));
    gateway.restart();
    ending.is_err_and(|panic| {
        assert!(panic.is::<Killed>());
        true
    })
}

#[test]
fn however_it_is_killed_an_agent_that_retries_gets_one_order_and_pays_for_one() {
    for (fate, key) in [(None, None), (Some(Fate::Lost), Some("k"))] {
        let kills = (0..).take_while(|moment| {
            let mut gateway = Gateway::new().proven();
            gateway.shop.fates.extend(fate.clone());
            let call = json!({ "key": key, "undo_uncollected": true });
            let was_killed = is_killed(&mut gateway, *moment, |it| drop(it.call(call.clone())));
            let is_unknown = |it: &mut Gateway| told(&it.call(call.clone())) == "unknown";
            assert!((0..10).any(|_| !is_unknown(gateway.wait(MINUTE))));
            gateway.wait(LONG);
            assert_eq!(
                (gateway.standing(), gateway.money()),
                (1, [0, 1000]),
                "{moment}"
            );
            was_killed
        });
        assert!(kills.count() >= 4);
    }
}

#[test]
fn however_it_is_killed_no_order_stands_behind_freed_money_and_none_is_refunded_twice() {
    let kills = (0..).take_while(|moment| {
        let mut gateway = Gateway::new().proven();
        let was_killed = is_killed(&mut gateway, *moment, |it| {
            it.call_and_leave(json!({ "undo_uncollected": true }));
            it.wait(REPEAT_WITHIN);
        });
        let [held, spent] = gateway.wait(LONG).money();
        assert_eq!(
            (held, spent),
            (1000 * gateway.standing() as u64, 0),
            "{moment}"
        );
        assert!(gateway.shop.books.charges.iter().all(|it| it.refunds <= 1));
        if held > 0 {
            // Its undo's intent was saved, and nobody can know that the undo was not made.
            assert_eq!(gateway.hold()["escalation"], "undo_unconfirmed");
        }
        was_killed
    });
    assert!(kills.count() >= 10);
}
