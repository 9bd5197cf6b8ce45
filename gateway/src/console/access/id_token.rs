//! Checking an ID token, as OpenID Connect Core 3.1.3.7 describes.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::console::settings::Oidc;

const CLOCK_SKEW_SECONDS: u64 = 60;

/// What a provider says of a person.
#[derive(Deserialize)]
pub struct Claims {
    pub sub: String,
    email: Option<String>,
    #[serde(default)]
    email_verified: Value,
    #[serde(default, deserialize_with = "names")]
    pub groups: Vec<String>,
}

/// The claim has no standard form. Some providers write one group as text, and none as null.
fn names<'de, D: Deserializer<'de>>(claim: D) -> Result<Vec<String>, D::Error> {
    let items = match Value::deserialize(claim)? {
        Value::Array(items) => items,
        one => vec![one],
    };
    let names = items.iter().filter_map(Value::as_str);
    Ok(names.map(String::from).collect())
}

#[derive(Deserialize)]
pub struct KeySet {
    keys: Vec<Value>,
}

pub fn verify(token: &str, keys: &KeySet, oidc: &Oidc, nonce: &str) -> Result<Claims> {
    let (signed, payload, signature) = split(token).context("its ID token is not a signed JWT")?;
    ensure!(
        keys.keys
            .iter()
            .any(|key| is_signed_by(key, signed.as_bytes(), &signature) == Some(true)),
        "its ID token is not signed by one of its keys, with RS256 or ES256"
    );
    let client = oidc.client_id.as_str();
    let audience = &payload["aud"];
    let is_only_ours = *audience == client || *audience == Value::from([client]);
    let is_among = audience
        .as_array()
        .is_some_and(|all| all.iter().any(|it| it == client));
    // RFC 7519 lets a time have a fraction.
    let ends = (payload["exp"].as_f64().unwrap_or(0.0) as u64).saturating_add(CLOCK_SKEW_SECONDS);
    ensure!(
        payload["iss"] == oidc.issuer,
        "its ID token is from another issuer"
    );
    ensure!(
        is_only_ours || (is_among && payload["azp"] == client),
        "its ID token is for another client"
    );
    ensure!(crate::host::now() / 1000 < ends, "its ID token has expired");
    ensure!(
        payload["nonce"] == nonce,
        "its ID token is from another sign-in"
    );
    serde_json::from_value(payload).context("its ID token's claims cannot be read")
}

fn split(token: &str) -> Option<(&str, Value, Vec<u8>)> {
    let (signed, signature) = token.rsplit_once('.')?;
    let (_, payload) = signed.split_once('.')?;
    let payload = serde_json::from_slice(&BASE64.decode(payload).ok()?).ok()?;
    Some((signed, payload, BASE64.decode(signature).ok()?))
}

/// The key's type chooses the algorithm. The token's own header has no say in it.
fn is_signed_by(key: &Value, signed: &[u8], signature: &[u8]) -> Option<bool> {
    let part = |name: &str| BASE64.decode(key[name].as_str()?).ok();
    let outcome = match key["kty"].as_str()? {
        "RSA" => {
            let (n, e) = (part("n")?, part("e")?);
            RsaPublicKeyComponents { n, e }.verify(
                &signature::RSA_PKCS1_2048_8192_SHA256,
                signed,
                signature,
            )
        }
        "EC" => {
            let point = [vec![4], part("x")?, part("y")?].concat();
            UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_FIXED, point)
                .verify(signed, signature)
        }
        _ => return None,
    };
    Some(outcome.is_ok())
}

impl Claims {
    pub fn add(&mut self, more: Self) {
        if self.verified_email().is_none() {
            (self.email, self.email_verified) = (more.email, more.email_verified);
        }
        self.groups.extend(more.groups);
    }

    /// Amazon Cognito writes the flag as text.
    pub fn verified_email(&self) -> Option<String> {
        let is_verified = self.email_verified == true || self.email_verified == "true";
        (self.email.as_deref().filter(|_| is_verified)).map(str::to_ascii_lowercase)
    }
}

#[cfg(test)]
mod tests {
    use ring::rand::SystemRandom;
    use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
    use serde_json::json;

    use super::*;

    fn new_key() -> EcdsaKeyPair {
        let document = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new()).unwrap();
        EcdsaKeyPair::from_pkcs8(&ES256, document.as_ref(), &SystemRandom::new()).unwrap()
    }

    /// The error for a good token whose `claim` is changed, and that `signer` signs.
    fn refusal(claim: &str, value: Value, signer: Option<EcdsaKeyPair>) -> Option<String> {
        let key = new_key();
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let keys = vec![json!({"kty": "EC", "x": BASE64.encode(x), "y": BASE64.encode(y)})];
        let oidc = "issuer = 'https://id.example'\nclient_id = 'us'\nclient_secret = 's'";
        let mut claims = json!({
            "iss": "https://id.example", "aud": "us", "sub": "ann", "nonce": "n", "exp": u32::MAX,
        });
        claims[claim] = value;
        let signed = format!("e30.{}", BASE64.encode(claims.to_string()));
        let signature = signer
            .unwrap_or(key)
            .sign(&SystemRandom::new(), signed.as_bytes());
        let token = format!("{signed}.{}", BASE64.encode(signature.unwrap()));
        let outcome = verify(
            &token,
            &KeySet { keys },
            &toml::from_str(oidc).unwrap(),
            "n",
        );
        outcome.err().map(|error| error.to_string())
    }

    #[test]
    fn a_token_for_this_client_and_this_sign_in_is_taken() {
        assert_eq!(refusal("aud", json!("us"), None), None);
        assert_eq!(refusal("aud", json!(["us"]), None), None);
        assert_eq!(refusal("exp", json!(4_102_444_800.5), None), None);
    }

    #[test]
    fn groups_are_a_list_one_name_or_none() {
        for (groups, read) in [
            (json!(["a", "b"]), &["a", "b"][..]),
            (json!("a"), &["a"]),
            (Value::Null, &[]),
        ] {
            let claims = serde_json::from_value::<Claims>(json!({"sub": "ann", "groups": groups}));
            assert_eq!(claims.unwrap().groups, read);
        }
    }

    #[test]
    fn any_other_is_refused() {
        for (claim, value, signer, why) in [
            ("sub", json!("ann"), Some(new_key()), "not signed"),
            (
                "iss",
                json!("https://other.example"),
                None,
                "another issuer",
            ),
            ("aud", json!("them"), None, "another client"),
            ("aud", json!(["us", "them"]), None, "another client"),
            ("exp", json!(1_000_000), None, "expired"),
            ("exp", Value::Null, None, "expired"),
            ("nonce", Value::Null, None, "another sign-in"),
        ] {
            assert!(
                refusal(claim, value, signer).is_some_and(|it| it.contains(why)),
                "{claim}"
            );
        }
    }
}
