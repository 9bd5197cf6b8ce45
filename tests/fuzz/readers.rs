//! Fuzzes the reader that `READER` names, from its seeds. `make fuzz` runs each in turn.

#![no_main]

#[allow(dead_code, reason = "the gateway uses the rest")]
#[path = "../../gateway/src/api/form.rs"]
mod form;
mod gateway;
#[allow(dead_code, reason = "the gateway uses the rest")]
#[path = "../../gateway/src/json.rs"]
mod json;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../core/support/mod.rs"]
mod support;

use std::sync::LazyLock;
use std::{env, fs};

use support::readers::{READERS, Reader};

static READER: LazyLock<&Reader> = LazyLock::new(|| {
    let name = env::var("READER").expect("READER names a reader");
    let reader = (READERS.iter().chain(&gateway::READERS)).find(|reader| reader.name == name);
    reader.expect("READER names a reader")
});

fn write_seeds() {
    let corpus = format!("{}/corpus/{}", env!("CARGO_MANIFEST_DIR"), READER.name);
    for (index, seed) in (READER.seeds)().iter().enumerate() {
        fs::write(format!("{corpus}/seed-{index}"), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |data: &[u8]| (READER.feed)(data));
