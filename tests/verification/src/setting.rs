//! What stays the same for a whole run.

use holdback::engine::buyer::Updates;

use crate::clock::MINUTE;

pub const AMOUNT: u64 = 125_000;
pub const FEE_CAP: u64 = 2_500;
pub(crate) const CONFIRM_WITHIN: u64 = 5 * MINUTE;
pub const MOST_EFFECTS: usize = 3;
pub(crate) const BUYER: &str = "https://buyer.example";
pub(crate) const SUPPLIER: &str = "https://supplier.example";
pub(crate) const BUDGET: &str = "q4";

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The supplier has the extension, unless it is rolled back.
    pub cooperative: bool,
    pub updates: Updates,
    /// How many holds the budget covers.
    pub budget_covers: u64,
    pub downstream: Downstream,
    pub time: Time,
    pub flaw: Option<Flaw>,
}

/// What the downstream system does with a key whose order was undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Downstream {
    /// It refuses the key from then on, so even an attempt that outlives its lease is harmless.
    BlocksKeys,
    /// It forgets the key, so everything rests on the lease.
    ForgetsKeys,
}

#[derive(Clone, Copy, Debug)]
pub enum Time {
    /// Every lease is this long, and a request is cut at its time limit.
    Real { lease: u64 },
    /// The nth attempt's lease ends n slots after the start, whenever it began. A request is cut
    /// only by a fault.
    InSlots { slot: u64 },
}

/// One delegation's terms, and what its executor will do.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub script: Vec<Act>,
    /// The work is paid for by `accept`, and not on completion.
    pub manual: bool,
    pub deadline_in: Option<u64>,
    pub send_within: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Act {
    Effect(Effect),
    /// Goes to `input-required`, and waits for the buyer's answer.
    Ask,
}

#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub idempotent: bool,
    pub verifiable: bool,
    pub undo: Undo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undo {
    Free,
    Fee(u64),
    Impossible,
}

/// A deliberate fault outside the engine, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    // In a host's loop, or its HTTP client.
    CallsSilenceNotStarted,
    IgnoresTheSendLimit,
    DropsTheJobsOfCommands,
    RestartsOldCancels,
    NeverSendsCompensate,
    DropsAnswersAfterTheClose,
    DropsAnswersWithoutTheExtension,
    NeverRenewsTokens,

    // In a store.
    LosesPartOfABatch,
    IgnoresConflicts,
    ForgetsACloseInACrash,
    PurgeLeavesNoMark,

    // In the supplier's server, its executor or its handlers.
    TurnsAwayAfterOrdering,
    AdmitsAnswersToUnknownTasks,
    UndoesOnALateCancel,
    SignsEachAnswerAfresh,
    IgnoresTheFence,
    TakesALateCommitAsDone,
    EffectOutlivesLease,
    UndoDoesNothing,

    // In what an operator does.
    RestoreKeepsLedgerId,
    RestartMintsLedgerId,
    PinsTheWrongOversightKey,
}

impl Plan {
    pub(crate) fn effects(&self) -> impl Iterator<Item = Effect> {
        self.script.iter().filter_map(|act| match act {
            Act::Effect(effect) => Some(*effect),
            Act::Ask => None,
        })
    }

    /// How many effects come before this place in the script.
    pub(crate) fn effects_before(&self, at: usize) -> usize {
        let before = self.script[..at].iter();
        before.filter(|act| matches!(act, Act::Effect(_))).count()
    }
}

/// An amount as a user writes it.
pub(crate) fn dollars(cents: u64) -> String {
    format!("{}.{:02} USD", cents / 100, cents % 100)
}
