//! Server-sent events, read one at a time and kept as they were written.

use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use holdback::engine::Cause;

use super::message::Message;

#[derive(Debug, Default)]
pub struct Event {
    /// With the blank line that ends it.
    pub written: Bytes,
    pub data: String,
    pub id: Option<String>,
    pub retry: Option<Duration>,
}

pub struct Events {
    body: BodyDataStream,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no event's end.
    scanned: usize,
    previous: u8,
    limit: usize,
}

impl Events {
    /// `limit` is the most bytes of one event.
    pub fn new(body: Body, limit: usize) -> Self {
        Self {
            body: body.into_data_stream(),
            buffer: BytesMut::new(),
            scanned: 0,
            previous: b'\n',
            limit,
        }
    }

    /// Some servers leave out the last blank line, so what the end cuts short is given too.
    pub async fn next(&mut self) -> Result<Option<Event>, Cause> {
        loop {
            let end = self.find_end();
            if self.scanned > self.limit {
                return Err(Cause::TooLarge);
            }
            if !end {
                match self.body.next().await {
                    Some(chunk) => {
                        self.buffer.extend(chunk.or(Err(Cause::Other))?);
                        continue;
                    }
                    None if self.buffer.is_empty() => return Ok(None),
                    None => {}
                }
            }
            let written = self.buffer.split_to(std::mem::take(&mut self.scanned));
            let mut event = Event::read(written.freeze());
            event.id.take_if(|_| !end);
            return Ok(Some(event));
        }
    }

    /// A line ends with CR, LF or both, and an event with an empty line.
    fn find_end(&mut self) -> bool {
        while let Some(&byte) = self.buffer.get(self.scanned) {
            self.scanned += 1;
            let previous = std::mem::replace(&mut self.previous, byte);
            if matches!((previous, byte), (b'\n', b'\n' | b'\r') | (b'\r', b'\r')) {
                if byte == b'\r' && self.buffer.get(self.scanned) == Some(&b'\n') {
                    (self.scanned, self.previous) = (self.scanned + 1, b'\n');
                }
                return true;
            }
        }
        false
    }
}

impl Event {
    fn read(written: Bytes) -> Self {
        let mut event = Self::default();
        let text = String::from_utf8_lossy(&written);
        for line in text.trim_start_matches('\u{feff}').split(['\r', '\n']) {
            let (field, value) = line.split_once(':').unwrap_or((line, ""));
            let value = value.strip_prefix(' ').unwrap_or(value);
            match field {
                "data" => event.data.extend([value, "\n"]),
                "id" => event.id = Some(value.to_owned()),
                "retry" => event.retry = value.parse().ok().map(Duration::from_millis),
                _ => {}
            }
        }
        event.data.pop();
        Self { written, ..event }
    }
}

pub fn write(message: &Message, id: Option<&str>) -> Bytes {
    let id = id.map(|id| format!("id: {id}\n")).unwrap_or_default();
    format!("event: message\n{id}data: {}\n\n", message.line()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(text: &str, chunk: usize, limit: usize) -> Events {
        let chunks = text.as_bytes().chunks(chunk).map(Bytes::copy_from_slice);
        let chunks: Vec<Result<_, axum::Error>> = chunks.map(Ok).collect();
        Events::new(Body::from_stream(futures_util::stream::iter(chunks)), limit)
    }

    #[tokio::test]
    async fn every_line_ending_and_chunking_gives_the_same_events() {
        let stream = ": hello\n\nid: 1\ndata: é\ndata:}\n\nid: 2\ndata: 3";
        for ending in ["\n", "\r\n", "\r"] {
            let text = stream.replace('\n', ending);
            for chunk in 1..=text.len() {
                let (mut events, mut read, mut written) =
                    (events(&text, chunk, 99), vec![], vec![]);
                while let Some(event) = events.next().await.unwrap() {
                    written.extend(event.written);
                    read.push(format!("{:?} {}", event.id, event.data));
                }
                assert_eq!(read, ["None ", "Some(\"1\") é\n}", "None 3"]);
                assert_eq!(written, text.as_bytes());
            }
        }
    }

    #[tokio::test]
    async fn the_limit_is_on_each_event() {
        let mut events = events("data: 1\n\ndata: 2\n\ndata: 34\n\n", 99, 9);
        assert!(events.next().await.is_ok() && events.next().await.is_ok());
        assert_eq!(events.next().await.unwrap_err(), Cause::TooLarge);
    }
}
