//! The agent's own undo of an order. Its request takes the place of the recipe's step, under the
//! same intent and key, so the two can never both be made. Only the read-back moves any money.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use super::call::{PATIENCE, sleep};
use super::plane::Shown;
use super::{Relay, Reply, Stage, Undo, collect, task, words};
use crate::clock::Millis;
use crate::engine::buyer::delegation::{self, Advancing, Loaded};
use crate::engine::buyer::recipe;
use crate::engine::buyer::transport::Heard;
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::{Delegation, StoredOrder};
use crate::engine::{Action, Answer};
use crate::gate::recipe::{Finding, step_bit};
use crate::gate::{Course, Gate};
use crate::limits;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Undoing {
    undo: Undo,
    id: String,
    until: Millis,
    /// The time limit of the relay that it is waiting on.
    relay_limit: Option<Millis>,
}

pub(super) fn start(cx: &mut Context, undo: Undo) -> Flow {
    let unguarded = Then::reply(Reply::Unguarded {});
    if limits::label("", &undo.reference, limits::NAME).is_err() {
        return Ok(unguarded);
    }
    let supplier = undo.plane.supplier(cx, &undo.recipe)?;
    let key = [&undo.recipe, &supplier, &undo.reference].map(Into::into);
    let Some(StoredOrder { id, .. }) = cx.store.get(&key)? else {
        return Ok(unguarded);
    };
    cx.watch(delegation::topic(&id));
    let row = cx.store.get::<Delegation>(&[(&id).into()])?;
    let loaded = row.map(Loaded::read).transpose()?;
    let Some(loaded) = loaded.filter(|it| it.gate.relayed.is_some()) else {
        return Ok(unguarded);
    };
    if !task::is_of(&loaded, &undo.route) {
        return Ok(words::not_found("order").into());
    }
    let undoing = Undoing {
        undo,
        id,
        until: cx.now + PATIENCE,
        relay_limit: None,
    };
    undoing.begin(cx, &loaded)
}

impl Undoing {
    fn begin(mut self, cx: &mut Context, loaded: &Loaded) -> Flow {
        let gate = loaded.at(cx.now)?;
        if self.is_done(&gate) {
            return self.wait(cx, &gate);
        }
        // An undo would be owed for all of the call's orders, and the agent has named only one.
        let orders = gate.recipe.iter().flat_map(|it| &it.orders);
        if gate.course() != Course::Undoing && orders.filter(|it| it.fee.is_none()).count() > 1 {
            return Ok(words::one_of_several(&gate).into());
        }
        let Undo {
            reference, step, ..
        } = &self.undo;
        let limit = Cell::new(None);
        let saved = delegation::apply_to(cx, loaded, Advancing::IfServed, &|transition| {
            // It has named the order, so it has heard of it.
            transition.collect();
            limit.set(transition.undo_by_agent(reference, *step)?);
            Ok(())
        })?;
        collect::strike_off(cx, &saved.gate)?;
        let Some(limit) = limit.get() else {
            return self.wait(cx, &saved.gate);
        };
        let relay = Relay::of(cx, recipe::undo_key(&gate, reference, *step), limit);
        self.relay_limit = Some(limit);
        Ok(Then::act(
            Action::Relay(relay),
            Stage::Undoing(Box::new(self)),
        ))
    }

    pub(super) fn resume(mut self, cx: &mut Context, answer: Answer) -> Flow {
        cx.watch(delegation::topic(&self.id));
        let Some(limit) = self.relay_limit.take() else {
            let gate = delegation::load(cx, &self.id)?.at(cx.now)?;
            return self.wait(cx, &gate);
        };
        // The upstream's answer exists only in this command, so it waits out a store that is down.
        cx.outlast_store_failure();
        let loaded = delegation::load(cx, &self.id)?;
        let response = match &answer {
            Answer::Response(response) => Some(response.clone()),
            _ => None,
        };
        let heard = Heard::of(answer, limits::MESSAGE, cx.now);
        let shown = self.undo.plane.read(&loaded.gate, &heard);
        let has_ended = matches!(shown, Shown::Result | Shown::Question);
        let finding = Finding::UndoEnded {
            order: self.undo.reference.clone(),
            limit,
            // An undo that asks a question has not acted, and the agent will make it again.
            unstarted: match shown {
                Shown::NotStarted { .. } | Shown::Question => step_bit(self.undo.step),
                _ => 0,
            },
            error: (!has_ended).then(|| format!("undo: {}", heard.describe())),
        };
        let saved = delegation::apply_to(cx, &loaded, Advancing::IfServed, &|transition| {
            transition.take_finding(finding.clone());
            Ok(())
        })?;
        let is_for_the_agent = self.undo.plane.rejects_session(&heard)
            || matches!(shown, Shown::Result | Shown::Question | Shown::Failure);
        let Some(response) = response.filter(|_| is_for_the_agent) else {
            self.until = cx.now + PATIENCE;
            return self.wait(cx, &saved.gate);
        };
        Ok(Then::reply(Reply::Answer {
            delegation: self.id,
            response,
            is_replay: false,
            task: None,
            note: (!has_ended).then(|| words::undoing(&saved.gate)),
        }))
    }

    fn is_done(&self, gate: &Gate) -> bool {
        let order = (gate.recipe.as_ref()).and_then(|it| it.order(&self.undo.reference));
        order.is_some_and(|it| it.fee.is_some()) || gate.course() == Course::Void
    }

    /// For the read-back of an undo that another is making, or whose response was lost.
    fn wait(self, cx: &Context, gate: &Gate) -> Flow {
        Ok(if self.is_done(gate) {
            words::already_undone(gate).into()
        } else if cx.now >= self.until || gate.closing().is_some() || cx.host.caller_has_gone {
            words::undoing(gate).into()
        } else {
            Then::act(sleep(self.until), Stage::Undoing(Box::new(self)))
        })
    }
}
