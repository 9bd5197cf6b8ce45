//! A2A 1.0 and 0.3, over JSON-RPC and REST.
//!
//! Requests are written in the peer's own dialect. Messages are read by their shape, whatever the
//! dialect, because servers mix them.

use super::http::{self, Credential};
use super::{
    Binding, Call, ControlPlane, Fault, Peer, Protocol, Reading, Report, Request, Status, Subject,
};
use crate::extension::{Answer, Envelope, URI};
use crate::json::{Json, Object};

const TASK_NOT_FOUND: i64 = -32001;
const TASK_NOT_CANCELABLE: i64 = -32002;
/// The most that the specification lets a client ask for. Tasks come newest first.
const PAGE_SIZE: u32 = 100;

pub(super) struct A2a;

impl ControlPlane for A2a {
    fn can_answer(&self, _: &Peer) -> bool {
        true
    }

    fn can_find(&self, peer: &Peer) -> bool {
        (peer.protocol, peer.binding) != (Protocol::A2a03, Binding::JsonRpc)
    }

    fn request(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        attempt: u32,
    ) -> Request {
        let peer = subject.peer;
        let headers = headers(peer, envelope.is_some());
        let task = subject.task.unwrap_or_default();
        let operation = match call {
            Call::Send | Call::Answer => {
                let headers = headers
                    .iter()
                    .fold(Object::new(), |all, (name, value)| all.with(name, value));
                let detail = Object::new()
                    .nest("message", work_fields(call, subject, envelope, attempt))
                    .nest("headers", headers);
                return Request { http: None, detail };
            }
            Call::Find => Operation::List,
            Call::Poll => Operation::Get(task),
            Call::Cancel => Operation::Cancel(task),
            Call::Compensate => Operation::Send(compensation(subject, envelope, attempt)),
        };
        let (url, body) = match peer.binding {
            Binding::JsonRpc => (
                peer.endpoint.clone(),
                Some(operation.json_rpc(peer, attempt)),
            ),
            Binding::Rest => operation.rest(peer),
        };
        Request {
            http: Some(http::request(url, &headers, body, Credential::Control)),
            ..Request::default()
        }
    }

    fn read_reply(
        &self,
        call: Call,
        subject: &Subject,
        status: u16,
        body: Json,
    ) -> Option<Reading> {
        let [result, error] = body.members(["result", "error"]);
        if error.is_some() || !(200..300).contains(&status) {
            return Some(read_error(subject.peer, status, body, error));
        }
        let payload = result.unwrap_or(body);
        match call {
            Call::Find => read_list(subject.delegation, payload),
            _ => read_event(payload),
        }
    }

    fn read_message(&self, _: &Subject, body: Json) -> Option<Reading> {
        read_event(body.get("result").unwrap_or(body))
    }
}

fn headers(peer: &Peer, cooperative: bool) -> Vec<(&'static str, &'static str)> {
    let (version, extensions) = match peer.protocol {
        Protocol::A2a03 => (None, "X-A2A-Extensions"),
        _ => (Some(("A2A-Version", "1.0")), "A2A-Extensions"),
    };
    let extension = cooperative.then_some((extensions, URI));
    version.into_iter().chain(extension).collect()
}

/// What the host sets on its own message.
fn work_fields(call: Call, subject: &Subject, envelope: Option<&Envelope>, attempt: u32) -> Object {
    let id = subject.delegation;
    let message = Object::new().with("contextId", &subject.peer.context);
    match call {
        Call::Answer => message
            .with("messageId", format!("{id}-answer-{attempt}"))
            .with("taskId", subject.task),
        _ => with_envelope(message.with("messageId", id), envelope),
    }
}

/// A new message, since an ended task takes no more. Each attempt has its own `messageId`, or a
/// server that remembers them would repeat its first "pending" for ever.
fn compensation(subject: &Subject, envelope: Option<&Envelope>, attempt: u32) -> Object {
    let id = subject.delegation;
    let (kind, role, parts, part_kind) = match (subject.peer.protocol, subject.peer.binding) {
        (Protocol::A2a03, Binding::JsonRpc) => (Some("message"), "user", "parts", Some("text")),
        (Protocol::A2a03, Binding::Rest) => (None, "ROLE_USER", "content", None),
        _ => (None, "ROLE_USER", "parts", None),
    };
    let part = Object::new()
        .with("kind", part_kind)
        .with("text", format!("Undo the effects of delegation {id}."));
    let message = Object::new()
        .with("kind", kind)
        .with("messageId", format!("{id}-undo-{attempt}"))
        .with("role", role)
        .with_json(parts, &format!("[{}]", part.finish()))
        .with("referenceTaskIds", subject.task.map(|task| [task]));
    with_envelope(message, envelope)
}

fn with_envelope(message: Object, envelope: Option<&Envelope>) -> Object {
    match envelope {
        None => message,
        Some(envelope) => message
            .with("extensions", [URI])
            .nest("metadata", Object::new().nest(URI, envelope.to_json())),
    }
}

enum Operation<'a> {
    Send(Object),
    Get(&'a str),
    Cancel(&'a str),
    List,
}

impl Operation<'_> {
    fn json_rpc(self, peer: &Peer, id: u32) -> Object {
        let params = Object::new().with("tenant", &peer.tenant);
        let (current, legacy, params) = match self {
            Self::Send(message) => (
                "SendMessage",
                "message/send",
                params.nest("message", message),
            ),
            Self::Get(task) => ("GetTask", "tasks/get", params.with("id", task)),
            Self::Cancel(task) => ("CancelTask", "tasks/cancel", params.with("id", task)),
            Self::List => {
                let page = params.with("pageSize", PAGE_SIZE);
                (
                    "ListTasks",
                    "tasks/list",
                    page.with("contextId", &peer.context),
                )
            }
        };
        let is_legacy = peer.protocol == Protocol::A2a03;
        http::json_rpc(id, if is_legacy { legacy } else { current }, params)
    }

    fn rest(self, peer: &Peer) -> (String, Option<Object>) {
        let (path, body) = match self {
            Self::Send(message) => {
                let body = Object::new().nest("message", message);
                ("/message:send".to_owned(), Some(body))
            }
            Self::Get(task) => (format!("/tasks/{}", http::escape(task)), None),
            Self::Cancel(task) => {
                let path = format!("/tasks/{}:cancel", http::escape(task));
                (path, Some(Object::new()))
            }
            Self::List => {
                let context = peer.context.as_deref().map(http::escape);
                let filter = context
                    .map(|id| format!("&contextId={id}"))
                    .unwrap_or_default();
                (format!("/tasks?pageSize={PAGE_SIZE}{filter}"), None)
            }
        };
        let prefix = match (peer.protocol, &peer.tenant) {
            (Protocol::A2a03, _) => "/v1".to_owned(),
            (_, Some(tenant)) => format!("/{}", http::escape(tenant)),
            (_, None) => String::new(),
        };
        (http::join(&peer.endpoint, &(prefix + &path)), body)
    }
}

fn read_error(peer: &Peer, status: u16, body: Json, error: Option<Json>) -> Reading {
    // 0.3's REST servers, and problem+json, put these at the top.
    let [code, details, message, problem] = error
        .unwrap_or(body)
        .members(["code", "details", "message", "type"]);
    let code = code.and_then(Json::read::<i64>);
    let mut reason = problem.and_then(Json::str);
    if let Some(details) = details {
        details.each_item(&mut |detail| {
            reason = detail.get("reason").and_then(Json::str).or(reason.take());
        });
    }
    let reason = reason
        .unwrap_or_default()
        .to_ascii_lowercase()
        .replace('-', "_");

    // A bare 404 may be a proxy's or a router's, and says nothing of the task.
    let names_task = || {
        let message = message.and_then(Json::str).unwrap_or_default();
        message.to_ascii_lowercase().starts_with("task")
    };
    let rest_status = Some(status).filter(|_| peer.binding == Binding::Rest && names_task());
    let fault = if code == Some(TASK_NOT_FOUND)
        || reason.ends_with("task_not_found")
        || rest_status == Some(404)
    {
        Some(Fault::NotFound)
    } else if code == Some(TASK_NOT_CANCELABLE)
        || reason.ends_with("task_not_cancelable")
        || rest_status == Some(409)
    {
        Some(Fault::NotCancelable)
    } else {
        None
    };
    Reading {
        fault,
        // A REST error's code is its HTTP status again.
        rpc_error: code.filter(|code| error.is_some() && *code != i64::from(status)),
        ..Reading::default()
    }
}

/// Finds the task that our message started. An empty list proves nothing.
fn read_list(delegation: &str, payload: Json) -> Option<Reading> {
    let mut found = None;
    payload
        .get("tasks")
        .unwrap_or(payload)
        .each_item(&mut |task| {
            if let Some(history) = task.get("history") {
                history.each_item(&mut |message| {
                    let id = message.get("messageId").and_then(Json::str);
                    if id.as_deref() == Some(delegation) {
                        found = found.or(Some(task));
                    }
                });
            }
        });
    // A list leaves the artifacts out, so it gives no result.
    found.map_or_else(|| Some(Reading::default()), |task| read_status(task, "id"))
}

fn read_event(event: Json) -> Option<Reading> {
    let [
        task,
        message,
        msg,
        status_update,
        artifact_update,
        task_id,
        message_id,
    ] = event.members([
        "task",
        "message",
        "msg",
        "statusUpdate",
        "artifactUpdate",
        "taskId",
        "messageId",
    ]);
    if let Some(message) = message.or(msg).or(message_id.and(Some(event))) {
        return read_agent_message(message);
    }
    if let Some(update) = status_update
        .or(artifact_update)
        .or(task_id.and(Some(event)))
    {
        return read_status(update, "taskId");
    }
    // Every JSON-RPC envelope has an `id` too.
    let task = task.or_else(|| event.get("status").and(Some(event)))?;
    Some(Reading {
        result: Some(Object::new().with_json("task", task.text()).finish()),
        ..read_status(task, "id")?
    })
}

/// Reads a task, or an event about one.
fn read_status(holder: Json, id_name: &str) -> Option<Reading> {
    let [id, context, status, metadata] =
        holder.members([id_name, "contextId", "status", "metadata"]);
    let [state, message] = status.map_or([None; 2], |status| status.members(["state", "message"]));
    let spelling = state.map(|state| state.str().unwrap_or(state.text().into()).into_owned());
    Some(Reading {
        task: Some(Report {
            status: spelling.as_deref().and_then(status_of),
            spelling,
            ..report(id, context)?
        }),
        answers: [
            metadata,
            message.and_then(|message| message.get("metadata")),
        ]
        .into_iter()
        .filter_map(read_answer)
        .collect(),
        ..Reading::default()
    })
}

fn read_agent_message(message: Json) -> Option<Reading> {
    let [id, task, context, metadata] =
        message.members(["messageId", "taskId", "contextId", "metadata"]);
    // Without this, a gateway's `{"message": "OK"}` would be taken for finished work.
    id?;
    let answer = read_answer(metadata);
    let task = report(task, context);
    let done_without_task = task.is_none() && answer.is_none();
    Some(Reading {
        task,
        answers: answer.into_iter().collect(),
        ended_without_task: done_without_task.then_some(Status::Completed),
        result: done_without_task
            .then(|| Object::new().with_json("message", message.text()).finish()),
        ..Reading::default()
    })
}

fn report(id: Option<Json>, context: Option<Json>) -> Option<Report> {
    // ProtoJSON may write an absent string as an empty one.
    let text = |json: Option<Json>| Some(json?.str()?.into_owned()).filter(|text| !text.is_empty());
    Some(Report {
        id: text(id)?,
        context: text(context),
        ..Report::default()
    })
}

fn read_answer(metadata: Option<Json>) -> Option<Answer> {
    Answer::read(metadata?.get(URI)?)
}

/// ProtoJSON may also give an enum by its number.
fn status_of(spelling: &str) -> Option<Status> {
    let name = spelling.to_ascii_lowercase().replace('-', "_");
    Some(match name.strip_prefix("task_state_").unwrap_or(&name) {
        "submitted" | "working" | "1" | "2" => Status::Working,
        "input_required" | "auth_required" | "6" | "8" => Status::Interrupted,
        "completed" | "3" => Status::Completed,
        "failed" | "4" => Status::Failed,
        "canceled" | "cancelled" | "5" => Status::Canceled,
        "rejected" | "7" => Status::Rejected,
        _ => return None,
    })
}
