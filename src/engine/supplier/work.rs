//! The card's entry, and taking work and taking it back, on any control plane.

use super::ledgers;
use super::wait::{Answering, Purpose};
use super::{Admission, MissingTask, Reply, Stage, TaskState, Work, WorkId, config};
use crate::clock::{Millis, SECOND};
use crate::engine::context::{Context, Flow, Then};
use crate::error::Error;
use crate::evidence::KeySet;
use crate::json;
use crate::ledger::{Entry, Fencing, Ledger, Message, Phase, Scopes};

/// How long the first send may take from its admission to the saving of its task.
const FIRST_TASK: Millis = 2 * SECOND;

pub(super) fn advertise(cx: &mut Context, scopes: Option<&Scopes>) -> Flow {
    let config = config(cx)?;
    let retired = (config.retired_keys.as_deref()).map(|it| KeySet::parse("the retired keys", it));
    let keys = KeySet::from(config.signing_key()?).with(retired.transpose()?)?;
    let store = ledgers::identity(cx)?;
    let entry = json::write(&Entry::new(&store, &config.issuer, &keys, scopes)?);
    Ok(Then::reply(Reply::Entry { entry }))
}

pub(super) fn admit(
    cx: &mut Context,
    delegator: &str,
    envelope: Option<&str>,
    task_id: Option<&str>,
) -> Flow {
    let message = Message::read(delegator, envelope, task_id)?;
    if message.asks_to_compensate() {
        return Err(Error::invalid("the message asks for compensation, not work").into());
    }
    let owner = task_id.map(|task_id| ledgers::owner_of(cx, task_id));
    let by_message = ledgers::load_for(cx, delegator, &message);
    let mut loaded = match owner.transpose()?.flatten() {
        None => by_message?,
        Some(owner) if owner.delegator != delegator => {
            return Err(Error::not_allowed("the task belongs to another delegator").into());
        }
        Some(owner) if owner.id == message.id()? => by_message?,
        Some(owner) if envelope.is_none() => ledgers::load(cx, &owner)?,
        Some(_) => return Err(Error::not_allowed("the task belongs to other work").into()),
    };
    let admission = loaded.transition.admit(&message)?;
    let ledger = loaded.save(cx)?;
    // A receipt on the rejected task closes the buyer's hold in one round trip.
    if admission == Admission::Reject && ledger.phase() == Phase::Undoing {
        let answering = Answering::new(cx, WorkId::of(&ledger), None, Purpose::Rejection)?;
        return Ok(Then::next(Stage::Answering(answering)));
    }
    Ok(Then::reply(Reply::Work(Work::of(&ledger, admission))))
}

pub(super) fn compensate(cx: &mut Context, delegator: &str, envelope: &str) -> Flow {
    let message = Message::read(delegator, Some(envelope), None)?;
    if !message.asks_to_compensate() {
        return Err(Error::invalid("the message is work to be done").into());
    }
    fence_and_answer(cx, delegator, &message, Purpose::Answer)
}

/// Takes a request to compensate, and waits a little for its receipt.
pub(super) fn fence_and_answer(
    cx: &mut Context,
    delegator: &str,
    message: &Message,
    purpose: Purpose,
) -> Flow {
    let mut loaded = ledgers::load_for(cx, delegator, message)?;
    loaded.transition.fence(message);
    let work = WorkId::of(&loaded.save(cx)?);
    let answering = Answering::new(cx, work, None, purpose)?;
    Ok(Then::next(Stage::Answering(answering)))
}

pub(super) fn cancel(cx: &mut Context, work: &WorkId) -> Flow {
    let fenced = fence(cx, work)? == Fencing::Fenced;
    Ok(Then::reply(Reply::Fenced { fenced }))
}

pub(super) fn fence(cx: &mut Context, work: &WorkId) -> Flow<Fencing> {
    let mut loaded = ledgers::load(cx, work)?;
    let fencing = loaded.transition.cancel();
    loaded.save(cx)?;
    Ok(fencing)
}

impl Work {
    pub(super) fn of(ledger: &Ledger, decision: Admission) -> Self {
        let if_missing = MissingTask {
            wait: FIRST_TASK,
            // Never `completed`, even if the work has: the buyer would pay for a result that is lost.
            // With the task's id, it finds that out, and can take the work back.
            state: match ledger.fenced_at {
                Some(_) if !ledger.is_completed() => TaskState::Canceled,
                _ => TaskState::Submitted,
            },
        };
        Self {
            work: WorkId::of(ledger),
            decision,
            task_id: ledger.task.clone(),
            fenced: ledger.is_closed_to_work(),
            answer: ledger.answer(),
            text: (decision == Admission::Reject).then_some(
                "The delegator has taken this work back, or addressed it to another ledger.",
            ),
            if_missing: (decision == Admission::Repeat).then_some(if_missing),
        }
    }
}
