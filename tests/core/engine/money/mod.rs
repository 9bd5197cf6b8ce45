//! What happens to one delegation's money besides its hold and its close.

mod approvals;
mod corrections;
mod kills;
mod people;
mod prices;
mod raises;
mod returns;

use serde_json::{Value, json};

use super::recipes::provider::returned;
use crate::support::host::{Host, Outcome};
use crate::support::keys::{OVERSIGHT_KEY, SUPPLIER_KEY, Signer, receipt};
use crate::support::{SUPPLIER, URI, a2a, merge, parse};

const CFO: Signer = Signer::Ed25519("cfo", 11);
const HEAD: Signer = Signer::Es256("head", 12);

/// A cooperative A2A agent with one task, and the buyer's signer and reader.
struct World {
    state: &'static str,
    /// The data of the task's artifact.
    order: Value,
    /// What goes over the claims of its receipt. With none, it answers "pending".
    receipt: Option<Value>,
    has_credentials: bool,
    signer: Signer,
    /// Each message that it was sent: `work`, `answer` or `compensate`.
    heard: Vec<&'static str>,
}

impl World {
    fn perform(&mut self, kind: &str, action: &Value) -> Value {
        let text = |name: &str| action[name].as_str().unwrap();
        match kind {
            "credentials" if !self.has_credentials => json!({ "credentials": null }),
            "credentials" => json!({ "credentials": { "source": action["sources"][0] } }),
            "sign" => json!({ "signed": { "signature": self.signer.signature(text("input")) } }),
            "recipe" => returned(parse(text("subject"))[text("step")].clone()),
            _ => {
                let call = parse(text("body"));
                let body = json!({ "jsonrpc": "2.0", "id": call["id"], "result": self.serve(&call["params"]["message"]) });
                json!({ "response": { "status": 200, "headers": [], "body": body.to_string() } })
            }
        }
    }

    fn serve(&mut self, message: &Value) -> Value {
        let artifacts = json!([{ "artifactId": "a", "parts": [{ "data": self.order }] }]);
        let task = merge(a2a::task(self.state), json!({ "artifacts": artifacts }));
        if message.is_null() {
            return task;
        }
        if message["metadata"][URI]["compensate"] == true {
            self.heard.push("compensate");
            let signed = self
                .receipt
                .clone()
                .map(|it| json!({ "receipt": receipt(it) }));
            return a2a::message(signed.unwrap_or(json!({ "pending": true })));
        }
        self.heard.push(if message["taskId"].is_null() {
            "work"
        } else {
            "answer"
        });
        json!({ "task": task })
    }
}

/// A buyer with 100.00 USD in the budget `q4`, and its delegation `d-1`.
struct Desk {
    host: Host,
    world: World,
    connection: Value,
}

impl Desk {
    fn new(state: &'static str) -> Self {
        let params = json!({ "issuer": SUPPLIER, "keys": SUPPLIER_KEY.jwks(), "ledger": "l-1" });
        Self::with_extensions(state, json!([{ "uri": URI, "params": params }]))
    }

    fn with_extensions(state: &'static str, extensions: Value) -> Self {
        let card = json!({
            "name": "Shop", "capabilities": { "extensions": extensions },
            "supportedInterfaces": [{ "url": SUPPLIER, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
        });
        let world = World {
            state,
            order: json!({}),
            receipt: Some(json!({})),
            has_credentials: true,
            signer: OVERSIGHT_KEY,
            heard: Vec::new(),
        };
        let mut desk = Self {
            host: Host::buyer(),
            world,
            connection: Value::Null,
        };
        let to = json!({ "a2a": { "url": SUPPLIER, "card": card.to_string() } });
        let connected = desk.run(json!({ "connect": { "to": to } })).unwrap();
        desk.connection = connected["connection"].clone();
        desk.set_budget(json!({}));
        desk
    }

    /// With the work ordered.
    fn ordered(state: &'static str, terms: Value) -> Self {
        let mut desk = Self::new(state);
        desk.order(terms).unwrap();
        desk
    }

    fn paid() -> Self {
        Self::ordered("COMPLETED", json!({}))
    }

    fn set_budget(&mut self, changes: Value) {
        let budget = merge(json!({ "name": "q4", "limit": "100.00 USD" }), changes);
        self.run(json!({ "set_budget": budget })).unwrap();
    }

    fn order(&mut self, terms: Value) -> Outcome {
        let usual = json!({ "id": "d-1", "hold": "10.00 USD", "budget": "q4" });
        let message = json!({ "parts": [{ "text": "40 chairs" }] }).to_string();
        let work = json!({ "connection": self.connection, "message": message, "terms": merge(usual, terms) });
        self.run(json!({ "delegate": work }))
    }

    fn run(&mut self, command: Value) -> Outcome {
        (self.host).run(json!({ "buyer": command }), &mut |kind, action| {
            self.world.perform(kind, action)
        })
    }

    /// A command about `d-1`.
    fn ask(&mut self, name: &str, content: Value) -> Outcome {
        self.run(json!({ name: merge(json!({ "id": "d-1" }), content) }))
    }

    fn sign(&mut self, signer: Signer, name: &str, content: Value) -> Outcome {
        self.world.signer = signer;
        let usual = json!({ "by": "kim", "reason": "Checked.", "key": signer.jwk().to_string() });
        self.ask(name, merge(usual, content))
    }

    /// The input that would finish a signed command, for doing something else first.
    fn begin_signing(&mut self, signer: Signer, name: &str, content: Value) -> (Value, String) {
        let usual = json!({ "id": "d-1", "by": "kim", "reason": "Checked.", "key": signer.jwk().to_string() });
        let step =
            (self.host).step(&json!({ "command": { "buyer": { name: merge(usual, content) } } }));
        let input = step["action"]["sign"]["input"].as_str().expect("it signs");
        let answer = json!({ "signed": { "signature": signer.signature(input) } });
        (
            json!({ "next": step["next"], "answer": answer }),
            signer.seal(input),
        )
    }

    fn rule(&mut self, verdict: &str, amount: Option<&str>) -> Outcome {
        self.sign(
            OVERSIGHT_KEY,
            "rule",
            json!({ "verdict": verdict, "amount": amount }),
        )
    }

    fn correct(&mut self, total: &str) -> Outcome {
        self.sign(OVERSIGHT_KEY, "correct", json!({ "total": total }))
    }

    fn take_back(&mut self) -> Outcome {
        self.ask("take_back", json!({ "reason": "Wrong colour." }))
    }

    /// Lets the worker run for so long.
    fn wait(&mut self, duration: u64) -> &mut Self {
        let end = self.host.now + duration;
        while let Some(at) = (self
            .host
            .run_due(&mut |kind, action| self.world.perform(kind, action)))
        .filter(|at| *at <= end)
        {
            self.host.now = self.host.now.max(at);
        }
        self.host.now = end;
        self
    }

    /// Lets time pass with no worker, and then has one look.
    fn skip(&mut self, duration: u64) -> &mut Self {
        self.host.now += duration;
        self.wait(0)
    }

    /// The view, with its detail's members among its own.
    fn view(&mut self) -> Value {
        let view = self.ask("get", json!({})).unwrap()["view"].clone();
        merge(parse(view["detail"].as_str().unwrap()), view)
    }

    fn explain(&mut self) -> Value {
        self.ask("explain", json!({})).unwrap()
    }

    fn row(&self) -> Value {
        self.host.rows("delegations").remove(0)
    }

    /// One column of each of the delegation's entries.
    fn entries(&self, column: &str) -> Vec<Value> {
        let entries = self.host.rows("journal").into_iter();
        entries
            .filter(|it| it["delegation"] == "d-1")
            .map(|it| it[column].clone())
            .collect()
    }

    /// What `q4` has held, spent and written off, having checked that against the journal.
    fn money(&mut self) -> [i64; 3] {
        let budget = self.run(json!({ "budget": { "name": "q4" } })).unwrap();
        let numbers = self.entries("number");
        assert_eq!(numbers, Vec::from_iter(1..=numbers.len()));
        ["held", "spent", "written_off"].map(|total| {
            let sum = self
                .entries(total)
                .iter()
                .map(|it| it.as_i64().unwrap())
                .sum();
            assert_eq!(budget[total], sum);
            sum
        })
    }
}
