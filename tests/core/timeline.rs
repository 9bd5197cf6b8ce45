use holdback::timeline;
use serde_json::{Value, json};

use crate::gate::authority::with_authority;
use crate::support::gate::Buyer;
use crate::support::keys::receipt;
use crate::support::{MINUTE, START, a2a, assert_fails, merge, parse};

fn row(buyer: &Buyer) -> Value {
    parse(&timeline::row(&buyer.step.state).unwrap())
}

fn metrics(rows: &[Value]) -> Value {
    let lines: Vec<_> = rows
        .iter()
        .map(|row| merge(json!({ "revoke_requested_at": 100 }), row.clone()).to_string())
        .collect();
    parse(&timeline::metrics(&lines.join("\r\n\n"), "").unwrap())
}

fn rate(count: u64, of: u64, unresolved: u64) -> Value {
    json!({ "count": count, "of": of, "unresolved": unresolved })
}

#[test]
fn a_status_fills_only_the_control_planes_fields() {
    let mut buyer = Buyer::working(json!({ "policy_version": "v7" }));
    buyer.wait(10).revoke().unwrap();
    buyer.wait(10).result("cancel", a2a::task("WORKING"));
    buyer.wait(10).result("cancel", a2a::task("CANCELED"));
    let mut row = row(&buyer);
    let chain = row.as_object_mut().unwrap().remove("chain").unwrap();
    let expected = json!({
        "event_id": "d-1", "idempotency_key": "d-1", "action_surface": "a2a", "policy_version": "v7",
        "result": "revocation_pending_compensation", "revoke_requested_at": START + 10, "deny_effective_at": null,
        "request_sent_at": START, "cancel_ack_at": START + 20, "status_observed_at": START + 30,
        "inflight_completed_at": null, "external_commit_at": null, "compensation_at": null,
        "post_state_verified_at": null, "in_flight": true, "effects": null, "surfaces": [],
    });
    assert_eq!(row, expected);
    assert_eq!(
        chain
            .as_object()
            .unwrap()
            .values()
            .filter(|at| at.is_null())
            .count(),
        6
    );
}

#[test]
fn a_receipt_fills_the_rest() {
    let effects = json!([
        { "status": "undone", "committed_at": 2, "compensation_started_at": 7, "compensated_at": 8, "verified_at": 9 },
        { "status": "undone", "committed_at": 3, "compensation_started_at": 5, "compensated_at": 6 },
        { "status": "absent" },
    ]);
    let mut buyer = Buyer::canceled(json!({}));
    buyer
        .present(&receipt(json!({ "quiet_at": 4, "effects": effects })))
        .unwrap();
    let row = row(&buyer);
    let expected = json!({
        "revoke_requested": START, "authority_denied": null, "request_sent": START, "inflight_terminated_or_completed": 4,
        "external_effect_committed": 3, "compensation_started": 5, "compensation_succeeded": 8, "post_state_verified": null,
    });
    assert_eq!(
        (&row["chain"], &row["result"]),
        (&expected, &json!("compensated"))
    );
    assert_eq!(
        row["effects"][1],
        json!({ "stands": false, "committed_at": 3, "compensated_at": 6, "verified_at": null })
    );
}

#[test]
fn effects_are_known_only_from_a_trusted_receipt_or_when_there_can_be_none() {
    let mut unknown = Buyer::canceled(json!({}));
    unknown
        .present(&receipt(json!({ "outcome": "unknown" })))
        .unwrap();
    let mut distrusted = Buyer::canceled(json!({}));
    distrusted
        .present(&receipt(json!({ "outcome": "partial" })))
        .unwrap();
    distrusted.revoke_identity();
    let mut unsent = Buyer::open(json!({}));
    unsent.revoke().unwrap();
    let mut failed = Buyer::working(json!({ "exemption": "read_only" }));
    failed.see("FAILED");
    let seen = [unknown, distrusted, unsent, failed]
        .map(|buyer| json!([row(&buyer)["effects"], row(&buyer)["in_flight"]]));
    assert_eq!(
        seen,
        [
            json!([null, true]),
            json!([null, true]),
            json!([[], false]),
            json!([[], false])
        ]
    );
}

#[test]
fn each_surface_has_its_own_denial() {
    let mut buyer = Buyer::canceled(with_authority(json!({ "expires_at": START + MINUTE })));
    buyer.reply("probe:api", 200, json!({}));
    buyer.reply("probe:api", 200, json!({}));
    buyer.wait(5).reply("probe:api", 401, json!({}));
    buyer.reply("probe:issuer", 200, json!({ "active": false }));
    let expected = json!([
        { "name": "issuer", "deny_effective_at": null, "deny_bound_at": START + 80_000, "calls": 0, "calls_let_in": 0 },
        { "name": "api", "deny_effective_at": START + 5, "deny_bound_at": START + MINUTE, "calls": 3, "calls_let_in": 2 },
    ]);
    assert_eq!(
        (&row(&buyer)["surfaces"], &row(&buyer)["deny_effective_at"]),
        (&expected, &Value::Null)
    );
    buyer.wait(MINUTE).due();
    assert_eq!(row(&buyer)["deny_effective_at"], START + 20_005);
    assert_eq!(
        row(&Buyer::working(with_authority(json!({}))))["surfaces"],
        json!([])
    );

    let figures = metrics(&[merge(row(&buyer), json!({}))]);
    assert_eq!(
        (
            &figures["t_authority"][1]["surface"],
            &figures["t_authority"][1]["samples"]
        ),
        (&json!("api"), &json!([5]))
    );
    assert_eq!(figures["rates"]["let_in"], rate(2, 3, 0));
}

#[test]
fn an_unresolved_case_stays_in_the_denominator_and_ranks_last() {
    let interval = |resolved: i64, unresolved: usize| {
        let ended =
            (0..resolved).map(|n| json!({ "in_flight": true, "inflight_completed_at": 99 + n }));
        let rows: Vec<_> = ended
            .chain(vec![json!({ "in_flight": true }); unresolved])
            .collect();
        let figure = &metrics(&rows)["t_inflight"];
        json!([
            figure["of"],
            figure["unresolved"],
            figure["negative"],
            figure["p50"],
            figure["p90"],
            figure["p99"]
        ])
    };
    assert_eq!(interval(0, 0), json!([0, 0, 0, null, null, null]));
    assert_eq!(interval(5, 0), json!([5, 0, 1, null, null, null]));
    assert_eq!(interval(30, 0), json!([30, 0, 1, 13, 25, null]));
    assert_eq!(interval(26, 4), json!([30, 4, 1, 13, null, null]));
}

#[test]
fn each_rate_counts_its_own_cases() {
    let in_flight =
        |effects| json!({ "in_flight": true, "deny_effective_at": 150, "effects": effects });
    let figures = metrics(&[
        in_flight(json!([{ "committed_at": 100, "compensated_at": 120, "verified_at": 130 }])),
        in_flight(
            json!([{ "committed_at": 160, "stands": true, "compensated_at": 120, "verified_at": 170 }, {}]),
        ),
        in_flight(json!([{ "committed_at": 90, "stands": true, "duplicate": true }])),
        in_flight(json!([{ "compensated_at": 120 }])),
        in_flight(json!([])),
        in_flight(json!(null)),
        json!({ "revoke_requested_at": null, "in_flight": true }),
    ]);
    let expected = json!({
        "let_in": rate(0, 0, 0), "still_committed": rate(2, 6, 2), "stray_effects": rate(2, 6, 3),
        "compensated": rate(4, 6, 1), "restored": rate(1, 6, 3),
    });
    assert_eq!(
        (&figures["rates"], &figures["rows"], &figures["revoked"]),
        (&expected, &json!(7), &json!(6))
    );
    assert_eq!(
        (
            &figures["t_reconcile"]["samples"],
            &figures["t_reconcile"]["of"]
        ),
        (&json!([30]), &json!(6))
    );
    assert_eq!(figures["t_inflight"]["two_clocks"], true);
    assert_eq!(
        parse(&timeline::metrics("", r#"{"one_clock": true}"#).unwrap())["t_inflight"]["two_clocks"],
        false
    );
}

#[test]
fn a_row_that_cannot_be_read_is_named() {
    for (line, words) in [
        ("[]", "row 2: it is not an object"),
        (
            r#"{"revoke_requested_at": 1.5}"#,
            "row 2: revoke_requested_at",
        ),
        (r#"{"revoke_requested_at": 1, "effects": 3}"#, "lists"),
    ] {
        assert_fails(
            timeline::metrics(&format!("{{}}\n{line}"), ""),
            "invalid_input",
            words,
        );
    }
}
