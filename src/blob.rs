//! The stored form of a state: base64url of kind, format, body and checksum.
//!
//! The checksum finds damage, not forgery: whoever can write the store is trusted. It covers the
//! format byte too, so that a damaged state is never mistaken for a newer one.

pub(crate) mod format1;
mod record;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub(crate) use self::record::{Reader, Unknown, Writer, record, rise};
use crate::error::{Error, Result};
use crate::limits;

/// The body is a `record`, which can gain fields. So this changes only if that layout itself does.
const FORMAT: u8 = 2;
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

/// Reads a state of any format. `Format1` is the frozen copy of `T` that format 1 stored.
pub(crate) fn decode<T, Format1>(expected: Kind, blob: &str) -> Result<T>
where
    T: DeserializeOwned,
    Format1: DeserializeOwned + Into<T>,
{
    let (kind, format, body) = unwrap(blob)?;
    if kind != expected {
        return Err(Error::invalid(format!(
            "this is a {kind}'s state, not a {expected}'s"
        )));
    }
    let state = match format {
        1 => read_whole(&body).map(Format1::into),
        FORMAT => read_whole(&body),
        _ => None,
    };
    // The checksum held, so this is no damage.
    state.ok_or_else(|| {
        Error::corrupt(
            "its body does not fit what this version knows: \
             a newer version of Holdback may have added to it",
        )
    })
}

fn read_whole<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    rest.is_empty().then_some(value)
}

pub(crate) fn kind(blob: &str) -> Result<Kind> {
    unwrap(blob).map(|(kind, ..)| kind)
}

fn unwrap(blob: &str) -> Result<(Kind, u8, Vec<u8>)> {
    limits::bytes("the state", blob, limits::STATE)?;
    let damaged = || Error::corrupt("it is damaged, or is not a Holdback state");
    let bytes = URL_SAFE_NO_PAD.decode(blob).map_err(|_| damaged())?;
    match bytes.split_last_chunk() {
        Some((summed @ [kind, format, body @ ..], sum)) if *sum == checksum(summed) => {
            if *format > FORMAT {
                return Err(Error::corrupt(format!(
                    "a newer version of Holdback wrote it (format {format}; this one reads {FORMAT})"
                )));
            }
            Ok((
                Kind::from_repr(*kind).ok_or_else(damaged)?,
                *format,
                body.to_vec(),
            ))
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
