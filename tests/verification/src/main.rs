//! The long runs. `targets.mk` has a target for each.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use holdback_verification::search::Report;
use holdback_verification::world::MILESTONES;
use holdback_verification::{configurations, finance, recipes, search, simulation};

const USAGE: &str = "usage: verify search [EXTRA_FAULTS EXTRA_AWAITED [NAME]]
       verify search-recipes [EXTRA_FAULTS EXTRA_MINUTES [NAME]]
       verify (simulate | finance) RUNS [SEED]
       verify lives FIRST_SEED END_SEED [ENOUGH_LIVES]";
const PROGRESS_EVERY: Duration = Duration::from_secs(60);

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    match command(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

fn command(arguments: &[&str]) -> Result<(), String> {
    match *arguments {
        ["search"] => search_all(0, 0, None),
        ["search", faults, awaited, ref name @ ..] if name.len() <= 1 => {
            search_all(number(faults)?, number(awaited)?, name.first().copied())
        }
        ["search-recipes"] => search_recipes(0, 0, None),
        ["search-recipes", faults, minutes, ref name @ ..] if name.len() <= 1 => {
            search_recipes(number(faults)?, number(minutes)?, name.first().copied())
        }
        ["lives", first, end] => live(number(first)?, number(end)?, u64::MAX),
        ["lives", first, end, enough] => live(number(first)?, number(end)?, number(enough)?),
        ["simulate", runs] => simulate(number(runs)?, 0),
        ["simulate", runs, seed] => simulate(number(runs)?, number(seed)?),
        ["finance", runs] => keep_books(number(runs)?, 0),
        ["finance", runs, seed] => keep_books(number(runs)?, number(seed)?),
        _ => Err(USAGE.to_owned()),
    }
}

fn number<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.parse()
        .map_err(|_| format!("{text:?} is not a whole number in range\n{USAGE}"))
}

fn search_all(extra_faults: u8, extra_awaited: usize, only: Option<&str>) -> Result<(), String> {
    let mut all = configurations::all();
    all.retain(|bounds| only.is_none_or(|name| name == bounds.name));
    if all.is_empty() {
        return Err("no configuration has that name".to_owned());
    }
    println!("configuration        faults  awaited     states  transitions  depth");
    for mut bounds in all {
        bounds.most_faults += extra_faults;
        bounds.most_awaited += extra_awaited;
        let report = search::search(&bounds);
        print_row(bounds.name, bounds.most_faults, bounds.most_awaited, report)?;
    }
    Ok(())
}

fn search_recipes(extra_faults: u8, extra_minutes: u8, only: Option<&str>) -> Result<(), String> {
    let mut all = recipes::configurations::all();
    all.retain(|bounds| only.is_none_or(|name| name == bounds.name));
    if all.is_empty() {
        return Err("no configuration has that name".to_owned());
    }
    println!("configuration        faults  minutes     states  transitions  depth");
    for mut bounds in all {
        bounds.most_faults += extra_faults;
        bounds.minutes += extra_minutes;
        let report = recipes::search::search(&bounds);
        print_row(
            bounds.name,
            bounds.most_faults,
            bounds.minutes.into(),
            report,
        )?;
    }
    Ok(())
}

fn print_row<V>(name: &str, faults: u8, bound: usize, report: Report<V>) -> Result<(), String> {
    if let Some((_, transcript)) = report.failure {
        return Err(format!("{name} fails:\n{transcript}"));
    }
    let Report {
        states,
        transitions,
        depth,
        missed,
        ..
    } = report;
    println!("{name:20} {faults:6} {bound:8} {states:10} {transitions:12} {depth:6}");
    match missed.is_empty() {
        true => Ok(()),
        false => Err(format!("it never reached {missed:?}")),
    }
}

/// Each line of progress is the total so far, and names the seed to go on from.
fn live(first: u64, end: u64, enough: u64) -> Result<(), String> {
    let (mut lives, mut troubled, mut reached) = (0, 0, [0_u64; recipes::MILESTONES.len()]);
    let mut printed_at = Instant::now();
    for seed in first..end {
        let run = recipes::simulation::run(seed, None, end - first == 1);
        if run.violation.is_some() {
            let transcript = recipes::simulation::run(seed, None, true).transcript;
            return Err(format!(
                "{transcript}\nTo replay: make simulate-lives SEED={seed} END={}",
                seed + 1
            ));
        }
        print!("{}", run.transcript);
        (lives, troubled) = (lives + run.lives, troubled + run.troubled);
        for (bit, count) in reached.iter_mut().enumerate() {
            *count += run.reached >> bit & 1;
        }
        let is_last = lives >= enough || seed + 1 == end;
        if is_last || printed_at.elapsed() >= PROGRESS_EVERY {
            printed_at = Instant::now();
            println!(
                "SEED={first} END={}: {lives} lives, {troubled} of them troubled, no violation.",
                seed + 1
            );
        }
        if is_last {
            break;
        }
    }
    print_milestones(&recipes::MILESTONES, &reached);
    Ok(())
}

fn print_milestones(names: &[&str], counts: &[u64]) {
    println!("Runs that reached:");
    for (name, count) in names.iter().zip(counts) {
        println!("{count:10}  {name}");
    }
}

fn simulate(runs: u64, first_seed: u64) -> Result<(), String> {
    let (mut delegations, mut moves, mut reached) = (0, 0, [0_u64; MILESTONES.len()]);
    for seed in (0..runs).map(|run| first_seed.wrapping_add(run)) {
        let run = simulation::run(seed, None, runs == 1);
        if run.violation.is_some() {
            let transcript = simulation::run(seed, None, true).transcript;
            return Err(format!(
                "{transcript}\nTo replay: make simulate RUNS=1 SEED={seed}"
            ));
        }
        if runs == 1 {
            println!("{}\n", run.transcript);
        }
        delegations += run.delegations;
        moves += run.moves;
        for (bit, count) in reached.iter_mut().enumerate() {
            *count += run.reached >> bit & 1;
        }
    }
    println!(
        "{runs} runs from seed {first_seed}: {delegations} delegations, {moves} moves, no violation."
    );
    print_milestones(&MILESTONES, &reached);
    Ok(())
}

fn keep_books(runs: u64, first_seed: u64) -> Result<(), String> {
    let (mut orders, mut commits, mut reached) = (0, 0, [0_u64; finance::MILESTONES.len()]);
    for seed in (0..runs).map(|run| first_seed.wrapping_add(run)) {
        let run = finance::run(seed, None, runs == 1);
        if run.violation.is_some() {
            let transcript = finance::run(seed, None, true).transcript;
            return Err(format!(
                "{transcript}\nTo replay: make simulate-finance RUNS=1 SEED={seed}"
            ));
        }
        print!("{}", run.transcript);
        orders += run.orders;
        commits += run.commits;
        for (name, count) in finance::MILESTONES.iter().zip(&mut reached) {
            *count += u64::from(run.reached.contains(*name));
        }
    }
    println!(
        "{runs} runs from seed {first_seed}: {orders} orders, {commits} commits, no violation."
    );
    print_milestones(&finance::MILESTONES, &reached);
    Ok(())
}
