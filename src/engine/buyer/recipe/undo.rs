//! Making an order's undo, which may have several steps.

use super::questions::content;
use super::steps::{Ending, Run, Steps};
use super::{RecipeCall, RecipeStep, UndoPart, undo_key};
use crate::clock::Millis;
use crate::engine::context::Context;
use crate::gate::Gate;
use crate::gate::recipe::{Finding, step_bit};
use crate::limits;

/// Runs the steps that are in `allowed`, in order, until one fails. One that does not apply to the
/// order as it stands is passed over.
pub(super) fn undo(
    cx: &mut Context,
    steps: &Steps,
    gate: &Gate,
    order: &str,
    allowed: u32,
    limit: Millis,
) -> Run<Finding> {
    let content = content(cx, gate, order)?;
    let count = steps.recipe.undo_steps.len();
    let (mut unstarted, mut previous, mut error) = (allowed, None, None);
    for index in (0..count.max(1)).filter(|index| allowed & step_bit(*index) != 0) {
        let call = RecipeCall {
            key: undo_key(gate, order, index),
            part: (count > 0).then(|| UndoPart {
                index,
                previous: previous.clone(),
            }),
            timeout: limit.saturating_sub(cx.now),
            not_after: Some(limit),
            ..steps.call(RecipeStep::Undo, &content)
        };
        let ending = steps.ending(call)?;
        if !matches!(ending, Ending::NotApplied | Ending::NotStarted(_)) {
            unstarted &= !step_bit(index);
        }
        error = match ending {
            Ending::NotApplied => continue,
            Ending::Returned(Some(value)) if value == "false" => Some("it returned false"),
            Ending::Returned(value) => {
                previous.clone_from(value);
                continue;
            }
            Ending::Fee(_) => continue,
            Ending::NotStarted(why) | Ending::Failed(why) => Some(why.as_str()),
        };
        break;
    }
    let refusal = match count {
        0 => "the supplier refused it",
        _ => "no step that may still be made applies to the order, or the supplier refused it",
    };
    let error = error.or((unstarted == allowed).then_some(refusal));
    Ok(Finding::UndoEnded {
        order: order.to_owned(),
        limit,
        unstarted,
        error: error.map(|why| format!("undo: {}", limits::excerpt(why))),
    })
}
