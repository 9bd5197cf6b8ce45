//! MCP Tasks: the core of 2025-11-25, and the extension that replaced it.
//!
//! Neither says that the tool has stopped. The core labels a task `cancelled` at once; the
//! extension only acknowledges the cancel, and any ending may follow.

#[cfg(feature = "guard")]
pub mod front;
mod read;
mod request;
mod tools;
mod transport;

use serde_json::json;

#[cfg(feature = "guard")]
pub(crate) use self::read::request_state;
pub(crate) use self::read::tool_result;
pub(crate) use self::request::{Rpc, fetch, for_call, send};
pub(crate) use self::tools::{Tool, Tools};
#[cfg(feature = "guard")]
pub(crate) use self::transport::protocol_spoken_in;
pub(crate) use self::transport::{
    Incoming, Session, Transport, protocol_of, rejects_session, speaks_newer_revision,
};
use super::edit::wrap;
use super::{
    Call, ControlPlane, Peer, Protocol, Purpose, Reading, Request, StoredRequest, StoredResult,
    Subject,
};
use crate::canonical::canonical;
use crate::error::{Error, Result};
use crate::extension::Envelope;
use crate::json::Json;

/// The key in `_meta` of the extension's values, and of its parameters on the compensation tool.
const META_KEY: &str = "holdback/compensation";

pub(super) struct Mcp;

impl ControlPlane for Mcp {
    fn route_names(&self) -> &'static [&'static str] {
        &["compensation"]
    }

    /// The core can list tasks, but nothing in one says which call made it.
    fn can_find(&self, _: &Peer) -> bool {
        false
    }

    /// The core asks for input by calling the client, which no stored state can wait for.
    fn can_answer(&self, peer: &Peer) -> bool {
        !is_core(peer)
    }

    fn store(&self, message: Json, purpose: Purpose) -> Result<StoredRequest> {
        let [name, arguments, responses] = message.members(["name", "arguments", "inputResponses"]);
        let stored = if purpose == Purpose::Answer {
            let responses = responses.filter(|it| it.is_object());
            (responses.filter(|_| super::has_only(message, &["inputResponses"])))
                .map(|responses| wrap("inputResponses", &responses))
                .ok_or_else(|| {
                    Error::invalid(r#"an answer for MCP is {"inputResponses": {...}}"#)
                })?
        } else if name.and_then(Json::str).is_some_and(|it| !it.is_empty())
            && arguments.is_none_or(Json::is_object)
            && super::has_only(message, &["name", "arguments"])
        {
            let default = arguments.map_or(json!({ "arguments": {} }), |_| json!({}));
            super::edit::patch(Some(message), &default)
        } else {
            return Err(Error::invalid(
                r#"work for MCP is {"name": tool, "arguments": {...}}"#,
            ));
        };
        canonical("the message", stored.get()).map(StoredRequest::from)
    }

    fn request(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        _: u32,
    ) -> Request {
        request::for_client(call, subject, envelope).into()
    }

    fn read_reply(
        &self,
        call: Call,
        subject: &Subject,
        status: u16,
        body: Json,
    ) -> Option<Reading> {
        read::reply(call, subject, status, body)
    }

    fn read_message(&self, subject: &Subject, body: Json) -> Option<Reading> {
        read::message(subject, body)
    }

    fn read_result(&self, _: &Subject, stored: Json) -> Option<StoredResult> {
        Some(read::stored(stored))
    }
}

fn is_core(peer: &Peer) -> bool {
    peer.protocol == Protocol::McpCore
}
