//! One call to Temporal or Step Functions, through the vendor's client.
//!
//! A run is named by its delegation's id, which the user may choose, in a namespace that others
//! share. So a run that this call did not itself start is adopted only if it bears our mark.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Heard, Progress, TimeLimit};
use crate::clock::Millis;
use crate::engine::{Action, Answer, ClientCall};
use crate::json::{self, Json};
use crate::limits::MESSAGE;
use crate::protocol::run::{Invocation, Owner, WorkflowService};
use crate::protocol::{Call, Subject};

/// The waits between looks at a compensation. One that outlasts them is asked for again.
const PAUSES: [Millis; 11] = [100, 200, 400, 800, 1000, 1000, 2000, 2000, 4000, 4000, 4000];
const NOT_OURS: &str = "someone else's run has this delegation's id";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WorkflowCall {
    call: Call,
    time: TimeLimit,
    waiting: Waiting,
}

#[derive(Clone, Serialize, Deserialize)]
enum Waiting {
    /// For the call's own response. If that is a success, the one that counts is `then`'s.
    Response {
        then: Option<Invocation>,
    },
    /// For a run to end. `latest` is the last that was heard of it.
    Ending {
        look: Invocation,
        pauses: usize,
        latest: Heard,
    },
    /// For a description of the run that has our id, or for what shows whose `described` one is.
    Owner {
        described: Option<Heard>,
    },
    Last,
}

/// What a step of the call needs of its command.
pub(crate) struct Caller<'a> {
    pub service: &'static dyn WorkflowService,
    pub subject: Subject<'a>,
    /// The first release may have started the run, and it marked none.
    pub may_be_unmarked: bool,
    pub wants_result: bool,
    pub now: Millis,
}

impl WorkflowCall {
    pub fn begin(
        call: Call,
        mut invocation: Invocation,
        time: TimeLimit,
        caller: &Caller,
    ) -> (Self, Action) {
        let waiting = match call {
            Call::Find | Call::Poll => Waiting::Owner { described: None },
            _ => Waiting::Response {
                then: invocation.then.take().map(|it| *it),
            },
        };
        let this = Self {
            call,
            time,
            waiting,
        };
        let action = this.action(&invocation, caller);
        (this, action)
    }

    pub fn resume(&mut self, answer: Answer, caller: &Caller) -> Progress<Heard> {
        let has_slept = matches!(answer, Answer::Woke { .. });
        let heard = heard_of(answer);
        let (next, waiting) = match std::mem::replace(&mut self.waiting, Waiting::Last) {
            Waiting::Response { then: Some(look) } if heard.is_success() => {
                if look.repeat_while.is_some() {
                    return self.pause(look, 0, heard);
                }
                (look, Waiting::Last)
            }
            Waiting::Response { .. } if self.call == Call::Send && is_id_taken(&heard, caller) => {
                let find = (caller.service).invocation(Call::Find, &caller.subject, None, 1);
                (find, Waiting::Owner { described: None })
            }
            Waiting::Response { .. } | Waiting::Last => return Progress::Ready(heard),
            Waiting::Ending {
                look,
                pauses,
                latest,
            } if has_slept => (
                look.clone(),
                Waiting::Ending {
                    look,
                    pauses,
                    latest,
                },
            ),
            Waiting::Ending {
                look,
                pauses,
                latest,
            } => {
                return match heard.json().filter(|_| heard.is_success()) {
                    Some(run) if has_members(run, look.repeat_while.as_ref()) => {
                        self.pause(look, pauses, heard)
                    }
                    // A description is eventually consistent, so a new run may not show yet.
                    None if heard.is_not_found(&caller.subject) => self.pause(look, pauses, latest),
                    _ => Progress::Ready(heard),
                };
            }
            Waiting::Owner { described } => return self.identify(described, heard, caller),
        };
        self.waiting = waiting;
        Progress::Pending(self.action(&next, caller))
    }

    fn identify(
        &mut self,
        described: Option<Heard>,
        heard: Heard,
        caller: &Caller,
    ) -> Progress<Heard> {
        let Caller {
            service, subject, ..
        } = caller;
        let is_send = self.call == Call::Send;
        if !heard.is_success() && !is_send {
            return Progress::Ready(heard);
        }
        let response = heard.json().filter(|_| heard.is_success());
        let owner = match response.and_then(|it| service.owner(subject, it)) {
            Some(Owner::Unmarked) if caller.may_be_unmarked => Some(Owner::Ours),
            owner => owner,
        };
        let result_call = response.and_then(|it| service.result_call(subject, it));
        Progress::Ready(match owner {
            Some(Owner::Ask(next)) if described.is_none() => {
                self.waiting = Waiting::Owner {
                    described: Some(heard),
                };
                return Progress::Pending(self.action(&next, caller));
            }
            Some(Owner::Ours) => match result_call.filter(|_| caller.wants_result) {
                Some(next) => return Progress::Pending(self.action(&next, caller)),
                None => described.unwrap_or(heard),
            },
            Some(Owner::Other | Owner::Unmarked) if is_send => Heard::not_started(NOT_OURS, false),
            Some(Owner::Other | Owner::Unmarked) => Heard::NoAnswer(NOT_OURS.to_owned()),
            // The status of this later request must not pass for the send's.
            Some(Owner::Ask(_)) | None => Heard::NoAnswer(format!(
                "a run has this delegation's id, and whose it is cannot be read: {}",
                heard.describe()
            )),
        })
    }

    fn pause(&mut self, look: Invocation, pauses: usize, latest: Heard) -> Progress<Heard> {
        let Some(&at_most) = PAUSES.get(pauses) else {
            return Progress::Ready(latest);
        };
        let pauses = pauses + 1;
        self.waiting = Waiting::Ending {
            look,
            pauses,
            latest,
        };
        Progress::Pending(Action::Sleep {
            until: None,
            at_most,
        })
    }

    fn action(&self, invocation: &Invocation, caller: &Caller) -> Action {
        Action::Call(ClientCall {
            protocol: caller.subject.peer.protocol.to_string(),
            method: invocation.method.clone(),
            params: json::write(&invocation.params),
            input: invocation.input.as_ref().map(|it| it.get().to_owned()),
            timeout: self.time.timeout(caller.now),
            not_after: self.time.not_after(),
        })
    }
}

fn heard_of(answer: Answer) -> Heard {
    match answer {
        Answer::Returned { body } => Heard::success(body),
        Answer::Refused { status, body } => Heard::Answered {
            status: status.unwrap_or_else(|| grpc_status(&body)),
            body,
            challenge: None,
            retry_after: None,
        },
        other => Heard::of_failure(&other, MESSAGE),
    }
}

/// gRPC's own mapping. Every other code may be the client's own, and leaves the call in doubt.
fn grpc_status(error: &str) -> u16 {
    let error = Json::parse("", error, MESSAGE).ok();
    match error.and_then(|it| it.get("code")?.read::<u8>()) {
        Some(3 | 9) => 400,
        Some(16) => 401,
        Some(7) => 403,
        Some(5) => 404,
        Some(6) => 409,
        Some(8) => 429,
        _ => 503,
    }
}

fn is_id_taken(heard: &Heard, caller: &Caller) -> bool {
    !heard.is_success()
        && heard
            .json()
            .is_some_and(|it| caller.service.is_id_taken(it))
}

fn has_members(response: Json, wanted: Option<&Value>) -> bool {
    let mut wanted = wanted.and_then(Value::as_object).into_iter().flatten();
    wanted.all(|(name, value)| {
        response
            .get(name)
            .is_some_and(|it| it.text() == json::write(value))
    })
}
