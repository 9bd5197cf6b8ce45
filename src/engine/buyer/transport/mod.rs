//! Carries one call to a peer, however many requests that takes, and says what was heard.
//!
//! Only the response to the call's own request is passed on with its status. A handshake that fails
//! means that the call did not start, and nothing that goes wrong after a 2xx does.

pub(crate) mod a2a;
pub(super) mod mcp;
pub(crate) mod sessions;
pub(super) mod workflow;

use serde::{Deserialize, Serialize};

use crate::clock::{Millis, SECOND};
use crate::engine::{Action, Answer, Cause, Response};
use crate::error::Kind;
use crate::gate::Outcome;
use crate::json::Json;
use crate::limits;
use crate::protocol::{Call, Fault, Reading, Subject, http, sse};

/// How long anything but a send may take.
pub(super) const EXCHANGE: Millis = 30 * SECOND;

/// Where a part of a command stands after a step.
#[allow(
    clippy::large_enum_variant,
    reason = "it is matched at once, and never kept"
)]
pub(crate) enum Progress<T> {
    /// Perform this, and resume the part with the answer.
    Pending(Action),
    Ready(T),
}

/// How long a call may take.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TimeLimit {
    until: Millis,
    /// For each of its actions, in real time.
    each: Option<Millis>,
}

impl TimeLimit {
    pub fn of(duration: Millis, now: Millis) -> Self {
        Self {
            until: now.saturating_add(duration),
            each: Some(duration),
        }
    }

    /// A send's, which is saved: rulings rely on nothing of it leaving after that.
    pub fn saved(until: Millis) -> Self {
        Self { until, each: None }
    }

    pub fn timeout(self, now: Millis) -> Millis {
        self.each.unwrap_or(self.until.saturating_sub(now).max(1))
    }

    pub fn not_after(self) -> Option<Millis> {
        self.each.is_none().then_some(self.until)
    }

    pub fn is_up(self, now: Millis) -> bool {
        now >= self.until
    }
}

/// What came of a call: an [`Outcome`] that can be kept between steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Heard {
    Answered {
        status: u16,
        body: String,
        challenge: Option<String>,
        retry_after: Option<Millis>,
    },
    NotStarted {
        why: String,
        may_pass: bool,
        retry_after: Option<Millis>,
    },
    NoAnswer(String),
    Unreadable {
        why: String,
        /// As much of it as came.
        beginning: String,
    },
}

impl Heard {
    /// A response that is over, read as one message. Of an event stream, that is the first event.
    pub fn of(answer: Answer, limit: usize, now: Millis) -> Self {
        match answer {
            Answer::Response(response) => Self::of_response(response, limit, now),
            other => Self::of_failure(&other, limit),
        }
    }

    pub fn of_response(response: Response, limit: usize, now: Millis) -> Self {
        let (status, mut body) = (response.status, response.body);
        if sse::is_stream(&body) {
            body = sse::read(&body).data.into_iter().next().unwrap_or_default();
        }
        let challenges = (response.headers.iter())
            .filter(|(name, _)| name.eq_ignore_ascii_case("WWW-Authenticate"))
            .map(|(_, value)| value.as_str());
        let challenge = Some(challenges.collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty());
        let retry_after = http::retry_after(&response.headers, now);
        match Self::success(body) {
            Self::Answered { body, .. } if !response.truncated => Self::Answered {
                status,
                body,
                challenge,
                retry_after,
            },
            // An error's status counts, however long its page is.
            _ if !is_success(status) => Self::Answered {
                status,
                body: String::new(),
                challenge,
                retry_after,
            },
            Self::Answered { body, .. } => Self::too_large(limit, body),
            unreadable => unreadable,
        }
    }

    pub fn of_failure(answer: &Answer, limit: usize) -> Self {
        let Answer::Failed { cause, why } = answer else {
            return Self::NoAnswer(answer.unexpected().to_string());
        };
        let why = limits::excerpt(why);
        match cause {
            Cause::NotStarted => Self::not_started(why, true),
            Cause::TooLarge => Self::too_large(limit, String::new()),
            Cause::TimedOut if why.is_empty() => Self::NoAnswer("timed out".to_owned()),
            Cause::TimedOut | Cause::Interrupted | Cause::Other => Self::NoAnswer(why),
        }
    }

    /// What followed a 2xx.
    pub fn success(mut body: String) -> Self {
        match Json::parse("the answer", &body, limits::MESSAGE) {
            Err(error) if matches!(error.kind(), Kind::TooLarge { .. }) => {
                let (why, beginning) = (error.to_string(), body);
                return Self::Unreadable { why, beginning };
            }
            // Some JSON-RPC servers answer any call with a batch.
            Ok(json) if json.is_array() => {
                if let Some([only]) = json.read::<[&serde_json::value::RawValue; 1]>()
                    && Json::from(only).get("jsonrpc").is_some()
                {
                    body = only.get().to_owned();
                }
            }
            _ => {}
        }
        Self::Answered {
            status: 200,
            body,
            challenge: None,
            retry_after: None,
        }
    }

    pub fn not_started(why: impl Into<String>, may_pass: bool) -> Self {
        Self::NotStarted {
            why: why.into(),
            may_pass,
            retry_after: None,
        }
    }

    fn too_large(limit: usize, beginning: String) -> Self {
        let why = format!("the answer is over the limit of {limit} bytes");
        Self::Unreadable { why, beginning }
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Answered { status, .. } => Some(*status),
            _ => None,
        }
    }

    #[cfg(feature = "guard")]
    pub fn retry_after(&self) -> Option<Millis> {
        match self {
            Self::Answered { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// The body, if it is JSON, whatever the status.
    pub fn json(&self) -> Option<Json<'_>> {
        match self {
            Self::Answered { body, .. } => Json::parse("", body, limits::MESSAGE).ok(),
            _ => None,
        }
    }

    pub fn is_success(&self) -> bool {
        self.status().is_some_and(is_success)
    }

    /// What the protocol makes of it, as the reply to `call`.
    pub fn read(&self, call: Call, subject: &Subject) -> Option<Reading> {
        let plane = subject.peer.protocol.plane();
        plane.read_reply(call, subject, self.status()?, self.json()?)
    }

    pub fn is_not_found(&self, subject: &Subject) -> bool {
        let is_error =
            || !self.is_success() || self.json().is_some_and(|it| it.get("error").is_some());
        is_error()
            && (self.read(Call::Poll, subject)).is_some_and(|it| it.fault == Some(Fault::NotFound))
    }

    /// Why this is not the answer that was wanted. It never quotes the peer, who may echo a token.
    pub fn describe(&self) -> String {
        let code = || self.json()?.get("error")?.get("code")?.read::<i64>();
        match self {
            Self::Answered { status, .. } => match code().filter(|code| *code < 0) {
                _ if (300..400).contains(status) => {
                    format!("HTTP {status}, and no redirect is followed")
                }
                Some(code) => format!("HTTP {status}, JSON-RPC error {code}"),
                None if is_success(*status) => {
                    format!("HTTP {status}, with a body that cannot be read")
                }
                None => format!("HTTP {status}"),
            },
            Self::NotStarted { why, .. } | Self::NoAnswer(why) | Self::Unreadable { why, .. } => {
                why.clone()
            }
        }
    }

    pub fn outcome(&self) -> Outcome<'_> {
        match self {
            Self::Answered {
                status,
                body,
                challenge,
                retry_after,
            } => Outcome::Answered {
                status: *status,
                body,
                challenge: challenge.as_deref(),
                retry_after: *retry_after,
            },
            Self::NotStarted {
                why,
                may_pass,
                retry_after,
            } => Outcome::NotStarted {
                why,
                may_pass: *may_pass,
                retry_after: *retry_after,
            },
            Self::NoAnswer(why) => Outcome::NoAnswer { why },
            Self::Unreadable { why, .. } => Outcome::Unreadable { why },
        }
    }
}

fn is_success(status: u16) -> bool {
    (200..300).contains(&status)
}

impl Response {
    /// Whether this is a 2xx whose message is in events, some of which may be still to come.
    pub(crate) fn is_event_stream(&self) -> bool {
        is_success(self.status) && !self.truncated && (self.open || sse::is_stream(&self.body))
    }
}

/// The events in a stretch of a stream. A server may also label one plain message as a stream.
pub(super) fn events_in(body: String) -> sse::Events {
    match body.trim_start().starts_with('{') {
        true => sse::Events {
            data: vec![body],
            ..sse::Events::default()
        },
        false => sse::read(&body),
    }
}
