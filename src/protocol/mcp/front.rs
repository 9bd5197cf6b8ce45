//! What a gateway's MCP front must read and write just as the engine does.

use super::Tool;
use super::read::ending_of;
use crate::json::Json;
use crate::limits;
use crate::protocol::edit::wrap;
use crate::protocol::{Protocol, Status, order};

/// Whether a request that named a session was turned away because the server does not know it.
pub fn rejects_session(status: u16, body: &str) -> bool {
    super::rejects_session(status, body)
}

/// Text as `Mcp-Name` carries it.
pub fn header_value(text: &str) -> String {
    super::transport::header_value(text)
}

/// The `Mcp-Param-*` headers of a call. Both its tool's input schema and its arguments are JSON.
pub fn param_headers(schema: &str, arguments: &str) -> Vec<(String, String)> {
    let parse = |text| Json::parse("", text, limits::MESSAGE).ok();
    let mut tool = Tool::default();
    tool.find_mirrored(parse(schema), &mut Vec::new());
    parse(arguments).map_or_else(Vec::new, |it| tool.headers(it))
}

/// What a tool's result says, as JSON: its structured content, else its text as JSON, else the text.
/// An error, a question and a task say nothing that a recipe may go by.
pub fn content_of(result: &str) -> Result<String, &'static str> {
    let result = Json::parse("", result, limits::MESSAGE).or(Err("the result is not JSON"))?;
    if (result.get("resultType").and_then(Json::str)).is_some_and(|it| it != "complete") {
        return Err("the tool asked a question or made a task, and gave no result");
    } else if ending_of(result) != Status::Completed {
        return Err("the tool reported an error");
    }
    let stored = wrap("output", &result);
    Ok(order::content_of(Protocol::Mcp, Json::from(&*stored)).unwrap_or_else(|| "null".to_owned()))
}
