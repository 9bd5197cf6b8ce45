//! One A2A call. Its answer is the response, or the start of the stream that comes in its place.

use serde::{Deserialize, Serialize};

use super::{EXCHANGE, Heard, Progress, TimeLimit, events_in};
use crate::clock::{Millis, SECOND};
use crate::engine::buyer::access::Access;
use crate::engine::{Action, Answer, Cause};
use crate::json::Json;
use crate::limits::MESSAGE;
use crate::protocol::a2a::{self, Event};
use crate::protocol::{Call, Subject};
use crate::wit::types::HttpRequest;

/// A message ends the exchange, but not every server then ends its stream.
const SILENCE_AFTER_A_MESSAGE: Millis = 10 * SECOND;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct A2aCall {
    call: Call,
    time: TimeLimit,
    waiting: Waiting,
}

#[derive(Clone, Serialize, Deserialize)]
enum Waiting {
    Response,
    /// For the event that answers. Some agents stream an answer as several messages, the first of
    /// them empty: these are the ones so far, joined.
    Event {
        messages: Option<String>,
        count: u32,
    },
    /// To hear whether the task that this message names exists.
    Task {
        message: String,
    },
    /// For the task again, without the history that may have made it too large.
    SmallerTask,
}

/// What was heard, and what is left of the stream that it came in.
pub(crate) struct Reply {
    pub heard: Heard,
    pub events: Vec<String>,
    pub is_open: bool,
}

impl From<Heard> for Reply {
    fn from(heard: Heard) -> Self {
        Self {
            heard,
            events: Vec::new(),
            is_open: false,
        }
    }
}

/// What a step of the call needs of its command.
pub(crate) struct Caller<'a> {
    pub subject: Subject<'a>,
    pub access: &'a Access,
    pub is_cooperative: bool,
    /// Only the whole task will do, and not its status alone.
    pub wants_result: bool,
    pub now: Millis,
}

impl A2aCall {
    pub fn begin(
        call: Call,
        request: HttpRequest,
        time: TimeLimit,
        caller: &Caller,
    ) -> (Self, Action) {
        let waiting = Waiting::Response;
        let action = caller.access.http(request, MESSAGE, time, caller.now);
        (
            Self {
                call,
                time,
                waiting,
            },
            action,
        )
    }

    /// A send that a gateway has made with its agent's own request.
    #[cfg(feature = "guard")]
    pub fn relayed(now: Millis) -> Self {
        Self {
            call: Call::Send,
            time: TimeLimit::of(EXCHANGE, now),
            waiting: Waiting::Response,
        }
    }

    pub fn resume(&mut self, answer: Answer, caller: &Caller) -> Progress<Reply> {
        let now = caller.now;
        match (
            std::mem::replace(&mut self.waiting, Waiting::Response),
            answer,
        ) {
            (Waiting::Response, Answer::Response(response)) if response.is_event_stream() => {
                self.read_events(None, 0, response.body, response.open, caller)
            }
            (Waiting::Response, answer) => {
                self.conclude(Heard::of(answer, MESSAGE, now).into(), caller)
            }
            (Waiting::Event { messages, count }, Answer::Events { body, open }) => {
                self.read_events(messages, count, body, open, caller)
            }
            (Waiting::Event { messages, count }, failure) => {
                // After one message the official clients read no further, so what happens to the
                // stream then does not matter. After several, a cut may have taken the rest.
                let fell_silent = matches!(
                    failure,
                    Answer::Failed {
                        cause: Cause::TimedOut,
                        ..
                    }
                );
                let is_whole = (count == 1 || fell_silent) && has_parts(messages.as_deref());
                let heard = match (
                    messages.filter(|_| is_whole),
                    Heard::of_failure(&failure, MESSAGE),
                ) {
                    (_, unreadable @ Heard::Unreadable { .. }) => unreadable,
                    (Some(whole), _) => Heard::success(whole),
                    (None, failure) => Heard::NoAnswer(failure.describe()),
                };
                self.conclude(heard.into(), caller)
            }
            (Waiting::Task { message }, answer) => {
                let is_missing = Heard::of(answer, MESSAGE, now).is_not_found(&caller.subject);
                let alone = match parse(&message).and_then(Event::of) {
                    Some(Event::Message(message)) if is_missing => Some(a2a::without_task(message)),
                    _ => None,
                };
                Progress::Ready(Heard::success(alone.unwrap_or(message)).into())
            }
            (Waiting::SmallerTask, answer) => {
                Progress::Ready(salvage(Heard::of(answer, MESSAGE, now), caller).into())
            }
        }
    }

    fn read_events(
        &mut self,
        mut messages: Option<String>,
        mut count: u32,
        body: String,
        is_open: bool,
        caller: &Caller,
    ) -> Progress<Reply> {
        let mut events = events_in(body).data.into_iter();
        while let Some(data) = events.next() {
            match parse(&data).and_then(Event::of) {
                Some(Event::Message(message)) if self.call == Call::Send => {
                    let earlier = messages.as_deref().and_then(parse);
                    let joined = a2a::join_messages(earlier, message);
                    if joined.len() > MESSAGE {
                        return Progress::Ready(Heard::success(joined).into());
                    }
                    (messages, count) = (Some(joined), count.saturating_add(1));
                }
                // An end marker, such as `[DONE]`.
                None if messages.is_some() && !data.trim_start().starts_with('{') => {}
                _ => {
                    let (heard, events) = (Heard::success(data), events.collect());
                    return self.conclude(
                        Reply {
                            heard,
                            events,
                            is_open,
                        },
                        caller,
                    );
                }
            }
        }
        if is_open && !self.time.is_up(caller.now) {
            let mut timeout = self.time.timeout(caller.now);
            if has_parts(messages.as_deref()) {
                timeout = timeout.min(SILENCE_AFTER_A_MESSAGE);
            }
            self.waiting = Waiting::Event { messages, count };
            return Progress::Pending(Action::Receive { timeout });
        }
        let heard = match messages {
            _ if is_open => Heard::NoAnswer("the stream gave no whole answer in time".to_owned()),
            Some(whole) => Heard::success(whole),
            None => Heard::NoAnswer("the stream ended before its first event".to_owned()),
        };
        self.conclude(heard.into(), caller)
    }

    fn conclude(&mut self, reply: Reply, caller: &Caller) -> Progress<Reply> {
        let ask_for = |task: Option<&str>| {
            let subject = Subject {
                task,
                ..caller.subject
            };
            let request = a2a::get_without_history(&subject, caller.is_cooperative);
            let time = TimeLimit::of(EXCHANGE, caller.now);
            Progress::Pending(caller.access.http(request, MESSAGE, time, caller.now))
        };
        // The official Python server lends an executor a task id, which a direct answer may carry
        // although no task is ever made.
        if let Some(task) = self.task_named_by_message(&reply.heard, caller)
            && let Heard::Answered { body, .. } = reply.heard
        {
            self.waiting = Waiting::Task { message: body };
            return ask_for(Some(&task));
        }
        let heard = salvage(reply.heard, caller);
        if matches!(heard, Heard::Unreadable { .. }) && self.call == Call::Poll {
            self.waiting = Waiting::SmallerTask;
            return ask_for(caller.subject.task);
        }
        Progress::Ready(Reply { heard, ..reply })
    }

    fn task_named_by_message(&self, heard: &Heard, caller: &Caller) -> Option<String> {
        let body = (self.call == Call::Send && heard.is_success()).then(|| heard.json())??;
        let event = Event::of(body).filter(|event| event.has_parts())?;
        let plane = caller.subject.peer.protocol.plane();
        let is_about_an_undo = !plane
            .read_message(&caller.subject, body)?
            .answers
            .is_empty();
        let is_path = |id: &String| matches!(id.as_str(), "." | "..");
        event
            .task_id()
            .filter(|id| !is_about_an_undo && !is_path(id))
    }
}

/// The status of a task that cannot be read still counts.
fn salvage(heard: Heard, caller: &Caller) -> Heard {
    match &heard {
        Heard::Unreadable { beginning, .. } if !caller.wants_result => {
            a2a::status_only(beginning).map_or(heard, Heard::success)
        }
        _ => heard,
    }
}

fn has_parts(messages: Option<&str>) -> bool {
    (messages.and_then(parse).and_then(Event::of)).is_some_and(Event::has_parts)
}

fn parse(text: &str) -> Option<Json<'_>> {
    Json::parse("", text, MESSAGE).ok()
}
