use holdback::ledger;
use holdback::wit::ledger::Message;
use serde_json::json;

use crate::support::keys::SUPPLIER_KEY;
use crate::support::ledger::{LEASE, Supplier, cancel, compensate, envelope, message, work};
use crate::support::{BUYER, SECOND, START, SUPPLIER, URI, assert_fails, parse};

#[test]
fn the_cards_entry_is_optional_and_shows_only_public_keys() {
    let mut private = SUPPLIER_KEY.jwk();
    private["d"] = "secret".into();
    let options = r#"{"scopes": {"cancel": ["po:void"]}}"#;
    let entry = parse(
        &ledger::advertise(
            &Supplier::empty().home,
            SUPPLIER,
            &private.to_string(),
            options,
        )
        .unwrap(),
    );
    assert_eq!(
        (&entry["uri"], &entry["required"]),
        (&json!(URI), &json!(false))
    );
    let params = json!({ "issuer": SUPPLIER, "keys": SUPPLIER_KEY.jwks(), "ledger": "l-1", "scopes": { "cancel": ["po:void"] } });
    assert_eq!(entry["params"], params);
    assert_ne!(ledger::mint_id().unwrap(), ledger::mint_id().unwrap());
}

#[test]
fn a_message_is_filed_under_its_delegation_or_else_its_task() {
    let located = |message: Message| ledger::locate(&message).map(|it| (it.id, it.compensate));
    assert_eq!(located(work("t-1")), Ok(("d-1".into(), false)));
    assert_eq!(located(compensate()), Ok(("d-1".into(), true)));
    assert_eq!(located(cancel()), Ok(("task:t-1".into(), false)));
    assert_fails(located(message(None, None)), "invalid_input", "neither");
    for (changes, words) in [
        (json!({ "ledger": null }), "\"ledger\""),
        (json!({ "delegation": 7 }), "\"delegation\""),
        (json!({ "opened_at": "yesterday" }), "RFC 3339"),
        (json!({ "compensate": "true" }), "neither true nor false"),
    ] {
        assert_fails(
            located(message(Some(envelope(changes)), None)),
            "invalid_input",
            words,
        );
    }
}

#[test]
fn nobody_speaks_for_another_delegator() {
    let from_stranger = |message| Message {
        delegator: "https://other.example".into(),
        ..message
    };
    assert_fails(
        ledger::locate(&from_stranger(compensate())),
        "not_allowed",
        BUYER,
    );
    assert_fails(
        Supplier::started().fence(&from_stranger(cancel())),
        "not_allowed",
        "another delegator",
    );
    assert_fails(
        Supplier::started().admit(&from_stranger(cancel())),
        "not_allowed",
        "another delegator",
    );
}

#[test]
fn a_message_reaches_only_its_own_state() {
    let other_delegation = message(Some(envelope(json!({ "delegation": "d-2" }))), Some("t-1"));
    for stray in [other_delegation, message(None, Some("t-2"))] {
        assert_fails(
            Supplier::started().fence(&stray),
            "invalid_input",
            "other work",
        );
    }
    let mut tombstone = Supplier::empty();
    tombstone.revoke();
    assert_fails(
        tombstone.fence(&message(None, None)),
        "invalid_input",
        "other work",
    );
    assert_fails(
        Supplier::empty().admit(&compensate()),
        "invalid_input",
        "not work",
    );
}

#[test]
fn work_that_is_answered_at_once_has_no_task_and_its_repeat_is_replayed() {
    let call = message(Some(envelope(json!({}))), None);
    let mut supplier = Supplier::empty();
    assert_eq!(supplier.admit(&call).unwrap(), "start");
    let attempt = supplier.begin("order", json!({})).unwrap();
    supplier.report(&attempt, true);
    assert_eq!(supplier.admit(&call).unwrap(), "start");
    supplier.begin("order", json!({})).unwrap();
    assert_eq!(supplier.last().decision, "replay");
    assert_eq!(Supplier::started().admit(&call).unwrap(), "repeat");
}

#[test]
fn a_repeated_send_starts_no_second_task() {
    let mut supplier = Supplier::started();
    assert_eq!(supplier.admit(&work("t-2")).unwrap(), "repeat");
    assert_eq!(
        supplier.admit(&message(None, Some("t-1"))).unwrap(),
        "resume"
    );
    supplier.revoke();
    assert_eq!(supplier.admit(&work("t-3")).unwrap(), "repeat");
    assert_eq!(
        supplier.admit(&message(None, Some("t-1"))).unwrap(),
        "reject"
    );
    assert_eq!(supplier.view().task_id.unwrap(), "t-1");
    assert_eq!(supplier.trail.events(), ["admitted", "fenced", "rejected"]);
}

#[test]
fn compensation_before_the_send_leaves_a_tombstone() {
    let mut supplier = Supplier::empty();
    supplier.fence(&compensate()).unwrap();
    assert_eq!(supplier.answer(), json!({ "pending": true }));
    let expected = json!({
        "iss": SUPPLIER, "aud": BUYER, "sub": "d-1", "iat": START / 1000, "seq": 1, "outcome": "no_compensation_required",
        "fenced_at": START, "quiet_at": START, "effects": [],
    });
    assert_eq!(supplier.sign(), expected);
    let answer = supplier.answer();
    assert_eq!(supplier.admit(&work("t-1")).unwrap(), "reject");
    assert_eq!(supplier.answer(), answer);
    assert_fails(supplier.begin("order", json!({})), "fenced", "was revoked");
}

#[test]
fn work_without_the_extension_can_be_fenced_before_or_after_it_starts() {
    let mut supplier = Supplier::empty();
    assert_eq!(supplier.wait(SECOND).admit(&cancel()).unwrap(), "start");
    assert_eq!(supplier.view().opened_at, START + SECOND);
    assert_eq!(supplier.fence(&cancel()).unwrap(), "fenced");

    let mut early = Supplier::empty();
    early.fence(&cancel()).unwrap();
    assert_eq!(early.view().task_id.unwrap(), "t-1");
    assert_eq!(early.admit(&cancel()).unwrap(), "reject");
}

#[test]
fn the_executor_is_told_to_stop_until_it_has_been() {
    let mut supplier = Supplier::started();
    supplier.begin("order", json!({})).unwrap();
    supplier.fence(&cancel()).unwrap();
    assert_eq!(supplier.last().wake_at, Some(START));
    supplier.perform("stop", "failed");
    assert!(supplier.due().is_empty());
    supplier.wait(SECOND).perform("stop", "done");
    supplier.fence(&compensate()).unwrap();
    assert!(supplier.wait(9 * SECOND).due().is_empty());
    assert_eq!(
        supplier.trail.details("fenced"),
        [json!({ "by": "cancel" })]
    );
}

#[test]
fn completed_work_is_undone_by_compensation_and_not_by_a_cancel() {
    let mut supplier = Supplier::ordered(json!({}));
    supplier.complete().unwrap();
    assert_eq!(supplier.fence(&cancel()).unwrap(), "too_late");
    assert_eq!(
        (supplier.view().phase.as_str(), supplier.view().finished),
        ("completed", true)
    );
    assert_eq!(
        (supplier.answer(), supplier.last().wake_at),
        (json!(null), None)
    );
    supplier.fence(&compensate()).unwrap();
    assert_eq!(
        (supplier.view().phase.as_str(), supplier.view().finished),
        ("undoing", false)
    );
    assert_eq!(supplier.due(), ["undo order"]);
    assert_fails(supplier.complete(), "fenced", "may not complete");
}

#[test]
fn a_store_that_cannot_know_says_unknown() {
    let mut other_store = Supplier::empty();
    other_store.home.ledger = "l-2".into();
    let mut purged = Supplier::empty();
    purged.home.purged_through = Some(START);
    for mut supplier in [other_store, purged] {
        assert_eq!(supplier.admit(&work("t-1")).unwrap(), "reject");
        assert_eq!(supplier.admit(&work("t-2")).unwrap(), "reject");
        let expected = json!({
            "iss": SUPPLIER, "aud": BUYER, "sub": "d-1", "iat": START / 1000, "seq": 0, "outcome": "unknown", "effects": [],
        });
        assert_eq!(supplier.revoke().sign(), expected);
        assert_eq!(supplier.trail.count("astray"), 1);
    }
}

#[test]
fn a_purge_says_nothing_of_newer_work_or_of_work_still_stored() {
    let mut supplier = Supplier::empty();
    supplier.home.purged_through = Some(START - 1);
    assert_eq!(supplier.admit(&work("t-1")).unwrap(), "start");
    supplier.home.purged_through = Some(START);
    assert_eq!(supplier.revoke().sign()["seq"], 1);
}

#[test]
fn a_restored_store_undoes_nothing_until_the_delegator_asks() {
    // After the backup, the shipment may have been reported, and the work completed and paid for.
    let mut supplier = Supplier::ordered(json!({}));
    supplier.begin("ship", json!({})).unwrap();
    supplier.home.ledger = "l-2".into();
    assert!(supplier.wait(LEASE).due().is_empty());
    assert_eq!(supplier.last().wake_at, None);
    assert!(supplier.view().attention);

    assert_eq!(supplier.fence(&cancel()).unwrap(), "fenced");
    assert!(supplier.due().is_empty());

    supplier.fence(&compensate()).unwrap();
    supplier.reply("stop", "done", json!({})).unwrap();
    supplier.perform("undo ship", "done").take("undo order");
}

#[test]
fn a_restored_store_lets_a_cancel_end_the_task_of_completed_work() {
    // A delegator that holds a receipt from before the restore asks for nothing else.
    for mut supplier in [Supplier::started(), Supplier::ordered(json!({}))] {
        supplier.complete().unwrap();
        supplier.home.ledger = "l-2".into();
        assert_eq!(supplier.fence(&cancel()).unwrap(), "fenced");
        assert_eq!(supplier.view().phase, "completed");
        assert!(supplier.due().is_empty());
    }
}

#[test]
fn a_restored_store_begins_nothing_and_vouches_for_nothing() {
    let mut supplier = Supplier::ordered(json!({}));
    supplier.home.ledger = "l-2".into();
    assert!(supplier.view().fenced);
    assert_fails(supplier.begin("ship", json!({})), "fenced", "another store");
    assert!(supplier.due().is_empty());
    supplier.fence(&compensate()).unwrap();
    supplier.reply("stop", "done", json!({})).unwrap();
    assert_eq!(
        supplier.perform("undo order", "done").sign()["outcome"],
        "unknown"
    );

    let mut receipted = Supplier::started();
    receipted.revoke().sign();
    receipted.home.ledger = "l-2".into();
    assert_eq!(receipted.answer(), json!({ "pending": true }));
    assert_eq!(receipted.sign()["outcome"], "unknown");
}
