use serde_json::{Value, json};

use super::{Shop, claims, order, raised, returned, work};
use crate::support::host::assert_refused;
use crate::support::ledger::{LEASE, Supplier, intent};
use crate::support::{HOUR, SECOND, START};

#[test]
fn the_intent_and_its_arguments_are_saved_before_the_handler_runs() {
    let mut shop = Shop::started();
    let step = shop.begin("effect", order(json!({})));
    assert_eq!(step["action"]["handler"]["role"], "apply");
    assert_eq!(shop.events(), ["admitted", "effect_begun"]);

    shop.host = shop.host.beside();
    shop.work_for(LEASE - 1);
    assert!(shop.erp.calls.is_empty());
    shop.work_for(1);
    assert_eq!(shop.erp.called("undo"), [40]);
    assert_eq!(shop.erp.calls[0]["key"], step["action"]["handler"]["key"]);
    assert_eq!(shop.erp.calls[0]["result"], Value::Null);
}

#[test]
fn equal_arguments_in_any_spelling_are_the_same_call() {
    let first = r#"{"b": 40.0, "a": "\u00e9"}"#;
    let mut shop = Shop::ordered(json!({ "arguments": first }));
    let commits = shop.host.commits;
    let again = shop.run(
        "effect",
        order(json!({ "arguments": r#"{"a":"é","b":40}"# })),
    );
    assert_eq!(again.unwrap()["result"], r#""PO-7""#);
    assert_eq!((shop.erp.calls.len(), shop.host.commits), (1, commits));

    let other = order(json!({ "arguments": r#"{"a":"é","b":41}"# }));
    assert_refused(shop.run("effect", other), "invalid_input", "its own name");
    shop.compensate();
    let undo = shop.erp.calls.last().unwrap();
    assert_eq!([&undo["arguments"], &undo["result"]], [first, r#""PO-7""#]);
}

#[test]
fn the_handler_has_what_is_left_of_its_lease_and_does_not_start_without_any() {
    for (saving_took, timeout) in [(SECOND, json!(LEASE - SECOND)), (LEASE, Value::Null)] {
        let mut shop = Shop::started();
        let effect = json!({ "command": { "supplier": { "effect": order(json!({})) } } });
        let saved = shop.host.step(&effect);
        shop.host.now += saving_took;
        let step = shop.host.step(&json!({ "next": saved["next"] }));
        assert_eq!(step["action"]["handler"]["timeout"], timeout);
        assert_eq!(step["error"]["code"] == "not_applied", timeout.is_null());
    }
}

#[test]
fn only_a_definite_refusal_leaves_nothing_to_undo() {
    let not_started = json!({ "failed": { "cause": "not_started", "why": "cancelled" } });
    let timed_out = json!({ "failed": { "cause": "timed_out", "why": "TimeoutError" } });
    for (answer, code, undos) in [
        (
            json!({ "handled": { "not_applied": {} } }),
            "not_applied",
            0,
        ),
        (not_started, "not_applied", 0),
        (raised("OSError"), "callback_failed", 1),
        (timed_out, "callback_failed", 1),
        (
            json!({ "handled": { "not_yet": {} } }),
            "callback_failed",
            1,
        ),
    ] {
        let mut shop = Shop::started();
        shop.erp.scripted.push(("apply", answer));
        assert_refused(shop.run("effect", order(json!({}))), code, "order");
        shop.complete().unwrap();
        assert_eq!(shop.erp.called("undo").len(), undos, "{code}");
        assert_eq!(shop.host.now >= START + LEASE, undos == 1);
    }
}

#[test]
fn a_result_that_cannot_be_stored_is_still_a_commit() {
    let too_large = returned(json!("x".repeat(5000)));
    for (answer, code) in [
        (json!({ "handled": { "returned": {} } }), "invalid_input"),
        (too_large, "too_large"),
    ] {
        let mut shop = Shop::started();
        shop.host.config["store"]["largest_value"] = json!(8000);
        shop.erp.scripted.push(("apply", answer));
        assert_refused(shop.run("effect", order(json!({}))), code, "result");
        assert_eq!(claims(&shop.compensate())["outcome"], "compensated");
    }
}

#[test]
fn a_report_waits_out_a_store_that_is_down_and_may_be_saved_twice() {
    let mut shop = Shop::started();
    let attempt = shop.begin("effect", order(json!({})));
    let report = json!({ "next": attempt["next"], "answer": returned(json!(1)) });
    for _ in 0..2 {
        let step = shop.host.step(&report);
        assert!(step["retry_store_after"].is_u64());
        assert_eq!(step["reply"]["result"], "1");
    }
    assert_eq!(shop.events()[2..], ["external_effect_committed"]);
}

#[test]
fn a_commit_behind_the_fence_is_recorded_and_undone_and_the_caller_is_stopped() {
    let mut shop = Shop::started();
    let attempt = shop.begin("effect", order(json!({})));
    assert_eq!(shop.compensate(), json!({ "pending": true }));
    let outcome = shop.finish(&attempt, returned(json!(1)));
    assert_refused(outcome, "fenced", "will be undone");
    assert_eq!(claims(&shop.compensate())["outcome"], "compensated");
    assert!(shop.host.now < START + LEASE);
    let next = order(json!({ "name": "next" }));
    assert_refused(shop.run("effect", next), "fenced", "revoked");
}

#[test]
fn a_commit_after_its_undo_is_undone_again_and_raises_an_alarm() {
    let mut shop = Shop::started();
    let attempt = shop.begin("effect", order(json!({})));
    shop.work_for(LEASE);
    let outcome = shop.finish(&attempt, returned(json!(1)));
    assert_refused(outcome, "not_allowed", "after its lease");
    shop.run_due();
    assert_eq!(shop.erp.called("undo").len(), 2);
    assert!(shop.has_logged("error", "landed after its undo began"));
}

#[test]
fn an_intent_that_races_the_fence_is_not_saved() {
    let mut shop = Shop::started();
    let effect = json!({ "command": { "supplier": { "effect": order(json!({})) } } });
    let begun = shop.host.decide(&effect);
    shop.run("cancel", json!({ "work": work() })).unwrap();
    assert!(!shop.host.commit(&begun));
    assert_eq!(shop.host.step(&effect)["error"]["code"], "fenced");
}

#[test]
fn a_clock_that_disagrees_neither_prolongs_a_lease_nor_cuts_it_short() {
    let year = 365 * 24 * HOUR;
    let mut begun_ahead = Shop::started();
    begun_ahead.host.now += year;
    begun_ahead.begin("effect", order(json!({})));
    begun_ahead.host.now = START;
    begun_ahead.work_for(LEASE - 1);
    assert!(begun_ahead.erp.calls.is_empty());
    begun_ahead.work_for(1);
    assert_eq!(begun_ahead.erp.called("undo"), [40]);

    let mut seen_behind = Supplier::started();
    seen_behind
        .begin_intent(&intent("order", json!({})))
        .unwrap();
    seen_behind.now -= year;
    assert!(seen_behind.revoke().due().is_empty());
    seen_behind.now = START + LEASE - 1;
    assert!(seen_behind.due().is_empty());
    seen_behind.wait(1).take("undo order");
}

#[test]
fn an_undo_of_an_effect_that_never_reported_warns_the_operator() {
    let mut shop = Shop::started();
    shop.erp.scripted.push(("apply", raised("CancelledError")));
    assert_refused(
        shop.run("effect", order(json!({}))),
        "callback_failed",
        "order",
    );
    shop.compensate();
    shop.work_for(LEASE);
    assert!(shop.has_logged("warning", "never reported"));

    let mut reported = Shop::ordered(json!({}));
    reported.compensate();
    reported.work_for(LEASE);
    assert!(!reported.has_logged("warning", "never reported"));
}
