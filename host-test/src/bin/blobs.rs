//! Prints `NAME INDEX BLOB` for every step of every scenario, so that hosts can be compared byte
//! for byte. Index 0 is the opening state.

use std::io::{Write, stdout};

use holdback_host_test::scenario;
use wasmtime::error::Context;

fn main() -> wasmtime::Result<()> {
    let mut out = stdout().lock();
    for scenario in scenario::all()? {
        let played = scenario.play().with_context(|| scenario.name.clone())?;
        for (index, step) in played.iter().enumerate() {
            writeln!(out, "{} {index} {}", scenario.name, step.state)?;
        }
    }
    Ok(())
}
