//! What a gateway does to a gate, and how a gate stands to an agent that makes the same call again.

use super::balance::Flag;
use super::recipe::{Question, Verdict, step_bit};
use super::reply::{NotStarted, Rules};
use super::sends::Pending;
use super::settlement::Reason;
use super::state::Gate;
use super::task::Phase;
use super::terms::Settle;
use super::ticket::{Outcome, Source, Ticket};
use super::transition::Transition;
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::protocol::Call;

/// How a relayed call stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Course {
    AwaitsApproval,
    /// It has been approved, and is sent when the agent next asks.
    Permitted,
    /// It is on its way, until this time at the latest.
    InFlight(Millis),
    AwaitsRound,
    /// It may have ordered, and there is nothing to show for it.
    Unknown,
    /// It was answered, and the answer does not say that the order has gone through.
    Pending,
    /// Its order has gone through, or its task is running.
    Stands,
    Undoing,
    /// It has closed with nothing standing.
    Void,
}

impl Gate {
    pub fn course(&self) -> Course {
        let awaits_round = self.relayed.as_ref().is_some_and(|it| it.awaits_round);
        let is_by_recipe = self.recipe.as_ref().is_some_and(|it| it.basis.is_some());
        match self.closing() {
            Some(close) if close.paid => Course::Stands,
            Some(close) if close.reason == Reason::WrittenOff => Course::Unknown,
            // An order that turns up after a recipe has released the hold is undone. Any other
            // dispute waits for a person.
            Some(_) if self.disputed && !is_by_recipe => Course::Unknown,
            Some(_) if self.disputed && self.has_standing_order() => Course::Undoing,
            Some(_) => Course::Void,
            None if self.undo.is_some() || self.settlement.is_some() => Course::Undoing,
            None if self.awaits_approval() && self.sends.is_none() => Course::AwaitsApproval,
            None if self.sends.is_none() => Course::Permitted,
            None if self.is_completed() || self.task.phase.is_running() => Course::Stands,
            None if self.task.phase == Phase::Completed => Course::Pending,
            None => match self.in_flight_until() {
                Some(_) if awaits_round => Course::AwaitsRound,
                Some(until) => Course::InFlight(until),
                None => Course::Unknown,
            },
        }
    }

    /// Whether the same call is still a repeat of this one. It is for as long as this one is open.
    pub fn is_recent(&self) -> bool {
        let (Some(relayed), Some(close)) = (&self.relayed, self.closing()) else {
            return true;
        };
        // An order that was pending has its answer when it goes through, which is when it is paid
        // for. One that nobody collected has had its wait before that.
        let has_waited = relayed.ready_at.is_some() && !relayed.is_collected;
        let answered_at = match self.task.phase {
            Phase::Completed if close.paid && has_waited => self.task.since,
            _ => close.at,
        };
        self.now < answered_at.saturating_add(relayed.repeat_within)
    }

    /// Whether a send is on its way, its answer has yet to be read, or the worker is going to repeat
    /// it under the same key.
    pub fn may_yet_be_answered(&self) -> bool {
        match self.course() {
            Course::InFlight(_) => true,
            Course::Pending => self.wants_appraisal(),
            _ => self.resend_from().is_some(),
        }
    }

    pub fn is_collected(&self) -> bool {
        self.relayed.as_ref().is_some_and(|it| it.is_collected)
    }

    /// Whether an answer has come that the recipe has yet to read.
    pub fn wants_appraisal(&self) -> bool {
        let is_unread = (self.recipe.as_ref()).is_some_and(|it| it.answer == Verdict::Unread);
        let has_answer = self.task.phase.is_final() && self.task.phase != Phase::Canceled;
        is_unread && has_answer && self.settlement.is_none()
    }

    /// If this outcome shows that a send did not start: whether its cause may pass.
    pub fn did_not_start(&self, outcome: &Outcome) -> Option<bool> {
        let reply = self.read(Call::Send, outcome, Rules::Current).ok()?;
        Some(reply.not_started? == NotStarted::ForNow)
    }

    /// False if all that has come back is the refusal of a repeated send.
    pub fn has_work_to_show(&self) -> bool {
        self.task.id.is_some() || self.has_standing_order() || self.is_completed()
    }

    fn has_standing_order(&self) -> bool {
        let mut orders = self.recipe.iter().flat_map(|it| &it.orders);
        orders.any(|it| it.fee.is_none())
    }
}

impl Transition {
    /// The agent is about to be told of the order. It is too late once an undo is owed.
    pub fn collect(&mut self) {
        let is_wanted = self.gate.course() != Course::Undoing;
        let relayed = self.gate.relayed.as_mut();
        if let Some(relayed) = relayed.filter(|it| is_wanted && !it.is_collected) {
            relayed.is_collected = true;
            self.gate.terms.settle = Settle::OnCompletion;
            self.unflag(Flag::Uncollected);
        }
    }

    /// A handler has run, and the call goes on when the agent makes it again. Until it is too late
    /// for that, the send counts as on its way, so no lease runs and no key is fenced.
    pub fn await_round(&mut self, attempt: u32) {
        self.conclude_send(attempt, true);
        let gate = &mut self.gate;
        // A step that is saved twice must not reopen a round that has been sent since.
        let sends = gate.sends.as_mut().filter(|it| it.count == attempt);
        if let (Some(relayed), Some(sends)) = (&mut gate.relayed, sends) {
            relayed.awaits_round = true;
            let wait = relayed.repeat_within.max(gate.terms.send_within);
            let limit = gate.now.saturating_add(wait);
            sends.pending.push(Pending { attempt, limit });
        }
    }

    /// Hands out the send of the next round. An earlier one may have ordered, so its refusal, or
    /// its one order, is not the whole story.
    pub fn begin_round(&mut self) -> Result<()> {
        if self.gate.course() != Course::AwaitsRound {
            return Err(Error::not_allowed("the call awaits no further round"));
        }
        let gate = &mut self.gate;
        gate.relayed
            .iter_mut()
            .for_each(|it| it.awaits_round = false);
        gate.recipe.iter_mut().for_each(|it| it.was_repeated = true);
        let asked = gate.sends.as_ref().map_or(0, |it| it.awaited());
        self.conclude_send(asked, true);
        self.hand_out_send(self.gate.now.saturating_add(self.gate.terms.send_within));
        Ok(())
    }

    /// A plain API has declined the call. As after a tool's error, an undo is owed unless the
    /// recipe reads `body` as a refusal.
    pub fn take_decline(&mut self, attempt: u32, status: u16, body: String) {
        self.conclude_send(attempt, true);
        self.note_failure(&Source::Send, format!("HTTP {status}"));
        if self.gate.task.phase == Phase::InDoubt && self.gate.settlement.is_none() {
            self.result = Some(body);
            self.enter(Phase::Failed);
        }
    }

    /// Makes an undo owed, and saves the intent of one of its steps, for the agent's own request to
    /// make. Gives the time limit, unless that step is under way or may not be made again.
    pub fn undo_by_agent(&mut self, order: &str, step: usize) -> Result<Option<Millis>> {
        const WHY: &str = "the agent undid it";
        match self.gate.course() {
            Course::Stands if self.gate.settlement.is_some() => self.take_back(WHY, None)?,
            Course::Undoing => {}
            _ => self.revoke(Some(WHY))?,
        }
        // The backoff is the worker's, and the agent is asking now.
        let orders = self.gate.recipe.iter_mut().flat_map(|it| &mut it.orders);
        for known in orders.filter(|it| it.reference == order) {
            known.undo.hasten(self.gate.now);
        }
        let before = self.tickets.len();
        self.undo_if_allowed(order, step_bit(step));
        let ticket = self.tickets.drain(before..).next();
        Ok(match ticket {
            Some(Ticket::Recipe(Question::Undo { limit, .. })) => Some(limit),
            _ => None,
        })
    }
}
