//! What was ordered, in a line that a list can show and a search can look in.

use crate::json::Json;
use crate::limits;

/// The words of an A2A message, a tool's or a workflow's name with its input, or else the
/// request's own JSON.
pub(crate) fn summary(request: &str) -> String {
    let Ok(json) = Json::parse("the request", request, limits::MESSAGE) else {
        return limits::excerpt(request);
    };
    let mut pieces = Vec::new();
    let mut add = |it: Json| pieces.push(limits::excerpt(&it.str().unwrap_or(it.text().into())));
    let parts = json.get("message").and_then(|message| message.get("parts"));
    match (
        parts,
        json.members(["name", "arguments", "workflow", "input"]),
    ) {
        (Some(parts), _) if parts.is_array() => parts.each_item(&mut |part| {
            let shown = part.members(["text", "data", "filename", "url"]);
            shown.into_iter().flatten().take(1).for_each(&mut add);
        }),
        (_, [Some(name), Some(input), ..] | [.., Some(name), Some(input)]) => {
            add(name);
            add(input);
        }
        _ => add(json),
    }
    limits::excerpt(&pieces.join(" ")).trim().to_owned()
}
