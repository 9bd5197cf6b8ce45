//! Says what observe mode would have refused or joined.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use holdback::engine::guard::{Command, Observation, Reply, Tally, Would};
use holdback::wit::money::Amount;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::config::{Config, Duration};
use crate::host::{self, Given, Host, Location};

#[derive(clap::Args)]
pub struct Args {
    /// The configuration file
    config: PathBuf,
    /// Count only the calls of the last so long, as in 24h
    #[arg(long, value_name = "DURATION")]
    since: Option<Duration>,
    /// How many of the latest calls to list that would have gone otherwise
    #[arg(long, default_value_t = 10, value_name = "N")]
    latest: u8,
    /// Print JSON, with amounts in minor units and times in Unix milliseconds
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let store = Config::load(&args.config)?.location()?;
    if matches!(&store, Location::Sqlite(path) if !path.exists()) {
        bail!("there is no store {store} yet: `run` the gateway in `observe` mode first");
    }
    let host = Host::operator(&store).await?;
    let since = args.since.map(|it| host::now().saturating_sub(it.millis));
    let counted = host.guard(Command::Tallies { since }, Given::default());
    let Reply::Tallies { tallies } = counted.await? else {
        bail!("the engine gave no tallies");
    };
    let latest = latest(&host, since.unwrap_or(0), args.latest.into()).await?;
    let mut out = std::io::stdout().lock();
    if args.json {
        let report = serde_json::json!({ "tallies": tallies, "latest": latest });
        return Ok(writeln!(out, "{report}")?);
    }
    if tallies.is_empty() {
        let none = "No call has been observed. Only an upstream in `observe` mode records them.";
        return Ok(writeln!(out, "{none}")?);
    }
    writeln!(out, "{}\n\n{}", summary(&tallies), table(&tallies))?;
    if !latest.is_empty() {
        writeln!(out, "\nThe latest that would have gone otherwise:")?;
    }
    for record in &latest {
        writeln!(out, "{}", line(record)?)?;
    }
    Ok(())
}

async fn latest(host: &Host, since: u64, limit: usize) -> Result<Vec<Observation>> {
    let (mut found, mut after) = (Vec::new(), None);
    while found.len() < limit {
        let command = Command::Observations {
            upstream: None,
            only_changed: true,
            after,
            limit: limit - found.len(),
        };
        let reply = host.guard(command, Given::default()).await?;
        let Reply::Observations {
            records,
            after: next,
        } = reply
        else {
            bail!("the engine gave no records");
        };
        let is_last = next.is_none() || records.iter().any(|it| it.at < since);
        found.extend(records.into_iter().filter(|it| it.at >= since));
        if is_last {
            break;
        }
        after = next;
    }
    Ok(found)
}

fn summary(tallies: &[Tally]) -> String {
    let count = |wanted: &[Would]| -> u64 {
        let alike = tallies.iter().filter(|it| wanted.contains(&it.would));
        alike.map(|it| it.calls).sum()
    };
    format!(
        "Would have been sent: {}. Refused: {}. Answered by an earlier call (join or replay): {}. Held for approval: {}.",
        count(&[Would::Send]),
        count(&[Would::Refuse]),
        count(&[Would::Join, Would::Replay]),
        count(&[Would::Wait]),
    )
}

fn table(tallies: &[Tally]) -> String {
    let heading = ["UPSTREAM", "CALL", "WOULD", "REASON", "CALLS", "AMOUNT"].map(String::from);
    let row = |it: &Tally| {
        [
            printable(&it.upstream),
            printable(&it.tool),
            it.would.to_string(),
            it.reason.clone().unwrap_or_else(|| "-".into()),
            it.calls.to_string(),
            amount(it.amount, it.currency.as_deref()).unwrap_or_else(|| "-".into()),
        ]
    };
    let rows: Vec<_> = [heading]
        .into_iter()
        .chain(tallies.iter().map(row))
        .collect();
    let mut widths = [0; 6];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let lines = rows.iter().map(|row| {
        let cells = (row.iter().zip(widths)).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn line(record: &Observation) -> Result<String> {
    let at = OffsetDateTime::from_unix_timestamp((record.at / 1000).try_into()?)?;
    let words = [
        Some(at.format(&Rfc3339)?),
        Some(record.caller.clone()).filter(|it| !it.is_empty()),
        Some(record.upstream.clone()),
        Some(record.tool.clone()),
        (record.amount).and_then(|it| amount(it, record.currency.as_deref())),
        record.why.clone(),
    ];
    let words: Vec<_> = words.into_iter().flatten().collect();
    Ok(printable(&words.join("  ")))
}

fn amount(minor_units: u64, currency: Option<&str>) -> Option<String> {
    let currency = currency?.to_owned();
    holdback::money::format(&Amount {
        minor_units,
        currency,
    })
    .ok()
}

/// An agent chooses a call's name, and must not get to write to the terminal by it.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
