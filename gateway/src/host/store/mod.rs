//! Where the engine's reads and writes go. The engine writes all of the SQL.

mod postgres;
mod sqlite;
mod tls;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use holdback::engine::StoreKind;
use holdback::engine::store::{Row, Statement};

/// Where a store is. It is shown without its password.
#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<postgres::Address>),
}

impl Location {
    /// A file's path, which starts from `directory`, or a PostgreSQL URL.
    pub fn parse(text: &str, directory: &Path) -> Result<Self> {
        let text = text.trim();
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                let address = postgres::Address::parse(text, directory)?;
                Ok(Self::Postgres(Box::new(address)))
            }
            Some(_) => bail!("a store is a file's path or a postgresql:// URL"),
            None if matches!(text, "" | ":memory:") => {
                bail!("a store needs a file's path: its state has to outlive the process")
            }
            None => Ok(Self::Sqlite(
                match text.strip_prefix("~/").zip(std::env::home_dir()) {
                    Some((rest, home)) => home.join(rest),
                    None => directory.join(text),
                },
            )),
        }
    }

    pub fn kind(&self) -> StoreKind {
        match self {
            Self::Sqlite(_) => StoreKind::Sqlite,
            Self::Postgres(_) => StoreKind::Postgres,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(address) => address.fmt(f),
        }
    }
}

pub enum Store {
    Sqlite(sqlite::Sqlite),
    Postgres(postgres::Postgres),
}

impl Store {
    pub fn open(location: &Location, create: bool) -> Result<Self> {
        Ok(match location {
            Location::Sqlite(path) => Self::Sqlite(sqlite::Sqlite::open(path, create)?),
            Location::Postgres(address) => Self::Postgres(postgres::Postgres::open(address)?),
        })
    }

    /// The rows, if they can be had without waiting. A failure is left for [`Self::read`] to report.
    pub fn read_at_once(&self, statement: &Statement) -> Option<Vec<Row>> {
        match self {
            Self::Sqlite(store) => store.read_at_once(statement),
            Self::Postgres(_) => None,
        }
    }

    pub async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        match self {
            Self::Sqlite(store) => store.read(statement).await,
            Self::Postgres(store) => store.read(&statement).await,
        }
    }

    /// False is a conflict, after which nothing has changed.
    pub async fn commit(&self, statements: Vec<Statement>) -> Result<bool> {
        match self {
            Self::Sqlite(store) => store.commit(statements).await,
            Self::Postgres(store) => store.commit(&statements).await,
        }
    }
}
