//! The operator's day: finding delegations, seeing which need a person, and ruling on many.

use serde_json::{Value, json};

use super::super::shop::URL;
use super::desk::{Desk, on};
use super::tree::company;
use crate::support::host::assert_refused;
use crate::support::keys::OVERSIGHT_KEY;
use crate::support::{BUYER, HOUR, START, merge};

/// They open a millisecond apart, and not in order of id.
fn busy() -> Desk {
    let mut desk = company();
    desk.try_set("lab", json!({ "approval_over": "25.00 USD" }))
        .unwrap();
    for (id, hold, terms) in [
        (
            "paid",
            "5.00 USD",
            json!({ "budget": "ops", "actor": "ana", "key": "req-1" }),
        ),
        (
            "over",
            "6.00 USD",
            json!({ "labels": { "po": "7" }, "summary": "100% Oak_desk" }),
        ),
        (
            "held",
            "7.00 USD",
            json!({ "budget": "ops", "actor": "ana", "reference": "Q-17" }),
        ),
        (
            "asked",
            "30.00 USD",
            json!({ "budget": "lab", "labels": { "po": "7" } }),
        ),
    ] {
        desk.hold(id, hold, terms).unwrap();
        desk.host.now += 1;
    }
    desk.accept("paid", "5.00 USD");
    desk.accept("over", "9.00 USD");
    desk
}

#[track_caller]
fn listed(desk: &mut Desk, arguments: Value) -> Vec<String> {
    let listed = desk.pages("list", arguments, "delegations").into_iter();
    (listed.map(|it| it["view"]["id"].as_str().unwrap().to_owned())).collect()
}

/// Checks that newest first is the same, backwards.
#[track_caller]
fn ids(desk: &mut Desk, query: Value) -> Vec<String> {
    let ids = listed(desk, json!({ "query": query }));
    let mut reversed = listed(desk, json!({ "query": query, "newest_first": true }));
    reversed.reverse();
    assert_eq!(ids, reversed);
    ids
}

#[test]
fn a_list_is_in_order_of_opening_and_has_what_fits_all_of_its_query() {
    let mut desk = busy();
    for (query, expected) in [
        (json!({}), &["held", "asked"][..]),
        (json!({ "all": true }), &["paid", "over", "held", "asked"]),
        (json!({ "obligations": ["closed"] }), &["paid", "over"]),
        (json!({ "budget": "company" }), &["held", "asked"]),
        (
            json!({ "all": true, "budget": "ops", "actor": "ana" }),
            &["paid", "held"],
        ),
        (
            json!({ "all": true, "label": "po=7", "budget": "company" }),
            &["asked"],
        ),
        (
            json!({ "all": true, "supplier": URL, "max_amount": "6.00 USD" }),
            &["paid", "over"],
        ),
        (
            json!({ "all": true, "since": START + 1, "until": START + 3 }),
            &["over", "held"],
        ),
        (json!({ "all": true, "older_than": 3 }), &["paid", "over"]),
        (json!({ "all": true, "newer_than": 3 }), &["held", "asked"]),
        (json!({ "all": true, "ordered": "0% oak_" }), &["over"]),
        (json!({ "ordered": "CHAIRS" }), &["held", "asked"]),
        (json!({ "reference": " Q-17\n" }), &["held"]),
        (json!({ "search": "Q-17" }), &["held"]),
        (json!({ "search": "req-1" }), &["paid"]),
        (json!({ "search": "req-1", "actor": "bo" }), &[]),
        (json!({ "delegator": BUYER }), &["held", "asked"]),
        (json!({ "delegator": "https://other.example" }), &[]),
        (json!({ "disputed": true }), &[]),
    ] {
        assert_eq!(ids(&mut desk, query.clone()), expected, "{query}");
    }
}

#[test]
fn a_story_has_what_was_ordered_and_its_entries_by_any_name() {
    let mut desk = busy();
    let story = desk.operate(json!({ "show": { "name": "Q-17" } })).unwrap();
    assert_eq!(story["view"]["id"], "held");
    assert!(
        story["request"]
            .as_str()
            .unwrap()
            .contains(r#"{"chairs":40}"#)
    );
    assert_eq!(story["entries"][0]["held"], 700);
    let listed = desk.pages("list", json!({}), "delegations");
    assert_eq!(listed[0]["summary"], r#"{"chairs":40}"#);
}

#[test]
fn what_needs_a_person_is_listed_even_if_no_worker_has_noticed() {
    let mut desk = busy();
    let needy = json!({ "needs_person": true });
    let largest = json!({ "query": needy, "largest_first": true });
    let found = desk.pages("list", largest, "delegations").into_iter();
    assert_eq!(
        Vec::from_iter(found.map(|it| json!([it["view"]["id"], it["needs"], it["at_risk"]]))),
        [
            json!(["asked", ["approval"], 3000]),
            json!(["over", ["overrun"], 900])
        ]
    );
    assert_eq!(ids(&mut desk, json!({ "needs": ["overrun"] })), ["over"]);

    desk.ask(json!({ "revoke": { "id": "held" } })).unwrap();
    assert_eq!(ids(&mut desk, needy.clone()), ["asked", "over"]);
    desk.host.now += HOUR;
    assert_eq!(ids(&mut desk, needy.clone()), ["asked", "over", "held"]);
    let overdue = json!({ "obligations": ["compensation_unconfirmed", "escalated"] });
    assert_eq!(ids(&mut desk, overdue), ["held"]);

    let select = json!({ "query": { "needs": ["overrun"] } });
    let change = json!({ "select": select, "change": { "acknowledge": { "by": "cfo" } } });
    assert_eq!(desk.pages("change", change, "changed"), ["over"]);
    assert_eq!(ids(&mut desk, needy), ["asked", "held"]);
    desk.assert_sound();
}

#[test]
fn a_page_reads_no_more_in_a_store_that_has_more() {
    let mut desk = busy();
    let reads = |desk: &mut Desk| {
        let queries = [
            json!({ "all": true }),
            json!({ "needs_person": true }),
            json!({ "all": true, "label": "po=7" }),
            json!({ "disputed": true }),
            json!({ "search": "Q-17" }),
        ];
        queries.map(|query| {
            desk.host.requests = Some(Vec::new());
            let list = json!({ "query": query, "newest_first": true, "page_size": 2 });
            let page = desk.operate(json!({ "list": list })).unwrap();
            let requests = desk.host.requests.take().unwrap();
            let rows = requests.last().unwrap()["input"]["rows"]
                .as_object()
                .unwrap()
                .values();
            let rows: usize = rows.map(|it| it.as_array().unwrap().len()).sum();
            (page["delegations"].as_array().unwrap().len(), rows)
        })
    };
    let before = reads(&mut desk);
    for id in 0..20 {
        desk.hold(&format!("more-{id}"), "0.01 USD", on("ops"))
            .unwrap();
    }
    assert_eq!(reads(&mut desk), before);
}

#[test]
fn a_ruling_in_bulk_does_just_what_its_dry_run_said() {
    let mut desk = company();
    for id in ["a", "b", "wanted", "c"] {
        desk.hold(id, "10.00 USD", on("ops")).unwrap();
        if id != "wanted" {
            desk.ask(json!({ "revoke": { "id": id } })).unwrap();
        }
    }
    desk.host.now += HOUR;
    let rule = json!({ "verdict": "undone", "by": "cfo", "reason": "credit note 7",
                       "key": OVERSIGHT_KEY.jwk().to_string() });
    let change = json!({ "select": { "query": { "budget": "ops" } }, "change": { "rule": rule } });
    let dry = merge(change.clone(), json!({ "dry_run": true }));

    let commits = desk.host.commits;
    assert_eq!(
        desk.pages("change", dry.clone(), "changed"),
        ["a", "b", "c"]
    );
    assert_eq!(desk.pages("change", dry, "failed")[0]["id"], "wanted");
    assert_eq!(desk.host.commits, commits);

    let views = desk.pages("change", change.clone(), "views");
    assert_eq!(
        Vec::from_iter(views.iter().map(|it| &it["reason"])),
        ["ruled_undone"; 3]
    );
    assert_eq!(desk.totals("company"), [1000, 0, 9000]);
    assert_eq!(desk.pages("change", change, "changed"), [""; 0]);
    let entries = desk.pages(
        "journal",
        json!({ "query": { "delegation": "a" } }),
        "entries",
    );
    assert_eq!(
        [&entries[1]["by"], &entries[1]["reason"]],
        ["cfo", "credit note 7"]
    );
}

#[test]
fn a_change_by_name_reports_each_name_that_it_cannot_use() {
    let mut desk = busy();
    let names = json!({ "ids": ["Q-17", "held", "nobody"] });
    let change = json!({ "select": names, "change": { "retry": {} } });
    let page = desk.operate(json!({ "change": change })).unwrap();
    assert_eq!(
        [&page["changed"], &page["failed"][0]["id"]],
        [&json!(["held"]), &json!("nobody")]
    );

    let rekey = json!({ "rekey": { "supplier_keys": OVERSIGHT_KEY.jwks().to_string() } });
    let change = json!({ "select": { "query": { "budget": "ops" } }, "change": rekey });
    assert_refused(
        desk.operate(json!({ "change": change })),
        "invalid_input",
        "all suppliers",
    );
}
