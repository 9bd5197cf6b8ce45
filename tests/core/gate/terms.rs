use holdback::gate;
use serde_json::json;

use crate::support::gate::{Buyer, HOLD, terms};
use crate::support::{BUYER, START, SUPPLIER, assert_fails};

#[test]
fn terms_that_could_not_be_kept_are_refused_with_the_cause() {
    let plain = |more| crate::support::merge(json!({ "cooperative": false }), more);
    let cases = [
        (json!({ "protocol": "smtp" }), "not one of a2a, a2a-0.3"),
        (
            json!({ "endpoint": "supplier.example" }),
            "not an http or https URL",
        ),
        (
            json!({ "endpoint": "ftp://supplier.example" }),
            "not an http or https URL",
        ),
        (
            json!({ "endpoint": "https:///agent" }),
            "not an http or https URL",
        ),
        (
            json!({ "endpoint": "https://me:secret@supplier.example" }),
            "keeps no credential",
        ),
        (json!({ "card_url": "file:///etc/card" }), "card_url"),
        (json!({ "id": " " }), "the id is empty"),
        (json!({ "supplier": "a\nb" }), "control character"),
        (json!({ "currency": "DOLLARS" }), "DOLLARS"),
        (json!({ "amount": 1_u64 << 53 }), "2^53-1"),
        (json!({ "fee_cap": HOLD + 1 }), "fee_cap"),
        (json!({ "deadline": START * 1000 }), "milliseconds"),
        (json!({ "confirm_within": u64::MAX }), "milliseconds"),
        (
            json!({ "class": " Payment", "exemption": "read_only" }),
            "cannot be read_only",
        ),
        (json!({ "fee_kap": 1 }), "unknown field `fee_kap`"),
        (json!({ "supersedes": "d-0" }), "business key"),
        (json!({ "ledger": null }), "ledger id"),
        (
            json!({ "supplier_keys": null }),
            "a key to check its receipts",
        ),
        (
            plain(json!({ "oversight_keys": { "keys": [] } })),
            "oversight key",
        ),
    ];
    for (changes, words) in cases {
        assert_fails(gate::open(&terms(changes), START), "invalid_input", words);
    }
    assert_fails(
        gate::open(&terms(json!({ "id": "x".repeat(513) })), START),
        "too_large",
        "512",
    );
}

#[test]
fn terms_at_the_edge_are_taken() {
    for changes in [
        json!({ "fee_cap": HOLD }),
        json!({ "amount": (1_u64 << 53) - 1 }),
        json!({ "amount": 0 }),
        json!({ "endpoint": "HTTP://supplier.example/a@b" }),
        json!({ "class": "payment", "exemption": "shared_coordinator" }),
        json!({ "oversight_keys": null }),
        json!({ "exemption": "read_only", "cooperative": false, "oversight_keys": null }),
        json!({ "exemption": "read_only", "supplier_keys": null }),
    ] {
        assert_eq!(Buyer::open(changes).status(), "unsent open");
    }
}

#[test]
fn an_id_is_minted_when_none_is_given() {
    let [first, second] = [(); 2].map(|()| Buyer::open(json!({ "id": null })).view().id);
    assert_eq!(first.len(), 32);
    assert_ne!(first, second);
}

#[test]
fn minted_ids_sort_by_time() {
    let open = |now| gate::open(&terms(json!({ "id": null })), now).unwrap();
    let ids: Vec<_> = (START..START + 20).map(|now| open(now).view.id).collect();
    assert!(ids.is_sorted());
}

#[test]
fn the_view_says_how_to_reach_the_peer_again() {
    let buyer = Buyer::canceled(json!({
        "tenant": "eu", "binding": "HTTP+JSON", "budget": "q4", "key": "req-1", "supersedes": "d-0",
        "card_url": "https://supplier.example/card",
    }));
    let view = buyer.view();
    assert_eq!(
        (&*view.delegator, &*view.supplier, view.opened_at),
        (BUYER, SUPPLIER, START)
    );
    let expected = json!({
        "endpoint": "https://supplier.example/agent", "binding": "HTTP+JSON", "tenant": "eu", "context": "c-1",
        "class": "errand", "cooperative": true, "card_url": "https://supplier.example/card", "budget": "q4",
        "key": "req-1", "supersedes": "d-0", "peer_state": "TASK_STATE_CANCELED",
        "undo": { "cause": "revoked", "since": START }, "budgets": ["q4"], "next_action_at": START,
    });
    assert_eq!(buyer.detail(), expected);
}
