//! Parents, several budgets for one hold, a supplier's budget, caps, freezing and forcing.

use serde_json::json;

use super::super::shop::URL;
use super::desk::{Desk, on, refusal};
use crate::support::host::assert_refused;
use crate::support::keys::{NEXT_KEY, OVERSIGHT_KEY};

/// A company of 100 over two teams of 80 each.
pub fn company() -> Desk {
    let mut desk = Desk::new();
    desk.set("company", "100.00 USD", json!({}));
    for team in ["ops", "lab"] {
        desk.set(team, "80.00 USD", json!({ "parent": "company" }));
    }
    desk
}

#[test]
fn a_parent_refuses_what_its_child_would_admit_and_says_what_is_left() {
    let mut desk = company();
    desk.hold("a", "70.00 USD", on("ops")).unwrap();
    let refused = desk.hold("b", "31.00 USD", on("lab"));
    let words = r#""company" has 30.00 USD left of 100.00 USD, which does not cover 31.00 USD"#;
    assert_refused(refused.clone(), "budget_exceeded", words);
    assert_eq!(
        refusal(refused),
        json!({ "budget": "company", "cause": "limit", "available": 3000, "limit": 10000,
                "currency": "USD", "period": null, "resets_at": null })
    );
    assert_eq!(desk.totals("lab"), [0, 0, 8000]);
    desk.accept("a", "60.00 USD");
    assert_eq!(desk.totals("company"), [0, 6000, 4000]);
    assert_eq!(desk.totals("ops"), [0, 6000, 2000]);
    desk.assert_sound();
}

#[test]
fn a_hold_takes_all_of_its_budgets_or_none_and_a_shared_parent_once() {
    let mut desk = company();
    desk.set("project", "20.00 USD", json!({}));
    let all = json!({ "budget": "ops", "budgets": ["lab", "project", "ops"] });
    assert_eq!(
        refusal(desk.hold("a", "90.00 USD", all.clone()))["budget"],
        "project"
    );
    assert_eq!(desk.shop.calls.len(), 0);
    desk.hold("a", "20.00 USD", all).unwrap();
    for name in ["company", "ops", "lab", "project"] {
        assert_eq!(desk.totals(name)[0], 2000, "{name}");
    }
    desk.assert_sound();
}

#[test]
fn a_hold_stays_with_the_parent_that_it_opened_under() {
    let mut desk = company();
    desk.set("spin-off", "100.00 USD", json!({}));
    desk.hold("a", "50.00 USD", on("lab")).unwrap();
    desk.try_set("lab", json!({ "parent": "spin-off" }))
        .unwrap();
    desk.hold("b", "10.00 USD", on("lab")).unwrap();
    desk.ask(json!({ "raise": { "id": "a", "hold": "55.00 USD" } }))
        .unwrap();
    desk.accept("a", "40.00 USD");
    assert_eq!(desk.totals("company"), [0, 4000, 6000]);
    assert_eq!(desk.totals("spin-off"), [1000, 0, 9000]);
    desk.assert_sound();
}

#[test]
fn a_parent_must_exist_share_the_currency_and_make_no_loop() {
    let mut desk = company();
    desk.set("euros", "1.00 EUR", json!({}));
    for (name, parent, words) in [
        ("company", "ops", "loop"),
        ("ops", "ops", "loop"),
        ("ops", "euros", "different currencies"),
        ("ops", "nobody", "set it first"),
    ] {
        let set = desk.try_set(name, json!({ "parent": parent }));
        assert_refused(set, "invalid_input", words);
    }
}

#[test]
fn a_tree_has_a_greatest_depth() {
    let mut desk = Desk::new();
    desk.set("0", "1.00 USD", json!({}));
    for depth in 1..16 {
        let parent = (depth - 1).to_string();
        desk.set(&depth.to_string(), "1.00 USD", json!({ "parent": parent }));
    }
    desk.hold("a", "1.00 USD", on("15")).unwrap();
    let deeper = desk.try_set("16", json!({ "limit": "1.00 USD", "parent": "15" }));
    assert_refused(deeper, "too_large", "16 budgets");
}

#[test]
fn a_suppliers_budget_applies_unnamed_and_no_other_currency_gets_round_it() {
    let mut desk = company();
    desk.set(
        "shop",
        "15.00 USD",
        json!({ "supplier": URL, "parent": "company" }),
    );
    desk.set(
        "other",
        "0.00 USD",
        json!({ "supplier": "https://other.example" }),
    );
    desk.hold("a", "10.00 USD", json!({})).unwrap();
    assert_eq!(desk.totals("company")[0], 1000);
    assert_eq!(
        refusal(desk.hold("b", "10.00 USD", on("ops")))["budget"],
        "shop"
    );
    assert_refused(
        desk.hold("b", "1.00 EUR", json!({})),
        "invalid_input",
        "is in USD",
    );
    desk.set("shop in euros", "5.00 EUR", json!({ "supplier": URL }));
    desk.hold("b", "1.00 EUR", json!({})).unwrap();
    assert_eq!(desk.totals("shop in euros")[0], 100);
}

#[test]
fn a_cap_for_one_call_applies_to_a_raises_new_total() {
    let mut desk = company();
    desk.try_set("company", json!({ "per_call": "25.00 USD" }))
        .unwrap();
    let over = desk.hold("a", "25.01 USD", on("ops"));
    assert_refused(over, "budget_exceeded", "at most 25.00 USD for one call");
    desk.hold("a", "25.00 USD", on("ops")).unwrap();
    let raise = desk.ask(json!({ "raise": { "id": "a", "hold": "26.00 USD" } }));
    assert_eq!(refusal(raise)["cause"], "per_call");
    assert_eq!(desk.totals("ops")[0], 2500);
}

#[test]
fn a_gate_can_require_a_budget() {
    let mut desk = company();
    desk.host.config["gate"]["require_budget"] = true.into();
    assert_refused(
        desk.hold("a", "1.00 USD", json!({})),
        "not_allowed",
        "requires a budget",
    );
    desk.hold("a", "1.00 USD", on("ops")).unwrap();
}

#[test]
fn a_freeze_outlasts_a_restart_stops_all_below_it_and_blocks_no_close() {
    let mut desk = company();
    desk.hold("a", "10.00 USD", json!({ "budget": "ops", "key": "k" }))
        .unwrap();
    assert_eq!(desk.freeze("company", true)["frozen"], true);

    let mut desk = desk.beside();
    desk.set("company", "100.00 USD", json!({}));
    desk.set("company", "200.00 USD", json!({ "force": true }));
    for hold in ["0.00 USD", "1.00 USD"] {
        let detail = refusal(desk.hold("b", hold, on("ops")));
        assert_eq!([&detail["budget"], &detail["cause"]], ["company", "frozen"]);
    }
    let raise = desk.ask(json!({ "raise": { "id": "a", "hold": "11.00 USD" } }));
    assert_eq!(refusal(raise)["cause"], "frozen");
    let repeat = desk.hold("a", "10.00 USD", json!({ "budget": "ops", "key": "k" }));
    assert_eq!(repeat.unwrap()["id"], "a");
    desk.accept("a", "9.00 USD");

    desk.freeze("company", false);
    desk.hold("b", "1.00 USD", on("ops")).unwrap();
    desk.assert_sound();
}

#[test]
fn a_limit_goes_below_what_is_used_only_by_force() {
    let mut desk = company();
    desk.hold("a", "50.00 USD", on("ops")).unwrap();
    let lower = desk.try_set("ops", json!({ "limit": "20.00 USD" }));
    assert_refused(lower, "budget_exceeded", "already uses 50.00 USD");
    desk.set("ops", "20.00 USD", json!({ "force": true }));
    assert_eq!(
        refusal(desk.hold("b", "0.01 USD", on("ops")))["available"],
        0
    );
    // It is still overdrawn, and nothing here makes that worse.
    desk.set("ops", "30.00 USD", json!({ "per_call": "5.00 USD" }));
    desk.accept("a", "45.00 USD");
    assert_eq!(desk.totals("ops"), [0, 4500, 0]);
    desk.assert_sound();
}

#[test]
fn an_overrun_is_booked_past_the_limit_and_then_nothing_is_admitted() {
    let mut desk = company();
    desk.hold("a", "80.00 USD", on("ops")).unwrap();
    desk.accept("a", "140.00 USD");
    assert_eq!(desk.totals("company"), [0, 14000, 0]);
    assert_eq!(
        refusal(desk.hold("b", "0.00 USD", on("lab")))["budget"],
        "company"
    );
    desk.set("company", "100.00 USD", json!({}));
    desk.assert_sound();
}

#[test]
fn terms_that_are_left_out_stay_and_those_that_are_cleared_go() {
    let mut desk = company();
    let keys = json!({ "keys": [OVERSIGHT_KEY.jwk(), NEXT_KEY.jwk()] }).to_string();
    let terms = json!({ "period": " Month+02:00", "per_call": "9.00 USD",
                        "approval_over": "5.00 USD", "approval_keys": keys });
    let set = desk.set("ops", "80.00 USD", terms.clone());
    assert_eq!(set["approval_keys"], json!(["oversight-1", "supplier-2"]));
    assert_eq!([&set["parent"], &set["period"]], ["company", "month+02:00"]);

    let commits = desk.host.commits;
    assert_eq!(desk.set("ops", "80.00 USD", json!({})), set);
    assert_eq!(desk.set("ops", "80.00 USD", terms), set);
    assert_eq!(desk.host.commits, commits);

    let all = [
        "parent",
        "period",
        "per_call",
        "supplier",
        "approval_over",
        "approval_keys",
    ];
    assert_eq!(
        desk.try_set("ops", json!({ "clear": all })).unwrap(),
        json!({ "name": "ops", "currency": "USD", "limit": 8000, "held": 0, "spent": 0,
                "written_off": 0, "available": 8000 })
    );
    for (terms, words) in [
        (
            json!({ "parent": "company", "clear": ["parent"] }),
            "both given and cleared",
        ),
        (json!({ "per_call": "1.00 EUR" }), "is in USD, not EUR"),
        (json!({ "approval_keys": r#"{"keys": []}"# }), "no key"),
    ] {
        assert_refused(desk.try_set("ops", terms), "invalid_input", words);
    }
    assert_refused(
        desk.try_set("new", json!({})),
        "invalid_input",
        "give a limit",
    );
}
