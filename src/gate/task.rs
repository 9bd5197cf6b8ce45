//! What the control plane says of the task. It describes the task record, not the world.

use serde::{Deserialize, Serialize};

use super::event::{Event, Party, TaskChange};
use super::settlement::{Reason, Undone};
use super::state::Cause;
use super::terms::Exemption;
use super::transition::Transition;
use crate::blob;
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::limits;
use crate::protocol::{Report, Status};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Task {
    pub id: Option<String>,
    pub phase: Phase,
    /// When the phase last changed.
    pub since: Millis,
    pub spelling: Option<String>,
    pub generation: u32,
    /// The first run under this id, where a protocol lets another run take the id over.
    pub run: Option<String>,
    /// Some status said `completed`, even if another ending stands.
    pub was_seen_completed: bool,
    /// The peer's latest word on it was too large or too deep to read.
    pub is_unreadable: bool,
    /// An answer showed another delegation's task, as when a workflow engine replays `open` with
    /// a new id and feeds it the answer that it recorded.
    pub is_anothers: bool,
}

blob::record!(Task {
    2: id,
    4: phase,
    6: since,
    8: spelling,
    10: generation,
    12: run,
    14: was_seen_completed,
    16: is_unreadable,
    18: is_anothers
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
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
            run: None,
            was_seen_completed: false,
            is_unreadable: false,
            is_anothers: false,
        }
    }

    pub fn is_other_than(&self, id: &str) -> bool {
        self.id.as_deref().is_some_and(|known| known != id)
    }

    /// Refuses an id that is not this task's, or that could not be asked about.
    pub(super) fn check_may_be(&self, id: &str) -> Result<()> {
        limits::label("the task id", id, limits::NAME)?;
        // However they are escaped, these would lead a URL out of its path.
        if matches!(id, "." | "..") {
            return Err(Error::invalid(format!("{id:?} cannot be a task id")));
        }
        if self.is_other_than(id) {
            return Err(Error::invalid(format!(
                "the message is about the task {:?}, which is not this delegation's",
                limits::excerpt(id)
            )));
        }
        Ok(())
    }
}

impl Transition {
    /// Takes what a peer said of the task. Returns whether it is the task as it now stands.
    pub(super) fn take_task(&mut self, report: Report) -> Result<bool> {
        self.identify_task(&report.id)?;
        // A context or a state's name that is too long or unprintable is dropped. The status
        // counts.
        let is_fit = |name: &String| limits::label("", name, limits::NAME).is_ok();
        if let Some(context) = report.context.filter(is_fit) {
            self.gate.peer.context = Some(context);
        }
        let task = &mut self.gate.task;
        task.run = task.run.take().or(report.run.filter(is_fit));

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
        task.is_unreadable = false;

        let spelling = report.spelling.as_deref().map(limits::excerpt);
        if task.phase.is_final() && !restarted && phase != task.phase {
            let (stands, peer_state) = (task.phase, spelling.as_deref());
            self.record_folded(
                phase.into(),
                Event::StatusContradicted { stands, peer_state },
            );
            if phase == Phase::Completed {
                self.learn_of_completion();
            }
            return Ok(false);
        }
        task.spelling = spelling;
        if restarted {
            task.generation = generation;
            task.was_seen_completed = false;
            self.cancel_afresh();
        }
        self.enter(phase);
        Ok(true)
    }

    /// Learns the task's id, or checks it against the one known.
    pub(super) fn identify_task(&mut self, id: &str) -> Result<()> {
        let gate = &mut self.gate;
        gate.task.check_may_be(id)?;
        if gate.task.id.is_none() {
            gate.task.id = Some(id.to_owned());
            gate.last_error = None;
            // A repeat under the first send's key has shown its task, in time to see it end.
            if let Some(recipe) = gate.recipe.as_mut().filter(|_| !gate.task.phase.is_final()) {
                recipe.has_unseen_task = false;
            }
            if gate
                .closing()
                .is_some_and(|it| it.reason == Reason::NeverStarted)
            {
                self.dispute("the supplier has a task for work that was taken as never started");
            }
            self.poll_afresh();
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
        gate.task.is_unreadable = false;

        let we_asked = phase == Phase::Canceled && gate.schedule.cancel.attempts > 0;
        let by = if we_asked {
            Party::Delegator
        } else {
            Party::Peer
        };
        let Task { id, spelling, .. } = gate.task.clone();
        let change = TaskChange {
            task: phase,
            task_id: id.as_deref(),
            peer_state: spelling.as_deref(),
            by: phase.has_ended().then_some(by),
        };
        match phase {
            _ if phase.is_final() => self.record(Event::TaskEnded(change)),
            // Replicas that do not share their tasks say "working" and "not found" by turns.
            Phase::Gone => self.record_folded("", Event::TaskEnded(change)),
            _ => self.record_folded(phase.into(), Event::TaskChanged(change)),
        }
        if phase == Phase::Completed {
            self.learn_of_completion();
        } else if phase.is_abortive() {
            self.owe_undo(Cause::TaskEnded);
        }
    }

    /// Whoever closed the gate as undone did not know that the work would be done.
    pub(super) fn learn_of_completion(&mut self) {
        let is_news = !std::mem::replace(&mut self.gate.task.was_seen_completed, true);
        let gate = &self.gate;
        let has_effects = gate.terms.exemption != Some(Exemption::ReadOnly);
        if is_news && has_effects && gate.closing().is_some() && gate.undone() != Undone::Never {
            self.dispute("the work completed after it was taken as undone");
        }
    }
}
