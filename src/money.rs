//! Amounts as people write them. Text that could mean two amounts is refused, never guessed at.

use iso_currency::Currency;

use crate::error::{Error, Result};
use crate::limits;
use crate::wit::money::Amount;

/// Reads "1250.00 USD" or "USD 1,250.00".
pub fn parse(text: &str) -> Result<Amount> {
    limits::bytes("the amount", text, limits::NAME)?;
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let refuse = |reason: &str| {
        let text = limits::excerpt(text);
        Error::invalid(format!("cannot read the amount \"{text}\": {reason}"))
    };
    let (number, code) = split(text).ok_or_else(|| {
        refuse("write a number and an ISO 4217 currency code, as in \"1250.00 USD\"")
    })?;
    let currency = code.to_ascii_uppercase();
    let minor_units = minor_units(number.trim(), exponent(&currency)?).map_err(|r| refuse(&r))?;
    Ok(Amount {
        minor_units,
        currency,
    })
}

/// Writes "1250.00 USD", which [`parse`] reads back.
pub fn format(amount: &Amount) -> Result<String> {
    let currency = &amount.currency;
    let decimals = exponent(currency)?;
    let minor_units = limits::integer("the amount", amount.minor_units)?;
    let mut number = format!("{minor_units:0width$}", width = decimals + 1);
    if decimals > 0 {
        number.insert(number.len() - decimals, '.');
    }
    Ok(format!("{number} {currency}"))
}

/// An amount for a message, as in "1250.00 USD". One that [`format`] refuses is in minor units.
pub(crate) fn describe(minor_units: u64, currency: &str) -> String {
    let amount = Amount {
        minor_units,
        currency: currency.to_owned(),
    };
    format(&amount).unwrap_or_else(|_| format!("{minor_units} minor units of {currency}"))
}

pub(crate) fn check_currency(code: &str) -> Result<()> {
    exponent(code).map(drop)
}

fn exponent(code: &str) -> Result<usize> {
    let exponent = Currency::from_code(code).and_then(Currency::exponent);
    exponent.map(usize::from).ok_or_else(|| {
        Error::invalid(format!(
            "\"{}\" is not the ISO 4217 code of a currency, such as USD",
            limits::excerpt(code)
        ))
    })
}

/// The number and the three-letter code, whichever comes first.
fn split(text: &str) -> Option<(&str, &str)> {
    let letter = |c: char| c.is_ascii_alphabetic();
    let (before, after) = (
        text.trim_end_matches(letter),
        text.trim_start_matches(letter),
    );
    match (text.strip_suffix(after)?, text.strip_prefix(before)?) {
        ("", code) if code.len() == 3 => Some((before, code)),
        (code, "") if code.len() == 3 => Some((after, code)),
        _ => None,
    }
}

fn minor_units(number: &str, decimals: usize) -> Result<u64, String> {
    let (whole, fraction) = match number.split_once('.') {
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (number, None),
    };
    let groups: Vec<&str> = whole.split(is_group_mark).collect();
    if let Some(reason) = fault(number, &groups, fraction) {
        return Err(reason.to_owned());
    }
    let fraction = fraction.unwrap_or_default();
    if fraction.len() > decimals {
        let hint = match fraction.len() {
            3 => ", and a point before three digits could mark thousands",
            _ => "",
        };
        return Err(format!("this currency has {decimals} decimals{hint}"));
    }
    format!("{}{fraction:0<decimals$}", groups.concat())
        .parse()
        .ok()
        .filter(|minor_units| *minor_units <= limits::INTEGER)
        .ok_or_else(|| "it is larger than 2^53-1 minor units".to_owned())
}

fn fault(number: &str, groups: &[&str], fraction: Option<&str>) -> Option<&'static str> {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    if number.contains(['e', 'E']) {
        Some("write the digits out, with no exponent")
    } else if number.contains(['-', '\u{2212}', '(']) {
        Some("it cannot be negative")
    } else if fraction.is_some_and(|fraction| fraction.contains([',', '.'])) {
        Some("use one point, and only for the decimals")
    } else if !groups.iter().copied().chain(fraction).all(is_digits) {
        Some("the number must be plain digits, as in 1250.00")
    } else if fraction.is_none() && number.matches(',').count() == 1 {
        Some(
            "one comma could mark thousands or decimals; leave it out, or use a point for decimals",
        )
    } else if !is_grouped_by_thousands(groups) {
        Some("its digits are not grouped by thousands")
    } else {
        None
    }
}

fn is_group_mark(c: char) -> bool {
    matches!(c, ',' | '_' | '\'' | '\u{2019}') || c.is_whitespace()
}

/// 1,250,000, or India's 12,50,000.
fn is_grouped_by_thousands(groups: &[&str]) -> bool {
    let [first, middle @ .., last] = groups else {
        return true;
    };
    let in_groups_of = |size| first.len() <= size && middle.iter().all(|g| g.len() == size);
    !first.starts_with('0') && last.len() == 3 && (in_groups_of(3) || in_groups_of(2))
}
