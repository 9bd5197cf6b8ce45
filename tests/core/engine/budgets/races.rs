//! The ways in which budgets are known to fail in other gateways: calls that pass a check together,
//! a first call with no row to count in, a call whose hold failed, leaks, and a counter that drifts.

use serde_json::{Value, json};

use super::super::shop::URL;
use super::super::shop::{alter, delegate};
use super::desk::{Desk, on, refusal};
use super::tree::company;
use crate::support::HOUR;
use crate::support::host::{Outcome, assert_refused, outcome_of};

/// The step loses to what has committed since it was decided, and is taken again.
#[track_caller]
fn retaken(desk: &mut Desk, (input, step): (Value, Value)) -> Option<Outcome> {
    assert!(!desk.host.commit(&step));
    outcome_of(&desk.host.step(&input))
}

fn about_to_set(desk: &mut Desk, change: Value) -> (Value, Value) {
    let input = json!({ "command": { "buyer": { "set_budget": change } } });
    let step = desk.host.decide(&input);
    (input, step)
}

#[test]
fn calls_that_pass_the_check_together_do_not_pass_a_shared_parent() {
    let mut desk = company();
    let racers = ["ops", "lab"].repeat(4).into_iter().enumerate();
    let racers =
        racers.map(|(id, team)| desk.about_to_hold(&format!("d{id}"), "30.00 USD", on(team)));
    let mut refused = 0;
    for (input, step) in Vec::from_iter(racers) {
        if !desk.host.commit(&step) {
            refused += usize::from(desk.host.step(&input)["error"]["code"] == "budget_exceeded");
        }
    }
    assert_eq!((desk.totals("company")[0], refused), (9000, 5));
    desk.assert_sound();
}

#[test]
fn the_first_calls_of_a_period_are_counted_and_limited() {
    let mut desk = Desk::new();
    desk.set("b", "10.00 USD", json!({ "period": "day" }));
    assert_eq!(
        refusal(desk.hold("a", "10.01 USD", on("b")))["available"],
        1000
    );
    let late = desk.about_to_hold("a", "6.00 USD", on("b"));
    desk.beside().hold("b", "6.00 USD", on("b")).unwrap();
    assert_eq!(refusal(retaken(&mut desk, late).unwrap())["available"], 400);
}

#[test]
fn a_hold_that_races_a_freeze_or_a_lower_limit_loses() {
    let mut desk = company();
    let late = desk.about_to_hold("a", "50.00 USD", on("ops"));
    desk.beside().set("company", "40.00 USD", json!({}));
    assert_eq!(refusal(retaken(&mut desk, late).unwrap())["cause"], "limit");
    let late = desk.about_to_hold("a", "1.00 USD", on("ops"));
    desk.beside().freeze("company", true);
    assert_eq!(
        refusal(retaken(&mut desk, late).unwrap())["cause"],
        "frozen"
    );
}

#[test]
fn a_lower_limit_that_races_a_periods_first_hold_loses() {
    let mut desk = Desk::new();
    desk.set("b", "10.00 USD", json!({ "period": "day" }));
    let late = about_to_set(&mut desk, json!({ "name": "b", "limit": "5.00 USD" }));
    desk.beside().hold("a", "6.00 USD", on("b")).unwrap();
    assert_refused(
        retaken(&mut desk, late).unwrap(),
        "budget_exceeded",
        "already uses",
    );
}

#[test]
fn two_changes_at_once_make_no_loop() {
    let mut desk = company();
    let late = about_to_set(&mut desk, json!({ "name": "ops", "parent": "lab" }));
    desk.beside()
        .try_set("lab", json!({ "parent": "ops" }))
        .unwrap();
    assert_refused(retaken(&mut desk, late).unwrap(), "invalid_input", "loop");
}

#[test]
fn a_call_with_no_price_or_whose_hold_fails_is_not_sent() {
    let mut desk = company();
    for hold in ["", "unknown", "-1.00 USD"] {
        assert_refused(desk.hold("a", hold, on("ops")), "invalid_input", "amount");
    }
    alter(&desk.host, "budgets/company/", json!({ "held": "many" }));
    assert_refused(
        desk.hold("a", "1.00 USD", on("ops")),
        "corrupt_state",
        "held",
    );
    assert_eq!((desk.shop.calls.len(), desk.totals("ops")[0]), (0, 0));
}

#[test]
fn a_hold_whose_call_never_left_does_not_leak() {
    let mut desk = company();
    let command = delegate(&mut desk.host, URL, json!({ "budget": "ops" }));
    let shop = &mut desk.shop;
    let mut unreachable = |kind: &str, action: &Value| match kind {
        "http" => json!({ "failed": { "cause": "not_started", "why": "connection refused" } }),
        _ => shop.answer(kind, action),
    };
    desk.host
        .run(json!({ "buyer": command }), &mut unreachable)
        .unwrap();
    assert_eq!(desk.host.rows("budgets")[0]["held"], 1000);
    desk.host.now += HOUR;
    desk.host.run_due(&mut unreachable);
    assert_eq!(desk.totals("company"), [0, 0, 10000]);
    assert_eq!(desk.totals("ops"), [0, 0, 8000]);
}

#[test]
fn a_counter_that_has_drifted_from_the_journal_is_found() {
    let period = "periods/ops/2026-12/";
    let entry = "journal/delegation%3Aa%3A00000001%3A00/";
    for (key, change, problem) in [
        (
            "budgets/company/",
            json!({ "held": 999 }),
            "company: its total held is 999",
        ),
        (
            period,
            json!({ "spent": 5 }),
            "ops: in the period 2026-12, its total spent is 5",
        ),
        (
            "budgets/lab/",
            json!({ "limit_amount": 7 }),
            "lab: its limit is 7",
        ),
        (
            "budgets/lab/",
            json!({ "parent": null }),
            "lab: its terms are {}",
        ),
        (
            entry,
            json!({ "held": 1 }),
            "a: its held is 1000 minor units",
        ),
        (
            entry,
            json!({ "tags": "budget:ops" }),
            "a: its journal entries are booked to other",
        ),
    ] {
        let mut desk = company();
        desk.try_set("ops", json!({ "period": "month" })).unwrap();
        desk.hold("a", "10.00 USD", on("ops")).unwrap();
        desk.assert_sound();
        alter(&desk.host, key, change);
        let problems = desk.problems();
        assert!(problems[0].starts_with(problem), "{problems:?}");
    }
}
