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

/// A call's arguments, to be taken in the order of the function's parameters.
pub(super) struct Arguments<'a>(std::vec::IntoIter<(&'static str, &'a str)>);

impl<'a> Arguments<'a> {
    /// An argument that `names` does not list is an error.
    pub fn new(given: json::Json<'a>, names: &[&'static str]) -> Result<Self> {
        if !given.is_object() {
            return Err(Error::invalid("the arguments are not an object"));
        }
        let mut found: Vec<_> = names.iter().map(|name| (*name, "null")).collect();
        let mut stranger = None;
        given.each_member(
            &mut |name, value| match found.iter_mut().find(|(it, _)| *it == name) {
                Some((_, slot)) => *slot = value.text(),
                None => stranger = Some(limits::excerpt(name)),
            },
        );
        match stranger {
            Some(name) => Err(Error::invalid(format!(
                "the function has no argument {name:?}"
            ))),
            None => Ok(Self(found.into_iter())),
        }
    }

    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T> {
        let (name, text) = self.0.next().unwrap_or_default();
        // serde's own message would quote the value, which may be a token.
        serde_json::from_str(text).map_err(|_| misfit(name))
    }
}

fn misfit(name: &str) -> Error {
    Error::invalid(format!(
        "the argument {name:?} is missing, or does not fit its type"
    ))
}
