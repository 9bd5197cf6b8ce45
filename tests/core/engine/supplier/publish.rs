use serde_json::{Value, json};

use super::{Shop, work};
use crate::support::host::assert_refused;
use crate::support::keys::SUPPLIER_KEY;
use crate::support::{HOUR, START, merge};

fn bearer(scope: &str) -> String {
    let claims = json!({ "scope": scope, "exp": START / 1000 + 60 });
    format!("bearer {}", SUPPLIER_KEY.sign(json!({}), &claims))
}

#[test]
fn work_that_ends_unpaid_is_to_be_cancelled() {
    let mut shop = Shop::started();
    for (state, ends, cancel) in [
        ("working", false, false),
        ("input_required", false, false),
        ("failed", true, true),
        ("rejected", true, true),
        ("canceled", true, true),
        ("completed", true, false),
    ] {
        let told = shop.run("publish", json!({ "work": work(), "state": state }));
        let expected = json!({ "state": state, "text": null, "ends": ends, "cancel": cancel });
        assert_eq!(told.unwrap(), expected);
    }
    assert_eq!(shop.row()["phase"], "completed");
}

#[test]
fn work_does_not_complete_behind_the_fence() {
    let mut shop = Shop::ordered(json!({}));
    shop.run("cancel", json!({ "work": work() })).unwrap();
    assert_refused(shop.complete(), "fenced", "may not complete");
}

#[test]
fn a_question_fails_the_task_if_the_token_as_it_arrived_could_not_answer() {
    let card = json!({
        "security": [{ "oauth": ["tasks"] }],
        "skills": [{ "id": "order", "security": [{ "oauth": ["orders"] }] }],
    });
    let mut shop = Shop::started();
    // Every token has expired by now.
    shop.host.now += HOUR;
    for (caller, is_asked) in [
        (json!({}), true),
        (json!({ "authorization": bearer("tasks orders") }), true),
        (json!({ "authorization": bearer("orders") }), false),
        (json!({ "authorization": bearer("tasks") }), false),
        (json!({ "authorization": "Bearer opaque" }), true),
        (json!({ "authorization": "Basic YTpi" }), true),
        (
            json!({ "authorization": "Bearer opaque", "scopes": ["tasks"] }),
            false,
        ),
        (
            json!({ "authorization": bearer("x"), "grant": { "scopes": "tasks orders" } }),
            true,
        ),
    ] {
        for state in ["input_required", "auth_required"] {
            let asked = merge(
                json!({ "arrived_at": START, "card": card.to_string() }),
                caller.clone(),
            );
            let publish = json!({ "work": work(), "state": state, "asked": asked });
            let told: Value = shop.run("publish", publish).unwrap();
            assert_eq!(
                told["state"],
                if is_asked { state } else { "failed" },
                "{caller}"
            );
            assert_eq!(
                [told["text"].is_null(), told["cancel"] == false],
                [is_asked; 2]
            );
        }
    }
}
