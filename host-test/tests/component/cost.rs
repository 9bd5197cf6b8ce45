//! Ten times the input costs about ten times the work. Fuel counts instructions, so this does not
//! depend on the machine.

use holdback_host_test::host::Instance;
use serde_json::{Value, json};

use crate::limits::{completed, working, zeros};

const NOW: u64 = 1_798_192_000_000;
const FUEL: u64 = 1 << 40;

/// The answer, and the fuel that it took.
fn call(function: &str, arguments: Value) -> (Value, u64) {
    let Instance { store, typed, .. } = &mut Instance::fresh().unwrap();
    store.set_fuel(FUEL).unwrap();
    let request = json!([function, arguments]).to_string();
    let answer = typed.holdback_core_json().call_call(&mut *store, &request);
    let answer = serde_json::from_str(&answer.unwrap()).unwrap();
    (answer, FUEL - store.get_fuel().unwrap())
}

#[track_caller]
fn assert_linear(function: &str, size: usize, arguments: impl Fn(usize) -> Value) {
    let [small, large] = [size, 10 * size].map(|size| {
        let (answer, fuel) = call(function, arguments(size));
        assert!(answer.get("ok").is_some(), "{answer}");
        fuel
    });
    // A sort adds a logarithm. A quadratic would give a hundred.
    assert!(large < 15 * small, "{function}: {small}, then {large}");
}

fn scopes(count: usize) -> Vec<String> {
    (0..count)
        .map(|n| format!("s{}", n * 7919 % 100_003))
        .collect()
}

fn card(skills: usize) -> String {
    let skill = |scope| json!({ "id": scope, "security": [{ "oauth": [scope] }] });
    let skills: Vec<_> = scopes(skills).iter().map(skill).collect();
    json!({ "security": [{ "oauth": scopes(skills.len()) }], "skills": skills }).to_string()
}

#[test]
fn admission_is_linear_in_the_card_and_the_token() {
    assert_linear(
        "admission.prepare",
        500,
        |size| json!({ "card": card(size) }),
    );
    assert_linear("admission.check", 500, |size| {
        let (agent, _) = call("admission.prepare", json!({ "card": card(size) }));
        let grant = json!({ "scopes": scopes(size).join(" ") });
        json!({ "prepared": agent["ok"]["prepared"], "grant": grant, "options": "", "now": NOW })
    });
}

#[test]
fn the_gate_is_linear_in_a_message() {
    let state = working();
    assert_linear(
        "gate.observe",
        100_000,
        |size| json!({ "state": state, "body": completed(&zeros(size)), "now": NOW }),
    );
    assert_linear("gate.reply", 500, |size| {
        let task = json!({ "id": "t-0", "history": [{ "messageId": "d-0" }] });
        let body = json!({ "tasks": vec![task; size] }).to_string();
        json!({ "state": state, "outcome": { "ticket": "find", "status": 200, "body": body }, "now": NOW })
    });
}

#[test]
fn the_metrics_are_linear_in_the_rows() {
    assert_linear("timeline.metrics", 500, |size| {
        let row = |n: usize| json!({ "revoke_requested_at": 0, "in_flight": true, "inflight_completed_at": n * 7919 % 1009 });
        let rows: Vec<_> = (0..size).map(|n| row(n).to_string()).collect();
        json!({ "rows": rows.join("\n"), "options": "" })
    });
}
