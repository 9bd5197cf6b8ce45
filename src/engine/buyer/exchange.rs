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
pub(super) fn job(gate: &crate::gate::Gate, ticket: crate::gate::Ticket) -> super::Stage {
    super::Stage::Exchange(Stage::Unwritten)
}
