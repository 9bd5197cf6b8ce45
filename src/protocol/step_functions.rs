//! AWS Step Functions, for Standard workflows: the API's own JSON, boto3's, and EventBridge's.
//!
//! Only success is final. Any other ended execution can be redriven under the same ARN, and a
//! description may be out of date, so each report says which redrive it is about.

use serde_json::json;

use super::edit::{raw, wrap};
use super::route::COMPENSATION;
use super::run::{self, Invocation, Owner, WorkflowService};
use super::{
    Call, ControlPlane, Fault, Peer, Purpose, Reading, Report, Request, Status, StoredRequest,
    StoredResult, Subject, TurnedAway, http,
};
use crate::canonical::canonical;
use crate::error::{Error, Result};
use crate::extension::{Answer, Envelope};
use crate::json::Json;
use crate::limits;

/// An execution's name has 80 characters at most, and a compensation's adds `-undo-<attempt>`.
const ID_BYTES: usize = 64;
const NOT_IN_A_NAME: &str = "<>{}[]?*\"#%\\^|~`$&,;:/";
const MACHINE: &str = ":stateMachine:";
const EXECUTION: &str = ":execution:";
const START: &str = "StartExecution";
const ID_TAKEN: &str = "ExecutionAlreadyExists";
/// AWS takes 256 KiB of input. The rest is for the envelope and the signature.
const INPUT_BYTES: usize = 252 << 10;
const SIGNATURE_BYTES: usize = 8;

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

    fn store(&self, message: Json, _: Purpose) -> Result<StoredRequest> {
        run::check_input(message)?;
        let text = canonical("the message", wrap("input", &message).get())?;
        limits::bytes("an execution's input", &text, INPUT_BYTES)?;
        Ok(text.into())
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

    fn read_result(&self, _: &Subject, description: Json) -> Option<StoredResult> {
        Some(StoredResult {
            shows: read_execution(description)?.task?.status,
            ..StoredResult::of(raw(&description))
        })
    }
}

impl WorkflowService for StepFunctions {
    fn invocation(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        attempt: u32,
    ) -> Invocation {
        let describe = |arn| Invocation::new("DescribeExecution", json!({ "executionArn": arn }));
        let start = |machine: Option<&str>, name: &str| Invocation {
            input: run::input(None, envelope),
            ..Invocation::new(START, json!({ "stateMachineArn": machine, "name": name }))
        };
        match call {
            Call::Send => start(subject.peer.route.get("state_machine"), subject.delegation),
            Call::Answer | Call::Find | Call::Poll => describe(work_arn(subject)),
            Call::Cancel => Invocation::new(
                "StopExecution",
                json!({ "executionArn": work_arn(subject), "cause": "The delegator took it back." }),
            ),
            Call::Compensate => {
                let name = run::undo_name(subject, attempt);
                let machine = compensation_machine(subject);
                let its_end = Invocation {
                    repeat_while: Some(json!({ "status": "RUNNING" })),
                    ..describe(machine.as_deref().and_then(|it| execution_arn(it, &name)))
                };
                Invocation {
                    then: Some(Box::new(its_end)),
                    ..start(machine.as_deref(), &name)
                }
            }
        }
    }

    /// The input goes as text, since a repeated start is the same start only if that text is equal.
    fn start(
        &self,
        subject: &Subject,
        envelope: Option<&Envelope>,
        stored: Json,
    ) -> Result<Invocation> {
        let input = run::input(stored.get("input"), envelope).unwrap_or_default();
        let input = canonical("the input", input.get())?;
        let params = json!({
            "stateMachineArn": subject.peer.route.get("state_machine"),
            "name": subject.delegation,
            "input": input.replacen('{', &signature(subject), 1),
        });
        Ok(Invocation::new(START, params))
    }

    fn is_id_taken(&self, error: Json) -> bool {
        error_name(error).as_deref() == Some(ID_TAKEN)
    }

    /// A name is not used again for 90 days, so an execution that was ours stays ours.
    fn owner(&self, subject: &Subject, response: Json) -> Option<Owner> {
        if subject.task.is_some() {
            return Some(Owner::Ours);
        }
        let input = response.get("input")?.str()?;
        let parsed = Json::parse("the input", &input, limits::MESSAGE).ok();
        let envelope = parsed.and_then(|it| it.get(run::MEMBER));
        let delegator = envelope.and_then(|it| it.get("delegator")?.str());
        Some(match delegator {
            _ if input.starts_with(&signature(subject)) => Owner::Ours,
            Some(delegator) if delegator == subject.delegator => Owner::Ours,
            None if !input.starts_with("{ ") && !input.starts_with("{\t") => Owner::Unmarked,
            _ => Owner::Other,
        })
    }

    fn result_call(&self, _: &Subject, _: Json) -> Option<Invocation> {
        None
    }
}

/// An input's opening brace, and then the owner's mark in spaces and tabs.
///
/// A start with the name and the input of a running execution is answered with that execution,
/// whoever made it. So the input must say whose it is, and this is where no workflow sees it.
fn signature(subject: &Subject) -> String {
    let bits = |byte: u8| (0..8).map(move |bit| if byte >> bit & 1 == 0 { ' ' } else { '\t' });
    let mark = subject.mark().into_iter().take(SIGNATURE_BYTES);
    std::iter::once('{').chain(mark.flat_map(bits)).collect()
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

fn error_name(body: Json) -> Option<String> {
    let [kind, boto] = body.members(["__type", "Error"]);
    let kind = kind.or_else(|| boto?.get("Code"))?.str()?;
    kind.rsplit('#').next()?.split(':').next().map(String::from)
}

/// AWS answers these with a 400, from in front of the service.
fn turned_away(name: &str) -> Option<TurnedAway> {
    match name.trim_end_matches("Exception") {
        "Throttling"
        | "Throttled"
        | "RequestThrottled"
        | "TooManyRequests"
        | "RequestLimitExceeded"
        | "ExecutionLimitExceeded"
        | "KmsThrottling" => Some(TurnedAway::Throttled),
        "AccessDenied"
        | "KmsAccessDenied"
        | "NotAuthorized"
        | "UnrecognizedClient"
        | "InvalidClientTokenId"
        | "InvalidSignature"
        | "IncompleteSignature"
        | "ExpiredToken"
        | "MissingAuthenticationToken"
        | "RequestExpired" => Some(TurnedAway::Denied),
        _ => None,
    }
}

fn read_error(call: Call, subject: &Subject, body: Json) -> Reading {
    let [boto, message] = body.members(["Error", "message"]);
    match error_name(body).as_deref() {
        Some(ID_TAKEN) if call == Call::Send => {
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
            is_protocol_error: kind.is_some(),
            turned_away: kind.and_then(turned_away),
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
