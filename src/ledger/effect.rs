//! One effect's life, from its intent to the read-back of its undo.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::retry::Retry;
use crate::{blob, json, limits};

/// Past this many, the oldest doubts merge into one that no refusal can clear.
const DOUBTS_KEPT: usize = 8;
const KEY_PREFIX: &str = "hb-";

/// The idempotency key that is passed downstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EffectKey([u8; 16]);

impl EffectKey {
    pub fn derive(delegator: &str, id: &str, kind: &str, name: Option<&str>) -> Self {
        Self(blob::digest(json::write(&[
            Some(delegator),
            Some(id),
            Some(kind),
            name,
        ])))
    }
}

impl fmt::Display for EffectKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{KEY_PREFIX}{}", hex::encode(self.0))
    }
}

impl FromStr for EffectKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.strip_prefix(KEY_PREFIX)
            .and_then(|digits| hex::FromHex::from_hex(digits).ok())
            .map(Self)
            .ok_or_else(|| {
                Error::invalid(format!(
                    "{:?} is not an effect's key",
                    limits::excerpt(text)
                ))
            })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Effect {
    pub key: EffectKey,
    pub kind: String,
    /// A digest: the arguments themselves are stored beside the ledger.
    pub arguments: [u8; 16],
    pub idempotent: bool,
    pub verifiable: bool,
    pub begun_at: Millis,
    pub attempts: u32,
    /// The attempts that have not reported, oldest first.
    pub doubts: Vec<Doubt>,
    pub commit: Option<Commit>,
    /// When an attempt last reported.
    pub reported_at: Option<Millis>,
    pub undo: Option<Undo>,
}

blob::record!(Effect {
    2: key,
    4: kind,
    6: arguments,
    8: idempotent,
    10: verifiable,
    12: begun_at,
    14: attempts,
    16: doubts,
    18: commit,
    20: reported_at,
    22: undo
});

/// An attempt that may still land.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Doubt {
    /// Absent for several attempts, merged.
    pub attempt: Option<u32>,
    /// When the attempt began, on the clock of the process that made it.
    pub begun_at: Millis,
    pub lease: Millis,
    /// On the latest caller's clock.
    pub lease_ends_at: Millis,
}

blob::record!(Doubt {
    2: attempt,
    4: begun_at,
    6: lease,
    8: lease_ends_at
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Commit {
    pub attempt: u32,
    pub at: Millis,
}

blob::record!(Commit { 2: attempt, 4: at });

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Undo {
    pub stage: Stage,
    pub retry: Retry,
    /// Outcomes of hand-outs up to this one are about facts that have since changed.
    pub stale_through: u32,
    pub is_failing: bool,
    pub fee: u64,
    pub started_at: Millis,
    pub compensated_at: Option<Millis>,
    pub verified_at: Option<Millis>,
}

blob::record!(Undo {
    2: stage,
    4: retry,
    6: stale_through,
    8: is_failing,
    10: fee,
    12: started_at,
    14: compensated_at,
    16: verified_at
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    Undoing,
    Verifying,
    Undone,
    Irreversible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Standing {
    InDoubt,
    Committed,
    /// Every attempt was refused.
    Absent,
    Undoing,
    Undone,
    Irreversible,
}

impl Effect {
    pub fn standing(&self) -> Standing {
        match self.undo.map(|undo| undo.stage) {
            Some(Stage::Undoing | Stage::Verifying) => Standing::Undoing,
            Some(Stage::Undone) => Standing::Undone,
            Some(Stage::Irreversible) => Standing::Irreversible,
            None if self.commit.is_some() => Standing::Committed,
            None if self.doubts.is_empty() => Standing::Absent,
            None => Standing::InDoubt,
        }
    }

    /// Whether there is something to wait for, or to undo. An attempt that never reports is undone
    /// even with no fence, since the work has gone on without it.
    pub fn is_pending(&self, fenced: bool) -> bool {
        match self.standing() {
            Standing::InDoubt | Standing::Undoing => true,
            Standing::Committed => fenced,
            Standing::Absent | Standing::Undone | Standing::Irreversible => false,
        }
    }

    /// What the supplier keeps for its undo, in minor units.
    pub fn fee(&self) -> u64 {
        self.undo.map_or(0, |undo| undo.fee)
    }

    pub fn lease_ends_at(&self) -> Option<Millis> {
        self.doubts.iter().map(|doubt| doubt.lease_ends_at).max()
    }

    /// For a pending effect, when its next undo or read-back may be handed out.
    pub fn due_at(&self) -> Millis {
        match self.undo {
            Some(undo) => undo.retry.next_at,
            None => self.lease_ends_at().unwrap_or(0),
        }
    }

    /// When nothing of this effect was in flight any more.
    pub fn quiet_at(&self) -> Option<Millis> {
        self.lease_ends_at().max(self.reported_at)
    }

    /// Gives the attempt's number.
    pub fn start_attempt(&mut self, now: Millis, lease: Millis) -> u32 {
        if self.doubts.len() >= DOUBTS_KEPT {
            let oldest = self.doubts.remove(0);
            if let Some(next) = self.doubts.first_mut() {
                next.absorb(oldest);
            }
        }
        self.attempts = self.attempts.saturating_add(1);
        self.doubts.push(Doubt {
            attempt: Some(self.attempts),
            begun_at: now,
            lease,
            lease_ends_at: now + lease,
        });
        self.attempts
    }
}

impl Doubt {
    /// A clock that is before the attempt's start disagrees with the one that began it, and nobody
    /// knows which is right. Each then waits out a whole lease in its own time.
    pub fn set_clock(&mut self, now: Millis) {
        self.lease_ends_at = if now < self.begun_at {
            self.lease_ends_at.min(now + self.lease)
        } else {
            self.begun_at + self.lease
        };
    }

    fn absorb(&mut self, other: Self) {
        let ends_at = (self.begun_at + self.lease).max(other.begun_at + other.lease);
        self.attempt = None;
        self.lease = self.lease.max(other.lease);
        self.begun_at = ends_at - self.lease;
        self.lease_ends_at = self.lease_ends_at.max(other.lease_ends_at);
    }
}

impl Undo {
    pub fn new(now: Millis) -> Self {
        Self {
            stage: Stage::Undoing,
            retry: Retry::default(),
            stale_through: 0,
            is_failing: false,
            fee: 0,
            started_at: now,
            compensated_at: None,
            verified_at: None,
        }
    }

    /// The effect stands after all. No undo that is still on its way can speak for that.
    pub fn start_over(&mut self) {
        self.stage = Stage::Undoing;
        self.stale_through = self.retry.attempts;
        self.compensated_at = None;
        self.verified_at = None;
    }
}
