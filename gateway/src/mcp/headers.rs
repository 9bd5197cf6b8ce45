//! Streamable HTTP's headers. From 2026-07-28 some of them repeat the body, for routers to read.

use holdback::engine::guard::mcp::{header_value, param_headers};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::message::{CALL, HEADER_MISMATCH, INVALID_REQUEST, Message, REVISION, Rejection};
use super::object::Raw;

pub const SESSION: &str = "mcp-session-id";
pub const VERSION: &str = "mcp-protocol-version";
pub const LAST_EVENT: &str = "last-event-id";
const METHOD: &str = "mcp-method";
const NAME: &str = "mcp-name";
const PARAM: &str = "mcp-param-";

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";

/// The first revision with no handshake and no session, and the last one with them.
pub const STATELESS: &str = "2026-07-28";
pub const STATEFUL: &str = "2025-11-25";

pub fn is_stateless(revision: &str) -> bool {
    revision >= STATELESS
}

/// What every POST has.
pub fn basic() -> HeaderMap {
    let both = HeaderValue::from_static("application/json, text/event-stream");
    HeaderMap::from_iter([
        (ACCEPT, both),
        (CONTENT_TYPE, HeaderValue::from_static(JSON)),
    ])
}

pub fn get<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// With no value, or one that no header can carry, the header is removed.
pub fn set(headers: &mut HeaderMap, name: &'static str, value: Option<&str>) {
    match value.and_then(|it| HeaderValue::try_from(it).ok()) {
        Some(value) => headers.insert(name, value),
        None => headers.remove(name),
    };
}

/// A server could read the other of two session ids from the one whose owner was checked.
pub fn check_single(headers: &HeaderMap) -> Result<(), Rejection> {
    for name in [SESSION, VERSION, METHOD, NAME] {
        let mut values = headers.get_all(name).iter();
        if values.next().is_some_and(|it| it.to_str().is_err()) || values.next().is_some() {
            let words = format!("the header {name} must be given once, in ASCII");
            return Err(Rejection(INVALID_REQUEST, words));
        }
    }
    Ok(())
}

/// The body is what is judged, and a router behind the gateway may go by the headers. A request of
/// 2026-07-28 must have them, and any other message may.
pub fn check_agreement(headers: &HeaderMap, message: &Message) -> Result<(), Rejection> {
    let revision = message.get::<String>(REVISION);
    let are_required = message.is_request() && revision.as_deref().is_some_and(is_stateless);
    let check = |header: &str, agrees: Option<bool>| {
        let fault = match agrees {
            Some(false) => "does not match the body",
            None if are_required => "is missing",
            _ => return Ok(()),
        };
        let words = format!("the header {header} {fault}");
        Err(Rejection(HEADER_MISMATCH, words))
    };
    if let Some(revision) = &revision {
        let agrees = get(headers, VERSION).map(|it| it == revision);
        check("MCP-Protocol-Version", agrees)?;
    }
    let agrees = get(headers, METHOD).map(|it| Some(it) == message.method());
    check("Mcp-Method", agrees)?;
    subject_of(message).map_or(Ok(()), |name| {
        let agrees = get(headers, NAME).map(|it| decode(it).as_ref() == Some(&name));
        check("Mcp-Name", agrees)
    })
}

/// Makes the headers say what a request of 2026-07-28 says. `schema` is its tool's.
pub fn mirror(headers: &mut HeaderMap, request: &Message, schema: Option<&str>) {
    let Some(revision) = request.get::<String>(REVISION) else {
        return;
    };
    let name = subject_of(request);
    set(headers, VERSION, Some(&revision));
    set(headers, METHOD, request.method());
    set(headers, NAME, name.map(|it| header_value(&it)).as_deref());
    let Some(schema) = schema else { return };
    let stale = headers.keys().filter(|it| it.as_str().starts_with(PARAM));
    for name in stale.cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
    let arguments = request.get::<Raw>(&["params", "arguments"]);
    for (name, value) in param_headers(schema, arguments.as_ref().map_or("{}", |it| it.get())) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.try_into()) {
            headers.insert(name, value);
        }
    }
}

/// The tool or the task that a request is about.
pub fn name_of(request: &Message) -> Option<String> {
    match request.method()? {
        CALL => request.get(&["params", "name"]),
        method if method.starts_with("tasks/") => request.get(&["params", "taskId"]),
        _ => None,
    }
}

/// What `Mcp-Name` repeats.
fn subject_of(request: &Message) -> Option<String> {
    match request.method()? {
        "resources/read" => request.get(&["params", "uri"]),
        "prompts/get" => request.get(&["params", "name"]),
        _ => name_of(request),
    }
}

fn decode(value: &str) -> Option<String> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    match value
        .strip_prefix("=?base64?")
        .and_then(|it| it.strip_suffix("?="))
    {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}
