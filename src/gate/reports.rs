//! What the gate does with a peer's word: the outcome of a ticket, or a stream or push message.

use super::event::Event;
use super::reply::{NotStarted, Reply, Rules};
use super::state::Cause;
use super::task::Phase;
use super::ticket::{Outcome, Source, Ticket};
use super::transition::Transition;
use crate::error::{Error, Kind, Result};
use crate::extension::Answer;
use crate::json::Json;
use crate::limits;
use crate::protocol::{Call, Fault, Reading, Status};

impl Transition {
    /// Takes what came of a ticket, whether or not it is still outstanding. Nothing that a peer sent
    /// makes this fail: only a ticket that cannot have been handed out does.
    pub fn report(&mut self, ticket: &Ticket, outcome: &Outcome) -> Result<()> {
        self.report_under(Rules::Current, ticket, outcome)
    }

    pub(super) fn report_under(
        &mut self,
        rules: Rules,
        ticket: &Ticket,
        outcome: &Outcome,
    ) -> Result<()> {
        match (ticket, ticket.attempt()) {
            (_, Some((call, attempt))) => {
                self.check_could_have_made(call)?;
                let reply = match self.gate.read(call, outcome, rules) {
                    Err(error) if rules == Rules::Current => set_aside(&error),
                    reply => reply?,
                };
                let may_have_run = reply.not_started.is_none() && !reply.is_answer();
                if rules == Rules::Current
                    && may_have_run
                    && matches!(call, Call::Send | Call::Compensate)
                {
                    self.gate.doubt_extension();
                }
                self.take_reply(call, attempt, reply)?;
            }
            (Ticket::FetchKeys, _) => self.take_card(outcome),
            (Ticket::RevokeToken, _) => self.take_revocation(outcome)?,
            (Ticket::Probe(surface), _) => self.take_probe(surface, outcome)?,
            _ => return Err(Ticket::takes_no_reply(ticket.kind())),
        }
        let now = self.gate.now;
        if let Some((wait, retry)) = outcome.retry_after().zip(self.gate.retry_of(ticket)) {
            retry.defer(now, wait);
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
        self.take_reading(reading, &Source::Observe)?;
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

    fn take_reply(&mut self, call: Call, attempt: u32, reply: Reply) -> Result<()> {
        let source = Source::from(call);
        // Being throttled says nothing of whether the credential would have been taken.
        if reply.is_answer() && reply.not_started != Some(NotStarted::ForNow) {
            self.gate.refusal = reply.refusal;
        }
        if let Some(error) = reply.error.clone() {
            self.note_failure(&source, error);
        }
        // What `find` gets is a list, which may be too large because of other tasks.
        self.gate.task.is_unreadable |= reply.is_unreadable
            && matches!(call, Call::Send | Call::Answer | Call::Poll)
            && !self.gate.task.phase.is_final();
        match call {
            Call::Send => self.after_send(attempt, &reply),
            Call::Answer => self.poll_afresh(),
            Call::Find => {}
            Call::Poll => self.after_poll(&reply),
            Call::Cancel => self.after_cancel(&reply),
            Call::Compensate => self.after_compensate(&reply),
        }
        let about_the_task = matches!(call, Call::Answer | Call::Poll | Call::Cancel);
        if about_the_task
            && reply.reading.fault == Some(Fault::NotFound)
            && self.gate.task.phase.is_running()
        {
            self.enter(Phase::Gone);
        }
        let is_clean = self.take_reading(reply.reading, &source)?;
        if is_clean && reply.error.is_none() {
            self.clear_error(&source);
        }
        Ok(())
    }

    fn after_send(&mut self, attempt: u32, reply: &Reply) {
        self.conclude_send(attempt, reply.not_started.is_none());
        // An A2A error may come from a task that goes on. An MCP server makes none that it keeps quiet.
        let is_mcp_error = self.gate.peer.protocol.is_mcp() && reply.reading.rpc_error.is_some();
        if let Some(recipe) = self.gate.recipe.as_mut().filter(|it| !it.was_repeated) {
            recipe.is_plain |= is_mcp_error || reply.reading.ended_without_task.is_some();
        }
        if reply.not_started == Some(NotStarted::ForGood) {
            self.give_up_sending();
        } else if reply.is_declined() {
            self.owe_undo(Cause::SendDeclined);
        } else if let Some(ending) = reply.reading.ended_without_task {
            if self.gate.task.phase == Phase::InDoubt {
                self.enter(ending.into());
                self.result.clone_from(&reply.reading.result);
            } else if ending == Status::Completed && self.gate.task.id.is_none() {
                self.learn_of_completion();
            }
        }
    }

    fn after_poll(&mut self, reply: &Reply) {
        let gate = &mut self.gate;
        if let Some(undo) = &mut gate.undo {
            undo.poll_first = false;
        }
        gate.schedule.poll_failed = reply.error.is_some();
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

    fn after_compensate(&mut self, reply: &Reply) {
        let gate = &mut self.gate;
        if let Some(undo) = &mut gate.undo {
            undo.went_unanswered |= !reply.is_answer();
        }
        if reply.reading.fault == Some(Fault::RanAsWork) {
            gate.extension = gate.extension.lost();
            gate.schedule.fetch_keys.hasten(gate.now);
            self.record(Event::CompensationRanAsWork {});
        } else if !reply.reading.answers.is_empty() {
            gate.extension = gate.extension.shown();
        }
    }

    /// Takes the status, and then any receipt, before either can close the gate. Returns false if a
    /// receipt was refused, which does not stop the status from counting.
    fn take_reading(&mut self, reading: Reading, source: &Source) -> Result<bool> {
        self.gate.task.is_anothers |= reading.fault == Some(Fault::OtherDelegation);
        if let Some(report) = reading.task
            && self.take_task(report)?
        {
            self.result = reading.result;
        }
        let mut is_clean = true;
        for answer in reading.answers {
            if let Answer::Receipt(jws) = answer
                && let Err(refusal) = self.take_enclosed_receipt(&jws)
            {
                self.note_refused_evidence(source, refusal.to_string());
                is_clean = false;
            }
        }
        Ok(is_clean)
    }
}

/// An answer that the gate cannot use still shows that the request may have run.
fn set_aside(error: &Error) -> Reply {
    let why = &error.to_string();
    Reply::without_body(&match error.kind() {
        Kind::TooLarge { .. } => Outcome::Unreadable { why },
        _ => Outcome::NoAnswer { why },
    })
}
