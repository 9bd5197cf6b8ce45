//! Waiting for a delegation. With no worker in the process, whoever waits also moves it along.

use serde::{Deserialize, Serialize};

use super::delegation::{self, Advancing, Loaded};
use super::{Reply, Stage};
use crate::clock::{self, Millis, SECOND};
use crate::engine::Action;
use crate::engine::context::{Context, Flow, Then};
use crate::error::{Error, Kind, Result};
use crate::gate::{Gate, Transition};
use crate::wit::gate::Authority;

/// How often to look for what another process has saved.
pub(crate) const RELOAD: Millis = SECOND / 2;

/// What one look at a delegation found.
pub(crate) struct Look {
    pub gate: Gate,
    /// When this command should next move it along.
    due_at: Option<Millis>,
}

/// Loads a delegation for a command that waits on it. A close that it shows is stored, or is among
/// this step's writes.
pub(crate) fn look(cx: &mut Context, id: &str) -> Flow<Look> {
    cx.watch(delegation::topic(id));
    let loaded = delegation::load(cx, id)?;
    let step = Transition::resume(loaded.gate.clone(), cx.now)?.finish()?;
    let may_move = step.wake_at.is_some() || !step.records.is_empty();
    let is_ours = !cx.host.has_worker && may_move && can_move(cx, &loaded)?;
    let is_due = is_ours && step.wake_at.is_some_and(|at| at <= cx.now);
    // Time alone has closed it, or has raised an alarm that nobody else would record.
    let has_changed =
        step.gate.closing() != loaded.gate.closing() || (is_ours && !step.records.is_empty());
    if !is_due && !has_changed {
        return Ok(Look {
            gate: step.gate,
            due_at: step.wake_at.filter(|_| is_ours),
        });
    }
    let advancing = if is_ours {
        Advancing::Yes
    } else {
        Advancing::IfServed
    };
    let saved = delegation::apply_to(cx, &loaded, advancing, &|_| Ok(()))?;
    Ok(Look {
        gate: saved.gate,
        due_at: saved.due_at.filter(|_| is_ours),
    })
}

fn can_move(cx: &mut Context, loaded: &Loaded) -> Flow<bool> {
    let has_callback = cx
        .config
        .gate
        .as_ref()
        .is_some_and(|it| it.has_credentials_callback);
    let can_ask = has_callback && delegation::can_speak(cx, loaded.gate.peer.protocol);
    Ok(can_ask || delegation::is_served(cx, &loaded.gate)?)
}

impl Look {
    /// Until the delegation changes, is due, or the caller's time is up.
    pub fn sleep(&self, until: Option<Millis>) -> Action {
        Action::Sleep {
            until: self.due_at.into_iter().chain(until).min(),
            at_most: RELOAD,
        }
    }
}

/// When a wait of `timeout` is up.
pub(crate) fn end_of(cx: &Context, timeout: Option<Millis>) -> Result<Option<Millis>> {
    let timeout = timeout
        .map(|it| clock::checked("the timeout", it))
        .transpose()?;
    Ok(timeout.map(|it| cx.now + it))
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Goal {
    Settled,
    Returned,
    Approved,
    Denied,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Waiting {
    id: String,
    goal: Goal,
    until: Option<Millis>,
}

pub(super) fn start(cx: &mut Context, id: String, goal: Goal, timeout: Option<Millis>) -> Flow {
    let until = end_of(cx, timeout)?;
    Waiting { id, goal, until }.run(cx)
}

impl Waiting {
    pub(super) fn run(self, cx: &mut Context) -> Flow {
        let look = look(cx, &self.id)?;
        Ok(match self.goal.is_met(&look.gate) {
            Ok(true) => Then::reply(Reply::from(&look.gate)),
            Ok(false) if self.until.is_none_or(|until| cx.now < until) => {
                Then::act(look.sleep(self.until), Stage::Wait(self))
            }
            Ok(false) => Then::Fail(self.goal.timed_out(&look.gate)),
            Err(never) => Then::Fail(never),
        })
    }
}

impl Goal {
    fn is_met(self, gate: &Gate) -> Result<bool> {
        let never = match (self, gate.view().authority) {
            (Self::Settled, _) => return Ok(gate.settlement.is_some()),
            (Self::Returned, _) if gate.returning.is_none() => {
                return Err(Error::not_allowed("the work has not been taken back"));
            }
            (Self::Returned, _) => return Ok(gate.closing().is_some()),
            (Self::Approved, _) if gate.awaits_approval() => return Ok(false),
            (Self::Approved, _) => return gate.check_approved().map(|()| true),
            (_, Authority::Untracked) => "was delegated with no authority",
            (_, Authority::Granted) if gate.closing().is_some() => "was not taken back",
            (_, authority) => return Ok(authority == Authority::Denied),
        };
        Err(Error::not_allowed(format!(
            "the work {never}, so its token is not revoked"
        )))
    }

    fn timed_out(self, gate: &Gate) -> Error {
        match self {
            Self::Settled | Self::Returned => gate.still_held(),
            Self::Approved => Kind::TimedOut(format!(
                "delegation {} still awaits approval",
                gate.terms.id
            ))
            .into(),
            Self::Denied => Kind::TimedOut(format!(
                "the authority of delegation {} is still {}",
                gate.terms.id,
                delegation::name_of(gate.view().authority)
            ))
            .into(),
        }
    }
}
