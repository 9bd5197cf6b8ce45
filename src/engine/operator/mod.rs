//! The commands about a whole store, which the `holdback` command parses and prints.
//!
//! A store may be of any size, and workers may be running on it. So each command reads a page at a
//! time, and changes a state only as any other step does: if nobody else has saved it first.

mod bulk;
mod card;
mod command;
mod effects;
mod examine;
mod list;
mod purge;
mod query;
mod rebuild;
mod reply;
mod search;
mod show;
mod totals;
mod verify;

use serde::{Deserialize, Serialize};

pub use command::*;
pub use reply::*;
pub(crate) use search::check_supplier;
pub use verify::Position;

use super::books::{budgets, journal, units};
use super::context::{Context, Flow, Then};
use super::store::tables::LedgerIdentity;
use super::store::{Cursor, Scan};
use super::{Answer, buyer};
use crate::clock::Millis;
use crate::error::Error;

/// A state is usually a kilobyte, and one with 1,000 effects is a few hundred.
const PAGE_SIZE: usize = 50;
const LARGEST_PAGE: usize = 500;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Changing(Box<bulk::Changing>),
    Counting(Millis),
    Fetching(card::Fetching),
    Listing(Box<list::Listing>),
    Purging(purge::Purging),
    Rebuilding(rebuild::Rebuilding),
    Selecting(Box<bulk::Selecting>),
    Verifying(verify::Verifying),
}

impl From<Stage> for super::Stage {
    fn from(stage: Stage) -> Self {
        Self::Operator(stage)
    }
}

impl From<Reply> for super::Reply {
    fn from(reply: Reply) -> Self {
        Self::Operator(reply)
    }
}

pub(super) fn start(cx: &mut Context, command: Command) -> Flow {
    if command.only_reads_the_store() {
        cx.store.read_any_version()?;
    }
    match command {
        Command::ReadCard { url, text } => card::start(cx, url.as_deref(), text.as_deref()),
        Command::List {
            query,
            timelines,
            newest_first,
            largest_first,
            after,
            page_size,
        } => {
            let paging = query::Paging {
                query: *query,
                newest_first,
                largest_first,
                after,
                page_size,
                now: cx.now,
            };
            let listing = list::Listing { paging, timelines };
            Ok(Then::next(Stage::Listing(Box::new(listing))))
        }
        Command::Count {} => Ok(Then::next(Stage::Counting(cx.now))),
        Command::Budgets { name } => list::budgets(cx, name.as_deref()),
        Command::Freeze {
            name,
            frozen,
            by,
            reason,
        } => {
            let (by, reason) = (by.as_deref(), reason.as_deref());
            let budget = budgets::freeze(cx, &name, frozen, &budgets::Author { by, reason })?;
            Ok(Then::reply(Reply::Budget(budget)))
        }
        Command::Periods { name } => {
            let (currency, periods) = budgets::periods(cx, &name)?;
            Ok(Then::reply(Reply::Periods { currency, periods }))
        }
        Command::Movements {
            name,
            period,
            since,
            until,
            step,
        } => {
            let movements = journal::movements(cx, &name, period.as_deref(), since..until, step)?;
            Ok(Then::reply(Reply::Movements { movements }))
        }
        Command::Journal {
            query,
            newest_first,
            after,
            page_size,
        } => {
            let scan = Scan {
                newest_first,
                ..page(after, page_size)
            };
            let page = journal::page(cx, &query, scan)?;
            let (entries, after) = (page.rows, page.next);
            Ok(Then::reply(Reply::Entries { entries, after }))
        }
        Command::DeclareUnit { code, decimals } => {
            let unit = units::declare(cx, &code, decimals)?;
            Ok(Then::reply(Reply::Unit(unit)))
        }
        Command::Units {} => {
            let units = units::all(cx)?;
            Ok(Then::reply(Reply::Units { units }))
        }
        Command::Resolve { name } => {
            let id = search::resolve(cx, &name)?;
            Ok(Then::reply(Reply::Resolved { id }))
        }
        Command::Show { name } => show::story(cx, &name),
        Command::Change {
            select,
            change,
            dry_run,
            after,
            page_size,
        } => bulk::start(cx, select, change, dry_run, after, page_size),
        Command::RevokeIdentity {
            supplier,
            reason,
            force,
        } => {
            let supplier = supplier.trim().to_owned();
            if !force {
                let advice = " Nothing was revoked; --force bars it anyway.";
                search::check_supplier(cx, &supplier, advice)?;
            }
            buyer::start(cx, buyer::Command::RevokeIdentity { supplier, reason })
        }
        Command::Verify { after, page_size } => verify::start(cx, after, page_size),
        Command::Effects {
            all,
            search,
            after,
            page_size,
        } => effects::list(cx, all, search.as_deref(), page(after, page_size)),
        Command::Repair { key, reason, fee } => effects::repair(cx, &key, &reason, fee.as_deref()),
        Command::Purge {
            older_than,
            dry_run,
            page_size,
        } => Ok(purge::start(cx, older_than, dry_run, page_size)),
        Command::NewLedgerId { confirmed } => purge::new_ledger_id(cx, confirmed),
    }
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: Answer) -> Flow {
    match stage {
        Stage::Changing(changing) => changing.run(cx, answer),
        Stage::Counting(now) => list::count(cx, now),
        Stage::Listing(listing) => listing.run(cx),
        Stage::Fetching(fetching) => fetching.resume(cx, answer),
        Stage::Purging(purging) => purging.run(cx),
        Stage::Rebuilding(rebuilding) => rebuilding.run(cx),
        Stage::Selecting(selecting) => selecting.run(cx),
        Stage::Verifying(verifying) => verifying.run(cx),
    }
}

/// A page of a table, in the order of its key.
fn page(after: Option<Cursor>, size: Option<usize>) -> Scan {
    Scan {
        after,
        limit: size.unwrap_or(PAGE_SIZE).clamp(1, LARGEST_PAGE),
        ..Scan::default()
    }
}

/// Unlike a supplier's own commands, an operator's never gives a store its first id.
fn ledger_identity(cx: &mut Context) -> Flow<LedgerIdentity> {
    let identity = cx.store.get(&[1_u64.into()])?;
    let unused = "no supplier has used this store. For a buyer's, see `holdback list`";
    Ok(identity.ok_or_else(|| Error::invalid(unused))?)
}

impl Command {
    fn only_reads_the_store(&self) -> bool {
        match self {
            Self::List { .. }
            | Self::Count {}
            | Self::Budgets { .. }
            | Self::Periods { .. }
            | Self::Movements { .. }
            | Self::Journal { .. }
            | Self::Units {}
            | Self::Resolve { .. }
            | Self::Show { .. }
            | Self::Verify { .. }
            | Self::Effects { .. } => true,
            Self::Change { .. } | Self::RevokeIdentity { .. } | Self::Repair { .. } => false,
            Self::ReadCard { .. } | Self::Freeze { .. } | Self::DeclareUnit { .. } => false,
            Self::Purge { dry_run, .. } => *dry_run,
            Self::NewLedgerId { confirmed } => !confirmed,
        }
    }
}

impl Skipped {
    fn new(id: String, error: Error) -> Self {
        let error = error.into();
        Self { id, error }
    }
}
