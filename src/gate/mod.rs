//! The delegator's state machine.
//!
//! A [`Gate`] stores facts: what was sent, what the peer said of the task, whether an undo is owed,
//! and what evidence is held. Everything else is derived from them on every call, so it cannot
//! disagree with them:
//!
//! - `sends` says whether the work can have started, and may be sent again;
//! - `settlement` says when the money moves, which it does once;
//! - `obligation` says how things stand until then;
//! - `schedule` says what the host should do, and when;
//! - `authority` says whether the work's token still opens anything.
//!
//! Every event passes through a [`Transition`]. The public functions are those of `wit/gate.wit`,
//! a thin skin on it.

mod attention;
mod authority;
mod card;
mod claim;
mod commands;
mod event;
mod explain;
#[cfg(feature = "facts")]
mod facts;
mod format1;
mod interface;
mod obligation;
mod proof;
pub(crate) mod recipe;
mod reply;
mod reports;
mod schedule;
mod sends;
mod settlement;
mod state;
mod task;
mod terms;
mod ticket;
mod transition;
mod view;

pub use attention::{Choice, Need};
pub(crate) use authority::{AuthorityTerms, SurfaceTerms};
#[cfg(feature = "facts")]
pub use facts::facts;
pub use interface::*;
pub use recipe::Flag;
pub(crate) use settlement::Undone;
pub(crate) use state::Gate;
pub(crate) use terms::{Exemption, NewTerms, SEND_WITHIN, Settle};
pub(crate) use ticket::{Outcome, Ticket};
pub(crate) use transition::{Step, Transition};
