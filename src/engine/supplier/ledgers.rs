//! Ledgers in the store: load one, apply events, and save it if nobody else has.

use super::{WorkId, batch, undo};
use crate::clock::Millis;
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{
    LEDGERS_BY_TASK, LedgerAuditLine, LedgerIdentity, LedgerRow, StoredEffect,
};
use crate::engine::store::{Value, record};
use crate::engine::{Level, worker};
use crate::error::{Error, Result};
use crate::ledger::{Due, EffectKey, Ledger, Message, Step, StoreIdentity, Transition};
use crate::{id, json};

record! {
    Owner in LEDGERS {
        delegator: String,
        id: String,
    }
}

/// A ledger that a step is changing.
pub(crate) struct Loaded {
    pub transition: Transition,
    /// What the store has. Absent for a new ledger.
    stored: Option<(LedgerRow, Ledger)>,
}

impl WorkId {
    pub(crate) fn of(ledger: &Ledger) -> Self {
        Self {
            delegator: ledger.delegator.clone(),
            id: ledger.id.clone(),
        }
    }

    pub(super) fn row_key(&self) -> [Value; 2] {
        [(&self.delegator).into(), (&self.id).into()]
    }

    pub(super) fn effect_row_key(&self, key: EffectKey) -> [Value; 3] {
        let [delegator, id] = self.row_key();
        [delegator, id, key.to_string().into()]
    }

    /// Signalled whenever this process saves the ledger.
    pub(super) fn topic(&self) -> String {
        json::write(&["ledger", &self.delegator, &self.id])
    }

    /// As [`Self::topic`], once the fence is up. Running work need not wake for its own effects.
    pub(super) fn fence_topic(&self) -> String {
        json::write(&["fence", &self.delegator, &self.id])
    }
}

/// Which store this is. A new store gets its id in this step, so ask only once.
pub(crate) fn identity(cx: &mut Context) -> Flow<StoreIdentity> {
    let row = match cx.store.get::<LedgerIdentity>(&[1_u64.into()])? {
        Some(row) => row,
        None => {
            let row = LedgerIdentity {
                only_row: 1,
                ledger: id::mint()?,
                purged_through: None,
            };
            cx.store.insert(row.clone());
            row
        }
    };
    Ok(StoreIdentity {
        id: row.ledger,
        purged_through: row.purged_through,
    })
}

pub(crate) fn load(cx: &mut Context, work: &WorkId) -> Flow<Loaded> {
    let (row, store) = (cx.store.get(&work.row_key()), identity(cx));
    let row = row?.ok_or_else(|| {
        Error::not_allowed("the ledger no longer holds this work: its state was purged")
    })?;
    Ok(Loaded::resume(row, &store?, cx.now)?)
}

/// The ledger that a message belongs to, which may be new.
pub(super) fn load_for(cx: &mut Context, delegator: &str, message: &Message) -> Flow<Loaded> {
    let row = cx.store.get(&[delegator.into(), message.id()?.into()])?;
    // Only once the row has been read: a purge between the two reads must show in one of them, or
    // purged work would be taken for new.
    let store = identity(cx)?;
    let stored = (row.map(|row| decode(&row).map(|ledger| (row, ledger)))).transpose()?;
    let ledger = stored.as_ref().map(|(_, ledger)| ledger.clone());
    let transition = Transition::receive(ledger, &store, message, cx.now)?;
    Ok(Loaded { transition, stored })
}

/// The work that owns a task.
pub(super) fn owner_of(cx: &mut Context, task_id: &str) -> Flow<Option<WorkId>> {
    // No task that was admitted has one, and PostgreSQL would fail on a NUL.
    if task_id.contains(char::is_control) {
        return Ok(None);
    }
    let owners = cx.store.all(Some(&LEDGERS_BY_TASK), &[task_id.into()])?;
    let first = owners.into_iter().next();
    Ok(first.map(|Owner { delegator, id }| WorkId { delegator, id }))
}

pub(super) fn stored_effect(cx: &mut Context, work: &WorkId, key: EffectKey) -> Flow<StoredEffect> {
    let stored = cx.store.get(&work.effect_row_key(key))?;
    Ok(stored
        .ok_or_else(|| Error::corrupt(format!("the arguments of effect {key} are missing")))?)
}

/// The state in a row.
pub(crate) fn decode(row: &LedgerRow) -> Result<Ledger> {
    let ledger = Ledger::decode(&row.state)?;
    if (&ledger.delegator, &ledger.id) != (&row.delegator, &row.id) {
        return Err(Error::corrupt(format!(
            "the row of work {:?} holds the state of '{}'",
            row.id, ledger.id
        )));
    }
    Ok(ledger)
}

impl Loaded {
    pub fn resume(row: LedgerRow, store: &StoreIdentity, now: Millis) -> Result<Self> {
        let ledger = decode(&row)?;
        Ok(Self {
            transition: Transition::resume(ledger.clone(), store, now)?,
            stored: Some((row, ledger)),
        })
    }

    pub fn ledger(&self) -> &Ledger {
        self.transition.ledger()
    }

    /// The ledger's `last_error`, if the store has another.
    pub(super) fn new_error(&self) -> Option<&str> {
        let stored = self
            .stored
            .as_ref()
            .and_then(|(row, _)| row.last_error.as_deref());
        (self.ledger().last_error.as_deref()).filter(|error| Some(*error) != stored)
    }

    /// Saves the events, and starts what is due, with one commit for both. An operator's host has no
    /// handlers, and leaves what is due to a worker. If nothing has changed, nothing is written.
    pub fn save(mut self, cx: &mut Context) -> Result<Ledger> {
        if self.is_at_rest(cx.now) {
            return Ok(self.transition.finish().ledger);
        }
        let resume_at = self.start_what_is_due(cx)?;
        let Step { ledger, records } = self.transition.finish();
        let due_at = resume_at.or(ledger.wake_at());
        let before = self.stored.map(|(row, _)| row);
        let version = before.as_ref().map_or(1, |row| row.version + 1);
        let row = row_of(&ledger, version, cx.now, due_at)?;
        match &before {
            Some(before) => cx.store.update(before, row),
            None => cx.store.insert(row),
        }
        for record in &records {
            cx.store.append(LedgerAuditLine {
                delegator: ledger.delegator.clone(),
                id: ledger.id.clone(),
                seq: record.seq.into(),
                line: record.line.clone(),
            });
        }
        cx.publish(records);
        let work = WorkId::of(&ledger);
        cx.signal(work.topic());
        if ledger.is_closed_to_work() {
            cx.signal(work.fence_topic());
        }
        if let Some(at) = due_at {
            cx.wake_worker(at);
        }
        Ok(ledger)
    }

    /// Only time has passed, and nothing has come due.
    fn is_at_rest(&mut self, now: Millis) -> bool {
        let Some((row, stored)) = &mut self.stored else {
            return false;
        };
        let ledger = self.transition.ledger();
        stored.now = stored.now.max(ledger.now);
        stored == ledger && !worker::is_due(row.due_at, row.updated_at, now)
    }

    /// Gives the time at which a worker should take over, if the ledger does not know it.
    fn start_what_is_due(&mut self, cx: &mut Context) -> Result<Option<Millis>> {
        let Some(config) = &cx.config.ledger else {
            return Ok(None);
        };
        // Running work watches the fence itself, here and on every other replica.
        self.transition.take_stopped();
        let ledger = self.ledger();
        if ledger.wake_at().is_none_or(|at| at > ledger.now) {
            return Ok(None);
        }
        if let Some(resume_at) = batch::start(cx, ledger) {
            return Ok(Some(resume_at));
        }
        let work = WorkId::of(ledger);
        // A signer that is set up wrongly must not keep the fence from being saved.
        let key = config.signing_key();
        match key.and_then(|key| self.transition.advance(&config.issuer, &key)) {
            Ok(Some(due)) => {
                warn_if_unreported(cx, self.ledger(), &due);
                undo::start(cx, work, due);
            }
            Ok(None) => {}
            Err(error) => {
                cx.log_error(&format!("work {:?} cannot be undone", work.id), &error);
                return Ok(Some(cx.now + undo::AFTER_DAMAGE));
            }
        }
        Ok(None)
    }
}

/// The receipt will rest on the lease alone, and a handler that was stopped can report no late
/// commit. A chain's undo blocks its key, so it needs no lease.
fn warn_if_unreported(cx: &mut Context, ledger: &Ledger, due: &Due) {
    let Due::Reversal { reversal, kind } = due else {
        return;
    };
    let is_chain = (cx.config.ledger.as_ref()).is_some_and(|it| it.is_chain(kind));
    let effect = ledger.effects.iter().find(|it| it.key == reversal.key);
    if reversal.number == 1 && !is_chain && effect.is_some_and(|it| !it.doubts.is_empty()) {
        let (key, id) = (reversal.key, &ledger.id);
        let warning = format!(
            "{kind} {key} of work {id:?} never reported, and is being undone. \
             If it lands later it will stand, so look for it downstream"
        );
        cx.log(Level::Warning, warning);
    }
}

/// The row that holds `ledger`.
pub(crate) fn row_of(
    ledger: &Ledger,
    version: u64,
    updated_at: Millis,
    due_at: Option<Millis>,
) -> Result<LedgerRow> {
    Ok(LedgerRow {
        delegator: ledger.delegator.clone(),
        id: ledger.id.clone(),
        version,
        state: ledger.encode()?,
        task_id: ledger.task.clone(),
        phase: ledger.phase().to_string(),
        fenced: ledger.is_closed_to_work(),
        finished: ledger.is_finished(),
        attention: ledger.needs_attention(),
        opened_at: ledger.opened_at,
        updated_at,
        last_error: ledger.last_error.clone(),
        due_at,
    })
}
