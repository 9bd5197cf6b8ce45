//! Amounts as people write them. Text that could mean two amounts is refused, never guessed at.
//!
//! A currency is an ISO 4217 code, or a unit of a store's own together with its decimals, as in
//! `USDC/6`. So a state, a receipt and a ruling each say what their minor units are worth, and two
//! parties that count a unit differently are not in the same currency.

use iso_currency::Currency;

use crate::error::{Error, Result};
use crate::limits;
use crate::wit::money::Amount;

const UNIT_LETTERS: std::ops::RangeInclusive<usize> = 2..=16;
/// With more, 2^53-1 minor units would be under 9,000 whole ones.
const UNIT_DECIMALS: usize = 12;

/// Reads "1250.00 USD", "USD 1,250.00" or "1.5 USDC/6".
pub fn parse(text: &str) -> Result<Amount> {
    parse_knowing(text, None)
}

/// As [`parse`], and reads the code of `currency` as that currency.
pub(crate) fn parse_knowing(text: &str, currency: Option<&str>) -> Result<Amount> {
    limits::bytes("the amount", text, limits::NAME)?;
    let text = trim(text);
    let refuse = |reason: &str| {
        let text = limits::excerpt(text);
        Error::invalid(format!("cannot read the amount \"{text}\": {reason}"))
    };
    let unknown = || refuse("write a number and an ISO 4217 currency code, as in \"1250.00 USD\"");
    let (number, written) = split(text).ok_or_else(unknown)?;
    let currency = match currency {
        Some(currency) if code(currency) == written => currency.to_owned(),
        _ if written.len() == 3 || written.contains('/') => written,
        _ => return Err(unknown()),
    };
    let minor_units = minor_units(number.trim(), exponent(&currency)?).map_err(|r| refuse(&r))?;
    Ok(Amount {
        minor_units,
        currency,
    })
}

/// Reads an amount that has to be in the currency of a hold.
pub(crate) fn parse_in(text: &str, currency: &str) -> Result<u64> {
    let amount = parse_knowing(text, Some(currency))?;
    if amount.currency != currency {
        return Err(Error::invalid(format!(
            "{} is not in {currency}, the currency of the hold",
            format(&amount)?
        )));
    }
    Ok(amount.minor_units)
}

/// Writes "1250.00 USD", which [`parse`] reads back, or "1.500000 USDC", which a store that has
/// declared the unit does.
pub fn format(amount: &Amount) -> Result<String> {
    let decimals = exponent(&amount.currency)?;
    let minor_units = limits::integer("the amount", amount.minor_units)?;
    let mut number = format!("{minor_units:0width$}", width = decimals + 1);
    if decimals > 0 {
        number.insert(number.len() - decimals, '.');
    }
    Ok(format!("{number} {}", code(&amount.currency)))
}

/// What people call a currency: `USD`, or `USDC` for `USDC/6`.
pub fn code(currency: &str) -> &str {
    currency.split_once('/').map_or(currency, |(code, _)| code)
}

/// How many decimals a currency has.
pub fn exponent(currency: &str) -> Result<usize> {
    let exponent = match currency.split_once('/') {
        None => iso_exponent(currency),
        Some((code, decimals)) => (decimals.parse().ok())
            .filter(|decimals| unit(code, *decimals).is_ok_and(|unit| unit == currency)),
    };
    exponent.ok_or_else(|| {
        Error::invalid(format!(
            "\"{}\" is not the ISO 4217 code of a currency, such as USD",
            limits::excerpt(currency)
        ))
    })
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

/// The currency of a unit, as in `USDC/6`.
pub(crate) fn unit(code: &str, decimals: usize) -> Result<String> {
    let code = code.to_ascii_uppercase();
    let fault = if !is_unit_code(&code) {
        "its code must be 2 to 16 letters, from A to Z"
    } else if iso_exponent(&code).is_some() {
        "it is an ISO 4217 currency, which needs no declaring"
    } else if decimals > UNIT_DECIMALS {
        "it can have at most 12 decimals, since an amount is at most 2^53-1 minor units"
    } else {
        return Ok(format!("{code}/{decimals}"));
    };
    let code = limits::excerpt(&code);
    Err(Error::invalid(format!(
        "{code:?} cannot be a unit: {fault}"
    )))
}

/// The code in an amount, if only a store can know it.
pub(crate) fn unit_in(text: &str) -> Option<String> {
    let (_, written) = split(trim(text)).filter(|_| text.len() <= limits::NAME)?;
    let code = code(&written);
    (is_unit_code(code) && iso_exponent(code).is_none()).then(|| code.to_owned())
}

fn is_unit_code(code: &str) -> bool {
    UNIT_LETTERS.contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_uppercase())
}

fn iso_exponent(code: &str) -> Option<usize> {
    Currency::from_code(code)?.exponent().map(usize::from)
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// The number and the code in capitals, whichever comes first. Decimals follow a code at the end.
fn split(text: &str) -> Option<(&str, String)> {
    let letter = |c: char| c.is_ascii_alphabetic();
    let (plain, decimals) = text.split_at_checked(text.rfind('/').unwrap_or(text.len()))?;
    let (before, after) = (
        plain.trim_end_matches(letter),
        plain.trim_start_matches(letter),
    );
    let (number, code) = match (plain.strip_suffix(after)?, plain.strip_prefix(before)?) {
        ("", code) if !code.is_empty() => (before, code),
        (code, "") if !code.is_empty() && decimals.is_empty() => (after, code),
        _ => return None,
    };
    Some((number, code.to_ascii_uppercase() + decimals))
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
