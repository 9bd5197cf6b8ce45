//! The background commands in flight: one for a key, and a group's share at a time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use holdback::engine::Job;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Host;
use crate::lock;

#[derive(Default)]
pub(super) struct Jobs(Mutex<InFlight>);

#[derive(Default)]
struct InFlight {
    keys: HashSet<String>,
    /// How many jobs each has, running or waiting, and their turns.
    groups: HashMap<String, (usize, Arc<Semaphore>)>,
}

/// A job's place, which is free again once this is dropped.
pub(super) struct Slot {
    host: Host,
    key: String,
    group: String,
    turns: Arc<Semaphore>,
    turn: Option<OwnedSemaphorePermit>,
}

impl Jobs {
    pub fn counts(&self) -> BTreeMap<String, usize> {
        let jobs = lock(&self.0);
        let groups = jobs.groups.iter();
        (groups.map(|(group, (count, _))| (group.clone(), *count))).collect()
    }
}

impl Slot {
    /// There is none if a job with the same key is in flight.
    pub fn reserve(host: &Host, job: &Job) -> Option<Self> {
        let mut jobs = lock(&host.0.jobs.0);
        if !jobs.keys.insert(job.key.clone()) {
            return None;
        }
        let new = || (0, Arc::new(Semaphore::new(job.share)));
        let (count, turns) = jobs.groups.entry(job.group.clone()).or_insert_with(new);
        *count += 1;
        Some(Self {
            host: host.clone(),
            key: job.key.clone(),
            group: job.group.clone(),
            turns: Arc::clone(turns),
            turn: None,
        })
    }

    pub async fn take_turn(&mut self) {
        self.turn = Arc::clone(&self.turns).acquire_owned().await.ok();
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut jobs = lock(&self.host.0.jobs.0);
        jobs.keys.remove(&self.key);
        match jobs.groups.get_mut(&self.group) {
            Some((count @ 2.., _)) => *count -= 1,
            _ => drop(jobs.groups.remove(&self.group)),
        }
    }
}
