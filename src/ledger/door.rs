//! What delegators see and send: the card's entry, work, and requests to undo it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::state::Ledger;
use super::turn::{Decision, Turn};
use crate::audit::Trail;
use crate::clock::{self, Millis};
use crate::error::{Error, Result};
use crate::evidence::KeySet;
use crate::extension::{Envelope, URI};
use crate::json::{self, Object};
use crate::limits;
use crate::retry::Retry;
use crate::wit::ledger::{Address, Home, Message};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Advertisement {
    scopes: Option<BTreeMap<String, Vec<String>>>,
}

pub fn advertise(home: &Home, issuer: &str, keys: &str, options: &str) -> Result<String> {
    limits::label("the issuer", issuer, limits::NAME)?;
    let params = Object::new()
        .with("issuer", issuer)
        .with(
            "keys",
            KeySet::parse("the supplier's key set", keys)?.jwks(),
        )
        .with("ledger", &home.ledger)
        .with("scopes", json::options::<Advertisement>(options)?.scopes);
    Ok(Object::new()
        .with("uri", URI)
        .with(
            "description",
            "Undoes the effects of revoked work, and signs a receipt.",
        )
        .with("required", false)
        .nest("params", params)
        .finish())
}

pub fn locate(message: &Message) -> Result<Address> {
    let letter = Letter::read(message)?;
    Ok(Address {
        id: letter.id()?,
        compensate: letter.asks_to_compensate(),
    })
}

/// A message whose sender is who it says.
pub(super) struct Letter<'a> {
    delegator: &'a str,
    envelope: Option<Envelope>,
    task: Option<&'a str>,
}

impl<'a> Letter<'a> {
    pub fn read(message: &'a Message) -> Result<Self> {
        limits::label("the delegator", &message.delegator, limits::NAME)?;
        let task = message.task_id.as_deref();
        task.map(|id| limits::label("the task id", id, limits::NAME))
            .transpose()?;
        let envelope = message
            .envelope
            .as_deref()
            .map(Envelope::parse)
            .transpose()?;
        match envelope {
            Some(envelope) if envelope.delegator != message.delegator => {
                Err(Error::not_allowed(format!(
                    "the message names the delegator {:?}, and the caller speaks for {:?}",
                    envelope.delegator, message.delegator
                )))
            }
            envelope => Ok(Self {
                delegator: &message.delegator,
                envelope,
                task,
            }),
        }
    }

    fn id(&self) -> Result<String> {
        match (&self.envelope, self.task) {
            (Some(envelope), _) => Ok(envelope.delegation.clone()),
            (None, Some(task)) => Ok(format!("task:{task}")),
            (None, None) => Err(Error::invalid(
                "the message has neither an envelope nor a task id",
            )),
        }
    }

    fn asks_to_compensate(&self) -> bool {
        self.envelope
            .as_ref()
            .is_some_and(|envelope| envelope.compensate)
    }

    fn is_for(&self, ledger: &Ledger) -> bool {
        match &self.envelope {
            Some(envelope) => envelope.delegation == ledger.id,
            None => {
                self.task.is_some() && self.task == ledger.task.as_deref()
                    || self.id().as_ref() == Ok(&ledger.id)
            }
        }
    }
}

impl Turn {
    /// Takes up the state that a message belongs to, or opens one for it.
    pub(super) fn receive(
        state: Option<&str>,
        home: &Home,
        letter: &Letter,
        now: Millis,
    ) -> Result<Self> {
        let mut turn = match state {
            Some(state) => Self::resume(state, home, now)?,
            None => Self::open(home, letter, now)?,
        };
        if turn.ledger.delegator != letter.delegator {
            return Err(Error::not_allowed("the work belongs to another delegator"));
        }
        if !letter.is_for(&turn.ledger) {
            return Err(Error::invalid(
                "the message is about other work than this state's",
            ));
        }
        if let Some(envelope) = &letter.envelope {
            if envelope.ledger != home.ledger {
                turn.go_astray("the work was addressed to another store");
            } else if state.is_none() && home.purged_through >= Some(envelope.opened_at) {
                turn.go_astray("work of its age has been purged");
            }
        }
        Ok(turn)
    }

    fn open(home: &Home, letter: &Letter, now: Millis) -> Result<Self> {
        limits::label("the ledger id", &home.ledger, limits::NAME)?;
        let now = clock::checked("now", now)?;
        let envelope = letter.envelope.as_ref();
        Ok(Self::new(Ledger {
            delegator: letter.delegator.to_owned(),
            id: letter.id()?,
            currency: envelope.map(|envelope| envelope.currency.clone()),
            opened_at: envelope.map_or(now, |envelope| envelope.opened_at),
            now,
            addressed_to: home.ledger.clone(),
            astray: false,
            task: None,
            completed: false,
            fenced_at: None,
            stop: None,
            effects: Vec::new(),
            statement: None,
            last_seq: 0,
            last_error: None,
            trail: Trail::default(),
        }))
    }

    pub(super) fn admit(&mut self, letter: &Letter) -> Result<Decision> {
        if letter.asks_to_compensate() {
            return Err(Error::invalid(
                "the message asks for compensation, and is not work",
            ));
        }
        let task = letter.task;
        let ledger = &mut self.ledger;
        let decision = match ledger.task.as_deref() {
            // The buyer must hear of the one task that a receipt names, even once it is fenced.
            Some(first) if Some(first) != task && !ledger.astray => return Ok(Decision::Repeat),
            _ if ledger.is_closed_to_work() => Decision::Reject,
            Some(_) => return Ok(Decision::Resume),
            None => Decision::Start,
        };
        ledger.task = ledger.task.take().or(task.map(String::from));
        let event = if decision == Decision::Start {
            "admitted"
        } else {
            "rejected"
        };
        self.record(
            event,
            Object::new()
                .with("delegator", letter.delegator)
                .with("task_id", task),
        );
        Ok(decision)
    }

    pub(super) fn fence(&mut self, letter: &Letter) -> Decision {
        let ledger = &mut self.ledger;
        if ledger.fenced_at.is_some() {
            return Decision::Fenced;
        }
        // A restored store may have lost the completion, or a fence that followed it. It lets no
        // effect begin in any case, so the task may end; and a delegator that sent an envelope
        // follows its cancel with a request to compensate.
        let may_be_paid_for = ledger.completed || !ledger.effects.is_empty();
        let awaits_request = ledger.astray && ledger.currency.is_some() && may_be_paid_for;
        if awaits_request && !letter.asks_to_compensate() {
            return Decision::Fenced;
        }
        // Completed work may have been paid for. Only its delegator's explicit word undoes it.
        if ledger.completed && !letter.asks_to_compensate() {
            return Decision::TooLate;
        }
        if letter.envelope.is_none() {
            ledger.task = letter.task.map(String::from);
        }
        ledger.fenced_at = Some(ledger.now);
        ledger.stop = (ledger.task.is_some() && !ledger.completed).then(Retry::default);
        let by = if letter.asks_to_compensate() {
            "compensate"
        } else {
            "cancel"
        };
        self.record("fenced", Object::new().with("by", by));
        Decision::Fenced
    }
}
