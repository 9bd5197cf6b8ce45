use holdback::gate;
use serde_json::{Value, json};

use crate::support::gate::{Buyer, HOLD, step_functions};
use crate::support::keys::receipt;
use crate::support::{MINUTE, a2a, assert_fails, parse};

#[test]
fn only_a_definite_error_from_a_send_makes_an_undo_owed() {
    let owed = "in_doubt revocation_pending_compensation";
    let cases = [
        (200, a2a::error(-32603), owed),
        (200, a2a::error(-32001), owed),
        (500, a2a::error(-32603), owed),
        (400, json!("Bad Request"), owed),
        (404, json!({}), owed),
        (499, json!({}), owed),
        (408, a2a::error(-32000), "in_doubt open"),
        (429, a2a::error(-32000), "in_doubt open"),
        (
            500,
            json!({ "error": { "code": 500, "status": "INTERNAL" } }),
            "in_doubt open",
        ),
        (302, json!({}), "in_doubt open"),
        (200, json!({ "message": "OK" }), "in_doubt open"),
        (
            200,
            json!({ "jsonrpc": "2.0", "id": "1", "result": null }),
            "in_doubt open",
        ),
        (401, json!({}), "rejected closed never_started"),
        (403, a2a::error(-32600), "rejected closed never_started"),
    ];
    for (status, body, expected) in cases {
        let mut buyer = Buyer::in_doubt(json!({}));
        buyer.reply("send", status, body.clone());
        assert_eq!(buyer.status(), expected, "{status} {body}");
        assert!(buyer.view().last_error.is_some());
    }
}

#[test]
fn a_401_frees_nothing_once_the_work_may_have_got_in() {
    let mut timed_out = Buyer::in_doubt(json!({}));
    timed_out.silence("send");
    let mut resent = Buyer::in_doubt(json!({}));
    resent.wait(MINUTE).submit().unwrap();
    let mut found = Buyer::in_doubt(json!({}));
    found
        .present(&receipt(json!({ "outcome": "partial" })))
        .unwrap();
    for mut buyer in [timed_out, resent, found] {
        buyer.reply("send", 401, json!({}));
        assert_eq!(buyer.view().held, HOLD);
    }
}

#[test]
fn a_task_for_work_that_never_started_is_a_dispute() {
    let mut buyer = Buyer::in_doubt(json!({}));
    buyer.reply("send", 403, json!({}));
    buyer.result("send", json!({ "task": a2a::task("WORKING") }));
    assert!(buyer.view().disputed);
    assert_eq!(buyer.status(), "rejected closed never_started");
}

#[test]
fn a_message_completes_the_work_only_if_it_says_nothing_else() {
    let bare = json!({ "messageId": "m-1", "taskId": "", "parts": [{ "text": "Done." }] });
    let mut done = Buyer::in_doubt(json!({}));
    done.result("send", json!({ "message": bare }));
    assert_eq!(done.status(), "completed closed completed");
    assert_eq!(
        parse(done.step.result.as_ref().unwrap()),
        json!({ "message": bare })
    );

    let cases = [
        (
            json!({ "message": { "messageId": "m-1", "taskId": "t-1" } }),
            "working open",
        ),
        (a2a::message(json!({ "pending": true })), "in_doubt open"),
        (a2a::message(json!({ "receipt": 7 })), "in_doubt open"),
        (
            a2a::message(json!({ "pending": false })),
            "completed closed completed",
        ),
    ];
    for (result, expected) in cases {
        let mut buyer = Buyer::in_doubt(json!({}));
        buyer.result("send", result);
        assert_eq!(buyer.status(), expected);
    }

    let mut working = Buyer::working(json!({}));
    working.result("send", json!({ "message": bare }));
    assert_eq!(
        (working.status().as_str(), working.step.result),
        ("working open", None)
    );
}

#[test]
fn an_answer_to_a_question_is_no_send() {
    let mut buyer = Buyer::working(json!({}));
    buyer.see("INPUT_REQUIRED");
    buyer.due();
    for attempt in 1..=2 {
        buyer.call(gate::answer).unwrap();
        let fields = json!({ "contextId": "c-1", "messageId": format!("d-1-answer-{attempt}"), "taskId": "t-1" });
        assert_eq!(parse(&buyer.action("answer").detail)["message"], fields);
    }
    buyer.reply("answer", 403, json!({}));
    buyer.reply("answer", 200, a2a::error(-32602));
    buyer.result("answer", json!({ "message": { "messageId": "m-2" } }));
    assert_eq!(buyer.status(), "interrupted open");
    assert_eq!(buyer.due(), ["poll"]);

    buyer.revoke().unwrap();
    assert_fails(buyer.call(gate::answer), "not_allowed", "being undone");
    assert_fails(
        Buyer::in_doubt(json!({})).call(gate::answer),
        "not_allowed",
        "no running task",
    );
}

#[test]
fn a_reply_to_what_cannot_have_been_asked_is_an_error() {
    for ticket in ["send", "find", "compensate"] {
        assert_fails(
            Buyer::open(json!({})).outcome(ticket, None, "", None),
            "not_allowed",
            "no reply",
        );
    }
    for ticket in ["poll", "cancel", "answer"] {
        assert_fails(
            Buyer::in_doubt(json!({})).outcome(ticket, None, "", None),
            "not_allowed",
            "no reply",
        );
    }
    assert_fails(
        Buyer::working(json!({})).outcome("resend", None, "", None),
        "invalid_input",
        "takes a reply",
    );
    assert_fails(
        Buyer::working(json!({})).observe(json!({ "hello": 1 })),
        "invalid_input",
        "no a2a task",
    );
}

#[test]
fn a_task_id_that_could_not_be_asked_about_is_refused() {
    for id in [".", "..", "a\nb"] {
        let body = json!({ "task": { "id": id, "status": {} } }).to_string();
        assert_fails(
            Buyer::in_doubt(json!({})).outcome("send", Some(200), &body, None),
            "invalid_input",
            "task id",
        );
    }
}

#[test]
fn a_scope_refusal_stands_until_the_peer_gives_another_answer() {
    let mut buyer = Buyer::working(json!({}));
    let challenge = r#"Basic realm="x", Bearer ERROR="insufficient_scope", scope="read write""#;
    buyer
        .outcome("poll", Some(403), "", Some(challenge))
        .unwrap();
    assert_eq!(
        buyer.view().last_error.unwrap(),
        "poll: HTTP 403, needs the scope read write"
    );
    buyer.silence("poll");
    buyer.reply("poll", 500, json!({}));
    buyer.reply("poll", 200, a2a::error(-32603));
    buyer.see("WORKING");
    assert_eq!(buyer.status(), "working escalated insufficient_scope");
    buyer
        .outcome(
            "poll",
            Some(401),
            "",
            Some(r#"Bearer error="invalid_token""#),
        )
        .unwrap();
    assert_eq!(buyer.status(), "working open");
    buyer
        .outcome("poll", Some(400), "", Some(challenge))
        .unwrap();
    assert_eq!(buyer.status(), "working open");
}

#[test]
fn the_last_error_gives_codes_and_never_the_peers_words() {
    let echo = json!({ "error": { "code": -32000, "message": "bad token secret-token" } });
    let cases = [
        (200, echo, "JSON-RPC error -32000"),
        (200, a2a::error(-32001), "task not found"),
        (200, a2a::error(-32002), "task not cancelable"),
        (503, json!("secret-token"), "HTTP 503"),
        (
            200,
            json!(["secret-token"]),
            "HTTP 200, with a body that cannot be read",
        ),
        (
            403,
            json!({ "error": "insufficient_scope" }),
            "HTTP 403, insufficient scope",
        ),
    ];
    for (status, body, expected) in cases {
        let mut buyer = Buyer::working(json!({}));
        buyer.reply("poll", status, body);
        assert_eq!(
            buyer.view().last_error.unwrap(),
            format!("poll: {expected}")
        );
        assert!(!buyer.trail.lines().concat().contains("secret-token"));
    }
}

#[test]
fn an_error_is_recorded_once_and_cleared_by_its_own_action() {
    let mut buyer = Buyer::working(json!({}));
    buyer.revoke().unwrap();
    buyer.outcome("cancel", None, "timed\nout", None).unwrap();
    buyer.outcome("cancel", None, "timed\nout", None).unwrap();
    buyer.result("poll", a2a::task("WORKING"));
    assert_eq!(
        buyer.view().last_error.unwrap(),
        "cancel: no answer: timed out"
    );
    assert_eq!(buyer.trail.count("action_failed"), 1);
    buyer.result("cancel", a2a::task("WORKING"));
    assert_eq!(buyer.view().last_error, None);

    buyer.silence("compensate");
    assert_eq!(buyer.view().last_error.unwrap(), "compensate: no answer");
    buyer.see("CANCELED");
    buyer.present(&receipt(json!({}))).unwrap();
    assert_eq!(buyer.view().last_error, None);
}

#[test]
fn silence_or_a_server_error_makes_an_undo_unconfirmed_for_good() {
    let pending = "working revocation_pending_compensation";
    let unconfirmed = "working compensation_unconfirmed";
    for ticket in ["cancel", "compensate"] {
        for (status, body, expected) in [
            (500, json!({}), unconfirmed),
            (200, a2a::error(-32603), unconfirmed),
            (499, json!({}), pending),
            (200, a2a::error(-32002), pending),
        ] {
            let mut buyer = Buyer::working(json!({}));
            buyer.revoke().unwrap();
            buyer.reply(ticket, status, body);
            buyer.result(ticket, a2a::task("WORKING"));
            assert_eq!(buyer.status(), expected);
            assert_eq!(
                buyer.trail.count("compensation_unconfirmed"),
                usize::from(expected == unconfirmed)
            );
        }
    }
}

#[test]
fn not_found_is_believed_only_of_a_running_task_that_was_asked_about() {
    let mut working = Buyer::working(json!({}));
    working.reply("compensate", 200, a2a::error(-32001));
    working.reply("poll", 403, a2a::error(-32001));
    assert_eq!(working.status(), "working open");

    let mut canceled = Buyer::canceled(json!({}));
    canceled.reply("poll", 200, a2a::error(-32001));
    assert_eq!(
        canceled.status(),
        "canceled revocation_pending_compensation"
    );

    working.reply("poll", 200, a2a::error(-32001));
    working.see("UNSPECIFIED");
    assert_eq!(working.status(), "working open");
}

#[test]
fn the_result_is_the_task_as_it_stands() {
    let kept = |buyer: &Buyer| buyer.step.result.as_deref().map_or(Value::Null, parse);
    let mut buyer = Buyer::working(json!({}));
    for (state, is_kept) in [
        ("INPUT_REQUIRED", true),
        ("UNSPECIFIED", true),
        ("CANCELED", true),
        ("CANCELED", true),
        ("UNSPECIFIED", false),
        ("COMPLETED", false),
    ] {
        buyer.see(state);
        assert_eq!(
            kept(&buyer) == json!({ "task": a2a::task(state) }),
            is_kept,
            "{state}"
        );
    }
    let contradiction = json!({ "stands": "canceled", "peer_state": "TASK_STATE_COMPLETED" });
    assert_eq!(buyer.trail.details("status_contradicted"), [contradiction]);
    assert_eq!(buyer.trail.count("task_ended"), 1);
}

#[test]
fn a_compensation_answered_on_a_task_of_its_own_gives_only_its_receipt() {
    let mut own_task = a2a::task_with(
        "COMPLETED",
        json!({ "receipt": receipt(json!({ "task": null })) }),
    );
    own_task["id"] = "t-undo".into();
    let mut buyer = Buyer::in_doubt(json!({}));
    buyer.revoke().unwrap();
    buyer.result("compensate", json!({ "task": own_task }));
    assert_eq!(buyer.status(), "in_doubt closed compensated");

    let mut buyer = Buyer::working(json!({}));
    buyer.result("compensate", json!({ "task": a2a::task("CANCELED") }));
    assert_eq!(buyer.status(), "canceled revocation_pending_compensation");
}

#[test]
fn a_reply_that_is_nested_too_deeply_is_refused_and_not_taken_for_noise() {
    let body = "[".repeat(129) + &"]".repeat(129);
    assert_fails(
        Buyer::working(json!({})).outcome("poll", Some(200), &body, None),
        "too_large",
        "levels of nesting",
    );
}

#[test]
fn already_started_is_no_error_when_it_names_the_task() {
    let mut buyer = Buyer::in_doubt(step_functions());
    buyer.reply("send", 400, json!({ "__type": "ExecutionAlreadyExists" }));
    assert_eq!(buyer.status(), "working open");
    assert_eq!(buyer.trail.count("action_failed"), 0);
}
