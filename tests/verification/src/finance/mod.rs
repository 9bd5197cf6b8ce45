//! A company's books, from one seed: a tree of budgets with periods, and orders that are approved,
//! raised, overrun, returned and corrected while the month ends.
//!
//! The other simulation has one budget, and looks closely at a supplier's protocol. This one has a
//! plain provider behind a recipe, and looks closely at the money. Any number of commands are in
//! mid-course at once, and another's commit can come between any two of their reads.

pub mod auditor;
mod company;
mod host;
mod provider;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fastrand::Rng;

use crate::clock::{HOUR, MINUTE, SECOND};
use crate::provider::Provider;
use crate::store::Store;
use auditor::{Auditor, Verdict, Violation};

/// What some run must get as far as: the journal's events, budgets' refusals, and the rest.
pub const MILESTONES: [&str; 20] = [
    "hold",
    "raise",
    "approval",
    "denial",
    "close",
    "charge",
    "return",
    "credit",
    "correction",
    "freeze",
    "refused_limit",
    "refused_per_call",
    "refused_frozen",
    "refused_changed",
    "conflict",
    "crash",
    "credit_by_ruling",
    "booked_to_an_earlier_period",
    "booked_past_a_limit",
    "booked_to_a_former_parent",
];

/// Something broken outside the engine, which the auditor has to notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// The store drops the write to a period when a hold closes.
    LosesAPeriod,
    /// The store drops a credit's entry.
    LosesAnEntry,
    /// The store keeps only a delegation's latest entry.
    CompactsTheJournal,
    /// The store adds to a budget's totals without checking that they are as they were read.
    AddsWithoutChecking,
    /// The provider reads an order back as refunded when it is not.
    ReadBackLies,
    /// The provider's receipt shows less than it charged.
    UnderstatesThePrice,
    /// The host gives local time for UTC.
    KeepsLocalTime,
    /// The program unfreezes its budgets when it starts.
    ThawsAtStart,
    /// The program clears the approval threshold when it starts.
    ForgetsTheThreshold,
}

#[derive(Debug)]
pub struct Run {
    pub orders: usize,
    pub commits: usize,
    pub reached: BTreeSet<String>,
    pub violation: Option<Violation>,
    pub transcript: String,
}

struct World {
    random: Rng,
    flaw: Option<Flaw>,
    now: u64,
    store: Store,
    processes: Vec<host::Process>,
    /// In how many of a hundred tries a request or an answer is lost.
    losses: u32,
    has_lost_a_price: bool,
    /// Each order that the company has tried to place, and its hold as last asked for.
    orders: BTreeMap<String, u64>,
    provider: Provider,
    auditor: Auditor,
    /// The latest reply to the operator's `verify`.
    verified: Option<serde_json::Value>,
    run: Run,
    keeps_transcript: bool,
}

pub fn run(seed: u64, flaw: Option<Flaw>, keeps_transcript: bool) -> Run {
    let mut random = Rng::with_seed(seed);
    let mut world = World {
        flaw,
        now: auditor::NEW_YEAR - random.u64(..6 * HOUR),
        store: Store::default(),
        processes: Vec::new(),
        losses: [0, 0, 10, 30][random.usize(..4)],
        has_lost_a_price: false,
        orders: BTreeMap::new(),
        provider: Provider::default(),
        auditor: Auditor::default(),
        verified: None,
        run: Run {
            orders: 0,
            commits: 0,
            reached: BTreeSet::new(),
            violation: None,
            transcript: String::new(),
        },
        keeps_transcript,
        random,
    };
    world.found_company();
    let (at_once, crashes) = (world.random.usize(1..6), world.random.bool());
    for _ in 0..world.random.usize(200..1200) {
        match world.random.u32(..1000) {
            _ if world.run.violation.is_some() => break,
            0..4 if crashes => world.crash(),
            4..14 => world.pass_time(),
            _ if world.processes.len() < at_once => world.give_a_command(),
            _ => world.go_on_with_one(),
        }
    }
    if world.run.violation.is_none() {
        world.close_the_books();
    }
    world.run.orders = world.auditor.orders();
    world.run.reached.extend(world.auditor.noticed);
    world.run
}

impl World {
    fn pass_time(&mut self) {
        let longest = [SECOND, 10 * MINUTE, 10 * MINUTE, 3 * HOUR, 30 * HOUR];
        let longest = longest[self.random.usize(..longest.len())];
        self.now += self.random.u64(..longest);
        let now = self.now;
        self.log(format_args!("It is {now}."));
    }

    fn judge(&mut self, verdict: Verdict) {
        if let (Err(violation), None) = (verdict, self.run.violation) {
            self.run.violation = Some(violation);
            self.log(format_args!("VIOLATION: {violation:?}"));
        }
    }

    fn reach(&mut self, milestone: &str) {
        self.run.reached.insert(milestone.to_owned());
    }

    fn log(&mut self, line: fmt::Arguments) {
        if self.keeps_transcript {
            self.run.transcript += &format!("{line}\n");
        }
    }
}
