//! The buyer's own evidence.

mod contract;

pub use contract::*;
