//! MCP Tasks: the core of 2025-11-25, and the extension that replaced it.
//!
//! Neither says that the tool has stopped. The core labels a task `cancelled` at once; the
//! extension only acknowledges the cancel, and any ending may follow.

use super::route::COMPENSATION;
use super::{
    Call, ControlPlane, Fault, Peer, Protocol, Reading, Report, Request, Status, Subject, invoke,
};
use crate::extension::{Answer, Envelope};
use crate::json::{Json, Object};

const META_KEY: &str = "holdback/compensation";
const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
const WITH_TASKS: &str = r#"{"extensions":{"io.modelcontextprotocol/tasks":{}}}"#;
const INVALID_PARAMS: i64 = -32602;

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

    fn request(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        _: u32,
    ) -> Request {
        let peer = subject.peer;
        let about_the_task = || Object::new().with("taskId", subject.task);
        let (method, params) = match call {
            Call::Send => (
                "tools/call",
                Object::new().nest("task", is_core(peer).then(Object::new)),
            ),
            Call::Answer => ("tasks/update", about_the_task()),
            Call::Find | Call::Poll => ("tasks/get", about_the_task()),
            Call::Cancel => ("tasks/cancel", about_the_task()),
            Call::Compensate => {
                let tool = peer.route.get("compensation").unwrap_or(COMPENSATION);
                let params = Object::new().with("name", tool);
                ("tools/call", params.nest("arguments", Object::new()))
            }
        };
        // A server makes no task for a client that does not offer to take one.
        let capabilities = match call {
            _ if is_core(peer) => "null",
            Call::Compensate => "{}",
            _ => WITH_TASKS,
        };
        let envelope = envelope.filter(|_| matches!(call, Call::Send | Call::Compensate));
        let meta = Object::new()
            .with_json(CAPABILITIES, capabilities)
            .nest(META_KEY, envelope.map(Envelope::to_json));
        invoke(method, params.nest("_meta", meta)).into()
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
            return Some(read_error(call, subject.peer, error));
        }
        let result = result.filter(|result| result.is_object())?;
        let bare = |fault| Reading {
            answers: answer_in(result).into_iter().collect(),
            fault,
            ..Reading::default()
        };
        match call {
            Call::Compensate => Some(bare(
                answer_in(result).is_none().then_some(Fault::UndoFailed),
            )),
            Call::Send => read_result(result).or_else(|| read_immediate(result)),
            Call::Answer | Call::Cancel => read_result(result).or_else(|| Some(bare(None))),
            Call::Find | Call::Poll => read_result(result).or_else(|| read_list(subject, result)),
        }
    }

    fn read_message(&self, subject: &Subject, body: Json) -> Option<Reading> {
        let [params, result, envelope] = body.members(["params", "result", "jsonrpc"]);
        let payload = envelope.and(params.or(result)).unwrap_or(body);
        read_result(payload).or_else(|| read_list(subject, payload))
    }
}

fn is_core(peer: &Peer) -> bool {
    peer.protocol == Protocol::McpCore
}

fn read_error(call: Call, peer: &Peer, error: Option<Json>) -> Reading {
    let code = error.and_then(|error| error.get("code")?.read::<i64>());
    let fault = match call {
        _ if code != Some(INVALID_PARAMS) => None,
        // The core has one code for a task that has ended and for one that it does not know.
        Call::Cancel if is_core(peer) => Some(Fault::NotCancelable),
        Call::Cancel | Call::Poll => Some(Fault::NotFound),
        _ => None,
    };
    Reading {
        fault,
        rpc_error: code,
        ..Reading::default()
    }
}

/// A task in either revision's shape, or what the core's `tasks/result` gives for one.
fn read_result(result: Json) -> Option<Reading> {
    let task = result.get("task").unwrap_or(result);
    let mut reading = read_task(task).or_else(|| read_outcome(result))?;
    if reading.answers.is_empty() {
        reading.answers.extend(answer_in(result));
    }
    Some(reading)
}

fn read_task(task: Json) -> Option<Reading> {
    let [id, status, outcome] = task.members(["taskId", "status", "result"]);
    let spelling = status?.str()?;
    let status = match &*spelling {
        "working" => Some(Status::Working),
        "input_required" => Some(Status::Interrupted),
        // The extension says `completed` of a tool that reported an error.
        "completed" => Some(outcome.map_or(Status::Completed, ending_of)),
        "failed" => Some(Status::Failed),
        "cancelled" | "canceled" => Some(Status::Canceled),
        _ => None,
    };
    let holders = [Some(task), outcome].into_iter().flatten();
    Some(Reading {
        answers: holders.filter_map(answer_in).collect(),
        result: Some(Object::new().with_json("task", task.text()).finish()),
        ..Report::of(&id?.str()?, status, Some(&spelling)).into()
    })
}

fn read_outcome(result: Json) -> Option<Reading> {
    result.get("content")?;
    let id = result.get("_meta")?.get(RELATED_TASK)?.get("taskId")?;
    Some(Reading {
        result: Some(keep(result)),
        ..Report::of(&id.str()?, Some(ending_of(result)), None).into()
    })
}

/// The server chose to make no task.
fn read_immediate(result: Json) -> Option<Reading> {
    let [kind, content] = result.members(["resultType", "content"]);
    let ending = match kind.and_then(Json::str).as_deref() {
        None | Some("complete") => content.map(|_| ending_of(result))?,
        // It wants the call made again with more input, and a send is never repeated as new work.
        Some("input_required") => Status::Rejected,
        Some(_) => return None,
    };
    let answer = answer_in(result);
    Some(Reading {
        // Word of an undo is not the finished work.
        ended_without_task: (ending != Status::Completed || answer.is_none()).then_some(ending),
        answers: answer.into_iter().collect(),
        result: Some(keep(result)),
        ..Reading::default()
    })
}

/// A list speaks only of a task that is known already, and its silence proves nothing.
fn read_list(subject: &Subject, result: Json) -> Option<Reading> {
    let mut found = None;
    result.get("tasks")?.each_item(&mut |task| {
        if task.get("taskId").and_then(Json::str).as_deref() == subject.task {
            found = read_task(task);
        }
    });
    Some(found.unwrap_or_default())
}

fn ending_of(tool_result: Json) -> Status {
    match tool_result.get("isError").is_some_and(Json::is_true) {
        true => Status::Failed,
        false => Status::Completed,
    }
}

fn keep(tool_result: Json) -> String {
    Object::new()
        .with_json("result", tool_result.text())
        .finish()
}

fn answer_in(holder: Json) -> Option<Answer> {
    Answer::read(holder.get("_meta")?.get(META_KEY)?)
}
