//! What would close a gate, in words for the person who has to act.

use super::obligation::Escalation;
use super::proof::Obstacle;
use super::state::Gate;
use super::task::Phase;
use super::terms::Settle;
use crate::error::{Error, Kind};
use crate::evidence::ruling::Verdict;

impl Gate {
    /// The error for a caller that needs the gate to have closed.
    pub fn still_held(&self) -> Error {
        let hold = self.describe(self.at_stake());
        let (is, moved) = match self.has_open_return() {
            true => ("is still being returned", "credited"),
            false => ("is still held", "released"),
        };
        Kind::CompensationUnconfirmed(format!(
            "{hold} {is} for the delegation {:?}, and nothing was {moved}. What would close it: {}",
            self.terms.id,
            self.ways_to_close().join(" ")
        ))
        .into()
    }

    /// What would close the hold or the open return, a sentence for each way.
    pub fn ways_to_close(&self) -> Vec<String> {
        if self.closing().is_some() {
            return Vec::new();
        }
        let by_the_work = match self.undo {
            None => Some(self.by_finishing().to_owned()),
            Some(_) => self.by_undoing(),
        };
        let by_mending = self.escalation().and_then(by_mending).map(String::from);
        [
            self.by_approving(),
            by_mending,
            by_the_work,
            self.by_ruling(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// As [`Self::ways_to_close`], and then what would end a dispute.
    pub fn ways_out(&self) -> Vec<String> {
        let by_correcting = self.disputed.then(|| {
            format!("A correction that states what the work cost in all, signed with an oversight key{}, which ends the dispute.", self.once_pinned())
        });
        self.ways_to_close()
            .into_iter()
            .chain(by_correcting)
            .collect()
    }

    fn by_approving(&self) -> Option<String> {
        let approval = self.awaited_approval()?;
        let (amount, budgets) = (
            self.describe(approval.amount),
            approval.budgets.join("\", \""),
        );
        let (what, otherwise) = match approval.is_raise {
            true => ("the raise to ", "leaves the hold as it is"),
            false => ("", "releases the hold"),
        };
        Some(format!(
            "An approval of {what}{amount} for the budget \"{budgets}\", by someone who did not ask for it. A denial, or a day with neither, {otherwise}."
        ))
    }

    fn once_pinned(&self) -> &'static str {
        match self.trust.oversight.is_empty() {
            true => ", once one is pinned with rekey",
            false => "",
        }
    }

    fn by_finishing(&self) -> &'static str {
        match (self.task.phase, self.terms.settle) {
            (_, Settle::OnCompletion) if self.awaited_reader().is_some() => {
                "Its price being read; or accepting the work at an amount; or revoking it, and its undo."
            }
            (Phase::Unsent, _) if self.relayed.is_some() => {
                "The agent making the call again once it is approved; or revoking it, which releases the hold at once."
            }
            (Phase::Completed, Settle::Manual) if self.relayed.is_some() && self.is_completed() => {
                "The agent collecting the order; or its repeat_within passing, after which it is paid for or undone as its recipe says; or revoking it, and its undo."
            }
            (Phase::Unsent, _) => {
                "Sending the work, or revoking it, which releases the hold at once."
            }
            _ if self.every_send_failed() => {
                "A send that starts, and its completion; or revoking the work, which releases the hold at once."
            }
            _ if self.task.is_unreadable => {
                "Accepting the work, if it was done; or revoking it, and its undo."
            }
            (Phase::InDoubt | Phase::Completed, _)
                if self.recipe.is_some() && !self.is_completed() =>
            {
                "The recipe finding an order that is done, or that none stands and no more can land; or revoking the work, and its undo."
            }
            (Phase::InDoubt, _) => {
                "Finding the task, and its completion; or revoking the work, and its undo."
            }
            (Phase::Completed, _) => "Accepting the work; or revoking it, and its undo.",
            (Phase::Gone, _) => "Accepting the work, if it was done; or revoking it, and its undo.",
            (_, Settle::Manual) => {
                "The task completing, and your accepting it; or revoking the work, and its undo."
            }
            (_, Settle::OnCompletion) => "The task completing; or revoking the work, and its undo.",
        }
    }

    fn by_undoing(&self) -> Option<String> {
        if !self.is_gated() || self.discharging_receipt().is_some() {
            return Some("The supplier reporting that the task has ended.".to_owned());
        }
        if self.recipe.is_some() && !self.trust.identity_revoked {
            return Some(
                "The recipe reading every order back as undone, once no more can land.".to_owned(),
            );
        }
        let newer = if self.receipt.is_some() { "newer " } else { "" };
        let fee = match self.fee_cap() {
            0 => "no fee".to_owned(),
            cap => format!("a fee of at most {}", self.describe(cap)),
        };
        self.supplier_can_attest().then(|| {
            format!("A {newer}receipt from the supplier that says nothing stands, with {fee}.")
        })
    }

    fn by_ruling(&self) -> Option<String> {
        let obstacle = |verdict| self.obstacle_to_verdict(verdict, None);
        let verdicts = match (obstacle(Verdict::Undone), obstacle(Verdict::WriteOff)) {
            (None, _) => "undone, keep or write_off",
            (Some(Obstacle::NoReceipt), None) => "write_off, the only one allowed before a receipt",
            (Some(Obstacle::SendInFlight), None) => {
                "write_off, the only one allowed while a send is in flight"
            }
            (Some(_), None) => "write_off, the only one allowed before the cancel has been tried",
            _ if self.undo.is_some() => "allowed once the cancel has been tried",
            _ => return None,
        };
        let first = self.once_pinned();
        Some(format!(
            "A ruling ({verdicts}) signed with an oversight key{first}."
        ))
    }
}

/// What has to be put right before the work or its undo can go on.
fn by_mending(cause: Escalation) -> Option<&'static str> {
    Some(match cause {
        Escalation::InsufficientScope => {
            "A token with the scope that the supplier refused, so that it can be asked again."
        }
        Escalation::CredentialRefused => {
            "A credential that the supplier takes, so that it can be asked again."
        }
        Escalation::ExtensionLost => {
            "The supplier's card declaring the extension again, or a retry once you know that it is back. It may have run a request as new work, so look for that order too."
        }
        Escalation::OtherDelegation => {
            "Finding the delegation under whose id the supplier ran this work, and undoing that one."
        }
        Escalation::RecipeMissing => {
            "A worker that declares this delegation's recipe, under its name."
        }
        Escalation::RecipeChanged => {
            "A worker whose recipe is for the supplier that this work went to, and puts the key where it was put."
        }
        Escalation::FindUnproven => {
            "A search that can be believed: no `find` has been proven. It must give exactly the order of a call that was done, and nothing for an unused key or of another delegation's."
        }
        Escalation::NoLease => {
            "Knowing that no order can still land, which \"not found\" does not show: state a lease or a fence in the recipe. A task that was never seen to end needs a fence."
        }
        Escalation::NoUndo => {
            "Undoing the order by hand, since the recipe has no `undo`, and a `verify` that reads it back."
        }
        Escalation::UndoUnconfirmed => {
            "The order reading back as undone. Its undo may have started, and is made again only if the recipe says that it is repeatable."
        }
        Escalation::OrderNotFound => {
            "Finding the order: the work was reported done, and `find` lists none."
        }
        Escalation::ReaderMissing => {
            "A worker that declares this delegation's price reader, under its name."
        }
        Escalation::FeeUnreadable => "A `fee` step that gives an amount in the hold's currency.",
        _ => return None,
    })
}
