//! Holdback's engine, set in a hostile world and judged by an independent auditor.
//!
//! A buyer and a supplier each run `holdback::engine::run` in the plain loop that any host has, over
//! a key-value store in memory. Around them are the things that the engine cannot control: a
//! network, clocks, an A2A server with its tasks and executor, a downstream system, operators and a
//! forger. Nothing here decides what a host should do.
//!
//! A [`world`] holds all of that, and lists every move that could come next. [`search`] tries them
//! all, in every order, for one delegation. [`simulation`] picks among them from a seed, for many.
//!
//! [`finance`] is a second simulation, of budgets and of all that moves money besides a close.
//! [`recipes`] is a second world, with its own search and simulation: a supplier that knows nothing
//! of Holdback, reached from a program or through the gateway.

pub mod auditor;
pub mod configurations;
pub mod finance;
pub mod moves;
pub mod recipes;
pub mod search;
pub mod setting;
pub mod simulation;
pub mod world;

mod a2a;
mod buyer;
mod clock;
mod downstream;
mod endings;
mod executor;
mod fingerprint;
mod forger;
mod host;
mod keys;
mod network;
mod operator;
mod provider;
mod rows;
mod server;
mod store;

/// With the system's allocator, a quarter of a run goes to allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
