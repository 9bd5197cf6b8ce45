//! Plays a scenario through the typed functions, on a fresh instance at every step.
//! `scenarios/README.md` describes the format.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use heck::ToSnakeCase;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wasmtime::error::Context;
use wasmtime::{Result, bail};

use crate::host::{Failure, Instance, gate};

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios");

#[derive(Deserialize)]
pub struct Scenario {
    #[serde(skip)]
    pub name: String,
    start: u64,
    terms: Terms,
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Terms {
    id: Option<String>,
    protocol: String,
    endpoint: String,
    delegator: String,
    supplier: String,
    class: String,
    amount: u64,
    currency: String,
    #[serde(flatten)]
    options: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct Step {
    at: u64,
    #[serde(flatten)]
    event: Event,
    #[serde(default)]
    expect: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Event {
    Submit,
    Advance,
    Revoke,
    RevokeIdentity,
    Release,
    Reply {
        to: String,
        status: Option<u16>,
        body: Option<Value>,
        challenge: Option<String>,
    },
    Observe {
        body: Value,
    },
    Present {
        jws: String,
    },
    Accept {
        amount: Option<u64>,
    },
    Rekey {
        supplier_keys: Value,
    },
}

/// One call, and what came of it.
pub struct Played {
    /// The function's name in the JSON mirror, and its arguments by name.
    pub function: &'static str,
    pub arguments: Value,
    /// The blob after the call.
    pub state: String,
    /// The view's fields and `actions` (their kinds), or `error` and `message`.
    pub seen: Value,
}

/// Every scenario, by name.
pub fn all() -> Result<Vec<Scenario>> {
    let mut scenarios = Vec::new();
    for entry in fs::read_dir(DIRECTORY)? {
        let path = entry?.path();
        if path.extension().is_some_and(|suffix| suffix == "json") {
            scenarios.push(Scenario::read(&path).with_context(|| format!("in {path:?}"))?);
        }
    }
    scenarios.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(scenarios)
}

impl Scenario {
    fn read(path: &Path) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Self {
            name: name.into_owned(),
            ..serde_json::from_str(&fs::read_to_string(path)?)?
        })
    }

    pub fn terms(&self) -> gate::Terms {
        let terms = &self.terms;
        gate::Terms {
            id: terms.id.clone(),
            protocol: terms.protocol.clone(),
            endpoint: terms.endpoint.clone(),
            delegator: terms.delegator.clone(),
            supplier: terms.supplier.clone(),
            class: terms.class.clone(),
            amount: terms.amount,
            currency: terms.currency.clone(),
            options: json!(terms.options).to_string(),
        }
    }

    /// The opening, then each step. A trap is an error; a failure is part of the story.
    pub fn play(&self) -> Result<Vec<Played>> {
        let mut player = Player::default();
        let opening = player.open(&self.terms(), self.start)?;
        if let Some(message) = opening.seen.get("message") {
            bail!("the gate did not open: {message}");
        }
        let mut played = vec![opening];
        for step in &self.steps {
            played.push(player.play(&step.event, self.start + step.at)?);
        }
        Ok(played)
    }
}

impl Step {
    /// Each expectation that `seen` does not meet.
    pub fn faults(&self, seen: &Value) -> Vec<String> {
        if seen.get("error").is_some() && !self.expect.contains_key("error") {
            return vec![format!("unexpected {seen}")];
        }
        let mut faults = Vec::new();
        for (key, expected) in &self.expect {
            let handed_out = |kind: &Value| items(&seen["actions"]).contains(kind);
            let (met, field) = match key.as_str() {
                "due" => (items(expected).iter().all(handed_out), "actions"),
                "not_due" => (!items(expected).iter().any(handed_out), "actions"),
                field => (seen.get(field) == Some(expected), field),
            };
            if !met {
                faults.push(format!("expected {key} {expected}, got {}", seen[field]));
            }
        }
        faults
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// All that a host carries from one step to the next.
#[derive(Default)]
struct Player {
    state: String,
    /// The newest ticket of each kind of action.
    tickets: HashMap<String, String>,
}

/// Calls one typed function of the gate on a fresh instance, and gives the answer to `$take`.
macro_rules! call {
    ($player:ident.$take:ident, $name:literal, $method:ident($($argument:ident),*)) => {{
        let Instance { store, typed, .. } = &mut Instance::fresh()?;
        let answer = typed.holdback_core_gate().$method(store, $($argument),*)?;
        let seen = answer.map_or_else(failure, |answer| $player.$take(answer));
        Played {
            function: concat!("gate.", $name),
            arguments: json!({$(stringify!($argument): $argument),*}),
            state: $player.state.clone(),
            seen,
        }
    }};
}

impl Player {
    fn open(&mut self, terms: &gate::Terms, now: u64) -> Result<Played> {
        Ok(call!(self.step, "open", call_open(terms, now)))
    }

    fn play(&mut self, event: &Event, now: u64) -> Result<Played> {
        let state = &self.state.clone();
        let options = "";
        Ok(match event {
            Event::Submit => call!(self.step, "submit", call_submit(state, now)),
            Event::Advance => call!(self.step, "advance", call_advance(state, now)),
            Event::Revoke => call!(self.step, "revoke", call_revoke(state, options, now)),
            Event::RevokeIdentity => call!(
                self.step,
                "revoke_identity",
                call_revoke_identity(state, options, now)
            ),
            Event::Release => call!(self.view, "release", call_release(state, now)),
            Event::Reply {
                to,
                status,
                body,
                challenge,
            } => {
                let outcome = &gate::Outcome {
                    ticket: self.tickets.get(to).unwrap_or(to).clone(),
                    status: *status,
                    body: body.as_ref().map(text).unwrap_or_default(),
                    challenge: challenge.clone(),
                };
                call!(self.step, "reply", call_reply(state, outcome, now))
            }
            Event::Observe { body } => {
                let body = &text(body);
                call!(self.step, "observe", call_observe(state, body, now))
            }
            Event::Present { jws } => call!(self.step, "present", call_present(state, jws, now)),
            &Event::Accept { amount } => {
                call!(self.step, "accept", call_accept(state, amount, now))
            }
            Event::Rekey { supplier_keys } => {
                let options = &json!({"supplier_keys": supplier_keys}).to_string();
                call!(self.step, "rekey", call_rekey(state, options, now))
            }
        })
    }

    fn step(&mut self, step: gate::Step) -> Value {
        let mut seen = self.view(step.view);
        seen["actions"] = step.actions.iter().map(|a| a.kind.as_str()).collect();
        let tickets = step.actions.into_iter().map(|a| (a.kind, a.ticket));
        self.tickets.extend(tickets);
        self.state = step.state;
        seen
    }

    fn view(&self, view: gate::View) -> Value {
        let mut seen = json!(view);
        for field in ["task", "obligation", "authority"] {
            seen[field] = text(&seen[field]).to_snake_case().into();
        }
        seen
    }
}

fn failure(failure: Failure) -> Value {
    json!({"error": failure.code, "message": failure.message})
}

/// A string as it is, and anything else as compact JSON.
fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
