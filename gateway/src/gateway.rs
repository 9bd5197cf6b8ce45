//! A running gateway, less its listener: the engine, its budgets, its worker and the fronts.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use holdback::engine::GateConfig;
use holdback::engine::store::Opening;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::{Config, read_text};
use crate::front::Fronts;
use crate::host::{Host, Location};
use crate::key::SigningKey;
use crate::{budgets, steps};

/// Clones share it.
#[derive(Clone)]
pub struct Gateway(Arc<Parts>);

pub struct Parts {
    pub config: Config,
    pub host: Host,
    pub fronts: Fronts,
    /// The oversight key, unless the configuration names only public ones.
    pub key: Option<Arc<SigningKey>>,
    /// Cancelled when a shutdown begins. A stream that could go on for ever should end then.
    pub stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Deref for Gateway {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Gateway {
    /// Opens the store, sets the budgets, and resumes whatever an earlier process left open.
    pub async fn start(config: Config) -> Result<Self> {
        let fronts = Fronts::new(&config)?;
        let location = config.location()?;
        let (oversight, key) = oversight(&config)?;
        let gate = gate(&config, &fronts, Some(oversight));
        let host = Host::open(&location, Opening::default(), Some(gate), fronts.clone()).await?;
        budgets::set(&config, &host).await?;
        host.start_worker();
        let gateway = Self(Arc::new(Parts {
            config,
            host,
            fronts,
            key,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }));
        for front in gateway.fronts.iter() {
            let starting = Arc::clone(front).start(gateway.clone());
            tokio::spawn(gateway.stopping.clone().run_until_cancelled_owned(starting));
        }
        Ok(gateway)
    }

    /// For work that a client who leaves must not cut. A shutdown waits for it.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.tasks.spawn(work)
    }

    /// Finishes what is in flight, within the configured limit. The next start resumes the rest.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        let finish = async {
            self.tasks.wait().await;
            self.host.stop().await;
        };
        let limit = self.config.limits.shutdown_timeout.to_std();
        if tokio::time::timeout(limit, finish).await.is_err() {
            tracing::warn!("stopping with work in flight, which the next start resumes");
        }
        for front in self.fronts.iter() {
            front.stop().await;
        }
    }
}

impl Config {
    pub fn location(&self) -> Result<Location> {
        Location::parse(self.store.expose(), &self.directory)
    }
}

pub fn gate(config: &Config, fronts: &Fronts, oversight: Option<String>) -> GateConfig {
    let mut recipes = BTreeMap::new();
    for upstream in fronts.iter().map(|front| front.upstream()) {
        for recipe in &upstream.config.recipes {
            recipes.insert(recipe.name.to_string(), steps::declare(upstream, recipe));
        }
    }
    GateConfig {
        delegator: config.delegator.to_string(),
        oversight,
        has_credentials_callback: true,
        recipes,
        require_budget: config.require_budget.unwrap_or(!config.budgets.is_empty()),
        ..GateConfig::default()
    }
}

/// The public keys whose rulings count, and the private one if the gateway has it.
fn oversight(config: &Config) -> Result<(String, Option<Arc<SigningKey>>)> {
    if let Some(path) = &config.oversight {
        let keys = read_text(path).map_err(|why| anyhow!(why))?;
        return Ok((holdback::evidence::public_keys(&keys)?, None));
    }
    let (key, is_new) = SigningKey::load_or_make(&config.oversight_signing_key)?;
    if is_new {
        tracing::warn!(
            file = %config.oversight_signing_key.display(),
            "made the oversight key: back it up, keep it from the agent, and give every replica the same"
        );
    }
    let keys = holdback::evidence::public_keys(&key.public_jwk())?;
    Ok((keys, Some(Arc::new(key))))
}
