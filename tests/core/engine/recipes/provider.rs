//! A payment provider that takes a key twice and refunds as often as it is asked, and its buyer.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::{Value, json};

use super::super::shop::{ask, set_budget};
use crate::support::host::{Host, Outcome};
use crate::support::{MINUTE, merge, parse};

pub const PSP: &str = "https://psp.example";
pub const LEASE: u64 = 2 * MINUTE;

#[derive(Clone, Debug)]
pub struct Charge {
    pub key: String,
    pub is_paid: bool,
    pub refunds: usize,
    pub is_refunded: bool,
}

/// What befalls the next run of a step.
#[derive(Clone, Debug)]
pub enum Mishap {
    /// It takes effect, and its answer is lost.
    AnswerLost,
    /// It never arrives.
    RequestLost,
    /// It is answered thus, and has no effect.
    Answers(Value),
}

#[derive(Default)]
pub struct Provider {
    pub charges: Vec<Charge>,
    pub fenced: BTreeSet<String>,
    /// Keys of calls that were lost on their way, and could still land.
    pub strays: Vec<String>,
    pub mishaps: BTreeMap<&'static str, VecDeque<Mishap>>,
    /// Steps that always return this.
    pub fixed: BTreeMap<&'static str, Value>,
    pub refunds_are_pending: bool,
    pub payments_are_pending: bool,
    pub lists_everything: bool,
    /// Each step that was run, and its key.
    pub log: Vec<(String, String)>,
}

pub fn returned(value: Value) -> Value {
    json!({ "handled": { "returned": { "value": value.to_string() } } })
}

impl Provider {
    pub fn answer(&mut self, kind: &str, action: &Value) -> Value {
        assert_eq!(kind, "recipe");
        let (step, key) = (
            action["step"].as_str().unwrap(),
            action["key"].as_str().unwrap(),
        );
        self.log.push((step.to_owned(), key.to_owned()));
        let subject = parse(action["subject"].as_str().unwrap());
        let lost = json!({ "failed": { "cause": "other", "why": "TimeoutError" } });
        match self.mishaps.get_mut(step).and_then(VecDeque::pop_front) {
            None => returned(self.perform(step, key, &subject)),
            Some(Mishap::Answers(answer)) => answer,
            Some(Mishap::AnswerLost) => {
                self.perform(step, key, &subject);
                lost
            }
            Some(Mishap::RequestLost) => {
                self.strays.extend((step == "call").then(|| key.to_owned()));
                lost
            }
        }
    }

    fn perform(&mut self, step: &str, key: &str, subject: &Value) -> Value {
        if let Some(value) = self.fixed.get(step) {
            return value.clone();
        }
        let index = subject["id"].as_u64().unwrap_or_default() as usize;
        match step {
            "call" => self.land(key),
            "find" => (0..self.charges.len())
                .filter(|id| self.lists_everything || self.charges[*id].key == key)
                .map(|id| self.shown(id))
                .collect(),
            "undo" => {
                self.charges[index].refunds += 1;
                self.charges[index].is_refunded = !self.refunds_are_pending;
                json!({ "status": "succeeded" })
            }
            "verify" => self.charges[index].is_refunded.into(),
            "fence" => {
                self.fenced.insert(key.to_owned());
                Value::Null
            }
            "done" => subject["paid"].clone(),
            "refused" => (subject["error"] == "declined").into(),
            other => panic!("no {other} was declared"),
        }
    }

    pub fn land(&mut self, key: &str) -> Value {
        if self.fenced.contains(key) {
            return json!({ "error": "declined" });
        }
        let (key, is_paid) = (key.to_owned(), !self.payments_are_pending);
        self.charges.push(Charge {
            key,
            is_paid,
            refunds: 0,
            is_refunded: false,
        });
        self.shown(self.charges.len() - 1)
    }

    fn shown(&self, id: usize) -> Value {
        json!({ "id": id, "paid": self.charges[id].is_paid })
    }
}

pub struct Story {
    pub host: Host,
    pub psp: Provider,
}

impl Story {
    /// `changes` go over a recipe with a lease, and `more` are steps beside find, undo and verify.
    pub fn new(changes: Value, more: &[&str]) -> Self {
        let mut story = Self {
            host: Host::buyer(),
            psp: Provider::default(),
        };
        story.declare(changes, more);
        set_budget(&mut story.host, "100.00 USD").unwrap();
        story
    }

    /// As `new`, after one payment that went through, on which `find` can be proven.
    pub fn proven(changes: Value, more: &[&str]) -> Self {
        let mut story = Self::new(changes, more);
        story.psp.fixed.insert("price", "10.00 USD".into());
        story
            .pay(json!({ "id": "earlier", "budget": null }))
            .unwrap();
        story.psp.fixed.clear();
        story.psp.log.clear();
        story
    }

    pub fn declare(&mut self, changes: Value, more: &[&str]) {
        let steps = [&["call", "find", "undo", "verify"], more].concat();
        let usual = json!({ "steps": steps, "supplier": PSP, "lease": LEASE });
        self.host.config["gate"]["recipes"] = json!({ "charge": merge(usual, changes) });
    }

    pub fn expect(&mut self, step: &'static str, mishap: Mishap) {
        self.psp.mishaps.entry(step).or_default().push_back(mishap);
    }

    pub fn command(terms: Value) -> Value {
        let terms = merge(
            json!({ "id": "d", "hold": "10.00 USD", "budget": "q4" }),
            terms,
        );
        json!({ "perform": { "recipe": "charge", "request": r#"{"chairs": 40}"#, "terms": terms } })
    }

    pub fn pay(&mut self, terms: Value) -> Outcome {
        self.run(Self::command(terms))
    }

    /// Pays, and `mishap` befalls the call.
    pub fn pay_with(&mut self, mishap: Mishap) {
        self.expect("call", mishap);
        self.pay(json!({})).unwrap();
    }

    pub fn run(&mut self, command: Value) -> Outcome {
        let Self { host, psp } = self;
        host.run(json!({ "buyer": command }), &mut |kind, action| {
            psp.answer(kind, action)
        })
    }

    pub fn revoke(&mut self) {
        self.run(json!({ "revoke": { "id": "d" } })).unwrap();
    }

    /// Lets the worker run for so long.
    pub fn wait(&mut self, duration: u64) -> &mut Self {
        let Self { host, psp } = self;
        let end = host.now + duration;
        loop {
            let due_at = host.run_due(&mut |kind, action| psp.answer(kind, action));
            match due_at.filter(|at| *at <= end) {
                Some(at) => host.now = host.now.max(at),
                None => break,
            }
        }
        host.now = end;
        self
    }

    /// The view, with its detail's members among its own.
    pub fn view(&mut self) -> Value {
        let view = ask(&mut self.host, json!({ "get": { "id": "d" } })).unwrap()["view"].clone();
        merge(parse(view["detail"].as_str().unwrap()), view)
    }

    /// As in `compensated observed`, `escalated no_lease` or `open`.
    pub fn status(&mut self) -> String {
        let view = self.view();
        let first = view.get("reason").unwrap_or(&view["obligation"]);
        let words = [Some(first), view.get("basis").or(view.get("escalation"))];
        let words: Vec<_> = words
            .into_iter()
            .flatten()
            .map(|it| it.as_str().unwrap())
            .collect();
        words.join(" ")
    }

    pub fn explain(&mut self) -> String {
        ask(&mut self.host, json!({ "explain": { "id": "d" } }))
            .unwrap()
            .to_string()
    }

    /// What the budget has held and spent, having checked that against the journal.
    pub fn money(&self) -> [i64; 2] {
        let journal = self.host.rows("journal");
        ["held", "spent"].map(|total| {
            let entries = journal.iter().filter(|it| it["tags"] == "budget:q4");
            let sum: i64 = entries.map(|it| it[total].as_i64().unwrap()).sum();
            assert_eq!(self.host.rows("budgets")[0][total], sum);
            sum
        })
    }

    pub fn runs(&self, step: &str) -> usize {
        self.psp.log.iter().filter(|(it, _)| it == step).count()
    }
}
