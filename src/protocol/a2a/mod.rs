//! A2A 1.0 and 0.3, over JSON-RPC and REST.
//!
//! Requests are written in the peer's own dialect. Messages are read by their shape, whatever the
//! dialect, because servers mix them.

#[cfg(feature = "guard")]
pub mod front;
mod read;
mod request;
mod spelling;
mod stream;
mod work;

pub(crate) use self::request::{
    Delivery, Push, extensions_header, get_without_history, send, subscribe,
};
#[cfg(feature = "guard")]
pub(crate) use self::request::{message_id, stamp};
pub(crate) use self::stream::{Assembly, Event, join_messages, status_only, without_task};
use super::edit::fields;
use super::{
    Binding, Call, ControlPlane, Peer, Protocol, Purpose, Reading, Request, StoredRequest,
    StoredResult, Subject,
};
use crate::error::Result;
use crate::extension::Envelope;
use crate::json::Json;

/// The key in a message's metadata of its sender's mark.
const SENDER: &str = "holdback/sender";

pub(super) struct A2a;

impl ControlPlane for A2a {
    fn can_answer(&self, _: &Peer) -> bool {
        true
    }

    fn can_find(&self, peer: &Peer) -> bool {
        Dialect::of(peer) != Dialect::LegacyRpc
    }

    fn store(&self, message: Json, purpose: Purpose) -> Result<StoredRequest> {
        work::store(message, purpose)
    }

    fn request(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        attempt: u32,
    ) -> Request {
        request::for_call(call, subject, envelope, attempt)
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
        read::event(subject, Event::of(body)?)
    }

    fn read_result(&self, subject: &Subject, stored: Json) -> Option<StoredResult> {
        spelling::result(Dialect::of(subject.peer), stored)
    }
}

/// The three ways to spell a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    /// 1.0's ProtoJSON, over either binding.
    Current,
    /// 0.3's JSON schema, in which objects have a `kind`.
    LegacyRpc,
    /// 0.3's ProtoJSON, in which a message's parts are its `content`.
    LegacyRest,
}

impl Dialect {
    fn of(peer: &Peer) -> Self {
        match (peer.protocol, peer.binding) {
            (Protocol::A2a03, Binding::JsonRpc) => Self::LegacyRpc,
            (Protocol::A2a03, Binding::Rest) => Self::LegacyRest,
            _ => Self::Current,
        }
    }
}

/// An id. ProtoJSON may write an absent string as an empty one, and some servers count their tasks.
fn identifier(value: Option<Json>) -> Option<String> {
    let value = value?;
    let text = match value.str() {
        Some(text) => text.into_owned(),
        None => value.read::<u64>()?.to_string(),
    };
    Some(text).filter(|text| !text.is_empty())
}
