use serde_json::json;

use crate::support::host::{Host, Outcome, assert_refused, no_world};

fn set_budget(host: &mut Host, limit: &str) -> Outcome {
    let command = json!({ "buyer": { "set_budget": { "name": "q4", "limit": limit } } });
    host.run(command, &mut no_world)
}

#[test]
fn each_change_of_a_limit_is_in_the_journal_and_a_repeat_is_not() {
    let mut host = Host::buyer();
    for limit in ["10.00 USD", "10.00 USD", "25.00 USD", "5.00 USD"] {
        set_budget(&mut host, limit).unwrap();
    }
    let limits: Vec<_> = (host.rows("journal").iter())
        .map(|it| it["limit_amount"].clone())
        .collect();
    assert_eq!(limits, [1000, 2500, 500]);
    assert_eq!(host.rows("budgets")[0]["limit_amount"], 500);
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
}
