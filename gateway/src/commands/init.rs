//! Drafts a configuration from an upstream's tools or card.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use toml::Value;

use crate::config::{Address, Config, Protocol};
use crate::upstream::Upstream;
use crate::{a2a, mcp};

const BUDGET: &str = "agents";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// An MCP server's URL
    #[arg(long, group = "source", value_name = "URL", value_parser = url)]
    mcp: Option<String>,
    /// An A2A agent's URL
    #[arg(long, group = "source", value_name = "URL", value_parser = url)]
    a2a: Option<String>,
    /// The upstream's name, which is also its path on the gateway
    #[arg(long, default_value = "shop", value_parser = name)]
    name: String,
    /// The environment variable that has the upstream's bearer token
    #[arg(long, value_name = "VARIABLE", conflicts_with = "command")]
    token_env: Option<String>,
    /// An MCP server's command
    #[arg(last = true, group = "source")]
    command: Vec<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let load = |text: &str| Config::from_text(text, Path::new("the draft"));
    let mut text = head(&args);
    let config = load(&text)?;
    let settings = config
        .upstreams
        .get(&args.name)
        .context("the upstream is gone")?;
    let upstream = Arc::new(Upstream::new(&args.name, settings, &config)?);
    text += &match settings.protocol() {
        Protocol::A2a => a2a::draft(&upstream, BUDGET).await?,
        _ => mcp::draft(upstream, BUDGET).await?,
    };
    load(&text)?;
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

fn head(args: &Args) -> String {
    let name = &args.name;
    let mut source = match (&args.mcp, &args.a2a) {
        (Some(url), _) => format!("mcp = {}", Value::from(url.as_str())),
        (_, Some(url)) => format!("a2a = {}", Value::from(url.as_str())),
        _ => format!(
            "# It starts in this file's directory. Move any secret in it to `env`.\ncommand = {}",
            Value::from(args.command.clone())
        ),
    };
    if let Some(variable) = &args.token_env {
        source += &format!("\ntoken = {{ env = {} }}", Value::from(variable.as_str()));
    }
    format!(
        r#"# A draft, by `holdback-gateway init`. Correct its guesses, and then `check` it.

# Nothing is refused, changed or undone yet. `report` says what would have been.
# Once that looks right, make this "enforce".
mode = "observe"

store = "holds.db"
delegator = "https://buyer.example"  # Your own name, which every hold keeps.
listen = "127.0.0.1:7300"

[budgets.{BUDGET}]
limit = "500.00 USD"
period = "month"

[upstreams.{name}]  # Served at /{name}
{source}
"#
    )
}

fn name(text: &str) -> Result<String, &'static str> {
    match crate::config::is_name(text) {
        true => Ok(text.to_owned()),
        false => Err("a name may have only letters, digits, - and _"),
    }
}

fn url(text: &str) -> Result<String, &'static str> {
    Address::try_from(text.to_owned()).map(|_| text.to_owned())
}
