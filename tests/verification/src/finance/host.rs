//! The loop that every host has, cut into its smallest moves: one read, one commit or one action.

use std::sync::{Arc, LazyLock};

use holdback::engine::buyer::{RecipeCall, RecipeStep};
use holdback::engine::store::{Batch, Writes};
use holdback::engine::{self, Action, Answer, Config, HostState, Input, Step};
use serde_json::{Value, json};

use super::auditor::{Commit, Intent};
use super::company::{self, PROVIDER};
use super::{Flaw, World};
use crate::clock::{HOUR, MINUTE};
use crate::host::going_on;
use crate::keys::{self, Key, OVERSIGHT};
use crate::rows::{decode, parse};
use crate::setting::BUYER;

static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let steps = ["call", "find", "undo", "verify", "fee", "price"];
    let recipe =
        json!({ "steps": steps, "supplier": PROVIDER, "lease": 2 * MINUTE, "repeatable": true });
    let gate = json!({
        "delegator": BUYER, "oversight": keys::jwks([&*OVERSIGHT]), "recipes": { "order": recipe },
    });
    decode(json!({ "store": { "kind": "key_value" }, "gate": gate }))
});

/// A command or a job, in mid-course.
pub struct Process {
    /// The command's name, or the job's key.
    name: String,
    input: Input,
    /// What whoever gave the command meant by it.
    intent: Option<Arc<Intent>>,
    signer: &'static Key,
    phase: Phase,
}

enum Phase {
    Deciding,
    /// The step, and when it was decided.
    Committing(Box<Step>, u64),
    Acting(Box<Action>),
}

impl World {
    pub(super) fn start(&mut self, command: Value, intent: Option<Intent>, signer: &'static Key) {
        let name = command.to_string();
        self.log(format_args!(
            "{}",
            name.replace(&json!(signer.jwk).to_string(), signer.kid)
        ));
        self.processes.push(Process {
            name,
            input: Input {
                command: Some(decode(command)),
                ..Input::default()
            },
            intent: intent.map(Arc::new),
            signer,
            phase: Phase::Deciding,
        });
    }

    pub(super) fn go_on_with_one(&mut self) {
        let process = self
            .processes
            .swap_remove(self.random.usize(..self.processes.len()));
        let process = self.go_on(process);
        self.processes.extend(process);
    }

    /// Takes every command and job to its end.
    pub(super) fn finish(&mut self) {
        while !self.processes.is_empty() {
            self.go_on_with_one();
        }
    }

    pub(super) fn crash(&mut self) {
        self.log(format_args!("Every process dies."));
        self.reach("crash");
        self.processes.clear();
        self.start_up();
    }

    fn go_on(&mut self, mut process: Process) -> Option<Process> {
        match std::mem::replace(&mut process.phase, Phase::Deciding) {
            Phase::Deciding => self.decide(process),
            Phase::Committing(step, decided_at) => {
                process.input.rows.clear();
                let Some(Writes::Batch(batch)) = &step.writes else {
                    panic!("the engine gives a key-value store SQL");
                };
                match self.commit(batch, process.intent.as_deref(), decided_at) {
                    true => self.follow(process, *step),
                    false => Some(process),
                }
            }
            Phase::Acting(action) => {
                process.input.answer = Some(self.perform(&action, process.signer)?);
                Some(process)
            }
        }
    }

    fn decide(&mut self, mut process: Process) -> Option<Process> {
        let ahead = if self.flaw == Some(Flaw::KeepsLocalTime) {
            5 * HOUR
        } else {
            0
        };
        let input = Input {
            now: self.now + ahead,
            host: HostState {
                has_worker: true,
                ..HostState::default()
            },
            ..process.input.clone()
        };
        let step = engine::run(&CONFIG, input);
        if step.writes.is_some() {
            process.phase = Phase::Committing(Box::new(step), self.now);
            return Some(process);
        }
        if step.reads.is_empty() {
            return self.follow(process, step);
        }
        // Reads are no snapshot, so sometimes only one is fetched before others move.
        let fetched = [1, usize::MAX, usize::MAX][self.random.usize(..3)];
        for read in step.reads.into_iter().take(fetched) {
            (process.input.rows).insert(read.id, self.store.fetch(&read.source));
        }
        Some(process)
    }

    /// Takes what a step says, once its writes have committed.
    fn follow(&mut self, mut process: Process, step: Step) -> Option<Process> {
        if let Some(error) = &step.error {
            self.log(format_args!("    the engine refuses: {}", error.message));
            let cause = parse::<Value>(&error.detail)["cause"]
                .as_str()
                .map(String::from);
            self.reach(&format!(
                "refused_{}",
                cause.as_ref().unwrap_or(&error.code)
            ));
            let may_hold_more = company::may_meet_a_budget(&process.name);
            let verdict = self.auditor.see_refusal(&error.code, may_hold_more);
            self.judge(verdict);
        }
        if process.name.contains(r#""verify":{"#) && step.reply.is_some() {
            self.verified = Some(json!(step.reply));
        }
        for job in step.jobs {
            if self.processes.iter().all(|twin| twin.name != job.key) {
                self.processes.push(Process {
                    name: job.key,
                    input: going_on(job.next, None),
                    intent: None,
                    signer: process.signer,
                    phase: Phase::Deciding,
                });
            }
        }
        process.input = going_on(step.next?, None);
        process.phase = step
            .action
            .map_or(Phase::Deciding, |it| Phase::Acting(Box::new(it)));
        Some(process)
    }

    /// With no answer, the command is dropped: the worker is woken by a move, and starts afresh.
    fn perform(&mut self, action: &Action, signer: &Key) -> Option<Answer> {
        match action {
            Action::Sign { input, .. } => Some(signer.answer(input)),
            Action::Sleep { .. } => None,
            Action::Recipe(call) if call.not_after.is_some_and(|limit| limit <= self.now) => {
                self.lose(call, "not_started")
            }
            Action::Recipe(call) if self.random.u32(..100) < self.losses => {
                self.lose(call, "other")
            }
            Action::Recipe(call) => {
                let value = self.provide(call).to_string();
                self.log(format_args!(
                    "    {} of {} gives {value}",
                    call.step, call.request
                ));
                match self.random.u32(..100) < self.losses {
                    true => self.lose(call, "other"),
                    false => Some(decode(
                        json!({ "handled": { "returned": { "value": value } } }),
                    )),
                }
            }
            other => panic!("nothing here performs {}", json!(other)),
        }
    }

    fn lose(&mut self, call: &RecipeCall, cause: &str) -> Option<Answer> {
        self.log(format_args!("    {} of {} fails", call.step, call.request));
        self.has_lost_a_price |= call.step == RecipeStep::Price;
        Some(decode(
            json!({ "failed": { "cause": cause, "why": "lost" } }),
        ))
    }

    fn commit(&mut self, batch: &Batch, intent: Option<&Intent>, decided_at: u64) -> bool {
        let spoiled = self.flaw.map(|flaw| self.spoil(batch.clone(), flaw));
        let batch = spoiled.as_ref().unwrap_or(batch);
        if !self.store.commit(batch) {
            self.reach("conflict");
            return false;
        }
        self.run.commits += 1;
        for entry in batch.set.iter().filter(|it| it.key.starts_with("journal/")) {
            self.log(format_args!(
                "    {}",
                entry.value.as_deref().unwrap_or_default()
            ));
        }
        let written = batch.set.iter().map(|it| (&*it.key, it.value.as_deref()));
        let verdict = self.auditor.see_commit(&Commit {
            written: written.collect(),
            intent,
            decided_at,
            has_lost_a_price: self.has_lost_a_price,
            costs: self.costs(),
        });
        self.judge(verdict);
        true
    }

    /// What a flawed store makes of a batch.
    fn spoil(&self, mut batch: Batch, flaw: Flaw) -> Batch {
        let has_event = |batch: &Batch, event: &str| {
            let mut values = batch.set.iter().filter_map(|it| it.value.as_deref());
            values.any(|it| it.contains(&format!(r#""event":"{event}""#)))
        };
        match flaw {
            Flaw::LosesAPeriod if has_event(&batch, "close") => {
                batch.set.retain(|it| !it.key.starts_with("periods/"));
            }
            Flaw::LosesAnEntry if has_event(&batch, "credit") => {
                batch.set.retain(|it| !it.key.starts_with("journal/"));
            }
            Flaw::CompactsTheJournal if has_event(&batch, "close") => {
                let oldest = self.store.scan("journal/delegation", "journal/~").take(1);
                batch
                    .set
                    .extend(oldest.map(|(key, _)| engine::store::Entry {
                        key: key.to_owned(),
                        value: None,
                    }));
            }
            Flaw::AddsWithoutChecking if has_event(&batch, "hold") => self.rebase(&mut batch),
            _ => {}
        }
        batch
    }

    /// Makes the batch's changes to totals over whatever the totals are now.
    fn rebase(&self, batch: &mut Batch) {
        let is_account = |key: &str| key.starts_with("budgets/") || key.starts_with("periods/");
        for expected in batch.expect.iter_mut().filter(|it| is_account(&it.key)) {
            let written = batch.set.iter_mut().find(|it| it.key == expected.key);
            let (Some(read), Some(stored), Some(Some(written))) = (
                expected.value.as_deref(),
                self.store.get(&expected.key),
                written.map(|it| it.value.as_mut()),
            ) else {
                continue;
            };
            let held = |row: &str| parse::<Value>(row)["held"].as_i64().expect("it has totals");
            let mut row: Value = parse(stored);
            row["held"] = (held(stored) + held(written) - held(read)).into();
            (*written, expected.value) = (row.to_string(), Some(stored.to_owned()));
        }
    }
}
