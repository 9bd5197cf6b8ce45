//! The control planes. Each file builds one protocol's requests and reads its messages, and decides
//! nothing: what a [`Reading`] means for the money is the gate's business.

pub(crate) mod a2a;
mod edit;
mod function;
pub(crate) mod http;
pub(crate) mod mcp;
pub(crate) mod oauth;
pub(crate) mod order;
mod outline;
mod route;
pub(crate) mod run;
pub(crate) mod sse;
mod step_functions;
mod temporal;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::edit::Raw;
pub(crate) use self::route::Route;
use crate::error::{Error, Result};
use crate::extension::{Answer, Envelope};
use crate::json::{self, Json};
use crate::wit::types::HttpRequest;
use crate::{blob, limits};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::Display,
    strum::VariantNames,
)]
pub(crate) enum Protocol {
    #[strum(serialize = "a2a")]
    A2a,
    #[strum(serialize = "a2a-0.3")]
    A2a03,
    #[strum(serialize = "mcp")]
    Mcp,
    #[strum(serialize = "mcp-2025-11-25")]
    McpCore,
    #[strum(serialize = "temporal")]
    Temporal,
    #[strum(serialize = "step-functions")]
    StepFunctions,
    /// Only the engine has it, since only a host of the engine runs the function.
    #[strum(serialize = "function")]
    Function,
}

impl Protocol {
    pub fn parse(name: &str) -> Result<Self> {
        let names = <Self as strum::VariantNames>::VARIANTS;
        let names = names.strip_suffix(&["function"]).unwrap_or(names);
        name.parse()
            .ok()
            .filter(|_| names.contains(&name))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "the protocol {:?} is not one of {}",
                    limits::excerpt(name),
                    names.join(", ")
                ))
            })
    }

    pub fn plane(self) -> &'static dyn ControlPlane {
        match self {
            Self::A2a | Self::A2a03 => &a2a::A2a,
            Self::Mcp | Self::McpCore => &mcp::Mcp,
            Self::Temporal => &temporal::Temporal,
            Self::StepFunctions => &step_functions::StepFunctions,
            Self::Function => &function::Function,
        }
    }

    /// Present for the protocols that are spoken through their vendor's client.
    pub fn workflow_service(self) -> Option<&'static dyn run::WorkflowService> {
        match self {
            Self::Temporal => Some(&temporal::Temporal),
            Self::StepFunctions => Some(&step_functions::StepFunctions),
            _ => None,
        }
    }

    pub fn is_a2a(self) -> bool {
        matches!(self, Self::A2a | Self::A2a03)
    }

    pub fn is_mcp(self) -> bool {
        matches!(self, Self::Mcp | Self::McpCore)
    }

    /// Reads a user's message, given as JSON, into the request that is stored and later sent.
    pub fn store(self, message: &str, purpose: Purpose) -> Result<StoredRequest> {
        let message = Json::parse("the message", message, limits::MESSAGE)?;
        self.plane().store(message, purpose)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Binding {
    #[default]
    #[serde(rename = "JSONRPC")]
    JsonRpc,
    #[serde(rename = "HTTP+JSON")]
    Rest,
}

/// How to reach the supplier.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub protocol: Protocol,
    pub endpoint: String,
    pub binding: Binding,
    pub tenant: Option<String>,
    pub context: Option<String>,
    pub route: Route,
}

impl Peer {
    /// Refuses an address or a route that no delegation could use.
    pub fn check(&self) -> Result<()> {
        self.protocol.plane().check(&Subject {
            peer: self,
            delegator: "",
            delegation: "",
            task: None,
            run: None,
        })
    }
}

/// What a delegator asks of a control plane.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::Display,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Call {
    Send,
    Answer,
    Find,
    Poll,
    Cancel,
    Compensate,
}

/// The delegation that a request or a message is about.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub peer: &'a Peer,
    pub delegator: &'a str,
    pub delegation: &'a str,
    pub task: Option<&'a str>,
    /// See [`Report::run`].
    pub run: Option<&'a str>,
}

impl Subject<'_> {
    /// The same for every send of this delegation, and not for another buyer's with the same id.
    fn mark(&self) -> [u8; 16] {
        blob::digest(json::write(&[self.delegator, self.delegation]))
    }
}

/// One call, for the host to make: as a whole HTTP request, or through a client, from `detail`.
#[derive(Default)]
pub(crate) struct Request {
    pub http: Option<HttpRequest>,
    /// A JSON object.
    pub detail: Option<String>,
}

impl From<HttpRequest> for Request {
    fn from(request: HttpRequest) -> Self {
        Self {
            http: Some(request),
            detail: None,
        }
    }
}

impl From<Value> for Request {
    fn from(detail: Value) -> Self {
        Self {
            http: None,
            detail: Some(json::write(&edit::without_nulls(detail))),
        }
    }
}

/// What a user's message is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose<'a> {
    Work,
    /// New work that follows on this task.
    FollowUp(&'a str),
    Answer,
}

/// A user's message, read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoredRequest {
    /// Canonical JSON: equal for equal messages, in every SDK.
    pub text: String,
    /// The context that the message named.
    pub context: Option<String>,
}

impl From<String> for StoredRequest {
    fn from(text: String) -> Self {
        Self {
            text,
            context: None,
        }
    }
}

/// A stored result, read for its user.
#[derive(Debug)]
pub(crate) struct StoredResult {
    /// In one spelling for each protocol, whatever the peer's was.
    pub value: Raw,
    /// The status that this is the whole result for. A notification may have told of a later one.
    pub shows: Option<Status>,
    /// What tells this request for input from the next, if anything does.
    pub question: Option<String>,
}

impl StoredResult {
    /// The value as JSON text that every host's strings can hold.
    pub fn into_text(self) -> String {
        edit::without_lone_surrogates(self.value.get())
    }

    fn of(value: Raw) -> Self {
        Self {
            value,
            shows: None,
            question: None,
        }
    }
}

/// The send or an answer with the user's `message` in it, for a host that has no official client.
///
/// For the core of MCP the host adds its session's id.
pub(crate) fn whole_request(
    call: Call,
    subject: &Subject,
    envelope: Option<&Envelope>,
    attempt: u32,
    message: &str,
) -> Result<Request> {
    let protocol = subject.peer.protocol;
    let purpose = match call {
        Call::Answer => Purpose::Answer,
        _ => Purpose::Work,
    };
    let stored = protocol.store(message, purpose)?;
    let peer = &Peer {
        context: subject.peer.context.clone().or(stored.context),
        ..subject.peer.clone()
    };
    let subject = &Subject { peer, ..*subject };
    let stored = Json::parse("the message", &stored.text, limits::MESSAGE)?;
    Ok(if let Some(service) = protocol.workflow_service() {
        service.start(subject, envelope, stored)?.into()
    } else if protocol.is_a2a() {
        let delivery = a2a::Delivery::default();
        a2a::send(call, subject, envelope, attempt, stored, &delivery)?.into()
    } else {
        let transport = mcp::Transport {
            endpoint: &peer.endpoint,
            protocol,
            session: None,
            credential: http::Credential::Work,
        };
        let id = format!("{}-{call}-{attempt}", subject.delegation);
        let rpc = mcp::send(call, subject, envelope, stored, None);
        transport.call(&rpc, &id).into()
    })
}

/// Whether a value is an object with no members but these.
fn has_only(object: Json, names: &[&str]) -> bool {
    let mut only = object.is_object();
    object.each_member(&mut |name, _| only &= names.contains(&name));
    only
}

pub(crate) trait ControlPlane {
    /// The names that a route may have.
    fn route_names(&self) -> &'static [&'static str] {
        &[]
    }

    /// Refuses terms that this protocol could not carry.
    fn check(&self, subject: &Subject) -> Result<()> {
        http::check_url("the endpoint", &subject.peer.endpoint)
    }

    /// Whether a task can be looked up after the reply to its send was lost.
    fn can_find(&self, peer: &Peer) -> bool;

    /// Whether a running task can be sent more input.
    fn can_answer(&self, _: &Peer) -> bool {
        false
    }

    /// Reads a user's message into the request that is stored.
    fn store(&self, message: Json, purpose: Purpose) -> Result<StoredRequest>;

    /// `envelope` is absent for a supplier that is not cooperative. `attempt` counts from 1.
    fn request(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        attempt: u32,
    ) -> Request;

    /// Reads the reply to `call`. `None` means that the body is not this protocol's.
    fn read_reply(&self, call: Call, subject: &Subject, status: u16, body: Json)
    -> Option<Reading>;

    /// Reads a stream or push message.
    fn read_message(&self, subject: &Subject, body: Json) -> Option<Reading>;

    /// Reads what a [`Reading::result`] kept.
    fn read_result(&self, subject: &Subject, stored: Json) -> Option<StoredResult>;
}

/// What a peer said, in terms that every protocol shares.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub task: Option<Report>,
    pub answers: Vec<Answer>,
    /// How work ended that was answered on the spot, and made no task.
    pub ended_without_task: Option<Status>,
    pub fault: Option<Fault>,
    /// The code, if this is a JSON-RPC error.
    pub rpc_error: Option<i64>,
    /// The error is in the protocol's own form, so it may be a handler's and not a router's.
    pub is_protocol_error: bool,
    /// The service said, in its own words, what others say with a 429 or a 403.
    pub turned_away: Option<TurnedAway>,
    /// The whole task or answer, for the host to keep.
    pub result: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TurnedAway {
    Throttled,
    Denied,
}

impl From<Fault> for Reading {
    fn from(fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    NotFound,
    NotCancelable,
    /// An earlier send arrived, and its task is not named.
    AlreadyStarted,
    /// The compensation ended with neither a receipt nor "pending".
    UndoFailed,
    /// A request to compensate was answered as an order would be.
    RanAsWork,
    /// The task echoes the envelope of another delegation.
    OtherDelegation,
}

impl Fault {
    pub fn describe(self) -> &'static str {
        match self {
            Self::NotFound => "task not found",
            Self::NotCancelable => "task not cancelable",
            Self::AlreadyStarted => "already started",
            Self::UndoFailed => "the supplier's compensation failed",
            Self::RanAsWork => "the supplier took the request to compensate for new work",
            Self::OtherDelegation => "the answer is about another delegation",
        }
    }
}

/// What a peer said of one task.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub id: String,
    pub context: Option<String>,
    /// Absent if the message shows only that the task exists.
    pub status: Option<Status>,
    /// The peer's own spelling of the status.
    pub spelling: Option<String>,
    /// Counts the times that an ended task was started again, where the protocol allows that.
    pub generation: Option<u32>,
    /// The first run under the task's id, where someone else could use that id again later.
    pub run: Option<String>,
}

impl Report {
    fn of(id: &str, status: Option<Status>, spelling: Option<&str>) -> Self {
        Self {
            id: id.to_owned(),
            status,
            spelling: spelling.map(String::from),
            ..Self::default()
        }
    }
}

impl From<Report> for Reading {
    fn from(report: Report) -> Self {
        Self {
            task: Some(report),
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Working,
    Interrupted,
    Completed,
    Failed,
    Canceled,
    Rejected,
}
