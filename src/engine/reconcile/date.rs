//! Dates as statements write them. The time of day is dropped, since its zone is seldom given.

use serde::{Deserialize, Serialize};
use time::{Date, Month};

use super::words::{Words, bare, is_in};
use crate::clock::{self, HOUR, Millis, SECOND};

pub(super) const DAY: Millis = 24 * HOUR;

const MONTHS: [&str; 12] = [
    "jan* ene*",
    "feb* fev*",
    "mar* mrz mrt",
    "apr* avr* abr*",
    "may* mai* mei",
    "jun* juin",
    "jul* juil*",
    "aug* aou* ago*",
    "sep*",
    "oct* okt*",
    "nov*",
    "dec* dez* dic*",
];
/// 1 January 1970, as a Julian day and as a spreadsheet counts days.
const EPOCH_JULIAN: i32 = 2_440_588;
const EPOCH_SERIAL: u64 = 25_569;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// The days that a cell could mean.
pub(super) enum Written {
    Blank,
    Unreadable,
    Certain(Millis),
    /// The day under each order that gives one.
    Depends(Vec<(DateOrder, Millis)>),
}

impl Written {
    pub fn of(cell: &str) -> Self {
        let cell = bare(cell);
        if !cell.contains(char::is_alphanumeric) {
            return Self::Blank;
        }
        let text = match cell.split_once(':') {
            Some((before, _)) => before.trim_end_matches(|c: char| c.is_ascii_digit()),
            None => cell,
        };
        let numbers = text.split(|c: char| !c.is_ascii_digit());
        let numbers: Vec<_> = numbers.filter(|it| !it.is_empty()).collect();
        let words = Words::of(&text.replace(|c: char| c.is_ascii_digit(), " "));
        // The last, because Tuesday is "mardi" in French and "martes" in Spanish.
        let month = (words.0.iter().rev())
            .find_map(|word| MONTHS.iter().position(|names| is_in(names, word)))
            .map(|index| (index + 1).to_string());
        let certain = match (numbers.as_slice(), month.as_deref()) {
            ([year, of_month], Some(month)) if year.len() == 4 => day(year, month, of_month),
            ([of_month, year], Some(month)) => day(year, month, of_month),
            ([year, month, of_month], None) if year.len() == 4 => day(year, month, of_month),
            ([a, b, c], None) => return Self::in_some_order(a, b, c, text),
            ([number], None) if words.0.is_empty() => counted(number),
            ([days, _], None) if days.len() == 5 && words.0.is_empty() => counted(days),
            _ => None,
        };
        certain.map_or(Self::Unreadable, Self::Certain)
    }

    fn in_some_order(a: &str, b: &str, c: &str, text: &str) -> Self {
        let mut days = vec![
            (DateOrder::Dmy, day(c, b, a)),
            (DateOrder::Mdy, day(c, a, b)),
        ];
        // Only with dashes is a short year commonly put first.
        if c.len() <= 2 && text.contains('-') {
            days.push((DateOrder::Ymd, day(a, b, c)));
        }
        let days = days
            .into_iter()
            .filter_map(|(order, at)| Some((order, at?)));
        match days.collect::<Vec<_>>() {
            days if days.is_empty() => Self::Unreadable,
            days => Self::Depends(days),
        }
    }
}

/// "20260305", a spreadsheet's count of days, or Unix seconds or milliseconds.
fn counted(digits: &str) -> Option<Millis> {
    let number: u64 = digits.parse().ok()?;
    let at = match digits.len() {
        5 => number.checked_sub(EPOCH_SERIAL)? * DAY,
        8 => day(digits.get(..4)?, digits.get(4..6)?, digits.get(6..)?)?,
        10 => number * SECOND,
        13 => number,
        _ => return None,
    };
    Some(start_of_day(at))
}

fn day(year: &str, month: &str, of_month: &str) -> Option<Millis> {
    let year = match (year.len(), year.parse::<i32>().ok()?) {
        (2, year) => 2000 + year,
        (4, year) => year,
        _ => return None,
    };
    let month = Month::try_from(month.parse::<u8>().ok()?).ok()?;
    let date = Date::from_calendar_date(year, month, of_month.parse().ok()?).ok()?;
    Some(u64::try_from(date.to_julian_day() - EPOCH_JULIAN).ok()? * DAY)
}

pub(super) fn start_of_day(at: Millis) -> Millis {
    at - at % DAY
}

/// As in "2026-03-05".
pub(super) fn describe(at: Millis) -> String {
    let time = clock::format(at).unwrap_or_default();
    time.chars().take(10).collect()
}
