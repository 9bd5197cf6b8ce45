//! Holdback's gateway: a native host of the engine, between an agent and a supplier that know
//! nothing of it. This library is the binary's own, and is no API.
//!
//! A request goes from the [`server`] to its upstream's [`front`], which reads the protocol. The
//! configuration [`judge`]s the call. A guarded one becomes an engine command ([`guarded`]), which
//! the [`host`] runs: it has the front relay the call, and runs the recipe's [`steps`].

pub mod a2a;
pub mod api;
pub mod budgets;
pub mod client;
pub mod commands;
pub mod config;
pub mod console;
pub mod expr;
pub mod front;
pub mod gateway;
pub mod guarded;
pub mod host;
pub mod json;
pub mod judge;
pub mod key;
pub mod mcp;
pub mod metrics;
pub mod server;
pub mod steps;
pub mod upstream;
mod urls;

use std::fs::OpenOptions;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock here guards more than one map's entry, so a panic leaves nothing half done.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file that these options create is its owner's alone.
pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options
}
