//! Tasks and sessions: whose they are, and what the agent's dealings with a task mean for its hold.

use super::stored::Name;
use super::{Act, Reply, Route, Stamp, collect, words};
use crate::engine::buyer::delegation::{self, Advancing, Loaded};
use crate::engine::buyer::transport::Heard;
use crate::engine::buyer::{queries, stream};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::Scan;
use crate::engine::store::tables::{DELEGATIONS_BY_TASK, Delegation};
use crate::gate::{Course, Gate, Transition};
use crate::limits;
use crate::protocol::{Call, Status};
use crate::wit::gate::TaskState;

/// How many delegations are looked at that share a task's id.
const NAMESAKES: usize = 200;

pub(super) fn act(cx: &mut Context, route: &Route, task: &str, act: &Act) -> Flow {
    let Some(loaded) = guarded(cx, route, task)? else {
        return Ok(Then::reply(Reply::Unguarded {}));
    };
    if !is_of(&loaded, route) {
        return Ok(words::not_found("task").into());
    }
    let gate = loaded.at(cx.now)?;
    let course = gate.course();
    let is_taken_back = matches!(course, Course::Undoing | Course::Void);
    let is_asking =
        TaskState::from(gate.task.phase) == TaskState::Interrupted && gate.settlement.is_none();
    match act {
        Act::Read if is_taken_back => {}
        Act::Read => drop(collect::save(cx, &loaded, None)?),
        Act::Cancel if gate.settlement.is_some() || gate.undo.is_some() => {}
        Act::Cancel => {
            let revoke = |it: &mut Transition| it.revoke(Some("the agent cancelled its task"));
            collect::save(cx, &loaded, Some(&revoke))?;
        }
        Act::Answer if is_taken_back => return Ok(taken_back(&gate)),
        // A task that is working, or has ended, could take it as more work under the same hold.
        Act::Answer if !is_asking => {
            return Ok(words::not_asking(&gate).into());
        }
        Act::Answer => {
            let gate = collect::save(cx, &loaded, Some(&|it| it.answer()))?;
            if gate.peer.protocol.is_a2a() {
                return Ok(Then::reply(Reply::Stamp(Stamp::of(&gate, Call::Answer))));
            }
        }
        Act::Heard(message) => return hear(cx, &loaded, gate, message),
    }
    Ok(Then::reply(Reply::Allowed {}))
}

fn hear(cx: &mut Context, loaded: &Loaded, gate: Gate, message: &str) -> Flow {
    let news = [message.to_owned()];
    let observe = |transition: &mut Transition| {
        stream::observe_all(transition, &news);
        Ok(())
    };
    let mut tried = Transition::resume(gate.clone(), cx.now)?;
    observe(&mut tried)?;
    let facts = |it: &Gate| {
        (
            it.task.phase,
            it.task.was_seen_completed,
            it.receipt.clone(),
        )
    };
    // An agent may ask many times a second, and progress is not worth a commit.
    let is_news = facts(tried.gate()) != facts(&gate);
    let gate = match gate.course() {
        Course::Undoing | Course::Void if !is_news => gate,
        Course::Undoing | Course::Void => {
            delegation::apply_to(cx, loaded, Advancing::IfServed, &observe)?.gate
        }
        _ => collect::save(cx, loaded, is_news.then_some(&observe))?,
    };

    let reading = Heard::success(message.to_owned()).read(Call::Send, &gate.subject());
    let shown = reading.and_then(|it| it.task.and_then(|it| it.status).or(it.ended_without_task));
    let is_taken_back = matches!(gate.course(), Course::Undoing | Course::Void);
    // A result that the recipe read as a refusal claims no order.
    if shown == Some(Status::Completed) && is_taken_back && !gate.had_no_effects() {
        return Ok(taken_back(&gate));
    }
    Ok(Then::reply(Reply::Allowed {}))
}

fn taken_back(gate: &Gate) -> Then {
    match gate.course() {
        Course::Void => words::already_undone(gate).into(),
        _ => words::undoing(gate).into(),
    }
}

/// The guarded call that made a task at this upstream. A server that counts its tasks begins again
/// when it restarts, so it is the newest.
fn guarded(cx: &mut Context, route: &Route, task: &str) -> Flow<Option<Loaded>> {
    if limits::label("", task, limits::NAME).is_err() {
        return Ok(None);
    }
    let page = cx.store.scan::<Delegation>(&Scan {
        index: Some(&DELEGATIONS_BY_TASK),
        prefix: vec![task.into()],
        limit: NAMESAKES,
        ..Scan::default()
    })?;
    let delegator = queries::delegator(cx)?;
    let mut rows = page.rows;
    rows.retain(|row| row.delegator == delegator);
    rows.sort_by_key(|row| row.opened_at);
    while let Some(row) = rows.pop() {
        let loaded = Loaded::read(row)?;
        if (loaded.gate.relayed.as_ref()).is_some_and(|it| it.upstream == route.upstream) {
            return Ok(Some(loaded));
        }
    }
    Ok(None)
}

pub(super) fn is_of(loaded: &Loaded, route: &Route) -> bool {
    (loaded.gate.relayed.as_ref()).is_some_and(|it| it.caller == route.caller)
}

/// Whether a name is this caller's, if it is anyone's.
fn owner(cx: &mut Context, route: &Route, name: &str) -> Flow<(Name, Option<bool>)> {
    let task = name.strip_prefix("task:").map(|it| guarded(cx, route, it));
    let claim = Name::read(cx, &["owner", &route.upstream, name])?;
    let by_call = task.transpose()?.flatten().map(|it| is_of(&it, route));
    let is_callers = by_call.or(claim.value().map(|it| it == route.caller));
    Ok((claim, is_callers))
}

pub(super) fn claim(cx: &mut Context, route: &Route, name: &str) -> Flow {
    match owner(cx, route, name)? {
        (_, Some(false)) => return Ok(words::not_found("task or session").into()),
        (_, Some(true)) => {}
        (claim, None) => claim.set(cx, &route.caller),
    }
    Ok(Then::reply(Reply::Allowed {}))
}

pub(super) fn owns(cx: &mut Context, route: &Route, names: &[String]) -> Flow {
    let owners: Vec<_> = names.iter().map(|name| owner(cx, route, name)).collect();
    let owned = owners.into_iter().map(|it| Ok(it?.1 == Some(true)));
    let owned = owned.collect::<Flow<_>>()?;
    Ok(Then::reply(Reply::Owned { owned }))
}
