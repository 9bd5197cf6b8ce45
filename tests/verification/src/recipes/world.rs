//! The buyer, the shop and all that is between them, as one value that can be copied and compared.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use super::agents::Wish;
use super::auditor::{Auditor, Call, Row, Sight, Verdict, Violation};
use super::host::{Mishap, Process};
use super::network::Stray;
use super::setting::{Flaw, Setting};
use super::shop::Shop;
use crate::clock::START;
use crate::host::Host;
use crate::store::Store;

/// What some run must get as far as. The first are the ways in which a life closes.
pub const MILESTONES: [&str; 33] = [
    "completed",
    "never_started",
    "compensated",
    "no_compensation_required",
    "written_off",
    "return_credited",
    "found_and_paid",
    "escalated",
    "find_unproven",
    "fenced",
    "refused_by_the_fence",
    "key_repeated",
    "undo_repeated",
    "payment_failed",
    "landed_after_its_sender_gave_up",
    "landed_after_a_cancel",
    "late_order_charged",
    "late_order_credited",
    "conflict",
    "crash",
    "over_budget",
    "joined",
    "replayed",
    "given_the_found_order",
    "refused_as_a_repeat",
    "told_unknown",
    "ordered_again_with_a_token",
    "ordered_again_without_one",
    "collected_from_a_listing",
    "uncollected_and_paid",
    "uncollected_and_undone",
    "undone_by_the_agent",
    "agents_undo_joined",
];

#[derive(Clone)]
pub struct World {
    pub setting: Setting,
    pub now: u64,
    pub buyer: Host,
    /// What `connect` gave, for a tool or an agent.
    pub connection: Option<Arc<str>>,
    /// The commands and jobs in mid-course, in the order of their roles.
    pub processes: Vec<Arc<Process>>,
    /// The jobs that were given in this move, and have not started.
    pub queue: Vec<Process>,
    /// What is to strike this move, and how many chances it lets pass first.
    pub mishap: Option<(Mishap, u8)>,
    pub strays: Vec<Stray>,
    pub shop: Shop,
    pub wishes: Vec<Wish>,
    /// One for each call that has been made.
    pub lives: Vec<Life>,
    pub is_proven: bool,
    pub auditor: Auditor,
    pub violation: Option<Violation>,
    /// A bit for each of the `MILESTONES`.
    pub reached: u64,
    pub transcript: Option<String>,
}

#[derive(Clone)]
pub struct Life {
    pub call: Call,
    /// Absent if its call has opened nothing.
    pub hold: Option<Arc<Hold>>,
    /// A fault has struck it, or it has been taken back. This is only counted.
    pub is_troubled: bool,
}

/// A delegation's row in the buyer's store.
#[derive(Deserialize)]
pub struct Hold {
    pub state: String,
    pub order_key: String,
    pub reason: Option<String>,
    pub due_at: Option<u64>,
    pub held: u64,
    task: String,
    task_id: Option<String>,
    obligation: String,
    spent: u64,
    written_off: u64,
    charged: i64,
    written_off_since: i64,
    unsettled: u8,
    disputed: u8,
    #[serde(skip)]
    pub facts: OnceLock<u64>,
}

impl Hold {
    pub fn row(&self) -> Row {
        let at_the_close = self.held + self.spent + self.written_off;
        let reason = self.reason.as_deref();
        Row {
            held: self.held,
            total: at_the_close.strict_add_signed(self.charged + self.written_off_since),
            is_paid: reason == Some("completed"),
            found_no_order: reason == Some("no_compensation_required"),
            has_task: self.task_id.is_some(),
            is_answered: self.task == "completed",
            is_unsettled: self.unsettled == 1,
            is_disputed: self.disputed == 1,
            calls_a_person: matches!(&*self.obligation, "escalated" | "compensation_unconfirmed"),
        }
    }
}

impl World {
    pub fn new(setting: Setting, keeps_transcript: bool) -> Self {
        let mut world = Self {
            setting,
            now: START,
            buyer: Host {
                config: Arc::new(setting.config()),
                store: Store::default(),
                memory: Store::default(),
            },
            connection: None,
            processes: Vec::new(),
            queue: Vec::new(),
            mishap: None,
            strays: Vec::new(),
            shop: Shop::default(),
            wishes: Vec::new(),
            lives: Vec::new(),
            is_proven: false,
            auditor: Auditor::new(setting.terms()),
            violation: None,
            reached: 0,
            transcript: keeps_transcript.then(String::new),
        };
        world.log(format_args!("{setting:?}"));
        world.start_up();
        world
    }

    pub fn holds(&self) -> impl Iterator<Item = (usize, &Hold)> {
        let lives = self.lives.iter().enumerate();
        lives.filter_map(|(number, life)| Some((number, life.hold.as_deref()?)))
    }

    /// When the store says that the worker next has something to do.
    pub fn due_at(&self) -> Option<u64> {
        self.holds().filter_map(|(_, hold)| hold.due_at).min()
    }

    /// Gives the number of the life that the call may open.
    pub fn note_call(&mut self, call: Call) -> usize {
        self.auditor.see_call(call);
        self.lives.push(Life {
            call,
            hold: None,
            is_troubled: false,
        });
        self.lives.len() - 1
    }

    pub fn note_save(&mut self, life: usize, hold: Hold) {
        let row = hold.row();
        match self.lives[life].hold.as_ref().map(|it| it.row()) {
            None => self.note_opening(life),
            Some(before) if before.held > 0 => {
                if let Some(reason) = &hold.reason {
                    self.log(format_args!("    it closes as {reason}"));
                    self.reach(reason);
                }
            }
            Some(before) if row.total > before.total => self.reach("late_order_charged"),
            Some(before) if row.total < before.total => self.reach(match row.is_paid {
                true => "return_credited",
                false => "late_order_credited",
            }),
            Some(_) => {}
        }
        self.lives[life].hold = Some(Arc::new(hold));
        self.show(life, Sight::Saved(row));
    }

    fn note_opening(&mut self, life: usize) {
        let call = self.lives[life].call;
        let mut charges = self.shop.books.charges.iter();
        if charges.any(|it| it.stands() && self.lives[it.deal].call.wish == call.wish) {
            self.reach(match call.token_of {
                Some(_) => "ordered_again_with_a_token",
                None => "ordered_again_without_one",
            });
        }
    }

    pub fn show(&mut self, life: usize, sight: Sight) {
        let truth_of = |life| {
            self.shop
                .truth(life, &self.setting, &self.processes, &self.strays)
        };
        let verdict = self.auditor.see(life, sight, self.now, &truth_of);
        self.judge(verdict);
    }

    pub fn judge(&mut self, verdict: Verdict) {
        if let (Err(violation), None) = (verdict, self.violation) {
            self.violation = Some(violation);
            self.log(format_args!("VIOLATION: {violation:?}"));
        }
    }

    pub fn has(&self, flaw: Flaw) -> bool {
        self.setting.flaw == Some(flaw)
    }

    pub fn reach(&mut self, name: &str) {
        let bit = MILESTONES.iter().position(|it| *it == name);
        self.reached |= 1 << bit.unwrap_or_else(|| panic!("{name} is no milestone"));
    }

    pub fn log(&mut self, line: fmt::Arguments) {
        if let Some(transcript) = &mut self.transcript {
            *transcript += &format!("{line}\n");
        }
    }
}
