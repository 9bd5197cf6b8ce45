//! The two ways in which a request is relayed. Either its response is piped through as it comes, or
//! the gateway follows it to its end, and writes the agent a response of its own.

use axum::body::Body;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::stream::{self, StreamExt};
use http::header::CONTENT_LENGTH;
use http::{Method, Response, StatusCode};

use super::Visit;
use super::headers::{self, EVENT_STREAM, SESSION};
use super::link::MESSAGE;
use super::message::{INITIALIZE, INTERNAL_ERROR, Message};
use super::reply::{Audience, Said, events};
use super::sse::{self, Events};
use crate::client::{self, Failed};

impl Visit {
    /// Relays a message that no recipe guards.
    pub(super) async fn relay(self, message: Message) -> Response<Body> {
        // A client on stdio cannot resume a stream, and one among rivals is not let.
        if message.is_request() && (self.is_on_stdio() || self.has_rivals()) {
            let work = |visit: Self, request, audience| async move {
                visit.follow(&request, &audience).await
            };
            return self.respond(message, work).await;
        }
        let body = message.text().to_owned().into();
        self.pipe(Method::POST, body, Some(message)).await
    }

    /// Relays a request as it is, for as long as its client stays.
    pub(super) async fn follow(&self, request: &Message, audience: &Audience) -> Option<Said> {
        Some(
            self.pass_back(request, self.fetch(request, audience).await?)
                .await,
        )
    }

    pub(super) async fn fetch(
        &self,
        request: &Message,
        audience: &Audience,
    ) -> Option<Result<Said, Failed>> {
        // The session's id is in the response's head, so nothing may be written before that.
        let nobody = Audience::nobody();
        let audience = if request.is(INITIALIZE) {
            &nobody
        } else {
            audience
        };
        tokio::select! {
            biased;
            said = self.link().call(&self.seat, request, audience) => Some(said),
            () = self.gone.cancelled() => None,
            () = self.gateway.stopping.cancelled(), if is_endless(Some(request)) => None,
        }
    }

    pub(super) async fn pass_back(&self, request: &Message, said: Result<Said, Failed>) -> Said {
        let said = match said {
            Ok(said) => said,
            Err(failed) => return unreachable(Some(request), &failed),
        };
        if let Some(session) = headers::get(&said.headers, SESSION)
            && Some(session) != self.seat.session()
            && let Err(refusal) = self.claim("session", session).await
        {
            return Said::of(&super::refusal::error(request, &refusal));
        }
        self.inspected(Some(request), said).await
    }

    /// Runs `work` in a task that the client does not cut. The response is whole, unless the
    /// audience is told something first: then it is a stream.
    pub(super) async fn respond<F>(
        self,
        request: Message,
        work: impl FnOnce(Self, Message, Audience) -> F,
    ) -> Response<Body>
    where
        F: Future<Output = Option<Said>> + Send + 'static,
    {
        let (audience, mut heard) = Audience::new(self.gone.clone());
        let id = request.id_key().unwrap_or_default();
        let cancellable = self
            .mcp
            .sessions
            .cancellable(&self.seat, id, self.gone.clone());
        let lost = Message::error(
            request.id(),
            INTERNAL_ERROR,
            "The server gave no MCP response.",
        );
        let mut work = Box::pin(work(self.clone(), request, audience));
        // Begun here, a request reaches a process before any that the agent sent after it.
        let early = (&mut work).now_or_never();
        let work = self.gateway.spawn(async move {
            match early {
                Some(said) => said,
                None => work.await,
            }
        });
        let outcome = async move {
            let _cancellable = cancellable;
            work.await.ok().flatten()
        };
        let Some(first) = heard.recv().await else {
            return outcome
                .await
                .map_or_else(|| events(stream::empty()), Into::into);
        };
        let leaving = self.gone.clone().drop_guard();
        let told = stream::iter([first]).chain(stream::poll_fn(move |cx| heard.poll_recv(cx)));
        let told = told.filter_map(move |message| {
            let visit = self.clone();
            async move { visit.inspect(None, message).await }
        });
        let last = stream::once(outcome).filter_map(move |said| {
            let _ = &leaving;
            std::future::ready(said.map(|it| it.message().unwrap_or_else(|| lost.clone())))
        });
        events(told.chain(last).map(|it| sse::write(&it, None)))
    }

    /// Passes the response on as it comes, with its status, its headers and its events' ids.
    pub(super) async fn pipe(
        self,
        method: Method,
        body: Bytes,
        request: Option<Message>,
    ) -> Response<Body> {
        let sending = self.link().send(&self.seat, method, body);
        let response = tokio::select! {
            biased;
            response = sending => response,
            () = self.gone.cancelled() => Err(Failed::other("the client has gone")),
            () = self.gateway.stopping.cancelled(), if is_endless(request.as_ref()) => {
                Err(Failed::other("the gateway is stopping"))
            }
        };
        let (mut head, body) = match response {
            Ok(response) => response.into_parts(),
            Err(failed) => return unreachable(request.as_ref(), &failed).into(),
        };
        if client::media_type(&head.headers) == EVENT_STREAM {
            head.headers.remove(CONTENT_LENGTH);
            return Response::from_parts(head, self.pipe_events(body, request));
        } else if !head.status.is_success() || !request.as_ref().is_some_and(|it| self.looks_at(it))
        {
            return Response::from_parts(head, body);
        }
        match self
            .gone
            .run_until_cancelled(client::read(body, MESSAGE))
            .await
        {
            Some(Ok(body)) => {
                let said = Said::from_upstream(head, String::from_utf8_lossy(&body).into_owned());
                self.inspected(request.as_ref(), said).await.into()
            }
            Some(Err(failed)) => unreachable(request.as_ref(), &failed).into(),
            None => events(stream::empty()),
        }
    }

    fn pipe_events(self, body: Body, request: Option<Message>) -> Body {
        let stopping = self.gateway.stopping.clone();
        let is_endless = is_endless(request.as_ref());
        let state = (self, Events::new(body, MESSAGE), request);
        let written = stream::try_unfold(state, |(visit, mut events, request)| async move {
            let Some(event) = events.next().await.or(Err("the server's stream was cut"))? else {
                return Ok::<_, &str>(None);
            };
            let written = match Message::parse(&event.data) {
                None => event.written,
                // A guarded call's response is the engine's to give, even on a resumed stream.
                Some(it) if request.is_none() && it.is_response() && it.is_ours() => Bytes::new(),
                Some(message) => match visit.inspect(request.as_ref(), message).await {
                    Some(message) if message.text() == event.data => event.written,
                    Some(message) => sse::write(&message, event.id.as_deref()),
                    None => Bytes::new(),
                },
            };
            Ok(Some((written, (visit, events, request))))
        });
        match is_endless {
            true => Body::from_stream(written.take_until(stopping.cancelled_owned())),
            false => Body::from_stream(written),
        }
    }

    async fn inspected(&self, request: Option<&Message>, said: Said) -> Said {
        let Some(response) = said.message() else {
            return said;
        };
        match self.inspect(request, response).await {
            Some(response) => said.saying(&response),
            None => said,
        }
    }
}

/// Whether a shutdown would wait for ever for the response. A GET is no request.
fn is_endless(request: Option<&Message>) -> bool {
    request.is_none_or(|it| it.is("subscriptions/listen"))
}

pub(super) fn unreachable(request: Option<&Message>, failed: &Failed) -> Said {
    let words = format!("The gateway has no answer from the server: {failed}.");
    let id = request.filter(|it| it.is_request()).and_then(Message::id);
    let error = Message::error(id, INTERNAL_ERROR, &words);
    // Clients show an error's words only if its status is good.
    match id {
        Some(_) => Said::of(&error),
        None => Said::with_status(StatusCode::BAD_GATEWAY, &error),
    }
}
