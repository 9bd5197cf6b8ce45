//! Time is an argument: Unix milliseconds.

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::error::{Error, Result};

pub(crate) type Millis = u64;

pub(crate) const SECOND: Millis = 1000;
pub(crate) const MINUTE: Millis = 60 * SECOND;
pub(crate) const HOUR: Millis = 60 * MINUTE;

/// The end of the year 9999, where RFC 3339 stops.
const LATEST: Millis = 253_402_300_799_999;
const NANOS_PER_MILLI: i128 = 1_000_000;

/// Checks a time or a duration. Any two that pass can be added and stay exact in JSON.
pub(crate) fn checked(what: &str, value: Millis) -> Result<Millis> {
    if value > LATEST {
        return Err(Error::invalid(format!(
            "{what} is too large to be in milliseconds"
        )));
    }
    Ok(value)
}

/// A clock that steps back stands still.
pub(crate) fn tick(clock: &mut Millis, now: Millis) -> Result<()> {
    *clock = checked("now", now.max(*clock))?;
    Ok(())
}

pub(crate) fn format(at: Millis) -> Option<String> {
    OffsetDateTime::from_unix_timestamp_nanos(i128::from(at) * NANOS_PER_MILLI)
        .ok()?
        .format(&Rfc3339)
        .ok()
}

pub(crate) fn parse(text: &str) -> Option<Millis> {
    let at = OffsetDateTime::parse(text, &Rfc3339).ok()?;
    (at.unix_timestamp_nanos() / NANOS_PER_MILLI)
        .try_into()
        .ok()
}
