//! The stored form of a state: base64url of kind, format, postcard body and checksum.
//!
//! The checksum finds damage, not forgery: whoever can write the store is trusted. It covers the
//! format byte too, so that a damaged state is never mistaken for a newer one.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::limits;

/// postcard has no field names, so any change to a stored type is a new format.
const FORMAT: u8 = 1;
const CHECKSUM_BYTES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
pub(crate) enum Kind {
    Gate = b'g',
    Ledger = b'l',
}

pub(crate) fn encode(kind: Kind, state: &impl Serialize) -> Result<String> {
    let mut bytes = postcard::to_extend(state, vec![kind as u8, FORMAT])
        .map_err(|cause| Error::corrupt(cause.to_string()))?;
    bytes.extend(checksum(&bytes));
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

pub(crate) fn decode<T: DeserializeOwned>(expected: Kind, blob: &str) -> Result<T> {
    let (kind, body) = unwrap(blob)?;
    if kind != expected {
        return Err(Error::invalid(format!(
            "this is a {kind}'s state, not a {expected}'s"
        )));
    }
    match postcard::take_from_bytes(&body) {
        Ok((state, [])) => Ok(state),
        _ => Err(Error::corrupt("its body does not fit its format")),
    }
}

pub(crate) fn kind(blob: &str) -> Result<Kind> {
    unwrap(blob).map(|(kind, _)| kind)
}

fn unwrap(blob: &str) -> Result<(Kind, Vec<u8>)> {
    limits::bytes("the state", blob, limits::STATE)?;
    let damaged = || Error::corrupt("it is damaged, or is not a Holdback state");
    let bytes = URL_SAFE_NO_PAD.decode(blob).map_err(|_| damaged())?;
    match bytes.split_last_chunk() {
        Some((summed @ [kind, format, body @ ..], sum)) if *sum == checksum(summed) => {
            if *format != FORMAT {
                return Err(Error::corrupt(format!(
                    "a newer version of Holdback wrote it (format {format}; this one reads {FORMAT})"
                )));
            }
            Ok((Kind::from_repr(*kind).ok_or_else(damaged)?, body.to_vec()))
        }
        _ => Err(damaged()),
    }
}

fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    digest(bytes)
}

/// The first `N` bytes of the SHA-256.
pub(crate) fn digest<const N: usize>(bytes: impl AsRef<[u8]>) -> [u8; N] {
    const { assert!(N <= 32) };
    Sha256::digest(bytes)
        .first_chunk()
        .copied()
        .unwrap_or([0; N])
}
