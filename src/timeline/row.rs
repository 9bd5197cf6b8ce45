//! One delegation's timeline. What was not observed is null.

use serde::Serialize;

use super::{EffectTimes, Reconciliation};
use crate::clock::Millis;
use crate::error::Result;
use crate::evidence::receipt::Outcome;
use crate::gate::Gate;
use crate::json;
use crate::wit::gate::Obligation;

#[derive(Serialize)]
struct Row<'a> {
    event_id: &'a str,
    idempotency_key: &'a str,
    action_surface: &'a str,
    policy_version: Option<&'a str>,
    result: Standing<'a>,
    revoke_requested_at: Option<Millis>,
    deny_effective_at: Option<Millis>,
    request_sent_at: Option<Millis>,
    cancel_ack_at: Option<Millis>,
    status_observed_at: Option<Millis>,
    inflight_completed_at: Option<Millis>,
    external_commit_at: Option<Millis>,
    compensation_at: Option<Millis>,
    post_state_verified_at: Option<Millis>,
    in_flight: bool,
    effects: Option<Vec<Effect>>,
    surfaces: Vec<Surface<'a>>,
    chain: Chain,
}

/// The obligation while it is open, and then the reason for which it closed.
#[derive(Serialize)]
#[serde(untagged)]
enum Standing<'a> {
    Open(Obligation),
    Closed(&'a str),
}

#[derive(Serialize)]
struct Effect {
    stands: bool,
    committed_at: Option<Millis>,
    compensated_at: Option<Millis>,
    verified_at: Option<Millis>,
}

#[derive(Serialize)]
struct Surface<'a> {
    name: &'a str,
    deny_effective_at: Option<Millis>,
    deny_bound_at: Option<Millis>,
    calls: u32,
    calls_let_in: u32,
}

#[derive(Serialize)]
struct Chain {
    revoke_requested: Option<Millis>,
    authority_denied: Option<Millis>,
    request_sent: Option<Millis>,
    inflight_terminated_or_completed: Option<Millis>,
    external_effect_committed: Option<Millis>,
    compensation_started: Option<Millis>,
    compensation_succeeded: Option<Millis>,
    post_state_verified: Option<Millis>,
}

/// A gate's timeline, as one JSON object.
pub fn row(state: &str) -> Result<String> {
    let gate = Gate::decode(state)?;
    let view = gate.view();
    let evidence = evidence(&gate);
    let effects = evidence.map_or(&[][..], |it| &it.effects);
    // The last effect to get that far, if they all did.
    let last = |time: fn(&EffectTimes) -> Option<Millis>| {
        effects
            .iter()
            .try_fold(None, |last, effect| Some(last.max(Some(time(effect)?))))?
    };

    let revoked = gate.undo.map(|undo| undo.since);
    let denied = gate
        .authority
        .as_ref()
        .and_then(|it| it.denied_from())
        .filter(|at| *at <= gate.now);
    let sent = gate.sends.as_ref().map(|sends| sends.first_at);
    let ended = gate.task.phase.has_ended().then_some(gate.task.since);
    let quiet = evidence.and_then(|it| it.quiet_at);
    let committed = effects.iter().filter_map(|it| it.committed_at).max();
    let (compensated, verified) = (last(|it| it.compensated_at), last(|it| it.verified_at));

    let effects_are_known = evidence.is_some() || gate.had_no_effects();
    Ok(json::write(&Row {
        event_id: &view.id,
        idempotency_key: &view.id,
        action_surface: &view.protocol,
        policy_version: gate.terms.policy_version.as_deref(),
        result: view
            .reason
            .as_deref()
            .map_or(Standing::Open(view.obligation), Standing::Closed),
        revoke_requested_at: revoked,
        deny_effective_at: denied,
        request_sent_at: sent,
        cancel_ack_at: gate.undo.and_then(|undo| undo.cancel_acknowledged_at),
        status_observed_at: ended,
        inflight_completed_at: quiet,
        external_commit_at: committed,
        compensation_at: compensated,
        post_state_verified_at: verified,
        in_flight: gate.undo.is_some_and(|undo| undo.was_in_flight),
        effects: effects_are_known.then(|| effects.iter().map(effect).collect()),
        surfaces: surfaces(&gate),
        chain: Chain {
            revoke_requested: revoked,
            authority_denied: denied,
            request_sent: sent,
            inflight_terminated_or_completed: quiet,
            external_effect_committed: committed,
            compensation_started: evidence.and_then(|it| it.compensation_started_at),
            compensation_succeeded: compensated,
            post_state_verified: verified,
        },
    }))
}

/// A receipt that says `unknown`, or whose signer is no longer trusted, shows nothing.
fn evidence(gate: &Gate) -> Option<&Reconciliation> {
    let receipt = gate.receipt.as_ref()?;
    (receipt.outcome != Outcome::Unknown && !gate.trust.identity_revoked)
        .then_some(&receipt.reconciliation)
}

fn effect(times: &EffectTimes) -> Effect {
    Effect {
        stands: times.stands,
        committed_at: times.committed_at,
        compensated_at: times.compensated_at,
        verified_at: times.verified_at,
    }
}

fn surfaces(gate: &Gate) -> Vec<Surface<'_>> {
    let Some(authority) = gate.authority.as_ref().filter(|it| it.was_revoked()) else {
        return Vec::new();
    };
    let surfaces = authority.surfaces.iter().map(|surface| Surface {
        name: &surface.name,
        deny_effective_at: surface.denied_from().filter(|at| *at <= gate.now),
        deny_bound_at: authority.bound(surface),
        calls: surface.calls,
        calls_let_in: surface.calls_let_in,
    });
    surfaces.collect()
}
