//! Public keys: read from JWKs, pinned in a state, and used to check signatures.

use ed25519_dalek as ed25519;
use p256::ecdsa;
use p256::ecdsa::signature::Verifier;
use p256::elliptic_curve::point::AffineCoordinates;
use serde::{Deserialize, Serialize};

use super::jws;
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::{blob, limits};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub kid: String,
    pub point: Point,
}

blob::record!(Key { 2: kid, 4: point });

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Point {
    Ed25519([u8; 32]),
    P256 { x: [u8; 32], y: [u8; 32] },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeySet(Vec<Key>);

/// A key as JSON. The required members are in the order that RFC 7638 hashes them.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Jwk {
    crv: &'static str,
    kty: &'static str,
    x: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    y: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kid: Option<String>,
}

/// A key set as JSON.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Jwks {
    keys: Vec<Jwk>,
}

impl KeySet {
    /// Reads a JWKS, or a lone JWK. Keys of other kinds may share the set, and are passed over.
    pub fn parse(what: &'static str, text: &str) -> Result<Self> {
        let json = Json::parse(what, text, limits::TOKEN)?;
        let mut jwks = Vec::new();
        match json.get("keys") {
            Some(keys) if keys.is_array() => keys.each_item(&mut |jwk| jwks.push(jwk)),
            _ => jwks.push(json),
        }

        let mut set = Self::default();
        for jwk in &jwks {
            if let Some(key) = Key::read(*jwk)? {
                set.add(key)?;
                limits::count(what, set.0.len(), limits::KEYS, "keys")?;
            }
        }
        if set.is_empty() && !jwks.is_empty() {
            return Err(Error::invalid(format!(
                "{what}: there is no Ed25519 or P-256 signing key, as a JWK or in a JWKS"
            )));
        }
        Ok(set)
    }

    /// These keys, and then any of `others` that are new.
    pub fn with(mut self, others: Option<Self>) -> Result<Self> {
        for key in others.into_iter().flat_map(|others| others.0) {
            self.add(key)?;
        }
        limits::count("the key set", self.0.len(), limits::KEYS, "keys")?;
        Ok(self)
    }

    fn add(&mut self, key: Key) -> Result<()> {
        match self.find(&key.kid) {
            None => self.0.push(key),
            Some(twin) if *twin == key => {}
            Some(_) => {
                return Err(Error::invalid(format!(
                    "two keys have the kid {:?}",
                    key.kid
                )));
            }
        }
        Ok(())
    }

    pub fn find(&self, kid: &str) -> Option<&Key> {
        self.0.iter().find(|key| key.kid == kid)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn kids(&self) -> Vec<&str> {
        self.0.iter().map(|key| key.kid.as_str()).collect()
    }

    pub fn jwks(&self) -> Jwks {
        Jwks {
            keys: self.0.iter().map(Key::jwk).collect(),
        }
    }
}

impl FromIterator<Key> for KeySet {
    fn from_iter<I: IntoIterator<Item = Key>>(keys: I) -> Self {
        Self(keys.into_iter().collect())
    }
}

impl From<Key> for KeySet {
    fn from(key: Key) -> Self {
        Self(vec![key])
    }
}

impl Key {
    pub fn parse(text: &str) -> Result<Self> {
        <[Self; 1]>::try_from(KeySet::parse("the key", text)?.0)
            .map(|[key]| key)
            .map_err(|_| Error::invalid("give exactly one key"))
    }

    fn read(jwk: Json) -> Result<Option<Self>> {
        let [kty, crv, x, y, kid, usage] = jwk
            .members(["kty", "crv", "x", "y", "kid", "use"])
            .map(|member| member.and_then(Json::str));
        let coordinate = |text: Option<&str>| jws::decode("", text?).ok()?.try_into().ok();
        let (x, y) = (coordinate(x.as_deref()), coordinate(y.as_deref()));

        let point = match (kty.as_deref(), crv.as_deref(), usage.as_deref()) {
            (Some("OKP"), Some("Ed25519"), None | Some("sig")) => x.map(Point::Ed25519),
            (Some("EC"), Some("P-256"), None | Some("sig")) => {
                x.zip(y).map(|(x, y)| Point::P256 { x, y })
            }
            _ => return Ok(None),
        };
        let point = point.filter(Point::is_sound).ok_or_else(|| {
            let kid = limits::excerpt(kid.as_deref().unwrap_or_default());
            Error::invalid(format!("the key {kid:?} is not a sound point on its curve"))
        })?;
        let kid = kid.map_or_else(|| point.thumbprint(), String::from);
        limits::label("a key's kid", &kid, limits::NAME)?;
        Ok(Some(Self { kid, point }))
    }

    pub fn jwk(&self) -> Jwk {
        Jwk {
            kid: Some(self.kid.clone()),
            ..self.point.jwk()
        }
    }

    pub fn algorithm(&self) -> &'static str {
        match self.point {
            Point::Ed25519(_) => "EdDSA",
            Point::P256 { .. } => "ES256",
        }
    }

    /// The key decides the algorithm. The header's `alg` must only agree with it.
    pub(super) fn verifies(&self, alg: &str, message: &[u8], signature: &[u8]) -> bool {
        match (&self.point, alg) {
            (Point::Ed25519(x), "EdDSA" | "Ed25519") => ed25519_key(x)
                .zip(ed25519::Signature::from_slice(signature).ok())
                .is_some_and(|(key, signature)| key.verify_strict(message, &signature).is_ok()),
            (Point::P256 { x, y }, "ES256") => p256_key(x, y)
                .zip(ecdsa::Signature::from_slice(signature).ok())
                .is_some_and(|(key, signature)| key.verify(message, &signature).is_ok()),
            _ => false,
        }
    }

    /// A KMS gives an ECDSA signature in DER, and a JWS carries the two bare numbers.
    pub(super) fn normalize_signature(&self, signature: &[u8]) -> Vec<u8> {
        match (&self.point, ecdsa::Signature::from_der(signature)) {
            (Point::P256 { .. }, Ok(parsed)) => parsed.to_bytes().to_vec(),
            _ => signature.to_vec(),
        }
    }
}

impl Point {
    fn is_sound(&self) -> bool {
        match self {
            Self::Ed25519(x) => ed25519_key(x).is_some_and(|key| !key.is_weak()),
            Self::P256 { x, y } => p256_key(x, y).is_some(),
        }
    }

    fn jwk(&self) -> Jwk {
        let (crv, kty, x, y) = match self {
            Self::Ed25519(x) => ("Ed25519", "OKP", x, None),
            Self::P256 { x, y } => ("P-256", "EC", x, Some(y)),
        };
        Jwk {
            crv,
            kty,
            x: jws::encode(x),
            y: y.map(jws::encode),
            kid: None,
        }
    }

    fn thumbprint(&self) -> String {
        jws::encode(blob::digest::<32>(json::write(&self.jwk())))
    }
}

fn ed25519_key(x: &[u8; 32]) -> Option<ed25519::VerifyingKey> {
    ed25519::VerifyingKey::from_bytes(x).ok()
}

fn p256_key(x: &[u8; 32], y: &[u8; 32]) -> Option<ecdsa::VerifyingKey> {
    let point = p256::AffinePoint::from_coordinates(x.into(), y.into()).into_option()?;
    ecdsa::VerifyingKey::from_affine(point).ok()
}
