//! The functions of `wit/gate.wit`, which is their reference. Each decodes a state, applies one
//! event and encodes the result, so an error changes nothing.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::reply::Rules;
use super::ticket::Source;
use super::{
    AuthorityTerms, Entry, Exemption, Gate, Movement, NewTerms, Outcome, Settle, Ticket, Transition,
};
use crate::clock::{self, Millis};
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::protocol::{self, Binding, Call, Protocol, Request, Route};
use crate::wit::gate::{BudgetDelta, Ruling, Step, Terms, View};
use crate::wit::types::Action;
use crate::{limits, wit};

/// Holds the amount. Nothing is sent until [`submit`].
pub fn open(terms: &Terms, now: u64) -> Result<Step> {
    finish(Transition::open(Gate::new(read_terms(terms)?, now)?))
}

/// Whether the business key in `terms` is free. False means that this is the same call again.
pub fn claim(holder: Option<&str>, terms: &Terms) -> Result<bool> {
    let new = Gate::new(read_terms(terms)?, 0)?;
    let digest = |gate: &Gate| gate.terms.business_key.as_ref().map(|key| key.payload);
    let holder = holder.filter(|_| digest(&new).is_some());
    let holder = holder.map(Gate::decode).transpose()?;
    let same_request = holder.as_ref().and_then(digest) == digest(&new);
    Gate::claim(holder.as_ref(), &new, same_request)
}

/// Hands out `send`, and puts the task in doubt.
pub fn submit(state: &str, now: u64) -> Result<Step> {
    apply(state, now, &Transition::submit)
}

/// Hands out `answer`, for a task that has asked for more input.
pub fn answer(state: &str, now: u64) -> Result<Step> {
    apply(state, now, &Transition::answer)
}

/// Hands out the actions that are due.
pub fn advance(state: &str, now: u64) -> Result<Step> {
    apply(state, now, &|transition| {
        transition.advance();
        Ok(())
    })
}

/// The latest `send` or `answer`, made whole with the caller's own `message`.
pub fn request(state: &str, ticket: &str, message: &str) -> Result<Action> {
    let gate = Gate::decode(state)?;
    let ticket = read_ticket(&gate, ticket, gate.sends.as_ref().map(|it| it.count))?;
    let (call, attempt) = match ticket.attempt() {
        Some((call @ (Call::Send | Call::Answer), attempt @ 1..)) => (call, attempt),
        Some((call @ (Call::Send | Call::Answer), _)) => {
            return Err(Error::not_allowed(format!("no {call} has been handed out")));
        }
        _ => return Err(Error::invalid("only a send and an answer take a message")),
    };
    let envelope = gate.envelope(call);
    let request =
        protocol::whole_request(call, &gate.subject(), envelope.as_ref(), attempt, message)?;
    Ok(action(&ticket, request))
}

/// Records what came of an action, including that it did not start.
pub fn report(state: &str, outcome: &wit::gate::Outcome, options: &str, now: u64) -> Result<Step> {
    let options: ReportOptions = json::options(options)?;
    let typed = read_outcome(outcome, &options)?;
    apply(state, now, &|transition| {
        let ticket = read_ticket(transition.gate(), &outcome.ticket, options.attempt)?;
        // With two sends in flight and no `attempt`, one refusal reported twice would look like
        // two, and free the hold while the other send may be running.
        if let (Some(sends), None) = (&mut transition.gate.sends, options.attempt) {
            sends.may_have_started |= sends.pending.len() > 1;
        }
        transition.report(&ticket, &typed)
    })
}

/// Records what came of an action, for a host that cannot tell whether it started.
pub fn reply(state: &str, outcome: &wit::gate::Outcome, now: u64) -> Result<Step> {
    apply(state, now, &|transition| {
        limits::bytes("the reply", &outcome.body, limits::MESSAGE)?;
        let ticket = read_ticket(transition.gate(), &outcome.ticket, None)?;
        let outcome = read_outcome(outcome, &ReportOptions::default())?;
        // This host does not say which send was refused, so a refusal frees the hold only if there
        // has been just one send.
        if let Some(sends) = &mut transition.gate.sends {
            sends.may_have_started |= sends.count > 1;
        }
        transition.report_under(Rules::Released, &ticket, &outcome)
    })
}

/// Records a stream or push message about the known task.
pub fn observe(state: &str, body: &str, now: u64) -> Result<Step> {
    apply(state, now, &|transition| transition.observe(body))
}

/// Makes an undo owed. The hold stays.
pub fn revoke(state: &str, options: &str, now: u64) -> Result<Step> {
    apply(state, now, &|transition| {
        transition.revoke(read_reason(options)?.as_deref())
    })
}

/// Pays for the work: all of the hold, or `amount` of it.
pub fn accept(state: &str, amount: Option<u64>, now: u64) -> Result<Step> {
    apply(state, now, &|transition| transition.accept(amount, false))
}

/// Takes a receipt or a ruling, as a compact JWS.
pub fn present(state: &str, jws: &str, now: u64) -> Result<Step> {
    apply(state, now, &|transition| transition.present(jws))
}

/// Stops trusting the supplier: an undo is owed, and its receipts no longer count.
pub fn revoke_identity(state: &str, options: &str, now: u64) -> Result<Step> {
    apply(state, now, &|transition| {
        transition.revoke_identity(read_reason(options)?.as_deref())
    })
}

/// Replaces pinned keys.
pub fn rekey(state: &str, options: &str, now: u64) -> Result<Step> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Keys {
        supplier_keys: Option<Box<RawValue>>,
        oversight_keys: Option<Box<RawValue>>,
    }
    apply(state, now, &|transition| {
        let keys: Keys = json::options(options)?;
        transition.rekey(
            keys.supplier_keys.as_deref().map(RawValue::get),
            keys.oversight_keys.as_deref().map(RawValue::get),
        )
    })
}

/// Forgets the backoff, so that whatever is owed is due at once.
pub fn retry(state: &str, now: u64) -> Result<Step> {
    apply(state, now, &|transition| {
        transition.retry();
        Ok(())
    })
}

/// The view at `now`.
pub fn inspect(state: &str, now: u64) -> Result<View> {
    Ok(resume(state, now)?.gate().view())
}

/// The settled view. Only a settlement that was stored counts: one that this call derived could
/// still be lost.
pub fn release(state: &str, now: u64) -> Result<View> {
    let mut gate = Gate::decode(state)?;
    clock::tick(&mut gate.now, now)?;
    match gate.settlement {
        Some(_) => Ok(gate.view()),
        None => Err(gate.still_held()),
    }
}

/// What would close the obligation, a sentence for each way.
pub fn explain(state: &str, now: u64) -> Result<Vec<String>> {
    Ok(resume(state, now)?.gate().ways_to_close())
}

/// The signing input of a ruling, for the oversight `key`.
pub fn draft_ruling(state: &str, ruling: &Ruling, key: &str, now: u64) -> Result<String> {
    resume(state, now)?.gate().draft_ruling(ruling, key)
}

fn resume(state: &str, now: Millis) -> Result<Transition> {
    Transition::resume(Gate::decode(state)?, now)
}

fn apply(state: &str, now: Millis, event: &dyn Fn(&mut Transition) -> Result<()>) -> Result<Step> {
    let mut transition = resume(state, now)?;
    event(&mut transition)?;
    finish(transition)
}

fn finish(transition: Transition) -> Result<Step> {
    let step = transition.finish()?;
    Ok(Step {
        state: step.gate.encode()?,
        view: step.gate.view(),
        actions: step
            .tickets
            .iter()
            .map(|it| action(it, step.gate.request(it)))
            .collect(),
        records: step.records,
        budget_delta: budget_delta(&step.movements)?,
        result: step.result,
        wake_at: step.wake_at,
    })
}

/// The record cannot say that spending went down, and its hosts know nothing of a charge.
fn budget_delta(movements: &[Movement]) -> Result<BudgetDelta> {
    let mut delta = BudgetDelta {
        held: 0,
        spent: 0,
        written_off: 0,
    };
    for movement in movements {
        if !matches!(movement.event, Entry::Hold | Entry::Close) {
            return Err(Error::not_allowed(format!(
                "only the engine can book a {}",
                movement.event
            )));
        }
        delta.held += movement.held;
        delta.spent += movement.spent.cast_unsigned();
        delta.written_off += movement.written_off.cast_unsigned();
    }
    Ok(delta)
}

fn action(ticket: &Ticket, request: Request) -> Action {
    Action {
        kind: ticket.kind().to_owned(),
        ticket: match ticket {
            Ticket::Probe(surface) => Source::Probe(surface.clone()).to_string(),
            _ => ticket.kind().to_owned(),
        },
        request: request.http,
        detail: request.detail.unwrap_or_else(|| "{}".to_owned()),
    }
}

/// A ticket's name does not say which attempt it was. That matters only of a send.
fn read_ticket(gate: &Gate, name: &str, send: Option<u32>) -> Result<Ticket> {
    let schedule = &gate.schedule;
    Ok(match Source::named(name) {
        Some(Source::Send) => Ticket::Send(match (&gate.sends, send) {
            (None, _) => 0,
            (Some(sends), None) => sends.awaited(),
            (Some(sends), Some(attempt)) if (1..=sends.count).contains(&attempt) => attempt,
            (_, Some(attempt)) => {
                return Err(Error::invalid(format!(
                    "there was no send number {attempt}"
                )));
            }
        }),
        Some(Source::Answer) => Ticket::Answer(schedule.answers),
        Some(Source::Find) => Ticket::Find(schedule.find.attempts),
        Some(Source::Poll) => Ticket::Poll(schedule.poll.attempts),
        Some(Source::Cancel) => Ticket::Cancel(schedule.cancel.attempts),
        Some(Source::Compensate) => Ticket::Compensate(schedule.compensate.attempts),
        Some(Source::FetchKeys) => Ticket::FetchKeys,
        Some(Source::RevokeToken) => Ticket::RevokeToken,
        Some(Source::Probe(surface)) => Ticket::Probe(surface),
        Some(Source::Observe | Source::Recipe | Source::Approval) | None => {
            return Err(Ticket::takes_no_reply(name));
        }
    })
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ReportOptions {
    failure: Option<Failure>,
    retry_after: Option<Millis>,
    attempt: Option<u32>,
}

/// Why an outcome has no status.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Failure {
    NoAnswer,
    Unreachable,
    Unsendable,
    Unreadable,
}

fn read_outcome<'a>(
    outcome: &'a wit::gate::Outcome,
    options: &ReportOptions,
) -> Result<Outcome<'a>> {
    let (why, retry_after) = (outcome.body.as_str(), options.retry_after);
    let not_started = |may_pass| Outcome::NotStarted {
        why,
        may_pass,
        retry_after,
    };
    Ok(match (outcome.status, options.failure) {
        (Some(status), None) => Outcome::Answered {
            status,
            body: &outcome.body,
            challenge: outcome.challenge.as_deref(),
            retry_after,
        },
        (None, None | Some(Failure::NoAnswer)) => Outcome::NoAnswer { why },
        (None, Some(Failure::Unreachable)) => not_started(true),
        (None, Some(Failure::Unsendable)) => not_started(false),
        (None, Some(Failure::Unreadable)) => Outcome::Unreadable { why },
        (Some(_), Some(_)) => {
            return Err(Error::invalid(
                "an outcome has a status or a failure, and not both",
            ));
        }
    })
}

fn read_reason(options: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Options {
        reason: Option<String>,
    }
    json::options(options).map(|options: Options| options.reason)
}

/// The `options` of the terms. Any of them may be null.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    binding: Option<Binding>,
    tenant: Option<String>,
    context: Option<String>,
    route: Option<Box<RawValue>>,
    poll_after: Option<Millis>,
    poll_every: Option<Millis>,
    cooperative: Option<bool>,
    ledger: Option<String>,
    exemption: Option<Exemption>,
    settle: Option<Settle>,
    fee_cap: Option<u64>,
    send_within: Option<Millis>,
    confirm_within: Option<Millis>,
    stale_after: Option<Millis>,
    deadline: Option<Millis>,
    policy_version: Option<String>,
    supplier_keys: Option<Box<RawValue>>,
    oversight_keys: Option<Box<RawValue>>,
    card_url: Option<String>,
    authority: Option<AuthorityTerms>,
    budget: Option<String>,
    key: Option<String>,
    payload_digest: Option<String>,
    supersedes: Option<String>,
    accept_duplicate: Option<bool>,
}

fn read_terms(terms: &Terms) -> Result<NewTerms> {
    let options: Options = json::options(&terms.options)?;
    let protocol = Protocol::parse(&terms.protocol)?;
    let route = options.route.as_deref().map(Json::from);
    Ok(NewTerms {
        id: terms.id.clone(),
        protocol: Some(protocol),
        endpoint: terms.endpoint.clone(),
        delegator: terms.delegator.clone(),
        supplier: terms.supplier.clone(),
        class: terms.class.clone(),
        amount: terms.amount,
        currency: terms.currency.clone(),
        binding: options.binding.unwrap_or_default(),
        tenant: options.tenant,
        context: options.context,
        route: Route::read(route, protocol.plane().route_names())?,
        poll_after: options.poll_after,
        poll_every: options.poll_every,
        cooperative: options.cooperative.unwrap_or_default(),
        ledger: options.ledger,
        exemption: options.exemption,
        settle: options.settle.unwrap_or_default(),
        fee_cap: options.fee_cap.unwrap_or_default(),
        send_within: options.send_within,
        confirm_within: options.confirm_within,
        stale_after: options.stale_after,
        deadline: options.deadline,
        policy_version: options.policy_version,
        supplier_keys: options.supplier_keys.map(|jwks| jwks.get().to_owned()),
        oversight_keys: options.oversight_keys.map(|jwks| jwks.get().to_owned()),
        card_url: options.card_url,
        authority: options.authority,
        budget: options.budget,
        key: options.key,
        payload_digest: options.payload_digest,
        supersedes: options.supersedes,
        accept_duplicate: options.accept_duplicate.unwrap_or_default(),
        ..NewTerms::default()
    })
}
