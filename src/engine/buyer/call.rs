//! What an exchange is for, and the call that this makes in each protocol.

use serde::{Deserialize, Serialize};

use super::Updates;
use super::access::Access;
use super::exchange::Sending;
use super::stream::Following;
use super::transport::a2a::{self as a2a_transport, A2aCall, Reply};
use super::transport::mcp::McpCall;
use super::transport::workflow::{self, WorkflowCall};
use super::transport::{EXCHANGE, Heard, Progress, TimeLimit};
use crate::clock::Millis;
use crate::engine::context::{Context, Flow};
use crate::engine::{Action, Answer};
use crate::error::{Error, Result};
use crate::gate::{Gate, Ticket};
use crate::json::Json;
use crate::limits;
use crate::protocol::a2a::{self, Delivery, Push};
use crate::protocol::http::Credential;
use crate::protocol::run::WorkflowService;
use crate::protocol::{Call, mcp};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Errand {
    /// Any that carries nothing of the user's.
    Ticket(Ticket),
    Send {
        ticket: Ticket,
        /// Absent until the connection has been looked up.
        sending: Option<Sending>,
    },
    Answer {
        ticket: Ticket,
        sending: Option<Sending>,
        /// It is not stored, so it is sent at most once.
        request: String,
        /// What tells the question that it answers from the next.
        question: Option<String>,
    },
    /// Reads the whole result, of which a notification gave only the status.
    Fetch { for_caller: bool },
    /// Opens a new stream in place of one that was cut.
    Subscribe(Following),
}

impl Errand {
    pub fn ticket(&self) -> Option<&Ticket> {
        match self {
            Self::Ticket(ticket) | Self::Send { ticket, .. } | Self::Answer { ticket, .. } => {
                Some(ticket)
            }
            Self::Fetch { .. } | Self::Subscribe(_) => None,
        }
    }

    pub fn updates(&self) -> Option<Updates> {
        self.sending().map(|it| it.updates)
    }

    pub fn carries_message(&self) -> bool {
        matches!(self, Self::Send { .. } | Self::Answer { .. })
    }

    pub fn is_resend(&self) -> bool {
        matches!(self, Self::Ticket(Ticket::Resend))
    }

    pub fn reads_card(&self) -> bool {
        matches!(self, Self::Ticket(Ticket::FetchKeys))
    }

    /// A 401 is then the answer, and no reason to try another token.
    pub fn is_about_the_token(&self) -> bool {
        matches!(self, Self::Ticket(Ticket::RevokeToken | Ticket::Probe(_)))
    }

    pub fn wants_push(&self) -> bool {
        matches!(self, Self::Send { .. }) && self.updates() == Some(Updates::Push)
    }

    fn sending(&self) -> Option<&Sending> {
        match self {
            Self::Send { sending, .. } | Self::Answer { sending, .. } => sending.as_ref(),
            _ => None,
        }
    }

    fn wants_result(&self) -> bool {
        matches!(self, Self::Fetch { .. })
    }

    fn time_limit(&self, gate: &Gate, now: Millis) -> TimeLimit {
        match (self, gate.send_limit()) {
            (Self::Send { .. }, Some(until)) => TimeLimit::saved(until),
            (Self::Send { .. } | Self::Answer { .. }, _) => {
                TimeLimit::of(gate.terms.send_within, now)
            }
            _ => TimeLimit::of(EXCHANGE, now),
        }
    }
}

/// A call that has begun.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum InFlight {
    /// One request that is no control plane's: for the card, or about the token.
    Plain,
    A2a(A2aCall),
    Mcp(Box<McpCall>),
    Workflow(Box<WorkflowCall>),
}

/// `request` is the stored one, for a send. The inner error says why no call can be made.
pub(super) fn begin(
    cx: &mut Context,
    gate: &Gate,
    errand: &Errand,
    request: Option<&str>,
    push_token: Option<String>,
    access: &Access,
) -> Flow<Result<(InFlight, Action)>> {
    let time = errand.time_limit(gate, cx.now);
    let (call, attempt) = match errand.ticket().map(|ticket| (ticket, ticket.attempt())) {
        Some((ticket, None)) => return Ok(plain(gate, ticket, access, time, cx.now)),
        Some((_, Some(attempt))) => attempt,
        None => (Call::Poll, 1),
    };
    let keyed = request.map(|it| super::recipe::with_key(gate, it));
    let keyed = match keyed.transpose() {
        Ok(keyed) => keyed,
        Err(error) => return Ok(Err(error)),
    };
    let own = match (errand, keyed.as_deref()) {
        (Errand::Answer { request, .. }, _) => Some(Ok(request.as_str())),
        (Errand::Send { .. }, stored) => {
            Some(stored.ok_or(Error::corrupt("its request is not stored")))
        }
        _ => None,
    };
    let own = match own
        .map(|text| Json::parse("the request", text?, limits::MESSAGE))
        .transpose()
    {
        Ok(own) => own,
        Err(error) => return Ok(Err(error)),
    };
    let (subject, envelope) = (gate.subject(), gate.envelope(call));
    let (envelope, peer) = (envelope.as_ref(), &gate.peer);

    if let Some(service) = peer.protocol.workflow_service() {
        let invocation = match own {
            Some(own) => service.start(&subject, envelope, own),
            None => Ok(service.invocation(call, &subject, envelope, attempt)),
        };
        let caller = workflow_caller(service, gate, errand, cx.now);
        let begun = invocation.map(|it| WorkflowCall::begin(call, it, time, &caller));
        return Ok(begun.map(|(call, action)| (InFlight::Workflow(Box::new(call)), action)));
    }
    if peer.protocol.is_mcp() {
        let tool = errand
            .sending()
            .and_then(|it| it.tool.as_ref())
            .filter(|_| call == Call::Send);
        let rpc = match own {
            Some(own) => mcp::send(call, &subject, envelope, own, tool),
            None if errand.wants_result() => mcp::fetch(&subject),
            None => mcp::for_call(call, &subject, envelope),
        };
        let (call, action) = McpCall::begin(
            cx,
            (peer.protocol, &peer.endpoint),
            Some(&subject),
            rpc,
            time,
            access,
        )?;
        return Ok(Ok((InFlight::Mcp(Box::new(call)), action)));
    }

    let request = match (own, errand) {
        (Some(own), _) => {
            let url = (cx.config.gate.as_ref()).and_then(|it| it.webhook_url.clone());
            let delivery = Delivery {
                stream: errand.updates() == Some(Updates::Stream),
                push: url.zip(push_token).map(|(url, token)| Push { url, token }),
            };
            a2a::send(call, &subject, envelope, attempt, own, &delivery)
        }
        (None, Errand::Subscribe(it)) => {
            Ok(a2a::subscribe(&subject, envelope.is_some(), it.by_get))
        }
        (None, _) => {
            let request = peer
                .protocol
                .plane()
                .request(call, &subject, envelope, attempt);
            request
                .http
                .ok_or_else(|| Error::invalid("there is no such request"))
        }
    };
    let caller = a2a_caller(gate, errand, access, cx.now);
    let begun = request.map(|request| A2aCall::begin(call, request, time, &caller));
    Ok(begun.map(|(call, action)| (InFlight::A2a(call), action)))
}

fn plain(
    gate: &Gate,
    ticket: &Ticket,
    access: &Access,
    time: TimeLimit,
    now: Millis,
) -> Result<(InFlight, Action)> {
    let request = gate.request(ticket).http;
    let mut request = request.ok_or_else(|| Error::not_allowed("it is no longer wanted"))?;
    // There is a token only once the card has been refused without one.
    if *ticket == Ticket::FetchKeys {
        request.credential = Credential::Control.to_string();
    }
    Ok((
        InFlight::Plain,
        access.http(request, limits::CARD, time, now),
    ))
}

impl InFlight {
    pub(super) fn resume(
        &mut self,
        cx: &mut Context,
        gate: &Gate,
        errand: &Errand,
        access: &Access,
        answer: Answer,
    ) -> Flow<Progress<Reply>> {
        let progress = match (self, gate.peer.protocol.workflow_service()) {
            (Self::A2a(call), _) => {
                return Ok(call.resume(answer, &a2a_caller(gate, errand, access, cx.now)));
            }
            (Self::Mcp(call), _) => call.resume(cx, answer, access)?,
            (Self::Workflow(call), Some(service)) => {
                call.resume(answer, &workflow_caller(service, gate, errand, cx.now))
            }
            _ => Progress::Ready(Heard::of(answer, limits::CARD, cx.now)),
        };
        Ok(match progress {
            Progress::Pending(action) => Progress::Pending(action),
            Progress::Ready(heard) => Progress::Ready(heard.into()),
        })
    }
}

fn a2a_caller<'a>(
    gate: &'a Gate,
    errand: &Errand,
    access: &'a Access,
    now: Millis,
) -> a2a_transport::Caller<'a> {
    a2a_transport::Caller {
        subject: gate.subject(),
        access,
        is_cooperative: gate.terms.ledger.is_some(),
        wants_result: errand.wants_result(),
        now,
    }
}

fn workflow_caller<'a>(
    service: &'static dyn WorkflowService,
    gate: &'a Gate,
    errand: &Errand,
    now: Millis,
) -> workflow::Caller<'a> {
    workflow::Caller {
        service,
        subject: gate.subject(),
        may_be_unmarked: gate.was_sent_by_format_1(),
        wants_result: errand.wants_result(),
        now,
    }
}
