//! Fixed Ed25519 keys, so that a seed replays byte for byte.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::{Signer, SigningKey};
use holdback::engine::Answer;

pub struct Key {
    pub kid: &'static str,
    pub jwk: String,
    secret: SigningKey,
}

/// In the order that the supplier rotates through them.
pub static SUPPLIER_KEYS: LazyLock<[Key; 3]> =
    LazyLock::new(|| [Key::new("s1", 1), Key::new("s2", 2), Key::new("s3", 3)]);
pub static OVERSIGHT: LazyLock<Key> = LazyLock::new(|| Key::new("oversight", 4));
pub static APPROVER: LazyLock<Key> = LazyLock::new(|| Key::new("approver", 6));
/// Someone else's key, under the name of the supplier's first.
pub static IMPOSTOR: LazyLock<Key> = LazyLock::new(|| Key::new("s1", 5));

impl Key {
    fn new(kid: &'static str, seed: u8) -> Self {
        let secret = SigningKey::from_bytes(&[seed; 32]);
        let x = encode(secret.verifying_key().as_bytes());
        let jwk = format!(r#"{{"kty":"OKP","crv":"Ed25519","kid":"{kid}","x":"{x}"}}"#);
        Self { kid, jwk, secret }
    }

    /// The compact JWS of a signing input.
    pub fn sign(&self, input: &str) -> String {
        format!("{input}.{}", self.signature(input))
    }

    /// What a host tells the engine, which has asked for a signature.
    pub fn answer(&self, input: &str) -> Answer {
        let signature = self.signature(input);
        Answer::Signed { signature }
    }

    fn signature(&self, input: &str) -> String {
        encode(self.secret.sign(input.as_bytes()).to_bytes())
    }
}

pub fn jwks<'k>(keys: impl IntoIterator<Item = &'k Key>) -> String {
    let keys: Vec<_> = keys.into_iter().map(|key| &*key.jwk).collect();
    format!(r#"{{"keys":[{}]}}"#, keys.join(","))
}

/// Stands for the webhook's HMAC. Nobody here tries to guess one.
pub fn mac(input: &str) -> Answer {
    let signature = encode(crate::fingerprint::hash_of(&input).to_le_bytes().repeat(4));
    Answer::Signed { signature }
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn payload(jws: &str) -> Vec<u8> {
    let part = jws.split('.').nth(1).expect("a JWS has a payload");
    URL_SAFE_NO_PAD.decode(part).expect("it is base64url")
}
