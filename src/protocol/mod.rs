//! The control planes. Each file builds one protocol's requests and reads its messages, and decides
//! nothing: what a [`Reading`] means for the money is the gate's business.

mod a2a;
pub(crate) mod http;
pub(crate) mod oauth;

use serde::{Deserialize, Serialize};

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

pub(crate) trait ControlPlane {
    /// Refuses terms that this protocol could not carry.
    fn check(&self, subject: &Subject) -> Result<()>;

    /// Whether a task can be looked up after the reply to its send was lost.
    fn can_find(&self, peer: &Peer) -> bool;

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
    /// The work was answered on the spot, and made no task.
    pub done_without_task: bool,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Working,
    Interrupted,
    Completed,
    Failed,
    Canceled,
    Rejected,
}
