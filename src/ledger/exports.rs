//! The functions of `wit/ledger.wit`, which is their reference. Each reads its strings, applies one
//! event, and writes the step.

use serde::{Deserialize, Serialize};

use super::{
    Begun, Due, Entry, Finding, Intent, Ledger, Message, Report, Scopes, StoreIdentity, Ticket,
    Timeliness, Transition,
};
use crate::error::{Error, Result};
use crate::evidence::{Key, KeySet};
use crate::wit::ledger::{self as wit, Address, Effect, Home, Outcome, Step, View};
use crate::wit::types::Action;
use crate::{id, json};

/// The decision of an event that has none of its own.
const RECORDED: &str = "recorded";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AdvertiseOptions {
    scopes: Option<Scopes>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IntentOptions {
    idempotent: Option<bool>,
    verifiable: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OutcomeOptions {
    fee: Option<String>,
    jws: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RepairOptions {
    reason: Option<String>,
    fee: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ActionDetail {
    None {},
    Attempt { key: String },
    Reversal { key: String, kind: String },
    Signature { input: String },
}

/// A fresh id for a store.
pub fn mint_id() -> Result<String> {
    id::mint()
}

/// The A2A extension entry for the supplier's card, as JSON.
pub fn advertise(home: &Home, issuer: &str, keys: &str, options: &str) -> Result<String> {
    let keys = KeySet::parse("the supplier's key set", keys)?;
    let AdvertiseOptions { scopes } = json::options(options)?;
    Entry::new(&identity(home), issuer, &keys, scopes.as_ref()).map(|entry| json::write(&entry))
}

/// Where a message's state is stored, and whether it asks for compensation.
pub fn locate(message: &wit::Message) -> Result<Address> {
    let message = read(message)?;
    Ok(Address {
        id: message.id()?,
        compensate: message.asks_to_compensate(),
    })
}

/// Takes work, or an answer to it.
pub fn admit(state: Option<&str>, home: &Home, message: &wit::Message, now: u64) -> Result<Step> {
    let message = read(message)?;
    let mut transition = receive(state, home, &message, now)?;
    let admission = transition.admit(&message)?;
    finish(transition, admission, Vec::new())
}

/// Takes a cancel, or a message that asks for compensation.
pub fn fence(state: Option<&str>, home: &Home, message: &wit::Message, now: u64) -> Result<Step> {
    let message = read(message)?;
    let mut transition = receive(state, home, &message, now)?;
    let fencing = transition.fence(&message);
    finish(transition, fencing, Vec::new())
}

/// Saves an intent, and hands out its attempt or its replay.
pub fn begin(state: &str, home: &Home, intent: &wit::Intent, now: u64) -> Result<Step> {
    let mut transition = resume(state, home, now)?;
    let options: IntentOptions = json::options(&intent.options)?;
    let begun = transition.begin(&Intent {
        kind: &intent.kind,
        name: intent.name.as_deref(),
        arguments: &intent.arguments,
        lease: intent.lease_ms,
        idempotent: options.idempotent == Some(true),
        verifiable: options.verifiable == Some(true),
    })?;
    let (ticket, key) = match begun {
        Begun::Attempt(attempt) => (Ticket::Attempt(attempt), attempt.key.to_string()),
        Begun::Replay(key) => (Ticket::Replay(key), key.to_string()),
    };
    let actions = vec![action(ticket, &ActionDetail::Attempt { key })];
    finish(transition, ticket.kind(), actions)
}

/// Reports an attempt as committed, or as definitely refused.
pub fn report(state: &str, home: &Home, ticket: &str, committed: bool, now: u64) -> Result<Step> {
    let mut transition = resume(state, home, now)?;
    let Ticket::Attempt(attempt) = ticket.parse()? else {
        return Err(Error::invalid("only an attempt is reported"));
    };
    let report = match committed {
        true => Report::Committed,
        false => Report::Refused,
    };
    let decision = match transition.report(attempt, report)? {
        Timeliness::InTime => RECORDED,
        Timeliness::Late => "late",
    };
    finish(transition, decision, Vec::new())
}

/// Asks to complete the task.
pub fn complete(state: &str, home: &Home, now: u64) -> Result<Step> {
    let mut transition = resume(state, home, now)?;
    let completion = transition.complete()?;
    finish(transition, completion, Vec::new())
}

/// Hands out the actions that are due. `key` is the public JWK of the signer.
pub fn advance(state: &str, home: &Home, issuer: &str, key: &str, now: u64) -> Result<Step> {
    let key = Key::parse(key)?;
    let mut transition = resume(state, home, now)?;
    let stop = (transition.hand_out_stop()).then(|| action(Ticket::Stop, &ActionDetail::None {}));
    let due = transition.advance(issuer, &key)?.map(|due| match due {
        Due::Reversal { reversal, kind } => {
            let key = reversal.key.to_string();
            let detail = ActionDetail::Reversal { key, kind };
            action(Ticket::Reversal(reversal), &detail)
        }
        Due::Signature { input } => action(Ticket::Sign, &ActionDetail::Signature { input }),
    });
    finish(transition, RECORDED, stop.into_iter().chain(due).collect())
}

/// Takes what came of `stop`, `undo`, `verify` or `sign`.
pub fn reply(state: &str, home: &Home, outcome: &Outcome, now: u64) -> Result<Step> {
    let mut transition = resume(state, home, now)?;
    let ticket = outcome.ticket.parse()?;
    let OutcomeOptions { fee, jws, error } = json::options(&outcome.options)?;
    let finding = match outcome.result.as_str() {
        "done" => Finding::Done { fee },
        "not_yet" => Finding::NotYet,
        "irreversible" => Finding::Irreversible { fee },
        "failed" => Finding::Failed {
            why: error.unwrap_or_else(|| "it failed".to_owned()),
        },
        _ => {
            return Err(Error::invalid(
                "an outcome's result is done, not_yet, irreversible or failed",
            ));
        }
    };
    match (ticket, finding) {
        (Ticket::Attempt(_) | Ticket::Replay(_), _) => {
            return Err(Error::invalid("an attempt takes a report, not a reply"));
        }
        (Ticket::Reversal(reversal), finding) => transition.take_finding(reversal, &finding)?,
        (_, Finding::Failed { why }) => transition.take_failure(ticket, &why),
        (Ticket::Stop, Finding::Done { .. }) => transition.take_stopped(),
        (Ticket::Sign, Finding::Done { .. }) => transition.take_signed(&jws.unwrap_or_default())?,
        (Ticket::Stop | Ticket::Sign, _) => {}
    }
    finish(transition, RECORDED, Vec::new())
}

/// Records that someone undid an effect by hand.
pub fn repair(state: &str, home: &Home, key: &str, options: &str, now: u64) -> Result<Step> {
    let mut transition = resume(state, home, now)?;
    let key = key.parse()?;
    let RepairOptions { reason, fee } = json::options(options)?;
    transition.repair(key, &reason.unwrap_or_default(), fee.as_deref())?;
    finish(transition, RECORDED, Vec::new())
}

/// The view of a state, as of `now`.
pub fn inspect(state: &str, home: &Home, now: u64) -> Result<View> {
    Ok(resume(state, home, now)?.ledger().view())
}

/// A state's effects, in the order that they began.
pub fn effects(state: &str, now: u64) -> Result<Vec<Effect>> {
    let mut ledger = Ledger::decode(state)?;
    ledger.set_clock(now)?;
    Ok(ledger.effect_views())
}

fn identity(home: &Home) -> StoreIdentity {
    StoreIdentity {
        id: home.ledger.clone(),
        purged_through: home.purged_through,
    }
}

fn read(message: &wit::Message) -> Result<Message<'_>> {
    let (envelope, task) = (message.envelope.as_deref(), message.task_id.as_deref());
    Message::read(&message.delegator, envelope, task)
}

fn resume(state: &str, home: &Home, now: u64) -> Result<Transition> {
    Transition::resume(Ledger::decode(state)?, &identity(home), now)
}

fn receive(state: Option<&str>, home: &Home, message: &Message, now: u64) -> Result<Transition> {
    let stored = state.map(Ledger::decode).transpose()?;
    Transition::receive(stored, &identity(home), message, now)
}

fn action(ticket: Ticket, detail: &ActionDetail) -> Action {
    Action {
        kind: ticket.kind().to_owned(),
        ticket: ticket.to_string(),
        request: None,
        detail: json::write(detail),
    }
}

fn finish(transition: Transition, decision: impl ToString, actions: Vec<Action>) -> Result<Step> {
    let super::Step { ledger, records } = transition.finish();
    Ok(Step {
        state: ledger.encode()?,
        view: ledger.view(),
        decision: decision.to_string(),
        wake_at: ledger.wake_at(),
        actions,
        records,
    })
}
