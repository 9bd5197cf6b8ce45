//! A chain, from the gate's side: what a ledger asks about its children. This runs on the gate's
//! store, which need not be the ledger's.

use serde::{Deserialize, Serialize};

use super::onward::KEY_PREFIX;
use super::{Reply, Stage};
use crate::clock::{Millis, SECOND};
use crate::engine::Answer;
use crate::engine::buyer::{delegation, wait};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::{BusinessKey, OPEN_DELEGATIONS};
use crate::engine::store::{Cursor, Filter, Scan, record};
use crate::error::{Error, Result};
use crate::gate::Undone;
use crate::ledger::EffectKey;

/// How long one undo waits for the child to close, in real time, before it says "not yet".
const QUICK_UNDO: Millis = 5 * SECOND;
const PAGE: usize = 64;

record! {
    Child in DELEGATIONS {
        id: String,
        business_key: Option<String>,
    }
}

/// Opaque.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChildCommand(pub(super) Ask);

/// Opaque.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ChildReply(Told);

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Ask {
    /// Revokes the child of this effect, or returns it if it is paid for, and waits a little for it to close.
    Undo { key: EffectKey },
    /// A page of the children that have completed, and are still held.
    Completed {
        opened_by: Millis,
        after: Option<Cursor>,
    },
    /// Pays for a child, unless it has been taken back.
    Accept { id: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Told {
    Undone {},
    NotYet {},
    /// It was kept, written off or disputed.
    Stands {},
    Completed {
        children: Vec<Candidate>,
        after: Option<Cursor>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub id: String,
    pub key: EffectKey,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Waiting {
    id: String,
    left: Millis,
}

pub(super) fn start(cx: &mut Context, ChildCommand(ask): ChildCommand) -> Flow {
    match ask {
        Ask::Undo { key } => undo(cx, key),
        Ask::Completed { opened_by, after } => completed(cx, opened_by, after),
        Ask::Accept { id } => accept(cx, &id),
    }
}

fn undo(cx: &mut Context, key: EffectKey) -> Flow {
    let (delegator, key) = (delegator(cx)?, format!("{KEY_PREFIX}{key}"));
    let named = cx
        .store
        .get::<BusinessKey>(&[delegator.into(), (&key).into()])?;
    let id = match named {
        // The attempt may still be waiting for its token. With the key taken, it opens nothing.
        None => {
            cx.store.insert(BusinessKey::blocked(delegator.into(), key));
            return Ok(tell(Told::Undone {}));
        }
        Some(named) if named.is_blocked() => return Ok(tell(Told::Undone {})),
        Some(named) => named.id,
    };
    let reason = "the work that it was part of was taken back";
    let child = delegation::load(cx, &id)?.at(cx.now)?;
    match child.settlement {
        None => drop(delegation::apply(cx, &id, &|it| it.revoke(Some(reason)))?),
        // Once only: a ruling that ends the return has the last word.
        Some(closed) if closed.paid && child.returning.is_none() => {
            delegation::apply(cx, &id, &|it| it.take_back(reason, None))?;
        }
        Some(_) => {}
    }
    let left = QUICK_UNDO;
    Ok(Then::next(Stage::WaitingForChild(Waiting { id, left })))
}

impl Waiting {
    pub(super) fn run(mut self, cx: &mut Context, answer: &Answer) -> Flow {
        self.left = self.left.saturating_sub(super::wait::slept(answer));
        let look = wait::look(cx, &self.id)?;
        Ok(match look.gate.undone() {
            Undone::Yes => tell(Told::Undone {}),
            Undone::Never => tell(Told::Stands {}),
            Undone::NotYet if self.left == 0 => tell(Told::NotYet {}),
            Undone::NotYet => Then::act(look.sleep(None), Stage::WaitingForChild(self)),
        })
    }
}

fn completed(cx: &mut Context, opened_by: Millis, after: Option<Cursor>) -> Flow {
    let page = cx.store.scan::<Child>(&Scan {
        index: Some(&OPEN_DELEGATIONS),
        prefix: Vec::new(),
        filters: vec![
            Filter::Is("delegator", delegator(cx)?.into()),
            Filter::Is("task", "completed".into()),
            Filter::Below("opened_at", opened_by.cast_signed().saturating_add(1)),
        ],
        after,
        limit: PAGE,
        ..Scan::default()
    })?;
    let children = page.rows.into_iter().filter_map(|child| {
        let key = child.business_key?.strip_prefix(KEY_PREFIX)?.parse().ok()?;
        Some(Candidate { id: child.id, key })
    });
    Ok(tell(Told::Completed {
        children: children.collect(),
        after: page.next,
    }))
}

fn accept(cx: &mut Context, id: &str) -> Flow {
    // The gate would refuse too, and the refusal would be logged at every sweep.
    if delegation::load(cx, id)?.at(cx.now)?.undo.is_none() {
        delegation::apply(cx, id, &|child| child.accept(None, false))?;
    }
    Ok(tell(Told::Stands {}))
}

fn delegator<'a>(cx: &Context<'a>) -> Result<&'a str> {
    let gate = cx.config.gate.as_ref();
    (gate.map(|gate| gate.delegator.as_str()))
        .ok_or_else(|| Error::invalid("a chain's command needs a gate"))
}

fn tell(told: Told) -> Then {
    Then::reply(Reply::ToLedger(ChildReply(told)))
}
