//! Says what observe mode would have refused or joined.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<()> {
    anyhow::bail!("this command does not run yet")
}
