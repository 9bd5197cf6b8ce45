//! The one use of randomness.

use crate::clock::Millis;
use crate::error::{Error, Result};

/// 128 random bits, in hexadecimal.
pub(crate) fn mint() -> Result<String> {
    Ok(hex::encode(random()?.to_be_bytes()))
}

/// As [`mint`], with the time in the first 48 bits, as in a ULID. A delegation's id leads eight
/// indexes, and in each a wholly random one would make every commit write a page of its own.
pub(crate) fn mint_at(now: Millis) -> Result<String> {
    let bits = u128::from(now) << 80 | random()? >> 48;
    Ok(hex::encode(bits.to_be_bytes()))
}

fn random() -> Result<u128> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|_| Error::invalid("the host has no randomness, so it must give an id"))?;
    Ok(u128::from_be_bytes(bytes))
}

/// Whether an id has the form of one that is minted, which nobody else will have chosen.
pub(crate) fn looks_minted(id: &str) -> bool {
    id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}
