//! What an HTTP client is given: the upstream's answer, or a refusal.

use axum::body::Body;
use holdback::engine::guard::{Reason, Refusal, Reply};
use http::header::RETRY_AFTER;
use http::{HeaderMap, Response, StatusCode};

use super::read::set_header;
use crate::client::header_texts;
use crate::json::Json;
use crate::server;

/// The headers that are stored with an answer. A replay has only these.
const KEPT: [&str; 5] = [
    "content-encoding",
    "content-type",
    "location",
    "retry-after",
    "www-authenticate",
];

pub fn kept_headers(headers: &HeaderMap) -> Vec<(String, String)> {
    let mut texts = header_texts(headers);
    texts.retain(|(name, _)| KEPT.contains(&name.as_str()));
    texts
}

/// `fresh` is what the upstream gave this very request, if it was relayed.
pub fn to_response(reply: Reply, fresh: Option<Response<Body>>) -> Response<Body> {
    let (mut response, delegation, is_replay, note) = match reply {
        Reply::Answer {
            delegation,
            response,
            is_replay,
            note,
            ..
        } => {
            let fresh = fresh.filter(|_| !is_replay);
            let response = fresh.unwrap_or_else(|| stored(response));
            (response, delegation, is_replay, note)
        }
        Reply::Order { delegation, order } => {
            let response = server::json(StatusCode::OK, &Json::or_text(&order));
            (response, delegation, true, None)
        }
        Reply::Refused(refusal) => return refused(&refusal),
        _ => {
            let what = "The gateway has no answer to give.";
            return refused(&Refusal::new(Reason::Unknown, what));
        }
    };
    let ours = [
        ("holdback-delegation", Some(delegation)),
        ("holdback-replayed", is_replay.then(|| "true".to_owned())),
        ("holdback-note", note.map(|it| it.to_string())),
    ];
    for (name, value) in ours {
        let printable = value.map(|it| it.replace(|c: char| !matches!(c, ' '..='~'), "?"));
        if let Some(text) = printable {
            set_header(response.headers_mut(), name, &text).ok();
        }
    }
    response
}

fn stored(stored: holdback::engine::Response) -> Response<Body> {
    let mut response = Response::new(Body::from(stored.body));
    *response.status_mut() = status(stored.status);
    for (name, value) in &stored.headers {
        drop(set_header(response.headers_mut(), name, value));
    }
    response
}

/// In the shape that most APIs give errors, so that a client's exception has the words.
pub fn refused(refusal: &Refusal) -> Response<Body> {
    let detail = serde_json::to_string(refusal).unwrap_or_default();
    let error = Json::object([
        ("type", "holdback".into()),
        ("code", refusal.reason.to_string().into()),
        ("message", server::words_for_http(refusal).into()),
        ("holdback", Json::or_text(&detail)),
    ]);
    let mut response = server::json(status(refusal.status()), &Json::object([("error", error)]));
    if let Some(wait) = refusal.retry_after {
        (response.headers_mut()).insert(RETRY_AFTER, wait.div_ceil(1000).into());
    }
    response
}

fn status(number: u16) -> StatusCode {
    StatusCode::from_u16(number).unwrap_or(StatusCode::BAD_GATEWAY)
}
