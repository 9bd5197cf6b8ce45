//! Amounts as people write them.

use holdback::money::{format, parse};
use holdback::wit::money::Amount;

const MOST: u64 = (1 << 53) - 1;

fn amount(minor_units: u64, currency: &str) -> Amount {
    Amount {
        minor_units,
        currency: currency.to_owned(),
    }
}

#[test]
fn every_plain_way_to_write_an_amount_reads_the_same() {
    for text in [
        "1250.00 USD",
        "1250 USD",
        "1250.0 usd",
        "USD 1250",
        "Usd1250.00",
        "1250USD",
        "01250 USD",
        "\u{feff} 1250.00\t\u{a0}USD\r\n",
        "1,250.00 USD",
        "1 250 USD",
        "1\u{202f}250.00 USD",
        "1'250.00 USD",
        "1\u{2019}250.00 USD",
        "1_250 USD",
    ] {
        assert_eq!(parse(text), Ok(amount(125_000, "USD")), "{text:?}");
    }
}

#[test]
fn each_currency_has_its_own_exponent() {
    for (text, minor_units, currency) in [
        ("0.00 USD", 0, "USD"),
        ("0.05 EUR", 5, "EUR"),
        ("1250 JPY", 1250, "JPY"),
        ("0 JPY", 0, "JPY"),
        ("1.250 KWD", 1250, "KWD"),
        ("0.0001 CLF", 1, "CLF"),
        ("90071992547409.91 USD", MOST, "USD"),
    ] {
        let amount = amount(minor_units, currency);
        assert_eq!(format(&amount).unwrap(), text);
        assert_eq!(parse(text), Ok(amount));
    }
}

#[test]
fn several_commas_can_only_be_grouping() {
    assert_eq!(parse("125,000,000 JPY"), Ok(amount(125_000_000, "JPY")));
    assert_eq!(parse("12,50,000 INR"), Ok(amount(125_000_000, "INR")));
}

#[test]
fn a_refusal_gives_its_reason() {
    for (text, reason) in [
        ("1,250 USD", "thousands or decimals"),
        ("12,50 EUR", "thousands or decimals"),
        ("1.250 USD", "2 decimals, and a point before three digits"),
        ("1.2500 USD", "has 2 decimals"),
        ("1.5 JPY", "has 0 decimals"),
        ("1.250,00 EUR", "one point"),
        ("1.250.000 EUR", "one point"),
        ("12,50.00 USD", "grouped"),
        ("1250,000.00 USD", "grouped"),
        ("1,2,500.00 USD", "grouped"),
        ("125,00,000 INR", "grouped"),
        ("0,250.00 USD", "grouped"),
        ("12 50 USD", "grouped"),
        ("$12", "currency code"),
        ("12", "currency code"),
        ("", "currency code"),
        ("12 dollars", "currency code"),
        ("US 12", "currency code"),
        ("USD 12 EUR", "currency code"),
        ("USD", "currency code"),
        ("12 ABC", "\"ABC\" is not"),
        ("12 XAU", "\"XAU\" is not"),
        ("-12 USD", "negative"),
        ("\u{2212}12 USD", "negative"),
        ("(12.00) USD", "negative"),
        ("1e3 USD", "exponent"),
        ("1E-3 USD", "exponent"),
        ("$12 USD", "plain digits"),
        ("+12 USD", "plain digits"),
        (".5 USD", "plain digits"),
        ("5. USD", "plain digits"),
        ("١٢ USD", "plain digits"),
        ("90071992547409.92 USD", "2^53-1"),
        ("99999999999999999999999 USD", "2^53-1"),
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!(error.code(), "invalid_input", "{text:?}");
        assert!(error.to_string().contains(reason), "{text:?}: {error}");
    }
}

#[test]
fn what_could_not_be_read_back_is_not_written() {
    assert!(format(&amount(MOST + 1, "USD")).is_err());
    assert!(format(&amount(1, "usd")).is_err());
}

#[test]
fn long_text_is_refused_unread() {
    let error = parse(&format!("{} USD", "0".repeat(600))).unwrap_err();
    assert_eq!(error.code(), "too_large");
}
