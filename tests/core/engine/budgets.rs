mod desk;
mod journal;
mod lists;
mod periods;
mod races;
mod tree;
mod units;

use serde_json::{Value, json};

use super::shop::{Shop, alter, ask, set_budget};
use crate::support::host::{Host, assert_refused, outcome_of};
use crate::support::parse;

fn totals(host: &mut Host) -> [Value; 3] {
    let budget = ask(host, json!({ "budget": { "name": "q4" } })).unwrap();
    ["held", "spent", "available"].map(|total| budget[total].clone())
}

#[test]
fn each_change_of_a_limit_is_in_the_journal_and_a_repeat_is_not() {
    let mut host = Host::buyer();
    for limit in ["10.00 USD", "10.00 USD", "25.00 USD", "5.00 USD"] {
        set_budget(&mut host, limit).unwrap();
    }
    let journal = host.rows("journal");
    let limits: Vec<_> = journal.iter().map(|it| &it["limit_amount"]).collect();
    assert_eq!(limits, [1000, 2500, 500]);
    assert_eq!(totals(&mut host), [0, 0, 500]);
}

#[test]
fn a_budget_keeps_its_currency() {
    let mut host = Host::buyer();
    set_budget(&mut host, "10.00 USD").unwrap();
    assert_refused(
        set_budget(&mut host, "10.00 EUR"),
        "invalid_input",
        "is in USD, not EUR",
    );
    let order =
        Shop::new("working").order(&mut host, json!({ "budget": "q4", "hold": "1.00 EUR" }));
    assert_refused(order, "invalid_input", "is in USD: 1.00 EUR is not");
}

#[test]
fn a_hold_may_take_the_last_cent_and_no_more() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("working"));
    set_budget(&mut host, "20.00 USD").unwrap();
    for _ in 0..2 {
        shop.order(&mut host, json!({ "budget": "q4" })).unwrap();
    }
    let cent = shop.order(
        &mut host,
        json!({ "budget": "q4", "hold": "0.01 USD", "key": "k" }),
    );
    assert_refused(cent, "budget_exceeded", "has 0.00 USD left of 20.00 USD");
    assert_eq!((shop.count("SendMessage"), host.rows("keys").len()), (2, 0));
    assert_refused(
        set_budget(&mut host, "19.99 USD"),
        "budget_exceeded",
        "20.00 USD is held",
    );
}

#[test]
fn a_budget_that_was_never_set_holds_nothing() {
    let order = Shop::new("working").order(&mut Host::buyer(), json!({ "budget": "q4" }));
    assert_refused(order, "invalid_input", "set it first");
}

#[test]
fn of_two_holds_that_race_for_the_last_money_one_is_refused() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("working"));
    set_budget(&mut host, "15.00 USD").unwrap();
    let (input, step) = shop.about_to_open(&mut host, json!({ "budget": "q4" }));
    shop.order(&mut host.beside(), json!({ "budget": "q4" }))
        .unwrap();
    assert!(!host.commit(&step));
    assert_refused(
        outcome_of(&host.step(&input)).unwrap(),
        "budget_exceeded",
        "5.00 USD left",
    );
}

#[test]
fn the_journal_adds_up_to_the_totals() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("completed"));
    set_budget(&mut host, "50.00 USD").unwrap();
    for id in ["a", "b"] {
        shop.order(
            &mut host,
            json!({ "id": id, "budget": "q4", "settle": "manual" }),
        )
        .unwrap();
    }
    ask(
        &mut host,
        json!({ "accept": { "id": "a", "amount": "7.50 USD" } }),
    )
    .unwrap();
    assert_eq!(totals(&mut host), [1000, 750, 3250]);
    let sum = |total: &str| -> i64 {
        host.rows("journal")
            .iter()
            .map(|it| it[total].as_i64().unwrap())
            .sum()
    };
    assert_eq!([sum("held"), sum("spent")], [1000, 750]);
}

#[test]
fn a_close_fails_rather_than_take_a_total_below_zero() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("completed"));
    set_budget(&mut host, "50.00 USD").unwrap();
    shop.order(
        &mut host,
        json!({ "id": "a", "budget": "q4", "settle": "manual" }),
    )
    .unwrap();
    alter(&host, "budgets/q4/", json!({ "held": 999 }));
    assert_refused(
        ask(&mut host, json!({ "accept": { "id": "a" } })),
        "corrupt_state",
        "altered",
    );
    assert_eq!(host.rows("delegations")[0]["held"], 1000);
}

/// The SQL of a command's transaction, on a store that has the rows of `host`.
fn statements(host: &Host, command: Value) -> Vec<String> {
    let config = json!({ "store": { "kind": "sqlite" } });
    let mut input = json!({ "command": { "buyer": command }, "now": host.now, "rows": {} });
    loop {
        let request = json!({ "config": config, "input": input });
        let step = parse(&holdback::run_engine(request.to_string()));
        let Some(reads) = step["reads"].as_array() else {
            let writes = step["writes"]["sql"].as_array().unwrap().iter();
            let words = |it: &Value| {
                it["name"]
                    .as_str()
                    .unwrap()
                    .rsplit_once('_')
                    .unwrap()
                    .0
                    .to_owned()
            };
            return writes.map(words).collect();
        };
        for read in reads {
            let name = read["sql"]["name"].as_str().unwrap();
            let table = name.split_once('_').unwrap().1.rsplit_once('_').unwrap().0;
            input["rows"][read["id"].as_str().unwrap()] = host.rows(table).into();
        }
    }
}

#[test]
fn the_loser_of_a_race_meets_a_guard_before_it_repeats_a_journal_entry() {
    let mut host = Host::buyer();
    set_budget(&mut host, "50.00 USD").unwrap();
    let terms = json!({ "id": "a", "budget": "q4", "settle": "manual" });
    Shop::new("completed").order(&mut host, terms).unwrap();
    assert_eq!(
        statements(&host, json!({ "accept": { "id": "a" } })),
        [
            "update_delegations",
            "insert_records",
            "insert_records",
            "update_budgets",
            "insert_journal",
            "insert_journal_tags"
        ]
    );
    let raise = json!({ "set_budget": { "name": "q4", "limit": "60.00 USD" } });
    assert_eq!(
        statements(&host, raise),
        ["update_budgets", "insert_journal", "insert_journal_tags"]
    );
}
