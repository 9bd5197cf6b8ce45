//! The gateway's HTTP server: who may call, how much is read, and which front gets it.

mod callers;
mod health;
mod listener;
mod plain;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use bytes::Bytes;
use holdback::engine::Cause;
use holdback::engine::guard::{AGAIN, Refusal, Route};
use http::header::{self, HeaderValue};
use http::request::Parts;
use http::{HeaderMap, Request, Response, StatusCode};
use hyper::body::Body as _;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use listener::accept;
pub use plain::{has_method_override, is_method_override};

use crate::front::{Front, Incoming};
use crate::gateway::Gateway;
use crate::json::Json;
use crate::{client, metrics};

/// Serves until the gateway stops, and its connections have had their answers.
pub async fn serve(gateway: Gateway, listener: TcpListener) {
    let (limits, stopping) = (*gateway.config.limits, gateway.stopping.clone());
    let service = hyper::service::service_fn(move |request: Request<hyper::body::Incoming>| {
        let gateway = gateway.clone();
        async move { Ok::<_, Infallible>(route(gateway, request.map(Body::new)).await) }
    });
    accept(listener, service, limits, stopping).await;
}

async fn route(gateway: Gateway, request: Request<Body>) -> Response<Body> {
    let path = request.uri().path();
    let name = path.split('/').nth(1).unwrap_or_default();
    if path == "/healthz" {
        return health::health(&gateway).await;
    }
    let caller = match callers::identify(&gateway.config, request.headers()) {
        Ok(caller) => caller,
        Err((status, why)) => return error(status, why),
    };
    if path == "/metrics" {
        return health::metrics(&gateway).await;
    }
    let front = gateway.fronts.get(name);
    let Some(front) = front.filter(|_| callers::may_use(&gateway.config, caller, name)) else {
        return error(StatusCode::NOT_FOUND, "The gateway has no such upstream.");
    };
    let began = Instant::now();
    let response = hand_over(&gateway, front, caller, request).await;
    let status = response.status().as_u16();
    metrics::get().request(&front.upstream().name, status, began.elapsed());
    response
}

async fn hand_over(
    gateway: &Gateway,
    front: &Arc<dyn Front>,
    caller: &str,
    request: Request<Body>,
) -> Response<Body> {
    let (head, body) = request.into_parts();
    if plain::has_dot_segment(head.uri.path()) {
        return error(StatusCode::BAD_REQUEST, "The path has a . or .. segment.");
    }
    let body = match read_body(gateway, &head.headers, body).await {
        Ok(body) => body,
        Err((status, why)) => return error(status, &why),
    };
    let request = incoming(gateway, &front.upstream().name, caller, head, body);
    // hyper drops this future when the client leaves.
    let leaving = request.gone.clone().drop_guard();
    let served = gateway.spawn(Arc::clone(front).serve(gateway.clone(), request));
    let response = served.await;
    leaving.disarm();
    response.unwrap_or_else(|_| {
        let why = "The gateway failed. An order may exist: it is safe to make the same call again.";
        error(StatusCode::INTERNAL_SERVER_ERROR, why)
    })
}

async fn read_body(
    gateway: &Gateway,
    headers: &HeaderMap,
    body: Body,
) -> Result<Bytes, (StatusCode, String)> {
    let limits = &gateway.config.limits;
    let limit = limits.body.bytes;
    let too_large = || {
        let why = format!("The body is over the gateway's limit of {limit} bytes.");
        (StatusCode::PAYLOAD_TOO_LARGE, why)
    };
    // hyper undoes only the chunking, and would leave any other coding on the body.
    let mut codings = headers.get_all(header::TRANSFER_ENCODING).iter();
    if codings.any(|it| !it.as_bytes().eq_ignore_ascii_case(b"chunked")) {
        let why = "The only transfer coding that the gateway takes is chunked.";
        return Err((StatusCode::NOT_IMPLEMENTED, why.to_owned()));
    }
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let read = client::within(limits.read_timeout.to_std(), client::read(body, limit));
    read.await.map_err(|failed| match failed.cause {
        Cause::TooLarge => too_large(),
        Cause::TimedOut => (
            StatusCode::REQUEST_TIMEOUT,
            "The body came too slowly.".into(),
        ),
        _ => (StatusCode::BAD_REQUEST, "The body was cut.".into()),
    })
}

fn incoming(gateway: &Gateway, name: &str, caller: &str, head: Parts, body: Bytes) -> Incoming {
    let mut headers = head.headers;
    let host = headers.get(header::HOST).and_then(|it| it.to_str().ok());
    let base_url = match &gateway.config.public_url {
        Some(url) => format!("{}/{name}", url.as_str().trim_end_matches('/')),
        None => format!("http://{}/{name}", host.unwrap_or("localhost")),
    };
    client::strip_hop_by_hop(&mut headers);
    for private in [
        "accept-encoding",
        "authorization",
        "content-length",
        "cookie",
        "expect",
        "host",
        "origin",
        "x-api-key",
    ] {
        headers.remove(private);
    }
    Incoming {
        route: Route {
            caller: caller.to_owned(),
            upstream: name.to_owned(),
        },
        method: head.method,
        path: head.uri.path()[1 + name.len()..].to_owned(),
        query: head.uri.query().map(String::from),
        headers,
        body,
        base_url,
        gone: CancellationToken::new(),
    }
}

/// A response with a JSON body.
pub fn json(status: StatusCode, body: &Json) -> Response<Body> {
    let mut response = Response::new(Body::from(body.to_string()));
    *response.status_mut() = status;
    let media_type = HeaderValue::from_static("application/json");
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, media_type);
    response
}

/// For a request that reaches no front, or whose protocol has no form for this error.
pub fn error(status: StatusCode, message: &str) -> Response<Body> {
    let error = Json::object([("type", "holdback".into()), ("message", message.into())]);
    let mut response = json(status, &Json::object([("error", error)]));
    if status == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static("Bearer");
        (response.headers_mut()).insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}

/// A refusal's words, for a client that asks for a second order by a header and not an argument.
pub fn words_for_http(refusal: &Refusal) -> String {
    let advice = |place: &str| format!("with {place} set to");
    (refusal.to_string()).replacen(&advice(AGAIN), &advice("the header Holdback-Again"), 1)
}
