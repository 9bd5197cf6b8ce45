//! What an inbound A2A or MCP request is, whose it is, and whether it is refused.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

use super::wait::Purpose;
use super::{
    Inbound, LedgerConfig, Refusal, Reply, Request, TaskState, Tool, WorkId, config, ledgers, work,
};
use crate::engine::Level;
use crate::engine::context::{Context, Flow, Stop, Then};
use crate::error::{Error, Kind, Result};
use crate::extension::URI;
use crate::json::{self, Json};
use crate::ledger::{Fencing, Ledger, Message, Phase};
use crate::{id, limits};

/// Whom a stranger speaks for under `trust_message`, if its message names nobody.
const ANONYMOUS: &str = "anonymous";
/// A delegator refers to one task. Each costs a read.
const REFERENCES_CHECKED: usize = 8;

/// Why a request goes no further.
enum Halt {
    /// The caller's own doing, of which it is told.
    Refuse(Refusal, String),
    /// A wait for rows, or a fault of the supplier's.
    Stop(Stop),
}

type Decided<T = Then> = Result<T, Halt>;

impl<T: Into<Stop>> From<T> for Halt {
    fn from(stop: T) -> Self {
        Self::Stop(stop.into())
    }
}

impl LedgerConfig {
    /// The delegator that a caller speaks for. `claimed` is the one that its request names.
    pub(super) fn identify(&self, caller: Option<&str>, claimed: Option<&str>) -> Result<String> {
        match caller.filter(|name| !name.is_empty()) {
            Some(name) => Ok(name.to_owned()),
            None if self.trust_message => Ok(claimed.unwrap_or(ANONYMOUS).to_owned()),
            None => Err(Error::not_allowed(
                "the supplier does not know which delegator this caller speaks for: authenticate, \
                 or have the supplier set delegator_of or trust_message on its ledger",
            )),
        }
    }
}

pub(super) fn receive(cx: &mut Context, caller: Option<&str>, request: Request) -> Flow {
    let decided = match request {
        Request::Message {
            envelope,
            task_id,
            context_id,
            reference_task_ids,
        } => match given(task_id) {
            Some(task_id) => reply_to_task(cx, caller, &task_id, present(envelope)),
            None => {
                let context_id = given(context_id);
                let purpose = Purpose::Message { context_id };
                message(cx, caller, present(envelope), &reference_task_ids, purpose)
            }
        },
        Request::ToolCall { envelope, tool } => tool_call(cx, caller, present(envelope), tool),
        Request::Update { task_id } => known_task(cx, caller, &task_id).map(|_| pass()),
        Request::Cancel { task_id } => cancel(cx, caller, &task_id),
        Request::Read { task_id, state } => read(cx, &task_id, state),
    };
    match decided {
        Ok(then) => Ok(then),
        Err(Halt::Stop(stop)) => Err(stop),
        Err(Halt::Refuse(kind, message)) => {
            if kind == Refusal::Forbidden {
                let line = format!("a caller was turned away: {message}");
                cx.log(Level::Warning, line);
            }
            Ok(tell(Inbound::Refuse { kind, message }))
        }
    }
}

/// A message that names no task: new work, a repeat of it, or a request to compensate.
fn message(
    cx: &mut Context,
    caller: Option<&str>,
    envelope: Option<String>,
    references: &[String],
    purpose: Purpose,
) -> Decided {
    let delegator = sender(cx, caller, envelope.as_deref())?;
    let message = check(&delegator, envelope.as_deref())?;
    if !message.asks_to_compensate() {
        return take_work(cx, delegator, envelope);
    }
    // A buyer that replays `open` with no id makes a new delegation for an old task. A receipt for
    // the new one would say that nothing happened, while the task's effects stand.
    let owners: Vec<_> = (references.iter().take(REFERENCES_CHECKED))
        .map(|task_id| ledgers::owner_of(cx, task_id))
        .collect();
    let id = message.id()?;
    for owner in owners {
        if let Some(other) = owner?.filter(|it| it.delegator == delegator && it.id != id) {
            return Err(invalid(&format!(
                "the task that it refers to belongs to the delegation {:?}, and not to {id:?}",
                other.id
            )));
        }
    }
    Ok(work::fence_and_answer(cx, &delegator, &message, purpose)?)
}

/// A message that names a task belongs to that task's work, whatever its envelope says.
fn reply_to_task(
    cx: &mut Context,
    caller: Option<&str>,
    task_id: &str,
    envelope: Option<String>,
) -> Decided {
    let work = known_task(cx, caller, task_id)?;
    if check(&work.delegator, envelope.as_deref())?.asks_to_compensate() {
        return Err(invalid(
            "compensation names its task in referenceTaskIds, not in taskId",
        ));
    }
    Ok(tell(Inbound::Work {
        delegator: work.delegator,
        envelope: None,
        call_id: None,
        arrived_at: cx.now,
    }))
}

fn tool_call(
    cx: &mut Context,
    caller: Option<&str>,
    envelope: Option<String>,
    tool: Tool,
) -> Decided {
    if tool == Tool::Unguarded {
        return match envelope {
            None => Ok(pass()),
            // Whatever it did, the receipt would say that nothing had happened.
            Some(_) => Err(invalid(
                "this tool keeps no ledger, so it cannot take delegated work",
            )),
        };
    }
    let delegator = sender(cx, caller, envelope.as_deref())?;
    let message = check(&delegator, envelope.as_deref())?;
    match (tool == Tool::Compensation, message.asks_to_compensate()) {
        (false, false) => take_work(cx, delegator, envelope),
        (false, true) => Err(invalid("the call asks for compensation, not work")),
        (true, false) => Err(invalid(
            "the call does not ask for compensation in the holdback/compensation of its _meta",
        )),
        (true, true) => {
            let purpose = Purpose::ToolResult;
            Ok(work::fence_and_answer(cx, &delegator, &message, purpose)?)
        }
    }
}

fn take_work(cx: &Context, delegator: String, envelope: Option<String>) -> Decided {
    // Work with an envelope needs none, and its receipt must name no task if the call made none.
    let call_id = envelope.is_none().then(id::mint).transpose()?;
    Ok(tell(Inbound::Work {
        delegator,
        envelope,
        call_id: call_id.map(|id| format!("call-{id}")),
        arrived_at: cx.now,
    }))
}

fn cancel(cx: &mut Context, caller: Option<&str>, task_id: &str) -> Decided {
    let Some(work) = own_task(cx, caller, task_id)? else {
        return Ok(pass());
    };
    match work::fence(cx, &work)? {
        Fencing::Fenced => Ok(tell(Inbound::Fenced { work })),
        Fencing::TooLate => Err(Halt::Refuse(
            Refusal::NotCancelable,
            "The task has completed. Only a request to compensate undoes it.".to_owned(),
        )),
    }
}

/// A buyer that polls a task which has ended badly then has its receipt with no further request.
fn read(cx: &mut Context, task_id: &str, state: TaskState) -> Decided {
    if state.ends_unpaid()
        && let Some(work) = ledgers::owner_of(cx, task_id)?
    {
        return Ok(tell(answer(ledgers::load(cx, &work)?.ledger())));
    }
    Ok(pass())
}

/// Whom the sender of new work, or of a request to compensate, speaks for.
fn sender(cx: &Context, caller: Option<&str>, envelope: Option<&str>) -> Decided<String> {
    let envelope = envelope.and_then(|text| Json::parse("it", text, limits::TOKEN).ok());
    let claimed = envelope.and_then(|envelope| envelope.get("delegator")?.str());
    let delegator = config(cx)?.identify(caller, claimed.as_deref());
    delegator.map_err(refusal)
}

fn check<'a>(delegator: &'a str, envelope: Option<&str>) -> Decided<Message<'a>> {
    Message::read(delegator, envelope, None).map_err(refusal)
}

/// The work that owns a task, if any does. Another delegator's task reads as one that does not exist.
fn own_task(cx: &mut Context, caller: Option<&str>, task_id: &str) -> Decided<Option<WorkId>> {
    let config = config(cx)?;
    // Before the read, so that a stranger costs the store nothing.
    config.identify(caller, None).map_err(refusal)?;
    let Some(work) = ledgers::owner_of(cx, task_id)? else {
        return Ok(None);
    };
    match config.identify(caller, Some(&work.delegator))? == work.delegator {
        true => Ok(Some(work)),
        false => Err(task_not_found()),
    }
}

/// After a purge or a restore, a task may outlive its ledger. A fresh one would have no fence, and
/// would order again.
fn known_task(cx: &mut Context, caller: Option<&str>, task_id: &str) -> Decided<WorkId> {
    own_task(cx, caller, task_id)?.ok_or_else(task_not_found)
}

pub(super) fn answer(ledger: &Ledger) -> Inbound {
    match ledger.answer() {
        Some(answer) => Inbound::Answer {
            answer,
            message: None,
        },
        None => Inbound::Pass {},
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AnswerMessage<'a> {
    message_id: String,
    context_id: String,
    role: &'static str,
    parts: [TextPart; 1],
    extensions: [&'static str; 1],
    metadata: BTreeMap<&'static str, &'a RawValue>,
}

#[derive(Serialize)]
struct TextPart {
    text: &'static str,
}

pub(super) fn answer_in_message(ledger: &Ledger, context_id: Option<String>) -> Result<Inbound> {
    let answer = ledger.answer().unwrap_or_default();
    let value = serde_json::from_str(&answer).map_err(|_| Error::corrupt("it lost its fence"))?;
    let text = match ledger.phase() {
        Phase::Receipted => "The receipt is attached.",
        _ => "The undo is under way.",
    };
    let message = Some(json::write(&AnswerMessage {
        message_id: id::mint()?,
        context_id: context_id.map_or_else(id::mint, Ok)?,
        role: "ROLE_AGENT",
        parts: [TextPart { text }],
        extensions: [URI],
        metadata: BTreeMap::from([(URI, value)]),
    }));
    Ok(Inbound::Answer { answer, message })
}

/// Protocol Buffers give an absent id as an empty one.
fn given(id: Option<String>) -> Option<String> {
    id.filter(|id| !id.is_empty())
}

fn present(envelope: Option<String>) -> Option<String> {
    envelope.filter(|text| text.trim() != "null")
}

fn tell(inbound: Inbound) -> Then {
    Then::reply(Reply::Inbound(inbound))
}

fn pass() -> Then {
    tell(Inbound::Pass {})
}

fn refusal(error: Error) -> Halt {
    match error.kind() {
        Kind::NotAllowed(_) => Halt::Refuse(Refusal::Forbidden, error.to_string()),
        _ => invalid(&error.to_string()),
    }
}

fn invalid(message: &str) -> Halt {
    Halt::Refuse(Refusal::Invalid, message.to_owned())
}

fn task_not_found() -> Halt {
    Halt::Refuse(Refusal::TaskNotFound, "Task not found".to_owned())
}
