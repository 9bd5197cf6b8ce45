//! Which worlds the search takes as one: those that differ only in their audit records, and in the
//! ids that the engine mints for its requests. Times are kept.

use std::hash::{Hash, Hasher};

use serde_json::Value;

use super::host::{Phase, Process, batch_of};
use super::world::{Hold, World};
use crate::fingerprint::{hash_of, is_set_aside};
use crate::rows::parse;

impl Hash for World {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.now, &self.buyer.store, &self.strays, &self.shop).hash(hasher);
        (&self.wishes, &self.auditor, self.violation).hash(hasher);
        self.lives.iter().for_each(|it| it.hold.hash(hasher));
        for process in &self.processes {
            process.hash(hasher);
            // A row's version is set aside, and yet decides whether a paused commit will hold.
            if let Phase::Committing(step, _) = &process.phase {
                (batch_of(step).map(|it| self.buyer.store.admits(it))).hash(hasher);
            }
        }
    }
}

impl Hash for Hold {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let facts = || hash_of(&holdback::gate::timed_facts(&self.state).expect("it is sound"));
        (self.facts.get_or_init(facts), self.due_at).hash(hasher);
    }
}

impl Hash for Process {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.role, self.life, &self.heard).hash(hasher);
        (self.caller_has_gone, self.was_awaited, self.was_paused).hash(hasher);
        self.facts.get_or_init(|| self.progress()).hash(hasher);
        std::mem::discriminant(&self.phase).hash(hasher);
        match &self.phase {
            Phase::Asking(request) => request.hash(hasher),
            Phase::Answered(said) => said.hash(hasher),
            Phase::Committing(_, decided_at) => decided_at.hash(hasher),
            Phase::Deciding | Phase::Asleep => {}
        }
    }
}

impl Process {
    /// Where its command has got to, and what it is about to write.
    fn progress(&self) -> u64 {
        let next = serde_json::json!(self.input.next);
        let mut stage = next.as_str().map_or(Value::Null, parse);
        blank_minted_ids(&mut stage);
        let mut written = Vec::new();
        if let Phase::Committing(step, _) = &self.phase {
            for entry in batch_of(step).iter().flat_map(|it| &it.set) {
                match &entry.value {
                    Some(row) if entry.key.starts_with("delegations/") => {
                        written.push(hash_of(&parse::<Hold>(row)));
                    }
                    _ if is_set_aside(&entry.key) => {}
                    value => written.push(hash_of(&(&entry.key, value))),
                }
            }
        }
        hash_of(&(stage, written))
    }
}

fn blank_minted_ids(value: &mut Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(blank_minted_ids),
        Value::Array(items) => items.iter_mut().for_each(blank_minted_ids),
        Value::String(id) if id.len() == 32 && id.bytes().all(|it| it.is_ascii_hexdigit()) => {
            id.clear();
        }
        _ => {}
    }
}
