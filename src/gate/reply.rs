//! What an outcome shows, before the gate acts on it: above all, whether a handler can have run.

use super::state::{Gate, Refusal};
use super::ticket::Outcome;
use crate::error::{Kind, Result};
use crate::json::Json;
use crate::limits;
use crate::protocol::{Call, Fault, Reading, TurnedAway, http};

const INTERNAL_ERROR: i64 = -32603;

/// Which statuses show that no handler ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rules {
    /// For a host that vouches that the status is that of the very request, with no redirect
    /// followed and no earlier request in the exchange.
    Current,
    /// For `gate.reply`, whose hosts made no such promise: only 401 and 403.
    Released,
}

/// No handler ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NotStarted {
    /// The cause may pass, as a throttle does.
    ForNow,
    ForGood,
}

/// An outcome, read.
#[derive(Default)]
pub(super) struct Reply {
    /// Absent if nothing came that counts as the peer's.
    pub status: Option<u16>,
    pub not_started: Option<NotStarted>,
    pub refusal: Option<Refusal>,
    pub is_unreadable: bool,
    pub reading: Reading,
    /// What went wrong. It never quotes the peer's own words, which may echo a token.
    pub error: Option<String>,
}

impl Reply {
    /// An outcome with nothing in it to read.
    pub fn without_body(outcome: &Outcome) -> Self {
        Self {
            not_started: match outcome {
                Outcome::NotStarted { may_pass: true, .. } => Some(NotStarted::ForNow),
                Outcome::NotStarted { .. } => Some(NotStarted::ForGood),
                _ => None,
            },
            is_unreadable: matches!(outcome, Outcome::Unreadable { .. }),
            error: Some(outcome.describe()),
            ..Self::default()
        }
    }

    /// Silence and server errors are no answer.
    pub fn is_answer(&self) -> bool {
        self.status.is_some_and(|status| status < 500)
            && self.reading.rpc_error != Some(INTERNAL_ERROR)
    }

    /// An error that is not about to pass, from a handler that may have run. Executors raise even
    /// "invalid params" after ordering.
    pub fn is_declined(&self) -> bool {
        let Reading {
            task,
            fault,
            rpc_error,
            ..
        } = &self.reading;
        match self.status {
            None | Some(408 | 429) => false,
            _ if self.not_started.is_some() || task.is_some() => false,
            _ if matches!(fault, Some(Fault::AlreadyStarted | Fault::OtherDelegation)) => false,
            Some(status) => rpc_error.is_some() || (400..500).contains(&status),
        }
    }
}

impl Gate {
    /// Fails if the body is past a limit and was needed, or tells of a task that is not ours.
    pub(super) fn read(&self, call: Call, outcome: &Outcome, rules: Rules) -> Result<Reply> {
        let Outcome::Answered {
            status,
            body,
            challenge,
            ..
        } = *outcome
        else {
            return Ok(Reply::without_body(outcome));
        };
        let is_current = rules == Rules::Current;
        // A firewall may swap the answer for its own page after the work has run. Taking that for
        // silence costs a cooperative supplier's buyer nothing, since the receipt will tell.
        if is_current && status == 403 && self.terms.ledger.is_some() && is_html(body) {
            let why = "a proxy answered HTTP 403 with a web page";
            return Ok(Reply::without_body(&Outcome::NoAnswer { why }));
        }

        let by_status = match status {
            401 | 403 => Some(NotStarted::ForGood),
            301 | 307 | 308 if is_current => Some(NotStarted::ForGood),
            429 if is_current => Some(NotStarted::ForNow),
            _ => None,
        };
        let needs_body = by_status.is_none() || !is_current;
        let body = match Json::parse("the reply", body, limits::MESSAGE) {
            Err(error) if needs_body && matches!(error.kind(), Kind::TooLarge { .. }) => {
                return Err(error);
            }
            parsed => parsed.ok(),
        };
        // The body of such a refusal may be a proxy's, so it says nothing of the task.
        let plane = self.peer.protocol.plane();
        let reading = body
            .filter(|_| by_status.is_none())
            .and_then(|body| plane.read_reply(call, &self.subject(), status, body));

        let is_denied = matches!(status, 401 | 403);
        let scope = http::insufficient_scope(challenge, body).filter(|_| is_denied);
        let error = describe(status, reading.as_ref(), scope.as_deref());
        let mut reading = reading.unwrap_or_default();
        if call == Call::Compensate {
            // The answer may come on a task of its own. Then only its receipt is about the work.
            let known = self.task.id.as_ref();
            reading.task.take_if(|report| Some(&report.id) != known);
        }
        if let Some(report) = &reading.task {
            self.task.check_may_be(&report.id)?;
        }

        let turned_away = reading.turned_away.filter(|_| is_current);
        let no_such_path = matches!(status, 404 | 405) && !reading.is_protocol_error;
        Ok(Reply {
            status: Some(status),
            not_started: match turned_away {
                Some(TurnedAway::Throttled) => Some(NotStarted::ForNow),
                Some(TurnedAway::Denied) => Some(NotStarted::ForGood),
                None if is_current && no_such_path => Some(NotStarted::ForGood),
                None => by_status,
            },
            refusal: match (scope, turned_away) {
                (Some(_), _) => Some(Refusal::Scope),
                (None, Some(TurnedAway::Denied)) => Some(Refusal::Credential),
                (None, _) => (is_current && is_denied).then_some(Refusal::Credential),
            },
            is_unreadable: false,
            reading,
            error,
        })
    }
}

fn is_html(body: &str) -> bool {
    body.trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with('<')
}

/// What went wrong, if anything did. `scope` is what a refusal for insufficient scope asked for.
fn describe(status: u16, reading: Option<&Reading>, scope: Option<&str>) -> Option<String> {
    Some(match (scope, reading) {
        (Some(""), _) => format!("HTTP {status}, insufficient scope"),
        (Some(scope), _) => format!("HTTP {status}, needs the scope {}", limits::excerpt(scope)),
        (
            _,
            Some(Reading {
                fault: Some(fault), ..
            }),
        ) => fault.describe().to_owned(),
        (
            _,
            Some(Reading {
                turned_away: Some(why),
                ..
            }),
        ) => match why {
            TurnedAway::Throttled => format!("HTTP {status}, throttled"),
            TurnedAway::Denied => format!("HTTP {status}, access denied"),
        },
        (
            _,
            Some(Reading {
                rpc_error: Some(code),
                ..
            }),
        ) => format!("JSON-RPC error {code}"),
        (_, Some(Reading { task: Some(_), .. })) => return None,
        _ if !(200..300).contains(&status) => format!("HTTP {status}"),
        (_, None) => format!("HTTP {status}, with a body that cannot be read"),
        (_, Some(_)) => return None,
    })
}
