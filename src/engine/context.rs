//! One step in the making.
//!
//! A step's code is written straight through, as if reads took no time. A read that has not been
//! fetched yet stops it with [`Stop::Read`], and it runs again from the top once the host has the
//! rows. So ask for several rows before the first `?`, and they are fetched together.

use std::collections::BTreeMap;

use super::store::{AtOnce, Row, Store};
use super::{
    Action, Answer, Config, HostState, Job, Level, Next, Notice, Reply, Span, Stage, Step, worker,
};
use crate::clock::Millis;
use crate::error::Error;
use crate::wit::types::{AuditRecord, Failure};

/// Why a step's code did not reach its end. Either way, nothing is written.
pub(crate) enum Stop {
    Read,
    Failed(Error),
}

pub(crate) type Flow<T = Then> = Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Catches a refusal, and lets a wait for rows pass on.
pub(crate) fn attempt<T>(flow: Flow<T>) -> Flow<Result<T, Error>> {
    match flow {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Failed(error)) => Ok(Err(error)),
        Err(Stop::Read) => Err(Stop::Read),
    }
}

/// What follows a step's commit.
pub(crate) enum Then {
    Reply(Reply),
    /// An error that comes after a commit, such as `fenced` once an effect has been recorded.
    Fail(Error),
    /// The error of a command that ran on another store, passed on as it came.
    Relay(Failure),
    Act(Action, Stage),
    /// Another step, with fresh reads and a commit of its own.
    Continue(Stage),
}

impl Then {
    pub fn done() -> Self {
        Self::Reply(Reply::Done {})
    }

    pub fn reply(reply: impl Into<Reply>) -> Self {
        Self::Reply(reply.into())
    }

    pub fn act(action: Action, stage: impl Into<Stage>) -> Self {
        Self::Act(action, stage.into())
    }

    pub fn next(stage: impl Into<Stage>) -> Self {
        Self::Continue(stage.into())
    }
}

impl Answer {
    /// The error for an answer that its action cannot have.
    pub(crate) fn unexpected(&self) -> Error {
        Error::invalid("the host's answer does not fit the action")
    }
}

pub(crate) struct Context<'a> {
    pub config: &'a Config,
    pub host: &'a HostState,
    pub now: Millis,
    pub store: Store<'a>,
    step: Step,
}

impl<'a> Context<'a> {
    pub fn new(
        config: &'a Config,
        host: &'a HostState,
        rows: BTreeMap<String, Vec<Row>>,
        at_once: AtOnce<'a>,
        now: Millis,
    ) -> Self {
        Self {
            config,
            host,
            now,
            store: Store::new(&config.store, rows, at_once),
            step: Step::default(),
        }
    }

    /// Call it before the reads that the command will sleep on.
    pub fn watch(&mut self, topic: String) {
        self.step.watch = Some(topic);
        // The host must be watching before it makes them, or it could miss a change.
        self.store.at_once = &|_| None;
    }

    /// For a fact that only this command knows, and for a loop that must outlast an outage. The
    /// step must be safe to repeat, since a commit that failed may still have landed.
    pub fn outlast_store_failure(&mut self) {
        self.step.retry_store_after = Some(worker::STORE_RETRY);
    }

    pub fn notify(&mut self, notice: Notice) {
        self.step.notices.push(notice);
    }

    pub fn signal(&mut self, topic: String) {
        let due_at = None;
        self.notify(Notice::Signal { topic, due_at });
    }

    /// Tells the worker when a state that this step saves is next due.
    pub fn wake_worker(&mut self, at: Millis) {
        self.notify(Notice::Signal {
            topic: worker::TOPIC.to_owned(),
            due_at: Some(at),
        });
    }

    pub fn publish(&mut self, records: Vec<AuditRecord>) {
        (self.step.notices).extend(records.into_iter().map(Notice::Record));
    }

    pub fn log(&mut self, level: Level, message: String) {
        self.notify(Notice::Log {
            level,
            message,
            code: None,
        });
    }

    /// For an error that has no caller to go to. `what` is as in `delegation "a" is damaged`.
    pub fn log_error(&mut self, what: &str, error: &Error) {
        self.notify(Notice::Log {
            level: Level::Error,
            message: format!("{what}: {error}"),
            code: Some(error.code()),
        });
    }

    pub fn remember(&mut self, key: String, value: Option<String>) {
        self.notify(Notice::Remember { key, value });
    }

    /// Starts `stage` in the background, unless its twin under `key` is in flight.
    pub fn start_job(&mut self, key: String, group: String, stage: impl Into<Stage>) {
        self.step.jobs.push(Job {
            key,
            group,
            share: worker::SHARE,
            next: Next(Box::new(stage.into())),
        });
    }

    /// Answers the caller now, although the command goes on. A later reply is ignored.
    pub fn reply_early(&mut self, reply: impl Into<Reply>) {
        self.step.reply = Some(reply.into());
    }

    pub fn trace(&mut self, name: &'static str, attributes: &[(&'static str, &str)]) {
        let attributes = (attributes.iter())
            .map(|&(name, value)| (name, value.to_owned()))
            .collect();
        self.step.span = Some(Span { name, attributes });
    }

    pub fn finish(self, then: Flow) -> Step {
        let mut step = self.step;
        let then = match then {
            Ok(then) => then,
            Err(Stop::Failed(error)) => return Step::refusal(error),
            Err(Stop::Read) => {
                return Step {
                    watch: step.watch,
                    retry_store_after: step.retry_store_after,
                    reads: self.store.into_reads(),
                    ..Step::default()
                };
            }
        };
        step.writes = self.store.into_writes();
        match then {
            Then::Reply(reply) => step.reply = step.reply.or(Some(reply)),
            Then::Fail(error) => step.error = Some(error.into()),
            Then::Relay(failure) => step.error = Some(failure),
            Then::Act(action, stage) => {
                step.action = Some(action);
                step.next = Some(Next(Box::new(stage)));
            }
            Then::Continue(stage) => step.next = Some(Next(Box::new(stage))),
        }
        step
    }
}
