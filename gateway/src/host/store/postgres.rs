//! The store for several machines. No statement is prepared by name, so a pooler may stand between.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::BytesMut;
use deadpool_postgres::{Manager, Object, Pool, Runtime};
use futures_util::future::join_all;
use holdback::engine::store::{Row, Statement, Value};
use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{self, Trust};

const CONNECTIONS: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(15);
/// For a migration.
const PATIENCE: Duration = Duration::from_secs(3600);

type Fault = Box<dyn std::error::Error + Sync + Send>;

/// A libpq URL.
#[derive(Clone)]
pub struct Address {
    config: tokio_postgres::Config,
    trust: Trust,
}

impl Address {
    pub fn parse(url: &str, directory: &Path) -> Result<Self> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut roots, mut rest) = ("prefer", None, Vec::new());
        for pair in query.split('&').filter(|it| !it.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", value)) => roots = Some(percent_decode_str(value)),
                Some(("keepalives_count", it)) => rest.push(format!("keepalives_retries={it}")),
                Some(("gssencmode", "disable" | "prefer")) => {}
                _ => rest.push(pair.to_owned()),
            }
        }
        let mut config: tokio_postgres::Config = (format!("{base}?{}", rest.join("&")).parse())
            .map_err(|error| describe(&error).context("the store's URL cannot be read"))?;
        let roots = roots.map(|it| PathBuf::from(&*it.decode_utf8_lossy()));
        let is_system = roots.as_deref() == Some(Path::new("system"));
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" if !is_system => SslMode::Prefer,
            "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => bail!("the store's URL has an unknown sslmode"),
        });
        let trust = match roots {
            Some(path) if !is_system => Trust::File(directory.join(path)),
            None if !mode.starts_with("verify") => Trust::Anyone,
            _ => Trust::System,
        };
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        Ok(Self { config, trust })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name,
            _ => "",
        };
        let database = self.config.get_dbname().unwrap_or_default();
        write!(f, "postgresql://{host}/{database}")
    }
}

pub struct Postgres {
    pool: Pool,
}

/// A connection that goes back to the pool only if its work was seen to end, since it may
/// otherwise be silent, or in the middle of a transaction.
struct Lent(Option<Object>);

impl Drop for Lent {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

impl Postgres {
    pub fn open(address: &Address) -> Result<Self> {
        let tls = MakeRustlsConnect::new(tls::client_config(&address.trust)?);
        let pool = Pool::builder(Manager::new(address.config.clone(), tls))
            .max_size(CONNECTIONS)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(TIMEOUT))
            .create_timeout(Some(TIMEOUT));
        Ok(Self {
            pool: pool.build()?,
        })
    }

    pub async fn read(&self, statement: &Statement) -> Result<Vec<Row>> {
        let mut lent = self.lend().await?;
        let client = lent.0.as_ref().context("no connection")?;
        let parameters = parameters(statement);
        let parameters = untyped(&parameters);
        let query = client.query_typed(&statement.sql, &parameters);
        let rows = self.within(TIMEOUT, query).await?;
        drop(lent.0.take());
        rows.iter().map(row).collect()
    }

    pub async fn commit(&self, statements: &[Statement]) -> Result<bool> {
        let mut lent = self.lend().await?;
        let client = lent.0.as_ref().context("no connection")?;
        let migrates = statements.iter().any(|it| it.name.starts_with("schema_"));
        let limit = if migrates { PATIENCE } else { TIMEOUT };
        let committed = self.within(limit, transact(client, statements)).await?;
        drop(lent.0.take());
        Ok(committed)
    }

    async fn lend(&self) -> Result<Lent> {
        match self.pool.get().await {
            Ok(client) => Ok(Lent(Some(client))),
            Err(deadpool_postgres::PoolError::Backend(error)) => Err(describe(&error)),
            Err(error) => bail!("PostgreSQL gave no connection: {error}"),
        }
    }

    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let Ok(outcome) = tokio::time::timeout(limit, work).await else {
            // After a failover, or when a firewall forgets them, the others are silent too.
            self.pool.retain(|_, _| false);
            bail!("PostgreSQL did not answer in {} s", limit.as_secs());
        };
        outcome.map_err(|error| describe(&error))
    }
}

/// Two round trips: every statement is sent at once, and then the commit or the rollback.
async fn transact(
    client: &tokio_postgres::Client,
    statements: &[Statement],
) -> Result<bool, tokio_postgres::Error> {
    let execute = |statement| async move {
        let parameters = parameters(statement);
        (client.execute_typed(&statement.sql, &untyped(&parameters))).await
    };
    let (begun, outcomes) = tokio::join!(
        biased;
        client.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED"),
        join_all(statements.iter().map(execute)),
    );
    begun?;
    // What follows a guard that failed may well be an error, and does not count.
    for (statement, outcome) in statements.iter().zip(outcomes) {
        let is_conflict = match outcome {
            Ok(changed) => statement.guard && changed == 0,
            Err(error) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => true,
            Err(error) => return Err(error),
        };
        if is_conflict {
            return client.batch_execute("ROLLBACK").await.map(|()| false);
        }
    }
    client.batch_execute("COMMIT").await.map(|()| true)
}

/// A server's `DETAIL` may quote a row, so only its message is kept.
fn describe(error: &tokio_postgres::Error) -> anyhow::Error {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => anyhow!("PostgreSQL: {}", refusal.message()),
        (None, Some(cause)) => anyhow!("PostgreSQL: {error}: {cause}"),
        (None, None) => anyhow!("PostgreSQL: {error}"),
    }
}

/// Sent as text, for the server to read as whichever type the statement needs.
#[derive(Debug)]
struct Parameter<'a>(&'a Value);

fn parameters(statement: &Statement) -> Vec<Parameter<'_>> {
    statement.parameters.iter().map(Parameter).collect()
}

fn untyped<'a>(parameters: &'a [Parameter]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    (parameters.iter().map(|it| (it as _, Type::UNKNOWN))).collect()
}

impl ToSql for Parameter<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Fault> {
        match self.0 {
            Value::Null => return Ok(IsNull::Yes),
            Value::Integer(number) => out.extend_from_slice(number.to_string().as_bytes()),
            Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn row(row: &tokio_postgres::Row) -> Result<Row> {
    let cell = |(index, column): (usize, &tokio_postgres::Column)| {
        let Cell(value) = row.try_get(index).map_err(|error| describe(&error))?;
        Ok((column.name().to_owned(), value))
    };
    row.columns().iter().enumerate().map(cell).collect()
}

struct Cell(Value);

impl FromSql<'_> for Cell {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, Fault> {
        Ok(Self(match *kind {
            Type::INT8 => i64::from_sql(kind, raw)?.into(),
            Type::INT4 => i64::from(i32::from_sql(kind, raw)?).into(),
            Type::INT2 => i64::from(i16::from_sql(kind, raw)?).into(),
            Type::BOOL => bool::from_sql(kind, raw)?.into(),
            Type::NUMERIC => whole_numeric(raw)
                .ok_or("a sum is not a whole number")?
                .into(),
            _ => String::from_sql(kind, raw)?.into(),
        }))
    }

    fn from_sql_null(_: &Type) -> Result<Self, Fault> {
        Ok(Self(Value::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// A sum of `BIGINT`s is a `NUMERIC`: a count, a weight, a sign, a scale, and digits to base 10,000.
fn whole_numeric(raw: &[u8]) -> Option<i64> {
    let words = raw.as_chunks().0.iter().map(|it| i16::from_be_bytes(*it));
    let words: Vec<_> = words.collect();
    let [_, weight, sign @ (0 | 0x4000), _, ref digits @ ..] = words[..] else {
        return None;
    };
    let places = usize::try_from(weight).ok()? + 1;
    let digit = |place| i64::from(digits.get(place).copied().unwrap_or(0));
    let magnitude = (0..places).try_fold(0_i64, |sum, place| {
        sum.checked_mul(10_000)?.checked_add(digit(place))
    })?;
    (digits.len() <= places).then_some(if sign == 0 { magnitude } else { -magnitude })
}
