//! Retries do not grow a state. Only a counter does, by a byte for each factor of 128: so these
//! many take as much room as two million would.

use holdback::wit::{gate as buyer, ledger as supplier};
use holdback::{gate, ledger};

const START: u64 = 1_798_192_000_000;
const RETRIES: u64 = 20_000;
const LONGEST_WAIT: u64 = 15 * 60_000;
const KEY: &str =
    r#"{"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}"#;

fn assert_bounded(mut state: String, retry: impl Fn(&str, u64) -> String) {
    let mut first = 0;
    for attempt in 0..RETRIES {
        state = retry(&state, START + attempt * LONGEST_WAIT);
        // The second is the first to be overdue, and the state notes that once.
        if attempt == 1 {
            first = state.len();
        }
    }
    assert!(state.len() <= first + 16, "{first}, then {}", state.len());
}

#[test]
fn of_a_compensation_that_is_never_answered() {
    let terms = buyer::Terms {
        id: Some("d-1".into()),
        protocol: "a2a".into(),
        endpoint: "https://supplier.example".into(),
        delegator: "buyer".into(),
        supplier: "supplier".into(),
        class: "procurement".into(),
        amount: 100,
        currency: "USD".into(),
        options: format!(r#"{{"cooperative": true, "ledger": "l-1", "supplier_keys": {KEY}}}"#),
    };
    let sent = gate::submit(&gate::open(&terms, START).unwrap().state, START).unwrap();
    let silence = buyer::Outcome {
        ticket: "compensate".into(),
        status: None,
        body: String::new(),
        challenge: None,
    };
    let revoked = gate::revoke(&sent.state, "", START).unwrap();
    assert_bounded(revoked.state, |state, now| {
        let step = gate::advance(state, now).unwrap();
        assert_eq!(step.actions[0].kind, "compensate");
        gate::reply(&step.state, &silence, now).unwrap().state
    });
}

#[test]
fn of_an_undo_that_always_fails() {
    let home = supplier::Home {
        ledger: "l-1".into(),
        purged_through: None,
    };
    let work = supplier::Message {
        delegator: "buyer".into(),
        envelope: None,
        task_id: Some("t-1".into()),
    };
    let order = supplier::Intent {
        kind: "order".into(),
        name: None,
        arguments: String::new(),
        lease_ms: 1,
        options: String::new(),
    };
    let admitted = ledger::admit(None, &home, &work, START - 1).unwrap();
    let begun = ledger::begin(&admitted.state, &home, &order, START - 1).unwrap();
    assert_bounded(begun.state, |state, now| {
        let step = ledger::advance(state, &home, "supplier", KEY, now).unwrap();
        let failure = supplier::Outcome {
            ticket: step.actions[0].ticket.clone(),
            result: "failed".into(),
            options: String::new(),
        };
        let failed = ledger::reply(&step.state, &home, &failure, now);
        failed.unwrap().state
    });
}
