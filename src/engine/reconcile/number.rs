//! Amounts as statements write them: "1.250,00 €", "($25.00)", "25.00 CR".

use iso_currency::Currency;

use super::words::bare;

/// An amount whose decimal mark may not be known yet.
pub(super) struct Written {
    is_negative: bool,
    digits: String,
    /// The currency's code or sign, or whatever else stands beside the number.
    pub label: String,
}

/// Why a cell gives no amount.
pub(super) enum Fault {
    Unreadable,
    /// Its one mark could be for thousands or for decimals.
    Ambiguous,
    /// Its decimal mark is not the file's.
    OtherMark,
    /// It has an exponent, and too few digits to show its cents.
    Rounded,
}

impl Written {
    /// Gives nothing for an empty cell, or the dash that accountants put in one.
    pub fn of(cell: &str) -> Result<Option<Self>, Fault> {
        let cell = bare(cell);
        let is_digit = |c: char| c.is_ascii_digit();
        // A spreadsheet's "#DIV/0!", or digits of another script, must not pass for nothing.
        if cell.contains(|c: char| "#%".contains(c) || (c.is_numeric() && !is_digit(c))) {
            return Err(Fault::Unreadable);
        }
        let Some(first) = cell.find(is_digit) else {
            return match cell.contains(char::is_alphabetic) {
                true => Err(Fault::Unreadable),
                false => Ok(None),
            };
        };
        let (mut before, _) = cell.split_at(first);
        // ".50" has a decimal mark, and "Fr.50" has none.
        if let Some(rest) = before.strip_suffix(['.', ','])
            && !rest.ends_with(char::is_alphabetic)
        {
            before = rest;
        }
        let (_, rest) = cell.split_at(before.len());
        let (digits, after) = rest.split_at(rest.trim_end_matches(|c| !is_digit(c)).len());
        // "25,-" is twenty-five, with no cents.
        let after =
            (after.strip_prefix([',', '.'])).map_or(after, |it| it.trim_start_matches(is_minus));

        let beside = format!("{before} {after}");
        let mut signs = beside.matches(is_minus).count();
        match (before.contains('('), after.contains(')')) {
            (true, true) => signs += 1,
            (false, false) => {}
            _ => return Err(Fault::Unreadable),
        }
        let mut label = String::new();
        for word in beside.split(|c: char| c.is_whitespace() || is_minus(c) || "()+".contains(c)) {
            if word.eq_ignore_ascii_case("cr") {
                signs += 1;
            } else if !word.is_empty() && !word.eq_ignore_ascii_case("dr") {
                label = format!("{label} {word}").trim_start().to_owned();
            }
        }
        let digits = match digits.split_once(['e', 'E']) {
            Some((number, exponent)) => written_out(number, exponent).ok_or(Fault::Rounded)?,
            None => digits.to_owned(),
        };
        let is_plain = |c: char| is_digit(c) || c == '.' || c == ',' || is_group_mark(c);
        if signs > 1 || !digits.chars().all(is_plain) {
            return Err(Fault::Unreadable);
        }
        Ok(Some(Self {
            is_negative: signs == 1,
            digits,
            label,
        }))
    }

    /// The decimal mark, if this amount alone shows which it is.
    pub fn decimal_mark(&self) -> Option<char> {
        let (whole, fraction) = self.digits.rsplit_once(['.', ','])?;
        let last = self.digits.get(whole.len()..)?.chars().next()?;
        if whole.contains(last) {
            return Some(if last == '.' { ',' } else { '.' });
        }
        let could_be_thousands =
            fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        (!could_be_thousands).then_some(last)
    }

    /// As plain decimal text with no needless zero, such as "-1250.5". `mark` is the file's decimal
    /// mark, which the user has `stated` or other rows have shown.
    pub fn read(&self, mark: Option<char>, stated: bool) -> Result<String, Fault> {
        let mark = match (self.decimal_mark(), mark) {
            (Some(own), Some(mark)) if own != mark => return Err(Fault::OtherMark),
            (Some(own), _) => own,
            _ if !self.digits.contains(['.', ',']) => '.',
            // Among amounts such as 12.50, "1.250" is likelier to be a slip than 1.25.
            (None, Some(mark)) if stated || !self.digits.contains(mark) => mark,
            (None, _) => return Err(Fault::Ambiguous),
        };
        let (whole, fraction) = self.digits.split_once(mark).unwrap_or((&self.digits, ""));
        let groups: Vec<_> = whole.split(|c: char| !c.is_ascii_digit()).collect();
        let is_grouped = match groups.as_slice() {
            [first, middle @ .., last] => {
                (1..=3).contains(&first.len())
                    && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                    && last.len() == 3
            }
            _ => true,
        };
        let whole = groups.concat();
        if !is_grouped || whole.len() > 16 || !fraction.bytes().all(|it| it.is_ascii_digit()) {
            return Err(Fault::Unreadable);
        }
        Ok(plain(self.is_negative, &whole, fraction))
    }
}

/// "1.25000E+03" is 1250.00. A spreadsheet writes "1.25E+03" for anything near that.
fn written_out(number: &str, exponent: &str) -> Option<String> {
    let (whole, fraction) = number.split_once(['.', ','])?;
    let mark = number.get(whole.len()..=whole.len())?;
    let shift = exponent.parse::<i8>().ok()?;
    let places = usize::try_from(fraction.len().cast_signed() - isize::from(shift)).ok()?;
    let digits = format!(
        "{}{whole}{fraction}",
        "0".repeat(shift.unsigned_abs().into())
    );
    let (whole, fraction) = digits.split_at_checked(digits.len().checked_sub(places)?)?;
    // The zero in front keeps the mark from being taken for one of thousands.
    (places >= 2).then(|| format!("0{}{mark}{fraction}", whole.trim_start_matches('0')))
}

fn is_minus(c: char) -> bool {
    matches!(c, '-' | '\u{2010}'..='\u{2014}' | '\u{2212}')
}

fn is_group_mark(c: char) -> bool {
    matches!(c, '\'' | '\u{2019}' | '_') || c.is_whitespace()
}

fn plain(is_negative: bool, whole: &str, fraction: &str) -> String {
    let (whole, fraction) = (
        whole.trim_start_matches('0'),
        fraction.trim_end_matches('0'),
    );
    let is_zero = whole.is_empty() && fraction.is_empty();
    let sign = if is_negative && !is_zero { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{sign}{whole:0>1}{point}{fraction}")
}

pub(super) fn negated(amount: &str) -> String {
    match amount.strip_prefix('-') {
        Some(positive) => positive.to_owned(),
        None if amount == "0" => amount.to_owned(),
        None => format!("-{amount}"),
    }
}

/// Plain decimal text in units with so many decimals, unless it has more than those.
pub(super) fn in_minor_units(amount: &str, decimals: usize) -> Option<i64> {
    let size = amount.trim_start_matches('-');
    let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
    let (kept, rest) = fraction.split_at_checked(decimals.min(fraction.len()))?;
    let units: i64 = format!("{whole}{kept:0<decimals$}").parse().ok()?;
    // A program that counts in floating point exports 19.99 as 19.989999999999998.
    let units = match rest {
        _ if rest.is_empty() || rest.starts_with("000000") => units,
        _ if rest.starts_with("999999") => units.checked_add(1)?,
        _ => return None,
    };
    Some(if size == amount { units } else { -units })
}

/// Whether each word of a label, such as "US$" or "€ EUR", can stand for the currency `code`.
pub(super) fn can_mean(label: &str, code: &str) -> bool {
    let sign = Currency::from_code(code).map(|it| it.symbol().symbol);
    let sign = sign.unwrap_or_default();
    label.split_whitespace().all(|word| {
        let word = word.trim_end_matches('.');
        let letters = word.trim_matches(|c: char| !c.is_alphabetic());
        let mark = word.replace(letters, "");
        let letters_fit = match mark.is_empty() {
            true => letters.eq_ignore_ascii_case(code),
            false => code.starts_with(letters),
        };
        word.eq_ignore_ascii_case(sign.trim_end_matches('.'))
            || (letters_fit && sign.contains(&mark))
    })
}
