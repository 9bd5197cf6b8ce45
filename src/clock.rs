//! Time is an argument: Unix milliseconds.

use std::ops::Range;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::error::{Error, Result};

pub(crate) type Millis = u64;

pub(crate) const SECOND: Millis = 1000;
pub(crate) const MINUTE: Millis = 60 * SECOND;
pub(crate) const HOUR: Millis = 60 * MINUTE;

/// The end of the year 9999, where RFC 3339 stops.
const LATEST: Millis = 253_402_300_799_999;
/// September 2001. No wall clock gives less.
const WALL_CLOCK: Millis = 1_000_000_000_000;
/// The years 2020 to 2099 in seconds, which as milliseconds are a month early in 1970.
const PRESENT_IN_SECONDS: Range<u64> = 1_577_836_800..4_102_444_800;
const ORDINARY_SKEW: Millis = MINUTE;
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

/// Checks a time that starts something. A program may count its time from zero, so only what would
/// be a present-day date in seconds is taken for that mistake.
pub(crate) fn checked_time(what: &str, at: Millis) -> Result<Millis> {
    if PRESENT_IN_SECONDS.contains(&at) {
        return Err(Error::invalid(format!(
            "{what} looks like a time in seconds: give Unix milliseconds"
        )));
    }
    checked(what, at)
}

/// Checks a time that is compared with `now`. Only beside a wall clock is it known to be in seconds.
pub(crate) fn checked_beside(now: Millis, what: &str, at: Millis) -> Result<Millis> {
    match now >= WALL_CLOCK {
        true => checked_time(what, at),
        false => checked(what, at),
    }
}

/// Moves a state's clock on to `now`. One that steps back stands still.
pub(crate) fn tick(clock: &mut Millis, now: Millis) -> Result<()> {
    checked_beside(*clock, "now", now)?;
    *clock = checked("now", now.max(*clock))?;
    Ok(())
}

/// How far a state's clock was run ahead of the caller's, if that is more than machines differ by.
/// Standing still would then put off all that is due for as long. A `now` that no wall clock gives,
/// such as 0, only asks for the state as of its last event.
pub(crate) fn ahead_by(clock: Millis, now: Millis) -> Option<Millis> {
    (clock > latest_plausible(now)?).then(|| clock - now)
}

/// The latest time that another machine's clock could show now, and not be wrong.
pub(crate) fn latest_plausible(now: Millis) -> Option<Millis> {
    (now >= WALL_CLOCK).then_some(now.saturating_add(ORDINARY_SKEW))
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
