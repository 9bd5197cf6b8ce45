//! What a host declares of a recipe, and how it is asked to run a step.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::engine::buyer::Terms;

/// How to find the orders that a call or a task made, undo one, and read it back. The steps
/// themselves are the host's. A delegation keeps only the recipe's name, so a corrected recipe
/// mends the holds that are open.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// Those that the user has declared.
    pub steps: BTreeSet<RecipeStep>,
    /// For a guarded function: who takes its orders. Holds that went to another are escalated.
    pub supplier: Option<String>,
    /// Where the key goes. For MCP it is an argument, or a dotted path to one, and by default the key
    /// is not sent. For A2A it is a member of the message's metadata, by default `holdback/key`.
    pub key: Option<String>,
    /// The longest that an order can take to land and to show in `find`.
    pub lease: Option<Millis>,
    /// The longest that an order which has landed can take to show in `find`.
    pub lag: Option<Millis>,
    /// For how long the supplier answers a repeat of the key with the first order.
    pub key_lasts: Option<Millis>,
    /// An undo that may have started can be made again.
    pub repeatable: bool,
    /// For an undo in several steps, at most 16: whether each is repeatable. They are asked for in
    /// order, and one that does not apply to the order as it then stands answers `not_applied`.
    pub undo_steps: Vec<bool>,
}

/// One of a recipe's functions. An *order* is one item that `find` gave, or the call's *answer*: what
/// the function returned or, of a tool's or an agent's result, its structured content, else its text
/// as JSON, else the text.
/// A step that returns anything but what is said here has failed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RecipeStep {
    /// Of the request: places the order, and returns it. `not_applied` is a definite refusal.
    Call,
    /// Of the request: returns a list of the orders that were made under `key`.
    Find,
    /// Of the request: makes the supplier refuse `key` from now on. Returns `null` or `true`.
    Fence,
    /// Of an order: takes it back. What it returns proves nothing, and `false` is a failure.
    /// `not_applied` says that it definitely did not start.
    Undo,
    /// Of an order: reads it afresh, and returns whether it no longer stands. `fee` is `true`, with
    /// a charge.
    Verify,
    /// Of an order that is undone: reads what the supplier kept, as in `"25.00 USD"`, or `null`.
    Fee,
    /// Of an order: returns its reference, as text or an integer. By default that is its `id`, or
    /// the order itself if it is text or an integer.
    Ref,
    /// Of an order: returns whether it has gone through. By default it has.
    Done,
    /// Of an answer: returns whether it says that the call definitely had no effect.
    Refused,
    /// Of an order: returns what it cost, as in `"1250.00 USD"`.
    Price,
}

/// One run of a recipe's step. Every value but an id or a key is JSON text.
///
/// When the `timeout` ends, tell the function to stop, in the language's own way, and answer
/// `timed_out`. A `call` and an `undo` go on even if the command's caller has gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RecipeCall {
    /// The recipe's name.
    pub recipe: String,
    /// Which of its functions.
    pub step: RecipeStep,
    /// The function's one positional argument: see [`RecipeStep`].
    pub subject: String,
    /// To pass downstream. An undo has one of its own for each order, the same on every try.
    pub key: String,
    /// What was asked for: the function's argument, an MCP call's `{"name", "arguments"}`, or an
    /// A2A `{"message"}`.
    pub request: String,
    /// When the hold was taken. No order of its own is older, so a `find` need look back no further.
    pub opened_at: Millis,
    /// The supplier's task, if one has been seen.
    pub task_id: Option<String>,
    /// The latest whole result, as [`super::super::Command::Result`] gives it, if one has come.
    pub result: Option<String>,
    /// Real time.
    pub timeout: Millis,
    /// As for any [`crate::engine::Action`]: from then it is not begun, which is `not_started`.
    pub not_after: Option<Millis>,
    /// Present for an `undo` of a recipe that has [`Recipe::undo_steps`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<UndoPart>,
}

/// One step of an undo that has several.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UndoPart {
    /// Counted from 0.
    pub index: usize,
    /// What the last step before it returned, in this same try.
    pub previous: Option<String>,
}

/// One call of a function that a recipe guards.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Perform {
    /// Its name in [`crate::engine::GateConfig::recipes`]. It has the step `call`, and a `supplier`.
    pub recipe: String,
    /// The function's argument, as JSON text.
    pub request: String,
    /// What is agreed.
    pub terms: Terms,
}
