//! Growing a hold: what its budgets say to that, and whose approval it needs.

use super::delegation::{self, Loaded};
use super::settle::{self, Asker};
use crate::engine::books;
use crate::engine::context::{Context, Flow};
use crate::error::Result;
use crate::gate::{Approvers, Gate, Transition};

/// A raise that the budgets would admit.
pub(super) struct Raise {
    total: u64,
    approvers: Vec<Approvers>,
    request: String,
}

impl Raise {
    /// Fails if the delegation or a budget refuses, so that nobody is asked to approve in vain.
    pub fn to(cx: &mut Context, loaded: &Loaded, total: u64) -> Flow<Self> {
        let gate = &loaded.gate;
        let approvers = match Transition::resume(gate.clone(), cx.now)?.check_raise(total)? {
            true => approvers_for(cx, gate, total, total - gate.terms.amount)?,
            false => Vec::new(),
        };
        let request = match approvers.is_empty() {
            true => None,
            false => delegation::request(cx, &gate.terms.id)?,
        };
        let request = request.unwrap_or_default();
        Ok(Self {
            total,
            approvers,
            request,
        })
    }

    pub fn needs_approval(&self) -> bool {
        !self.approvers.is_empty()
    }

    pub fn apply(&self, transition: &mut Transition) -> Result<()> {
        transition.raise(self.total, &self.approvers, &self.request)
    }
}

pub(super) fn start(cx: &mut Context, id: &str, hold: &str, asker: &Asker) -> Flow {
    let loaded = delegation::load(cx, id)?;
    let raise = Raise::to(cx, &loaded, settle::amount_in(&loaded, hold)?)?;
    asker.record(cx, id, &|it| raise.apply(it))
}

/// Who has to approve a hold that grows by `increase` to `total`. Fails if a budget refuses it.
pub(super) fn approvers_for(
    cx: &mut Context,
    gate: &Gate,
    total: u64,
    increase: u64,
) -> Flow<Vec<Approvers>> {
    let needed = books::admit(cx, &gate.accounts(), &gate.terms.currency, total, increase)?;
    Ok(needed.into_iter().map(|it| (it.budget, it.keys)).collect())
}

/// The budgets that have yet to approve, with the keys that sign for them today.
pub(super) fn approvers_now(cx: &mut Context, gate: &Gate) -> Flow<Vec<Approvers>> {
    let budgets = gate
        .awaited_approval()
        .into_iter()
        .flat_map(|it| &it.budgets);
    let asked = Vec::from_iter(budgets.map(|it| Ok((it.clone(), books::approvers(cx, it)?))));
    asked.into_iter().collect()
}
