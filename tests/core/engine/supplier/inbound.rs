use serde_json::{Value, json};

use super::{Shop, claims, inner, order, work};
use crate::support::host::assert_refused;
use crate::support::keys::{NEXT_KEY, SUPPLIER_KEY};
use crate::support::{BUYER, SECOND, START, URI};

const RIVAL: &str = "https://rival.example";

impl Shop {
    fn receive(&mut self, caller: Option<&str>, request: Value) -> Value {
        let receive = json!({ "caller": caller, "request": request });
        self.run("receive", receive).unwrap()
    }

    fn refusal(&mut self, caller: Option<&str>, request: Value) -> Value {
        self.receive(caller, request)["refuse"]["kind"].clone()
    }
}

#[test]
fn the_card_shows_the_same_store_and_every_key() {
    let mut shop = Shop::new(json!({ "retired_keys": NEXT_KEY.jwks().to_string() }));
    let scopes = json!({ "cancel": ["orders"] });
    let entry = shop.run("advertise", json!({ "scopes": scopes })).unwrap();
    let params = inner(&entry["entry"])["params"].clone();
    assert_eq!(
        [&params["ledger"], &params["scopes"]],
        [&shop.ledger, &scopes]
    );
    let keys = json!([SUPPLIER_KEY.jwk(), NEXT_KEY.jwk()]);
    assert_eq!(params["keys"]["keys"], keys);
}

#[test]
fn a_stranger_is_forbidden_whatever_it_asks_and_so_is_a_caller_who_names_another() {
    let mut shop = Shop::ordered(json!({}));
    let commits = shop.host.commits;
    let (send, undo) = (json!({}), json!({ "compensate": true }));
    let with_envelopes = [
        json!({ "message": { "envelope": shop.envelope(send.clone()) } }),
        json!({ "message": { "envelope": shop.envelope(undo.clone()) } }),
        json!({ "tool_call": { "envelope": shop.envelope(send), "tool": "guarded" } }),
        json!({ "tool_call": { "envelope": shop.envelope(undo), "tool": "compensation" } }),
    ];
    for request in with_envelopes {
        for caller in [None, Some(""), Some(RIVAL)] {
            assert_eq!(shop.refusal(caller, request.clone()), "forbidden");
        }
    }
    for kind in ["message", "update", "cancel"] {
        let request = json!({ kind: { "task_id": "t-1" } });
        assert_eq!(shop.refusal(None, request.clone()), "forbidden");
        assert_eq!(shop.refusal(Some(RIVAL), request), "task_not_found");
    }
    assert_eq!(shop.refusal(None, json!({ "message": {} })), "forbidden");
    assert_refused(
        shop.run("identify", json!({})),
        "not_allowed",
        "authenticate",
    );
    assert_eq!(shop.host.commits, commits);
    assert!(shop.has_logged("warning", "turned away"));
}

#[test]
fn trust_message_believes_only_a_caller_who_would_be_refused() {
    let mut shop = Shop::new(json!({ "trust_message": true }));
    let send = json!({ "message": { "envelope": shop.envelope(json!({})) } });
    assert_eq!(shop.receive(None, send.clone())["work"]["delegator"], BUYER);
    assert_eq!(shop.refusal(Some(RIVAL), send), "forbidden");
    let bare = shop.receive(None, json!({ "message": {} }));
    assert_eq!(bare["work"]["delegator"], "anonymous");
    shop.admit("t-1");
    let cancel = shop.receive(None, json!({ "cancel": { "task_id": "t-1" } }));
    assert_eq!(cancel["fenced"]["work"], work());
}

#[test]
fn a_message_that_names_a_task_is_its_answer_and_never_new_work() {
    let mut shop = Shop::started();
    let other = shop.envelope(json!({ "delegation": "d-2" }));
    let answer = json!({ "message": { "task_id": "t-1", "envelope": other } });
    let taken = shop.receive(Some(BUYER), answer)["work"].clone();
    assert_eq!([&taken["envelope"], &taken["call_id"]], [&Value::Null; 2]);
    let admitted = shop.run("admit", json!({ "delegator": BUYER, "task_id": "t-1" }));
    assert_eq!(admitted.unwrap()["work"], work());

    for task_id in ["purged", "nul\0"] {
        let lost = json!({ "message": { "task_id": task_id } });
        assert_eq!(shop.refusal(Some(BUYER), lost), "task_not_found");
    }
    let undo = shop.envelope(json!({ "compensate": true }));
    let misplaced = json!({ "message": { "task_id": "t-1", "envelope": undo } });
    assert_eq!(shop.refusal(Some(BUYER), misplaced), "invalid");
}

#[test]
fn one_task_belongs_to_one_delegation() {
    let mut shop = Shop::started();
    let other = shop.envelope(json!({ "delegation": "d-2" }));
    let taken = json!({ "delegator": BUYER, "envelope": other, "task_id": "t-1" });
    assert_refused(shop.run("admit", taken), "not_allowed", "other work");
    let stolen = json!({ "delegator": RIVAL, "task_id": "t-1" });
    assert_refused(
        shop.run("admit", stolen),
        "not_allowed",
        "another delegator",
    );
}

#[test]
fn a_repeat_whose_first_task_is_lost_is_never_told_that_it_completed() {
    let mut shop = Shop::ordered(json!({}));
    shop.complete().unwrap();
    let repeat = shop.admit("t-2");
    assert_eq!([&repeat["decision"], &repeat["task_id"]], ["repeat", "t-1"]);
    assert_eq!(repeat["if_missing"]["state"], "submitted");

    let mut shop = Shop::started();
    let answer = shop.compensate();
    let repeat = shop.admit("t-2");
    assert_eq!(repeat["if_missing"]["state"], "canceled");
    assert_eq!(inner(&repeat["answer"]), answer);
}

#[test]
fn compensation_is_answered_with_a_whole_message_and_work_after_it_is_rejected() {
    let mut shop = Shop::new(json!({}));
    let undo = shop.envelope(json!({ "compensate": true }));
    let request = json!({ "message": { "envelope": undo, "task_id": "", "context_id": "c-1" } });
    let told = shop.receive(Some(BUYER), request)["answer"].clone();
    let (answer, message) = (inner(&told["answer"]), inner(&told["message"]));
    assert_eq!(claims(&answer)["outcome"], "no_compensation_required");
    assert_eq!(
        [&message["contextId"], &message["role"]],
        ["c-1", "ROLE_AGENT"]
    );
    assert_eq!(message["metadata"][URI], answer);

    let late = shop.admit("t-1");
    assert_eq!(late["decision"], "reject");
    assert_eq!(inner(&late["answer"]), answer);
    for _ in 0..100 {
        shop.admit("t-1");
    }
    assert!(shop.events().len() < 15, "{:?}", shop.events());
}

#[test]
fn compensation_that_refers_to_another_delegations_task_gets_no_receipt() {
    let mut shop = Shop::ordered(json!({}));
    let replayed = shop.envelope(json!({ "delegation": "d-2", "compensate": true }));
    let request = json!({ "message": { "envelope": replayed, "reference_task_ids": ["t-1"] } });
    assert_eq!(shop.refusal(Some(BUYER), request), "invalid");
    assert_eq!(
        (shop.host.rows("ledgers").len(), shop.erp.orders.len()),
        (1, 1)
    );
}

#[test]
fn a_cancel_fences_running_work_and_not_completed_work() {
    let cancel = |task_id| json!({ "cancel": { "task_id": task_id } });
    let read = |state| json!({ "read": { "task_id": "t-1", "state": state } });
    let mut shop = Shop::ordered(json!({}));
    assert_eq!(
        shop.receive(Some(BUYER), cancel("old")),
        json!({ "pass": {} })
    );
    assert_eq!(shop.receive(None, read("failed")), json!({ "pass": {} }));
    let fenced = shop.receive(Some(BUYER), cancel("t-1"));
    let answer = shop.run("answer", fenced["fenced"].clone()).unwrap()["answer"].clone();
    assert_eq!(claims(&inner(&answer))["outcome"], "compensated");
    assert_eq!(
        shop.receive(None, read("canceled"))["answer"]["answer"],
        answer
    );

    let mut shop = Shop::ordered(json!({}));
    shop.complete().unwrap();
    assert_eq!(shop.refusal(Some(BUYER), cancel("t-1")), "not_cancelable");
    assert_eq!(shop.erp.orders.len(), 1);
}

#[test]
fn delegated_work_reaches_only_a_guarded_tool() {
    let mut shop = Shop::new(json!({}));
    let (send, undo) = (json!({}), json!({ "compensate": true }));
    let (send, undo) = (json!(shop.envelope(send)), json!(shop.envelope(undo)));
    for (tool, envelope, expected) in [
        ("unguarded", &Value::Null, "pass"),
        ("unguarded", &send, "refuse"),
        ("unguarded", &json!("7"), "refuse"),
        ("guarded", &Value::Null, "work"),
        ("guarded", &send, "work"),
        ("guarded", &undo, "refuse"),
        ("guarded", &json!("7"), "refuse"),
        ("compensation", &Value::Null, "refuse"),
        ("compensation", &send, "refuse"),
        ("compensation", &undo, "answer"),
    ] {
        let call = json!({ "tool_call": { "tool": tool, "envelope": envelope } });
        let told = shop.receive(Some(BUYER), call);
        assert!(told.get(expected).is_some(), "{tool} {envelope}: {told}");
        assert_ne!(told["refuse"]["kind"], "forbidden");
    }
}

#[test]
fn a_call_that_makes_no_task_can_be_given_up_and_its_receipt_names_none() {
    let mut shop = Shop::new(json!({}));
    let call = json!({ "tool_call": { "tool": "guarded", "envelope": shop.envelope(json!({})) } });
    let taken = shop.receive(Some(BUYER), call)["work"].clone();
    let admit =
        json!({ "delegator": BUYER, "envelope": taken["envelope"], "task_id": taken["call_id"] });
    shop.run("admit", admit).unwrap();
    shop.run("effect", order(json!({}))).unwrap();
    shop.run("cancel", json!({ "work": work() })).unwrap();
    shop.run_due();
    assert!(shop.erp.orders.is_empty());
    assert_eq!(claims(&shop.compensate()).get("task"), None);
}

#[test]
fn a_task_is_waited_for_only_on_request_and_not_for_ever() {
    let mut shop = Shop::started();
    let mut found = |task_id| shop.run("work_of", json!({ "task_id": task_id })).unwrap();
    assert_eq!(found("t-1")["found"]["work"], work());
    assert_eq!(found("t-2")["found"], Value::Null);
    let awaited = shop.run("work_of", json!({ "task_id": "t-2", "awaited": true }));
    assert_refused(awaited, "not_found", "never admitted");
    assert_eq!(shop.host.now, START + 30 * SECOND);
}

#[test]
fn the_fence_is_seen_from_another_replica() {
    let mut shop = Shop::started();
    let mut replica = shop.host.beside();
    let watch = json!({ "command": { "supplier": { "watch_fence": { "work": work() } } } });
    let asleep = replica.step(&watch);
    assert!(asleep["reply"].is_null() && asleep["retry_store_after"].is_u64());
    shop.run("cancel", json!({ "work": work() })).unwrap();
    let woken = json!({ "next": asleep["next"], "answer": { "woke": { "slept": 1 } } });
    assert_eq!(replica.step(&woken)["reply"], json!({ "fenced": true }));
}

#[test]
fn the_stores_identity_is_read_only_once_work_is_known_to_be_new() {
    let shop = Shop::new(json!({}));
    let admit = json!({ "delegator": BUYER, "envelope": shop.envelope(json!({})) });
    let input = json!({ "command": { "supplier": { "admit": admit } }, "now": START });
    let request = json!({ "config": shop.host.config, "input": input });
    let first_reads =
        crate::support::parse(&holdback::run_engine(request.to_string()))["reads"].to_string();
    // Read together, the identity could be from before a purge and the row from after it.
    assert!(first_reads.contains("ledgers") && !first_reads.contains("identity"));
}
