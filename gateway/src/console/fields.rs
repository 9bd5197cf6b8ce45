//! The fields of a query or a form, and the addresses that are made of them.

use holdback::engine::store::Cursor;
use url::form_urlencoded::{self, Serializer};

use super::frame::Problem;

#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// As it was sent: an id may begin with a space.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        (self.0.iter().filter(move |(it, _)| it == name)).map(|(_, value)| value.as_str())
    }

    pub fn exact(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    /// As a person typed it. A box that was left empty is absent.
    pub fn typed(&self, name: &str) -> Option<String> {
        Some(self.exact(name).trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// Where a list goes on.
    pub fn after(&self) -> Result<Option<Cursor>, Problem> {
        let cursor = self.typed("after").map(|it| serde_json::from_str(&it));
        (cursor.transpose()).map_err(|_| Problem::invalid("This address is cut short or altered."))
    }

    /// The same fields on another page, or at another place in the list.
    pub fn link(&self, path: &str, after: Option<&Cursor>) -> String {
        let after = after.and_then(|it| serde_json::to_string(it).ok());
        let kept = (self.0.iter()).filter(|(name, value)| name != "after" && !value.is_empty());
        let kept = kept.map(|(name, value)| (name.as_str(), value.as_str()));
        link(path, kept.chain(after.as_deref().map(|it| ("after", it))))
    }
}

pub fn link<'a>(path: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    match Serializer::new(String::new()).extend_pairs(fields).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

pub fn hold_link(id: &str) -> String {
    link("/hold", [("id", id)])
}

pub fn budget_link(name: &str) -> String {
    link("/budget", [("name", name)])
}
