//! The audit trail. Each record carries the hash of the one before, and the state keeps the head.

use serde::{Deserialize, Serialize};

use crate::blob;
use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::evidence;
use crate::json::{Json, Object};
use crate::limits;
use crate::wit::types::AuditRecord;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Trail {
    length: u32,
    head: [u8; 32],
}

impl Trail {
    pub fn append(&mut self, id: &str, at: Millis, event: &str, detail: Object) -> AuditRecord {
        let seq = self.length.saturating_add(1);
        let line = Object::new()
            .with("id", id)
            .with("seq", seq)
            .with("at", at)
            .with("event", event)
            .nest("detail", detail)
            .with("prev", hex::encode(self.head))
            .finish();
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
