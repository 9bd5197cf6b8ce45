//! Reads other people's JSON without building a tree of it.
//!
//! A legal 16 MiB message would take many times that as a `serde_json::Value`, and fields that we
//! do not need may hold anything. So a [`Json`] is a slice of the input, read a level at a time.

mod strict;

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::strict::Strict;
use crate::error::{Error, Result};
use crate::limits;

/// One well-formed JSON value.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct Json<'a>(&'a RawValue);

impl<'a> Json<'a> {
    /// `what` names the input in errors, as in "the card".
    pub fn parse(what: &'static str, text: &'a str, limit: usize) -> Result<Self> {
        limits::bytes(what, text, limit)?;
        limits::count(what, depth(text), limits::JSON_DEPTH, "levels of nesting")?;
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map(Self)
            .map_err(|cause| Error::invalid(format!("{what} is not JSON: {cause}")))
    }

    pub fn text(self) -> &'a str {
        self.0.get()
    }

    pub fn is_object(self) -> bool {
        self.text().starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.text().starts_with('[')
    }

    pub fn is_null(self) -> bool {
        self.text() == "null"
    }

    pub fn is_true(self) -> bool {
        self.text() == "true"
    }

    pub fn str(self) -> Option<Cow<'a, str>> {
        if !self.text().starts_with('"') {
            return None;
        }
        self.read::<Text>().map(|text| text.0)
    }

    pub fn read<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.text()).ok()
    }

    /// A member of an object. Null counts as absent.
    pub fn get(self, name: &str) -> Option<Self> {
        let [member] = self.members([name]);
        member
    }

    /// Several members of an object, in one pass.
    pub fn members<const N: usize>(self, names: [&str; N]) -> [Option<Self>; N] {
        let mut found = [None; N];
        self.each_member(&mut |name, value| {
            if let Some((_, slot)) = names.iter().zip(&mut found).find(|(n, _)| **n == name) {
                *slot = Some(value).filter(|value| !value.is_null());
            }
        });
        found
    }

    /// Visits an object's members. Any other value has none.
    pub fn each_member(self, visit: &mut dyn FnMut(&str, Self)) {
        if self.is_object() {
            self.walk(visit);
        }
    }

    /// Visits an array's items. Any other value has none.
    pub fn each_item(self, visit: &mut dyn FnMut(Self)) {
        if self.is_array() {
            self.walk(&mut |_, item| visit(item));
        }
    }

    fn walk(self, visit: &mut dyn FnMut(&str, Self)) {
        // The text was checked by `parse`, so the walk cannot fail.
        let _ = serde_json::Deserializer::from_str(self.text()).deserialize_any(Walk(visit));
    }
}

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(value: &'a RawValue) -> Self {
        Self(value)
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Walk<'v, 'a>(&'v mut dyn FnMut(&str, Json<'a>));

impl<'a> Visitor<'a> for Walk<'_, 'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        // A name is taken raw: one that is no valid Unicode must not hide the members after it.
        while let Some((name, value)) = map.next_entry()? {
            (self.0)(&Json(name).str().unwrap_or_default(), Json(value));
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            (self.0)("", Json(item));
        }
        Ok(())
    }
}

/// serde_json bounds the depth only of what it builds, not of what it skips.
fn depth(text: &str) -> usize {
    let (mut level, mut deepest) = (0_usize, 0);
    let (mut quoted, mut escaped) = (false, false);
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = quoted,
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted => {
                level += 1;
                deepest = deepest.max(level);
            }
            b'}' | b']' if !quoted => level = level.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// Reads an `options` argument. The type denies unknown fields.
pub(crate) fn options<T: DeserializeOwned>(text: &str) -> Result<T> {
    limits::bytes("options", text, limits::OPTIONS)?;
    let text = match text.trim() {
        "" => "{}",
        object if object.starts_with('{') => object,
        _ => return Err(Error::invalid("options must be a JSON object")),
    };
    read(text).map_err(|cause| Error::invalid(format!("options: {cause}")))
}

/// Reads one of our own types. Unlike `serde_json::from_str`, it takes no array for a struct.
pub(crate) fn read<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = T::deserialize(Strict(&mut reader))?;
    reader.end().map(|()| value)
}

pub(crate) fn write(value: &impl Serialize) -> String {
    // Only a map with keys that are not strings can fail, and we have none.
    serde_json::to_string(value).unwrap_or_default()
}
