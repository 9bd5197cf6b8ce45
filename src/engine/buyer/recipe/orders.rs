//! The orders that recipes have found. Each belongs to one delegation, for good.

use crate::engine::context::{Context, Flow};
use crate::engine::store::Value;
use crate::engine::store::tables::StoredOrder;
use crate::gate::Gate;

/// Two recipes may be for two kinds of object at one supplier, whose ids can coincide.
fn key(gate: &Gate, reference: &str) -> [Value; 3] {
    let recipe = gate.recipe.as_ref().map(|it| it.name.as_str());
    [
        recipe.into(),
        (&gate.terms.supplier).into(),
        reference.into(),
    ]
}

pub(super) fn read(cx: &mut Context, gate: &Gate, reference: &str) -> Flow<Option<StoredOrder>> {
    cx.store.get(&key(gate, reference))
}

pub(super) fn is_anothers(cx: &mut Context, gate: &Gate, reference: &str) -> Flow<bool> {
    Ok(read(cx, gate, reference)?.is_some_and(|order| order.id != gate.terms.id))
}

/// Claims an order, or keeps its newest content. If another delegation claims it first, this step
/// conflicts, and then finds that it is another's.
pub(super) fn keep(cx: &mut Context, gate: &Gate, reference: String, content: String) -> Flow<()> {
    match read(cx, gate, &reference)? {
        Some(known) if known.content == content => {}
        Some(known) => cx.store.update(
            &known,
            StoredOrder {
                content,
                ..known.clone()
            },
        ),
        None => cx.store.insert(StoredOrder {
            recipe: gate
                .recipe
                .as_ref()
                .map(|it| it.name.clone())
                .unwrap_or_default(),
            supplier: gate.terms.supplier.clone(),
            reference,
            id: gate.terms.id.clone(),
            content,
        }),
    }
    Ok(())
}
