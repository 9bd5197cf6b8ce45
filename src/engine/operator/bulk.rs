//! One change to many delegations.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::query::Paging;
use super::{Change, LARGEST_PAGE, Query, Reply, Selection, Skipped, Stage, search};
use crate::clock::{MINUTE, Millis};
use crate::engine::buyer::delegation::{self, Loaded};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::Cursor;
use crate::engine::{Action, Answer};
use crate::error::{Error, Kind, Result};
use crate::gate::{Choice, Gate, Transition};
use crate::wit::gate::{Ruling, View};
use crate::{evidence, limits};

/// A signer may be a key service, or a person's hardware token.
const SIGNING: Millis = 2 * MINUTE;

/// A page that is yet to be found.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Selecting {
    paging: Paging,
    changing: Changing,
}

/// A page of delegations, part-way through.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Changing {
    change: Change,
    dry_run: bool,
    /// By any name.
    waiting: VecDeque<String>,
    /// The delegation whose ruling is being signed, and what is being signed.
    signing: Option<(String, String)>,
    changed: Vec<String>,
    failed: Vec<Skipped>,
    after: Option<Cursor>,
}

pub(super) fn start(
    cx: &mut Context,
    select: Selection,
    change: Change,
    dry_run: bool,
    after: Option<Cursor>,
    page_size: Option<usize>,
) -> Flow {
    change.check(&select)?;
    let mut changing = Changing {
        change,
        dry_run,
        waiting: VecDeque::new(),
        signing: None,
        changed: Vec::new(),
        failed: Vec::new(),
        after: None,
    };
    let query = match select {
        Selection::One(name) => {
            changing.waiting.push_back(search::resolve(cx, &name)?);
            return Ok(changing.go_on());
        }
        Selection::Ids(names) => {
            limits::count("the selection", names.len(), LARGEST_PAGE, "names")?;
            changing.waiting.extend(names);
            return Ok(changing.go_on());
        }
        Selection::Supplier(supplier) => Query {
            supplier: Some(supplier),
            ..Query::default()
        },
        Selection::All {} => Query::default(),
        Selection::Query(query) => *query,
    };
    if let (Some(supplier), None) = (&query.supplier, &after) {
        search::check_supplier(cx, supplier, "")?;
    }
    let paging = Paging {
        query,
        newest_first: false,
        largest_first: false,
        after,
        page_size,
        now: cx.now,
    };
    let selecting = Box::new(Selecting { paging, changing });
    Ok(Then::next(Stage::Selecting(selecting)))
}

impl Selecting {
    pub(super) fn run(self, cx: &mut Context) -> Flow {
        let (mut changing, found) = (self.changing, self.paging.find(cx)?);
        changing.waiting = (found.delegations.into_iter().map(|(row, _)| row.id)).collect();
        (changing.failed, changing.after) = (found.damaged, found.after);
        Ok(changing.go_on())
    }
}

impl Changing {
    /// One delegation to a commit, so that a busy worker cannot make a whole page conflict for ever.
    pub(super) fn run(mut self, cx: &mut Context, answer: Answer) -> Flow {
        if let Some((id, input)) = self.signing.take() {
            let jws = self.change.seal(&input, answer)?;
            // A hold that has closed during the signing would be disputed by the ruling.
            let present =
                |it: &mut Transition| check_open(it.gate()).and_then(|()| it.present(&jws));
            let saved = attempt(delegation::apply(cx, &id, &present))?;
            self.note(id, saved.map(drop));
            return Ok(self.go_on());
        }
        let Some(name) = self.waiting.pop_front() else {
            return self.reply(cx);
        };
        match attempt(search::resolve(cx, &name))? {
            // Two names of one delegation make one change.
            Ok(id) if self.changed.contains(&id) => {}
            Ok(id) => match attempt(self.begin(cx, &id))? {
                Ok(Some(input)) => {
                    self.signing = Some((id, input.clone()));
                    let timeout = SIGNING;
                    let stage = Stage::Changing(Box::new(self));
                    return Ok(Then::act(Action::Sign { input, timeout }, stage));
                }
                outcome => self.note(id, outcome.map(drop)),
            },
            Err(error) => self.note(name, Err(error)),
        }
        Ok(self.go_on())
    }

    /// Gives what has to be signed first, if anything does.
    fn begin(&self, cx: &mut Context, id: &str) -> Flow<Option<String>> {
        let gate = delegation::load(cx, id)?.gate;
        let mut trial = Transition::resume(gate, cx.now)?;
        let draft = self.change.apply(&mut trial)?;
        if draft.is_none() && !self.dry_run {
            delegation::apply(cx, id, &|it| self.change.apply(it).map(drop))?;
        }
        Ok(draft.filter(|_| !self.dry_run))
    }

    fn note(&mut self, id: String, outcome: Result<()>) {
        match outcome {
            Ok(()) => self.changed.push(id),
            Err(error) => self.failed.push(Skipped::new(id, error)),
        }
    }

    fn go_on(self) -> Then {
        Then::next(Stage::Changing(Box::new(self)))
    }

    fn reply(self, cx: &mut Context) -> Flow {
        let loaded = Vec::from_iter(self.changed.iter().map(|id| delegation::load(cx, id)));
        let view = |loaded: Flow<Loaded>| -> Flow<View> { Ok(loaded?.at(cx.now)?.view()) };
        Ok(Then::reply(Reply::Changed {
            views: loaded.into_iter().map(view).collect::<Flow<_>>()?,
            changed: self.changed,
            failed: self.failed,
            after: self.after,
        }))
    }
}

impl Change {
    fn check(&self, select: &Selection) -> Result<()> {
        let Self::Rekey {
            supplier_keys,
            oversight_keys,
        } = self
        else {
            return Ok(());
        };
        let has_any_supplier = match select {
            Selection::All {} => true,
            Selection::Query(query) => query.supplier.is_none(),
            Selection::One(_) | Selection::Supplier(_) | Selection::Ids(_) => false,
        };
        match (supplier_keys, oversight_keys) {
            (None, None) => Err(Error::invalid(
                "give the supplier's keys, the oversight keys or both",
            )),
            (Some(_), _) if has_any_supplier => Err(Error::invalid(
                "a supplier's keys on every delegation would let it sign for all suppliers: \
                 select that supplier",
            )),
            _ => Ok(()),
        }
    }

    /// A ruling is only drafted, and its draft is given.
    fn apply(&self, transition: &mut Transition) -> Result<Option<String>> {
        match self {
            Self::Retry { by, reason } => {
                transition.on_behalf_of(by.as_deref(), reason.as_deref())?;
                transition.retry();
            }
            Self::Acknowledge { by, reason } => {
                transition.on_behalf_of(Some(by), reason.as_deref())?;
                transition.acknowledge()?;
            }
            Self::Rekey {
                supplier_keys,
                oversight_keys,
            } => transition.rekey(supplier_keys.as_deref(), oversight_keys.as_deref())?,
            Self::Rule {
                verdict,
                by,
                reason,
                key,
            } => {
                let ruling = Ruling {
                    by: by.clone(),
                    verdict: verdict.clone(),
                    amount: None,
                    reason: reason.clone(),
                };
                let draft = transition.gate().draft_ruling(&ruling, key)?;
                check_verdict(transition.gate(), verdict)?;
                return Ok(Some(draft));
            }
        }
        Ok(None)
    }

    /// A signer that fails would fail for the rest too, so that ends the command.
    fn seal(&self, input: &str, answer: Answer) -> Result<String> {
        match (self, answer) {
            (Self::Rule { key, .. }, Answer::Signed { signature }) => {
                evidence::seal(input, &signature, key)
            }
            (_, Answer::Failed { why, .. }) => {
                Err(Kind::CallbackFailed(format!("the signer failed: {why}")).into())
            }
            (_, other) => Err(other.unexpected()),
        }
    }
}

/// Refuses what the gate would, before anything is signed.
fn check_verdict(gate: &Gate, verdict: &str) -> Result<()> {
    let choice = match verdict {
        "undone" => Choice::RuleUndone,
        "keep" => Choice::RuleKeep,
        _ => Choice::WriteOff,
    };
    check_open(gate)?;
    if gate.choices().contains(&choice) {
        return Ok(());
    }
    let ways = gate.ways_out().join(" ");
    Err(Error::not_allowed(format!(
        "it cannot be ruled `{verdict}` yet. {ways}"
    )))
}

fn check_open(gate: &Gate) -> Result<()> {
    let closed = |reason| Error::not_allowed(format!("it has already closed as {reason}"));
    gate.closing().map_or(Ok(()), |it| Err(closed(it.reason)))
}
