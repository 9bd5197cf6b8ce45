//! Liveness: once faults stop, an undo that is owed closes or is escalated.
//!
//! Nothing here helps the core along. A worker wakes only when `wake-at` says to, so a wake-up that
//! the core forgot to ask for shows as an undo that never ends.

use holdback::wit::gate::Obligation;

use crate::executor::Fate;
use crate::moves::{Kind, Move};
use crate::world::World;

/// Far more than any undo needs.
const MOST_MOVES: usize = 400;

impl World {
    /// Runs one delegation with no more faults, revoking it if no undo is owed yet. It stops early
    /// where `is_known_to_end`, which is asked of each world on the way.
    pub(crate) fn drain(&mut self, deal: usize, mut is_known_to_end: impl FnMut(&Self) -> bool) {
        *self.shared.skew = 0;
        for _ in 0..MOST_MOVES {
            if self.violation().is_some() || is_known_to_end(self) {
                return;
            }
            match self.next_without_faults(deal) {
                Some(next) => self.make(deal, next),
                None => break,
            }
        }
        let deal = &self.deals[deal];
        let escalated = deal.gate.view.obligation == Obligation::Escalated;
        self.shared.judge(deal.auditor.check_end(escalated));
    }

    fn next_without_faults(&mut self, deal: usize) -> Option<Move> {
        let deal = &self.deals[deal];
        let obligation = deal.gate.view.obligation;
        let (kind, at) = if let Some(attempt) = deal.attempts.first() {
            match attempt.fate {
                Fate::InFlight => (Kind::Land, 0),
                _ => (Kind::Report, 0),
            }
        } else if !deal.jobs.is_empty() {
            (Kind::Work, 0)
        } else if !deal.network.is_empty() {
            (Kind::Deliver, 0)
        } else if let Some(at) = deal.ledger.as_ref().and_then(|row| row.wake_at) {
            (Kind::WakeLedger, at)
        } else if obligation == Obligation::Closed {
            return None;
        } else if !deal.gate.owes_undo {
            (Kind::Revoke, 0)
        } else if obligation == Obligation::Escalated {
            return None;
        } else {
            (Kind::WakeGate, deal.gate.wake_at?)
        };
        *self.shared.now = at.max(*self.shared.now);
        Some(kind.at(0))
    }
}
