//! The audit trail. Each record carries the hash of the one before, and the state keeps the head.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::blob;
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::evidence;
use crate::json::{self, Json};
use crate::limits;
use crate::wit::types::AuditRecord;

/// An event that repeats is recorded this many times, and then each time that its count doubles.
const REPEATS_IN_FULL: u32 = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trail {
    length: u32,
    head: [u8; 32],
    /// How often each event that may repeat has happened, by a digest of its name and topic.
    repeats: Vec<([u8; 4], u32)>,
}

blob::record!(Trail {
    2: length,
    4: head,
    6: repeats
});

#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    seq: u32,
    at: Millis,
    event: &'a str,
    detail: Option<Box<RawValue>>,
    prev: String,
}

#[derive(Serialize)]
struct Folded<'a, D> {
    #[serde(flatten)]
    detail: &'a D,
    times: u32,
}

impl Trail {
    /// A trail of `length` records, the last of which has the hash `head`.
    pub fn ending_in(head: [u8; 32], length: u32) -> Self {
        Self {
            length,
            head,
            repeats: Vec::new(),
        }
    }

    /// How many records it has.
    pub fn len(&self) -> usize {
        self.length as usize
    }

    /// Records an event. `detail` is written as a JSON object.
    pub fn append(
        &mut self,
        id: &str,
        at: Millis,
        event: &str,
        detail: &impl Serialize,
    ) -> AuditRecord {
        self.append_json(id, at, event, json::write(detail))
    }

    /// Records an event that a dead or flapping peer could cause without end. Past the first few,
    /// only the 8th, the 16th and so on are recorded, with that count as `times`. Each `topic` is
    /// counted apart, so it must come from a small, fixed set.
    pub fn append_folded(
        &mut self,
        id: &str,
        at: Millis,
        event: &str,
        topic: &str,
        detail: &impl Serialize,
    ) -> Option<AuditRecord> {
        let detail = match self.count(event, topic) {
            ..=REPEATS_IN_FULL => json::write(detail),
            times if times.is_power_of_two() => json::write(&Folded { detail, times }),
            _ => return None,
        };
        Some(self.append_json(id, at, event, detail))
    }

    /// Counts repeats from nothing again, so that what follows a person's act is recorded in full.
    pub fn unfold(&mut self) {
        self.repeats.clear();
    }

    fn count(&mut self, event: &str, topic: &str) -> u32 {
        let key = blob::digest([event, topic].join(" "));
        let Some((_, times)) = self.repeats.iter_mut().find(|(it, _)| *it == key) else {
            self.repeats.push((key, 1));
            return 1;
        };
        *times = times.saturating_add(1);
        *times
    }

    fn append_json(&mut self, id: &str, at: Millis, event: &str, detail: String) -> AuditRecord {
        let seq = self.length.saturating_add(1);
        let line = json::write(&Line {
            id,
            seq,
            at,
            event,
            detail: RawValue::from_string(detail).ok(),
            prev: hex::encode(self.head),
        });
        self.push(&line);
        AuditRecord {
            seq,
            event: event.to_owned(),
            line,
        }
    }

    /// Checks that `lines` are this trail, whole, and that the evidence in them is soundly signed.
    pub fn verify(&self, lines: &str) -> Result<u32> {
        limits::bytes("the audit trail", lines, limits::MESSAGE)?;
        let mut replayed = Self::default();
        for line in lines.lines() {
            replayed.check_next(line).map_err(|fault| {
                Error::corrupt(format!("audit record {}: {fault}", replayed.length + 1))
            })?;
            replayed.push(line);
        }
        if replayed.length != self.length {
            return Err(Error::corrupt(format!(
                "it counts {} audit records, and {} are stored",
                self.length, replayed.length
            )));
        }
        if replayed.head != self.head {
            return Err(Error::corrupt("its last audit record was changed"));
        }
        Ok(self.length)
    }

    fn check_next(&self, line: &str) -> Result<()> {
        let [prev, detail] = Json::parse("it", line, limits::STATE)?.members(["prev", "detail"]);
        if prev.and_then(Json::str) != Some(hex::encode(self.head).into()) {
            return Err(Error::invalid(
                "it does not follow from the one before: one of them was changed, or one is missing",
            ));
        }
        if let Some([Some(jws), Some(key)]) = detail.map(|detail| detail.members(["jws", "jwk"])) {
            evidence::verify(&jws.str().unwrap_or_default(), key.text())?;
        }
        Ok(())
    }

    fn push(&mut self, line: &str) {
        self.length = self.length.saturating_add(1);
        self.head = blob::digest(line);
    }
}
