//! Lets a command sleep until another one changes what it waits for.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::{Host, now};
use crate::lock;

const NEVER: u64 = u64::MAX;

#[derive(Default)]
pub(super) struct Signals(Mutex<HashMap<String, Vec<Arc<Bell>>>>);

struct Bell {
    /// The earliest time that any signal since the last sleep has named.
    due_at: AtomicU64,
    rung: Notify,
}

/// One command's. A signal that comes while the command is awake ends its next sleep.
pub(super) struct Watch {
    host: Host,
    topics: Vec<String>,
    bell: Arc<Bell>,
}

impl Signals {
    pub fn send(&self, topic: &str, due_at: Option<u64>) {
        for bell in lock(&self.0).get(topic).into_iter().flatten() {
            let due_at = due_at.unwrap_or(0);
            if bell.due_at.fetch_min(due_at, Ordering::SeqCst) > due_at {
                bell.rung.notify_one();
            }
        }
    }
}

impl Watch {
    pub fn new(host: &Host) -> Self {
        Self {
            host: host.clone(),
            topics: Vec::new(),
            bell: Arc::new(Bell {
                due_at: AtomicU64::new(NEVER),
                rung: Notify::new(),
            }),
        }
    }

    pub fn add(&mut self, topic: String) {
        if !self.topics.contains(&topic) {
            let mut watched = lock(&self.host.0.signals.0);
            (watched.entry(topic.clone()).or_default()).push(Arc::clone(&self.bell));
            self.topics.push(topic);
        }
    }

    /// Gives the real milliseconds that it slept.
    pub async fn sleep(&self, until: Option<u64>, at_most: u64) -> u64 {
        let (began, until) = (Instant::now(), until.unwrap_or(NEVER));
        let wait = Duration::from_millis(until.saturating_sub(now()).min(at_most));
        drop(tokio::time::timeout(wait, self.signalled_before(until)).await);
        self.bell.due_at.store(NEVER, Ordering::SeqCst);
        began.elapsed().as_millis().try_into().unwrap_or(NEVER)
    }

    pub async fn signalled(&self) {
        self.signalled_before(NEVER).await;
        self.bell.due_at.store(NEVER, Ordering::SeqCst);
    }

    async fn signalled_before(&self, until: u64) {
        while self.bell.due_at.load(Ordering::SeqCst) >= until {
            self.bell.rung.notified().await;
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        for topic in &self.topics {
            let mut watched = lock(&self.host.0.signals.0);
            if let Some(bells) = watched.get_mut(topic) {
                bells.retain(|bell| !Arc::ptr_eq(bell, &self.bell));
                if bells.is_empty() {
                    watched.remove(topic);
                }
            }
        }
    }
}
