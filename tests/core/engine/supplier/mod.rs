//! The supplier's side of the engine, over a shop whose orders the tests can see.

mod chain;
mod effects;
mod inbound;
mod publish;
mod undo;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::host::{Host, Outcome};
use crate::support::keys::{SUPPLIER_KEY, segment};
use crate::support::ledger::{LEASE, envelope};
use crate::support::{BUYER, SUPPLIER, merge, parse};

/// The user's handlers, and the system behind them.
#[derive(Default)]
struct Erp {
    /// The keys of the orders that stand.
    orders: BTreeSet<String>,
    /// Each handler that was run.
    calls: Vec<Value>,
    /// While a role or `sign` is named here, it does nothing and gives this answer.
    scripted: Vec<(&'static str, Value)>,
}

fn returned(value: Value) -> Value {
    json!({ "handled": { "returned": { "value": value.to_string() } } })
}

fn raised(why: &str) -> Value {
    json!({ "failed": { "cause": "other", "why": why } })
}

impl Erp {
    fn perform(&mut self, kind: &str, action: &Value) -> Value {
        let role = action["role"].as_str().unwrap_or(kind);
        if kind == "handler" {
            self.calls.push(action.clone());
        }
        if let Some((_, answer)) = self.scripted.iter().find(|(it, _)| *it == role) {
            return answer.clone();
        }
        let text = |name: &str| action[name].as_str().unwrap().to_owned();
        match role {
            "sign" => json!({ "signed": { "signature": SUPPLIER_KEY.signature(&text("input")) } }),
            "apply" => {
                self.orders.insert(text("key"));
                returned(json!("PO-7"))
            }
            "undo" => {
                self.orders.remove(&text("key"));
                returned(Value::Null)
            }
            "verify" => returned(json!(!self.orders.contains(&text("key")))),
            _ => panic!("the shop cannot perform {kind} {action}"),
        }
    }

    /// The arguments of each call in one role.
    fn called(&self, role: &str) -> Vec<Value> {
        let calls = self.calls.iter().filter(|call| call["role"] == role);
        calls.map(|call| inner(&call["arguments"])).collect()
    }
}

/// A member that holds JSON text.
fn inner(text: &Value) -> Value {
    parse(text.as_str().unwrap())
}

fn work() -> Value {
    json!({ "delegator": BUYER, "id": "d-1" })
}

fn order(changes: Value) -> Value {
    let standard = json!({ "work": work(), "kind": "order", "arguments": "40", "lease": LEASE });
    merge(standard, changes)
}

/// The claims of the receipt in an answer.
#[track_caller]
fn claims(answer: &Value) -> Value {
    segment(answer["receipt"].as_str().expect("a receipt"), 1)
}

struct Shop {
    host: Host,
    erp: Erp,
    /// The store's id.
    ledger: Value,
}

impl Shop {
    fn new(changes: Value) -> Self {
        let standard = json!({ "issuer": SUPPLIER, "key": SUPPLIER_KEY.jwk().to_string() });
        let mut shop = Self {
            host: Host::new(json!({ "ledger": merge(standard, changes) })),
            erp: Erp::default(),
            ledger: Value::Null,
        };
        let entry = shop.run("advertise", json!({})).unwrap();
        shop.ledger = inner(&entry["entry"])["params"]["ledger"].clone();
        shop
    }

    /// With the work `d-1` running as the task `t-1`.
    fn started() -> Self {
        let mut shop = Self::new(json!({}));
        assert_eq!(shop.admit("t-1")["decision"], "start");
        shop
    }

    fn ordered(changes: Value) -> Self {
        let mut shop = Self::started();
        shop.run("effect", order(changes)).unwrap();
        shop
    }

    fn run(&mut self, name: &str, content: Value) -> Outcome {
        let command = json!({ "supplier": { name: content } });
        (self.host).run(command, &mut |kind, action| self.erp.perform(kind, action))
    }

    /// Runs the worker at each time that it asks for, for this long.
    fn work_for(&mut self, duration: u64) {
        let end = self.host.now + duration;
        while let Some(at) = self.run_due().filter(|at| *at <= end) {
            self.host.now = self.host.now.max(at);
        }
        self.host.now = self.host.now.max(end);
    }

    fn run_due(&mut self) -> Option<u64> {
        (self.host).run_due(&mut |kind, action| self.erp.perform(kind, action))
    }

    fn envelope(&self, changes: Value) -> String {
        envelope(merge(json!({ "ledger": self.ledger }), changes))
    }

    fn admit(&mut self, task_id: &str) -> Value {
        let envelope = self.envelope(json!({}));
        let admit = json!({ "delegator": BUYER, "envelope": envelope, "task_id": task_id });
        self.run("admit", admit).unwrap()
    }

    fn complete(&mut self) -> Outcome {
        self.run("publish", json!({ "work": work(), "state": "completed" }))
    }

    fn compensation(&self) -> Value {
        json!({ "delegator": BUYER, "envelope": self.envelope(json!({ "compensate": true })) })
    }

    /// Gives the extension's value.
    fn compensate(&mut self) -> Value {
        inner(&self.run("compensate", self.compensation()).unwrap()["answer"])
    }

    /// Begins an effect, and gives the step whose action attempts it.
    fn begin(&mut self, name: &str, content: Value) -> Value {
        let command = json!({ "command": { "supplier": { name: content } } });
        let saved = self.host.step(&command);
        self.host.step(&json!({ "next": saved["next"] }))
    }

    /// Goes on from a step of `begin`.
    fn finish(&mut self, step: &Value, answer: Value) -> Outcome {
        let input = json!({ "next": step["next"], "answer": answer });
        (self.host).pursue(input, &mut |kind, action| self.erp.perform(kind, action))
    }

    fn row(&self) -> Value {
        self.host.rows("ledgers").remove(0)
    }

    fn events(&self) -> Vec<String> {
        let lines = self.host.rows("ledger_records");
        let event = |row: &Value| inner(&row["line"])["event"].as_str().unwrap().to_owned();
        lines.iter().map(event).collect()
    }

    fn has_logged(&self, level: &str, words: &str) -> bool {
        (self.host.noticed("log").iter())
            .any(|it| it["level"] == level && it["message"].as_str().unwrap().contains(words))
    }
}
