//! Reads what a token grants, without verifying it. No error here quotes its input.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::fields::Fields;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::limits;
use crate::wit::admission::Grant;

const WHAT: &str = "the token";
/// `{"` in base64, which is how every JWT begins.
const JWT_START: &str = "eyJ";

#[derive(Default)]
pub(super) struct Token<'a> {
    /// Separated by white space. `None` if they cannot be read.
    pub scopes: Option<Cow<'a, str>>,
    pub audiences: String,
    pub refreshable: bool,
    inactive: bool,
    expires_at_ms: Option<u64>,
}

impl<'a> Token<'a> {
    pub fn read(grant: &'a Grant, now: u64) -> Result<Self> {
        let (Grant::Scopes(text) | Grant::Token(text)) = grant;
        limits::bytes(WHAT, text, limits::TOKEN)?;
        let text = text.trim_start_matches('\u{feff}').trim();
        let mut token = Self::default();
        match grant {
            // Scopes are shown in a refusal, so a token given in their place must not get that far.
            Grant::Scopes(_) if text.starts_with(JWT_START) || text.starts_with("Bearer ") => {
                return Err(Error::invalid("a token was given where scopes belong"));
            }
            Grant::Scopes(_) => token.scopes = Some(text.into()),
            Grant::Token(_) if text.is_empty() => return Err(Error::invalid("the token is empty")),
            Grant::Token(_) if text.starts_with('{') => {
                token.read_response(&parse(text)?, now)?;
            }
            Grant::Token(_) if is_scope_string(text) => token.scopes = Some(text.into()),
            Grant::Token(_) => token.read_jwt(credential(text))?,
        }
        Ok(token)
    }

    /// Why the token is of no use, whatever its scopes. `horizon` is when it must still be valid.
    pub fn defect(&self, now: u64, horizon: Option<u64>) -> Option<&'static str> {
        match self.expires_at_ms {
            _ if self.inactive => Some("the token is not active"),
            Some(end) if end <= now => Some("the token has expired"),
            Some(end) if horizon.is_some_and(|horizon| end < horizon) => {
                Some("the token expires before the horizon and cannot be refreshed")
            }
            _ => None,
        }
    }

    /// An introspection response, a token response, or bare claims.
    fn read_response(&mut self, response: &Fields, now: u64) -> Result<()> {
        // An `invalid_scope` error has a `scope` too: the one that was refused.
        if response.get(&["error"]).is_some() {
            return Err(Error::invalid(
                "the token is an issuer's error response, which grants nothing",
            ));
        }
        if let Some(access_token) = response.text(&["access_token"]) {
            self.read_jwt(&access_token)?;
        }
        self.refreshable = response.text(&["refresh_token"]).is_some();
        if let Some(lifetime) = response.get(&["expires_in"]) {
            // When it was issued is not known, so this is the latest that it can end.
            self.ends_by(now.saturating_add(milliseconds("expires_in", lifetime)?));
        }
        // Client libraries add this when they save a response, some of them as a date.
        let expires_at = response.get(&["expires_at"]);
        if let Some(Ok(end)) = expires_at.map(|end| milliseconds("expires_at", end)) {
            self.ends_by(end);
        }
        self.read_claims(response)
    }

    /// Anything that is not a JWT with readable claims is opaque, and says nothing.
    fn read_jwt(&mut self, token: &str) -> Result<()> {
        let payload = jwt_payload(token).unwrap_or_default();
        parse(&payload).map_or(Ok(()), |claims| self.read_claims(&claims))
    }

    /// Never `permissions`: Auth0 lists there all that the user holds, delegated or not.
    fn read_claims(&mut self, claims: &Fields) -> Result<()> {
        let claim = |name| claims.get(&[name]);
        let granted = match (claim("scope"), claim("scp")) {
            (None, None) => claim("roles").and_then(words),
            (Some(one), None) | (None, Some(one)) => words(one),
            (Some(scope), Some(scp)) => words(scope).zip(words(scp)).map(|(a, b)| a + " " + &b),
        };
        self.scopes = granted.map(Cow::Owned).or(self.scopes.take());
        if let Some(audiences) = claim("aud").and_then(words) {
            self.audiences = audiences;
        }
        if let Some(exp) = claim("exp") {
            self.ends_by(milliseconds("exp", exp)?);
        }
        self.inactive |=
            claim("active").is_some_and(|active| active.text().trim_matches('"') != "true");
        Ok(())
    }

    fn ends_by(&mut self, end_ms: u64) {
        self.expires_at_ms = Some(self.expires_at_ms.map_or(end_ms, |known| known.min(end_ms)));
    }
}

fn parse(text: &str) -> Result<Fields<'_>> {
    Json::parse(WHAT, text, limits::TOKEN).map(|json| Fields::of(Some(json)))
}

/// Several words, and neither a pasted header nor a JWT that an editor wrapped.
fn is_scope_string(text: &str) -> bool {
    text.contains([' ', '\t'])
        && !text.contains('"')
        && credential(text) == text
        && !text.split_whitespace().any(|w| w.starts_with(JWT_START))
}

/// The token itself, out of a header that may have been pasted with it.
fn credential(text: &str) -> &str {
    let mut rest = text.trim_matches(['"', '\'']);
    for prefix in ["authorization:", "bearer ", "bearer\t", "dpop ", "basic "] {
        if let Some((start, after)) = rest.split_at_checked(prefix.len())
            && start.eq_ignore_ascii_case(prefix)
        {
            rest = after.trim_start();
        }
    }
    rest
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

/// Seconds, which some issuers write as a string.
fn milliseconds(name: &str, seconds: Json) -> Result<u64> {
    let seconds: f64 = serde_json::from_str(seconds.text().trim_matches('"'))
        .map_err(|_| Error::invalid(format!("the token's `{name}` is not a number of seconds")))?;
    // The cast saturates.
    Ok((seconds * 1000.0) as u64)
}
