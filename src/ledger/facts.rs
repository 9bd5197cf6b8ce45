//! A ledger's facts, apart from when things happened: see the gate's `facts`. The ends of leases
//! are kept, since they decide what may be undone.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::state::Ledger;
use super::statement::Statement;
use crate::audit::Trail;
use crate::error::Result;
use crate::evidence::Jws;
use crate::retry::Retry;

/// The state with its times and counters blanked.
pub fn facts(state: &str) -> Result<String> {
    let mut ledger = Ledger::decode(state)?;
    ledger.now = 0;
    ledger.trail = Trail::default();
    ledger.last_error = None;
    ledger.fenced_at = ledger.fenced_at.and(Some(0));
    ledger.completed_at = ledger.completed_at.and(Some(0));
    ledger.stop = ledger.stop.and(Some(Retry::default()));
    if ledger.currency.is_none() {
        ledger.opened_at = 0;
    }

    for effect in &mut ledger.effects {
        effect.begun_at = 0;
        effect.reported_at = None;
        for doubt in &mut effect.doubts {
            (doubt.begun_at, doubt.lease) = (0, 0);
        }
        if let Some(commit) = &mut effect.commit {
            commit.at = 0;
        }
        if let Some(undo) = &mut effect.undo {
            // These tell a stale outcome from a current one. The search marks stale ones itself.
            (undo.retry, undo.stale_through) = (Retry::default(), 0);
            undo.started_at = 0;
            undo.compensated_at = None;
            undo.verified_at = None;
        }
    }
    match &mut ledger.statement {
        Some(Statement::Drafted(draft)) => (draft.at, draft.retry) = (0, Retry::default()),
        Some(Statement::Signed(signed)) => signed.jws = gist(&signed.jws)?,
        None => {}
    }
    ledger.encode()
}

/// What a receipt says that the rest of the ledger may no longer show: its key, and its task.
fn gist(jws: &str) -> Result<String> {
    let jws = Jws::parse(jws)?;
    let claims = jws.input.split_once('.').unwrap_or_default().1;
    let claims = URL_SAFE_NO_PAD.decode(claims).unwrap_or_default();
    let names_a_task = String::from_utf8_lossy(&claims).contains(r#""task":"#);
    Ok(format!("{} {names_a_task}", jws.kid))
}
