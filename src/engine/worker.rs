//! The worker: looks for what is due, starts a job for each, and sleeps.
//!
//! It claims nothing. A job loads its state and saves a step, so if several workers start the same
//! one, the first to save has the work and the others find nothing due.

use serde::{Deserialize, Serialize};

use super::context::{Context, Flow, Then};
use super::store::{Cursor, Filter, Page};
use super::{Action, Answer, Reply, buyer, supplier};
use crate::clock::{self, MINUTE, Millis, SECOND};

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
    /// On a column that every queue has.
    pub filter: Option<Filter>,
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
    /// Only rows that were saved at a later time than this.
    saved_after: Option<Millis>,
}

/// When the worker last started each of its periodic jobs.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Started {
    supplier: Millis,
    clock_check: Millis,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Working {
        pass: Pass,
        started: Started,
    },
    /// What comes due after `began_at` is for the next run, or a quick poll would never let it end.
    RunningOnce {
        pass: Pass,
        began_at: Millis,
    },
    Finishing,
    /// A job that looks for what a fast clock has put off: see [`is_due`].
    CheckingClocks(Pass),
}

impl From<Stage> for super::Stage {
    fn from(stage: Stage) -> Self {
        Self::Worker(stage)
    }
}

pub(super) fn work(cx: &mut Context) -> Flow {
    keep_working(cx, Pass::default(), Started::default())
}

pub(super) fn run_due(cx: &mut Context) -> Flow {
    supplier::start_periodic_jobs(cx);
    start_clock_check(cx);
    run_once(cx, Pass::default(), cx.now)
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: &Answer) -> Flow {
    match stage {
        Stage::Working { pass, mut started } => {
            // A test's clock may stand still, and a chain's children are looked after all the same.
            if matches!(answer, Answer::Woke { slept } if *slept >= IDLE / 2) {
                started.supplier = 0;
            }
            keep_working(cx, pass, started)
        }
        Stage::RunningOnce { pass, began_at } => run_once(cx, pass, began_at),
        Stage::Finishing => finish(cx),
        Stage::CheckingClocks(mut pass) => Ok(match pass.start_jobs(cx, Millis::MAX, &[])? {
            true => Then::next(Stage::CheckingClocks(pass)),
            false => Then::done(),
        }),
    }
}

/// A row that was saved by a clock a day ahead would not be due for a day. So it is due at once,
/// and its state is set back to the right time.
pub(super) fn is_due(due_at: Option<Millis>, saved_at: Millis, now: Millis) -> bool {
    due_at.is_some_and(|at| at <= now || clock::ahead_by(saved_at, now).is_some())
}

/// It reads every row that will ever be due, so it is not done often.
fn start_clock_check(cx: &mut Context) {
    if let saved_after @ Some(_) = clock::latest_plausible(cx.now) {
        let pass = Pass {
            saved_after,
            ..Pass::default()
        };
        let name = "check clocks".to_owned();
        cx.start_job(name.clone(), name, Stage::CheckingClocks(pass));
    }
}

/// Tells the worker that a job of `group` is ending, if it may be waiting for that.
pub(super) fn make_room(cx: &mut Context, group: &str) {
    if cx.host.jobs.get(group).is_some_and(|jobs| *jobs >= SHARE) || room(cx) == 0 {
        cx.signal(TOPIC.to_owned());
    }
}

fn keep_working(cx: &mut Context, mut pass: Pass, mut started: Started) -> Flow {
    cx.watch(TOPIC.to_owned());
    cx.outlast_store_failure();
    if cx.now.abs_diff(started.supplier) >= IDLE {
        supplier::start_periodic_jobs(cx);
        started.supplier = cx.now;
    }
    if cx.now.abs_diff(started.clock_check) >= MINUTE {
        start_clock_check(cx);
        started.clock_check = cx.now;
    }
    let host = cx.host;
    let busy = host.jobs.iter().filter(|(_, jobs)| **jobs > SHARE);
    let busy: Vec<_> = busy.map(|(group, _)| group.as_str()).collect();
    if room(cx) > 0 && pass.start_jobs(cx, cx.now, &busy)? {
        return Ok(Then::next(Stage::Working { pass, started }));
    }
    // Anything later is found by the next pass, and so is anything that a signal tells of.
    let until = Some(pass.next_at.unwrap_or(Millis::MAX).min(cx.now + IDLE));
    let sleep = Action::Sleep {
        until,
        at_most: IDLE,
    };
    let pass = Pass::default();
    Ok(Then::act(sleep, Stage::Working { pass, started }))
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
                filter: None,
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
            let filter = (self.saved_after).map(|at| Filter::Above("updated_at", at.cast_signed()));
            pages.push(queue.read(
                cx,
                Wanted {
                    busy,
                    filter,
                    after,
                    limit,
                },
            ));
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
