//! One JSON-RPC message, and whether every server would read it as the gateway does.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::object::{Object, Raw};
use crate::json::{fold, quote};

pub const CALL: &str = "tools/call";
pub const LIST: &str = "tools/list";
pub const DISCOVER: &str = "server/discover";
pub const INITIALIZE: &str = "initialize";
pub const INITIALIZED: &str = "notifications/initialized";
pub const CANCELLED: &str = "notifications/cancelled";

/// Where a request of 2026-07-28 names its revision. No earlier one does.
pub const REVISION: &[&str] = &["params", "_meta", "io.modelcontextprotocol/protocolVersion"];

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_REVISION: i64 = -32022;

const OURS: &str = "holdback-";
const ENVELOPE: &[&str] = &["jsonrpc", "id", "method", "params", "result", "error"];
/// The methods on which something turns, and their parameters.
const JUDGED: &[&str] = &[
    CALL,
    "tasks/get",
    "tasks/result",
    "tasks/update",
    "tasks/cancel",
    "tasks/list",
];
const PARAMS: &[&str] = &[
    "name",
    "arguments",
    "task",
    "taskId",
    "requestState",
    "inputResponses",
];

#[derive(Clone, Debug)]
pub struct Message {
    /// As it came, unless it has been changed.
    text: String,
    members: Object,
    method: Option<String>,
}

/// A message that is not relayed: the code and the words of the error that answers it.
#[derive(Clone, Debug)]
pub struct Rejection(pub i64, pub String);

impl Message {
    pub fn parse(text: &str) -> Option<Self> {
        let members = Object::parse(text)?;
        Some(Self {
            text: text.to_owned(),
            method: members.read(&["method"]),
            members,
        })
    }

    /// Reads what an agent sent.
    pub fn read(body: &[u8]) -> Result<Self, Rejection> {
        let text = std::str::from_utf8(body).unwrap_or_default();
        Self::parse(text).ok_or_else(|| match serde_json::from_str::<&RawValue>(text) {
            Ok(json) if json.get().starts_with('[') => {
                invalid("MCP has no batches: send each message by itself")
            }
            Ok(_) => invalid("a message is a JSON object"),
            Err(_) => Rejection(PARSE_ERROR, "the message is not JSON in UTF-8".to_owned()),
        })
    }

    /// A request with an id of the gateway's own.
    pub fn request(method: &str, params: &impl Serialize) -> Self {
        let request = envelope().with(&["id"], &new_id());
        Self::of(request.with(&["method"], &method).with(&["params"], params))
    }

    pub fn notification(method: &str) -> Self {
        Self::of(envelope().with(&["method"], &method))
    }

    pub fn result(id: Option<&RawValue>, result: &impl Serialize) -> Self {
        Self::of(envelope().with(&["id"], &id).with(&["result"], result))
    }

    /// Unlike JSON-RPC's, MCP's schema has no null id: an error about no request leaves it out.
    pub fn error(id: Option<&RawValue>, code: i64, words: &str) -> Self {
        let mut members = envelope();
        if let Some(id) = id {
            members.set(&["id"], &id);
        }
        Self::of(members.with(&["error"], &json!({ "code": code, "message": words })))
    }

    fn of(members: Object) -> Self {
        Self {
            text: members.to_string(),
            method: members.read(&["method"]),
            members,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// In JSON a line break can only be white space. Left in, it would make a stdio server take a
    /// value inside this message for a message of its own.
    pub fn line(&self) -> String {
        self.text.replace(['\r', '\n'], " ")
    }

    pub fn id(&self) -> Option<&RawValue> {
        self.members.get("id")
    }

    /// The id, in one spelling whatever its writer's was.
    pub fn id_key(&self) -> Option<String> {
        self.key_at(&["id"])
    }

    pub fn key_at(&self, path: &[&str]) -> Option<String> {
        self.get::<Value>(path).map(|it| it.to_string())
    }

    pub fn method(&self) -> Option<&str> {
        self.method.as_deref()
    }

    pub fn is(&self, method: &str) -> bool {
        self.method() == Some(method)
    }

    pub fn is_request(&self) -> bool {
        self.method.is_some() && self.id().is_some()
    }

    pub fn is_response(&self) -> bool {
        self.method.is_none() && (self.has("result") || self.has("error"))
    }

    /// Whether it is the response to the request with that [`Self::id_key`]. An error that names no
    /// request is, since a request has a stream to itself.
    pub fn answers(&self, id: Option<&str>) -> bool {
        self.is_response() && self.id_key().is_none_or(|it| Some(it.as_str()) == id)
    }

    /// Whether it has an id that [`new_id`] made.
    pub fn is_ours(&self) -> bool {
        self.get::<String>(&["id"])
            .is_some_and(|it| it.starts_with(OURS))
    }

    pub fn has(&self, member: &str) -> bool {
        self.members.get(member).is_some()
    }

    pub fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Option<T> {
        self.members.read(path)
    }

    pub fn with(self, path: &[&str], value: &impl Serialize) -> Self {
        Self::of(self.members.with(path, value))
    }

    pub fn error_code(&self) -> Option<i64> {
        self.get(&["error", "code"])
    }

    /// The task that a response has made, in the shape of either revision.
    pub fn new_task(&self) -> Option<String> {
        let result: Object = self.get(&["result"])?;
        result
            .read(&["task", "taskId"])
            .or(result.read(&["taskId"]))
    }

    /// Rejects what two readers could take for two different requests. Some keep the first of two
    /// equal members and some the last, and Go's and pydantic's know a member by other spellings.
    pub fn check(&self) -> Result<(), Rejection> {
        check_names(&self.members, ENVELOPE)?;
        let Some(method) = self.method() else {
            return match self.has("method") || self.has("params") {
                true => Err(invalid("a request's method is a string")),
                false => Ok(()),
            };
        };
        let Some(judged) = meant_by(method, JUDGED) else {
            return Ok(());
        };
        if judged != method {
            return Err(invalid(format!("the method must be spelled {judged:?}")));
        }
        if !matches!(self.get(&["id"]), Some(Value::String(_) | Value::Number(_))) {
            return Err(invalid(format!("{method} is a request, and needs an id")));
        }
        let params = self.get::<Object>(&["params"]).unwrap_or_default();
        check_names(&params, PARAMS)?;
        let arguments = params.read::<Raw>(&["arguments"]);
        let (is_whole, needs) = match method {
            "tasks/list" => (true, ""),
            CALL => (
                params.read::<String>(&["name"]).is_some()
                    && arguments.is_none_or(|it| it.get().starts_with('{')),
                "a name, and arguments that are an object",
            ),
            _ => (params.read::<String>(&["taskId"]).is_some(), "a taskId"),
        };
        match is_whole {
            true => Ok(()),
            false => Err(Rejection(INVALID_PARAMS, format!("{method} needs {needs}"))),
        }
    }
}

/// Nobody can guess it, so no agent's request shares it and no agent's cancel names it.
pub fn new_id() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    format!("{OURS}{}", hex::encode(bytes))
}

fn envelope() -> Object {
    Object::default().with(&["jsonrpc"], &"2.0")
}

fn invalid(words: impl Into<String>) -> Rejection {
    Rejection(INVALID_REQUEST, words.into())
}

/// The known name that some reader would take this one for.
fn meant_by<'k>(name: &str, known: &[&'k str]) -> Option<&'k str> {
    let exact = known.iter().find(|it| **it == name);
    let alike = || {
        let folded = fold(name);
        known.iter().find(|it| fold(it) == folded)
    };
    exact.or_else(alike).copied()
}

fn check_names(object: &Object, known: &[&str]) -> Result<(), Rejection> {
    let mut seen = Vec::new();
    for name in object.names() {
        let Some(meant) = meant_by(name, known) else {
            continue;
        };
        if meant != name {
            return Err(invalid(format!(
                "the member {} must be spelled {meant:?}",
                quote(name)
            )));
        }
        if seen.contains(&meant) {
            return Err(invalid(format!("the member {name:?} is given twice")));
        }
        seen.push(meant);
    }
    Ok(())
}
