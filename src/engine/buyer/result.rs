//! What the work came to, and answering a task that asks for input.

use serde::{Deserialize, Serialize};

use super::call::Errand;
use super::delegation::{self, Advancing, Loaded};
use super::exchange::Exchange;
use super::raise::Raise;
use super::transport::Heard;
use super::{Reply, recipe, settle, stream, wait};
use crate::clock::Millis;
use crate::engine::Answer;
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::error::{Error, Kind, Result};
use crate::gate::Gate;
use crate::json::Json;
use crate::protocol::{Call, Protocol, Purpose, Status, StoredResult, mcp};
use crate::wit::gate::TaskState;
use crate::{limits, money};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stage {
    id: String,
    until: Option<Millis>,
    /// The question that was last answered.
    answered: Option<String>,
}

pub(super) fn start(
    cx: &mut Context,
    id: String,
    timeout: Option<Millis>,
    answered: Option<String>,
) -> Flow {
    let until = wait::end_of(cx, timeout)?;
    resume(
        cx,
        Stage {
            id,
            until,
            answered,
        },
        Answer::Done {},
    )
}

pub(super) fn resume(cx: &mut Context, stage: Stage, _: Answer) -> Flow {
    let look = wait::look(cx, &stage.id)?;
    let gate = &look.gate;
    let state = TaskState::from(gate.task.phase);
    let has_stopped = match gate.undo {
        // The caller is about to look at what was spent.
        _ if gate.awaits_price() && is_read_here(cx, gate)? => false,
        _ if gate.task.phase.has_ended() || gate.settlement.is_some() => true,
        // With no task to watch, nothing more will be learned of the work.
        Some(_) => gate.task.id.is_none(),
        None => state == TaskState::Interrupted,
    };
    if has_stopped {
        // The result is read after the state that tells of it, and never before.
        let stored = delegation::result(cx, &stage.id)?;
        let result = stored.as_deref().and_then(|it| read(gate, it));
        let is_answered = state == TaskState::Interrupted
            && gate.settlement.is_none()
            && stage.answered.is_some()
            && stage.answered == result.as_ref().and_then(|it| it.question.clone());
        if !is_answered {
            return match is_whole(gate, result.as_ref()) {
                true => Ok(reply(gate, result)),
                false => {
                    Exchange::new(gate, Errand::Fetch { for_caller: true }).find_credentials(cx)
                }
            };
        }
    }
    if stage.until.is_some_and(|until| cx.now >= until) {
        let state = delegation::name_of(state);
        let why = format!("the task of delegation {} is still {state}", stage.id);
        return Ok(Then::Fail(Kind::TimedOut(why).into()));
    }
    Ok(Then::act(
        look.sleep(stage.until),
        super::Stage::Result(stage),
    ))
}

fn is_read_here(cx: &mut Context, gate: &Gate) -> Flow<bool> {
    let has_reader = (gate.reader.as_ref()).is_some_and(|it| recipe::reader(cx, &it.name).is_ok());
    Ok(has_reader && delegation::is_served(cx, gate)?)
}

/// Saves the whole result that was read from the peer, and gives it to the caller if there is one.
pub(super) fn take_fetched(
    cx: &mut Context,
    loaded: &Loaded,
    heard: &Heard,
    for_caller: bool,
) -> Flow {
    let gate = &loaded.gate;
    let id = &gate.terms.id;
    let stored = delegation::result(cx, id)?;
    let fetched = match heard.json().filter(|_| heard.is_success()) {
        Some(response) if gate.peer.protocol == Protocol::McpCore => {
            let whole = mcp::tool_result(response, stored.as_deref().and_then(parse));
            whole.inspect(|it| delegation::keep_result(cx, id, it.clone()))
        }
        Some(response) => {
            let reading = heard.read(Call::Poll, &gate.subject());
            let reading =
                reading.filter(|it| it.task.as_ref().map(|it| &it.id) == gate.task.id.as_ref());
            let news = [response.text().to_owned()];
            let whole = reading.and_then(|it| it.result);
            if whole.is_some() {
                attempt(delegation::apply_to(
                    cx,
                    loaded,
                    Advancing::IfServed,
                    &|it| {
                        stream::observe_all(it, &news);
                        Ok(())
                    },
                ))??;
            }
            whole
        }
        None => None,
    };
    // A task that failed in the protocol has an error in place of a result.
    let state = TaskState::from(gate.task.phase);
    let has_none = gate.peer.protocol.is_mcp() && state == TaskState::Failed && heard.is_success();
    if !for_caller {
        return Ok(Then::done());
    }
    if fetched.is_none() && !has_none {
        let (state, why) = (delegation::name_of(state), heard.describe());
        return Err(Error::from(Kind::Unreachable(format!(
            "the {state} task cannot be read: {why}"
        )))
        .into());
    }
    let gate = loaded.at(cx.now)?;
    Ok(reply(
        &gate,
        fetched.or(stored).and_then(|it| read(&gate, &it)),
    ))
}

/// The raise and the answer are saved together, or neither is.
pub(super) fn answer(cx: &mut Context, id: &str, message: &str, hold: Option<&str>) -> Flow {
    let (loaded, stored) = (delegation::load(cx, id), delegation::result(cx, id));
    let (loaded, stored) = (loaded?, stored?);
    let hold = hold.map(|it| settle::amount_in(&loaded, it)).transpose()?;
    // A quote may well come in under the hold.
    let raise = hold.filter(|it| *it > loaded.gate.terms.amount);
    let raise = raise
        .map(|total| Raise::to(cx, &loaded, total))
        .transpose()?;
    let must_wait = raise.as_ref().is_some_and(Raise::needs_approval);
    let saved = delegation::apply_to(cx, &loaded, Advancing::IfServed, &|it| {
        raise.iter().try_for_each(|raise| raise.apply(it))?;
        match must_wait {
            // Nobody is asked to approve an answer that could not be given.
            true => it.clone().answer(),
            false => it.answer(),
        }
    })?;
    let gate = &saved.gate;
    if must_wait {
        let why = format!(
            "the raise to {} awaits approval, so the answer was not sent: give it again once that has come",
            money::describe(hold.unwrap_or_default(), &gate.terms.currency)
        );
        gate.peer.protocol.store(message, Purpose::Answer)?;
        return Ok(Then::Fail(Kind::ApprovalRequired(why).into()));
    }
    let errand = Errand::Answer {
        request: gate.peer.protocol.store(message, Purpose::Answer)?.text,
        ticket: (saved.own).ok_or_else(|| Error::not_allowed("the task cannot be answered now"))?,
        sending: None,
        question: stored.and_then(|it| read(gate, &it)?.question),
    };
    Exchange::new(gate, errand).find_credentials(cx)
}

/// What the caller of `answer` is told.
pub(super) fn answer_outcome(
    gate: &Gate,
    heard: &Heard,
    question: Option<String>,
) -> Result<Reply> {
    let reading = heard.read(Call::Answer, &gate.subject());
    if heard.is_success() && reading.is_some_and(|it| it.rpc_error.is_none() && it.fault.is_none())
    {
        let (view, answered) = (gate.view(), question);
        return Ok(Reply::Answered { view, answered });
    }
    let why = format!(
        "the supplier was not heard to take the answer ({})",
        heard.describe()
    );
    Err(Kind::Unreachable(why).into())
}

/// The context that a follow-up goes in. An answer that made no task has one too.
pub(super) fn context_of(cx: &mut Context, gate: &Gate) -> Flow<Option<String>> {
    if gate.task.id.is_some() || !gate.peer.protocol.is_a2a() {
        return Ok(gate.peer.context.clone());
    }
    let result = delegation::result(cx, &gate.terms.id)?.and_then(|it| read(gate, &it));
    let message = result
        .as_ref()
        .and_then(|it| Json::from(&*it.value).get("message"));
    let context = message.and_then(|it| it.get("contextId")?.str());
    Ok(context.map(String::from).or(gate.peer.context.clone()))
}

pub(super) fn is_stored_whole(cx: &mut Context, gate: &Gate) -> Flow<bool> {
    let stored = delegation::result(cx, &gate.terms.id)?;
    Ok(is_whole(
        gate,
        stored.and_then(|it| read(gate, &it)).as_ref(),
    ))
}

/// Whether the stored result is all that there is of the task as it now stands.
pub(super) fn is_whole(gate: &Gate, result: Option<&StoredResult>) -> bool {
    let (protocol, shows) = (gate.peer.protocol, result.and_then(|it| it.shows));
    match TaskState::from(gate.task.phase) {
        _ if gate.task.id.is_none() => true,
        TaskState::Completed | TaskState::Failed if protocol.is_mcp() => {
            matches!(shows, Some(Status::Completed | Status::Failed))
        }
        TaskState::Completed => shows == Some(Status::Completed),
        TaskState::Failed => shows == Some(Status::Failed),
        TaskState::Interrupted => {
            protocol == Protocol::McpCore || shows == Some(Status::Interrupted)
        }
        TaskState::Canceled => protocol.is_mcp() || shows == Some(Status::Canceled),
        TaskState::Rejected => protocol.is_mcp() || shows == Some(Status::Rejected),
        TaskState::Unsent | TaskState::InDoubt | TaskState::Working | TaskState::Gone => true,
    }
}

fn reply(gate: &Gate, result: Option<StoredResult>) -> Then {
    let (view, result) = (gate.view(), result.map(StoredResult::into_text));
    Then::reply(Reply::Result { view, result })
}

pub(super) fn read(gate: &Gate, stored: &str) -> Option<StoredResult> {
    (gate.peer.protocol.plane()).read_result(&gate.subject(), parse(stored)?)
}

/// A result is a whole message, in a wrapper of ours.
fn parse(stored: &str) -> Option<Json<'_>> {
    Json::parse("the result", stored, limits::INPUT).ok()
}
