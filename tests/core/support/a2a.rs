//! A2A 1.0 bodies.

use serde_json::{Value, json};

use super::URI;

pub fn task(state: &str) -> Value {
    json!({ "id": "t-1", "contextId": "c-1", "status": { "state": format!("TASK_STATE_{state}") } })
}

pub fn task_with(state: &str, answer: Value) -> Value {
    let mut task = task(state);
    task["metadata"] = json!({ URI: answer });
    task
}

pub fn message(answer: Value) -> Value {
    json!({ "message": { "messageId": "m-1", "metadata": { URI: answer } } })
}

pub fn error(code: i64) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "error": { "code": code, "message": "no" } })
}
