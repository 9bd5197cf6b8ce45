//! Temporal, in the JSON of its workflow service.
//!
//! The task is the workflow id, not one run of it: requests name no run, so they reach the latest,
//! and a run that has a successor is still working.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::route::COMPENSATION;
use super::{
    Call, ControlPlane, Fault, Peer, Reading, Report, Request, Status, Subject, http, invoke, run,
};
use crate::error::{Error, Result};
use crate::extension::{Answer, Envelope};
use crate::json::{Json, Object};

const NOT_FOUND: i64 = 5;
const ALREADY_EXISTS: i64 = 6;
/// Without a bound, compensation runs would pile up while the supplier's worker is down.
const UNDO_TIMEOUT: &str = "60s";

pub(super) struct Temporal;

impl ControlPlane for Temporal {
    fn route_names(&self) -> &'static [&'static str] {
        &["namespace", "task_queue", "compensation", "stop"]
    }

    fn check(&self, subject: &Subject) -> Result<()> {
        http::check_url("the endpoint", &subject.peer.endpoint)?;
        match subject.peer.route.get("stop") {
            None | Some("cancel" | "terminate") => Ok(()),
            Some(_) => Err(Error::invalid("the route's stop is cancel or terminate")),
        }
    }

    fn can_find(&self, _: &Peer) -> bool {
        true
    }

    fn request(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        attempt: u32,
    ) -> Request {
        let route = &subject.peer.route;
        let base = || Object::new().with("namespace", route.get("namespace").unwrap_or("default"));
        let about = |member, id: &str| base().nest(member, Object::new().with("workflowId", id));
        let start = |id: &str| {
            let queue = route.get("task_queue").unwrap_or("holdback");
            base()
                .with("workflowId", id)
                .nest("taskQueue", Object::new().with("name", queue))
                .with("requestId", id)
                // By default the id of a closed workflow is free, so a late repeat would run again.
                .with(
                    "workflowIdReusePolicy",
                    "WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE",
                )
        };
        let id = subject.delegation;
        let detail = match call {
            Call::Send => {
                invoke("StartWorkflowExecution", start(id)).nest("input", run::input(envelope))
            }
            Call::Answer | Call::Find | Call::Poll => {
                invoke("DescribeWorkflowExecution", about("execution", id))
            }
            Call::Cancel => {
                let method = match route.get("stop") {
                    Some("terminate") => "TerminateWorkflowExecution",
                    _ => "RequestCancelWorkflowExecution",
                };
                let params = about("workflowExecution", id);
                invoke(method, params.with("reason", "The delegator took it back."))
            }
            Call::Compensate => {
                let name = run::undo_name(subject, attempt);
                let workflow = route.get("compensation").unwrap_or(COMPENSATION);
                let params = start(&name)
                    .nest("workflowType", Object::new().with("name", workflow))
                    .with("workflowExecutionTimeout", UNDO_TIMEOUT);
                let its_end = about("execution", &name).with("waitNewEvent", true).with(
                    "historyEventFilterType",
                    "HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT",
                );
                invoke("StartWorkflowExecution", params)
                    .nest("input", run::input(envelope))
                    .nest("then", invoke("GetWorkflowExecutionHistory", its_end))
            }
        };
        detail.into()
    }

    fn read_reply(
        &self,
        call: Call,
        subject: &Subject,
        status: u16,
        body: Json,
    ) -> Option<Reading> {
        let reading = if !(200..300).contains(&status) {
            read_error(call, subject, body)
        } else if let Some(reading) = self.read_message(subject, body) {
            reading
        } else if call == Call::Cancel && body.is_object() {
            Reading::default()
        } else {
            // The reply to a start. Its status would not show a successor, so a poll must tell.
            body.get("runId")?;
            Report::of(subject.delegation, None, None).into()
        };
        Some(match call {
            Call::Compensate => run::as_compensation(reading),
            _ => reading,
        })
    }

    fn read_message(&self, subject: &Subject, body: Json) -> Option<Reading> {
        let [info, extended, history, token] = body.members([
            "workflowExecutionInfo",
            "workflowExtendedInfo",
            "history",
            "nextPageToken",
        ]);
        match info {
            Some(info) => read_description(info, extended),
            None => {
                let events = history.unwrap_or(body).get("events");
                let events = events.or(history).or(body.is_array().then_some(body))?;
                Some(read_history(subject, events, run::is_truncated(token)))
            }
        }
    }
}

fn read_error(call: Call, subject: &Subject, body: Json) -> Reading {
    let [code, message] = body.members(["code", "message"]);
    let message = message.and_then(Json::str).unwrap_or_default();
    let fault = match code.and_then(Json::read::<i64>) {
        Some(ALREADY_EXISTS) if call == Call::Send => {
            return Report::of(subject.delegation, None, None).into();
        }
        // The same code answers a terminate that comes too late, and an unknown namespace.
        Some(NOT_FOUND) if message.contains("already completed") => Some(Fault::NotCancelable),
        Some(NOT_FOUND) if !message.starts_with("Namespace") => Some(Fault::NotFound),
        _ => None,
    };
    Reading {
        fault,
        ..Reading::default()
    }
}

fn read_description(info: Json, extended: Option<Json>) -> Option<Reading> {
    let [execution, status] = info.members(["execution", "status"]);
    let id = execution?.get("workflowId")?.str()?;
    let spelling = status.map(|status| status.text().trim_matches('"'));
    let status = match names_a_run(extended, "resetRunId") {
        true => Some(Status::Working),
        false => spelling.and_then(status_of),
    };
    Some(Report::of(&id, status, spelling).into())
}

/// A run has one closing event at most, so the order of the events does not matter.
fn read_history(subject: &Subject, events: Json, is_truncated: bool) -> Reading {
    let mut reading = Reading::default();
    let open = (!is_truncated).then_some(Status::Working);
    let mut report = Report::of(subject.delegation, open, None);
    events.each_item(&mut |event| {
        let mut attributes = None;
        event.each_member(&mut |name, value| {
            if name.starts_with("workflowExecution") && value.is_object() {
                attributes = Some(value);
            }
        });
        let kind = event.get("eventType").and_then(Json::str);
        let kind = kind.unwrap_or_default();
        let name = squeeze(&kind);
        let name = name.strip_prefix("eventtype").unwrap_or(&name);
        match name.strip_prefix("workflowexecution") {
            Some("started") => {
                if let Some(id) = text(attributes, "workflowId") {
                    report.id = id;
                }
            }
            Some(ending) if let Some(status) = ending_of(ending) => {
                let has_successor = names_a_run(attributes, "newExecutionRunId");
                report.status = Some(if has_successor {
                    Status::Working
                } else {
                    status
                });
                report.spelling = Some(kind.into_owned());
                reading.answers = Vec::from_iter(attributes.and_then(answer_in));
                reading.result = (!has_successor).then(|| event.text().to_owned());
            }
            _ => {}
        }
    });
    reading.task = Some(report);
    reading
}

/// Payloads are base64, unless the HTTP API has abbreviated them to their plain JSON.
fn answer_in(attributes: Json) -> Option<Answer> {
    let result = attributes.get("result")?;
    let mut first = None;
    let payloads = result.get("payloads").unwrap_or(result);
    payloads.each_item(&mut |payload| first = first.or(Some(payload)));
    let payload = first?;
    run::answer_in(payload).or_else(|| {
        let data = STANDARD.decode(&*payload.get("data")?.str()?).ok()?;
        run::answer_in_text(str::from_utf8(&data).ok()?)
    })
}

fn names_a_run(holder: Option<Json>, member: &str) -> bool {
    text(holder, member).is_some()
}

/// Older servers write an absent string as an empty one.
fn text(holder: Option<Json>, member: &str) -> Option<String> {
    Some(holder?.get(member)?.str()?.into_owned()).filter(|text| !text.is_empty())
}

/// Makes `TIMED_OUT` and the older `TimedOut` the same.
fn squeeze(spelling: &str) -> String {
    spelling.to_ascii_lowercase().replace('_', "")
}

fn status_of(spelling: &str) -> Option<Status> {
    let name = squeeze(spelling);
    match name.trim_start_matches("workflowexecutionstatus") {
        "running" | "paused" | "1" | "8" => Some(Status::Working),
        ending => ending_of(ending),
    }
}

/// ProtoJSON may also give a status by its number.
fn ending_of(name: &str) -> Option<Status> {
    Some(match name {
        "completed" | "2" => Status::Completed,
        "failed" | "timedout" | "3" | "7" => Status::Failed,
        "canceled" | "terminated" | "4" | "5" => Status::Canceled,
        "continuedasnew" | "6" => Status::Working,
        _ => return None,
    })
}
