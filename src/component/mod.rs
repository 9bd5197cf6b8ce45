//! The skin that makes the core a component: its exports, and its one import.

mod engine;
#[cfg(target_arch = "wasm32")]
mod entropy;
mod exports;
mod mirror;

pub use engine::run as run_engine;
pub use mirror::call;

struct Component;

#[cfg(target_arch = "wasm32")]
crate::wit::bindings::export!(Component);
