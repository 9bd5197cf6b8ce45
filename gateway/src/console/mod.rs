//! The web console.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::gateway::Gateway;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {}

impl Settings {
    /// Resolves its secrets and paths, which start from `directory`, and checks the rest.
    pub fn check(&mut self, _directory: &Path) -> Result<()> {
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    bail!("the console is not served yet")
}

/// Binds its address, and serves beside the proxy, in a task of the gateway's, until that stops.
pub async fn start(_gateway: &Gateway, _settings: &Settings) -> Result<()> {
    bail!("the console is not served yet")
}
