//! An agent on standard input and output. Each of its lines becomes a request to the front.

use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::stream::{self, Stream, StreamExt};
use holdback::engine::guard::Route;
use http::{Method, Response};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::headers::{self, EVENT_STREAM, LAST_EVENT, SESSION};
use super::link::{MESSAGE, RESUME_AFTER, SOONEST_RESUME, Seat};
use super::message::{INITIALIZE, INITIALIZED, INTERNAL_ERROR, INVALID_REQUEST, Message, REVISION};
use super::reply::Said;
use super::sse::Events;
use crate::front::{Front, Incoming};
use crate::gateway::Gateway;
use crate::{client, lock};

/// For the last answers to be written, and for the server to hear that the session is over.
const FAREWELL: Duration = Duration::from_secs(1);

struct Agent {
    gateway: Gateway,
    front: Arc<dyn Front>,
    out: mpsc::Sender<Message>,
    seat: Mutex<Seat>,
    /// The agent's `initialize`. It is locked while a session is begun again.
    greeting: tokio::sync::Mutex<Option<Message>>,
    /// Cancelled when the agent has gone.
    left: CancellationToken,
}

/// Serves until the agent or the server's process has gone, or `interrupted`, and then stops the
/// gateway. It is an error if the server went first.
pub async fn serve(
    gateway: Gateway,
    front: Arc<dyn Front>,
    interrupted: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let (out, mut outgoing) = mpsc::channel(64);
    let agent = Arc::new(Agent {
        gateway,
        front,
        out,
        seat: Mutex::new(Seat::new(None, None, None)),
        greeting: tokio::sync::Mutex::default(),
        left: CancellationToken::new(),
    });
    let mut unprompted = stream::pending().boxed();
    if !agent.is_remote() {
        let response = agent.visit(agent.seat(), Method::GET, Bytes::new()).await;
        if client::media_type(response.headers()) != EVENT_STREAM {
            let words = whole(response)
                .await
                .message()
                .and_then(|it| it.get(&["error", "message"]));
            agent.gateway.stop().await;
            anyhow::bail!(words.unwrap_or_else(|| "cannot start the server".to_owned()));
        }
        unprompted = messages(response.into_body()).boxed();
    }

    let (exited, stopped) = (CancellationToken::new(), CancellationToken::new());
    let writing = async {
        let _left = agent.left.clone().drop_guard();
        let mut stdout = tokio::io::stdout();
        loop {
            // In this order, a log line is written before the response that followed it.
            let message = tokio::select! {
                biased;
                message = unprompted.next(), if !exited.is_cancelled() => message,
                message = outgoing.recv() => message,
                () = stopped.cancelled() => return io::Result::Ok(()),
            };
            match message {
                Some(message) => stdout.write_all((message.line() + "\n").as_bytes()).await?,
                None => exited.cancel(),
            }
            stdout.flush().await?;
        }
    };
    let serving = async {
        let has_exited = tokio::select! {
            _ = agent.read(BufReader::new(tokio::io::stdin())) => false,
            () = agent.left.cancelled() => false,
            () = interrupted => false,
            () = exited.cancelled() => true,
        };
        if !has_exited {
            agent.left.cancel();
        }
        tracing::info!("stopping");
        agent.gateway.stop().await;
        if agent.is_remote() && agent.seat().session().is_some() {
            let end = agent.visit(agent.seat(), Method::DELETE, Bytes::new());
            drop(tokio::time::timeout(FAREWELL, end).await);
        }
        stopped.cancel();
        has_exited
    };
    let last_words = async {
        stopped.cancelled().await;
        tokio::time::sleep(FAREWELL).await;
    };
    let writing = async {
        tokio::select! {
            _ = writing => {}
            () = last_words => {}
        }
    };
    let (has_exited, ()) = tokio::join!(serving, writing);
    anyhow::ensure!(!has_exited, "the server has exited");
    Ok(())
}

impl Agent {
    async fn read(self: &Arc<Self>, mut input: impl AsyncBufRead + Unpin) -> io::Result<()> {
        let limit = self.gateway.config.limits.body.bytes;
        let mut is_too_long = false;
        loop {
            let mut line = Vec::new();
            if (&mut input)
                .take(limit as u64 + 1)
                .read_until(b'\n', &mut line)
                .await?
                == 0
            {
                return Ok(());
            }
            let goes_on = line.len() > limit && !line.ends_with(b"\n");
            if !is_too_long && goes_on {
                let words = format!("The message is over the gateway's limit of {limit} bytes.");
                self.write(Message::error(None, INVALID_REQUEST, &words))
                    .await;
            } else if !is_too_long && !line.trim_ascii().is_empty() {
                self.take(Bytes::copy_from_slice(line.trim_ascii())).await;
            }
            is_too_long = goes_on;
        }
    }

    /// Lines leave in their order, and only a request's response is not waited for.
    async fn take(self: &Arc<Self>, line: Bytes) {
        let message = Message::read(&line).ok();
        let is = |method| message.as_ref().is_some_and(|it| it.is(method));
        let (opens, has_opened) = (is(INITIALIZE), is(INITIALIZED));
        let is_request = message.as_ref().is_some_and(Message::is_request);
        if let Some(revision) = message.as_ref().and_then(|it| it.get::<String>(REVISION)) {
            *lock(&self.seat) = Seat::new(None, Some(&revision), None);
        } else if opens {
            *lock(&self.seat) = Seat::new(None, None, None);
            self.greeting.lock().await.clone_from(&message);
        }
        let mut exchange = Box::pin(self.clone().exchange(line, message));
        if !is_request || (opens && self.is_remote()) {
            exchange.await;
        } else if (&mut exchange).now_or_never().is_none() {
            self.gateway.spawn(exchange);
        }
        if has_opened && self.is_remote() {
            tokio::spawn(self.clone().listen());
        }
    }

    async fn exchange(self: Arc<Self>, line: Bytes, message: Option<Message>) {
        let request = message.as_ref().filter(|it| it.is_request());
        let mut may_renew = request.is_some() && self.is_remote();
        let said = loop {
            let seat = self.seat();
            let response = self.visit(seat.clone(), Method::POST, line.clone()).await;
            if client::media_type(response.headers()) == EVENT_STREAM {
                return self.write_all(response.into_body()).await;
            }
            let said = whole(response).await;
            // No handler ran, and a client on stdio knows nothing of sessions.
            let is_stale = seat.session().is_some() && said.rejects_session();
            if !(is_stale && std::mem::take(&mut may_renew) && self.renew(&seat).await.is_some()) {
                break said;
            }
        };
        if request.is_some_and(|it| it.is(INITIALIZE)) {
            self.sit(&said);
        }
        match (request, said.message()) {
            (Some(request), Some(response)) if response.id().is_none() => {
                self.write(response.with(&["id"], &request.id())).await;
            }
            (Some(request), None) => {
                let words = format!("The server answered with HTTP {}.", said.status);
                self.write(Message::error(request.id(), INTERNAL_ERROR, &words))
                    .await;
            }
            (_, Some(response)) if request.is_some() || message.is_none() => {
                self.write(response).await;
            }
            _ => {}
        }
    }

    /// Takes the seat that the response to `initialize` gives.
    fn sit(&self, said: &Said) -> Option<()> {
        let revision: String = said.result().ok()?.read(&["protocolVersion"])?;
        *lock(&self.seat) = Seat::new(None, Some(&revision), headers::get(&said.headers, SESSION));
        Some(())
    }

    /// Makes the agent's handshake again, unless another request has by now.
    async fn renew(self: &Arc<Self>, stale: &Seat) -> Option<()> {
        let greeting = self.greeting.lock().await;
        if self.seat().session() == stale.session() {
            let post = |seat, message: &Message| {
                self.visit(seat, Method::POST, message.text().to_owned().into())
            };
            self.sit(&whole(post(Seat::new(None, None, None), greeting.as_ref()?).await).await)?;
            post(self.seat(), &Message::notification(INITIALIZED)).await;
            tokio::spawn(self.clone().listen());
        }
        Some(())
    }

    /// Passes on what a server over HTTP says unasked, for as long as it keeps the session.
    async fn listen(self: Arc<Self>) {
        let (mut seat, mut wait) = (self.seat(), RESUME_AFTER);
        while self.seat().session() == seat.session() && !self.left.is_cancelled() {
            let response = self.visit(seat.clone(), Method::GET, Bytes::new()).await;
            if client::media_type(response.headers()) == EVENT_STREAM {
                let mut events = events(response.into_body());
                while let Ok(Some(event)) = events.next().await {
                    // A server that closes the stream keeps what it has to say for the next.
                    if let Some(id) = &event.id {
                        let id = Some(id.as_str()).filter(|it| !it.is_empty());
                        headers::set(&mut seat.headers, LAST_EVENT, id);
                    }
                    wait = event.retry.map_or(wait, |it| it.max(SOONEST_RESUME));
                    if let Some(message) = Message::parse(&event.data) {
                        self.write(message).await;
                    }
                }
            } else if response.status().is_server_error() {
                wait = wait.max(RESUME_AFTER);
            } else if seat.headers.remove(LAST_EVENT).is_none() {
                // Asked with no event that it could have forgotten, it offers no stream.
                return;
            }
            tokio::time::sleep(wait).await;
        }
    }

    fn visit(
        &self,
        seat: Seat,
        method: Method,
        body: Bytes,
    ) -> impl Future<Output = Response<Body>> + use<> {
        // The session is ended after the agent has left.
        let gone = match method {
            Method::DELETE => CancellationToken::new(),
            _ => self.left.child_token(),
        };
        let request = Incoming {
            route: Route {
                caller: String::new(),
                upstream: self.front.upstream().name.clone(),
            },
            method,
            path: String::new(),
            query: None,
            headers: seat.headers,
            body,
            base_url: String::new(),
            gone,
        };
        self.front.clone().serve(self.gateway.clone(), request)
    }

    async fn write_all(&self, body: Body) {
        let mut messages = pin!(messages(body));
        while let Some(message) = messages.next().await {
            self.write(message).await;
        }
    }

    async fn write(&self, message: Message) {
        self.left.run_until_cancelled(self.out.send(message)).await;
    }

    fn seat(&self) -> Seat {
        lock(&self.seat).clone()
    }

    fn is_remote(&self) -> bool {
        self.front.upstream().config.url().is_some()
    }
}

fn events(body: Body) -> Events {
    // An event is a message and a few bytes more.
    Events::new(body, 2 * MESSAGE)
}

fn messages(body: Body) -> impl Stream<Item = Message> {
    let events = stream::unfold(events(body), |mut events| async {
        Some((events.next().await.ok()??, events))
    });
    events.filter_map(|event| std::future::ready(Message::parse(&event.data)))
}

async fn whole(response: Response<Body>) -> Said {
    let (head, body) = response.into_parts();
    let body = client::read(body, 2 * MESSAGE).await.unwrap_or_default();
    Said::from_upstream(head, String::from_utf8_lossy(&body).into_owned())
}
