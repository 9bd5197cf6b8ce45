//! The readers that need a story around them: of a recipe's steps, of what a gateway relays, and of
//! approvals and corrections. An input's first line says where in the story the rest is given.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::host::{Host, Outcome, no_world};
use super::keys::{OVERSIGHT_KEY, encode};
use super::wire::{card, task};
use super::{MINUTE, SUPPLIER, merge, parse};

const STEPS: [&str; 10] = [
    "call", "find", "fence", "undo", "verify", "fee", "ref", "done", "refused", "price",
];
const PLANES: [&str; 3] = ["mcp", "a2a", "http"];
const HOLD: u64 = 1000;

fn buyer(steps: &[&str]) -> Host {
    let mut host = Host::buyer();
    let recipe = json!({ "steps": steps, "supplier": SUPPLIER, "lease": MINUTE });
    host.config["gate"]["recipes"] = json!({ "order": recipe });
    host.config["gate"]["has_credentials_callback"] = true.into();
    host.has_worker = true;
    host
}

/// A buyer that has paid for `earlier`, and whose `large` awaits approval.
fn established() -> Host {
    static STORE: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
        let mut host = buyer(&["call"]);
        let budget = json!({
            "name": "q4", "limit": "100.00 USD", "approval_over": "1.00 USD",
            "approval_keys": OVERSIGHT_KEY.jwks().to_string(),
        });
        let world = &mut |_: &str, _: &Value| returned(r#"{"id": "o-0"}"#);
        for command in [
            json!({ "buyer": { "set_budget": budget } }),
            perform(json!({ "id": "earlier", "key": "req-1" })),
            perform(json!({ "id": "large", "budget": "q4", "actor": "ana" })),
        ] {
            host.run(command, world).unwrap();
        }
        host.store.take()
    });
    let host = buyer(&STEPS);
    host.store.replace(STORE.clone());
    host
}

/// The row of a delegation that has cost 10.00 USD, under the business key `req-1`.
pub fn paid_row() -> Value {
    row(&established(), "earlier")
}

fn row(host: &Host, id: &str) -> Value {
    parse(&host.store.borrow()[&format!("delegations/{id}/")])
}

fn perform(terms: Value) -> Value {
    let terms = merge(json!({ "hold": "10.00 USD" }), terms);
    json!({ "buyer": { "perform": { "recipe": "order", "request": "{}", "terms": terms } } })
}

fn returned(value: &str) -> Value {
    json!({ "handled": { "returned": { "value": value } } })
}

fn lost() -> Value {
    json!({ "failed": { "cause": "other", "why": "lost" } })
}

fn split(data: &[u8]) -> Option<(String, String)> {
    let text = String::from_utf8_lossy(data);
    let (place, rest) = text.split_once('\n')?;
    Some((place.to_owned(), rest.to_owned()))
}

fn assert_sound(host: &Host) {
    let logs = host.noticed("log");
    assert!(logs.iter().all(|it| it["code"].is_null()), "{logs:?}");
}

/// One step returns the text, and the others say that the order stands. The hold is freed only if
/// that text is, exactly, the word that frees it.
pub fn feed_step(data: &[u8]) {
    let Some((step, text)) = split(data).filter(|it| STEPS.contains(&&*it.0)) else {
        return;
    };
    let host = revoke_with(established(), &step, &text);
    assert_sound(&host);
    let said = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or(Value::Null);
    let may_free = match &*step {
        "verify" => said == true,
        "find" => said == json!([]),
        other => other == "fee",
    };
    assert!(may_free || row(&host, "d")["held"] == HOLD);
}

fn revoke_with(mut host: Host, step: &str, text: &str) -> Host {
    let (earlier, mut own) = (row(&host, "earlier")["order_key"].take(), Value::Null);
    let mut world = |_: &str, call: &Value| {
        let (asked, key) = (call["step"].as_str().unwrap(), &call["key"]);
        if asked == "call" {
            own = key.clone();
        }
        let subject = || serde_json::from_str(call["subject"].as_str().unwrap());
        match asked {
            "find" if *key == earlier => returned(r#"[{"id": "o-0"}]"#),
            "find" if *key != own => returned("[]"),
            _ if asked == step => returned(text),
            "call" if ["find", "fence"].contains(&step) => lost(),
            "call" => returned(r#"{"id": "o-1"}"#),
            "find" => returned(r#"[{"id": "o-1"}]"#),
            "ref" => returned(&subject().unwrap_or(Value::Null)["id"].to_string()),
            "verify" => returned(&(step == "fee").to_string()),
            "refused" => returned("false"),
            "price" => returned(r#""10.00 USD""#),
            _ => returned("true"),
        }
    };
    let terms = json!({ "id": "d", "settle": "manual", "fee_cap": "1.00 USD" });
    host.run(perform(terms), &mut world).unwrap();
    let revoke = json!({ "buyer": { "revoke": { "id": "d" } } });
    host.run(revoke, &mut world).unwrap();
    host.run_jobs(&mut world);
    host.now += 2 * MINUTE;
    host.run_due(&mut world);
    host
}

pub fn step_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "call\n{\"id\": 7, \"status\": \"placed\"}",
        "find\n[{\"id\": \"o-1\"}, {\"id\": 2}]",
        "find\n[]",
        "fence\nnull",
        "undo\nfalse",
        "verify\ntrue",
        "fee\n\"0.30 USD\"",
        "ref\n\"o-1\"",
        "done\nfalse",
        "refused\ntrue",
        "price\n\"1,250.00 USD\"",
    ];
    seeds.map(Vec::from).into()
}

/// An upstream answers a guarded call with a 200 and the text. Whatever that says, the money stays
/// held or is spent, and the same call is not relayed again.
pub fn feed_relay(data: &[u8]) {
    let Some((plane, text)) = split(data).filter(|it| PLANES.contains(&&*it.0)) else {
        return;
    };
    let (host, relays) = call_twice(buyer(&["find", "undo", "verify"]), &plane, &text);
    assert_sound(&host);
    assert_eq!((relays, &row(&host, "d")["released"]), (1, &json!(0)));
}

fn call_twice(mut host: Host, plane: &str, text: &str) -> (Host, usize) {
    let (plane, request) = match plane {
        "mcp" => (
            json!({ "mcp": { "endpoint": SUPPLIER, "revision": "2026-07-28", "may_make_task": true } }),
            json!({ "name": "order", "arguments": { "chairs": 40 } }),
        ),
        "a2a" => {
            let to = json!({ "a2a": { "url": SUPPLIER, "card": card(json!({})).to_string() } });
            let connect = json!({ "buyer": { "connect": { "to": to } } });
            let connection = &host.run(connect, &mut no_world).unwrap()["connection"];
            (
                json!({ "a2a": { "connection": connection, "waits_for_task": false } }),
                json!({ "parts": [{ "text": "40 chairs" }] }),
            )
        }
        _ => (
            json!({ "http": { "refusals": [409] } }),
            json!({ "chairs": 40 }),
        ),
    };
    let route = json!({ "caller": "ada", "upstream": "shop" });
    let call = |id: &str| {
        json!({ "call": {
            "route": route, "plane": plane, "recipe": "order", "request": request.to_string(),
            "is_round": false, "repeat_within": 10 * MINUTE, "undo_uncollected": false,
            "terms": { "id": id, "hold": "10.00 USD" },
        } })
    };
    let mut relays = 0;
    let mut world = |kind: &str, action: &Value| match kind {
        "relay" => {
            relays += 1;
            json!({ "response": { "status": 200, "headers": [], "body": text } })
        }
        "credentials" => json!({ "credentials": { "source": action["sources"][0] } }),
        _ => lost(),
    };
    for command in [
        call("d"),
        json!({ "task": { "route": route, "task": "t-1", "act": { "heard": text } } }),
        json!({ "collect": { "route": route, "answer": text } }),
        call("again"),
    ] {
        host.run(json!({ "guard": command }), &mut world).unwrap();
    }
    (host, relays)
}

pub fn relay_seeds() -> Vec<Vec<u8>> {
    let order = json!({ "id": "o-1", "status": "placed" });
    let results = [
        ("mcp", json!({ "content": [], "structuredContent": order })),
        (
            "mcp",
            json!({ "content": [{ "type": "text", "text": "No." }], "isError": true }),
        ),
        (
            "mcp",
            json!({ "resultType": "input_required", "requestState": "s" }),
        ),
        ("mcp", json!({ "taskId": "t-1", "status": "working" })),
        ("a2a", json!({ "task": task("WORKING") })),
        (
            "a2a",
            json!({ "message": { "messageId": "m", "parts": [{ "data": order }] } }),
        ),
    ];
    let rpc = |result| json!({ "jsonrpc": "2.0", "id": 1, "result": result });
    let seeds = results.map(|(plane, result)| format!("{plane}\n{}", rpc(result)));
    let seeds = seeds.into_iter().chain([format!("http\n{order}")]);
    seeds.map(Vec::from).collect()
}

/// A header and claims, which the right key then signs. They count only for the delegation and the
/// amount that they name.
pub fn feed_signed(data: &[u8]) {
    let Some((header, claims)) = split(data) else {
        return;
    };
    let jws = OVERSIGHT_KEY.seal(&format!("{}.{}", encode(&header), encode(&claims)));
    // A member that is not read may hold a number that no `Value` can.
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(&claims).unwrap_or_default();
    let read = |(name, it): (String, &RawValue)| Some((name, serde_json::from_str(it.get()).ok()?));
    let claims = Value::Object(members.into_iter().filter_map(read).collect());
    let mut host = established();
    for id in ["earlier", "large"] {
        let before = row(&host, id);
        let present = json!({ "buyer": { "present": { "id": id, "jws": jws } } });
        let outcome = host.run(present, &mut no_world);
        let after = row(&host, id);
        holdback::gate::inspect(after["state"].as_str().unwrap(), 0).unwrap();
        if before["charged"] != after["charged"] {
            let total = HOLD.cast_signed() + after["charged"].as_i64().unwrap();
            assert!(claims["sub"] == id && claims["total"] == total);
        }
        if outcome.is_ok() && claims["verdict"] == "approve" && id == "large" {
            assert!(claims["sub"] == id && claims["amount"] == HOLD && claims["iss"] != "ana");
        }
    }
}

pub fn signed_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for command in signings() {
        let sign = &mut |_: &str, action: &Value| {
            let parts =
                [0, 1].map(|it| super::keys::segment(action["input"].as_str().unwrap(), it));
            seeds.push(format!("{}\n{}", parts[0], parts[1]).into());
            lost()
        };
        assert!(established().run(command, sign).is_err());
    }
    seeds
}

fn signings() -> [Value; 3] {
    let usual =
        json!({ "by": "kim", "reason": "Checked.", "key": OVERSIGHT_KEY.jwk().to_string() });
    [
        ("approve", json!({ "id": "large" })),
        ("deny", json!({ "id": "large" })),
        ("correct", json!({ "id": "earlier", "total": "12.50 USD" })),
    ]
    .map(|(name, content)| json!({ "buyer": { name: merge(usual.clone(), content) } }))
}

/// Every request to the engine in those stories, for its own reader to start from.
pub fn requests() -> Vec<Value> {
    let recorded = |mut host: Host| {
        host.requests = Some(Vec::new());
        host
    };
    let mut people = recorded(established());
    let raise = json!({ "buyer": { "raise": { "id": "large", "hold": "20.00 USD" } } });
    let take_back = json!({ "buyer": { "take_back": { "id": "earlier", "reason": "Broken." } } });
    for command in [raise].into_iter().chain(signings()).chain([take_back]) {
        let _: Outcome = people.run(command, &mut |_, action| {
            let signature = OVERSIGHT_KEY.signature(action["input"].as_str().unwrap());
            json!({ "signed": { "signature": signature } })
        });
    }
    let order = r#"{"result": {"content": [], "structuredContent": {"id": "o-1"}}}"#;
    let hosts = [
        people,
        revoke_with(recorded(established()), "fence", "null"),
        call_twice(recorded(buyer(&["find", "undo", "verify"])), "mcp", order).0,
    ];
    // Most of a step's calls only ask for rows, and its last has them all.
    let mut requests = Vec::from_iter(hosts.into_iter().flat_map(|it| it.requests.unwrap()));
    requests.retain(|it| parse(&holdback::run_engine(it.to_string()))["reads"].is_null());
    requests
}
