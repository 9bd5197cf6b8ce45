//! Which worlds the search takes as one: those that differ only in times, backoff, the numbers of
//! attempts, and audit records. Whatever is not set aside here keeps two worlds apart.

use std::hash::{Hash, Hasher};

use serde_json::Value;

use crate::clock::{HOUR, START};
use crate::downstream::Attempt;
use crate::host::{Host, Waiting};
use crate::network::Exchange;
use crate::rows::{Hold, LedgerRow, parse};
use crate::store::Store;
use crate::world::{Deal, World};

/// The facts of a state stand for its row and its index entries. The engine decides nothing by the
/// rest of these, and the auditor holds the journal to the rows.
const TABLES_SET_ASIDE: [&str; 6] = [
    "delegation",
    "ledgers",
    "records/",
    "ledger_records/",
    "journal",
    "results/",
];

/// Left out of the hash.
#[derive(Clone, Debug, Default)]
pub struct Aside<T>(pub T);

impl<T> Hash for Aside<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

pub fn is_set_aside(key: &str) -> bool {
    TABLES_SET_ASIDE.iter().any(|it| key.starts_with(it))
}

pub fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Hash for World {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.buyer, &self.supplier, &self.deals, &self.backup).hash(hasher);
        (self.tokens, self.signer, self.has_extension).hash(hasher);
        (self.old_cancel.is_some(), self.violation).hash(hasher);
    }
}

impl Hash for Deal {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Self {
            id: _,
            plan: _,
            auditor,
            hold,
            is_cooperative,
            sent_with,
            sleepers,
            network,
            ledger,
            work_id,
            tasks,
            tasks_made,
            push_token,
            executor,
            attempts,
            last_lease_ends_at,
            callbacks,
            orders,
        } = self;
        (auditor, hold, is_cooperative, sent_with, sleepers, network).hash(hasher);
        (ledger, work_id, tasks, tasks_made, push_token, executor).hash(hasher);
        (attempts, last_lease_ends_at, callbacks, orders).hash(hasher);
    }
}

impl Hash for Host {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.store, &self.memory).hash(hasher);
    }
}

impl Hash for Store {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        for (key, value) in self.entries() {
            if key.starts_with("barred_suppliers/") {
                key.hash(hasher);
            } else if !is_set_aside(key) {
                (key, value).hash(hasher);
            }
        }
    }
}

impl Hash for Hold {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let facts = || hash_of(&holdback::gate::facts(&self.state, HOUR).expect("it is sound"));
        self.facts.get_or_init(facts).hash(hasher);
    }
}

impl Hash for LedgerRow {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let facts = || hash_of(&holdback::ledger::facts(&self.state).expect("it is sound"));
        self.facts.get_or_init(facts).hash(hasher);
    }
}

impl Hash for Exchange {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.request, &self.leg, &self.waiting).hash(hasher);
    }
}

impl Hash for Attempt {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.effect, &self.waiting, self.is_awaited, self.fate).hash(hasher);
        self.lease.ends_at.hash(hasher);
    }
}

impl Hash for Waiting {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let (next, facts) = &*self.next;
        let facts = facts.get_or_init(|| {
            let Ok(Value::String(text)) = serde_json::to_value(next) else {
                panic!("a continuation is JSON in a string")
            };
            let mut stage = parse(&text);
            blank("", &mut stage);
            hash_of(&stage)
        });
        (&self.origin, facts).hash(hasher);
    }
}

/// Takes out of a continuation its times, the claims that it is having signed, and the number of
/// any call that is repeated without end. The numbers of sends and of effects' attempts stay.
fn blank(name: &str, value: &mut Value) {
    const REPEATED: [&str; 5] = ["poll", "find", "cancel", "compensate", "answer"];
    match value {
        Value::Object(members) => {
            if name == "reversal" {
                members.remove("number");
            }
            members.iter_mut().for_each(|(name, it)| blank(name, it));
        }
        Value::Array(items) => items.iter_mut().for_each(|it| blank(name, it)),
        Value::Number(it) if REPEATED.contains(&name) || it.as_u64() >= Some(START) => {
            *value = Value::Null;
        }
        Value::String(_) if name == "input" => *value = Value::Null,
        _ => {}
    }
}
