//! One spelling for each JSON value, so that "the same call" means the same in every language.
//!
//! There is no white space, and members are in code point order. Numbers are normalised as decimal
//! text and never pass through a float: `40.0` is `40`, and an integer keeps all of its digits.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::limits;

/// Where ECMAScript starts to write an exponent, counted in places before the decimal point.
const PLAIN_PLACES: std::ops::RangeInclusive<i64> = -5..=21;

/// `what` names the input in errors, as in "the message".
pub(crate) fn canonical(what: &'static str, text: &str) -> Result<String> {
    let value = Json::parse(what, text, limits::MESSAGE)?;
    let mut out = String::with_capacity(value.text().len());
    write(value, &mut out).ok_or_else(|| {
        Error::invalid(format!(
            "{what} is not valid Unicode: it has a lone surrogate"
        ))
    })?;
    limits::bytes(what, &out, limits::MESSAGE)?;
    Ok(out)
}

fn write(value: Json, out: &mut String) -> Option<()> {
    let text = value.text();
    match text.as_bytes().first()? {
        b'{' => {
            let members: BTreeMap<String, &RawValue> = value.read()?;
            out.push('{');
            for (index, (name, member)) in members.into_iter().enumerate() {
                out.extend([if index == 0 { "" } else { "," }, &json::write(&name), ":"]);
                write(member.into(), out)?;
            }
            out.push('}');
        }
        b'[' => {
            let (mut written, mut separator) = (Some(()), "");
            out.push('[');
            value.each_item(&mut |item| {
                out.push_str(std::mem::replace(&mut separator, ","));
                written = written.and_then(|()| write(item, out));
            });
            out.push(']');
            written?;
        }
        b'"' if text.contains('\\') => out.push_str(&json::write(&value.str()?)),
        b'-' | b'0'..=b'9' => out.push_str(number(text).as_deref().unwrap_or(text)),
        _ => out.push_str(text),
    }
    Some(())
}

/// `None` leaves the number as it is written.
fn number(text: &str) -> Option<String> {
    if !text.contains(['.', 'e', 'E']) && text != "-0" {
        return None;
    }
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |it| ("-", it));
    let (decimal, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let all = [whole, fraction].concat();
    let from_first = all.trim_start_matches('0');
    let digits = from_first.trim_end_matches('0');
    if digits.is_empty() {
        return Some("0".to_owned());
    }
    let length = |text: &str| i64::try_from(text.len()).ok();
    let places = length(from_first)? - length(fraction)? + i64::from(exponent.parse::<i32>().ok()?);
    let distance = usize::try_from(places.unsigned_abs()).ok()?;
    Some(if !PLAIN_PLACES.contains(&places) {
        let (first, rest) = digits.split_at_checked(1)?;
        let point = if rest.is_empty() { "" } else { "." };
        format!("{sign}{first}{point}{rest}e{:+}", places - 1)
    } else if places <= 0 {
        format!("{sign}0.{}{digits}", "0".repeat(distance))
    } else if let Some(zeros) = distance.checked_sub(digits.len()) {
        format!("{sign}{digits}{}", "0".repeat(zeros))
    } else {
        let (whole, fraction) = digits.split_at_checked(distance)?;
        format!("{sign}{whole}.{fraction}")
    })
}

#[cfg(test)]
mod tests {
    use super::canonical;

    #[test]
    fn equal_values_have_one_spelling() {
        for (given, expected) in [
            ("[40.0, 4e1, 400E-1, -0.0, -0]", "[40,40,40,0,0]"),
            ("[12.50, 1e-05, 1e-07, -0.25]", "[12.5,0.00001,1e-7,-0.25]"),
            ("[1e+16, 1.50e21]", "[10000000000000000,1.5e+21]"),
            ("123456789012345678901234567", "123456789012345678901234567"),
            ("1e99999999999", "1e99999999999"),
            (r#""\u00e9\/\u000A""#, r#""é/\n""#),
            (
                r#"{"😀": [], "\uffee": {}, "a": null}"#,
                "{\"a\":null,\"\u{ffee}\":{},\"😀\":[]}",
            ),
        ] {
            assert_eq!(canonical("it", given).as_deref(), Ok(expected));
            assert_eq!(canonical("it", expected).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_lone_surrogate_is_refused() {
        for given in [r#"["\ud800", 1]"#, r#"{"\ud800": 1}"#] {
            assert!(canonical("it", given).is_err_and(|it| it.to_string().contains("surrogate")));
        }
    }
}
