use holdback::gate;
use serde_json::json;

use crate::support::gate::{Buyer, HOLD};
use crate::support::keys::{receipt, ruling};
use crate::support::{HOUR, MINUTE, START, a2a, assert_fails};

fn ways(buyer: &Buyer) -> String {
    gate::explain(&buyer.step.state, buyer.now)
        .unwrap()
        .join(" ")
}

#[test]
fn the_trail_tells_the_story_of_an_undo() {
    let mut buyer = Buyer::canceled(json!({}));
    buyer.due();
    buyer.result(
        "compensate",
        a2a::message(json!({ "receipt": receipt(json!({})) })),
    );
    let story = [
        "opened",
        "request_sent",
        "task_changed",
        "revoke_requested",
        "undo_owed",
        "cancel_requested",
        "task_ended",
        "compensate_requested",
        "receipt_accepted",
        "closed",
    ];
    assert_eq!(buyer.trail.events(), story);
    assert_eq!(buyer.trail.details("task_ended")[0]["by"], "delegator");
    assert_eq!(
        buyer.trail.details("receipt_accepted")[0]["effects"],
        json!(["po-1"])
    );
    let closed = json!({ "reason": "compensated", "spent": 0, "written_off": 0, "released": HOLD });
    assert_eq!(buyer.trail.details("closed"), [closed]);
    assert_eq!(buyer.step.wake_at, None);
}

#[test]
fn an_ending_that_we_did_not_ask_for_is_the_peers() {
    let mut third_party = Buyer::working(json!({}));
    third_party.see("CANCELED");
    let mut failed = Buyer::working(json!({}));
    failed.revoke().unwrap();
    failed.due();
    failed.see("FAILED");
    for buyer in [third_party, failed] {
        assert_eq!(buyer.trail.details("task_ended")[0]["by"], "peer");
        assert_eq!(buyer.view().held, HOLD);
    }
}

#[test]
fn a_deadline_counts_from_its_own_moment() {
    let deadline = json!({ "deadline": START + HOUR });
    let mut buyer = Buyer::working(deadline.clone());
    assert_eq!(buyer.wait(HOUR - 1).status(), "working open");
    assert_eq!(
        buyer.wait(1).status(),
        "working revocation_pending_compensation"
    );
    buyer.wait(5 * MINUTE).see("COMPLETED");
    assert_eq!(buyer.status(), "completed compensation_unconfirmed");

    let mut unsent = Buyer::open(deadline);
    assert_eq!(unsent.sleep(), HOUR);
    assert_fails(unsent.submit(), "not_allowed", "closed as never_started");
    assert_fails(
        gate::release(&unsent.step.state, unsent.now),
        "compensation_unconfirmed",
        "still held",
    );
    unsent.due();
    assert_eq!(
        gate::release(&unsent.step.state, unsent.now)
            .unwrap()
            .released,
        HOLD
    );

    assert_eq!(
        Buyer::open(json!({ "deadline": START })).step.view.released,
        HOLD
    );
}

#[test]
fn a_clock_that_steps_back_stands_still() {
    let mut buyer = Buyer::canceled(json!({}));
    buyer.wait(HOUR).due();
    buyer.now = START;
    assert_eq!(buyer.status(), "canceled compensation_unconfirmed");
    assert_fails(
        gate::advance(&buyer.step.state, u64::MAX),
        "invalid_input",
        "milliseconds",
    );
}

#[test]
fn exempt_work_closes_only_as_its_exemption_allows() {
    let status_after = |exemption: &str, revoked: bool, ending: &str| {
        let terms = json!({ "exemption": exemption, "settle": "manual" });
        let mut buyer = if ending == "lost" {
            Buyer::in_doubt(terms)
        } else {
            Buyer::working(terms)
        };
        if revoked {
            buyer.revoke().unwrap();
        }
        match ending {
            "lost" => buyer.silence("send"),
            "gone" => buyer.reply("poll", 200, a2a::error(-32001)),
            state => buyer.see(state),
        }
        (buyer.status(), buyer.money())
    };
    let cases = [
        (
            "read_only",
            false,
            "gone",
            "gone closed exempt",
            [0, 0, HOLD],
        ),
        (
            "read_only",
            true,
            "lost",
            "in_doubt closed exempt",
            [0, 0, HOLD],
        ),
        ("read_only", false, "lost", "in_doubt open", [0; 3]),
        ("read_only", false, "COMPLETED", "completed open", [0; 3]),
        (
            "read_only",
            true,
            "COMPLETED",
            "completed closed exempt",
            [HOLD, 0, 0],
        ),
        (
            "shared_coordinator",
            false,
            "FAILED",
            "failed closed exempt",
            [0, 0, HOLD],
        ),
        ("shared_coordinator", true, "gone", "gone open", [0; 3]),
        ("shared_coordinator", true, "lost", "in_doubt open", [0; 3]),
    ];
    for (exemption, revoked, ending, status, money) in cases {
        assert_eq!(
            status_after(exemption, revoked, ending),
            (status.to_owned(), money)
        );
    }
}

#[test]
fn accept_pays_up_to_the_hold_and_only_once() {
    let mut buyer = Buyer::working(json!({ "settle": "manual" }));
    buyer.see("COMPLETED");
    buyer.accept(Some(HOLD)).unwrap();
    assert_eq!(buyer.money(), [HOLD, 0, 0]);
    buyer.accept(None).unwrap();
    assert!(buyer.step.records.is_empty());
    assert_eq!(buyer.money(), [HOLD, 0, 0]);
    assert_fails(
        buyer.accept(Some(400)),
        "not_allowed",
        "closed as completed for 10.00 USD, so it is too late to pay 4.00 USD",
    );
}

#[test]
fn revoking_again_or_after_an_undo_changes_nothing() {
    let mut buyer = Buyer::canceled(json!({}));
    buyer.wait(MINUTE).revoke().unwrap();
    assert_eq!(buyer.detail()["undo"]["since"], START);
    buyer.present(&receipt(json!({}))).unwrap();
    buyer.revoke().unwrap();
    assert!(buyer.step.records.is_empty());
}

#[test]
fn a_reason_goes_into_the_trail() {
    let mut buyer = Buyer::working(json!({}));
    assert_fails(
        gate::revoke(&buyer.step.state, r#"{"reason": " "}"#, START),
        "invalid_input",
        "reason",
    );
    buyer
        .call(|state, now| gate::revoke(state, r#"{"reason": "Too\nlate"}"#, now))
        .unwrap();
    assert_eq!(
        buyer.trail.details("revoke_requested"),
        [json!({ "reason": "Too\nlate" })]
    );
}

#[test]
fn a_revoked_identity_owes_no_undo_of_paid_work() {
    let mut buyer = Buyer::working(json!({}));
    buyer.see("COMPLETED");
    buyer.revoke_identity();
    buyer.revoke_identity();
    assert_eq!(buyer.trail.count("identity_revoked"), 1);
    assert_eq!(
        (buyer.trail.count("undo_owed"), buyer.money()),
        (0, [HOLD, 0, 0])
    );
}

#[test]
fn each_escalation_names_its_cause_and_is_recorded_once() {
    let mut in_doubt = Buyer::in_doubt(json!({}));
    assert_eq!(in_doubt.wait(5 * MINUTE - 1).status(), "in_doubt open");
    assert_eq!(
        in_doubt.wait(1).status(),
        "in_doubt escalated send_in_doubt"
    );
    in_doubt.due();
    in_doubt.due();
    in_doubt.result("send", json!({ "task": a2a::task("WORKING") }));
    assert_eq!(
        in_doubt.trail.details("escalated"),
        [json!({ "cause": "send_in_doubt" })]
    );
    assert_eq!(in_doubt.trail.count("recovered"), 1);
    assert_eq!(in_doubt.wait(24 * HOUR - 1).status(), "working open");
    assert_eq!(in_doubt.wait(1).status(), "working escalated stale");

    let mut exempt = Buyer::working(json!({ "exemption": "shared_coordinator" }));
    exempt.revoke().unwrap();
    exempt.silence("cancel");
    assert_eq!(exempt.status(), "working open");
    assert_eq!(
        exempt.wait(5 * MINUTE).status(),
        "working escalated cancel_unconfirmed"
    );

    for (claims, cause) in [
        (json!({ "outcome": "partial" }), "partial_receipt"),
        (json!({ "outcome": "unknown" }), "unknown_receipt"),
        (json!({ "fee": 1 }), "fee_over_cap"),
    ] {
        let mut buyer = Buyer::canceled(json!({}));
        buyer.present(&receipt(claims)).unwrap();
        assert_eq!(buyer.status(), format!("canceled escalated {cause}"));
        buyer.present(&ruling("undone", json!({}))).unwrap();
        assert_eq!(buyer.trail.count("recovered"), 0);
    }
}

#[test]
fn a_fee_at_the_cap_raises_no_alarm_while_the_task_runs() {
    let mut buyer = Buyer::working(json!({ "fee_cap": 5 }));
    buyer.present(&receipt(json!({ "fee": 5 }))).unwrap();
    assert_eq!(buyer.status(), "working revocation_pending_compensation");
}

#[test]
fn explain_names_what_would_close_the_gate() {
    let manual = || Buyer::working(json!({ "settle": "manual" }));
    let after = |mut buyer: Buyer, event: &dyn Fn(&mut Buyer)| {
        event(&mut buyer);
        ways(&buyer)
    };
    let undo = "; or revoking the work, and its undo.";
    let by_receipt = "A receipt from the supplier that says nothing stands, with no fee.";
    let any_ruling = "A ruling (undone, keep or write_off) signed with an oversight key.";
    let cases = [
        (ways(&Buyer::open(json!({}))), "Sending the work, or revoking it, which releases the hold at once.".into()),
        (ways(&Buyer::in_doubt(json!({}))), format!("Finding the task, and its completion{undo}")),
        (ways(&Buyer::working(json!({}))), format!("The task completing{undo}")),
        (ways(&manual()), format!("The task completing, and your accepting it{undo}")),
        (after(manual(), &|it| it.see("COMPLETED")), "Accepting the work; or revoking it, and its undo.".into()),
        (
            after(manual(), &|it| it.revoke().unwrap()),
            format!("{by_receipt} A ruling (allowed once the cancel has been tried) signed with an oversight key."),
        ),
        (
            ways(&Buyer::canceled(json!({ "fee_cap": 250, "oversight_keys": null }))),
            "A receipt from the supplier that says nothing stands, with a fee of at most 2.50 USD. A ruling (write_off, \
             the only one allowed before a receipt) signed with an oversight key, once one is pinned with rekey."
                .into(),
        ),
        (ways(&Buyer::canceled(json!({ "cooperative": false }))), any_ruling.into()),
        (
            after(Buyer::canceled(json!({})), &|it| it.present(&receipt(json!({ "fee": 1 }))).unwrap()),
            format!("{} {any_ruling}", by_receipt.replace("A receipt", "A newer receipt")),
        ),
        (after(Buyer::working(json!({})), &|it| it.see("COMPLETED")), String::new()),
    ];
    for (said, expected) in cases {
        assert_eq!(said, expected);
    }

    let ending = "The supplier reporting that the task has ended.";
    assert!(after(manual(), &|it| it.present(&receipt(json!({}))).unwrap()).starts_with(ending));
    assert!(
        after(Buyer::working(json!({ "exemption": "read_only" })), &|it| {
            it.revoke().unwrap()
        })
        .starts_with(ending)
    );
    assert!(
        after(manual(), &|it| it.reply("poll", 200, a2a::error(-32001)))
            .starts_with("Accepting the work, if it was done")
    );
    assert!(
        after(manual(), &|it| it.reply(
            "poll",
            403,
            json!({ "error": "insufficient_scope" })
        ))
        .starts_with("A token")
    );
}
