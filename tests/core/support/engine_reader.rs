//! The reader of the engine's request: its configuration, command, continuation, answer and rows.
//!
//! Much of a request is JSON inside a string. A seed has each such string opened out as
//! `{"$": ..}`, so that a change can land inside a continuation, a row or a peer's body.

use serde_json::{Value, json};

use super::host::Host;
use super::keys::{OVERSIGHT_KEY, SUPPLIER_KEY, Signer};
use super::ledger::{LEASE, envelope};
use super::wire::{ID, Wired, cooperative_card, events, ok, response, stream, stream_of, task};
use super::{BUYER, HOUR, START, SUPPLIER, merge, parse};

/// Any request gets a step, and any state that the step would save can be read again.
pub fn feed(data: &[u8]) {
    let request = match serde_json::from_slice(data) {
        Ok(opened) => close(opened).to_string(),
        Err(_) => String::from_utf8_lossy(data).into_owned(),
    };
    let step = parse(&holdback::run_engine(request));
    let goes_on = ["reads", "reply", "error", "next"].map(|it| !step[it].is_null());
    assert!(goes_on.contains(&true), "{step}");

    let set = step["writes"]["batch"]["set"].as_array();
    for entry in set.into_iter().flatten() {
        let (key, row) = (entry["key"].as_str().unwrap(), entry["value"].as_str());
        let row = row.filter(|_| key.starts_with("delegations/")).map(parse);
        // A damaged row is put off with its state as it was.
        if let Some(row) = row.filter(|_| !step["notices"].to_string().contains("damaged")) {
            holdback::gate::inspect(row["state"].as_str().unwrap(), 0).unwrap();
        }
    }
}

/// The requests of a buyer's work, a supplier's, their operators', a recipe's and a gateway's.
pub fn seeds() -> Vec<Vec<u8>> {
    let requests = [
        buyers_requests(),
        suppliers_requests(),
        super::recipe_readers::requests(),
    ]
    .concat();
    let opened = requests.into_iter().map(|it| open(it).to_string().into());
    opened.collect()
}

fn open(value: Value) -> Value {
    match value {
        Value::String(text) if text.starts_with('{') => json!({ "$": open(parse(&text)) }),
        other => map_children(other, open),
    }
}

fn close(value: Value) -> Value {
    match value {
        Value::Object(mut members) if members.contains_key("$") => {
            close(members["$"].take()).to_string().into()
        }
        other => map_children(other, close),
    }
}

fn map_children(value: Value, change: fn(Value) -> Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(change).collect(),
        Value::Object(members) => (members.into_iter().map(|it| (it.0, change(it.1)))).collect(),
        leaf => leaf,
    }
}

fn buyers_requests() -> Vec<Value> {
    let mut card = cooperative_card("l-1");
    card["capabilities"]["streaming"] = json!(true);
    let mut buyer = Wired::new().given(json!({ "token": "secret" }));
    buyer.host.requests = Some(Vec::new());
    let mut buyer = buyer.connected_to(card);

    let first = stream_of(&[json!({ "task": task("WORKING") })]);
    let asking = events(&[json!({ "task": task("INPUT_REQUIRED") })], false);
    buyer.network.events.push_back(asking);
    buyer
        .on("SendStreamingMessage", stream(&first, true))
        .on("GetTask", ok(task("WORKING")))
        .on("CancelTask", ok(task("CANCELED")))
        .on("SendMessage", response(503, "Busy"));
    let budget = json!({ "name": "q4", "limit": "500.00 USD" });
    buyer.run("set_budget", budget).unwrap();
    let terms = json!({ "budget": "q4", "key": "req-1" });
    buyer.delegate(json!("4 desks"), terms).unwrap();
    buyer.revoke();
    buyer.pass(HOUR);

    let ruling = json!({
        "id": ID, "verdict": "write_off", "by": "finance", "reason": "Gone.",
        "key": OVERSIGHT_KEY.jwk().to_string(),
    });
    let mut host = buyer.host;
    for command in [
        json!({ "buyer": { "holds": {} } }),
        json!({ "buyer": { "rule": ruling } }),
        json!({ "operator": { "list": { "query": { "all": true } } } }),
        json!({ "operator": { "verify": {} } }),
    ] {
        let sign = &mut |_: &str, action: &Value| signed(OVERSIGHT_KEY, action);
        host.run(command, sign).unwrap();
    }
    host.requests.unwrap()
}

fn suppliers_requests() -> Vec<Value> {
    let key = SUPPLIER_KEY.jwk().to_string();
    let mut host = Host::new(json!({ "ledger": { "issuer": SUPPLIER, "key": key } }));
    // Or the store would mint an id, and the seeds would differ from run to run.
    let identity = json!({ "only_row": 1, "ledger": "l-1" }).to_string();
    let at = "ledger_identity/0000000000000001/".to_owned();
    host.store.borrow_mut().insert(at, identity);
    host.requests = Some(Vec::new());

    let work = json!({ "work": { "delegator": BUYER, "id": ID } });
    let sent = envelope(json!({ "ledger": "l-1" }));
    let undo = envelope(json!({ "ledger": "l-1", "compensate": true }));
    let order = json!({ "kind": "order", "arguments": "40", "lease": LEASE, "verifiable": true });
    let message =
        |envelope| json!({ "caller": BUYER, "request": { "message": { "envelope": envelope } } });
    let world = &mut |kind: &str, action: &Value| match kind {
        "sign" => signed(SUPPLIER_KEY, action),
        _ => json!({ "handled": { "returned": { "value": "true" } } }),
    };
    for command in [
        json!({ "advertise": {} }),
        json!({ "receive": message(&sent) }),
        json!({ "admit": { "delegator": BUYER, "envelope": sent, "task_id": "t-1" } }),
        json!({ "effect": merge(work.clone(), order) }),
        json!({ "publish": merge(work, json!({ "state": "completed" })) }),
        json!({ "receive": message(&undo) }),
    ] {
        host.run(json!({ "supplier": command }), world).unwrap();
    }
    host.now = START + HOUR;
    let purge = json!({ "operator": { "purge": { "older_than": 0 } } });
    assert_eq!(host.run(purge, world).unwrap()["purged"], 1);
    host.requests.unwrap()
}

fn signed(key: Signer, action: &Value) -> Value {
    let signature = key.signature(action["input"].as_str().unwrap());
    json!({ "signed": { "signature": signature } })
}
