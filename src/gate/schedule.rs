//! What the host should do, and when. An action stays due for as long as its reason holds, so a
//! crash between the save and the action loses nothing.

use serde::{Deserialize, Serialize};

use super::state::Gate;
use super::task::Phase;
use super::ticket::Ticket;
use super::transition::Transition;
use crate::clock::{Millis, SECOND};
use crate::extension::Envelope;
use crate::json::Object;
use crate::protocol::http::{self, Credential};
use crate::protocol::{Call, Request};
use crate::retry::{LONGEST_WAIT, Retry};

/// How long a send with no outcome may still be on its way.
const SEND_GRACE: Millis = 30 * SECOND;
const FIRST_WAIT: Millis = SECOND;
const FIRST_POLL_WAIT: Millis = SECOND / 4;

/// The actions that `advance` hands out, in the order that it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Chore {
    Cancel,
    Compensate,
    Poll,
    Find,
    Resend,
    FetchKeys,
}

const CHORES: &[Chore] = <Chore as strum::VariantArray>::VARIANTS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub cancel: Retry,
    pub compensate: Retry,
    pub poll: Retry,
    pub find: Retry,
    pub resend: Retry,
    pub fetch_keys: Retry,
    /// How many answers to the task's questions were handed out.
    pub answers: u32,
}

impl Schedule {
    fn of(&mut self, chore: Chore) -> &mut Retry {
        match chore {
            Chore::Cancel => &mut self.cancel,
            Chore::Compensate => &mut self.compensate,
            Chore::Poll => &mut self.poll,
            Chore::Find => &mut self.find,
            Chore::Resend => &mut self.resend,
            Chore::FetchKeys => &mut self.fetch_keys,
        }
    }
}

impl Gate {
    /// From when there is reason for a chore, whatever its backoff.
    pub(super) fn wanted_from(&self, chore: Chore) -> Option<Millis> {
        if self.settlement.is_some() {
            return None;
        }
        let running = self.task.phase.is_running();
        let wanted = match chore {
            Chore::Cancel => running && self.undo.is_some_and(|undo| !undo.poll_first),
            Chore::Compensate => {
                self.is_gated()
                    && self.supplier_can_attest()
                    && self.discharging_receipt().is_none()
                    && self
                        .undo
                        .is_some_and(|undo| undo.cancel_had_outcome || !running)
            }
            Chore::Poll => running || self.task.phase == Phase::Gone,
            Chore::Find if self.peer.protocol.plane().can_find(&self.peer) => {
                return self.lost_from();
            }
            // Only a ledger makes a repeated send harmless.
            Chore::Resend if self.supplier_can_attest() && self.undo.is_none() => {
                return self.lost_from();
            }
            Chore::Find | Chore::Resend => false,
            Chore::FetchKeys => self.trust.keys_are_stale && !self.trust.identity_revoked,
        };
        wanted.then_some(0)
    }

    /// From when the reply to the latest send is no longer waited for.
    fn lost_from(&self) -> Option<Millis> {
        let sends = self.sends.filter(|_| self.task.phase == Phase::InDoubt)?;
        let grace = if sends.latest_had_outcome {
            0
        } else {
            SEND_GRACE
        };
        Some(sends.latest_at.saturating_add(grace))
    }

    fn due_at(&self, chore: Chore) -> Option<Millis> {
        let next_at = { self.schedule }.of(chore).next_at;
        Some(self.wanted_from(chore)?.max(next_at))
    }

    /// When the next chore is due.
    pub(super) fn next_action_at(&self) -> Option<Millis> {
        let due = CHORES.iter().filter_map(|chore| self.due_at(*chore));
        Some(due.min()?.max(self.now))
    }

    /// When the next chore is due, or time next changes the view.
    pub(super) fn wake_at(&self) -> Option<Millis> {
        let timers = [self.deadline(), Some(self.timed_alarm().0)]
            .into_iter()
            .flatten()
            .filter(|at| *at > self.now && self.settlement.is_none());
        timers
            .chain(self.next_action_at())
            .chain(self.authority_wake_at())
            .min()
    }

    /// A healthy task is polled steadily. Anything else backs off.
    fn waits(&self, chore: Chore) -> (Millis, Millis) {
        let failing = self
            .last_error
            .as_ref()
            .is_some_and(|error| error.source == "poll");
        match chore {
            Chore::Poll if failing || self.task.phase == Phase::Gone => {
                (FIRST_POLL_WAIT, LONGEST_WAIT)
            }
            Chore::Poll => (FIRST_POLL_WAIT, self.terms.poll_every),
            _ => (FIRST_WAIT, LONGEST_WAIT),
        }
    }

    /// Whether what is due stops or undoes work, and so should go before routine polls.
    pub fn is_urgent(&self) -> bool {
        self.undo.is_some()
    }

    /// The time after which the latest send is not begun, and is cut.
    pub fn send_limit(&self) -> Option<Millis> {
        Some(self.sends?.latest_at.saturating_add(5 * 60 * SECOND))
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
    pub(super) fn hand_out_due(&mut self) {
        for &chore in CHORES {
            let gate = &mut self.gate;
            if gate.due_at(chore).is_none_or(|at| at > gate.now) {
                continue;
            }
            let (first, longest) = gate.waits(chore);
            let retry = gate.schedule.of(chore);
            retry.hand_out(&gate.terms.id, gate.now, first, longest);
            let attempt = retry.attempts;

            self.tickets.push(match chore {
                Chore::Cancel => Ticket::Cancel(attempt),
                Chore::Compensate => Ticket::Compensate(attempt),
                Chore::Poll => Ticket::Poll(attempt),
                Chore::Find => Ticket::Find(attempt),
                Chore::Resend => Ticket::Resend,
                Chore::FetchKeys => Ticket::FetchKeys,
            });
            // The rest only read, and would drown the trail.
            if matches!(chore, Chore::Cancel | Chore::Compensate) {
                self.record(
                    &format!("{chore}_requested"),
                    Object::new().with("attempt", attempt),
                );
            }
        }
    }

    pub(super) fn forget_backoff(&mut self) {
        for &chore in CHORES {
            self.gate.schedule.of(chore).restart(self.gate.now);
        }
        self.record("retry_requested", Object::new());
    }

    /// The task has just started, or been answered, and is likely to move soon.
    pub(super) fn poll_afresh(&mut self) {
        let at = self.gate.now.saturating_add(self.gate.terms.poll_after);
        self.gate.schedule.poll.restart(at);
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
