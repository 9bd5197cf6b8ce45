//! Under the memory cap, input past a limit is refused and input within it is served. Nothing traps.

use holdback_host_test::host::admission::Grant;
use holdback_host_test::host::{Failure, Instance, gate};
use holdback_host_test::scenario;
use serde_json::{Value, json};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const NOW: u64 = 1_798_192_000_000;
/// Reading is linear, at well under this many instructions for each byte.
const FUEL_PER_BYTE: u64 = 1000;

/// A typed call, with the ordinary fuel unless it is given for so many bytes. A trap fails the test.
macro_rules! call {
    ($interface:ident.$method:ident($($argument:expr),*) $(, $bytes:expr)?) => {{
        let Instance { store, typed, .. } = &mut Instance::fresh().unwrap();
        $(store.set_fuel($bytes as u64 * FUEL_PER_BYTE).unwrap();)?
        typed.$interface().$method(store, $($argument),*).unwrap()
    }};
}

fn code<T>(answer: Result<T, Failure>) -> String {
    answer.map_or_else(|failure| failure.code, |_| "ok".to_owned())
}

/// A gate whose task `t-81` is working.
pub fn working() -> String {
    let mut scenarios = scenario::all().unwrap().into_iter();
    let completed = scenarios.find(|s| s.name == "completed").unwrap();
    let mut played = completed.play().unwrap().into_iter();
    played.find(|p| p.seen["task"] == "working").unwrap().state
}

/// The completed task, with `data` as its artifact.
pub fn completed(data: &str) -> String {
    let status = r#""id":"t-81","status":{"state":"TASK_STATE_COMPLETED"}"#;
    format!(r#"{{"task":{{{status},"artifacts":[{{"parts":[{{"data":{data}}}]}}]}}}}"#)
}

/// The JSON that takes the most memory when it is built into a tree.
pub fn zeros(bytes: usize) -> String {
    format!("[{}0]", "0,".repeat(bytes / 2))
}

/// A card is read, and then written again as the prepared card.
fn prepare(card: &str) -> Result<String, Failure> {
    call!(holdback_core_admission.call_prepare(card), 2 * MIB).map(|agent| agent.prepared)
}

#[test]
fn the_caps_are_in_force() {
    let Instance { store, typed, .. } = &mut Instance::fresh().unwrap();
    let beyond_memory = " ".repeat(128 * MIB);
    assert!(
        typed
            .holdback_core_money()
            .call_parse(store, &beyond_memory)
            .is_err()
    );

    let Instance { store, typed, .. } = &mut Instance::fresh().unwrap();
    store.set_fuel(10).unwrap();
    let trap = typed
        .holdback_core_money()
        .call_parse(store, "1 USD")
        .unwrap_err();
    assert_eq!(trap.downcast_ref(), Some(&wasmtime::Trap::OutOfFuel));
}

#[test]
fn admission_refuses_input_past_its_limits() {
    let card = r#"{"security": [{"oauth": ["read"]}]}"#;
    let padded = |bytes: usize| card.to_owned() + &" ".repeat(bytes - card.len());
    assert_eq!(code(prepare(&padded(MIB + 1))), "too_large");
    assert_eq!(code(prepare(&"[".repeat(MIB))), "too_large");
    let prepared = &prepare(&padded(MIB)).unwrap();

    let check = |bytes, options: &str| {
        let grant = Grant::Scopes("x".repeat(bytes));
        code(call!(
            holdback_core_admission.call_check(prepared, &grant, options, NOW)
        ))
    };
    assert_eq!(check(64 * KIB, ""), "ok");
    assert_eq!(check(64 * KIB + 1, ""), "too_large");
    assert_eq!(check(1, &" ".repeat(MIB + 1)), "too_large");
}

#[test]
fn a_card_full_of_alternatives_is_judged() {
    let ways = |side| {
        (0..25_000)
            .map(|n| json!({"o": [format!("{side}{n}")]}))
            .collect::<Value>()
    };
    let card = json!({"security": ways("c"), "skills": [{"id": "s", "security": ways("s")}]});
    let prepared = &prepare(&card.to_string()).unwrap();
    let (grant, options) = (&Grant::Scopes("c24999".into()), r#"{"skill": "s"}"#);
    let decision = call!(
        holdback_core_admission.call_check(prepared, grant, options, NOW),
        MIB
    );
    assert_eq!(decision.unwrap().missing, ["s0"]);
}

#[test]
fn the_gate_refuses_input_past_its_limits() {
    let state = &working();
    let long = completed(&zeros(16 * MIB));
    let deep = completed(&("[".repeat(128) + &"]".repeat(128)));
    for body in [&long, &deep] {
        assert_eq!(
            code(call!(holdback_core_gate.call_observe(state, body, NOW))),
            "too_large"
        );
    }
    let outcome = &gate::Outcome {
        ticket: "poll".into(),
        status: Some(200),
        body: long,
        challenge: None,
    };
    assert_eq!(
        code(call!(holdback_core_gate.call_reply(state, outcome, NOW))),
        "too_large"
    );
    let receipt = &"e".repeat(512 * KIB + 1);
    assert_eq!(
        code(call!(holdback_core_gate.call_present(state, receipt, NOW))),
        "too_large"
    );
    let blob = &"A".repeat(2 * MIB + 1);
    assert_eq!(
        code(call!(holdback_core_gate.call_advance(blob, NOW))),
        "too_large"
    );
}

#[test]
fn a_legal_15_mb_message_is_read() {
    let (state, body) = (&working(), &completed(&zeros(15 * MIB)));
    let step = call!(
        holdback_core_gate.call_observe(state, body, NOW),
        body.len()
    )
    .unwrap();
    assert_eq!(step.view.reason.as_deref(), Some("completed"));
    assert!(step.result.as_ref() == Some(body));
    assert!(step.state.len() < 2 * KIB);
}

#[test]
fn the_mirror_takes_as_much_as_it_says_that_it_can() {
    let limit = call!(holdback_core_json.call_input_limit()) as usize;
    let observe = |body: String| {
        let request = json!(["gate.observe", {"state": working(), "body": body, "now": NOW}]);
        let request = &request.to_string();
        assert!((limit - MIB..=limit).contains(&request.len()));
        let answer = call!(holdback_core_json.call_call(request), limit);
        serde_json::from_str::<Value>(&answer).unwrap()
    };
    // The longest message, with as many quotes to escape as the request has room for.
    let quoted = (limit - 16 * MIB - 4 * KIB) / 2;
    let padding = zeros(16 * MIB - KIB - 3 * quoted);
    let strings = format!("[{}{padding}]", r#""","#.repeat(quoted));
    assert_eq!(
        observe(completed(&strings))["ok"]["view"]["reason"],
        "completed"
    );
    let too_long = completed(&zeros(limit - MIB / 2));
    assert_eq!(observe(too_long)["error"]["code"], "too_large");
}
