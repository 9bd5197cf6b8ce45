//! Finds the access token in the text that a user has for it. No error here quotes its input.

use std::borrow::Cow;
use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use super::fields::Fields;
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::limits;

pub(super) const WHAT: &str = "the token";
/// `{"` in base64, which is how every JWT begins.
pub(super) const JWT_START: &str = "eyJ";

/// RFC 6749's name; Azure's, Google's and AWS's; then that of many a client library.
const ACCESS_TOKEN_KEYS: [&[&str]; 3] = [
    &["access_token"],
    &["accessToken", "AccessToken"],
    &["token"],
];
/// Amazon Cognito and Slack (for a user's token) put the response inside one of these.
const WRAPPER_KEYS: [&str; 2] = ["AuthenticationResult", "authed_user"];
/// Tokens of these types need a proof with each request, or are not for calling with at all.
const OTHER_TYPES: [&str; 5] = ["DPoP", "PoP", "MAC", "Basic", "N_A"];
/// What a missing value turns into on its way through a shell or a template.
const ABSENT: [&str; 7] = [
    "null",
    "none",
    "nil",
    "undefined",
    "true",
    "false",
    "bearer",
];

/// The bare access token in a token's text, fit to follow `Bearer ` in a header.
pub(crate) fn bearer(text: &str) -> Result<String> {
    let response = match Text::read(text)? {
        Text::Plain(text) => return sendable(text),
        Text::Response(response) => response,
    };
    let response = fields(&response)?;
    if let Some(kind) = response.text(&["token_type", "tokenType", "TokenType"]) {
        check_type(&kind)?;
    }
    match access_token(&response) {
        Some(token) => sendable(&token),
        None if response.get(&["id_token", "refresh_token"]).is_some() => Err(Error::invalid(
            "the token response has no access_token, and an ID token or a refresh token is not \
             sent in its place",
        )),
        None => Err(Error::invalid(
            "the token is JSON, but no response with an access_token",
        )),
    }
}

/// A token's text, without what a file, a terminal or a chat put around it.
pub(super) enum Text<'a> {
    /// A JSON object: a token response, an introspection response, or bare claims.
    Response(Cow<'a, str>),
    Plain(&'a str),
}

impl<'a> Text<'a> {
    pub fn read(text: &'a str) -> Result<Self> {
        limits::bytes(WHAT, text, limits::TOKEN)?;
        let text = undecorated(text);
        if text.is_empty() {
            return Err(Error::invalid("the token is empty"));
        }
        if text.starts_with('{') {
            return Ok(Self::Response(text.into()));
        }
        if text.contains('{') && text.contains(['"', '\'']) {
            return Err(Error::invalid(
                "the token is not JSON, but has an object inside it: give that object alone",
            ));
        }
        Ok(form_as_json(text).map_or(Self::Plain(text), |json| Self::Response(json.into())))
    }
}

/// Takes off a byte-order mark, a Markdown fence, and whole lines of comment above or below.
pub(super) fn undecorated(text: &str) -> &str {
    let is_decoration = |line: &str| {
        let line = line.trim_start();
        ["```", "//", "#"].iter().any(|mark| line.starts_with(mark))
    };
    let mut text = text.trim_start_matches('\u{feff}').trim();
    loop {
        text = match (text.split_once('\n'), text.rsplit_once('\n')) {
            (Some((first, rest)), _) if is_decoration(first) => rest.trim(),
            (_, Some((rest, last))) if is_decoration(last) => rest.trim(),
            _ => return text,
        };
    }
}

/// GitHub answers with a form unless it is asked for JSON.
fn form_as_json(text: &str) -> Option<String> {
    let decode = |part: &str| {
        let spaced = part.replace('+', " ");
        percent_decode_str(&spaced).decode_utf8_lossy().into_owned()
    };
    let pairs = text.split('&').map(|pair| pair.split_once('='));
    let form: BTreeMap<&str, String> = pairs
        .map(|pair| pair.map(|(name, value)| (name, decode(value))))
        .collect::<Option<_>>()?;
    let names = ["access_token", "id_token", "refresh_token", "error"];
    (names.iter().any(|name| form.contains_key(name))).then(|| json::write(&form))
}

/// The members of a response, unless it is an issuer's refusal.
pub(super) fn fields(response: &str) -> Result<Fields<'_>> {
    let fields = Fields::of(Some(Json::parse(WHAT, response, limits::TOKEN)?));
    // An `invalid_scope` error has a `scope` too: the one that was refused.
    let error = fields.get(&["error", "errorCode", "__type"]);
    if error.is_some_and(|error| !matches!(error.text(), "\"\"" | "false")) {
        return Err(Error::invalid(
            "the token is an issuer's error response, which grants nothing",
        ));
    }
    let inner = Fields::of(fields.get(&WRAPPER_KEYS));
    match (access_token(&fields), access_token(&inner)) {
        (None, Some(_)) => Ok(inner),
        _ => Ok(fields),
    }
}

pub(super) fn access_token<'a>(response: &Fields<'a>) -> Option<Cow<'a, str>> {
    (ACCESS_TOKEN_KEYS.iter()).find_map(|names| response.text(names))
}

/// The scheme and the token itself, out of a header that may have been pasted with it.
pub(super) fn credential(text: &str) -> (Option<&'static str>, &str) {
    let text = text.trim().trim_matches(['"', '\'']);
    let text = after(text, "authorization:").map_or(text, str::trim_start);
    for scheme in ["Bearer", "DPoP", "Basic"] {
        if let Some(rest) = after(text, scheme).filter(|rest| rest.starts_with([' ', '\t'])) {
            return (Some(scheme), rest.trim_start());
        }
    }
    (None, text)
}

fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn check_type(kind: &str) -> Result<()> {
    match OTHER_TYPES.iter().find(|it| it.eq_ignore_ascii_case(kind)) {
        Some(other) => Err(Error::invalid(format!(
            "the token is of the type {other}, and only a bearer token can be sent"
        ))),
        None => Ok(()),
    }
}

fn sendable(text: &str) -> Result<String> {
    let (scheme, token) = credential(text);
    check_type(scheme.unwrap_or_default())?;
    let mut token = token.to_owned();
    // An editor may have wrapped a JWT. Anything else with a space in it is several things.
    if token.starts_with(JWT_START) && token.contains('\n') && token.matches('.').count() == 2 {
        token.retain(|c| !c.is_ascii_whitespace());
    }
    let is_setting = token.split_once('=').is_some_and(|(name, value)| {
        name.to_ascii_lowercase().ends_with("token") && value.contains(|c| c != '=')
    });
    let fault = if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        "is empty, or has a character that no header can carry"
    } else if ABSENT.iter().any(|word| word.eq_ignore_ascii_case(&token)) {
        "is a word that stands for a missing value"
    } else if token.starts_with(['$', '[']) || token.contains(['<', '>', '{', '}', '"', '`']) {
        "is a placeholder, a list or markup, and not a token"
    } else if is_setting || token.contains("://") {
        "is a setting or a URL: give the token alone"
    } else {
        return Ok(token);
    };
    Err(Error::invalid(format!("the token {fault}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_access_token_is_found_in_every_form() {
        for text in [
            "t0k",
            "\u{feff}Bearer t0k\r\n",
            "Authorization: bearer\tt0k",
            "\"t0k\"",
            "# staging\r\nt0k\r\n",
            r#"{"access_token": "t0k", "token_type": "bot", "token": "other", "error": null}"#,
            r#"{"access_token": "Bearer t0k"}"#,
            "```json\n// staging\n{\"access_token\": \"t0k\"}\n```",
            r#"{"accessToken": "t0k", "tokenType": "Bearer"}"#,
            r#"{"token": "t0k", "refresh_token": "other"}"#,
            r#"{"AuthenticationResult": {"AccessToken": "t0k", "IdToken": "other"}}"#,
            r#"{"ok": true, "authed_user": {"access_token": "t0k"}}"#,
            r#"{"access_token": "t0k", "authed_user": {"access_token": "other"}}"#,
            "access_token=t%30k&scope=repo%2Cgist&token_type=bearer",
        ] {
            assert_eq!(bearer(text).as_deref(), Ok("t0k"), "{text:?}");
        }
        assert_eq!(bearer("eyJh.b\r\n  c.d").as_deref(), Ok("eyJh.bc.d"));
    }

    #[test]
    fn real_issuers_opaque_tokens_are_sent_as_they_are() {
        for token in [
            "ya29.a0-_x",
            "00D5e!AQ.x",
            "12|abc",
            "AA%2B%3DA",
            "//0g+/==",
        ] {
            assert_eq!(bearer(token).as_deref(), Ok(token));
        }
    }

    #[test]
    fn what_is_not_a_token_is_refused_and_never_quoted() {
        for (text, cause) in [
            ("", "is empty"),
            ("Bearer ", "missing value"),
            ("Bearer undefined", "missing value"),
            ("null\n", "missing value"),
            ("SECRET SECRET", "no header can carry"),
            ("SECRET\r\nX-Other: 1", "no header can carry"),
            ("eyJa.SECRET.c\neyJa.SECRET.c", "no header can carry"),
            ("SECRÉT", "no header can carry"),
            ("${SECRET}", "placeholder"),
            ("<SECRET>", "placeholder"),
            ("[\"SECRET\"]", "a list"),
            ("API_TOKEN=SECRET", "a setting"),
            ("https://a.example/cb#x=SECRET", "a URL"),
            ("Basic SECRET", "type Basic"),
            (r#"{"access_token":"SECRET","token_type":"dpop"}"#, "DPoP"),
            (r#"{"access_token": SECRET}"#, "not JSON"),
            ("{'access_token': 'SECRET'}", "not JSON"),
            ("HTTP/1.1 200 OK\n\n{\"token\":\"SECRET\"}", "not JSON"),
            (r#"{"access_token": 7}"#, "no response with an access_token"),
            (r#"{"private_key": "SECRET"}"#, "no response with"),
            (r#"{"id_token": "SECRET"}"#, "an ID token"),
            ("refresh_token=SECRET", "a refresh token"),
            (r#"{"ok": false, "error": "SECRET"}"#, "error response"),
            ("error=SECRET&error_description=x", "error response"),
        ] {
            let message = bearer(text).map_err(|error| error.to_string());
            let is_named = |it: &String| it.contains(cause) && !it.contains("SECR");
            assert!(message.as_ref().is_err_and(is_named), "{text}: {message:?}");
        }
    }
}
