//! The gate as its host sees it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::approval::State;
use super::attention::Need;
use super::balance::Flag;
use super::obligation::Escalation;
use super::recipe::{Amount, Basis};
use super::settlement::Reason;
use super::state::{Cause, Gate};
use super::task::Phase;
use super::terms::Exemption;
use crate::clock::Millis;
use crate::evidence::receipt::Outcome;
use crate::json;
use crate::protocol::Binding;
use crate::wit::gate::{Obligation, TaskState, View};

/// The view's `detail`, which may gain members as the WIT's record cannot.
#[derive(Serialize)]
struct Detail<'a> {
    endpoint: &'a str,
    binding: Binding,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    route: Option<serde_json::Value>,
    class: &'a str,
    cooperative: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exemption: Option<Exemption>,
    #[serde(skip_serializing_if = "Option::is_none")]
    card_url: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    supersedes: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    send_limit: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    peer_state: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    undo: Option<UndoDetail>,
    #[serde(skip_serializing_if = "Option::is_none")]
    escalation: Option<Escalation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<ReceiptDetail>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_action_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    basis: Option<Basis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recipe: Option<RecipeDetail<'a>>,
    #[serde(flatten)]
    money: MoneyDetail<'a>,
}

/// Who asked for what, and what has become of the money besides the hold's own figures.
#[derive(Serialize)]
struct MoneyDetail<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    actor: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: &'a BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    references: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    budgets: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    opening_amount: Option<u64>,
    /// As the reader gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<u64>,
    /// Only if it is not what the close spent and wrote off.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_entry: Option<u32>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    flags: &'a [Flag],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    needs: Vec<Need>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<ApprovalDetail<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#return: Option<ReturnDetail<'a>>,
}

#[derive(Serialize)]
struct ApprovalDetail<'a> {
    state: State,
    amount: u64,
    raise: bool,
    budgets: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    asked_by: Option<&'a str>,
    asked_at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<&'a str>,
}

#[derive(Serialize)]
struct ReturnDetail<'a> {
    number: u32,
    obligation: Obligation,
    opened_at: Millis,
    why: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<&'a str>,
    amount: u64,
    fee_cap: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    escalation: Option<Escalation>,
    #[serde(flatten)]
    closed: Option<ReturnClosed>,
}

#[derive(Serialize)]
struct ReturnClosed {
    reason: Reason,
    basis: Basis,
    credited: u64,
    closed_at: Millis,
}

#[derive(Serialize)]
struct RecipeDetail<'a> {
    name: &'a str,
    orders: Vec<OrderDetail<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    search_until: Option<Millis>,
}

#[derive(Serialize)]
struct OrderDetail<'a> {
    #[serde(rename = "ref")]
    reference: &'a str,
    undone: bool,
}

#[derive(Serialize)]
struct UndoDetail {
    cause: Cause,
    since: Millis,
}

#[derive(Serialize)]
struct ReceiptDetail {
    seq: u64,
    outcome: Outcome,
    fee: u64,
}

impl Gate {
    /// How things stand at the gate's own time.
    pub fn view(&self) -> View {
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
            held: self.held(),
            spent: settlement.map_or(0, |it| it.spent),
            written_off: settlement.map_or(0, |it| it.written_off),
            released: self.released().unwrap_or_default(),
            opened_at: self.opened_at,
            last_error: self
                .last_error
                .as_ref()
                .map(|it| format!("{}: {}", it.source, it.text)),
            detail: self.detail(),
        }
    }

    fn detail(&self) -> String {
        let (terms, peer) = (&self.terms, &self.peer);
        let key = terms.business_key.as_ref();
        json::write(&Detail {
            endpoint: &peer.endpoint,
            binding: peer.binding,
            tenant: peer.tenant.as_deref(),
            context: peer.context.as_deref(),
            route: peer.route.to_json(),
            class: &terms.class,
            cooperative: terms.ledger.is_some(),
            exemption: terms.exemption,
            card_url: self.trust.card_url.as_deref(),
            budget: terms.budget.as_deref(),
            key: key.map(|key| key.name.as_str()),
            supersedes: key.and_then(|key| key.supersedes.as_deref()),
            send_limit: self.in_flight_until(),
            peer_state: self.task.spelling.as_deref(),
            undo: self.undo.map(|undo| UndoDetail {
                cause: undo.cause,
                since: undo.since,
            }),
            escalation: self.escalation(),
            receipt: self.receipt.as_ref().map(|receipt| ReceiptDetail {
                seq: receipt.seq,
                outcome: receipt.outcome,
                fee: receipt.fee,
            }),
            next_action_at: self.next_action_at(),
            closed_at: self.settlement.map(|it| it.at),
            basis: self.settlement.map(|it| self.basis(it)),
            money: self.money_detail(),
            recipe: self.recipe.as_ref().map(|recipe| RecipeDetail {
                name: &recipe.name,
                orders: (recipe.orders.iter())
                    .map(|order| OrderDetail {
                        reference: &order.reference,
                        undone: order.fee.is_some(),
                    })
                    .collect(),
                search_until: recipe.search_until,
            }),
        })
    }

    fn money_detail(&self) -> MoneyDetail<'_> {
        let (terms, books) = (&self.terms, &self.books);
        let price = self.reader.as_ref().and_then(|it| it.price);
        MoneyDetail {
            actor: terms.actor.as_deref(),
            labels: &terms.labels,
            references: self.references(),
            summary: terms.summary.as_deref(),
            budgets: self.accounts().into_iter().map(|(name, _)| name).collect(),
            opening_amount: (books.raised > 0).then(|| self.opening_amount()),
            price: match price {
                Some(Amount::Is(price)) => Some(price),
                _ => None,
            },
            total: (books.spent_since != 0 || books.written_off_since != 0).then(|| self.total()),
            last_entry: self.settlement.map(|_| self.last_entry()),
            flags: &books.flags,
            needs: self.needs(),
            approval: self.approval.as_ref().map(|it| ApprovalDetail {
                state: it.state,
                amount: it.amount,
                raise: it.is_raise,
                budgets: &it.budgets,
                asked_by: it.asked_by.as_deref(),
                asked_at: it.asked_at,
                expires_at: self.approval_lapses_at(),
                by: it.by.as_deref(),
            }),
            r#return: self.returning.as_ref().map(|it| ReturnDetail {
                number: it.number,
                obligation: self.standing(),
                opened_at: it.opened_at,
                why: &it.why,
                by: it.by.as_deref(),
                amount: it.amount,
                fee_cap: it.fee_cap,
                escalation: self.escalation(),
                closed: it
                    .closing
                    .zip(it.credited())
                    .map(|(closing, credited)| ReturnClosed {
                        reason: closing.reason,
                        basis: self.basis(closing),
                        credited,
                        closed_at: closing.at,
                    }),
            }),
        }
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
