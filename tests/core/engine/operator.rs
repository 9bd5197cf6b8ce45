//! An operator's commands on a key-value store. The `holdback` command's own tests run
//! every command on SQLite and PostgreSQL.

use serde_json::{Value, json};

use super::shop::{self, Shop};
use crate::support::host::{Host, Outcome, assert_refused, no_world, outcome_of};
use crate::support::keys::SUPPLIER_KEY;
use crate::support::{BUYER, HOUR, START, SUPPLIER, merge, parse};

const DAY: u64 = 24 * HOUR;
/// `START`, as an envelope says it.
const OPENED_AT: &str = "2026-12-25T09:46:40Z";

fn supplier() -> Host {
    let key = SUPPLIER_KEY.jwk().to_string();
    Host::new(json!({ "ledger": { "issuer": SUPPLIER, "key": key } }))
}

/// An operator's host has neither a gate nor a ledger.
fn operator(host: &Host) -> Host {
    let mut operator = host.beside();
    operator.config = json!({ "store": host.config["store"] });
    operator
}

fn operate(host: &Host, command: Value) -> Outcome {
    operator(host).run(json!({ "operator": command }), &mut no_world)
}

/// Every effect commits, and only the chairs can be taken back.
fn world(kind: &str, action: &Value) -> Value {
    if kind == "sign" {
        let signature = SUPPLIER_KEY.signature(action["input"].as_str().unwrap());
        return json!({ "signed": { "signature": signature } });
    }
    match action["role"] == "undo" && action["kind"] != "chairs" {
        true => json!({ "handled": { "irreversible": {} } }),
        false => json!({ "handled": { "returned": { "value": "null" } } }),
    }
}

fn ask(host: &mut Host, command: Value) -> Value {
    let reply = host.run(json!({ "supplier": command }), &mut world);
    host.run_jobs(&mut world);
    reply.unwrap()
}

fn ledger_id(host: &mut Host) -> Value {
    let entry = ask(host, json!({ "advertise": {} }));
    parse(entry["entry"].as_str().unwrap())["params"]["ledger"].clone()
}

fn envelope(id: &str, ledger: &Value) -> Value {
    json!({ "delegation": id, "delegator": BUYER, "ledger": ledger,
            "currency": "USD", "opened_at": OPENED_AT })
}

/// Work with one effect of that `kind`. Gives what names the work.
fn order(host: &mut Host, id: &str, kind: &str) -> Value {
    let envelope = envelope(id, &ledger_id(host)).to_string();
    let admit = json!({ "delegator": BUYER, "envelope": envelope, "task_id": format!("t-{id}") });
    let work = ask(host, json!({ "admit": admit }))["work"].clone();
    let effect = json!({ "work": work, "kind": kind, "arguments": "{}", "lease": HOUR });
    ask(host, json!({ "effect": effect }));
    work
}

fn complete(host: &mut Host, id: &str) {
    let work = order(host, id, "chairs");
    ask(
        host,
        json!({ "publish": { "work": work, "state": "completed" } }),
    );
}

/// Asks for compensation, and gives the receipt's claims.
fn receipt(host: &mut Host, id: &str, ledger: &Value) -> Value {
    let envelope = merge(envelope(id, ledger), json!({ "compensate": true })).to_string();
    let command = json!({ "compensate": { "delegator": BUYER, "envelope": envelope } });
    let answer = parse(ask(host, command)["answer"].as_str().unwrap());
    crate::support::keys::segment(answer["receipt"].as_str().unwrap(), 1)
}

fn findings(host: &Host) -> Vec<Value> {
    let (mut findings, mut after) = (Vec::new(), Value::Null);
    loop {
        let page = operate(
            host,
            json!({ "verify": { "after": after, "page_size": 1 } }),
        )
        .unwrap();
        findings.extend(page["findings"].as_array().unwrap().iter().cloned());
        after = page["after"].clone();
        if after.is_null() {
            return findings;
        }
    }
}

fn ids(host: &Host, table: &str) -> Vec<Value> {
    let mut ids: Vec<_> = host.rows(table).iter().map(|it| it["id"].clone()).collect();
    ids.dedup();
    ids
}

fn purge() -> Value {
    json!({ "purge": { "older_than": 30 * DAY, "page_size": 2 } })
}

#[test]
fn a_purge_takes_all_of_what_is_finished_and_old_and_never_attests_to_it() {
    let mut host = supplier();
    let ledger = ledger_id(&mut host);
    for id in ["a", "b", "d", "touched"] {
        complete(&mut host, id);
    }
    order(&mut host, "c", "chairs");
    host.now += 31 * DAY;
    receipt(&mut host, "touched", &ledger);

    let dry = json!({ "purge": { "older_than": 30 * DAY, "dry_run": true } });
    let expected = |through| json!({ "purged": 3, "purged_through": through, "damaged": [] });
    assert_eq!(operate(&host, dry), Ok(expected(Value::Null)));
    assert_eq!(operate(&host, purge()), Ok(expected(json!(START))));
    for table in ["ledgers", "effects", "ledger_records"] {
        assert_eq!(ids(&host, table), ["c", "touched"], "{table}");
    }
    let store = host.store.borrow().clone();
    let indexed = |index| store.keys().filter(|key| key.starts_with(index)).count();
    assert_eq!([indexed("effects_key/"), indexed("ledgers_task/")], [2, 2]);

    assert_eq!(receipt(&mut host, "a", &ledger)["outcome"], "unknown");
    assert_eq!(findings(&host), [] as [Value; 0]);
}

#[test]
fn a_purge_spares_a_state_that_is_saved_meanwhile() {
    let mut host = supplier();
    let ledger = ledger_id(&mut host);
    complete(&mut host, "idle");
    complete(&mut host, "woken");
    host.now += 31 * DAY;

    let mut operator = operator(&host);
    let begun = operator.step(&json!({ "command": { "operator": purge() } }));
    let next = json!({ "next": begun["next"] });
    let stale = operator.decide(&next);
    assert_eq!(
        receipt(&mut host, "woken", &ledger)["outcome"],
        "compensated"
    );
    assert!(!operator.commit(&stale));
    assert_eq!(operator.pursue(next, &mut no_world).unwrap()["purged"], 1);
    assert_eq!(ids(&host, "ledgers"), ["woken"]);
}

#[test]
fn after_a_restore_earlier_work_is_unknown() {
    let mut host = supplier();
    let renew = |confirmed| json!({ "new_ledger_id": { "confirmed": confirmed } });
    assert_refused(operate(&host, renew(true)), "invalid_input", "no supplier");
    let former = ledger_id(&mut host);
    assert_refused(operate(&host, renew(false)), "invalid_input", "for good");
    assert_eq!(ledger_id(&mut host), former);

    let ids = operate(&host, renew(true)).unwrap();
    assert_eq!(
        ids,
        json!({ "former": former, "ledger": ledger_id(&mut host) })
    );
    assert_eq!(receipt(&mut host, "lost", &former)["outcome"], "unknown");
}

#[test]
fn a_repair_leaves_the_next_receipt_to_the_suppliers_worker() {
    let mut host = supplier();
    let ledger = ledger_id(&mut host);
    complete(&mut host, "fine");
    order(&mut host, "shipped", "shipment");
    assert_eq!(receipt(&mut host, "shipped", &ledger)["outcome"], "partial");

    let listed = operate(&host, json!({ "effects": {} })).unwrap()["effects"].clone();
    let [effect] = listed.as_array().unwrap().as_slice() else {
        panic!("{listed}")
    };
    assert_eq!(
        [&effect["id"], &effect["status"]],
        ["shipped", "irreversible"]
    );
    for name in [&effect["key"], &effect["task_id"], &effect["id"]] {
        let found = operate(&host, json!({ "effects": { "search": name } }));
        assert_eq!(found.unwrap()["effects"], listed);
    }

    let repair = json!({ "key": effect["key"], "reason": "returned", "fee": "25.00 USD" });
    let view = operate(&host, json!({ "repair": repair })).unwrap()["view"].clone();
    assert_eq!(view["phase"], "undoing");
    host.run_due(&mut world);
    let next = receipt(&mut host, "shipped", &ledger);
    assert_eq!([&next["seq"], &next["fee"]], [2, 2500]);
    assert_eq!(findings(&host), [] as [Value; 0]);
}

#[test]
fn verify_believes_a_fault_only_if_the_state_has_not_moved_on() {
    let mut host = supplier();
    let ledger = ledger_id(&mut host);
    complete(&mut host, "a");
    let key = host
        .store
        .borrow()
        .keys()
        .rfind(|it| it.starts_with("ledger_records/"))
        .cloned();
    let key = key.unwrap();
    let line = host.store.borrow_mut().remove(&key).unwrap();
    let found = findings(&host);
    assert!(
        found[0]["problem"].to_string().contains("audit records"),
        "{found:?}"
    );

    let after = operate(&host, json!({ "verify": {} })).unwrap()["after"].clone();
    let mut operator = operator(&host);
    let begun =
        operator.step(&json!({ "command": { "operator": { "verify": { "after": after } } } }));
    let suspicious = operator.step(&json!({ "next": begun["next"] }));
    assert_eq!(outcome_of(&suspicious), None);
    host.store.borrow_mut().insert(key, line);
    receipt(&mut host, "a", &ledger);
    let page = operator
        .pursue(json!({ "next": suspicious["next"] }), &mut no_world)
        .unwrap();
    assert_eq!(
        [&page["findings"], &page["checked"]["signatures"]],
        [&json!([]), &json!(1)]
    );
}

#[test]
fn a_buyers_holds_are_listed_changed_and_verified_past_a_damaged_one() {
    let mut host = Host::buyer();
    let working = "TASK_STATE_WORKING";
    for (id, state) in [
        ("a", working),
        ("b", "TASK_STATE_COMPLETED"),
        ("c", working),
        ("d", working),
    ] {
        (Shop::new(state).order(&mut host, json!({ "id": id, "key": id }))).unwrap();
    }
    assert_eq!(findings(&host), [] as [Value; 0]);
    shop::alter(&host, "delegations/c/", json!({ "state": "x" }));

    let page = operate(&host, json!({ "list": {} })).unwrap();
    let listed = page["delegations"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(listed.map(|it| &it["view"]["id"])),
        ["a", "d"]
    );
    assert_eq!(page["damaged"][0]["id"], "c");
    let retry = json!({ "select": { "all": {} }, "change": { "retry": {} } });
    let page = operate(&host, json!({ "change": retry })).unwrap();
    assert_eq!(
        [&page["changed"], &page["failed"][0]["id"]],
        [&json!(["a", "d"]), &json!("c")]
    );
    assert_eq!(
        Vec::from_iter(findings(&host).iter().map(|it| &it["id"])),
        ["c"]
    );

    let story = operate(&host, json!({ "show": { "name": "b" } })).unwrap();
    assert_eq!(story["view"]["reason"], "completed");
    let unknown = operate(&host, json!({ "show": { "name": "other" } }));
    assert_refused(unknown, "invalid_input", "has no delegation 'other'");
}
