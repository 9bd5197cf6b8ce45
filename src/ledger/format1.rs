//! A ledger as format 1 stored it, where a struct was its fields in order. These copies are frozen.

use serde::Deserialize;

use super::effect::{self, EffectKey, Stage};
use super::{state, statement};
use crate::blob::format1::{Key, Retry, Trail};
use crate::clock::Millis;
use crate::evidence::receipt::Outcome;

#[derive(Deserialize)]
pub(super) struct Ledger {
    delegator: String,
    id: String,
    currency: Option<String>,
    opened_at: Millis,
    now: Millis,
    addressed_to: String,
    history_lost: bool,
    task: Option<String>,
    completed: bool,
    fenced_at: Option<Millis>,
    stop: Option<Retry>,
    effects: Vec<Effect>,
    statement: Option<Statement>,
    last_seq: u64,
    last_error: Option<String>,
    trail: Trail,
}

#[derive(Deserialize)]
struct Effect {
    key: EffectKey,
    kind: String,
    arguments: [u8; 16],
    idempotent: bool,
    verifiable: bool,
    begun_at: Millis,
    attempts: u32,
    doubts: Vec<Doubt>,
    commit: Option<Commit>,
    reported_at: Option<Millis>,
    undo: Option<Undo>,
}

#[derive(Deserialize)]
struct Doubt {
    attempt: Option<u32>,
    lease_ends_at: Millis,
}

#[derive(Deserialize)]
struct Commit {
    attempt: u32,
    at: Millis,
}

#[derive(Deserialize)]
struct Undo {
    stage: Stage,
    retry: Retry,
    stale_through: u32,
    is_failing: bool,
    fee: u64,
    started_at: Millis,
    compensated_at: Option<Millis>,
    verified_at: Option<Millis>,
}

#[derive(Deserialize)]
enum Statement {
    Drafted {
        issuer: String,
        key: Key,
        task: Option<String>,
        at: Millis,
        retry: Retry,
    },
    Signed {
        seq: u64,
        outcome: Outcome,
        jws: String,
    },
}

impl From<Ledger> for state::Ledger {
    fn from(old: Ledger) -> Self {
        Self {
            delegator: old.delegator,
            id: old.id,
            currency: old.currency,
            opened_at: old.opened_at,
            now: old.now,
            addressed_to: old.addressed_to,
            history_lost: old.history_lost,
            task: old.task,
            // The time was not kept. It was no later than this, so no child is paid for early.
            completed_at: old.completed.then_some(old.now),
            fenced_at: old.fenced_at,
            stop: old.stop.map(Into::into),
            effects: old.effects.into_iter().map(Into::into).collect(),
            statement: old.statement.map(Into::into),
            last_seq: old.last_seq,
            last_error: old.last_error,
            trail: old.trail.into(),
            unknown: Default::default(),
        }
    }
}

impl From<Effect> for effect::Effect {
    fn from(old: Effect) -> Self {
        // Each attempt's start was not kept. The first's is no later, so no lease is cut short.
        let doubt = |doubt: Doubt| effect::Doubt {
            attempt: doubt.attempt,
            begun_at: old.begun_at,
            lease: doubt.lease_ends_at.saturating_sub(old.begun_at),
            lease_ends_at: doubt.lease_ends_at,
        };
        Self {
            key: old.key,
            kind: old.kind,
            arguments: old.arguments,
            idempotent: old.idempotent,
            verifiable: old.verifiable,
            begun_at: old.begun_at,
            attempts: old.attempts,
            doubts: old.doubts.into_iter().map(doubt).collect(),
            commit: (old.commit).map(|Commit { attempt, at }| effect::Commit { attempt, at }),
            reported_at: old.reported_at,
            undo: old.undo.map(Into::into),
        }
    }
}

impl From<Undo> for effect::Undo {
    fn from(old: Undo) -> Self {
        Self {
            stage: old.stage,
            retry: old.retry.into(),
            stale_through: old.stale_through,
            is_failing: old.is_failing,
            fee: old.fee,
            started_at: old.started_at,
            compensated_at: old.compensated_at,
            verified_at: old.verified_at,
        }
    }
}

impl From<Statement> for statement::Statement {
    fn from(old: Statement) -> Self {
        match old {
            Statement::Drafted {
                issuer,
                key,
                task,
                at,
                retry,
            } => Self::Drafted(statement::Draft {
                issuer,
                key: key.into(),
                task,
                at,
                retry: retry.into(),
            }),
            Statement::Signed { seq, outcome, jws } => {
                Self::Signed(statement::Signed { seq, outcome, jws })
            }
        }
    }
}
