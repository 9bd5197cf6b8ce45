//! What a delegator and a cooperative supplier tell each other, over any control plane.
//!
//! Values are strings or booleans, because numbers do not survive A2A's `metadata` intact.

use crate::clock::{self, Millis};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::limits;

pub(crate) const URI: &str = "urn:holdback:compensation:v1";

/// Rides with the work, and with each request to compensate it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Envelope {
    pub delegation: String,
    pub delegator: String,
    pub ledger: String,
    pub currency: String,
    pub opened_at: Millis,
    pub compensate: bool,
}

impl Envelope {
    pub fn parse(text: &str) -> Result<Self> {
        let envelope = Json::parse("the extension's metadata", text, limits::TOKEN)?;
        let field = |name: &str, what: &'static str| {
            let value = envelope.get(name).and_then(Json::str).ok_or_else(|| {
                Error::invalid(format!("the extension's metadata has no string \"{name}\""))
            })?;
            limits::label(what, &value, limits::NAME).map(|()| value.into_owned())
        };
        Ok(Self {
            delegation: field("delegation", "the delegation id")?,
            delegator: field("delegator", "the delegator")?,
            ledger: field("ledger", "the ledger id")?,
            currency: field("currency", "the currency")?,
            opened_at: clock::parse(&field("opened_at", "opened_at")?)
                .ok_or_else(|| Error::invalid("opened_at is not an RFC 3339 time after 1970"))?,
            // Anything doubtful is refused: read as work, a request to undo would order again.
            compensate: envelope
                .get("compensate")
                .map_or(Some(false), Json::read)
                .ok_or_else(|| Error::invalid("compensate is neither true nor false"))?,
        })
    }
}

impl serde::Serialize for Envelope {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(serde::Serialize)]
        struct Written<'a> {
            delegation: &'a str,
            delegator: &'a str,
            ledger: &'a str,
            currency: &'a str,
            opened_at: Option<String>,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            compensate: bool,
        }
        let written = Written {
            delegation: &self.delegation,
            delegator: &self.delegator,
            ledger: &self.ledger,
            currency: &self.currency,
            opened_at: clock::format(self.opened_at),
            compensate: self.compensate,
        };
        written.serialize(serializer)
    }
}

/// What a supplier says of an undo.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Pending,
    Receipt(String),
}

impl Answer {
    pub fn read(value: Json) -> Option<Self> {
        match value.members(["receipt", "pending"]) {
            // One that is no string is still meant as a receipt, and is refused as one.
            [Some(receipt), _] => Some(Self::Receipt(receipt.str().unwrap_or_default().into())),
            [None, Some(pending)] if pending.is_true() => Some(Self::Pending),
            _ => None,
        }
    }
}

impl serde::Serialize for Answer {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Pending => serializer.serialize_newtype_variant("Answer", 0, "pending", &true),
            Self::Receipt(jws) => serializer.serialize_newtype_variant("Answer", 1, "receipt", jws),
        }
    }
}
