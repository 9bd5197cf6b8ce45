//! Temporal, in the JSON of its workflow service.
//!
//! The task is the workflow id, not one run of it: requests name no run, so they reach the latest,
//! and a run that has a successor is still working.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::edit::{patch, raw};
use super::route::COMPENSATION;
use super::run::{self, Invocation, Owner, WorkflowService};
use super::{
    Call, ControlPlane, Fault, Peer, Purpose, Reading, Report, Request, Status, StoredRequest,
    StoredResult, Subject, has_only, http,
};
use crate::canonical::canonical;
use crate::error::{Error, Result};
use crate::extension::{Answer, Envelope};
use crate::json::Json;

const HISTORY: &str = "GetWorkflowExecutionHistory";
const STARTED: &str = "workflowExecutionStartedEventAttributes";
const COMPLETED: &str = "workflowExecutionCompletedEventAttributes";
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

    fn store(&self, message: Json, _: Purpose) -> Result<StoredRequest> {
        let [workflow, input] = message.members(["workflow", "input"]);
        if workflow.and_then(Json::str).is_none_or(|it| it.is_empty())
            || !has_only(message, &["workflow", "input"])
        {
            return Err(Error::invalid(
                r#"work for Temporal is {"workflow": name, "input": {...}}"#,
            ));
        }
        input.map(run::check_input).transpose()?;
        let default = input.map_or(json!({ "input": {} }), |_| json!({}));
        canonical("the message", patch(Some(message), &default).get()).map(StoredRequest::from)
    }

    fn request(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        attempt: u32,
    ) -> Request {
        self.invocation(call, subject, envelope, attempt).into()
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
            let report = Report {
                run: text(Some(body), "runId"),
                ..Report::of(subject.delegation, None, None)
            };
            report.into()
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

    /// As `{"event", "value"}`: the closing event, and what the workflow returned.
    fn read_result(&self, _: &Subject, event: Json) -> Option<StoredResult> {
        #[derive(serde::Serialize)]
        struct Closed<'a> {
            event: Json<'a>,
            value: Option<Json<'a>>,
        }
        let ending = squeeze(&event.get("eventType")?.str()?);
        let ending = ending.trim_start_matches("eventtype");
        let result = event.get(COMPLETED).and_then(|it| it.get("result"));
        // Payloads that a client has not decoded are no value.
        if result.is_some_and(|it| !it.is_array()) {
            return None;
        }
        let value = result.and_then(first_of);
        Some(StoredResult {
            shows: ending_of(ending.trim_start_matches("workflowexecution")),
            ..StoredResult::of(raw(&Closed { event, value }))
        })
    }
}

impl WorkflowService for Temporal {
    fn invocation(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        attempt: u32,
    ) -> Invocation {
        let (route, id) = (&subject.peer.route, subject.delegation);
        match call {
            Call::Send => Invocation {
                input: run::input(None, envelope),
                ..start(subject, id, None, None)
            },
            Call::Answer | Call::Find | Call::Poll => Invocation::new(
                "DescribeWorkflowExecution",
                json!({ "namespace": namespace(subject), "execution": { "workflowId": id } }),
            ),
            Call::Cancel => {
                let method = match route.get("stop") {
                    Some("terminate") => "TerminateWorkflowExecution",
                    _ => "RequestCancelWorkflowExecution",
                };
                let params = json!({
                    "namespace": namespace(subject),
                    "workflowExecution": { "workflowId": id },
                    "firstExecutionRunId": subject.run,
                    "reason": "The delegator took it back.",
                });
                Invocation::new(method, params)
            }
            Call::Compensate => {
                let name = run::undo_name(subject, attempt);
                let workflow = route.get("compensation").unwrap_or(COMPENSATION);
                Invocation {
                    input: run::input(None, envelope),
                    then: Some(Box::new(closing_event(subject, &name, None, Some(true)))),
                    ..start(subject, &name, Some(workflow), Some(UNDO_TIMEOUT))
                }
            }
        }
    }

    fn start(
        &self,
        subject: &Subject,
        envelope: Option<&Envelope>,
        stored: Json,
    ) -> Result<Invocation> {
        let workflow = text(Some(stored), "workflow")
            .ok_or_else(|| Error::corrupt("the stored request names no workflow"))?;
        Ok(Invocation {
            input: run::input(stored.get("input"), envelope),
            ..start(subject, subject.delegation, Some(&workflow), None)
        })
    }

    fn is_id_taken(&self, error: Json) -> bool {
        error.get("code").and_then(Json::read) == Some(ALREADY_EXISTS)
    }

    /// A description names the first run, whose first event says who started it.
    fn owner(&self, subject: &Subject, response: Json) -> Option<Owner> {
        if let Some(info) = response.get("workflowExecutionInfo") {
            let first = text(Some(info), "firstRunId");
            return Some(match (subject.task, subject.run.zip(first.as_deref())) {
                (Some(_), Some((ours, first))) if ours != first => Owner::Other,
                (Some(_), _) => Owner::Ours,
                (None, _) => {
                    let params = json!({
                        "namespace": namespace(subject),
                        "execution": { "workflowId": subject.delegation, "runId": first },
                        "maximumPageSize": 1,
                    });
                    Owner::Ask(Invocation::new(HISTORY, params))
                }
            });
        }
        let started = first_of(response.get("history")?.get("events")?)?.get(STARTED)?;
        Some(match text(Some(started), "identity") {
            None => Owner::Unmarked,
            Some(starter) if starter == identity(subject) => Owner::Ours,
            Some(_) => Owner::Other,
        })
    }

    fn result_call(&self, subject: &Subject, response: Json) -> Option<Invocation> {
        let info = response.get("workflowExecutionInfo");
        let run = text(info.and_then(|it| it.get("execution")), "runId");
        Some(closing_event(subject, subject.delegation, run, None))
    }
}

fn namespace<'a>(subject: &Subject<'a>) -> &'a str {
    subject.peer.route.get("namespace").unwrap_or("default")
}

fn identity(subject: &Subject) -> String {
    format!("holdback-{}", hex::encode(subject.mark()))
}

fn start(subject: &Subject, id: &str, workflow: Option<&str>, timeout: Option<&str>) -> Invocation {
    let identity = identity(subject);
    let params = json!({
        "namespace": namespace(subject),
        "workflowId": id,
        "workflowType": workflow.map_or(Value::Null, |name| json!({ "name": name })),
        "taskQueue": { "name": subject.peer.route.get("task_queue").unwrap_or("holdback") },
        "workflowExecutionTimeout": timeout,
        // A start that repeats a request's id is answered with that request's run, whoever made it.
        "requestId": identity,
        "identity": identity,
        // By default the id of a closed workflow is free, so a late repeat would run again.
        "workflowIdReusePolicy": "WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE",
    });
    Invocation::new("StartWorkflowExecution", params)
}

fn closing_event(
    subject: &Subject,
    id: &str,
    run: Option<String>,
    wait: Option<bool>,
) -> Invocation {
    let params = json!({
        "namespace": namespace(subject),
        "execution": { "workflowId": id, "runId": run },
        "waitNewEvent": wait,
        "historyEventFilterType": "HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT",
    });
    Invocation::new(HISTORY, params)
}

fn first_of(array: Json) -> Option<Json> {
    let mut first = None;
    array.each_item(&mut |item| first = first.or(Some(item)));
    first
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
        is_protocol_error: fault.is_some(),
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
    let report = Report {
        run: text(Some(info), "firstRunId"),
        ..Report::of(&id, status, spelling)
    };
    Some(report.into())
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
    let payload = first_of(result.get("payloads").unwrap_or(result))?;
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
