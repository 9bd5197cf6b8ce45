//! Holdback's core.

pub mod error;
mod json;
pub mod limits;
pub mod wit;
