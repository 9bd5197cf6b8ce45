//! Where work goes within an endpoint, for the protocols that need more than a URL.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::json::Json;
use crate::limits;

/// The name of the tool, workflow or state machine that compensates, unless the route gives one.
pub(super) const COMPENSATION: &str = "holdback_compensate";

/// A few named strings. Each protocol says which names it knows, and has a default for each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Route(Vec<(String, String)>);

impl Route {
    pub fn read(given: Option<Json>, known: &[&str]) -> Result<Self> {
        let mut route = Self::default();
        let Some(given) = given else { return Ok(route) };
        if !given.is_object() {
            return Err(Error::invalid("the route must be a JSON object"));
        }
        let mut outcome = Ok(());
        given.each_member(&mut |name, value| {
            if outcome.is_ok() && !value.is_null() {
                outcome = route.add(name, value, known);
            }
        });
        outcome.map(|()| route)
    }

    fn add(&mut self, name: &str, value: Json, known: &[&str]) -> Result<()> {
        if !known.contains(&name) || self.get(name).is_some() {
            return Err(Error::invalid(format!(
                "the route cannot have {:?}: this protocol takes [{}], each once",
                limits::excerpt(name),
                known.join(", ")
            )));
        }
        let value = value
            .str()
            .ok_or_else(|| Error::invalid(format!("the route's {name} must be a string")))?;
        limits::label("a name in the route", &value, limits::NAME)?;
        self.0.push((name.to_owned(), value.into_owned()));
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let entry = self.0.iter().find(|(key, _)| key == name);
        entry.map(|(_, value)| value.as_str())
    }

    /// A route that the engine puts together. A name with no value is left out.
    pub fn of(entries: &[(&str, Option<&str>)]) -> Result<Self> {
        let mut route = Self::default();
        for (name, value) in entries {
            if let Some(value) = value {
                limits::label("a name in the route", value, limits::NAME)?;
                route.0.push(((*name).to_owned(), (*value).to_owned()));
            }
        }
        Ok(route)
    }

    /// As the JSON object that it was given as. Absent if it is empty.
    pub fn to_json(&self) -> Option<Value> {
        let entries = self.0.iter().map(|(name, it)| (name.clone(), json!(it)));
        (!self.0.is_empty()).then(|| Value::Object(entries.collect()))
    }
}
