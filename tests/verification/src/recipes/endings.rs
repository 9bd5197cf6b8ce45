//! How every life ends once faults stop: by itself, or else by a person who has cause to step in.
//!
//! Nothing here helps the engine along. The worker wakes only when the store says that something
//! is due, so a wake-up that the engine forgot to ask for shows as a life that never ends.

use serde::Deserialize;

use super::auditor::Violation;
use super::host::Phase;
use super::moves::Kind;
use super::setting::CONFIRM_WITHIN;
use super::world::World;
use crate::clock::{HOUR, MINUTE};

/// The least that passes before each of the worker's turns while any life is unsettled: more than
/// a lease at first, and then more than the longest backoff.
const WAITS: [u64; 7] = [
    5 * MINUTE,
    5 * MINUTE,
    20 * MINUTE,
    20 * MINUTE,
    20 * MINUTE,
    DAY,
    20 * MINUTE,
];
/// Longer than the search goes on after a close.
const DAY: u64 = 25 * HOUR;

#[derive(Deserialize)]
struct Budget {
    held: u64,
    spent: u64,
    written_off: u64,
}

impl World {
    /// Places one order that meets no fault, on which `find` can be proven.
    pub fn prove(&mut self) {
        self.order_cleanly();
        // A task is polled only after a while.
        self.give_the_worker_a_turn(MINUTE);
        self.make(Kind::Pass.at(2 * HOUR as usize));
        self.is_proven = true;
    }

    /// It stops early where `is_known_to_end`, which is asked of each world on the way.
    pub fn drain(&mut self, mut is_known_to_end: impl FnMut(&Self) -> bool) {
        self.log(format_args!("Faults stop here."));
        self.come_to_rest();
        if !self.is_proven && self.is_unsettled() {
            self.set_budget(1_000);
            self.order_cleanly();
        }
        for wait in WAITS {
            if self.violation.is_some() || is_known_to_end(self) {
                return;
            }
            if self.due_at().is_none() && self.processes.is_empty() {
                break;
            }
            self.give_the_worker_a_turn(if self.is_unsettled() { wait } else { DAY });
        }
        if !self.processes.is_empty() {
            self.judge(Err(Violation::AgentKeptWaiting));
        }
        for life in 0..self.lives.len() {
            let truth = (self.shop).truth(life, &self.setting, &self.processes, &self.strays);
            let verdict = self.auditor.check_end(life, truth);
            if verdict.is_err() {
                self.log(format_args!("Life {life} is {truth:?}"));
            }
            self.judge(verdict);
        }
        if self.violation.is_none() {
            self.take_the_way_out();
        }
    }

    fn order_cleanly(&mut self) {
        self.make(Kind::Order.at(0));
        self.come_to_rest();
    }

    fn is_unsettled(&self) -> bool {
        self.holds().any(|(_, hold)| hold.row().is_unsettled)
    }

    fn give_the_worker_a_turn(&mut self, after: u64) {
        self.make(Kind::Pass.at(after as usize));
        if self.due_at().is_some_and(|at| at <= self.now) {
            self.make(Kind::WakeWorker.at(0));
        }
        self.come_to_rest();
    }

    /// All that is on its way arrives, and all that can go on does.
    fn come_to_rest(&mut self) {
        while self.violation.is_none() {
            let awake = (self.processes.iter()).position(|it| !matches!(it.phase, Phase::Asleep));
            let next = (self.strays.first().map(|_| Kind::Land.at(0)))
                .or(self.pending_charges().next().map(|id| Kind::Settle.at(id)))
                .or(awake.map(|index| Kind::GoOn.at(index)));
            let Some(next) = next else { return };
            self.make(next);
        }
    }

    fn take_the_way_out(&mut self) {
        let held =
            |world: &Self| Vec::from_iter(world.holds().filter(|it| it.1.held > 0).map(|it| it.0));
        for life in held(self) {
            self.take_back(life);
        }
        self.come_to_rest();
        self.pass(CONFIRM_WITHIN);
        for life in held(self) {
            self.write_off(life);
        }
        let budgets = self.buyer.store.table::<Budget>("budgets");
        let used = budgets.iter().map(|it| it.held + it.spent + it.written_off);
        self.judge(self.auditor.check_books(used.sum()));
    }
}
