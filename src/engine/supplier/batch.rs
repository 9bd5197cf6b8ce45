//! Undoing many effects between two saves.
//!
//! A save rewrites the whole ledger, so one for each of `n` effects would cost `n` squared. A large
//! ledger is saved a fixed number of times instead. Its effects are still undone one at a time, last
//! first. A crash repeats one batch's undos, which are safe to repeat.

use serde::{Deserialize, Serialize};

use super::{Stage, WorkId, ledgers, undo};
use crate::clock::{Millis, SECOND};
use crate::engine::Answer;
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::ledger::{EffectKey, Finding, Ledger, ReversalKind, Undoable};

/// About how many batches a ledger takes. One with fewer than twice as many effects needs none.
const BATCHES: usize = 32;
/// A batch starts no undo after this long.
const LONGEST: Millis = 10 * SECOND;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Batch {
    work: WorkId,
    until: Millis,
    /// Those that have not been begun, the next one last.
    left: Vec<Undoable>,
    /// The one whose handler is running, and what its undo found if that is its read-back.
    current: Option<(Undoable, Vec<Finding>)>,
    found: Vec<(EffectKey, Vec<Finding>)>,
}

/// Starts a batch if the ledger is large enough, and gives the time at which to take it for lost.
pub(super) fn start(cx: &mut Context, ledger: &Ledger) -> Option<Millis> {
    let size = ledger.effects.len() / BATCHES;
    let mut left: Vec<_> = ledger.undoable().take(size).collect();
    if left.len() < 2 {
        return None;
    }
    left.reverse();
    let work = WorkId::of(ledger);
    let (key, group) = (undo::job_key(&work, "batch"), undo::group(&work));
    let batch = Batch {
        work,
        until: cx.now + LONGEST,
        left,
        current: None,
        found: Vec::new(),
    };
    cx.start_job(key, group, Stage::Batch(batch));
    Some(cx.now + 2 * LONGEST)
}

impl Batch {
    pub(super) fn resume(mut self, cx: &mut Context, answer: Answer) -> Flow {
        if let Some((effect, mut findings)) = self.current.take() {
            let kind = next_kind(&findings);
            let finding = undo::finding(kind, answer);
            let is_done = matches!(finding, Finding::Done { .. });
            // Nothing earlier is undone while this one may yet be.
            let is_over = is_done || matches!(finding, Finding::Irreversible { .. });
            findings.push(finding);
            if is_done && effect.verifiable && kind == ReversalKind::Undo {
                return self.perform(cx, effect, findings);
            }
            self.found.push((effect.key, findings));
            if !is_over || cx.now >= self.until {
                self.left.clear();
            }
        }
        match self.left.pop() {
            Some(effect) => self.perform(cx, effect, Vec::new()),
            None => self.record(cx),
        }
    }

    fn perform(mut self, cx: &mut Context, effect: Undoable, findings: Vec<Finding>) -> Flow {
        let action = undo::reverse(cx, &self.work, next_kind(&findings), effect.key);
        self.current = Some((effect, findings));
        match attempt(action)? {
            Ok(action) => Ok(Then::act(action, Stage::Batch(self))),
            Err(error) => self.resume(cx, undo::not_started(&error)),
        }
    }

    fn record(self, cx: &mut Context) -> Flow {
        let mut loaded = ledgers::load(cx, &self.work)?;
        for (key, findings) in &self.found {
            loaded.transition.take_unannounced(*key, findings)?;
        }
        undo::finish(cx, loaded)
    }
}

fn next_kind(findings: &[Finding]) -> ReversalKind {
    match findings {
        [] => ReversalKind::Undo,
        _ => ReversalKind::Verify,
    }
}
