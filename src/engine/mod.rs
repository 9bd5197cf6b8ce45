//! Everything between delegations, without I/O.
//!
//! The engine opens and saves states, claims keys, applies budgets, orders and times the work,
//! chooses credentials, builds requests and reads responses. It keeps nothing between calls. A host
//! carries out a [`Command`] as a sequence of [`Step`]s, in one loop:
//!
//! 1. Call [`run`]. If the step has `reads`, fetch them, add them to [`Input::rows`], and call again.
//! 2. Commit its `writes`. On a conflict, forget the rows and start the step over.
//! 3. Take its `notices`, start its `jobs`, and give its `reply` or `error` to the caller.
//! 4. If it has a `next`, perform its `action`, and go on with that and the [`Answer`].
//!
//! Waiting, the worker and following a stream are commands too, so that loop is a whole host.
//! Whatever is owed is in the store before anything is done about it: losing a running command is
//! only a crash, and any worker resumes it.

#![warn(missing_docs)]

mod action;
pub mod books;
pub mod buyer;
mod config;
#[cfg(feature = "guard")]
pub mod console;
mod context;
#[cfg(feature = "guard")]
pub mod guard;
pub mod operator;
pub mod reconcile;
mod step;
pub mod store;
pub mod supplier;
mod worker;

use serde::{Deserialize, Serialize};

pub use action::*;
pub use config::*;
use context::{Context, Flow, Then};
pub use step::*;

use crate::clock::Millis;

/// What a host can ask for. Times are Unix milliseconds, and durations are milliseconds.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Command {
    /// Creates the schema or migrates it. A host runs it once, before any other command.
    OpenStore(store::Opening),
    /// The worker: does whatever comes due. It ends only when the host stops it.
    Work {},
    /// One pass of the worker, for cron or an alarm. Replies [`Reply::NextDue`] once the jobs that
    /// it started have ended.
    RunDue {},
    /// A command of the side that holds the money.
    Buyer(buyer::Command),
    /// A command of the side that does the work.
    Supplier(supplier::Command),
    /// A command about a whole store.
    Operator(operator::Command),
    /// A step of comparing a supplier's statement with the store.
    Reconcile(reconcile::Command),
    /// A command of a gateway.
    #[cfg(feature = "guard")]
    Guard(guard::Command),
    /// A command of a web console.
    #[cfg(feature = "guard")]
    Console(console::Command),
}

/// What a command gives its caller. In JSON it is the variant's content alone.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Reply {
    /// There is nothing to say.
    Done {},
    /// The reply to [`Command::RunDue`].
    NextDue {
        /// When to run it again, if anything is left to do.
        due_at: Option<Millis>,
    },
    /// The reply to a [`buyer::Command`].
    Buyer(buyer::Reply),
    /// The reply to a [`supplier::Command`].
    Supplier(supplier::Reply),
    /// The reply to an [`operator::Command`].
    Operator(operator::Reply),
    /// The reply to a [`reconcile::Command`].
    Reconcile(reconcile::Reply),
    /// The reply to a [`guard::Command`].
    #[cfg(feature = "guard")]
    Guard(Box<guard::Reply>),
    /// The reply to a [`console::Command`].
    #[cfg(feature = "guard")]
    Console(console::Reply),
}

/// Where a command stands between two steps. To a host it is an opaque [`Next`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Worker(worker::Stage),
    Buyer(buyer::Stage),
    Supplier(supplier::Stage),
    Operator(operator::Stage),
    #[cfg(feature = "guard")]
    Console(console::Stage),
    #[cfg(feature = "guard")]
    Guard(guard::Stage),
    Reconcile(Box<reconcile::Stage>),
}

/// Takes one step of a command. It is pure, except that it may mint an id.
pub fn run(config: &Config, input: Input) -> Step {
    run_reading(config, input, &|_| None)
}

/// As [`run`], for a native host that can fetch some rows without waiting. It is the same loop,
/// less a run of the step for each round of reads: what `at_once` gives counts as fetched, so the
/// host adds it to [`Input::rows`] if it calls again. What it declines is in the step's `reads`.
pub fn run_reading(config: &Config, input: Input, at_once: store::AtOnce) -> Step {
    let Input {
        command,
        next,
        answer,
        rows,
        now,
        host,
    } = input;
    let mut cx = Context::new(config, &host, rows, at_once, now);
    let then = match (crate::clock::checked("now", now), command, next) {
        (Err(error), ..) => Err(error.into()),
        (_, Some(command), None) => start(&mut cx, command),
        (_, None, Some(Next(stage))) => resume(&mut cx, *stage, answer.unwrap_or(Answer::Done {})),
        _ => Err(crate::error::Error::invalid("give either a command or a next").into()),
    };
    cx.finish(then)
}

fn start(cx: &mut Context, command: Command) -> Flow {
    match command {
        Command::OpenStore(opening) => {
            cx.store.open(opening, cx.now)?;
            Ok(Then::done())
        }
        Command::Work {} => worker::work(cx),
        Command::RunDue {} => worker::run_due(cx),
        Command::Buyer(command) => buyer::start(cx, command),
        Command::Supplier(command) => supplier::start(cx, command),
        Command::Operator(command) => operator::start(cx, command),
        Command::Reconcile(command) => reconcile::start(cx, command),
        #[cfg(feature = "guard")]
        Command::Guard(command) => guard::start(cx, command),
        #[cfg(feature = "guard")]
        Command::Console(command) => console::start(cx, command),
    }
}

fn resume(cx: &mut Context, stage: Stage, answer: Answer) -> Flow {
    match stage {
        Stage::Worker(stage) => worker::resume(cx, stage, &answer),
        Stage::Buyer(stage) => buyer::resume(cx, stage, answer),
        Stage::Supplier(stage) => supplier::resume(cx, stage, answer),
        Stage::Operator(stage) => operator::resume(cx, stage, answer),
        #[cfg(feature = "guard")]
        Stage::Console(stage) => console::resume(cx, stage),
        #[cfg(feature = "guard")]
        Stage::Guard(stage) => guard::resume(cx, stage, answer),
        Stage::Reconcile(stage) => stage.resume(cx, answer),
    }
}
