//! The engine's native host: it loads, calls, saves and performs I/O, and decides nothing.
//!
//! Each command runs in a task of its own, so a caller that goes away cuts no write or request.

mod actions;
mod command;
mod jobs;
mod signals;
mod store;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Context;
use holdback::engine::store::Opening;
use holdback::engine::{self, Command, GateConfig, Reply, buyer, guard, operator};
use holdback::wit::types::Failure;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use actions::Relaying;
pub use store::Location;

use crate::front::{Front, Fronts};
use crate::key::SigningKey;

/// A handle on one store's engine. Clones share it.
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    config: engine::Config,
    store: store::Store,
    fronts: Fronts,
    jobs: jobs::Jobs,
    signals: signals::Signals,
    memory: Mutex<HashMap<String, String>>,
    /// The upstream that each endpoint of a card was learned from.
    connected: Mutex<HashMap<String, Arc<dyn Front>>>,
    has_worker: AtomicBool,
    streams: AtomicUsize,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

/// What goes with one command.
#[derive(Default)]
pub struct Given {
    /// Signs its rulings and approvals.
    pub key: Option<Arc<SigningKey>>,
    /// The upstream whose credentials it has, and through which its requests go.
    pub front: Option<Arc<dyn Front>>,
    /// Where its relays go, to be performed.
    pub relays: Option<mpsc::Sender<Relaying>>,
    /// Cancelled when the client whose request it serves has left.
    pub gone: CancellationToken,
}

/// Why a command has no reply.
#[derive(Debug)]
pub enum Error {
    /// The engine refused it, and nothing has changed.
    Refused(Failure),
    /// The store failed, perhaps in the middle of a commit.
    Store(anyhow::Error),
    /// It was dropped while it slept, since the host is stopping or its client has left.
    Dropped,
}

impl Host {
    /// A host with no gate, no upstream and no worker, on a store that exists. What it makes due is
    /// left to the workers of other processes.
    pub async fn operator(location: &Location) -> anyhow::Result<Self> {
        let opening = Opening {
            create: false,
            migrate: false,
            read_only: false,
        };
        Self::open(location, opening, None, Fronts::default()).await
    }

    pub async fn open(
        location: &Location,
        opening: Opening,
        gate: Option<GateConfig>,
        fronts: Fronts,
    ) -> anyhow::Result<Self> {
        let failed = || format!("cannot open the store {location}");
        let host = Self(Arc::new(Shared {
            config: engine::Config {
                store: location.kind().into(),
                gate,
                ledger: None,
            },
            store: store::Store::open(location, opening.create).with_context(failed)?,
            fronts,
            jobs: jobs::Jobs::default(),
            signals: signals::Signals::default(),
            memory: Mutex::default(),
            connected: Mutex::default(),
            has_worker: AtomicBool::new(false),
            streams: AtomicUsize::new(0),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }));
        (host.run(Command::OpenStore(opening)).await).with_context(failed)?;
        Ok(host)
    }

    pub async fn run(&self, command: Command) -> Result<Reply, Error> {
        self.run_with(command, Given::default()).await
    }

    /// The command starts at once. Dropping the future ends it only at a sleep before its reply.
    pub fn run_with(
        &self,
        command: Command,
        given: Given,
    ) -> impl Future<Output = Result<Reply, Error>> + Send + use<> {
        let (caller, reply) = oneshot::channel();
        command::start(self, command, given, caller);
        async { reply.await.unwrap_or(Err(Error::Dropped)) }
    }

    pub async fn buyer(&self, it: buyer::Command, given: Given) -> Result<buyer::Reply, Error> {
        match self.run_with(Command::Buyer(it), given).await? {
            Reply::Buyer(reply) => Ok(reply),
            _ => Err(Error::unexpected()),
        }
    }

    pub async fn operate(
        &self,
        it: operator::Command,
        given: Given,
    ) -> Result<operator::Reply, Error> {
        match self.run_with(Command::Operator(it), given).await? {
            Reply::Operator(reply) => Ok(reply),
            _ => Err(Error::unexpected()),
        }
    }

    pub async fn guard(&self, it: guard::Command, given: Given) -> Result<guard::Reply, Error> {
        match self.run_with(Command::Guard(it), given).await? {
            Reply::Guard(reply) => Ok(*reply),
            _ => Err(Error::unexpected()),
        }
    }

    /// From now until [`Self::stop`], whatever comes due is done here.
    pub fn start_worker(&self) {
        self.0.has_worker.store(true, Ordering::Relaxed);
        let host = self.clone();
        self.0.tasks.spawn(async move {
            while !host.0.stopping.is_cancelled() {
                match host.run(Command::Work {}).await {
                    Ok(_) | Err(Error::Dropped) => {}
                    Err(error) => tracing::error!(%error, "cannot look for due work"),
                }
                let pause = tokio::time::sleep(Duration::from_secs(1));
                host.0.stopping.run_until_cancelled(pause).await;
            }
        });
    }

    /// Drops the commands that sleep, starts no more jobs, and waits for the rest. Whatever is cut
    /// short is in the store, and the next worker resumes it.
    pub async fn stop(&self) {
        self.0.stopping.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }
}

impl Given {
    pub fn key(key: &Arc<SigningKey>) -> Self {
        Self {
            key: Some(Arc::clone(key)),
            ..Self::default()
        }
    }
}

impl Error {
    /// The engine's own error, if it gave one.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Refused(failure) => Some(failure),
            _ => None,
        }
    }

    fn unexpected() -> Self {
        Self::Refused(Failure {
            code: "invalid_input".to_owned(),
            message: "the command has no reply of that kind".to_owned(),
            detail: "{}".to_owned(),
        })
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Refused(failure) => f.write_str(&failure.message),
            Self::Store(cause) => write!(f, "{cause:#}"),
            Self::Dropped => f.write_str("the gateway is stopping"),
        }
    }
}

impl std::error::Error for Error {}

/// Unix milliseconds.
pub fn now() -> u64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.map_or(0, |it| it.as_millis().try_into().unwrap_or(u64::MAX))
}
