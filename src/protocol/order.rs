//! Where a recipe's key goes in a request, and where its order is in an answer.

use super::Protocol;
use super::edit::{Raw, patch, raw, text, wrap};
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::limits;

/// The member of an A2A message's metadata that has the key, unless the recipe names another.
pub(super) const A2A_KEY: &str = "holdback/key";

/// A stored request, with `key` in the `place` that the recipe names: for MCP an argument, which
/// may be a dotted path, and for A2A a member of the message's metadata.
pub(crate) fn with_key(
    protocol: Protocol,
    request: &str,
    place: Option<&str>,
    key: &str,
) -> Result<String> {
    let path: Vec<_> = match place {
        _ if protocol.is_a2a() => vec!["message", "metadata", place.unwrap_or(A2A_KEY)],
        Some(place) if protocol.is_mcp() => {
            ["arguments"].into_iter().chain(place.split('.')).collect()
        }
        _ => return Ok(request.to_owned()),
    };
    let request = Json::parse("the request", request, limits::MESSAGE)?;
    set(Some(request), &path, key).map(text).ok_or_else(|| {
        Error::invalid(format!(
            "the recipe puts its key in {:?}, and the request has a value of its own there",
            path.join(".")
        ))
    })
}

fn set(within: Option<Json>, path: &[&str], key: &str) -> Option<Raw> {
    let Some((name, rest)) = path.split_first() else {
        return within.is_none().then(|| raw(&key));
    };
    if within.is_some_and(|it| !it.is_object()) {
        return None;
    }
    let member = set(within.and_then(|it| it.get(name)), rest, key)?;
    Some(patch(within, &wrap(name, &member)))
}

/// What a result says, as JSON text: its structured content, else its text as JSON, else the text.
/// `result` is in the spelling that users are given.
pub(crate) fn content_of(protocol: Protocol, result: Json) -> Option<String> {
    let mut parts = Vec::new();
    let mut add = |list: Option<Json<'_>>, member: &str| {
        list.inspect(|list| {
            list.each_item(&mut |part| {
                let [data, text] = part.members([member, "text"]);
                let text = text.and_then(Json::str).map(|text| {
                    match Json::parse("", &text, limits::MESSAGE) {
                        Ok(parsed) if parsed.is_object() || parsed.is_array() => {
                            parsed.text().to_owned()
                        }
                        _ => json::write(&text),
                    }
                });
                parts.extend(
                    data.map(|it| (true, it.text().to_owned()))
                        .or(text.map(|it| (false, it))),
                );
            })
        });
    };
    if protocol.is_mcp() {
        let [structured, content] = result
            .get("output")?
            .members(["structuredContent", "content"]);
        if let Some(structured) = structured {
            return Some(structured.text().to_owned());
        }
        add(content, "structuredContent");
    } else if protocol.is_a2a() {
        let [task, message] = result.members(["task", "message"]);
        let status = task.and_then(|it| it.get("status")?.get("message"));
        add(message.or(status).and_then(|it| it.get("parts")), "data");
        if let Some(artifacts) = task.and_then(|it| it.get("artifacts")) {
            artifacts.each_item(&mut |artifact| add(artifact.get("parts"), "data"));
        }
    } else {
        return Some(result.text().to_owned());
    }
    // Data before text, and an artifact before the status's remark on it: the last of the best.
    parts
        .into_iter()
        .max_by_key(|(is_data, _)| *is_data)
        .map(|(_, content)| content)
}
