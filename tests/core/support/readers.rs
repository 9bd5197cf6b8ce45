//! Feeds any text to each reader of outside input. The property tests and the fuzzer share this.
//!
//! A reader may refuse the text. It must not panic, must leave a state that can be read again, and
//! must not release money on a peer's bare word.

use std::fs;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use holdback::error::Result;
use holdback::wit::admission::Grant;
use holdback::wit::gate::{Outcome, Step};
use holdback::{admission, evidence, gate, ledger, money, timeline};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::gate::Buyer;
use super::keys::{NEXT_KEY, OVERSIGHT_KEY, SUPPLIER_KEY, encode, receipt, receipt_claims};
use super::ledger::{LEASE, Supplier, compensate, envelope, intent, message};
use super::{HOUR, START, SUPPLIER, parse, recipe_readers, statement_reader};

pub struct Reader {
    pub name: &'static str,
    pub feed: fn(&[u8]),
    /// Good input, for a search to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! protocol_reader {
    ($name:literal, $($protocol:literal),+) => {
        Reader {
            name: $name,
            feed: |data| {
                static STATES: LazyLock<Vec<String>> = LazyLock::new(|| [$(states($protocol)),+].concat());
                feed_message(&STATES, data);
            },
            seeds: || [$(bodies($protocol)),+].concat(),
        }
    };
}

pub const READERS: [Reader; 15] = [
    Reader {
        name: "blob",
        feed: feed_blob,
        seeds: blobs,
    },
    Reader {
        name: "card",
        feed: feed_card,
        seeds: || admission_cases("card"),
    },
    Reader {
        name: "token",
        feed: feed_token,
        seeds: || [admission_cases("jwt"), admission_cases("token")].concat(),
    },
    Reader {
        name: "jws",
        feed: feed_jws,
        seeds: evidence_seeds,
    },
    protocol_reader!("a2a", "a2a", "a2a-0.3"),
    protocol_reader!("mcp", "mcp", "mcp-2025-11-25"),
    protocol_reader!("temporal", "temporal"),
    protocol_reader!("step-functions", "step-functions"),
    Reader {
        name: "oauth",
        feed: feed_oauth,
        seeds: oauth_seeds,
    },
    Reader {
        name: "host",
        feed: feed_host_input,
        seeds: host_seeds,
    },
    Reader {
        name: "engine",
        feed: super::engine_reader::feed,
        seeds: super::engine_reader::seeds,
    },
    Reader {
        name: "step",
        feed: recipe_readers::feed_step,
        seeds: recipe_readers::step_seeds,
    },
    Reader {
        name: "relay",
        feed: recipe_readers::feed_relay,
        seeds: recipe_readers::relay_seeds,
    },
    Reader {
        name: "approval",
        feed: recipe_readers::feed_signed,
        seeds: recipe_readers::signed_seeds,
    },
    Reader {
        name: "statement",
        feed: statement_reader::feed,
        seeds: statement_reader::seeds,
    },
];

/// Wraps a kind, a format and a body in a good checksum.
pub fn seal_blob(bytes: &[u8]) -> String {
    encode([bytes, &Sha256::digest(bytes)[..8]].concat())
}

pub fn unseal_blob(blob: &str) -> Vec<u8> {
    let mut bytes = URL_SAFE_NO_PAD.decode(blob).unwrap();
    bytes.truncate(bytes.len() - 8);
    bytes
}

fn feed_blob(data: &[u8]) {
    let (state, now) = (&seal_blob(data), START + HOUR);
    for event in [gate::advance, gate::submit, gate::answer, gate::retry] {
        check_readable(event(state, now));
    }
    check_readable(gate::revoke(state, "", now));
    check_readable(gate::accept(state, None, now));
    for ticket in ["send", "poll", "cancel", "revoke_token"] {
        check_readable(gate::reply(state, &outcome(ticket, 200, "{}"), now));
        let throttled = &outcome(ticket, 429, "");
        check_readable(gate::report(state, throttled, r#"{"retry_after": 1}"#, now));
    }
    let _ = (
        gate::explain(state, now),
        timeline::row(state),
        holdback::verify_trail(state, ""),
    );

    static KEY: LazyLock<String> = LazyLock::new(|| NEXT_KEY.jwk().to_string());
    let home = &Supplier::empty().home;
    let steps = [
        ledger::advance(state, home, SUPPLIER, &KEY, now),
        ledger::begin(state, home, &intent("order", json!({})), now),
        ledger::complete(state, home, now),
        ledger::fence(Some(state), home, &compensate(), now),
    ];
    for step in steps.into_iter().flatten() {
        ledger::effects(&step.state, now).unwrap();
    }
}

fn blobs() -> Vec<Vec<u8>> {
    let mut closed = Buyer::canceled(json!({ "key": "req-1", "deadline": START + HOUR }));
    closed.present(&receipt(json!({}))).unwrap();
    let mut undoing = Supplier::ordered(json!({ "verifiable": true }));
    undoing
        .begin("ship", json!({ "idempotent": true }))
        .unwrap();
    let in_doubt = undoing.last().state.clone();
    undoing.revoke().wait(LEASE).due();
    let mut drafted = Supplier::started();
    drafted.revoke().due();

    let others = [
        closed.step.state,
        revoking(),
        in_doubt,
        undoing.last().state.clone(),
        drafted.last().state.clone(),
    ];
    let all = [states("a2a"), states("temporal"), others.to_vec()].concat();
    all.iter().map(|blob| unseal_blob(blob)).collect()
}

fn feed_card(data: &[u8]) {
    let Ok(agent) = admission::prepare(&String::from_utf8_lossy(data)) else {
        return;
    };
    parse(&agent.detail);
    agent.terms.as_deref().map(parse);
    let grant = Grant::Scopes("a2a.tasks:write".into());
    for options in ["", r#"{"skill": "work", "holds": ["key"]}"#] {
        judge(&agent.prepared, &grant, options);
    }
}

fn feed_token(data: &[u8]) {
    static PREPARED: LazyLock<String> = LazyLock::new(|| {
        let card = json!({ "security": [{ "oauth": ["a2a.tasks:write", "api://orders/read"] }] });
        admission::prepare(&card.to_string()).unwrap().prepared
    });
    let text = String::from_utf8_lossy(data).into_owned();
    let jwt = format!("e30.{}.c2ln", encode(data));
    for grant in [
        Grant::Token(jwt),
        Grant::Token(text.clone()),
        Grant::Scopes(text),
    ] {
        judge(&PREPARED, &grant, "");
    }
}

fn judge(prepared: &str, grant: &Grant, options: &str) {
    match admission::check(prepared, grant, options, START) {
        Ok(decision) => {
            parse(&decision.detail);
            assert!(decision.verdict != "covered" || decision.missing.is_empty());
        }
        Err(error) => assert_ne!(error.code(), "corrupt_state"),
    }
    let _ = admission::attenuate(prepared, grant, options, START);
    let _ = admission::may_interrupt(prepared, grant, options, START);
}

fn admission_cases(member: &str) -> Vec<Vec<u8>> {
    let cases = parse(include_str!("../../../host-test/admission-cases.json"));
    let found = cases
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|case| case.get(member));
    found.map(|value| value.to_string().into()).collect()
}

/// As a JWS, as keys, and as a header and claims that a pinned key then signs.
fn feed_jws(data: &[u8]) {
    static STATE: LazyLock<String> =
        LazyLock::new(|| Buyer::canceled(json!({ "cooperative": false })).step.state);
    let text = String::from_utf8_lossy(data);
    let _ = evidence::public_keys(&text);
    check_readable(gate::present(&STATE, &text, START));
    if let Some((header, claims)) = text.split_once('\n') {
        let signer = if header.contains("ruling") {
            OVERSIGHT_KEY
        } else {
            SUPPLIER_KEY
        };
        let jws = signer.seal(&format!("{}.{}", encode(header), encode(claims)));
        check_readable(gate::present(&STATE, &jws, START));
    }
}

fn evidence_seeds() -> Vec<Vec<u8>> {
    let header = |kind: &str, kid: &str| json!({ "alg": "EdDSA", "kid": kid, "typ": format!("holdback-{kind}+jwt") });
    let ruling = receipt_claims(json!({ "verdict": "keep", "amount": 1, "reason": "Seen." }));
    let seeds = [
        receipt(json!({})),
        json!({ "keys": [SUPPLIER_KEY.jwk(), NEXT_KEY.jwk()] }).to_string(),
        format!(
            "{}\n{}",
            header("receipt", "supplier-1"),
            receipt_claims(json!({ "fee": 0, "quiet_at": 1 }))
        ),
        format!("{}\n{ruling}", header("ruling", "oversight-1")),
    ];
    seeds.map(Vec::from).into()
}

/// In doubt, working, and working with an undo owed. No seed's receipt is signed for them.
fn states(protocol: &str) -> Vec<String> {
    let mut buyer =
        Buyer::in_doubt(json!({ "protocol": protocol, "id": "d-7f3a", "binding": null }));
    let in_doubt = buyer.step.state.clone();
    let start = scenario_steps(protocol)
        .into_iter()
        .find(|step| step["expect"]["task"] == "working");
    buyer.reply("send", 200, start.unwrap()["body"].clone());
    let working = buyer.step.state.clone();
    buyer.revoke().unwrap();
    vec![in_doubt, working, buyer.step.state]
}

fn feed_message(states: &[String], data: &[u8]) {
    let body = &String::from_utf8_lossy(data);
    for state in states {
        // Whatever a peer says is taken, and no 2xx frees money.
        let sent = gate::report(state, &outcome("send", 200, body), "", START).unwrap();
        assert_eq!(sent.view.released, 0);

        let replies = [
            ("send", 200),
            ("send", 400),
            ("find", 200),
            ("poll", 200),
            ("poll", 404),
            ("cancel", 200),
            ("compensate", 200),
        ]
        .map(|(ticket, status)| gate::reply(state, &outcome(ticket, status, body), START));
        for step in replies
            .into_iter()
            .chain([gate::observe(state, body, START)])
            .flatten()
        {
            assert_eq!(step.view.released, 0);
            step.result.as_deref().map(|result| {
                serde_json::from_str::<&serde_json::value::RawValue>(result).unwrap()
            });
            gate::advance(&step.state, START).unwrap();
        }
    }
}

fn scenario_steps(protocol: &str) -> Vec<Value> {
    let folder =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/host-test/scenarios")).or_else(|_| {
            fs::read_dir(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/../../host-test/scenarios"
            ))
        });
    let mut paths: Vec<_> = folder.unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let scenarios = paths
        .iter()
        .filter(|path| path.extension().is_some_and(|it| it == "json"));
    scenarios
        .map(|path| parse(&fs::read_to_string(path).unwrap()))
        .filter(|scenario| scenario["terms"]["protocol"] == protocol)
        .flat_map(|scenario| scenario["steps"].as_array().unwrap().clone())
        .collect()
}

fn bodies(protocol: &str) -> Vec<Vec<u8>> {
    let steps = scenario_steps(protocol);
    let mut bodies: Vec<Vec<u8>> = steps
        .iter()
        .filter_map(|step| Some(step.get("body")?.to_string().into()))
        .collect();
    bodies.sort();
    bodies.dedup();
    bodies
}

fn revoking() -> String {
    let surfaces =
        json!([{ "name": "api", "introspection_endpoint": "https://issuer.example/introspect" }]);
    let authority = json!({ "revocation_endpoint": "https://issuer.example/revoke", "second_credential": true, "surfaces": surfaces });
    Buyer::canceled(json!({ "authority": authority }))
        .step
        .state
}

/// As a body and as a challenge.
fn feed_oauth(data: &[u8]) {
    static STATE: LazyLock<String> = LazyLock::new(revoking);
    let text = String::from_utf8_lossy(data);
    for (ticket, status) in [("revoke_token", 400), ("probe:api", 200), ("poll", 403)] {
        let outcome = Outcome {
            challenge: Some(text.to_string()),
            ..outcome(ticket, status, &text)
        };
        check_readable(gate::reply(&STATE, &outcome, START));
    }
}

fn oauth_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        r#"{"active": false}"#,
        r#"{"error": "unsupported_token_type"}"#,
        r#"Basic realm="a\"b", Bearer error="insufficient_scope", scope="read write""#,
    ];
    seeds.map(Vec::from).into()
}

/// What a host passes on or composes: an envelope, an amount, timeline rows and a JSON request.
fn feed_host_input(data: &[u8]) {
    let text = &String::from_utf8_lossy(data);
    let _ = ledger::admit(
        None,
        &Supplier::empty().home,
        &message(Some(text.to_string()), Some("t-1")),
        START,
    );
    if let Ok(amount) = money::parse(text) {
        assert_eq!(money::parse(&money::format(&amount).unwrap()), Ok(amount));
    }
    if let Ok(figures) = timeline::metrics(text, "") {
        parse(&figures);
    }
    parse(&holdback::call(text));
}

fn host_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        envelope(json!({})),
        "1,250.00 USD".into(),
        timeline::row(&revoking()).unwrap(),
        json!(["gate.open", { "terms": super::gate::terms(json!({ "key": "req-1" })), "now": START }]).to_string(),
    ];
    seeds.map(Vec::from).into()
}

fn outcome(ticket: &str, status: u16, body: &str) -> Outcome {
    Outcome {
        ticket: ticket.into(),
        status: Some(status),
        body: body.into(),
        challenge: None,
    }
}

fn check_readable(step: Result<Step>) {
    if let Ok(step) = step {
        gate::inspect(&step.state, START).unwrap();
    }
}
