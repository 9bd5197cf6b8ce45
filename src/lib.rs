//! Holdback's core.

pub mod admission;
pub mod error;
mod json;
pub mod limits;
pub mod money;
pub mod wit;
