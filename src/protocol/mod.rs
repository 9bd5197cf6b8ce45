//! The control planes. Each file builds one protocol's requests and reads its messages, and decides
//! nothing: what a [`Reading`] means for the money is the gate's business.

mod a2a;
pub(crate) mod http;
mod mcp;
pub(crate) mod oauth;
mod route;
mod run;
mod step_functions;
mod temporal;

use serde::{Deserialize, Serialize};

pub(crate) use self::route::Route;
use crate::error::{Error, Result};
use crate::extension::{Answer, Envelope};
use crate::json::{Json, Object};
use crate::limits;
use crate::wit::types::HttpRequest;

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
}

impl Protocol {
    pub fn parse(name: &str) -> Result<Self> {
        name.parse().map_err(|_| {
            Error::invalid(format!(
                "the protocol {:?} is not one of {}",
                limits::excerpt(name),
                <Self as strum::VariantNames>::VARIANTS.join(", ")
            ))
        })
    }

    pub fn plane(self) -> &'static dyn ControlPlane {
        match self {
            Self::A2a | Self::A2a03 => &a2a::A2a,
            Self::Mcp | Self::McpCore => &mcp::Mcp,
            Self::Temporal => &temporal::Temporal,
            Self::StepFunctions => &step_functions::StepFunctions,
        }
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
pub(crate) struct Subject<'a> {
    pub peer: &'a Peer,
    pub delegation: &'a str,
    pub task: Option<&'a str>,
}

/// One call, for the host to make: as a whole HTTP request, or through a client, from `detail`.
#[derive(Default)]
pub(crate) struct Request {
    pub http: Option<HttpRequest>,
    pub detail: Object,
}

impl From<Object> for Request {
    fn from(detail: Object) -> Self {
        Self { http: None, detail }
    }
}

/// The detail of a call that the host makes through the protocol's own client.
fn invoke(method: &str, params: Object) -> Object {
    Object::new().with("method", method).nest("params", params)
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
    /// The whole task or answer, for the host to keep.
    pub result: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    NotFound,
    NotCancelable,
    /// An earlier send arrived, and its task is not named.
    AlreadyStarted,
    /// The compensation ended with neither a receipt nor "pending".
    UndoFailed,
}

impl Fault {
    pub fn describe(self) -> &'static str {
        match self {
            Self::NotFound => "task not found",
            Self::NotCancelable => "task not cancelable",
            Self::AlreadyStarted => "already started",
            Self::UndoFailed => "the supplier's compensation failed",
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
