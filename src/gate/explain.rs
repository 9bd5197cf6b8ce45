//! What would close a gate, in words for the person who has to act.

use super::obligation::Escalation;
use super::state::Gate;
use super::task::Phase;
use super::terms::Settle;
use crate::error::{Error, Kind};
use crate::evidence::ruling::Verdict;
use crate::{money, wit};

impl Gate {
    pub fn still_held(&self) -> Error {
        let hold = self.format(self.terms.amount);
        Kind::CompensationUnconfirmed(format!(
            "{hold} is still held for the delegation {:?}, and nothing was released. What would close it: {}",
            self.terms.id,
            self.ways_to_close().join(" ")
        )).into()
    }

    pub fn ways_to_close(&self) -> Vec<String> {
        if self.settlement.is_some() {
            return Vec::new();
        }
        let by_the_work = match self.undo {
            None => Some(self.by_finishing().to_owned()),
            Some(_) => self.by_undoing(),
        };
        let by_scope = (self.escalation() == Some(Escalation::InsufficientScope)).then(|| {
            "A token with the scope that the supplier refused, so that it can be asked again."
                .to_owned()
        });
        [by_scope, by_the_work, self.by_ruling()]
            .into_iter()
            .flatten()
            .collect()
    }

    fn by_finishing(&self) -> &'static str {
        match (self.task.phase, self.terms.settle) {
            (Phase::Unsent, _) => {
                "Sending the work, or revoking it, which releases the hold at once."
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
        let newer = if self.receipt.is_some() { "newer " } else { "" };
        let fee = match self.terms.fee_cap {
            0 => "no fee".to_owned(),
            cap => format!("a fee of at most {}", self.format(cap)),
        };
        self.supplier_can_attest().then(|| {
            format!("A {newer}receipt from the supplier that says nothing stands, with {fee}.")
        })
    }

    fn by_ruling(&self) -> Option<String> {
        let verdicts =
            match [Verdict::Undone, Verdict::WriteOff].map(|it| self.check_may_rule(it).is_ok()) {
                [true, _] => "undone, keep or write_off",
                [false, true] => "write_off, the only one allowed before a receipt",
                _ if self.undo.is_some() => "allowed once the cancel has been tried",
                _ => return None,
            };
        let first = if self.trust.oversight.is_empty() {
            ", once one is pinned with rekey"
        } else {
            ""
        };
        Some(format!(
            "A ruling ({verdicts}) signed with an oversight key{first}."
        ))
    }

    fn format(&self, minor_units: u64) -> String {
        let currency = self.terms.currency.clone();
        money::format(&wit::money::Amount {
            minor_units,
            currency,
        })
        .unwrap_or_default()
    }
}
