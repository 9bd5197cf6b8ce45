//! The extension's entry on a supplier's card.

use std::collections::BTreeMap;

use serde::Serialize;

use super::state::StoreIdentity;
use crate::error::Result;
use crate::evidence::{Jwks, KeySet};
use crate::extension::URI;
use crate::limits;

/// The OAuth scopes that each operation needs.
pub(crate) type Scopes = BTreeMap<String, Vec<String>>;

#[derive(Serialize)]
pub(crate) struct Entry<'a> {
    uri: &'static str,
    description: &'static str,
    required: bool,
    params: Params<'a>,
}

#[derive(Serialize)]
struct Params<'a> {
    issuer: &'a str,
    keys: Jwks,
    ledger: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    scopes: Option<&'a Scopes>,
}

impl<'a> Entry<'a> {
    pub fn new(
        store: &'a StoreIdentity,
        issuer: &'a str,
        keys: &KeySet,
        scopes: Option<&'a Scopes>,
    ) -> Result<Self> {
        limits::label("the issuer", issuer, limits::NAME)?;
        Ok(Self {
            uri: URI,
            description: "Undoes the effects of revoked work, and signs a receipt.",
            required: false,
            params: Params {
                issuer,
                keys: keys.jwks(),
                ledger: &store.id,
                scopes,
            },
        })
    }
}
