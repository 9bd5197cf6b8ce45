//! The two promises about what can still happen: an undo ends, and every hold has a way out.
//!
//! Nothing here helps the engine along. A worker wakes only when the store says that something is
//! due, so a wake-up that the engine forgot to ask for shows as an undo that never ends.

use std::sync::Arc;

use holdback::engine::buyer::Command;

use crate::auditor::{Sight, Verdict};
use crate::clock::MINUTE;
use crate::downstream::Fate;
use crate::moves::{Kind, Move};
use crate::network::Leg;
use crate::setting::{CONFIRM_WITHIN, Time};
use crate::world::{World, bare_config};

/// Twice what an undo needs whose task is polled all through the longest backoff.
const MOST_MOVES: usize = 1_000;
/// The longest backoff, on a clock that may be a minute ahead.
const LONGEST_WAIT: u64 = 16 * MINUTE;

impl World {
    /// Runs one delegation with no more faults, revoking it if no undo is owed yet. It stops early
    /// where `is_known_to_end`, which is asked of each world on the way.
    pub(crate) fn drain(&mut self, deal: usize, mut is_known_to_end: impl FnMut(&Self) -> bool) {
        if self.deals[deal].hold.is_none() {
            return;
        }
        self.clock.skew = 0;
        for _ in 0..MOST_MOVES {
            if self.violation().is_some() || is_known_to_end(self) {
                return;
            }
            let Some((next, at)) = self.next_without_faults(deal) else {
                break;
            };
            if matches!(self.setting.time, Time::Real { .. }) {
                let is_begun_or_due = at <= self.clock.now + LONGEST_WAIT;
                self.show(deal, Sight::UndoOwed { is_begun_or_due });
            }
            self.clock.pass_to(at);
            self.make(deal, next);
        }
        self.judge(self.check_end(deal));
    }

    fn check_end(&self, deal: usize) -> Verdict {
        let deal = &self.deals[deal];
        (deal.auditor).check_end(deal.hold().obligation == "escalated")
    }

    /// The move, and the time from which it can be made.
    fn next_without_faults(&self, deal: usize) -> Option<(Move, u64)> {
        let may_rest = self.check_end(deal).is_ok();
        let deal = &self.deals[deal];
        let hold = deal.hold();
        let mut network = deal.network.iter();
        let moving = network.position(|it| !matches!(it.leg, Leg::Streaming(..)));
        let now = |kind: Kind| Some((kind.at(0), 0));
        // A worker does not sleep through a row that was saved in its future.
        let wake = |kind: Kind, due_at: Option<u64>, saved_at: u64| {
            let is_ahead = saved_at > self.clock.now + MINUTE;
            Some((kind.at(0), due_at.map(|at| if is_ahead { 0 } else { at })?))
        };

        if self.setting.cooperative && !self.has_extension {
            now(Kind::RollForward)
        } else if let Some(attempt) = deal.attempts.first() {
            match attempt.fate {
                Fate::InFlight => now(Kind::Land),
                _ => now(Kind::Report),
            }
        } else if !deal.callbacks.is_empty() {
            now(Kind::Work)
        } else if let Some(index) = moving {
            Some((Kind::Deliver.at(index), 0))
        } else if let Some(row) = deal.ledger.as_ref().filter(|row| row.due_at.is_some()) {
            wake(Kind::WakeSupplier, row.due_at, row.updated_at)
        } else if hold.is_open() && !hold.owes_undo() {
            now(Kind::Revoke)
        } else if may_rest {
            None
        } else {
            wake(Kind::WakeBuyer, hold.due_at, hold.updated_at)
        }
    }

    /// An operator has the buyer's store and the oversight key, and nothing else: no worker runs,
    /// and the supplier is never heard from again. They revoke, wait, and write the hold off.
    pub(crate) fn take_the_way_out(&mut self, deal: usize) {
        if self.deals[deal]
            .hold
            .as_ref()
            .is_none_or(|it| !it.is_open())
        {
            return;
        }
        let id = self.deals[deal].id.to_string();
        self.log(format_args!("An operator sets out to end {id}."));
        self.clock.skew = 0;
        self.striking = Default::default();
        self.buyer.config = Arc::new(bare_config());
        let (reason, by, version) = (None, None, None);
        drop(self.ask_gate(
            deal,
            Command::Revoke {
                id,
                reason,
                by,
                version,
            },
        ));
        // The gate's clock may be up to a minute ahead.
        self.clock.now += CONFIRM_WITHIN + MINUTE;
        let at_stake = self.deals[deal].hold().books().held;
        self.rule_as(deal, "write_off", None, (0, at_stake));
        self.judge(self.deals[deal].auditor.check_way_out());
    }
}
