//! One delegation's story: its audit trail, its evidence, and what would close it.

use super::{Evidence, Reply, Story, search};
use crate::engine::books::journal;
use crate::engine::buyer::delegation;
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::tables::{AuditLine, JOURNAL_BY_DELEGATION};
use crate::error::{Error, Kind, Result};
use crate::json::Json;
use crate::{evidence, limits, timeline};

pub(super) fn story(cx: &mut Context, name: &str) -> Flow {
    let id = search::resolve(cx, name)?;
    let loaded = attempt(delegation::load(cx, &id))?.map_err(|error| match error.kind() {
        Kind::CorruptState(why) => Error::corrupt(format!("{id} is damaged: {why}")),
        _ => error,
    })?;
    let trail = &loaded.gate.trail;
    // They are read after the state, so any beyond its count are a worker's next save.
    let lines = cx.store.all::<AuditLine>(None, &[(&id).into()]);
    let entries = (cx.store).all(Some(&JOURNAL_BY_DELEGATION), &[(&id).into()]);
    let request = delegation::request(cx, &id);
    let (lines, entries, request) = (lines?, entries?, request?);
    let lines = lines.into_iter().take(trail.len()).map(|it| it.line);
    let mut records: Vec<_> = lines.collect();
    let damage = trail.verify(&records.join("\n")).err();
    if damage.is_some() {
        records.clear();
    }

    let gate = loaded.at(cx.now)?;
    let signed = records.iter().filter_map(|line| signed_in(line));
    let evidence = signed.map(|(jws, key)| {
        let verified = evidence::verify(&jws, key)?;
        Ok(Evidence { jws, verified })
    });
    Ok(Then::reply(Reply::Story(Box::new(Story {
        view: gate.view(),
        evidence: evidence.collect::<Result<_>>()?,
        request,
        entries: entries
            .into_iter()
            .map(journal::entry)
            .collect::<Result<_>>()?,
        records,
        damage: damage.map(|error| error.to_string()),
        would_close: gate.ways_out(),
        timeline: timeline::row(&loaded.row.state)?,
    }))))
}

/// The JWS in an audit record, and the key that accepted it.
pub(super) fn signed_in(line: &str) -> Option<(String, &str)> {
    let record = Json::parse("the record", line, limits::STATE).ok()?;
    let [jws, key] = record.get("detail")?.members(["jws", "jwk"]);
    Some((jws?.str()?.into_owned(), key?.text()))
}
