//! What the host should do, and when. An action stays due for as long as its reason holds, so a
//! crash between the save and the action loses nothing.

use super::event::Event;
use super::state::Gate;
use super::task::Phase;
use super::ticket::Ticket;
use super::transition::Transition;
use crate::blob;
use crate::clock::{Millis, SECOND};
use crate::extension::Envelope;
use crate::protocol::http::{self, Credential};
use crate::protocol::{Call, Request};
use crate::retry::{LONGEST_WAIT, Retry};

const FIRST_WAIT: Millis = SECOND;
const FIRST_POLL_WAIT: Millis = SECOND / 4;

/// What falls due by itself, in the order that `advance` hands it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
enum Action {
    Cancel,
    Compensate,
    Poll,
    Find,
    Resend,
    FetchKeys,
}

const ACTIONS: &[Action] = <Action as strum::VariantArray>::VARIANTS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Schedule {
    pub cancel: Retry,
    pub compensate: Retry,
    pub poll: Retry,
    pub find: Retry,
    pub resend: Retry,
    pub fetch_keys: Retry,
    /// How many answers to the task's questions were handed out.
    pub answers: u32,
    pub poll_failed: bool,
}

blob::record!(Schedule {
    2: cancel,
    4: compensate,
    6: poll,
    8: find,
    10: resend,
    12: fetch_keys,
    14: answers,
    16: poll_failed
});

impl Schedule {
    fn of(&mut self, action: Action) -> &mut Retry {
        match action {
            Action::Cancel => &mut self.cancel,
            Action::Compensate => &mut self.compensate,
            Action::Poll => &mut self.poll,
            Action::Find => &mut self.find,
            Action::Resend => &mut self.resend,
            Action::FetchKeys => &mut self.fetch_keys,
        }
    }
}

impl Gate {
    /// From when there is reason for an action, whatever its backoff.
    fn wanted_from(&self, action: Action) -> Option<Millis> {
        if self.closing().is_some() {
            return None;
        }
        let running = self.task.phase.is_running();
        let wanted = match action {
            Action::Cancel => running && self.undo.is_some_and(|undo| !undo.poll_first),
            Action::Compensate => {
                self.is_gated()
                    && self.supplier_can_attest()
                    && self.extension.is_relied_on()
                    && self.discharging_receipt().is_none()
                    && self
                        .undo
                        .is_some_and(|undo| undo.cancel_had_outcome || !running)
            }
            Action::Poll => running || self.task.phase == Phase::Gone,
            Action::Find => {
                let can_find = self.peer.protocol.plane().can_find(&self.peer);
                return self
                    .lost_from()
                    .filter(|_| can_find && self.may_have_started());
            }
            Action::Resend => return self.resend_from(),
            Action::FetchKeys => self.wants_card(),
        };
        wanted.then_some(0)
    }

    fn due_at(&self, action: Action) -> Option<Millis> {
        let backoff_ends = { self.schedule }.of(action).due_at();
        Some(self.wanted_from(action)?.max(backoff_ends))
    }

    /// When the next action is due.
    pub(crate) fn next_action_at(&self) -> Option<Millis> {
        let due = ACTIONS.iter().filter_map(|action| self.due_at(*action));
        let price = self.awaited_reader().map(|it| it.retry.due_at());
        Some(
            due.chain(self.recipe_due_at())
                .chain(price)
                .min()?
                .max(self.now),
        )
    }

    /// When the next action is due, or time next changes the view.
    pub(super) fn wake_at(&self) -> Option<Millis> {
        let timers = [
            self.deadline(),
            self.give_up_at(),
            self.collect_by(),
            self.approval_lapses_at(),
            Some(self.timed_alarm().0),
        ]
        .into_iter()
        .flatten()
        .chain(self.recipe_timers())
        .filter(|at| *at > self.now && self.closing().is_none());
        timers
            .chain(self.next_action_at())
            .chain(self.authority_wake_at())
            .min()
    }

    /// Whether what falls due stops or undoes something, and so should go before routine polls.
    pub fn is_urgent(&self) -> bool {
        self.undo.is_some() && (self.closing().is_none() || self.authority_wake_at().is_some())
    }

    /// The first and the longest wait. A healthy task is polled steadily. Anything else backs off.
    fn waits(&self, action: Action) -> (Millis, Millis) {
        let is_healthy = !self.schedule.poll_failed && self.task.phase != Phase::Gone;
        match action {
            Action::Poll if is_healthy => (FIRST_POLL_WAIT, self.terms.poll_every),
            Action::Poll => (FIRST_POLL_WAIT, LONGEST_WAIT),
            _ => (FIRST_WAIT, LONGEST_WAIT),
        }
    }

    /// The backoff that says when a ticket's action is next made.
    pub(super) fn retry_of(&mut self, ticket: &Ticket) -> Option<&mut Retry> {
        Some(self.schedule.of(match ticket {
            Ticket::Send(_) | Ticket::Resend => Action::Resend,
            // An answer is never repeated by itself. A poll is what follows it.
            Ticket::Answer(_) | Ticket::Poll(_) => Action::Poll,
            Ticket::Find(_) => Action::Find,
            Ticket::Cancel(_) => Action::Cancel,
            Ticket::Compensate(_) => Action::Compensate,
            Ticket::FetchKeys => Action::FetchKeys,
            Ticket::Recipe(_) | Ticket::Price(_) => return None,
            Ticket::RevokeToken => return Some(&mut self.authority.as_mut()?.revocation),
            Ticket::Probe(name) => return Some(&mut self.authority.as_mut()?.surface(name)?.probe),
        }))
    }

    /// Every backoff that the gate keeps.
    pub(super) fn retries(&mut self) -> Vec<&mut Retry> {
        let Schedule {
            cancel,
            compensate,
            poll,
            find,
            resend,
            fetch_keys,
            answers: _,
            poll_failed: _,
        } = &mut self.schedule;
        let mut retries = vec![cancel, compensate, poll, find, resend, fetch_keys];
        if let Some(authority) = &mut self.authority {
            retries.push(&mut authority.revocation);
            retries.extend(authority.surfaces.iter_mut().map(|it| &mut it.probe));
        }
        retries.extend(self.recipe.iter_mut().flat_map(|it| it.retries()));
        retries.extend(self.reader.as_mut().map(|it| &mut it.retry));
        retries
    }

    /// What rides with `call` to a cooperative supplier.
    pub fn envelope(&self, call: Call) -> Option<Envelope> {
        self.terms.ledger.as_ref().map(|ledger| Envelope {
            delegation: self.terms.id.clone(),
            delegator: self.terms.delegator.clone(),
            ledger: ledger.clone(),
            currency: self.terms.currency.clone(),
            opened_at: self.opened_at,
            compensate: call == Call::Compensate,
        })
    }

    /// The call that a ticket stands for.
    pub fn request(&self, ticket: &Ticket) -> Request {
        if let Some((call, attempt)) = ticket.attempt() {
            let plane = self.peer.protocol.plane();
            return plane.request(call, &self.subject(), self.envelope(call).as_ref(), attempt);
        }
        let http = match ticket {
            Ticket::FetchKeys => self.trust.card_url.clone().map(|url| {
                http::request(
                    url,
                    &[("Cache-Control", "no-cache")],
                    None,
                    Credential::None,
                )
            }),
            _ => self.authority.as_ref().and_then(|it| it.request(ticket)),
        };
        Request {
            http,
            ..Request::default()
        }
    }
}

impl Transition {
    /// Hands out whatever is due. What stays due is handed out again after a backoff.
    pub fn advance(&mut self) {
        for &action in ACTIONS {
            if self
                .gate
                .due_at(action)
                .is_some_and(|at| at <= self.gate.now)
            {
                self.hand_out(action);
            }
        }
        self.hand_out_recipe();
        self.hand_out_price();
        self.hand_out_authority();
    }

    fn hand_out(&mut self, action: Action) {
        let gate = &mut self.gate;
        let (first, longest) = gate.waits(action);
        let retry = gate.schedule.of(action);
        retry.hand_out(&gate.terms.id, gate.now, first, longest);
        let attempt = retry.attempts;

        // Those that only read are not recorded, or they would drown the trail.
        let (ticket, event) = match action {
            Action::Cancel => (
                Ticket::Cancel(attempt),
                Some(Event::CancelRequested { attempt }),
            ),
            Action::Compensate => (
                Ticket::Compensate(attempt),
                Some(Event::CompensateRequested { attempt }),
            ),
            Action::Poll => (Ticket::Poll(attempt), None),
            Action::Find => (Ticket::Find(attempt), None),
            Action::Resend => (Ticket::Resend, None),
            Action::FetchKeys => (Ticket::FetchKeys, None),
        };
        self.tickets.push(ticket);
        if let Some(event) = event {
            self.record_folded("", event);
        }
    }

    pub(super) fn forget_backoff(&mut self) {
        let now = self.gate.now;
        for retry in self.gate.retries() {
            retry.force(now);
        }
    }

    /// The task has just started, or been answered, and is likely to move soon.
    pub(super) fn poll_afresh(&mut self) {
        let gate = &mut self.gate;
        gate.schedule
            .poll
            .restart(gate.now.saturating_add(gate.terms.poll_after));
    }

    /// The task was started again, so the cancels before that count for nothing.
    pub(super) fn cancel_afresh(&mut self) {
        self.gate.schedule.cancel.restart(self.gate.now);
        if let Some(undo) = &mut self.gate.undo {
            undo.cancel_had_outcome = false;
            undo.poll_first = false;
        }
    }
}
