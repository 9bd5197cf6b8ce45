//! Calendar periods, in UTC or at a fixed offset.

use std::fmt;
use std::ops::Range;

use time::{Date, Duration, Month, OffsetDateTime, UtcOffset, Weekday};

use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::limits;

#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Length {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// How a budget divides time, as in `month+02:00`.
#[derive(Clone, Copy)]
pub(super) struct Calendar {
    length: Length,
    offset: UtcOffset,
}

/// One period.
pub(super) struct Span {
    /// As in `2026-12`. It has no offset, so a budget that changes its own keeps what it has used.
    pub name: String,
    pub times: Range<Millis>,
}

impl Calendar {
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(&text.trim().to_ascii_lowercase()).ok_or_else(|| {
            Error::invalid(format!(
                "cannot read the period {:?}: write day, week, month, quarter or year, with an \
                 offset if it is not in UTC, as in \"month+02:00\"",
                limits::excerpt(text)
            ))
        })
    }

    fn read(text: &str) -> Option<Self> {
        let (length, offset) =
            text.split_at_checked(text.find(['+', '-']).unwrap_or(text.len()))?;
        let offset = match offset.split_at_checked(1) {
            None => UtcOffset::UTC,
            Some((sign, size)) => {
                let (hours, minutes) = size.split_once(':')?;
                let (hours, minutes): (i8, i8) = (digits(hours, 2)?, digits(minutes, 2)?);
                let sign = if sign == "-" { -1 } else { 1 };
                let offset = UtcOffset::from_hms(sign * hours, sign * minutes, 0);
                offset.ok().filter(|_| hours <= 14)?
            }
        };
        let length = length.trim_end().parse().ok()?;
        Some(Self { length, offset })
    }

    /// The period that `now` is in.
    pub fn at(self, now: Millis) -> Result<Span> {
        let utc = OffsetDateTime::from_unix_timestamp((now / 1000).cast_signed()).ok();
        let local = utc.and_then(|utc| utc.checked_to_offset(self.offset));
        (local.and_then(|local| self.around(local.date())))
            .ok_or_else(|| Error::invalid("the time is past the end of the calendar"))
    }

    fn around(self, date: Date) -> Option<Span> {
        let (year, month) = (date.year(), u8::from(date.month()));
        let months = |first: u8, count: u8| {
            let first_of = |month: u8| {
                let (year, month) = (year + i32::from(month > 12), (month - 1) % 12 + 1);
                Date::from_calendar_date(year, Month::try_from(month).ok()?, 1).ok()
            };
            Some(first_of(first)?..first_of(first + count)?)
        };
        let (name, dates) = match self.length {
            Length::Day => (
                format!("{year}-{month:02}-{:02}", date.day()),
                date..date.next_day()?,
            ),
            Length::Week => {
                let (year, week, _) = date.to_iso_week_date();
                let monday = Date::from_iso_week_date(year, week, Weekday::Monday).ok()?;
                let dates = monday..monday.checked_add(Duration::WEEK)?;
                (format!("{year}-W{week:02}"), dates)
            }
            Length::Month => (format!("{year}-{month:02}"), months(month, 1)?),
            Length::Quarter => {
                let quarter = month.div_ceil(3);
                (format!("{year}-Q{quarter}"), months(quarter * 3 - 2, 3)?)
            }
            Length::Year => (year.to_string(), months(1, 12)?),
        };
        let begins = |date: Date| {
            let seconds = date.midnight().assume_offset(self.offset).unix_timestamp();
            u64::try_from(seconds).unwrap_or(0) * 1000
        };
        let times = begins(dates.start)..begins(dates.end);
        Some(Span { name, times })
    }
}

impl fmt::Display for Calendar {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (hours, minutes, _) = self.offset.as_hms();
        let sign = if self.offset.is_negative() { '-' } else { '+' };
        write!(formatter, "{}", self.length)?;
        match self.offset.is_utc() {
            true => Ok(()),
            false => write!(formatter, "{sign}{:02}:{:02}", hours.abs(), minutes.abs()),
        }
    }
}

impl Span {
    /// The period that has this name, in UTC.
    pub fn named(name: &str) -> Result<Self> {
        Self::read(&name.trim().to_ascii_uppercase()).ok_or_else(|| {
            Error::invalid(format!(
                "cannot read the period {:?}: write it as 2026, 2026-Q4, 2026-12, 2026-W52 or 2026-12-29",
                limits::excerpt(name)
            ))
        })
    }

    fn read(name: &str) -> Option<Self> {
        let parts: Vec<_> = name.splitn(3, '-').collect();
        let (year, rest) = parts.split_first()?;
        let year = digits(year, 4)?;
        let date =
            |month: u8, day| Date::from_calendar_date(year, month.try_into().ok()?, day).ok();
        let (length, date) = match *rest {
            [] => (Length::Year, date(1, 1)),
            [part] if let Some(quarter) = part.strip_prefix('Q') => {
                (Length::Quarter, date(digits::<u8>(quarter, 1)? * 3, 1))
            }
            [part] if let Some(week) = part.strip_prefix('W') => {
                let monday = Date::from_iso_week_date(year, digits(week, 2)?, Weekday::Monday);
                (Length::Week, monday.ok())
            }
            [month] => (Length::Month, date(digits(month, 2)?, 1)),
            [month, day, ..] => (Length::Day, date(digits(month, 2)?, digits(day, 2)?)),
        };
        let offset = UtcOffset::UTC;
        Calendar { length, offset }.around(date?)
    }
}

fn digits<T: std::str::FromStr>(text: &str, count: usize) -> Option<T> {
    let is_plain = text.len() == count && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| is_plain)
}
