//! One MCP call: the handshake if there is no session, the request, and its response's stream.

use serde::{Deserialize, Serialize};

use super::sessions::Slot;
use super::{Heard, Progress, TimeLimit, events_in};
use crate::clock::{Millis, SECOND};
use crate::engine::buyer::access::Access;
use crate::engine::context::{Context, Flow};
use crate::engine::{Action, Answer};
use crate::id;
use crate::json::Json;
use crate::limits::MESSAGE;
use crate::protocol::http::Credential;
use crate::protocol::mcp::{Incoming, Rpc, Session, Transport, rejects_session};
use crate::protocol::{Protocol, Subject};
use crate::wit::types::HttpRequest;

const RESUME_AFTER: Millis = SECOND;
/// How often in a row a stream is resumed that brings nothing new.
const FRUITLESS_RESUMES: u8 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct McpCall {
    endpoint: String,
    protocol: Protocol,
    /// Present if the call is about a delegation.
    task_slot: Option<Slot>,
    time: TimeLimit,
    /// Kept for as long as it may have to be sent in a new session.
    rpc: Option<Rpc>,
    session: Option<Session>,
    /// This call began the session, so another would fare no better.
    is_new_session: bool,
    /// The id of the request whose response is awaited.
    id: String,
    phase: Phase,
    /// Present from when a 2xx has begun a stream.
    stream: Option<Stream>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    Initialize,
    Initialized,
    Call,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Stream {
    /// Those of the response, which name the session.
    headers: Vec<(String, String)>,
    is_open: bool,
    last_event: Option<String>,
    retry: Option<Millis>,
    fruitless: u8,
    /// The action was a response to a call of the server's, and its own answer does not matter.
    has_responded: bool,
}

impl McpCall {
    pub fn begin(
        cx: &mut Context,
        (protocol, endpoint): (Protocol, &str),
        subject: Option<&Subject>,
        rpc: Rpc,
        time: TimeLimit,
        access: &Access,
    ) -> Flow<(Self, Action)> {
        let mut call = Self {
            endpoint: endpoint.to_owned(),
            protocol,
            task_slot: subject.map(|it| Slot::of_task(endpoint, it.delegation)),
            time,
            rpc: Some(rpc),
            session: None,
            is_new_session: false,
            id: String::new(),
            phase: Phase::Call,
            stream: None,
        };
        if protocol == Protocol::McpCore {
            let has_task = subject.is_some_and(|it| it.task.is_some());
            let own = call.task_slot.filter(|_| has_task).map(|it| it.recall(cx));
            let latest = Slot::of_caller(endpoint, access).recall(cx)?;
            call.session = own.transpose()?.flatten().or(latest);
        }
        let action = call.request(cx, access);
        Ok((call, action))
    }

    pub fn resume(
        &mut self,
        cx: &mut Context,
        answer: Answer,
        access: &Access,
    ) -> Flow<Progress<Heard>> {
        let mut headers = Vec::new();
        let heard = match (self.stream.take(), answer) {
            (None, Answer::Response(response))
                if response.is_event_stream() && self.phase != Phase::Initialized =>
            {
                let stream = Stream {
                    headers: response.headers.clone(),
                    ..Stream::default()
                };
                headers.clone_from(&stream.headers);
                self.read_on(cx, stream, Answer::Response(response), access)
            }
            (None, answer) => {
                if let Answer::Response(response) = &answer {
                    headers.clone_from(&response.headers);
                }
                Progress::Ready(Heard::of(answer, MESSAGE, cx.now))
            }
            (Some(stream), answer) => {
                headers.clone_from(&stream.headers);
                self.read_on(cx, stream, answer, access)
            }
        };
        match heard {
            Progress::Ready(heard) => self.take(cx, heard, &headers, access),
            pending => Ok(pending),
        }
    }

    /// The next request: the call, or the handshake that must come first.
    fn request(&mut self, cx: &Context, access: &Access) -> Action {
        self.id = id::mint().unwrap_or_else(|_| cx.now.to_string());
        let needs_handshake = self.protocol == Protocol::McpCore && self.session.is_none();
        let request = match self.rpc.as_ref().filter(|_| !needs_handshake) {
            Some(rpc) => {
                self.phase = Phase::Call;
                self.transport().call(rpc, &self.id)
            }
            None => {
                self.phase = Phase::Initialize;
                self.transport().initialize(&self.id)
            }
        };
        if self.phase == Phase::Call && (self.session.is_none() || self.is_new_session) {
            self.rpc = None;
        }
        self.http(cx, request, access)
    }

    fn take(
        &mut self,
        cx: &mut Context,
        heard: Heard,
        headers: &[(String, String)],
        access: &Access,
    ) -> Flow<Progress<Heard>> {
        let caller_slot = Slot::of_caller(&self.endpoint, access);
        let action = match self.phase {
            Phase::Initialize => {
                let response = heard.json().filter(|_| heard.is_success());
                self.session = response.and_then(|it| Session::read(it, headers));
                if self.session.is_none() {
                    return Ok(Progress::Ready(failed_handshake(heard)));
                }
                self.phase = Phase::Initialized;
                self.http(cx, self.transport().initialized(), access)
            }
            // A server that does not know the notification may still take the call.
            Phase::Initialized if heard.status().is_none() => {
                return Ok(Progress::Ready(failed_handshake(heard)));
            }
            Phase::Initialized => {
                self.is_new_session = true;
                caller_slot.remember(cx, self.session.as_ref());
                self.request(cx, access)
            }
            Phase::Call if self.is_rejection(&heard) => {
                let rejected = self.session.take();
                self.session = caller_slot.recall(cx)?;
                if self.session == rejected {
                    self.session = None;
                    caller_slot.remember(cx, None);
                }
                if self.rpc.is_none() {
                    let why = "the server rejects even a new MCP session";
                    return Ok(Progress::Ready(Heard::not_started(why, true)));
                }
                // No handler ran, so even a send can go again at once.
                self.request(cx, access)
            }
            Phase::Call => {
                let shows_task = || {
                    let members = heard.json()?.get("result")?.members(["task", "taskId"]);
                    members.into_iter().flatten().next()
                };
                if let (Some(slot), true) = (self.task_slot, self.has_session_id())
                    && shows_task().is_some()
                {
                    slot.remember(cx, self.session.as_ref());
                }
                return Ok(Progress::Ready(heard));
            }
        };
        Ok(Progress::Pending(action))
    }

    /// Reads the response's stream. Whatever happens to it, the request has been accepted.
    fn read_on(
        &mut self,
        cx: &Context,
        mut stream: Stream,
        answer: Answer,
        access: &Access,
    ) -> Progress<Heard> {
        let mut why = "the stream ended before its response".to_owned();
        let body = match answer {
            _ if std::mem::take(&mut stream.has_responded) => String::new(),
            Answer::Woke { .. } => {
                let from = stream.last_event.as_deref().unwrap_or_default();
                let action = self.http(cx, self.transport().resume(from), access);
                self.stream = Some(stream);
                return Progress::Pending(action);
            }
            Answer::Events { body, open } => {
                stream.is_open = open;
                body
            }
            Answer::Response(response)
                if super::is_success(response.status) && !response.truncated =>
            {
                stream.is_open = response.open;
                response.body
            }
            other => match Heard::of(other, MESSAGE, cx.now) {
                unreadable @ Heard::Unreadable { .. } => return Progress::Ready(unreadable),
                Heard::Answered { status, .. } => {
                    let why =
                        format!("the call was accepted, and resuming its stream got HTTP {status}");
                    return Progress::Ready(Heard::NoAnswer(why));
                }
                failure => {
                    (stream.is_open, why) = (false, failure.describe());
                    String::new()
                }
            },
        };

        let events = events_in(body);
        if events.last_id.is_some() && events.last_id != stream.last_event {
            (stream.last_event, stream.fruitless) = (events.last_id, 0);
        }
        stream.retry = events.retry.or(stream.retry);
        let mut response_owed = None;
        for data in events.data {
            match Json::parse("", &data, MESSAGE).map(|it| Incoming::read(it, &self.id)) {
                Ok(Incoming::Response) => return Progress::Ready(Heard::success(data)),
                Ok(Incoming::Call { id, method }) => {
                    response_owed = Some(self.transport().respond(&id, &method));
                }
                Ok(Incoming::Other) => {}
                Err(_) => {
                    if let unreadable @ Heard::Unreadable { .. } = Heard::success(data) {
                        return Progress::Ready(unreadable);
                    }
                }
            }
        }

        let timeout = self.time.timeout(cx.now);
        let can_resume = stream
            .last_event
            .as_ref()
            .is_some_and(|id| !id.is_empty() && id.is_ascii());
        let action = if self.time.is_up(cx.now) {
            return Progress::Ready(Heard::NoAnswer("no response came in time".to_owned()));
        } else if let Some(response) = response_owed {
            stream.has_responded = true;
            self.http(cx, response, access)
        } else if stream.is_open {
            Action::Receive { timeout }
        } else if can_resume
            && self.protocol == Protocol::McpCore
            && stream.fruitless < FRUITLESS_RESUMES
        {
            stream.fruitless += 1;
            let at_most = stream.retry.unwrap_or(RESUME_AFTER).min(timeout);
            Action::Sleep {
                until: None,
                at_most,
            }
        } else {
            return Progress::Ready(Heard::NoAnswer(why));
        };
        self.stream = Some(stream);
        Progress::Pending(action)
    }

    /// A server that kept no sessions may have been replaced by one that does, and says so by 400.
    fn is_rejection(&self, heard: &Heard) -> bool {
        let Heard::Answered { status, body, .. } = heard else {
            return false;
        };
        let is_in_session = self.has_session_id() || (self.session.is_some() && *status == 400);
        is_in_session && rejects_session(*status, body)
    }

    fn has_session_id(&self) -> bool {
        self.session.as_ref().is_some_and(|it| it.id.is_some())
    }

    fn transport(&self) -> Transport<'_> {
        Transport {
            endpoint: &self.endpoint,
            protocol: self.protocol,
            session: self.session.as_ref(),
            credential: Credential::Work,
        }
    }

    fn http(&self, cx: &Context, request: HttpRequest, access: &Access) -> Action {
        access.http(request, MESSAGE, self.time, cx.now)
    }
}

/// The call itself has not left.
fn failed_handshake(heard: Heard) -> Heard {
    let why = format!("the MCP handshake failed: {}", heard.describe());
    match heard {
        // The token would be refused for the call too, and another source may have a better one.
        Heard::Answered { status: 401, .. } => heard,
        Heard::Answered {
            status: 403,
            ref challenge,
            ..
        } if challenge.is_some() => heard,
        Heard::Answered {
            status,
            retry_after,
            ..
        } => Heard::NotStarted {
            why,
            may_pass: matches!(status, 408 | 429 | 500..),
            retry_after,
        },
        _ => Heard::not_started(why, true),
    }
}
