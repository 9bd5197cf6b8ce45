//! JSON as CEL's values, and back, with no digit lost.

use std::collections::HashMap;
use std::sync::Arc;

use cel::Value;
use cel::objects::{Key, Map, Opaque};

use super::money::Decimal;
use crate::json::Json;

/// A number that no `int` or `double` holds exactly. It can be passed on or given to `money`, and
/// arithmetic on it fails.
#[derive(Debug, PartialEq, Eq)]
struct LongNumber(String);

impl Opaque for LongNumber {
    fn runtime_type_name(&self) -> &str {
        "long number"
    }
}

pub fn to_cel(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(text) => number(text),
        Json::String(text) => Value::String(Arc::new(text.clone())),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Json::Object(members) => {
            let entry = |(name, it): &(String, Json)| (Key::from(name.clone()), to_cel(it));
            let map: HashMap<_, _> = members.iter().map(entry).collect();
            Value::Map(Map { map: Arc::new(map) })
        }
    }
}

fn number(text: &str) -> Value {
    if let Ok(integer) = text.parse() {
        return Value::Int(integer);
    }
    let exact = |text: &str| Decimal::of_number(text.trim_start_matches('-'));
    let is_whole = !text.contains(['.', 'e', 'E']);
    match (text.parse::<f64>(), exact(text)) {
        (Ok(float), Some(written)) if !is_whole && exact(&float.to_string()) == Some(written) => {
            Value::Float(float)
        }
        _ => Value::Opaque(Arc::new(LongNumber(text.to_owned()))),
    }
}

pub fn to_json(value: &Value) -> Result<Json, String> {
    let unfit = || "it gives a value that JSON cannot hold".to_owned();
    Ok(match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => Json::Bool(*flag),
        Value::Int(number) => Json::Number(number.to_string()),
        Value::UInt(number) => Json::Number(number.to_string()),
        Value::Float(number) if number.is_finite() => Json::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Timestamp(time) => time.to_rfc3339().into(),
        Value::List(items) => Json::Array(items.iter().map(to_json).collect::<Result<_, _>>()?),
        Value::Map(map) => {
            let member = |(key, value): (&Key, &Value)| match key {
                Key::String(name) => Ok((name.to_string(), to_json(value)?)),
                _ => Err(unfit()),
            };
            let mut members = (map.map.iter().map(member)).collect::<Result<Vec<_>, _>>()?;
            // A repeated step must send the same bytes under the same key.
            members.sort_by(|a, b| a.0.cmp(&b.0));
            Json::Object(members)
        }
        Value::Opaque(it) => {
            Json::Number(it.downcast_ref::<LongNumber>().ok_or_else(unfit)?.0.clone())
        }
        _ => return Err(unfit()),
    })
}
