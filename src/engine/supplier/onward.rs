//! A chain, from the ledger's side: a delegation to the next supplier, as an effect of this one's work.
//!
//! The child settles manually, so that its money stays held while it may still be undone. Nobody tells a
//! supplier that its own work was accepted, so the child is accepted once the parent has stood for a
//! while. That is read from the two stores and never remembered, so a crash cannot lose it. An accept
//! and a revoke meet in the child's one state, where only the first succeeds; a child that was paid for is returned.

use serde::{Deserialize, Serialize};

use super::child::{Ask, Candidate, Told};
use super::effect::{self, Deed, Outcome};
use super::{ChildCommand, Command, Effect, LedgerConfig, Reply, Stage, WorkId, config, ledgers};
use crate::clock::{self, MINUTE, Millis};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::record;
use crate::engine::store::tables::EFFECTS_BY_KEY;
use crate::engine::{self, Action, Answer, Level, buyer};
use crate::error::{Error, Result};
use crate::gate::SEND_WITHIN;
use crate::json::{self, Json};
use crate::ledger::{EffectKey, Finding, Phase};
use crate::wit::types::Failure;
use crate::{blob, limits, money};

/// Stored with each of these effects.
const KIND: &str = "delegation";
/// A child's business key is this and its effect's key.
pub(super) const KEY_PREFIX: &str = "onward:";
/// The lease is the child's time to send, and this much for its token and its gate's store.
const BEFORE_SEND: Millis = MINUTE;

record! {
    Parent in EFFECTS {
        delegator: String,
        id: String,
        effect_key: String,
    }
}

/// The effect's arguments, for whoever reads the ledger. The gate's store has the request itself.
#[derive(Serialize)]
struct Summary {
    hold: String,
    request: String,
}

impl LedgerConfig {
    /// Whether the engine itself performs and undoes effects of this kind.
    pub(super) fn is_chain(&self, kind: &str) -> bool {
        self.accept_after.is_some() && kind == KIND
    }
}

pub(super) fn delegate(
    cx: &mut Context,
    work: WorkId,
    name: Option<String>,
    child: Box<buyer::Delegate>,
) -> Flow {
    if !config(cx)?.is_chain(KIND) {
        return Err(Error::invalid("the ledger has no chain").into());
    }
    let terms = &child.terms;
    let reserved = [
        ("key", &terms.key),
        ("settle", &terms.settle),
        ("supersedes", &terms.supersedes),
    ];
    if let Some((term, _)) = reserved.iter().find(|(_, given)| given.is_some()) {
        let why = format!("the ledger chooses an onward delegation's {term}");
        return Err(Error::invalid(why).into());
    }
    let send_within = clock::checked("send_within", terms.send_within.unwrap_or(SEND_WITHIN))?;
    let effect = Effect {
        work,
        kind: KIND.to_owned(),
        name,
        arguments: json::write(&Summary {
            // Only the gate's store knows its own units.
            hold: match money::unit_in(&terms.hold) {
                Some(_) => terms.hold.clone(),
                None => money::format(&money::parse(&terms.hold)?)?,
            },
            request: hex::encode(blob::digest::<32>(&child.message)),
        }),
        lease: BEFORE_SEND + send_within,
        idempotent: true,
        verifiable: false,
    };
    effect::begin(cx, effect, Deed::Delegate(child))
}

pub(super) fn open(key: EffectKey, mut child: Box<buyer::Delegate>) -> Action {
    child.terms.key = Some(format!("{KEY_PREFIX}{key}"));
    child.terms.settle = Some("manual".to_owned());
    let command = Box::new(engine::Command::Buyer(buyer::Command::Delegate(child)));
    Action::OnGate { command }
}

pub(super) fn opened(reply: &str) -> Outcome {
    let reply = Json::parse("the gate's reply", reply, limits::MESSAGE).ok();
    match reply.and_then(|reply| reply.get("view")?.get("id")?.read::<String>()) {
        Some(child) => Outcome::Committed {
            result: json::write(&child),
            then: Then::reply(Reply::Child { child }),
        },
        None => Outcome::Unknown(Then::Fail(unreadable())),
    }
}

/// A gate that refuses has held and sent nothing. One whose store is damaged may have done both.
pub(super) fn not_opened(mut failure: Failure, is_repeat: bool) -> Outcome {
    if is_repeat && failure.code == "invalid_input" {
        let hint = "this work already has such a child; give each its own name";
        failure.message = format!("{hint} (the gate says: {})", failure.message);
    }
    match failure.code.as_str() {
        "corrupt_state" | "not_found" => Outcome::Unknown(Then::Relay(failure)),
        _ => Outcome::Refused(Then::Relay(failure)),
    }
}

pub(super) fn undo(key: EffectKey) -> Action {
    on_gate(Ask::Undo { key })
}

pub(super) fn finding(reply: &str) -> Finding {
    match read(reply) {
        // A fee that the child kept is not passed up: it may be in another currency.
        Ok(Told::Undone {}) => Finding::Done { fee: None },
        Ok(Told::NotYet {}) => Finding::NotYet,
        Ok(Told::Stands {}) => Finding::Irreversible { fee: None },
        _ => Finding::Failed {
            why: unreadable().to_string(),
        },
    }
}

/// The job that pays for each completed child whose parent has stood for long enough.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Accepting {
    /// A parent must have completed by then.
    by: Millis,
    /// Children to accept before the next page is read.
    ripe: Vec<String>,
    /// The question for the next page. Absent once the last has been read.
    next_page: Option<Ask>,
}

pub(in crate::engine) fn start_periodic_jobs(cx: &mut Context) {
    if let Some(after) = cx.config.ledger.as_ref().and_then(|it| it.accept_after) {
        let by = cx.now.saturating_sub(after);
        let accepting = Accepting {
            by,
            ripe: Vec::new(),
            next_page: Some(Ask::Completed {
                opened_by: by,
                after: None,
            }),
        };
        let name = "accept children";
        cx.start_job(name.into(), name.into(), Stage::Accepting(accepting));
    }
}

impl Accepting {
    pub(super) fn resume(mut self, cx: &mut Context, answer: Answer) -> Flow {
        match answer {
            Answer::Returned { body } => {
                if let Told::Completed { children, after } = read(&body)? {
                    self.ripe = self.ripe_among(cx, children)?;
                    let opened_by = self.by;
                    self.next_page = after
                        .is_some()
                        .then_some(Ask::Completed { opened_by, after });
                }
            }
            Answer::Raised(Failure { message: why, .. }) | Answer::Failed { why, .. } => {
                let line = format!("a chain's children cannot be accepted yet: {why}");
                cx.log(Level::Warning, line);
            }
            _ => {}
        }
        let accept = self.ripe.pop().map(|id| Ask::Accept { id });
        Ok(match accept.or_else(|| self.next_page.take()) {
            Some(ask) => Then::act(on_gate(ask), Stage::Accepting(self)),
            None => Then::done(),
        })
    }

    fn ripe_among(&self, cx: &mut Context, children: Vec<Candidate>) -> Flow<Vec<String>> {
        // All are asked before the first `?`, so that their rows are fetched together.
        let asked: Vec<_> = (children.into_iter())
            .map(|child| (self.has_stood(cx, child.key), child.id))
            .collect();
        let mut ripe = Vec::new();
        for (has_stood, id) in asked {
            // A damaged parent must not keep the others' children from being paid for.
            if attempt(has_stood)? == Ok(true) {
                ripe.push(id);
            }
        }
        Ok(ripe)
    }

    fn has_stood(&self, cx: &mut Context, key: EffectKey) -> Flow<bool> {
        let parents = (cx.store).all::<Parent>(Some(&EFFECTS_BY_KEY), &[key.to_string().into()])?;
        let Some(Parent { delegator, id, .. }) = parents.into_iter().next() else {
            return Ok(false);
        };
        let loaded = ledgers::load(cx, &WorkId { delegator, id })?;
        let parent = loaded.ledger();
        let has_stood = parent.completed_at.is_some_and(|at| at <= self.by);
        Ok(has_stood && parent.phase() == Phase::Completed && parent.stands(key))
    }
}

fn on_gate(ask: Ask) -> Action {
    let command = Box::new(engine::Command::Supplier(Command::Child(ChildCommand(ask))));
    Action::OnGate { command }
}

fn read(reply: &str) -> Result<Told> {
    json::read(reply).map_err(|_| unreadable())
}

fn unreadable() -> Error {
    Error::invalid("the gate's reply cannot be read")
}
