//! Receipts and rulings: compact JWS, checked against pinned keys.
//!
//! A [`Receipt`] or a [`Ruling`] can be had only by verifying a signature, and a gate closes on
//! nothing else.

mod jws;
mod keys;
pub(crate) mod receipt;
pub(crate) mod ruling;

pub(crate) use jws::{Jws, Type, signing_input};
pub(crate) use keys::{Key, KeySet};
pub(crate) use receipt::Receipt;
pub(crate) use ruling::Ruling;

use crate::error::{Error, Result};
use crate::json::Object;
use crate::{json, limits};

pub fn public_keys(keys: &str) -> Result<String> {
    Ok(KeySet::parse("the key set", keys)?.to_json().finish())
}

pub fn seal(input: &str, signature: &str, key: &str) -> Result<String> {
    limits::bytes("the signing input", input, limits::RECEIPT)?;
    limits::bytes("the signature", signature, limits::NAME)?;
    let key = Key::parse(key)?;
    let signature = key.normalize_signature(&jws::decode("the signature", signature)?);
    let sealed = format!("{input}.{}", jws::encode(signature));
    Jws::parse(&sealed)?.verify(&key.into()).map_err(|_| {
        Error::invalid("the signature does not fit the public key: check the signer's set-up")
    })?;
    Ok(sealed)
}

pub fn verify(jws: &str, keys: &str) -> Result<String> {
    let keys = KeySet::parse("the key set", keys)?;
    let jws = Jws::parse(jws)?;
    let signed = jws.verify(&keys)?;
    match jws.kind {
        Type::Receipt => receipt::Claims::read(&signed).map(drop)?,
        Type::Ruling => ruling::Claims::read(&signed).map(drop)?,
    }
    Ok(Object::new()
        .with("type", jws.kind.to_string())
        .with("kid", &signed.key.kid)
        .with_json(
            "claims",
            json::Json::parse("the claims", &signed.claims, limits::RECEIPT)?.text(),
        )
        .finish())
}
