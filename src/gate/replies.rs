//! What the peer says: replies to actions, and stream or push messages.

use super::authority;
use super::settlement::Reason;
use super::state::Cause;
use super::task::Phase;
use super::ticket::{self, Ticket};
use super::transition::Transition;
use crate::error::{Error, Kind, Result};
use crate::extension::Answer;
use crate::json::Json;
use crate::limits;
use crate::protocol::{Call, Fault, Reading, http};
use crate::wit::gate::Outcome;

const INTERNAL_ERROR: i64 = -32603;

/// An outcome, read.
struct Reply {
    status: Option<u16>,
    reading: Reading,
    scope_refused: bool,
    /// What went wrong. It never quotes the peer's own words, which may echo a token.
    error: Option<String>,
}

impl Reply {
    /// Silence and server errors are no answer.
    fn is_answer(&self) -> bool {
        self.status.is_some_and(|status| status < 500)
            && self.reading.rpc_error != Some(INTERNAL_ERROR)
    }

    /// Refused before any executor ran.
    fn is_turned_away(&self) -> bool {
        matches!(self.status, Some(401 | 403))
    }

    /// An error that is not about to pass. Executors raise even "invalid params" after ordering.
    fn is_declined(&self) -> bool {
        match self.status {
            None | Some(401 | 403 | 408 | 429) => false,
            _ if self.reading.task.is_some() => false,
            _ if self.reading.fault == Some(Fault::AlreadyStarted) => false,
            Some(status) => self.reading.rpc_error.is_some() || (400..500).contains(&status),
        }
    }
}

impl Transition {
    pub(super) fn reply(&mut self, outcome: &Outcome) -> Result<()> {
        limits::bytes("the reply", &outcome.body, limits::MESSAGE)?;
        if outcome.ticket == "fetch_keys" {
            self.take_card(outcome);
            return Ok(());
        }
        if authority::is_ticket(&outcome.ticket) {
            return self.take_authority_reply(outcome);
        }
        let call: Call = outcome.ticket.parse().map_err(|_| {
            let ticket = limits::excerpt(&outcome.ticket);
            Error::invalid(format!("{ticket:?} is not an action that takes a reply"))
        })?;
        self.check_could_have_made(call)?;

        let mut reply = self.read(call, outcome)?;
        if reply.is_answer() {
            self.gate.scope_refused = reply.scope_refused;
        }
        if let Some(error) = reply.error.clone() {
            self.note_error("action_failed", &outcome.ticket, error);
        }
        match call {
            Call::Send => self.after_send(&reply),
            Call::Answer => self.poll_afresh(),
            Call::Find => {}
            Call::Poll => self.after_poll(&reply),
            Call::Cancel => self.after_cancel(&reply),
            Call::Compensate => self.after_compensate(&mut reply),
        }
        let about_the_task = matches!(call, Call::Answer | Call::Poll | Call::Cancel);
        if about_the_task
            && reply.reading.fault == Some(Fault::NotFound)
            && self.gate.task.phase.is_running()
        {
            self.enter(Phase::Gone);
        }
        let is_clean = self.take_reading(reply.reading, &outcome.ticket)?;
        if is_clean && reply.error.is_none() {
            self.clear_error(&outcome.ticket);
        }
        Ok(())
    }

    /// Takes what came of a ticket. It fails only for a ticket that cannot have been handed out.
    pub fn report(&mut self, ticket: &Ticket, outcome: &ticket::Outcome) -> Result<()> {
        use ticket::Outcome::{Answered, NoAnswer, NotStarted, Unreadable};
        let (status, body, challenge) = match *outcome {
            Answered {
                status,
                body,
                challenge,
                ..
            } => (Some(status), body, challenge),
            NotStarted { why, .. } | NoAnswer { why } | Unreadable { why } => (None, why, None),
        };
        let outcome = Outcome {
            ticket: super::interface::name(ticket),
            status,
            body: body.to_owned(),
            challenge: challenge.map(String::from),
        };
        let before = self.clone();
        if let Err(error) = self.reply(&outcome) {
            *self = before;
            self.reply(&Outcome {
                status: None,
                body: error.to_string(),
                ..outcome
            })?;
        }
        self.settle();
        Ok(())
    }

    /// Takes a stream or push message about the known task.
    pub fn observe(&mut self, body: &str) -> Result<()> {
        // Anyone can post to a push endpoint, so a message is never believed about which task is ours.
        if self.gate.task.id.is_none() {
            return Err(Error::not_allowed(
                "the task's id is not known yet; a streaming send's first event is its reply",
            ));
        }
        let body = Json::parse("the message", body, limits::MESSAGE)?;
        let protocol = self.gate.peer.protocol;
        let reading = protocol
            .plane()
            .read_message(&self.gate.subject(), body)
            .ok_or_else(|| Error::invalid(format!("the message is no {protocol} task or event")))?;
        self.take_reading(reading, "observe")?;
        self.settle();
        Ok(())
    }

    fn check_could_have_made(&self, call: Call) -> Result<()> {
        let possible = match call {
            Call::Send | Call::Find | Call::Compensate => self.gate.sends.is_some(),
            Call::Answer | Call::Poll | Call::Cancel => self.gate.task.id.is_some(),
        };
        if !possible {
            return Err(Error::not_allowed(format!(
                "no {call} can have been made yet, so there can be no reply to one"
            )));
        }
        Ok(())
    }

    fn read(&self, call: Call, outcome: &Outcome) -> Result<Reply> {
        let Some(status) = outcome.status else {
            return Ok(Reply {
                status: None,
                reading: Reading::default(),
                scope_refused: false,
                error: Some(no_answer(outcome)),
            });
        };
        let body = match Json::parse("the reply", &outcome.body, limits::MESSAGE) {
            Err(error) if matches!(error.kind(), Kind::TooLarge { .. }) => return Err(error),
            parsed => parsed.ok(),
        };
        // What a gatekeeper writes in its refusal is not the agent's word.
        let turned_away = matches!(status, 401 | 403);
        let plane = self.gate.peer.protocol.plane();
        let reading = body
            .filter(|_| !turned_away)
            .and_then(|body| plane.read_reply(call, &self.gate.subject(), status, body));
        let scope =
            http::insufficient_scope(outcome.challenge.as_deref(), body).filter(|_| turned_away);

        let error = match (&reading, &scope) {
            (_, Some(scope)) if scope.is_empty() => {
                Some(format!("HTTP {status}, insufficient scope"))
            }
            (_, Some(scope)) => Some(format!(
                "HTTP {status}, needs the scope {}",
                limits::excerpt(scope)
            )),
            (
                Some(Reading {
                    fault: Some(fault), ..
                }),
                _,
            ) => Some(fault.describe().to_owned()),
            (
                Some(Reading {
                    rpc_error: Some(code),
                    ..
                }),
                _,
            ) => Some(format!("JSON-RPC error {code}")),
            (Some(Reading { task: Some(_), .. }), _) => None,
            _ if !(200..300).contains(&status) => Some(format!("HTTP {status}")),
            (None, _) => Some(format!("HTTP {status}, with a body that cannot be read")),
            (Some(_), _) => None,
        };
        Ok(Reply {
            status: Some(status),
            reading: reading.unwrap_or_default(),
            scope_refused: scope.is_some(),
            error,
        })
    }

    fn after_send(&mut self, reply: &Reply) {
        let Some(sends) = &mut self.gate.sends else {
            return;
        };
        // A refused second send says nothing about the first.
        let is_only_outcome = sends.count == 1 && !sends.latest_had_outcome;
        sends.latest_had_outcome = true;

        let in_doubt = self.gate.task.phase == Phase::InDoubt;
        if in_doubt && is_only_outcome && reply.is_turned_away() {
            self.enter(Phase::Rejected);
            self.close(self.gate.release_all(Reason::NeverStarted));
        } else if reply.is_declined() {
            self.owe_undo(Cause::SendDeclined);
        } else if in_doubt && let Some(ending) = reply.reading.ended_without_task {
            self.enter(ending.into());
            self.result.clone_from(&reply.reading.result);
        }
    }

    fn after_poll(&mut self, reply: &Reply) {
        let gate = &mut self.gate;
        if let Some(undo) = &mut gate.undo {
            undo.poll_first = false;
        }
        if reply.error.is_none() {
            gate.schedule
                .poll
                .hasten(gate.now.saturating_add(gate.terms.poll_every));
        }
    }

    fn after_cancel(&mut self, reply: &Reply) {
        let gate = &mut self.gate;
        let Some(undo) = &mut gate.undo else { return };
        undo.went_unanswered |= !reply.is_answer();
        undo.poll_first = reply.reading.fault == Some(Fault::NotCancelable);
        if reply.error.is_none() {
            undo.cancel_acknowledged_at.get_or_insert(gate.now);
        }
        // An acknowledgement is no ending: only a poll shows how the task took it.
        if reply.error.is_none() || undo.poll_first {
            match undo.cancel_had_outcome {
                false => gate.schedule.poll.restart(gate.now),
                true => gate.schedule.poll.hasten(gate.now),
            }
        }
        undo.cancel_had_outcome = true;
    }

    fn after_compensate(&mut self, reply: &mut Reply) {
        if let Some(undo) = &mut self.gate.undo {
            undo.went_unanswered |= !reply.is_answer();
        }
        // The answer may come on a task of its own. Then only its receipt is about the work.
        let known = self.gate.task.id.as_ref();
        reply
            .reading
            .task
            .take_if(|report| Some(&report.id) != known);
    }

    /// Takes the status, and then any receipt, before either can close the gate. Returns false if a
    /// receipt was refused, which does not stop the status from counting.
    fn take_reading(&mut self, reading: Reading, source: &str) -> Result<bool> {
        if let Some(report) = reading.task
            && self.take_report(report)?
        {
            self.result = reading.result;
        }
        let mut is_clean = true;
        for answer in reading.answers {
            if let Answer::Receipt(jws) = answer
                && let Err(refusal) = self.take_enclosed_receipt(&jws)
            {
                self.note_error("evidence_refused", source, refusal.to_string());
                is_clean = false;
            }
        }
        Ok(is_clean)
    }
}

pub(super) fn no_answer(outcome: &Outcome) -> String {
    match outcome.body.trim() {
        "" => "no answer".to_owned(),
        why => format!("no answer: {}", limits::excerpt(why)),
    }
}
