//! What to ask of a recipe next, and when.

use serde::{Deserialize, Serialize};

use super::{Order, Recipe, Verdict};
use crate::clock::{HOUR, MINUTE, Millis, SECOND};
use crate::gate::event::Event;
use crate::gate::state::Gate;
use crate::gate::task::Phase;
use crate::gate::ticket::Ticket;
use crate::gate::transition::Transition;
use crate::retry::{LONGEST_WAIT, Retry};

pub(super) const FIRST_WAIT: Millis = SECOND;
/// How long an undo may take. Until then, or its outcome, nobody makes another.
const UNDO_WITHIN: Millis = 5 * MINUTE;
/// How long the search goes on after a close that rests on the lease.
pub(super) const WATCH_FOR: Millis = 24 * HOUR;

/// One run of a recipe's steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Question {
    /// Is the answer done, refused or neither, and which order is it?
    Appraise {
        attempt: u32,
    },
    /// What it finds counts as of `began_at`, which is no later than it really begins.
    Search {
        began_at: Millis,
        /// The fence had been confirmed by then.
        is_fenced: bool,
    },
    Fence,
    ReadBack {
        order: String,
    },
    /// It is not begun after `limit`, and is cut then.
    Undo {
        order: String,
        /// Those that may be made, a bit each.
        steps: u32,
        limit: Millis,
    },
}

/// What falls due by itself. An undo does not: only a read-back leads to one.
#[derive(Clone, Copy)]
enum Action {
    Appraise,
    Fence,
    Search,
    ReadBack(usize),
}

impl Gate {
    /// The recipe, while it has a part to play.
    pub(super) fn active_recipe(&self) -> Option<&Recipe> {
        let recipe = self.recipe.as_ref().filter(|_| self.may_have_started())?;
        let has_late_order = recipe.basis.is_some() && !recipe.orders.iter().all(Order::is_cleared);
        (self.closing().is_none() || recipe.search_until.is_some() || has_late_order)
            .then_some(recipe)
    }

    /// Whether what stands should be undone. After a close, that is only an order that has turned
    /// up behind a release: a read-back that was under way must not undo what was paid for or kept.
    pub(super) fn wants_orders_undone(&self) -> bool {
        match self.closing() {
            None => self.undo.is_some(),
            Some(_) => self.recipe.as_ref().is_some_and(|it| it.basis.is_some()),
        }
    }

    /// A task is asked to stop before its orders are touched, or it could place them again.
    pub(super) fn task_was_asked_to_stop(&self) -> bool {
        !self.task.phase.is_running() || self.undo.is_some_and(|undo| undo.cancel_had_outcome)
    }

    fn recipe_actions(&self) -> Vec<(Action, Millis)> {
        let Some(recipe) = self.active_recipe() else {
            return Vec::new();
        };
        let has_answer = matches!(
            self.task.phase,
            Phase::Completed | Phase::Failed | Phase::Rejected
        );
        let unread = has_answer && recipe.answer == Verdict::Unread && self.closing().is_none();
        let mut due = Vec::from_iter(unread.then(|| (Action::Appraise, recipe.appraisal.due_at())));
        // The answer usually names the order, which saves a search.
        if unread && recipe.appraisal.attempts == 0 {
            return due;
        }
        due.extend(
            self.wants_fence(recipe)
                .then(|| (Action::Fence, recipe.fence.due_at())),
        );
        due.extend(self.search_due_at(recipe).map(|at| (Action::Search, at)));
        let orders = recipe.orders.iter().enumerate();
        due.extend(
            orders
                .filter(|(_, order)| self.wants_read_back(recipe, order))
                .map(|(index, order)| (Action::ReadBack(index), order.read_back.due_at())),
        );
        due
    }

    fn wants_fence(&self, recipe: &Recipe) -> bool {
        // With no undo owed, a late order would be as good as any. It is given up on only when the
        // call is over, a search has found nothing, and the key is not going to be sent again.
        let is_given_up = self.is_one_call(recipe)
            && recipe.believed_from.is_some()
            && recipe.orders.iter().all(Order::is_cleared)
            && self.in_flight_until().is_none()
            && self.resend_from().is_none();
        recipe.abilities.fence
            && recipe.fenced_at.is_none()
            && self.closing().is_none()
            && self.no_more_can_land(recipe).is_none()
            && (self.undo.is_some() || is_given_up)
    }

    fn search_due_at(&self, recipe: &Recipe) -> Option<Millis> {
        if self.closing().is_some() {
            // The last search does not wait for the backoff, unless it has been tried and failed.
            let (until, due_at) = (recipe.search_until?, recipe.search.due_at());
            let last = Some(until).filter(|at| *at > recipe.search_began_at);
            return Some(last.map_or(due_at, |at| at.min(due_at)));
        }
        let awaits_done = self.undo.is_none() && !self.work_is_done(recipe);
        let misses_an_order = recipe.orders.is_empty() && self.was_reported_done(recipe);
        let may_be_more = self.no_more_can_land(recipe).is_none() || misses_an_order;
        let has_cause = awaits_done || (self.undo.is_some() && may_be_more);
        let from = match self.task.phase {
            _ if !has_cause => return None,
            Phase::InDoubt => self.lost_from()?,
            _ if self.task_was_asked_to_stop() => 0,
            _ => return None,
        };
        // The search that can end the matter does not wait for the backoff.
        let decisive = self.quiet_times(recipe).map(|(_, at)| at);
        let decisive = decisive.filter(|at| *at > recipe.search_began_at);
        Some(decisive.fold(recipe.search.due_at(), Millis::min).max(from))
    }

    /// An order that is not done is read back even with no undo owed, since it may have failed.
    fn wants_read_back(&self, recipe: &Recipe, order: &Order) -> bool {
        let is_of_interest = match self.wants_orders_undone() {
            true => self.task_was_asked_to_stop(),
            false => !self.work_is_done(recipe),
        };
        // With no `verify` to run, this is how a corrected recipe comes to be noticed.
        is_of_interest && !order.is_cleared()
    }

    /// When the recipe next has something to do.
    pub(in crate::gate) fn recipe_due_at(&self) -> Option<Millis> {
        self.recipe_actions().into_iter().map(|(_, at)| at).min()
    }

    /// When time alone may change what the recipe's facts come to.
    pub(in crate::gate) fn recipe_timers(&self) -> Vec<Millis> {
        let orders = self.active_recipe().into_iter().flat_map(|it| &it.orders);
        let overdue = orders.filter_map(|it| Some(it.undo_since? + self.terms.confirm_within));
        overdue
            .chain(self.active_recipe().and(self.in_flight_until()))
            .collect()
    }

    /// Until when an unknown call may be made again under its key, to get the first one's answer.
    pub(in crate::gate) fn key_lasts_until(&self) -> Option<Millis> {
        let recipe = self.recipe.as_ref()?;
        let is_unheard = recipe.answer == Verdict::Unread && recipe.orders.is_empty();
        let lasts = recipe
            .abilities
            .key_lasts
            .filter(|_| is_unheard && recipe.fence.attempts == 0)?;
        // Each send puts off the lease, so they stop when a person is asked to look.
        let until = self.sends.as_ref()?.first_at + lasts.min(self.terms.confirm_within);
        (self.now < until && self.in_flight_until().is_none()).then_some(until)
    }
}

impl Transition {
    pub(in crate::gate) fn hand_out_recipe(&mut self) {
        let (now, id) = (self.gate.now, self.gate.terms.id.clone());
        let closed_at = self.gate.closing().map(|it| it.at);
        for (action, at) in self.gate.recipe_actions() {
            let Some(recipe) = self.gate.recipe.as_mut().filter(|_| at <= now) else {
                continue;
            };
            let back_off = |retry: &mut Retry| retry.hand_out(&id, now, FIRST_WAIT, LONGEST_WAIT);
            let question = match action {
                Action::Appraise => {
                    back_off(&mut recipe.appraisal);
                    let attempt = recipe.appraisal.attempts;
                    Question::Appraise { attempt }
                }
                Action::Fence => {
                    back_off(&mut recipe.fence);
                    Question::Fence
                }
                Action::Search => {
                    back_off(&mut recipe.search);
                    recipe.search_began_at = now;
                    if let Some(closed_at) = closed_at.filter(|_| recipe.search_until > Some(now)) {
                        // Each wait is as long as the time since the close.
                        recipe.search.next_at = now + FIRST_WAIT.max(now.saturating_sub(closed_at));
                    }
                    Question::Search {
                        began_at: now,
                        is_fenced: recipe.fenced_at.is_some(),
                    }
                }
                Action::ReadBack(index) => {
                    let Some(order) = recipe.orders.get_mut(index) else {
                        continue;
                    };
                    back_off(&mut order.read_back);
                    let order = order.reference.clone();
                    Question::ReadBack { order }
                }
            };
            self.tickets.push(Ticket::Recipe(question));
        }
    }

    /// Hands out the undo of an order that has just been read as standing, if one may be made. The
    /// save that carries it is its intent, and only one worker's save succeeds.
    pub(in crate::gate) fn undo_if_allowed(&mut self, reference: &str, wanted: u32) {
        let gate = &mut self.gate;
        let (now, is_wanted) = (gate.now, gate.wants_orders_undone());
        let Some(Recipe {
            abilities, orders, ..
        }) = &mut gate.recipe
        else {
            return;
        };
        let Some(order) = orders.iter_mut().find(|it| it.reference == reference) else {
            return;
        };
        let steps = wanted & abilities.steps_allowed(order);
        let is_free =
            order.undo_limit.is_none_or(|limit| limit <= now) && order.undo.due_at() <= now;
        if !(is_wanted && abilities.undo && steps != 0 && is_free) {
            return;
        }
        // After a crash the next undo waits this long, which is no longer than the terms allow for.
        let patience = gate.terms.send_within.max(gate.terms.confirm_within);
        let limit = now + UNDO_WITHIN.min(patience);
        order
            .undo
            .hand_out(&gate.terms.id, now, FIRST_WAIT, LONGEST_WAIT);
        order.started_earlier = order.steps_started();
        order.set_steps_started(order.steps_started() | steps, now);
        order.undo_limit = Some(limit);
        let attempt = order.undo.attempts;
        let order = reference.to_owned();
        self.tickets.push(Ticket::Recipe(Question::Undo {
            order,
            steps,
            limit,
        }));
        self.record_folded(
            reference,
            Event::UndoRequested {
                order: reference,
                attempt,
            },
        );
    }
}
