//! What an agent gets: a whole response, or a stream of messages that ends with one.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use holdback::engine;
use holdback::engine::guard::mcp::rejects_session;
use http::header::{
    ALLOW, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE,
};
use http::response::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::headers::{EVENT_STREAM, JSON};
use super::message::Message;
use super::object::Object;
use crate::client::{self, Failed};
use crate::upstream::forbid_buffering;

/// A client that reads nothing for this long is told no more, so that it holds up no order.
const STALLED: Duration = Duration::from_secs(10);

/// A whole HTTP response. Its body is a JSON-RPC response, unless something went wrong below that.
#[derive(Clone)]
pub struct Said {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl Said {
    pub fn of(message: &Message) -> Self {
        Self::with_status(StatusCode::OK, message)
    }

    pub fn with_status(status: StatusCode, message: &Message) -> Self {
        Self {
            status,
            headers: HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(JSON))]),
            body: message.text().to_owned(),
        }
    }

    /// `body` may be the one response that was taken from a stream.
    pub fn from_upstream(head: Parts, body: String) -> Self {
        let (status, mut headers) = (head.status, head.headers);
        headers.remove(CONTENT_LENGTH);
        if client::media_type(&headers) == EVENT_STREAM {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        }
        Self {
            status,
            headers,
            body,
        }
    }

    pub fn message(&self) -> Option<Message> {
        Message::parse(self.body.trim_start_matches('\u{feff}')).filter(Message::is_response)
    }

    pub fn saying(self, message: &Message) -> Self {
        let body = message.text().to_owned();
        Self { body, ..self }
    }

    /// The same, under the id of the agent's request.
    pub fn answering(self, request: &Message) -> Self {
        match self.message() {
            Some(response) => self.saying(&response.with(&["id"], &request.id())),
            None => self,
        }
    }

    /// An error's own words are left out, since they may quote an argument.
    pub fn result(&self) -> Result<Object, Failed> {
        let message = self.message();
        let code = message.as_ref().and_then(Message::error_code);
        let result = message.and_then(|it| it.get(&["result"]));
        match (result, code, self.status.as_u16()) {
            (Some(result), None, 200..300) => Ok(result),
            (_, Some(code), status) => Err(Failed::other(format!(
                "it answered with the error {code}, and HTTP {status}"
            ))),
            (.., status) => Err(Failed::other(format!(
                "it answered with HTTP {status}, and no MCP result"
            ))),
        }
    }

    pub fn rejects_session(&self) -> bool {
        rejects_session(self.status.as_u16(), &self.body)
    }
}

impl From<Said> for Response<Body> {
    fn from(said: Said) -> Self {
        let mut response = Response::new(said.body.into());
        *response.status_mut() = said.status;
        *response.headers_mut() = said.headers;
        response
    }
}

/// The engine stores it, so the session's id is left out.
impl From<Said> for engine::Response {
    fn from(said: Said) -> Self {
        let kept = [CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE];
        let mut headers = client::header_texts(&said.headers);
        headers.retain(|(name, _)| kept.iter().any(|it| it.as_str() == name));
        Self {
            status: said.status.as_u16(),
            headers,
            body: said.body,
            open: false,
            truncated: false,
        }
    }
}

impl From<engine::Response> for Said {
    fn from(response: engine::Response) -> Self {
        let header = |(name, value): (String, String)| {
            Some((HeaderName::try_from(name).ok()?, value.try_into().ok()?))
        };
        Self {
            status: StatusCode::from_u16(response.status).unwrap_or(StatusCode::BAD_GATEWAY),
            headers: response.headers.into_iter().filter_map(header).collect(),
            body: response.body,
        }
    }
}

/// The client that hears a request's progress and questions, for as long as it stays.
pub struct Audience {
    messages: mpsc::Sender<Message>,
    pub gone: CancellationToken,
}

impl Audience {
    pub fn new(gone: CancellationToken) -> (Self, mpsc::Receiver<Message>) {
        let (messages, heard) = mpsc::channel(64);
        (Self { messages, gone }, heard)
    }

    pub fn nobody() -> Self {
        Self::new(CancellationToken::new()).0
    }

    /// Says whether anyone was there.
    pub async fn tell(&self, message: Message) -> bool {
        let telling = self.messages.send_timeout(message, STALLED);
        let is_told = matches!(self.gone.run_until_cancelled(telling).await, Some(Ok(())));
        if !is_told {
            self.gone.cancel();
        }
        is_told
    }
}

pub fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub fn allowing_only(methods: &'static str) -> Response<Body> {
    let mut response = empty(StatusCode::METHOD_NOT_ALLOWED);
    (response.headers_mut()).insert(ALLOW, HeaderValue::from_static(methods));
    response
}

pub fn events(written: impl Stream<Item = Bytes> + Send + 'static) -> Response<Body> {
    let mut response = Response::new(Body::from_stream(written.map(Ok::<_, Infallible>)));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    forbid_buffering(headers);
    response
}
