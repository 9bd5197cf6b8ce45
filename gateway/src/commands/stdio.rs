//! Serves one MCP upstream on standard input and output.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<()> {
    anyhow::bail!("this command does not run yet")
}
