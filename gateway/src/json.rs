//! JSON as it was written: members keep their order, and numbers their digits.
//!
//! Parsers disagree about a member that is given twice, and some match names in any case. The
//! upstream must get the call that was judged, so [`Json::strict`] refuses what could be read in
//! two ways.

use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// How deeply a value may nest.
pub const DEPTH: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    /// As it was written.
    Number(String),
    String(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// Reads a call from an agent. An error is a phrase for a refusal.
    pub fn strict(bytes: &[u8]) -> Result<Self, String> {
        let value = Self::parse(bytes)?;
        value.check_deeply()?;
        Ok(value)
    }

    /// Reads UTF-8 JSON, and keeps any repeated members.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        (serde_json::from_slice(bytes).and_then(|raw| Self::read(raw, DEPTH)))
            .map_err(|cause| format!("it is not JSON: {cause}"))
    }

    /// Reads an answer: its text as JSON, else the text.
    pub fn or_text(text: &str) -> Self {
        Self::parse(text.trim_start_matches('\u{feff}').as_bytes()).unwrap_or_else(|_| text.into())
    }

    pub fn object<'n>(members: impl IntoIterator<Item = (&'n str, Json)>) -> Self {
        let members = members.into_iter();
        Self::Object(members.map(|(name, it)| (name.to_owned(), it)).collect())
    }

    fn read(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        let text = raw.get();
        let inner = |raw| match depth.checked_sub(1) {
            Some(depth) => Self::read(raw, depth),
            None => Err(serde::de::Error::custom(format!(
                "it nests more than {DEPTH} levels deep"
            ))),
        };
        Ok(match text.as_bytes().first() {
            Some(b'{') => {
                let members = serde_json::Deserializer::from_str(text).deserialize_map(Members)?;
                let members = members.into_iter();
                let members = members.map(|(name, raw)| Ok((name, inner(raw)?)));
                Self::Object(members.collect::<serde_json::Result<_>>()?)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::Array(items.into_iter().map(inner).collect::<Result<_, _>>()?)
            }
            Some(b'"') => Self::String(serde_json::from_str(text)?),
            Some(b't') => Self::Bool(true),
            Some(b'f') => Self::Bool(false),
            Some(b'n') => Self::Null,
            _ => Self::Number(text.to_owned()),
        })
    }

    /// Refuses two members of this one object that some parser would take for the same.
    pub fn check_members(&self) -> Result<(), String> {
        let mut seen = HashMap::new();
        for (name, _) in self.members() {
            match seen.insert(fold(name), name) {
                Some(first) if first == name => {
                    return Err(format!("the member {} is given twice", quote(name)));
                }
                Some(first) => {
                    let (first, name) = (quote(first), quote(name));
                    return Err(format!(
                        "the members {first} and {name} could be read as one"
                    ));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// As [`Self::check_members`], at every depth.
    pub fn check_deeply(&self) -> Result<(), String> {
        self.check_members()?;
        self.children().try_for_each(Self::check_deeply)
    }

    /// Refuses a member of this one object that is one of `names` in another spelling, which a
    /// reader that looks for the name would miss and the upstream might not.
    pub fn check_spelling(&self, names: &[impl AsRef<str>]) -> Result<(), String> {
        self.check_folded(&folded(names), false)
    }

    /// As [`Self::check_spelling`], at every depth.
    pub fn check_spelling_deeply(&self, names: &[impl AsRef<str>]) -> Result<(), String> {
        self.check_folded(&folded(names), true)
    }

    fn check_folded(&self, names: &[(&str, String)], deeply: bool) -> Result<(), String> {
        for (given, _) in self.members() {
            let folded = fold(given);
            if let Some((name, _)) = names.iter().find(|(_, it)| *it == folded)
                && names.iter().all(|(name, _)| name != given)
            {
                let (given, name) = (quote(given), quote(name));
                return Err(format!("the member {given} must be spelled {name}"));
            }
        }
        let mut children = self.children().take_while(|_| deeply);
        children.try_for_each(|it| it.check_folded(names, deeply))
    }

    /// An object's members. Any other value has none.
    pub fn members(&self) -> &[(String, Json)] {
        match self {
            Self::Object(members) => members,
            _ => &[],
        }
    }

    /// An array's items. Any other value has none.
    pub fn items(&self) -> &[Json] {
        match self {
            Self::Array(items) => items,
            _ => &[],
        }
    }

    /// The values of the members, or the items.
    pub fn children(&self) -> impl Iterator<Item = &Json> {
        let values = self.members().iter().map(|(_, value)| value);
        values.chain(self.items())
    }

    pub fn get(&self, name: &str) -> Option<&Json> {
        let found = self.members().iter().rfind(|(it, _)| it == name);
        found.map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Json> {
        let Self::Object(members) = self else {
            return None;
        };
        let found = members.iter_mut().rfind(|(it, _)| it == name);
        found.map(|(_, value)| value)
    }

    /// The value at a dotted path, such as `params.name`.
    pub fn at(&self, path: &str) -> Option<&Json> {
        path.split('.').try_fold(self, Self::get)
    }

    /// Sets a member, in its place if it has one. Any other value first becomes an empty object.
    pub fn set(&mut self, name: &str, value: Json) {
        match (self.get_mut(name), value) {
            (Some(old), value) => *old = value,
            (None, value) => match self {
                Self::Object(members) => members.push((name.to_owned(), value)),
                _ => *self = Self::object([(name, value)]),
            },
        }
    }

    /// Sets the value at a dotted path, making the objects on the way.
    pub fn set_at(&mut self, path: &str, value: Json) {
        let Some((first, rest)) = path.split_once('.') else {
            return self.set(path, value);
        };
        let mut inner = self.get_mut(first).map(std::mem::take).unwrap_or_default();
        inner.set_at(rest, value);
        self.set(first, inner);
    }

    pub fn remove(&mut self, name: &str) -> Option<Json> {
        let Self::Object(members) = self else {
            return None;
        };
        let place = members.iter().position(|(it, _)| it == name)?;
        Some(members.remove(place).1)
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// A string's text, or a number's.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::Number(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    pub fn is_true(&self) -> bool {
        *self == Self::Bool(true)
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<bool> for Json {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Json {
    fn from(number: i64) -> Self {
        Self::Number(number.to_string())
    }
}

/// Compact JSON text.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let string = |text: &str| serde_json::to_string(text).map_err(|_| fmt::Error);
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Number(text) => f.write_str(text),
            Self::String(text) => f.write_str(&string(text)?),
            Self::Array(items) => {
                f.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(index))?;
                }
                f.write_str("]")
            }
            Self::Object(members) => {
                f.write_str("{")?;
                for (index, (name, value)) in members.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), string(name)?)?;
                }
                f.write_str("}")
            }
        }
    }
}

/// What is left of a name for the laxest reader. Go matches `ſ` with `s` and the Kelvin sign with
/// `k`, ProtoJSON takes `task_id` for `taskId`, PHP takes `a.b` for `a_b`, and C ends a name at a
/// NUL. A leading underscore stays, since `_id` and `id` are often both meant.
pub fn fold(name: &str) -> String {
    let name = name.split('\0').next().unwrap_or_default().trim();
    let letters = name.chars().enumerate();
    let letters = letters.filter(|&(index, c)| index == 0 || !matches!(c, '_' | '-' | '.' | ' '));
    let mut folded = String::with_capacity(name.len());
    for (_, letter) in letters {
        match letter.is_ascii() {
            true => folded.push(letter.to_ascii_lowercase()),
            false => folded.extend(letter.to_uppercase().flat_map(char::to_lowercase)),
        }
    }
    folded
}

fn folded(names: &[impl AsRef<str>]) -> Vec<(&str, String)> {
    let names = names.iter().map(AsRef::as_ref);
    names.map(|name| (name, fold(name))).collect()
}

/// Someone else's text, made short and printable for a message.
pub fn quote(text: &str) -> String {
    format!("{:?}", text.chars().take(80).collect::<String>())
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
