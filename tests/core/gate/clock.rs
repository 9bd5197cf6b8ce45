//! Clocks that are ahead, behind, or in the wrong unit.

use holdback::gate;
use serde_json::json;

use crate::support::gate::{Buyer, HOLD, terms};
use crate::support::keys::ruling;
use crate::support::{HOUR, MINUTE, SECOND, START, assert_fails};

const YEAR: u64 = 365 * 24 * HOUR;

/// A working task on which a clock that is ahead `by` so much has taken one step.
fn touched(by: u64) -> Buyer {
    let mut buyer = Buyer::working(json!({ "cooperative": false }));
    buyer.wait(by).due();
    buyer.now = START + SECOND;
    buyer
}

#[test]
fn what_is_due_goes_at_once_on_the_callers_clock() {
    for by in [30 * SECOND, 10 * MINUTE, YEAR] {
        let mut buyer = touched(by);
        buyer.revoke().unwrap();
        assert_eq!(buyer.step.wake_at, Some(buyer.now));
        assert!(buyer.due().contains(&"cancel".into()));
    }
}

#[test]
fn time_goes_on_after_a_clock_that_was_far_ahead() {
    let mut buyer = touched(YEAR);
    assert_eq!(buyer.status(), "working open");
    buyer.revoke().unwrap();
    buyer.due();
    assert!(buyer.wait(SECOND).due().contains(&"cancel".into()));
    assert_eq!(
        buyer.wait(5 * MINUTE).status(),
        "working compensation_unconfirmed"
    );
}

#[test]
fn an_undo_owed_on_a_clock_that_was_ahead_still_becomes_overdue() {
    let mut buyer = Buyer::working(json!({}));
    buyer.wait(YEAR).revoke().unwrap();
    buyer.now = START;
    assert!(buyer.due().contains(&"cancel".into()));
    buyer
        .wait(5 * MINUTE)
        .present(&ruling("write_off", json!({})))
        .unwrap();
    assert_eq!(buyer.money(), [0, HOLD, 0]);
}

#[test]
fn a_clock_that_is_behind_does_not_end_a_sends_flight_early() {
    let mut buyer = Buyer::in_doubt(json!({ "cooperative": false }));
    buyer.now = START - YEAR;
    buyer.revoke().unwrap();
    buyer.now = START + MINUTE;
    assert_fails(
        buyer.present(&ruling("undone", json!({}))),
        "not_allowed",
        "in flight",
    );
}

#[test]
fn a_time_in_seconds_is_refused() {
    let seconds = START / SECOND;
    let authority = json!({
        "revocation_endpoint": "https://idp.example/revoke", "expires_at": seconds,
        "surfaces": [{ "name": "api", "probe_url": "https://supplier.example/me" }],
    });
    for attempt in [
        gate::open(&terms(json!({})), seconds),
        gate::open(&terms(json!({ "deadline": seconds + 60 })), START),
        gate::open(&terms(json!({ "authority": authority })), START),
        gate::advance(&Buyer::open(json!({})).step.state, seconds),
    ] {
        assert_fails(attempt, "invalid_input", "in seconds");
    }
}

#[test]
fn a_program_may_count_its_time_from_zero() {
    let three_weeks = 21 * 24 * HOUR;
    let opened = gate::open(&terms(json!({ "deadline": three_weeks })), 0).unwrap();
    let later = gate::advance(&opened.state, three_weeks).unwrap();
    assert_eq!(later.view.released, HOLD);

    let mut buyer = Buyer::working(json!({}));
    buyer.wait(24 * HOUR).due();
    assert_eq!(gate::inspect(&buyer.step.state, 0).unwrap(), buyer.view());
}
