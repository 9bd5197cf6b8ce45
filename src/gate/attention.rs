//! When a delegation needs a person, and what they can do about it.

use serde::{Deserialize, Serialize};

use super::balance::Flag;
use super::state::Gate;
use crate::clock::Millis;
use crate::error::{Kind, Result};
use crate::evidence::ruling::Verdict;
use crate::wit::gate::Obligation;
use crate::{blob, json};

/// Why a person should look at a delegation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Need {
    /// The work, or a raise, awaits approval.
    Approval,
    /// The hold, or its return, is escalated.
    Escalated,
    /// An undo is overdue.
    Unconfirmed,
    /// Evidence contradicts the books, until a correction.
    Disputed,
    /// It cost more than its hold.
    Overrun,
    /// Its price could not be read, or it made several orders.
    Flagged,
    /// No client of the gateway collected its order.
    Uncollected,
}

/// Something that a person can do to a delegation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[allow(missing_docs, reason = "each is a command, or a ruling's verdict")]
pub enum Choice {
    Approve,
    Deny,
    Accept,
    Revoke,
    Retry,
    RuleUndone,
    RuleKeep,
    WriteOff,
    TakeBack,
    Correct,
    Acknowledge,
}

impl Gate {
    /// Why a person should look at it now.
    pub fn needs(&self) -> Vec<Need> {
        let unseen = |flag| !self.books.flags_are_seen && self.books.flags.contains(&flag);
        let needs = [
            (self.awaits_approval(), Need::Approval),
            (self.standing() == Obligation::Escalated, Need::Escalated),
            (
                self.standing() == Obligation::CompensationUnconfirmed,
                Need::Unconfirmed,
            ),
            (self.disputed, Need::Disputed),
            (unseen(Flag::OverHold), Need::Overrun),
            (
                unseen(Flag::PriceUnreadable) || unseen(Flag::SeveralOrders),
                Need::Flagged,
            ),
            (unseen(Flag::Uncollected), Need::Uncollected),
        ];
        needs.into_iter().filter(|it| it.0).map(|it| it.1).collect()
    }

    /// Since when it has needed a person, or when it will if nothing else happens.
    pub fn attention_at(&self) -> Option<Millis> {
        let asked = self.awaited_approval().map(|it| it.asked_at);
        let booked = (self.disputed || self.has_unseen_flags())
            .then(|| self.total_changed_at().unwrap_or(self.task.since));
        [asked, self.alarm_at(), booked].into_iter().flatten().min()
    }

    /// Whether money is held, a return is open, or the books are disputed.
    pub fn is_unsettled(&self) -> bool {
        self.closing().is_none() || self.disputed
    }

    fn has_unseen_flags(&self) -> bool {
        !self.books.flags_are_seen && !self.books.flags.is_empty()
    }

    /// What a person can do now, given the right key.
    pub fn choices(&self) -> Vec<Choice> {
        let is_wanted = self.settlement.is_none() && self.undo.is_none();
        let has_oversight = !self.trust.oversight.is_empty();
        let may_rule = |verdict| {
            has_oversight
                && self.closing().is_none()
                && self.obstacle_to_verdict(verdict, None).is_none()
        };
        let is_stuck =
            self.undo.is_some() || self.last_error.is_some() || self.escalation().is_some();
        let has_errand = self.next_action_at().or(self.authority_wake_at()).is_some()
            || (self.closing().is_none() && !self.extension.is_relied_on());
        let choices = [
            (self.awaits_approval(), Choice::Approve),
            (self.awaits_approval(), Choice::Deny),
            (is_wanted && self.is_acceptable(), Choice::Accept),
            (is_wanted, Choice::Revoke),
            (is_stuck && has_errand, Choice::Retry),
            (may_rule(Verdict::Undone), Choice::RuleUndone),
            (may_rule(Verdict::Keep), Choice::RuleKeep),
            (may_rule(Verdict::WriteOff), Choice::WriteOff),
            (self.closing().is_some_and(|it| it.paid), Choice::TakeBack),
            (self.settlement.is_some() && has_oversight, Choice::Correct),
            (self.has_unseen_flags(), Choice::Acknowledge),
        ];
        choices
            .into_iter()
            .filter(|it| it.0)
            .map(|it| it.1)
            .collect()
    }

    /// A digest of what could change a person's mind. Polls, retries and passing errors are not in it.
    pub fn version(&self) -> String {
        let orders = self.recipe.iter().flat_map(|it| &it.orders);
        let orders: Vec<_> = orders
            .map(|it| (&it.reference, it.is_done, it.price, it.fee))
            .collect();
        let facts = (
            (
                self.task.phase,
                self.undo.map(|it| it.cause),
                self.escalation(),
            ),
            (
                self.terms.amount,
                self.balance(),
                self.closing().map(|it| it.reason),
            ),
            (self.disputed, &self.books.flags, self.books.flags_are_seen),
            self.receipt.as_ref().map(|it| it.seq),
            (self.approval.as_ref()).map(|it| (it.number, it.state, &it.budgets)),
            self.returning.as_ref().map(|it| it.number),
            self.reader.as_ref().map(|it| it.price),
            orders,
        );
        hex::encode(blob::digest::<8>(json::write(&facts)))
    }

    /// Refuses a command that was decided on another version than this.
    pub fn check_version(&self, seen: Option<&str>) -> Result<()> {
        if seen.is_none_or(|seen| seen == self.version()) {
            return Ok(());
        }
        Err(Kind::Changed(format!(
            "the delegation {:?} has changed since it was shown. Nothing was done: look at it again.",
            self.terms.id
        ))
        .into())
    }
}
