//! What delegators send: work, cancels, and requests to compensate.

use super::event::{Arrival, Event};
use super::state::{Ledger, StoreIdentity};
use super::transition::Transition;
use crate::clock::{self, Millis};
use crate::error::{Error, Result};
use crate::extension::Envelope;
use crate::limits;
use crate::retry::Retry;

/// What becomes of a message that carries work.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Admission {
    /// New work: run it.
    Start,
    /// The task is this work's own, as when a question is answered: run it.
    Resume,
    /// Another task already has this work: answer with that one, and start nothing.
    Repeat,
    /// The work was taken back, or addressed to another store: end the task as rejected.
    Reject,
}

/// What becomes of a cancel, or of a request to compensate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Fencing {
    Fenced,
    /// A cancel of completed work, which stands.
    TooLate,
}

/// A message whose envelope, if it has one, names the delegator that its sender speaks for.
pub(crate) struct Message<'a> {
    delegator: &'a str,
    envelope: Option<Envelope>,
    task: Option<&'a str>,
}

impl<'a> Message<'a> {
    /// `envelope` is the extension's value, as JSON. Fails with `not_allowed` if it names another
    /// delegator.
    pub fn read(delegator: &'a str, envelope: Option<&str>, task: Option<&'a str>) -> Result<Self> {
        limits::label("the delegator", delegator, limits::NAME)?;
        task.map(|id| limits::label("the task id", id, limits::NAME))
            .transpose()?;
        match envelope.map(Envelope::parse).transpose()? {
            Some(envelope) if envelope.delegator != delegator => Err(Error::not_allowed(format!(
                "the message names the delegator {:?}, and the caller speaks for {delegator:?}",
                envelope.delegator
            ))),
            envelope => Ok(Self {
                delegator,
                envelope,
                task,
            }),
        }
    }

    /// The id of the ledger that it belongs to. Work with no envelope is known by its task.
    pub fn id(&self) -> Result<String> {
        match (&self.envelope, self.task) {
            (Some(envelope), _) => Ok(envelope.delegation.clone()),
            (None, Some(task)) => Ok(format!("task:{task}")),
            (None, None) => Err(Error::invalid(
                "the message has neither an envelope nor a task id",
            )),
        }
    }

    pub fn asks_to_compensate(&self) -> bool {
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

impl Transition {
    /// Takes up the ledger that a message belongs to, or opens one for it.
    pub fn receive(
        stored: Option<Ledger>,
        store: &StoreIdentity,
        message: &Message,
        now: Millis,
    ) -> Result<Self> {
        let is_new = stored.is_none();
        let ledger = match stored {
            Some(ledger) => ledger,
            None => Ledger::open(store, message, now)?,
        };
        if ledger.delegator != message.delegator {
            return Err(Error::not_allowed("the work belongs to another delegator"));
        }
        if !message.is_for(&ledger) {
            return Err(Error::invalid(
                "the message is about other work than this state's",
            ));
        }
        let mut transition = Self::resume(ledger, store, now)?;
        if let Some(envelope) = &message.envelope {
            if envelope.ledger != store.id {
                transition.lose_history("the work was addressed to another store");
            } else if is_new && store.purged_through >= Some(envelope.opened_at) {
                transition.lose_history("work of its age has been purged");
            }
        }
        Ok(transition)
    }

    /// Takes work, or an answer to it.
    pub fn admit(&mut self, message: &Message) -> Result<Admission> {
        if message.asks_to_compensate() {
            return Err(Error::invalid(
                "the message asks for compensation, and is not work",
            ));
        }
        let task = message.task;
        let ledger = &mut self.ledger;
        let admission = match ledger.task.as_deref() {
            // The buyer must hear of the one task that a receipt names, even once it is fenced.
            Some(first) if Some(first) != task && !ledger.history_lost => Admission::Repeat,
            _ if ledger.is_closed_to_work() => Admission::Reject,
            Some(_) => Admission::Resume,
            None => Admission::Start,
        };
        ledger.task = ledger.task.take().or(task.map(String::from));
        let arrival = Arrival {
            delegator: message.delegator,
            task_id: task,
        };
        // A delegator may send the same work without end.
        match admission {
            Admission::Start => self.record_folded(&Event::Admitted(arrival)),
            Admission::Reject => self.record_folded(&Event::Rejected(arrival)),
            Admission::Resume | Admission::Repeat => {}
        }
        Ok(admission)
    }

    /// Takes a cancel, or a message that asks for compensation.
    pub fn fence(&mut self, message: &Message) -> Fencing {
        if message.envelope.is_none() && self.ledger.fenced_at.is_none() {
            self.ledger.task = message.task.map(String::from);
        }
        self.raise_fence(message.asks_to_compensate())
    }

    /// Gives up work that has not completed, whether or not it has a task.
    pub fn cancel(&mut self) -> Fencing {
        self.raise_fence(false)
    }

    fn raise_fence(&mut self, is_compensation: bool) -> Fencing {
        let ledger = &mut self.ledger;
        if ledger.fenced_at.is_some() {
            return Fencing::Fenced;
        }
        // A restored store may have lost the completion, or a fence that followed it. It lets no
        // effect begin in any case, so the task may end; and a delegator that sent an envelope
        // follows its cancel with a request to compensate.
        let may_be_paid_for = ledger.is_completed() || !ledger.effects.is_empty();
        let awaits_request = ledger.history_lost && ledger.currency.is_some() && may_be_paid_for;
        if awaits_request && !is_compensation {
            return Fencing::Fenced;
        }
        // Completed work may have been paid for. Only its delegator's explicit word undoes it.
        if ledger.is_completed() && !is_compensation {
            return Fencing::TooLate;
        }
        ledger.fenced_at = Some(ledger.now);
        ledger.stop = (ledger.task.is_some() && !ledger.is_completed()).then(Retry::default);
        let by = if is_compensation {
            "compensate"
        } else {
            "cancel"
        };
        self.record(&Event::Fenced { by });
        Fencing::Fenced
    }
}

impl Ledger {
    fn open(store: &StoreIdentity, message: &Message, now: Millis) -> Result<Self> {
        limits::label("the ledger id", &store.id, limits::NAME)?;
        let now = clock::checked_time("now", now)?;
        let envelope = message.envelope.as_ref();
        Ok(Self {
            delegator: message.delegator.to_owned(),
            id: message.id()?,
            currency: envelope.map(|envelope| envelope.currency.clone()),
            opened_at: envelope.map_or(now, |envelope| envelope.opened_at),
            now,
            addressed_to: store.id.clone(),
            ..Self::default()
        })
    }
}
