//! The bound on every input. Whatever a state keeps is bounded here too, so a state is.

use crate::error::{Error, Kind, Result};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const CARD: usize = MIB;
/// Artifacts ride in a peer's messages.
pub const MESSAGE: usize = 16 * MIB;
pub const TOKEN: usize = 64 * KIB;
pub const RECEIPT: usize = 512 * KIB;
pub const OPTIONS: usize = MIB;
pub const STATE: usize = 2 * MIB;
/// One call's arguments together: a whole message, with room for the JSON export's escapes.
pub const INPUT: usize = 24 * MIB;
/// An id, a name or a label.
pub const NAME: usize = 512;
/// A URL.
pub const TEXT: usize = 2 * KIB;
pub const JSON_DEPTH: usize = 128;
pub const KEYS: usize = 16;
pub const SURFACES: usize = 16;
pub const EFFECTS: usize = 1000;
/// The largest integer that every host's JSON keeps exact. It bounds amounts and times.
pub const INTEGER: u64 = (1 << 53) - 1;

const EXCERPT_CHARS: usize = 160;

pub(crate) fn bytes(what: &'static str, text: &str, limit: usize) -> Result<()> {
    count(what, text.len(), limit, "bytes")
}

pub(crate) fn count(
    what: &'static str,
    count: usize,
    limit: usize,
    unit: &'static str,
) -> Result<()> {
    if count > limit {
        return Err(Kind::TooLarge { what, limit, unit }.into());
    }
    Ok(())
}

pub(crate) fn integer(what: &str, value: u64) -> Result<u64> {
    if value > INTEGER {
        return Err(Error::invalid(format!("{what} is larger than 2^53-1")));
    }
    Ok(value)
}

/// Text that is kept and compared: not blank, within `limit`, and fit for a column or a header.
pub(crate) fn label(what: &'static str, text: &str, limit: usize) -> Result<()> {
    bytes(what, text, limit)?;
    if text.trim().is_empty() {
        return Err(Error::invalid(format!("{what} is empty")));
    }
    if text.contains(char::is_control) {
        return Err(Error::invalid(format!("{what} has a control character")));
    }
    Ok(())
}

/// Someone else's text, made short and printable for a message or a column.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars()
        .take(EXCERPT_CHARS)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

/// A person's own words, which may run over several lines.
pub(crate) fn reason(text: &str) -> Result<()> {
    bytes("the reason", text, TOKEN)?;
    if text.trim().is_empty() {
        return Err(Error::invalid("a reason is required"));
    }
    Ok(())
}
