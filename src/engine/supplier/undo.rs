//! The supplier's part of the worker: which ledgers are due, and the jobs that undo, read back and sign.

use serde::{Deserialize, Serialize};

use super::ledgers::{self, Loaded};
use super::{Handled, Handler, Role, Stage, WorkId, config, onward};
use crate::clock::{MINUTE, Millis};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::tables::{DUE_LEDGERS, LedgerRow};
use crate::engine::store::{Filter, Page, Scan, record};
use crate::engine::worker::{self, Wanted};
use crate::engine::{Action, Answer, Cause, Level};
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::ledger::{Due, EffectKey, Finding, ReversalKind, Ticket};
use crate::{evidence, limits};

/// For an undo, a read-back or a signature. While one hangs, this process does not start its twin.
pub(super) const TIME_LIMIT: Millis = 5 * MINUTE;
/// When to look again at a ledger that cannot be advanced, so that it does not come first for ever.
pub(super) const AFTER_DAMAGE: Millis = MINUTE;
const GROUP_PREFIX: &str = "undo ";

record! {
    DueLedger in LEDGERS {
        delegator: String,
        id: String,
        due_at: Millis,
    }
}

/// Something that a ledger has handed out.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    work: WorkId,
    due: Due,
}

/// One delegator's undos take turns, so that they cannot keep another's waiting.
pub(super) fn group(work: &WorkId) -> String {
    format!("{GROUP_PREFIX}{}", work.delegator)
}

pub(super) fn job_key(work: &WorkId, task: &str) -> String {
    json::write(&[task, &work.delegator, &work.id])
}

pub(in crate::engine) fn due(cx: &mut Context, wanted: Wanted) -> Flow<Page<worker::Due>> {
    let busy = (wanted.busy.iter()).filter_map(|group| group.strip_prefix(GROUP_PREFIX));
    let page = cx.store.scan::<DueLedger>(&Scan {
        index: Some(&DUE_LEDGERS),
        prefix: Vec::new(),
        filters: (busy.map(|delegator| Filter::IsNot("delegator", delegator.into())))
            .chain(wanted.filter)
            .collect(),
        after: wanted.after,
        limit: wanted.limit,
        ..Scan::default()
    })?;
    let rows = page.rows.into_iter().map(|row| {
        let (delegator, id) = (row.delegator, row.id);
        let work = WorkId { delegator, id };
        worker::Due {
            at: row.due_at,
            key: job_key(&work, "advance"),
            group: group(&work),
            stage: Stage::Advance(work).into(),
        }
    });
    Ok(Page {
        rows: rows.collect(),
        next: page.next,
    })
}

/// The job for a ledger that a worker found due. If another worker was first, it saves nothing.
pub(super) fn advance(cx: &mut Context, work: &WorkId) -> Flow {
    let row = cx.store.get::<LedgerRow>(&work.row_key());
    let store = ledgers::identity(cx)?;
    worker::make_room(cx, &group(work));
    let Some(row) = row? else {
        return Ok(Then::done());
    };
    let saved = Loaded::resume(row.clone(), &store, cx.now).and_then(|loaded| loaded.save(cx));
    if let Err(error) = saved {
        cx.log_error(
            &format!("the ledger of work {:?} is damaged", work.id),
            &error,
        );
        let postponed = LedgerRow {
            due_at: Some(cx.now + AFTER_DAMAGE),
            updated_at: cx.now,
            ..row.clone()
        };
        cx.store.update(&row, postponed);
    }
    Ok(Then::done())
}

pub(super) fn start(cx: &mut Context, work: WorkId, due: Due) {
    // An effect's undo and its read-back share a key, so that they never run side by side here.
    let key = match &due {
        Due::Reversal { reversal, .. } => job_key(&work, &reversal.key.to_string()),
        Due::Signature { .. } => job_key(&work, "sign"),
    };
    cx.start_job(key, group(&work), Stage::Performing(Job { work, due }));
}

impl Job {
    pub(super) fn perform(self, cx: &mut Context) -> Flow {
        let action = match &self.due {
            Due::Reversal { reversal, .. } => {
                attempt(reverse(cx, &self.work, reversal.kind, reversal.key))?
            }
            Due::Signature { input } => {
                trace(cx, &self.work, "sign")?;
                let (input, timeout) = (input.clone(), TIME_LIMIT);
                Ok(Action::Sign { input, timeout })
            }
        };
        match action {
            Ok(action) => Ok(Then::act(action, Stage::Performed(self))),
            Err(error) => self.record(cx, not_started(&error)),
        }
    }

    /// If the store fails here, the outcome is lost, and what was handed out comes due again.
    pub(super) fn record(self, cx: &mut Context, answer: Answer) -> Flow {
        let mut loaded = ledgers::load(cx, &self.work)?;
        let transition = &mut loaded.transition;
        match &self.due {
            Due::Reversal { reversal, .. } => {
                let finding = finding(reversal.kind, answer);
                transition.take_finding_or_failure(*reversal, &finding)?;
            }
            Due::Signature { input } => {
                let jws = seal(&config(cx)?.key, input, answer);
                if let Err(error) = jws.and_then(|jws| transition.take_signed(&jws)) {
                    transition.take_failure(Ticket::Sign, &error.to_string());
                }
            }
        }
        finish(cx, loaded)
    }
}

/// Ends a job, and starts the next for its ledger.
pub(super) fn finish(cx: &mut Context, loaded: Loaded) -> Flow {
    let new_error = loaded.new_error().map(str::to_owned);
    let ledger = loaded.save(cx)?;
    if let Some(error) = new_error {
        let message = format!("work {:?} is not undone yet: {error}", ledger.id);
        cx.log(Level::Warning, message);
    }
    worker::make_room(cx, &group(&WorkId::of(&ledger)));
    Ok(Then::done())
}

/// The action that undoes an effect, or reads it back.
pub(super) fn reverse(
    cx: &mut Context,
    work: &WorkId,
    kind: ReversalKind,
    key: EffectKey,
) -> Flow<Action> {
    let effect = ledgers::stored_effect(cx, work, key)?;
    let (role, name) = match kind {
        ReversalKind::Undo => (Role::Undo, "undo"),
        ReversalKind::Verify => (Role::Verify, "verify"),
    };
    trace(cx, work, name)?;
    if config(cx)?.is_chain(&effect.kind) {
        return Ok(onward::undo(key));
    }
    Ok(Action::Handler(Handler {
        role,
        kind: effect.kind,
        key: effect.effect_key,
        arguments: effect.arguments,
        result: effect.result,
        timeout: TIME_LIMIT,
    }))
}

/// Only a handler's plain word for success counts. An undo that ends with `return erp.cancel(id)`
/// may give `false`, or a response that holds an error.
pub(super) fn finding(kind: ReversalKind, answer: Answer) -> Finding {
    let failed = |why: &str| Finding::Failed { why: why.into() };
    let handled = match answer {
        Answer::Handled(handled) => handled,
        Answer::Returned { body } => return onward::finding(&body),
        Answer::Raised(failure) => return failed(&failure.message),
        Answer::Failed { why, .. } => return failed(&why),
        other => return failed(&other.unexpected().to_string()),
    };
    match (kind, handled) {
        (_, Handled::Returned { value }) => {
            let read = |text| Json::parse("it", text, limits::MESSAGE).ok()?.read();
            let flag: Option<Option<bool>> = value.as_deref().and_then(read);
            match (kind, flag) {
                (ReversalKind::Undo, Some(None)) | (_, Some(Some(true))) => {
                    Finding::Done { fee: None }
                }
                (ReversalKind::Undo, Some(Some(false))) => failed("it returned false"),
                (ReversalKind::Undo, None) => {
                    failed("it returned a value; to say that it is done, return nothing")
                }
                (ReversalKind::Verify, Some(Some(false))) => Finding::NotYet,
                (ReversalKind::Verify, _) => failed("it returned neither true nor false"),
            }
        }
        (ReversalKind::Undo, Handled::Fee { amount }) => Finding::Done { fee: Some(amount) },
        (ReversalKind::Undo, Handled::NotYet {}) => Finding::NotYet,
        (ReversalKind::Undo, Handled::Irreversible {}) => Finding::Irreversible { fee: None },
        (_, Handled::Undeclared {}) => failed("this process declares no such handler"),
        _ => failed("it ended in a way that is meant for another handler"),
    }
}

pub(super) fn not_started(error: &Error) -> Answer {
    Answer::Failed {
        cause: Cause::NotStarted,
        why: error.to_string(),
    }
}

fn seal(key: &str, input: &str, answer: Answer) -> Result<String> {
    match answer {
        Answer::Signed { signature } => evidence::seal(input, &signature, key),
        Answer::Failed { why, .. } => Err(Error::invalid(why)),
        other => Err(other.unexpected()),
    }
}

fn trace(cx: &mut Context, work: &WorkId, action: &str) -> Result<()> {
    let issuer = &config(cx)?.issuer;
    let attributes = [("id", &*work.id), ("supplier", issuer), ("action", action)];
    cx.trace("action", &attributes);
    Ok(())
}
