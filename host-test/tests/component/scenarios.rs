//! The scenarios that every host must pass.

use holdback_host_test::scenario::{self, Step};
use serde_json::json;

#[test]
fn every_scenario_goes_as_expected() {
    let scenarios = scenario::all().unwrap();
    assert!(!scenarios.is_empty());
    let mut faults = Vec::new();
    for scenario in scenarios {
        let name = &scenario.name;
        let played = match scenario.play() {
            Ok(played) => played,
            Err(error) => {
                faults.push(format!("{name}: {error:#}"));
                continue;
            }
        };
        for (index, step) in (1..).zip(&scenario.steps) {
            let found = step.faults(&played[index].seen).into_iter();
            faults.extend(found.map(|fault| format!("{name} step {index}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let view = json!({"held": 5, "reason": null, "actions": ["poll"]});
    let error = json!({"error": "not_allowed"});
    for (expect, seen, faults) in [
        (
            json!({"held": 5, "due": ["poll"], "not_due": ["cancel"]}),
            &view,
            0,
        ),
        (
            json!({"held": 0, "due": ["cancel"], "not_due": ["poll"]}),
            &view,
            3,
        ),
        (json!({"raeson": null}), &view, 1),
        (json!({"error": "not_allowed"}), &view, 1),
        (json!({"error": "not_allowed"}), &error, 0),
        (json!({"error": "fenced"}), &error, 1),
        (json!({}), &error, 1),
    ] {
        let step = json!({"at": 0, "do": "advance", "expect": expect});
        let step: Step = serde_json::from_value(step).unwrap();
        assert_eq!(step.faults(seen).len(), faults, "{expect}");
    }
}
