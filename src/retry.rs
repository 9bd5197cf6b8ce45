//! When an action that stays due is handed out again.

use crate::blob;
use crate::clock::{HOUR, MINUTE, Millis};

pub(crate) const LONGEST_WAIT: Millis = 15 * MINUTE;
/// The most that a peer's `Retry-After` can put an action off.
const LONGEST_DEFERRAL: Millis = 24 * HOUR;

/// The default is due at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Retry {
    /// How often the action was handed out. This only grows, so it can name an attempt.
    pub attempts: u32,
    pub next_at: Millis,
    pub doublings: u8,
    /// The end of the peer's `Retry-After`.
    pub not_before: Millis,
}

blob::record!(Retry {
    2: attempts,
    4: next_at,
    6: doublings,
    8: not_before
});

impl Retry {
    /// When both the backoff and the peer's `Retry-After` have run out.
    pub fn due_at(&self) -> Millis {
        self.next_at.max(self.not_before)
    }

    /// Notes a hand-out. The wait doubles from `first` up to `longest`, and is shortened by up to a
    /// quarter, differently for each `id`, so that the victims of one outage do not retry together.
    pub fn hand_out(&mut self, id: &str, now: Millis, first: Millis, longest: Millis) {
        let doubled = first.saturating_mul(2_u64.saturating_pow(self.doublings.into()));
        if doubled < longest {
            self.doublings = self.doublings.saturating_add(1);
        }
        self.not_before = 0;
        self.attempts = self.attempts.saturating_add(1);

        let wait = doubled.min(longest).min(LONGEST_WAIT);
        let [jitter] = blob::digest(format!("{id} {}", self.attempts));
        self.next_at = now + wait - wait * u64::from(jitter) / 1024;
    }

    /// Due by `at`, with the backoff kept.
    pub fn hasten(&mut self, at: Millis) {
        self.next_at = self.next_at.min(at);
    }

    /// Due at `at`, with the backoff forgotten.
    pub fn restart(&mut self, at: Millis) {
        self.next_at = at;
        self.doublings = 0;
    }

    /// Due now, whatever the peer asked for. This is for an operator's `retry`.
    pub fn force(&mut self, now: Millis) {
        self.restart(now);
        self.not_before = 0;
    }

    /// The peer asked not to be called again for `wait`.
    pub fn defer(&mut self, now: Millis, wait: Millis) {
        self.not_before = now + wait.min(LONGEST_DEFERRAL);
    }

    /// The clock was set back `by` so much. What was left of the wait is still left.
    pub fn set_back(&mut self, by: Millis) {
        self.next_at = self.next_at.saturating_sub(by);
        self.not_before = self.not_before.saturating_sub(by);
    }
}
