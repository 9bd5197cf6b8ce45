//! The way to the server, over HTTP or to a process, and one request's exchange on it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use holdback::engine::Cause;
pub use holdback::limits::MESSAGE;
use http::{HeaderMap, Method, Request, Response, StatusCode};

use super::headers::{self, EVENT_STREAM, LAST_EVENT, SESSION, VERSION};
use super::message::{CALL, HEADER_MISMATCH, METHOD_NOT_FOUND, Message};
use super::object::{Object, Raw};
use super::pool::Pool;
use super::reply::{Audience, Said};
use super::sse::Events;
use crate::client::{self, Failed};
use crate::lock;
use crate::upstream::Upstream;

/// Unless the server says when.
pub const RESUME_AFTER: Duration = Duration::from_secs(1);
pub const SOONEST_RESUME: Duration = Duration::from_millis(10);
/// How often in a row a stream is resumed that brings nothing new.
const FRUITLESS_RESUMES: u8 = 3;
const MOST_TOOLS: usize = 10_000;

/// From whom a request is, and the headers that it goes with, which name its session.
#[derive(Clone)]
pub struct Seat {
    /// Absent for the gateway's own.
    pub caller: Option<String>,
    pub headers: HeaderMap,
}

impl Seat {
    pub fn new(caller: Option<String>, revision: Option<&str>, session: Option<&str>) -> Self {
        let mut headers = headers::basic();
        headers::set(&mut headers, VERSION, revision);
        headers::set(&mut headers, SESSION, session);
        Self { caller, headers }
    }

    /// The same caller and session, less the headers of any one request.
    pub fn bare(&self) -> Self {
        Self::new(self.caller.clone(), self.revision(), self.session())
    }

    pub fn session(&self) -> Option<&str> {
        headers::get(&self.headers, SESSION)
    }

    pub fn revision(&self) -> Option<&str> {
        headers::get(&self.headers, VERSION)
    }

    pub fn is_stateless(&self) -> bool {
        self.revision().is_some_and(headers::is_stateless)
    }
}

pub struct Link {
    pub upstream: Arc<Upstream>,
    /// Present if the upstream is a command.
    pub pool: Option<Pool>,
    /// Each tool's input schema, which says what must be repeated in headers.
    schemas: Mutex<HashMap<String, Raw>>,
}

impl Link {
    pub fn new(upstream: Arc<Upstream>) -> Self {
        let is_command = upstream.config.url().is_none();
        Self {
            pool: is_command.then(|| Pool::new(upstream.clone())),
            upstream,
            schemas: Mutex::default(),
        }
    }

    /// Sends one HTTP request as it is.
    pub async fn send(
        &self,
        seat: &Seat,
        method: Method,
        body: Bytes,
    ) -> Result<Response<Body>, Failed> {
        if let Some(pool) = &self.pool {
            return pool.send(seat, method, body).await;
        }
        let request = Request::builder()
            .method(method)
            .uri(&self.upstream.endpoint);
        let mut request = request.body(body)?;
        request.headers_mut().clone_from(&seat.headers);
        self.upstream.send(request).await
    }

    pub async fn post(&self, seat: &Seat, message: &Message) -> Result<Response<Body>, Failed> {
        let body = message.text().to_owned().into();
        self.send(seat, Method::POST, body).await
    }

    /// Sends a request once, and reads on to its response. What comes before that goes to `audience`.
    pub async fn call(
        &self,
        seat: &Seat,
        request: &Message,
        audience: &Audience,
    ) -> Result<Said, Failed> {
        let (head, body) = self.post(seat, request).await?.into_parts();
        let body = if client::media_type(&head.headers) == EVENT_STREAM && head.status.is_success()
        {
            let response = self.follow(seat, request, body, audience).await?;
            response.text().to_owned()
        } else {
            String::from_utf8_lossy(&client::read(body, MESSAGE).await?).into_owned()
        };
        let said = Said::from_upstream(head, body);
        // A tool's schema may have changed, so the next call lists the tools first.
        if said.status == StatusCode::BAD_REQUEST
            && said.message().and_then(|it| it.error_code()) == Some(HEADER_MISMATCH)
        {
            lock(&self.schemas).clear();
        }
        Ok(said)
    }

    /// The request has been accepted, so no failure here says that it did not start.
    async fn follow(
        &self,
        seat: &Seat,
        request: &Message,
        mut body: Body,
        audience: &Audience,
    ) -> Result<Message, Failed> {
        let id = request.id_key();
        let (mut last, mut wait, mut fruitless) = (None, RESUME_AFTER, 0);
        loop {
            let mut events = Events::new(body, MESSAGE);
            loop {
                let event = match events.next().await {
                    Ok(Some(event)) => event,
                    Err(cause @ Cause::TooLarge) => {
                        return Err(Failed::new(cause, "an event is over the limit"));
                    }
                    Ok(None) | Err(_) => break,
                };
                if event.id.is_some() && event.id != last {
                    (last, fruitless) = (event.id, 0);
                }
                // A server that is still working says when to come back, and need say nothing new.
                if let Some(retry) = event.retry {
                    (wait, fruitless) = (retry.max(SOONEST_RESUME), 0);
                }
                match Message::parse(&event.data) {
                    Some(response) if response.answers(id.as_deref()) => return Ok(response),
                    Some(other) if !other.is_response() => {
                        self.pass_on(seat, other, audience).await
                    }
                    _ => {}
                }
            }
            // Before 2026-07-28 a server may close a stream at any time, and expect to be asked again.
            let cut = || Failed::other("the stream ended before its response");
            if last.is_none() || seat.is_stateless() || fruitless == FRUITLESS_RESUMES {
                return Err(cut());
            }
            fruitless += 1;
            tokio::time::sleep(wait).await;
            let mut seat = seat.bare();
            headers::set(&mut seat.headers, LAST_EVENT, last.as_deref());
            body = match self.send(&seat, Method::GET, Bytes::new()).await {
                Ok(response) if response.status().is_success() => response.into_body(),
                _ => Body::empty(),
            };
        }
    }

    /// A request that nobody hears is answered here, or the server would wait for ever.
    async fn pass_on(&self, seat: &Seat, message: Message, audience: &Audience) {
        let answer = message.is_request().then(|| match message.is("ping") {
            true => Message::result(message.id(), &Object::default()),
            false => Message::error(message.id(), METHOD_NOT_FOUND, "No client is there to ask."),
        });
        if let (false, Some(answer)) = (audience.tell(message).await, answer) {
            drop(self.post(&seat.bare(), &answer).await);
        }
    }

    /// The seat for a request that the gateway has written or changed, or that came with no headers.
    pub fn mirrored(&self, seat: &Seat, request: &Message) -> Seat {
        let schemas = lock(&self.schemas);
        let tool = headers::name_of(request).filter(|_| request.is(CALL));
        let schema = tool.and_then(|it| Some(schemas.get(&it)?.get()));
        let mut seat = seat.clone();
        headers::mirror(&mut seat.headers, request, schema);
        seat
    }

    pub fn learn(&self, tools: &[Object]) {
        let mut schemas = lock(&self.schemas);
        let room = tools.iter().take(MOST_TOOLS);
        if schemas.len() > MOST_TOOLS {
            schemas.clear();
        }
        schemas.extend(room.filter_map(|it| it.read(&["name"]).zip(it.read(&["inputSchema"]))));
    }

    /// Whether a call of this tool may need headers that are not known yet.
    pub fn lacks_schema(&self, seat: &Seat, tool: &str) -> bool {
        self.pool.is_none() && seat.is_stateless() && !lock(&self.schemas).contains_key(tool)
    }
}
