//! Sign-in links and sessions.

use super::Reply;
use crate::blob;
use crate::clock::{self, Millis};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::record;
use crate::engine::store::tables::{Table, table};

const PASSES: Table = table("passes", &["digest"]);

const OLDEST: &str = "SELECT digest, version, holder, expires_at FROM holdback_passes \
    ORDER BY expires_at LIMIT 20";

record! {
    Pass in PASSES {
        digest: String,
        /// It never changes. With one, deleting a pass that has already gone is a conflict.
        version: u64,
        holder: String,
        expires_at: Millis,
    }
}

pub(super) fn issue(cx: &mut Context, secret: &str, holder: String, lasts: Millis) -> Flow {
    let expires_at = clock::checked("the pass's end", cx.now.saturating_add(lasts))?;
    let oldest: Vec<Pass> = cx.store.query_as("oldest_passes", OLDEST, Vec::new())?;
    for expired in oldest.iter().filter(|it| it.expires_at <= cx.now) {
        cx.store.delete(expired);
    }
    cx.store.append(Pass {
        digest: digest(secret),
        version: 1,
        holder,
        expires_at,
    });
    Ok(Then::done())
}

pub(super) fn show(cx: &mut Context, secret: &str, spend: bool) -> Flow {
    let pass = cx.store.get::<Pass>(&[digest(secret).into()])?;
    let pass = pass.filter(|it| cx.now < it.expires_at);
    if let Some(pass) = pass.as_ref().filter(|_| spend) {
        cx.store.delete(pass);
    }
    Ok(Then::reply(Reply::Holder(pass.map(|it| it.holder))))
}

fn digest(secret: &str) -> String {
    hex::encode(blob::digest::<32>(secret))
}
