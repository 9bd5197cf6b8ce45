//! A JSON object whose members are read and changed one at a time. The rest stay as they were
//! written, so that no number is rounded and no unknown member is lost.

use std::fmt;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

/// JSON text that is well formed.
pub type Raw = Box<RawValue>;

/// The members in their order, with any repeats.
#[derive(Clone, Debug, Default)]
pub struct Object(Vec<(String, Raw)>);

impl Object {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(name, value)| (name.as_str(), &**value))
    }

    /// A member that is there and is not null.
    pub fn get(&self, name: &str) -> Option<&RawValue> {
        let (_, value) = self.0.iter().rfind(|(given, _)| given == name)?;
        Some(&**value).filter(|it| it.get() != "null")
    }

    /// What is at the end of a path of members, if it is a `T`.
    pub fn read<T: DeserializeOwned>(&self, path: &[&str]) -> Option<T> {
        match path {
            [] => None,
            [name] => serde_json::from_str(self.get(name)?.get()).ok(),
            [name, rest @ ..] => self.read::<Self>(&[name])?.read(rest),
        }
    }

    /// Puts a value at the end of a path, making the objects on the way.
    pub fn set(&mut self, path: &[&str], value: &impl Serialize) {
        let (name, value) = match path {
            [] => return,
            [name] => (name, raw(value)),
            [name, rest @ ..] => {
                let mut inner: Self = self.read(&[name]).unwrap_or_default();
                inner.set(rest, value);
                (name, raw(&inner))
            }
        };
        match self.0.iter_mut().rfind(|(given, _)| given == name) {
            Some((_, old)) => *old = value,
            None => self.0.push(((*name).to_owned(), value)),
        }
    }

    pub fn with(mut self, path: &[&str], value: &impl Serialize) -> Self {
        self.set(path, value);
        self
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(given, _)| given != name);
    }
}

pub fn raw(value: &impl Serialize) -> Raw {
    // Only a map with keys that are not strings can fail, and there is none.
    to_raw_value(value).unwrap_or_default()
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(raw(self).get())
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.members())
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = Object;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("an object")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Object, M::Error> {
                let members = std::iter::from_fn(|| map.next_entry().transpose());
                members.collect::<Result<_, _>>().map(Object)
            }
        }
        input.deserialize_map(Members)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_leaves_the_rest_as_it_was_written() {
        let text = r#"{"z":1.10,"a":{"n":90071992547409931234,"s":"\u00e9"}}"#;
        let edited = Object::parse(text).unwrap().with(&["a", "b", "c"], &true);
        let expected = r#"{"z":1.10,"a":{"n":90071992547409931234,"s":"\u00e9","b":{"c":true}}}"#;
        assert_eq!(edited.to_string(), expected);
    }
}
