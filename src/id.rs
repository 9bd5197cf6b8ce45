//! The one use of randomness.

use crate::error::{Error, Result};

/// 128 random bits, in hexadecimal.
pub(crate) fn mint() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|_| Error::invalid("the host has no randomness, so it must give an id"))?;
    Ok(hex::encode(bytes))
}

/// Whether an id has the form of one that is minted, which nobody else will have chosen.
pub(crate) fn looks_minted(id: &str) -> bool {
    id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}
