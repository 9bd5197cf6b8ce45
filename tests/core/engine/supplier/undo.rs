use serde_json::{Value, json};

use super::{Shop, claims, inner, order, raised, returned, work};
use crate::support::gate::Buyer;
use crate::support::keys::NEXT_KEY;
use crate::support::{HOUR, MINUTE, SECOND, START};

const DAY: u64 = 24 * HOUR;

fn pending() -> Value {
    json!({ "pending": true })
}

fn verifiable() -> Value {
    json!({ "verifiable": true })
}

fn fee(amount: &str) -> Value {
    json!({ "handled": { "fee": { "amount": amount } } })
}

/// A shop with orders whose arguments count from 0.
fn with_orders(count: usize, changes: &Value) -> Shop {
    let mut shop = Shop::started();
    for number in 0..count {
        let mut effect = order(changes.clone());
        (effect["name"], effect["arguments"]) =
            (number.to_string().into(), number.to_string().into());
        shop.run("effect", effect).unwrap();
    }
    shop
}

#[test]
fn a_quick_undo_is_answered_with_its_receipt_and_a_repeat_writes_nothing() {
    let mut shop = Shop::ordered(verifiable());
    let answer = shop.compensate();
    assert!(shop.erp.orders.is_empty());
    let mut buyer = Buyer::canceled(json!({}));
    buyer.present(answer["receipt"].as_str().unwrap()).unwrap();
    assert_eq!(buyer.money(), [0, 0, 1000]);

    let commits = shop.host.commits;
    shop.host.now += HOUR;
    assert_eq!((shop.compensate(), shop.run_due()), (answer, None));
    assert_eq!(shop.host.commits, commits);
}

#[test]
fn an_answer_waits_only_as_long_as_it_is_told() {
    let mut shop = Shop::ordered(json!({}));
    let not_yet = json!({ "handled": { "not_yet": {} } });
    shop.erp.scripted.push(("undo", not_yet));
    assert_eq!(shop.compensate(), pending());
    assert_eq!(shop.host.now, START + 2 * SECOND);
    let at_once = shop.run("answer", json!({ "work": work(), "within": 0 }));
    assert_eq!(inner(&at_once.unwrap()["answer"]), pending());
    assert_eq!(shop.host.now, START + 2 * SECOND);
}

#[test]
fn an_undo_that_returns_anything_unexpected_has_failed() {
    let values = [
        json!(false),
        json!(0),
        json!("error"),
        json!({ "ok": false }),
    ];
    let others = [
        json!({ "handled": { "returned": {} } }),
        json!({ "handled": { "not_applied": {} } }),
        json!({ "handled": { "undeclared": {} } }),
        fee("1.00 EUR"),
        fee("a lot"),
        raised("OSError"),
    ];
    for answer in values.map(returned).into_iter().chain(others) {
        let mut shop = Shop::ordered(json!({}));
        shop.erp.scripted.push(("undo", answer.clone()));
        assert_eq!(shop.compensate(), pending(), "{answer}");
        assert_eq!(shop.row()["attention"], 1, "{answer}");
        assert!(shop.has_logged("warning", "undo: "), "{answer}");

        shop.erp.scripted = vec![("undo", returned(json!(true)))];
        shop.work_for(MINUTE);
        assert_eq!(claims(&shop.compensate())["outcome"], "compensated");
    }
}

#[test]
fn a_read_back_counts_only_if_it_says_true() {
    let values = [
        json!(null),
        json!(1),
        json!("false"),
        json!([0]),
        json!(false),
    ];
    let others = [
        json!({ "handled": { "irreversible": {} } }),
        fee("1.00 USD"),
    ];
    for answer in values.map(returned).into_iter().chain(others) {
        let mut shop = Shop::ordered(verifiable());
        shop.erp.scripted.push(("verify", answer.clone()));
        assert_eq!(shop.compensate(), pending(), "{answer}");
        assert_eq!(shop.row()["attention"], 1, "{answer}");
    }
}

#[test]
fn fees_add_up_and_fail_rather_than_saturate() {
    let mut shop = with_orders(2, &json!({}));
    shop.erp
        .scripted
        .push(("undo", fee("90071992547409.90 USD")));
    assert_eq!(shop.compensate(), pending());
    assert!(shop.has_logged("warning", "the sum of the fees"));
    shop.erp.scripted = vec![("undo", fee("0.01 USD"))];
    shop.work_for(MINUTE);
    assert_eq!(claims(&shop.compensate())["fee"], (1_u64 << 53) - 1);
}

#[test]
fn a_signer_that_fails_or_has_the_wrong_key_is_asked_again() {
    let wrong = json!({ "signed": { "signature": NEXT_KEY.signature("") } });
    for answer in [raised("KmsError"), wrong] {
        let mut shop = Shop::ordered(json!({}));
        shop.erp.scripted.push(("sign", answer));
        assert_eq!(shop.compensate(), pending());
        assert!(shop.has_logged("warning", "sign: "));
        shop.erp.scripted.clear();
        shop.work_for(MINUTE);
        assert_eq!(shop.row()["phase"], "receipted");
    }
}

#[test]
fn a_signer_whose_key_is_unreadable_does_not_keep_the_fence_down() {
    let mut shop = Shop::ordered(json!({}));
    shop.host.config["ledger"]["key"] = json!("{}");
    assert_eq!(shop.compensate(), pending());
    assert_eq!(shop.row()["fenced"], 1);
    assert!(shop.has_logged("error", "cannot be undone"));
}

#[test]
fn an_undo_that_a_crash_interrupted_is_resumed_by_any_worker() {
    let mut shop = Shop::ordered(verifiable());
    shop.run("cancel", json!({ "work": work() })).unwrap();
    shop.host = shop.host.beside();
    shop.work_for(SECOND);
    assert_eq!(shop.row()["phase"], "receipted");
    assert!(shop.erp.orders.is_empty());
}

#[test]
fn a_damaged_ledger_is_put_off_and_logged() {
    let mut shop = Shop::ordered(json!({}));
    shop.run("cancel", json!({ "work": work() })).unwrap();
    let state = shop.row()["state"].as_str().unwrap().to_owned();
    for row in shop.host.store.borrow_mut().values_mut() {
        *row = row.replace(&state, "damaged");
    }
    shop.host = shop.host.beside();
    shop.host.now += SECOND;
    assert_eq!(shop.run_due(), Some(shop.host.now + MINUTE));
    assert!(shop.has_logged("error", "is damaged"));
}

#[test]
fn an_undo_does_not_wait_for_the_time_of_a_clock_that_was_ahead() {
    let mut shop = Shop::ordered(json!({}));
    shop.host.now += 365 * DAY;
    shop.erp.scripted.push(("undo", raised("OSError")));
    assert_eq!(shop.compensate(), pending());

    shop.erp.scripted.clear();
    shop.host.now = START;
    shop.work_for(MINUTE);
    assert_eq!(shop.row()["phase"], "receipted");
}

#[test]
fn an_undo_that_fails_for_days_adds_little_to_the_trail() {
    let mut refuted = Shop::ordered(verifiable());
    refuted.erp.scripted.push(("undo", returned(Value::Null)));
    refuted.compensate();
    refuted.work_for(DAY);
    assert!(refuted.erp.called("undo").len() > 40);
    assert!(refuted.events().len() < 20, "{:?}", refuted.events());

    let mut flapping = Shop::ordered(json!({}));
    for round in 0..100 {
        flapping.erp.scripted = vec![("undo", raised(&format!("request {round}")))];
        flapping.host.now += HOUR;
        flapping.compensate();
    }
    assert_eq!(flapping.row()["last_error"], "undo: request 99");
    assert!(flapping.events().len() < 20, "{:?}", flapping.events());
}

/// Each save costs as much as the ledger is large, so their number must not grow with it.
#[test]
fn many_effects_are_undone_in_order_and_take_no_more_saves() {
    let saves = [64, 256].map(|count| {
        let mut shop = with_orders(count, &json!({}));
        let commits = shop.host.commits;
        let effects = claims(&shop.compensate())["effects"].clone();
        assert_eq!(shop.erp.called("undo"), Vec::from_iter((0..count).rev()));
        assert!((0..count).all(|index| effects[index]["compensated_at"].is_u64()));
        shop.host.commits - commits
    });
    assert_eq!(saves[0], saves[1]);
}

#[test]
fn nothing_earlier_is_undone_while_one_of_many_effects_still_stands() {
    let mut shop = with_orders(96, &verifiable());
    shop.run("cancel", json!({ "work": work() })).unwrap();
    shop.host.run_jobs(&mut |kind, action| {
        if action["role"] == "undo" && action["arguments"] == "94" {
            return returned(Value::Null);
        }
        shop.erp.perform(kind, action)
    });
    assert_eq!(shop.erp.called("undo"), [95]);
    assert_eq!(shop.row()["attention"], 1);

    shop.work_for(MINUTE);
    assert_eq!(shop.erp.called("undo"), Vec::from_iter((0..96).rev()));
    let effects = claims(&shop.compensate())["effects"].clone();
    assert!((0..96).all(|index| effects[index]["verified_at"].is_u64()));
}

#[test]
fn undos_that_a_crash_left_unsaved_are_made_again() {
    let mut shop = with_orders(96, &json!({}));
    shop.run("cancel", json!({ "work": work() })).unwrap();
    let job = shop.host.jobs.pop_front().unwrap();
    let step = shop.host.step(&json!({ "next": job["next"] }));
    shop.erp.perform("handler", &step["action"]["handler"]);

    shop.host = shop.host.beside();
    shop.work_for(MINUTE);
    assert_eq!(shop.erp.called("undo")[..3], [95, 95, 94]);
    assert!(shop.erp.orders.is_empty());
    assert_eq!(shop.row()["phase"], "receipted");
}

#[test]
fn work_that_completed_months_ago_is_undone_for_a_return() {
    let mut shop = Shop::ordered(json!({}));
    shop.complete().unwrap();
    shop.host.now += 90 * DAY;
    assert_eq!(claims(&shop.compensate())["outcome"], "compensated");
    assert!(shop.erp.orders.is_empty());
}
