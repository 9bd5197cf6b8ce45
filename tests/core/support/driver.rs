//! One cooperative delegation, on the scenarios' terms, driven through the JSON export.

use std::fs;

use serde_json::{Value, json};

pub const ID: &str = "d-7f3a";
pub const MACHINE: &str = "arn:aws:states:us-east-1:123456789012:stateMachine:orders";
pub const ARN: &str = "arn:aws:states:us-east-1:123456789012:execution:orders:d-7f3a";

pub fn scenario(name: &str) -> Value {
    let root = env!("CARGO_MANIFEST_DIR");
    serde_json::from_slice(&fs::read(format!("{root}/host-test/scenarios/{name}.json")).unwrap())
        .unwrap()
}

pub struct Delegation {
    pub step: Value,
    now: u64,
}

impl Delegation {
    pub fn open(protocol: &str, id: &str, route: Value) -> Result<Self, Value> {
        let scenario = scenario("temporal");
        let mut terms = scenario["terms"].as_object().unwrap().clone();
        let mut options: Value = ["cooperative", "ledger", "supplier_keys", "oversight_keys"]
            .into_iter()
            .map(|name| (name, terms.remove(name)))
            .collect();
        options["route"] = route;
        terms.insert("options".into(), options.to_string().into());
        terms.insert("protocol".into(), protocol.into());
        terms.insert("id".into(), id.into());
        let now = scenario["start"].as_u64().unwrap();
        let step = call("open", json!({ "terms": terms, "now": now }))?;
        Ok(Self { step, now })
    }

    pub fn sent(protocol: &str, id: &str, route: Value) -> Self {
        let mut work = Self::open(protocol, id, route).unwrap();
        work.run("submit", json!({}));
        work
    }

    pub fn working(protocol: &str, task: &str) -> Self {
        let (id, started) = match protocol {
            "temporal" => (task, json!({ "runId": "run-1" })),
            "step-functions" => (ID, json!({ "executionArn": task })),
            _ => (
                ID,
                json!({ "result": { "taskId": task, "status": "working" } }),
            ),
        };
        let mut work = Self::sent(protocol, id, json!({}));
        assert_eq!(work.reply("send", 200, &started).task(), "working");
        work
    }

    pub fn call(&mut self, function: &str, mut arguments: Value) -> Result<&mut Self, Value> {
        arguments["state"] = self.step["state"].clone();
        arguments["now"] = self.now.into();
        self.step = call(function, arguments)?;
        Ok(self)
    }

    pub fn run(&mut self, function: &str, arguments: Value) -> &mut Self {
        self.call(function, arguments).unwrap()
    }

    pub fn reply(&mut self, to: &str, status: u64, body: &Value) -> &mut Self {
        let body = body.as_str().map_or_else(|| body.to_string(), String::from);
        let outcome = json!({ "ticket": to, "status": status, "body": body });
        self.run("reply", json!({ "outcome": outcome }))
    }

    pub fn observe(&mut self, body: &Value) -> &mut Self {
        self.run("observe", json!({ "body": body.to_string() }))
    }

    pub fn revoke(&mut self) -> &mut Self {
        self.run("revoke", json!({ "options": "" }))
    }

    /// A minute later.
    pub fn advance(&mut self) -> &mut Self {
        self.now += 60_000;
        self.run("advance", json!({}))
    }

    pub fn view(&self) -> &Value {
        &self.step["view"]
    }

    pub fn task(&self) -> &str {
        self.view()["task"].as_str().unwrap()
    }

    /// The detail of an action that the latest step handed out.
    pub fn action(&self, kind: &str) -> Value {
        let mut actions = self.step["actions"].as_array().unwrap().iter();
        let action = actions.find(|action| action["kind"] == kind).unwrap();
        assert!(action["request"].is_null());
        serde_json::from_str(action["detail"].as_str().unwrap()).unwrap()
    }
}

impl std::fmt::Debug for Delegation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.view().fmt(formatter)
    }
}

fn call(function: &str, arguments: Value) -> Result<Value, Value> {
    let request = json!([format!("gate.{function}"), arguments]).to_string();
    let mut response: Value = serde_json::from_str(&holdback::call(&request)).unwrap();
    match response["ok"].take() {
        Value::Null => Err(response["error"].take()),
        step => Ok(step),
    }
}
