//! The engine's export: [`engine::run`], with its arguments and its step as JSON.

use super::Component;
use crate::engine::{self, Config, Input, Step};
use crate::error::{Error, Result};
use crate::wit::bindings::exports::holdback::core::engine::Guest;
use crate::{json, limits};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    config: Config,
    input: Input,
}

impl Guest for Component {
    fn run(request: String) -> String {
        run(request)
    }
}

/// The WIT function `engine.run`, for a native host that speaks JSON.
pub fn run(request: String) -> String {
    let read = read(&request);
    // The largest request and its step hardly fit in the memory together.
    drop(request);
    let step = read.map_or_else(Step::refusal, |it| engine::run(&it.config, it.input));
    json::write(&step)
}

fn read(request: &str) -> Result<Request> {
    limits::bytes("the request", request, limits::INPUT)?;
    json::read(request).map_err(|cause| {
        // serde quotes a string of the wrong type, and that could be a token.
        let cause = cause.to_string();
        let mut parts = cause.split('"');
        let (before, after) = (parts.next(), parts.next_back());
        Error::invalid(format!(
            "the engine cannot read its request: {}{}",
            limits::excerpt(before.unwrap_or_default()),
            limits::excerpt(after.unwrap_or_default())
        ))
    })
}
