//! One call of an effect: save the intent, attempt it within its lease, and report what came of it.

use serde::{Deserialize, Serialize};

use super::{Effect, Handled, Handler, Reply, Role, Stage, WorkId, config, ledgers, onward, undo};
use crate::canonical::canonical;
use crate::clock::Millis;
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::StoredEffect;
use crate::engine::{Action, Answer, Cause, Level, buyer};
use crate::error::{Error, Kind, Result};
use crate::json::Json;
use crate::ledger::{self, Attempt, EffectKey, Intent, Report, Timeliness};
use crate::limits;

/// What an attempt consists of.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Deed {
    /// Calling the user's handler with these arguments.
    Apply(String),
    /// Opening a chain's child.
    Delegate(Box<buyer::Delegate>),
}

/// An attempt whose intent has been saved.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Begun {
    attempting: Attempting,
    deed: Deed,
    lease: Millis,
    begun_at: Millis,
}

/// An attempt that is in flight.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attempting {
    work: WorkId,
    kind: String,
    key: EffectKey,
    /// Absent if the effect has committed before.
    attempt: Option<Attempt>,
}

/// What an answer shows of an attempt, and what its caller is told.
pub(super) enum Outcome {
    /// `result` is what is stored.
    Committed {
        result: String,
        then: Then,
    },
    Refused(Then),
    /// It stays in doubt until its lease ends.
    Unknown(Then),
}

pub(super) fn start(cx: &mut Context, mut effect: Effect) -> Flow {
    if config(cx)?.is_chain(&effect.kind) {
        let why = format!("the kind {:?} is that of the ledger's chain", effect.kind);
        return Err(Error::invalid(why).into());
    }
    effect.arguments = storable(cx, "the effect's value", &effect.arguments)?.to_owned();
    let deed = Deed::Apply(effect.arguments.clone());
    begin(cx, effect, deed)
}

pub(super) fn begin(cx: &mut Context, effect: Effect, deed: Deed) -> Flow {
    let Effect { work, kind, .. } = &effect;
    let key = EffectKey::derive(&work.delegator, &work.id, kind, effect.name.as_deref());
    let stored = cx.store.get::<StoredEffect>(&work.effect_row_key(key));
    let mut loaded = ledgers::load(cx, work)?;
    let stored = stored?;

    // The ledger compares a digest of the first call's text, which another language or an older
    // release may have spelled differently. A chain's gate compares its children itself.
    let is_same = |first: &&str| match deed {
        Deed::Apply(_) => is_same_json(first, &effect.arguments),
        Deed::Delegate(_) => true,
    };
    let first = stored.as_ref().map(|it| it.arguments.as_str());
    let begun = loaded.transition.begin(&Intent {
        kind,
        name: effect.name.as_deref(),
        arguments: first.filter(is_same).unwrap_or(&effect.arguments),
        lease: effect.lease,
        idempotent: effect.idempotent,
        verifiable: effect.verifiable,
    })?;
    let attempt = match (begun, &deed) {
        (ledger::Begun::Attempt(attempt), _) => Some(attempt),
        (ledger::Begun::Replay(_), Deed::Delegate(_)) => None,
        (ledger::Begun::Replay(_), Deed::Apply(_)) => {
            let stored = ledgers::stored_effect(cx, work, key)?.result;
            let result = stored.unwrap_or_else(|| "null".to_owned());
            return Ok(Then::reply(Reply::Result { result }));
        }
    };
    loaded.save(cx)?;
    if stored.is_none() {
        cx.store.insert(StoredEffect {
            delegator: work.delegator.clone(),
            id: work.id.clone(),
            effect_key: key.to_string(),
            kind: kind.clone(),
            arguments: effect.arguments,
            result: None,
        });
    }
    // Another step, because the commit takes time out of the lease.
    Ok(Then::next(Stage::Begun(Begun {
        attempting: Attempting {
            work: effect.work,
            kind: effect.kind,
            key,
            attempt,
        },
        deed,
        lease: effect.lease,
        begun_at: cx.now,
    })))
}

impl Begun {
    pub(super) fn attempt(self, cx: &mut Context) -> Flow {
        let attempting = self.attempting;
        let timeout = (self.lease).saturating_sub(cx.now.saturating_sub(self.begun_at));
        if timeout == 0 {
            let why = Error::invalid("its lease ended while its intent was being saved");
            return attempting.report(cx, undo::not_started(&why));
        }
        let (kind, key) = (attempting.kind.clone(), attempting.key.to_string());
        let id = &attempting.work.id;
        cx.trace("effect", &[("id", id), ("kind", &kind), ("key", &key)]);
        let action = match self.deed {
            Deed::Delegate(child) => onward::open(attempting.key, child),
            Deed::Apply(arguments) => Action::Handler(Handler {
                role: Role::Apply,
                kind,
                key,
                arguments,
                result: None,
                timeout,
            }),
        };
        Ok(Then::act(action, Stage::Attempting(attempting)))
    }
}

impl Attempting {
    pub(super) fn report(self, cx: &mut Context, answer: Answer) -> Flow {
        let (attempt, result, then) = match (self.attempt, self.outcome(cx, answer)) {
            (Some(attempt), Outcome::Committed { result, then }) => (attempt, Some(result), then),
            (Some(attempt), Outcome::Refused(then)) => (attempt, None, then),
            (None, Outcome::Committed { then, .. } | Outcome::Refused(then))
            | (_, Outcome::Unknown(then)) => return Ok(then),
        };
        // A commit that went unreported could land behind its undo, and nobody would know.
        cx.outlast_store_failure();
        let stored = ledgers::stored_effect(cx, &self.work, self.key);
        let mut loaded = ledgers::load(cx, &self.work)?;
        let stored = stored?;
        let Some(result) = result else {
            loaded.transition.report(attempt, Report::Refused)?;
            loaded.save(cx)?;
            return Ok(then);
        };

        let timeliness = loaded.transition.report(attempt, Report::Committed)?;
        let ledger = loaded.save(cx)?;
        if stored.result.is_none() {
            let result = Some(result);
            let with_result = StoredEffect {
                result,
                ..stored.clone()
            };
            cx.store.update(&stored, with_result);
        }
        let Self { kind, work, .. } = self;
        if timeliness == Timeliness::Late {
            let id = work.id;
            let line = format!("an effect of {id:?} landed after its undo began; undoing it again");
            cx.log(Level::Error, line);
        }
        if ledger.is_closed_to_work() {
            let why = format!("the delegator has taken this work back, so {kind} will be undone");
            return Ok(Then::Fail(Kind::Fenced(why).into()));
        }
        if timeliness == Timeliness::Late {
            let why = format!("{kind} committed after its lease ended, so it will be undone");
            return Ok(Then::Fail(Error::not_allowed(why)));
        }
        Ok(then)
    }

    fn outcome(&self, cx: &Context, answer: Answer) -> Outcome {
        let kind = &self.kind;
        let refused = |why: &str| {
            let why = format!("{kind} was not applied: {why}");
            Outcome::Refused(Then::Fail(Kind::NotApplied(why).into()))
        };
        let unknown = |why: &str| {
            let why = format!("{kind} failed, and is in doubt until its lease ends: {why}");
            Outcome::Unknown(Then::Fail(Kind::CallbackFailed(why).into()))
        };
        match answer {
            Answer::Handled(Handled::Returned { value }) => committed(cx, value.as_deref()),
            Answer::Handled(Handled::NotApplied {}) => refused("it was refused"),
            Answer::Handled(Handled::Undeclared {}) => refused("this process does not declare it"),
            Answer::Handled(_) => unknown("it ended in a way that is meant for an undo"),
            Answer::Failed {
                cause: Cause::NotStarted,
                why,
            } => refused(&why),
            Answer::Failed { why, .. } => unknown(&why),
            Answer::Returned { body } => onward::opened(&body),
            Answer::Raised(failure) => onward::not_opened(failure, self.attempt.is_none()),
            other => Outcome::Unknown(Then::Fail(other.unexpected())),
        }
    }
}

/// It has committed, even if what it returned cannot be stored.
fn committed(cx: &Context, value: Option<&str>) -> Outcome {
    let value = value.ok_or_else(|| Error::invalid("the effect's result is not JSON"));
    match value.and_then(|value| storable(cx, "the effect's result", value)) {
        Ok(result) => Outcome::Committed {
            result: result.to_owned(),
            then: Then::reply(Reply::Result {
                result: result.to_owned(),
            }),
        },
        Err(error) => Outcome::Committed {
            result: "null".to_owned(),
            then: Then::Fail(error),
        },
    }
}

/// JSON that the store will take. It keeps its spelling, so that a handler gets `40.0` back as a float.
fn storable<'t>(cx: &Context, what: &'static str, text: &'t str) -> Result<&'t str> {
    // The arguments and the result share a row.
    let half_a_row = cx.config.store.largest_value.map(|largest| largest / 2);
    let limit = half_a_row.unwrap_or(usize::MAX).min(limits::MESSAGE);
    Json::parse(what, text, limit).map(Json::text)
}

fn is_same_json(one: &str, other: &str) -> bool {
    let spelled = |text| canonical("the effect's value", text).ok();
    one == other || spelled(one).is_some_and(|one| Some(one) == spelled(other))
}
