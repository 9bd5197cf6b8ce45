//! When each layer of stopping took effect.
//!
//! A task's status fills only the control plane's fields. The end of work in flight, and all that
//! follows it, come from a receipt, and so are on the supplier's clock.

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::error::Result;
use crate::evidence::receipt::{Claims, Effect, Status};
use crate::gate::Gate;
use crate::json::{self, Object};

/// A receipt's effects, summed up so that a state stays small.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reconciliation {
    fenced_at: Option<Millis>,
    quiet_at: Option<Millis>,
    first_begun_at: Option<Millis>,
    last_committed_at: Option<Millis>,
    compensation_started_at: Option<Millis>,
    /// Absent unless it is known for every effect that needed undoing. So is `verified_at`.
    compensated_at: Option<Millis>,
    verified_at: Option<Millis>,
}

impl Reconciliation {
    pub fn of(receipt: &Claims) -> Self {
        let effects = || {
            receipt
                .effects
                .iter()
                .filter(|it| it.status != Status::Absent)
        };
        let last_of_all = |time: fn(&Effect) -> Option<Millis>| {
            let times: Option<Vec<_>> = effects().map(time).collect();
            times?.into_iter().max()
        };
        Self {
            fenced_at: receipt.fenced_at,
            quiet_at: receipt.quiet_at,
            first_begun_at: effects().filter_map(|it| it.begun_at).min(),
            last_committed_at: effects().filter_map(|it| it.committed_at).max(),
            compensation_started_at: effects().filter_map(|it| it.compensation_started_at).min(),
            compensated_at: last_of_all(|it| it.compensated_at),
            verified_at: last_of_all(|it| it.verified_at),
        }
    }
}

pub fn row(state: &str) -> Result<String> {
    let gate = Gate::decode(state)?;
    let view = gate.view();
    let evidence = gate.receipt.as_ref().map(|receipt| &receipt.reconciliation);
    let ended_at = gate.task.phase.has_ended().then_some(gate.task.since);
    let times = [
        ("revoke_requested_at", gate.undo.map(|undo| undo.since)),
        ("deny_effective_at", None),
        ("request_sent_at", gate.sends.map(|sends| sends.first_at)),
        (
            "cancel_ack_at",
            gate.undo.and_then(|undo| undo.cancel_acknowledged_at),
        ),
        ("status_observed_at", ended_at),
        ("inflight_completed_at", evidence.and_then(|it| it.quiet_at)),
        (
            "external_commit_at",
            evidence.and_then(|it| it.last_committed_at),
        ),
        ("compensation_at", evidence.and_then(|it| it.compensated_at)),
        (
            "post_state_verified_at",
            evidence.and_then(|it| it.verified_at),
        ),
    ];
    let row = Object::new()
        .with("event_id", &view.id)
        .with("idempotency_key", &view.id)
        .with("action_surface", &view.protocol)
        .with_nullable("policy_version", &gate.terms.policy_version)
        .with_json(
            "result",
            &view
                .reason
                .as_ref()
                .map_or_else(|| json::write(&view.obligation), json::write),
        );
    Ok(times
        .iter()
        .fold(row, |row, (name, at)| row.with_nullable(name, at))
        .finish())
}
