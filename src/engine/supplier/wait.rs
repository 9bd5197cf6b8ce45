//! Waiting on a ledger: for its receipt, for its fence, and for its task to be admitted.
//!
//! A caller is kept waiting, so these waits are in real time, whatever the host's clock says.

use serde::{Deserialize, Serialize};

use super::{Admission, Reply, Stage, Work, WorkId, config, inbound, ledgers};
use crate::clock::{Millis, SECOND};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::record;
use crate::engine::{Action, Answer};
use crate::error::{Error, Result};
use crate::ledger::{Ledger, Phase};

/// How often to look for what another replica has saved.
const RELOAD: Millis = SECOND / 4;
const ANSWER_WITHIN: Millis = 2 * SECOND;
const ADMISSION_WITHIN: Millis = 30 * SECOND;
const ADMISSION_RELOAD: Millis = 20;

record! {
    Fence in LEDGERS {
        delegator: String,
        id: String,
        fenced: bool,
    }
}

/// Waits for a receipt, and gives "pending" if none comes in time.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answering {
    work: WorkId,
    left: Millis,
    purpose: Purpose,
}

/// Which reply the answer goes in.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Purpose {
    Answer,
    Rejection,
    ToolResult,
    Message { context_id: Option<String> },
}

impl Answering {
    pub(super) fn new(
        cx: &Context,
        work: WorkId,
        within: Option<Millis>,
        purpose: Purpose,
    ) -> Result<Self> {
        let left = within.or(config(cx)?.answer_within);
        Ok(Self {
            work,
            left: left.unwrap_or(ANSWER_WITHIN),
            purpose,
        })
    }

    pub(super) fn after(mut self, answer: &Answer) -> Self {
        self.left = self.left.saturating_sub(slept(answer));
        self
    }

    /// With no worker in the process, the save is what retries an undo that has come due.
    pub(super) fn run(self, cx: &mut Context) -> Flow {
        cx.watch(self.work.topic());
        let ledger = ledgers::load(cx, &self.work)?.save(cx)?;
        if ledger.phase() == Phase::Undoing && self.left > 0 {
            let action = sleep(cx, &ledger, self.left);
            return Ok(Then::act(action, Stage::Answering(self)));
        }
        Ok(Then::reply(match self.purpose {
            Purpose::Answer => Reply::Answer {
                answer: ledger.answer(),
            },
            Purpose::Rejection => Reply::Work(Work::of(&ledger, Admission::Reject)),
            Purpose::ToolResult => Reply::Inbound(inbound::answer(&ledger)),
            Purpose::Message { context_id } => {
                Reply::Inbound(inbound::answer_in_message(&ledger, context_id)?)
            }
        }))
    }
}

/// Until the ledger changes, or something in it comes due.
pub(super) fn sleep(cx: &Context, ledger: &Ledger, at_most: Millis) -> Action {
    Action::Sleep {
        until: ledger.wake_at().filter(|at| *at > cx.now),
        at_most: at_most.min(RELOAD),
    }
}

/// It reads a copy of the fence, since it only stops the work early: no effect begins on its word.
pub(super) fn watch_fence(cx: &mut Context, work: WorkId) -> Flow {
    cx.watch(work.fence_topic());
    // No effect can begin while the store is down, so the work may go on.
    cx.outlast_store_failure();
    let fence = cx.store.get::<Fence>(&work.row_key())?;
    if fence.is_none_or(|fence| fence.fenced) {
        return Ok(Then::reply(Reply::Fenced { fenced: true }));
    }
    let (until, at_most) = (None, RELOAD);
    let action = Action::Sleep { until, at_most };
    Ok(Then::act(action, Stage::Watching(work)))
}

/// Looks for the work that owns a task.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Searching {
    task_id: String,
    /// Absent if it is not waited for.
    left: Option<Millis>,
}

impl Searching {
    pub(super) fn new(task_id: String, awaited: bool) -> Self {
        let left = awaited.then_some(ADMISSION_WITHIN);
        Self { task_id, left }
    }

    pub(super) fn after(mut self, answer: &Answer) -> Self {
        self.left = self.left.map(|left| left.saturating_sub(slept(answer)));
        self
    }

    pub(super) fn run(self, cx: &mut Context) -> Flow {
        let found = match (ledgers::owner_of(cx, &self.task_id)?, self.left) {
            (Some(work), _) => Some(Work::of(
                ledgers::load(cx, &work)?.ledger(),
                Admission::Resume,
            )),
            (None, None) => None,
            (None, Some(0)) => {
                return Err(Error::not_found("the ledger never admitted this task").into());
            }
            (None, Some(_)) => {
                let (until, at_most) = (None, ADMISSION_RELOAD);
                let action = Action::Sleep { until, at_most };
                return Ok(Then::act(action, Stage::Searching(self)));
            }
        };
        Ok(Then::reply(Reply::Found { found }))
    }
}

/// A sleep that failed ends the wait, which could otherwise spin.
pub(super) fn slept(answer: &Answer) -> Millis {
    match answer {
        Answer::Woke { slept } => *slept,
        Answer::Done {} => 0,
        _ => Millis::MAX,
    }
}
