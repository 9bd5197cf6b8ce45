//! Work that an agent asked for through a gateway is paid for once the agent has heard of it.
//!
//! An agent whose answer was lost believes that it has ordered nothing. So an order waits to be
//! collected, and if nobody comes for it, it is flagged or undone. Any worker sees to that.

use super::balance::Flag;
use super::event::{Event, Stated};
use super::state::{Cause, Gate};
use super::terms::Settle;
use super::transition::Transition;
use crate::blob;
use crate::clock::Millis;

/// What a gate keeps of the call that a gateway relayed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Relayed {
    pub caller: String,
    pub upstream: String,
    /// A digest of what was asked for, which the same call shares.
    pub call: [u8; 16],
    pub repeat_within: Millis,
    pub undo_uncollected: bool,
    /// When there first was something to collect: a task, or an order that had gone through.
    pub ready_at: Option<Millis>,
    pub is_collected: bool,
    /// The upstream has asked a question, and the call is to be made again with the answer.
    pub awaits_round: bool,
}

blob::record!(Relayed {
    2: caller,
    4: upstream,
    6: call,
    8: repeat_within,
    10: undo_uncollected,
    12: ready_at,
    14: is_collected,
    16: awaits_round
});

impl Gate {
    /// When nobody is expected to come for the order any more.
    pub(super) fn collect_by(&self) -> Option<Millis> {
        let is_waiting =
            self.terms.settle == Settle::Manual && self.undo.is_none() && self.settlement.is_none();
        let relayed = self.relayed.as_ref().filter(|_| is_waiting)?;
        // At least 1 ms: with `repeat_within` at 0, the order would count as uncollected in the
        // very step that hands it to its client.
        Some(
            relayed
                .ready_at?
                .saturating_add(relayed.repeat_within.max(1)),
        )
    }
}

impl Transition {
    pub(super) fn note_readiness(&mut self) {
        let gate = &mut self.gate;
        let is_ready = gate.task.id.is_some() || gate.is_completed();
        if let Some(relayed) = gate.relayed.as_mut().filter(|_| is_ready) {
            relayed.ready_at.get_or_insert(gate.now);
        }
    }

    pub(super) fn watch_collection(&mut self) {
        let gate = &mut self.gate;
        if gate.collect_by().is_none_or(|by| gate.now < by) {
            return;
        }
        if gate.relayed.as_ref().is_some_and(|it| it.undo_uncollected) {
            let (reason, by) = (Some("no client collected it".to_owned()), None);
            self.record(Event::RevokeRequested(Stated { reason, by }));
            self.owe_undo(Cause::Revoked);
        } else {
            gate.terms.settle = Settle::OnCompletion;
            self.flag(&[Flag::Uncollected]);
        }
    }
}
