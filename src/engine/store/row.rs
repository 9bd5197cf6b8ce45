//! Rows as a host gives them, and as the typed records of `tables`.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::tables::Table;
use crate::error::{Error, Result};

/// One column of a row, or one parameter of a statement. A flag is the integer 0 or 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// SQL's NULL.
    #[default]
    Null,
    /// At most 2^53-1 either way.
    Integer(i64),
    /// Any text.
    Text(String),
}

/// A column's name. The engine's own are not copied.
type Name = Cow<'static, str>;

/// A row's values, by column. In JSON it is an object. Rows are short, so a list is quicker than a
/// map.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row(pub(crate) Vec<(Name, Value)>);

impl Row {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| &**name)
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&str, &Value) -> bool) {
        self.0.retain(|(name, value)| keep(name, value));
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<Value> {
        let place = self.names().position(|it| it == name)?;
        Some(self.0.remove(place).1)
    }

    pub(super) fn set(&mut self, name: impl Into<Name>, value: Value) {
        let name = name.into();
        match self.0.iter_mut().find(|(it, _)| *it == name) {
            Some((_, old)) => *old = value,
            None => self.0.push((name, value)),
        }
    }
}

impl<N: Into<Name>> FromIterator<(N, Value)> for Row {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(cells: I) -> Self {
        let cells = cells.into_iter();
        Self(cells.map(|(name, value)| (name.into(), value)).collect())
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(RowVisitor)
    }
}

struct RowVisitor;

impl<'de> Visitor<'de> for RowVisitor {
    type Value = Row;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Row, A::Error> {
        let cells = std::iter::from_fn(|| map.next_entry::<String, Value>().transpose());
        cells.collect()
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl Visitor<'_> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text, an integer or null")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Integer(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        i64::try_from(number).map(Value::Integer).map_err(E::custom)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }
}

/// A Rust type that one column holds.
pub(crate) trait Column: Sized + Into<Value> {
    fn read(value: &Value) -> Option<Self>;
}

impl Column for String {
    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::Text(text) => Some(text.clone()),
            _ => None,
        }
    }
}

impl Column for i64 {
    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::Integer(number) => Some(*number),
            // Some PostgreSQL drivers give a BIGINT as text.
            Value::Text(digits) => digits.parse().ok(),
            Value::Null => None,
        }
    }
}

impl Column for u64 {
    fn read(value: &Value) -> Option<Self> {
        i64::read(value)?.try_into().ok()
    }
}

impl Column for bool {
    fn read(value: &Value) -> Option<Self> {
        i64::read(value).map(|flag| flag != 0)
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            _ => T::read(value).map(Some),
        }
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<u64> for Value {
    /// Every amount and time has been checked against a far lower limit.
    fn from(number: u64) -> Self {
        Self::Integer(number.cast_signed())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A column that the row lacks reads as null, so a later version can add one.
pub(crate) fn cell<'r>(row: &'r Row, name: &str) -> &'r Value {
    let found = row.0.iter().find(|(it, _)| it == name);
    found.map_or(&Value::Null, |(_, value)| value)
}

pub(crate) fn column<T: Column>(row: &Row, name: &str) -> Result<T> {
    T::read(cell(row, name))
        .ok_or_else(|| Error::corrupt(format!("its column {name} holds a value of the wrong kind")))
}

/// A row of one table, or some of its columns, with its key among them.
pub(crate) trait Record: Sized + Clone {
    const TABLE: &'static Table;
    const COLUMNS: &'static [&'static str];

    fn read(row: &Row) -> Result<Self>;
    fn into_row(self) -> Row;
}

/// Declares a [`Record`] whose fields are named as its columns are.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident in $table:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl $crate::engine::store::Record for $name {
            const TABLE: &'static $crate::engine::store::tables::Table = {
                #[allow(unused_imports, reason = "the table may be the caller's own")]
                use $crate::engine::store::tables::*;
                &$table
            };
            const COLUMNS: &'static [&'static str] = &[$(stringify!($field)),*];

            fn read(row: &$crate::engine::store::Row) -> $crate::error::Result<Self> {
                Ok(Self { $($field: $crate::engine::store::column(row, stringify!($field))?),* })
            }

            fn into_row(self) -> $crate::engine::store::Row {
                $crate::engine::store::Row(vec![$((stringify!($field).into(), self.$field.into())),*])
            }
        }
    };
}

pub(crate) use record;
