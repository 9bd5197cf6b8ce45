//! The side that holds the money.
//!
//! `delegation` is the one place where a gate is loaded and saved, and `books` the one place where
//! totals move. A save starts a job for each ticket that the gate hands out, `exchange` carries it
//! to the supplier, and its outcome is the next event to save.

pub(crate) mod access;
mod call;
mod command;
pub(crate) mod connect;
pub(crate) mod connection;
pub(crate) mod credentials;
pub(crate) mod delegate;
pub(crate) mod delegation;
pub(crate) mod discovery;
mod due;
mod exchange;
mod identity;
mod moved;
pub(crate) mod open;
mod push;
pub(crate) mod queries;
mod raise;
pub(crate) mod recipe;
mod result;
mod settle;
pub(crate) mod signing;
pub(crate) mod stream;
pub(crate) mod transport;
pub(crate) mod wait;

use serde::{Deserialize, Serialize};

pub use command::*;
pub(super) use due::due;
pub use recipe::{Perform, Recipe, RecipeCall, RecipeStep, UndoPart};

use self::settle::Asker;
use self::signing::Signer;
use super::Answer;
use super::books::budgets;
use super::context::{Context, Flow, Then};
use crate::evidence::decision::Verdict;
use crate::gate::Gate;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Advance(due::Advance),
    Connect(connect::Stage),
    Delegate(delegate::Stage),
    Exchange(exchange::Stage),
    Exposure(queries::Exposure),
    Push(push::Stage),
    Reading(recipe::Reading),
    Recipe(recipe::Job),
    Result(result::Stage),
    Revoking(identity::Revoking),
    Signing(signing::Signing),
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
        Command::Answer { id, message, hold } => result::answer(cx, &id, &message, hold.as_deref()),
        Command::Result {
            id,
            timeout,
            answered,
        } => result::start(cx, id, timeout, answered),
        Command::Settled { id, timeout } => wait::start(cx, id, wait::Goal::Settled, timeout),
        Command::Returned { id, timeout } => wait::start(cx, id, wait::Goal::Returned, timeout),
        Command::Approved { id, timeout } => wait::start(cx, id, wait::Goal::Approved, timeout),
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
        Command::Revoke {
            id,
            reason,
            by,
            version,
        } => {
            let asker = Asker {
                by,
                reason,
                version,
            };
            asker.record(cx, &id, &|it| it.revoke(asker.reason.as_deref()))
        }
        Command::Raise {
            id,
            hold,
            by,
            reason,
        } => {
            let version = None;
            raise::start(
                cx,
                &id,
                &hold,
                &Asker {
                    by,
                    reason,
                    version,
                },
            )
        }
        Command::TakeBack {
            id,
            reason,
            fee_cap,
            by,
            version,
        } => {
            let reason = Some(reason);
            Asker {
                by,
                reason,
                version,
            }
            .take_back(cx, &id, fee_cap.as_deref())
        }
        Command::Acknowledge {
            id,
            by,
            reason,
            version,
        } => {
            let by = Some(by);
            Asker {
                by,
                reason,
                version,
            }
            .record(cx, &id, &|it| it.acknowledge())
        }
        Command::Accept {
            id,
            amount,
            over,
            reference,
        } => settle::accept(cx, &id, amount.as_deref(), over, reference.as_deref()),
        Command::Present { id, jws } => Asker::default().present(cx, &id, &jws),
        Command::Retry {
            id,
            by,
            reason,
            version,
        } => Asker {
            by,
            reason,
            version,
        }
        .record(cx, &id, &|it| {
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
            version,
        } => Signer { id, key, version }.rule(cx, verdict, amount.as_deref(), by, reason),
        Command::Correct {
            id,
            total,
            by,
            reason,
            key,
            last_entry,
            version,
        } => Signer { id, key, version }.correct(cx, &total, last_entry, &by, &reason),
        Command::Approve(decision) => signing::decide(cx, Verdict::Approve, *decision),
        Command::Deny(decision) => signing::decide(cx, Verdict::Deny, *decision),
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
        Stage::Reading(job) => job.resume(cx, answer),
        Stage::Recipe(job) => job.resume(cx, answer),
        Stage::Result(stage) => result::resume(cx, stage, answer),
        Stage::Revoking(revoking) => revoking.run(cx),
        Stage::Signing(signing) => signing.present(cx, answer),
        Stage::Stream(following) => following.resume(cx, answer),
        Stage::Wait(waiting) => waiting.run(cx),
    }
}
