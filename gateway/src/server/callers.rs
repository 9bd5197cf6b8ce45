//! Who is calling. Without tokens there is one caller: a program on this machine.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::{HeaderMap, StatusCode};
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;
use url::Url;

use crate::config::Config;
use crate::urls;

/// The caller's name, which is empty if there are no tokens; or a status, and why.
pub fn identify<'c>(
    config: &'c Config,
    headers: &HeaderMap,
) -> Result<&'c str, (StatusCode, &'static str)> {
    // MCP demands this of every server, with or without tokens.
    if headers
        .get(ORIGIN)
        .is_some_and(|it| !is_ours(config, it.to_str().unwrap_or_default()))
    {
        let why = "The gateway serves no web page from another origin.";
        return Err((StatusCode::FORBIDDEN, why));
    }
    if config.callers.is_empty() {
        let why = "The gateway has no callers' tokens, so it serves only programs on its machine.";
        return (is_local(config, headers).then_some("")).ok_or((StatusCode::FORBIDDEN, why));
    }
    // Digests are compared, so that the time shows nothing of a token's length either.
    let shown = digest(&SHA256, &token(headers).unwrap_or_default());
    let is_shown = |token: &str| {
        digest(&SHA256, token.as_bytes())
            .as_ref()
            .ct_eq(shown.as_ref())
    };
    let mut callers = config.callers.iter();
    let caller = callers.find(|(_, it)| is_shown(it.token.expose()).into());
    let why = "The gateway needs a caller's token, as `Authorization: Bearer TOKEN`.";
    (caller.map(|(name, _)| name.as_str())).ok_or((StatusCode::UNAUTHORIZED, why))
}

pub fn may_use(config: &Config, caller: &str, upstream: &str) -> bool {
    let listed = config
        .callers
        .get(caller)
        .and_then(|it| it.upstreams.as_ref());
    listed.is_none_or(|names| names.iter().any(|name| name == upstream))
}

/// Where a client puts what it takes for the API's key.
fn token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let Some(authorization) = headers.get(AUTHORIZATION) else {
        return Some(headers.get("x-api-key")?.as_bytes().to_vec());
    };
    let (scheme, value) = authorization.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let pair = String::from_utf8(BASE64.decode(value.trim()).ok()?).ok()?;
            let (user, password) = pair.split_once(':')?;
            Some(if password.is_empty() { user } else { password }.into())
        }
        _ => None,
    }
}

/// A web page can make a browser call loopback: from its own origin, or under a name of its own
/// that it has pointed here.
fn is_local(config: &Config, headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).and_then(|it| it.to_str().ok());
    let is_cross_site = (headers.get("sec-fetch-site")).is_some_and(|it| it == "cross-site");
    host.is_some_and(|host| is_ours(config, &format!("http://{host}")))
        && (headers.contains_key(ORIGIN) || !is_cross_site)
}

fn is_ours(config: &Config, url: &str) -> bool {
    let is_public =
        |url: &Url| (config.public_url.as_ref()).is_some_and(|it| it.host() == url.host());
    Url::parse(url).is_ok_and(|url| urls::is_loopback(&url) || is_public(&url))
}
