//! The whole state of a run: what all delegations share, and each one's part of every system.
//!
//! Two worlds with the same hash are one state to the search. So whatever must not tell them apart
//! is marked [`Aside`].

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use holdback::wit::ledger::Home;

use crate::auditor::{Auditor, Sight, Violation};
use crate::buyer::GateRow;
use crate::executor::{Attempt, Executor, Order};
use crate::moves::{Kind, Move};
use crate::store::{Backup, LedgerRow};
use crate::wire::{Exchange, Task};
use crate::worker::Job;

pub const START: u64 = 1_800_000_000_000;
pub const AMOUNT: u64 = 125_000;
pub const FEE_CAP: u64 = 2_500;
pub const MOST_EFFECTS: usize = 3;
pub(crate) const BUYER: &str = "https://buyer.example";
pub(crate) const SUPPLIER: &str = "https://supplier.example";

/// Audit events, reasons and decisions that show what a run got as far as.
pub const MILESTONES: [&str; 22] = [
    "never_started",
    "paid",
    "compensated",
    "no_compensation_required",
    "ruling_accepted",
    "escalated",
    "disputed",
    "evidence_refused",
    "rekeyed",
    "resume",
    "repeat",
    "reject",
    "too_late",
    "astray",
    "effect_retried",
    "effect_refused",
    "lease_outlived",
    "late_commit",
    "irreversible",
    "repaired",
    "receipt_withdrawn",
    "post_state_verified",
];

/// One delegation's terms, and what its executor will do.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub script: Vec<Act>,
    /// The work is paid for by `accept`, and not on completion.
    pub manual: bool,
    pub deadline_in: Option<u64>,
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

/// What the downstream system does with a key whose order was undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Downstream {
    /// It refuses the key from then on, so even an attempt that outlives its lease is harmless.
    BlocksKeys,
    /// It forgets the key, so everything rests on the lease.
    ForgetsKeys,
}

#[derive(Clone, Copy, Debug)]
pub enum Leases {
    Lasting(u64),
    /// The nth attempt's lease ends n of these after the start, whenever it began.
    InSlots(u64),
}

/// A deliberate fault in a host or a supplier, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    ReleasesOnCanceled,
    AppliesBudgetDeltaTwice,
    RefundsAfterTheClose,
    CancelsEndedTasks,
    NeverSendsCompensate,
    TurnsAwayAfterOrdering,
    EffectOutlivesLease,
    IgnoresTheFence,
    TakesALateCommitAsDone,
    UndoDoesNothing,
    UndoesOnALateCancel,
    SignsEachAnswerAfresh,
    RestoreKeepsLedgerId,
    RestartMintsLedgerId,
    PurgeLeavesNoMark,
    AdmitsAnswersToUnknownTasks,
}

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub downstream: Downstream,
    pub leases: Leases,
    pub flaw: Option<Flaw>,
}

/// Left out of the hash.
#[derive(Clone, Debug, Default)]
pub struct Aside<T>(pub T);

#[derive(Clone, Debug, Hash)]
pub(crate) struct Shared {
    pub setting: Aside<Setting>,
    pub now: Aside<u64>,
    /// How far the clock of the replica that makes this move is from `now`.
    pub skew: Aside<i64>,
    /// The latest time that any of the supplier's replicas has read. Leases are held against it.
    pub supplier_time: Aside<u64>,
    pub home: Arc<Home>,
    pub signer: usize,
    pub violation: Option<Violation>,
    /// A bit for each of the `MILESTONES`.
    pub reached: Aside<u32>,
    pub transcript: Aside<Option<Vec<String>>>,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Deal {
    pub plan: Aside<Arc<Plan>>,
    pub gate: Arc<GateRow>,
    pub network: Vec<Exchange>,
    pub tasks: Vec<Task>,
    pub tasks_made: u8,
    pub ledger: Option<Arc<LedgerRow>>,
    pub backup: Backup,
    pub executor: Option<Executor>,
    pub attempts: Vec<Attempt>,
    pub last_lease_ends_at: u64,
    pub jobs: Vec<Job>,
    pub orders: [Order; MOST_EFFECTS],
    pub auditor: Auditor,
}

#[derive(Clone, Debug, Hash)]
pub struct World {
    pub(crate) shared: Shared,
    pub(crate) deals: Vec<Deal>,
}

/// One delegation, in its world.
pub(crate) struct Scene<'a> {
    pub shared: &'a mut Shared,
    pub deal: &'a mut Deal,
}

impl World {
    pub fn new(setting: Setting, keep_transcript: bool) -> Self {
        let home = Home {
            ledger: "store".to_owned(),
            purged_through: None,
        };
        Self {
            shared: Shared {
                setting: Aside(setting),
                now: Aside(START),
                skew: Aside(0),
                supplier_time: Aside(START),
                home: Arc::new(home),
                signer: 0,
                violation: None,
                reached: Aside(0),
                transcript: Aside(keep_transcript.then(Vec::new)),
            },
            deals: Vec::new(),
        }
    }

    pub fn open(&mut self, plan: Plan) {
        let id = format!("d{}", self.deals.len() + 1);
        self.shared.log(format_args!("{id} Open {plan:?}"));
        let deal = Deal::open(&mut self.shared, id, plan);
        self.deals.push(deal);
    }

    /// Makes a move, and has the auditor judge the world that it leaves.
    pub fn make(&mut self, deal: usize, next: Move) {
        let (id, at) = (&self.deals[deal].gate.view.id, self.shared.clock() as i64);
        let seconds = (at - START as i64) as f64 / 1000.0;
        self.shared
            .log(format_args!("{id} {:?} at {seconds:.3} s", next.kind));

        let forgets_its_id =
            next.kind == Kind::Crash && self.shared.has(Flaw::RestartMintsLedgerId);
        if next.kind == Kind::Restore || forgets_its_id {
            self.shared.move_to_restored_store();
        }
        let befalls_all = matches!(next.kind, Kind::Crash | Kind::Backup | Kind::Restore);
        for index in 0..self.deals.len() {
            if index == deal || befalls_all {
                self.scene(index).make(next);
                self.deals[index].network.sort_by_key(Exchange::gist);
            }
        }
        for index in 0..self.deals.len() {
            let mut scene = self.scene(index);
            scene.expire_attempts();
            let verdict = scene.deal.auditor.check(scene.truth());
            scene.shared.judge(verdict);
        }
    }

    fn scene(&mut self, deal: usize) -> Scene<'_> {
        Scene {
            shared: &mut self.shared,
            deal: &mut self.deals[deal],
        }
    }

    pub fn violation(&self) -> Option<Violation> {
        self.shared.violation
    }

    pub fn transcript(&self) -> String {
        self.shared
            .transcript
            .as_deref()
            .unwrap_or_default()
            .join("\n")
    }
}

impl Shared {
    pub fn clock(&self) -> u64 {
        self.now.saturating_add_signed(*self.skew)
    }

    pub fn has(&self, flaw: Flaw) -> bool {
        self.setting.flaw == Some(flaw)
    }

    pub fn log(&mut self, line: fmt::Arguments) {
        if let Some(transcript) = &mut *self.transcript {
            transcript.push(line.to_string());
        }
    }

    pub fn reach(&mut self, name: &str) {
        if let Some(bit) = MILESTONES.iter().position(|known| *known == name) {
            *self.reached |= 1 << bit;
        }
    }

    pub fn judge(&mut self, verdict: Result<(), Violation>) {
        if let (Err(violation), None) = (verdict, self.violation) {
            self.violation = Some(violation);
            self.log(format_args!("VIOLATION: {violation:?}"));
        }
    }
}

impl Scene<'_> {
    pub fn show(&mut self, sight: Sight) {
        let verdict = self.deal.auditor.see(sight);
        self.shared.judge(verdict);
    }
}

impl<T> Hash for Aside<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl<T> Deref for Aside<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Aside<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

pub(crate) fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
