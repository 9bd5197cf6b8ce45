//! Everything that could happen next.

use super::auditor::Call;
use super::host::{Mishap, Phase, Role};
use super::setting::{Undo, Way};
use super::shop::{Ask, Said};
use super::world::World;
use crate::clock::START;
use crate::provider::Refund;

/// Only so many of the latest wishes and lives are come back to, so that their moves meet.
const RECENT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    // With no index.
    Order,
    WakeWorker,
    Crash,
    /// Its index is the time that passes.
    Pass,

    // Of a life.
    TakeBack,

    // Of a wish.
    CallAgain,
    CallWithTheToken,
    CallAsAnother,
    ListOrders,
    UndoByAgent,

    // Of a process.
    GoOn,
    Leave,
    /// The request never arrives.
    Lose,
    /// Its sender gives up, and it may still arrive.
    TimeOut,
    /// There is no connection.
    TurnAway,
    Decline,
    FailBeforeOrdering,
    FailAfterOrdering,
    LoseAnswer,
    /// A proxy gives a 502 in the answer's place.
    SwapAnswer,

    // Of a stray.
    Land,
    /// The agent's task fails, and what it had set going lands.
    FailTask,
    Overrun,

    // Of a charge.
    Settle,
    Bounce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub kind: Kind,
    pub index: usize,
    /// An agent's call bears its own key.
    pub is_keyed: bool,
    /// With how many chances to strike it lets pass first.
    pub mishap: Option<(Mishap, u8)>,
}

impl Kind {
    pub const COUNT: usize = Self::Bounce as usize + 1;

    pub fn at(self, index: usize) -> Move {
        Move {
            kind: self,
            index,
            is_keyed: false,
            mishap: None,
        }
    }

    pub fn runs_the_engine(self) -> bool {
        (self as usize) <= Self::GoOn as usize && !matches!(self, Self::Crash | Self::Pass)
    }
}

impl World {
    /// All but `Order` and `Pass`, which are always possible.
    pub fn moves(&self, moves: &mut Vec<Move>) {
        use Kind::*;
        let mut offer = |kind: Kind, index, is_possible| {
            if is_possible {
                moves.push(kind.at(index));
            }
        };
        let recent = |count: usize| count.saturating_sub(RECENT).max(self.is_proven.into())..count;
        let has_worker = self.processes.iter().any(|it| it.role == Role::Worker);
        let is_due = self.due_at().is_some_and(|at| at <= self.now);
        offer(WakeWorker, 0, is_due && !has_worker);
        offer(Crash, 0, !self.processes.is_empty());
        for life in recent(self.lives.len()) {
            let row = self.lives[life].hold.as_ref().map(|it| it.row());
            let has_money = row.is_some_and(|it| it.held > 0 || (it.is_paid && !it.is_unsettled));
            offer(TakeBack, life, has_money);
        }
        for index in recent(self.wishes.len()).filter(|_| self.setting.way.is_gateway()) {
            let wish = &self.wishes[index];
            let can_undo = wish.charge.is_some() && self.setting.undo != Undo::Missing;
            offer(CallAgain, index, true);
            offer(CallWithTheToken, index, wish.token.is_some());
            offer(CallAsAnother, index, true);
            offer(ListOrders, index, self.charges_for(index).next().is_some());
            offer(UndoByAgent, index, can_undo);
        }
        for (index, process) in self.processes.iter().enumerate() {
            offer(GoOn, index, !matches!(process.phase, Phase::Asleep));
            offer(
                Leave,
                index,
                process.role == Role::Call && !process.caller_has_gone,
            );
            match &process.phase {
                Phase::Asking(request) => {
                    for kind in [Lose, TimeOut, TurnAway] {
                        offer(kind, index, true);
                    }
                    for kind in [Decline, FailBeforeOrdering, FailAfterOrdering] {
                        offer(kind, index, matches!(request.ask, Ask::Order { .. }));
                    }
                }
                Phase::Answered(Said::Silence | Said::NotStarted | Said::BadGateway) => {}
                Phase::Answered(_) => {
                    offer(LoseAnswer, index, true);
                    offer(SwapAnswer, index, true);
                }
                _ => {}
            }
        }
        for (index, stray) in self.strays.iter().enumerate() {
            let orders = matches!(stray.request.ask, Ask::Order { .. });
            offer(Land, index, true);
            offer(FailTask, index, orders && self.setting.way == Way::Agent);
            offer(
                Overrun,
                index,
                orders && stray.gone_at.is_some() && !stray.is_late,
            );
        }
        for id in self.pending_charges() {
            offer(Settle, id, true);
            offer(
                Bounce,
                id,
                self.shop.books.charges[id].refund == Refund::None,
            );
        }
    }

    /// Gives false if the move has a mishap, and that did not strike.
    pub fn make(&mut self, next: Move) -> bool {
        let Move {
            kind,
            index,
            is_keyed,
            ..
        } = next;
        let time = self.now - START;
        self.log(format_args!("{time}: {kind:?} {index}"));
        self.mishap = next.mishap;
        let is_a_fault = (Kind::Lose as usize..Kind::Land as usize).contains(&(kind as usize));
        if is_a_fault && let Some(life) = self.processes[index].life {
            self.lives[life].is_troubled = true;
        }
        let again = |is_keyed, token_of| Call {
            wish: index,
            is_keyed,
            token_of,
        };
        match kind {
            Kind::Order => self.order(is_keyed),
            Kind::WakeWorker => self.wake_worker(),
            Kind::Crash => self.crash(),
            Kind::Pass => self.pass(index as u64),
            Kind::TakeBack => self.take_back(index),
            Kind::CallAgain => self.call(again(is_keyed, None)),
            Kind::CallWithTheToken => {
                self.call(again(
                    false,
                    self.wishes[index].token.as_ref().map(|it| it.0),
                ));
            }
            Kind::CallAsAnother => self.call_as_another(index, is_keyed),
            Kind::ListOrders => self.list_orders(index),
            Kind::UndoByAgent => self.undo_by_agent(index),
            Kind::GoOn => self.go_on(index),
            Kind::Leave => self.leave(index),
            Kind::Lose => self.answer(index, Self::lose),
            Kind::TimeOut => self.answer(index, |world, it| world.give_up(it, world.now)),
            Kind::TurnAway => self.answer(index, Self::turn_away),
            Kind::Decline => self.answer(index, Self::decline),
            Kind::FailBeforeOrdering => self.answer(index, |world, it| world.fail(it, false)),
            Kind::FailAfterOrdering => self.answer(index, |world, it| world.fail(it, true)),
            Kind::LoseAnswer => self.swap_answer(index, Said::Silence),
            Kind::SwapAnswer => self.swap_answer(index, Said::BadGateway),
            Kind::Land => self.land(index),
            Kind::FailTask => {
                let stray = self.strays.remove(index);
                self.lives[stray.request.life].is_troubled = true;
                self.fail(&stray.request, true);
            }
            Kind::Overrun => self.overrun(index),
            Kind::Settle => self.settle(index, true),
            Kind::Bounce => self.settle(index, false),
        }
        self.mishap.take().is_none()
    }
}
