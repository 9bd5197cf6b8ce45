//! Reconciliation: a supplier's statement against our books.
//!
//! A statement may be larger than the engine's memory, so the host keeps it, and passes it through
//! the steps of [`Command`] a page at a time. All that the host does itself is split the text into
//! cells, and collect each delegation's lines under its id.
//!
//! A statement is a weak witness. It may be the wrong file, or cut short, or have a refund whose
//! charge was on the one before. So `compare` reports every difference, and calls for a remedy only
//! where no such reading would explain it.

mod apply;
mod command;
mod compare;
mod date;
mod header;
mod matching;
mod number;
mod rows;
mod statement;
mod words;

pub(crate) use apply::Applying as Stage;
pub use command::*;
use statement::Statement;

use super::context::{Context, Flow, Then};

impl From<Stage> for super::Stage {
    fn from(stage: Stage) -> Self {
        Self::Reconcile(Box::new(stage))
    }
}

impl From<Reply> for super::Reply {
    fn from(reply: Reply) -> Self {
        Self::Reconcile(reply)
    }
}

pub(super) fn start(cx: &mut Context, command: Command) -> Flow {
    if !matches!(command, Command::Apply(_)) {
        cx.store.read_any_version()?;
    }
    Ok(Then::reply(match command {
        Command::Open { heads, options } => {
            if let Some(supplier) = &options.supplier {
                super::operator::check_supplier(cx, supplier, "")?;
            }
            statement::open(&heads, &options)?
        }
        Command::Survey { statement, rows } => {
            let mut statement = Statement::read(&statement)?;
            let enough = statement.survey(&rows);
            let statement = statement.write();
            Reply::Surveyed { statement, enough }
        }
        Command::Match { statement, rows } => {
            matching::page(cx, Statement::read(&statement)?, &rows)?
        }
        Command::Expect { statement, after } => {
            matching::expected(cx, &Statement::read(&statement)?, after)?
        }
        Command::Compare { statement, orders } => {
            compare::page(cx, &Statement::read(&statement)?, &orders)?
        }
        Command::Apply(apply) => return apply::start(cx, *apply, None),
    }))
}
