//! A key-value store in memory: get, ordered scan and a conditional batch.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

use holdback::engine::store::{Batch, Entry, Row, Value};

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

    /// False on a conflict.
    pub fn commit(&mut self, batch: &Batch) -> bool {
        self.commit_only(batch, |_| true)
    }

    /// As `commit`, and forgets the keys that are not `wanted`.
    pub fn commit_only(&mut self, batch: &Batch, wanted: fn(&str) -> bool) -> bool {
        let holds = |entry: &Entry| self.get(&entry.key) == entry.value.as_deref();
        if !batch.expect.iter().all(holds) {
            return false;
        }
        for Entry { key, value } in batch.set.iter().filter(|it| wanted(&it.key)) {
            self.set(key, value.as_deref());
        }
        true
    }
}

/// An entry as the engine is given it.
pub fn row((key, value): (&str, &str)) -> Row {
    let columns = [("key", key), ("value", value)];
    Row::from(columns.map(|(name, text)| (name.to_owned(), Value::from(text))))
}
