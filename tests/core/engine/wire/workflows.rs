//! Temporal and Step Functions, through their vendors' clients.

use serde_json::{Value, json};

use crate::support::host::assert_refused;
use crate::support::keys::receipt;
use crate::support::wire::*;
use crate::support::{BUYER, merge, parse};

const START: &str = "StartWorkflowExecution";
const DESCRIBE: &str = "DescribeWorkflowExecution";
const HISTORY: &str = "GetWorkflowExecutionHistory";
const MACHINE: &str = "arn:aws:states:eu-west-1:1:stateMachine:orders";
const ARN: &str = "arn:aws:states:eu-west-1:1:execution:orders:d-1";

fn connected(delegator: &str, address: Value) -> Wired {
    let mut buyer = Wired::with(json!({ "delegator": delegator }));
    buyer.connect(json!({ "to": address })).unwrap();
    buyer
}

fn temporal(delegator: &str) -> Wired {
    let address =
        json!({ "endpoint": "http://t.example:7233", "namespace": "n", "task_queue": "q" });
    connected(delegator, json!({ "temporal": address }))
}

fn step_functions(delegator: &str, extension: Option<Value>) -> Wired {
    let extension = extension.map(|it| it.to_string());
    let address = json!({ "endpoint": "https://states.example", "state_machine": MACHINE, "extension": extension });
    connected(delegator, json!({ "step_functions": address }))
}

fn start(buyer: &mut Wired) -> Value {
    buyer
        .delegate(
            json!({ "workflow": "Order", "input": { "n": 40.0 } }),
            json!({}),
        )
        .unwrap()
}

fn returned(body: Value) -> Value {
    json!({ "returned": { "body": body.to_string() } })
}

fn refused(status: Option<u16>, body: Value) -> Value {
    json!({ "refused": { "status": status, "body": body.to_string() } })
}

fn aws_error(name: &str) -> Value {
    refused(Some(400), json!({ "Error": { "Code": name } }))
}

fn described(first_run: &str, status: &str) -> Value {
    let execution = json!({ "workflowId": ID, "runId": "latest" });
    returned(
        json!({ "workflowExecutionInfo": { "execution": execution, "firstRunId": first_run, "status": status } }),
    )
}

/// The workflow that `delegator` would have started, as its history shows it.
fn started_by(delegator: &str) -> Value {
    let mut buyer = temporal(delegator);
    start(&mut buyer);
    let started = json!({ "identity": buyer.requests()[0].params["identity"] });
    returned(
        json!({ "history": { "events": [{ "workflowExecutionStartedEventAttributes": started }] } }),
    )
}

/// The same of an execution.
fn executed_by(delegator: &str) -> Value {
    let mut buyer = step_functions(delegator, None);
    start(&mut buyer);
    let input = buyer.requests().remove(0).params["input"].take();
    assert_eq!(
        parse(input.as_str().unwrap()),
        json!({ "workflow": "Order", "input": { "n": 40 } })
    );
    returned(json!({ "executionArn": ARN, "status": "SUCCEEDED", "input": input }))
}

#[test]
fn a_workflow_is_started_and_its_result_read_from_its_own_run() {
    let mut buyer = temporal(BUYER);
    let event = json!({
        "eventType": "EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED",
        "workflowExecutionCompletedEventAttributes": { "result": ["PO-7"] },
    });
    buyer
        .on(START, returned(json!({ "runId": "r-1" })))
        .on(DESCRIBE, described("r-1", "Completed"));
    start(buyer.on(
        HISTORY,
        returned(json!({ "history": { "events": [event] } })),
    ));
    assert_eq!(buyer.result(), json!({ "event": event, "value": "PO-7" }));

    let requests = buyer.requests();
    assert_eq!(requests[0].params["workflowType"]["name"], "Order");
    assert_eq!(requests[0].action["input"], r#"{"n":40}"#);
    assert_eq!(
        requests.last().unwrap().params["execution"]["runId"],
        "latest"
    );
}

#[test]
fn two_buyers_with_one_id_never_make_the_same_start() {
    assert_ne!(started_by("ann"), started_by("bob"));
    assert_ne!(executed_by("ann"), executed_by("bob"));
    assert_eq!(executed_by("ann"), executed_by("ann"));
}

#[test]
fn a_run_that_has_our_id_is_adopted_only_if_we_started_it() {
    let unmarked = json!({ "executionArn": ARN, "status": "SUCCEEDED", "input": "{}" });
    for is_reply_lost in [false, true] {
        let or_lost = |answer| {
            if is_reply_lost {
                failed("timed_out")
            } else {
                answer
            }
        };
        let workflow = |starter| {
            let mut buyer = temporal("ann");
            buyer.on(START, or_lost(refused(None, json!({ "code": 6 }))));
            buyer
                .on(DESCRIBE, described("r-1", "Completed"))
                .on(HISTORY, started_by(starter));
            buyer
        };
        let execution = |description| {
            let mut buyer = step_functions("ann", None);
            buyer.on(
                "StartExecution",
                or_lost(aws_error("ExecutionAlreadyExists")),
            );
            buyer.on("DescribeExecution", description);
            buyer
        };
        for mut ours in [workflow("ann"), execution(executed_by("ann"))] {
            start(&mut ours);
            assert_eq!(standing(&ours.pass(1000)), "completed closed completed");
        }
        for mut theirs in [
            workflow("bob"),
            execution(executed_by("bob")),
            execution(returned(unmarked.clone())),
        ] {
            start(&mut theirs);
            theirs.revoke();
            let view = theirs.pass(1000);
            assert_says(&view["last_error"], "someone else's run");
            assert_eq!(
                (&view["task_id"], &view["spent"]),
                (&Value::Null, &json!(0))
            );
            // With no reply, ours may have run and ended before theirs took the id.
            assert_eq!(view["held"] == 10_000, is_reply_lost);
            assert!(
                !theirs
                    .names()
                    .iter()
                    .any(|it| it.contains("Cancel") || it.contains("Stop"))
            );
        }
    }
}

#[test]
fn a_refusal_of_the_look_at_a_taken_id_is_not_the_sends() {
    let mut buyer = temporal(BUYER);
    buyer
        .on(START, refused(None, json!({ "code": 6 })))
        .on(DESCRIBE, refused(None, json!({ "code": 7 })));
    assert_eq!(standing(&start(&mut buyer)), "in_doubt open");
}

#[test]
fn a_later_run_under_the_same_id_is_neither_paid_for_nor_stopped() {
    let mut buyer = temporal(BUYER);
    buyer
        .on(START, returned(json!({ "runId": "r-1" })))
        .on(DESCRIBE, described("r-9", "Completed"));
    start(&mut buyer);
    assert_eq!(standing(&buyer.pass(0)), "working open");
    buyer.revoke();
    let requests = buyer.requests();
    let cancel = requests
        .iter()
        .find(|it| it.name.contains("Cancel"))
        .unwrap();
    assert_eq!(cancel.params["firstExecutionRunId"], "r-1");
}

#[test]
fn a_throttle_is_waited_out_and_a_denial_frees_the_hold() {
    for (error, expected) in [
        ("ThrottlingException", "working open"),
        ("AccessDeniedException", "rejected closed never_started"),
        (
            "InvalidExecutionInput",
            "in_doubt revocation_pending_compensation",
        ),
    ] {
        let mut buyer = step_functions(BUYER, None);
        buyer.on("StartExecution", returned(json!({ "executionArn": ARN })));
        buyer.on("DescribeExecution", aws_error("ExecutionDoesNotExist"));
        start(buyer.once("StartExecution", aws_error(error)));
        assert_eq!(standing(&buyer.pass(5000)), expected);
    }
    for (code, reason) in [
        (16, json!("never_started")),
        (8, Value::Null),
        (14, Value::Null),
    ] {
        let mut buyer = temporal(BUYER);
        assert_eq!(
            start(buyer.on(START, refused(None, json!({ "code": code }))))["reason"],
            reason
        );
    }
}

#[test]
fn a_compensation_is_watched_until_it_ends() {
    let mut buyer = step_functions(BUYER, Some(extension("l-1")));
    let execution = |changes| returned(merge(json!({ "executionArn": ARN }), changes));
    start(buyer.on("StartExecution", execution(json!({}))));
    let output = json!({ "holdback": { "receipt": receipt(json!({ "task": ARN })) } }).to_string();
    let mut looks = vec![
        execution(json!({ "status": "SUCCEEDED", "output": output })),
        execution(json!({ "status": "RUNNING" })),
        aws_error("ExecutionDoesNotExist"),
    ];
    buyer.on("StopExecution", returned(json!({})));
    buyer.on(
        "DescribeExecution",
        execution(json!({ "status": "ABORTED" })),
    );
    buyer.script(move |it| {
        it.params["executionArn"]
            .as_str()?
            .contains("undo")
            .then(|| looks.pop())?
    });
    buyer.revoke();
    assert_eq!(standing(&buyer.pass(0)), "canceled closed compensated");
}

#[test]
fn input_that_no_run_could_take_holds_nothing() {
    let mut buyer = step_functions(BUYER, None);
    assert_refused(
        buyer.delegate(json!({ "holdback": 1 }), json!({})),
        "invalid_input",
        "no member",
    );
    assert_refused(
        buyer.delegate(json!({ "text": "x".repeat(256 << 10) }), json!({})),
        "too_large",
        "input",
    );
    assert_refused(
        temporal(BUYER).delegate(json!({ "input": {} }), json!({})),
        "invalid_input",
        "work for Temporal",
    );
    assert!(buyer.host.rows("delegations").is_empty());
}
