//! The buyer's own evidence, for a supplier that signs nothing.
//!
//! A recipe finds the orders that a call or a task made, undoes one, and reads it back. The hold is
//! released only when every order reads as undone and no more can land. These are the facts that
//! the gate keeps of that; `findings` changes them, `schedule` says what to ask next, and `outcome`
//! what they come to.

mod findings;
mod outcome;
mod schedule;

use serde::{Deserialize, Serialize};

pub(crate) use self::findings::{Finding, Found, Reading};
pub(crate) use self::outcome::Basis;
pub(crate) use self::schedule::Question;
use crate::blob;
use crate::clock::Millis;
use crate::retry::Retry;

/// The most orders that one delegation keeps track of.
pub(crate) const MOST_ORDERS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Recipe {
    pub name: String,
    /// Where in the request the key was put.
    pub key_place: Option<String>,
    /// The work is known to be one call, which makes no task that could go on ordering.
    pub is_plain: bool,
    /// As the latest process that had the recipe declared it.
    pub abilities: Abilities,
    pub hindrance: Option<Hindrance>,
    pub answer: Verdict,
    /// What the answer gave as the price, for work that names no order.
    pub price: Amount,
    /// A send was made after another that may have started.
    pub was_repeated: bool,
    /// A send that was never answered may have made a task, or the task is gone. Whatever has ended
    /// the work since, that task was not seen to end.
    pub has_unseen_task: bool,
    /// The latest time at which a send that may have started had its outcome, or ran out of time.
    pub sent_until: Millis,
    pub orders: Vec<Order>,
    pub fenced_at: Option<Millis>,
    /// When the latest search was handed out, and when the latest that was believed had been.
    pub search_began_at: Millis,
    pub believed_from: Option<Millis>,
    /// After a close that rests on the lease, when the last search is due. It is kept until
    /// that one has been believed.
    pub search_until: Option<Millis>,
    pub basis: Option<Basis>,
    pub appraisal: Retry,
    pub search: Retry,
    pub fence: Retry,
}

blob::record!(Recipe {
    2: name,
    4: key_place,
    6: is_plain,
    8: abilities,
    10: hindrance,
    12: answer,
    14: was_repeated,
    16: sent_until,
    18: orders,
    20: fenced_at,
    22: search_began_at,
    24: believed_from,
    26: search_until,
    28: basis,
    34: appraisal,
    36: search,
    38: fence,
    40: price,
    42: has_unseen_task
});

/// What a recipe can do, and what its author states of the supplier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Abilities {
    pub find: bool,
    pub undo: bool,
    pub verify: bool,
    pub fence: bool,
    pub repeatable: bool,
    pub lease: Option<Millis>,
    pub lag: Millis,
    pub key_lasts: Option<Millis>,
    /// The steps of an undo that has several, and those of them that are repeatable, a bit each.
    pub undo_steps: u32,
    pub repeatable_steps: u32,
}

blob::record!(Abilities {
    2: find,
    4: undo,
    6: verify,
    8: fence,
    10: repeatable,
    12: lease,
    14: lag,
    16: key_lasts,
    60: undo_steps,
    62: repeatable_steps
});

/// The most steps that an undo has.
pub(crate) const MOST_UNDO_STEPS: usize = 16;

/// A step of an undo, in a set of them.
pub(crate) fn step_bit(index: usize) -> u32 {
    if index < MOST_UNDO_STEPS {
        1 << index
    } else {
        0
    }
}

impl Abilities {
    /// The steps that may be made on an order. A second refund is a second refund, even if the first
    /// one's answer was lost.
    fn steps_allowed(&self, order: &Order) -> u32 {
        let (all, repeatable) = match self.undo_steps {
            0 => (1, u32::from(self.repeatable)),
            steps => (steps, self.repeatable_steps),
        };
        all & (repeatable | !order.steps_started())
    }
}

/// Why the recipe could not be used when it was last needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Hindrance {
    /// The worker has no recipe of this name.
    Missing,
    /// It is now for another supplier, or puts the key in another place.
    Changed,
    /// Its `find` has not shown that it finds a call's order and nobody else's.
    Unproven,
}

/// What the recipe made of the supplier's answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    /// No answer has come, or it has not been read.
    #[default]
    Unread,
    Done,
    /// Neither done nor refused, or both.
    Unknown,
    Refused,
}

/// One order at the supplier. The engine stores its content, which the steps are given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Order {
    pub reference: String,
    pub is_done: bool,
    pub price: Amount,
    /// It has been read back as undone, and this is what the supplier kept.
    pub fee: Option<Amount>,
    /// The latest read-back found it standing.
    pub stands: bool,
    /// When the first undo that may have started was handed out.
    pub undo_since: Option<Millis>,
    /// The time limit of an undo that has had no outcome.
    pub undo_limit: Option<Millis>,
    /// What it was charged at, if it turned up after the close.
    pub charged: u64,
    pub read_back: Retry,
    pub undo: Retry,
    /// The steps of its undo that may have started, unless that is the first alone.
    pub steps_started: u32,
    /// Those that may have started before the latest try, of which its refusal says nothing.
    pub started_earlier: u32,
}

blob::record!(Order {
    2: reference,
    4: is_done,
    6: price,
    8: fee,
    10: stands,
    12: undo_since,
    14: undo_limit,
    16: charged,
    18: read_back,
    20: undo,
    60: steps_started,
    62: started_earlier
});

/// A price or a fee, as a recipe's step gave it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Amount {
    /// The recipe has no step for it.
    #[default]
    Unstated,
    Unreadable,
    Is(u64),
}

impl Order {
    fn steps_started(&self) -> u32 {
        self.undo_since.map_or(0, |_| self.steps_started.max(1))
    }

    /// An undo is overdue from when its first step that may have started was handed out.
    fn set_steps_started(&mut self, steps: u32, now: Millis) {
        self.undo_since = (steps != 0).then(|| self.undo_since.unwrap_or(now));
        self.steps_started = if steps == 1 { 0 } else { steps };
    }

    /// With a fee that cannot be read, it is undone and yet cannot be settled.
    fn is_cleared(&self) -> bool {
        self.fee.is_some_and(|fee| fee != Amount::Unreadable)
    }

    fn kept(&self) -> u64 {
        match self.fee {
            Some(Amount::Is(fee)) => fee,
            _ => 0,
        }
    }
}

impl Recipe {
    pub fn order(&self, reference: &str) -> Option<&Order> {
        self.orders.iter().find(|it| it.reference == reference)
    }

    /// The one order of a call whose answer did not say that it had gone through.
    pub fn pending_order(&self) -> Option<&Order> {
        match (self.answer, &self.orders[..]) {
            (Verdict::Unknown, [order]) => Some(order),
            _ => None,
        }
    }

    /// A correction has given back so much, which the orders' own undoing must not give again.
    pub(super) fn take_credit(&mut self, mut credit: u64) {
        for order in self.orders.iter_mut().filter(|it| !it.is_cleared()) {
            let part = credit.min(order.charged);
            order.charged -= part;
            credit -= part;
        }
    }

    /// Steps are known by their place, so after one is added or removed, any may have started.
    fn forget_undo_steps(&mut self) {
        for order in self.orders.iter_mut().filter(|it| it.undo_since.is_some()) {
            (order.steps_started, order.started_earlier) = (u32::MAX, u32::MAX);
        }
    }

    pub(super) fn retries(&mut self) -> Vec<&mut Retry> {
        let orders = self.orders.iter_mut();
        let mut retries = vec![&mut self.appraisal, &mut self.search, &mut self.fence];
        retries.extend(orders.flat_map(|order| [&mut order.read_back, &mut order.undo]));
        retries
    }

    /// From when a search counts that began before the fence was confirmed. The clock may show the
    /// same time for both, and an order can land between them, so another search is then due.
    fn date_before_the_fence(&mut self, began_at: Millis) -> Option<Millis> {
        let Some(fenced_at) = self.fenced_at.filter(|at| *at <= began_at) else {
            return Some(began_at);
        };
        self.search_began_at = fenced_at.saturating_sub(1);
        fenced_at.checked_sub(1)
    }

    /// A search that a fast clock dated after the lease's end must not count as made then.
    pub(super) fn set_back(&mut self, now: Millis) {
        self.believed_from.take_if(|at| *at > now);
        self.search_began_at = self.search_began_at.min(now);
    }
}
