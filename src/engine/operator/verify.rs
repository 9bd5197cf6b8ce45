//! Checks a whole store: each state by `examine`, and then what spans tables by `totals` or
//! `rebuild`.
//!
//! A state's row is read first, and the rows that go with it afterwards, so a worker's save can come
//! between and look like damage. A fault is therefore believed only if a later read finds the state
//! at the same version.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::examine::{self, Examined};
use super::{Checked, Finding, Reply, Stage, Subject, page, rebuild, totals};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::tables::{Delegation, LedgerRow};
use crate::engine::store::{Cursor, Record, Value, record};

/// A state has about as many audit records as it has had saves, and this many are read together.
const SAVES_AT_ONCE: u64 = 1000;

/// How far a check has got. Opaque.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position(Part);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Part {
    Delegations(Option<Cursor>),
    Ledgers(Option<Cursor>),
    Totals,
}

record! {
    DelegationVersion in DELEGATIONS {
        id: String,
        delegator: String,
        version: u64,
    }
}

record! {
    LedgerVersion in LEDGERS {
        delegator: String,
        id: String,
        version: u64,
    }
}

/// A page of states, part-way through.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Verifying {
    kind: Subject,
    waiting: VecDeque<Waiting>,
    checked: Checked,
    findings: Vec<Finding>,
    after: Option<Position>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Waiting {
    delegator: String,
    id: String,
    version: u64,
    /// What was found at that version, and is yet to be believed.
    suspected: Option<Examined>,
}

enum Verdict {
    Final(Examined),
    Suspected { version: u64, examined: Examined },
    Purged,
}

pub(super) fn start(cx: &mut Context, after: Option<Position>, page_size: Option<usize>) -> Flow {
    let waiting = |delegator, id, version| Waiting {
        delegator,
        id,
        version,
        suspected: None,
    };
    let (kind, waiting, after) = match after.map_or(Part::Delegations(None), |it| it.0) {
        Part::Delegations(after) => {
            let page = (cx.store).scan::<DelegationVersion>(&page(after, page_size))?;
            let rows = page.rows.into_iter();
            (
                Subject::Delegation,
                (rows.map(|it| waiting(it.delegator, it.id, it.version))).collect(),
                (page.next.map(|next| Part::Delegations(Some(next)))).or(Some(Part::Ledgers(None))),
            )
        }
        Part::Ledgers(after) => {
            let page = cx.store.scan::<LedgerVersion>(&page(after, page_size))?;
            let rows = page.rows.into_iter();
            (
                Subject::LedgerState,
                (rows.map(|it| waiting(it.delegator, it.id, it.version))).collect(),
                (page.next.map(|next| Part::Ledgers(Some(next)))).or(Some(Part::Totals)),
            )
        }
        Part::Totals if !cx.store.is_sql() => return rebuild::start(cx),
        Part::Totals => {
            let (budgets, findings) = totals::check(cx)?;
            return Ok(Then::reply(Reply::Verified {
                checked: Checked {
                    budgets,
                    ..Checked::default()
                },
                findings,
                after: None,
            }));
        }
    };
    Ok(Then::next(Stage::Verifying(Verifying {
        kind,
        waiting,
        checked: Checked::default(),
        findings: Vec::new(),
        after: after.map(Position),
    })))
}

impl Verifying {
    pub(super) fn run(mut self, cx: &mut Context) -> Flow {
        cx.store.read_any_version()?;
        let (mut batch, mut saves) = (Vec::new(), 0_u64);
        while saves < SAVES_AT_ONCE
            && let Some(state) = self.waiting.pop_front()
        {
            saves = saves.saturating_add(state.version);
            batch.push(state);
        }
        let verdicts: Vec<_> = batch.iter().map(|it| it.judge(cx, self.kind)).collect();
        for (state, verdict) in batch.into_iter().zip(verdicts) {
            match verdict? {
                Verdict::Final(examined) => self.report(&state, examined),
                Verdict::Suspected { version, examined } => self.waiting.push_back(Waiting {
                    version,
                    suspected: Some(examined),
                    ..state
                }),
                Verdict::Purged => {}
            }
        }
        Ok(match self.waiting.is_empty() {
            false => Then::next(Stage::Verifying(self)),
            true => Then::reply(Reply::Verified {
                checked: self.checked,
                findings: self.findings,
                after: self.after,
            }),
        })
    }

    fn report(&mut self, state: &Waiting, examined: Examined) {
        match self.kind {
            Subject::Delegation => self.checked.delegations += 1,
            _ => self.checked.ledger_states += 1,
        }
        self.checked.audit_records += examined.audit_records;
        self.checked.signatures += examined.signatures;
        let findings = examined.problems.into_iter().map(|problem| Finding {
            kind: self.kind,
            id: state.id.clone(),
            delegator: Some(state.delegator.clone()),
            problem,
        });
        self.findings.extend(findings);
    }
}

impl Waiting {
    fn judge(&self, cx: &mut Context, kind: Subject) -> Flow<Verdict> {
        let (delegator, id) = (Value::from(&self.delegator), Value::from(&self.id));
        match kind {
            Subject::Delegation => {
                self.judge_row(cx, &[id], |it: &Delegation| it.version, examine::delegation)
            }
            _ => self.judge_row(
                cx,
                &[delegator, id],
                |it: &LedgerRow| it.version,
                examine::ledger,
            ),
        }
    }

    fn judge_row<T: Record>(
        &self,
        cx: &mut Context,
        key: &[Value],
        version_of: fn(&T) -> u64,
        examine: fn(&mut Context, &T) -> Flow<Examined>,
    ) -> Flow<Verdict> {
        let row = match attempt(cx.store.get::<T>(key))? {
            Ok(Some(row)) => row,
            Ok(None) => return Ok(Verdict::Purged),
            Err(error) => return Ok(Verdict::Final(error.into())),
        };
        let version = version_of(&row);
        if let Some(examined) = self.suspected.clone().filter(|_| version == self.version) {
            return Ok(Verdict::Final(examined));
        }
        let examined = attempt(examine(cx, &row))?.unwrap_or_else(Examined::from);
        Ok(match examined.problems.is_empty() {
            true => Verdict::Final(examined),
            false => Verdict::Suspected { version, examined },
        })
    }
}
