//! Holdback's real gate and ledger, set in a hostile world and judged by an independent auditor.
//!
//! A [`world`] holds the hosts, the network and the downstream system, and lists every move that
//! could come next. [`search`] tries them all, in every order, for one delegation. [`simulation`]
//! picks among them from a seed, for many. Neither holds a copy of any rule: the hosts call
//! `holdback::gate` and `holdback::ledger`, and talk A2A JSON with real signatures.

pub mod auditor;
pub mod configurations;
pub mod moves;
pub mod search;
pub mod simulation;
pub mod world;

mod buyer;
mod drain;
mod executor;
mod forger;
mod keys;
mod server;
mod store;
mod wire;
mod worker;
