//! Calls that an agent makes through a gateway, knowing nothing of Holdback.
//!
//! A guarded call is an ordinary delegation whose send the host makes, with the agent's own
//! request. `call` decides whether it is new work, `send` saves what came of it, and from then on
//! the worker has it like any other. The rest is what an agent can do afterwards: `collect` an
//! order, deal with its `task`, or `undo` it.

mod call;
mod collect;
mod command;
mod observe;
mod plane;
mod refusal;
mod send;
mod shadow;
pub(crate) mod stored;
mod task;
mod undo;
mod words;

use serde::{Deserialize, Serialize};

pub use crate::protocol::a2a::front as a2a;
pub use crate::protocol::mcp::front as mcp;
pub use command::*;
pub use observe::{Ending, Judged, Observation, Observed, Tally, Would};
pub use refusal::{AGAIN, Again, Ordered, Reason, Refusal};

use super::Answer;
use super::context::{Context, Flow, Then};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Judging(Box<call::Calling>),
    Refusing(Box<call::Refusing>),
    Sending(Box<send::Sending>),
    Undoing(Box<undo::Undoing>),
}

impl From<Stage> for super::Stage {
    fn from(stage: Stage) -> Self {
        Self::Guard(stage)
    }
}

impl From<Reply> for super::Reply {
    fn from(reply: Reply) -> Self {
        Self::Guard(Box::new(reply))
    }
}

impl From<Refusal> for Then {
    fn from(refusal: Refusal) -> Self {
        Self::reply(Reply::Refused(refusal))
    }
}

pub(super) fn start(cx: &mut Context, command: Command) -> Flow {
    match command {
        Command::Call(call) => call::start(cx, *call),
        Command::Undo(undo) => undo::start(cx, *undo),
        Command::Task { route, task, act } => task::act(cx, &route, &task, &act),
        Command::Collect { route, answer } => collect::named_in(cx, &route, &answer),
        Command::Claim { route, name } => task::claim(cx, &route, &name),
        Command::Owns { route, names } => task::owns(cx, &route, &names),
        Command::Observe(observed) => shadow::record(cx, &observed),
        Command::Observations {
            upstream,
            only_changed,
            after,
            limit,
        } => observe::page(cx, upstream, only_changed, after, limit),
        Command::Tallies { since } => observe::tallies(cx, since),
    }
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: Answer) -> Flow {
    match stage {
        Stage::Judging(calling) => calling.judge(cx),
        Stage::Refusing(refusing) => refusing.confirm(cx),
        Stage::Sending(sending) => sending.resume(cx, answer),
        Stage::Undoing(undoing) => undoing.resume(cx, answer),
    }
}
