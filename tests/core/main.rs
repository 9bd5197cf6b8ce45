//! The core's rules, one by one. It is one program, so that a change is linked only once.

#![allow(clippy::restriction, reason = "a test fails by panicking")]

mod a2a;
mod a2a_captures;
mod admission;
mod bad_input;
mod diagram;
mod engine;
mod evidence;
mod gate;
mod ledger;
mod money;
mod planes;
mod planes_samples;
mod scenarios;
mod support;
mod timeline;
mod vectors;
