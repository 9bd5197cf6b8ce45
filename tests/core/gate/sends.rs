//! Sends that did not start: which do, when they are made again, and when they are given up.

use holdback::gate;
use serde_json::{Value, json};

use crate::support::gate::{Buyer, HOLD, step_functions, terms};
use crate::support::keys::receipt;
use crate::support::{HOUR, MINUTE, SECOND, START, URI, a2a, assert_fails, merge, parse};

const CLOSED: &str = "rejected closed never_started";
const OWED: &str = "in_doubt revocation_pending_compensation";
const PAGE: &str = "\n<html>Request blocked</html>";

fn plain() -> Value {
    json!({ "cooperative": false })
}

fn unreachable() -> Value {
    json!({ "failure": "unreachable", "body": "connection refused" })
}

/// The status after the only send has had `outcome`, and what is then due.
fn after(terms: Value, outcome: Value) -> (String, Vec<String>) {
    let mut buyer = Buyer::in_doubt(terms);
    buyer.report("send", outcome);
    assert!(buyer.view().last_error.is_some());
    (buyer.status(), buyer.due())
}

#[test]
fn a_cause_that_will_not_pass_releases_the_hold_at_once() {
    let mut outcomes = vec![json!({ "failure": "unsendable", "body": "no credential" })];
    for status in [401, 403, 301, 307, 308, 404, 405] {
        for body in [json!(""), json!(PAGE), json!({ "detail": "No" })] {
            outcomes.push(json!({ "status": status, "body": body }));
        }
    }
    outcomes.push(json!({ "status": 401, "body": a2a::error(-32600) }));
    outcomes.push(json!({ "status": 401, "body": "[".repeat(200) }));
    for outcome in outcomes {
        assert_eq!(
            after(plain(), outcome.clone()),
            (CLOSED.into(), vec![]),
            "{outcome}"
        );
    }
}

#[test]
fn whatever_a_handler_could_have_said_keeps_the_hold() {
    let cases = [
        (json!({ "status": 404, "body": a2a::error(-32601) }), OWED),
        (json!({ "status": 405, "body": a2a::error(-32601) }), OWED),
        (json!({ "status": 200, "body": a2a::error(-32601) }), OWED),
        (json!({ "status": 200, "body": a2a::error(429) }), OWED),
        (json!({ "status": 400 }), OWED),
        (json!({ "status": 302 }), "in_doubt open"),
        (json!({ "status": 303 }), "in_doubt open"),
        (json!({ "status": 408 }), "in_doubt open"),
        (json!({ "status": 503 }), "in_doubt open"),
        (json!({ "body": "timed out" }), "in_doubt open"),
    ];
    for (outcome, status) in cases {
        let expected = (status.into(), vec!["find".into()]);
        assert_eq!(after(plain(), outcome.clone()), expected, "{outcome}");
    }
}

#[test]
fn a_web_page_in_a_cooperative_suppliers_403_is_no_answer() {
    let (status, due) = after(json!({}), json!({ "status": 403, "body": PAGE }));
    assert_eq!(status, "in_doubt open");
    assert_eq!(due, ["find", "resend"]);
    assert_eq!(
        after(json!({}), json!({ "status": 403, "body": {} })).0,
        CLOSED
    );

    let mut revoked = Buyer::in_doubt(json!({}));
    revoked.report("send", json!({ "status": 403, "body": PAGE }));
    revoked.revoke().unwrap();
    assert_eq!(revoked.status(), OWED);
}

#[test]
fn aws_says_throttled_and_denied_with_a_400() {
    let aws = |name: &str| {
        let outcome = json!({ "status": 400, "body": { "__type": name } });
        after(merge(step_functions(), plain()), outcome)
    };
    assert_eq!(aws("AccessDeniedException").0, CLOSED);
    assert_eq!(
        aws("ThrottlingException"),
        ("in_doubt open".into(), vec!["resend".into()])
    );
    assert_eq!(aws("InvalidExecutionInput").0, OWED);
}

#[test]
fn reply_reads_a_status_as_it_was_released() {
    for (status, body, expected) in [
        (307, "", "in_doubt open"),
        (429, "", "in_doubt open"),
        (404, "", OWED),
        (403, PAGE, CLOSED),
    ] {
        let mut buyer = Buyer::in_doubt(json!({}));
        buyer.outcome("send", Some(status), body, None).unwrap();
        assert_eq!(buyer.status(), expected, "{status}");
    }
}

#[test]
fn a_throttled_send_is_made_again_no_sooner_than_it_was_told() {
    let mut buyer = Buyer::in_doubt(plain());
    buyer.report("send", json!({ "status": 429, "retry_after": 3 * SECOND }));
    assert_fails(
        buyer.clone().wait(3 * SECOND - 1).submit(),
        "not_allowed",
        "a wait",
    );
    assert_eq!(buyer.sleep(), 3 * SECOND);
    assert_eq!(buyer.due(), ["resend"]);

    buyer.submit().unwrap();
    assert_fails(buyer.clone().wait(MINUTE).submit(), "not_allowed", "twice");
    buyer.result("send", json!({ "task": a2a::task("COMPLETED") }));
    assert_eq!(buyer.money(), [HOLD, 0, 0]);
}

/// Sends again whenever that is due, to no avail, until the gate closes or `limit` has passed.
fn keep_failing(buyer: &mut Buyer, limit: u64) {
    buyer.report("send", unreachable());
    while buyer.step.wake_at.is_some_and(|at| at <= START + limit) {
        buyer.sleep();
        if buyer.due() == ["resend"] {
            buyer.submit().unwrap();
            buyer.report("send", unreachable());
        }
    }
}

#[test]
fn a_plain_supplier_is_tried_for_confirm_within_and_a_cooperative_one_for_good() {
    let mut buyer = Buyer::in_doubt(plain());
    keep_failing(&mut buyer, HOUR);
    assert_eq!(
        (buyer.status(), buyer.now),
        (CLOSED.into(), START + 5 * MINUTE)
    );
    assert_eq!(
        buyer.view().last_error.unwrap(),
        "send: did not start: connection refused"
    );
    assert_eq!(buyer.trail.count("escalated"), 0);

    let mut buyer = Buyer::in_doubt(json!({}));
    keep_failing(&mut buyer, 24 * HOUR);
    assert_eq!(buyer.status(), "in_doubt escalated send_in_doubt");
    assert!(buyer.ways_to_close().contains("releases the hold at once"));
    buyer.revoke().unwrap();
    assert_eq!(buyer.status(), CLOSED);
}

#[test]
fn a_revoke_waits_for_the_outcome_of_the_send() {
    let mut buyer = Buyer::in_doubt(plain());
    buyer.revoke().unwrap();
    assert_eq!(buyer.status(), OWED);
    buyer.report("send", unreachable());
    assert_eq!(buyer.status(), CLOSED);
}

#[test]
fn one_send_that_may_have_started_keeps_the_hold_whatever_the_others_did() {
    let mut unanswered = Buyer::in_doubt(json!({}));
    unanswered.silence("send");
    let mut in_flight = Buyer::in_doubt(json!({}));
    in_flight.wait(MINUTE);
    let mut never_reported = Buyer::in_doubt(json!({}));
    never_reported.wait(HOUR);
    for mut buyer in [unanswered, in_flight, never_reported] {
        buyer.submit().unwrap();
        // The same outcome twice does not stand for the other send's.
        buyer.report("send", json!({ "status": 404, "attempt": 2 }));
        buyer.report("send", json!({ "status": 404, "attempt": 2 }));
        assert!(buyer.detail().get("undo").is_none());
        buyer.revoke().unwrap();
        assert_eq!(buyer.view().held, HOLD);
    }

    let mut attested = Buyer::in_doubt(json!({}));
    attested
        .present(&receipt(json!({ "outcome": "partial", "task": null })))
        .unwrap();
    attested.report("send", json!({ "status": 401 }));
    assert_eq!(attested.view().held, HOLD);
}

#[test]
fn two_sends_in_flight_are_told_apart_by_their_attempts() {
    let status_after = |attempts: [Value; 2]| {
        let mut buyer = Buyer::in_doubt(json!({}));
        buyer.wait(MINUTE).submit().unwrap();
        for attempt in attempts {
            buyer.report("send", json!({ "status": 307, "attempt": attempt }));
        }
        buyer.status()
    };
    assert_eq!(status_after([json!(2), json!(1)]), CLOSED);
    assert_eq!(status_after([Value::Null, Value::Null]), "in_doubt open");
}

#[test]
fn a_send_is_saved_with_its_time_limit() {
    let mut buyer = Buyer::in_doubt(plain());
    assert_eq!(buyer.detail()["send_limit"], START + 5 * MINUTE);
    buyer
        .wait(125 * SECOND)
        .result("send", json!({ "task": a2a::task("COMPLETED") }));
    assert_eq!(buyer.money(), [HOLD, 0, 0]);
    assert!(buyer.detail().get("send_limit").is_none());

    let patient = Buyer::in_doubt(json!({ "send_within": HOUR }));
    assert_eq!(patient.detail()["send_limit"], START + HOUR);
    let never = terms(json!({ "send_within": 0 }));
    assert_fails(gate::open(&never, START), "invalid_input", "send_within");
}

#[test]
fn a_host_can_have_the_send_as_a_whole_request() {
    let message = json!({ "role": "ROLE_USER", "parts": [{ "text": "4 desks" }] }).to_string();
    let request = |buyer: &Buyer, ticket| gate::request(&buyer.step.state, ticket, &message);
    let buyer = Buyer::in_doubt(json!({}));
    let http = request(&buyer, "send").unwrap().request.unwrap();
    assert_eq!(
        [http.method, http.url, http.credential],
        ["POST", "https://supplier.example/agent", "work"]
    );
    let sent = &parse(&http.body.unwrap())["params"]["message"];
    assert_eq!(sent["messageId"], "d-1");
    assert_eq!(sent["parts"][0]["text"], "4 desks");
    assert_eq!(sent["metadata"][URI]["delegation"], "d-1");

    assert_fails(
        request(&Buyer::open(json!({})), "send"),
        "not_allowed",
        "handed out",
    );
    assert_fails(request(&buyer, "answer"), "not_allowed", "handed out");
    assert_fails(request(&buyer, "poll"), "invalid_input", "take a message");
}

#[test]
fn a_report_that_cannot_be_true_is_refused() {
    let buyer = Buyer::in_doubt(json!({}));
    let report = |status, options: Value| {
        let outcome = json!({ "ticket": "send", "status": status, "body": "" });
        let outcome = serde_json::from_value(outcome).unwrap();
        gate::report(&buyer.step.state, &outcome, &options.to_string(), START)
    };
    assert_fails(
        report(Some(200), json!({ "failure": "unreachable" })),
        "invalid_input",
        "not both",
    );
    assert_fails(
        report(None, json!({ "attempt": 2 })),
        "invalid_input",
        "no send number 2",
    );
}
