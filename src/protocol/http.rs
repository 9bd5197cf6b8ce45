//! What the protocols that run over HTTP share.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc2822;

use crate::clock::{Millis, SECOND};
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::limits;
use crate::wit::types::HttpRequest;

pub(crate) const EVENT_STREAM: &str = "text/event-stream";

/// Everything but RFC 3986's unreserved characters.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Which credential the host adds to a request.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Credential {
    Work,
    Control,
    Client,
    None,
}

pub(crate) fn check_url(what: &'static str, url: &str) -> Result<()> {
    limits::label(what, url, limits::TEXT)?;
    let authority = url
        .split_once("://")
        .filter(|(scheme, _)| ["http", "https"].contains(&scheme.to_ascii_lowercase().as_str()))
        .and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
    match authority {
        None | Some("") => Err(Error::invalid(format!(
            "{what} is not an http or https URL"
        ))),
        Some(authority) if authority.contains('@') => Err(Error::invalid(format!(
            "{what} holds a user name or password, and a state keeps no credential"
        ))),
        Some(_) => Ok(()),
    }
}

/// Makes text safe as one path segment or query value.
pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Adds a path, and any query of its own, to an endpoint that may have a query too.
pub(crate) fn join(endpoint: &str, path: &str) -> String {
    let (base, query) = endpoint.split_once('?').unwrap_or((endpoint, ""));
    let separator = match query {
        "" => "",
        _ if path.contains('?') => "&",
        _ => "?",
    };
    [base.trim_end_matches('/'), path, separator, query].concat()
}

/// A GET or, with a body, a POST of JSON.
pub(crate) fn request(
    url: String,
    headers: &[(&str, &str)],
    body: Option<String>,
    credential: Credential,
) -> HttpRequest {
    let content_type = body.as_ref().map(|_| ("Content-Type", "application/json"));
    HttpRequest {
        method: if body.is_some() { "POST" } else { "GET" }.to_owned(),
        url,
        headers: headers
            .iter()
            .chain(&content_type)
            .map(|&(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
        body,
        credential: credential.to_string(),
    }
}

pub(super) fn json_rpc(id: Value, method: &str, params: &RawValue) -> String {
    #[derive(Serialize)]
    struct Call<'a> {
        jsonrpc: &'a str,
        id: Value,
        method: &'a str,
        params: &'a RawValue,
    }
    json::write(&Call {
        jsonrpc: "2.0",
        id,
        method,
        params,
    })
}

/// An error's code, which some servers write as a string or a float.
pub(super) fn error_code(code: Json) -> Option<i64> {
    let text = code.text().trim_matches('"');
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// The first header of that name.
pub(crate) fn header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let found = headers.iter().find(|(it, _)| it.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value.trim())
}

/// The wait that `Retry-After` asks for, in seconds or until a date.
pub(crate) fn retry_after(headers: &[(String, String)], now: Millis) -> Option<Millis> {
    let date = |name| {
        let at = OffsetDateTime::parse(header(headers, name)?, &Rfc2822).ok()?;
        Some(u64::try_from(at.unix_timestamp()).ok()? * SECOND)
    };
    match header(headers, "Retry-After")?.parse::<f64>() {
        // The cast saturates.
        Ok(seconds) => Some((seconds * 1000.0) as Millis),
        // The server's clock may not be ours.
        Err(_) => Some(date("Retry-After")?.saturating_sub(date("Date").unwrap_or(now))),
    }
}

/// A URL's scheme and authority, its path, and its query with the `?`, each as it is written.
pub(crate) fn split_url(url: &str) -> (&str, &str, &str) {
    let cut = |text, at: Option<usize>| str::split_at_checked(text, at?);
    let url = url.split('#').next().unwrap_or(url);
    let (base, query) = cut(url, url.find('?')).unwrap_or((url, ""));
    let path_at = base.match_indices('/').nth(2).map(|(at, _)| at);
    let (origin, path) = cut(base, path_at).unwrap_or((base, ""));
    (origin, path, query)
}

/// Whether text can be a header's name.
pub(crate) fn is_token(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    !text.is_empty() && text.chars().all(allowed)
}

/// If a refusal is for insufficient scope, the scopes that it asks for, which may be none.
pub(crate) fn insufficient_scope(challenge: Option<&str>, body: Option<Json>) -> Option<String> {
    const CODE: &str = "insufficient_scope";
    let from_challenge = http_auth::ChallengeParser::new(challenge.unwrap_or_default())
        .map_while(|challenge| challenge.ok())
        .find_map(|challenge| {
            let param = |name: &str| {
                let mut params = challenge.params.iter();
                let found = params.find(|(key, _)| key.eq_ignore_ascii_case(name));
                found.map(|(_, value)| value.to_unescaped())
            };
            (param("error")? == CODE).then(|| param("scope").unwrap_or_default())
        });
    from_challenge.or_else(|| (body?.get("error")?.str()? == CODE).then(String::new))
}
