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
    if config.oversight.is_none() && config.oversight_key.exists() {
        SigningKey::load(&config.oversight_key)?;
    }
    let scratch = getrandom::u64().map_err(|error| anyhow!(error))?;
    let scratch = std::env::temp_dir().join(format!("holdback-check-{scratch:x}"));
    std::fs::create_dir(&scratch)?;
    let rehearsed = rehearse(&config, &Location::Sqlite(scratch.join("holds.db"))).await;
    drop(std::fs::remove_dir_all(scratch));
    rehearsed?;
    println!("{} is valid.", args.config.display());
    Ok(())
}

/// What a budget may be is for the engine to say, so the budgets are set in an empty store.
async fn rehearse(config: &Config, store: &Location) -> Result<()> {
    let fronts = Fronts::new(config)?;
    let gate = gateway::gate(config, &fronts, None);
    let host = Host::open(store, Opening::default(), Some(gate), Fronts::default()).await?;
    budgets::set(config, &host).await
}
