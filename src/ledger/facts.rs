//! A ledger's facts, apart from when things happened: see the gate's `facts`. The ends of leases
//! are kept, since they decide what may be undone.

use super::state::Ledger;
use super::statement::Statement;
use crate::audit::Trail;
use crate::error::Result;
use crate::retry::Retry;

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
        if let Some(commit) = &mut effect.commit {
            commit.at = 0;
        }
        if let Some(undo) = &mut effect.undo {
            undo.retry.restart(0);
            undo.started_at = 0;
            undo.compensated_at = None;
            undo.verified_at = None;
        }
    }
    match &mut ledger.statement {
        Some(Statement::Drafted(draft)) => (draft.at, draft.retry) = (0, Retry::default()),
        Some(Statement::Signed(signed)) => signed.jws.clear(),
        None => {}
    }
    ledger.encode()
}
