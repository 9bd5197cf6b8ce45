//! A guarded call, from its relay on. One commit saves what came of it, what the recipe makes of
//! that, the response, and that the agent is about to have it.

use serde::{Deserialize, Serialize};

use super::call::{Calling, PATIENCE};
use super::plane::{Shown, as_json};
use super::stored::{self, Kind};
use super::{Plane, Relay, Reply, Stage, collect, words};
use crate::clock::{Millis, SECOND};
use crate::engine::buyer::access::Access;
use crate::engine::buyer::credentials::Need;
use crate::engine::buyer::delegation::{self, Loaded};
use crate::engine::buyer::recipe::Appraisal;
use crate::engine::buyer::transport::a2a::{A2aCall, Caller};
use crate::engine::buyer::transport::{Heard, Progress};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::{Action, Answer, Response};
use crate::error::Result;
use crate::gate::{Course, Gate, Outcome, Ticket, Transition};
use crate::limits::MESSAGE;

const FIRST_RETRY: Millis = SECOND / 4;
/// How long a relay that does not start is tried for. Words are more use to an agent than its own
/// timeout.
const RETRY_FOR: Millis = 5 * SECOND;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sending {
    calling: Calling,
    id: String,
    attempt: u32,
    began_at: Millis,
    /// The wait before the latest relay.
    waited: Millis,
    response: Option<Response>,
    waiting: Waiting,
}

#[derive(Clone, Serialize, Deserialize)]
enum Waiting {
    Relay,
    /// To hear whether the task that a message names exists.
    Task(A2aCall),
    Recipe(Heard, Appraisal),
}

impl Sending {
    /// `gate` is among this step's writes, with the send saved.
    pub(super) fn begin(cx: &mut Context, calling: Calling, gate: &Gate, attempt: u32) -> Then {
        let sending = Self {
            calling,
            id: gate.terms.id.clone(),
            attempt,
            began_at: cx.now,
            waited: 0,
            response: None,
            waiting: Waiting::Relay,
        };
        sending.relay(cx, gate)
    }

    fn relay(self, cx: &mut Context, gate: &Gate) -> Then {
        let mut relay = Relay::send_of(cx, gate);
        relay.after = self.waited;
        relay.timeout = relay.timeout.saturating_sub(self.waited).max(1);
        self.perform(Action::Relay(relay), Waiting::Relay)
    }

    fn perform(mut self, action: Action, waiting: Waiting) -> Then {
        self.waiting = waiting;
        Then::act(action, Stage::Sending(Box::new(self)))
    }

    pub(super) fn resume(mut self, cx: &mut Context, answer: Answer) -> Flow {
        // The upstream's answer exists only in this command, so it waits out a store that is down.
        cx.outlast_store_failure();
        let call = match std::mem::replace(&mut self.waiting, Waiting::Relay) {
            Waiting::Recipe(heard, appraisal) => {
                return self.appraise(cx, heard, appraisal, answer);
            }
            Waiting::Task(call) => Some(call),
            Waiting::Relay => {
                self.response = match &answer {
                    Answer::Response(response) => Some(response.clone()),
                    _ => None,
                };
                None
            }
        };
        let loaded = delegation::load(cx, &self.id)?;
        let gate = &loaded.gate;
        if !gate.peer.protocol.is_a2a() {
            let heard = Heard::of(answer, MESSAGE, cx.now);
            return self.take(cx, &loaded, heard);
        }
        let mut call = call.unwrap_or_else(|| A2aCall::relayed(cx.now));
        let access = match &self.calling.call.plane {
            Plane::A2a {
                credentials: Some(credentials),
                ..
            } => Access::of(credentials, Need::Control).unwrap_or_default(),
            _ => Access::default(),
        };
        let caller = Caller {
            subject: gate.subject(),
            access: &access,
            is_cooperative: gate.terms.ledger.is_some(),
            wants_result: false,
            now: cx.now,
        };
        match call.resume(whole(answer), &caller) {
            Progress::Pending(action) => Ok(self.perform(action, Waiting::Task(call))),
            Progress::Ready(reply) => self.take(cx, &loaded, reply.heard),
        }
    }

    /// The saved send covers every relay until one may have started, so trying again costs no commit.
    fn take(mut self, cx: &mut Context, loaded: &Loaded, heard: Heard) -> Flow {
        let gate = &loaded.gate;
        let shown = self.calling.call.plane.read(gate, &heard);
        let wait = (self.waited * 2).max(FIRST_RETRY);
        let wait = wait.max(heard.retry_after().unwrap_or(0));
        let by = (self.began_at + RETRY_FOR).min(gate.send_limit().unwrap_or(0));
        let is_wanted = !cx.host.caller_has_gone && gate.undo.is_none();
        let is_in_time = cx.now.saturating_add(wait) < by && self.waited < RETRY_FOR / 2;
        if matches!(shown, Shown::NotStarted { may_pass: true }) && is_wanted && is_in_time {
            self.waited = wait;
            return Ok(self.relay(cx, gate));
        }
        self.save(cx, loaded, heard, shown, Appraisal::default())
    }

    fn appraise(
        self,
        cx: &mut Context,
        heard: Heard,
        mut appraisal: Appraisal,
        answer: Answer,
    ) -> Flow {
        if let Some(step) = appraisal.take(cx, answer) {
            return Ok(self.perform(step, Waiting::Recipe(heard, appraisal)));
        }
        self.calling.call.route.prefetch_uncollected(cx, &self.id)?;
        let loaded = delegation::load(cx, &self.id)?;
        let shown = self.calling.call.plane.read(&loaded.gate, &heard);
        self.save(cx, &loaded, heard, shown, appraisal)
    }

    fn save(
        mut self,
        cx: &mut Context,
        loaded: &Loaded,
        heard: Heard,
        shown: Shown,
        mut appraisal: Appraisal,
    ) -> Flow {
        let plane = &self.calling.call.plane;
        let is_awaited = !cx.host.caller_has_gone;
        let report = |transition: &mut Transition| self.report(transition, &shown, &heard);
        let is_latest =
            |gate: &Gate| (gate.sends.as_ref()).is_some_and(|it| it.count == self.attempt);
        // A late refusal says nothing of the repeat that the worker has sent meanwhile.
        let is_result = |gate: &Gate| is_latest(gate) || gate.has_work_to_show();
        let collect = |transition: &mut Transition| {
            let course = transition.gate().course();
            if is_awaited
                && plane.tells_of(transition.gate())
                && matches!(shown, Shown::Result)
                && is_result(transition.gate())
                && matches!(course, Course::Stands | Course::Pending)
            {
                transition.collect();
            }
            Ok(())
        };
        let request = &self.calling.request.text;
        let gate = match appraisal.save(cx, loaded, request, &report, &collect)? {
            Progress::Ready(gate) => gate,
            Progress::Pending(action) => {
                return Ok(self.perform(action, Waiting::Recipe(heard, appraisal)));
            }
        };
        collect::strike_off(cx, &gate)?;
        if gate.task.id.is_some() {
            plane.remember_session(cx, &gate);
        }

        let is_refused = gate.had_no_effects();
        let (kind, note) = match (shown, gate.course()) {
            (Shown::NotStarted { may_pass }, course) => {
                let note = match course {
                    Course::Void => words::not_started(&gate, &heard, may_pass),
                    _ => words::unknown(&gate),
                };
                // The agent's client acts on an API's own 401 or 429, and on a rejected MCP
                // session.
                let is_for_the_client =
                    matches!(plane, Plane::Http { .. }) || plane.rejects_session(&heard);
                return Ok(match self.response.take().filter(|_| is_for_the_client) {
                    Some(response) => answer(&gate, response, Some(note)),
                    None => note.into(),
                });
            }
            (Shown::Question, Course::AwaitsRound) => (Some(Kind::Question), None),
            (Shown::Result, Course::Stands | Course::Pending) if is_result(&gate) => {
                (Some(Kind::Result), words::after_result(&gate))
            }
            (Shown::Result, Course::Void) if is_refused => (Some(Kind::Failure), None),
            (Shown::Failure, Course::Undoing | Course::Void) => {
                (Some(Kind::Failure), words::after_failure(&gate))
            }
            _ => (None, None),
        };
        let Some((kind, response)) = kind.zip(self.response.take()) else {
            self.calling.until = cx.now + PATIENCE;
            return Ok(Then::next(Stage::Judging(Box::new(self.calling))));
        };
        // A question that is saved twice must not replace a later round's.
        if !response.truncated && (is_latest(&gate) || kind != Kind::Question) {
            stored::keep_response(cx, &self.id, kind, &response);
        }
        Ok(match is_awaited {
            true => answer(&gate, response, note),
            false => Then::done(),
        })
    }

    fn report(&self, transition: &mut Transition, shown: &Shown, heard: &Heard) -> Result<()> {
        let (attempt, why) = (self.attempt, &heard.describe());
        let is_plain_api = matches!(self.calling.call.plane, Plane::Http { .. });
        let body = self.response.as_ref().filter(|_| is_plain_api);
        let outcome = match (shown, body) {
            // An earlier round has run, so the question still stands, and so does the hold.
            (Shown::NotStarted { .. }, _) if self.calling.call.is_round => {
                transition.await_round(attempt);
                return Ok(());
            }
            (Shown::Question, _) => {
                transition.await_round(attempt);
                return Ok(());
            }
            (Shown::Result, Some(response)) => {
                transition.take_return(attempt, as_json(response));
                return Ok(());
            }
            (Shown::Failure, Some(response)) => {
                transition.take_decline(attempt, response.status, as_json(response));
                return Ok(());
            }
            // No worker may send it later, when no client waits.
            (Shown::NotStarted { .. }, _) => Outcome::NotStarted {
                why,
                may_pass: false,
                retry_after: None,
            },
            (Shown::Nothing, Some(_)) => Outcome::NoAnswer { why },
            _ => heard.outcome(),
        };
        transition.report(&Ticket::Send(attempt), &outcome)
    }
}

/// The rest of a stream is the front's to read.
fn whole(answer: Answer) -> Answer {
    match answer {
        Answer::Response(response) => Answer::Response(Response {
            open: false,
            ..response
        }),
        other => other,
    }
}

fn answer(gate: &Gate, response: Response, note: Option<super::Refusal>) -> Then {
    Then::reply(Reply::Answer {
        delegation: gate.terms.id.clone(),
        response,
        is_replay: false,
        task: gate.task.id.clone(),
        note,
    })
}
