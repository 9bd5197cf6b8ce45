use holdback::error::Result;
use holdback::gate;
use holdback::wit::gate::{Outcome, Step, Terms, View};
use holdback::wit::types::Action;
use serde_json::{Value, json};

use super::keys::{OVERSIGHT_KEY, SUPPLIER_KEY};
use super::{BUYER, START, SUPPLIER, Trail, a2a, merge, parse};

pub const HOLD: u64 = 1000;

pub fn terms(changes: Value) -> Terms {
    let standard = json!({
        "id": "d-1", "protocol": "a2a", "endpoint": "https://supplier.example/agent", "delegator": BUYER,
        "supplier": SUPPLIER, "class": "errand", "amount": HOLD, "currency": "USD", "cooperative": true,
        "ledger": "l-1", "supplier_keys": SUPPLIER_KEY.jwks(), "oversight_keys": OVERSIGHT_KEY.jwks(),
    });
    let mut options = merge(standard, changes);
    let typed = [
        "id",
        "protocol",
        "endpoint",
        "delegator",
        "supplier",
        "class",
        "amount",
        "currency",
    ];
    let mut terms: Value = typed
        .into_iter()
        .map(|name| (name, options.as_object_mut().unwrap().remove(name)))
        .collect();
    terms["options"] = options.to_string().into();
    serde_json::from_value(terms).unwrap()
}

pub fn step_functions() -> Value {
    let machine = "arn:aws:states:eu-west-1:1:stateMachine:order";
    json!({ "protocol": "step-functions", "route": { "state_machine": machine } })
}

/// A host with one delegation. It checks after every step that the money and the trail add up.
#[derive(Clone)]
pub struct Buyer {
    pub now: u64,
    pub step: Step,
    pub trail: Trail,
    budget: (i64, u64, u64),
}

impl Buyer {
    pub fn open(changes: Value) -> Self {
        let step = gate::open(&terms(changes), START).unwrap();
        let mut buyer = Self {
            now: START,
            step: step.clone(),
            trail: Trail::default(),
            budget: (0, 0, 0),
        };
        buyer.save(step);
        buyer
    }

    pub fn in_doubt(changes: Value) -> Self {
        let mut buyer = Self::open(changes);
        buyer.submit().unwrap();
        buyer
    }

    pub fn working(changes: Value) -> Self {
        let mut buyer = Self::in_doubt(changes);
        buyer.result("send", json!({ "task": a2a::task("WORKING") }));
        buyer
    }

    pub fn canceled(changes: Value) -> Self {
        let mut buyer = Self::working(changes);
        buyer.revoke().unwrap();
        buyer.due();
        buyer.result("cancel", a2a::task("CANCELED"));
        buyer
    }

    pub fn call(&mut self, function: impl FnOnce(&str, u64) -> Result<Step>) -> Result<()> {
        function(&self.step.state, self.now).map(|step| self.save(step))
    }

    fn save(&mut self, step: Step) {
        let (delta, view) = (step.budget_delta, &step.view);
        let (held, spent, written_off) = self.budget;
        self.budget = (
            held + delta.held,
            spent + delta.spent,
            written_off + delta.written_off,
        );
        assert_eq!(
            self.budget,
            (view.held as i64, view.spent, view.written_off)
        );
        assert_eq!(
            view.held + view.spent + view.written_off + view.released,
            view.amount
        );

        self.trail.0.extend(step.records.clone());
        let length = holdback::verify_trail(&step.state, &self.trail.lines().join("\n")).unwrap();
        assert_eq!(length, self.trail.0.last().unwrap().seq);
        self.step = step;
    }

    pub fn wait(&mut self, duration: u64) -> &mut Self {
        self.now += duration;
        self
    }

    pub fn submit(&mut self) -> Result<()> {
        self.call(gate::submit)
    }

    pub fn revoke(&mut self) -> Result<()> {
        self.call(|state, now| gate::revoke(state, "", now))
    }

    pub fn revoke_identity(&mut self) {
        self.call(|state, now| gate::revoke_identity(state, "", now))
            .unwrap();
    }

    pub fn accept(&mut self, amount: Option<u64>) -> Result<()> {
        self.call(|state, now| gate::accept(state, amount, now))
    }

    pub fn present(&mut self, jws: &str) -> Result<()> {
        self.call(|state, now| gate::present(state, jws, now))
    }

    pub fn rekey(&mut self, options: Value) -> Result<()> {
        self.call(|state, now| gate::rekey(state, &options.to_string(), now))
    }

    pub fn observe(&mut self, body: Value) -> Result<()> {
        self.call(|state, now| gate::observe(state, &body.to_string(), now))
    }

    pub fn see(&mut self, state: &str) {
        self.observe(json!({ "task": a2a::task(state) })).unwrap();
    }

    pub fn outcome(
        &mut self,
        ticket: &str,
        status: Option<u16>,
        body: &str,
        challenge: Option<&str>,
    ) -> Result<()> {
        let outcome = Outcome {
            ticket: ticket.into(),
            status,
            body: body.into(),
            challenge: challenge.map(Into::into),
        };
        self.call(|state, now| gate::reply(state, &outcome, now))
    }

    /// Gives an outcome to `gate.report`. `outcome` has its fields and its options together.
    pub fn report(&mut self, ticket: &str, mut outcome: Value) {
        let mut take = |name| outcome.as_object_mut().unwrap().remove(name);
        let fields = Outcome {
            ticket: ticket.into(),
            status: take("status").map(|it| serde_json::from_value(it).unwrap()),
            body: take("body").map_or_else(String::new, |body| match body {
                Value::String(text) => text,
                body => body.to_string(),
            }),
            challenge: None,
        };
        self.call(|state, now| gate::report(state, &fields, &outcome.to_string(), now))
            .unwrap();
    }

    pub fn reply(&mut self, ticket: &str, status: u16, body: Value) {
        self.outcome(ticket, Some(status), &body.to_string(), None)
            .unwrap();
    }

    pub fn result(&mut self, ticket: &str, result: Value) {
        self.reply(
            ticket,
            200,
            json!({ "jsonrpc": "2.0", "id": 1, "result": result }),
        );
    }

    pub fn silence(&mut self, ticket: &str) {
        self.outcome(ticket, None, "", None).unwrap();
    }

    /// Advances, and gives the tickets that were handed out.
    pub fn due(&mut self) -> Vec<String> {
        self.call(gate::advance).unwrap();
        self.step
            .actions
            .iter()
            .map(|action| action.ticket.clone())
            .collect()
    }

    pub fn action(&self, kind: &str) -> &Action {
        self.step
            .actions
            .iter()
            .find(|action| action.kind == kind)
            .unwrap()
    }

    /// Sleeps until the wake-up, and gives how long that was.
    pub fn sleep(&mut self) -> u64 {
        let slept = self.step.wake_at.unwrap() - self.now;
        self.wait(slept);
        slept
    }

    pub fn view(&self) -> View {
        gate::inspect(&self.step.state, self.now).unwrap()
    }

    pub fn ways_to_close(&self) -> String {
        gate::explain(&self.step.state, self.now).unwrap().join(" ")
    }

    pub fn detail(&self) -> Value {
        parse(&self.view().detail)
    }

    /// As in "canceled closed compensated": the task, the obligation, and any reason or cause.
    pub fn status(&self) -> String {
        let view = json!(self.view());
        let words = [
            &view["task"],
            &view["obligation"],
            &view["reason"],
            &self.detail()["escalation"].clone(),
        ];
        words
            .iter()
            .filter_map(|word| word.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Spent, written off and released.
    pub fn money(&self) -> [u64; 3] {
        let view = self.view();
        [view.spent, view.written_off, view.released]
    }
}
