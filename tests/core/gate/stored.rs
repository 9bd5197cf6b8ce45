//! States that another version wrote: an older one, or a newer.

use std::fs;

use holdback::{gate, timeline};
use serde_json::{Value, json};

use crate::support::gate::{Buyer, HOLD};
use crate::support::keys::receipt;
use crate::support::readers::{seal_blob, unseal_blob};
use crate::support::{START, assert_fails, parse};

/// A record's fields, by number.
type Fields = Vec<(u32, Vec<u8>)>;

const TERMS: u32 = 2;
const AMOUNT: u32 = 10;

/// Changes a stored record, which is its length and then its fields.
fn edit_record(record: &[u8], edit: impl FnOnce(&mut Fields)) -> Vec<u8> {
    let (mut rest, mut fields) = (
        postcard::from_bytes::<&[u8]>(record).unwrap(),
        Fields::new(),
    );
    while !rest.is_empty() {
        let (field, after) = postcard::take_from_bytes(rest).unwrap();
        fields.push(field);
        rest = after;
    }
    edit(&mut fields);
    let bytes = fields
        .iter()
        .flat_map(|it| postcard::to_allocvec(it).unwrap());
    postcard::to_allocvec(&bytes.collect::<Vec<_>>()).unwrap()
}

fn edit_gate(state: &str, edit: impl FnOnce(&mut Fields)) -> String {
    let bytes = unseal_blob(state);
    seal_blob(&[&bytes[..2], &edit_record(&bytes[2..], edit)].concat())
}

fn edit_terms(state: &str, edit: impl FnOnce(&mut Fields)) -> String {
    edit_gate(state, |gate| {
        let (_, terms) = gate
            .iter_mut()
            .find(|(number, _)| *number == TERMS)
            .unwrap();
        *terms = edit_record(terms, edit);
    })
}

#[test]
fn a_field_that_may_be_ignored_is_written_back() {
    let mut buyer = Buyer::canceled(json!({}));
    let newer = (1001, b"from a newer version".to_vec());
    buyer.step.state = edit_gate(&buyer.step.state, |gate| gate.push(newer.clone()));
    buyer.present(&receipt(json!({}))).unwrap();
    assert_eq!(buyer.status(), "canceled closed compensated");
    edit_gate(&buyer.step.state, |gate| assert!(gate.contains(&newer)));
}

#[test]
fn a_field_that_must_be_understood_or_would_be_lost_is_refused() {
    let state = Buyer::working(json!({})).step.state;
    for newer in [
        edit_gate(&state, |gate| gate.push((1000, vec![1]))),
        edit_terms(&state, |terms| terms.push((1000, vec![1]))),
        edit_terms(&state, |terms| terms.push((1001, vec![1]))),
    ] {
        assert_fails(
            gate::inspect(&newer, START),
            "corrupt_state",
            "a newer version",
        );
    }
}

#[test]
fn a_state_whose_money_does_not_add_up_is_refused() {
    let mut buyer = Buyer::working(json!({}));
    buyer.see("COMPLETED");
    let with_amount = |amount: u64| {
        let state = edit_terms(&buyer.step.state, |terms| {
            terms.retain(|(number, _)| *number != AMOUNT);
            terms.push((AMOUNT, postcard::to_allocvec(&amount).unwrap()));
        });
        gate::advance(&state, START)
    };
    assert_eq!(with_amount(HOLD).unwrap().view.spent, HOLD);
    assert_fails(with_amount(HOLD - 1), "corrupt_state", "does not add up");
    assert_fails(with_amount(u64::MAX), "corrupt_state", "does not add up");
}

#[test]
fn a_state_is_under_a_kilobyte() {
    let mut buyer = Buyer::canceled(json!({ "key": "req-812", "budget": "q4" }));
    buyer.present(&receipt(json!({}))).unwrap();
    assert!(buyer.step.state.len() < 1024, "{}", buyer.step.state.len());
}

/// A state as of its last event, less what the view has gained since format 1.
fn reads(state: &str) -> (Value, Value) {
    let mut view = json!(gate::inspect(state, 0).unwrap());
    view["detail"] = parse(view["detail"].as_str().unwrap());
    for gained in ["send_limit", "basis", "budgets", "last_entry", "needs"] {
        view["detail"].as_object_mut().unwrap().remove(gained);
    }
    (view, parse(&timeline::row(state).unwrap()))
}

#[test]
fn every_gate_of_format_1_reads_as_it_did_before_and_after_it_is_written_again() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/releases/format-1/gates.jsonl"
    );
    let samples = fs::read_to_string(path).unwrap();
    assert!(!samples.is_empty());
    for sample in samples.lines().map(parse) {
        let (old, then) = (sample["state"].as_str().unwrap(), &sample["reads"]);
        assert_eq!(reads(old), (then["view"].clone(), then["timeline"].clone()));

        let later = gate::advance(old, 4_102_444_800_000).unwrap();
        let mut due: Vec<_> = later.actions.iter().map(|it| &it.kind).collect();
        due.sort();
        assert_eq!(json!(due), then["due_later"]);
        assert_eq!(json!(later.view.obligation), then["obligation_later"]);

        assert_eq!(unseal_blob(&later.state)[1], 2);
        assert_eq!(gate::inspect(&later.state, 0).unwrap(), later.view);
    }
}
