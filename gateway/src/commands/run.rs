//! Serves every upstream of a configuration, until it is interrupted.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use tokio::net::TcpListener;

use crate::config::Config;
use crate::gateway::Gateway;
use crate::{console, server};

#[derive(clap::Args)]
pub struct Args {
    /// The configuration file
    config: PathBuf,
}

pub async fn run(args: Args) -> Result<()> {
    let config = Config::load(&args.config)?;
    for (name, it) in &config.upstreams {
        if it.url().is_none() && it.command.as_ref().is_none_or(Vec::is_empty) {
            bail!("the upstream {name:?} needs one of `mcp`, `command`, `a2a` and `http`");
        }
    }
    let listener = (TcpListener::bind(*config.listen).await)
        .with_context(|| format!("cannot listen on {}", config.listen))?;
    let gateway = Gateway::start(config).await?;
    let interrupted = super::interrupted()?;
    if let Some(settings) = &gateway.config.console {
        console::start(&gateway, settings).await?;
    }
    let url = format!("http://{}", listener.local_addr()?);
    gateway.spawn(server::serve(gateway.clone(), listener));
    tracing::info!(url, "listening");

    interrupted.await;
    tracing::info!("stopping");
    tokio::select! {
        () = gateway.stop() => tracing::info!("stopped"),
        () = super::interrupted()? => tracing::warn!("interrupted again, and stopping at once"),
    }
    Ok(())
}
