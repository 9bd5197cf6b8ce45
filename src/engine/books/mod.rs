//! Budgets and the journal. Totals move here and nowhere else, in the transaction of the step that
//! moves them, and each movement leaves an entry.
//!
//! A hold's *accounts* are the budgets that it counts against, each in the period in which it
//! opened. They are fixed then, so a release goes where the hold came from, whatever has become of
//! the budgets' terms. Only a movement that holds more can be refused.

mod accounts;
mod booking;
pub(crate) mod budgets;
mod command;
pub(crate) mod journal;
mod period;
mod summary;
pub(crate) mod tags;
pub(crate) mod units;

pub(crate) use accounts::{Account, accounts, admit, approvers, prefetch};
pub(crate) use booking::{at_risk, book};
pub use command::*;
pub(crate) use summary::summary;
pub(crate) use tags::{check_labels, tags};
pub(crate) use units::amount;
