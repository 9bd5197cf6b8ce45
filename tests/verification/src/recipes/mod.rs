//! A supplier that knows nothing of Holdback, and the recipe by which a buyer deals with it.
//!
//! The buyer is a program or the gateway, and either way it is the real engine. Around it are a
//! shop, a network on which a request can land long after its sender gave up, and agents that
//! leave and call again. A *life* is one delegation, from its opening to its close.
//!
//! Time is real here, to the millisecond, since a lease is all that some closes rest on.
//! [`search`] tries every order of the moves for a life or two, and [`simulation`] draws them from
//! a seed for many.

pub mod auditor;
pub mod configurations;
pub mod search;
pub mod setting;
pub mod simulation;

mod agents;
mod endings;
mod fingerprint;
mod host;
mod moves;
mod network;
mod program;
mod shop;
mod wire;
mod world;

pub use world::MILESTONES;
