//! Names one hand-out of an action, so that a slow outcome is not taken for a newer one.

use std::fmt;
use std::str::FromStr;

use super::effect::EffectKey;
use crate::error::{Error, Result};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ticket {
    Stop,
    Sign,
    Effect(Job, EffectKey, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Job {
    Attempt,
    Replay,
    Undo,
    Verify,
}

impl Ticket {
    pub fn kind(self) -> String {
        match self {
            Self::Effect(job, ..) => job.to_string(),
            Self::Stop | Self::Sign => self.to_string(),
        }
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stop => formatter.write_str("stop"),
            Self::Sign => formatter.write_str("sign"),
            Self::Effect(job, key, attempt) => write!(formatter, "{job}:{key}:{attempt}"),
        }
    }
}

impl FromStr for Ticket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let of_effect = || {
            let (job, rest) = text.split_once(':')?;
            let (key, attempt) = rest.split_once(':')?;
            Some(Self::Effect(
                job.parse().ok()?,
                key.parse().ok()?,
                attempt.parse().ok()?,
            ))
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
