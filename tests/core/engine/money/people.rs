//! Who asked for what, and what a person can do on the strength of what they saw.

use serde_json::json;

use super::Desk;
use crate::support::MINUTE;
use crate::support::host::{assert_refused, no_world};
use crate::support::keys::{OVERSIGHT_KEY, receipt};

#[test]
fn a_delegation_says_who_asked_for_what() {
    let terms = json!({ "actor": "ana", "labels": { "team": "ops" }, "reference": "Q-9" });
    let mut desk = Desk::ordered("WORKING", terms);
    let view = desk.view();
    let shown = [
        &view["actor"],
        &view["labels"]["team"],
        &view["references"][0],
        &view["summary"],
        &view["budgets"][0],
    ];
    assert_eq!(shown, ["ana", "ops", "Q-9", "40 chairs", "q4"]);
    assert_eq!(
        Desk::ordered("WORKING", json!({ "summary": "Chairs,\nblue" })).row()["summary"],
        "Chairs, blue"
    );
    for bad in [
        json!({ "actor": "a\nb" }),
        json!({ "labels": { "a=b": "c" } }),
        json!({ "reference": "" }),
    ] {
        assert_refused(Desk::new("WORKING").order(bad), "invalid_input", "");
    }
}

#[test]
fn each_command_of_a_persons_is_in_the_journal_with_who_and_why() {
    let mut desk = Desk::ordered("WORKING", json!({}));
    desk.ask(
        "raise",
        json!({ "hold": "11.00 USD", "by": "ana", "reason": "Freight." }),
    )
    .unwrap();
    desk.ask("revoke", json!({ "by": "bo", "reason": "Unwanted." }))
        .unwrap();
    desk.ask("retry", json!({ "by": "cy", "reason": "It is back." }))
        .unwrap();
    desk.host.now += 5 * MINUTE;
    desk.rule("write_off", None).unwrap();
    assert_eq!(
        desk.entries("event")[1..],
        ["raise", "revoke", "retry", "close"]
    );
    assert_eq!(desk.entries("made_by")[1..], ["ana", "bo", "cy", "kim"]);
    assert_eq!(
        desk.entries("reason")[1..],
        ["Freight.", "Unwanted.", "It is back.", "Checked."]
    );
    assert_eq!(desk.money(), [0, 0, 1100]);
}

#[test]
fn a_poll_is_no_change_and_a_raise_or_an_ending_is() {
    let mut desk = Desk::ordered("WORKING", json!({ "settle": "manual" }));
    let revoke = |desk: &mut Desk| json!({ "version": desk.explain()["version"] });
    let before_the_raise = revoke(&mut desk);
    desk.ask("raise", json!({ "hold": "11.00 USD" })).unwrap();
    assert_refused(
        desk.ask("revoke", before_the_raise),
        "changed",
        "Nothing was done",
    );

    let before_the_end = revoke(&mut desk);
    let saves = desk.row()["version"].as_u64();
    assert!(desk.wait(MINUTE).row()["version"].as_u64() > saves);
    assert_eq!(revoke(&mut desk), before_the_end);
    desk.world.state = "COMPLETED";
    assert_refused(
        desk.wait(MINUTE).ask("revoke", before_the_end),
        "changed",
        "d-1",
    );
    let now = revoke(&mut desk);
    desk.ask("revoke", now).unwrap();
}

#[test]
fn what_changes_while_a_ruling_is_being_signed_refuses_it() {
    let mut desk = Desk::ordered("FAILED", json!({}));
    let seen = json!({ "verdict": "write_off", "version": desk.explain()["version"] });
    let (signed, _) = desk.begin_signing(OVERSIGHT_KEY, "rule", seen);
    desk.ask("present", json!({ "jws": receipt(json!({})) }))
        .unwrap();
    assert_refused(
        desk.host.pursue(signed, &mut no_world),
        "changed",
        "look at it again",
    );
    assert_eq!(desk.view()["disputed"], false);
}

#[test]
fn the_engine_says_what_can_be_done() {
    let partial = || {
        let mut desk = Desk::ordered("FAILED", json!({}));
        desk.world.receipt = Some(json!({ "outcome": "partial" }));
        desk.wait(0);
        desk
    };
    for (mut desk, can) in [
        (Desk::ordered("WORKING", json!({})), json!(["revoke"])),
        (
            Desk::ordered("COMPLETED", json!({ "settle": "manual" })),
            json!(["accept", "revoke"]),
        ),
        (
            Desk::ordered("FAILED", json!({})),
            json!(["retry", "write_off"]),
        ),
        (
            partial(),
            json!(["retry", "rule_undone", "rule_keep", "write_off"]),
        ),
        (Desk::paid(), json!(["take_back", "correct"])),
    ] {
        assert_eq!(desk.explain()["can"], can);
    }
}

#[test]
fn the_row_says_when_a_person_will_be_needed_before_any_worker_has_looked() {
    let mut desk = Desk::ordered("FAILED", json!({}));
    assert_eq!(desk.row()["attention_at"], desk.host.now + 5 * MINUTE);
    assert!(desk.view()["needs"].is_null());
    desk.host.now += 5 * MINUTE;
    assert_eq!(desk.view()["needs"], json!(["unconfirmed"]));
}

#[test]
fn a_flag_needs_a_person_until_one_has_seen_it() {
    let mut desk = Desk::ordered("COMPLETED", json!({ "settle": "manual" }));
    let seen = json!({ "by": "kim" });
    assert_refused(
        desk.ask("acknowledge", seen.clone()),
        "not_allowed",
        "no flag",
    );
    desk.ask("accept", json!({ "amount": "11.00 USD", "over": true }))
        .unwrap();
    assert_eq!(desk.row()["attention_at"], desk.host.now);
    desk.ask("acknowledge", seen).unwrap();
    let view = desk.view();
    assert!(desk.row()["attention_at"].is_null() && view["needs"].is_null());
    assert_eq!(
        [&view["flags"][0], &desk.entries("event")[3]],
        ["over_hold", "acknowledgement"]
    );
}
