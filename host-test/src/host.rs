//! Loads `out/holdback.wasm` through its typed WIT, with memory and fuel capped.

use std::sync::LazyLock;

use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::error::Context;
use wasmtime::{Config, Engine, OptLevel, RegallocAlgorithm, Result, Store};
use wasmtime::{StoreLimits, StoreLimitsBuilder};

wasmtime::component::bindgen!({
    path: "../wit",
    world: "holdback",
    additional_derives: [serde::Serialize],
});

pub use self::exports::holdback::core::{admission, gate, types::Failure};

const COMPONENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../out/holdback.wasm");
const MEMORY_BYTES: usize = 128 << 20;
/// A unit is about one instruction. This is enough for any call on ordinary input.
const FUEL: u64 = 100_000_000;

/// Compiled once for the whole process.
static LINKED: LazyLock<InstancePre<Host>> =
    LazyLock::new(|| link().unwrap_or_else(|error| panic!("{error:?}")));

fn link() -> Result<InstancePre<Host>> {
    let mut config = Config::new();
    // Cranelift is itself built unoptimised here, so give it as little to do as possible.
    config
        .consume_fuel(true)
        .cranelift_opt_level(OptLevel::None)
        .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    let engine = Engine::new(&config)?;
    let component = Component::from_file(&engine, COMPONENT)
        .context("cannot load out/holdback.wasm; `make component` builds it")?;
    let mut linker = Linker::new(&engine);
    Holdback::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
    linker.instantiate_pre(&component)
}

pub fn component() -> &'static Component {
    LINKED.component()
}

pub struct Host {
    limits: StoreLimits,
    drawn: u64,
}

/// Counts, so that two instances can be compared. A real host gives random bytes.
impl wasi::random::random::Host for Host {
    fn get_random_u64(&mut self) -> u64 {
        self.drawn += 1;
        self.drawn
    }
}

/// One instance of the component, which has seen no earlier call.
pub struct Instance {
    pub store: Store<Host>,
    pub typed: Holdback,
    pub untyped: wasmtime::component::Instance,
}

impl Instance {
    pub fn fresh() -> Result<Self> {
        let limits = StoreLimitsBuilder::new().memory_size(MEMORY_BYTES).build();
        let mut store = Store::new(LINKED.engine(), Host { limits, drawn: 0 });
        store.limiter(|host| &mut host.limits);
        store.set_fuel(FUEL)?;
        let untyped = LINKED.instantiate(&mut store)?;
        let typed = Holdback::new(&mut store, &untyped)?;
        Ok(Self {
            store,
            typed,
            untyped,
        })
    }
}
