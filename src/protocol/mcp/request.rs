//! The JSON-RPC call for each thing that a delegator asks.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{META_KEY, Tool, is_core};
use crate::extension::Envelope;
use crate::json::Json;
use crate::protocol::edit::{Raw, patch, raw, without_nulls};
use crate::protocol::route::COMPENSATION;
use crate::protocol::{Call, Subject};

pub(super) const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

/// One call, before a transport frames it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rpc {
    pub(super) method: String,
    pub(super) params: Raw,
    /// The arguments that the tool wants in headers too.
    pub(super) mirrored: Vec<(String, String)>,
}

impl Rpc {
    pub(super) fn new(method: &str, params: Value) -> Self {
        Self {
            method: method.to_owned(),
            params: raw(&without_nulls(params)),
            mirrored: Vec::new(),
        }
    }

    /// Asks which revisions a server speaks. Only one that speaks the newer knows the question.
    pub fn discover() -> Self {
        Self::new("server/discover", json!({}))
    }

    pub fn list_tools(cursor: Option<&str>) -> Self {
        Self::new("tools/list", json!({ "cursor": cursor }))
    }
}

/// The send or an answer. `stored` is what `store` gave, and `tool` is how the server listed it.
pub(crate) fn send(
    call: Call,
    subject: &Subject,
    envelope: Option<&Envelope>,
    stored: Json,
    tool: Option<&Tool>,
) -> Rpc {
    let (method, mut params) = method_and_params(call, subject, envelope, with_questions());
    // The core forbids asking for a task of a tool that does not offer one.
    if let Some(params) = params.as_object_mut()
        && tool.is_some_and(|tool| !tool.runs_as_task)
    {
        params.remove("task");
    }
    let mirrored = tool.zip(stored.get("arguments"));
    Rpc {
        method: method.to_owned(),
        params: patch(Some(stored), &without_nulls(params)),
        mirrored: mirrored.map_or_else(Vec::new, |(tool, arguments)| tool.headers(arguments)),
    }
}

/// Any call that carries nothing of the user's.
pub(crate) fn for_call(call: Call, subject: &Subject, envelope: Option<&Envelope>) -> Rpc {
    let (method, params) = method_and_params(call, subject, envelope, with_questions());
    Rpc::new(method, params)
}

/// Reads the tool's result, which in the core no task carries.
pub(crate) fn fetch(subject: &Subject) -> Rpc {
    match is_core(subject.peer) {
        true => Rpc::new("tasks/result", json!({ "taskId": subject.task })),
        false => for_call(Call::Poll, subject, None),
    }
}

/// For a host that makes the call through the official client.
pub(super) fn for_client(call: Call, subject: &Subject, envelope: Option<&Envelope>) -> Value {
    let capabilities = json!({ "extensions": tasks() });
    let (method, params) = method_and_params(call, subject, envelope, capabilities);
    json!({ "method": method, "params": params })
}

fn tasks() -> Value {
    json!({ "io.modelcontextprotocol/tasks": {} })
}

/// A server asks a question only of a client that says that it could answer.
fn with_questions() -> Value {
    json!({ "extensions": tasks(), "elicitation": { "form": {} } })
}

fn method_and_params(
    call: Call,
    subject: &Subject,
    envelope: Option<&Envelope>,
    capabilities: Value,
) -> (&'static str, Value) {
    let peer = subject.peer;
    let capabilities = match call {
        _ if is_core(peer) => Value::Null,
        // A server makes no task for a client that does not offer to take one.
        Call::Compensate => json!({}),
        _ => capabilities,
    };
    let envelope = envelope.filter(|_| matches!(call, Call::Send | Call::Compensate));
    let meta = json!({ CAPABILITIES: capabilities, META_KEY: envelope });
    let about_the_task = || json!({ "taskId": subject.task, "_meta": meta });
    match call {
        Call::Send => {
            let task = is_core(peer).then(|| json!({}));
            ("tools/call", json!({ "task": task, "_meta": meta }))
        }
        Call::Answer => ("tasks/update", about_the_task()),
        Call::Find | Call::Poll => ("tasks/get", about_the_task()),
        Call::Cancel => ("tasks/cancel", about_the_task()),
        Call::Compensate => {
            let tool = peer.route.get("compensation").unwrap_or(COMPENSATION);
            let params = json!({ "name": tool, "arguments": {}, "_meta": meta });
            ("tools/call", params)
        }
    }
}
