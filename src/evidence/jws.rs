//! The compact JWS that carries all evidence.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::keys::Jwk;
use super::{Key, KeySet};
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Type {
    Receipt,
    Ruling,
    /// Or a denial.
    Approval,
    Correction,
}

impl Type {
    fn with_article(self) -> String {
        let article = if self == Self::Approval { "an" } else { "a" };
        format!("{article} {self}")
    }

    fn media_type(self) -> String {
        format!("holdback-{self}+jwt")
    }

    /// RFC 7515 lets `typ` vary in case, and carry the prefix `application/`.
    fn of(typ: &str) -> Option<Self> {
        let typ = typ.to_ascii_lowercase();
        let typ = typ.strip_prefix("application/").unwrap_or(&typ);
        [
            Self::Receipt,
            Self::Ruling,
            Self::Approval,
            Self::Correction,
        ]
        .into_iter()
        .find(|kind| kind.media_type() == typ)
    }
}

/// Evidence as it arrived. Nothing in it is believed yet, and its claims cannot be reached.
pub(crate) struct Jws<'a> {
    pub kind: Type,
    pub kid: String,
    pub input: &'a str,
    alg: String,
    text: &'a str,
    payload: &'a str,
    signature: &'a str,
}

/// Claims whose signature has been checked.
pub(crate) struct Signed<'a> {
    pub key: &'a Key,
    pub text: &'a str,
    pub(super) claims: String,
}

/// What an audit record keeps, so that the signature can be checked again after a rekey.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Proof {
    jws: String,
    jwk: Jwk,
}

impl<'a> Jws<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        limits::bytes("the evidence", text, limits::RECEIPT)?;
        let text = text.trim_start_matches('\u{feff}').trim();
        let malformed = || Error::refused("it is not a compact JWS");
        let (input, signature) = text.rsplit_once('.').ok_or_else(malformed)?;
        let (header, payload) = input.split_once('.').ok_or_else(malformed)?;

        // A key or a URL in the header is never used.
        let header = decode_text("its header", header)?;
        let [typ, alg, kid, crit] = Json::parse("its header", &header, limits::RECEIPT)
            .map_err(refusal)?
            .members(["typ", "alg", "kid", "crit"]);
        if crit.is_some() {
            return Err(Error::refused("its header names critical extensions"));
        }
        let required = |name, member: Option<Json>| {
            let value = member.and_then(Json::str).map(String::from);
            value.ok_or_else(|| Error::refused(format!("its header has no {name}")))
        };
        Ok(Self {
            kind: Type::of(&required("typ", typ)?)
                .ok_or_else(|| Error::refused("its typ is neither a receipt's nor a ruling's, an approval's or a correction's"))?,
            kid: required("kid", kid)?,
            alg: required("alg", alg)?,
            text,
            input,
            payload,
            signature,
        })
    }

    pub fn verify(&self, keys: &'a KeySet) -> Result<Signed<'a>> {
        let kid = limits::excerpt(&self.kid);
        let key = keys.find(&self.kid).ok_or_else(|| {
            Error::refused(format!(
                "no key with the kid {kid:?} may sign {}",
                self.kind.with_article()
            ))
        })?;
        let signature = decode("its signature", self.signature).map_err(refusal)?;
        if !key.verifies(&self.alg, self.input.as_bytes(), &signature) {
            return Err(Error::refused(format!(
                "it does not bear an {} signature by the key {kid:?}",
                key.algorithm()
            )));
        }
        Ok(Signed {
            key,
            text: self.text,
            claims: decode_text("its payload", self.payload)?,
        })
    }

    pub(super) fn verify_as(&self, kind: Type, keys: &'a KeySet) -> Result<Signed<'a>> {
        if self.kind != kind {
            return Err(Error::refused(format!("it is not {}", kind.with_article())));
        }
        self.verify(keys)
    }
}

impl Signed<'_> {
    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let claims = Json::parse("its payload", &self.claims, limits::RECEIPT).map_err(refusal)?;
        if !claims.is_object() {
            return Err(Error::refused("its payload is not an object"));
        }
        json::read(claims.text())
            .map_err(|cause| Error::refused(limits::excerpt(&cause.to_string())))
    }

    pub fn proof(&self) -> Proof {
        Proof {
            jws: self.text.to_owned(),
            jwk: self.key.jwk(),
        }
    }
}

/// `aud`, which RFC 7519 allows to be a list.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub(super) struct Audience(Box<serde_json::value::RawValue>);

impl Audience {
    fn includes(&self, name: &str) -> bool {
        let audience = Json::from(&*self.0);
        let mut found = audience.str().as_deref() == Some(name);
        audience.each_item(&mut |item| found |= item.str().as_deref() == Some(name));
        found
    }
}

/// Evidence counts only for the delegation that it names.
pub(super) fn check_addressee(aud: &Audience, sub: &str, delegator: &str, id: &str) -> Result<()> {
    if !aud.includes(delegator) {
        return Err(Error::refused(format!(
            "it is not addressed to {delegator}"
        )));
    }
    if sub != id {
        return Err(Error::refused(format!(
            "it is about the delegation {:?}, not {id:?}",
            limits::excerpt(sub)
        )));
    }
    Ok(())
}

/// The header and the claims of a JWS, ready for `key`'s owner to sign.
pub(crate) fn signing_input(kind: Type, key: &Key, claims: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct Header<'a> {
        alg: &'a str,
        kid: &'a str,
        typ: &'a str,
    }
    let header = json::write(&Header {
        alg: key.algorithm(),
        kid: &key.kid,
        typ: &kind.media_type(),
    });
    format!("{}.{}", encode(header), encode(json::write(claims)))
}

pub(super) fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub(super) fn decode(what: &str, text: &str) -> Result<Vec<u8>> {
    URL_SAFE_NO_PAD
        .decode(text)
        .map_err(|_| Error::invalid(format!("{what} is not unpadded base64url")))
}

fn decode_text(what: &str, text: &str) -> Result<String> {
    String::from_utf8(decode(what, text).map_err(refusal)?)
        .map_err(|_| Error::refused(format!("{what} is not UTF-8")))
}

pub(super) fn refusal(cause: Error) -> Error {
    Error::refused(cause.to_string())
}
