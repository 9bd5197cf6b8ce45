//! The supplier's state machine.
//!
//! A `Ledger` holds one delegation's effects, in the order that they began, and a fence. Three
//! things make its receipt true:
//!
//! - an intent is saved before its effect is attempted, and none is saved behind the fence (`work`);
//! - an attempt that has not reported is waited for until its lease ends, and is then undone as if
//!   it had landed (`effect`, `undo`);
//! - a receipt is drafted only when nothing is left to wait for, and is withdrawn if the facts
//!   change (`statement`).
//!
//! Every event is a method of `Transition`, which the engine calls. The public functions are those
//! of `wit/ledger.wit`: the same events, for a host that keeps the states itself.

mod card;
mod effect;
mod event;
mod exports;
#[cfg(feature = "facts")]
mod facts;
mod format1;
mod message;
mod state;
mod statement;
mod ticket;
mod transition;
mod undo;
mod view;
mod work;

pub(crate) use card::{Entry, Scopes};
pub(crate) use effect::EffectKey;
pub use exports::*;
#[cfg(feature = "facts")]
pub use facts::facts;
pub use message::Admission;
pub(crate) use message::{Fencing, Message};
pub(crate) use state::{Ledger, StoreIdentity};
pub(crate) use ticket::{Attempt, ReversalKind, Ticket};
pub(crate) use transition::{Step, Transition};
pub(crate) use undo::{Due, Finding, Undoable};
pub(crate) use view::Phase;
pub(crate) use work::{Begun, Completion, Intent, Report, Timeliness};
