use holdback::ledger;
use holdback::wit::ledger::Intent;
use serde_json::json;

use crate::support::ledger::{LEASE, Supplier, envelope, intent, message};
use crate::support::{SECOND, START, assert_fails, parse};

fn idempotent() -> serde_json::Value {
    json!({ "idempotent": true })
}

#[test]
fn a_key_follows_from_the_delegation_the_kind_and_the_name() {
    let key = |delegation: &str, kind: &str, name: Option<&str>| {
        let mut supplier = Supplier::empty();
        supplier
            .admit(&message(
                Some(envelope(json!({ "delegation": delegation }))),
                Some("t-1"),
            ))
            .unwrap();
        supplier
            .begin_intent(&Intent {
                name: name.map(Into::into),
                ..intent(kind, json!({}))
            })
            .unwrap();
        parse(&supplier.last().actions[0].detail)["key"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let keys = [
        key("d-1", "a", None),
        key("d-2", "a", None),
        key("d-1", "b", None),
        key("d-1", "a", Some("b")),
    ];
    assert_eq!(
        keys.iter().collect::<std::collections::HashSet<_>>().len(),
        4
    );
    assert_eq!(keys[0], key("d-1", "a", None));
}

#[test]
fn an_intent_that_could_not_be_kept_is_refused() {
    let order = || intent("order", json!({}));
    let mut supplier = Supplier::ordered(json!({}));
    for (intent, words) in [
        (
            Intent {
                arguments: "[]".into(),
                ..order()
            },
            "other arguments",
        ),
        (
            Intent {
                kind: "an order".into(),
                ..order()
            },
            "letters, digits",
        ),
        (
            Intent {
                lease_ms: 0,
                ..order()
            },
            "cannot be zero",
        ),
        (
            Intent {
                name: Some(String::new()),
                ..order()
            },
            "empty",
        ),
    ] {
        assert_fails(supplier.begin_intent(&intent), "invalid_input", words);
    }
    supplier.begin("erp.order-line:v_1", json!({})).unwrap();
}

#[test]
fn a_committed_effect_is_replayed_even_after_completion() {
    let mut supplier = Supplier::ordered(json!({}));
    assert_eq!(supplier.complete().unwrap(), "complete");
    assert_eq!(supplier.complete().unwrap(), "complete");
    supplier.begin("order", json!({})).unwrap();
    assert_eq!(
        (
            &*supplier.last().decision,
            &*supplier.last().actions[0].kind
        ),
        ("replay", "replay")
    );
    assert_fails(
        supplier.begin("ship", json!({})),
        "not_allowed",
        "has completed",
    );
    assert_eq!(
        supplier.trail.events(),
        [
            "admitted",
            "effect_begun",
            "external_effect_committed",
            "completed"
        ]
    );
}

#[test]
fn an_attempt_in_doubt_is_retried_only_if_idempotent_and_not_once_its_undo_began() {
    let mut supplier = Supplier::started();
    supplier.begin("order", json!({})).unwrap();
    assert_fails(
        supplier.begin("order", json!({})),
        "not_allowed",
        "not idempotent",
    );

    let mut supplier = Supplier::started();
    supplier.begin("order", idempotent()).unwrap();
    supplier.wait(SECOND).begin("order", idempotent()).unwrap();
    assert_eq!(supplier.last().wake_at, Some(START + SECOND + LEASE));
    supplier.wait(LEASE).take("undo order");
    assert_fails(
        supplier.begin("order", idempotent()),
        "not_allowed",
        "undo has begun",
    );
}

#[test]
fn a_refusal_clears_only_its_own_attempt_and_a_commit_settles_the_effect() {
    let mut supplier = Supplier::started();
    let [first, second] = [(); 2].map(|()| supplier.begin("order", idempotent()).unwrap());
    let mut committed = supplier.clone();

    supplier.report(&second, false);
    supplier.report(&second, false);
    assert_eq!(
        (supplier.statuses(), supplier.complete().unwrap()),
        (vec!["in_doubt".into()], "not_yet".into())
    );
    supplier.report(&first, false);
    assert_eq!(
        (supplier.statuses(), supplier.complete().unwrap()),
        (vec!["absent".into()], "complete".into())
    );

    committed.report(&second, true);
    committed.report(&first, true);
    assert_eq!(committed.trail.count("external_effect_committed"), 1);
    committed.revoke().take("undo order");
}

#[test]
fn an_undo_waits_for_the_attempt_that_a_committed_retry_overtook() {
    let mut supplier = Supplier::started();
    supplier.begin("order", idempotent()).unwrap();
    let retry = supplier.wait(SECOND).begin("order", idempotent()).unwrap();
    supplier.report(&retry, true);
    assert_eq!(supplier.clone().complete().unwrap(), "complete");

    assert!(supplier.revoke().due().is_empty());
    assert!(supplier.wait(LEASE - SECOND - 1).due().is_empty());
    supplier.wait(1).take("undo order");
}

#[test]
fn many_attempts_keep_the_longest_lease_in_a_bounded_state() {
    let mut supplier = Supplier::started();
    supplier
        .begin_intent(&Intent {
            lease_ms: 10 * LEASE,
            ..intent("order", idempotent())
        })
        .unwrap();
    let tickets: Vec<_> = (0..40)
        .map(|_| supplier.begin("order", idempotent()).unwrap())
        .collect();
    assert!(supplier.last().state.len() < 700);
    for ticket in tickets {
        supplier.report(&ticket, false);
    }
    assert_eq!(supplier.last().wake_at, Some(START + 10 * LEASE));
}

#[test]
fn an_effect_that_never_reports_is_undone_before_the_task_completes() {
    let mut supplier = Supplier::ordered(json!({}));
    supplier.begin("ship", json!({})).unwrap();
    let may_land =
        |supplier: &Supplier| parse(&supplier.effects()[1].detail)["may_still_land"].clone();
    assert!(supplier.wait(LEASE - 1).due().is_empty());
    assert_eq!(
        (may_land(&supplier), supplier.view().attention),
        (json!(true), true)
    );
    let undo = supplier.wait(1).take("undo ship");
    assert_eq!(
        (may_land(&supplier), supplier.complete().unwrap()),
        (json!(false), "not_yet".into())
    );
    supplier.reply(&undo, "done", json!({})).unwrap();
    assert!(supplier.due().is_empty());
    assert_eq!(
        (supplier.view().phase.as_str(), supplier.view().finished),
        ("open", false)
    );
    assert_eq!(supplier.complete().unwrap(), "complete");
    assert_eq!(supplier.statuses(), ["committed", "undone"]);
}

#[test]
fn a_ticket_that_was_never_handed_out_is_refused() {
    let mut supplier = Supplier::started();
    let ticket = supplier.begin("order", json!({})).unwrap();
    let stem = ticket.strip_suffix('1').unwrap();
    let unknown_key = format!("attempt:hb-{}:1", "0".repeat(32));
    for (ticket, words) in [
        (format!("{stem}2"), "no attempt 2"),
        (format!("{stem}0"), "no attempt 0"),
        (unknown_key, "no effect"),
        ("sign".into(), "only an attempt"),
        ("attempt:po-1:1".into(), "not a ledger's ticket"),
    ] {
        let report = ledger::report(&supplier.last().state, &supplier.home, &ticket, true, START);
        assert_fails(report, "invalid_input", words);
    }
    assert_fails(
        supplier.reply(&ticket, "done", json!({})),
        "invalid_input",
        "takes a report",
    );
    assert_fails(
        supplier.reply("stop", "maybe", json!({})),
        "invalid_input",
        "done, not_yet",
    );
}
