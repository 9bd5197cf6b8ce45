//! One request of an agent's, from its arrival to its answer.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use holdback::engine::guard::a2a::{Interface, Said};
use holdback::limits;
use http::header::{AUTHORIZATION, CONTENT_LENGTH};
use http::response::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};

use super::fault::Fault;
use super::link::{self, Link};
use super::message::Message;
use super::request::{Asked, Operation, Voice};
use super::stream;
use crate::client::{self, Failed};
use crate::front::Incoming;
use crate::gateway::Gateway;
use crate::json::Json;
use crate::mcp::sse::Events;

pub const AGAIN: &str = "holdback-again";
/// The longest that the gateway reads an answer for a client that has left.
pub const LINGER: Duration = Duration::from_secs(3600);

pub type Outcome = Result<Response<Body>, Fault>;

pub struct Exchange {
    pub gateway: Gateway,
    pub link: Arc<Link>,
    pub request: Incoming,
    pub voice: Voice,
}

/// An upstream's response, as far as it has been read.
pub struct Heard {
    pub head: Parts,
    /// The whole body, or a stream up to the end of its first event.
    pub raw: Bytes,
    /// The body, or that event's data.
    pub text: String,
    pub rest: Option<Events>,
}

pub fn copy_extensions(from: &HeaderMap, to: &mut HeaderMap) {
    for name in ["a2a-extensions", "x-a2a-extensions"] {
        for value in from.get_all(name) {
            to.append(name, value.clone());
        }
    }
}

impl Heard {
    pub async fn of(response: Response<Body>) -> Result<Self, Failed> {
        let (head, body) = response.into_parts();
        let (raw, text, rest) = if client::media_type(&head.headers) == "text/event-stream" {
            let mut events = Events::new(body, limits::MESSAGE);
            let (raw, text) = stream::first(&mut events).await?;
            (raw, text, Some(events))
        } else {
            let raw = client::read(body, limits::MESSAGE).await?;
            (raw.clone(), String::from_utf8_lossy(&raw).into(), None)
        };
        Ok(Self {
            head,
            raw,
            text,
            rest,
        })
    }

    pub fn said(&self) -> Option<Said> {
        Said::read(&self.text).filter(|_| self.head.status.is_success())
    }

    pub fn unchanged(self) -> Response<Body> {
        Response::from_parts(self.head, self.raw.into())
    }

    pub fn with_body(mut self, body: String) -> Response<Body> {
        for stale in [CONTENT_LENGTH.as_str(), "etag", "digest", "content-digest"] {
            self.head.headers.remove(stale);
        }
        Response::from_parts(self.head, body.into())
    }
}

impl Exchange {
    pub fn new(gateway: Gateway, link: Arc<Link>, request: Incoming, voice: Voice) -> Arc<Self> {
        Arc::new(Self {
            gateway,
            link,
            request,
            voice,
        })
    }

    pub async fn serve(self: Arc<Self>) -> Response<Body> {
        let outcome = match self.read() {
            Ok((asked, Some(message))) => self.send(&asked, &message).await,
            Ok((asked, None)) => self.manage(&asked).await,
            // Among several callers, what cannot be read could be about anyone's task.
            Err(fault) if self.observes() && !self.has_callers() => self.let_by(&fault).await,
            Err(fault) => Err(self.refuse(fault)),
        };
        outcome.unwrap_or_else(|fault| fault.response(&self.voice))
    }

    fn read(&self) -> Result<(Asked, Option<Message>), Fault> {
        let Incoming {
            method,
            path,
            query,
            body,
            ..
        } = &self.request;
        self.request.check_plain()?;
        let (form, tenant) = (self.voice.form, self.interface()?.tenant.as_deref());
        let target = (method, path.as_str(), query.as_deref().unwrap_or_default());
        let asked = Asked::read(form, target, body, tenant)?;
        let is_send = matches!(asked.operation, Operation::Send | Operation::Stream);
        let message = is_send.then(|| Message::read(form, asked.params()));
        Ok((asked, message.transpose()?))
    }

    pub fn observes(&self) -> bool {
        self.link.upstream.config.observes()
    }

    pub fn has_callers(&self) -> bool {
        !self.gateway.config.callers.is_empty()
    }

    /// Counts a refusal of the front's own. The engine's are counted where it gives them.
    pub fn refuse(&self, fault: Fault) -> Fault {
        self.gateway.refuse(&self.request.route, fault.refusal());
        fault
    }

    pub fn interface(&self) -> Result<&Interface, Fault> {
        (self.link.offer.interface(self.voice.form)).ok_or(Fault::Version)
    }

    /// The engine has an interface of its own, which may not be of the form that this agent speaks.
    pub fn respell(&self, response: &str) -> String {
        (self.voice.form).for_engine(self.link.offer.best.form, response)
    }

    /// Sends the agent's request on as it came.
    pub async fn relay(&self) -> Result<Heard, Failed> {
        let Incoming { headers, body, .. } = &self.request;
        self.relay_as(headers.clone(), body.clone()).await
    }

    /// As [`Self::relay`], for a request that reads or cancels.
    pub async fn relay_control(&self) -> Result<Heard, Fault> {
        let mut headers = self.request.headers.clone();
        headers.extend(self.control_token());
        let heard = self.relay_as(headers, self.request.body.clone()).await;
        heard.map_err(|failed| Fault::unreachable(&failed))
    }

    fn control_token(&self) -> Option<(HeaderName, HeaderValue)> {
        let token = self.link.upstream.config.control_token.as_ref()?;
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose())).ok()?;
        value.set_sensitive(true);
        Some((AUTHORIZATION, value))
    }

    pub async fn relay_as(&self, mut headers: HeaderMap, body: Bytes) -> Result<Heard, Failed> {
        let form = self.voice.form;
        let to = self.link.offer.nearest(form);
        let path = if form.is_rest {
            &*self.request.path
        } else {
            ""
        };
        let url = link::join(&to.url, path, self.request.query.as_deref());
        let request = Request::builder().method(&self.request.method).uri(url);
        let mut request = request.body(body)?;
        headers.remove(AGAIN);
        *request.headers_mut() = headers;
        tokio::select! {
            heard = async { Heard::of(self.link.upstream.send(request).await?).await } => heard,
            () = self.abandoned() => Err(Failed::other("no answer came in time")),
        }
    }

    /// Makes a request of the gateway's own about a task, in the agent's form and with its id.
    pub async fn about(&self, operation: Operation, params: Json) -> Result<Heard, Failed> {
        let to = self.link.offer.nearest(self.voice.form);
        let mut request = link::own_request(to, operation, &self.voice.id, params)?;
        request.headers_mut().extend(self.control_token());
        copy_extensions(&self.request.headers, request.headers_mut());
        let exchange = async { Heard::of(self.link.upstream.send(request).await?).await };
        client::within(link::READ_WITHIN, exchange).await
    }

    /// The whole of a task, and what it says, if it can be read.
    pub async fn look(&self, task: &str) -> Option<(Heard, Said)> {
        let params = Json::object([("id", task.into())]);
        let heard = self.about(Operation::Get, params).await.ok()?;
        let said = heard.said().filter(|it| it.task.as_deref() == Some(task))?;
        Some((heard, said))
    }

    async fn abandoned(&self) {
        self.request.gone.cancelled().await;
        tokio::time::sleep(LINGER).await;
    }
}
