//! The gateway's own answers, in MCP's forms.

use holdback::engine::guard::{Ordered, Reason, Refusal};
use serde_json::json;

use super::message::{CALL, INTERNAL_ERROR, INVALID_PARAMS, Message, REVISION};
use super::object::{Object, Raw, raw};

/// The key in a result's `_meta`, or in an error's `data`, of the refusal as JSON.
const REFUSAL: &str = "holdback/refusal";

/// A model is shown a tool's error and not always the protocol's, so a call gets the former. A call
/// that asks for a task of 2025-11-25 cannot: its client would find no task in it.
pub fn refuse(request: &Message, refusal: &Refusal) -> Message {
    if !request.is(CALL) || asks_for_task(request) {
        return error(request, refusal);
    }
    let result = text_result(&refusal.to_string()).with(&["isError"], &true);
    complete(request, result.with(&["_meta", REFUSAL], refusal))
}

pub fn error(request: &Message, refusal: &Refusal) -> Message {
    let code = match refusal.reason {
        Reason::Invalid | Reason::NotFound | Reason::NoRecipe => INVALID_PARAMS,
        _ => INTERNAL_ERROR,
    };
    let error = Message::error(request.id(), code, &refusal.to_string());
    error.with(&["error", "data", REFUSAL], refusal)
}

/// The result of a call whose own was lost, made from the order that was found.
pub fn found(request: &Message, order: &str) -> Message {
    if asks_for_task(request) {
        return without_task(request, Some(order.to_owned()));
    }
    let text = serde_json::from_str(order).unwrap_or_else(|_| order.to_owned());
    let mut result = text_result(&text);
    if let Some(order) = Object::parse(order) {
        result.set(&["structuredContent"], &order);
    }
    complete(request, result)
}

/// For a call that asks for a task of 2025-11-25, when there is an order and no task. Its client
/// cannot read a plain result, and would lose the order that now counts as collected.
pub fn without_task(request: &Message, order: Option<String>) -> Message {
    let what = "The call has gone through once already, and there is no task to give for it.";
    let refusal = Refusal {
        ordered: Ordered::Earlier,
        ..Refusal::new(Reason::NotAllowed, what).quoting(order)
    };
    error(request, &refusal)
}

/// Adds to the server's own error what it means for the order.
pub fn with_note(response: Message, note: &Refusal) -> Message {
    if let Some(words) = response.get::<String>(&["error", "message"]) {
        return response.with(&["error", "message"], &format!("{words}\n\n{note}"));
    }
    let Some(mut content) = response.get::<Vec<Raw>>(&["result", "content"]) else {
        return response;
    };
    content.push(raw(&json!({ "type": "text", "text": note.to_string() })));
    (response.with(&["result", "content"], &content)).with(&["result", "_meta", REFUSAL], note)
}

/// A result for `request`, as its revision marks one.
pub fn complete(request: &Message, mut result: Object) -> Message {
    if request.get::<Raw>(REVISION).is_some() && result.get("resultType").is_none() {
        result.set(&["resultType"], &"complete");
    }
    Message::result(request.id(), &result)
}

pub fn asks_for_task(request: &Message) -> bool {
    request.get::<Raw>(&["params", "task"]).is_some()
}

fn text_result(text: &str) -> Object {
    Object::default().with(&["content"], &json!([{ "type": "text", "text": text }]))
}
