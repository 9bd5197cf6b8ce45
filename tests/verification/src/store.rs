//! A key-value store in memory: get, ordered scan and a conditional batch.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

use holdback::engine::store::{Batch, Entry, Row, Source};

/// A clone shares its entries until one of the two changes.
#[derive(Clone, Debug, Default)]
pub struct Store(Arc<BTreeMap<Arc<str>, Arc<str>>>);

impl Store {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| &**value)
    }

    pub fn scan(&self, start: &str, end: &str) -> impl Iterator<Item = (&str, &str)> {
        let range = self.0.range::<str, _>((Included(start), Excluded(end)));
        range.map(|(key, value)| (&**key, &**value))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.scan("", "~")
    }

    pub fn set(&mut self, key: &str, value: Option<&str>) {
        let entries = Arc::make_mut(&mut self.0);
        match value {
            Some(value) => entries.insert(key.into(), value.into()),
            None => entries.remove(key),
        };
    }

    /// One of the engine's reads. A store remembers nothing for a host.
    pub fn fetch(&self, source: &Source) -> Vec<Row> {
        match source {
            Source::Get(key) => Vec::from_iter(self.get(key).map(|value| row((key, value)))),
            Source::Scan { start, end, limit } => {
                self.scan(start, end).take(*limit).map(row).collect()
            }
            Source::Recall(_) => Vec::new(),
            Source::Sql(_) => panic!("the engine asks a key-value store for SQL"),
        }
    }

    /// Whether all is as the batch expects.
    pub fn admits(&self, batch: &Batch) -> bool {
        (batch.expect.iter()).all(|entry| self.get(&entry.key) == entry.value.as_deref())
    }

    /// False on a conflict.
    pub fn commit(&mut self, batch: &Batch) -> bool {
        self.commit_only(batch, |_| true)
    }

    /// As `commit`, and forgets the keys that are not `wanted`.
    pub fn commit_only(&mut self, batch: &Batch, wanted: fn(&str) -> bool) -> bool {
        if !self.admits(batch) {
            return false;
        }
        for Entry { key, value } in batch.set.iter().filter(|it| wanted(&it.key)) {
            self.set(key, value.as_deref());
        }
        true
    }
}

/// An entry as the engine is given it.
fn row((key, value): (&str, &str)) -> Row {
    Row::from_iter([("key", key.into()), ("value", value.into())])
}
