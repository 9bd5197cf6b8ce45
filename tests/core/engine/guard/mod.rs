//! Calls through a gateway, against a shop whose books are the ground truth.

mod agents;
mod approvals;
mod collecting;
mod crashes;
mod gateway;
mod observing;
mod outcomes;
mod repeats;
mod rounds;
mod tasks;
mod undoing;
