//! A wasmtime host for the built component, and a player for the scenarios that every host must pass.

pub mod host;
pub mod scenario;
