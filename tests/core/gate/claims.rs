use holdback::error::Result;
use holdback::gate;
use serde_json::{Value, json};

use crate::support::gate::{Buyer, terms};
use crate::support::keys::{receipt, ruling};
use crate::support::{assert_fails, merge};

fn keyed() -> Value {
    json!({ "key": "req-1", "payload_digest": "chairs" })
}

fn claim(holder: Option<&Buyer>, changes: Value) -> Result<bool> {
    let terms = terms(merge(merge(keyed(), json!({ "id": "d-2" })), changes));
    gate::claim(holder.map(|buyer| buyer.step.state.as_str()), &terms)
}

#[test]
fn a_key_that_names_nothing_is_free() {
    assert_eq!(claim(None, json!({})), Ok(true));
    assert_eq!(claim(None, json!({ "key": null })), Ok(true));
    assert_fails(
        claim(None, json!({ "supersedes": "d-1" })),
        "invalid_input",
        "names no delegation",
    );
}

#[test]
fn the_same_call_returns_the_holder_whatever_became_of_it() {
    let mut holder = Buyer::canceled(keyed());
    assert_eq!(claim(Some(&holder), json!({})), Ok(false));
    holder.present(&receipt(json!({}))).unwrap();
    assert_eq!(claim(Some(&holder), json!({})), Ok(false));
}

#[test]
fn another_call_under_the_key_is_an_error() {
    let holder = Buyer::working(keyed());
    for changes in [
        json!({ "payload_digest": "tables" }),
        json!({ "amount": 1 }),
        json!({ "currency": "EUR" }),
        json!({ "supplier": "https://other.example" }),
        json!({ "supersedes": "d-0" }),
    ] {
        assert_fails(
            claim(Some(&holder), changes),
            "invalid_input",
            "already names",
        );
    }
    assert_fails(
        claim(Some(&Buyer::open(json!({}))), json!({})),
        "invalid_input",
        "already names",
    );
}

#[test]
fn a_successor_waits_for_the_undo_and_a_fee_does_not_stop_it() {
    let successor = json!({ "supersedes": "d-1", "payload_digest": "fewer chairs" });
    let mut holder = Buyer::canceled(merge(keyed(), json!({ "fee_cap": 10 })));
    assert_fails(
        claim(Some(&holder), successor.clone()),
        "compensation_unconfirmed",
        "10.00 USD is still held",
    );
    holder.present(&receipt(json!({ "fee": 10 }))).unwrap();
    assert_eq!(claim(Some(&holder), successor), Ok(true));
}

#[test]
fn superseding_again_returns_the_successor() {
    let successor = Buyer::open(merge(keyed(), json!({ "supersedes": "d-0" })));
    assert_eq!(
        claim(Some(&successor), json!({ "supersedes": "d-0" })),
        Ok(false)
    );
    assert_eq!(claim(Some(&successor), json!({})), Ok(false));
}

#[test]
fn work_that_stands_or_may_stand_is_not_ordered_again_by_accident() {
    let again = json!({ "supersedes": "d-1" });
    let anyway = json!({ "supersedes": "d-1", "accept_duplicate": true });

    let mut paid = Buyer::working(keyed());
    paid.see("COMPLETED");
    assert_fails(
        claim(Some(&paid), anyway.clone()),
        "not_allowed",
        "paid for",
    );

    let mut written_off = Buyer::canceled(keyed());
    written_off
        .present(&ruling("write_off", json!({})))
        .unwrap();
    let mut disputed = Buyer::canceled(keyed());
    disputed.present(&receipt(json!({}))).unwrap();
    disputed
        .present(&receipt(json!({ "seq": 2, "outcome": "partial" })))
        .unwrap();
    for holder in [written_off, disputed] {
        assert_fails(
            claim(Some(&holder), again.clone()),
            "not_allowed",
            "accept_duplicate",
        );
        assert_eq!(claim(Some(&holder), anyway.clone()), Ok(true));
    }
}
