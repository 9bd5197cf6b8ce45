//! Time, as machines whose clocks disagree read it.

pub const START: u64 = 1_800_000_000_000;
pub const SECOND: u64 = 1_000;
pub const MINUTE: u64 = 60 * SECOND;
pub const HOUR: u64 = 60 * MINUTE;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// The true time, which no host can read.
    pub now: u64,
    /// How far the clock of the replica that makes this move is from it.
    pub skew: i64,
}

/// A lease, or a request's time limit. It has passed once two readings of its side's clocks, on any
/// replicas, show that much time to have gone by since it began.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    length: u64,
    pub ends_at: u64,
    pub has_passed: bool,
}

impl Clock {
    pub fn read(&self) -> u64 {
        self.now.saturating_add_signed(self.skew)
    }

    pub fn pass_to(&mut self, at: u64) {
        self.now = at.max(self.now);
    }
}

impl Limit {
    pub fn new(now: u64, length: u64) -> Self {
        Self {
            length,
            ends_at: now + length,
            has_passed: false,
        }
    }

    pub fn note(&mut self, reading: u64) {
        self.ends_at = self.ends_at.min(reading + self.length);
        self.has_passed |= reading >= self.ends_at;
    }
}
