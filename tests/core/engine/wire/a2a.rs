//! Messages and answers, in each of A2A's spellings.

use serde_json::{Value, json};

use crate::support::host::assert_refused;
use crate::support::keys::receipt;
use crate::support::wire::*;
use crate::support::{URI, merge};

fn speaking(version: &str, binding: &str) -> Wired {
    let interface =
        json!({ "url": ENDPOINT, "protocolBinding": binding, "protocolVersion": version });
    Wired::agent(card(json!({ "supportedInterfaces": [interface] })))
}

fn done_with(parts: Value) -> Value {
    merge(
        task("COMPLETED"),
        json!({ "artifacts": [{ "artifactId": "a", "parts": parts }] }),
    )
}

fn message(changes: Value) -> Value {
    merge(
        json!({ "messageId": "m", "role": "ROLE_AGENT", "parts": [{ "text": "PO-7" }] }),
        changes,
    )
}

fn cut_short(body: Value, length: usize) -> Value {
    let mut answer = response(200, &body.to_string()[..length]);
    answer["response"]["truncated"] = json!(true);
    answer
}

#[test]
fn work_is_sent_polled_and_paid_for() {
    let mut buyer = Wired::new()
        .given(json!({ "token": "Bearer t\n" }))
        .connected_to(card(json!({})));
    let done = done_with(json!([{ "text": "PO-7" }]));
    buyer.on("SendMessage", ok(json!({ "task": task("WORKING") })));
    buyer.on("GetTask", ok(done.clone()));
    assert_eq!(standing(&buyer.order()), "working open");
    assert_eq!(buyer.result(), json!({ "task": done }));
    assert_eq!(standing(&buyer.pass(0)), "completed closed completed");

    let [send, poll] = buyer.requests().try_into().unwrap();
    let mark = &send.params["message"]["metadata"];
    let sent = json!({ "messageId": ID, "role": "ROLE_USER", "parts": [{ "text": "4 desks" }], "metadata": mark });
    assert_eq!(
        send.params,
        json!({ "message": sent, "configuration": { "returnImmediately": true } })
    );
    assert_eq!((send.token(), poll.token()), (Some("t"), Some("t")));
    assert!(send.action["not_after"].is_u64() && poll.action["not_after"].is_null());
    let stored = r#"{"message":{"parts":[{"text":"4 desks"}],"role":"ROLE_USER"}}"#;
    assert_eq!(buyer.host.rows("requests")[0]["request"], stored);
}

#[test]
fn revoked_work_is_cancelled_and_compensated() {
    let mut buyer = Wired::agent(cooperative_card("l-1"));
    buyer.on("SendMessage", ok(json!({ "task": task("WORKING") })));
    buyer.order();
    let undone =
        message(json!({ "metadata": { URI: { "receipt": receipt(json!({ "hold": 10_000 })) } } }));
    buyer.on("CancelTask", ok(task("CANCELED")));
    buyer.on("SendMessage", ok(json!({ "message": undone })));
    buyer.revoke();
    assert_eq!(standing(&buyer.pass(0)), "canceled closed compensated");
}

#[test]
fn parts_go_and_come_in_the_peers_dialect() {
    let parts = json!([
        { "text": "x" },
        { "data": { "n": 40 } },
        { "data": [1] },
        { "raw": "aGk=", "filename": "a.txt" },
        { "url": "https://f.example", "mediaType": "image/png" },
    ]);
    let wrapped = json!({ "data_part_compat": true });
    let rpc = json!([
        { "kind": "text", "text": "x" },
        { "kind": "data", "data": { "n": 40 } },
        { "kind": "data", "data": { "value": [1] }, "metadata": wrapped },
        { "kind": "file", "file": { "bytes": "aGk=", "name": "a.txt" } },
        { "kind": "file", "file": { "uri": "https://f.example", "mimeType": "image/png" } },
    ]);
    let rest = json!([
        { "text": "x" },
        { "data": { "data": { "n": 40 } } },
        { "data": { "data": { "value": [1] } }, "metadata": wrapped },
        { "file": { "fileWithBytes": "YUdrPQ==", "name": "a.txt" } },
        { "file": { "fileWithUri": "https://f.example", "mimeType": "image/png" } },
    ]);
    let post = |path| format!("POST {ENDPOINT}{path}");
    for (version, binding, name, member, spelled) in [
        ("1.0", "HTTP+JSON", post("/message:send"), "parts", &parts),
        ("0.3", "JSONRPC", "message/send".to_owned(), "parts", &rpc),
        (
            "0.3",
            "HTTP+JSON",
            post("/v1/message:send"),
            "content",
            &rest,
        ),
    ] {
        let mut buyer = speaking(version, binding);
        buyer.on(&name, ok(json!({ "task": done_with(spelled.clone()) })));
        buyer
            .delegate(json!({ "parts": parts }), json!({}))
            .unwrap();
        assert_eq!(&buyer.requests()[0].params["message"][member], spelled);
        assert_eq!(
            buyer.result(),
            json!({ "task": done_with(parts.clone()) }),
            "{name}"
        );
    }
}

#[test]
fn a_message_that_would_not_arrive_as_written_holds_nothing() {
    let mut buyer = Wired::agent(card(json!({})));
    for (message, words) in [
        (
            json!({ "taskId": "t-1", "parts": [{ "text": "x" }] }),
            "answer",
        ),
        (
            json!({ "task_id": "t-1", "parts": [{ "text": "x" }] }),
            "answer",
        ),
        (json!({ "parts": [] }), "no parts"),
        (
            json!({ "parts": [{ "text": "x" }, { "txet": "y" }] }),
            "a part",
        ),
        (
            json!({ "parts": [{ "data": { "n": [1_u64 << 60] } }] }),
            "as a string",
        ),
        (json!(40), "is text"),
    ] {
        assert_refused(buyer.delegate(message, json!({})), "invalid_input", words);
    }
    assert!(buyer.names().is_empty() && buyer.host.rows("delegations").is_empty());
}

#[test]
fn a_follow_up_keeps_the_context_and_adds_its_reference() {
    let mut buyer = Wired::agent(card(json!({})));
    buyer.on("SendMessage", ok(json!({ "task": task("COMPLETED") })));
    buyer
        .delegate(
            json!({ "contextId": "office", "parts": [{ "text": "x" }] }),
            json!({}),
        )
        .unwrap();
    let message = json!({ "parts": [{ "text": "y" }], "referenceTaskIds": ["t-0"] });
    let terms = json!({ "hold": "1.00 USD" });
    buyer
        .run(
            "delegate",
            json!({ "message": message.to_string(), "terms": terms, "follows": ID }),
        )
        .unwrap();

    let [first, second] = buyer.requests().try_into().unwrap();
    assert_eq!(first.params["message"]["contextId"], "office");
    assert_eq!(second.params["message"]["contextId"], "c-1");
    assert_eq!(
        second.params["message"]["referenceTaskIds"],
        json!(["t-0", "t-1"])
    );
}

#[test]
fn an_answer_is_read_in_any_spelling_or_framing() {
    let whole = framed(json!({ "message": message(json!({})) }));
    let snake = json!({ "message_id": "m", "role": 2, "parts": [{ "text": "PO-7" }] });
    for answer in [
        response(200, json!({ "message": snake })),
        response(200, json!([whole])),
        response(200, format!("\u{feff}{whole}")),
        response(200, format!("event: message\r\ndata: {whole}")),
        stream(&whole.to_string(), false),
        ok(message(
            json!({ "kind": "message", "role": "agent", "taskId": "" }),
        )),
    ] {
        let mut buyer = Wired::agent(card(json!({})));
        let view = buyer.on("SendMessage", answer.clone()).order();
        assert_eq!(standing(&view), "completed closed completed", "{answer}");
        assert_eq!(buyer.result(), json!({ "message": message(json!({})) }));
    }
}

#[test]
fn what_is_not_an_answer_is_not_paid_for() {
    for body in [
        json!({ "message": "OK" }),
        json!({ "message": { "role": "ROLE_USER", "parts": [{ "text": "4 desks" }] } }),
        json!({ "status": "completed" }),
    ] {
        let mut buyer = Wired::agent(card(json!({})));
        let view = buyer.on("SendMessage", response(200, body.clone())).order();
        assert_eq!(standing(&view), "in_doubt open", "{body}");
    }
}

#[test]
fn odd_members_do_not_hide_a_result() {
    let odd = json!({
        "id": 7, "context_id": null, "metadata": "none", "history": [3], "kind": "task",
        "status": { "state": "completed", "timestamp": "2026-03-01T10:00:00.123456", "message": "" },
        "artifacts": [{ "name": 1, "parts": [{ "text": "PO-7 HALF", "data": null }, { "kind": "?" }] }],
    });
    let body = framed(odd).to_string().replace("HALF", r"\ud83e");
    let mut buyer = Wired::agent(card(json!({})));
    buyer.on("SendMessage", response(200, body)).order();
    let status =
        json!({ "state": "TASK_STATE_COMPLETED", "timestamp": "2026-03-01T10:00:00.123Z" });
    let artifact = json!({ "parts": [{ "text": "PO-7 \u{fffd}" }] });
    assert_eq!(
        buyer.result(),
        json!({ "task": { "id": "7", "status": status, "artifacts": [artifact] } })
    );
}

#[test]
fn a_message_that_names_a_task_is_the_result_only_if_there_is_none() {
    for (asked, expected) in [
        (rpc_error(200, -32001, "No."), "completed closed completed"),
        (ok(task("WORKING")), "working open"),
        (response(401, ""), "working open"),
        (response(404, "Not Found"), "working open"),
    ] {
        let mut buyer = Wired::agent(card(json!({})));
        buyer.on(
            "SendMessage",
            ok(json!({ "message": message(json!({ "taskId": "t-1" })) })),
        );
        let view = buyer.on("GetTask", asked).order();
        assert_eq!(standing(&view), expected);
        if view["spent"] != 0 {
            assert_eq!(buyer.result(), json!({ "message": message(json!({})) }));
        }
    }
}

#[test]
fn the_status_of_a_task_that_is_too_large_or_too_deep_counts() {
    let large = merge(task("COMPLETED"), json!({ "text": "x".repeat(999) }));
    let deep = format!(
        r#"{{"result":{{"artifacts":{}{},"id":"t-1","status":{{"state":3}}}}}}"#,
        "[".repeat(200),
        "]".repeat(200)
    );
    for answer in [
        cut_short(json!({ "result": large }), 500),
        response(200, deep),
    ] {
        let mut buyer = Wired::agent(card(json!({})));
        buyer.on("SendMessage", ok(json!({ "task": task("WORKING") })));
        buyer.on("GetTask", answer).order();
        assert_eq!(standing(&buyer.pass(1000)), "completed closed completed");
        assert_refused(
            buyer.run("result", json!({ "id": ID })),
            "unreachable",
            "over the limit",
        );
    }
}

#[test]
fn a_task_whose_history_is_too_large_is_read_without_it() {
    let mut buyer = Wired::agent(card(json!({})));
    buyer.on("SendMessage", ok(json!({ "task": task("WORKING") })));
    buyer.on("GetTask", failed("too_large"));
    buyer.script(|it| (it.params["historyLength"] == 0).then(|| ok(task("COMPLETED"))));
    buyer.order();
    assert_eq!(buyer.result(), json!({ "task": task("COMPLETED") }));
}

#[test]
fn a_question_is_shown_once_and_answered_once() {
    let asking = |id: &str| {
        let status = json!({ "state": "TASK_STATE_INPUT_REQUIRED", "message": message(json!({ "messageId": id })) });
        merge(task(""), json!({ "status": status }))
    };
    let mut buyer = Wired::agent(card(json!({})));
    buyer
        .on("SendMessage", ok(json!({ "task": asking("colour") })))
        .order();
    let answer = json!({ "id": ID, "message": "\"red\"" });
    buyer.once("SendMessage", failed("other"));
    assert_refused(
        buyer.run("answer", answer.clone()),
        "unreachable",
        "not heard to take",
    );

    buyer
        .on("GetTask", ok(asking("size")))
        .once("GetTask", ok(asking("colour")));
    let answered = buyer.run("answer", answer).unwrap()["answered"].take();
    let sent = buyer.requests().pop().unwrap().params["message"].take();
    assert_eq!(
        (&sent["taskId"], &sent["messageId"]),
        (&json!("t-1"), &json!("d-1-answer-2"))
    );
    let next = buyer
        .run("result", json!({ "id": ID, "answered": answered }))
        .unwrap();
    assert_says(&next["result"], "size");
}

#[test]
fn a_wait_that_the_supplier_asks_for_is_kept() {
    for retry_after in ["3", "Fri, 01 Jan 2027 00:00:03 GMT"] {
        let mut buyer = Wired::agent(card(json!({})));
        let busy = with_header(response(429, ""), "retry-after", retry_after);
        buyer.on("SendMessage", ok(json!({ "task": task("COMPLETED") })));
        buyer.once(
            "SendMessage",
            with_header(busy, "Date", "Fri, 01 Jan 2027 00:00:00 GMT"),
        );
        buyer.order();
        assert_eq!(standing(&buyer.pass(2999)), "in_doubt open");
        assert_eq!(standing(&buyer.pass(1)), "completed closed completed");
    }
}

#[test]
fn a_required_extension_must_be_named_and_the_header_is_merged() {
    let mut offer = cooperative_card("l-1");
    let extensions = offer["capabilities"]["extensions"].as_array_mut().unwrap();
    extensions.push(json!({ "uri": "urn:pay", "required": true }));
    let mut buyer = Wired::agent(offer.clone());
    assert_refused(
        buyer.delegate(json!("x"), json!({})),
        "invalid_input",
        "urn:pay",
    );
    assert!(buyer.host.rows("delegations").is_empty());

    let in_header = Wired::new().given(json!({ "headers": [["a2a-extensions", "urn:pay"]] }));
    let in_message = json!({ "parts": [{ "text": "x" }], "extensions": ["urn:pay"] });
    for (mut buyer, message) in [
        (in_header.connected_to(offer), json!("x")),
        (buyer, in_message),
    ] {
        buyer.on("SendMessage", ok(json!({ "task": task("WORKING") })));
        buyer.delegate(message, json!({})).unwrap();
        buyer.pass(0);
        let requests = buyer.requests();
        let headers: Vec<_> = requests
            .iter()
            .map(|it| it.header("A2A-Extensions"))
            .collect();
        assert_eq!(headers, [Some(&*format!("urn:pay, {URI}")); 2]);
    }
}

#[test]
fn an_envelope_from_further_up_a_chain_is_not_passed_on() {
    let mut buyer = Wired::agent(card(json!({})));
    let metadata = json!({ URI: { "delegation": "parent" }, "desk": 7 });
    let message = json!({ "parts": [{ "text": "x" }], "metadata": metadata, "extensions": [URI] });
    buyer.delegate(message, json!({ "id": null })).unwrap();
    let sent = buyer.requests().remove(0);
    assert_eq!(sent.params["message"]["metadata"], json!({ "desk": 7 }));
    assert!(!sent.action.to_string().contains(URI));
}

#[test]
fn a_lost_task_is_found_by_its_id_unless_it_is_another_buyers() {
    for offer in [card(json!({})), cooperative_card("l-1")] {
        let send = |delegator: &str| {
            let mut buyer =
                Wired::with(json!({ "delegator": delegator })).connected_to(offer.clone());
            buyer.on("SendMessage", failed("timed_out")).order();
            let history = [buyer.requests().remove(0).params["message"].take()];
            (
                buyer,
                merge(
                    task("COMPLETED"),
                    json!({ "id": delegator, "history": history }),
                ),
            )
        };
        let ((mut ann, anns), (_, bobs)) = (send("ann"), send("bob"));
        ann.on("ListTasks", ok(json!({ "tasks": [bobs] })));
        assert_eq!(standing(&ann.pass(1000)), "in_doubt open");
        ann.on("ListTasks", ok(json!({ "tasks": [bobs, anns] })));
        assert_eq!(ann.pass(10_000)["task_id"], "ann");

        // An agent that remembers message ids answers the second buyer with the first one's task.
        let mut second = Wired::agent(offer);
        let view = second
            .on("SendMessage", ok(json!({ "task": bobs })))
            .order();
        assert_eq!(
            (&view["task_id"], &view["held"]),
            (&Value::Null, &json!(10_000))
        );
    }
}

#[test]
fn not_found_is_read_in_any_spelling() {
    let detail = json!([{ "reason": "TASK_NOT_FOUND" }]);
    for answer in [
        response(200, json!({ "error": { "code": "-32001" } })),
        response(200, json!({ "error": { "code": -32000, "data": detail } })),
        response(404, json!({ "error": { "code": "TaskNotFoundError" } })),
        response(404, json!({ "detail": "Task t-1 not found" })),
        response(404, json!({ "error": "Task not found" })),
        stream(
            "event: error\ndata: {\"error\": {\"code\": -32001}}\n\n",
            false,
        ),
    ] {
        let mut buyer = speaking("1.0", "HTTP+JSON");
        buyer.on(
            &format!("POST {ENDPOINT}/message:send"),
            response(200, json!({ "task": task("WORKING") })),
        );
        buyer
            .on(&format!("GET {ENDPOINT}/tasks/t-1"), answer.clone())
            .order();
        assert_eq!(buyer.pass(0)["task"], "gone", "{answer}");
    }
}
