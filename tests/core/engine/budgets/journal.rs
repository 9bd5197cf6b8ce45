//! Reading the journal.

use serde_json::{Value, json};

use super::super::shop::URL;
use super::desk::Desk;
use super::periods::NEW_YEAR;
use super::tree::company;
use crate::support::START;
use crate::support::host::assert_refused;

/// December's hold closes in January, after January's has opened.
fn two_months() -> Desk {
    let mut desk = company();
    desk.try_set("ops", json!({ "period": "month" })).unwrap();
    desk.host.now += 1;
    let chairs =
        json!({ "budget": "ops", "actor": "ana", "labels": { "site": "a=b:c", "po": "7" } });
    desk.hold("chairs", "40.00 USD", chairs).unwrap();
    desk.host.now = NEW_YEAR;
    let desks = json!({ "budget": "lab", "actor": "bo", "labels": { "po": "7" } });
    desk.hold("desks", "20.00 USD", desks).unwrap();
    desk.host.now += 1;
    desk.accept("chairs", "45.00 USD");
    desk
}

/// Checks that newest first is the same, backwards.
#[track_caller]
fn events(desk: &mut Desk, query: Value) -> Vec<String> {
    let [entries, mut reversed] = [false, true].map(|newest_first| {
        let arguments = json!({ "query": query, "newest_first": newest_first });
        desk.pages("journal", arguments, "entries")
    });
    reversed.reverse();
    assert_eq!(entries, reversed);
    let name = |it: &Value| {
        it["delegation"]
            .as_str()
            .map(|id| format!("{} {id}", it["event"].as_str().unwrap()))
    };
    entries.iter().filter_map(name).collect()
}

#[test]
fn entries_are_found_by_budget_period_dates_label_actor_and_delegation() {
    let mut desk = two_months();
    let all = ["hold chairs", "hold desks", "close chairs", "charge chairs"];
    for (query, expected) in [
        (json!({}), &[0, 1, 2, 3][..]),
        (json!({ "budget": "company" }), &[0, 1, 2, 3]),
        (json!({ "budget": "lab" }), &[1]),
        (json!({ "budget": "ops", "period": "2026-12" }), &[0, 2, 3]),
        (json!({ "budget": "company", "period": "2026-12" }), &[0]),
        (json!({ "period": "2027-q1" }), &[1, 2, 3]),
        (json!({ "period": "2026-W52" }), &[0]),
        (json!({ "period": "2026", "since": NEW_YEAR }), &[]),
        (json!({ "since": NEW_YEAR, "until": NEW_YEAR + 1 }), &[1]),
        (json!({ "until": NEW_YEAR }), &[0]),
        (json!({ "label": "site=a=b:c" }), &[0, 2, 3]),
        (
            json!({ "label": "po=7", "actor": "bo", "budget": "company" }),
            &[1],
        ),
        (json!({ "label": "po=" }), &[]),
        (
            json!({ "delegation": "chairs", "period": "2027-01-01" }),
            &[2, 3],
        ),
        (json!({ "delegation": "chairs", "budget": "lab" }), &[]),
    ] {
        let expected = Vec::from_iter(expected.iter().map(|at| all[*at]));
        assert_eq!(events(&mut desk, query.clone()), expected, "{query}");
    }
}

#[test]
fn a_query_that_can_only_be_a_mistake_is_refused() {
    let mut desk = two_months();
    for (query, code, words) in [
        (json!({ "budget": "opz" }), "not_found", "no budget"),
        (json!({ "label": "po" }), "invalid_input", "as in team=ops"),
        (json!({ "period": "12/2026" }), "invalid_input", "2026-Q4"),
        (
            json!({ "period": "2026-02-30" }),
            "invalid_input",
            "2026-Q4",
        ),
        (json!({ "period": "2026-Q5" }), "invalid_input", "2026-Q4"),
    ] {
        assert_refused(
            desk.operate(json!({ "journal": { "query": query } })),
            code,
            words,
        );
    }
}

#[test]
fn an_entry_says_who_when_why_and_where() {
    let mut desk = two_months();
    let query = json!({ "query": { "delegation": "chairs" } });
    let hold = desk.pages("journal", query, "entries").remove(0);
    let expected = json!({
        "at": START + 1, "event": "hold", "number": 1, "supplier": URL, "actor": "ana", "by": "ana",
        "labels": { "po": "7", "site": "a=b:c" }, "currency": "USD", "held": 4000, "spent": 0,
        "budgets": [{ "name": "company", "period": null }, { "name": "ops", "period": "2026-12" }],
    });
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(hold[name], *value, "{name}");
    }

    desk.set(
        "lab",
        "70.00 USD",
        json!({ "by": "cfo", "reason": "a lean\nyear" }),
    );
    desk.freeze("lab", true);
    desk.freeze("lab", true);
    let query = json!({ "query": { "budget": "lab", "since": NEW_YEAR + 1 } });
    let entries = desk.pages("journal", query, "entries").into_iter();
    let told = entries.map(|it| {
        json!([
            it["event"],
            it["limit"],
            it["terms"],
            it["by"],
            it["reason"]
        ])
    });
    assert_eq!(
        Vec::from_iter(told),
        [
            json!(["budget", 7000, { "parent": "company" }, "cfo", "a lean\nyear"]),
            json!(["freeze", 7000, { "parent": "company", "frozen": true }, "cfo", "audit"]),
        ]
    );
}
