//! A gateway in front of a shop that takes a key twice, and refunds as often as it is asked.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::super::recipes::provider::{LEASE, Provider};
use super::super::shop::set_budget;
use crate::support::host::{Host, Outcome, outcome_of};
use crate::support::keys::OVERSIGHT_KEY;
use crate::support::{MINUTE, merge, parse};

pub const SHOP: &str = "https://shop.example/mcp";
pub const REPEAT_WITHIN: u64 = 3 * MINUTE;
/// Longer than any lease, time limit or wait here.
pub const LONG: u64 = 6 * MINUTE;
pub const TIMEOUT: u64 = MINUTE;

/// What befalls the next relay.
#[derive(Clone)]
pub enum Fate {
    /// It orders, and its response is lost.
    Lost,
    /// It orders, and is answered thus.
    Orders(Value),
    /// It has no effect, and is answered thus.
    Answers(Value),
}

#[derive(Default)]
pub struct Upstream {
    pub books: Provider,
    pub fates: VecDeque<Fate>,
    pub relays: Vec<Value>,
    /// The `result` of the engine's own requests, and those requests.
    pub task: Value,
    pub requests: Vec<Value>,
}

pub struct Gateway {
    pub host: Host,
    pub shop: Upstream,
    /// Goes over each call.
    pub usual: Value,
}

/// A command that has asked for a relay, which has had no answer yet.
pub struct Flight {
    next: Value,
    relay: Value,
}

pub fn response(status: u16, body: Value) -> Value {
    json!({ "response": { "status": status, "headers": [], "body": body.to_string() } })
}

pub fn result(result: Value) -> Value {
    response(200, json!({ "jsonrpc": "2.0", "id": 1, "result": result }))
}

pub fn failed(cause: &str) -> Value {
    json!({ "failed": { "cause": cause, "why": "the connection failed" } })
}

pub fn route(caller: &str) -> Value {
    json!({ "caller": caller, "upstream": "shop" })
}

pub fn mcp(changes: Value) -> Value {
    let usual = json!({ "endpoint": SHOP, "revision": "2026-07-28", "may_make_task": false });
    json!({ "mcp": merge(usual, changes) })
}

pub fn chairs(count: u32) -> String {
    json!({ "name": "place_order", "arguments": { "chairs": count } }).to_string()
}

/// As in `answer`, `replay`, `order`, `allowed`, or a refusal's reason.
pub fn told(reply: &Value) -> &str {
    match reply.as_object().unwrap().iter().next() {
        None => "nothing",
        Some((_, it)) if it["is_replay"] == true => "replay",
        Some((kind, it)) => it["reason"].as_str().unwrap_or(kind),
    }
}

pub fn words(refusal: &Value) -> String {
    let refusal = serde_json::from_value::<holdback::engine::guard::Refusal>(refusal.clone());
    refusal.unwrap().to_string()
}

impl Upstream {
    pub fn answer(&mut self, kind: &str, action: &Value) -> Value {
        match kind {
            "relay" => self.take(action),
            "recipe" => self.books.answer(kind, action),
            "credentials" => json!({ "credentials": { "source": action["sources"][0] } }),
            "sign" => {
                let signature = OVERSIGHT_KEY.signature(action["input"].as_str().unwrap());
                json!({ "signed": { "signature": signature } })
            }
            _ => {
                let request = parse(action["body"].as_str().unwrap());
                let body = json!({ "jsonrpc": "2.0", "id": request["id"], "result": self.task });
                self.requests
                    .push(merge(request, json!({ "headers": action["headers"] })));
                response(200, body)
            }
        }
    }

    fn take(&mut self, relay: &Value) -> Value {
        self.relays.push(relay.clone());
        let fate = self.fates.pop_front();
        if let Some(Fate::Answers(answer)) = fate {
            return answer;
        }
        let order = self.books.land(relay["key"].as_str().unwrap());
        match fate {
            Some(Fate::Orders(answer)) => answer,
            Some(_) => failed("other"),
            None => result(json!({ "content": [], "structuredContent": order })),
        }
    }
}

impl Gateway {
    pub fn new() -> Self {
        Self::with(json!({}))
    }

    /// `changes` go over a recipe with a lease.
    pub fn with(changes: Value) -> Self {
        let mut host = Host::buyer();
        let steps = ["find", "undo", "verify", "done", "refused"];
        let recipe =
            json!({ "steps": steps, "supplier": SHOP, "key": "reference", "lease": LEASE });
        host.config["gate"]["recipes"] = json!({ "order": merge(recipe, changes) });
        host.config["gate"]["has_credentials_callback"] = true.into();
        host.has_worker = true;
        set_budget(&mut host, "100.00 USD").unwrap();
        let usual = json!({
            "route": route("ada"), "plane": mcp(json!({})), "recipe": "order", "request": chairs(40),
            "is_round": false, "repeat_within": REPEAT_WITHIN, "undo_uncollected": false,
            "terms": { "hold": "10.00 USD", "budget": "q4", "send_within": TIMEOUT, "poll_every": MINUTE },
        });
        let shop = Upstream::default();
        Self { host, shop, usual }
    }

    /// After one order of another's, outside the budget, on which `find` can be proven.
    pub fn proven(mut self) -> Self {
        let earlier = json!({ "route": route("bo"), "terms": { "hold": "1.00 USD" } });
        assert_eq!(told(&self.call(earlier)), "answer");
        self.shop.relays.clear();
        self.host.now += 1;
        self
    }

    pub fn expect(&mut self, fate: Fate) -> &mut Self {
        self.shop.fates.push_back(fate);
        self
    }

    pub fn command(&self, changes: Value) -> Value {
        json!({ "guard": { "call": merge(self.usual.clone(), changes) } })
    }

    pub fn run(&mut self, command: Value) -> Outcome {
        self.pursue(json!({ "command": command }))
    }

    pub fn pursue(&mut self, input: Value) -> Outcome {
        let Self { host, shop, .. } = self;
        host.pursue(input, &mut |kind, action| shop.answer(kind, action))
    }

    pub fn ask(&mut self, command: Value) -> Value {
        self.run(json!({ "guard": command })).unwrap()
    }

    pub fn call(&mut self, changes: Value) -> Value {
        self.run(self.command(changes)).unwrap()
    }

    /// Makes the usual call, and says what the agent was told.
    pub fn order(&mut self) -> String {
        told(&self.call(json!({}))).to_owned()
    }

    /// Makes a call whose client leaves while it is on its way.
    pub fn call_and_leave(&mut self, changes: Value) {
        let flight = self.begin(self.command(changes));
        self.host.caller_has_gone = true;
        assert_eq!(told(&self.finish(flight)), "nothing");
        self.host.caller_has_gone = false;
    }

    pub fn begin(&mut self, command: Value) -> Flight {
        let step = self.host.step(&json!({ "command": command }));
        assert_eq!(outcome_of(&step), None);
        Flight::of(&step)
    }

    pub fn finish(&mut self, flight: Flight) -> Value {
        let answer = self.shop.answer("relay", &flight.relay);
        let input = json!({ "next": flight.next, "answer": answer });
        self.pursue(input).unwrap()
    }

    /// Lets the worker run for so long.
    pub fn wait(&mut self, duration: u64) -> &mut Self {
        let Self { host, shop, .. } = self;
        let end = host.now + duration;
        let mut world = |kind: &str, action: &Value| shop.answer(kind, action);
        while let Some(at) = host.run_due(&mut world).filter(|at| *at <= end) {
            host.now = host.now.max(at);
        }
        host.now = end;
        self
    }

    /// An order lands under the first relay's key.
    pub fn land_the_first_relay(&mut self) {
        let key = self.shop.relays[0]["key"].as_str().unwrap();
        self.shop.books.land(key);
    }

    /// A command about the one hold, signed with the oversight key.
    pub fn oversee(&mut self, command: &str, members: Value) {
        let signed = json!({
            "id": self.hold()["id"], "by": "cy", "reason": "I rang the shop.",
            "key": OVERSIGHT_KEY.jwk().to_string(),
        });
        (self.run(json!({ "buyer": { command: merge(signed, members) } }))).unwrap();
    }

    /// Another process on the same store takes over.
    pub fn restart(&mut self) {
        self.host = self.host.beside();
        self.host.has_worker = true;
    }

    /// The views of the holds on the budget, oldest first, with their details' members.
    pub fn holds(&mut self) -> Vec<Value> {
        let mut rows = self.host.rows("delegations");
        rows.retain(|row| row["budget"] == "q4");
        rows.sort_by_key(|row| row["opened_at"].as_u64());
        let views = rows.iter().map(|row| {
            let reply = self.run(json!({ "buyer": { "get": { "id": row["id"] } } }));
            let view = reply.unwrap()["view"].clone();
            merge(parse(view["detail"].as_str().unwrap()), view)
        });
        views.collect()
    }

    #[track_caller]
    pub fn hold(&mut self) -> Value {
        let [hold] = self.holds().try_into().expect("there is one hold");
        hold
    }

    /// What the budget has held and spent.
    pub fn money(&self) -> [u64; 2] {
        ["held", "spent"].map(|total| self.host.rows("budgets")[0][total].as_u64().unwrap())
    }

    /// How many orders stand at the shop, less the one that proves `find`.
    pub fn standing(&self) -> usize {
        let is_ours = |key: &str| self.shop.relays.iter().any(|it| it["key"] == key);
        let charges = self.shop.books.charges.iter();
        charges
            .filter(|it| !it.is_refunded && is_ours(&it.key))
            .count()
    }
}

impl Flight {
    #[track_caller]
    pub fn of(step: &Value) -> Self {
        assert!(step["action"]["relay"].is_object(), "{step}");
        Self {
            next: step["next"].clone(),
            relay: step["action"]["relay"].clone(),
        }
    }
}
