//! What the gate does not say for itself yet.

use super::{Event, Movement};
use crate::clock::Millis;
use crate::engine::store::tables::Delegation;
use crate::gate::{Gate, Need};
use crate::wit::gate::{BudgetDelta, Obligation};

pub(crate) fn movements(
    before: Option<&Delegation>,
    row: &Delegation,
    moved: &BudgetDelta,
) -> Vec<Movement> {
    let movement = |event, held, spent, written_off| Movement {
        entry: 0,
        event,
        held,
        spent,
        written_off,
        by: None,
        reason: None,
    };
    let charged = row.charged - before.map_or(0, |it| it.charged);
    let mut movements = Vec::new();
    if before.is_none() || moved.held != 0 || moved.spent != 0 || moved.written_off != 0 {
        let event = if before.is_none() {
            Event::Hold
        } else {
            Event::Close
        };
        movements.push(movement(
            event,
            moved.held,
            moved.spent.cast_signed(),
            moved.written_off.cast_signed(),
        ));
    }
    if charged != 0 {
        let event = if charged > 0 {
            Event::Charge
        } else {
            Event::Credit
        };
        movements.push(movement(event, 0, charged, 0));
    }
    movements
}

impl Gate {
    pub(crate) fn needs(&self) -> Vec<Need> {
        Vec::from_iter(match self.obligation() {
            Obligation::Escalated => Some(Need::Escalated),
            Obligation::CompensationUnconfirmed => Some(Need::Unconfirmed),
            _ => self.disputed.then_some(Need::Disputed),
        })
    }

    pub(crate) fn attention_at(&self) -> Option<Millis> {
        (self.settlement.is_none() || self.disputed).then_some(self.opened_at)
    }
}
