//! Reads and changes as SQL, for SQLite and PostgreSQL. Every value is a parameter.

use std::fmt::Write;

use serde::Serialize;

use super::tables::{BARRED_SUPPLIERS, Covers, Index, Table};
use super::{
    Bound, Change, ChangeKind, Cursor, Filter, Page, Row, Scan, Store, Value, cell, values_of,
};
use crate::engine::context::Flow;
use crate::engine::{StoreConfig, StoreKind};
use crate::error::Error;

/// A connection that goes silent in mid-transaction would keep its locks, a budget's among them,
/// until TCP gave up. It is set for each transaction, since a pooler refuses it at start-up.
const LIMIT_IDLING: &str = "SELECT set_config('idle_in_transaction_session_timeout', '20s', true)";

/// One SQL statement.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Statement {
    /// What it does, and a hash: equal names have equal `sql`.
    pub name: String,
    /// In the store's dialect.
    pub sql: String,
    /// In order.
    pub parameters: Vec<Value>,
    /// The columns of a query's rows, for a driver whose rows cannot list them. Only the operator's
    /// queries leave it empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<&'static str>,
    /// If it changes no row, the transaction must be rolled back.
    pub guard: bool,
    /// It reads one row by its key, or a short run of an index. That takes less time than handing it
    /// to a thread would. Its `columns` are in order. In JSON it is left out unless it is true.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lookup: bool,
}

impl Statement {
    /// `text` has a `?` for each parameter, and nowhere else.
    pub(super) fn new(
        config: &StoreConfig,
        name: &str,
        text: &str,
        parameters: Vec<Value>,
    ) -> Self {
        let default = (config.kind == StoreKind::Postgres).then_some("$");
        let mut sql = String::with_capacity(text.len());
        for (number, part) in text.split('?').enumerate() {
            match config.parameter_prefix.as_deref().or(default) {
                _ if number == 0 => {}
                Some(prefix) => drop(write!(sql, "{prefix}{number}")),
                None => sql.push('?'),
            }
            sql.push_str(part);
        }
        Self {
            name: format!("{name}_{:08x}", hash(text)),
            sql,
            parameters,
            columns: Vec::new(),
            guard: false,
            lookup: false,
        }
    }

    pub(super) fn giving(self, columns: &[&'static str]) -> Self {
        let columns = columns.to_vec();
        Self { columns, ..self }
    }

    pub(super) fn guarding(self, guard: bool) -> Self {
        Self { guard, ..self }
    }

    fn looking_up(self, lookup: bool) -> Self {
        Self { lookup, ..self }
    }
}

/// FNV-1a. Only the engine writes these texts, and in the component SHA-256 is many times slower.
fn hash(text: &str) -> u32 {
    (text.bytes()).fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

/// A list of clauses, and their parameters in the same order.
#[derive(Default)]
struct Clauses {
    texts: Vec<String>,
    parameters: Vec<Value>,
}

impl Clauses {
    fn push(&mut self, text: String, parameters: impl IntoIterator<Item = Value>) {
        self.texts.push(text);
        self.parameters.extend(parameters);
    }

    fn equal(&mut self, column: &str, value: Value) {
        match value {
            Value::Null => self.push(format!("{column} IS NULL"), None),
            value => self.push(format!("{column} = ?"), Some(value)),
        }
    }

    fn filter(&mut self, table: &Table, filter: &Filter) {
        match filter.clone() {
            Filter::Is(column, value) => self.equal(column, value),
            Filter::IsNot(column, value) => self.push(format!("{column} <> ?"), [value]),
            Filter::Below(column, end) => self.push(format!("{column} < ?"), [end.into()]),
            Filter::Above(column, start) => self.push(format!("{column} > ?"), [start.into()]),
            Filter::NotNull(column) => self.push(format!("{column} IS NOT NULL"), None),
            // A partial index is used only if the query spells its condition out.
            Filter::Flag(column) => self.push(format!("{column} = 1"), None),
            Filter::Contains(column, text) => {
                let text = text
                    .replace('!', "!!")
                    .replace('%', "!%")
                    .replace('_', "!_");
                let test = format!("LOWER({column}) LIKE LOWER(?) ESCAPE '!'");
                self.push(test, [format!("%{text}%").into()]);
            }
            Filter::Tagged(tag) => self.tagged(table, tag),
            Filter::Any(none) if none.is_empty() => self.push("1 = 0".to_owned(), None),
            Filter::Any(filters) => {
                let mut any = Self::default();
                filters.iter().for_each(|filter| any.filter(table, filter));
                self.push(format!("({})", any.texts.join(" OR ")), any.parameters);
            }
        }
    }

    /// Not by EXISTS, of which PostgreSQL would make a join that it expects next to no row from.
    fn tagged(&mut self, table: &Table, tag: String) {
        let Some(index) = table.tag_index() else {
            return self.push("1 = 0".to_owned(), None);
        };
        let same = (index.columns.iter().skip(1))
            .map(|column| format!(" AND other.{column} = holdback_{}.{column}", table.name));
        let text = format!(
            "(SELECT 1 FROM holdback_{} other WHERE other.tag = ?{}) IS NOT NULL",
            index.name,
            same.collect::<String>()
        );
        self.push(text, [tag.into()]);
    }

    fn within(&mut self, bound: Option<Bound>) {
        if let Some((totals, at_most)) = bound {
            self.push(format!("{} <= ?", totals.join(" + ")), [at_most.into()]);
        }
    }

    fn all_equal<'c>(columns: impl IntoIterator<Item = &'c &'c str>, values: Vec<Value>) -> Self {
        let mut clauses = Self::default();
        for (column, value) in columns.into_iter().zip(values) {
            clauses.equal(column, value);
        }
        clauses
    }

    fn where_clause(&self) -> String {
        match self.texts.is_empty() {
            true => String::new(),
            false => format!(" WHERE {}", self.texts.join(" AND ")),
        }
    }
}

fn marks(count: usize) -> String {
    vec!["?"; count].join(", ")
}

impl Store<'_> {
    pub(super) fn get_by_sql(
        &mut self,
        table: &Table,
        columns: &[&'static str],
        key: &[Value],
    ) -> Flow<Option<&Row>> {
        let conditions = Clauses::all_equal(table.key, key.to_vec());
        let text = select(table, columns, &conditions);
        let statement = self.statement("get", table, &text, conditions.parameters);
        Ok(self
            .fetch_sql(statement.giving(columns).looking_up(true))?
            .first())
    }

    pub(super) fn scan_by_sql(
        &mut self,
        table: &Table,
        columns: &[&'static str],
        scan: &Scan,
    ) -> Flow<Page<Row>> {
        let order = scan.order(table);
        let rest = order.get(scan.prefix.len()..).unwrap_or_default();
        // Tags are joined by the key alone, since PostgreSQL would expect next to no row to match in
        // two columns, and so sort them all. The other column is then in both tables.
        let tags = scan.index.filter(|it| matches!(it.covers, Covers::Tags));
        let name = |column: &&str| match tags {
            Some(tags) if rest.contains(column) && !table.key.contains(column) => {
                format!("holdback_{}.{column}", tags.name)
            }
            _ => (*column).to_owned(),
        };
        let names = |columns: &[&str], between: &str| {
            Vec::from_iter(columns.iter().map(name)).join(between)
        };
        let mut conditions = Clauses::all_equal(order, scan.prefix.clone());
        match scan.index.map(|index| index.covers) {
            Some(Covers::Null(column)) => conditions.equal(column, Value::Null),
            Some(Covers::NotNull(column)) => conditions.filter(table, &Filter::NotNull(column)),
            Some(Covers::Flag(column)) => conditions.filter(table, &Filter::Flag(column)),
            Some(Covers::All | Covers::Tags) | None => {}
        }
        for filter in &scan.filters {
            conditions.filter(table, filter);
        }
        // A cursor is the tighter bound on its side, and SQLite seeks by only one.
        let (from, until, beyond, direction) = match (scan.newest_first, &scan.after) {
            (false, after) => (scan.from.filter(|_| after.is_none()), scan.until, ">", ""),
            (true, after) => (
                scan.from,
                scan.until.filter(|_| after.is_none()),
                "<",
                " DESC",
            ),
        };
        for (edge, test) in [(from, ">="), (until, "<")] {
            if let (Some(edge), Some(column)) = (edge, rest.first()) {
                conditions.push(format!("{} {test} ?", name(column)), [edge.into()]);
            }
        }
        if let Some(Cursor(after)) = &scan.after {
            if after.len() != rest.len() {
                return Err(Error::invalid("`after` is from another list than this one").into());
            }
            let text = format!("({}) {beyond} ({})", names(rest, ", "), marks(after.len()));
            conditions.push(text, after.clone());
        }
        let between = format!("{direction}, ");
        let mut selected = columns.to_vec();
        selected.extend(rest.iter().filter(|column| !columns.contains(column)));
        let text = format!(
            "SELECT {} FROM {}{} ORDER BY {}{direction} LIMIT {}",
            names(&selected, ", "),
            self.source(table, scan.index),
            conditions.where_clause(),
            names(order, &between),
            scan.limit
        );
        let statement = self.statement("scan", table, &text, conditions.parameters);
        let statement = statement.giving(&selected).looking_up(scan.is_short);
        let rows = self.fetch_sql(statement)?.to_vec();
        let last = rows.last().filter(|_| rows.len() >= scan.limit);
        let next = last.map(|row| Cursor(values_of(row, rest)));
        Ok(Page { rows, next })
    }

    /// SQLite has no statistics, and on a table with many indexes would pick one for a filter, and
    /// sort all that it found. So it is told which to use.
    fn source(&self, table: &Table, index: Option<&Index>) -> String {
        let name = format!("holdback_{}", table.name);
        let is_told = self.config.kind == StoreKind::Sqlite
            && self.views.is_none()
            && table.tag_index().is_some();
        match index {
            Some(index) if matches!(index.covers, Covers::Tags) => {
                let shared = table.key.join(", ");
                let join = if is_told { "CROSS JOIN" } else { "JOIN" };
                format!("holdback_{} {join} {name} USING ({shared})", index.name)
            }
            Some(index) if is_told => format!("{name} INDEXED BY holdback_{}", index.name),
            _ => name,
        }
    }

    pub(super) fn into_statements(mut self) -> Vec<Statement> {
        let mut statements = std::mem::take(&mut self.script);
        let changes = std::mem::take(&mut self.changes);
        if self.config.kind == StoreKind::Postgres {
            statements.insert(
                0,
                Statement::new(self.config, "limit", LIMIT_IDLING, Vec::new()),
            );
            statements.extend(changes.iter().filter_map(|change| self.lock_for(change)));
        }
        for change in changes {
            let retagging = self.retag(&change);
            statements.push(self.write(change));
            statements.extend(retagging);
        }
        statements
    }

    fn retag(&self, change: &Change) -> Vec<Statement> {
        let ([left, taken], Some(index)) = (&change.retagged, change.table.tag_index()) else {
            return Vec::new();
        };
        let (table, columns) = (index.name, index.columns);
        let mut statements = Vec::new();
        for entry in left {
            let found = Clauses::all_equal(columns, entry.clone());
            let text = format!("DELETE FROM holdback_{table}{}", found.where_clause());
            statements.push((format!("delete_{table}"), text, found.parameters));
        }
        // Some stores take no more than 100 parameters.
        for entries in taken.chunks(16) {
            let rows = vec![format!("({})", marks(columns.len())); entries.len()].join(", ");
            let text = format!(
                "INSERT INTO holdback_{table} ({}) VALUES {rows}",
                columns.join(", ")
            );
            statements.push((format!("insert_{table}"), text, entries.concat()));
        }
        (statements.into_iter())
            .map(|(name, text, parameters)| Statement::new(self.config, &name, &text, parameters))
            .collect()
    }

    /// At READ COMMITTED, "this row is absent" holds only until someone inserts it. So a delegation
    /// could open unseen beside the barring of its supplier, unless the two take turns.
    fn lock_for(&self, change: &Change) -> Option<Statement> {
        let (mode, key) = match &change.kind {
            ChangeKind::Insert {
                unless: Some((_, key)),
            } => ("_shared", key),
            _ if change.table.name == BARRED_SUPPLIERS.name => ("", cell(&change.row, "supplier")),
            _ => return None,
        };
        let text = format!(
            "SELECT CAST(pg_advisory_xact_lock{mode}(hashtext('holdback_supplier'), hashtext(?)) AS TEXT)"
        );
        Some(Statement::new(
            self.config,
            "lock",
            &text,
            vec![key.clone()],
        ))
    }

    fn write(
        &self,
        Change {
            table, row, kind, ..
        }: Change,
    ) -> Statement {
        let on_conflict = format!(" ON CONFLICT ({}) DO", table.key.join(", "));
        match kind {
            ChangeKind::Append => self.insert_by_sql(table, row, None, ""),
            ChangeKind::Insert { unless } => self
                .insert_by_sql(table, row, unless, &(on_conflict + " NOTHING"))
                .guarding(true),
            ChangeKind::Put => {
                let others = row.names().filter(|name| !table.key.contains(name));
                let sets: Vec<_> = others.map(|it| format!("{it} = excluded.{it}")).collect();
                let ending = format!("{on_conflict} UPDATE SET {}", sets.join(", "));
                self.insert_by_sql(table, row, None, &ending)
            }
            ChangeKind::Update { unchanged, bound } => {
                let (mut conditions, changed) = conditions_of(table, row, unchanged);
                conditions.within(bound);
                let mut sets = Clauses::default();
                for (name, value) in changed.0 {
                    sets.push(format!("{name} = ?"), [value]);
                }
                self.update_by_sql(table, sets, conditions)
            }
            ChangeKind::Add { unchanged, bound } => {
                let (mut conditions, increments) = conditions_of(table, row, unchanged);
                conditions.within(bound);
                let mut sets = Clauses::default();
                for (name, by) in increments.0 {
                    sets.push(format!("{name} = {name} + ?"), [by]);
                }
                self.update_by_sql(table, sets, conditions)
            }
            ChangeKind::Delete(unchanged) => {
                let guard = !unchanged.0.is_empty();
                let (conditions, _) = conditions_of(table, row, unchanged);
                let text = format!(
                    "DELETE FROM holdback_{}{}",
                    table.name,
                    conditions.where_clause()
                );
                (self.statement("delete", table, &text, conditions.parameters)).guarding(guard)
            }
        }
    }

    fn insert_by_sql(
        &self,
        table: &Table,
        row: Row,
        unless: Option<(&Table, Value)>,
        ending: &str,
    ) -> Statement {
        let (names, mut parameters): (Vec<_>, Vec<_>) = row.0.into_iter().unzip();
        let marks = marks(names.len());
        let source = match unless {
            None => format!("VALUES ({marks})"),
            Some((other, key)) => {
                let found = Clauses::all_equal(other.key, vec![key]);
                let text = select(other, &["1"], &found);
                parameters.extend(found.parameters);
                format!("SELECT {marks} WHERE NOT EXISTS ({text})")
            }
        };
        let names = names.join(", ");
        let text = format!(
            "INSERT INTO holdback_{} ({names}) {source}{ending}",
            table.name
        );
        self.statement("insert", table, &text, parameters)
    }

    fn update_by_sql(&self, table: &Table, mut sets: Clauses, conditions: Clauses) -> Statement {
        // A change that changes nothing still checks that the row is as it was read.
        if let (true, Some(column)) = (sets.texts.is_empty(), table.key.first()) {
            sets.push(format!("{column} = {column}"), None);
        }
        let text = format!(
            "UPDATE holdback_{} SET {}{}",
            table.name,
            sets.texts.join(", "),
            conditions.where_clause()
        );
        sets.parameters.extend(conditions.parameters);
        (self.statement("update", table, &text, sets.parameters)).guarding(true)
    }

    fn statement(
        &self,
        verb: &str,
        table: &Table,
        text: &str,
        parameters: Vec<Value>,
    ) -> Statement {
        Statement::new(
            self.config,
            &format!("{verb}_{}", table.name),
            text,
            parameters,
        )
    }
}

fn select(table: &Table, columns: &[&str], conditions: &Clauses) -> String {
    let (columns, conditions) = (columns.join(", "), conditions.where_clause());
    format!("SELECT {columns} FROM holdback_{}{conditions}", table.name)
}

/// The conditions that find the row as it was read, and the columns of `row` that are not its key.
fn conditions_of(table: &Table, mut row: Row, unchanged: Row) -> (Clauses, Row) {
    let key = (table.key.iter()).map(|column| row.remove(column).unwrap_or_default());
    let mut conditions = Clauses::all_equal(table.key, key.collect());
    for (column, value) in unchanged.0 {
        conditions.equal(&column, value);
    }
    (conditions, row)
}
