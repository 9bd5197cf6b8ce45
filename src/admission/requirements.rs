//! What a card requires of a caller, and the "prepared card" in which hosts keep that.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::format_1;
use crate::error::{Error, Result};
use crate::{json, limits};

/// A prepared card is this, a checksum, a space, and [`Requirements`] as JSON.
const FORMAT: &str = "card2 ";
const CHECKSUM_BYTES: usize = 8;
/// A card may spell a skill in two bytes, which takes ten here.
const LIMIT: usize = 6 * limits::CARD;

/// All that admission needs of a card.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Requirements {
    /// What to call the agent in a message.
    pub(super) label: String,
    /// The card declares only protocol 0.x.
    pub(super) advisory: bool,
    /// The scopes of each operation, from the extension's table.
    pub(super) operations: BTreeMap<String, BTreeSet<String>>,
    /// Every one must pass.
    pub(super) lists: Vec<List>,
    pub(super) skills: Vec<Skill>,
    /// What each of the card's security schemes is, where that is worth saying in a refusal.
    pub(super) schemes: BTreeMap<String, SchemeKind>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Skill {
    pub id: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lists: Vec<List>,
}

/// One of these must pass.
pub(super) type List = Vec<Alternative>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Alternative {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// The schemes that it names without scopes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub schemes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub(super) enum SchemeKind {
    #[strum(to_string = "a plain bearer token")]
    Bearer,
    #[strum(to_string = "an API key")]
    ApiKey,
    #[strum(to_string = "a client certificate")]
    MutualTls,
}

impl Requirements {
    /// The prepared card.
    pub fn encode(&self) -> String {
        let body = json::write(self);
        format!("{FORMAT}{} {body}", checksum(&body))
    }

    /// Reads a prepared card of this release or an earlier one.
    pub fn decode(prepared: &str) -> Result<Self> {
        limits::bytes("the prepared card", prepared, LIMIT)?;
        let current = || {
            let (sum, body) = prepared.strip_prefix(FORMAT)?.split_once(' ')?;
            (sum == checksum(body)).then(|| json::read(body).ok())?
        };
        current()
            .or_else(|| format_1::read(prepared))
            .ok_or_else(|| {
                Error::corrupt(
                    "the prepared card is damaged or from a newer version; prepare the card again",
                )
            })
    }

    pub(super) fn skill_lists(&self) -> impl Iterator<Item = &List> {
        self.skills.iter().flat_map(|skill| &skill.lists)
    }

    pub(super) fn skill_ids(&self) -> Vec<&str> {
        let ids = self.skills.iter().map(|skill| skill.id.as_str());
        ids.filter(|id| !id.is_empty()).collect()
    }

    /// Every scope that is named anywhere, with repeats.
    pub(super) fn scopes(&self) -> impl Iterator<Item = &str> {
        let alternatives = self.lists.iter().chain(self.skill_lists()).flatten();
        let listed = alternatives.flat_map(|alternative| &alternative.scopes);
        (listed.chain(self.operations.values().flatten())).map(String::as_str)
    }
}

/// Damage that left the JSON well formed could otherwise drop a requirement.
fn checksum(body: &str) -> String {
    hex::encode(
        Sha256::digest(body)
            .get(..CHECKSUM_BYTES)
            .unwrap_or_default(),
    )
}
