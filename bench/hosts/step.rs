//! The core as a native library: what a step costs with no boundary.

use std::error::Error;
use std::io::stdin;
use std::time::Instant;

use holdback::gate;

#[derive(serde::Deserialize)]
struct Job {
    state: String,
    now: u64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut lines = stdin().lines();
    let Job { mut state, mut now } = serde_json::from_str(&lines.next().ok_or("no job")??)?;
    println!("ready");
    for line in lines {
        let count: u32 = line?.trim_start_matches("step ").parse()?;
        let start = Instant::now();
        for _ in 0..count {
            now += 10_000;
            let taken = gate::advance(&state, now)?;
            if taken.actions.first().is_none_or(|it| it.kind != "poll") {
                return Err("a wrong answer".into());
            }
            state = taken.state;
        }
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
