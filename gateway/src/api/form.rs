//! Form encoding, with Stripe's and Rails's brackets: `items[0][price]=7`, `expand[]=charge`.
//!
//! Servers read odd forms in different ways, so only what has one reading is taken.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use url::form_urlencoded::Serializer;

use crate::json::{DEPTH, Json, quote};

/// The most fields of a form. PHP and Express drop those past their thousandth, and one is the
/// gateway's key.
pub const FIELDS: usize = 999;

/// A form's fields, decoded and in order.
#[derive(Clone, Default)]
pub struct Form(Vec<(String, String)>);

impl Form {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(text).map_err(|_| "it is not UTF-8")?;
        let fields = text.split('&').filter(|it| !it.is_empty());
        if fields.clone().count() > FIELDS {
            return Err(format!("it has more than {FIELDS} fields"));
        }
        let field = |field: &str| {
            let (name, value) = field.split_once('=').unwrap_or((field, ""));
            Ok((decode(name)?, decode(value)?))
        };
        fields.map(field).collect::<Result<_, _>>().map(Self)
    }

    /// A null is left out, and a list's items are numbered.
    pub fn of(args: &Json) -> Self {
        let mut form = Self::default();
        for (name, value) in args.members() {
            form.add(name.clone(), value);
        }
        form
    }

    fn add(&mut self, name: String, value: &Json) {
        match value {
            Json::Null => {}
            Json::Bool(flag) => self.0.push((name, flag.to_string())),
            Json::Number(text) | Json::String(text) => self.0.push((name, text.clone())),
            Json::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add(format!("{name}[{index}]"), item);
                }
            }
            Json::Object(members) => {
                for (member, value) in members {
                    self.add(format!("{name}[{member}]"), value);
                }
            }
        }
    }

    /// Every value is text. Members that are numbered from 0 are a list.
    pub fn to_json(&self) -> Result<Json, String> {
        let paths = self
            .0
            .iter()
            .map(|(name, value)| Ok((path(name)?, &**value)));
        let fields = paths.collect::<Result<Vec<_>, String>>()?;
        let fields = fields.iter().map(|(path, value)| (&path[..], *value));
        let args = Json::Object(members(fields.collect())?);
        args.check_deeply()?;
        Ok(args)
    }

    /// Replaces whatever is at a dotted path, or on the way to it.
    pub fn set_at(&mut self, dotted: &str, value: &str) {
        let place: Vec<_> = dotted.split('.').collect();
        let overlaps = |path: Vec<&str>| path.iter().zip(&place).all(|(a, b)| a == b);
        self.0.retain(|(name, _)| !path(name).is_ok_and(overlaps));
        let mut nested = Json::Null;
        nested.set_at(dotted, value.into());
        self.0.extend(Self::of(&nested).0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn encode(&self) -> String {
        Serializer::new(String::new())
            .extend_pairs(&self.0)
            .finish()
    }
}

fn decode(text: &str) -> Result<String, String> {
    let is_escape = |after: &str| {
        let digits = after.as_bytes().get(..2);
        digits.is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit))
    };
    if !text.split('%').skip(1).all(is_escape) {
        return Err("it has a % that begins no escape".to_owned());
    }
    match percent_decode_str(&text.replace('+', " ")).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err("it is not UTF-8".to_owned()),
    }
}

/// `a[b][]` is `a`, `b` and an empty name, which may come only last.
fn path(name: &str) -> Result<Vec<&str>, String> {
    let (first, rest) = name.split_once('[').unzip();
    let mut path = vec![first.unwrap_or(name)];
    let inner = rest.map(|it| it.strip_suffix(']'));
    path.extend(inner.flatten().into_iter().flat_map(|it| it.split("][")));
    let is_odd = |(index, part): (usize, &&str)| {
        part.contains(['[', ']']) || (part.is_empty() && (index == 0 || index + 1 < path.len()))
    };
    match inner == Some(None) || path.len() > DEPTH || path.iter().enumerate().any(is_odd) {
        true => Err(format!("the field {} has no one reading", quote(name))),
        false => Ok(path),
    }
}

type Fields<'a> = Vec<(&'a [&'a str], &'a str)>;

fn members(fields: Fields) -> Result<Vec<(String, Json)>, String> {
    let mut groups: Vec<(&str, Fields)> = Vec::new();
    let mut places = HashMap::new();
    for (path, text) in fields {
        let [name, rest @ ..] = path else { continue };
        let place = *places.entry(name).or_insert(groups.len());
        match groups.get_mut(place) {
            Some((_, group)) => group.push((rest, text)),
            None => groups.push((name, vec![(rest, text)])),
        }
    }
    let member = |(name, group): (&str, _)| Ok((name.to_owned(), value(name, group)?));
    groups.into_iter().map(member).collect()
}

fn value(name: &str, fields: Fields) -> Result<Json, String> {
    let is_appended = |(rest, _): &(&[&str], _)| *rest == [""];
    match &fields[..] {
        [([], text)] => Ok((*text).into()),
        all if all.iter().all(is_appended) => Ok(Json::Array(
            all.iter().map(|(_, text)| (*text).into()).collect(),
        )),
        all if all.iter().any(|it| it.0.is_empty() || is_appended(it)) => {
            Err(format!("the field {} is given twice", quote(name)))
        }
        _ => {
            let members = members(fields)?;
            let mut names = members.iter().enumerate();
            Ok(match names.all(|(index, it)| it.0 == index.to_string()) {
                true => Json::Array(members.into_iter().map(|it| it.1).collect()),
                false => Json::Object(members),
            })
        }
    }
}
