//! Event streams. Each event goes to the agent byte for byte, once the engine has had its news.

use std::sync::Arc;

use axum::body::Body;
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use holdback::engine::Cause;
use holdback::engine::guard::a2a::Said;
use holdback::limits;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Response};
use tokio::sync::mpsc;

use super::exchange::{Exchange, Heard, LINGER};
use super::fault::Fault;
use crate::client::Failed;
use crate::mcp::sse::Events;

/// Everything up to the end of the first event that has data, and that data.
pub async fn first(events: &mut Events) -> Result<(Bytes, String), Failed> {
    let mut raw = BytesMut::new();
    while raw.len() <= limits::MESSAGE
        && let Some(event) = events.next().await.map_err(broken)?
    {
        raw.extend_from_slice(&event.written);
        if !event.data.trim().is_empty() {
            return Ok((raw.freeze(), event.data));
        }
    }
    Err(Failed::other("the stream ended before its first event"))
}

fn broken(cause: Cause) -> Failed {
    match cause {
        Cause::TooLarge => Failed::new(cause, "an event is over the limit"),
        _ => Failed::other("the stream was cut"),
    }
}

/// A stream that has only this event.
pub fn of_one(data: &str) -> Response<Body> {
    let mut response = Response::new(event(data).into());
    let media_type = HeaderValue::from_static("text/event-stream");
    response.headers_mut().insert(CONTENT_TYPE, media_type);
    response
}

fn event(data: &str) -> String {
    // In JSON a line can end only between two tokens.
    format!("data: {}\n\n", data.replace(['\r', '\n'], " "))
}

impl Exchange {
    /// Gives the agent a response whose beginning the engine has had, and the rest of its stream.
    /// The stream of a guarded call is read to its end even if the agent leaves, since some
    /// servers stop work whose caller has gone.
    pub fn pass_on(self: &Arc<Self>, mut heard: Heard, is_guarded_call: bool) -> Response<Body> {
        let Some(events) = heard.rest.take() else {
            return heard.unchanged();
        };
        let (sender, mut receiver) = mpsc::channel(16);
        let exchange = Arc::clone(self);
        self.gateway.spawn(async move {
            let left = async {
                sender.closed().await;
                if is_guarded_call {
                    tokio::time::sleep(LINGER).await;
                }
            };
            tokio::select! {
                () = exchange.pump(events, &sender) => {}
                () = left => {}
                () = exchange.gateway.stopping.cancelled() => {}
            }
        });
        let first = futures_util::stream::iter([Ok(heard.raw)]);
        let rest = futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx));
        heard.head.headers.remove(CONTENT_LENGTH);
        Response::from_parts(heard.head, Body::from_stream(first.chain(rest)))
    }

    async fn pump(&self, mut events: Events, agent: &mpsc::Sender<Result<Bytes, Failed>>) {
        let mut known = None;
        while let Some(event) = events.next().await.transpose() {
            let event = match event {
                Ok(event) => event,
                // It is cut for the agent too, so that it does not pass for whole.
                Err(cause) => return drop(agent.send(Err(broken(cause))).await),
            };
            if let Some(said) = Said::read(&event.data)
                && (said.has_stopped() || said.is_task || said.task != known)
            {
                known.clone_from(&said.task);
                if let Err(fault) = self.tell(&event.data, &said).await {
                    return drop(agent.send(Ok(self.error_event(&fault))).await);
                }
            }
            drop(agent.send(Ok(event.written)).await);
        }
    }

    fn error_event(&self, fault: &Fault) -> Bytes {
        let (_, error) = fault.spell(&self.voice);
        format!("event: error\n{}", event(&error)).into()
    }
}
