use serde_json::{Value, json};

use super::{Shop, claims, inner, work};
use crate::support::host::{Host, Outcome, assert_refused};
use crate::support::keys::{SUPPLIER_KEY, receipt, ruling};
use crate::support::{HOUR, MINUTE, SUPPLIER, URI, a2a, merge, parse};

/// A shop in the middle of a chain, whose gate has a store of its own.
struct Chain {
    shop: Shop,
    next: NextHop,
    connection: Value,
}

/// The shop's gate, and the agent that it delegates to, which completes each task at once.
struct NextHop {
    gate: Host,
    agent: Agent,
}

#[derive(Default)]
struct Agent {
    orders: usize,
    is_undoing_slowly: bool,
}

impl Agent {
    fn perform(&mut self, kind: &str, action: &Value) -> Value {
        if kind == "credentials" {
            return json!({ "credentials": { "source": action["sources"][0] } });
        }
        let call = inner(&action["body"]);
        let envelope = &call["params"]["message"]["metadata"][URI];
        let result = if envelope.is_null() {
            a2a::task("COMPLETED")
        } else if envelope["compensate"].is_null() {
            self.orders += 1;
            json!({ "task": a2a::task("COMPLETED") })
        } else if self.is_undoing_slowly {
            a2a::message(json!({ "pending": true }))
        } else {
            self.orders = 0;
            a2a::message(json!({ "receipt": receipt(json!({ "sub": envelope["delegation"] })) }))
        };
        let body = json!({ "jsonrpc": "2.0", "id": call["id"], "result": result }).to_string();
        let headers = [["content-type", "application/json"]];
        json!({ "response": { "status": 200, "headers": headers, "body": body } })
    }
}

impl NextHop {
    fn run(&mut self, command: Value) -> Outcome {
        (self.gate).run(command, &mut |kind, action| {
            self.agent.perform(kind, action)
        })
    }

    /// Answers the action `on_gate`.
    fn serve(&mut self, action: &Value) -> Value {
        match self.run(action["command"].clone()) {
            Ok(reply) => json!({ "returned": { "body": reply.to_string() } }),
            Err(error) => json!({ "raised": error }),
        }
    }

    fn child(&self) -> Value {
        self.gate.rows("delegations").remove(0)
    }
}

impl Chain {
    fn new() -> Self {
        let params = json!({ "issuer": SUPPLIER, "keys": SUPPLIER_KEY.jwks(), "ledger": "l-2" });
        let card = json!({
            "name": "Next", "capabilities": { "extensions": [{ "uri": URI, "params": params }] },
            "supportedInterfaces": [{ "url": SUPPLIER, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
        });
        let mut next = NextHop {
            gate: Host::buyer(),
            agent: Agent::default(),
        };
        let to = json!({ "a2a": { "url": SUPPLIER, "card": card.to_string() } });
        let connected = next.run(json!({ "buyer": { "connect": { "to": to } } }));
        let mut shop = Shop::new(json!({ "accept_after": HOUR }));
        shop.admit("t-1");
        Self {
            shop,
            next,
            connection: connected.unwrap()["connection"].clone(),
        }
    }

    fn delegation(&self, text: &str, terms: Value) -> Value {
        let child = json!({
            "connection": self.connection,
            "message": json!({ "parts": [{ "text": text }] }).to_string(),
            "terms": merge(json!({ "hold": "10.00 USD" }), terms),
        });
        json!({ "work": work(), "child": child })
    }

    fn run(&mut self, command: Value) -> Outcome {
        let Self { shop, next, .. } = self;
        next.gate.now = next.gate.now.max(shop.host.now);
        shop.host.run(command, &mut |kind, action| match kind {
            "on_gate" => next.serve(action),
            _ => shop.erp.perform(kind, action),
        })
    }

    fn delegate(&mut self, text: &str, terms: Value) -> Outcome {
        self.run(json!({ "supplier": { "delegate": self.delegation(text, terms) } }))
    }

    fn compensate(&mut self) -> Value {
        let command = json!({ "supplier": { "compensate": self.shop.compensation() } });
        inner(&self.run(command).unwrap()["answer"])
    }

    fn work_after(&mut self, duration: u64) {
        self.shop.host.now += duration;
        self.run(json!({ "run_due": {} })).unwrap();
    }
}

#[test]
fn a_child_is_ordered_once_under_each_name() {
    let mut chain = Chain::new();
    let first = chain.delegate("40 chairs", json!({})).unwrap();
    assert_eq!(first["child"], chain.next.child()["id"]);
    assert_eq!(chain.delegate("40 chairs", json!({})).unwrap(), first);
    let other = chain.delegate("41 chairs", json!({}));
    assert_refused(other, "invalid_input", "its own name");
    let keyed = chain.delegate("40 chairs", json!({ "key": "mine" }));
    assert_refused(keyed, "invalid_input", "the ledger chooses");
    assert_eq!(chain.next.agent.orders, 1);
}

#[test]
fn the_gates_refusal_reaches_the_caller_and_leaves_nothing_to_undo() {
    let mut chain = Chain::new();
    let budget = json!({ "buyer": { "set_budget": { "name": "q4", "limit": "1.00 USD" } } });
    chain.next.run(budget).unwrap();
    let over = chain.delegate("40 chairs", json!({ "budget": "q4" }));
    assert_refused(over, "budget_exceeded", "q4");
    let outcome = claims(&chain.compensate())["outcome"].clone();
    assert_eq!(outcome, "no_compensation_required");
}

#[test]
fn the_parents_receipt_waits_until_its_child_has_closed() {
    let mut chain = Chain::new();
    chain.delegate("40 chairs", json!({})).unwrap();
    chain.next.agent.is_undoing_slowly = true;
    assert_eq!(chain.compensate(), json!({ "pending": true }));
    assert_eq!(chain.shop.row()["attention"], 0);

    chain.next.agent.is_undoing_slowly = false;
    chain.work_after(HOUR);
    assert_eq!(claims(&chain.compensate())["outcome"], "compensated");
    assert_eq!(chain.next.child()["reason"], "compensated");
    assert_eq!(chain.next.agent.orders, 0);
}

#[test]
fn no_child_opens_after_the_undo_however_long_its_token_took() {
    let mut chain = Chain::new();
    let attempt = chain
        .shop
        .begin("delegate", chain.delegation("40 chairs", json!({})));
    let open = json!({ "command": attempt["action"]["on_gate"]["command"] });
    let asking = chain.next.gate.step(&open);
    let token = chain
        .next
        .agent
        .perform("credentials", &asking["action"]["credentials"]);
    let with_token = json!({ "next": asking["next"], "answer": token });
    // It has even read that its key is free, and only its commit is late.
    let opening = chain.next.gate.decide(&with_token);
    assert!(opening["action"]["http"].is_object());

    chain.compensate();
    chain.work_after(10 * MINUTE);
    assert_eq!(claims(&chain.compensate())["outcome"], "compensated");

    assert!(!chain.next.gate.commit(&opening));
    let refusal = chain.next.gate.step(&with_token)["error"].clone();
    let outcome = chain.shop.finish(&attempt, json!({ "raised": refusal }));
    assert_refused(outcome, "not_allowed", "has been undone");
    assert!(chain.next.gate.rows("delegations").is_empty());
}

#[test]
fn a_child_is_paid_for_once_its_parent_has_stood_completed_and_is_then_undone_by_a_return() {
    let mut chain = Chain::new();
    chain.delegate("40 chairs", json!({})).unwrap();
    chain.work_after(2 * HOUR);
    chain.shop.complete().unwrap();
    // A save that has nothing to do with the completion does not start the wait again.
    chain.work_after(HOUR - MINUTE);
    for row in chain.shop.host.store.borrow_mut().values_mut() {
        if row.contains("updated_at") {
            let touched = json!({ "updated_at": chain.shop.host.now });
            *row = merge(parse(row), touched).to_string();
        }
    }
    assert_eq!(chain.next.child()["held"], 1000);
    chain.work_after(MINUTE);
    assert_eq!(chain.next.child()["spent"], 1000);

    assert_eq!(claims(&chain.compensate())["outcome"], "compensated");
    assert_eq!(chain.next.agent.orders, 0);
    assert_eq!(chain.next.child()["charged"], -1000);
}

#[test]
fn a_parent_waits_for_its_childs_return_and_says_so_if_that_is_written_off() {
    let mut chain = Chain::new();
    let child = chain.delegate("40 chairs", json!({})).unwrap()["child"].clone();
    chain.shop.complete().unwrap();
    chain.work_after(HOUR);
    chain.next.agent.is_undoing_slowly = true;
    assert_eq!(chain.compensate(), json!({ "pending": true }));

    let jws = ruling("write_off", json!({ "sub": child, "return": 1 }));
    let present = json!({ "buyer": { "present": { "id": child, "jws": jws } } });
    chain.next.run(present).unwrap();
    chain.work_after(HOUR);
    assert_eq!(claims(&chain.compensate())["outcome"], "partial");
}

#[test]
fn a_child_that_is_being_taken_back_is_never_paid_for() {
    let mut chain = Chain::new();
    let child = chain.delegate("40 chairs", json!({})).unwrap()["child"].clone();
    chain.shop.complete().unwrap();
    chain.next.agent.is_undoing_slowly = true;
    let revoke = json!({ "buyer": { "revoke": { "id": child } } });
    chain.next.run(revoke).unwrap();
    chain.work_after(2 * HOUR);
    assert_eq!(chain.next.child()["held"], 1000);
}
