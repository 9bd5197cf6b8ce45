//! `verify search [EXTRA_FAULTS EXTRA_AWAITED [NAME]]`, `verify simulate RUNS [SEED]` and
//! `verify finance RUNS [SEED]`.

use std::process::ExitCode;

use holdback_verification::world::MILESTONES;
use holdback_verification::{configurations, finance, search, simulation};

const USAGE: &str = "usage: verify search [EXTRA_FAULTS EXTRA_AWAITED [NAME]] | verify (simulate | finance) RUNS [SEED]";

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
        if let Some((_, transcript)) = report.failure {
            return Err(format!("{} fails:\n{transcript}", bounds.name));
        }
        println!(
            "{:20} {:6} {:8} {:10} {:12} {:6}",
            bounds.name,
            bounds.most_faults,
            bounds.most_awaited,
            report.states,
            report.transitions,
            report.depth
        );
        if !report.missed.is_empty() {
            return Err(format!("it never reached {:?}", report.missed));
        }
    }
    Ok(())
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
    println!("Runs that reached:");
    for (name, count) in MILESTONES.iter().zip(reached) {
        println!("{count:10}  {name}");
    }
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
    println!("Runs that reached:");
    for (name, count) in finance::MILESTONES.iter().zip(reached) {
        println!("{count:10}  {name}");
    }
    Ok(())
}
