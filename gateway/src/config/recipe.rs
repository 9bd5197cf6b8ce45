//! Recipes, and the calls that pass unguarded. `docs/gateway-config.md` says what each key means.

use serde::Deserialize;

use super::{Duration, Located, Route};
use crate::expr::Expr;

/// An expression, and where it was written.
pub type Cel = Located<Expr>;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// Holds keep it, so it is unique in a configuration.
    pub name: Located<String>,
    /// The MCP tool that it guards.
    pub tool: Option<String>,
    /// The HTTP request that it guards.
    pub request: Option<Located<Route>>,
    /// The names that a guarded HTTP request may have in its query.
    #[serde(default)]
    pub allowed_query: Vec<String>,
    /// Headers that it may not have.
    #[serde(default)]
    pub forbidden_headers: Vec<String>,
    /// The A2A skill, for admission.
    pub skill: Option<String>,
    pub when: Option<Cel>,

    /// After loading, the upstream's if the recipe names none.
    pub budget: Option<Located<String>>,
    /// A read before the call, whose answer `hold` has as `read`.
    pub read: Option<Located<Step>>,
    pub hold: Cel,
    pub price: Option<Cel>,
    pub fee_cap: Option<Cel>,
    pub labels: Option<Cel>,

    /// A dotted path in the arguments.
    pub key: Option<Located<String>>,
    /// A header of an HTTP request.
    pub key_header: Option<Located<String>>,
    pub key_lasts: Option<Duration>,
    /// For an HTTP request that the gateway repeats, which has none of the agent's headers.
    pub resend_headers: Option<Cel>,

    pub done: Option<Cel>,
    pub refused: Option<Cel>,
    /// The statuses by which an HTTP API says that the request had no effect.
    #[serde(default)]
    pub refused_statuses: Vec<u16>,
    #[serde(rename = "ref")]
    pub reference: Option<Cel>,

    #[serde(default = "two_minutes")]
    pub timeout: Duration,
    pub lease: Option<Duration>,
    pub lag: Option<Duration>,
    pub confirm_within: Option<Duration>,
    #[serde(default = "ten_minutes")]
    pub repeat_within: Duration,
    #[serde(default)]
    pub uncollected: Uncollected,

    pub find: Option<Located<Step>>,
    pub fence: Option<Located<Step>>,
    #[serde(default)]
    pub undo: Vec<Located<Step>>,
    pub verify: Option<Located<Step>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Uncollected {
    #[default]
    Keep,
    Undo,
}

/// A call that the gateway makes by itself. Loading checks which keys each kind of step may have.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// By default, the recipe's own.
    pub upstream: Option<String>,
    pub tool: Option<String>,
    pub request: Option<Located<Route>>,
    pub message: Option<Cel>,
    pub args: Option<Cel>,
    pub headers: Option<Cel>,
    /// Of an HTTP step: the statuses besides 2xx whose body is an answer.
    #[serde(default)]
    pub accept_statuses: Vec<u16>,

    /// Of `find`.
    pub orders: Option<Cel>,
    /// Of `find`: the `args` for the next page, or null.
    pub next: Option<Cel>,
    /// Of `fence`.
    pub fenced: Option<Cel>,
    /// Of `undo`: whether this order needs the step.
    pub when: Option<Cel>,
    /// Of `undo`.
    #[serde(default)]
    pub repeatable: bool,
    /// Of `undo`: which order the agent means when it makes this call itself, or null.
    #[serde(rename = "ref")]
    pub reference: Option<Cel>,
    /// Of `verify`.
    pub undone: Option<Cel>,
    /// Of `verify`.
    pub fee: Option<Cel>,
}

/// Calls that spend nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pass {
    /// A tool's name, in which `*` stands for anything.
    pub tool: Option<String>,
    pub request: Option<Located<Route>>,
    pub when: Option<Cel>,
}

impl Step {
    /// Whether its request, or the `orders` that it picks from the answer, depend on a variable.
    pub fn uses(&self, variable: &str) -> bool {
        (self.inputs().chain(self.orders.as_deref())).any(|it| it.uses(variable))
    }

    /// The expressions that make its request.
    pub fn inputs(&self) -> impl Iterator<Item = &Expr> {
        let written = [&self.message, &self.args, &self.headers, &self.when];
        let holes = self.request.iter().flat_map(|route| route.holes());
        (written.into_iter().flatten().map(|it| &it.value)).chain(holes)
    }
}

fn two_minutes() -> Duration {
    Duration::seconds(120)
}

fn ten_minutes() -> Duration {
    Duration::seconds(600)
}
