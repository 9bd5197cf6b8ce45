//! Units of a store's own.

use holdback::money;
use serde_json::json;

use super::desk::{Desk, on};
use crate::support::host::{Outcome, assert_refused};

fn declare(desk: &mut Desk, code: &str, decimals: u8) -> Outcome {
    desk.operate(json!({ "declare_unit": { "code": code, "decimals": decimals } }))
}

#[test]
fn a_declared_unit_is_read_and_written_wherever_an_amount_is() {
    let mut desk = Desk::new();
    let early = desk.try_set("b", json!({ "limit": "10 USDC" }));
    assert_refused(early, "invalid_input", "declare it first");
    declare(&mut desk, "usdc", 6).unwrap();
    let budget = desk.set("b", "10 USDC", json!({ "per_call": "USDC 8" }));
    assert_eq!(
        [&budget["limit"], &budget["per_call"]],
        [10_000_000, 8_000_000]
    );

    let terms = json!({ "budget": "b", "fee_cap": "0.25 usdc" });
    let view = desk.hold("a", "2.000001 USDC", terms).unwrap();
    assert_eq!(
        [&view["currency"], &view["amount"]],
        [&json!("USDC/6"), &json!(2_000_001)]
    );
    desk.ask(json!({ "raise": { "id": "a", "hold": "5 USDC" } }))
        .unwrap();
    let over = desk.ask(json!({ "accept": { "id": "a", "amount": "6 USDC" } }));
    assert!(
        over.unwrap_err()["message"]
            .to_string()
            .contains("5.000000 USDC")
    );
    desk.accept("a", "4.5 USDC");
    assert_refused(
        desk.hold("b", "6 USDC", on("b")),
        "budget_exceeded",
        "5.500000 USDC left",
    );
    assert_refused(
        desk.hold("b", "0.0000001 USDC", on("b")),
        "invalid_input",
        "6 decimals",
    );
    assert_refused(
        desk.hold("b", "1 USDC/2", on("b")),
        "invalid_input",
        "6 decimals",
    );
    assert_refused(
        desk.hold("b", "1.00 USD", on("b")),
        "invalid_input",
        "is in USDC",
    );

    let large = json!({ "query": { "all": true, "min_amount": "5 USDC" } });
    assert_eq!(desk.pages("list", large, "delegations").len(), 1);
    desk.assert_sound();
}

#[test]
fn a_units_decimals_never_change() {
    let mut desk = Desk::new();
    let credits = json!({ "code": "CREDITS", "decimals": 0, "currency": "CREDITS/0" });
    for _ in 0..2 {
        assert_eq!(declare(&mut desk, "credits", 0), Ok(credits.clone()));
    }
    for (code, decimals, words) in [
        ("CREDITS", 2, "never change"),
        ("USD", 2, "needs no declaring"),
        ("GPT4", 0, "letters"),
        ("ETH", 18, "at most 12 decimals"),
    ] {
        assert_refused(declare(&mut desk, code, decimals), "invalid_input", words);
    }
    assert_eq!(
        desk.operate(json!({ "units": {} })).unwrap()["units"],
        json!([credits])
    );
}

#[test]
fn with_its_decimals_a_unit_needs_no_store() {
    let amount = money::parse("1,250.5 usdc/6").unwrap();
    assert_eq!(
        (amount.minor_units, &*amount.currency),
        (1_250_500_000, "USDC/6")
    );
    assert_eq!(money::format(&amount).unwrap(), "1250.500000 USDC");
    for text in [
        "1 USDC",
        "1 USDC/",
        "1 USDC/06",
        "1 USDC/+6",
        "1 USD/2",
        "1/2 USD",
        "USDC/6 1",
    ] {
        assert!(money::parse(text).is_err(), "{text}");
    }
}
