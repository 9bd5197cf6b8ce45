//! Reads and changes for a store that only has get, an ordered scan and a conditional batch.
//!
//! A row is a JSON object under `<table>/<key>/`. Its place in an index is an entry of its own,
//! `<index>/<columns>/`, whose value is the row's key. Both change in one batch. A scan goes only
//! forwards, so an index that goes both ways has a mirror image, under `<index>.back/`.

use std::fmt::Write;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::row::Column;
use super::tables::{Index, Table, tags_of};
use super::{
    Change, ChangeKind, Cursor, Filter, Page, Row, Scan, Source, Store, Value, cell, column,
    values_of,
};
use crate::engine::context::Flow;
use crate::error::{Error, Result};
use crate::{json, limits};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// It sorts after every character that a key can have.
const AFTER: char = '~';

/// If every entry of `expect` is as it says, commit all of `set` durably. Otherwise change
/// nothing: that is a conflict.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Batch {
    /// With no value, the key must be absent.
    pub expect: Vec<Entry>,
    /// With no value, the key is deleted. No key is here twice.
    pub set: Vec<Entry>,
}

/// A key, and its value or its absence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// ASCII.
    pub key: String,
    /// Text.
    pub value: Option<String>,
}

fn path(name: &str, values: &[Value]) -> String {
    let mut path = String::with_capacity(128);
    path.extend([name, "/"]);
    for value in values {
        match value {
            Value::Null => {}
            // Only counts and times are ever in a key, and padded they sort as numbers do.
            Value::Integer(number) => drop(write!(path, "{number:016}")),
            Value::Text(text) => path.extend(utf8_percent_encode(text, ESCAPED)),
        }
        path.push('/');
    }
    path
}

fn parse(entry: &Row) -> Result<Row> {
    let row = match cell(entry, "value") {
        Value::Text(value) => json::read(value).ok(),
        _ => None,
    };
    row.ok_or_else(|| Error::corrupt("an entry of the store is no row"))
}

/// Where `values`, which are an index's first columns, stand in its mirror image.
fn mirrored_path(index: &Index, values: &[Value]) -> String {
    let kept = index.columns.len().saturating_sub(2);
    let mirrored = values.iter().enumerate().map(|(at, value)| match value {
        Value::Integer(number) if at >= kept => (limits::INTEGER.cast_signed() - number).into(),
        // `z` is after every hexadecimal digit, so a text comes after those that begin with it.
        Value::Text(text) if at >= kept => {
            (hex::encode(Vec::from_iter(text.bytes().map(|byte| !byte))) + "z").into()
        }
        value => value.clone(),
    });
    path(&format!("{}.back", index.name), &Vec::from_iter(mirrored))
}

/// The index keys that `row` has, less those that `other` has too.
fn index_keys(table: &Table, row: Option<&Row>, other: Option<&Row>) -> Vec<String> {
    let mut keys = Vec::new();
    for index in table.indexes {
        let [entries, others] =
            [row, other].map(|it| it.map_or(Vec::new(), |it| index.entries(it)));
        for entry in entries.iter().filter(|it| !others.contains(it)) {
            keys.push(path(index.name, entry));
            keys.extend(index.both_ways.then(|| mirrored_path(index, entry)));
        }
    }
    keys
}

impl Scan {
    /// The lowest key, and one above the highest.
    fn keys(&self, table: &Table) -> (String, String) {
        let mirror = self.index.filter(|_| self.newest_first);
        let at = |edge: Option<u64>| {
            let mut values = self.prefix.clone();
            values.extend(edge.map(|edge| edge.min(limits::INTEGER).into()));
            match mirror {
                Some(index) => mirrored_path(index, &values),
                None => path(self.index.map_or(table.name, |it| it.name), &values),
            }
        };
        let past = |edge| format!("{}{AFTER}", at(edge));
        let (start, end) = match (mirror, self.until) {
            (None, None) => (at(self.from), past(None)),
            (None, until) => (at(self.from), at(until)),
            (Some(_), None) => (at(None), past(self.from)),
            (Some(_), until) => (past(until), past(self.from)),
        };
        match self.after.as_ref().and_then(|after| after.0.first()) {
            Some(Value::Text(last)) => (format!("{last}{AFTER}").max(start), end),
            _ => (start, end),
        }
    }
}

impl Filter {
    pub(crate) fn admits(&self, row: &Row) -> bool {
        match self {
            Self::Is(column, value) => cell(row, column) == value,
            Self::IsNot(column, value) => cell(row, column) != value,
            Self::Below(column, end) => i64::read(cell(row, column)).is_some_and(|it| it < *end),
            Self::Above(column, start) => i64::read(cell(row, column)) > Some(*start),
            Self::Flag(column) => *cell(row, column) == true.into(),
            Self::NotNull(column) => *cell(row, column) != Value::Null,
            Self::Contains(column, text) => String::read(cell(row, column))
                .is_some_and(|it| it.to_lowercase().contains(&text.to_lowercase())),
            Self::Tagged(tag) => tags_of(row).any(|it| it == tag),
            Self::Any(filters) => filters.iter().any(|filter| filter.admits(row)),
        }
    }
}

impl Store<'_> {
    pub(super) fn get_by_key(&mut self, table: &Table, key: &[Value]) -> Flow<Option<Row>> {
        self.row_at(path(table.name, key))
    }

    fn row_at(&mut self, key: String) -> Flow<Option<Row>> {
        let entry = self.fetch(key.clone(), Source::Get(key))?.first();
        Ok(entry.map(parse).transpose()?)
    }

    pub(super) fn scan_by_key(&mut self, table: &Table, scan: &Scan) -> Flow<Page<Row>> {
        let ((start, end), limit) = (scan.keys(table), scan.limit);
        if start >= end {
            let (rows, next) = (Vec::new(), None);
            return Ok(Page { rows, next });
        }
        let id = format!("{start} {end} {limit}");
        let entries = self.fetch(id, Source::Scan { start, end, limit })?.to_vec();
        let last = entries.last().filter(|_| entries.len() >= limit);
        let next = last.map(|entry| Cursor(values_of(entry, &["key"])));

        // All of them are asked for before any is waited for.
        let found: Vec<_> = (entries.into_iter())
            .map(|entry| self.row_of(table, scan, entry))
            .collect();
        let mut rows = Vec::new();
        for row in found {
            rows.extend(row?.filter(|row| scan.filters.iter().all(|it| it.admits(row))));
        }
        Ok(Page { rows, next })
    }

    fn row_of(&mut self, table: &Table, scan: &Scan, entry: Row) -> Flow<Option<Row>> {
        let (key, value): (String, String) = (column(&entry, "key")?, column(&entry, "value")?);
        if scan.index.is_none() {
            self.fetched.entry(key.clone()).or_insert(vec![entry]);
            return self.row_at(key);
        }
        // The row may have moved or gone between the scan and this read.
        let row = self.row_at(value)?;
        Ok(row.filter(|row| index_keys(table, Some(row), None).contains(&key)))
    }

    pub(super) fn into_batch(mut self) -> Batch {
        let mut batch = Batch::default();
        for change in std::mem::take(&mut self.changes) {
            self.add_to(&mut batch, change);
        }
        batch
    }

    fn add_to(
        &self,
        batch: &mut Batch,
        Change {
            table, row, kind, ..
        }: Change,
    ) {
        let key = path(table.name, &values_of(&row, table.key));
        let entry = self.fetched.get(&key).and_then(|rows| rows.first());
        let stored = entry.and_then(|entry| String::read(cell(entry, "value")));
        let before = entry.and_then(|entry| parse(entry).ok());
        let mut expect = |key: &str, value| {
            let key = key.to_owned();
            batch.expect.push(Entry { key, value });
        };
        let after = match kind {
            ChangeKind::Append | ChangeKind::Put => Some(row),
            ChangeKind::Insert { unless } => {
                expect(&key, None);
                if let Some((other, key)) = unless {
                    expect(&path(other.name, &[key]), None);
                }
                Some(row)
            }
            ChangeKind::Update { .. } => {
                expect(&key, stored);
                let mut after = before.clone().unwrap_or_default();
                for (name, value) in row.0 {
                    after.set(name, value);
                }
                Some(after)
            }
            // The step decided on these very totals, so any bound holds while they are unchanged.
            ChangeKind::Add { .. } => {
                expect(&key, stored);
                before.clone().map(|totals| added(table, totals, &row))
            }
            ChangeKind::Delete(_) => {
                expect(&key, stored);
                None
            }
        };

        let mut set = |key, value| batch.set.push(Entry { key, value });
        for left in index_keys(table, before.as_ref(), after.as_ref()) {
            set(left, None);
        }
        for entered in index_keys(table, after.as_ref(), before.as_ref()) {
            set(entered, Some(key.clone()));
        }
        set(key, after.as_ref().map(json::write));
    }
}

fn added(table: &Table, mut totals: Row, increments: &Row) -> Row {
    for (name, total) in &mut totals.0 {
        if let (Value::Integer(total), Value::Integer(by)) = (total, cell(increments, name))
            && !table.key.contains(&&**name)
        {
            *total += by;
        }
    }
    totals
}
