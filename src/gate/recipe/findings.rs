//! What the gate does with what a recipe's steps have found.

use super::{Abilities, Amount, Hindrance, MOST_ORDERS, Order, Verdict};
use crate::clock::Millis;
use crate::gate::event::Event;
use crate::gate::settlement::Reason;
use crate::gate::task::Phase;
use crate::gate::ticket::Source;
use crate::gate::transition::Transition;
use crate::limits;

/// One order, as the steps read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Found {
    pub reference: String,
    pub is_done: bool,
    pub price: Amount,
}

/// What the steps made of an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reading {
    pub verdict: Verdict,
    /// Absent if the answer does not name its order.
    pub reference: Option<String>,
    pub price: Amount,
}

/// What came of a [`super::Question`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    Hindered(Hindrance),
    /// A step raised, or returned something unexpected. That shows nothing.
    Failed(String),
    Appraised(Reading),
    /// By a `find` that was proven just before.
    Searched {
        began_at: Millis,
        is_fenced: bool,
        orders: Vec<Found>,
    },
    Fenced,
    Stands {
        order: String,
    },
    Undone {
        order: String,
        fee: Amount,
    },
    /// An undo's own answer proves nothing, unless it is that the undo did not start.
    UndoEnded {
        order: String,
        /// The time limit that it was handed out with, which tells it from a later try.
        limit: Millis,
        /// Those of its steps that were handed out and did not start, a bit each.
        unstarted: u32,
        error: Option<String>,
    },
}

impl Transition {
    /// Takes the recipe as this process declares it, so that a corrected one mends the open holds.
    pub fn use_recipe(&mut self, abilities: Abilities) {
        let Some(recipe) = &mut self.gate.recipe else {
            return;
        };
        let was_unusable = recipe
            .hindrance
            .take_if(|it| *it != Hindrance::Unproven)
            .is_some();
        if recipe.abilities.undo_steps.max(1) != abilities.undo_steps.max(1) {
            recipe.forget_undo_steps();
        }
        if std::mem::replace(&mut recipe.abilities, abilities) != abilities || was_unusable {
            let now = self.gate.now;
            recipe.retries().into_iter().for_each(|it| it.restart(now));
        }
    }

    /// Takes what a guarded function returned. Its verdict is a finding of its own.
    pub fn take_return(&mut self, attempt: u32, value: String) {
        self.conclude_send(attempt, true);
        self.clear_error(&Source::Send);
        if self.gate.task.phase == Phase::InDoubt {
            self.result = Some(value);
        }
        if self.gate.closing().is_none() || self.gate.task.phase == Phase::InDoubt {
            self.enter(Phase::Completed);
        }
    }

    pub fn take_finding(&mut self, finding: Finding) {
        match finding {
            Finding::Hindered(hindrance) => self.set_hindrance(Some(hindrance)),
            Finding::Failed(error) => self.note_failure(&Source::Recipe, error),
            Finding::Appraised(reading) => self.take_appraisal(reading),
            Finding::Searched {
                began_at,
                is_fenced,
                orders,
            } => self.take_search(began_at, is_fenced, orders),
            Finding::Fenced => self.take_fence(),
            Finding::Stands { order } => {
                self.change_order(&order, |it| it.stands = it.fee.is_none());
                if self
                    .gate
                    .recipe
                    .as_ref()
                    .and_then(|it| it.order(&order))
                    .is_some_and(|it| it.stands)
                {
                    self.undo_if_allowed(&order, u32::MAX);
                }
            }
            Finding::Undone { order, fee } => self.take_undone(&order, fee),
            Finding::UndoEnded {
                order,
                limit,
                unstarted,
                error,
            } => {
                let now = self.gate.now;
                self.change_order(&order, |it| {
                    // A commit that seemed to fail is made again, perhaps after the next try began.
                    if it.undo_limit.take_if(|own| *own == limit).is_none() {
                        return;
                    }
                    it.read_back.hasten(now);
                    let started = it.steps_started() & !unstarted | it.started_earlier;
                    it.set_steps_started(started, now);
                });
                if let Some(error) = error {
                    self.note_failure(&Source::Recipe, error);
                }
            }
        }
        self.settle();
    }

    fn set_hindrance(&mut self, hindrance: Option<Hindrance>) {
        if let Some(recipe) = &mut self.gate.recipe {
            recipe.hindrance = hindrance;
            // A recipe that has been removed or changed can never make the last search.
            let is_gone = hindrance.is_some_and(|it| it != Hindrance::Unproven);
            (recipe.search_until).take_if(|until| is_gone && *until <= self.gate.now);
        }
    }

    fn take_appraisal(
        &mut self,
        Reading {
            verdict,
            reference,
            price,
        }: Reading,
    ) {
        let is_open = self.gate.closing().is_none();
        let Some(recipe) = self
            .gate
            .recipe
            .as_mut()
            .filter(|it| is_open && it.answer == Verdict::Unread)
        else {
            return;
        };
        // A refused repeat says nothing of the send before it, and nor of an order that was found.
        let is_refused =
            verdict == Verdict::Refused && !recipe.was_repeated && recipe.orders.is_empty();
        let verdict = match verdict {
            Verdict::Refused if !is_refused => Verdict::Unknown,
            verdict => verdict,
        };
        recipe.answer = verdict;
        // A repeat under the first send's key has brought back that send's own result.
        recipe.has_unseen_task &= verdict != Verdict::Done;
        recipe.price = price;
        self.clear_error(&Source::Recipe);
        self.record(Event::AnswerRead { verdict });
        if is_refused {
            return self.close(self.gate.release_all(Reason::NeverStarted));
        }
        if let Some(reference) = reference {
            let is_done = verdict == Verdict::Done;
            self.take_order(Found {
                reference,
                is_done,
                price,
            });
        }
    }

    fn take_search(&mut self, began_at: Millis, is_fenced: bool, orders: Vec<Found>) {
        let (now, is_closed) = (self.gate.now, self.gate.closing().is_some());
        let Some(recipe) = &mut self.gate.recipe else {
            return;
        };
        let new = orders
            .iter()
            .filter(|it| recipe.order(&it.reference).is_none());
        if recipe.orders.len() + new.count() > MOST_ORDERS {
            return self.note_failure(
                &Source::Recipe,
                format!("find: more than {MOST_ORDERS} orders"),
            );
        }
        // After an ordinary close, nothing is left that a late search could change.
        if is_closed && recipe.basis != Some(super::Basis::Assumed) {
            return;
        }
        recipe.hindrance = None;
        let counts_from = match is_fenced {
            true => Some(began_at),
            false => recipe.date_before_the_fence(began_at),
        };
        let counts_from = counts_from.filter(|at| *at <= now);
        recipe.believed_from = recipe.believed_from.max(counts_from);
        recipe.search_until.take_if(|until| *until <= began_at);
        self.clear_error(&Source::Recipe);
        orders.into_iter().for_each(|found| self.take_order(found));
    }

    fn take_order(
        &mut self,
        Found {
            reference,
            is_done,
            price,
        }: Found,
    ) {
        let Some(recipe) = &mut self.gate.recipe else {
            return;
        };
        if let Some(known) = recipe
            .orders
            .iter_mut()
            .find(|it| it.reference == reference)
        {
            (known.is_done, known.price) = (known.is_done || is_done, price);
            return;
        }
        recipe.orders.push(Order {
            reference: reference.clone(),
            is_done,
            price,
            ..Order::default()
        });
        self.record(Event::OrderFound { order: &reference });
        if self.gate.closing().is_some() {
            let amount = self.gate.cost(price);
            self.change_order(&reference, |it| it.charged = amount);
            self.charge(Some(&reference), amount);
            self.dispute("an order turned up after the lease had run out");
        }
    }

    fn take_fence(&mut self) {
        let now = self.gate.now;
        if let Some(recipe) = self
            .gate
            .recipe
            .as_mut()
            .filter(|it| it.fenced_at.is_none())
        {
            recipe.fenced_at = Some(now);
            recipe.believed_from =
                (recipe.believed_from).and_then(|at| recipe.date_before_the_fence(at));
            self.record(Event::Fenced {});
        }
    }

    fn take_undone(&mut self, reference: &str, fee: Amount) {
        let known = self.gate.recipe.as_ref().and_then(|it| it.order(reference));
        let Some(order) = known
            .filter(|it| !it.is_cleared() && it.fee != Some(fee))
            .cloned()
        else {
            return;
        };
        self.change_order(reference, |it| (it.fee, it.stands) = (Some(fee), false));
        let kept = match fee {
            Amount::Unreadable => return,
            Amount::Unstated => 0,
            Amount::Is(fee) => fee,
        };
        self.clear_error(&Source::Recipe);
        self.record(Event::OrderUndone {
            order: reference,
            fee: kept,
        });
        // A credit is never more than what was charged.
        let amount = self.less_what_stands(order.charged.saturating_sub(kept));
        if amount > 0 {
            self.credit(reference, amount);
        }
    }

    /// A correction names no order, so its credit may have been set against one that still stands,
    /// although it was for the one that is now undone. The charge then moves back to the first.
    fn less_what_stands(&mut self, mut credit: u64) -> u64 {
        let orders = self.gate.recipe.iter().flat_map(|it| &it.orders);
        let standing = orders.filter(|it| self.gate.books.is_corrected && !it.is_cleared());
        for order in Vec::from_iter(standing.cloned()) {
            let part = credit.min(self.gate.cost(order.price).saturating_sub(order.charged));
            self.change_order(&order.reference, |it| it.charged += part);
            credit -= part;
        }
        credit
    }

    fn change_order(&mut self, reference: &str, change: impl FnOnce(&mut Order)) {
        let mut orders = self.gate.recipe.iter_mut().flat_map(|it| &mut it.orders);
        orders.find(|it| it.reference == reference).map(change);
    }
}

impl Found {
    /// Whether a reference can be kept, compared and shown.
    pub fn is_fit(reference: &str) -> bool {
        limits::label("", reference, limits::NAME).is_ok()
    }
}
