//! Serves one MCP upstream on standard input and output.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::config::{Config, Protocol};
use crate::gateway::Gateway;
use crate::mcp;

#[derive(clap::Args)]
pub struct Args {
    /// The configuration file
    config: PathBuf,
    /// Which upstream to serve, if the configuration leaves a choice
    #[arg(long, value_name = "NAME")]
    upstream: Option<String>,
    /// The server's command, instead of the upstream's own
    #[arg(last = true)]
    command: Vec<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let mut config = Config::load(&args.config)?;
    let name = choose(&config, &args)?;
    for (upstream, it) in &mut config.upstreams {
        let has_own = it.url().is_some() || it.command.as_ref().is_some_and(|it| !it.is_empty());
        if *upstream == name {
            if args.command.is_empty() && !has_own {
                bail!("the upstream {name:?} has no command: give the server's after `--`");
            }
            it.stdio = Some(args.command.clone());
        } else if !has_own && !it.recipes.is_empty() {
            tracing::warn!(
                upstream,
                "this process cannot run another upstream's steps: put its `command` in the file"
            );
        }
    }
    let interrupted = super::interrupted()?;
    let gateway = Gateway::start(config).await?;
    let front = gateway.fronts.get(&name).context("the upstream is gone")?;
    mcp::stdio::serve(gateway.clone(), front.clone(), interrupted).await
}

fn choose(config: &Config, args: &Args) -> Result<String> {
    let fit = config.upstreams.iter().filter(|(_, it)| {
        it.protocol() == Protocol::Mcp && (args.command.is_empty() || it.url().is_none())
    });
    let fit: Vec<_> = fit.map(|(name, _)| name.as_str()).collect();
    let kind = match args.command.is_empty() {
        true => "MCP upstream",
        false => "upstream without a URL, for the command",
    };
    match (&args.upstream, &fit[..]) {
        (Some(name), _) if fit.contains(&name.as_str()) => Ok(name.clone()),
        (None, [name]) => Ok((*name).to_owned()),
        (_, []) => bail!("the configuration has no {kind}"),
        _ => bail!(
            "name one of these upstreams with --upstream: {}",
            fit.join(", ")
        ),
    }
}
