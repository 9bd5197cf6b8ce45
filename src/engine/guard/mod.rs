//! Calls that an agent makes through a gateway, knowing nothing of Holdback.

mod command;
mod observe;
mod refusal;

pub use command::*;
pub use observe::{Ending, Judged, Observation, Observed, Tally, Would};
pub use refusal::{AGAIN, Again, Ordered, Reason, Refusal};

use super::context::{Context, Flow};
use crate::error::Error;

impl From<Reply> for super::Reply {
    fn from(reply: Reply) -> Self {
        Self::Guard(Box::new(reply))
    }
}

pub(super) fn start(_: &mut Context, _: Command) -> Flow {
    Err(Error::not_allowed("the gateway's commands do not run yet").into())
}
