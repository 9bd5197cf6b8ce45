//! The scenarios that every host must pass, run natively through the JSON export.

use std::fs;

use serde_json::{Value, json};

const TYPED_TERMS: [&str; 8] = [
    "id",
    "protocol",
    "endpoint",
    "delegator",
    "supplier",
    "class",
    "amount",
    "currency",
];

fn call(function: &str, arguments: Value) -> Value {
    let request = json!([format!("gate.{function}"), arguments]).to_string();
    serde_json::from_str(&holdback::call(&request)).unwrap()
}

fn open(scenario: &Value) -> Value {
    let mut options = scenario["terms"].as_object().unwrap().clone();
    let mut terms: Value = TYPED_TERMS
        .into_iter()
        .map(|name| (name, options.remove(name)))
        .collect();
    terms["options"] = Value::from(options).to_string().into();
    call("open", json!({ "terms": terms, "now": scenario["start"] }))
}

fn arguments(step: &Value) -> Value {
    let body = match &step["body"] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        body => body.to_string(),
    };
    match step["do"].as_str().unwrap() {
        "reply" => json!({ "outcome": {
            "ticket": step["to"], "status": step["status"], "body": body, "challenge": step["challenge"],
        }}),
        "observe" => json!({ "body": body }),
        "present" => json!({ "jws": step["jws"] }),
        "accept" => json!({ "amount": step["amount"] }),
        "rekey" => {
            json!({ "options": json!({ "supplier_keys": step["supplier_keys"] }).to_string() })
        }
        "revoke" | "revoke_identity" => json!({ "options": "" }),
        _ => json!({}),
    }
}

fn meets(name: &str, expected: &Value, response: &Value) -> bool {
    let done = &response["ok"];
    let is_handed_out = |kind: &Value| {
        let actions = done["actions"].as_array().into_iter().flatten();
        actions.map(|action| &action["kind"]).any(|it| it == kind)
    };
    match name {
        "error" => response["error"]["code"] == *expected,
        _ if done.is_null() => false,
        "due" => expected.as_array().unwrap().iter().all(is_handed_out),
        "not_due" => !expected.as_array().unwrap().iter().any(is_handed_out),
        _ => done.get("view").unwrap_or(done)[name] == *expected,
    }
}

fn run(scenario: &Value) -> Result<(), String> {
    let opened = open(scenario);
    let mut state = opened["ok"]["state"]
        .as_str()
        .ok_or(opened.to_string())?
        .to_owned();
    for step in scenario["steps"].as_array().unwrap() {
        let mut arguments = arguments(step);
        arguments["state"] = state.as_str().into();
        arguments["now"] =
            (scenario["start"].as_u64().unwrap() + step["at"].as_u64().unwrap()).into();
        let response = call(step["do"].as_str().unwrap(), arguments);
        for (name, expected) in step["expect"].as_object().unwrap() {
            if !meets(name, expected, &response) {
                return Err(format!(
                    "at {}, {name} should be {expected}: {response}",
                    step["at"]
                ));
            }
        }
        if let Some(next) = response["ok"]["state"].as_str() {
            next.clone_into(&mut state);
        }
    }
    Ok(())
}

#[test]
fn every_scenario_passes() {
    let paths: Vec<_> = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/host-test/scenarios"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .collect();
    let failures: Vec<_> = paths
        .iter()
        .filter_map(|path| {
            let scenario = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
            run(&scenario)
                .err()
                .map(|why| format!("{}: {why}", path.display()))
        })
        .collect();
    assert!(!paths.is_empty());
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
