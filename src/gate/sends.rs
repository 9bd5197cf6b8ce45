//! Whether the work can have started. A second send could order it twice, so it is made only to a
//! supplier whose ledger knows a repeat, or when every send so far is known not to have started.

use super::event::Event;
use super::settlement::Reason;
use super::state::Gate;
use super::task::Phase;
use super::ticket::Ticket;
use super::transition::Transition;
use crate::blob;
use crate::clock::{Millis, SECOND};
use crate::error::{Error, Result};

/// How long a send with no outcome is waited for, before its task is looked for too.
const SEND_GRACE: Millis = 30 * SECOND;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sends {
    pub count: u32,
    pub first_at: Millis,
    pub latest_at: Millis,
    /// The sends that have had no outcome, oldest first.
    pub pending: Vec<Pending>,
    /// One that is no longer pending may have reached a handler.
    pub may_have_started: bool,
    /// The first was saved in format 1, whose sends put no mark of their owner on a run.
    pub began_in_format_1: bool,
}

blob::record!(Sends {
    2: count,
    4: first_at,
    6: latest_at,
    8: pending,
    10: may_have_started,
    12: began_in_format_1
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pending {
    pub attempt: u32,
    /// The time after which this send is not begun, and is cut.
    pub limit: Millis,
}

blob::record!(Pending {
    2: attempt,
    4: limit
});

impl Sends {
    fn first(now: Millis) -> Self {
        Self {
            count: 0,
            first_at: now,
            latest_at: now,
            pending: Vec::new(),
            may_have_started: false,
            began_in_format_1: false,
        }
    }

    /// Notes another send, and gives its number.
    fn add(&mut self, now: Millis, limit: Millis) -> u32 {
        // A host that crashed never reports its send, and the list must not grow for ever.
        let before = self.pending.len();
        self.pending.retain(|send| send.limit > now);
        self.may_have_started |= self.pending.len() < before;

        self.count = self.count.saturating_add(1);
        self.latest_at = now;
        let attempt = self.count;
        self.pending.push(Pending { attempt, limit });
        attempt
    }

    /// Notes the outcome of one send.
    fn conclude(&mut self, attempt: u32, may_have_started: bool) {
        self.pending.retain(|send| send.attempt != attempt);
        self.may_have_started |= may_have_started;
    }

    fn latest_pending(&self) -> Option<&Pending> {
        self.pending.last().filter(|it| it.attempt == self.count)
    }

    /// The send that an outcome is taken to be of, when its host does not say.
    pub(super) fn awaited(&self) -> u32 {
        self.pending.last().map_or(self.count, |send| send.attempt)
    }
}

impl Gate {
    /// Whether any send so far may have reached a handler. One with no outcome yet may have.
    pub fn may_have_started(&self) -> bool {
        self.sends.as_ref().is_some_and(|sends| {
            sends.may_have_started
                || !sends.pending.is_empty()
                || self.task.id.is_some()
                || self.receipt.is_some()
        })
    }

    /// Whether a run under this delegation's id may be ours although it bears no owner's mark.
    pub fn was_sent_by_format_1(&self) -> bool {
        self.sends.as_ref().is_some_and(|it| it.began_in_format_1)
    }

    /// Whether the work was sent, and every send is known to have started nothing.
    pub(super) fn every_send_failed(&self) -> bool {
        self.task.phase == Phase::InDoubt && !self.may_have_started()
    }

    /// The time after which the latest send is not begun, and is cut. Absent before the first.
    pub fn send_limit(&self) -> Option<Millis> {
        let sends = self.sends.as_ref()?;
        let concluded = sends.latest_at.saturating_add(self.terms.send_within);
        Some(sends.latest_pending().map_or(concluded, |it| it.limit))
    }

    /// Until when a send that has had no outcome may still be on its way.
    pub(super) fn in_flight_until(&self) -> Option<Millis> {
        self.in_flight_limit().filter(|limit| *limit > self.now)
    }

    /// The latest time limit of the sends that have had no outcome.
    pub(super) fn in_flight_limit(&self) -> Option<Millis> {
        self.sends.as_ref()?.pending.iter().map(|it| it.limit).max()
    }

    /// From when the reply to the latest send is no longer waited for.
    pub(super) fn lost_from(&self) -> Option<Millis> {
        let in_doubt = self.task.phase == Phase::InDoubt;
        let sends = self.sends.as_ref().filter(|_| in_doubt)?;
        let pending = sends.latest_pending();
        Some(pending.map_or(sends.latest_at, |it| {
            it.limit.min(sends.latest_at.saturating_add(SEND_GRACE))
        }))
    }

    /// From when the worker may send the work: again, or for the first time once it is approved.
    pub(super) fn resend_from(&self) -> Option<Millis> {
        if self.is_approved_and_unsent() {
            return (!self.terms.approval_only_permits).then_some(0);
        }
        let repeat_is_known =
            self.supplier_can_attest() && self.extension.is_relied_on() && !self.task.is_anothers;
        let is_safe =
            repeat_is_known || self.every_send_failed() || self.key_lasts_until().is_some();
        let from = self
            .lost_from()
            .filter(|_| is_safe && self.undo.is_none())?;
        Some(from.max(self.schedule.resend.not_before))
    }

    /// When sends that keep failing to start are given up. A cooperative supplier's never are.
    pub(super) fn give_up_at(&self) -> Option<Millis> {
        let applies = self.every_send_failed() && !self.supplier_can_attest();
        let sends = self.sends.as_ref().filter(|_| applies)?;
        Some(sends.first_at.saturating_add(self.terms.confirm_within))
    }
}

impl Transition {
    /// Hands out [`Ticket::Send`]. A repeat is allowed only while [`Ticket::Resend`] is due.
    pub fn submit(&mut self) -> Result<()> {
        if self.gate.sends.is_none() && self.gate.approval.as_ref().is_some_and(|it| !it.is_raise) {
            self.gate.check_approved()?;
        }
        self.check_wanted("send it")?;
        let gate = &mut self.gate;
        let now = gate.now;
        if gate.sends.is_some() && gate.resend_from().is_none_or(|at| at > now) {
            return Err(Error::not_allowed(match gate.every_send_failed() {
                true => "the supplier asked for a wait before the next send, and it is not over",
                false => "the work was already sent, and another send could order it twice",
            }));
        }
        let mut limit = now.saturating_add(gate.terms.send_within);
        if gate.may_have_started() {
            // A repeat that arrived after its key had expired would be a new order.
            limit = gate
                .key_lasts_until()
                .map_or(limit, |until| limit.min(until));
            if let Some(recipe) = &mut gate.recipe {
                recipe.was_repeated = true;
                recipe.has_unseen_task |= !recipe.is_plain;
            }
        }
        self.hand_out_send(limit);
        Ok(())
    }

    pub(super) fn hand_out_send(&mut self, limit: Millis) {
        let (now, gate) = (self.gate.now, &mut self.gate);
        // Sends that ran out of time are about to be forgotten. Their lease must outlast them, or
        // the refusal of this one would leave none.
        let pending = gate.sends.iter().flat_map(|it| &it.pending);
        let expired = pending.map(|it| it.limit).filter(|it| *it <= now).max();
        if let (Some(recipe), Some(limit)) = (&mut gate.recipe, expired) {
            recipe.sent_until = recipe.sent_until.max(limit);
        }
        let attempt = gate.sends.get_or_insert(Sends::first(now)).add(now, limit);
        if gate.task.phase == Phase::Unsent {
            gate.task.phase = Phase::InDoubt;
            gate.task.since = now;
        }
        self.tickets.push(Ticket::Send(attempt));
        self.record_folded("", Event::RequestSent { attempt });
    }

    pub(super) fn conclude_send(&mut self, attempt: u32, may_have_started: bool) {
        let gate = &mut self.gate;
        if let Some(sends) = &mut gate.sends {
            sends.conclude(attempt, may_have_started);
        }
        if let Some(recipe) = gate.recipe.as_mut().filter(|_| may_have_started) {
            recipe.sent_until = recipe.sent_until.max(gate.now);
        }
    }

    /// Releases the hold, if every send is known to have started nothing.
    pub(super) fn give_up_sending(&mut self) {
        if self.gate.every_send_failed() && self.gate.closing().is_none() {
            self.enter(Phase::Rejected);
            self.close(self.gate.release_all(Reason::NeverStarted));
        }
    }
}
