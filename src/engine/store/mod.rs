//! The store, as one step sees it: rows that the host has fetched, and changes for it to commit.
//!
//! The engine needs three things of a store: a row by its key, rows in the order of an index, and
//! a batch of changes that holds only if the rows that it was decided on are unchanged. `sql` and
//! `key_value` say those in each kind of store's own terms.

mod book_tables;
mod key_value;
mod migration;
mod row;
mod sql;
pub(crate) mod tables;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use key_value::{Batch, Entry};
pub use migration::Opening;
pub(crate) use row::{Record, cell, column, record};
pub use row::{Row, Value};
pub use sql::Statement;
use tables::{Index, Table};

use super::context::{Flow, Stop};
use super::{StoreConfig, StoreKind};
use crate::error::{Error, Result};
use crate::json;

/// Rows to fetch. They go into [`super::Input::rows`] under `id`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Read {
    /// Opaque.
    pub id: String,
    /// Where they come from. In JSON it stands beside `id`.
    #[serde(flatten)]
    pub source: Source,
}

/// A read sees every write that has committed. Except from SQL, a row is `{"key", "value"}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The rows of a query.
    Sql(Statement),
    /// The entry under this key, or no row.
    Get(String),
    /// The first `limit` entries with `start <= key < end`, in order. Keys are ASCII.
    Scan {
        /// The lowest key.
        start: String,
        /// Above the highest key.
        end: String,
        /// The most entries.
        limit: usize,
    },
    /// What [`super::Notice::Remember`] left in the host's memory under this key, or no row.
    Recall(String),
}

/// Gives a read's rows, if the host can have them without waiting.
pub type AtOnce<'a> = &'a dyn Fn(&Read) -> Option<Vec<Row>>;

/// One transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Writes {
    /// Run them in order. If a guard changes no row, roll back: that is a conflict.
    Sql(Vec<Statement>),
    /// For a key-value store.
    Batch(Batch),
}

/// Rows in the order of an index, or of the table's key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scan {
    pub index: Option<&'static Index>,
    /// The values of the first columns of that order.
    pub prefix: Vec<Value>,
    pub filters: Vec<Filter>,
    /// The least value of the column after the prefix, which is a time or an amount.
    pub from: Option<u64>,
    /// Above that column's greatest value.
    pub until: Option<u64>,
    /// Backwards, through an index that goes `both_ways`.
    pub newest_first: bool,
    pub after: Option<Cursor>,
    pub limit: usize,
    /// It has no filter and few rows: see [`Statement::lookup`].
    pub is_short: bool,
}

/// A condition on a column. The value must not depend on the time, since a read is known by it.
#[derive(Clone, Debug, Serialize)]
pub(crate) enum Filter {
    Is(&'static str, Value),
    /// For a column that is never null.
    IsNot(&'static str, Value),
    Below(&'static str, i64),
    Above(&'static str, i64),
    NotNull(&'static str),
    /// This flag is set.
    Flag(&'static str),
    /// The column has this text in it, in either case.
    Contains(&'static str, String),
    /// This is one of the row's `tags`.
    Tagged(String),
    /// One of these, and so with none, no row.
    Any(Vec<Filter>),
}

/// Where a scan goes on. Opaque.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor(Vec<Value>);

pub(crate) struct Page<T> {
    /// There may be fewer than the limit, or none, although more follow.
    pub rows: Vec<T>,
    pub next: Option<Cursor>,
}

/// Columns, and the most that they may add up to.
pub(crate) type Bound = (&'static [&'static str], i64);

#[derive(Debug)]
struct Change {
    table: &'static Table,
    /// The key's columns, and those that are written.
    row: Row,
    kind: ChangeKind,
    /// The entries that the row leaves and takes in its table's index of tags.
    retagged: [Vec<Vec<Value>>; 2],
}

#[derive(Debug)]
enum ChangeKind {
    /// Holds if the row is absent, and so is the row `unless`.
    Insert {
        unless: Option<(&'static Table, Value)>,
    },
    Append,
    Put,
    /// Holds if the columns are unchanged, and the bound is kept.
    Update {
        unchanged: Row,
        bound: Option<Bound>,
    },
    Delete(Row),
    /// `row` has increments. Holds if the columns are unchanged, and the bound is kept.
    Add {
        unchanged: Row,
        bound: Option<Bound>,
    },
}

pub(crate) struct Store<'a> {
    config: &'a StoreConfig,
    fetched: BTreeMap<String, Vec<Row>>,
    pub(super) at_once: AtOnce<'a>,
    wanted: Vec<Read>,
    changes: Vec<Change>,
    /// Statements of a migration, which go before the changes.
    script: Vec<Statement>,
    /// A `WITH` clause for each query, through which an older schema looks like today's.
    views: Option<String>,
    is_reading_again: bool,
}

impl<'a> Store<'a> {
    pub fn new(
        config: &'a StoreConfig,
        fetched: BTreeMap<String, Vec<Row>>,
        at_once: AtOnce<'a>,
    ) -> Self {
        Self {
            config,
            fetched,
            at_once,
            wanted: Vec::new(),
            changes: Vec::new(),
            script: Vec::new(),
            views: None,
            is_reading_again: false,
        }
    }

    pub fn is_sql(&self) -> bool {
        self.config.kind != StoreKind::KeyValue
    }

    /// A read does not see this step's own changes.
    pub fn get<T: Record>(&mut self, key: &[Value]) -> Flow<Option<T>> {
        let row = match self.is_sql() {
            true => self.get_by_sql(T::TABLE, T::COLUMNS, key)?.map(T::read),
            false => self.get_by_key(T::TABLE, key)?.as_ref().map(T::read),
        };
        Ok(row.transpose()?)
    }

    /// Asks for a row that a later read will need, so that it is fetched with this round's.
    pub fn prefetch<T: Record>(&mut self, key: &[Value]) {
        let _ = self.get::<T>(key);
    }

    /// Reads `row` again, after all that this step has read so far, to see if its `version` holds.
    pub fn has_changed<T: Record>(&mut self, row: &T) -> Flow<bool> {
        let row = row.clone().into_row();
        self.is_reading_again = true;
        let again = self.get::<T>(&values_of(&row, T::TABLE.key));
        self.is_reading_again = false;
        Ok(again?.is_none_or(|it| cell(&it.into_row(), "version") != cell(&row, "version")))
    }

    pub fn scan<T: Record>(&mut self, scan: &Scan) -> Flow<Page<T>> {
        let page = match self.is_sql() {
            true => self.scan_by_sql(T::TABLE, T::COLUMNS, scan)?,
            false => self.scan_by_key(T::TABLE, scan)?,
        };
        Ok(Page {
            rows: page.rows.iter().map(T::read).collect::<Result<_>>()?,
            next: page.next,
        })
    }

    /// Every row of a scan, in one step. It is for the rows of one delegation, which are bounded.
    pub fn all<T: Record>(
        &mut self,
        index: Option<&'static Index>,
        prefix: &[Value],
    ) -> Flow<Vec<T>> {
        let mut scan = Scan {
            index,
            prefix: prefix.to_vec(),
            limit: 5000,
            is_short: true,
            ..Scan::default()
        };
        let mut rows = Vec::new();
        loop {
            let page = self.scan(&scan)?;
            rows.extend(page.rows);
            scan.after = page.next;
            if scan.after.is_none() {
                return Ok(rows);
            }
        }
    }

    /// A query that only SQL can answer, in both dialects. Each `?` takes the next parameter.
    pub fn query(&mut self, name: &str, text: &str, parameters: Vec<Value>) -> Flow<Vec<Row>> {
        if !self.is_sql() {
            return Err(Error::invalid("this command needs a SQLite or PostgreSQL store").into());
        }
        let statement = Statement::new(self.config, name, text, parameters);
        self.fetch_sql(statement).map(<[Row]>::to_vec)
    }

    /// As [`Self::query`], on a SQL store, for rows that have the columns of `T`.
    pub fn query_as<T: Record>(
        &mut self,
        name: &str,
        text: &str,
        parameters: Vec<Value>,
    ) -> Flow<Vec<T>> {
        let statement = Statement::new(self.config, name, text, parameters).giving(T::COLUMNS);
        let rows = self.fetch_sql(statement)?.iter();
        Ok(rows.map(T::read).collect::<Result<_>>()?)
    }

    /// What the host was told to remember, unless it has restarted since.
    pub fn recall(&mut self, key: &str) -> Flow<Option<String>> {
        let rows = self.fetch(format!("recall {key}"), Source::Recall(key.to_owned()))?;
        Ok(rows.first().map(|row| column(row, "value")).transpose()?)
    }

    /// Conflicts if the row exists.
    pub fn insert<T: Record>(&mut self, row: T) {
        self.change(
            T::TABLE,
            row.into_row(),
            ChangeKind::Insert { unless: None },
        );
    }

    /// Conflicts also if `table`, whose key is one column, has the row `key`.
    pub fn insert_unless<T: Record>(&mut self, row: T, table: &'static Table, key: Value) {
        let unless = Some((table, key));
        self.change(T::TABLE, row.into_row(), ChangeKind::Insert { unless });
    }

    /// Adds a row that an earlier change in the batch shows to be new, such as an audit line.
    pub fn append<T: Record>(&mut self, row: T) {
        self.change(T::TABLE, row.into_row(), ChangeKind::Append);
    }

    /// Writes a row over any that is there. It is for a table with no index.
    pub fn put<T: Record>(&mut self, row: T) {
        self.change(T::TABLE, row.into_row(), ChangeKind::Put);
    }

    /// `before` was read in this step. Conflicts if its `version` has changed since or, if it has
    /// none, any of its columns.
    pub fn update<T: Record>(&mut self, before: &T, after: T) {
        self.update_within(before, after, None);
    }

    /// As [`Self::update`], and conflicts too unless the totals that others [`Self::add`] to are
    /// within `bound`.
    pub fn update_within<T: Record>(&mut self, before: &T, after: T, bound: Option<Bound>) {
        self.update_row(T::TABLE, before.clone().into_row(), after.into_row(), bound);
    }

    fn update_row(
        &mut self,
        table: &'static Table,
        mut unchanged: Row,
        mut row: Row,
        bound: Option<Bound>,
    ) {
        let retagged = retagged(table, &unchanged, &row);
        row.retain(|name, value| table.key.contains(&name) || cell(&unchanged, name) != value);
        let is_versioned = unchanged.names().any(|it| it == "version");
        unchanged.retain(|name, _| match is_versioned {
            true => name == "version",
            false => !table.key.contains(&name),
        });
        self.changes.push(Change {
            table,
            row,
            kind: ChangeKind::Update { unchanged, bound },
            retagged,
        });
    }

    /// `row` was read in this step. Conflicts if it has a `version`, and that has changed since.
    pub fn delete<T: Record>(&mut self, row: &T) {
        let (key, unchanged) = split_key(T::TABLE, row.clone().into_row());
        self.change(T::TABLE, key, ChangeKind::Delete(unchanged));
    }

    /// Adds to totals of `row`, which was read in this step. In SQL, many of these commit at once
    /// without a conflict, as long as each finds the `version` unchanged and, before its own
    /// increments, the `bound` kept.
    pub fn add<T: Record>(
        &mut self,
        row: &T,
        increments: &[(&'static str, i64)],
        bound: Option<Bound>,
    ) {
        let (mut key, unchanged) = split_key(T::TABLE, row.clone().into_row());
        for &(name, by) in increments {
            key.set(name, by.into());
        }
        self.change(T::TABLE, key, ChangeKind::Add { unchanged, bound });
    }

    fn change(&mut self, table: &'static Table, row: Row, kind: ChangeKind) {
        let retagged = retagged(table, &Row::default(), &row);
        self.changes.push(Change {
            table,
            row,
            kind,
            retagged,
        });
    }

    fn fetch(&mut self, mut id: String, source: Source) -> Flow<&[Row]> {
        if self.is_reading_again {
            id.insert_str(0, "again ");
        }
        let read = Read { id, source };
        if !self.fetched.contains_key(&read.id) && self.wanted.iter().all(|it| it.id != read.id) {
            let Some(rows) = (self.at_once)(&read) else {
                self.wanted.push(read);
                return Err(Stop::Read);
            };
            return Ok(self.fetched.entry(read.id).or_insert(rows));
        }
        (self.fetched.get(&read.id).map(Vec::as_slice)).ok_or(Stop::Read)
    }

    fn fetch_sql(&mut self, mut statement: Statement) -> Flow<&[Row]> {
        if let Some(views) = &self.views {
            statement.name += "_in_version_1";
            statement.sql = format!("{views} {}", statement.sql);
        }
        let id = [&statement.name, " ", &json::write(&statement.parameters)].concat();
        self.fetch(id, Source::Sql(statement))
    }

    pub fn into_reads(self) -> Vec<Read> {
        self.wanted
    }

    pub fn into_writes(mut self) -> Option<Writes> {
        if self.changes.is_empty() && self.script.is_empty() {
            return None;
        }
        self.changes.sort_by_cached_key(Change::rank);
        Some(match self.is_sql() {
            true => Writes::Sql(self.into_statements()),
            false => Writes::Batch(self.into_batch()),
        })
    }
}

impl Change {
    /// A step that has lost a race must meet a guard, which is a conflict, before it adds a row that
    /// the winner has added, which is an error. Budgets are locked late, since all their holds wait,
    /// and in order of name, so that no two steps wait for each other. A budget's lock covers its
    /// periods, and the entry for its new terms has no other guard.
    fn rank(&self) -> (u8, Vec<Value>) {
        let is_in = |table: &Table| self.table.name == table.name;
        let rank = match self.kind {
            _ if is_in(&tables::BUDGETS) => return (2, values_of(&self.row, self.table.key)),
            _ if is_in(&tables::PERIODS) => 3,
            _ if is_in(&tables::JOURNAL) => 4,
            ChangeKind::Insert { .. } | ChangeKind::Update { .. } | ChangeKind::Delete(_) => 0,
            ChangeKind::Append | ChangeKind::Put | ChangeKind::Add { .. } => 1,
        };
        (rank, Vec::new())
    }
}

fn retagged(table: &Table, before: &Row, after: &Row) -> [Vec<Vec<Value>>; 2] {
    let Some(index) = table.tag_index() else {
        return Default::default();
    };
    let (old, new) = (index.entries(before), index.entries(after));
    [(&old, &new), (&new, &old)].map(|(these, others)| {
        these
            .iter()
            .filter(|it| !others.contains(it))
            .cloned()
            .collect()
    })
}

/// A row's key, and its `version` if it has one.
fn split_key(table: &Table, mut row: Row) -> (Row, Row) {
    let version = Row::from_iter(row.remove("version").map(|it| ("version", it)));
    row.retain(|name, _| table.key.contains(&name));
    (row, version)
}

impl Scan {
    fn order(&self, table: &Table) -> &'static [&'static str] {
        self.index.map_or(table.key, |index| index.columns)
    }
}

fn values_of(row: &Row, columns: &[&str]) -> Vec<Value> {
    (columns.iter().map(|name| cell(row, name).clone())).collect()
}
