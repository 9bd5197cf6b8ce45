//! What a recipe's facts come to: a close, a charge beside it, or a reason for a person to look.

use serde::{Deserialize, Serialize};

use super::schedule::{FIRST_WAIT, WATCH_FOR};
use super::{Amount, Hindrance, Order, Recipe, Verdict};
use crate::clock::Millis;
use crate::gate::obligation::Escalation;
use crate::gate::settlement::{Reason, Settlement};
use crate::gate::state::Gate;
use crate::gate::task::Phase;
use crate::gate::terms::Settle;
use crate::gate::transition::Transition;

/// What a close rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Basis {
    /// The supplier's receipt.
    Signed,
    /// An answer, a refusal or a read-back.
    Observed,
    /// A lease: that no order takes longer to land than the recipe states.
    Assumed,
    Ruled,
}

impl Gate {
    pub(in crate::gate) fn basis(&self, closing: Settlement) -> Basis {
        let by_recipe = self.recipe.as_ref().and_then(|it| it.basis);
        match closing.reason {
            Reason::NeverStarted | Reason::Completed | Reason::Exempt => Basis::Observed,
            Reason::Compensated | Reason::NoCompensationRequired => {
                by_recipe.unwrap_or(Basis::Signed)
            }
            Reason::WrittenOff | Reason::RuledUndone | Reason::RuledKept => Basis::Ruled,
        }
    }

    pub(in crate::gate) fn is_still_searched(&self) -> bool {
        self.recipe
            .as_ref()
            .is_some_and(|it| it.search_until.is_some())
    }

    /// Whether the task has completed and, if a recipe has a say, its order has gone through.
    pub(in crate::gate) fn is_completed(&self) -> bool {
        // Until it has been read, the answer to a relayed call's repeat may be a refusal, which an
        // agent must not collect as its order.
        let is_direct = self.relayed.is_some() && self.task.id.is_none();
        let is_done = |it: &Recipe| {
            self.work_is_done(it) || (self.was_reported_done(it) && !(is_direct && it.was_repeated))
        };
        self.task.phase == Phase::Completed && self.recipe.as_ref().is_none_or(is_done)
    }

    pub(super) fn is_one_call(&self, recipe: &Recipe) -> bool {
        self.task.id.is_none() && recipe.is_plain
    }

    pub(super) fn work_is_done(&self, recipe: &Recipe) -> bool {
        let stands_done = |order: &Order| order.is_done && order.fee.is_none();
        recipe.answer == Verdict::Done || recipe.orders.iter().any(stands_done)
    }

    /// Such work is never closed as absent: a search that misses its order is wrong.
    pub(super) fn was_reported_done(&self, recipe: &Recipe) -> bool {
        recipe.answer == Verdict::Done
            || (recipe.answer == Verdict::Unread && self.task.was_seen_completed)
    }

    /// The times from which a search sees every order that there will ever be.
    pub(super) fn quiet_times(&self, recipe: &Recipe) -> impl Iterator<Item = (Basis, Millis)> {
        let lease_from = match self.is_one_call(recipe) {
            true => Some(self.in_flight_limit().unwrap_or(0).max(recipe.sent_until)),
            // An agent may go on ordering after `canceled`, and one that was never seen, for ever.
            false => Some(self.task.since)
                .filter(|_| self.task.phase.is_final() && !recipe.has_unseen_task),
        };
        let lease = lease_from.zip(recipe.abilities.lease);
        let by_lease =
            lease.map(|(from, lease)| (Basis::Assumed, from + lease.max(recipe.abilities.lag)));
        let by_fence = recipe
            .fenced_at
            .map(|at| (Basis::Observed, at + recipe.abilities.lag));
        by_fence.into_iter().chain(by_lease)
    }

    pub(super) fn no_more_can_land(&self, recipe: &Recipe) -> Option<Basis> {
        let has_yielded =
            self.is_one_call(recipe) && !recipe.was_repeated && recipe.orders.len() == 1;
        if has_yielded && self.in_flight_until().is_none() {
            return Some(Basis::Observed);
        }
        let mut quiet = self.quiet_times(recipe);
        quiet
            .find(|(_, at)| recipe.believed_from >= Some(*at))
            .map(|(basis, _)| basis)
    }

    fn fees(recipe: &Recipe) -> Option<u64> {
        (recipe.orders.iter()).try_fold(0_u64, |sum, order| sum.checked_add(order.kept()))
    }

    /// The release that the orders call for, if nothing stands and no more can land.
    fn release_due(&self, recipe: &Recipe) -> Option<(Settlement, Basis)> {
        let is_over = match self.undo {
            Some(_) => self.task_was_asked_to_stop(),
            None => self.is_one_call(recipe) && !self.work_is_done(recipe),
        };
        let is_missing = recipe.orders.is_empty() && self.was_reported_done(recipe);
        // The read-backs are the supplier's word too.
        if self.trust.identity_revoked {
            return None;
        }
        if !is_over || is_missing || !recipe.orders.iter().all(Order::is_cleared) {
            return None;
        }
        let settlement = Settlement {
            spent: Self::fees(recipe).filter(|fees| *fees <= self.fee_cap())?,
            ..self.release_all(match recipe.orders.is_empty() {
                true => Reason::NoCompensationRequired,
                false => Reason::Compensated,
            })
        };
        Some((settlement, self.no_more_can_land(recipe)?))
    }

    /// Why the recipe cannot close the hold as things are.
    pub(in crate::gate) fn recipe_escalation(&self) -> Option<Escalation> {
        let recipe = self.active_recipe()?;
        let standing = || recipe.orders.iter().filter(|it| it.fee.is_none());
        let is_overdue = |it: &Order| {
            it.undo_since
                .is_some_and(|at| at + self.terms.confirm_within <= self.now)
        };
        let is_owed = self.undo.is_some();
        let is_settled = !is_owed && self.work_is_done(recipe);
        let may_be_more = !is_settled && self.no_more_can_land(recipe).is_none();
        let is_missing = is_owed && recipe.orders.is_empty() && self.was_reported_done(recipe);
        // With a running task, the lease has only not begun.
        let has_no_end = recipe.believed_from.is_some()
            && self.quiet_times(recipe).next().is_none()
            && !(recipe.abilities.fence && (is_owed || self.is_one_call(recipe)))
            && !(self.task.phase.is_running() && recipe.abilities.lease.is_some());
        Some(match recipe.hindrance {
            Some(Hindrance::Missing) => Escalation::RecipeMissing,
            Some(Hindrance::Changed) => Escalation::RecipeChanged,
            _ if is_owed && !recipe.abilities.undo && standing().next().is_some() => {
                Escalation::NoUndo
            }
            _ if standing().any(is_overdue) => Escalation::UndoUnconfirmed,
            _ if recipe
                .orders
                .iter()
                .any(|it| it.fee == Some(Amount::Unreadable)) =>
            {
                Escalation::FeeUnreadable
            }
            _ if Self::fees(recipe).is_none_or(|fees| fees > self.fee_cap()) => {
                Escalation::FeeOverCap
            }
            Some(Hindrance::Unproven) if may_be_more || is_missing || !(is_owed || is_settled) => {
                Escalation::FindUnproven
            }
            _ if is_missing && !may_be_more => Escalation::OrderNotFound,
            _ if may_be_more && has_no_end && standing().next().is_none() => Escalation::NoLease,
            _ => return None,
        })
    }
}

impl Transition {
    /// Closes the gate if the recipe's facts call for it.
    pub(in crate::gate) fn settle_by_recipe(&mut self) {
        let gate = &self.gate;
        let Some(recipe) = gate.active_recipe().filter(|_| gate.closing().is_none()) else {
            return;
        };
        if gate.undo.is_none() && gate.work_is_done(recipe) {
            if !gate.task.phase.is_running() {
                let is_unseen = !gate.task.phase.is_final() && !gate.is_one_call(recipe);
                if let Some(recipe) = &mut self.gate.recipe {
                    recipe.answer = Verdict::Done;
                    recipe.has_unseen_task |= is_unseen;
                }
                self.enter(Phase::Completed);
            }
            if self.gate.terms.settle == Settle::OnCompletion
                && self.gate.task.phase == Phase::Completed
            {
                self.pay_for_orders();
            }
        } else if let Some((settlement, basis)) = gate.release_due(recipe) {
            let now = gate.now;
            if let Some(recipe) = &mut self.gate.recipe {
                recipe.basis = Some(basis);
                recipe.search_until = (basis == Basis::Assumed).then_some(now + WATCH_FOR);
                recipe.search.restart(now + FIRST_WAIT);
            }
            self.close(settlement);
        }
    }

    /// Pays for each order that stands or, if none is named, for the answer.
    pub(in crate::gate) fn pay_for_orders(&mut self) {
        let Some(recipe) = &self.gate.recipe else {
            return;
        };
        let standing = recipe.orders.iter().filter(|it| it.fee.is_none());
        let mut prices: Vec<_> = standing.map(|it| it.price).collect();
        if prices.is_empty() {
            prices.push(recipe.price);
        }
        self.pay_prices(&prices);
    }
}
