//! A guarded call, up to its relay: is it new work, or does an earlier call answer it?
//!
//! Two names lead to an earlier call: the agent's key, for good, and the call itself, while it is
//! recent. New work takes both in the commit that holds its money, so of several processes that
//! race, one sends and the others join it.

use serde::{Deserialize, Serialize};

use super::send::Sending;
use super::stored::{self, Kind, Name};
use super::{Call, Reason, Refusal, Reply, Stage, collect, words};
use crate::clock::{self, Millis, SECOND};
use crate::engine::buyer::delegation::{self, Advancing, Loaded, Saved};
use crate::engine::buyer::open::{self, Opened};
use crate::engine::buyer::{recipe, wait};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::{Action, Response, books};
use crate::error::Error;
use crate::gate::{Course, Gate, NewTerms, Relayed};
use crate::protocol::{StoredRequest, mcp};
use crate::wit::gate::Obligation;
use crate::{blob, json};

/// How long a client is kept waiting for a person, a search or an undo, before it is told so.
pub(super) const PATIENCE: Millis = 20 * SECOND;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Calling {
    pub(super) call: Call,
    pub(super) request: StoredRequest,
    pub(super) until: Millis,
    /// The delegation that it has sent. Whatever becomes of that one, this request makes no other.
    own: Option<String>,
    /// The delegation whose approval it has waited for, and would not ask for again.
    awaited: Option<String>,
}

/// How a request has come to an earlier call.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tie {
    Own,
    Key,
    Same,
}

pub(super) fn start(cx: &mut Context, call: Call) -> Flow {
    clock::checked("repeat_within", call.repeat_within)?;
    let calling = Calling {
        request: call.stored_request()?,
        call,
        until: cx.now + PATIENCE,
        own: None,
        awaited: None,
    };
    calling.judge(cx)
}

impl Calling {
    pub(super) fn judge(self, cx: &mut Context) -> Flow {
        // A client that has left must not cause a send, or count as having collected a result.
        if cx.host.caller_has_gone {
            return Ok(Then::done());
        }
        if let Some(id) = &self.own {
            cx.watch(delegation::topic(id));
            let own = delegation::load(cx, id)?;
            let then = self.clone().follow(cx, &own, Tie::Own)?;
            return Ok(then.unwrap_or(words::came_to_nothing(&own.at(cx.now)?).into()));
        }

        let Call { route, key, .. } = &self.call;
        let digest = self.call.digest(&self.request);
        let key = key.as_ref().map(|key| route.name(cx, "key", key));
        let same = route.name(cx, "call", &hex::encode(digest))?;
        let key = key.transpose()?;

        if let Some(first) = key
            .as_ref()
            .map(|it| it.delegation(cx))
            .transpose()?
            .flatten()
        {
            let is_equal = (first.gate.relayed.as_ref()).is_some_and(|it| it.call == digest);
            if is_equal && let Some(then) = self.clone().follow(cx, &first, Tie::Key)? {
                return Ok(then);
            }
            if !is_equal && first.at(cx.now)?.course() != Course::Void {
                return Ok(words::key_reused(&first.gate).into());
            }
        }
        if let Some(first) = same.delegation(cx)?
            && let Some(then) = self.clone().follow(cx, &first, Tie::Same)?
        {
            // A key that has been given a result replays it. One that has not is still unused.
            if uses_its_key(&then) {
                key.inspect(|it| it.set(cx, &first.row.id));
            }
            return Ok(then);
        }
        self.open(cx, digest, same, key)
    }

    /// What an earlier call makes of this request. Nothing means that it is new work.
    fn follow(mut self, cx: &mut Context, first: &Loaded, tie: Tie) -> Flow<Option<Then>> {
        let gate = &first.at(cx.now)?;
        let id = &gate.terms.id;
        let course = gate.course();
        if course == Course::Void && self.awaited.as_ref() == Some(id) {
            return Ok(Some(words::came_to_nothing(gate).into()));
        }
        if tie == Tie::Same && course != Course::Undoing && !gate.is_recent() {
            return Ok(None);
        }
        // Reads are no snapshot. Read before the state, the response could be missing although the
        // state says that it has come.
        let stored = stored::response(cx, id)?;
        let of_kind = |kind| stored.clone().filter(|it| it.0 == kind).map(|it| it.1);
        let may_replay = tie != Tie::Same || !gate.is_collected();
        Ok(Some(match course {
            Course::Undoing | Course::Void
                if let (Tie::Key, Some(failure)) = (tie, of_kind(Kind::Failure)) =>
            {
                replay(gate, failure, words::after_failure(gate))
            }
            Course::Void if tie == Tie::Key && gate.is_collected() => words::undone(gate).into(),
            Course::Void => return Ok(None),
            // Nothing was sent, so the question was an earlier hold's: see `open`.
            Course::AwaitsApproval | Course::Permitted if self.call.is_round => {
                words::no_question().into()
            }
            // A request that is already waiting has an older reading of the cost than the hold has.
            Course::AwaitsApproval | Course::Permitted
                if self.awaited.is_none() && self.costs_more(cx, gate)? =>
            {
                self.supersede(cx, first)?
            }
            Course::AwaitsApproval => {
                self.awaited = Some(id.clone());
                self.wait(cx, gate, words::awaits_approval(gate))
            }
            Course::Permitted => self.send(cx, first, &|it| it.submit())?,
            Course::AwaitsRound if self.answers(of_kind(Kind::Question)) => {
                self.send(cx, first, &|it| it.begin_round())?
            }
            Course::AwaitsRound if let Some(question) = of_kind(Kind::Question) => {
                replay(gate, question, None)
            }
            Course::InFlight(limit) => {
                self.until = limit.min(cx.now + SECOND) + PATIENCE;
                self.wait(cx, gate, words::unknown(gate))
            }
            // The worker's repeat of the key was refused, and the first send may yet land.
            Course::Pending if of_kind(Kind::Result).is_none() && !gate.has_work_to_show() => {
                self.wait(cx, gate, words::unknown(gate))
            }
            Course::Stands | Course::Pending if may_replay => {
                if self.call.plane.tells_of(gate) {
                    collect::save(cx, first, None)?;
                }
                hand_out(cx, gate, of_kind(Kind::Result))?
            }
            // No token overrides a result that showed neither an order nor a refusal.
            Course::Stands if let Some(unknown) = words::after_result(gate) => unknown.into(),
            // Opening the next delegation under the call's name is what uses the token up.
            Course::Stands if self.call.again.as_deref().map(str::trim) == Some(&token(id)) => {
                return Ok(None);
            }
            Course::Stands => words::repeat(gate, token(id), recipe::content(cx, gate)?).into(),
            Course::Pending => words::pending(gate, recipe::content(cx, gate)?).into(),
            Course::Undoing => self.wait(cx, gate, words::undoing(gate)),
            Course::Unknown | Course::AwaitsRound => self.wait(cx, gate, words::unknown(gate)),
        }))
    }

    /// A client that repeats an earlier round, whose answer was this question, bears an older state.
    /// That round may have ordered, so the client is given the question.
    fn answers(&self, question: Option<Response>) -> bool {
        let is_its = |it: Response| mcp::request_state(&it.body) == self.call.request_state;
        self.call.is_round && question.is_none_or(is_its)
    }

    /// The same call can cost more than it did, if its amount is read from a cart that has grown.
    fn costs_more(&self, cx: &mut Context, gate: &Gate) -> Flow<bool> {
        if self.call.unreadable.is_some() {
            return Ok(true);
        }
        let cost = books::amount(cx, &self.call.terms.hold)?;
        Ok(cost.currency != gate.terms.currency || cost.minor_units > gate.terms.amount)
    }

    /// Closes a hold that was never sent, so that the call is held and approved at its new cost.
    fn supersede(self, cx: &mut Context, first: &Loaded) -> Flow {
        if let Some(why) = &self.call.unreadable {
            return Ok(words::unreadable(why).into());
        }
        let why = Some("the call was made again at a higher cost");
        delegation::apply_to(cx, first, Advancing::IfServed, &|it| it.revoke(why))?;
        Ok(Then::next(Stage::Judging(Box::new(self))))
    }

    fn open(self, cx: &mut Context, digest: [u8; 16], same: Name, key: Option<Name>) -> Flow {
        let call = &self.call;
        // An answer to a question opens no new work. Its `requestState` may carry the key of a hold
        // that has closed, and no search would find an order under that key.
        if call.is_round {
            return Ok(words::no_question().into());
        }
        if let Some(why) = &call.unreadable {
            return Ok(words::unreadable(why).into());
        }
        let relayed = Some(Relayed {
            caller: call.route.caller.clone(),
            upstream: call.route.upstream.clone(),
            call: digest,
            repeat_within: call.repeat_within,
            undo_uncollected: call.undo_uncollected,
            ..Relayed::default()
        });
        let opened = (call.new_terms(cx, &self.request))
            .and_then(|terms| open::open(cx, NewTerms { relayed, ..terms }, &self.request.text));
        let saved = match attempt(opened)? {
            Ok(Opened::New(saved)) => saved,
            Ok(Opened::Repeated(_)) => return Err(Error::invalid("leave `key` unset").into()),
            Err(error) => {
                return Ok(Then::next(Stage::Refusing(Box::new(Refusing {
                    calling: self,
                    seen: same.value().map(String::from),
                    refusal: Refusal::of(error),
                }))));
            }
        };
        let id = &saved.gate.terms.id;
        same.set(cx, id);
        key.inspect(|it| it.set(cx, id));
        call.route.await_collection(cx, id)?;
        Ok(self.go_on(cx, saved))
    }

    fn send(self, cx: &mut Context, first: &Loaded, event: delegation::Event) -> Flow {
        let saved = delegation::apply_to(cx, first, Advancing::IfServed, event)?;
        Ok(self.go_on(cx, saved))
    }

    fn go_on(mut self, cx: &mut Context, saved: Saved) -> Then {
        let id = Some(saved.gate.terms.id.clone());
        let Some((_, attempt)) = saved.own.and_then(|ticket| ticket.attempt()) else {
            self.awaited = id;
            return Then::next(Stage::Judging(Box::new(self)));
        };
        self.own = id;
        Sending::begin(cx, self, &saved.gate, attempt)
    }

    /// Sleeps until the delegation changes. What needs a person is not waited for, but a recipe
    /// with no `find` escalates a lost answer even while a repeat of its key can bring it back.
    fn wait(self, cx: &Context, gate: &Gate, otherwise: Refusal) -> Then {
        let is_stuck = gate.obligation() == Obligation::Escalated || gate.closing().is_some();
        if cx.now >= self.until || (is_stuck && !gate.may_yet_be_answered()) {
            return otherwise.into();
        }
        Then::act(sleep(self.until), Stage::Judging(Box::new(self)))
    }
}

/// A refusal of new work, and what the call's name stood for. Reads are no snapshot: the same call
/// may have used up the budget since then, and in that case it is the answer.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refusing {
    calling: Calling,
    seen: Option<String>,
    refusal: Refusal,
}

impl Refusing {
    pub(super) fn confirm(self, cx: &mut Context) -> Flow {
        let Calling { call, request, .. } = &self.calling;
        let same = (call.route).name(cx, "call", &hex::encode(call.digest(request)))?;
        match self.seen.as_deref() == same.value() {
            true => Ok(self.refusal.into()),
            false => self.calling.judge(cx),
        }
    }
}

pub(super) fn sleep(until: Millis) -> Action {
    Action::Sleep {
        until: Some(until),
        at_most: wait::RELOAD,
    }
}

/// It is no secret: an agent gets it by asking. It only shows that the agent has read the refusal.
fn token(id: &str) -> String {
    hex::encode(blob::digest::<8>(json::write(&["again", id])))
}

fn uses_its_key(then: &Then) -> bool {
    match then {
        Then::Reply(crate::engine::Reply::Guard(reply)) => !matches!(**reply, Reply::Refused(_)),
        other => matches!(other, Then::Act(Action::Relay(_), _)),
    }
}

/// An order's response or, if that was lost, what is known in its place.
fn hand_out(cx: &mut Context, gate: &Gate, response: Option<Response>) -> Flow {
    let delegation = gate.terms.id.clone();
    Ok(match (response, gate.task.id.clone()) {
        (Some(response), _) => replay(gate, response, words::after_result(gate)),
        (None, Some(task)) => Then::reply(Reply::Task { delegation, task }),
        (None, None) => match recipe::content(cx, gate)?.filter(|_| gate.has_work_to_show()) {
            Some(order) => Then::reply(Reply::Order { delegation, order }),
            // A person has ruled that it went through.
            None => Refusal {
                ordered: super::Ordered::Earlier,
                ..Refusal::new(Reason::NotAllowed, words::RESULT_LOST).about(&delegation)
            }
            .into(),
        },
    })
}

fn replay(gate: &Gate, response: Response, note: Option<Refusal>) -> Then {
    Then::reply(Reply::Answer {
        delegation: gate.terms.id.clone(),
        response,
        is_replay: true,
        task: gate.task.id.clone(),
        note,
    })
}
