//! A provider that charges what it likes, and refunds when asked, sometimes late or less a fee.

use std::collections::BTreeMap;

use holdback::engine::buyer::{RecipeCall, RecipeStep};
use serde_json::{Value, json};

use super::auditor::GREATEST_FEE;
use super::{Flaw, World};
use crate::provider::{Charge, Payment, Refund};
use crate::rows::parse;
use crate::setting::dollars;
use crate::world::{deal_named_in, id_of};

pub const FEE_CAP: u64 = 200;

impl World {
    /// What the provider has kept for each order.
    pub(super) fn costs(&self) -> BTreeMap<String, u64> {
        let mut costs = BTreeMap::new();
        for charge in &self.provider.charges {
            *costs.entry(id_of(charge.deal)).or_default() += charge.cost();
        }
        costs
    }

    /// What the step returns.
    pub(super) fn provide(&mut self, call: &RecipeCall) -> Value {
        match call.step {
            RecipeStep::Call => return self.charge(call),
            RecipeStep::Find => {
                let found = self.provider.under(&call.key);
                return found.map(|id| json!({ "id": id })).collect();
            }
            _ => {}
        }
        let id = parse::<Value>(&call.subject)["id"].as_u64();
        let charge = &mut self.provider.charges[id.expect("the subject is a charge") as usize];
        if call.step == RecipeStep::Undo {
            charge.begin_refund();
        }
        if charge.refund == Refund::Pending && self.random.u32(..3) > 0 {
            charge.refund = Refund::Made;
        }
        match (call.step, self.flaw) {
            (RecipeStep::Undo, _) => json!({ "status": "accepted" }),
            (RecipeStep::Verify, Some(Flaw::ReadBackLies)) => {
                (charge.refund != Refund::None).into()
            }
            (RecipeStep::Verify, _) => (charge.refund == Refund::Made).into(),
            (RecipeStep::Fee, _) => dollars(charge.fee).into(),
            (RecipeStep::Price, Some(Flaw::UnderstatesThePrice)) => {
                dollars(charge.price / 2).into()
            }
            (RecipeStep::Price, _) => dollars(charge.price).into(),
            (other, _) => panic!("no {other} was declared"),
        }
    }

    fn charge(&mut self, call: &RecipeCall) -> Value {
        let request: Value = parse(&call.request);
        let order = request["order"].as_str().expect("it is named").to_owned();
        let quote = request["quote"].as_u64().expect("it has a quote");
        let verdict = self.auditor.see_sent(&order);
        self.judge(verdict);
        let price = quote * [100, 100, 80, 140, 300][self.random.usize(..5)] / 100;
        self.log(format_args!("    the provider charges {price} for {order}"));
        self.provider.charges.push(Charge {
            deal: deal_named_in(&order).expect("it is an id"),
            key: call.key.clone(),
            made_at: self.now,
            price,
            fee: [0, 0, FEE_CAP / 2, GREATEST_FEE][self.random.usize(..4)],
            payment: Payment::Made,
            refund: Refund::None,
        });
        json!({ "id": self.provider.charges.len() - 1 })
    }
}
