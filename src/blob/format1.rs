//! What both kinds of state held in format 1, where a struct was its fields in order. These copies
//! are frozen. Enums need no copy, since their cases only ever grow at the end.

use serde::Deserialize;

use crate::clock::Millis;
use crate::evidence::{self, Point};
use crate::{audit, retry};

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Retry {
    attempts: u32,
    next_at: Millis,
    doublings: u8,
}

impl From<Retry> for retry::Retry {
    fn from(old: Retry) -> Self {
        Self {
            attempts: old.attempts,
            next_at: old.next_at,
            doublings: old.doublings,
            not_before: 0,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Trail {
    length: u32,
    head: [u8; 32],
}

impl From<Trail> for audit::Trail {
    fn from(old: Trail) -> Self {
        Self::ending_in(old.head, old.length)
    }
}

#[derive(Deserialize)]
pub(crate) struct Key {
    kid: String,
    point: Point,
}

impl From<Key> for evidence::Key {
    fn from(old: Key) -> Self {
        Self {
            kid: old.kid,
            point: old.point,
        }
    }
}
