//! The requests that each A2A dialect gets, and the shapes that are read.

use serde_json::{Value, json};

use crate::support::gate::Buyer;
use crate::support::keys::receipt;
use crate::support::{BUYER, URI, a2a, parse};

fn envelope() -> Value {
    json!({ "delegation": "d-1", "delegator": BUYER, "ledger": "l-1", "currency": "USD", "opened_at": "2026-12-25T09:46:40Z" })
}

/// The method, URL and body of find, poll, cancel and compensate, for a task named "a/b".
fn requests(terms: Value) -> Vec<Value> {
    let mut buyer = Buyer::in_doubt(terms);
    let mut seen = Vec::new();
    let mut look = |buyer: &mut Buyer| {
        buyer.due();
        let requests = buyer
            .step
            .actions
            .iter()
            .filter_map(|action| action.request.as_ref());
        seen.extend(requests.map(|it| json!([it.method, it.url, it.body.as_deref().map(parse)])));
    };
    buyer.silence("send");
    look(&mut buyer);
    buyer.result("send", json!({ "task": { "id": "a/b" } }));
    look(&mut buyer);
    buyer.revoke().unwrap();
    look(&mut buyer);
    buyer.silence("cancel");
    look(&mut buyer);
    seen
}

fn compensation(dialect: Value) -> Value {
    let asking = crate::support::merge(envelope(), json!({ "compensate": true }));
    let common = json!({ "messageId": "d-1-undo-1", "referenceTaskIds": ["a/b"], "extensions": [URI], "metadata": { URI: asking } });
    crate::support::merge(common, dialect)
}

const TEXT: &str = "Undo the effects of delegation d-1.";

#[test]
fn json_rpc_requests_are_in_the_peers_dialect() {
    let rpc = |method: &str, params| json!(["POST", "https://supplier.example/agent", { "jsonrpc": "2.0", "id": 1, "method": method, "params": params }]);
    let message = compensation(json!({ "role": "ROLE_USER", "parts": [{ "text": TEXT }] }));
    let expected = [
        rpc(
            "ListTasks",
            json!({ "tenant": "eu", "pageSize": 100, "contextId": "c 1" }),
        ),
        rpc("GetTask", json!({ "tenant": "eu", "id": "a/b" })),
        rpc("CancelTask", json!({ "tenant": "eu", "id": "a/b" })),
        rpc("SendMessage", json!({ "tenant": "eu", "message": message })),
    ];
    assert_eq!(
        requests(json!({ "tenant": "eu", "context": "c 1" })),
        expected
    );

    let message = compensation(
        json!({ "kind": "message", "role": "user", "parts": [{ "kind": "text", "text": TEXT }] }),
    );
    let expected = [
        rpc("tasks/get", json!({ "id": "a/b" })),
        rpc("tasks/cancel", json!({ "id": "a/b" })),
        rpc("message/send", json!({ "message": message })),
    ];
    assert_eq!(requests(json!({ "protocol": "a2a-0.3" })), expected);
}

#[test]
fn rest_requests_keep_ids_as_text() {
    let terms = json!({ "binding": "HTTP+JSON", "endpoint": "https://s.example/a/?v=2", "tenant": "e/u", "context": "c&1" });
    let message = compensation(json!({ "role": "ROLE_USER", "parts": [{ "text": TEXT }] }));
    let expected = [
        json!([
            "GET",
            "https://s.example/a/e%2Fu/tasks?pageSize=100&contextId=c%261&v=2",
            null
        ]),
        json!(["GET", "https://s.example/a/e%2Fu/tasks/a%2Fb?v=2", null]),
        json!([
            "POST",
            "https://s.example/a/e%2Fu/tasks/a%2Fb:cancel?v=2",
            {}
        ]),
        json!(["POST", "https://s.example/a/e%2Fu/message:send?v=2", { "message": message }]),
    ];
    assert_eq!(requests(terms), expected);

    let legacy = requests(
        json!({ "protocol": "a2a-0.3", "binding": "HTTP+JSON", "endpoint": "https://s.example" }),
    );
    let message = compensation(json!({ "role": "ROLE_USER", "content": [{ "text": TEXT }] }));
    assert_eq!(
        legacy[3],
        json!(["POST", "https://s.example/v1/message:send", { "message": message }])
    );
}

#[test]
fn only_a_cooperative_supplier_hears_of_the_extension() {
    let send = |terms| parse(&Buyer::in_doubt(terms).action("send").detail);
    let expected = json!({
        "message": { "messageId": "d-1", "contextId": "c-9", "extensions": [URI], "metadata": { URI: envelope() } },
        "headers": { "A2A-Version": "1.0", "A2A-Extensions": URI },
    });
    assert_eq!(send(json!({ "context": "c-9" })), expected);
    assert_eq!(
        send(json!({ "protocol": "a2a-0.3" }))["headers"],
        json!({ "X-A2A-Extensions": URI })
    );
    let plain = json!({ "message": { "messageId": "d-1" }, "headers": { "A2A-Version": "1.0" } });
    assert_eq!(send(json!({ "cooperative": false })), plain);
}

#[test]
fn every_spelling_of_a_state_is_read() {
    for (spellings, expected) in [
        (
            json!([
                "TASK_STATE_SUBMITTED",
                "working",
                2,
                "unknown",
                "TASK_STATE_PAUSED"
            ]),
            "working",
        ),
        (
            json!(["TASK_STATE_AUTH_REQUIRED", "input-required", 6]),
            "interrupted",
        ),
        (json!(["completed", 3]), "completed"),
        (json!(["failed", 4]), "failed"),
        (json!(["canceled", "TASK_STATE_CANCELLED", 5]), "canceled"),
        (json!(["rejected", 7]), "rejected"),
    ] {
        for state in spellings.as_array().unwrap() {
            let mut buyer = Buyer::working(json!({}));
            buyer.observe(json!({ "kind": "status-update", "taskId": "t-1", "status": { "state": state } })).unwrap();
            assert_eq!(json!(buyer.view().task), expected, "{state}");
        }
    }
}

#[test]
fn a_receipt_is_found_wherever_an_answer_may_carry_it() {
    let metadata = json!({ URI: { "receipt": receipt(json!({})) } });
    let status = json!({ "state": "TASK_STATE_CANCELED", "message": { "metadata": metadata } });
    for body in [
        json!({ "task": a2a::task_with("CANCELED", metadata[URI].clone()) }),
        json!({ "statusUpdate": { "taskId": "t-1", "status": status } }),
        json!({ "artifactUpdate": { "taskId": "t-1", "metadata": metadata } }),
        json!({ "msg": { "messageId": "m", "metadata": metadata } }),
        json!({ "kind": "task", "id": "t-1", "status": status }),
    ] {
        let mut buyer = Buyer::canceled(json!({}));
        buyer.observe(body).unwrap();
        assert_eq!(buyer.status(), "canceled closed compensated");
    }
}

#[test]
fn a_404_is_not_found_only_if_it_is_about_the_task() {
    let problem =
        json!({ "type": "https://a2a-protocol.org/errors/task-not-found", "status": 404 });
    for (binding, body, expected) in [
        ("HTTP+JSON", json!({ "message": "Task not found" }), "gone"),
        (
            "HTTP+JSON",
            json!({ "code": -32001, "message": "No." }),
            "gone",
        ),
        ("HTTP+JSON", problem, "gone"),
        ("HTTP+JSON", json!({ "message": "Not Found" }), "working"),
        ("HTTP+JSON", json!({ "detail": "Not Found" }), "working"),
        ("JSONRPC", json!({ "message": "Task not found" }), "working"),
    ] {
        let mut buyer = Buyer::working(json!({ "binding": binding }));
        buyer.reply("poll", 404, body.clone());
        assert_eq!(json!(buyer.view().task), expected, "{body}");
    }
}
