//! MCP, Temporal and Step Functions: what the gate asks of each, and how it reads the answers.

use crate::support::driver::{ARN, Delegation, ID, MACHINE, scenario};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

/// The receipt that closes a scenario. It names that protocol's task.
fn receipt(name: &str) -> Value {
    let steps = scenario(name)["steps"].as_array().unwrap().clone();
    steps.iter().find_map(|it| it.get("jws")).unwrap().clone()
}

fn rpc(result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "result": result })
}

fn described(status: &str) -> Value {
    json!({ "workflowExecutionInfo": { "execution": { "workflowId": ID }, "status": status } })
}

fn closed_with(result: Value) -> Value {
    json!({ "history": { "events": [{
        "eventId": "11",
        "eventType": "EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED",
        "workflowExecutionCompletedEventAttributes": { "result": result },
    }]}})
}

fn history(kinds: &[&str]) -> Vec<Value> {
    let event = |(kind, id): (&&str, u32)| match *kind {
        "ExecutionRedriven" => {
            json!({ "id": id, "type": kind, "executionRedrivenEventDetails": { "redriveCount": 1 } })
        }
        _ => json!({ "id": id, "type": kind }),
    };
    kinds.iter().zip(1..).map(event).collect()
}

#[test]
fn a_route_is_checked_against_its_protocol() {
    for (protocol, id, route, why) in [
        ("a2a", ID, json!({ "namespace": "n" }), "cannot have"),
        ("mcp", ID, json!("tool"), "must be a JSON object"),
        ("mcp", ID, json!({ "compensation": 1 }), "must be a string"),
        ("temporal", ID, json!({ "namespace": " " }), "is empty"),
        ("temporal", ID, json!({ "stop": "kill" }), "or terminate"),
        (
            "step-functions",
            ID,
            json!({ "compensation": "undo" }),
            "ARN",
        ),
        ("step-functions", "a:b", json!({}), "names an execution"),
        ("step-functions", &"d".repeat(65), json!({}), "64 bytes"),
    ] {
        let error = Delegation::open(protocol, id, route).err().unwrap();
        assert_eq!(error["code"], "invalid_input");
        assert!(error["message"].as_str().unwrap().contains(why), "{error}");
    }
}

#[test]
fn each_mcp_revision_opts_in_its_own_way_and_compensation_never_does() {
    const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    for (protocol, task, capabilities) in [
        (
            "mcp",
            Value::Null,
            json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } }),
        ),
        ("mcp-2025-11-25", json!({}), Value::Null),
    ] {
        let mut work = Delegation::sent(protocol, ID, json!({ "compensation": "undo" }));
        let send = &work.action("send")["params"];
        assert_eq!(send["task"], task);
        assert_eq!(send["_meta"][CAPABILITIES], capabilities);
        assert_eq!(send["_meta"]["holdback/compensation"]["delegation"], ID);

        let undo = &work.revoke().advance().action("compensate")["params"];
        assert_eq!(undo["name"], "undo");
        assert_eq!(undo["_meta"]["holdback/compensation"]["compensate"], true);
        assert!(undo["task"].is_null() && undo["_meta"][CAPABILITIES]["extensions"].is_null());
    }
}

#[test]
fn a_tool_call_may_be_answered_at_once() {
    let pending = json!({ "holdback/compensation": { "pending": true } });
    for (result, task, held) in [
        (json!({ "content": [] }), "completed", 0),
        (json!({ "content": [], "isError": true }), "failed", 120_000),
        (
            json!({ "content": [], "_meta": pending }),
            "in_doubt",
            120_000,
        ),
        (
            json!({ "resultType": "input_required" }),
            "rejected",
            120_000,
        ),
        (
            json!({ "resultType": "task", "content": [] }),
            "in_doubt",
            120_000,
        ),
        (json!({}), "in_doubt", 120_000),
    ] {
        let mut work = Delegation::sent("mcp", ID, json!({}));
        work.reply("send", 200, &rpc(result.clone()));
        assert_eq!(
            (work.task(), &work.view()["held"]),
            (task, &json!(held)),
            "{result}"
        );
    }
}

#[test]
fn only_the_mcp_extension_takes_an_answer() {
    let mut work = Delegation::working("mcp", "t-81");
    assert_eq!(
        work.run("answer", json!({})).action("answer")["method"],
        "tasks/update"
    );
    for (protocol, task) in [
        ("mcp-2025-11-25", "t-81"),
        ("temporal", ID),
        ("step-functions", ARN),
    ] {
        let mut work = Delegation::working(protocol, task);
        let refusal = work.call("answer", json!({}));
        assert_eq!(refusal.unwrap_err()["code"], "not_allowed");
    }
}

#[test]
fn a_failed_compensation_tool_says_nothing_of_the_task() {
    let mut work = Delegation::working("mcp", "t-81");
    let failure = rpc(json!({ "content": [], "isError": true }));
    work.revoke().reply("compensate", 200, &failure);
    assert_eq!(work.task(), "working");
    assert_eq!(
        work.view()["last_error"],
        "compensate: the supplier's compensation failed"
    );
}

#[test]
fn already_started_means_that_the_task_exists() {
    let exists = json!({ "__type": "com.amazonaws.swf#ExecutionAlreadyExists" });
    let aliased = json!({ "state_machine": format!("{MACHINE}:live") });
    for (protocol, route, status, body, task) in [
        ("temporal", json!({}), 409, json!({ "code": 6 }), json!(ID)),
        ("step-functions", aliased, 400, exists.clone(), json!(ARN)),
        ("step-functions", json!({}), 400, exists, Value::Null),
    ] {
        let mut work = Delegation::sent(protocol, ID, route);
        let view = work.reply("send", status, &body).view();
        assert_eq!(
            (&view["task_id"], &view["obligation"]),
            (&task, &json!("open"))
        );
    }
}

#[test]
fn a_lost_start_is_found_by_its_name() {
    let mut workflow = Delegation::sent("temporal", ID, json!({ "namespace": "orders" }));
    let policy = &workflow.action("send")["params"]["workflowIdReusePolicy"];
    assert_eq!(policy, "WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE");
    assert_eq!(
        workflow.advance().action("find")["params"],
        json!({ "namespace": "orders", "execution": { "workflowId": ID } })
    );
    assert_eq!(
        workflow.reply("find", 404, &json!({ "code": 5 })).task(),
        "in_doubt"
    );
    assert_eq!(
        workflow.reply("find", 200, &described("Running")).task(),
        "working"
    );

    let mut execution = Delegation::sent("step-functions", ID, json!({ "state_machine": MACHINE }));
    assert_eq!(
        execution.advance().action("find")["params"]["executionArn"],
        ARN
    );
}

#[test]
fn the_route_chooses_between_cancel_and_terminate() {
    for (route, method) in [
        (json!({}), "RequestCancelWorkflowExecution"),
        (json!({ "stop": "terminate" }), "TerminateWorkflowExecution"),
    ] {
        let mut work = Delegation::sent("temporal", ID, route);
        work.reply("send", 200, &json!({ "runId": "r" })).revoke();
        assert_eq!(work.advance().action("cancel")["method"], method);
    }
}

#[test]
fn temporal_has_one_code_for_three_kinds_of_not_found() {
    for (message, task) in [
        ("workflow not found for ID: d-7f3a", "gone"),
        ("workflow execution already completed", "working"),
        ("Namespace orders is not found.", "working"),
    ] {
        let mut work = Delegation::working("temporal", ID);
        let error = json!({ "code": 5, "message": message });
        assert_eq!(work.revoke().reply("cancel", 404, &error).task(), task);
    }
}

#[test]
fn a_run_that_was_reset_or_retried_is_still_working() {
    let mut reset = described("Terminated");
    reset["workflowExtendedInfo"] = json!({ "resetRunId": "run-2" });
    let mut cron = closed_with(Value::Null);
    cron["history"]["events"][0]["workflowExecutionCompletedEventAttributes"] =
        json!({ "newExecutionRunId": "run-2" });
    for body in [reset, cron, described("WORKFLOW_EXECUTION_STATUS_PAUSED")] {
        assert_eq!(
            Delegation::working("temporal", ID).observe(&body).task(),
            "working"
        );
    }
}

#[test]
fn a_truncated_temporal_history_contradicts_nothing() {
    let mut work = Delegation::working("temporal", ID);
    let events = json!([{ "eventId": "1", "eventType": "WorkflowExecutionStarted" }]);
    work.observe(&described("Canceled"));
    work.observe(&json!({ "history": { "events": events }, "nextPageToken": "bW9yZQ==" }));
    assert_eq!(
        (work.task(), &work.step["records"]),
        ("canceled", &json!([]))
    );
}

#[test]
fn a_compensation_workflow_gives_its_receipt_and_not_its_status() {
    let result = json!({ "holdback": { "receipt": receipt("temporal") } });
    let encoded = json!({ "payloads": [{ "data": STANDARD.encode(result.to_string()) }] });
    for result in [encoded, json!([result])] {
        let mut work = Delegation::working("temporal", ID);
        let undo = work
            .revoke()
            .reply("cancel", 200, &json!({}))
            .advance()
            .action("compensate");
        assert_eq!(undo["params"]["workflowId"], "d-7f3a-undo-1");
        assert_eq!(
            undo["then"]["params"]["execution"]["workflowId"],
            "d-7f3a-undo-1"
        );
        assert_eq!(undo["input"]["holdback"]["compensate"], true);
        assert_eq!(
            work.advance().action("compensate")["params"]["workflowId"],
            "d-7f3a-undo-2"
        );

        assert_eq!(
            work.reply("compensate", 404, &json!({ "code": 5 })).task(),
            "working"
        );
        assert_eq!(
            work.reply("compensate", 200, &closed_with(result)).task(),
            "working"
        );
        assert!(work.step["result"].is_null());
        assert_eq!(
            work.observe(&described("Canceled")).view()["reason"],
            "compensated"
        );
    }
}

#[test]
fn a_compensation_execution_gives_its_receipt_and_not_its_status() {
    let mut work = Delegation::working("step-functions", ARN);
    let undo = work
        .revoke()
        .reply("cancel", 200, &json!({}))
        .advance()
        .action("compensate");
    let machine = MACHINE.replace("orders", "holdback_compensate");
    let arn = ARN.replace("orders", "holdback_compensate") + "-undo-1";
    assert_eq!(
        undo["params"],
        json!({ "stateMachineArn": machine, "name": "d-7f3a-undo-1" })
    );
    assert_eq!(undo["then"]["params"]["executionArn"], arn);

    work.reply(
        "compensate",
        200,
        &json!({ "executionArn": arn, "status": "FAILED" }),
    );
    assert_eq!(
        work.view()["last_error"],
        "compensate: the supplier's compensation failed"
    );
    let output = json!({ "holdback": { "receipt": receipt("step-functions") } }).to_string();
    let done = json!({ "executionArn": arn, "status": "SUCCEEDED", "output": output });
    assert_eq!(work.reply("compensate", 200, &done).task(), "working");
    let event = work.call(
        "observe",
        json!({ "body": json!({ "detail": done }).to_string() }),
    );
    assert_eq!(event.unwrap_err()["code"], "invalid_input");
    work.observe(&json!({ "executionArn": ARN, "status": "ABORTED" }));
    assert_eq!(work.view()["reason"], "compensated");
}

#[test]
fn a_history_shows_a_redrive_in_either_order() {
    let events = history(&["ExecutionStarted", "ExecutionFailed", "ExecutionRedriven"]);
    let reversed: Vec<_> = events.iter().rev().cloned().collect();
    for whole in [
        json!({ "events": events }),
        json!({ "events": reversed[..2], "nextToken": "t" }),
    ] {
        let mut work = Delegation::working("step-functions", ARN);
        let first_page = json!({ "events": events[..2], "nextToken": "t" });
        let before_the_redrive = json!({ "events": events[..2] });
        assert_eq!(work.observe(&first_page).task(), "working");
        assert_eq!(work.observe(&before_the_redrive).task(), "failed");
        assert_eq!(work.observe(&whole).task(), "working");
        assert_eq!(work.observe(&before_the_redrive).task(), "working");
    }
}

#[test]
fn an_execution_that_is_not_visible_yet_is_not_lost_for_good() {
    let mut work = Delegation::working("step-functions", ARN);
    let missing = json!({ "__type": "ExecutionDoesNotExist" });
    assert_eq!(work.reply("poll", 400, &missing).task(), "gone");
    work.reply(
        "poll",
        200,
        &json!({ "executionArn": ARN, "status": "PENDING_REDRIVE" }),
    );
    assert_eq!(
        (work.task(), &work.view()["obligation"]),
        ("working", &json!("open"))
    );
}
