use holdback::gate;
use serde_json::json;

use crate::support::gate::{Buyer, step_functions};
use crate::support::{HOUR, MINUTE, SECOND, START, a2a, assert_fails};

/// The waits before each of the next hand-outs of `ticket`.
fn waits(buyer: &mut Buyer, ticket: &str, count: usize, then: impl Fn(&mut Buyer)) -> Vec<u64> {
    let mut last = buyer.now;
    let mut waits = Vec::new();
    for _ in 0..count * 4 {
        buyer.sleep();
        if buyer.due().iter().any(|due| due == ticket) && waits.len() < count {
            waits.push(buyer.now - std::mem::replace(&mut last, buyer.now));
            then(buyer);
        }
        if waits.len() == count {
            return waits;
        }
    }
    panic!("{ticket} was not handed out {count} times");
}

#[track_caller]
fn assert_jittered(waits: &[u64], nominal: impl IntoIterator<Item = u64>) {
    let nominal: Vec<_> = nominal.into_iter().collect();
    assert_eq!(waits.len(), nominal.len());
    for (wait, nominal) in waits.iter().zip(nominal) {
        assert!((nominal * 3 / 4..=nominal).contains(wait), "{waits:?}");
    }
}

#[test]
fn an_action_is_due_at_once_and_then_backs_off_to_fifteen_minutes() {
    let seen = waits(&mut Buyer::canceled(json!({})), "compensate", 14, |_| {});
    let doubling = (0..13).map(|n| (SECOND << n).min(15 * MINUTE));
    assert_jittered(&seen, [0].into_iter().chain(doubling));

    let other = waits(
        &mut Buyer::canceled(json!({ "id": "d-2" })),
        "compensate",
        14,
        |_| {},
    );
    assert_ne!(seen, other);
}

#[test]
fn nothing_is_handed_out_before_the_wake_up() {
    let mut buyer = Buyer::canceled(json!({}));
    buyer.due();
    buyer.now = buyer.step.wake_at.unwrap() - 1;
    assert!(buyer.due().is_empty());
    assert_eq!(buyer.wait(1).due(), ["compensate"]);
}

#[test]
fn retry_forgets_the_backoff() {
    let mut buyer = Buyer::canceled(json!({}));
    waits(&mut buyer, "compensate", 6, |_| {});
    buyer.call(gate::retry).unwrap();
    assert_jittered(&waits(&mut buyer, "compensate", 2, |_| {}), [0, SECOND]);
}

#[test]
fn a_healthy_task_is_polled_steadily_and_a_failing_one_less() {
    let mut buyer = Buyer::working(json!({ "poll_after": 3000, "poll_every": 1000 }));
    let answer = |buyer: &mut Buyer| buyer.result("poll", a2a::task("WORKING"));
    assert_jittered(
        &waits(&mut buyer, "poll", 7, answer),
        [3000, 250, 500, 1000, 1000, 1000, 1000],
    );
    let failing = waits(&mut buyer, "poll", 5, |buyer| buyer.silence("poll"));
    assert_jittered(&failing, [1000, 1000, 1000, 2000, 4000]);
    answer(&mut buyer);
    assert_eq!(buyer.sleep(), 1000);
}

#[test]
fn polls_settle_at_ten_seconds_unless_the_task_is_gone() {
    let mut buyer = Buyer::working(json!({}));
    assert_jittered(
        &waits(&mut buyer, "poll", 10, |_| {})[8..],
        [10 * SECOND; 2],
    );
    buyer.reply("answer", 200, a2a::error(-32001));
    assert_jittered(&waits(&mut buyer, "poll", 9, |_| {})[8..], [32 * SECOND]);
}

#[test]
fn a_send_is_looked_for_once_it_has_been_out_for_thirty_seconds() {
    let mut buyer = Buyer::open(json!({}));
    buyer.wait(MINUTE).submit().unwrap();
    assert_eq!(buyer.step.wake_at, Some(START + MINUTE + 30 * SECOND));
    assert_fails(buyer.wait(30 * SECOND - 1).submit(), "not_allowed", "twice");
    assert_eq!(buyer.wait(1).due(), ["find", "resend"]);

    buyer.submit().unwrap();
    assert_eq!(
        buyer.trail.details("request_sent")[1],
        json!({ "attempt": 2 })
    );
    assert!(buyer.wait(29 * SECOND).due().is_empty());
    buyer.silence("send");
    assert_eq!(buyer.due(), ["find", "resend"]);
    // The wait for a person runs from the first send.
    assert_eq!(
        buyer.wait(5 * MINUTE - 59 * SECOND).status(),
        "in_doubt escalated send_in_doubt"
    );
}

#[test]
fn a_lost_send_is_repeated_only_to_a_ledger_and_only_while_wanted() {
    let due = |terms, revoked| {
        let mut buyer = Buyer::in_doubt(terms);
        buyer.silence("send");
        if revoked {
            buyer.revoke().unwrap();
        }
        buyer.due()
    };
    assert_eq!(due(json!({ "cooperative": false }), false), ["find"]);
    assert_eq!(due(json!({ "protocol": "a2a-0.3" }), false), ["resend"]);
    assert_eq!(due(json!({}), true), ["compensate", "find"]);
    assert_fails(
        Buyer::working(json!({})).wait(HOUR).submit(),
        "not_allowed",
        "twice",
    );
}

#[test]
fn not_cancelable_puts_a_poll_before_the_next_cancel() {
    let mut buyer = Buyer::working(json!({ "cooperative": false, "poll_after": MINUTE }));
    buyer.revoke().unwrap();
    assert_eq!(buyer.due(), ["cancel"]);
    buyer.reply("cancel", 200, a2a::error(-32002));
    assert_eq!(buyer.due(), ["poll"]);
    assert_eq!(buyer.wait(MINUTE).due(), ["poll"]);
    buyer.silence("poll");
    assert_eq!(buyer.due(), ["cancel"]);
}

#[test]
fn an_acknowledged_cancel_is_followed_by_a_poll_and_a_failed_one_is_not() {
    let mut buyer = Buyer::working(json!({ "cooperative": false }));
    waits(&mut buyer, "poll", 9, |_| {});
    buyer.revoke().unwrap();
    buyer.due();
    let mut unanswered = buyer.clone();
    unanswered.silence("cancel");
    assert!(unanswered.due().is_empty());

    buyer.result("cancel", a2a::task("WORKING"));
    assert_jittered(&waits(&mut buyer, "poll", 2, |_| {}), [0, 250]);
    // Later acknowledgements keep the backoff, or each would start a burst of polls.
    buyer.result("cancel", a2a::task("WORKING"));
    assert_jittered(&waits(&mut buyer, "poll", 2, |_| {}), [0, 1000]);
}

#[test]
fn a_redriven_task_is_cancelled_at_once_and_before_it_is_compensated() {
    let execution = |status: &str, redrives: u32| {
        let arn = "arn:aws:states:eu-west-1:1:execution:order:d-1";
        json!({ "executionArn": arn, "status": status, "redriveCount": redrives })
    };
    let mut buyer = Buyer::in_doubt(step_functions());
    buyer.reply("send", 200, execution("RUNNING", 0));
    buyer.revoke().unwrap();
    assert_eq!(buyer.due(), ["cancel", "poll"]);
    buyer.reply("cancel", 200, json!({}));
    buyer.observe(execution("ABORTED", 0)).unwrap();
    buyer.observe(execution("RUNNING", 1)).unwrap();
    assert_eq!(buyer.due(), ["cancel", "poll"]);
}

#[test]
fn a_gate_with_nothing_to_do_wakes_only_for_its_alarm() {
    let mut buyer = Buyer::canceled(json!({ "cooperative": false }));
    assert_eq!(buyer.sleep(), 5 * MINUTE);
    buyer.due();
    assert_eq!(buyer.step.wake_at, None);
    assert_eq!(buyer.trail.count("compensation_unconfirmed"), 1);
}
