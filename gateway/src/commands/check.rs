//! Validates a configuration, without touching its store or its upstreams.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use holdback::engine::store::Opening;

use crate::config::Config;
use crate::front::Fronts;
use crate::host::{Host, Location};
use crate::key::SigningKey;
use crate::{budgets, gateway};

#[derive(clap::Args)]
pub struct Args {
    /// The configuration file
    config: PathBuf,
}

pub async fn run(args: Args) -> Result<()> {
    let config = Config::load(&args.config)?;
    if config.oversight.is_none() && config.oversight_signing_key.exists() {
        SigningKey::load(&config.oversight_signing_key)?;
    }
    in_scratch_store(&config, async |_| Ok(())).await?;
    println!("{} is valid.", args.config.display());
    for (name, upstream) in config.upstreams.iter().filter(|(_, it)| !it.observes()) {
        if upstream.recipes.is_empty() {
            println!("The upstream {name:?} has no recipe, so any call that may spend is refused.");
        } else if config.budgets.is_empty() {
            println!("The file has no budget, so it puts no limit on what {name:?} may cost.");
        }
    }
    Ok(())
}

/// What a budget or a hold may be is for the engine to say, so it is asked in a temporary store
/// that has the configuration's units and budgets.
pub async fn in_scratch_store<T>(
    config: &Config,
    work: impl AsyncFnOnce(&Host) -> Result<T>,
) -> Result<T> {
    let scratch = getrandom::u64().map_err(|error| anyhow!(error))?;
    let scratch = std::env::temp_dir().join(format!("holdback-check-{scratch:x}"));
    std::fs::create_dir(&scratch)?;
    let outcome = async {
        let gate = gateway::gate(config, &Fronts::new(config)?, None);
        let store = Location::Sqlite(scratch.join("holds.db"));
        let host = Host::open(&store, Opening::default(), Some(gate), Fronts::default()).await?;
        budgets::set(config, &host).await?;
        work(&host).await
    };
    let outcome = outcome.await;
    drop(std::fs::remove_dir_all(scratch));
    outcome
}
