//! A call that makes a task, and whose the tasks and sessions are.

use serde_json::{Value, json};

use super::gateway::*;
use crate::support::{MINUTE, merge};

fn task(status: &str) -> Value {
    let done = json!({ "structuredContent": { "id": 1, "paid": true } });
    let result = (status == "completed").then_some(done);
    json!({ "taskId": "t", "status": status, "result": result })
}

fn working() -> Gateway {
    let mut gateway = Gateway::new().proven();
    gateway.usual["plane"] = mcp(json!({ "may_make_task": true }));
    gateway.shop.task = task("working");
    gateway.expect(Fate::Orders(result(task("working"))));
    gateway
}

pub fn act(gateway: &mut Gateway, caller: &str, act: Value) -> String {
    let command = json!({ "task": { "route": route(caller), "task": "t", "act": act } });
    told(&gateway.ask(command)).to_owned()
}

fn heard(status: &str) -> Value {
    json!({ "heard": json!({ "jsonrpc": "2.0", "id": 2, "result": task(status) }).to_string() })
}

#[test]
fn its_id_collects_a_task_which_the_worker_then_follows_and_pays_for() {
    let mut gateway = working();
    let reply = gateway.call(json!({ "undo_uncollected": true }));
    assert_eq!(reply["answer"]["task"], "t");
    let repeat = gateway.wait(REPEAT_WITHIN + 1).call(json!({}));
    assert!(words(&repeat["refused"]).contains("its task \"t\" is still running"));
    assert_eq!(gateway.money(), [1000, 0]);

    gateway.shop.task = task("completed");
    assert_eq!(gateway.wait(MINUTE).money(), [0, 1000]);
    assert_eq!(gateway.order(), "repeat");
}

#[test]
fn a_task_whose_id_nobody_collects_is_cancelled_if_the_recipe_says_so() {
    let mut gateway = working();
    gateway.call_and_leave(json!({ "undo_uncollected": true }));
    let requests = &gateway.wait(REPEAT_WITHIN).shop.requests;
    assert!(requests.iter().any(|it| it["method"] == "tasks/cancel"));
    gateway.shop.task = task("cancelled");
    assert_eq!(gateway.wait(LONG).hold()["reason"], "compensated");
}

#[test]
fn a_cancel_owes_an_undo_at_once_and_the_result_is_not_handed_out_after_it() {
    let mut gateway = working();
    gateway.order();
    assert_eq!(act(&mut gateway, "ada", json!("cancel")), "allowed");
    assert_eq!(gateway.hold()["undo"]["cause"], "revoked");
    assert_eq!(act(&mut gateway, "ada", heard("working")), "allowed");
    assert_eq!(act(&mut gateway, "ada", heard("completed")), "undoing");
    let bare = json!({ "jsonrpc": "2.0", "id": 3, "result": { "content": [] } });
    assert_eq!(
        act(&mut gateway, "ada", json!({ "heard": bare.to_string() })),
        "undoing"
    );
    gateway.wait(LONG);
    assert_eq!((gateway.standing(), gateway.money()), (0, [0, 0]));
}

#[test]
fn progress_costs_no_commit_and_a_cancel_after_the_payment_changes_nothing() {
    let mut gateway = working();
    gateway.order();
    let before = gateway.host.commits;
    act(&mut gateway, "ada", json!("read"));
    act(&mut gateway, "ada", heard("working"));
    assert_eq!(gateway.host.commits, before);

    assert_eq!(act(&mut gateway, "ada", heard("completed")), "allowed");
    assert_eq!(gateway.wait(0).money(), [0, 1000]);
    assert_eq!(act(&mut gateway, "ada", json!("cancel")), "allowed");
    assert_eq!(gateway.wait(LONG).standing(), 1);
}

#[test]
fn a_task_takes_an_answer_only_while_it_asks_for_one() {
    let mut gateway = working();
    gateway.order();
    assert_eq!(act(&mut gateway, "ada", json!("answer")), "invalid");
    act(&mut gateway, "ada", heard("input_required"));
    assert_eq!(act(&mut gateway, "ada", json!("answer")), "allowed");
    act(&mut gateway, "ada", json!("cancel"));
    assert_eq!(act(&mut gateway, "ada", json!("answer")), "undoing");
    assert_eq!(gateway.holds().len(), 1);
}

#[test]
fn a_task_is_asked_about_in_the_session_that_made_it() {
    let mut gateway = working();
    let plane = json!({ "revision": "2025-11-25", "session": "s-1", "may_make_task": true });
    gateway.call(json!({ "plane": mcp(plane) }));
    let poll = &gateway.wait(0).shop.requests[0];
    assert_eq!(poll["method"], "tasks/get");
    assert!(
        poll["headers"]
            .to_string()
            .contains(r#"["Mcp-Session-Id","s-1"]"#)
    );
}

#[test]
fn no_caller_reaches_anothers_task_or_session() {
    let mut gateway = working();
    gateway.order();
    for deed in [
        json!("read"),
        json!("cancel"),
        json!("answer"),
        heard("failed"),
    ] {
        assert_eq!(act(&mut gateway, "bo", deed), "not_found");
    }
    assert_eq!(gateway.hold().get("undo"), None);
    let elsewhere = merge(route("ada"), json!({ "upstream": "other" }));
    let reply =
        gateway.ask(json!({ "task": { "route": elsewhere, "task": "t", "act": "cancel" } }));
    assert_eq!(told(&reply), "unguarded");

    for (caller, name, reply) in [
        ("bo", "session:s", "allowed"),
        ("bo", "session:s", "allowed"),
        ("ada", "session:s", "not_found"),
        ("bo", "task:t", "not_found"),
    ] {
        let claim = json!({ "claim": { "route": route(caller), "name": name } });
        assert_eq!(told(&gateway.ask(claim)), reply);
    }
    gateway.restart();
    for (caller, owned) in [("ada", [true, false, false]), ("bo", [false, true, false])] {
        let names = ["task:t", "session:s", "session:nobodys"];
        let reply = gateway.ask(json!({ "owns": { "route": route(caller), "names": names } }));
        assert_eq!(reply["owned"]["owned"], json!(owned));
    }
}

#[test]
fn an_order_that_is_found_gives_a_task_that_was_never_seen_no_lease() {
    let mut gateway = Gateway::new().proven();
    gateway.usual["plane"] = mcp(json!({ "may_make_task": true }));
    (gateway.expect(Fate::Lost)).call_and_leave(json!({ "undo_uncollected": true }));
    assert_eq!(gateway.wait(2 * LONG).money(), [1000, 0]);
    assert_eq!(
        (gateway.standing(), &gateway.hold()["escalation"]),
        (0, &json!("no_lease"))
    );
}

#[test]
fn a_repeats_error_gives_a_task_that_was_never_seen_no_lease() {
    let mut gateway = Gateway::with(json!({ "key_lasts": LONG })).proven();
    gateway.usual["plane"] = mcp(json!({ "may_make_task": true }));
    gateway.shop.task = json!({ "content": [], "isError": true });
    (gateway.expect(Fate::Answers(failed("other")))).call_and_leave(json!({}));
    assert_eq!(gateway.wait(2 * LONG).hold()["task"], "failed");
    assert_eq!(gateway.money(), [1000, 0]);
}
