//! Recipes, against a payment provider whose books are the ground truth.

mod calls;
mod faults;
pub(super) mod provider;
mod searching;
mod stock;
mod undoing;
