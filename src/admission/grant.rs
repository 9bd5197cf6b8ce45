//! Reads what a token grants, without verifying it. No error here quotes its input.

use std::borrow::Cow;
use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::fields::Fields;
use super::token::{self, JWT_START, Text, WHAT, credential};
use crate::clock::{self, Millis};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::limits;
use crate::wit::admission::Grant;

const LIFETIME_KEYS: [&str; 3] = ["expires_in", "expiresIn", "ExpiresIn"];
/// When a token ends, as Azure, Google, and the client libraries that save a response write it.
const END_KEYS: [&str; 8] = [
    "expires_at",
    "expiresAt",
    "expires_on",
    "expiresOn",
    "expiresOnTimestamp",
    "expireTime",
    "expiry",
    "expiry_date",
];
/// As seconds this is the year 5138, and as milliseconds 1973.
const MILLISECONDS_FROM: f64 = 1e11;

impl Grant {
    /// Reads what a user says of an opaque token: its scopes, or an introspection response.
    pub(crate) fn told(text: String) -> Self {
        match token::undecorated(&text).starts_with('{') {
            true => Self::Token(text),
            false => Self::Scopes(text),
        }
    }
}

/// What a [`Grant`] says.
#[derive(Default)]
pub(super) struct Granted {
    /// Separated by white space. `None` if they cannot be read.
    pub scopes: Option<String>,
    pub audiences: String,
    /// An issuer wrote the scopes, and some issuers separate them with commas.
    from_issuer: bool,
    has_refresh_token: bool,
    inactive: bool,
    expires_at: Option<Millis>,
}

impl Granted {
    /// A token response's lifetime runs from `received_at`.
    pub fn read(grant: &Grant, received_at: Millis) -> Result<Self> {
        let mut granted = Self::default();
        match grant {
            Grant::Scopes(text) => {
                limits::bytes(WHAT, text, limits::TOKEN)?;
                let text = text.trim_start_matches('\u{feff}').trim();
                // Scopes are shown in a refusal, so a token in their place must not get that far.
                if text.starts_with(JWT_START)
                    || text.starts_with("Bearer ")
                    || text.contains("access_token=")
                    || text.contains("\"access_token\"")
                {
                    return Err(Error::invalid("a token was given where scopes belong"));
                }
                granted.scopes = Some(text.to_owned());
            }
            Grant::Token(text) => match Text::read(text)? {
                Text::Response(text) => {
                    granted.read_response(&token::fields(&text)?, received_at)?
                }
                Text::Plain(text) if is_scope_string(text) => granted.scopes = Some(text.into()),
                Text::Plain(text) => granted.read_jwt(text)?,
            },
        }
        Ok(granted)
    }

    /// The scopes, one by one. A comma is legal in a scope, so one that is `required` stays whole.
    pub fn scope_names<'a>(&self, required: impl FnOnce() -> BTreeSet<&'a str>) -> Vec<&str> {
        let scopes = self.scopes.as_deref().unwrap_or_default();
        let words = scopes.split_ascii_whitespace();
        if !self.from_issuer || !scopes.contains(',') {
            return words.collect();
        }
        let required = required();
        let parts = words.flat_map(|word| match required.contains(word) {
            true => vec![word],
            false => word.split(',').collect(),
        });
        parts.filter(|part| !part.is_empty()).collect()
    }

    /// Why the token is of no use, whatever its scopes. `horizon` is when it must still be valid.
    pub fn defect(&self, now: Millis, horizon: Option<Millis>) -> Option<&'static str> {
        let is_short = |end| horizon.is_some_and(|horizon| end < horizon);
        match self.expires_at {
            _ if self.inactive => Some("the token is not active"),
            Some(end) if end <= now => Some("the token has expired"),
            Some(end) if is_short(end) && self.has_refresh_token => Some(
                "the token expires before the horizon and cannot be refreshed (Holdback does not \
                 use a refresh_token: give a callback that does)",
            ),
            Some(end) if is_short(end) => {
                Some("the token expires before the horizon and cannot be refreshed")
            }
            _ => None,
        }
    }

    /// An introspection response, a token response, or bare claims.
    fn read_response(&mut self, response: &Fields, received_at: Millis) -> Result<()> {
        if let Some(access_token) = token::access_token(response) {
            self.read_jwt(&access_token)?;
        }
        let refresh_token = response.text(&["refresh_token", "refreshToken", "RefreshToken"]);
        self.has_refresh_token = refresh_token.is_some();
        if let Some(lifetime) = response.get(&LIFETIME_KEYS) {
            // It was issued before it was received, so this is the latest that it can end.
            self.ends_by(received_at.saturating_add(seconds("expires_in", lifetime)?));
        }
        for end in response.all(&END_KEYS).into_iter().filter_map(instant) {
            self.ends_by(end);
        }
        // Google's Python library saves here what it asked for, so the token's own claim comes first.
        if self.scopes.is_none() {
            self.scopes = response.get(&["scopes"]).and_then(words);
        }
        self.read_claims(response)
    }

    /// Anything that is not a JWT with readable claims is opaque, and says nothing.
    fn read_jwt(&mut self, text: &str) -> Result<()> {
        let payload = jwt_payload(credential(text).1).unwrap_or_default();
        let claims = Json::parse(WHAT, &payload, limits::TOKEN).ok();
        self.read_claims(&Fields::of(claims))
    }

    /// Never `permissions`: Auth0 lists there all that the user holds, delegated or not.
    fn read_claims(&mut self, claims: &Fields) -> Result<()> {
        let claim = |name| claims.get(&[name]);
        let granted = match (claim("scope"), claim("scp")) {
            (None, None) => claim("roles").and_then(words),
            (Some(one), None) | (None, Some(one)) => words(one),
            (Some(scope), Some(scp)) => words(scope).zip(words(scp)).map(|(a, b)| a + " " + &b),
        };
        self.scopes = granted.or(self.scopes.take());
        self.from_issuer = true;
        if let Some(audiences) = claim("aud").and_then(words) {
            self.audiences = audiences;
        }
        if let Some(exp) = claim("exp") {
            self.ends_by(seconds("exp", exp)?);
        }
        self.inactive |=
            claim("active").is_some_and(|active| active.text().trim_matches('"') != "true");
        Ok(())
    }

    fn ends_by(&mut self, end: Millis) {
        self.expires_at = Some(self.expires_at.map_or(end, |known| known.min(end)));
    }
}

/// Several words, and neither a pasted header nor a JWT that an editor wrapped.
fn is_scope_string(text: &str) -> bool {
    text.contains([' ', '\t'])
        && !text.contains('"')
        && credential(text).1 == text
        && !text.split_whitespace().any(|w| w.starts_with(JWT_START))
}

fn jwt_payload(token: &str) -> Option<String> {
    let mut parts = token.split('.');
    let (Some(payload), Some(_signature), None) = (parts.nth(1), parts.next(), parts.next()) else {
        return None;
    };
    let mut payload = payload.to_owned();
    payload.retain(|c| c != '=' && !c.is_whitespace());
    String::from_utf8(URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
}

/// A string of words, or a list of them.
fn words(claim: Json) -> Option<String> {
    if !claim.is_array() {
        return claim.str().map(Cow::into_owned);
    }
    let mut words = String::new();
    claim.each_item(&mut |item| {
        // The role "Not Admin" does not grant "Admin".
        if let Some(word) = item.str().filter(|w| !w.contains(char::is_whitespace)) {
            words.extend([&word, " "]);
        }
    });
    Some(words)
}

/// Some issuers write a number as a string.
fn number(value: Json) -> Option<f64> {
    serde_json::from_str(value.text().trim_matches('"')).ok()
}

fn seconds(name: &str, value: Json) -> Result<Millis> {
    let seconds = number(value).ok_or_else(|| {
        Error::invalid(format!("the token's `{name}` is not a number of seconds"))
    })?;
    // The cast saturates.
    Ok((seconds * 1000.0) as Millis)
}

/// Seconds or milliseconds since 1970, or an RFC 3339 time. A time with no zone says nothing, and
/// nor does zero, which libraries write for "never".
fn instant(value: Json) -> Option<Millis> {
    match number(value) {
        Some(0.0) => None,
        Some(millis) if millis >= MILLISECONDS_FROM => Some(millis as Millis),
        Some(seconds) => Some((seconds * 1000.0) as Millis),
        None => clock::parse(&value.str()?),
    }
}
