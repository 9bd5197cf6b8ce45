//! The I/O that the engine asks for.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use bytes::Bytes;
use futures_util::StreamExt;
use holdback::engine::guard::Relay;
use holdback::engine::{
    Action, Answer, Cause, CredentialSource, CredentialsWanted, Http, Response, Via,
};
use tokio::sync::oneshot;

use super::command::Running;
use super::{Host, now};
use crate::client::{self, Failed, within};
use crate::front::Front;
use crate::{lock, steps};

/// The engine wants the agent's request sent on. It waits until [`Self::send`] has ended.
pub struct Relaying {
    pub relay: Relay,
    answer: oneshot::Sender<Answer>,
}

impl Relaying {
    /// Runs `exchange` within the relay's time, and tells the engine what came of it.
    pub async fn send(self, exchange: impl Future<Output = Result<Response, Failed>>) {
        let outcome = in_time(self.relay.timeout, Some(self.relay.not_after), exchange).await;
        drop((self.answer).send(outcome.map_or_else(Answer::from, Answer::Response)));
    }
}

impl Running {
    pub(super) async fn perform(&mut self, action: Action) -> Answer {
        let outcome = match action {
            Action::Credentials(wanted) => {
                in_time(wanted.timeout, None, self.credentials(&wanted)).await
            }
            Action::Http(request) => {
                in_time(request.timeout, request.not_after, self.exchange(request)).await
            }
            Action::Receive { timeout } => in_time(timeout, None, self.receive()).await,
            Action::Recipe(call) => {
                let step = steps::perform(&self.host.0.fronts, &call);
                (in_time(call.timeout, call.not_after, step).await).map(Answer::Handled)
            }
            Action::Relay(relay) => self.relay(relay).await,
            Action::Sign { input, .. } => self.sign(&input),
            _ => Err(Failed::not_started("the gateway cannot do that")),
        };
        outcome.unwrap_or_else(Answer::from)
    }

    fn sign(&self, input: &str) -> Result<Answer, Failed> {
        let key = self.given.key.as_ref();
        let signature = key.and_then(|key| key.sign(input.as_bytes()));
        let signature = signature.ok_or_else(|| Failed::other("there is no key to sign with"))?;
        Ok(Answer::Signed { signature })
    }

    async fn relay(&mut self, relay: Relay) -> Result<Answer, Failed> {
        let unsent = || Failed::not_started("the client has gone");
        if relay.after > 0 {
            let wait = tokio::time::sleep(Duration::from_millis(relay.after));
            (self.given.gone.run_until_cancelled(wait).await).ok_or_else(unsent)?;
        }
        let (answer, answered) = oneshot::channel();
        let relays = self.given.relays.as_ref().ok_or_else(unsent)?;
        (relays.send(Relaying { relay, answer }).await).map_err(|_| unsent())?;
        (answered.await).map_err(|_| Failed::other("the relay was cut"))
    }

    async fn credentials(&mut self, wanted: &CredentialsWanted) -> Result<Answer, Failed> {
        for &source in &wanted.sources {
            let front = match (source, &wanted.peer) {
                (CredentialSource::Given, _) => self.given.front.clone(),
                (CredentialSource::Connection | CredentialSource::Callback, Some(peer)) => {
                    (self.given.front.clone()).or_else(|| self.host.front_at(&peer.endpoint))
                }
                _ => None,
            };
            if let Some(front) = front {
                let upstream = Arc::clone(self.given.front.insert(front).upstream());
                let mut credentials = upstream.credentials(source).await?;
                (credentials.secrets).retain(|secret, _| wanted.secrets.contains(secret));
                return Ok(Answer::Credentials(Some(credentials)));
            }
        }
        Ok(Answer::Credentials(None))
    }

    async fn exchange(&mut self, http: Http) -> Result<Answer, Failed> {
        let mut request = http::Request::builder().method(&*http.method).uri(http.url);
        for (name, value) in http.headers {
            request = request.header(name, value);
        }
        let request = request.body(Bytes::from(http.body.unwrap_or_default()))?;
        let response = match (http.via, &self.given.front) {
            (Via::Supplier, Some(front)) => front.send(request).await?,
            _ => client::send(request).await?,
        };
        let (head, body) = response.into_parts();
        let is_stream = client::media_type(&head.headers) == "text/event-stream";
        let mut stream = Stream::new(&self.host, body, http.limit);
        let (body, end) = stream.read(is_stream).await?;
        if end == End::Open {
            self.stream = Some(stream);
        }
        Ok(Answer::Response(Response {
            status: head.status.as_u16(),
            headers: client::header_texts(&head.headers),
            body,
            open: end == End::Open,
            truncated: end == End::Truncated,
        }))
    }

    async fn receive(&mut self) -> Result<Answer, Failed> {
        let stream = self.stream.as_mut();
        let stream = stream.ok_or_else(|| Failed::other("no stream is open"))?;
        let interrupted = || Failed::new(Cause::Interrupted, "it was interrupted");
        let (body, end) = tokio::select! {
            read = stream.read(true) => read?,
            () = self.watch.signalled() => return Err(interrupted()),
            () = self.host.0.stopping.cancelled() => return Err(interrupted()),
        };
        let open = end == End::Open;
        match end {
            End::Truncated => Err(Failed::new(Cause::TooLarge, "an event is too large")),
            _ => Ok(Answer::Events { body, open }),
        }
    }
}

impl Host {
    fn front_at(&self, endpoint: &str) -> Option<Arc<dyn Front>> {
        let fronts = self.0.fronts.iter();
        let there = fronts.filter(|it| it.upstream().endpoint == endpoint);
        let configured = there.max_by_key(|it| it.upstream().config.holds_tasks());
        (configured.cloned()).or_else(|| lock(&self.0.connected).get(endpoint).cloned())
    }
}

/// From `not_after` the work is not begun, and at that time it is cut.
async fn in_time<T>(
    timeout: u64,
    not_after: Option<u64>,
    work: impl Future<Output = Result<T, Failed>>,
) -> Result<T, Failed> {
    match timeout.min(not_after.map_or(u64::MAX, |it| it.saturating_sub(now()))) {
        0 => Err(Failed::not_started("its time had passed")),
        left => within(Duration::from_millis(left), work).await,
    }
}

/// A response's body, which is read whole or a few events at a time.
pub(super) struct Stream {
    host: Host,
    chunks: BodyDataStream,
    buffer: Vec<u8>,
    limit: usize,
}

#[derive(PartialEq, Eq)]
enum End {
    Open,
    Ended,
    Truncated,
}

impl Stream {
    fn new(host: &Host, body: Body, limit: usize) -> Self {
        host.0.streams.fetch_add(1, Ordering::Relaxed);
        Self {
            host: host.clone(),
            chunks: body.into_data_stream(),
            buffer: Vec::new(),
            limit,
        }
    }

    /// Everything up to the end or, `by_events`, to the last blank line that has come.
    async fn read(&mut self, by_events: bool) -> Result<(String, End), Failed> {
        while let Some(chunk) = self.chunks.next().await {
            let searched = self.buffer.len().saturating_sub(1);
            (self.buffer).extend(chunk.map_err(|_| Failed::other("the answer was cut"))?);
            if by_events && let Some(end) = end_of_events(&self.buffer[searched..]) {
                return Ok((self.take(searched + end), End::Open));
            }
            if self.buffer.len() > self.limit {
                return Ok((self.take(self.limit), End::Truncated));
            }
        }
        Ok((self.take(self.buffer.len()), End::Ended))
    }

    fn take(&mut self, bytes: usize) -> String {
        String::from_utf8_lossy(self.buffer.drain(..bytes).as_slice()).into_owned()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.host.0.streams.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Where the last blank line ends. A line ends in CR LF, in LF or in CR.
fn end_of_events(bytes: &[u8]) -> Option<usize> {
    let is_blank = |pair: &[u8]| matches!(pair, b"\n\n" | b"\n\r" | b"\r\r");
    let at = bytes.windows(2).rposition(is_blank)?;
    Some(at + 2 + usize::from(bytes[at + 1..].starts_with(b"\r\n")))
}
