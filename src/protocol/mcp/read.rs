//! Reads responses and notifications, in the shape of either revision.

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{META_KEY, is_core};
use crate::extension::Answer;
use crate::json::Json;
use crate::protocol::edit::{Raw, fields, patch, raw, text, wrap};
use crate::protocol::{Call, Fault, Peer, Reading, Report, Status, StoredResult, Subject, http};

const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
const INVALID_PARAMS: i64 = -32602;

pub(super) fn reply(call: Call, subject: &Subject, status: u16, body: Json) -> Option<Reading> {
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

pub(super) fn message(subject: &Subject, body: Json) -> Option<Reading> {
    let [params, result, envelope] = body.members(["params", "result", "jsonrpc"]);
    let payload = envelope.and(params.or(result)).unwrap_or(body);
    read_result(payload).or_else(|| read_list(subject, payload))
}

/// A stored `{"task"}` or `{"result"}`, as `{"task", "output", "input_requests"}`.
pub(super) fn stored(stored: Json) -> StoredResult {
    #[derive(Serialize)]
    struct Whole<'a> {
        task: Option<Json<'a>>,
        output: Option<Raw>,
        input_requests: Option<Json<'a>>,
    }
    let [task, result] = stored.members(["task", "result"]);
    let [inline, error, asked] = task.map_or([None; 3], |it| {
        fields(it, ["result", "error", "inputRequests"])
    });
    let result = result.or(inline);
    let output = result.filter(|it| is_tool_result(*it));
    let input_requests = asked.or_else(|| result?.get("inputRequests"));
    let input_requests = input_requests.filter(|it| it.is_object() && it.text() != "{}");
    let whole = Whole {
        task,
        // The official types insist on `content`, which servers leave out beside structured content.
        output: output.map(|it| match it.get("content") {
            Some(_) => raw(&it),
            None => patch(Some(it), &wrap("content", &[(); 0])),
        }),
        input_requests,
    };
    StoredResult {
        value: patch(None, &whole),
        shows: (output.map(ending_of))
            .or(error.map(|_| Status::Failed))
            .or(input_requests.map(|_| Status::Interrupted)),
        question: input_requests.map(|it| hex::encode(Sha256::digest(it.text()))),
    }
}

/// The response to the core's `tasks/result`, beside the task that was `stored`. Not every server
/// says in it which task it is for.
pub(crate) fn tool_result(response: Json, stored: Option<Json>) -> Option<String> {
    let result = response.get("result").filter(|it| is_tool_result(*it))?;
    Some(text(patch(stored, &wrap("result", &result))))
}

/// What a response that asks a question wants back with the answer.
#[cfg(feature = "guard")]
pub(crate) fn request_state(response: &str) -> Option<String> {
    let response = Json::parse("", response, crate::limits::MESSAGE).ok()?;
    Some(response.get("result")?.get("requestState")?.str()?.into())
}

fn is_tool_result(result: Json) -> bool {
    let members = fields(result, ["content", "structuredContent"]);
    members.iter().any(Option::is_some)
}

fn read_error(call: Call, peer: &Peer, error: Option<Json>) -> Reading {
    let code = error.and_then(|error| http::error_code(error.get("code")?));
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
        is_protocol_error: code.is_some_and(i64::is_negative),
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
    let [id, status, outcome] = fields(task, ["taskId", "status", "result"]);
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
        result: Some(text(wrap("task", &task))),
        ..Report::of(&id?.str()?, status, Some(&spelling)).into()
    })
}

fn read_outcome(result: Json) -> Option<Reading> {
    is_tool_result(result).then_some(())?;
    let id = result.get("_meta")?.get(RELATED_TASK)?.get("taskId")?;
    Some(Reading {
        result: Some(keep(result)),
        ..Report::of(&id.str()?, Some(ending_of(result)), None).into()
    })
}

/// The server chose to make no task.
fn read_immediate(result: Json) -> Option<Reading> {
    let [kind] = fields(result, ["resultType"]);
    let ending = match kind.and_then(Json::str).as_deref() {
        None | Some("complete") => is_tool_result(result).then(|| ending_of(result))?,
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

/// Only a plain "no" is paid for: the official Python client also takes `"true"` and 1 for yes.
pub(super) fn ending_of(tool_result: Json) -> Status {
    let [is_error] = fields(tool_result, ["isError"]);
    match is_error.map(|it| it.text().trim_matches('"')) {
        None | Some("false" | "False" | "0") => Status::Completed,
        Some(_) => Status::Failed,
    }
}

fn keep(tool_result: Json) -> String {
    text(wrap("result", &tool_result))
}

fn answer_in(holder: Json) -> Option<Answer> {
    Answer::read(holder.get("_meta")?.get(META_KEY)?)
}
