//! One delegation's timeline. What was not observed is null.

use super::{EffectTimes, Reconciliation};
use crate::clock::Millis;
use crate::error::Result;
use crate::evidence::receipt::Outcome;
use crate::gate::Gate;
use crate::json::{self, Object};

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
    let sent = gate.sends.map(|sends| sends.first_at);
    let ended = gate.task.phase.has_ended().then_some(gate.task.since);
    let quiet = evidence.and_then(|it| it.quiet_at);
    let committed = effects.iter().filter_map(|it| it.committed_at).max();
    let (compensated, verified) = (last(|it| it.compensated_at), last(|it| it.verified_at));

    let chain = Object::new()
        .with_nullable("revoke_requested", revoked)
        .with_nullable("authority_denied", denied)
        .with_nullable("request_sent", sent)
        .with_nullable("inflight_terminated_or_completed", quiet)
        .with_nullable("external_effect_committed", committed)
        .with_nullable(
            "compensation_started",
            evidence.and_then(|it| it.compensation_started_at),
        )
        .with_nullable("compensation_succeeded", compensated)
        .with_nullable("post_state_verified", verified);
    let effects_are_known = evidence.is_some() || gate.had_no_effects();
    Ok(Object::new()
        .with("event_id", &view.id)
        .with("idempotency_key", &view.id)
        .with("action_surface", &view.protocol)
        .with_nullable("policy_version", &gate.terms.policy_version)
        .with_json(
            "result",
            &view
                .reason
                .map_or_else(|| json::write(&view.obligation), |it| json::write(&it)),
        )
        .with_nullable("revoke_requested_at", revoked)
        .with_nullable("deny_effective_at", denied)
        .with_nullable("request_sent_at", sent)
        .with_nullable(
            "cancel_ack_at",
            gate.undo.and_then(|undo| undo.cancel_acknowledged_at),
        )
        .with_nullable("status_observed_at", ended)
        .with_nullable("inflight_completed_at", quiet)
        .with_nullable("external_commit_at", committed)
        .with_nullable("compensation_at", compensated)
        .with_nullable("post_state_verified_at", verified)
        .with(
            "in_flight",
            gate.undo.is_some_and(|undo| undo.was_in_flight),
        )
        .with_json_nullable(
            "effects",
            effects_are_known.then(|| json::array(effects.iter().map(effect))),
        )
        .with_json("surfaces", &surfaces(&gate))
        .nest("chain", chain)
        .finish())
}

/// A receipt that says `unknown`, or whose signer is no longer trusted, shows nothing.
fn evidence(gate: &Gate) -> Option<&Reconciliation> {
    let receipt = gate.receipt.as_ref()?;
    (receipt.outcome != Outcome::Unknown && !gate.trust.identity_revoked)
        .then_some(&receipt.reconciliation)
}

fn effect(times: &EffectTimes) -> Object {
    Object::new()
        .with("stands", times.stands)
        .with_nullable("committed_at", times.committed_at)
        .with_nullable("compensated_at", times.compensated_at)
        .with_nullable("verified_at", times.verified_at)
}

fn surfaces(gate: &Gate) -> String {
    let revoked = gate
        .authority
        .iter()
        .filter(|authority| authority.was_revoked());
    json::array(revoked.flat_map(|authority| {
        authority.surfaces.iter().map(|surface| {
            Object::new()
                .with("name", &surface.name)
                .with_nullable(
                    "deny_effective_at",
                    surface.denied_from().filter(|at| *at <= gate.now),
                )
                .with_nullable("deny_bound_at", authority.bound(surface))
                .with("calls", surface.calls)
                .with("calls_let_in", surface.calls_let_in)
        })
    }))
}
