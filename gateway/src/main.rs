//! `holdback-gateway`.

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use holdback_gateway::commands::{check, init, report, run, stdio, try_recipe};
use holdback_gateway::console;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// A call allocates thousands of small values, and other threads free many of them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Guards the money that an agent spends over MCP, A2A or HTTP, without changing the agent.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The least that is logged: error, warn, info or debug
    #[arg(long, global = true, default_value = "info", value_name = "LEVEL")]
    log: Level,
}

#[derive(Subcommand)]
enum Command {
    /// Serve every upstream of a configuration
    Run(run::Args),
    /// Serve one MCP upstream on standard input and output
    Stdio(stdio::Args),
    /// Draft a configuration from an upstream's tools or card
    Init(init::Args),
    /// Validate a configuration
    Check(check::Args),
    /// Say what observe mode would have refused or joined
    Report(report::Args),
    /// Place an order in a sandbox, and show whether find, undo and verify work
    Try(try_recipe::Args),
    /// Serve the web console alone, on any store
    Console(console::Args),
}

fn main() -> ExitCode {
    let Arguments { command, log } = Arguments::parse();
    start_logging(log);
    let outcome = tokio::runtime::Runtime::new().map(|runtime| {
        let outcome = runtime.block_on(command.run());
        // A thread that waits for standard input would keep the process for ever.
        runtime.shutdown_background();
        outcome
    });
    match outcome.unwrap_or_else(|error| Err(error.into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Run(args) => run::run(args).await,
            Self::Stdio(args) => stdio::run(args).await,
            Self::Init(args) => init::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Report(args) => report::run(args).await,
            Self::Try(args) => try_recipe::run(args).await,
            Self::Console(args) => console::run(args).await,
        }
    }
}

/// To standard error: text for a person at a terminal, and otherwise a JSON object a line. The
/// libraries' own logs are left out, since they may quote a request.
fn start_logging(level: Level) {
    let layer = tracing_subscriber::fmt::layer().with_writer(stderr);
    let layer = match stderr().is_terminal() {
        true => layer.with_target(false).boxed(),
        false => layer.with_target(false).json().flatten_event(true).boxed(),
    };
    let ours = Targets::new().with_target("holdback_gateway", level);
    tracing_subscriber::registry().with(layer).with(ours).init();
}
