//! AWS Step Functions, for Standard workflows: the API's own JSON, boto3's, and EventBridge's.
//!
//! Only success is final. Any other ended execution can be redriven under the same ARN, and a
//! description may be out of date, so each report says which redrive it is about.

use super::route::COMPENSATION;
use super::{
    Call, ControlPlane, Fault, Peer, Reading, Report, Request, Status, Subject, http, invoke, run,
};
use crate::error::{Error, Result};
use crate::extension::{Answer, Envelope};
use crate::json::{Json, Object};

/// An execution's name has 80 characters at most, and a compensation's adds `-undo-<attempt>`.
const ID_BYTES: usize = 64;
const NOT_IN_A_NAME: &str = "<>{}[]?*\"#%\\^|~`$&,;:/";
const MACHINE: &str = ":stateMachine:";
const EXECUTION: &str = ":execution:";

pub(super) struct StepFunctions;

impl ControlPlane for StepFunctions {
    fn route_names(&self) -> &'static [&'static str] {
        &["state_machine", "compensation"]
    }

    fn check(&self, subject: &Subject) -> Result<()> {
        http::check_url("the endpoint", &subject.peer.endpoint)?;
        let id = subject.delegation;
        if id.len() > ID_BYTES
            || id.contains(|c: char| c.is_whitespace() || NOT_IN_A_NAME.contains(c))
        {
            return Err(Error::invalid(format!(
                "the id names an execution, so it has at most {ID_BYTES} bytes, no space and none of {NOT_IN_A_NAME}"
            )));
        }
        for name in self.route_names() {
            if (subject.peer.route.get(name)).is_some_and(|arn| !arn.contains(MACHINE)) {
                return Err(Error::invalid(format!(
                    "the route's {name} is not the ARN of a state machine"
                )));
            }
        }
        Ok(())
    }

    fn can_find(&self, peer: &Peer) -> bool {
        peer.route.get("state_machine").is_some()
    }

    fn request(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        attempt: u32,
    ) -> Request {
        let about = |arn: Option<String>| Object::new().with("executionArn", arn);
        let start = |machine: Option<&str>, name: &str| {
            let params = Object::new().with("stateMachineArn", machine);
            invoke("StartExecution", params.with("name", name)).nest("input", run::input(envelope))
        };
        let detail = match call {
            Call::Send => start(subject.peer.route.get("state_machine"), subject.delegation),
            Call::Answer | Call::Find | Call::Poll => {
                invoke("DescribeExecution", about(work_arn(subject)))
            }
            Call::Cancel => {
                let params = about(work_arn(subject)).with("cause", "The delegator took it back.");
                invoke("StopExecution", params)
            }
            Call::Compensate => {
                let name = run::undo_name(subject, attempt);
                let machine = compensation_machine(subject);
                let arn = machine.as_deref().and_then(|it| execution_arn(it, &name));
                let its_end = invoke("DescribeExecution", about(arn))
                    .with_json("while", r#"{"status":"RUNNING"}"#);
                start(machine.as_deref(), &name).nest("then", its_end)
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
        } else {
            // A stop reports no status, and succeeds on an execution that has ended.
            let stopped = (call == Call::Cancel && body.is_object()).then(Reading::default);
            self.read_message(subject, body).or(stopped)?
        };
        Some(match call {
            Call::Compensate => run::as_compensation(reading),
            _ => reading,
        })
    }

    fn read_message(&self, subject: &Subject, body: Json) -> Option<Reading> {
        match body.members(["events", "nextToken", "detail"]) {
            [Some(events), token, _] => read_history(subject, events, run::is_truncated(token)),
            [None, _, event_bridge] => read_execution(event_bridge.unwrap_or(body)),
        }
    }
}

/// The ARN follows from the name, which is how an execution is found after a lost reply.
fn work_arn(subject: &Subject) -> Option<String> {
    let foreseen = || execution_arn(subject.peer.route.get("state_machine")?, subject.delegation);
    subject.task.map(String::from).or_else(foreseen)
}

fn execution_arn(machine: &str, name: &str) -> Option<String> {
    let (account, qualified) = machine.split_once(MACHINE)?;
    // An execution's ARN leaves out the version or alias that it was started through.
    let machine = qualified.split(':').next()?;
    Some([account, EXECUTION, machine, ":", name].concat())
}

fn compensation_machine(subject: &Subject) -> Option<String> {
    let beside_the_work = || {
        let work = work_arn(subject)?;
        Some([work.split_once(EXECUTION)?.0, MACHINE, COMPENSATION].concat())
    };
    let given = subject.peer.route.get("compensation");
    given.map(String::from).or_else(beside_the_work)
}

fn read_error(call: Call, subject: &Subject, body: Json) -> Reading {
    let [kind, boto, message] = body.members(["__type", "Error", "message"]);
    let kind = kind.or_else(|| boto?.get("Code")).and_then(Json::str);
    match kind.as_deref().and_then(|kind| kind.rsplit('#').next()) {
        Some("ExecutionAlreadyExists") if call == Call::Send => {
            let quoted = || {
                let message = message.or_else(|| boto?.get("Message"))?.str()?;
                message.split('\'').nth(1).map(String::from)
            };
            let arn = work_arn(subject).or_else(quoted);
            Reading {
                fault: arn.is_none().then_some(Fault::AlreadyStarted),
                task: arn.map(|arn| Report::of(&arn, None, None)),
                ..Reading::default()
            }
        }
        kind => Reading {
            fault: (kind == Some("ExecutionDoesNotExist")).then_some(Fault::NotFound),
            ..Reading::default()
        },
    }
}

/// Reads a description, an event's detail, or the reply to a start.
fn read_execution(execution: Json) -> Option<Reading> {
    let [arn, status, redrives, output] =
        execution.members(["executionArn", "status", "redriveCount", "output"]);
    let spelling = status.and_then(Json::str);
    let status = match spelling.as_deref() {
        Some("RUNNING" | "PENDING_REDRIVE") => Some(Status::Working),
        Some("SUCCEEDED") => Some(Status::Completed),
        Some("FAILED" | "TIMED_OUT") => Some(Status::Failed),
        Some("ABORTED") => Some(Status::Canceled),
        _ => None,
    };
    let report = Report {
        generation: redrives.and_then(Json::read),
        ..Report::of(&arn?.str()?, status, spelling.as_deref())
    };
    Some(Reading {
        answers: Vec::from_iter(output.and_then(answer_in)),
        result: status.map(|_| execution.text().to_owned()),
        ..report.into()
    })
}

/// A redrive appends to the history, so only its newest event tells how the execution stands.
fn read_history(subject: &Subject, events: Json, is_truncated: bool) -> Option<Reading> {
    let mut newest: Option<(u64, Json)> = None;
    let mut newest_first = false;
    let mut redrives = None;
    let mut has_start = false;
    events.each_item(&mut |event| {
        let [id, redriven] = event.members(["id", "executionRedrivenEventDetails"]);
        let id = id.and_then(run::number).unwrap_or(0);
        match newest {
            Some((newest, _)) if newest > id => newest_first = true,
            _ => newest = Some((id, event)),
        }
        has_start |= id == 1;
        redrives = redrives.max(redriven.and_then(|it| it.get("redriveCount")?.read::<u32>()));
    });
    let [kind, success] = newest?
        .1
        .members(["type", "executionSucceededEventDetails"]);
    let kind = kind?.str()?;
    let is_current = newest_first || !is_truncated;
    let status = match &*kind {
        "ExecutionSucceeded" => Some(Status::Completed),
        _ if !is_current => None,
        "ExecutionFailed" | "ExecutionTimedOut" => Some(Status::Failed),
        "ExecutionAborted" => Some(Status::Canceled),
        _ => Some(Status::Working),
    };
    let report = Report {
        generation: redrives.or((has_start && !is_truncated).then_some(0)),
        ..Report::of(&work_arn(subject)?, status, status.and(Some(&kind)))
    };
    Some(Reading {
        answers: Vec::from_iter(success.and_then(|it| answer_in(it.get("output")?))),
        ..report.into()
    })
}

/// The API gives an output as text, which some tools have already parsed.
fn answer_in(output: Json) -> Option<Answer> {
    run::answer_in(output).or_else(|| run::answer_in_text(&output.str()?))
}
