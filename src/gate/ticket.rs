//! What a gate asks its host to do, and what came of it.

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::error::Error;
use crate::limits;
use crate::protocol::Call;

/// One thing for the host to do, once it has saved the step that carries it. A number is the
/// attempt, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Ticket {
    Send(u32),
    Answer(u32),
    /// Call `submit` again.
    Resend,
    Find(u32),
    Poll(u32),
    Cancel(u32),
    Compensate(u32),
    /// Read the supplier's card again.
    FetchKeys,
    RevokeToken,
    /// Ask the surface of this name whether it still takes the work's token.
    Probe(String),
    Recipe(super::recipe::Question),
    /// Run the reader on the result.
    Price(u32),
}

impl Ticket {
    /// The name that hosts and the audit trail use, such as `send` or `fetch_keys`.
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// What this asks of the control plane, if that is where it goes.
    pub fn call(&self) -> Option<Call> {
        self.attempt().map(|(call, _)| call)
    }

    pub(super) fn takes_no_reply(name: &str) -> Error {
        let name = limits::excerpt(name);
        Error::invalid(format!("{name:?} is not an action that takes a reply"))
    }

    pub fn attempt(&self) -> Option<(Call, u32)> {
        Some(match *self {
            Self::Send(attempt) => (Call::Send, attempt),
            Self::Answer(attempt) => (Call::Answer, attempt),
            Self::Find(attempt) => (Call::Find, attempt),
            Self::Poll(attempt) => (Call::Poll, attempt),
            Self::Cancel(attempt) => (Call::Cancel, attempt),
            Self::Compensate(attempt) => (Call::Compensate, attempt),
            Self::Resend
            | Self::FetchKeys
            | Self::RevokeToken
            | Self::Probe(_)
            | Self::Recipe(_)
            | Self::Price(_) => return None,
        })
    }
}

/// What came of a ticket. Each `why` is stored, and so must hold no credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome<'a> {
    /// The response to that very request. The gate decides what its status means.
    Answered {
        status: u16,
        body: &'a str,
        /// The `WWW-Authenticate` header.
        challenge: Option<&'a str>,
        /// The `Retry-After` header, as a wait from now.
        retry_after: Option<Millis>,
    },
    /// No handler can have run: no byte left, there was no credential, or an MCP session was
    /// rejected.
    NotStarted {
        why: &'a str,
        /// Whether trying again could help, as it can after a refused connection.
        may_pass: bool,
        retry_after: Option<Millis>,
    },
    /// The request may have arrived.
    NoAnswer { why: &'a str },
    /// An answer came, and was too large or too deep to read.
    Unreadable { why: &'a str },
}

impl<'a> Outcome<'a> {
    pub(super) fn status(&self) -> Option<u16> {
        match *self {
            Self::Answered { status, .. } => Some(status),
            _ => None,
        }
    }

    pub(super) fn body(&self) -> &'a str {
        match *self {
            Self::Answered { body, .. } => body,
            _ => "",
        }
    }

    pub(super) fn retry_after(&self) -> Option<Millis> {
        match *self {
            Self::Answered { retry_after, .. } | Self::NotStarted { retry_after, .. } => {
                retry_after
            }
            Self::NoAnswer { .. } | Self::Unreadable { .. } => None,
        }
    }

    /// This outcome as a failure, in a few words.
    pub(super) fn describe(&self) -> String {
        let (what, why) = match *self {
            Self::Answered { status, .. } => return format!("HTTP {status}"),
            Self::NotStarted { why, .. } => ("did not start", why),
            Self::NoAnswer { why } => ("no answer", why),
            Self::Unreadable { why } => ("the answer cannot be read", why),
        };
        match why.trim() {
            "" => what.to_owned(),
            why => format!("{what}: {}", limits::excerpt(why)),
        }
    }
}

/// Where a peer's word came from: a kind of ticket, or a stream or push message.
#[derive(
    Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Source {
    Send,
    Answer,
    Find,
    Poll,
    Cancel,
    Compensate,
    FetchKeys,
    RevokeToken,
    #[strum(to_string = "probe:{0}")]
    Probe(String),
    Observe,
    Recipe,
    Approval,
}

impl Source {
    /// Reads what `to_string` wrote.
    pub(super) fn named(name: &str) -> Option<Self> {
        match name.strip_prefix("probe:") {
            Some(surface) => Some(Self::Probe(surface.to_owned())),
            None => name.parse().ok(),
        }
    }
}

impl From<Call> for Source {
    fn from(call: Call) -> Self {
        match call {
            Call::Send => Self::Send,
            Call::Answer => Self::Answer,
            Call::Find => Self::Find,
            Call::Poll => Self::Poll,
            Call::Cancel => Self::Cancel,
            Call::Compensate => Self::Compensate,
        }
    }
}
