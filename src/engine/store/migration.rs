//! Creating the schema, and bringing an older one up to date.
//!
//! Either is one transaction, so a process that is killed half-way changes nothing. States are not
//! rewritten: each is read in its own format, and saved in today's when it next changes.

use serde::{Deserialize, Serialize};

use super::tables::Meta;
use super::{Statement, Store, Value};
use crate::clock::Millis;
use crate::engine::StoreKind;
use crate::engine::context::Flow;
use crate::error::Error;

const VERSION: u64 = 2;
const VERSION_NAME: &str = "schema_version";
/// Each part of the engine keeps its own tables. The first statement creates `holdback_meta`.
const SCHEMAS: &[&str] = &[
    include_str!("schema.sql"),
    // Budgets, units and the journal.
    include_str!("books.sql"),
    include_str!("../console/schema.sql"),
    // Any host may create the store that a gateway then shares.
    include_str!("../guard/schema.sql"),
];
const FROM_VERSION_1: &str = include_str!("from_version_1.sql");
const AS_VERSION_2: &str = include_str!("as_version_2.sql");

/// What opening a store may do to it. By default, it may be created or migrated.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Opening {
    /// Create the schema if there is none. Otherwise that is `not_found`.
    pub create: bool,
    /// Migrate an older schema, after which processes of the older release fail on their next
    /// write. Otherwise that is `not_allowed`.
    pub migrate: bool,
    /// Take an older schema as it is. Only an operator's commands that write nothing work on one.
    pub read_only: bool,
}

impl Default for Opening {
    fn default() -> Self {
        Self {
            create: true,
            migrate: true,
            read_only: false,
        }
    }
}

impl Store<'_> {
    pub(crate) fn open(&mut self, opening: Opening, now: Millis) -> Flow<()> {
        // Even `IF NOT EXISTS` takes locks, so a store that is in use is only read.
        let has_tables = self.is_sql() && self.has_tables()?;
        let stored = match has_tables || !self.is_sql() {
            true => self.get::<Meta>(&[VERSION_NAME.into()])?,
            false => None,
        };
        let refusal = match stored.map(|meta| meta.value.parse::<u64>()) {
            Some(Ok(VERSION)) => return Ok(()),
            None if !has_tables && opening.create && !opening.read_only => {
                self.create();
                return Ok(());
            }
            None if !has_tables => {
                Error::not_found("it is not a Holdback store: it has no holdback_meta table")
            }
            Some(Ok(1)) if has_tables && opening.read_only => return Ok(()),
            Some(Ok(1)) if has_tables && opening.migrate => {
                self.migrate_from_version_1(now);
                return Ok(());
            }
            Some(Ok(1)) if has_tables => Error::not_allowed(
                "the store has the schema of an earlier release: stop the processes of that \
                 release, and run `holdback migrate` or start one of this release",
            ),
            Some(Ok(newer)) if newer > VERSION => Error::corrupt(format!(
                "the store has schema version {newer}, which is newer than this package's \
                 {VERSION}: upgrade Holdback"
            )),
            _ => Error::corrupt("the store does not say which version of the schema it has"),
        };
        Err(refusal.into())
    }

    /// For a step that writes nothing: its reads then work on an older schema too. Looking at a
    /// store must not migrate it, which would stop the processes that are running on it.
    pub(crate) fn read_any_version(&mut self) -> Flow<()> {
        if !self.is_sql() {
            return Ok(());
        }
        let stored = self.get::<Meta>(&[VERSION_NAME.into()])?;
        if stored.is_some_and(|meta| meta.value == "1") {
            let views: String = statements(AS_VERSION_2).collect();
            self.views = Some(match self.config.kind {
                StoreKind::Postgres => views.replace("main.", ""),
                _ => views,
            });
        }
        Ok(())
    }

    fn has_tables(&mut self) -> Flow<bool> {
        let text = match self.config.kind {
            StoreKind::Postgres => {
                "SELECT 1 AS found WHERE to_regclass('holdback_meta') IS NOT NULL"
            }
            _ => "SELECT 1 AS found FROM sqlite_master WHERE name = 'holdback_meta'",
        };
        let query = Statement::new(self.config, "find_schema", text, Vec::new());
        Ok(!self.fetch_sql(query.giving(&["found"]))?.is_empty())
    }

    /// If another process gets there first, the version's row conflicts and all of it rolls back.
    fn create(&mut self) {
        if self.is_sql() {
            self.lock_schema();
            // The other process may be of an older release, whose tables these would not fit.
            let mut statements = SCHEMAS.iter().flat_map(|script| statements(script));
            self.run_script(statements.by_ref().take(1), 0);
            self.guard_version("INSERT INTO holdback_meta (value, name) VALUES (?, ?) ON CONFLICT (name) DO NOTHING");
            self.run_script(statements, 0);
        } else {
            self.insert(Meta {
                name: VERSION_NAME.to_owned(),
                value: VERSION.to_string(),
            });
        }
    }

    fn migrate_from_version_1(&mut self, now: Millis) {
        self.lock_schema();
        self.guard_version("UPDATE holdback_meta SET value = ? WHERE name = ? AND value = '1'");
        if self.config.kind == StoreKind::Postgres {
            // All at once, and in the order in which the older release's transactions take them.
            let lock = "LOCK TABLE holdback_keys, holdback_revoked_suppliers, holdback_delegations, \
                holdback_payloads, holdback_budgets, holdback_home, holdback_ledgers IN ACCESS EXCLUSIVE MODE";
            self.run_script([lock.to_owned()].into_iter(), now);
        }
        let (before, after) = FROM_VERSION_1
            .split_once("-- The schema runs here, and creates whatever is missing.")
            .unwrap_or_default();
        for script in [&[before], SCHEMAS, &[after]].concat() {
            self.run_script(statements(script), now);
        }
    }

    /// PostgreSQL's `IF NOT EXISTS` is not safe under a race.
    fn lock_schema(&mut self) {
        if self.config.kind == StoreKind::Postgres {
            let text = "SELECT CAST(pg_advisory_xact_lock(hashtext('holdback_schema')) AS TEXT)";
            (self.script).push(Statement::new(self.config, "lock", text, Vec::new()));
        }
    }

    fn guard_version(&mut self, text: &str) {
        let parameters = vec![VERSION.to_string().into(), VERSION_NAME.into()];
        let statement = Statement::new(self.config, "set_version", text, parameters);
        self.script.push(statement.guarding(true));
    }

    /// A script's only parameter is the time.
    fn run_script(&mut self, statements: impl Iterator<Item = String>, now: Millis) {
        for text in statements {
            let text = match self.config.kind {
                StoreKind::Postgres => text.replace(" WITHOUT ROWID", ""),
                _ => text,
            };
            let parameters = text.matches('?').map(|_| Value::from(now)).collect();
            (self.script).push(Statement::new(self.config, "schema", &text, parameters));
        }
    }
}

fn statements(script: &str) -> impl Iterator<Item = String> {
    let lines = script.lines().map(str::trim);
    let code: Vec<_> = lines.filter(|line| !line.starts_with("--")).collect();
    let code = code.join(" ");
    let statements = code.split(';').map(str::trim).filter(|it| !it.is_empty());
    statements.map(String::from).collect::<Vec<_>>().into_iter()
}
