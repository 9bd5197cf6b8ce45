//! Reads and changes the top level of a JSON object or array, and leaves what is below it unread.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::json::{self, Json};

/// JSON text that is well formed.
pub(crate) type Raw = Box<RawValue>;

/// An object's members by their camelCase names. ProtoJSON and pydantic also read snake_case.
pub(super) fn fields<'a, const N: usize>(
    object: Json<'a>,
    names: [&str; N],
) -> [Option<Json<'a>>; N] {
    let is_spelling_of = |given: &str, name: &str| {
        let letters = given.bytes().filter(|byte| *byte != b'_');
        let folded = name.bytes().map(|byte| byte.to_ascii_lowercase());
        given == name || (given.contains('_') && !given.starts_with('_') && letters.eq(folded))
    };
    let mut found = [None; N];
    object.each_member(&mut |given, value| {
        for (name, slot) in names.iter().zip(&mut found) {
            if !value.is_null() && is_spelling_of(given, name) {
                *slot = Some(value);
            }
        }
    });
    found
}

pub(super) fn raw(value: &impl Serialize) -> Raw {
    // Only a map with keys that are not strings can fail, and we have none.
    to_raw_value(value).unwrap_or_default()
}

/// Leaves out the null members of a small value that we wrote ourselves.
pub(super) fn without_nulls(mut value: Value) -> Value {
    if let Value::Object(members) = &mut value {
        members.retain(|_, member| !member.is_null());
        for member in members.values_mut() {
            *member = without_nulls(member.take());
        }
    }
    value
}

/// `object` with the members of `changes` in place of its own. A null one is removed.
pub(super) fn patch(object: Option<Json>, changes: &impl Serialize) -> Raw {
    let changes = raw(changes);
    let changes = Json::from(&*changes);
    let mut changed = Vec::new();
    changes.each_member(&mut |name, _| changed.push(name.to_owned()));

    let mut members = Joined::default();
    let mut add = |name: &str, value: Json| members.push(&[&json::write(&name), ":", value.text()]);
    if let Some(object) = object {
        object.each_member(&mut |name, value| {
            if !changed.iter().any(|it| it == name) {
                add(name, value);
            }
        });
    }
    changes.each_member(&mut |name, value| {
        if !value.is_null() {
            add(name, value);
        }
    });
    members.enclose('{', '}')
}

/// One array of what `convert` makes of the items of `arrays`. Absent if that would be empty.
pub(super) fn map_items(
    arrays: &[Option<Json>],
    convert: &mut dyn FnMut(Json) -> Option<Raw>,
) -> Option<Raw> {
    let mut items = Joined::default();
    for array in arrays.iter().flatten() {
        array.each_item(&mut |item| {
            if let Some(converted) = convert(item) {
                items.push(&[converted.get()]);
            }
        });
    }
    (!items.0.is_empty()).then(|| items.enclose('[', ']'))
}

/// `{name: value}`.
pub(super) fn wrap(name: &str, value: &impl Serialize) -> Raw {
    let mut member = Joined::default();
    member.push(&[&json::write(&name), ":", &json::write(value)]);
    member.enclose('{', '}')
}

pub(super) fn text(value: Raw) -> String {
    Box::<str>::from(value).into()
}

#[derive(Default)]
struct Joined(String);

impl Joined {
    fn push(&mut self, pieces: &[&str]) {
        if !self.0.is_empty() {
            self.0.push(',');
        }
        self.0.extend(pieces.iter().copied());
    }

    fn enclose(mut self, open: char, close: char) -> Raw {
        self.0.insert(0, open);
        self.0.push(close);
        RawValue::from_string(self.0).unwrap_or_default()
    }
}

/// JSON may escape half of a surrogate pair, as it does when a server cuts a string inside an emoji.
/// Protobuf's strings cannot hold one, so it becomes the replacement character.
pub(super) fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut out = String::with_capacity(json.len());
    let mut rest = json;
    while let Some((plain, escape)) = rest.find('\\').and_then(|at| rest.split_at_checked(at)) {
        let (length, is_lone) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, false),
            (Some(0xD800..0xE000), _) => (6, true),
            _ => (2, false),
        };
        let (escape, after) = escape.split_at_checked(length).unwrap_or((escape, ""));
        out.extend([plain, if is_lone { "\\ufffd" } else { escape }]);
        rest = after;
    }
    out + rest
}
