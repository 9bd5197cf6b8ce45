//! MCP over Streamable HTTP, in both revisions.

use std::cell::Cell;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::support::host::assert_refused;
use crate::support::wire::*;
use crate::support::{SUPPLIER, merge};

const CALL: &str = "tools/call";
const HANDSHAKE: [&str; 2] = ["initialize", "notifications/initialized"];

fn connect(buyer: &mut Wired, options: Value) -> Value {
    let address = merge(json!({ "url": ENDPOINT }), options);
    buyer.connect(json!({ "to": { "mcp": address } })).unwrap()
}

fn newer(tools: Value) -> Wired {
    let mut buyer = Wired::new();
    buyer.on(
        "server/discover",
        ok(json!({ "supportedVersions": ["2026-07-28"] })),
    );
    connect(
        buyer.on("tools/list", ok(json!({ "tools": tools }))),
        json!({}),
    );
    buyer.names();
    buyer
}

/// A server of the handshake's era, with no `ping`. It knows only the session of that number.
fn core(rejection: Value) -> (Wired, Rc<Cell<u32>>) {
    let (mut buyer, live) = (Wired::new(), Rc::new(Cell::new(1)));
    let tool = json!({ "name": "buy", "execution": { "taskSupport": "optional" } });
    buyer.on(
        "tools/list",
        ok(json!({ "tools": [tool, { "name": "buy_at_once" }] })),
    );
    buyer
        .on(CALL, ok(output()))
        .on(HANDSHAKE[1], response(202, ""));
    let session = live.clone();
    buyer.script(move |request| {
        let id = session.get().to_string();
        if request.name == HANDSHAKE[0] {
            let greeting = ok(json!({ "protocolVersion": "2025-06-18" }));
            return Some(with_header(greeting, "mcp-session-id", &id));
        }
        (request.header("Mcp-Session-Id") != Some(&id)).then(|| rejection.clone())
    });
    assert_eq!(connect(&mut buyer, json!({}))["protocol"], "mcp-2025-11-25");
    buyer.names();
    (buyer, live)
}

fn output() -> Value {
    json!({ "content": [{ "type": "text", "text": "PO-7" }] })
}

fn buy(buyer: &mut Wired) -> Value {
    buyer.delegate(json!({ "name": "buy" }), json!({})).unwrap()
}

fn state(status: &str) -> Value {
    json!({ "taskId": "t-1", "status": status })
}

#[test]
fn the_newer_revision_says_everything_in_each_request() {
    let nested = json!({ "properties": { "rush": { "x-mcp-header": "Rush" } } });
    let properties = json!({ "region": { "x-mcp-header": "Region" }, "how": nested, "note": { "x-mcp-header": "No: pe" } });
    let mut buyer = newer(json!([{ "name": "buy", "inputSchema": { "properties": properties } }]));
    buyer.on(CALL, ok(state("working")));
    buyer.on(
        "tasks/get",
        ok(merge(state("completed"), json!({ "result": output() }))),
    );
    let arguments =
        json!({ "region": "Süd\r\n", "how": { "rush": true }, "note": "x", "n": u64::MAX });
    buyer
        .delegate(json!({ "name": "buy", "arguments": arguments }), json!({}))
        .unwrap();
    assert_eq!(buyer.result()["output"], output());

    let [send, poll] = buyer.requests().try_into().unwrap();
    assert_eq!(send.params["arguments"], arguments);
    for (name, value) in [
        ("MCP-Protocol-Version", Some("2026-07-28")),
        ("Mcp-Method", Some(CALL)),
        ("Mcp-Name", Some("buy")),
        ("Mcp-Param-Region", Some("=?base64?U8O8ZA0K?=")),
        ("Mcp-Param-Rush", Some("true")),
        ("Mcp-Param-No: pe", None),
    ] {
        assert_eq!(send.header(name), value);
    }
    assert_eq!(poll.header("Mcp-Name"), Some("t-1"));
    let capabilities = &send.params["_meta"]["io.modelcontextprotocol/clientCapabilities"];
    assert_eq!(capabilities["elicitation"], json!({ "form": {} }));
}

#[test]
fn a_server_whose_revision_is_known_is_still_asked_whether_it_makes_tasks() {
    let mut buyer = newer(json!([{ "name": "buy" }]));
    connect(&mut buyer, json!({ "revision": "2026-07-28" }));
    assert_eq!(buyer.names(), ["server/discover", "tools/list"]);

    // A tool that is not known has the tools listed again.
    (buyer.delegate(json!({ "name": "sell" }), json!({}))).unwrap_err();
    assert_eq!(buyer.names(), ["server/discover", "tools/list"]);
}

#[test]
fn a_question_is_answered() {
    let mut buyer = newer(json!([{ "name": "buy" }]));
    let asked = json!({ "colour": { "method": "elicitation/create" } });
    buyer
        .on(CALL, ok(state("input_required")))
        .on("tasks/update", ok(json!({})));
    buyer.on(
        "tasks/get",
        ok(merge(
            state("input_required"),
            json!({ "inputRequests": asked }),
        )),
    );
    buy(&mut buyer);
    assert_eq!(buyer.result()["input_requests"], asked);
    let message = json!({ "inputResponses": { "colour": { "action": "decline" } } });
    buyer
        .run(
            "answer",
            json!({ "id": ID, "message": message.to_string() }),
        )
        .unwrap();
    let update = buyer.requests().pop().unwrap().params;
    assert_eq!(
        (&update["taskId"], &update["inputResponses"]),
        (&json!("t-1"), &message["inputResponses"])
    );
}

#[test]
fn a_tool_that_is_not_listed_even_now_holds_nothing() {
    let mut buyer = newer(json!([{ "name": "browse" }]));
    assert_refused(
        buyer.delegate(json!({ "name": "buy" }), json!({})),
        "invalid_input",
        "browse",
    );
    assert_refused(
        buyer.delegate(json!("4 desks"), json!({})),
        "invalid_input",
        "work for MCP",
    );
    assert!(buyer.host.rows("delegations").is_empty());

    buyer.on("tools/list", ok(json!({ "tools": [], "nextCursor": "2" })));
    buyer.script(|it| {
        (it.params["cursor"] == "2").then(|| ok(json!({ "tools": [{ "name": "buy" }] })))
    });
    buyer.on(CALL, ok(json!({ "structuredContent": { "po": 7 } })));
    assert_eq!(standing(&buy(&mut buyer)), "completed closed completed");
    assert_eq!(
        buyer.result()["output"],
        json!({ "structuredContent": { "po": 7 }, "content": [] })
    );
}

#[test]
fn the_core_asks_for_a_task_only_where_one_is_offered_and_fetches_its_result() {
    let (mut buyer, _) = core(response(404, ""));
    buyer
        .delegate(json!({ "name": "buy_at_once" }), json!({ "id": "d-0" }))
        .unwrap();
    buyer
        .on(CALL, ok(json!({ "task": state("completed") })))
        .on("tasks/result", ok(output()));
    buy(&mut buyer);
    let expected = json!({ "task": state("completed"), "output": output() });
    assert_eq!(
        [buyer.result(), buyer.result()],
        [expected.clone(), expected]
    );

    let [at_once, as_task, fetch] = buyer.requests().try_into().unwrap();
    assert_eq!(
        (&at_once.params["task"], &as_task.params["task"]),
        (&Value::Null, &json!({}))
    );
    assert_eq!(fetch.header("MCP-Protocol-Version"), Some("2025-06-18"));
    assert_ne!(at_once.body()["id"], as_task.body()["id"]);
}

#[test]
fn a_session_that_is_rejected_is_replaced() {
    for rejection in [
        response(404, ""),
        rpc_error(404, -32001, "Session not found"),
        rpc_error(400, -32000, "Bad Request: No valid session ID provided"),
        rpc_error(400, -32000, "Bad Request: Server not initialized"),
        response(400, "Invalid session ID"),
    ] {
        let (mut buyer, live) = core(rejection);
        live.set(2);
        assert_eq!(standing(&buy(&mut buyer)), "completed closed completed");
        assert_eq!(buyer.names(), [CALL, HANDSHAKE[0], HANDSHAKE[1], CALL]);
    }
}

#[test]
fn a_handlers_error_is_not_taken_for_a_rejected_session() {
    for error in [
        rpc_error(400, -32602, "The checkout session has expired"),
        rpc_error(404, -32601, "Method not found"),
        rpc_error(200, -32000, "No valid session"),
    ] {
        let (mut buyer, _) = core(response(404, ""));
        assert_eq!(buy(buyer.on(CALL, error))["held"], 10_000);
        assert_eq!(buyer.names(), [CALL]);
    }
}

#[test]
fn work_whose_handshake_fails_has_not_started() {
    let (mut buyer, live) = core(response(404, ""));
    live.set(2);
    let view = buy(buyer.once(HANDSHAKE[0], failed("timed_out")));
    assert_says(&view["last_error"], "handshake");
    assert_eq!(standing(&buyer.pass(60_000)), "completed closed completed");
}

#[test]
fn a_stream_that_the_server_closes_is_resumed_and_a_refusal_then_frees_nothing() {
    let resume = format!("GET {ENDPOINT}");
    for (resumed, expected) in [
        (
            stream(&stream_of(&[output()]), true),
            "completed closed completed",
        ),
        (response(401, ""), "in_doubt open"),
        (response(404, "Session not found"), "in_doubt open"),
        (failed("not_started"), "in_doubt open"),
    ] {
        let (mut buyer, _) = core(response(404, ""));
        buyer
            .on(CALL, stream("id: 1\nretry: 50\ndata: \n\n", false))
            .on(&resume, resumed);
        assert_eq!(standing(&buy(&mut buyer)), expected);
        assert_eq!(standing(&buyer.pass(30_000)), expected);
        let requests = buyer.requests();
        assert!(
            requests[1..]
                .iter()
                .all(|it| it.header("Last-Event-ID") == Some("1"))
        );
    }
}

#[test]
fn the_servers_own_messages_are_not_the_response() {
    let (mut buyer, _) = core(response(404, ""));
    let others = [
        json!({ "jsonrpc": "2.0", "method": "notifications/progress" }),
        json!({ "jsonrpc": "2.0", "id": "another's", "result": output() }),
        json!({ "jsonrpc": "2.0", "id": 9, "method": "ping" }),
    ];
    buyer.on(
        CALL,
        stream(&others.map(|it| format!("data: {it}\n\n")).concat(), true),
    );
    buyer
        .network
        .events
        .push_back(events(&[json!({ "task": state("working") })], false));
    assert_eq!(standing(&buy(&mut buyer)), "working open");
    assert_eq!(
        buyer.requests()[1].body(),
        json!({ "jsonrpc": "2.0", "id": 9, "result": {} })
    );
}

#[test]
fn open_work_is_resumed_without_asking_the_server_anything() {
    let undo = json!({ "name": "undo", "_meta": { "holdback/compensation": extension("l-1") } });
    let mut buyer = newer(json!([{ "name": "buy" }, undo]));
    assert_eq!(
        buy(buyer.on(CALL, ok(state("working"))))["supplier"],
        SUPPLIER
    );
    buyer.restart();
    buyer.names();

    connect(&mut buyer, json!({ "resume_only": true }));
    assert!(buyer.names().is_empty());
    assert_refused(
        buyer.delegate(json!({ "name": "buy" }), json!({})),
        "not_allowed",
        "only resumes",
    );
    buyer.on(
        "tasks/get",
        ok(merge(state("completed"), json!({ "result": output() }))),
    );
    assert_eq!(buyer.result()["output"], output());
}

#[test]
fn a_session_is_its_callers_and_a_task_stays_in_the_one_that_made_it() {
    let (mut buyer, live) = core(response(404, ""));
    buyer.on(CALL, ok(json!({ "task": state("working") })));
    buyer.on("tasks/get", ok(state("working")));
    buy(&mut buyer);

    live.set(2);
    let mut buyer = buyer.given(json!({ "token": "another" }));
    connect(&mut buyer, json!({ "revision": "2025-11-25" }));
    buyer.pass(1000);
    let requests = buyer.requests();
    let session_of = |name| {
        requests
            .iter()
            .find(|it| it.name == name)?
            .header("Mcp-Session-Id")
    };
    assert_eq!(
        [CALL, "tools/list", "tasks/get"].map(session_of),
        [Some("1"), Some("2"), Some("1")]
    );
}

#[test]
fn an_error_in_any_spelling_is_not_paid_for() {
    for flag in [
        json!({ "is_error": true }),
        json!({ "isError": "true" }),
        json!({ "isError": 1 }),
    ] {
        let mut buyer = newer(json!([{ "name": "buy" }]));
        let view = buy(buyer.on(CALL, ok(merge(output(), flag))));
        assert_eq!(
            (&view["task"], &view["held"]),
            (&json!("failed"), &json!(10_000))
        );
    }
}
