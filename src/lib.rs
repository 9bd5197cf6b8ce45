//! Holdback's core: every decision, as a pure function of its arguments.
//!
//! Each public module is the interface of that name in `wit/`, which is the reference.

pub mod admission;
pub mod engine;
pub mod evidence;
pub mod gate;
pub mod ledger;
pub mod money;
pub mod timeline;

mod audit;
mod blob;
mod canonical;
mod clock;
mod component;
pub mod error;
mod extension;
mod id;
mod json;
pub mod limits;
mod protocol;
mod retry;
pub mod wit;

pub use component::{call, run_engine};

/// Checks that `lines` are the whole audit trail of a gate's or a ledger's state.
pub fn verify_trail(state: &str, lines: &str) -> error::Result<u32> {
    match blob::kind(state)? {
        blob::Kind::Gate => gate::Gate::decode(state)?.trail.verify(lines),
        blob::Kind::Ledger => ledger::Ledger::decode(state)?.trail.verify(lines),
    }
}
