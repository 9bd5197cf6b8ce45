//! To be written.
#![allow(dead_code, unused, missing_docs)]
use crate::engine::Answer;
use crate::engine::context::{Context, Flow, Then};
use crate::error::Error;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Unwritten,
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: Answer) -> Flow {
    unwritten()
}
fn unwritten() -> Flow {
    Err(Error::invalid("this is not written yet").into())
}
#[derive(Clone, Serialize, Deserialize)]
pub enum Command {}
#[derive(Clone, Debug, Serialize)]
pub enum Reply {}
pub(super) fn start(cx: &mut Context, command: Command) -> Flow {
    unwritten()
}
#[derive(Clone, Debug, Deserialize)]
pub struct LedgerConfig {}
pub(super) fn start_periodic_jobs(cx: &mut Context) {}
pub(super) fn due(
    cx: &mut Context,
    wanted: super::worker::Wanted,
) -> Flow<super::store::Page<super::worker::Due>> {
    Ok(super::store::Page {
        rows: Vec::new(),
        next: None,
    })
}
