//! A method and a path with holes: `POST /orders/{id}/pay`.
//!
//! Where a recipe matches calls, a hole has a name. Where a step makes one, it has an expression.

use http::Method;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::expr::{Expr, Scope};
use crate::json::Json;
use crate::urls;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Route {
    pub method: Method,
    pub source: String,
    segments: Vec<Segment>,
}

#[derive(Clone, Debug)]
enum Segment {
    Text(String),
    /// A hole, and the text after it, as in `{name}:cancel`.
    Hole(Expr, String),
}

impl Route {
    pub fn holes(&self) -> impl Iterator<Item = &Expr> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Hole(hole, _) => Some(hole),
            Segment::Text(_) => None,
        })
    }

    /// What each hole holds, under the hole's own text, if a call of this name fits exactly.
    pub fn matches(&self, name: &str) -> Option<Json> {
        let (method, path) = name.split_once(" /")?;
        let parts: Vec<_> = path.split('/').collect();
        if method != self.method || parts.len() != self.segments.len() {
            return None;
        }
        let mut found = Vec::new();
        for (segment, part) in self.segments.iter().zip(parts) {
            let part = percent_decode_str(part).decode_utf8().ok()?;
            match segment {
                Segment::Text(text) if *text == part => {}
                Segment::Text(_) => return None,
                Segment::Hole(hole, suffix) => {
                    let value = part.strip_suffix(suffix).filter(|it| !it.is_empty())?;
                    found.push((hole.source(), value.into()));
                }
            }
        }
        Some(Json::object(found))
    }

    /// Whether a lax router could take a call of this name for this route: in another case, with a
    /// slash at its end, or with a format such as `.json`.
    pub fn resembles(&self, name: &str) -> bool {
        let Some((method, path)) = name.split_once(" /") else {
            return false;
        };
        let path = percent_decode_str(path).decode_utf8_lossy();
        let parts: Vec<_> = path.split('/').filter(|it| !it.is_empty()).collect();
        let segments = (self.segments.iter())
            .filter(|it| !matches!(it, Segment::Text(text) if text.is_empty()));
        let segments: Vec<_> = segments.collect();
        let stem = |it: &str| crate::json::fold(it.split('.').next().unwrap_or_default());
        let fits = |(segment, part): (&&Segment, &&str)| match segment {
            Segment::Text(text) => stem(text) == stem(part),
            Segment::Hole(_, suffix) => part.to_lowercase().contains(&suffix.to_lowercase()),
        };
        // Frameworks answer HEAD by running the handler for GET.
        (method == self.method || (method == "HEAD" && self.method == Method::GET))
            && parts.len() == segments.len()
            && segments.iter().zip(&parts).all(fits)
    }

    /// The path, with each hole's value as one segment, whatever is in it.
    pub fn fill(&self, scope: &Scope) -> Result<String, String> {
        let mut path = String::new();
        for segment in &self.segments {
            path.push('/');
            match segment {
                Segment::Text(text) => path.push_str(text),
                Segment::Hole(hole, suffix) => {
                    let value = hole.text(scope)?;
                    if matches!(value.as_str(), "" | "." | "..") {
                        return Err(format!("{} cannot be part of a path", hole.source()));
                    }
                    path.push_str(&urls::segment(&value));
                    path.push_str(suffix);
                }
            }
        }
        Ok(path)
    }
}

impl TryFrom<String> for Route {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let methods = ["GET", "POST", "PUT", "PATCH", "DELETE"];
        let (method, path) = (source.split_once(" /"))
            .filter(|(method, _)| methods.contains(method))
            .ok_or("write a method and a path, as in \"POST /v1/orders/{id}\"")?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.~:@$,=+()!'".contains(c);
        let plain = |text: &str| match text.chars().find(|c| !is_plain(*c)) {
            None => Ok(text.to_owned()),
            Some('?') => Err("a path has no query: give that as `args`".to_owned()),
            Some('*') => Err("write {name} for a part of the path that varies".to_owned()),
            Some(c) => Err(format!("a path cannot have {c:?} here")),
        };
        let segment = |part: &str| match part.strip_prefix('{').and_then(|it| it.rsplit_once('}')) {
            Some((hole, suffix)) => Ok(Segment::Hole(Expr::compile(hole)?, plain(suffix)?)),
            None => plain(part).map(Segment::Text),
        };
        Ok(Self {
            method: method.parse().map_err(|_| "bad method")?,
            segments: path.split('/').map(segment).collect::<Result<_, _>>()?,
            source,
        })
    }
}
