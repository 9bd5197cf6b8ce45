//! A buyer's host with a scripted supplier in place of the network.

use std::collections::{BTreeMap, VecDeque};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::host::{Host, Outcome};
use super::keys::SUPPLIER_KEY;
use super::{SUPPLIER, URI, merge, parse};

pub const AGENT: &str = "https://shop.example";
pub const ENDPOINT: &str = "https://shop.example/rpc";
pub const CARD_URL: &str = "https://shop.example/.well-known/agent-card.json";
pub const ID: &str = "d-1";

/// An HTTP request, or a call on a vendor's client.
#[derive(Clone, Debug)]
pub struct Request {
    /// A JSON-RPC or vendor's method, else as in `GET https://..`.
    pub name: String,
    pub params: Value,
    pub action: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let headers = self.action["headers"].as_array().unwrap();
        let mut named = headers.iter().filter(|it| it[0] == name);
        let value = named.next().map(|it| it[1].as_str().unwrap());
        assert!(named.next().is_none(), "{name} is given twice");
        value
    }

    pub fn token(&self) -> Option<&str> {
        self.header("Authorization")?.strip_prefix("Bearer ")
    }

    pub fn body(&self) -> Value {
        parse(self.action["body"].as_str().unwrap())
    }
}

type Script = Box<dyn FnMut(&Request) -> Option<Value>>;

#[derive(Default)]
pub struct Network {
    /// The latest that has an answer gives it. If none has, the answer is a 404.
    scripts: Vec<Script>,
    pub requests: Vec<Request>,
    /// By source.
    pub credentials: BTreeMap<&'static str, Value>,
    /// The answers to `receive`, after which the stream is silent.
    pub events: VecDeque<Value>,
}

impl Network {
    pub fn answer(&mut self, kind: &str, action: &Value) -> Value {
        let text = |name: &str| action[name].as_str().unwrap_or_default();
        let (name, params) = match kind {
            "credentials" => return self.find_credentials(action),
            "receive" => return self.events.pop_front().unwrap_or(failed("timed_out")),
            "hmac" => {
                let mac = URL_SAFE_NO_PAD.encode(Sha256::digest(text("input")));
                return json!({ "signed": { "signature": mac } });
            }
            "call" => (text("method").to_owned(), parse(text("params"))),
            _ => {
                let body: Value = serde_json::from_str(text("body")).unwrap_or_default();
                match body["method"].as_str() {
                    Some(method) => (method.to_owned(), body["params"].clone()),
                    None => (format!("{} {}", text("method"), text("url")), body),
                }
            }
        };
        let action = action.clone();
        let request = Request {
            name,
            params,
            action,
        };
        let answer = self.scripts.iter_mut().rev().find_map(|it| it(&request));
        self.requests.push(request);
        answer.unwrap_or(response(404, "Not Found"))
    }

    fn find_credentials(&self, wanted: &Value) -> Value {
        let names = |list: &str| {
            wanted[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it.as_str().unwrap())
        };
        let found = names("sources").find_map(|source| {
            let held = self.credentials.get(source)?;
            let secrets = names("secrets").filter_map(|name| Some((name.to_owned(), json!({ "text": held.get(name)? }))));
            let count = if wanted["first_only"] == true { 1 } else { 4 };
            let secrets = Value::Object(secrets.take(count).collect());
            let headers = held.get("headers").cloned().unwrap_or(json!([]));
            Some(json!({ "source": source, "secrets": secrets, "client": held["client"], "headers": headers }))
        });
        json!({ "credentials": found })
    }
}

pub struct Wired {
    pub host: Host,
    pub network: Network,
    pub connection: Value,
}

impl Wired {
    /// `gate` goes over the buyer's configuration.
    pub fn with(gate: Value) -> Self {
        let mut host = Host::buyer();
        host.config["gate"] = merge(host.config["gate"].take(), gate);
        host.clients = vec!["temporal", "step-functions"];
        let mut network = Network::default();
        network.credentials.insert("given", json!({}));
        Self {
            host,
            network,
            connection: Value::Null,
        }
    }

    pub fn new() -> Self {
        Self::with(json!({}))
    }

    /// Connected to an agent that has this card.
    pub fn agent(card: Value) -> Self {
        Self::new().connected_to(card)
    }

    pub fn connected_to(mut self, card: Value) -> Self {
        self.on(&format!("GET {CARD_URL}"), response(200, card));
        self.connect(json!({ "to": { "a2a": { "url": AGENT } } }))
            .unwrap();
        self.names();
        self
    }

    pub fn given(mut self, credentials: Value) -> Self {
        self.network.credentials.insert("given", credentials);
        self
    }

    pub fn script(&mut self, script: impl FnMut(&Request) -> Option<Value> + 'static) -> &mut Self {
        self.network.scripts.push(Box::new(script));
        self
    }

    pub fn on(&mut self, name: &str, answer: Value) -> &mut Self {
        let name = name.to_owned();
        self.script(move |request| (request.name == name).then(|| answer.clone()))
    }

    pub fn once(&mut self, name: &str, answer: Value) -> &mut Self {
        let (name, mut answer) = (name.to_owned(), Some(answer));
        self.script(move |request| answer.take_if(|_| request.name == name))
    }

    pub fn run(&mut self, command: &str, arguments: Value) -> Outcome {
        let command = json!({ "buyer": { command: arguments } });
        self.host
            .run(command, &mut |kind, it| self.network.answer(kind, it))
    }

    pub fn connect(&mut self, connect: Value) -> Outcome {
        let reply = self.run("connect", connect)?;
        self.connection = reply["connection"].clone();
        self.keep_given_as("connection");
        Ok(reply)
    }

    /// Gives the view.
    pub fn delegate(&mut self, message: Value, terms: Value) -> Outcome {
        let terms = merge(json!({ "hold": "100.00 USD", "id": ID }), terms);
        let work = json!({ "connection": self.connection, "message": message.to_string(), "terms": terms });
        self.keep_given_as("sender");
        self.run("delegate", work).map(|mut it| it["view"].take())
    }

    pub fn order(&mut self) -> Value {
        self.delegate(json!("4 desks"), json!({})).unwrap()
    }

    pub fn revoke(&mut self) {
        self.run("revoke", json!({ "id": ID })).unwrap();
        self.pass(0);
    }

    /// Lets time pass, and the worker do what is then due. Gives the view.
    pub fn pass(&mut self, millis: u64) -> Value {
        self.host.now += millis;
        self.host
            .run_due(&mut |kind, it| self.network.answer(kind, it));
        self.run("get", json!({ "id": ID })).unwrap()["view"].take()
    }

    pub fn result(&mut self) -> Value {
        let reply = self
            .run("result", json!({ "id": ID, "timeout": 60_000 }))
            .unwrap();
        reply["result"].as_str().map_or(Value::Null, parse)
    }

    /// The requests since the last look.
    pub fn requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.network.requests)
    }

    pub fn names(&mut self) -> Vec<String> {
        self.requests().into_iter().map(|it| it.name).collect()
    }

    /// Another process on the same store, which has connected to nothing.
    pub fn restart(&mut self) {
        self.host = self.host.beside();
        self.network
            .credentials
            .retain(|source, _| matches!(*source, "given" | "callback"));
    }

    fn keep_given_as(&mut self, source: &'static str) {
        let given = self.network.credentials["given"].clone();
        self.network.credentials.insert(source, given);
    }
}

pub fn card(changes: Value) -> Value {
    let interface =
        json!({ "url": ENDPOINT, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
    merge(
        json!({ "name": "Shop", "supportedInterfaces": [interface] }),
        changes,
    )
}

pub fn extension(ledger: &str) -> Value {
    json!({ "issuer": SUPPLIER, "ledger": ledger, "keys": SUPPLIER_KEY.jwks() })
}

pub fn cooperative_card(ledger: &str) -> Value {
    card(json!({ "capabilities": { "extensions": [{ "uri": URI, "params": extension(ledger) }] } }))
}

pub fn task(state: &str) -> Value {
    json!({ "id": "t-1", "contextId": "c-1", "status": { "state": format!("TASK_STATE_{state}") } })
}

/// A string is the body itself.
pub fn response(status: u16, body: impl Into<Value>) -> Value {
    let body = body.into();
    let body = body.as_str().map_or_else(|| body.to_string(), String::from);
    json!({ "response": { "status": status, "headers": [], "body": body } })
}

pub fn with_header(mut answer: Value, name: &str, value: &str) -> Value {
    let headers = answer["response"]["headers"].as_array_mut().unwrap();
    headers.push(json!([name, value]));
    answer
}

pub fn framed(result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "result": result })
}

pub fn ok(result: Value) -> Value {
    response(200, framed(result))
}

pub fn rpc_error(status: u16, code: i64, message: &str) -> Value {
    response(
        status,
        json!({ "jsonrpc": "2.0", "id": 1, "error": { "code": code, "message": message } }),
    )
}

pub fn failed(cause: &str) -> Value {
    json!({ "failed": { "cause": cause, "why": "Oops" } })
}

/// The text of a stream whose events have these results.
pub fn stream_of(results: &[Value]) -> String {
    let event = |it: &Value| format!("data: {}\n\n", framed(it.clone()));
    results.iter().map(event).collect()
}

/// A response that begins a stream.
pub fn stream(body: &str, open: bool) -> Value {
    json!({ "response": { "status": 200, "headers": [], "body": body, "open": open } })
}

pub fn events(results: &[Value], open: bool) -> Value {
    json!({ "events": { "body": stream_of(results), "open": open } })
}

/// As in "completed closed completed": the task, the obligation, and any reason.
pub fn standing(view: &Value) -> String {
    let words = ["task", "obligation", "reason"].map(|it| view[it].as_str());
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().is_some_and(|it| it.contains(words)), "{text}");
}
