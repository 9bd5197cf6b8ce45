use serde_json::{Value, json};

use super::Desk;
use crate::support::host::assert_refused;
use crate::support::{MINUTE, merge};

fn readers() -> Value {
    json!({ "invoice": { "steps": ["price", "ref"] } })
}

/// Its reader has yet to run.
fn invoiced(price: Value, terms: Value) -> Desk {
    let mut desk = Desk::new("COMPLETED");
    desk.host.config["gate"]["recipes"] = readers();
    desk.world.order = json!({ "price": price, "ref": "PO-7" });
    desk.order(merge(json!({ "reader": "invoice" }), terms))
        .unwrap();
    desk
}

#[test]
fn work_settles_at_the_price_in_its_result() {
    for (price, spent, flags) in [
        (json!("7.50 USD"), vec![0, 750], json!(null)),
        (json!("10.00 USD"), vec![0, 1000], json!(null)),
        (json!("14.00 USD"), vec![0, 1000, 400], json!(["over_hold"])),
        (
            json!("7.50 EUR"),
            vec![0, 1000],
            json!(["price_unreadable"]),
        ),
        (json!(7.5), vec![0, 1000], json!(["price_unreadable"])),
    ] {
        let mut desk = invoiced(price, json!({}));
        // Whoever waits for the result finds the price paid.
        assert_eq!(
            desk.ask("result", json!({})).unwrap()["view"]["reason"],
            "completed"
        );
        assert_eq!(desk.entries("spent"), spent);
        assert_eq!(desk.money(), [0, spent.iter().sum(), 0]);
        let view = desk.view();
        assert_eq!(
            [&view["flags"], &view["references"]],
            [&flags, &json!(["PO-7"])]
        );
        assert_eq!(desk.row()["attention_at"].is_null(), flags.is_null());
    }
}

#[test]
fn accept_refuses_more_than_the_hold_unless_it_is_told_over() {
    let mut desk = Desk::ordered("COMPLETED", json!({ "settle": "manual" }));
    assert_refused(
        desk.ask("accept", json!({ "amount": "140.00 USD" })),
        "invalid_input",
        "`over`",
    );
    for _ in 0..2 {
        let over = json!({ "amount": "140.00 USD", "over": true, "reference": "INV-1" });
        desk.ask("accept", over).unwrap();
    }
    assert_eq!(desk.money(), [0, 14000, 0]);
    assert_eq!(desk.entries("event"), ["hold", "close", "charge"]);
    let view = desk.view();
    assert_eq!(
        [&view["spent"], &view["total"], &view["released"]],
        [1000, 14000, 0]
    );
    assert_eq!(
        [&view["needs"][0], &view["references"][0]],
        ["overrun", "INV-1"]
    );
    assert_refused(
        desk.ask("accept", json!({ "amount": "10.00 USD" })),
        "not_allowed",
        "for 140.00 USD",
    );
    // No budget blocks a close, and one that is past its limit admits nothing new.
    assert_refused(
        desk.order(json!({ "id": "d-2", "hold": "0.01 USD" })),
        "budget_exceeded",
        "q4",
    );
}

#[test]
fn accept_pays_the_price_that_is_read_unless_it_names_another() {
    let manual = || invoiced(json!("7.50 USD"), json!({ "settle": "manual" }));
    let (mut early, mut late, mut named) = (manual(), manual(), manual());
    early.ask("accept", json!({})).unwrap();
    assert_eq!(late.wait(MINUTE).view()["price"], 750);
    assert_eq!(late.money(), [1000, 0, 0]);
    late.ask("accept", json!({})).unwrap();
    named
        .ask("accept", json!({ "amount": "6.00 USD" }))
        .unwrap();
    assert_eq!(
        [early, late, named].map(|mut it| it.wait(0).money()[1]),
        [750, 750, 600]
    );
}

#[test]
fn a_worker_without_the_reader_escalates_until_one_has_it() {
    let mut desk = invoiced(json!("7.50 USD"), json!({}));
    desk.host.config["gate"]["recipes"] = json!({});
    assert_eq!(desk.wait(MINUTE).view()["escalation"], "reader_missing");
    assert!(desk.explain().to_string().contains("price reader"));
    assert_refused(
        desk.order(json!({ "id": "d-2", "reader": "invoice" })),
        "invalid_input",
        "no reader",
    );
    desk.host.config["gate"]["recipes"] = readers();
    assert_eq!(desk.wait(2 * MINUTE).money(), [0, 750, 0]);
}

#[test]
fn work_that_is_revoked_while_its_price_is_read_is_not_paid_for() {
    let mut desk = invoiced(json!("7.50 USD"), json!({}));
    desk.ask("revoke", json!({})).unwrap();
    assert_eq!(desk.wait(0).view()["reason"], "compensated");
    assert_eq!(desk.money(), [0, 0, 0]);
}

#[test]
fn a_price_and_a_fee_are_read_in_a_stores_own_unit() {
    let mut desk = Desk::new("COMPLETED");
    let unit = json!({ "operator": { "declare_unit": { "code": "USDC", "decimals": 6 } } });
    desk.host
        .run(unit, &mut crate::support::host::no_world)
        .unwrap();
    desk.host.config["gate"]["recipes"] = readers();
    desk.world.order = json!({ "price": "1.25 USDC" });
    desk.world.receipt = Some(json!({ "fee": 5 }));
    desk.order(json!({ "budget": null, "hold": "2 USDC", "reader": "invoice" }))
        .unwrap();
    desk.wait(0)
        .ask(
            "take_back",
            json!({ "reason": "Unused.", "fee_cap": "0.01 USDC" }),
        )
        .unwrap();
    assert_eq!(desk.wait(0).entries("spent"), [0, 1_250_000, 0, -1_249_995]);
}
