//! The delegator's state machine.
//!
//! A [`Gate`] stores facts: what was sent, what the peer said of the task, whether an undo is owed,
//! and what evidence is held. Everything else is derived from them on every call, so it cannot
//! disagree with them:
//!
//! - `sends` says whether the work can have started, and may be sent again;
//! - `settlement` says when the money moves, which it does once;
//! - `obligation` says how things stand until then;
//! - `approval` and `price` say how the hold may grow, and what the work cost;
//! - `returns` says what may follow the close, and `balance` adds it all up;
//! - `attention` says when a person is needed, and what they can do;
//! - `schedule` says what the host should do, and when;
//! - `authority` says whether the work's token still opens anything.
//!
//! Every event passes through a [`Transition`]. The public functions are those of `wit/gate.wit`,
//! a thin skin on it.

mod approval;
mod attention;
mod authority;
mod balance;
mod card;
mod claim;
mod collection;
mod commands;
mod event;
mod explain;
#[cfg(feature = "facts")]
mod facts;
mod format1;
mod interface;
mod obligation;
mod price;
mod proof;
pub(crate) mod recipe;
#[cfg(feature = "guard")]
mod relay;
mod reply;
mod reports;
mod returns;
mod schedule;
mod sends;
mod settlement;
mod state;
mod task;
mod terms;
mod ticket;
mod transition;
mod view;

pub(crate) use approval::Approvers;
pub use attention::{Choice, Need};
pub(crate) use authority::{AuthorityTerms, SurfaceTerms};
pub use balance::Flag;
pub(crate) use balance::{Entry, Movement};
#[cfg(feature = "facts")]
pub use facts::{facts, timed_facts};
pub use interface::*;
pub(crate) use settlement::Undone;
pub(crate) use state::Gate;
pub(crate) use terms::{Exemption, NewTerms, SEND_WITHIN, Settle};
pub(crate) use ticket::{Outcome, Ticket};
pub(crate) use transition::{Step, Transition};
#[cfg(feature = "guard")]
pub(crate) use {collection::Relayed, relay::Course};
