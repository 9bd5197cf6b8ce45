use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use p256::ecdsa::signature::Signer as _;
use serde_json::{Value, json};

use super::{BUYER, SUPPLIER, merge};

pub const SUPPLIER_KEY: Signer = Signer::Ed25519("supplier-1", 1);
pub const NEXT_KEY: Signer = Signer::Es256("supplier-2", 2);
pub const OVERSIGHT_KEY: Signer = Signer::Ed25519("oversight-1", 3);

/// A `kid`, and the byte that the private key is made of.
#[derive(Clone, Copy)]
pub enum Signer {
    Ed25519(&'static str, u8),
    Es256(&'static str, u8),
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn segment(jws: &str, index: usize) -> Value {
    let bytes = URL_SAFE_NO_PAD.decode(jws.split('.').nth(index).unwrap());
    serde_json::from_slice(&bytes.unwrap()).unwrap()
}

pub fn p256_key(seed: u8) -> p256::ecdsa::SigningKey {
    p256::ecdsa::SigningKey::from_slice(&[seed; 32]).unwrap()
}

impl Signer {
    pub fn jwk(self) -> Value {
        match self {
            Self::Ed25519(kid, seed) => {
                let key = ed25519_dalek::SigningKey::from_bytes(&[seed; 32]).verifying_key();
                json!({ "kty": "OKP", "crv": "Ed25519", "kid": kid, "x": encode(key) })
            }
            Self::Es256(kid, seed) => {
                let point = p256_key(seed).verifying_key().to_sec1_point(false);
                let (x, y) = (encode(point.x().unwrap()), encode(point.y().unwrap()));
                json!({ "kty": "EC", "crv": "P-256", "kid": kid, "x": x, "y": y })
            }
        }
    }

    pub fn jwks(self) -> Value {
        json!({ "keys": [self.jwk()] })
    }

    pub fn signature(self, input: &str) -> String {
        match self {
            Self::Ed25519(_, seed) => {
                let key = ed25519_dalek::SigningKey::from_bytes(&[seed; 32]);
                encode(key.sign(input.as_bytes()).to_bytes())
            }
            Self::Es256(_, seed) => {
                let signature: p256::ecdsa::Signature = p256_key(seed).sign(input.as_bytes());
                encode(signature.to_bytes())
            }
        }
    }

    pub fn seal(self, input: &str) -> String {
        format!("{input}.{}", self.signature(input))
    }

    pub fn sign(self, header: Value, claims: &Value) -> String {
        let standard = match self {
            Self::Ed25519(kid, _) => json!({ "alg": "EdDSA", "kid": kid }),
            Self::Es256(kid, _) => json!({ "alg": "ES256", "kid": kid }),
        };
        let header = merge(standard, header);
        self.seal(&format!(
            "{}.{}",
            encode(header.to_string()),
            encode(claims.to_string())
        ))
    }

    pub fn receipt(self, changes: Value) -> String {
        self.sign(
            json!({ "typ": "holdback-receipt+jwt" }),
            &receipt_claims(changes),
        )
    }
}

pub fn receipt_claims(changes: Value) -> Value {
    let claims = json!({
        "iss": SUPPLIER, "aud": BUYER, "sub": "d-1", "iat": 1, "seq": 1, "task": "t-1",
        "outcome": "compensated", "effects": [{ "key": "po-1", "kind": "order", "status": "undone" }],
    });
    merge(claims, changes)
}

pub fn receipt(changes: Value) -> String {
    SUPPLIER_KEY.receipt(changes)
}

pub fn ruling(verdict: &str, changes: Value) -> String {
    let claims = json!({
        "iss": "controller", "aud": BUYER, "sub": "d-1", "iat": 1, "verdict": verdict, "reason": "Checked.",
    });
    OVERSIGHT_KEY.sign(
        json!({ "typ": "holdback-ruling+jwt" }),
        &merge(claims, changes),
    )
}
