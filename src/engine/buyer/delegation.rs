//! Delegations in the store: load one, apply an event, and save it if nobody else has.

use super::{exchange, recipe};
use crate::clock::Millis;
use crate::engine::books;
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{
    AuditLine, BarredSupplier, Delegation, StoredRequest, StoredResult,
};
use crate::engine::{Level, Notice};
use crate::error::{Error, Result};
use crate::gate::recipe::Question;
use crate::gate::{Gate, Step, Ticket, Transition};
use crate::json;
use crate::protocol::Protocol;
use crate::wit::gate::View;

/// Something that happens to a gate. It is applied again if another process saves first.
pub(crate) type Event<'e> = &'e dyn Fn(&mut Transition) -> Result<()>;

pub(crate) struct Loaded {
    pub row: Delegation,
    pub gate: Gate,
}

/// What a step is saving.
pub(crate) struct Saved {
    pub gate: Gate,
    /// A send or an answer, which the command that asked for it performs itself.
    pub own: Option<Ticket>,
    pub due_at: Option<Millis>,
}

/// Whether a save also hands out what is due, for this host to perform.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Advancing {
    /// If a worker runs here, or the supplier is connected here.
    IfServed,
    /// The worker has found it due, or a caller is waiting for it.
    Yes,
}

/// Signalled whenever this process saves the delegation.
pub(crate) fn topic(id: &str) -> String {
    format!("delegation {id}")
}

/// Signalled once nothing more is expected of its task, for the command that follows its stream.
pub(crate) fn ended_topic(id: &str) -> String {
    format!("ended {id}")
}

/// Where a host remembers its latest connection to a supplier.
pub(crate) fn connection_key(supplier: &str, endpoint: &str) -> String {
    json::write(&["connection", supplier, endpoint])
}

pub(crate) fn load(cx: &mut Context, id: &str) -> Flow<Loaded> {
    let is_ours = |row: &Delegation| {
        let gate = cx.config.gate.as_ref();
        gate.is_none_or(|gate| gate.delegator == row.delegator)
    };
    // No id has one, and PostgreSQL would fail on a NUL.
    let row = match id.contains(char::is_control) {
        true => None,
        false => cx.store.get(&[id.into()])?.filter(is_ours),
    };
    let row = row.ok_or_else(|| Error::not_found(format!("the store has no delegation {id:?}")))?;
    Ok(Loaded::read(row)?)
}

/// The state in the row of delegation `id`.
pub(crate) fn decode(id: &str, state: &str) -> Result<Gate> {
    let gate = Gate::decode(state)?;
    if gate.terms.id != id {
        return Err(Error::corrupt(format!(
            "the row of delegation {id:?} holds the state of '{}'",
            gate.terms.id
        )));
    }
    Ok(gate)
}

impl Loaded {
    pub fn read(row: Delegation) -> Result<Self> {
        let gate = decode(&row.id, &row.state)?;
        Ok(Self { row, gate })
    }

    /// The gate as time has left it. Nothing is saved.
    pub fn at(&self, now: Millis) -> Result<Gate> {
        Ok(Transition::resume(self.gate.clone(), now)?.finish()?.gate)
    }
}

pub(crate) fn request(cx: &mut Context, id: &str) -> Flow<Option<String>> {
    let stored = cx.store.get::<StoredRequest>(&[id.into()])?;
    Ok(stored.map(|it| it.request))
}

pub(crate) fn result(cx: &mut Context, id: &str) -> Flow<Option<String>> {
    let stored = cx.store.get::<StoredResult>(&[id.into()])?;
    Ok(stored.map(|it| it.result))
}

/// Saves an event, and starts what it makes due, with one commit for both.
pub(crate) fn apply(cx: &mut Context, id: &str, event: Event) -> Flow<Saved> {
    let loaded = load(cx, id)?;
    apply_to(cx, &loaded, Advancing::IfServed, event)
}

/// As [`apply`]. If it fails, the step has no changes of this delegation's.
pub(crate) fn apply_to(
    cx: &mut Context,
    loaded: &Loaded,
    advancing: Advancing,
    event: Event,
) -> Flow<Saved> {
    let Loaded { row, gate } = loaded;
    let step_after = |cx: &mut Context, is_barred: bool| -> Flow<Step> {
        let mut transition = Transition::resume(gate.clone(), cx.now)?;
        if is_barred {
            transition.revoke_identity(None)?;
        }
        if let Ok(recipe) = recipe::usable(cx, gate) {
            transition.use_recipe(recipe.abilities());
        }
        if (gate.reader.as_ref()).is_some_and(|it| recipe::reader(cx, &it.name).is_ok()) {
            transition.use_reader();
        }
        event(&mut transition)?;
        let step = transition.clone().finish()?;
        let is_due = step.wake_at.is_some_and(|at| at <= cx.now);
        if is_due && (advancing == Advancing::Yes || is_served(cx, &step.gate)?) {
            transition.advance();
            return Ok(transition.finish()?);
        }
        Ok(step)
    };
    let mut step = step_after(cx, false)?;

    // A crash can come between barring a supplier and telling each of its delegations. So look
    // before any close, which may rest on its word, and whenever the worker comes by.
    let closes = step.gate.closing().is_some();
    if (gate.closing().is_none() || gate.returning != step.gate.returning)
        && !gate.trust.identity_revoked
        && (closes || advancing == Advancing::Yes)
    {
        let barred = cx.store.get::<BarredSupplier>(&[(&row.supplier).into()]);
        if closes {
            books::prefetch(cx, &gate.accounts());
        }
        if barred?.is_some() {
            step = step_after(cx, true)?;
        }
    }
    save(cx, Some(row), step)
}

/// Asks for the rows that [`apply_to`] reads before a close, so that they come with other reads.
pub(super) fn prefetch_close(cx: &mut Context, gate: &Gate) {
    (cx.store).prefetch::<BarredSupplier>(&[(&gate.terms.supplier).into()]);
    books::prefetch(cx, &gate.accounts());
}

/// Whether this host has the client that the delegation's protocol needs.
pub(crate) fn can_speak(cx: &Context, protocol: Protocol) -> bool {
    !matches!(protocol, Protocol::Temporal | Protocol::StepFunctions)
        || cx.host.clients.contains(&protocol.to_string())
}

/// A process that only records a revocation, with no way to reach the supplier, must leave the
/// cancel due for a worker that has one.
pub(crate) fn is_served(cx: &mut Context, gate: &Gate) -> Flow<bool> {
    let is_ours = (cx.config.gate.as_ref()).is_some_and(|it| it.delegator == gate.terms.delegator);
    if !is_ours || !can_speak(cx, gate.peer.protocol) {
        return Ok(false);
    }
    if cx.host.has_worker {
        return Ok(true);
    }
    if gate.peer.protocol == Protocol::Function {
        return Ok(recipe::usable(cx, gate).is_ok());
    }
    let (supplier, endpoint) = (&gate.terms.supplier, &gate.peer.endpoint);
    Ok(cx
        .store
        .recall(&connection_key(supplier, endpoint))?
        .is_some()
        || cx
            .store
            .recall(&connection_key(endpoint, endpoint))?
            .is_some()
        || super::moved::successor(cx, gate)?.is_some())
}

/// Writes a step. With no row `before`, the delegation is new.
pub(super) fn save(cx: &mut Context, before: Option<&Delegation>, step: Step) -> Flow<Saved> {
    let Step {
        gate,
        tickets,
        records,
        movements,
        result,
        wake_at,
    } = step;
    let view = gate.view();
    let id = &view.id;
    let version = before.map_or(1, |row| row.version + 1);
    let row = row_of(&gate, &view, version, cx.now, wake_at)?;
    books::book(cx, before, &row, &movements)?;
    match before {
        Some(before) => cx.store.update(before, row),
        None => super::open::insert(cx, row),
    }
    for record in &records {
        let (id, seq, line) = (id.clone(), record.seq.into(), record.line.clone());
        cx.store.append(AuditLine { id, seq, line });
    }
    if let Some(result) = result {
        keep_result(cx, id, result);
    }

    let is_closed = gate.closing().is_some();
    if is_closed && wake_at.is_none() && tickets.is_empty() {
        cx.notify(Notice::Finished { id: id.clone() });
    }
    if is_closed || gate.task.phase.has_ended() {
        cx.signal(ended_topic(id));
    }
    cx.publish(records);
    cx.signal(topic(id));
    if let Some(at) = wake_at {
        cx.wake_worker(at);
    }

    let mut own = None;
    for ticket in tickets {
        match ticket {
            Ticket::Send(_) | Ticket::Answer(_) => own = Some(ticket),
            _ => start_job(cx, &gate, ticket),
        }
    }
    let due_at = wake_at;
    Ok(Saved { gate, own, due_at })
}

fn start_job(cx: &mut Context, gate: &Gate, ticket: Ticket) {
    let (kind, subject) = match &ticket {
        Ticket::Probe(surface) => (ticket.kind(), surface.as_str()),
        Ticket::Recipe(
            question @ (Question::ReadBack { order } | Question::Undo { order, .. }),
        ) => (question.into(), order.as_str()),
        Ticket::Recipe(question) => (question.into(), ""),
        _ => (ticket.kind(), ""),
    };
    let key = json::write(&[kind, &gate.terms.id, subject]);
    let group = super::due::group(&gate.terms.supplier, gate.is_urgent());
    let is_for_recipe =
        matches!(ticket, Ticket::Recipe(_)) || gate.peer.protocol == Protocol::Function;
    let stage = match ticket {
        Ticket::Price(attempt) => super::Stage::Reading(recipe::Reading::new(gate, attempt)),
        _ if is_for_recipe => super::Stage::Recipe(recipe::Job::new(gate, ticket)),
        _ => exchange::job(gate, ticket),
    };
    cx.start_job(key, group, stage);
}

/// A result that the store would refuse must not keep its status from being saved.
pub(super) fn keep_result(cx: &mut Context, id: &str, result: String) {
    match cx.config.store.largest_value {
        Some(limit) if result.len() > limit => cx.log(
            Level::Warning,
            format!("the result of delegation {id:?} is over the store's limit of {limit} bytes, and was not kept"),
        ),
        _ => cx.store.put(StoredResult {
            id: id.to_owned(),
            result,
        }),
    }
}

/// The row that holds `gate`, whose view is `view`.
pub(crate) fn row_of(
    gate: &Gate,
    view: &View,
    version: u64,
    updated_at: Millis,
    due_at: Option<Millis>,
) -> Result<Delegation> {
    let mut row = Delegation {
        id: view.id.clone(),
        version,
        state: gate.encode()?,
        protocol: view.protocol.clone(),
        delegator: view.delegator.clone(),
        supplier: view.supplier.clone(),
        business_key: (gate.terms.business_key.as_ref()).map(|key| key.name.clone()),
        budget: gate.terms.budget.clone(),
        currency: view.currency.clone(),
        amount: view.amount,
        opened_at: view.opened_at,
        task: name_of(view.task),
        task_id: view.task_id.clone(),
        obligation: name_of(view.obligation),
        authority: name_of(view.authority),
        reason: view.reason.clone(),
        disputed: view.disputed,
        held: view.held,
        spent: view.spent,
        written_off: view.written_off,
        released: view.released,
        last_error: view.last_error.clone(),
        due_at,
        urgent: gate.is_urgent(),
        updated_at,
        charged: gate.books.spent_since,
        written_off_since: gate.books.written_off_since,
        closed_at: gate.settlement.map(|it| it.at),
        order_key: (gate.recipe.as_ref()).map(|_| recipe::key_of(&view.delegator, &view.id)),
        tags: books::tags(
            &gate.accounts(),
            gate.terms.actor.as_deref(),
            &gate.terms.labels,
            gate.references(),
        ),
        summary: gate.terms.summary.clone(),
        unsettled: gate.is_unsettled(),
        attention_at: gate.attention_at(),
        at_risk: None,
    };
    row.at_risk = books::at_risk(gate, &row);
    Ok(row)
}

/// An enum's case, as a view's JSON spells it.
pub(crate) fn name_of(case: impl serde::Serialize) -> String {
    json::write(&case).replace('"', "")
}
