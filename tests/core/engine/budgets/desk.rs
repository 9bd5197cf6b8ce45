//! A buyer with a stock supplier, and the commands of whoever keeps its books.

use serde_json::{Value, json};

use super::super::shop::{Shop, ask};
use crate::support::host::{Host, Outcome};
use crate::support::keys::OVERSIGHT_KEY;
use crate::support::{merge, parse};

pub struct Desk {
    pub host: Host,
    pub shop: Shop,
}

impl Desk {
    /// Work completes at once, and is held until it is accepted.
    pub fn new() -> Self {
        let (host, shop) = (Host::buyer(), Shop::new("completed"));
        Self { host, shop }
    }

    /// Another process on the same store.
    pub fn beside(&self) -> Self {
        Self {
            host: self.host.beside(),
            ..Self::new()
        }
    }

    pub fn try_set(&mut self, name: &str, terms: Value) -> Outcome {
        self.ask(json!({ "set_budget": merge(json!({ "name": name }), terms) }))
    }

    #[track_caller]
    pub fn set(&mut self, name: &str, limit: &str, terms: Value) -> Value {
        (self.try_set(name, merge(json!({ "limit": limit }), terms))).unwrap()
    }

    pub fn freeze(&mut self, name: &str, frozen: bool) -> Value {
        let freeze = json!({ "name": name, "frozen": frozen, "by": "cfo", "reason": "audit" });
        self.operate(json!({ "freeze": freeze })).unwrap()
    }

    pub fn hold(&mut self, id: &str, hold: &str, terms: Value) -> Outcome {
        self.shop
            .order(&mut self.host, Self::terms(id, hold, terms))
    }

    /// The step that would hold the money, which has not committed.
    pub fn about_to_hold(&mut self, id: &str, hold: &str, terms: Value) -> (Value, Value) {
        (self.shop).about_to_open(&mut self.host, Self::terms(id, hold, terms))
    }

    fn terms(id: &str, hold: &str, terms: Value) -> Value {
        merge(json!({ "id": id, "hold": hold, "settle": "manual" }), terms)
    }

    #[track_caller]
    pub fn accept(&mut self, id: &str, amount: &str) {
        let accept = json!({ "id": id, "amount": amount, "over": true });
        self.ask(json!({ "accept": accept })).unwrap();
    }

    pub fn ask(&mut self, command: Value) -> Outcome {
        ask(&mut self.host, command)
    }

    /// Whatever has to be signed is signed by oversight.
    pub fn operate(&mut self, command: Value) -> Outcome {
        self.host
            .run(json!({ "operator": command }), &mut |_, sign| {
                let signature = OVERSIGHT_KEY.signature(sign["input"].as_str().unwrap());
                json!({ "signed": { "signature": signature } })
            })
    }

    /// The `member` of every page, with so few to a page that each order is paged through.
    #[track_caller]
    pub fn pages(&mut self, command: &str, arguments: Value, member: &str) -> Vec<Value> {
        let (mut items, mut after) = (Vec::new(), Value::Null);
        loop {
            let arguments = merge(arguments.clone(), json!({ "after": after, "page_size": 2 }));
            let page = self.operate(json!({ command: arguments })).unwrap();
            items.extend(page[member].as_array().unwrap().iter().cloned());
            after = page["after"].clone();
            if after.is_null() {
                return items;
            }
        }
    }

    pub fn budget(&mut self, name: &str) -> Value {
        self.ask(json!({ "budget": { "name": name } })).unwrap()
    }

    /// What is held, spent and available.
    pub fn totals(&mut self, name: &str) -> [u64; 3] {
        let budget = self.budget(name);
        ["held", "spent", "available"].map(|total| budget[total].as_u64().unwrap())
    }

    pub fn problems(&mut self) -> Vec<String> {
        let findings = self.pages("verify", json!({}), "findings").into_iter();
        let text = |it: &Value| it.as_str().unwrap().to_owned();
        (findings.map(|it| format!("{}: {}", text(&it["id"]), text(&it["problem"])))).collect()
    }

    #[track_caller]
    pub fn assert_sound(&mut self) {
        assert_eq!(self.problems(), [""; 0]);
    }
}

pub fn on(budget: &str) -> Value {
    json!({ "budget": budget })
}

/// The `detail` of a refusal by a budget.
#[track_caller]
pub fn refusal(outcome: Outcome) -> Value {
    let error = outcome.unwrap_err();
    assert_eq!(error["code"], "budget_exceeded", "{error}");
    parse(error["detail"].as_str().unwrap())
}
