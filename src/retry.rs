//! When an action that stays due is handed out again.

use serde::{Deserialize, Serialize};

use crate::blob;
use crate::clock::{MINUTE, Millis};

pub(crate) const LONGEST_WAIT: Millis = 15 * MINUTE;

/// The default is due at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Retry {
    /// How often the action was handed out. This only grows, so it can name an attempt.
    pub attempts: u32,
    pub next_at: Millis,
    doublings: u8,
}

impl Retry {
    /// Notes a hand-out. The wait doubles from `first` up to `longest`, and is shortened by up to a
    /// quarter, differently for each `id`, so that the victims of one outage do not retry together.
    pub fn hand_out(&mut self, id: &str, now: Millis, first: Millis, longest: Millis) {
        let doubled = first.saturating_mul(2_u64.saturating_pow(self.doublings.into()));
        if doubled < longest {
            self.doublings = self.doublings.saturating_add(1);
        }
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
}
