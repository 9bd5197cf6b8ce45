//! Names one hand-out of an action, so that a slow outcome is not taken for a newer one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::effect::EffectKey;
use crate::error::{Error, Result};
use crate::limits;

/// One try at performing an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub key: EffectKey,
    /// Counts from 1.
    pub number: u32,
}

/// One try at undoing an effect, or at reading it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reversal {
    pub kind: ReversalKind,
    pub key: EffectKey,
    /// Counts from 1, through undos and read-backs alike.
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ReversalKind {
    Undo,
    Verify,
}

/// Anything that the ledger hands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ticket {
    Attempt(Attempt),
    Replay(EffectKey),
    Stop,
    Reversal(Reversal),
    Sign,
}

impl Ticket {
    /// The action's name, in the WIT and in errors.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Attempt(_) => "attempt",
            Self::Replay(_) => "replay",
            Self::Stop => "stop",
            Self::Reversal(reversal) => match reversal.kind {
                ReversalKind::Undo => "undo",
                ReversalKind::Verify => "verify",
            },
            Self::Sign => "sign",
        }
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = self.kind();
        match self {
            Self::Stop | Self::Sign => formatter.write_str(kind),
            Self::Replay(key) => write!(formatter, "{kind}:{key}:0"),
            Self::Attempt(Attempt { key, number })
            | Self::Reversal(Reversal { key, number, .. }) => {
                write!(formatter, "{kind}:{key}:{number}")
            }
        }
    }
}

impl FromStr for Ticket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let of_effect = || {
            let (kind, rest) = text.split_once(':')?;
            let (key, number) = rest.split_once(':')?;
            let (key, number) = (key.parse().ok()?, number.parse().ok()?);
            let reversal = |kind| Self::Reversal(Reversal { kind, key, number });
            match kind {
                "attempt" => Some(Self::Attempt(Attempt { key, number })),
                "replay" => Some(Self::Replay(key)),
                "undo" => Some(reversal(ReversalKind::Undo)),
                "verify" => Some(reversal(ReversalKind::Verify)),
                _ => None,
            }
        };
        match text {
            "stop" => Ok(Self::Stop),
            "sign" => Ok(Self::Sign),
            _ => of_effect().ok_or_else(|| {
                Error::invalid(format!(
                    "{:?} is not a ledger's ticket",
                    limits::excerpt(text)
                ))
            }),
        }
    }
}
