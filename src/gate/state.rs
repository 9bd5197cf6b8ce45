//! The facts that a gate stores. `blob::record` says how a stored type may change.

use serde::{Deserialize, Serialize};

use super::approval::Approval;
use super::authority::Authority;
use super::balance::Books;
use super::card::Extension;
use super::collection::Relayed;
use super::format1;
use super::obligation::Alarm;
use super::price::Reader;
use super::recipe::Recipe;
use super::returns::Return;
use super::schedule::Schedule;
use super::sends::Sends;
use super::settlement::Settlement;
use super::task::Task;
use super::terms::Terms;
use super::ticket::Source;
use crate::audit::Trail;
use crate::blob::{self, Kind, Unknown};
use crate::clock::Millis;
use crate::error::Result;
use crate::evidence::receipt::Outcome;
use crate::evidence::{KeySet, ruling};
use crate::money;
use crate::protocol::{Binding, Peer, Protocol, Route, Subject};
use crate::timeline::Reconciliation;

/// One delegation, as its buyer knows it. Only a [`Transition`](super::Transition) changes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Gate {
    pub terms: Terms,
    pub peer: Peer,
    pub trust: Trust,
    pub opened_at: Millis,
    /// The time of the latest event.
    pub now: Millis,
    pub sends: Option<Sends>,
    pub task: Task,
    pub undo: Option<Undo>,
    /// The newest valid receipt.
    pub receipt: Option<HeldReceipt>,
    /// How the hold closed. For whether anything is still owed, ask [`Gate::closing`].
    pub settlement: Option<Settlement>,
    pub disputed: bool,
    /// Why the peer's latest answer kept us out, if it did.
    pub refusal: Option<Refusal>,
    pub last_error: Option<LastError>,
    pub schedule: Schedule,
    pub authority: Option<Authority>,
    /// What the audit trail was last told of the obligation, so that each change is recorded once.
    pub announced: Option<Alarm>,
    pub trail: Trail,
    pub extension: Extension,
    /// For a supplier that signs no receipts, if the user has one.
    pub recipe: Option<Recipe>,
    pub books: Books,
    pub reader: Option<Reader>,
    pub approval: Option<Approval>,
    pub returning: Option<Return>,
    /// The supplier's own, besides those of a recipe's orders.
    pub references: Vec<String>,
    /// Present if an agent asked for it through a gateway.
    pub relayed: Option<Relayed>,
    pub unknown: Unknown,
}

blob::record!(Gate {
    2: terms,
    4: peer as StoredPeer,
    6: trust,
    8: opened_at,
    10: now,
    12: sends,
    14: task,
    16: undo,
    18: receipt,
    20: settlement,
    22: disputed,
    24: refusal,
    26: last_error,
    28: schedule,
    30: authority,
    32: announced,
    34: trail,
    36: extension,
    38: recipe,
    40: books,
    42: reader,
    44: approval,
    46: returning,
    48: references,
    60: relayed,
    ..unknown
});

/// A [`Peer`] as a record. Its own serde form is for JSON, and could not gain a field in a state.
struct StoredPeer {
    protocol: Protocol,
    endpoint: String,
    binding: Binding,
    tenant: Option<String>,
    context: Option<String>,
    route: Route,
}

blob::record!(StoredPeer {
    2: protocol,
    4: endpoint,
    6: binding,
    8: tenant,
    10: context,
    12: route
});

impl From<Peer> for StoredPeer {
    fn from(peer: Peer) -> Self {
        Self {
            protocol: peer.protocol,
            endpoint: peer.endpoint,
            binding: peer.binding,
            tenant: peer.tenant,
            context: peer.context,
            route: peer.route,
        }
    }
}

impl From<StoredPeer> for Peer {
    fn from(stored: StoredPeer) -> Self {
        Self {
            protocol: stored.protocol,
            endpoint: stored.endpoint,
            binding: stored.binding,
            tenant: stored.tenant,
            context: stored.context,
            route: stored.route,
        }
    }
}

/// Whose evidence counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Trust {
    pub supplier: KeySet,
    pub oversight: KeySet,
    /// Where the supplier's keys came from, unless the user pinned them.
    pub card_url: Option<String>,
    /// A receipt named a key that the card may since have gained.
    pub keys_are_stale: bool,
    pub identity_revoked: bool,
}

blob::record!(Trust {
    2: supplier,
    4: oversight,
    6: card_url,
    8: keys_are_stale,
    10: identity_revoked
});

/// An undo is owed. Nothing takes this back, not even the task's completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Undo {
    pub cause: Cause,
    pub since: Millis,
    /// The work had been sent, and its task had not been seen to end.
    pub was_in_flight: bool,
    pub cancel_had_outcome: bool,
    pub cancel_acknowledged_at: Option<Millis>,
    /// The peer said "not cancelable", which proves nothing, and has not been polled since.
    pub poll_first: bool,
    /// A cancel or a compensate met silence or a server error.
    pub went_unanswered: bool,
    /// It was overdue before the clock was set back, and stays so.
    pub was_overdue: bool,
}

blob::record!(Undo {
    2: cause,
    4: since,
    6: was_in_flight,
    8: cancel_had_outcome,
    10: cancel_acknowledged_at,
    12: poll_first,
    14: went_unanswered,
    16: was_overdue
});

/// Why an undo is owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Revoked,
    IdentityRevoked,
    Deadline,
    TaskEnded,
    SendDeclined,
    Receipt,
    Returned,
}

/// What the gate needs of a receipt. The audit trail has the whole of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HeldReceipt {
    pub seq: u64,
    pub outcome: Outcome,
    pub fee: u64,
    pub reconciliation: Reconciliation,
    /// It names no task and no effect: the supplier never saw work under this delegation's id.
    pub saw_no_work: bool,
}

blob::record!(HeldReceipt {
    2: seq,
    4: outcome,
    6: fee,
    8: reconciliation,
    10: saw_no_work
});

/// What a peer's gatekeeper objected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Refusal {
    /// The token is good, and lacks a scope.
    Scope,
    /// It takes none of the credentials that the host has.
    Credential,
}

/// The latest failure, for a person to read. No rule depends on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LastError {
    pub source: Source,
    pub text: String,
}

blob::record!(LastError { 2: source, 4: text });

impl Gate {
    /// Reads a stored state, of any released format.
    pub fn decode(state: &str) -> Result<Self> {
        let gate = blob::decode::<Self, format1::Gate>(Kind::Gate, state)?;
        gate.check_money()?;
        Ok(gate)
    }

    /// The state to store, in the current format.
    pub fn encode(&self) -> Result<String> {
        blob::encode(Kind::Gate, self)
    }

    /// Whether only a receipt or a ruling can count the work as undone. No exemption covers a return.
    pub fn is_gated(&self) -> bool {
        self.terms.exemption.is_none() || self.returning.is_some()
    }

    /// Whether the supplier signs receipts that count. Any other agent would read a request to
    /// compensate as new work.
    pub fn supplier_can_attest(&self) -> bool {
        self.terms.ledger.is_some() && !self.trust.identity_revoked
    }

    /// What the protocols need to know of this delegation.
    pub fn subject(&self) -> Subject<'_> {
        Subject {
            peer: &self.peer,
            delegation: &self.terms.id,
            delegator: &self.terms.delegator,
            task: self.task.id.as_deref(),
            run: self.task.run.as_deref(),
        }
    }

    pub(super) fn case(&self) -> ruling::Case<'_> {
        ruling::Case {
            delegator: &self.terms.delegator,
            id: &self.terms.id,
            hold: self.at_stake(),
            returning: self.returning.as_ref().map(|it| it.number),
            currency: &self.terms.currency,
        }
    }

    /// An amount of this delegation's currency, for a message.
    pub(super) fn describe(&self, minor_units: u64) -> String {
        money::describe(minor_units, &self.terms.currency)
    }
}
