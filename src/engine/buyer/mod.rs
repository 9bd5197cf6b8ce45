//! The side that holds the money.
//!
//! `delegation` is the one place where a gate is loaded and saved, and `books` the one place where
//! totals move. A save starts a job for each ticket that the gate hands out, `exchange` carries it
//! to the supplier, and its outcome is the next event to save.

mod access;
mod call;
mod command;
pub(crate) mod connect;
pub(crate) mod connection;
mod credentials;
mod delegate;
pub(crate) mod delegation;
pub(crate) mod discovery;
mod due;
mod exchange;
mod identity;
mod moved;
mod open;
mod push;
pub(crate) mod queries;
mod recipe;
mod result;
mod settle;
mod stream;
pub(crate) mod transport;
pub(crate) mod wait;

use serde::{Deserialize, Serialize};

pub use command::*;
pub(super) use due::due;
pub use recipe::{Perform, Recipe, RecipeCall, RecipeStep};

use super::Answer;
use super::books::budgets;
use super::context::{Context, Flow, Then};
use crate::gate::Gate;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Advance(due::Advance),
    Connect(connect::Stage),
    Delegate(delegate::Stage),
    Exchange(exchange::Stage),
    Exposure(queries::Exposure),
    Push(push::Stage),
    Recipe(recipe::Job),
    Result(result::Stage),
    Revoking(identity::Revoking),
    Ruling(settle::Ruling),
    Stream(stream::Following),
    Wait(wait::Waiting),
}

impl From<Stage> for super::Stage {
    fn from(stage: Stage) -> Self {
        Self::Buyer(stage)
    }
}

impl From<Reply> for super::Reply {
    fn from(reply: Reply) -> Self {
        Self::Buyer(reply)
    }
}

impl From<&Gate> for Reply {
    fn from(gate: &Gate) -> Self {
        Self::View { view: gate.view() }
    }
}

pub(super) fn start(cx: &mut Context, command: Command) -> Flow {
    match command {
        Command::SetBudget(change) => Ok(Then::reply(Reply::Budget(budgets::set(cx, &change)?))),
        Command::Budget { name } => Ok(Then::reply(Reply::Budget(budgets::show(cx, &name)?))),
        Command::Connect(connect) => connect::start(cx, *connect),
        Command::Delegate(delegate) => delegate::start(cx, *delegate),
        Command::Perform(perform) => recipe::perform(cx, *perform),
        Command::Abandon { id } => settle::abandon(cx, &id),
        Command::Answer { id, message, .. } => result::answer(cx, id, &message),
        Command::Result {
            id,
            timeout,
            answered,
        } => result::start(cx, id, timeout, answered),
        Command::Settled { id, timeout } => wait::start(cx, id, wait::Goal::Settled, timeout),
        Command::Denied { id, timeout } => wait::start(cx, id, wait::Goal::Denied, timeout),
        Command::ReceivePush { headers, body } => push::receive(cx, &headers, body),
        Command::Get { id } => queries::get(cx, &id),
        Command::Find { key } => queries::find(cx, &key),
        Command::Holds { supplier, after } => queries::holds(cx, supplier, after),
        Command::Exposure {} => queries::exposure(cx, queries::Exposure::default()),
        Command::Explain { id } => queries::explain(cx, &id),
        Command::Records { id } => queries::records(cx, &id),
        Command::Timeline { id } => queries::timeline(cx, &id),
        Command::StoredResult { id } => queries::stored_result(cx, &id),
        Command::Revoke { id, reason, .. } => {
            settle::record(cx, &id, &|it| it.revoke(reason.as_deref()))
        }
        Command::Accept { id, amount, .. } => settle::accept(cx, &id, amount.as_deref()),
        Command::Present { id, jws } => settle::record(cx, &id, &|it| it.present(&jws)),
        Command::Retry { id, .. } => settle::record(cx, &id, &|it| {
            it.retry();
            Ok(())
        }),
        Command::Rekey {
            id,
            supplier_keys,
            oversight_keys,
        } => settle::record(cx, &id, &|it| {
            it.rekey(supplier_keys.as_deref(), oversight_keys.as_deref())
        }),
        Command::Rule {
            id,
            verdict,
            by,
            reason,
            amount,
            key,
            ..
        } => {
            let amount = settle::amount_of(cx, &id, amount.as_deref())?;
            let ruling = crate::wit::gate::Ruling {
                by,
                verdict,
                amount,
                reason,
            };
            settle::rule(cx, id, &ruling, key)
        }
        Command::Raise { .. }
        | Command::Returned { .. }
        | Command::Approved { .. }
        | Command::TakeBack { .. }
        | Command::Approve(_)
        | Command::Deny(_)
        | Command::Correct { .. }
        | Command::Acknowledge { .. } => {
            Err(crate::error::Error::not_allowed("this command is not built yet").into())
        }
        Command::RevokeIdentity { supplier, reason } => identity::bar(cx, supplier, reason),
    }
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: Answer) -> Flow {
    match stage {
        Stage::Advance(advance) => advance.run(cx),
        Stage::Connect(stage) => connect::resume(cx, stage, answer),
        Stage::Delegate(stage) => delegate::resume(cx, stage, answer),
        Stage::Exchange(stage) => exchange::resume(cx, stage, answer),
        Stage::Exposure(sums) => queries::exposure(cx, sums),
        Stage::Push(stage) => push::resume(cx, stage, answer),
        Stage::Recipe(job) => job.resume(cx, answer),
        Stage::Result(stage) => result::resume(cx, stage, answer),
        Stage::Revoking(revoking) => revoking.run(cx),
        Stage::Ruling(ruling) => ruling.present(cx, answer),
        Stage::Stream(following) => following.resume(cx, answer),
        Stage::Wait(waiting) => waiting.run(cx),
    }
}
