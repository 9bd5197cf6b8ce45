//! Streamable HTTP. The core begins with a handshake, and may have sessions; the newer revision
//! has neither, and says in each request what the handshake used to.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::request::{CAPABILITIES, Rpc};
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::protocol::Protocol;
use crate::protocol::edit::{patch, wrap};
use crate::protocol::http::{self, Credential};
use crate::wit::types::HttpRequest;

const REVISION: &str = "2026-07-28";
const CORE_REVISION: &str = "2025-11-25";
const METHOD_NOT_FOUND: i64 = -32601;
const SESSION_HEADER: &str = "Mcp-Session-Id";

/// The protocol that is spoken in a revision.
pub(crate) fn protocol_of(revision: &str) -> Result<Protocol> {
    match revision {
        REVISION => Ok(Protocol::Mcp),
        CORE_REVISION => Ok(Protocol::McpCore),
        _ => Err(Error::invalid(format!(
            "the revision is one of {REVISION}, {CORE_REVISION}"
        ))),
    }
}

/// The protocol of an agent's own revision, which may be older than any that the engine offers.
#[cfg(feature = "guard")]
pub(crate) fn protocol_spoken_in(revision: &str) -> Protocol {
    match revision < REVISION {
        true => Protocol::McpCore,
        false => Protocol::Mcp,
    }
}

/// Reads the response to `server/discover`.
pub(crate) fn speaks_newer_revision(response: Json) -> bool {
    let versions = (response.get("result")).and_then(|it| it.get("supportedVersions"));
    versions.is_some_and(|it| it.text().contains(REVISION))
}

/// What the core's handshake agreed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Session {
    /// Absent if the server keeps no sessions.
    pub id: Option<String>,
    revision: String,
}

impl Session {
    /// One that an agent began through a gateway.
    #[cfg(feature = "guard")]
    pub fn of(id: &str, revision: &str) -> Self {
        Self {
            id: Some(id.to_owned()),
            revision: revision.to_owned(),
        }
    }

    /// Reads the response to `initialize`. A server may answer with an older revision.
    pub fn read(response: Json, headers: &[(String, String)]) -> Option<Self> {
        let revision = response.get("result")?.get("protocolVersion")?.str()?;
        let is_visible =
            |text: &&str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_graphic());
        Some(Self {
            id: (http::header(headers, SESSION_HEADER).filter(is_visible)).map(String::from),
            revision: Some(&*revision).filter(is_visible)?.to_owned(),
        })
    }
}

/// Frames calls for one server.
pub(crate) struct Transport<'a> {
    pub endpoint: &'a str,
    pub protocol: Protocol,
    pub session: Option<&'a Session>,
    pub credential: Credential,
}

impl Transport<'_> {
    /// In a session, `id` must be no other call's: a response goes to whoever last used it.
    pub fn call(&self, rpc: &Rpc, id: &str) -> HttpRequest {
        let id = json!(id);
        if self.protocol == Protocol::McpCore {
            return self.post(http::json_rpc(id, &rpc.method, &rpc.params));
        }
        let params = Json::from(&*rpc.params);
        let [name, task, meta] = params.members(["name", "taskId", "_meta"]);
        let mut stamp = json!({
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientInfo": client_info(),
        });
        if let (Some(stamp), None) = (stamp.as_object_mut(), meta) {
            stamp.insert(CAPABILITIES.to_owned(), json!({}));
        }
        let stamped = patch(Some(params), &wrap("_meta", &patch(meta, &stamp)));
        let mut request = self.post(http::json_rpc(id, &rpc.method, &stamped));
        let name = name.or(task).and_then(Json::str);
        let headers = &mut request.headers;
        headers.push(("Mcp-Method".to_owned(), rpc.method.clone()));
        headers.extend(name.map(|name| ("Mcp-Name".to_owned(), header_value(&name))));
        headers.extend_from_slice(&rpc.mirrored);
        request
    }

    pub fn initialize(&self, id: &str) -> HttpRequest {
        let params = json!({
            "protocolVersion": CORE_REVISION,
            "capabilities": {},
            "clientInfo": client_info(),
        });
        self.call(&Rpc::new("initialize", params), id)
    }

    pub fn initialized(&self) -> HttpRequest {
        let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        self.post(json::write(&notification))
    }

    /// Asks for the rest of a response's stream, which the core's servers may close at any time.
    pub fn resume(&self, last_event: &str) -> HttpRequest {
        let mut headers = self.headers(http::EVENT_STREAM);
        headers.push(("Last-Event-ID", last_event));
        http::request(self.endpoint.to_owned(), &headers, None, self.credential)
    }

    /// Answers a call from the server, which would otherwise wait for ever. Only `ping` is served.
    pub fn respond(&self, id: &Value, method: &str) -> HttpRequest {
        let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
        self.post(json::write(&match method {
            "ping" => json!({ "jsonrpc": "2.0", "id": id, "result": {} }),
            _ => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
        }))
    }

    fn post(&self, body: String) -> HttpRequest {
        let headers = self.headers("application/json, text/event-stream");
        let url = self.endpoint.to_owned();
        http::request(url, &headers, Some(body), self.credential)
    }

    fn headers<'a>(&'a self, accept: &'a str) -> Vec<(&'a str, &'a str)> {
        let revision = match self.protocol {
            Protocol::McpCore => self.session.map(|it| it.revision.as_str()),
            _ => Some(REVISION),
        };
        let session = self.session.and_then(|it| it.id.as_deref());
        let mut headers = vec![("Accept", accept)];
        headers.extend(revision.map(|it| ("MCP-Protocol-Version", it)));
        headers.extend(session.map(|it| (SESSION_HEADER, it)));
        headers
    }
}

/// A message in the stream that answers a call.
pub(crate) enum Incoming {
    Response,
    Call { id: Value, method: String },
    Other,
}

impl Incoming {
    pub fn read(message: Json, asked: &str) -> Self {
        let [id, method, result, error] = message.members(["id", "method", "result", "error"]);
        let is_anothers = id.and_then(Json::str).is_some_and(|id| id != asked);
        let id = id.filter(|id| !id.is_object() && !id.is_array());
        match (id.and_then(Json::read), method.and_then(Json::str)) {
            (Some(id), Some(method)) => Self::Call {
                id,
                method: method.into_owned(),
            },
            (_, None) if result.or(error).is_some() && !is_anothers => Self::Response,
            _ => Self::Other,
        }
    }
}

/// Whether a request that named a session was turned away because the server does not know it.
///
/// The specification says 404, and many servers say 400. Either may also carry a handler's error,
/// which is told by its code or by its words.
pub(crate) fn rejects_session(status: u16, body: &str) -> bool {
    let parsed = Json::parse("", body, crate::limits::TOKEN).ok();
    let error = parsed.and_then(|body| body.get("error"));
    let code = error.and_then(|it| http::error_code(it.get("code")?));
    let words = error.and_then(|it| it.get("message")?.str());
    let words = words.unwrap_or(body.into()).to_ascii_lowercase();
    // "Checkout session expired" is a tool's own error. A transport's comes with one of these codes.
    let is_transports = matches!(code, None | Some(-32000 | -32001 | -32600));
    let names_session = ["session", "not initialized"]
        .iter()
        .any(|it| words.contains(it));
    match status {
        404 => code.is_none() || (is_transports && names_session),
        400 => is_transports && names_session,
        _ => false,
    }
}

fn client_info() -> Value {
    json!({ "name": "holdback", "version": env!("CARGO_PKG_VERSION") })
}

/// Text that a header would not carry unchanged goes in base64, between marks.
pub(super) fn header_value(text: &str) -> String {
    let is_printable = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    match is_printable && text == text.trim() && !looks_encoded {
        true => text.to_owned(),
        false => format!("=?base64?{}?=", STANDARD.encode(text)),
    }
}
