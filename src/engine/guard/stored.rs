//! What a gateway stores beside its delegations. `schema.sql` says the same in SQL.

use super::Route;
use crate::engine::Response;
use crate::engine::buyer::delegation::{self, Loaded};
use crate::engine::buyer::queries;
use crate::engine::context::{Context, Flow};
use crate::engine::store::record;
use crate::engine::store::tables::{Delegation, Table, table};
use crate::error::{Error, Result};
use crate::{blob, json};

const NAMES: Table = table("names", &["name"]);

record! {
    /// What a digest names: the latest delegation of a call or of an agent's key, the owner of a
    /// session, or what observe mode keeps in their place.
    Named in NAMES {
        name: String,
        value: String,
    }
}

pub(crate) const RESPONSES: Table = table("responses", &["id"]);

record! {
    StoredResponse in RESPONSES {
        id: String,
        kind: String,
        response: String,
    }
}

const UNCOLLECTED: Table = table("uncollected", &["route", "id"]);

record! {
    /// A call whose order a relayed answer could still collect. The gate says whether it can.
    Uncollected in UNCOLLECTED {
        route: String,
        id: String,
    }
}

pub(super) const OBSERVATIONS: Table = table("observations", &["recency", "id"]);

record! {
    StoredObservation in OBSERVATIONS {
        /// 2^53-1 less the time, so that the newest comes first.
        recency: u64,
        id: String,
        upstream: String,
        caller: String,
        tool: String,
        recipe: Option<String>,
        would: String,
        reason: Option<String>,
        why: Option<String>,
        amount: Option<u64>,
        currency: Option<String>,
    }
}

/// What a stored response is to the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Kind {
    Result,
    /// An error, or a result that the recipe reads as a refusal.
    Failure,
    Question,
}

/// A name and what it stood for when it was read. To set it conflicts if that has changed since.
pub(super) struct Name {
    name: String,
    known: Option<Named>,
}

impl Name {
    /// Names are digests, so any text fits a column, and no key of an agent's is stored.
    pub fn read(cx: &mut Context, parts: &[&str]) -> Flow<Self> {
        let name = digest(cx, parts)?;
        let known = cx.store.get(&[(&name).into()])?;
        Ok(Self { name, known })
    }

    pub fn value(&self) -> Option<&str> {
        self.known.as_ref().map(|it| it.value.as_str())
    }

    pub fn set(&self, cx: &mut Context, value: &str) {
        let (name, value) = (self.name.clone(), value.to_owned());
        match &self.known {
            Some(known) if known.value == value => {}
            Some(known) => cx.store.update(known, Named { name, value }),
            None => cx.store.insert(Named { name, value }),
        }
    }

    /// The delegation that it names, unless that has been purged.
    pub fn delegation(&self, cx: &mut Context) -> Flow<Option<Loaded>> {
        let Some(id) = self.value() else {
            return Ok(None);
        };
        cx.watch(delegation::topic(id));
        let row = cx.store.get::<Delegation>(&[id.into()])?;
        Ok(row.map(Loaded::read).transpose()?)
    }
}

fn digest(cx: &Context, parts: &[&str]) -> Result<String> {
    let scoped = json::write(&(queries::delegator(cx)?, parts));
    Ok(hex::encode(blob::digest::<16>(scoped)))
}

impl Route {
    pub(super) fn digest(&self, cx: &Context) -> Result<String> {
        digest(cx, &[&self.upstream, &self.caller])
    }

    /// One of this caller's own names.
    pub(super) fn name(&self, cx: &mut Context, kind: &str, name: &str) -> Flow<Name> {
        Name::read(cx, &[kind, &self.upstream, &self.caller, name])
    }

    pub(super) fn await_collection(&self, cx: &mut Context, id: &str) -> Result<()> {
        let (route, id) = (self.digest(cx)?, id.to_owned());
        cx.store.append(Uncollected { route, id });
        Ok(())
    }

    pub(super) fn prefetch_uncollected(&self, cx: &mut Context, id: &str) -> Result<()> {
        let route = self.digest(cx)?;
        cx.store.prefetch::<Uncollected>(&[route.into(), id.into()]);
        Ok(())
    }

    pub(super) fn uncollected(&self, cx: &mut Context, id: &str) -> Flow<Option<Uncollected>> {
        let route = self.digest(cx)?;
        cx.store.get(&[route.into(), id.into()])
    }
}

pub(super) fn response(cx: &mut Context, id: &str) -> Flow<Option<(Kind, Response)>> {
    let Some(stored) = cx.store.get::<StoredResponse>(&[id.into()])? else {
        return Ok(None);
    };
    let read = (stored.kind.parse().ok()).zip(json::read(&stored.response).ok());
    let read = read.ok_or_else(|| Error::corrupt("its stored response cannot be read"))?;
    Ok(Some(read))
}

/// A response that the store would refuse must not keep its outcome from being saved.
pub(super) fn keep_response(cx: &mut Context, id: &str, kind: Kind, response: &Response) {
    let response = json::write(response);
    if (cx.config.store.largest_value).is_none_or(|limit| response.len() <= limit) {
        cx.store.put(StoredResponse {
            id: id.to_owned(),
            kind: kind.to_string(),
            response,
        });
    }
}
