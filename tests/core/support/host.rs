//! A host of the engine, in memory, through its JSON export: a key-value store, a clock that moves
//! only when everything sleeps, and a `World` that answers the actions.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use serde_json::{Value, json};

use super::keys::OVERSIGHT_KEY;
use super::{BUYER, START, merge, parse};

/// Answers an action, given its kind and its content, as in `("http", {"url": ..})`.
pub type World<'w> = &'w mut dyn FnMut(&str, &Value) -> Value;
/// A command's reply, or its `{"code", "message"}`.
pub type Outcome = Result<Value, Value>;

/// No command in a test takes this many steps.
const PATIENCE: usize = 100_000;

pub struct Host {
    pub config: Value,
    /// Shared with any `beside`.
    pub store: Rc<RefCell<BTreeMap<String, String>>>,
    pub now: u64,
    pub has_worker: bool,
    pub caller_has_gone: bool,
    pub streams: usize,
    pub clients: Vec<&'static str>,
    pub notices: Vec<Value>,
    pub jobs: VecDeque<Value>,
    pub commits: usize,
    /// Each request to the engine, once this is set.
    pub requests: Option<Vec<Value>>,
    /// Unwinds with [`Killed`] after so many moments, of which a commit has one before and one after.
    pub kill_in: Option<usize>,
    memory: BTreeMap<String, String>,
    signals: BTreeSet<String>,
}

pub struct Killed;

pub fn no_world(kind: &str, action: &Value) -> Value {
    panic!("nothing should be performed, and the action is {kind} {action}")
}

impl Host {
    /// `changes` go over the configuration, which has only a store.
    pub fn new(changes: Value) -> Self {
        let mut host = Self {
            config: merge(json!({ "store": { "kind": "key_value" } }), changes),
            store: Rc::default(),
            now: START,
            has_worker: false,
            caller_has_gone: false,
            streams: 0,
            clients: Vec::new(),
            notices: Vec::new(),
            jobs: VecDeque::new(),
            commits: 0,
            requests: None,
            kill_in: None,
            memory: BTreeMap::new(),
            signals: BTreeSet::new(),
        };
        host.run(json!({ "open_store": {} }), &mut no_world)
            .unwrap();
        host
    }

    pub fn buyer() -> Self {
        let oversight = OVERSIGHT_KEY.jwks().to_string();
        Self::new(json!({ "gate": { "delegator": BUYER, "oversight": oversight } }))
    }

    /// Another process on the same store, or this one after a crash.
    pub fn beside(&self) -> Self {
        Self {
            store: self.store.clone(),
            now: self.now,
            ..Self::new(self.config.clone())
        }
    }

    /// Runs a command to its end, and gives its first reply. Jobs run only while it sleeps.
    pub fn run(&mut self, command: Value, world: World) -> Outcome {
        self.pursue(json!({ "command": command }), world)
    }

    /// Runs the jobs that are waiting, and those that they start.
    pub fn run_jobs(&mut self, world: World) {
        while let Some(job) = self.jobs.pop_front() {
            if let Err(error) = self.pursue(json!({ "next": job["next"] }), world) {
                panic!("the job {} failed: {error}", job["key"]);
            }
        }
    }

    /// One pass of the worker. Gives when the next is due.
    pub fn run_due(&mut self, world: World) -> Option<u64> {
        let had_worker = std::mem::replace(&mut self.has_worker, true);
        let reply = self.run(json!({ "run_due": {} }), world).unwrap();
        self.has_worker = had_worker;
        reply["due_at"].as_u64()
    }

    /// Goes on from any input, such as `{"next", "answer"}`.
    pub fn pursue(&mut self, mut input: Value, world: World) -> Outcome {
        let (mut outcome, mut topic) = (None, None);
        for _ in 0..PATIENCE {
            let step = self.step(&input);
            topic = step["watch"].as_str().map(String::from).or(topic);
            outcome = outcome.or(outcome_of(&step));
            if step["next"].is_null() {
                return outcome.unwrap();
            }
            let answer = only_member(&step["action"]).map(|(kind, action)| match kind {
                "sleep" => self.sleep(action, topic.as_deref(), world),
                _ => world(kind, action),
            });
            input = json!({ "next": step["next"], "answer": answer });
        }
        panic!("the command does not end")
    }

    /// Takes one step, and commits it.
    pub fn step(&mut self, input: &Value) -> Value {
        loop {
            let step = self.decide(input);
            self.pass_moment(&step);
            if self.commit(&step) {
                self.pass_moment(&step);
                return step;
            }
        }
    }

    fn pass_moment(&mut self, step: &Value) {
        if let Some(left) = self.kill_in.filter(|_| !step["writes"].is_null()) {
            self.kill_in = left.checked_sub(1);
            if left == 0 {
                std::panic::resume_unwind(Box::new(Killed));
            }
        }
    }

    /// A step's reads and its decision, with nothing committed. It is for staging a race.
    pub fn decide(&mut self, input: &Value) -> Value {
        let mut rows = json!({});
        loop {
            let mut jobs = BTreeMap::<&str, usize>::new();
            for job in &self.jobs {
                *jobs.entry(job["group"].as_str().unwrap()).or_default() += 1;
            }
            let mut host = json!({
                "has_worker": self.has_worker, "jobs": jobs,
                "streams": self.streams, "clients": self.clients,
            });
            if self.caller_has_gone {
                host["caller_has_gone"] = true.into();
            }
            let input = merge(
                input.clone(),
                json!({ "rows": rows, "now": self.now, "host": host }),
            );
            let request = json!({ "config": self.config, "input": input });
            let step = parse(&holdback::run_engine(request.to_string()));
            if let Some(requests) = &mut self.requests {
                requests.push(request);
            }
            if let Some(topic) = step["watch"].as_str() {
                self.signals.remove(topic);
            }
            if step["reads"].is_null() {
                return step;
            }
            for read in items(&step["reads"]) {
                rows[read["id"].as_str().unwrap()] = self.fetch(read);
            }
        }
    }

    /// Commits a step's writes, and takes its notices and jobs. False on a conflict.
    pub fn commit(&mut self, step: &Value) -> bool {
        let batch = &step["writes"]["batch"];
        let mut store = self.store.borrow_mut();
        let holds = |entry: &Value| {
            store.get(&text(&entry["key"])).map(String::as_str) == entry["value"].as_str()
        };
        if !items(&batch["expect"]).iter().all(holds) {
            return false;
        }
        self.commits += usize::from(!batch.is_null());
        for entry in items(&batch["set"]) {
            set(&mut store, entry);
        }
        for notice in items(&step["notices"]) {
            match only_member(notice).unwrap() {
                ("remember", entry) => set(&mut self.memory, entry),
                ("signal", signal) => drop(self.signals.insert(text(&signal["topic"]))),
                _ => {}
            }
            self.notices.push(notice.clone());
        }
        for job in items(&step["jobs"]) {
            if self.jobs.iter().all(|twin| twin["key"] != job["key"]) {
                self.jobs.push_back(job.clone());
            }
        }
        true
    }

    /// The rows of a table, in the order of its key.
    pub fn rows(&self, table: &str) -> Vec<Value> {
        let store = self.store.borrow();
        let entries = store.range(format!("{table}/")..format!("{table}/~"));
        entries.map(|(_, row)| parse(row)).collect()
    }

    /// The content of each notice of one kind, such as `log` or `record`.
    pub fn noticed(&self, kind: &str) -> Vec<&Value> {
        self.notices.iter().filter_map(|it| it.get(kind)).collect()
    }

    fn fetch(&self, read: &Value) -> Value {
        let store = self.store.borrow();
        let entry = |(key, value)| json!({ "key": key, "value": value });
        let found: Vec<_> = if let Some(key) = read["get"].as_str() {
            Vec::from_iter(store.get_key_value(key).map(entry))
        } else if let Some(key) = read["recall"].as_str() {
            Vec::from_iter(self.memory.get_key_value(key).map(entry))
        } else {
            let scan = &read["scan"];
            let entries = store.range(text(&scan["start"])..text(&scan["end"]));
            let limit = scan["limit"].as_u64().unwrap() as usize;
            entries.take(limit).map(entry).collect()
        };
        found.into()
    }

    fn sleep(&mut self, sleep: &Value, topic: Option<&str>, world: World) -> Value {
        let had_jobs = !self.jobs.is_empty();
        self.run_jobs(world);
        let began = self.now;
        if !had_jobs && !topic.is_some_and(|topic| self.signals.remove(topic)) {
            let latest = began + sleep["at_most"].as_u64().unwrap();
            self.now = sleep["until"]
                .as_u64()
                .unwrap_or(latest)
                .clamp(began, latest);
        }
        json!({ "woke": { "slept": self.now - began } })
    }
}

pub fn outcome_of(step: &Value) -> Option<Outcome> {
    let error = step.get("error").cloned().map(Err);
    error.or(step.get("reply").cloned().map(Ok))
}

#[track_caller]
pub fn assert_refused(outcome: Outcome, code: &str, words: &str) {
    let error = outcome.expect_err(code);
    assert_eq!(error["code"], code, "{error}");
    assert!(text(&error["message"]).contains(words), "{error}");
}

fn only_member(value: &Value) -> Option<(&str, &Value)> {
    let (name, content) = value.as_object()?.iter().next()?;
    Some((name, content))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn set(map: &mut BTreeMap<String, String>, entry: &Value) {
    match entry["value"].as_str() {
        Some(value) => map.insert(text(&entry["key"]), value.to_owned()),
        None => map.remove(&text(&entry["key"])),
    };
}
