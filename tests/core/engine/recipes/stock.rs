//! A recipe for an A2A agent that has never heard of Holdback.

use serde_json::{Value, json};

use super::provider::{LEASE, Provider};
use crate::support::host::Host;
use crate::support::{HOUR, parse};

const URL: &str = "https://shop.example";

/// It orders from the provider under the key in each message, and then says `answer`.
struct Agent {
    host: Host,
    psp: Provider,
    /// The `result` of a send, or nothing if its answer is lost.
    answer: Option<Value>,
    state: &'static str,
}

impl Agent {
    fn new() -> Self {
        let mut host = Host::buyer();
        let steps = ["find", "undo", "verify", "refused"];
        host.config["gate"]["recipes"] = json!({ "shop": { "steps": steps, "lease": LEASE } });
        let mut agent = Self {
            host,
            psp: Provider::default(),
            answer: None,
            state: "completed",
        };
        agent.order("earlier", Some(task("completed")));
        assert_eq!(agent.wait(0, "earlier"), "completed");
        agent
    }

    fn run(&mut self, command: Value) -> Value {
        let Self {
            host,
            psp,
            answer,
            state,
        } = self;
        let mut world = |kind: &str, action: &Value| match kind {
            "credentials" => json!({ "credentials": { "source": action["sources"][0] } }),
            "recipe" => psp.answer(kind, action),
            _ => {
                let request = parse(action["body"].as_str().unwrap());
                let result = match request["method"].as_str().unwrap() {
                    "SendMessage" => {
                        let key = request["params"]["message"]["metadata"]["holdback/key"]
                            .as_str()
                            .unwrap();
                        if answer.as_ref().is_none_or(|it| it.get("task").is_some()) {
                            psp.land(key);
                        }
                        answer.clone()
                    }
                    "ListTasks" => Some(json!({ "tasks": [] })),
                    _ => Some(task(state)["task"].clone()),
                };
                let body = result.map(
                    |result| json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
                );
                match body {
                    Some(body) => {
                        json!({ "response": { "status": 200, "headers": [], "body": body.to_string() } })
                    }
                    None => json!({ "failed": { "cause": "other", "why": "reset" } }),
                }
            }
        };
        host.has_worker = true;
        host.run(command, &mut world).unwrap()
    }

    fn order(&mut self, id: &str, answer: Option<Value>) {
        self.answer = answer;
        let interface =
            json!({ "url": URL, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
        let card = json!({ "name": "Shop", "supportedInterfaces": [interface] }).to_string();
        let connect = json!({ "to": { "a2a": { "url": URL, "card": card } }, "recipe": "shop" });
        let connection = self.run(json!({ "buyer": { "connect": connect } }))["connection"].clone();
        let work = json!({ "connection": connection, "message": "\"40 chairs\"", "terms": { "id": id, "hold": "10.00 USD" } });
        self.run(json!({ "buyer": { "delegate": work } }));
    }

    fn revoke(&mut self) {
        self.run(json!({ "buyer": { "revoke": { "id": "d" } } }));
    }

    /// Lets the worker run. Gives the reason for the close, else the escalation, else `held`.
    fn wait(&mut self, duration: u64, id: &str) -> String {
        let end = self.host.now + duration;
        while let Some(at) = self.run(json!({ "run_due": {} }))["due_at"]
            .as_u64()
            .filter(|at| *at <= end)
        {
            self.host.now = self.host.now.max(at);
        }
        self.host.now = end;
        let view = self.run(json!({ "buyer": { "get": { "id": id } } }))["view"].clone();
        let detail = parse(view["detail"].as_str().unwrap());
        view["reason"]
            .as_str()
            .or(detail["escalation"].as_str())
            .unwrap_or("held")
            .to_owned()
    }
}

fn task(state: &str) -> Value {
    json!({ "task": { "id": "t", "status": { "state": state } } })
}

#[test]
fn a_tasks_lease_runs_from_when_it_was_seen_to_end_and_it_may_order_until_then() {
    let mut agent = Agent::new();
    agent.state = "working";
    agent.order("d", Some(task("working")));
    agent.revoke();
    assert_eq!(agent.wait(3 * LEASE, "d"), "held");
    assert!(agent.psp.charges[1].is_refunded);

    agent.state = "canceled";
    assert_eq!(agent.wait(LEASE - 1, "d"), "held");
    let key = agent.psp.charges[1].key.clone();
    agent.psp.land(&key);
    assert_eq!(agent.wait(LEASE, "d"), "compensated");
    let refunds: Vec<_> = agent.psp.charges.iter().map(|it| it.refunds).collect();
    assert_eq!(refunds, [0, 1, 1]);
}

#[test]
fn a_task_that_was_never_seen_has_no_lease() {
    let mut agent = Agent::new();
    agent.order("d", None);
    agent.revoke();
    assert_eq!(agent.wait(HOUR, "d"), "no_lease");
    assert!(agent.psp.charges[1].is_refunded);
}

#[test]
fn its_order_completes_a_task_that_was_never_seen() {
    let mut agent = Agent::new();
    agent.order("d", None);
    assert_eq!(agent.wait(0, "d"), "completed");
}

#[test]
fn a_bare_message_that_the_recipe_reads_as_a_refusal_is_not_paid_for() {
    let mut agent = Agent::new();
    let parts = json!([{ "text": r#"{"error": "declined"}"# }]);
    agent.order(
        "d",
        Some(json!({ "message": { "messageId": "m", "parts": parts } })),
    );
    assert_eq!(agent.wait(0, "d"), "never_started");
}

#[test]
fn a_slow_clock_does_not_shorten_a_tasks_lease() {
    let mut agent = Agent::new();
    agent.order("d", Some(task("canceled")));
    assert_eq!(agent.wait(0, "d"), "held");
    agent.host.now -= HOUR;
    agent.revoke();
    agent.host.now += HOUR;
    assert_eq!(agent.wait(LEASE / 2, "d"), "held");
    assert_eq!(agent.wait(LEASE, "d"), "compensated");
}
