//! The side that does the work.
//!
//! `ledgers` is the one place where a ledger is loaded and saved. `inbound` decides what callers
//! send, and `work`, `effect` and `publish` what the user's code asks. A save hands out whatever it
//! makes due, and `undo` carries that out as a job. A chain has two halves: `onward` runs on the
//! ledger's store, and `child` on its gate's.

mod batch;
mod child;
mod command;
mod effect;
mod handler;
mod inbound;
pub(crate) mod ledgers;
mod onward;
mod publish;
mod request;
mod undo;
mod wait;
mod work;

use serde::{Deserialize, Serialize};

pub use child::{ChildCommand, ChildReply};
pub use command::*;
pub use handler::*;
pub(super) use onward::start_periodic_jobs;
pub use request::*;
pub(super) use undo::due;

use super::Answer;
use super::context::{Context, Flow, Then};
use crate::error::{Error, Result};
use crate::evidence::Key;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Accepting(onward::Accepting),
    Advance(WorkId),
    Answering(wait::Answering),
    Attempting(effect::Attempting),
    Batch(batch::Batch),
    Begun(effect::Begun),
    Completing(WorkId),
    Searching(wait::Searching),
    Performed(undo::Job),
    Performing(undo::Job),
    Watching(WorkId),
    WaitingForChild(child::Waiting),
}

impl From<Stage> for super::Stage {
    fn from(stage: Stage) -> Self {
        Self::Supplier(stage)
    }
}

impl From<Reply> for super::Reply {
    fn from(reply: Reply) -> Self {
        Self::Supplier(reply)
    }
}

pub(super) fn start(cx: &mut Context, command: Command) -> Flow {
    match command {
        Command::Advertise { scopes } => work::advertise(cx, scopes.as_ref()),
        Command::Receive { caller, request } => inbound::receive(cx, caller.as_deref(), request),
        Command::Identify { caller, claimed } => {
            let delegator = config(cx)?.identify(caller.as_deref(), claimed.as_deref())?;
            Ok(Then::reply(Reply::Delegator { delegator }))
        }
        Command::Admit {
            delegator,
            envelope,
            task_id,
        } => work::admit(cx, &delegator, envelope.as_deref(), task_id.as_deref()),
        Command::Compensate {
            delegator,
            envelope,
        } => work::compensate(cx, &delegator, &envelope),
        Command::WorkOf { task_id, awaited } => wait::Searching::new(task_id, awaited).run(cx),
        Command::WatchFence { work } => wait::watch_fence(cx, work),
        Command::Effect(effect) => effect::start(cx, effect),
        Command::Delegate { work, name, child } => onward::delegate(cx, work, name, child),
        Command::Publish { work, state, asked } => {
            publish::publish(cx, work, state, asked.as_deref())
        }
        Command::Cancel { work } => work::cancel(cx, &work),
        Command::Answer { work, within } => {
            wait::Answering::new(cx, work, within, wait::Purpose::Answer)?.run(cx)
        }
        Command::Child(command) => child::start(cx, command),
    }
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: Answer) -> Flow {
    match stage {
        Stage::Accepting(accepting) => accepting.resume(cx, answer),
        Stage::Advance(work) => undo::advance(cx, &work),
        Stage::Answering(answering) => answering.after(&answer).run(cx),
        Stage::Attempting(attempting) => attempting.report(cx, answer),
        Stage::Batch(batch) => batch.resume(cx, answer),
        Stage::Begun(begun) => begun.attempt(cx),
        Stage::Completing(work) => publish::complete(cx, work),
        Stage::Searching(searching) => searching.after(&answer).run(cx),
        Stage::Performed(job) => job.record(cx, answer),
        Stage::Performing(job) => job.perform(cx),
        Stage::Watching(work) => wait::watch_fence(cx, work),
        Stage::WaitingForChild(waiting) => waiting.run(cx, &answer),
    }
}

fn config<'a>(cx: &Context<'a>) -> Result<&'a LedgerConfig> {
    (cx.config.ledger.as_ref()).ok_or_else(|| Error::invalid("this command needs a ledger"))
}

impl LedgerConfig {
    fn signing_key(&self) -> Result<Key> {
        Key::parse(&self.key)
    }
}
