//! A delegator, a supplier and their keys, for tests to drive.

pub mod a2a;
pub mod driver;
pub mod engine_reader;
pub mod gate;
pub mod host;
pub mod keys;
pub mod ledger;
pub mod readers;
pub mod recipe_readers;
pub mod statement_reader;
pub mod wire;

use holdback::error::Result;
use holdback::wit::types::AuditRecord;
use serde_json::Value;

pub const START: u64 = 1_798_192_000_000;
pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;
pub const HOUR: u64 = 60 * MINUTE;
pub const BUYER: &str = "https://buyer.example";
pub const SUPPLIER: &str = "https://supplier.example";
pub const URI: &str = "urn:holdback:compensation:v1";

/// Other people's cards and captures, which are not ours to ship. A test that reads them is ignored
/// unless it is asked for, as `make test-core` does when the variable is set.
pub fn shared() -> std::path::PathBuf {
    std::env::var_os("HOLDBACK_SHARED")
        .expect("HOLDBACK_SHARED names a directory")
        .into()
}

pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// `base` with the members of `changes`. A null removes one.
pub fn merge(mut base: Value, changes: Value) -> Value {
    let members = base.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    base
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, code: &str, words: &str) {
    let Err(error) = result else {
        panic!("expected {code}, and the call succeeded")
    };
    assert_eq!(error.code(), code, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

/// The audit records of one state, as a store would keep them.
#[derive(Clone, Default)]
pub struct Trail(pub Vec<AuditRecord>);

impl Trail {
    pub fn events(&self) -> Vec<&str> {
        self.0.iter().map(|record| record.event.as_str()).collect()
    }

    pub fn details(&self, event: &str) -> Vec<Value> {
        let records = self.0.iter().filter(|record| record.event == event);
        records
            .map(|record| parse(&record.line)["detail"].clone())
            .collect()
    }

    pub fn count(&self, event: &str) -> usize {
        self.details(event).len()
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.iter().map(|record| record.line.clone()).collect()
    }
}
