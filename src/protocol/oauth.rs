//! OAuth: revoking a token (RFC 7009), and asking whether it still works (RFC 7662, or a call).
//!
//! No request here holds the token. The host adds it, as `credential` says.

use super::http::{self, Credential};
use crate::json::Json;
use crate::wit::types::HttpRequest;

/// What a revocation endpoint said. Neither proves anything: it takes unknown tokens too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Revocation {
    Taken,
    /// The issuer cannot revoke this kind of token, so only its expiry will end it.
    Unsupported,
}

/// What a surface made of the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Granted,
    Refused,
}

/// The request that revokes a token, and the one that introspects it.
pub(crate) fn token_request(endpoint: &str) -> HttpRequest {
    let headers = [
        ("Accept", "application/json"),
        ("Content-Type", "application/x-www-form-urlencoded"),
    ];
    HttpRequest {
        method: "POST".to_owned(),
        body: Some("token_type_hint=access_token".to_owned()),
        ..http::request(endpoint.to_owned(), &headers, None, Credential::Client)
    }
}

pub(crate) fn probe_request(url: &str) -> HttpRequest {
    let headers = [("Cache-Control", "no-cache")];
    http::request(url.to_owned(), &headers, None, Credential::Work)
}

pub(crate) fn read_revocation(status: u16, body: Option<Json>) -> Option<Revocation> {
    match status {
        200..300 => Some(Revocation::Taken),
        _ => (body?.get("error")?.str()? == "unsupported_token_type")
            .then_some(Revocation::Unsupported),
    }
}

/// A 401 here refuses our client, and says nothing of the token.
pub(crate) fn read_introspection(status: u16, body: Option<Json>) -> Option<Access> {
    match (status, body?.get("active")?.read()?) {
        (200, true) => Some(Access::Granted),
        (200, false) => Some(Access::Refused),
        _ => None,
    }
}

/// A 403 lets the token in and refuses the one call, so other calls may still pass.
pub(crate) fn read_probe(status: u16) -> Option<Access> {
    match status {
        200..300 => Some(Access::Granted),
        401 => Some(Access::Refused),
        _ => None,
    }
}
