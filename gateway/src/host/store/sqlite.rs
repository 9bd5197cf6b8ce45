//! One SQLite file, in WAL mode, with every commit synced. Other processes may share it.
//!
//! One thread writes. Transactions that wait for the disk together share one commit, and one that
//! conflicts is rolled back alone.

use std::borrow::Cow;
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use holdback::engine::store::{Row, Statement, Value};
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, ErrorCode, OpenFlags};
use tokio::sync::{Semaphore, oneshot};

use crate::lock;

/// How long another process may keep the file locked.
const BUSY: Duration = Duration::from_secs(30);
/// The most transactions in one commit, so that other processes get their turn.
const BATCH: usize = 256;
/// How many queries run at once, besides the lookups.
const SCANS: usize = 4;

type Waiting = (Vec<Statement>, oneshot::Sender<Result<bool>>);

pub struct Sqlite {
    writer: mpsc::Sender<Waiting>,
    readers: Arc<Readers>,
    scans: Semaphore,
}

struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Sqlite {
    pub fn open(path: &Path, create: bool) -> Result<Self> {
        // Closing any descriptor of a file drops the process's locks on it, so one that exists is
        // not opened here.
        if create && !path.exists() {
            let mut options = OpenOptions::new();
            // It holds requests and results. SQLite gives its other files the same mode.
            crate::private(options.create(true).append(true)).open(path)?;
        }
        path.metadata()?;
        let readers = Arc::new(Readers {
            path: path.to_owned(),
            idle: Mutex::default(),
        });
        let (writer, waiting) = mpsc::channel();
        let path = path.to_owned();
        (std::thread::Builder::new().name("sqlite".to_owned()))
            .spawn(move || write_all(&path, &waiting))?;
        Ok(Self {
            writer,
            readers,
            scans: Semaphore::new(SCANS),
        })
    }

    /// A lookup takes less time than handing it to a thread would, unless the file is locked.
    pub fn read_at_once(&self, statement: &Statement) -> Option<Vec<Row>> {
        statement
            .lookup
            .then(|| self.readers.query(statement, Duration::ZERO).ok())?
    }

    pub async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        if let Some(rows) = self.read_at_once(&statement) {
            return Ok(rows);
        }
        let _turn = self.scans.acquire().await?;
        let readers = Arc::clone(&self.readers);
        Ok(tokio::task::spawn_blocking(move || readers.query(&statement, BUSY)).await??)
    }

    pub async fn commit(&self, statements: Vec<Statement>) -> Result<bool> {
        let (outcome, committed) = oneshot::channel();
        // If the writer has stopped, `outcome` is dropped with the message.
        drop(self.writer.send((statements, outcome)));
        committed.await.context("the store's writer has stopped")?
    }
}

impl Readers {
    fn query(&self, statement: &Statement, wait: Duration) -> rusqlite::Result<Vec<Row>> {
        let idle = lock(&self.idle).pop();
        let connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        connection.busy_timeout(wait)?;
        let rows = rows(&connection, statement);
        lock(&self.idle).push(connection);
        rows
    }
}

fn rows(connection: &Connection, statement: &Statement) -> rusqlite::Result<Vec<Row>> {
    let mut prepared = bind(connection, statement)?;
    let names: Vec<Cow<str>> = match statement.lookup {
        true => Vec::from_iter(statement.columns.iter().map(|&it| it.into())),
        false => Vec::from_iter(prepared.column_names().map(|it| it.to_owned().into())),
    };
    let row = |row: &rusqlite::Row| {
        let cells = names.iter().enumerate();
        (cells.map(|(index, name)| Ok((name.clone(), cell(row.get_ref(index)?))))).collect()
    };
    prepared.raw_query().mapped(row).collect()
}

/// A damaged row can hold anything, and must not fail the whole query.
fn cell(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Text(format!("{number:?}")),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Value::Text(String::from_utf8_lossy(bytes).into_owned())
        }
    }
}

fn bind<'c>(
    connection: &'c Connection,
    statement: &Statement,
) -> rusqlite::Result<CachedStatement<'c>> {
    let mut prepared = connection.prepare_cached(&statement.sql)?;
    for (index, value) in (1_usize..).zip(&statement.parameters) {
        match value {
            Value::Null => prepared.raw_bind_parameter(index, rusqlite::types::Null),
            Value::Integer(number) => prepared.raw_bind_parameter(index, number),
            Value::Text(text) => prepared.raw_bind_parameter(index, text),
        }?;
    }
    Ok(prepared)
}

fn write_all(path: &Path, waiting: &mpsc::Receiver<Waiting>) {
    let mut open = None;
    while let Ok(first) = waiting.recv() {
        let batch = std::iter::once(first).chain(waiting.try_iter());
        let (transactions, callers): (Vec<_>, Vec<_>) = batch.take(BATCH).unzip();
        // After a failure the connection is dropped, which rolls back whatever it had begun.
        let connection = open.take().map_or_else(|| connect_to_write(path), Ok);
        match connection.and_then(|it| Ok((commit(&it, &transactions)?, it))) {
            Ok((outcomes, connection)) => {
                open = Some(connection);
                for (caller, outcome) in callers.into_iter().zip(outcomes) {
                    drop(caller.send(outcome.map_err(Into::into)));
                }
            }
            Err(error) => {
                for caller in callers {
                    drop(caller.send(Err(anyhow!("{error}"))));
                }
            }
        }
    }
}

fn commit(
    connection: &Connection,
    transactions: &[Vec<Statement>],
) -> rusqlite::Result<Vec<rusqlite::Result<bool>>> {
    let run = |sql| connection.prepare_cached(sql)?.execute([]);
    // A savepoint copies every page that it touches, and conflicts are rare. So try without first.
    run("BEGIN IMMEDIATE")?;
    if (transactions.iter()).all(|it| matches!(attempt(connection, it), Ok(true))) {
        run("COMMIT")?;
        return Ok(transactions.iter().map(|_| Ok(true)).collect());
    }
    if !connection.is_autocommit() {
        run("ROLLBACK")?;
    }
    run("BEGIN IMMEDIATE")?;
    let mut outcomes = Vec::new();
    for statements in transactions {
        run("SAVEPOINT step")?;
        let outcome = match attempt(connection, statements) {
            // A full disk, for one, rolls back the others too.
            Err(error) if connection.is_autocommit() => return Err(error),
            outcome => outcome,
        };
        if !matches!(outcome, Ok(true)) {
            run("ROLLBACK TO step")?;
        }
        run("RELEASE step")?;
        outcomes.push(outcome);
    }
    run("COMMIT")?;
    Ok(outcomes)
}

fn attempt(connection: &Connection, statements: &[Statement]) -> rusqlite::Result<bool> {
    for statement in statements {
        let mut prepared = bind(connection, statement)?;
        let mut rows = prepared.raw_query();
        while rows.next()?.is_some() {}
        if statement.guard && connection.changes() == 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.set_prepared_statement_cache_capacity(256);
    Ok(connection)
}

/// Only a writer sets the mode, so a look at someone else's database leaves it as it was.
fn connect_to_write(path: &Path) -> rusqlite::Result<Connection> {
    let connection = connect(path)?;
    connection.busy_timeout(BUSY)?;
    let began = Instant::now();
    // SQLite does not wait its turn when processes race to switch a new file to WAL.
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        if !is_busy(&error) || began.elapsed() > BUSY {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA cache_size = -4000; PRAGMA wal_autocheckpoint = 4000",
    )?;
    Ok(connection)
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn insert(number: i64) -> Statement {
        Statement {
            name: "insert".to_owned(),
            sql: "INSERT INTO numbers VALUES (?) ON CONFLICT DO NOTHING".to_owned(),
            parameters: vec![number.into()],
            columns: Vec::new(),
            guard: true,
            lookup: false,
        }
    }

    #[test]
    fn a_transaction_that_conflicts_or_fails_is_left_out_of_a_shared_commit() {
        let connection = Connection::open_in_memory().unwrap();
        let table = "CREATE TABLE numbers (number INTEGER PRIMARY KEY CHECK (number > 0))";
        connection.execute(table, []).unwrap();
        let transactions = [[1, 2], [3, 1], [4, -1], [5, 6]].map(|it| it.map(insert).to_vec());

        let outcomes = commit(&connection, &transactions).unwrap();

        let outcomes: Vec<_> = outcomes.into_iter().map(Result::ok).collect();
        assert_eq!(outcomes, [Some(true), Some(false), None, Some(true)]);
        let all = "SELECT group_concat(number) FROM numbers";
        let kept: String = connection.query_row(all, [], |it| it.get(0)).unwrap();
        assert_eq!(kept, "1,2,5,6");
    }
}
