//! The delegator's state machine.
//!
//! A [`Gate`] stores facts: what was sent, what the peer said of the task, whether an undo is owed,
//! and what evidence is held. Everything else is derived from them on every call, so it cannot
//! disagree with them:
//!
//! - `settlement` says when the money moves, which it does once;
//! - `obligation` says how things stand until then;
//! - `schedule` says what the host should do, and when;
//! - `authority` says whether the work's token still opens anything.
//!
//! Every event passes through [`Turn::run`]. The functions here are those of `wit/gate.wit`.

mod authority;
mod claim;
mod commands;
mod explain;
#[cfg(feature = "facts")]
mod facts;
mod obligation;
mod proof;
mod replies;
mod schedule;
mod settlement;
mod state;
mod task;
mod terms;
mod turn;
mod view;

pub use claim::claim;
#[cfg(feature = "facts")]
pub use facts::facts;
pub(crate) use state::Gate;
use turn::Turn;

use crate::error::{Error, Result};
use crate::evidence::{Key, ruling};
use crate::wit::gate::{Outcome, Ruling, Step, Terms, View};
use crate::{clock, json};

pub fn open(terms: &Terms, now: u64) -> Result<Step> {
    Turn::open(terms::read(terms, now)?)
}

pub fn submit(state: &str, now: u64) -> Result<Step> {
    Turn::run(state, now, &Turn::submit)
}

pub fn answer(state: &str, now: u64) -> Result<Step> {
    Turn::run(state, now, &Turn::answer)
}

pub fn advance(state: &str, now: u64) -> Result<Step> {
    Turn::run(state, now, &|turn| {
        turn.hand_out_due();
        turn.hand_out_authority();
        Ok(())
    })
}

pub fn reply(state: &str, outcome: &Outcome, now: u64) -> Result<Step> {
    Turn::run(state, now, &|turn| turn.reply(outcome))
}

pub fn observe(state: &str, body: &str, now: u64) -> Result<Step> {
    Turn::run(state, now, &|turn| turn.observe(body))
}

pub fn revoke(state: &str, options: &str, now: u64) -> Result<Step> {
    Turn::run(state, now, &|turn| turn.revoke(json::options(options)?))
}

pub fn accept(state: &str, amount: Option<u64>, now: u64) -> Result<Step> {
    Turn::run(state, now, &|turn| turn.accept(amount))
}

pub fn present(state: &str, jws: &str, now: u64) -> Result<Step> {
    Turn::run(state, now, &|turn| turn.present(jws))
}

pub fn revoke_identity(state: &str, options: &str, now: u64) -> Result<Step> {
    Turn::run(state, now, &|turn| {
        turn.revoke_identity(json::options(options)?)
    })
}

pub fn rekey(state: &str, options: &str, now: u64) -> Result<Step> {
    Turn::run(state, now, &|turn| turn.rekey(json::options(options)?))
}

pub fn retry(state: &str, now: u64) -> Result<Step> {
    Turn::run(state, now, &|turn| {
        turn.forget_backoff();
        turn.forget_authority_backoff();
        Ok(())
    })
}

pub fn inspect(state: &str, now: u64) -> Result<View> {
    Ok(Turn::resume(state, now)?.gate.view())
}

/// Only a settlement that was stored counts: one that this call derived could still be lost.
pub fn release(state: &str, now: u64) -> Result<View> {
    let mut gate = Gate::decode(state)?;
    clock::tick(&mut gate.now, now)?;
    match gate.settlement {
        Some(_) => Ok(gate.view()),
        None => Err(gate.still_held()),
    }
}

pub fn explain(state: &str, now: u64) -> Result<Vec<String>> {
    Ok(Turn::resume(state, now)?.gate.ways_to_close())
}

pub fn draft_ruling(state: &str, ruling: &Ruling, key: &str, now: u64) -> Result<String> {
    let gate = Turn::resume(state, now)?.gate;
    let key = Key::parse(key)?;
    if gate.trust.oversight.find(&key.kid) != Some(&key) {
        return Err(Error::refused(format!(
            "the key {:?} is not one of this delegation's oversight keys; pin it with rekey",
            key.kid
        )));
    }
    ruling::draft(ruling, gate.case(), &key, gate.now)
}
