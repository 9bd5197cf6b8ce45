//! A gate's facts, apart from when and how often things happened. The exhaustive search takes two
//! states with the same facts as one. A field that is not blanked here keeps them apart.

use super::schedule::Schedule;
use super::state::{Cause, Gate};
use crate::audit::Trail;
use crate::clock::Millis;
use crate::error::Result;
use crate::timeline::Reconciliation;

/// The state with its times and counters blanked. Of a time limit, all that is kept is whether it
/// will have passed so much `later`.
pub fn facts(state: &str, later: Millis) -> Result<String> {
    let mut gate = Gate::decode(state)?;
    gate.now += later;
    let (now, is_overdue) = (gate.now, gate.undo_is_overdue());
    gate.now = 0;
    gate.trail = Trail::default();
    gate.task.since = 0;

    // These say when an action is repeated, or an alarm sounds, and never whether money moves.
    gate.schedule = Schedule::default();
    gate.last_error = None;
    gate.announced = None;
    if let Some(sends) = &mut gate.sends {
        for send in &mut sends.pending {
            send.limit = (send.limit > now).into();
        }
        sends.first_at = 0;
        sends.latest_at = 0;
    }
    if let Some(undo) = &mut gate.undo {
        undo.since = 0;
        undo.was_overdue = is_overdue;
        undo.cause = Cause::Revoked;
        undo.was_in_flight = false;
        undo.went_unanswered = false;
        undo.cancel_acknowledged_at = None;
    }
    if let Some(receipt) = &mut gate.receipt {
        receipt.reconciliation = Reconciliation::default();
    }
    if let Some(settlement) = &mut gate.settlement {
        settlement.at = 0;
    }
    if let Some(open) = &mut gate.returning {
        open.opened_at = 0;
        open.closing.iter_mut().for_each(|it| it.at = 0);
    }
    gate.books.changed_at = 0;
    gate.encode()
}

/// The state with its times and counters kept, for a search in which a lease can run out. Only its
/// history is blanked.
pub fn timed_facts(state: &str) -> Result<String> {
    let mut gate = Gate::decode(state)?;
    gate.now = 0;
    gate.trail = Trail::default();
    gate.last_error = None;
    gate.announced = None;
    gate.books.changed_at = 0;
    gate.encode()
}
