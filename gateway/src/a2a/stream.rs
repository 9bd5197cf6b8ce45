//! Event streams. Each event goes to the agent byte for byte, once the engine has had its news.

use std::sync::Arc;

use axum::body::{Body, BodyDataStream};
use bytes::{Bytes, BytesMut};
use futures_util::stream::{Fuse, StreamExt};
use holdback::engine::Cause;
use holdback::engine::guard::a2a::{self, Said};
use holdback::limits;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Response};
use tokio::sync::mpsc;

use super::exchange::{Exchange, Heard, LINGER};
use super::fault::Fault;
use crate::client::Failed;

/// Splits a stream after each blank line.
pub struct Events {
    body: Fuse<BodyDataStream>,
    unread: BytesMut,
    /// How much of that is known to have no blank line.
    searched: usize,
}

impl Events {
    pub fn new(body: Body) -> Self {
        Self {
            body: body.into_data_stream().fuse(),
            unread: BytesMut::new(),
            searched: 0,
        }
    }

    /// Everything up to the end of the first event that has data, and that data.
    pub async fn first(&mut self) -> Result<(Bytes, String), Failed> {
        let mut raw = BytesMut::new();
        while raw.len() <= limits::MESSAGE
            && let Some(frame) = self.next().await?
        {
            raw.extend_from_slice(&frame);
            if let Some(data) = data_of(&frame) {
                return Ok((raw.freeze(), data));
            }
        }
        Err(Failed::other("the stream ended before its first event"))
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Failed> {
        loop {
            if let Some(end) = end_of_frame(&self.unread, self.searched) {
                self.searched = 0;
                return Ok(Some(self.unread.split_to(end).freeze()));
            }
            self.searched = self.unread.len().saturating_sub(1);
            if self.unread.len() > limits::MESSAGE {
                return Err(Failed::new(Cause::TooLarge, "an event is over the limit"));
            }
            match self.body.next().await {
                Some(Ok(chunk)) => self.unread.extend_from_slice(&chunk),
                Some(Err(_)) => return Err(Failed::other("the stream was cut")),
                // Some servers leave out the last blank line.
                None => {
                    self.searched = 0;
                    return Ok(Some(self.unread.split().freeze()).filter(|it| !it.is_empty()));
                }
            }
        }
    }
}

/// A line ends with CR, LF or both.
fn end_of_frame(bytes: &[u8], from: usize) -> Option<usize> {
    let mut pairs = bytes.get(from..)?.windows(2);
    let end = from + 2 + pairs.position(|it| matches!(it, b"\n\n" | b"\r\r" | b"\n\r"))?;
    let is_crlf = bytes.get(end - 1..=end) == Some(b"\r\n");
    Some(end + usize::from(is_crlf))
}

fn data_of(frame: &[u8]) -> Option<String> {
    a2a::events(&String::from_utf8_lossy(frame)).pop()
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
        while let Some(frame) = events.next().await.transpose() {
            let data = frame.as_deref().ok().and_then(data_of);
            if let Some((data, said)) = data.and_then(|it| Said::read(&it).map(|said| (it, said)))
                && (said.has_stopped() || said.is_task || said.task != known)
            {
                known.clone_from(&said.task);
                if let Err(fault) = self.tell(&data, &said).await {
                    drop(agent.send(Ok(self.error_event(&fault))).await);
                    return;
                }
            }
            // A stream that was cut is cut for the agent too, so that it does not pass for whole.
            let is_cut = frame.is_err();
            drop(agent.send(frame).await);
            if is_cut {
                return;
            }
        }
    }

    fn error_event(&self, fault: &Fault) -> Bytes {
        let (_, error) = fault.spell(&self.voice);
        format!("event: error\n{}", event(&error)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn events_are_the_same_however_lines_end_and_bytes_arrive() {
        for ending in ["\n", "\r\n", "\r"] {
            let text = ": hello\n\ndata: {\ndata: }\n\ndata: 2\n\ndata: 3".replace('\n', ending);
            for size in [1, 2, 3, text.len()] {
                let chunks = text.as_bytes().chunks(size).map(Bytes::copy_from_slice);
                let chunks: Vec<Result<_, Failed>> = chunks.map(Ok).collect();
                let mut events = Events::new(Body::from_stream(futures_util::stream::iter(chunks)));
                let (mut raw, mut data) = (Vec::new(), Vec::new());
                while let Ok(Some(frame)) = events.next().await {
                    raw.extend_from_slice(&frame);
                    data.extend(data_of(&frame));
                }
                assert_eq!(raw, text.as_bytes());
                assert_eq!(data, ["{\n}", "2", "3"], "{ending:?} by {size}");
            }
        }
    }
}
