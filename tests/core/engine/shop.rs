//! A stock A2A supplier, and the commands that order from it.

use serde_json::{Value, json};

use crate::support::host::{Host, Outcome, no_world};
use crate::support::{merge, parse};

pub const URL: &str = "https://shop.example";

/// Its tasks are named after their delegations, and all are in one state.
pub struct Shop {
    pub state: &'static str,
    /// Each JSON-RPC method, and the task that it was about.
    pub calls: Vec<(String, String)>,
}

impl Shop {
    pub fn new(state: &'static str) -> Self {
        let calls = Vec::new();
        Self { state, calls }
    }

    pub fn answer(&mut self, kind: &str, action: &Value) -> Value {
        if kind == "credentials" {
            return json!({ "credentials": { "source": action["sources"][0] } });
        }
        let request = parse(action["body"].as_str().unwrap());
        let (method, params) = (request["method"].as_str().unwrap(), &request["params"]);
        let id = params["id"]
            .as_str()
            .or(params["message"]["messageId"].as_str());
        self.calls
            .push((method.to_owned(), id.unwrap_or_default().to_owned()));
        let task = json!({ "id": id, "status": { "state": self.state } });
        let result = if method == "SendMessage" {
            json!({ "task": task })
        } else {
            task
        };
        let body = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
        json!({ "response": { "status": 200, "headers": [], "body": body.to_string() } })
    }

    pub fn count(&self, method: &str) -> usize {
        self.calls.iter().filter(|(it, _)| it == method).count()
    }

    pub fn run(&mut self, host: &mut Host, command: Value) -> Outcome {
        host.run(json!({ "buyer": command }), &mut |kind, action| {
            self.answer(kind, action)
        })
    }

    pub fn run_due(&mut self, host: &mut Host) -> Option<u64> {
        host.run_due(&mut |kind, action| self.answer(kind, action))
    }

    /// Gives the view.
    pub fn order(&mut self, host: &mut Host, terms: Value) -> Outcome {
        let command = delegate(host, URL, terms);
        self.run(host, command).map(|reply| reply["view"].clone())
    }

    /// Takes a delegation as far as the step that would hold its money, and does not commit that.
    pub fn about_to_open(&mut self, host: &mut Host, terms: Value) -> (Value, Value) {
        let mut input = json!({ "command": { "buyer": delegate(host, URL, terms) } });
        loop {
            let step = host.decide(&input);
            if !step["writes"].is_null() {
                return (input, step);
            }
            let answer = self.answer("credentials", &step["action"]["credentials"]);
            input = json!({ "next": step["next"], "answer": answer });
        }
    }
}

pub fn delegate(host: &mut Host, url: &str, terms: Value) -> Value {
    let interface = json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
    let card = json!({ "name": "Shop", "supportedInterfaces": [interface] }).to_string();
    let connect = json!({ "connect": { "to": { "a2a": { "url": url, "card": card } } } });
    let connected = Shop::new("").run(host, connect).unwrap();
    json!({ "delegate": {
        "connection": connected["connection"],
        "message": json!({ "parts": [{ "data": { "chairs": 40 } }] }).to_string(),
        "terms": merge(json!({ "hold": "10.00 USD" }), terms),
    } })
}

pub fn ask(host: &mut Host, command: Value) -> Outcome {
    host.run(json!({ "buyer": command }), &mut no_world)
}

pub fn set_budget(host: &mut Host, limit: &str) -> Outcome {
    ask(
        host,
        json!({ "set_budget": { "name": "q4", "limit": limit } }),
    )
}

/// Changes a stored row behind the engine's back.
pub fn alter(host: &Host, key: &str, changes: Value) {
    let mut store = host.store.borrow_mut();
    let row = store.get_mut(key).unwrap();
    *row = merge(parse(row), changes).to_string();
}
