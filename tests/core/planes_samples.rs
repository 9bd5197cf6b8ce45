//! Published and captured MCP, Temporal and Step Functions messages, from `HOLDBACK_SHARED`.
//!
//! A line of a table is a file's name, how it reaches the gate, and the task's state afterwards,
//! with a word of the error that it leaves, if any. `refused` marks a file that is no report of a
//! task, such as a client's request.

use std::fs;

use crate::support::driver::{ARN, Delegation, ID};
use serde_json::{Value, json};

const PUBLIC_MCP: &str = "
    core-01-capabilities                  observe  refused
    core-02-capabilities                  observe  refused
    core-03-tools-call                    observe  refused
    core-04-create-result                 send     working
    core-05-tasks-get                     observe  refused
    core-06-result-working                poll     working
    core-07-tasks-result                  observe  refused
    core-08-tool-result                   observe  completed
    core-09-notifications-tasks-status    observe  completed
    core-10-tasks-list                    observe  refused
    core-11-list-result                   observe  working
    core-12-tasks-cancel                  observe  refused
    core-13-result-cancelled              cancel   canceled
    core-14-error-32600                   send     in_doubt    -32600
    core-15-error-32602                   poll     gone        found
    core-16-error-32602                   poll     gone        found
    core-17-error-32602                   cancel   working     cancelable
    core-18-result-failed                 poll     failed
    ext-01-tools-call                     observe  refused
    ext-02-create-result                  send     working
    ext-03-error-32021                    poll     working     -32021
    ext-04-notifications-tasks            observe  completed
    ext-05-create-result                  send     working
    ext-06-tasks-get                      observe  refused
    ext-07-result-working                 poll     working
    ext-08-result-input_required          poll     interrupted
    ext-09-tasks-update                   observe  refused
    ext-10-empty-ack                      cancel   working
    ext-11-result-completed               poll     completed
    ext-12-error-32602                    poll     gone        found
    ext-13-error-32602                    cancel   gone        found
    ext-14-get-failed-erratum             poll     failed
    ext-15-get-completed-iserror-erratum  poll     failed";

// Asked for 2025-11-25, fastmcp runs the tool at once and has no task methods.
const WIRE_MCP: &str = "
    fastmcp-2025_cancel                   cancel   working     -32601
    fastmcp-2025_cancel2                  cancel   working     -32601
    fastmcp-2025_create                   send     completed
    fastmcp-2025_get                      poll     working     -32601
    fastmcp-2025_get_after                poll     working     -32601
    fastmcp-2025_get_late                 poll     working     -32601
    fastmcp-2025_initialize               observe  refused
    fastmcp-2025_list                     poll     working     -32601
    fastmcp-2025_unknown                  poll     working     -32601
    fastmcp-thread_cancel                 cancel   working
    fastmcp-thread_cancel2                cancel   working
    fastmcp-thread_create                 send     working
    fastmcp-thread_discover               observe  refused
    fastmcp-thread_get                    poll     working
    fastmcp-thread_get_after              poll     canceled
    fastmcp-thread_get_late               poll     canceled
    fastmcp-thread_list                   poll     working     -32601
    fastmcp-thread_unknown                poll     gone        found
    fastmcp_cancel                        cancel   working
    fastmcp_cancel2                       cancel   working
    fastmcp_create                        send     working
    fastmcp_discover                      observe  refused
    fastmcp_get                           poll     working
    fastmcp_get_after                     poll     canceled
    fastmcp_get_late                      poll     canceled
    fastmcp_list                          poll     working     -32601
    fastmcp_unknown                       poll     gone        found
    npm-v1_cancel                         cancel   canceled
    npm-v1_cancel2                        cancel   working     cancelable
    npm-v1_create                         send     working
    npm-v1_get                            poll     working
    npm-v1_get_after                      poll     canceled
    npm-v1_get_late                       poll     canceled
    npm-v1_initialize                     observe  refused
    npm-v1_list                           poll     canceled
    npm-v1_unknown                        poll     gone        found
    npm-v2_cancel                         cancel   working
    npm-v2_cancel2                        cancel   working
    npm-v2_create                         send     working
    npm-v2_discover                       observe  refused
    npm-v2_get                            poll     working
    npm-v2_get_after                      poll     canceled
    npm-v2_get_late                       poll     canceled
    npm-v2_list                           poll     working     -32601
    npm-v2_unknown                        poll     gone        found";

// The failed run names its successor, a retry.
const PUBLIC_TEMPORAL: &str = "
    describe-canceled                     poll     canceled
    describe-continued-as-new             poll     working
    describe-running                      poll     working
    describe-terminated                   poll     canceled
    describe-timed-out                    poll     failed
    new-canceled                          poll     canceled
    new-completed                         poll     completed
    new-still-open                        poll     working
    old-cancel-requested-still-open       poll     working
    old-cancel-requested-then-completed   poll     completed
    old-canceled-ui                       poll     canceled
    old-canceled                          poll     canceled
    old-completed                         poll     completed
    old-continued-as-new                  poll     working
    old-failed-descending                 poll     working
    old-terminated                        poll     canceled
    old-timed-out-descending              poll     failed";

const WIRE_TEMPORAL: &str = "
    cancel-saga.describe                  poll     canceled
    cancel-saga.history                   poll     canceled
    cancel-wait.describe                  poll     completed
    cancel-wait.history                   poll     completed
    cancel.describe                       poll     canceled
    cancel.history                        poll     canceled
    term-saga.describe                    poll     canceled
    term-saga.history                     poll     canceled";

const PUBLIC_STEP_FUNCTIONS: &str = "
    describe-succeeded                    poll     completed
    describe-timed-out                    poll     failed
    error-already-exists                  send     working
    error-no-such-execution               poll     gone        found
    eventbridge-status-changes            observe  completed
    history-aborted                       poll     canceled
    history-failed                        poll     failed
    history-succeeded-reversed            poll     completed
    history-succeeded                     poll     completed
    start-response                        send     working
    stop-response                         cancel   working
    sync-succeeded                        poll     completed";

const WIRE_STEP_FUNCTIONS: &str = "
    fail_create                           observe  refused
    fail_describe                         poll     failed
    fail_history                          poll     failed
    fail_start                            send     working
    ok_create                             observe  refused
    ok_describe                           poll     completed
    ok_history                            poll     completed
    ok_start                              send     working
    stop_create                           observe  refused
    stop_describe                         poll     working
    stop_describe2                        poll     canceled
    stop_describe3                        poll     canceled
    stop_history                          poll     canceled
    stop_redrive                          poll     working     500
    stop_start                            send     working
    stop_start_dup                        send     working
    stop_stop                             cancel   working
    stop_stop2                            cancel   working";

/// The HTTP status and the body, out of whatever the capture wrapped them in.
fn unwrap(file: Value) -> (u64, Value) {
    if let Some(response) = file.get("response") {
        let status = response["status"].as_u64().unwrap_or(200);
        return (status, response["body"].clone());
    }
    if let Some(name) = file.get("exception_typename") {
        return (400, json!({ "__type": name }));
    }
    let status = file["ResponseMetadata"]["HTTPStatusCode"].as_u64();
    (status.unwrap_or(200), file)
}

fn find<'a>(value: &'a Value, name: &str) -> Option<&'a str> {
    let below: Vec<_> = match value {
        Value::Object(members) => members.values().collect(),
        Value::Array(items) => items.iter().collect(),
        _ => return None,
    };
    value[name]
        .as_str()
        .or_else(|| below.into_iter().find_map(|it| find(it, name)))
}

/// The task that a file is about, where it says.
fn task_of<'a>(protocol: &str, file: &'a Value) -> &'a str {
    let started = &file["events"][0]["workflowExecutionStartedEventAttributes"]["workflowId"];
    match protocol {
        "temporal" => find(&file["workflowExecutionInfo"]["execution"], "workflowId")
            .or(started.as_str())
            .unwrap_or(ID),
        "step-functions" => find(file, "executionArn").unwrap_or(ARN),
        _ => find(file, "taskId").unwrap_or("t-81"),
    }
}

/// Gives the task's state, or `refused`, and the error that is left.
fn feed(protocol: &str, how: &str, file: &Value) -> (String, String) {
    let mut work = match how {
        "send" => Delegation::sent(protocol, ID, json!({})),
        _ => Delegation::working(protocol, task_of(protocol, file)),
    };
    if how == "cancel" {
        work.revoke();
    }
    let (status, body) = unwrap(file.clone());
    for body in body.as_array().cloned().unwrap_or(vec![body]) {
        let body = body.as_str().map_or_else(|| body.to_string(), String::from);
        let outcome = json!({ "ticket": how, "status": status, "body": body });
        let fed = match how {
            "observe" => work.call("observe", json!({ "body": body })),
            _ => work.call("reply", json!({ "outcome": outcome })),
        };
        if let Err(error) = fed {
            assert_eq!(error["code"], "invalid_input");
            return ("refused".into(), String::new());
        }
    }
    let error = work.view()["last_error"].as_str().unwrap_or_default();
    (work.task().into(), error.into())
}

/// Every line must find its file. A file that was added since has only to be survived.
fn check(folder: &str, table: &str) {
    let shared = crate::support::shared();
    let lines: Vec<Vec<_>> = (table.trim().lines())
        .map(|line| line.split_whitespace().collect())
        .collect();
    let mut checked = 0;
    for entry in fs::read_dir(shared.join(folder)).unwrap() {
        let path = entry.unwrap().path();
        let Some(name) = path
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .strip_suffix(".json")
        else {
            continue;
        };
        let is_core = ["core-", "npm-v1", "fastmcp-2025"]
            .iter()
            .any(|it| name.starts_with(it));
        let protocol = match is_core {
            true => "mcp-2025-11-25",
            false => folder.rsplit('/').next().unwrap(),
        };
        let file: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        for how in ["send", "poll", "cancel", "compensate", "observe"] {
            feed(protocol, how, &file);
        }
        let Some(line) = lines.iter().find(|line| line[0] == name) else {
            continue;
        };
        let (task, error) = feed(protocol, line[1], &file);
        assert_eq!(task, line[2], "{name}: {error}");
        assert!(
            line.get(3)
                .map_or(error.is_empty(), |word| error.contains(word)),
            "{name}: {error}"
        );
        checked += 1;
    }
    assert_eq!(checked, lines.len(), "files are missing from {folder}");
}

#[test]
#[ignore = "needs HOLDBACK_SHARED"]
fn mcp_samples_are_read() {
    check("public/mcp", PUBLIC_MCP);
    check("wire/mcp", WIRE_MCP);
}

#[test]
#[ignore = "needs HOLDBACK_SHARED"]
fn temporal_samples_are_read() {
    check("public/temporal", PUBLIC_TEMPORAL);
    check("wire/temporal", WIRE_TEMPORAL);
}

#[test]
#[ignore = "needs HOLDBACK_SHARED"]
fn step_functions_samples_are_read() {
    check("public/step-functions", PUBLIC_STEP_FUNCTIONS);
    check("wire/step-functions", WIRE_STEP_FUNCTIONS);
}
