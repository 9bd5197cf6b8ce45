//! Reads replies and events.

use super::stream::Event;
use super::{SENDER, fields, identifier};
use crate::extension::{Answer, URI};
use crate::json::Json;
use crate::protocol::edit::{text, wrap};
use crate::protocol::{Binding, Call, Fault, Peer, Reading, Report, Status, Subject, http};

const TASK_NOT_FOUND: i64 = -32001;
const TASK_NOT_CANCELABLE: i64 = -32002;

/// 1.0's states, in the order of their numbers, which start at 1.
const STATES: [(&str, Status); 8] = [
    ("TASK_STATE_SUBMITTED", Status::Working),
    ("TASK_STATE_WORKING", Status::Working),
    ("TASK_STATE_COMPLETED", Status::Completed),
    ("TASK_STATE_FAILED", Status::Failed),
    ("TASK_STATE_CANCELED", Status::Canceled),
    ("TASK_STATE_INPUT_REQUIRED", Status::Interrupted),
    ("TASK_STATE_REJECTED", Status::Rejected),
    ("TASK_STATE_AUTH_REQUIRED", Status::Interrupted),
];

pub(super) fn reply(call: Call, subject: &Subject, status: u16, body: Json) -> Option<Reading> {
    let [result, error] = body.members(["result", "error"]);
    if error.is_some() || !(200..300).contains(&status) {
        return Some(read_error(subject.peer, status, body, error));
    }
    match call {
        Call::Find => read_list(subject, result.unwrap_or(body)),
        Call::Compensate => as_compensation(subject, Event::of(body)?),
        _ => event(subject, Event::of(body)?),
    }
}

pub(super) fn event(subject: &Subject, event: Event) -> Option<Reading> {
    match event {
        Event::Message(message) => read_agent_message(message),
        Event::Status(update) | Event::Artifact(update) => read_status(update, "taskId"),
        Event::Task(task) if subject.task.is_none() && is_for_another(subject, task) => {
            Some(Fault::OtherDelegation.into())
        }
        Event::Task(task) => Some(Reading {
            result: Some(text(wrap("task", &task))),
            ..read_status(task, "id")?
        }),
    }
}

/// A supplier with the extension always says "pending" or gives a receipt. One that was rolled back
/// to a build without it has taken the request for an order.
fn as_compensation(subject: &Subject, answer: Event) -> Option<Reading> {
    let mut reading = match answer {
        Event::Task(task) => Reading {
            result: Some(text(wrap("task", &task))),
            ..read_status(task, "id")?
        },
        _ => event(subject, answer)?,
    };
    let named = reading.task.as_ref().map(|task| task.id.as_str());
    if reading.answers.is_empty() && (named.is_none() || named != subject.task) {
        reading.fault = Some(Fault::RanAsWork);
    }
    Some(reading)
}

/// Whether the task's history says whom it is for, and never names this delegation.
fn is_for_another(subject: &Subject, task: Json) -> bool {
    let (mut ours, mut others) = (false, false);
    if let Some(history) = task.get("history") {
        history.each_item(&mut |message| {
            let verdict = is_ours(subject, message);
            ours |= verdict == Some(true);
            others |= verdict == Some(false);
        });
    }
    others && !ours
}

/// `None` if the message has neither an envelope nor its sender's mark.
fn is_ours(subject: &Subject, message: Json) -> Option<bool> {
    let [envelope, mark] = message.get("metadata")?.members([URI, SENDER]);
    if let Some(mark) = mark.and_then(Json::str) {
        return Some(mark == hex::encode(subject.mark()));
    }
    let [delegation, delegator] = envelope?.members(["delegation", "delegator"]);
    let delegator = delegator.and_then(Json::str);
    Some(
        delegation?.str()? == subject.delegation
            && delegator.is_none_or(|it| it == subject.delegator),
    )
}

fn read_error(peer: &Peer, status: u16, body: Json, error: Option<Json>) -> Reading {
    // 0.3's REST servers, and problem+json, put these at the top.
    let holder = error.filter(|it| it.is_object()).unwrap_or(body);
    let [code, details, data, problem] = holder.members(["code", "details", "data", "type"]);
    let mut reason = (problem.and_then(Json::str)).or(code.and_then(Json::str));
    let code = code.and_then(http::error_code);
    for details in [details, data].into_iter().flatten() {
        details.each_item(&mut |detail| {
            reason = detail.get("reason").and_then(Json::str).or(reason.take());
        });
    }
    let mut reason = reason.unwrap_or_default().to_ascii_lowercase();
    reason.retain(|c| c.is_ascii_alphabetic());
    let reason = reason.trim_end_matches("error");

    // A bare 404 may be a proxy's or a router's, and says nothing of the task.
    let names_task = || {
        let words = holder.members(["message", "detail", "title", "error"]);
        let mut words = words.into_iter().filter_map(|it| it?.str());
        words.any(|it| it.to_ascii_lowercase().starts_with("task"))
    };
    let rest_status = Some(status).filter(|_| peer.binding == Binding::Rest && names_task());
    let fault = if code == Some(TASK_NOT_FOUND)
        || reason.ends_with("tasknotfound")
        || rest_status == Some(404)
    {
        Some(Fault::NotFound)
    } else if code == Some(TASK_NOT_CANCELABLE)
        || reason.ends_with("tasknotcancelable")
        || rest_status == Some(409)
    {
        Some(Fault::NotCancelable)
    } else {
        None
    };
    // A REST error's code is its HTTP status again.
    let rpc_error = code.filter(|code| error.is_some() && *code != i64::from(status));
    Reading {
        is_protocol_error: fault.is_some()
            || code.is_some_and(i64::is_negative)
            || rpc_error.is_some()
            || details.is_some_and(|it| it.text().contains("a2a-protocol.org")),
        fault,
        rpc_error,
        ..Reading::default()
    }
}

/// Finds the task that our message started. An empty list proves nothing, and an agent that does
/// not tell its callers apart lists everyone's tasks.
fn read_list(subject: &Subject, payload: Json) -> Option<Reading> {
    let mut found = None;
    payload
        .get("tasks")
        .unwrap_or(payload)
        .each_item(&mut |task| {
            if let Some(history) = task.get("history") {
                history.each_item(&mut |message| {
                    let [id] = fields(message, ["messageId"]);
                    if id.and_then(Json::str).as_deref() == Some(subject.delegation)
                        && is_ours(subject, message) != Some(false)
                    {
                        found = found.or(Some(task));
                    }
                });
            }
        });
    // A list leaves the artifacts out, so it gives no result.
    found.map_or_else(|| Some(Reading::default()), |task| read_status(task, "id"))
}

#[derive(Default)]
pub(super) struct TaskStatus<'a> {
    pub spelling: Option<String>,
    pub message: Option<Json<'a>>,
    pub timestamp: Option<Json<'a>>,
}

impl<'a> TaskStatus<'a> {
    pub fn of(status: Option<Json<'a>>) -> Self {
        let Some(status) = status else {
            return Self::default();
        };
        // `update` is the message's name in 0.3's proto.
        let [state, message, update, timestamp] =
            status.members(["state", "message", "update", "timestamp"]);
        Self {
            spelling: state.map(|state| state.str().unwrap_or(state.text().into()).into_owned()),
            message: message.or(update),
            timestamp,
        }
    }

    pub fn status(&self) -> Option<Status> {
        Some(state_of(self.spelling.as_deref()?)?.1)
    }
}

/// Reads a task, or an event about one.
fn read_status(holder: Json, id_name: &str) -> Option<Reading> {
    let [id, context, status, metadata] =
        fields(holder, [id_name, "contextId", "status", "metadata"]);
    let status = TaskStatus::of(status);
    let holders = [metadata, status.message.and_then(|it| it.get("metadata"))];
    Some(Reading {
        task: Some(Report {
            status: status.status(),
            spelling: status.spelling,
            ..report(id, context)?
        }),
        answers: holders.into_iter().filter_map(read_answer).collect(),
        ..Reading::default()
    })
}

fn read_agent_message(message: Json) -> Option<Reading> {
    let [task, context, metadata] = fields(message, ["taskId", "contextId", "metadata"]);
    let answer = read_answer(metadata);
    let task = report(task, context);
    let done_without_task = task.is_none() && answer.is_none();
    Some(Reading {
        task,
        answers: answer.into_iter().collect(),
        ended_without_task: done_without_task.then_some(Status::Completed),
        result: done_without_task.then(|| text(wrap("message", &message))),
        ..Reading::default()
    })
}

fn report(id: Option<Json>, context: Option<Json>) -> Option<Report> {
    Some(Report {
        id: identifier(id)?,
        context: identifier(context),
        ..Report::default()
    })
}

fn read_answer(metadata: Option<Json>) -> Option<Answer> {
    Answer::read(metadata?.get(URI)?)
}

/// A state's name in 1.0, and what it means. ProtoJSON may also give one by its number.
pub(super) fn state_of(spelling: &str) -> Option<(&'static str, Status)> {
    if let Ok(number) = spelling.parse::<usize>() {
        return STATES.get(number.checked_sub(1)?).copied();
    }
    let squeeze = |name: &str| {
        let name = name.to_ascii_lowercase().replace(['-', '_'], "");
        name.trim_start_matches("taskstate").replace("ll", "l")
    };
    let given = squeeze(spelling);
    STATES.into_iter().find(|(name, _)| squeeze(name) == given)
}
