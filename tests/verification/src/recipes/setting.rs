//! What stays the same for a whole run: how the shop is reached, what it is like, and the recipe.

use holdback::engine::Config;
use serde_json::json;

use super::auditor::Terms;
use crate::clock::MINUTE;
use crate::keys::{self, OVERSIGHT};
use crate::rows::decode;
use crate::setting::{BUYER, SUPPLIER};

pub(super) const RECIPE: &str = "order";
pub(super) const HOLD: u64 = 1_000;
pub(super) const FEE_CAP: u64 = 50;
pub(super) const CONFIRM_WITHIN: u64 = 2 * MINUTE;

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub way: Way,
    pub find: Find,
    pub undo: Undo,
    pub has_fence: bool,
    pub lease: Option<u64>,
    /// How long an order takes to show in `find`. It is less than the lease.
    pub lag: u64,
    /// The shop answers a repeat of a key with the first order, and the recipe says for so long.
    pub key_lasts: Option<u64>,
    /// Orders are pending at first, and the recipe has a `done`.
    pub pays_slowly: bool,
    pub refunds_slowly: bool,
    /// The recipe has a `refused`. Without one, a tool refuses with an error.
    pub reads_refusals: bool,
    /// An A2A agent's result names its order. Otherwise it is only words.
    pub names_its_order: bool,
    /// With either that is not the hold, or not zero, the recipe has the step that reads it.
    pub price: u64,
    pub fee: u64,
    pub send_within: u64,
    pub repeat_within: u64,
    pub undoes_uncollected: bool,
    /// How many holds the budget covers.
    pub budget_covers: u64,
    pub flaw: Option<Flaw>,
}

/// How an order reaches the shop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// A program calls a function that the recipe guards.
    Function,
    /// A program calls an MCP tool, on a server that makes no tasks.
    Tool,
    /// A program sends a message to an A2A agent, whose task orders in its own time.
    Agent,
    /// An agent calls that MCP tool through the gateway.
    GatewayTool,
    /// An agent calls an HTTP API through the gateway.
    GatewayApi,
}

/// What the recipe's `find` lists. The engine has to find out for itself that one is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Find {
    TheKeysOrders,
    Nothing,
    Everything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undo {
    /// The shop refunds as often as it is asked.
    Once,
    /// The shop refunds once for each key.
    Repeatable,
    Missing,
}

/// A deliberate fault outside the engine, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    // In a recipe or a shop.
    /// `find` passes its proof, and lists only orders whose answer was delivered.
    FindMissesLostOrders,
    FindLagsMoreThanStated,
    /// A refund that is pending reads as made.
    ReadBackLies,
    FenceDoesNothing,
    RefundIgnoresItsKey,
    RefundsAnotherOrderToo,
    RefusesAfterOrdering,
    /// `done` is true of any order.
    TakesPendingForDone,
    AgentOrdersLongAfterACancel,

    // In a host.
    CallsSilenceNotStarted,
    DropsUndos,
    SkipsClosedHolds,

    // In the gateway's front or its store.
    HidesThatTheCallerLeft,
    RelaysListingsUnread,
    AnswersBeforeSaving,
    ForgetsWhoCalls,
    CallsSilenceNotOrdered,
    IgnoresConflicts,
}

impl Flaw {
    /// False if the setting has nothing for it to spoil.
    pub(super) fn can_show_in(self, setting: &Setting) -> bool {
        use Flaw::*;
        match self {
            FenceDoesNothing => setting.has_fence,
            RefundIgnoresItsKey => setting.undo == Undo::Repeatable && setting.refunds_slowly,
            AgentOrdersLongAfterACancel => setting.way == Way::Agent,
            SkipsClosedHolds => !setting.has_fence,
            HidesThatTheCallerLeft | RelaysListingsUnread | AnswersBeforeSaving => {
                setting.undoes_uncollected
            }
            ForgetsWhoCalls | CallsSilenceNotOrdered | IgnoresConflicts => setting.way.is_gateway(),
            _ => true,
        }
    }
}

impl Way {
    pub fn is_gateway(self) -> bool {
        matches!(self, Self::GatewayTool | Self::GatewayApi)
    }
}

impl Setting {
    /// A sound recipe with a lease, for a shop that does everything at once.
    pub fn plain(way: Way) -> Self {
        Self {
            way,
            find: Find::TheKeysOrders,
            undo: Undo::Once,
            has_fence: false,
            lease: Some(MINUTE),
            lag: 0,
            key_lasts: None,
            pays_slowly: false,
            refunds_slowly: false,
            reads_refusals: false,
            names_its_order: true,
            price: HOLD,
            fee: 0,
            send_within: MINUTE,
            repeat_within: MINUTE,
            undoes_uncollected: false,
            budget_covers: 1_000,
            flaw: None,
        }
    }

    pub(super) fn config(&self) -> Config {
        let steps = [
            ("call", matches!(self.way, Way::Function | Way::GatewayApi)),
            ("find", true),
            ("verify", true),
            ("undo", self.undo != Undo::Missing),
            ("fence", self.has_fence),
            ("done", self.pays_slowly),
            ("refused", self.reads_refusals),
            ("price", self.price != HOLD),
            ("fee", self.fee != 0),
        ];
        let steps = Vec::from_iter(steps.iter().filter(|it| it.1).map(|it| it.0));
        let is_an_argument = matches!(self.way, Way::Tool | Way::GatewayTool);
        let recipe = json!({
            "steps": steps, "lease": self.lease, "lag": self.lag, "key_lasts": self.key_lasts,
            "repeatable": self.undo == Undo::Repeatable,
            "supplier": (!matches!(self.way, Way::Tool | Way::Agent)).then_some(SUPPLIER),
            "key": is_an_argument.then_some("reference"),
        });
        let gate = json!({
            "delegator": BUYER, "oversight": keys::jwks([&*OVERSIGHT]),
            "has_credentials_callback": true, "recipes": { RECIPE: recipe },
        });
        decode(json!({ "store": { "kind": "key_value" }, "gate": gate }))
    }

    /// The longest that a request stays on its way once its sender has given up.
    pub(super) fn longest_stray(&self) -> Option<u64> {
        self.lease.map(|lease| lease - self.lag)
    }

    pub(super) fn terms(&self) -> Terms {
        Terms {
            find_is_sound: self.find == Find::TheKeysOrders,
            has_lease: self.lease.is_some(),
            has_fence: self.has_fence,
            has_undo: self.undo != Undo::Missing,
            undo_is_repeatable: self.undo == Undo::Repeatable,
            makes_tasks: self.way == Way::Agent,
            key_lasts: self.key_lasts,
            fee_cap: FEE_CAP,
            repeat_within: self.repeat_within,
            undoes_uncollected: self.undoes_uncollected,
        }
    }
}
