//! What the control plane says of the task. It describes the task record, not the world.

use serde::{Deserialize, Serialize};

use super::settlement::Reason;
use super::state::Cause;
use super::transition::Transition;
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::json::Object;
use crate::limits;
use crate::protocol::{Report, Status};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Task {
    pub id: Option<String>,
    pub phase: Phase,
    /// When the phase last changed.
    pub since: Millis,
    pub spelling: Option<String>,
    pub generation: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Unsent,
    InDoubt,
    Working,
    Interrupted,
    Completed,
    Failed,
    Canceled,
    Rejected,
    /// "Not found", which covers purged, unknown to this replica, and hidden from this caller.
    Gone,
}

impl Phase {
    pub fn is_running(self) -> bool {
        matches!(self, Self::Working | Self::Interrupted)
    }

    pub fn has_ended(self) -> bool {
        self.is_final() || self == Self::Gone
    }

    /// Ended in a way that no later status changes.
    pub fn is_final(self) -> bool {
        self == Self::Completed || self.is_abortive()
    }

    /// Ended short, at a point that may have left effects behind.
    fn is_abortive(self) -> bool {
        matches!(self, Self::Failed | Self::Canceled | Self::Rejected)
    }
}

impl From<Status> for Phase {
    fn from(status: Status) -> Self {
        match status {
            Status::Working => Self::Working,
            Status::Interrupted => Self::Interrupted,
            Status::Completed => Self::Completed,
            Status::Failed => Self::Failed,
            Status::Canceled => Self::Canceled,
            Status::Rejected => Self::Rejected,
        }
    }
}

impl Task {
    pub fn unsent(now: Millis) -> Self {
        Self {
            id: None,
            phase: Phase::Unsent,
            since: now,
            spelling: None,
            generation: 0,
        }
    }

    pub fn is_other_than(&self, id: &str) -> bool {
        self.id.as_deref().is_some_and(|known| known != id)
    }
}

impl Transition {
    /// Takes what a peer said of the task. Returns whether it is the task as it now stands.
    pub(super) fn take_report(&mut self, report: Report) -> Result<bool> {
        self.identify_task(&report.id)?;
        if let Some(context) = report.context {
            limits::label("the context id", &context, limits::NAME)?;
            self.gate.peer.context = Some(context);
        }

        let task = &mut self.gate.task;
        let generation = report.generation.unwrap_or(task.generation);
        if generation < task.generation {
            return Ok(false);
        }
        let restarted = generation > task.generation;
        let phase = match report.status {
            Some(status) => status.into(),
            None if restarted || matches!(task.phase, Phase::InDoubt | Phase::Gone) => {
                Phase::Working
            }
            None => return Ok(task.phase.is_running()),
        };

        let spelling = report.spelling.as_deref().map(limits::excerpt);
        if task.phase.is_final() && !restarted && phase != task.phase {
            let detail = Object::new()
                .with("stands", task.phase)
                .with("peer_state", spelling);
            self.record("status_contradicted", detail);
            return Ok(false);
        }
        task.spelling = spelling;
        if restarted {
            task.generation = generation;
            self.cancel_afresh();
        }
        self.enter(phase);
        Ok(true)
    }

    /// Learns the task's id, or checks it against the one known.
    pub(super) fn identify_task(&mut self, id: &str) -> Result<()> {
        limits::label("the task id", id, limits::NAME)?;
        // However they are escaped, these would lead a URL out of its path.
        if matches!(id, "." | "..") {
            return Err(Error::invalid(format!("{id:?} cannot be a task id")));
        }
        if self.gate.task.is_other_than(id) {
            return Err(Error::invalid(format!(
                "the message is about the task {:?}, which is not this delegation's",
                limits::excerpt(id)
            )));
        }
        if self.gate.task.id.is_none() {
            self.gate.task.id = Some(id.to_owned());
            self.gate.last_error = None;
            self.poll_afresh();
            if self
                .gate
                .settlement
                .is_some_and(|it| it.reason == Reason::NeverStarted)
            {
                self.dispute("the supplier has a task for work that was taken as never started");
            }
        }
        Ok(())
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        let gate = &mut self.gate;
        if gate.task.phase == phase {
            return;
        }
        gate.task.phase = phase;
        gate.task.since = gate.now;

        let detail = Object::new()
            .with("task", phase)
            .with("task_id", &gate.task.id)
            .with("peer_state", &gate.task.spelling);
        if phase.has_ended() {
            let asked = phase == Phase::Canceled && gate.schedule.cancel.attempts > 0;
            let by = if asked { "delegator" } else { "peer" };
            self.record("task_ended", detail.with("by", by));
        } else {
            self.record("task_changed", detail);
        }
        if phase.is_abortive() {
            self.owe_undo(Cause::TaskEnded);
        }
    }
}
