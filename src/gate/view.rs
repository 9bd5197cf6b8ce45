//! The gate as its host sees it.

use super::state::Gate;
use super::task::Phase;
use crate::json::Object;
use crate::wit::gate::{TaskState, View};

impl Gate {
    pub(crate) fn view(&self) -> View {
        let (terms, settlement) = (&self.terms, self.settlement);
        View {
            id: terms.id.clone(),
            protocol: self.peer.protocol.to_string(),
            delegator: terms.delegator.clone(),
            supplier: terms.supplier.clone(),
            task: self.task.phase.into(),
            task_id: self.task.id.clone(),
            obligation: self.obligation(),
            authority: self.authority_standing(),
            reason: settlement.map(|it| it.reason.to_string()),
            disputed: self.disputed,
            currency: terms.currency.clone(),
            amount: terms.amount,
            held: settlement.map_or(terms.amount, |_| 0),
            spent: settlement.map_or(0, |it| it.spent),
            written_off: settlement.map_or(0, |it| it.written_off),
            released: settlement.map_or(0, |it| it.released(terms.amount)),
            opened_at: self.opened_at,
            last_error: self
                .last_error
                .as_ref()
                .map(|it| format!("{}: {}", it.source, it.text)),
            detail: self.detail().finish(),
        }
    }

    fn detail(&self) -> Object {
        let (terms, peer) = (&self.terms, &self.peer);
        let key = terms.business_key.as_ref();
        let undo = self.undo.map(|undo| {
            Object::new()
                .with("cause", undo.cause)
                .with("since", undo.since)
        });
        let receipt = self.receipt.as_ref().map(|receipt| {
            Object::new()
                .with("seq", receipt.seq)
                .with("outcome", receipt.outcome)
                .with("fee", receipt.fee)
        });
        Object::new()
            .with("endpoint", &peer.endpoint)
            .with("binding", peer.binding)
            .with("tenant", &peer.tenant)
            .with("context", &peer.context)
            .with("route", peer.route.to_json())
            .with("class", &terms.class)
            .with("cooperative", terms.ledger.is_some())
            .with("exemption", terms.exemption)
            .with("card_url", &self.trust.card_url)
            .with("budget", &terms.budget)
            .with("key", key.map(|key| &key.name))
            .with("supersedes", key.map(|key| &key.supersedes))
            .with("peer_state", &self.task.spelling)
            .nest("undo", undo)
            .with("escalation", self.escalation())
            .nest("receipt", receipt)
            .with("next_action_at", self.next_action_at())
            .with("closed_at", self.settlement.map(|it| it.at))
    }
}

impl From<Phase> for TaskState {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Unsent => Self::Unsent,
            Phase::InDoubt => Self::InDoubt,
            Phase::Working => Self::Working,
            Phase::Interrupted => Self::Interrupted,
            Phase::Completed => Self::Completed,
            Phase::Failed => Self::Failed,
            Phase::Canceled => Self::Canceled,
            Phase::Rejected => Self::Rejected,
            Phase::Gone => Self::Gone,
        }
    }
}
