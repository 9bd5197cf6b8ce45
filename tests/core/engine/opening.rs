use serde_json::json;

use super::shop::{Shop, URL, alter, ask};
use crate::support::host::{Host, assert_refused, outcome_of};

#[test]
fn of_two_calls_that_race_under_one_key_one_is_sent() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("working"));
    let (input, step) = shop.about_to_open(&mut host, json!({ "key": "req-1" }));
    let first = shop
        .order(&mut host.beside(), json!({ "key": "req-1" }))
        .unwrap();
    assert!(!host.commit(&step));
    let second = outcome_of(&host.step(&input)).unwrap().unwrap();
    assert_eq!(
        (&second["view"]["id"], shop.count("SendMessage")),
        (&first["id"], 1)
    );
}

#[test]
fn a_key_whose_request_was_digested_in_another_spelling_still_knows_a_repeat() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("working"));
    let mut other = super::shop::delegate(&mut host, URL, json!({ "id": "a", "key": "req-1" }));
    other["delegate"]["message"] = r#"{"parts": [{"text": "its digest differs"}]}"#.into();
    shop.run(&mut host, other).unwrap();
    let again = |shop: &mut Shop, host: &mut Host| shop.order(host, json!({ "key": "req-1" }));
    assert_refused(
        again(&mut shop, &mut host),
        "invalid_input",
        "asked for something else",
    );

    let spelt = r#"{"message": {"role": "ROLE_USER", "parts": [{"data": {"chairs": 40.0}}]}}"#;
    alter(&host, "requests/a/", json!({ "request": spelt }));
    assert_eq!(again(&mut shop, &mut host).unwrap()["id"], "a");
}

#[test]
fn an_id_is_never_reused() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("completed"));
    shop.order(&mut host, json!({ "id": "a" })).unwrap();
    assert_refused(
        shop.order(&mut host, json!({ "id": "a" })),
        "invalid_input",
        "is taken",
    );
}

#[test]
fn names_with_any_characters_keep_rows_of_their_own() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("working"));
    let ids = ["a", "a/", "a%2F", "a/0000000000000001", "a~", "\u{1fa91}"];
    for id in ids {
        shop.order(&mut host, json!({ "id": id, "key": id }))
            .unwrap();
    }
    for id in ids {
        assert_eq!(
            ask(&mut host, json!({ "find": { "key": id } })).unwrap()["view"]["id"],
            id
        );
        let records = ask(&mut host, json!({ "records": { "id": id } })).unwrap();
        assert_eq!(records["records"].as_array().unwrap().len(), 3, "{id}");
    }
}

#[test]
fn another_delegators_work_is_not_found() {
    let mut host = Host::buyer();
    Shop::new("working")
        .order(&mut host, json!({ "id": "a" }))
        .unwrap();
    host.config["gate"]["delegator"] = "https://other.example".into();
    assert_refused(
        ask(&mut host, json!({ "revoke": { "id": "a" } })),
        "not_found",
        "no delegation",
    );
    assert_eq!(
        ask(&mut host, json!({ "holds": {} })).unwrap()["views"],
        json!([])
    );
}

#[test]
fn no_work_opens_beside_the_barring_of_its_supplier() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("working"));
    let (input, step) = shop.about_to_open(&mut host, json!({}));
    ask(
        &mut host.beside(),
        json!({ "revoke_identity": { "supplier": URL } }),
    )
    .unwrap();
    assert!(!host.commit(&step));
    assert_refused(
        outcome_of(&host.step(&input)).unwrap(),
        "not_allowed",
        "is revoked",
    );
}

#[test]
fn a_crash_after_the_bar_leaves_no_delegation_trusting_the_supplier() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("working"));
    for id in ["a", "b"] {
        shop.order(&mut host, json!({ "id": id })).unwrap();
    }
    // The polls are in flight when the command's first step commits, and its process dies.
    let bar = json!({ "buyer": { "revoke_identity": { "supplier": URL } } });
    host.beside().step(&json!({ "command": bar }));
    shop.state = "completed";
    host.run_jobs(&mut |kind, action| shop.answer(kind, action));
    for row in host.rows("delegations") {
        assert_eq!(
            (&row["obligation"], &row["held"]),
            (&json!("escalated"), &json!(1000))
        );
    }
}
