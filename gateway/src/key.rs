//! Private keys, which never enter the engine. Their files are those of `holdback keygen`.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair};

use crate::config::read_text;
use crate::json::Json;

pub struct SigningKey {
    pair: Pair,
    public: Json,
}

enum Pair {
    Ed25519(Ed25519KeyPair),
    P256(EcdsaKeyPair),
}

impl SigningKey {
    /// Reads a private JWK, or a JWKS of just one.
    pub fn load(path: &Path) -> Result<Self> {
        let text = read_text(path).map_err(|why| anyhow!(why))?;
        Self::parse(&text).with_context(|| format!("cannot use the key {}", path.display()))
    }

    /// Also says whether it made the key. Processes that start together get the same one.
    pub fn load_or_make(path: &Path) -> Result<(Self, bool)> {
        let failed = || format!("cannot write the key {}", path.display());
        let is_new = !path.exists() && make(path).with_context(failed)?;
        Ok((Self::load(path)?, is_new))
    }

    fn parse(text: &str) -> Result<Self> {
        let public = public_half(text)?;
        let written = Json::or_text(text);
        let private = written.get("keys").and_then(|it| it.items().first());
        let member = |jwk: &Json, name| BASE64.decode(jwk.get(name)?.as_str()?).ok();
        let d = member(private.unwrap_or(&written), "d")
            .context("it is a public key: signing needs a private JWK, with its \"d\"")?;
        let x = member(&public, "x").unwrap_or_default();
        let pair = match member(&public, "y") {
            None => Ed25519KeyPair::from_seed_and_public_key(&d, &x).map(Pair::Ed25519),
            Some(y) => EcdsaKeyPair::from_private_key_and_public_key(
                &ECDSA_P256_SHA256_FIXED_SIGNING,
                &d,
                &[&[4][..], &x, &y].concat(),
                &SystemRandom::new(),
            )
            .map(Pair::P256),
        };
        let pair = pair.map_err(|_| anyhow!("its private and public halves do not fit"))?;
        Ok(Self { pair, public })
    }

    /// As JSON text, for a command's `key`.
    pub fn public_jwk(&self) -> String {
        self.public.to_string()
    }

    /// In base64url.
    pub fn sign(&self, input: &[u8]) -> Option<String> {
        let signature = match &self.pair {
            Pair::Ed25519(pair) => pair.sign(input),
            Pair::P256(pair) => pair.sign(&SystemRandom::new(), input).ok()?,
        };
        Some(BASE64.encode(signature))
    }
}

fn public_half(text: &str) -> Result<Json> {
    let set = Json::or_text(&holdback::evidence::public_keys(text)?);
    match set.get("keys").map(Json::items) {
        Some([key]) => Ok(key.clone()),
        _ => bail!("a signing key is one private JWK, not a set of keys"),
    }
}

/// False if another process made it first. The file appears whole or not at all, and is on the disk
/// before any hold can name it.
fn make(path: &Path) -> Result<bool> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| anyhow!(error))?;
    let pair = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|error| anyhow!("{error}"))?;
    let x = BASE64.encode(pair.public_key());
    let mut jwk = public_half(&format!(r#"{{"kty":"OKP","crv":"Ed25519","x":"{x}"}}"#))?;
    jwk.set("d", BASE64.encode(seed).into());

    let draft = path.with_extension(format!(
        "{}.tmp",
        hex::encode(&pair.public_key().as_ref()[..8])
    ));
    let mut file = crate::private(OpenOptions::new().write(true).create_new(true)).open(&draft)?;
    let written = writeln!(file, "{jwk}").and_then(|()| file.sync_all());
    let linked = written.and_then(|()| fs::hard_link(&draft, path));
    fs::remove_file(&draft)?;
    match linked {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        other => other?,
    }
    #[cfg(unix)]
    fs::File::open(path.parent().context("it has no directory")?)?.sync_all()?;
    Ok(true)
}
