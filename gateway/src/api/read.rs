//! An HTTP request as a call, and the request that the upstream gets for it.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use http::{HeaderMap, Method, Request};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use super::form::Form;
use crate::client::{Failed, media_type};
use crate::config::{Encoding, Recipe};
use crate::expr::Decimal;
use crate::front::Incoming;
use crate::json::{Json, fold, quote};
use crate::server::{has_method_override, is_method_override};

pub const FORM: &str = "application/x-www-form-urlencoded";
pub const JSON: &str = "application/json";

/// A request's arguments: those of its body, and those of its query.
#[derive(Clone, Default)]
pub struct Arguments {
    query: Form,
    body: Body,
}

#[derive(Clone, Default)]
enum Body {
    #[default]
    Empty,
    Form(Form),
    /// With its own bytes, which may be signed, until it is changed.
    Json(Json, Option<Bytes>),
}

impl Arguments {
    /// A body must be in the upstream's own encoding, since one text can be both JSON and a form,
    /// and not every server looks at `Content-Type`. An error is a phrase for a refusal.
    pub fn read(request: &Incoming, encoding: Encoding) -> Result<Self, String> {
        let query = Form::parse(request.query.as_deref().unwrap_or("").as_bytes());
        let query = query.map_err(|why| format!("its query cannot be read: {why}"))?;
        let (bytes, stated) = (&request.body, media_type(&request.headers));
        let is_json = stated == JSON || stated.ends_with("+json");
        let body = match encoding {
            _ if bytes.is_empty() => Ok(Body::Empty),
            Encoding::Form if stated == FORM => Form::parse(bytes).map(Body::Form),
            Encoding::Json if is_json => {
                Json::strict(bytes).map(|json| Body::Json(json, Some(bytes.clone())))
            }
            Encoding::Form => Err(format!("its Content-Type must be {FORM}")),
            Encoding::Json => Err(format!("its Content-Type must be {JSON}")),
        };
        let body = body.map_err(|why| format!("its body cannot be read: {why}"))?;
        Ok(Self { query, body })
    }

    /// For a call of the gateway's own. `in_query` are the names that go there even with a body.
    pub fn of(method: &Method, mut args: Json, encoding: Encoding, in_query: &[&String]) -> Self {
        let (query, body) = match *method {
            Method::GET | Method::DELETE => (args, Json::Null),
            _ => {
                let moved = |name: &&String| Some(((*name).clone(), args.remove(name)?));
                (
                    Json::Object(in_query.iter().filter_map(moved).collect()),
                    args,
                )
            }
        };
        Self {
            query: Form::of(&query),
            body: match encoding {
                _ if body.is_null() => Body::Empty,
                Encoding::Form => Body::Form(Form::of(&body)),
                Encoding::Json => Body::Json(body, None),
            },
        }
    }

    /// What expressions have as `args`. Some servers let a write's query override its body, and
    /// others ignore it, so a write may have only `allowed` names there.
    pub fn to_json(&self, method: &Method, allowed: &[&String]) -> Result<Json, String> {
        let query = self.query.to_json()?;
        let mut args = match &self.body {
            Body::Empty if matches!(*method, Method::GET | Method::DELETE) => return Ok(query),
            Body::Empty => Json::object([]),
            Body::Form(form) => form.to_json()?,
            Body::Json(json, _) => json.clone(),
        };
        for (name, value) in query.members() {
            match &mut args {
                Json::Object(members) if allowed.contains(&name) => {
                    members.push((name.clone(), value.clone()));
                }
                _ => return Err(format!("its query may not have {}", quote(name))),
            }
        }
        args.check_members().map(|()| args)
    }

    /// Puts the gateway's key at a dotted path.
    pub fn put_key(&mut self, path: &str, key: &str, method: &Method, encoding: Encoding) {
        match (&mut self.body, encoding) {
            (Body::Empty, _) if matches!(*method, Method::GET | Method::DELETE) => {
                self.query.set_at(path, key);
            }
            (Body::Empty, Encoding::Form) => self.body = Body::Form(Form::default()),
            (Body::Empty, Encoding::Json) => self.body = Body::Json(Json::Null, None),
            _ => {}
        }
        match &mut self.body {
            Body::Empty => {}
            Body::Form(form) => form.set_at(path, key),
            Body::Json(json, bytes) => {
                json.set_at(path, key.into());
                *bytes = None;
            }
        }
    }

    /// A repeat is made from the stored call, and some servers compare its bytes with the first's.
    /// So both are written in one way.
    pub fn normalise(&mut self) {
        if let Body::Json(json, bytes) = &mut self.body {
            normalise(json);
            *bytes = None;
        }
    }

    /// A form is always written again, so that a `;` in it separates nothing.
    pub fn into_request(
        self,
        method: &Method,
        url: String,
        mut headers: HeaderMap,
    ) -> Result<Request<Bytes>, Failed> {
        let (media_type, body) = match self.body {
            Body::Empty => (None, Bytes::new()),
            Body::Form(form) => (Some(FORM), form.encode().into()),
            Body::Json(json, bytes) => {
                (Some(JSON), bytes.unwrap_or_else(|| json.to_string().into()))
            }
        };
        if let Some(media_type) = media_type.map(HeaderValue::from_static) {
            headers.entry(CONTENT_TYPE).or_insert(media_type);
        }
        let query = (!self.query.is_empty()).then(|| self.query.encode());
        request(method, url, query.as_deref(), headers, body)
    }
}

fn normalise(json: &mut Json) {
    match json {
        Json::Number(text) => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
            if let Some(number) = Decimal::of_number(digits) {
                *text = format!("{sign}{number}");
            }
        }
        Json::Array(items) => items.iter_mut().for_each(normalise),
        Json::Object(members) => {
            members.sort_by(|a, b| a.0.cmp(&b.0));
            members.iter_mut().for_each(|(_, value)| normalise(value));
        }
        _ => {}
    }
}

/// The method and the path, with one spelling for each character, so that `%6F` makes no new call.
pub fn name_of(request: &Incoming) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS
        .add(b' ')
        .add(b'"')
        .add(b'#')
        .add(b'%')
        .add(b'/')
        .add(b'<')
        .add(b'>')
        .add(b'?')
        .add(b'`');
    let path = request.path.strip_prefix('/').unwrap_or_default();
    let respell = |it| percent_encode(&Vec::from_iter(percent_decode_str(it)), ESCAPED).to_string();
    let segments: Vec<_> = path.split('/').map(respell).collect();
    format!("{} /{}", request.method, segments.join("/"))
}

pub fn request(
    method: &Method,
    url: String,
    query: Option<&str>,
    mut headers: HeaderMap,
    body: Bytes,
) -> Result<Request<Bytes>, Failed> {
    // Some servers refuse a write that does not state its length.
    if body.is_empty() && matches!(*method, Method::POST | Method::PUT | Method::PATCH) {
        headers.insert(http::header::CONTENT_LENGTH, 0.into());
    }
    let url = query.map_or_else(|| url.clone(), |query| format!("{url}?{query}"));
    let mut request = Request::builder().method(method).uri(url).body(body)?;
    *request.headers_mut() = headers;
    Ok(request)
}

pub fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), http::Error> {
    headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
    Ok(())
}

/// Removes a header, and gives its value. CGI reads `A_B` as `A-B`, so that is the same header.
pub fn take_header(headers: &mut HeaderMap, name: &str) -> Result<Option<String>, String> {
    let spellings = headers.keys().filter(|it| fold(it.as_str()) == fold(name));
    let mut values = Vec::new();
    for spelling in spellings.cloned().collect::<Vec<_>>() {
        values.extend(headers.get_all(&spelling).iter().cloned());
        headers.remove(spelling);
    }
    match &values[..] {
        [] => Ok(None),
        [value] => Ok(Some(String::from_utf8_lossy(value.as_bytes()).into_owned())),
        _ => Err(format!("the header {} is given twice", quote(name))),
    }
}

/// A header such as `Stripe-Account` could put the order where the recipe would not find it.
pub fn check_headers(recipe: &Recipe, headers: &HeaderMap) -> Result<(), String> {
    let is_given = |name: &&String| headers.keys().any(|it| fold(it.as_str()) == fold(name));
    match recipe.forbidden_headers.iter().find(is_given) {
        Some(name) => Err(format!("it may not have the header {}", quote(name))),
        None => Ok(()),
    }
}

/// Whether a body names another method, read in any way that a server might read it.
pub fn overrides_method(request: &Incoming) -> bool {
    let body = &request.body;
    if media_type(&request.headers).starts_with("multipart/") {
        let text = String::from_utf8_lossy(body).to_ascii_lowercase();
        let mut names = text.split("name=").skip(1);
        return names.any(|it| {
            let name = it.trim_start_matches('"').split(['"', ';', '\r']).next();
            is_method_override(name.unwrap_or_default())
        });
    }
    match Json::parse(body) {
        Ok(json) if media_type(&request.headers).contains("json") => {
            (json.members().iter()).any(|(name, _)| is_method_override(name))
        }
        _ => has_method_override(body),
    }
}
