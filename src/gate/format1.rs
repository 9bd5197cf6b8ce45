//! A gate as format 1 stored it, where a struct was its fields in order. These copies are frozen.
//! Enums need no copy, since their cases only ever grow at the end.

use serde::Deserialize;

use super::card::Extension;
use super::obligation::Alarm;
use super::sends::{self, Pending};
use super::settlement::{self, Reason};
use super::state::{self, Cause, Refusal};
use super::task::{self, Phase};
use super::terms::{self, Exemption, SEND_WITHIN, Settle};
use super::ticket::Source;
use super::{authority, schedule};
use crate::blob::Unknown;
use crate::blob::format1::{Key, Retry, Trail};
use crate::clock::Millis;
use crate::evidence::receipt::Outcome;
use crate::protocol::{self, Binding, Protocol, Route};
use crate::{evidence, timeline};

/// Declares a frozen struct, and its conversion into the live one. Each field keeps its name, and
/// is converted as it is `into` the live field, or by the function after `=>`. After `..` come the
/// fields that the live struct has gained.
macro_rules! frozen {
    ($name:ident => $live:path {
        $($field:ident: $type:ty $(=> $convert:expr)?),+ $(,)?
    } $(..|$old:ident| { $($gained:ident: $value:expr),+ $(,)? })?) => {
        #[derive(Deserialize)]
        struct $name {
            $($field: $type),+
        }

        impl From<$name> for $live {
            fn from(old: $name) -> Self {
                $(let $old = &old;)?
                Self {
                    $($($gained: $value,)+)?
                    $($field: frozen!(@convert old.$field $(, $convert)?)),+
                }
            }
        }
    };
    (@convert $value:expr) => { $value.into() };
    (@convert $value:expr, $convert:expr) => { $convert($value) };
}

fn each<Old: Into<New>, New>(list: Vec<Old>) -> Vec<New> {
    list.into_iter().map(Into::into).collect()
}

fn if_any<Old: Into<New>, New>(option: Option<Old>) -> Option<New> {
    option.map(Into::into)
}

fn key_set(keys: Vec<Key>) -> evidence::KeySet {
    keys.into_iter().map(evidence::Key::from).collect()
}

#[derive(Deserialize)]
pub(super) struct Gate {
    terms: Terms,
    peer: Peer,
    trust: Trust,
    opened_at: Millis,
    now: Millis,
    sends: Option<Sends>,
    task: Task,
    undo: Option<Undo>,
    receipt: Option<HeldReceipt>,
    settlement: Option<Settlement>,
    disputed: bool,
    scope_refused: bool,
    last_error: Option<LastError>,
    schedule: Schedule,
    authority: Option<Authority>,
    announced: Option<Alarm>,
    trail: Trail,
}

impl From<Gate> for state::Gate {
    fn from(old: Gate) -> Self {
        let last_error: Option<state::LastError> = if_any(old.last_error);
        Self {
            terms: old.terms.into(),
            peer: old.peer.into(),
            trust: old.trust.into(),
            opened_at: old.opened_at,
            now: old.now,
            sends: if_any(old.sends),
            task: old.task.into(),
            undo: if_any(old.undo),
            receipt: if_any(old.receipt),
            settlement: if_any(old.settlement),
            disputed: old.disputed,
            refusal: old.scope_refused.then_some(Refusal::Scope),
            schedule: schedule::Schedule {
                poll_failed: last_error
                    .as_ref()
                    .is_some_and(|it| it.source == Source::Poll),
                ..old.schedule.into()
            },
            last_error,
            authority: if_any(old.authority),
            announced: old.announced,
            trail: old.trail.into(),
            extension: Extension::Working,
            recipe: None,
            books: Default::default(),
            reader: None,
            approval: None,
            returning: None,
            relayed: None,
            references: Vec::new(),
            unknown: Unknown::default(),
        }
    }
}

#[derive(Deserialize)]
struct Sends {
    count: u32,
    first_at: Millis,
    latest_at: Millis,
    latest_had_outcome: bool,
}

impl From<Sends> for sends::Sends {
    fn from(old: Sends) -> Self {
        let latest = Pending {
            attempt: old.count,
            limit: old.latest_at.saturating_add(SEND_WITHIN),
        };
        Self {
            count: old.count,
            first_at: old.first_at,
            latest_at: old.latest_at,
            pending: Vec::from_iter((!old.latest_had_outcome).then_some(latest)),
            // Which outcome a send had was not kept.
            may_have_started: old.latest_had_outcome || old.count > 1,
            began_in_format_1: true,
        }
    }
}

frozen!(Terms => terms::Terms {
    id: String,
    delegator: String,
    supplier: String,
    class: String,
    amount: u64,
    currency: String,
    exemption: Option<Exemption>,
    ledger: Option<String>,
    settle: Settle,
    fee_cap: u64,
    confirm_within: Millis,
    stale_after: Millis,
    deadline: Option<Millis>,
    poll_after: Millis,
    poll_every: Millis,
    policy_version: Option<String>,
    budget: Option<String>,
    business_key: Option<BusinessKey> => if_any,
} ..|_old| {
    send_within: SEND_WITHIN,
    accounts: Vec::new(),
    actor: None,
    labels: Default::default(),
    summary: None,
    approval_only_permits: false,
});

frozen!(BusinessKey => terms::BusinessKey {
    name: String,
    payload: [u8; 16],
    supersedes: Option<String>,
    accept_duplicate: bool,
});

frozen!(Peer => protocol::Peer {
    protocol: Protocol,
    endpoint: String,
    binding: Binding,
    tenant: Option<String>,
    context: Option<String>,
    route: Route,
});

frozen!(Trust => state::Trust {
    supplier: Vec<Key> => key_set,
    oversight: Vec<Key> => key_set,
    card_url: Option<String>,
    keys_are_stale: bool,
    identity_revoked: bool,
});

frozen!(Task => task::Task {
    id: Option<String>,
    phase: Phase,
    since: Millis,
    spelling: Option<String>,
    generation: u32,
} ..|old| {
    run: None,
    was_seen_completed: old.phase == Phase::Completed,
    is_unreadable: false,
    is_anothers: false,
});

frozen!(Undo => state::Undo {
    cause: Cause,
    since: Millis,
    was_in_flight: bool,
    cancel_had_outcome: bool,
    cancel_acknowledged_at: Option<Millis>,
    poll_first: bool,
    went_unanswered: bool,
} ..|_old| { was_overdue: false });

frozen!(HeldReceipt => state::HeldReceipt {
    seq: u64,
    outcome: Outcome,
    fee: u64,
    reconciliation: Reconciliation,
} ..|_old| { saw_no_work: false });

frozen!(Reconciliation => timeline::Reconciliation {
    quiet_at: Option<Millis>,
    compensation_started_at: Option<Millis>,
    effects: Vec<EffectTimes> => each,
});

frozen!(EffectTimes => timeline::EffectTimes {
    stands: bool,
    committed_at: Option<Millis>,
    compensated_at: Option<Millis>,
    verified_at: Option<Millis>,
});

frozen!(Settlement => settlement::Settlement {
    reason: Reason,
    spent: u64,
    written_off: u64,
    paid: bool,
    at: Millis,
});

frozen!(LastError => state::LastError {
    source: String => |name: String| Source::named(&name).unwrap_or(Source::Observe),
    text: String,
});

frozen!(Schedule => schedule::Schedule {
    cancel: Retry,
    compensate: Retry,
    poll: Retry,
    find: Retry,
    resend: Retry,
    fetch_keys: Retry,
    answers: u32,
} ..|_old| { poll_failed: false });

frozen!(Authority => authority::Authority {
    revocation_endpoint: String,
    second_credential: bool,
    expires_at: Option<Millis>,
    probe_every: Millis,
    surfaces: Vec<Surface> => each,
    revocation: Retry,
    revocation_had_outcome: bool,
    revocation_answered: bool,
    denial_recorded: bool,
});

frozen!(Surface => authority::Surface {
    name: String,
    url: String,
    by_introspection: bool,
    cache_window: Millis,
    probe: Retry,
    refused_at: Option<Millis>,
    unobservable: bool,
    calls: u32,
    calls_let_in: u32,
});
