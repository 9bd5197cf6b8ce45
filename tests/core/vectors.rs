//! The extension's published test vectors.

use std::fs;

use holdback::ledger;
use serde_json::{Value, json};

use crate::support::gate::Buyer;
use crate::support::ledger::message;
use crate::support::parse;

fn vectors() -> Value {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/extension-vectors.json");
    parse(&fs::read_to_string(path).unwrap())
}

#[test]
fn a_delegator_makes_of_each_vector_what_the_file_says() {
    let vectors = vectors();
    for vector in vectors["evidence"].as_array().unwrap() {
        let mut buyer = Buyer::canceled(vectors["delegation"].clone());
        let seen = match buyer.present(vector["jws"].as_str().unwrap()) {
            Ok(()) => json!(buyer.view()),
            Err(error) => json!({ "error": error.code() }),
        };
        for (name, expected) in vector["expect"].as_object().unwrap() {
            assert_eq!(&seen[name], expected, "{}", vector["about"]);
        }
    }
}

#[test]
fn the_envelope_is_the_one_that_a_gate_sends() {
    let vectors = vectors();
    let send = parse(
        &Buyer::in_doubt(vectors["delegation"].clone())
            .action("send")
            .detail,
    );
    assert_eq!(
        send["message"]["metadata"][crate::support::URI],
        vectors["envelope"]
    );
    let address = ledger::locate(&message(Some(vectors["envelope"].to_string()), None));
    assert_eq!(address.unwrap().id, vectors["delegation"]["id"]);
}
