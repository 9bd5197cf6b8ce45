//! No input makes the core panic, and no damage to a state goes unseen.

use holdback::{gate, ledger};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::gate::Buyer;
use crate::support::ledger::Supplier;
use crate::support::readers::{READERS, seal_blob, unseal_blob};
use crate::support::{HOUR, START, assert_fails};

/// At least this many for each reader, and five for each of its seeds.
const CASES: u32 = 150;
/// Each case of these runs several commands, so they get only the five.
const SLOW: [&str; 3] = ["step", "relay", "approval"];

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        select(vec![
            json!(null),
            json!(true),
            json!(-1),
            json!(1e300),
            json!(u64::MAX),
            json!("")
        ]),
        any::<u8>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        let names = select(vec!["id", "status", "task", "error", "keys", "schemes"]);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((names, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// Follows `path` into `value` as far as it goes, and puts `graft` there.
fn graft_at(value: &mut Value, path: &[Index], graft: Value) {
    let mut children: Vec<_> = match value {
        Value::Object(members) => members.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    match path.split_first() {
        Some((step, rest)) if !children.is_empty() => graft_at(
            children.swap_remove(step.index(children.len())),
            rest,
            graft,
        ),
        _ => *value = graft,
    }
}

/// Good input with one value replaced, if it is JSON, and then a few bytes.
fn spoiled(seeds: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let edits = prop_oneof![
        Just(Vec::new()),
        prop::collection::vec(any::<(Index, u8)>(), 1..4)
    ];
    let path = prop::collection::vec(any::<Index>(), 1..11);
    (select(seeds), path, any_json(), edits).prop_map(|(mut bytes, path, graft, edits)| {
        if let Ok(mut value) = serde_json::from_slice(&bytes) {
            graft_at(&mut value, &path, graft);
            bytes = value.to_string().into();
        }
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes
    })
}

#[test]
fn spoiled_input_never_panics_a_reader() {
    for reader in READERS {
        let seeds = (reader.seeds)();
        let least = if SLOW.contains(&reader.name) {
            0
        } else {
            CASES
        };
        let config = Config {
            cases: least.max(5 * seeds.len() as u32),
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&spoiled(seeds), |input| {
            (reader.feed)(&input);
            Ok(())
        });
        assert!(outcome.is_ok(), "{}: {outcome:?}", reader.name);
    }
}

#[test]
fn any_flipped_or_missing_byte_of_a_state_is_corrupt_state() {
    let check = |blob: &str, read: &dyn Fn(&str) -> holdback::error::Result<()>| {
        read(blob).unwrap();
        for at in 0..blob.len() {
            let (before, after) = (&blob[..at], &blob[at + 1..]);
            let flipped = (0..8).map(|bit| {
                format!(
                    "{before}{}{after}",
                    char::from(blob.as_bytes()[at] ^ (1 << bit))
                )
            });
            for damaged in flipped.chain([format!("{before}{after}"), before.to_owned()]) {
                assert_fails(read(&damaged), "corrupt_state", "damaged");
            }
        }
    };
    check(&Buyer::canceled(json!({})).step.state, &|blob| {
        gate::inspect(blob, START).map(drop)
    });
    check(&Supplier::ordered(json!({})).last().state, &|blob| {
        ledger::effects(blob, START).map(drop)
    });
}

#[test]
fn a_state_that_is_not_ours_to_read_says_why() {
    let blob = Buyer::open(json!({})).step.state;
    assert_fails(
        ledger::effects(&blob, START),
        "invalid_input",
        "a gate's state, not a ledger's",
    );

    let mut newer = unseal_blob(&blob);
    newer[1] += 1;
    assert_fails(
        gate::inspect(&seal_blob(&newer), START),
        "corrupt_state",
        "a newer version of Holdback",
    );
    let longer = [unseal_blob(&blob), vec![0]].concat();
    assert_fails(
        gate::inspect(&seal_blob(&longer), START),
        "corrupt_state",
        "does not fit",
    );
}

/// Only counters grow, by a byte for each factor of 128.
#[test]
fn retries_do_not_grow_a_state() {
    let mut state = Buyer::canceled(json!({})).step.state;
    let lengths: Vec<_> = (1..=2000)
        .map(|hours| {
            state = gate::advance(&state, START + hours * HOUR).unwrap().state;
            state.len()
        })
        .collect();
    assert_eq!(lengths[200], lengths[1999]);
}
