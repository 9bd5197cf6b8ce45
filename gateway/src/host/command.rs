//! The loop: call the engine, fetch its reads, commit its writes, and perform its action.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use holdback::engine::store::{Read, Row, Source, Writes};
use holdback::engine::{
    self, Action, Answer, Command, HostState, Input, Job, Level, Notice, Reply, Step,
};
use tokio::sync::oneshot;

use super::actions::Stream;
use super::jobs::Slot;
use super::signals::Watch;
use super::{Error, Given, Host, now};
use crate::{lock, metrics};

type Caller = oneshot::Sender<Result<Reply, Error>>;

/// One command or job, from its first step to its last.
pub(super) struct Running {
    pub host: Host,
    pub given: Given,
    pub watch: Watch,
    pub stream: Option<Stream>,
    caller: Option<Caller>,
    slot: Option<Slot>,
}

pub(super) fn start(host: &Host, command: Command, given: Given, caller: Caller) {
    let mut running = Running::new(host, given);
    running.caller = Some(caller);
    host.0.tasks.spawn(running.run(Input {
        command: Some(command),
        ..Input::default()
    }));
}

fn start_job(host: &Host, job: Job) {
    let Some(mut slot) = Slot::reserve(host, &job) else {
        return;
    };
    let mut running = Running::new(host, Given::default());
    host.0.tasks.spawn(async move {
        let turn = running
            .host
            .0
            .stopping
            .run_until_cancelled(slot.take_turn());
        if turn.await.is_some() {
            running.slot = Some(slot);
            let input = Input {
                next: Some(job.next),
                ..Input::default()
            };
            running.run(input).await;
        }
    });
}

impl Running {
    fn new(host: &Host, given: Given) -> Self {
        Self {
            host: host.clone(),
            given,
            watch: Watch::new(host),
            stream: None,
            caller: None,
            slot: None,
        }
    }

    async fn run(mut self, mut input: Input) {
        loop {
            let mut step = match self.commit_step(&input).await {
                Ok(step) => step,
                Err(cause) => return self.reply(Err(Error::Store(cause))),
            };
            self.take_effect(&mut step);
            if step.next.is_none() {
                return;
            }
            let answer = match step.action {
                Some(Action::Sleep { until, at_most }) => match self.sleep(until, at_most).await {
                    Some(slept) => Some(Answer::Woke { slept }),
                    None => return,
                },
                Some(action) => Some(self.perform(action).await),
                None => None,
            };
            tokio::task::consume_budget().await;
            input = Input {
                next: step.next,
                answer,
                ..Input::default()
            };
        }
    }

    /// Calls the engine until it has its rows, and its writes have committed.
    async fn commit_step(&mut self, input: &Input) -> Result<Step> {
        let mut rows = BTreeMap::new();
        let mut is_failing = false;
        loop {
            let mut step = self.call_engine(input, &mut rows);
            if let Some(topic) = step.watch.take() {
                self.watch.add(topic);
            }
            let outcome = match std::mem::take(&mut step.reads) {
                reads if reads.is_empty() => self.host.commit(step.writes.take()).await,
                reads => match try_join_all(reads.into_iter().map(|it| self.host.read(it))).await {
                    Ok(found) => {
                        rows.extend(found);
                        continue;
                    }
                    Err(cause) => Err(cause),
                },
            };
            match (outcome, step.retry_store_after) {
                (Ok(true), _) => return Ok(step),
                (Ok(false), _) => metrics::get().conflict(),
                (Err(cause), Some(wait)) if !self.host.0.stopping.is_cancelled() => {
                    if !std::mem::replace(&mut is_failing, true) {
                        let error = format!("{cause:#}");
                        tracing::error!(error, "the store failed, and is being tried again");
                    }
                    tokio::time::sleep(Duration::from_millis(wait)).await;
                }
                (Err(cause), _) => return Err(cause),
            }
            rows.clear();
        }
    }

    /// Whatever is read during the call is added to `rows`.
    fn call_engine(&self, input: &Input, rows: &mut BTreeMap<String, Vec<Row>>) -> Step {
        let whole = Input {
            rows: rows.clone(),
            now: now(),
            host: self.state(),
            ..input.clone()
        };
        let (host, rows) = (&self.host.0, RefCell::new(rows));
        engine::run_reading(&host.config, whole, &|read| {
            let Source::Sql(statement) = &read.source else {
                return None;
            };
            let found = host.store.read_at_once(statement)?;
            rows.borrow_mut().insert(read.id.clone(), found.clone());
            Some(found)
        })
    }

    fn state(&self) -> HostState {
        let host = &self.host.0;
        HostState {
            has_worker: host.has_worker.load(Ordering::Relaxed),
            jobs: host.jobs.counts(),
            streams: host.streams.load(Ordering::Relaxed),
            clients: Vec::new(),
            caller_has_gone: self.given.gone.is_cancelled(),
        }
    }

    fn take_effect(&mut self, step: &mut Step) {
        let mut signals = Vec::new();
        for notice in step.notices.drain(..) {
            match notice {
                Notice::Signal { topic, due_at } => signals.push((topic, due_at)),
                notice => self.note(notice),
            }
        }
        match (step.error.take(), step.reply.take()) {
            (Some(failure), _) => self.reply(Err(Error::Refused(failure))),
            (None, Some(reply)) => self.reply(Ok(reply)),
            (None, None) if step.next.is_none() => self.slot = None,
            (None, None) => {}
        }
        for job in step.jobs.drain(..) {
            start_job(&self.host, job);
        }
        for (topic, due_at) in signals {
            self.host.0.signals.send(&topic, due_at);
        }
    }

    fn note(&self, notice: Notice) {
        let host = &self.host.0;
        match notice {
            Notice::Record(record) => metrics::get().record(&record),
            Notice::Remember { key, value } => {
                match value {
                    Some(value) => lock(&host.memory).insert(key, value),
                    None => lock(&host.memory).remove(&key),
                };
            }
            Notice::Connected { endpoint, .. } => {
                let front = self.given.front.as_ref().map(Arc::clone);
                lock(&host.connected).extend(front.map(|it| (endpoint, it)));
            }
            Notice::Log {
                level,
                message,
                code,
            } => match level {
                Level::Info => tracing::info!(code, "{message}"),
                Level::Warning => tracing::warn!(code, "{message}"),
                Level::Error => tracing::error!(code, "{message}"),
            },
            // Credentials belong to an upstream, so none are kept for a delegation.
            _ => {}
        }
    }

    fn reply(&mut self, reply: Result<Reply, Error>) {
        self.slot = None;
        let unheard = match self.caller.take() {
            Some(caller) => caller.send(reply).err(),
            None => Some(reply),
        };
        if let Some(Err(error)) = unheard {
            tracing::error!(%error, "work stopped");
        }
    }

    /// Gives how long it slept, or nothing if the command is to be dropped.
    async fn sleep(&mut self, until: Option<u64>, at_most: u64) -> Option<u64> {
        let gone = &self.given.gone;
        let abandoned = async {
            let Some(caller) = &mut self.caller else {
                return std::future::pending().await;
            };
            gone.run_until_cancelled(caller.closed()).await;
        };
        tokio::select! {
            biased;
            () = self.host.0.stopping.cancelled() => None,
            () = abandoned => None,
            slept = self.watch.sleep(until, at_most) => Some(slept),
        }
    }
}

impl Host {
    async fn read(&self, Read { id, source }: Read) -> Result<(String, Vec<Row>)> {
        let rows = match source {
            Source::Sql(statement) => self.0.store.read(statement).await?,
            Source::Recall(key) => {
                let value = lock(&self.0.memory).get(&key).cloned();
                Vec::from_iter(value.map(|it| Row::from_iter([("value", it.into())])))
            }
            Source::Get(_) | Source::Scan { .. } => bail!("this store speaks only SQL"),
        };
        Ok((id, rows))
    }

    async fn commit(&self, writes: Option<Writes>) -> Result<bool> {
        match writes {
            None => Ok(true),
            Some(Writes::Sql(statements)) => self.0.store.commit(statements).await,
            Some(Writes::Batch(_)) => bail!("this store speaks only SQL"),
        }
    }
}
