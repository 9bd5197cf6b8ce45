//! Reads the user's message, before anything is held.

use serde_json::json;

use super::spelling::Translation;
use super::{Dialect, fields};
use crate::canonical::canonical;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::protocol::edit::{map_items, raw, wrap};
use crate::protocol::{Purpose, StoredRequest};

/// Protobuf carries every number as a double, which is exact up to here.
const LARGEST_EXACT: u64 = 1 << 53;

const AS_STORED: Translation = Translation {
    from: Dialect::Current,
    into: Dialect::Current,
};

/// `given` is text, or a message. What is stored has no id, so that equal calls are equal.
pub(super) fn store(given: Json, purpose: Purpose) -> Result<StoredRequest> {
    let from_text;
    let given = if given.text().starts_with('"') {
        from_text = wrap("parts", &[wrap("text", &given)]);
        Json::from(&*from_text)
    } else {
        given
    };
    check(given)?;

    let mut message = AS_STORED.message(given);
    if message.task_id.is_some() {
        return Err(Error::invalid(
            "the message names a task: to reply to one, use its delegation's answer",
        ));
    }
    let context = message.context_id.take();
    message.message_id = None;
    message.role = "ROLE_USER";
    if let Purpose::FollowUp(task) = purpose {
        let (own, followed) = (message.reference_task_ids.take(), raw(&json!([task])));
        let mut is_named = false;
        message.reference_task_ids = map_items(
            &[own.as_deref().map(Json::from), Some(Json::from(&*followed))],
            &mut |id| {
                let is_followed = id.str().as_deref() == Some(task);
                let is_repeat = is_followed && is_named;
                is_named |= is_followed;
                (!is_repeat).then(|| raw(&id))
            },
        );
    }
    let text = canonical("the message", wrap("message", &message).get())?;
    Ok(StoredRequest { text, context })
}

/// Nothing that the user wrote may be dropped or changed on the way.
fn check(message: Json) -> Result<()> {
    if !message.is_object() {
        return Err(Error::invalid("a message is text, or an A2A Message"));
    }
    let [parts, metadata] = fields(message, ["parts", "metadata"]);
    let (mut count, mut readable) = (0_usize, 0_usize);
    if let Some(parts) = parts {
        parts.each_item(&mut |part| {
            count += 1;
            readable += usize::from(AS_STORED.part(part).is_some());
        });
    }
    let fault = if count == 0 {
        "the message has no parts"
    } else if readable < count {
        "a part of the message has no text, data, url or base64 raw"
    } else if metadata.is_some_and(|it| !it.is_object()) {
        "the message's metadata is not an object"
    } else if would_be_rounded(message) {
        "A2A would round a number above 2^53: send it as a string"
    } else {
        return Ok(());
    };
    Err(Error::invalid(fault))
}

fn would_be_rounded(value: Json) -> bool {
    let digits = value.text().trim_start_matches('-');
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return !digits.parse().is_ok_and(|it: u64| it <= LARGEST_EXACT);
    }
    let mut found = false;
    value.each_member(&mut |_, member| found = found || would_be_rounded(member));
    value.each_item(&mut |item| found = found || would_be_rounded(item));
    found
}
