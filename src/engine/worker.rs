//! The worker: looks for what is due, starts a job for each, and sleeps.
//!
//! It claims nothing. A job loads its state and saves a step, so if several workers start the same
//! one, the first to save has the work and the others find nothing due.

use serde::{Deserialize, Serialize};

use super::context::{Context, Flow, Then};
use super::store::{Cursor, Page};
use super::{Action, Answer, Reply, buyer, supplier};
use crate::clock::{Millis, SECOND};

pub(super) const TOPIC: &str = "worker";
/// How many jobs of one group run at once, so that one slow peer cannot take every turn.
pub(super) const SHARE: usize = 16;
/// How many run at once in all.
const JOBS: usize = 256;
pub(super) const STORE_RETRY: Millis = SECOND / 2;
/// How often to look for what other processes have made due.
const IDLE: Millis = SECOND;
/// How often to look whether jobs have ended, when only that is waited for.
const BRIEF: Millis = 20;
const PAGE: usize = 32;

/// One order in which due work is read. A worker takes its queues in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Queue {
    UrgentDelegations,
    Delegations,
    Ledgers,
}

/// What to read of a queue.
pub(crate) struct Wanted<'a> {
    /// Groups that have their share of the jobs already.
    pub busy: &'a [&'a str],
    pub after: Option<Cursor>,
    pub limit: usize,
}

/// A state that is, or will be, due, and the job that takes it further.
pub(crate) struct Due {
    pub at: Millis,
    pub key: String,
    pub group: String,
    pub stage: super::Stage,
}

/// One pass through the queues.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pass {
    queue: usize,
    after: Option<Cursor>,
    /// The earliest that anything seen so far will be due.
    next_at: Option<Millis>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// `chores_at` is when periodic jobs were last started.
    Working {
        pass: Pass,
        chores_at: Millis,
    },
    /// What comes due after `began_at` is for the next run, or a quick poll would never let it end.
    RunningOnce {
        pass: Pass,
        began_at: Millis,
    },
    Finishing,
}

impl From<Stage> for super::Stage {
    fn from(stage: Stage) -> Self {
        Self::Worker(stage)
    }
}

pub(super) fn work(cx: &mut Context) -> Flow {
    keep_working(cx, Pass::default(), 0)
}

pub(super) fn run_due(cx: &mut Context) -> Flow {
    supplier::start_periodic_jobs(cx);
    run_once(cx, Pass::default(), cx.now)
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: &Answer) -> Flow {
    match stage {
        // A test's clock may stand still, and periodic jobs are due all the same.
        Stage::Working { pass, .. } if matches!(answer, Answer::Woke { slept } if *slept >= IDLE / 2) => {
            keep_working(cx, pass, 0)
        }
        Stage::Working { pass, chores_at } => keep_working(cx, pass, chores_at),
        Stage::RunningOnce { pass, began_at } => run_once(cx, pass, began_at),
        Stage::Finishing => finish(cx),
    }
}

/// Tells the worker that a job of `group` is ending, if it may be waiting for that.
pub(super) fn make_room(cx: &mut Context, group: &str) {
    if cx.host.jobs.get(group).is_some_and(|jobs| *jobs >= SHARE) || room(cx) == 0 {
        cx.signal(TOPIC.to_owned());
    }
}

fn keep_working(cx: &mut Context, mut pass: Pass, mut chores_at: Millis) -> Flow {
    cx.watch(TOPIC.to_owned());
    cx.outlast_store_failure();
    if cx.now.abs_diff(chores_at) >= IDLE {
        supplier::start_periodic_jobs(cx);
        chores_at = cx.now;
    }
    let host = cx.host;
    let busy = host.jobs.iter().filter(|(_, jobs)| **jobs > SHARE);
    let busy: Vec<_> = busy.map(|(group, _)| group.as_str()).collect();
    if room(cx) > 0 && pass.start_jobs(cx, cx.now, &busy)? {
        return Ok(Then::next(Stage::Working { pass, chores_at }));
    }
    // Anything later is found by the next pass, and so is anything that a signal tells of.
    let until = Some(pass.next_at.unwrap_or(Millis::MAX).min(cx.now + IDLE));
    let sleep = Action::Sleep {
        until,
        at_most: IDLE,
    };
    let pass = Pass::default();
    Ok(Then::act(sleep, Stage::Working { pass, chores_at }))
}

fn run_once(cx: &mut Context, mut pass: Pass, began_at: Millis) -> Flow {
    if cx.host.jobs.values().sum::<usize>() >= JOBS {
        return Ok(Then::act(
            brief_sleep(),
            Stage::RunningOnce { pass, began_at },
        ));
    }
    Ok(match pass.start_jobs(cx, began_at, &[])? {
        true => Then::next(Stage::RunningOnce { pass, began_at }),
        false => Then::next(Stage::Finishing),
    })
}

fn finish(cx: &mut Context) -> Flow {
    if !cx.host.jobs.is_empty() {
        return Ok(Then::act(brief_sleep(), Stage::Finishing));
    }
    let firsts: Vec<_> = (queues(cx).into_iter())
        .map(|queue| first_due_at(cx, queue))
        .collect();
    let firsts = firsts.into_iter().collect::<Flow<Vec<_>>>()?;
    let due_at = firsts.into_iter().flatten().min();
    Ok(Then::Reply(Reply::NextDue { due_at }))
}

fn first_due_at(cx: &mut Context, queue: Queue) -> Flow<Option<Millis>> {
    let mut after = None;
    loop {
        let page = queue.read(
            cx,
            Wanted {
                busy: &[],
                after,
                limit: PAGE,
            },
        )?;
        after = page.next;
        if !page.rows.is_empty() || after.is_none() {
            return Ok(page.rows.first().map(|due| due.at));
        }
    }
}

impl Pass {
    /// Starts the jobs of the next rows that are due by `by`. True if there may be more.
    fn start_jobs(&mut self, cx: &mut Context, by: Millis, busy: &[&str]) -> Flow<bool> {
        let mut pages = Vec::new();
        for queue in queues(cx).into_iter().skip(self.queue) {
            let (after, limit) = (self.after.take(), PAGE);
            pages.push(queue.read(cx, Wanted { busy, after, limit }));
        }
        for page in pages {
            let Page { rows, next } = page?;
            let later = rows.iter().map(|due| due.at).find(|at| *at > by);
            for due in rows.into_iter().filter(|due| due.at <= by) {
                cx.start_job(due.key, due.group, due.stage);
            }
            if later.is_none() && next.is_some() {
                self.after = next;
                return Ok(true);
            }
            self.next_at = self.next_at.into_iter().chain(later).min();
            self.queue += 1;
        }
        Ok(false)
    }
}

impl Queue {
    fn read(self, cx: &mut Context, wanted: Wanted) -> Flow<Page<Due>> {
        match self {
            Self::UrgentDelegations => buyer::due(cx, true, wanted),
            Self::Delegations => buyer::due(cx, false, wanted),
            Self::Ledgers => supplier::due(cx, wanted),
        }
    }
}

fn queues(cx: &Context) -> Vec<Queue> {
    let mut queues = Vec::new();
    if cx.config.gate.is_some() {
        queues.extend([Queue::UrgentDelegations, Queue::Delegations]);
    }
    if cx.config.ledger.is_some() {
        queues.push(Queue::Ledgers);
    }
    queues
}

/// How many more jobs may start. One that waits for its group's turn takes no room.
fn room(cx: &Context) -> usize {
    let running = cx.host.jobs.values().map(|jobs| SHARE.min(*jobs));
    JOBS.saturating_sub(running.sum())
}

fn brief_sleep() -> Action {
    Action::Sleep {
        until: None,
        at_most: BRIEF,
    }
}
