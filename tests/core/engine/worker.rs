use serde_json::{Value, json};

use super::shop::{Shop, alter, ask, delegate};
use crate::support::MINUTE;
use crate::support::host::{Host, assert_refused};

/// Orders, and gives a new process on the same store, at a time when every poll is due.
fn restarted_with(shop: &mut Shop, orders: &[(&str, usize)]) -> Host {
    let mut host = Host::buyer();
    for (url, count) in orders {
        for number in 0..*count {
            let id = format!("{} {number:03}", url.trim_start_matches("https://"));
            let command = delegate(&mut host, url, json!({ "id": id }));
            shop.run(&mut host, command).unwrap();
        }
    }
    shop.calls.clear();
    host.now += MINUTE;
    host.beside()
}

/// The worker's steps, up to its first sleep. No job runs meanwhile.
fn one_look(host: &mut Host) -> Value {
    host.has_worker = true;
    let mut step = host.step(&json!({ "command": { "work": {} } }));
    while step["action"].is_null() {
        step = host.step(&json!({ "next": step["next"] }));
    }
    step["action"]["sleep"].clone()
}

#[test]
fn one_pass_does_all_that_is_due_once_and_says_when_to_come_back() {
    let mut shop = Shop::new("working");
    let mut host = restarted_with(&mut shop, &[("https://a.example", 100)]);
    let due_at = shop.run_due(&mut host).unwrap();
    assert_eq!(shop.count("GetTask"), 100);
    assert!((host.now..host.now + MINUTE).contains(&due_at));

    (shop.state, host.now) = ("completed", host.now + MINUTE);
    assert_eq!(shop.run_due(&mut host), None);
    assert!(host.rows("delegations_due").is_empty() && host.rows("delegations_open").is_empty());
}

#[test]
fn a_cancel_goes_before_the_polls_that_were_due_first() {
    let mut shop = Shop::new("working");
    let mut host = restarted_with(&mut shop, &[("https://a.example", 100)]);
    ask(&mut host, json!({ "revoke": { "id": "a.example 099" } })).unwrap();
    assert!(
        host.jobs.is_empty(),
        "this process has no way to the supplier"
    );
    shop.run_due(&mut host);
    assert_eq!(shop.calls[0], ("CancelTask".into(), "a.example 099".into()));
}

#[test]
fn a_supplier_with_a_backlog_leaves_room_for_the_others() {
    let mut shop = Shop::new("working");
    let mut host = restarted_with(
        &mut shop,
        &[("https://a.example", 200), ("https://b.example", 1)],
    );
    one_look(&mut host);
    let jobs = |name: &str| {
        host.jobs
            .iter()
            .filter(|job| job["group"].to_string().contains(name))
            .count()
    };
    assert!(
        (17..=64).contains(&jobs("a.example")),
        "{}",
        jobs("a.example")
    );
    assert_eq!(jobs("b.example"), 1);
}

#[test]
fn of_two_workers_that_find_the_same_work_one_does_it() {
    let mut shop = Shop::new("working");
    let mut first = restarted_with(&mut shop, &[("https://a.example", 5)]);
    let mut second = first.beside();
    one_look(&mut first);
    one_look(&mut second);
    for host in [&mut first, &mut second] {
        host.run_jobs(&mut |kind, action| shop.answer(kind, action));
    }
    assert_eq!(shop.count("GetTask"), 5);
}

#[test]
fn an_idle_worker_writes_nothing_and_looks_again_within_a_second() {
    let mut host = Host::buyer();
    let commits = host.commits;
    assert_eq!(
        one_look(&mut host),
        json!({ "until": host.now + 1000, "at_most": 1000 })
    );
    assert_eq!(host.commits, commits);
}

#[test]
fn a_damaged_state_is_named_and_does_not_come_first_for_ever() {
    let mut shop = Shop::new("working");
    let mut host = restarted_with(&mut shop, &[("https://a.example", 3)]);
    alter(
        &host,
        "delegations/a.example%20000/",
        json!({ "state": "rust" }),
    );
    shop.run_due(&mut host);
    shop.run_due(&mut host);
    assert_eq!(shop.count("GetTask"), 2);
    let [line] = host.noticed("log")[..] else {
        panic!("{:?}", host.noticed("log"))
    };
    assert!(line.to_string().contains("a.example 000"), "{line}");
    assert_eq!(
        ask(&mut host, json!({ "holds": {} })).unwrap()["views"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn a_wait_that_runs_out_releases_nothing() {
    let (mut host, mut shop) = (Host::buyer(), Shop::new("canceled"));
    shop.order(&mut host, json!({ "id": "a" })).unwrap();
    let began = host.now;
    let settled = shop.run(
        &mut host,
        json!({ "settled": { "id": "a", "timeout": 6 * MINUTE } }),
    );
    assert_refused(
        settled,
        "compensation_unconfirmed",
        "10.00 USD is still held",
    );
    assert_eq!(host.now - began, 6 * MINUTE);
    assert_eq!(
        host.rows("delegations")[0]["obligation"],
        "compensation_unconfirmed"
    );
}

#[test]
fn what_is_held_is_added_up_over_every_page() {
    let mut host = restarted_with(&mut Shop::new("working"), &[("https://a.example", 230)]);
    let exposure = ask(&mut host, json!({ "exposure": {} })).unwrap();
    assert_eq!(
        exposure,
        json!({ "held": { "USD": 230_000 }, "oldest_unconfirmed_age": 0 })
    );
    let first = ask(&mut host, json!({ "holds": {} })).unwrap();
    let second = ask(&mut host, json!({ "holds": { "after": first["after"] } })).unwrap();
    let count = |page: &Value| page["views"].as_array().unwrap().len();
    assert_eq!(
        (count(&first), count(&second), &second["after"]),
        (200, 30, &Value::Null)
    );
}

#[test]
fn what_a_fast_clock_has_put_off_is_done_at_once() {
    let mut shop = Shop::new("working");
    let mut host = restarted_with(&mut shop, &[("https://a.example", 40)]);
    let mut fast = host.beside();
    fast.now += 24 * 60 * MINUTE;
    ask(&mut fast, json!({ "revoke": { "id": "a.example 039" } })).unwrap();
    shop.run_due(&mut host);
    assert_eq!(shop.count("CancelTask"), 1);
}
