//! Validates a configuration, without touching its store or its upstreams.

use std::path::PathBuf;

use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {
    /// The configuration file
    config: PathBuf,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    Config::load(&args.config)?;
    println!("{} is valid.", args.config.display());
    Ok(())
}
