//! Receipts, rulings, approvals and corrections: compact JWS, checked against pinned keys.
//!
//! A [`Receipt`], a [`Ruling`], a [`Decision`] or a [`Correction`] can be had only by verifying a
//! signature.

pub(crate) mod correction;
pub(crate) mod decision;
mod jws;
mod keys;
pub(crate) mod receipt;
pub(crate) mod ruling;

pub(crate) use correction::Correction;
pub(crate) use decision::Decision;
pub(crate) use jws::{Jws, Proof, Type, signing_input};
pub(crate) use keys::{Jwks, Key, KeySet, Point};
pub(crate) use receipt::Receipt;
pub(crate) use ruling::Ruling;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::{json, limits};

/// The public signing keys in a JWK or a JWKS, as a JWKS.
pub fn public_keys(keys: &str) -> Result<String> {
    Ok(json::write(&KeySet::parse("the key set", keys)?.jwks()))
}

/// Joins a signing input and its base64url signature into a JWS, and checks it against `key`.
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

/// Checks evidence of any kind against a key set, and gives its `type`, `kid` and `claims`.
pub fn verify(jws: &str, keys: &str) -> Result<String> {
    #[derive(Serialize)]
    struct Verified<'a> {
        r#type: String,
        kid: &'a str,
        claims: Option<&'a RawValue>,
    }
    let keys = KeySet::parse("the key set", keys)?;
    let jws = Jws::parse(jws)?;
    let signed = jws.verify(&keys)?;
    match jws.kind {
        Type::Receipt => receipt::Claims::read(&signed).map(drop)?,
        Type::Ruling => ruling::Claims::read(&signed).map(drop)?,
        Type::Approval => decision::Claims::read(&signed).map(drop)?,
        Type::Correction => correction::Claims::read(&signed).map(drop)?,
    }
    Ok(json::write(&Verified {
        r#type: jws.kind.to_string(),
        kid: &signed.key.kid,
        claims: json::Json::parse("the claims", &signed.claims, limits::RECEIPT)?.read(),
    }))
}
