//! The supplier's state machine.
//!
//! A [`Ledger`] holds one delegation's effects, in the order that they began, and a fence. Three
//! things make its receipt true:
//!
//! - an intent is saved before its effect is attempted, and none is saved behind the fence (`work`);
//! - an attempt that has not reported is waited for until its lease ends, and is then undone as if
//!   it had landed (`effect`, `undo`);
//! - a receipt is drafted only when nothing is left to wait for, and is withdrawn if the facts
//!   change (`statement`).
//!
//! Every event passes through [`Turn::run`]. The functions here are those of `wit/ledger.wit`.

mod door;
mod effect;
#[cfg(feature = "facts")]
mod facts;
mod state;
mod statement;
mod ticket;
mod turn;
mod undo;
mod view;
mod work;

pub use door::{advertise, locate};
#[cfg(feature = "facts")]
pub use facts::facts;
pub(crate) use state::Ledger;
use turn::{Decision, Turn};

use crate::error::Result;
use crate::evidence::Key;
use crate::wit::ledger::{Effect, Home, Intent, Message, Outcome, Step, View};
use crate::{clock, id, json, limits};

pub fn mint_id() -> Result<String> {
    id::mint()
}

pub fn admit(state: Option<&str>, home: &Home, message: &Message, now: u64) -> Result<Step> {
    let letter = door::Letter::read(message)?;
    Turn::receive(state, home, &letter, now)?.then(&|turn| turn.admit(&letter))
}

pub fn fence(state: Option<&str>, home: &Home, message: &Message, now: u64) -> Result<Step> {
    let letter = door::Letter::read(message)?;
    Turn::receive(state, home, &letter, now)?.then(&|turn| Ok(turn.fence(&letter)))
}

pub fn begin(state: &str, home: &Home, intent: &Intent, now: u64) -> Result<Step> {
    Turn::run(state, home, now, &|turn| turn.begin(intent))
}

pub fn report(state: &str, home: &Home, ticket: &str, committed: bool, now: u64) -> Result<Step> {
    Turn::run(state, home, now, &|turn| {
        turn.report(ticket.parse()?, committed)
    })
}

pub fn complete(state: &str, home: &Home, now: u64) -> Result<Step> {
    Turn::run(state, home, now, &Turn::complete)
}

pub fn advance(state: &str, home: &Home, issuer: &str, key: &str, now: u64) -> Result<Step> {
    limits::label("the issuer", issuer, limits::NAME)?;
    let key = Key::parse(key)?;
    Turn::run(state, home, now, &|turn| {
        turn.hand_out_stop();
        turn.hand_out_undo();
        turn.hand_out_sign(issuer, key.clone());
        Ok(Decision::Recorded)
    })
}

pub fn reply(state: &str, home: &Home, outcome: &Outcome, now: u64) -> Result<Step> {
    Turn::run(state, home, now, &|turn| {
        turn.reply(outcome).map(|()| Decision::Recorded)
    })
}

pub fn repair(state: &str, home: &Home, key: &str, options: &str, now: u64) -> Result<Step> {
    Turn::run(state, home, now, &|turn| {
        turn.repair(key.parse()?, json::options(options)?)?;
        Ok(Decision::Recorded)
    })
}

pub fn inspect(state: &str, home: &Home, now: u64) -> Result<View> {
    Ok(Turn::resume(state, home, now)?.ledger.view())
}

pub fn effects(state: &str, now: u64) -> Result<Vec<Effect>> {
    let mut ledger = Ledger::decode(state)?;
    clock::tick(&mut ledger.now, now)?;
    Ok(ledger
        .effects
        .iter()
        .map(|effect| effect.view(ledger.now))
        .collect())
}
