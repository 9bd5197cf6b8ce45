//! Server-sent events. A host gives whole events, so nothing is kept between two reads.

use crate::clock::Millis;

/// What a stretch of a stream says.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Events {
    /// The data of each event that has any.
    pub data: Vec<String>,
    /// Where to resume from.
    pub last_id: Option<String>,
    /// How long to wait before resuming.
    pub retry: Option<Millis>,
}

/// Whether a body is a stream, whatever its media type says. No JSON begins in these ways.
pub(crate) fn is_stream(body: &str) -> bool {
    let body = body.trim_start_matches(['\u{feff}', '\r', '\n']);
    (["data:", "event:", "id:", "retry:", ":"].iter()).any(|field| body.starts_with(field))
}

/// An event that the stream's end cuts short is given too: some servers omit the last blank line,
/// and half of a JSON value is never taken for a whole one. Its id is not, so it is sent again.
pub(crate) fn read(text: &str) -> Events {
    let mut events = Events::default();
    let (mut data, mut id) = (String::new(), None);
    let text = text.trim_start_matches('\u{feff}');
    let lines = text.lines().flat_map(|line| match line {
        "" => "\r".split_terminator('\r'),
        _ => line.split_terminator('\r'),
    });
    for line in lines {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            _ if line.is_empty() => {
                events.last_id = id.take().or(events.last_id);
                events.push(std::mem::take(&mut data));
            }
            "data" => data.extend([value, "\n"]),
            "id" if !value.contains(char::is_control) => id = Some(value.to_owned()),
            "retry" => events.retry = value.parse().ok().or(events.retry),
            _ => {}
        }
    }
    events.push(data);
    events
}

impl Events {
    fn push(&mut self, mut data: String) {
        data.pop();
        if !data.trim().is_empty() {
            self.data.push(data);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_ending_frames_the_same_events() {
        let stream =
            ": hello\n\nid: 1\nretry: 50\ndata:\n\nevent: x\ndata: {\ndata:}\n\nid: 2\ndata: 3";
        for ending in ["\n", "\r\n", "\r"] {
            let expected = Events {
                data: vec!["{\n}".to_owned(), "3".to_owned()],
                last_id: Some("1".to_owned()),
                retry: Some(50),
            };
            assert_eq!(read(&stream.replace('\n', ending)), expected, "{ending:?}");
        }
    }
}
