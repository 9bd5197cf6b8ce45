//! The JSON export: the same functions, with their arguments and results as JSON.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Component, exports};
use crate::error::{Error, Result};
use crate::wit::bindings::exports::holdback::core::json::Guest;
use crate::wit::types::Failure;
use crate::{json, limits};

impl Guest for Component {
    fn call(request: String) -> String {
        serve(request.into())
    }

    fn input_limit() -> u32 {
        limits::INPUT as u32
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Response<T> {
    Ok(T),
    Error(Failure),
}

pub fn call(request: &str) -> String {
    serve(request.into())
}

fn serve(request: Cow<str>) -> String {
    exports::dispatch(request).unwrap_or_else(|error| respond::<()>(Err(error.into())))
}

/// The function's name, and its arguments.
pub(super) fn split(request: &str) -> Result<(&str, json::Json<'_>)> {
    limits::bytes("the request", request, limits::INPUT)?;
    let (function, arguments): (&str, &RawValue) =
        serde_json::from_str(request).map_err(|cause| {
            Error::invalid(format!("the request is not [function, arguments]: {cause}"))
        })?;
    Ok((function, arguments.into()))
}

pub(super) fn respond<T: Serialize>(result: Result<T, Failure>) -> String {
    json::write(&result.map_or_else(Response::Error, Response::Ok))
}

/// The arguments that `names` lists, in that order. Any other is an error.
pub(super) fn arguments<'a, const N: usize>(
    given: json::Json<'a>,
    names: [&str; N],
) -> Result<[&'a str; N]> {
    if !given.is_object() {
        return Err(Error::invalid("the arguments are not an object"));
    }
    let mut found = ["null"; N];
    let mut stranger = None;
    given.each_member(&mut |name, value| match names
        .iter()
        .zip(&mut found)
        .find(|(it, _)| **it == name)
    {
        Some((_, slot)) => *slot = value.text(),
        None => stranger = Some(limits::excerpt(name)),
    });
    match stranger {
        Some(name) => Err(Error::invalid(format!(
            "the function has no argument {name:?}"
        ))),
        None => Ok(found),
    }
}

pub(super) fn argument<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    // serde's own message would quote the value, which may be a token.
    serde_json::from_str(text).map_err(|_| {
        Error::invalid(format!(
            "the argument {name:?} is missing, or does not fit its type"
        ))
    })
}
