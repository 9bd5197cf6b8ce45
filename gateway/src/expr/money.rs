//! Amounts in expressions. An amount is text such as "12.5 USD", and all arithmetic on it is exact.
//! Nothing here rounds: the engine refuses more decimals than a currency has.

use std::fmt;
use std::sync::Arc;

use cel::{Context, ExecutionError, Value};
use holdback::wit::money::Amount;

use super::values::to_json;
use crate::json::Json;

pub const NAMES: [&str; 4] = ["money", "minor", "times", "sum"];

const TOO_LARGE: &str = "the amount is too large";

type Outcome = Result<String, &'static str>;

pub fn declare(context: &mut Context) {
    let give = |name, outcome: Outcome| match outcome {
        Ok(text) => Ok(Value::String(Arc::new(text))),
        Err(why) => Err(ExecutionError::function_error(name, why)),
    };
    let declared = [
        context.add_function("money", move |a: Value, b: Value| {
            give("money", money(&a, &b))
        }),
        context.add_function("minor", move |a: Value, b: Value| {
            give("minor", minor(&a, &b))
        }),
        context.add_function("times", move |a: Value, b: Value| {
            give("times", times(&a, &b))
        }),
        context.add_function("sum", move |list: Value| give("sum", sum(&list))),
    ];
    debug_assert!(declared.iter().all(Result::is_ok));
}

pub fn is_amount(text: &str) -> bool {
    split(text).is_some()
}

/// `money(12.50, 'USD')`, of a number or of decimal text.
fn money(number: &Value, code: &Value) -> Outcome {
    Ok(format!("{} {}", decimal(number)?, currency(code)?))
}

/// `minor(1250, 'usd')`.
fn minor(number: &Value, code: &Value) -> Outcome {
    let Decimal { digits, scale: 0 } = decimal(number)? else {
        return Err("an amount in minor units must be a whole number");
    };
    let amount = Amount {
        minor_units: digits.try_into().map_err(|_| TOO_LARGE)?,
        currency: currency(code)?,
    };
    let text = holdback::money::format(&amount).unwrap_or_default();
    let (number, _) = split(&text).ok_or("the currency is unknown, or the amount too large")?;
    Ok(format!("{number} {}", amount.currency))
}

/// `times(money(args.price, 'USD'), args.quantity)`.
fn times(price: &Value, quantity: &Value) -> Outcome {
    let ((price, code), quantity) = (amount(price)?, decimal(quantity)?);
    let digits = price.digits.checked_mul(quantity.digits);
    let total = Decimal::new(digits.ok_or(TOO_LARGE)?, price.scale + quantity.scale);
    Ok(format!("{total} {code}"))
}

/// `sum(args.items.map(it, money(it.total, 'USD')))`.
fn sum(list: &Value) -> Outcome {
    let Value::List(items) = list else {
        return Err("sum() takes a list of amounts");
    };
    let mut amounts = items.iter().map(amount);
    let (mut total, code) = amounts.next().ok_or("there are no amounts to add")??;
    for next in amounts {
        let (number, other) = next?;
        if other != code {
            return Err("the amounts are in different currencies");
        }
        total = total.plus(number).ok_or(TOO_LARGE)?;
    }
    Ok(format!("{total} {code}"))
}

fn amount(value: &Value) -> Result<(Decimal, &str), &'static str> {
    let Value::String(text) = value else {
        return Err("a value is not an amount, as money() and minor() give");
    };
    split(text).ok_or("a value is not an amount, as money() and minor() give")
}

fn split(text: &str) -> Option<(Decimal, &str)> {
    let (number, code) = text.split_once(' ')?;
    Decimal::of_text(number).zip(Some(code).filter(|it| is_code(it)))
}

fn is_code(code: &str) -> bool {
    code.starts_with(|c: char| c.is_ascii_alphabetic())
        && (code.chars()).all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '/'))
}

fn currency(value: &Value) -> Result<String, &'static str> {
    match value {
        Value::String(code) if is_code(code) && code.len() == 3 => Ok(code.to_ascii_uppercase()),
        Value::String(code) if is_code(code) => Ok(code.to_string()),
        _ => Err("the currency is not a code such as USD"),
    }
}

fn decimal(value: &Value) -> Result<Decimal, &'static str> {
    let json = to_json(value).unwrap_or_default();
    if json.as_text().is_some_and(|it| it.starts_with('-')) {
        return Err("the amount is negative");
    }
    match json {
        Json::Number(text) => Decimal::of_number(&text).ok_or("the amount has too many digits"),
        // The upstream may read "1,250" as 1, as 1.25 or as 1250.
        Json::String(text) => {
            Decimal::of_text(&text).ok_or("the amount is not plain digits, as in 1250.00")
        }
        _ => Err("the amount is not a number"),
    }
}

/// `digits` over ten to the power of `scale`, with no zero at the end of a fraction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Decimal {
    digits: u128,
    scale: u32,
}

impl Decimal {
    const MOST_DECIMALS: u32 = 38;

    fn new(mut digits: u128, mut scale: u32) -> Self {
        while scale > 0 && digits.is_multiple_of(10) {
            (digits, scale) = (digits / 10, scale - 1);
        }
        Self { digits, scale }
    }

    /// Digits, with at most one point between them.
    fn of_text(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|b| b.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let scale = u32::try_from(fraction.len()).ok()?;
        let digits = format!("{whole}{fraction}").parse().ok()?;
        (scale <= Self::MOST_DECIMALS).then(|| Self::new(digits, scale))
    }

    /// A JSON number that is not negative.
    pub fn of_number(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let Self { digits, scale } = Self::of_text(mantissa)?;
        let shift = i64::from(exponent.parse::<i16>().ok()?) - i64::from(scale);
        let places = u32::try_from(shift.unsigned_abs()).ok()?;
        match shift < 0 {
            true => (places <= Self::MOST_DECIMALS).then(|| Self::new(digits, places)),
            false => Some(Self::new(
                digits.checked_mul(10_u128.checked_pow(places)?)?,
                0,
            )),
        }
    }

    fn plus(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        let widened = |it: Self| {
            it.digits
                .checked_mul(10_u128.checked_pow(scale - it.scale)?)
        };
        Some(Self::new(
            widened(self)?.checked_add(widened(other)?)?,
            scale,
        ))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scale = self.scale as usize;
        let mut text = format!("{:0width$}", self.digits, width = scale + 1);
        if scale > 0 {
            text.insert(text.len() - scale, '.');
        }
        f.write_str(&text)
    }
}
