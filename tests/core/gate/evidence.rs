use holdback::gate;
use holdback::wit::gate::Ruling;
use serde_json::{Value, json};

use crate::support::gate::{Buyer, HOLD};
use crate::support::keys::{
    NEXT_KEY, OVERSIGHT_KEY, SUPPLIER_KEY, Signer, receipt, ruling, segment,
};
use crate::support::{BUYER, HOUR, START, SUPPLIER, URI, a2a, assert_fails};

fn card(issuer: &str, keys: Value) -> Value {
    let params = json!({ "issuer": issuer, "keys": keys, "ledger": "l-1" });
    json!({ "capabilities": { "extensions": [{ "uri": URI, "params": params }] } })
}

/// Has been sent a receipt under a key that it does not know.
fn after_rotation(terms: Value) -> Buyer {
    let mut buyer = Buyer::canceled(terms);
    buyer.due();
    buyer.result(
        "compensate",
        a2a::message(json!({ "receipt": NEXT_KEY.receipt(json!({})) })),
    );
    assert!(buyer.view().last_error.unwrap().contains("supplier-2"));
    buyer
}

fn from_card() -> Value {
    json!({ "card_url": "https://supplier.example/card" })
}

#[test]
fn a_receipt_beside_a_completion_is_applied_first() {
    let mut buyer = Buyer::working(json!({}));
    buyer.result(
        "poll",
        a2a::task_with("COMPLETED", json!({ "receipt": receipt(json!({})) })),
    );
    assert_eq!(buyer.status(), "completed closed compensated");
}

#[test]
fn a_receipt_for_work_that_was_never_sent_names_no_task() {
    assert_fails(
        Buyer::open(json!({})).present(&receipt(json!({}))),
        "evidence_refused",
        "nothing was sent",
    );
    assert_fails(
        Buyer::in_doubt(json!({})).present(&receipt(json!({ "task": ".." }))),
        "evidence_refused",
        "task id",
    );
}

#[test]
fn a_stale_receipt_about_another_task_is_still_refused() {
    let mut buyer = Buyer::canceled(json!({}));
    buyer
        .present(&receipt(json!({ "outcome": "partial" })))
        .unwrap();
    assert_fails(
        buyer.present(&receipt(json!({ "task": "t-2" }))),
        "evidence_refused",
        "another task",
    );
}

#[test]
fn keys_from_a_card_are_refreshed_on_an_unknown_kid() {
    let mut buyer = after_rotation(from_card());
    assert_eq!(buyer.due(), ["fetch_keys"]);
    let request = buyer.action("fetch_keys").request.clone().unwrap();
    assert_eq!(
        (&*request.method, &*request.url, &*request.credential),
        ("GET", "https://supplier.example/card", "none")
    );
    buyer.reply("fetch_keys", 200, card(SUPPLIER, NEXT_KEY.jwks()));
    assert_eq!(
        buyer.trail.details("rekeyed"),
        [json!({ "supplier": ["supplier-2"], "from": "card" })]
    );
    assert_eq!(buyer.due(), ["compensate"]);
    buyer.result(
        "compensate",
        a2a::message(json!({ "receipt": NEXT_KEY.receipt(json!({})) })),
    );
    assert_eq!(buyer.status(), "canceled closed compensated");
}

#[test]
fn pinned_keys_are_never_refreshed() {
    let mut rekeyed = after_rotation(from_card());
    rekeyed
        .rekey(json!({ "supplier_keys": SUPPLIER_KEY.jwks() }))
        .unwrap();
    rekeyed.result(
        "compensate",
        a2a::message(json!({ "receipt": NEXT_KEY.receipt(json!({})) })),
    );
    let mut known_kid = Buyer::canceled(from_card());
    known_kid.result(
        "compensate",
        a2a::message(json!({ "receipt": receipt(json!({ "sub": "d-2" })) })),
    );

    for mut buyer in [after_rotation(json!({})), rekeyed, known_kid] {
        assert_eq!(buyer.wait(HOUR).due(), ["compensate"]);
        buyer.reply("fetch_keys", 200, card(SUPPLIER, NEXT_KEY.jwks()));
        assert_fails(
            buyer.present(&NEXT_KEY.receipt(json!({}))),
            "evidence_refused",
            "no key",
        );
    }

    let mut distrusted = after_rotation(from_card());
    distrusted.revoke_identity();
    assert!(distrusted.wait(HOUR).due().is_empty());
}

#[test]
fn a_card_that_gives_no_keys_is_asked_again_and_an_unchanged_one_is_not() {
    for (status, body, words) in [
        (
            200,
            card("https://other.example", NEXT_KEY.jwks()),
            "no keys for this supplier",
        ),
        (
            200,
            card(SUPPLIER, json!({ "keys": [] })),
            "no keys for this supplier",
        ),
        (404, card(SUPPLIER, NEXT_KEY.jwks()), "HTTP 404"),
    ] {
        let mut buyer = after_rotation(from_card());
        buyer.reply("fetch_keys", status, body);
        assert!(buyer.view().last_error.unwrap().ends_with(words));
        assert_eq!(buyer.wait(HOUR).due(), ["compensate", "fetch_keys"]);
    }
    let mut buyer = after_rotation(from_card());
    buyer.reply("fetch_keys", 200, card(SUPPLIER, SUPPLIER_KEY.jwks()));
    assert!(buyer.due().is_empty());
}

#[test]
fn rekey_leaves_a_way_to_close() {
    let mut buyer = Buyer::canceled(json!({ "cooperative": false }));
    assert_fails(buyer.rekey(json!({})), "invalid_input", "or both");
    assert_fails(
        buyer.rekey(json!({ "oversight_keys": { "keys": [] } })),
        "invalid_input",
        "oversight key",
    );
    buyer
        .rekey(json!({ "oversight_keys": NEXT_KEY.jwks() }))
        .unwrap();
    assert_fails(
        buyer.present(&ruling("undone", json!({}))),
        "evidence_refused",
        "no key",
    );
}

#[test]
fn a_ruling_needs_something_to_rule_on() {
    let write_off = ruling("write_off", json!({}));
    assert_fails(
        Buyer::in_doubt(json!({})).present(&write_off),
        "not_allowed",
        "nothing to rule on",
    );
    assert_fails(
        Buyer::working(json!({}))
            .wait(25 * HOUR)
            .present(&write_off),
        "not_allowed",
        "still be running",
    );

    let mut escalated = Buyer::in_doubt(json!({ "cooperative": false }));
    escalated
        .wait(HOUR)
        .present(&ruling("keep", json!({ "amount": 300 })))
        .unwrap();
    assert_eq!(escalated.money(), [300, 0, 700]);
    assert_fails(escalated.revoke(), "not_allowed", "paid for");

    let mut exempt = Buyer::in_doubt(json!({ "exemption": "shared_coordinator" }));
    exempt
        .wait(HOUR)
        .present(&ruling("undone", json!({ "amount": HOLD })))
        .unwrap();
    assert_eq!(exempt.money(), [0, 0, HOLD]);
}

#[test]
fn later_evidence_moves_no_money_and_may_dispute() {
    let closed_by = |jws: String| {
        let mut buyer = Buyer::canceled(json!({ "cooperative": false, "fee_cap": 10 }));
        buyer.present(&jws).unwrap();
        buyer
    };
    let undone = closed_by(receipt(json!({ "fee": 10 })));
    let ruled_undone = closed_by(ruling("undone", json!({})));
    let written_off = closed_by(ruling("write_off", json!({})));
    let kept_free = closed_by(ruling("keep", json!({ "amount": 0 })));
    let later =
        |outcome: &str, fee: u64| receipt(json!({ "seq": 2, "outcome": outcome, "fee": fee }));

    let cases = [
        (&undone, later("compensated", 10), false),
        (&undone, later("compensated", 0), true),
        (&undone, later("partial", 10), true),
        (&undone, later("unknown", 10), true),
        (&ruled_undone, later("compensated", 0), false),
        (&ruled_undone, later("unknown", 0), false),
        (&ruled_undone, ruling("undone", json!({})), false),
        (&ruled_undone, ruling("keep", json!({})), true),
        (&written_off, later("partial", 0), false),
        (&written_off, later("compensated", 0), true),
        (&kept_free, later("compensated", 0), true),
    ];
    for (index, (closed, jws, disputed)) in cases.into_iter().enumerate() {
        let mut buyer = closed.clone();
        buyer.present(&jws).unwrap();
        assert_eq!(
            (buyer.view().disputed, buyer.money()),
            (disputed, closed.money()),
            "case {index}"
        );
        assert_eq!(buyer.trail.count("disputed"), usize::from(disputed));
    }
}

#[test]
fn a_drafted_ruling_can_be_signed_and_presented() {
    let mut buyer = Buyer::canceled(json!({}));
    let draft = |verdict: &str, amount, reason: &str, signer: Signer| {
        let ruling = Ruling {
            by: "job".into(),
            verdict: verdict.into(),
            amount,
            reason: reason.into(),
        };
        gate::draft_ruling(&buyer.step.state, &ruling, &signer.jwk().to_string(), START)
    };
    assert_fails(
        draft("write_off", None, "Lost.", SUPPLIER_KEY),
        "evidence_refused",
        "oversight keys",
    );
    assert_fails(
        draft("write_off", None, " ", OVERSIGHT_KEY),
        "invalid_input",
        "reason",
    );
    assert_fails(
        draft("forgive", None, "Lost.", OVERSIGHT_KEY),
        "invalid_input",
        "verdict",
    );
    assert_fails(
        draft("undone", Some(1), "Lost.", OVERSIGHT_KEY),
        "invalid_input",
        "whole hold",
    );
    assert_fails(
        draft("keep", Some(HOLD + 1), "Lost.", OVERSIGHT_KEY),
        "invalid_input",
        "more than the hold",
    );
    draft("undone", None, "Seen.", OVERSIGHT_KEY).unwrap();

    let input = draft("write_off", Some(40), "Lost.", OVERSIGHT_KEY).unwrap();
    let claims = json!({
        "iss": "job", "aud": BUYER, "sub": "d-1", "iat": START / 1000, "verdict": "write_off", "amount": 40, "reason": "Lost.",
    });
    assert_eq!(segment(&input, 1), claims);
    buyer.present(&OVERSIGHT_KEY.seal(&input)).unwrap();
    assert_eq!(buyer.money(), [0, 40, 960]);
    assert_eq!(buyer.trail.details("ruling_accepted")[0]["by"], "job");
}
