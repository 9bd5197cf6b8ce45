//! Everything that can happen next to one delegation.

use holdback::engine::Command;

use crate::a2a::{Call, Status};
use crate::clock::START;
use crate::downstream::Fate;
use crate::executor::Poise;
use crate::host::{Origin, Side};
use crate::network::Leg;
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    // The buyer.
    Delegate,
    Reconnect,
    WakeBuyer,
    /// `index` names a command that sleeps.
    EndSleep,
    Answer,
    Revoke,
    Accept,
    /// Work that was paid for is returned.
    TakeBack,
    RevokeIdentity,
    Rule,
    ExpireToken,
    CrashBuyer,

    // The network. `index` names an exchange, on its way out or back.
    Deliver,
    /// Dropped, and so is the command that waits for it. This is also a crash between the buyer's
    /// save and its request, or between the response and its save.
    Lose,
    /// The buyer is told "no answer", and the request may still arrive.
    TimeOut,
    /// A request is delivered, with a copy left to arrive at any later time.
    Repeat,
    /// A gatekeeper refuses the request for good: 403, 404 or a redirect.
    TurnAway,
    /// No connection is made, or a gatekeeper answers 429.
    PutOff,
    /// A proxy swaps the supplier's answer for an HTML page, with 403 or 502.
    SwapAnswer,
    Push,
    Forge,

    // The executor.
    Execute,
    /// It stops waiting for an attempt, which goes on.
    GiveUp,
    /// It goes on without an effect that failed.
    Skip,
    Fail,
    /// Its server sees the fence, and stops it.
    Stop,

    // The downstream system. `index` names an attempt.
    Land,
    Refuse,
    /// The handler raises, and its order may land all the same.
    Raise,
    Report,
    /// Time passes to the end of a lease.
    EndLease,

    // The supplier's worker. `index` names a call of an undo, a read-back or the signer.
    WakeSupplier,
    /// A second replica's worker wakes while the first one's jobs are still running.
    WakeTwin,
    Work,
    FailJob,

    // What else befalls the supplier.
    ThirdPartyCancel,
    Repair,
    CrashSupplier,
    Purge,
    Backup,
    /// `index` is 1 if the task store goes back with the ledger's.
    Restore,
    /// It is deployed in a build without the extension.
    RollBack,
    RollForward,
    RotateKey,
}

/// What can go wrong with a commit, on either side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mishap {
    /// It lands, and the process dies before it does anything more.
    Dies,
    StoreFails,
    /// It lands, and the store is taken to have failed.
    CommitUnheard,
    /// Between the step's reads and its commit, another process makes a whole move of this kind.
    Race {
        deal: usize,
        rival: Kind,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub kind: Kind,
    pub index: usize,
    /// Picks among the forms that a move of this kind can take.
    pub form: u16,
    /// It strikes once this many of the move's commits have gone well.
    pub mishap: Option<(Mishap, u8)>,
}

/// The mishap of the move that is being made.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Striking {
    ahead: Option<(Mishap, u8)>,
    pub has_struck: bool,
}

impl Striking {
    pub fn may_disturb(&self) -> bool {
        self.has_struck || self.ahead.is_some()
    }
}

impl Kind {
    pub const COUNT: usize = Self::RotateKey as usize + 1;

    /// What happens when all goes well.
    pub const ORDINARY: [Self; 12] = [
        Self::Delegate,
        Self::WakeBuyer,
        Self::EndSleep,
        Self::Answer,
        Self::Deliver,
        Self::Execute,
        Self::Skip,
        Self::Stop,
        Self::Land,
        Self::Report,
        Self::WakeSupplier,
        Self::Work,
    ];

    pub fn at(self, index: usize) -> Move {
        Move {
            kind: self,
            index,
            form: 0,
            mishap: None,
        }
    }

    /// Whether it runs a command that may commit.
    pub fn may_commit(self) -> bool {
        use Kind::*;
        let by_the_buyer = [Delegate, WakeBuyer, Answer, Revoke, Accept, RevokeIdentity];
        let by_the_supplier = [Execute, Fail, Report, WakeSupplier, Work, ThirdPartyCancel];
        let by_either = [Deliver, TimeOut, Rule, TakeBack, Purge];
        (by_the_buyer
            .iter()
            .chain(&by_the_supplier)
            .chain(&by_either))
        .any(|it| *it == self)
    }
}

impl World {
    /// Every move that is possible now.
    pub(crate) fn moves(&self, deal: usize, moves: &mut Vec<Move>) {
        use Kind::*;
        let mut offer = |possible: bool, kinds: &[Kind], index| {
            if possible {
                moves.extend(kinds.iter().map(|kind| kind.at(index)));
            }
        };
        let (deal, now) = (&self.deals[deal], self.clock.read());
        let is_due = |due_at: Option<u64>| due_at.is_some_and(|at| at <= now);

        let Some(hold) = &deal.hold else {
            return offer(true, &[Delegate, Reconnect], 0);
        };
        let is_wanted = hold.is_open() && !hold.owes_undo();
        let may_answer = hold.task == "interrupted" && !deal.awaits(Call::Answer);
        offer(is_due(hold.due_at), &[WakeBuyer], 0);
        offer(is_wanted && may_answer, &[Answer], 0);
        offer(is_wanted, &[Revoke], 0);
        offer(hold.is_open() && hold.task == "completed", &[Accept], 0);
        offer(hold.reason.as_deref() == Some("completed"), &[TakeBack], 0);
        offer(hold.is_open(), &[RevokeIdentity, Rule], 0);
        offer(true, &[ExpireToken, CrashBuyer, Forge], 0);
        (0..deal.sleepers.len()).for_each(|index| offer(true, &[EndSleep], index));

        for (index, exchange) in deal.network.iter().enumerate() {
            let is_awaited = exchange.waiting.is_some();
            let is_out = matches!(exchange.leg, Leg::Out);
            let is_answered = matches!(exchange.leg, Leg::Back(_)) && deal.is_cooperative;
            offer(deal.can_deliver(exchange), &[Deliver], index);
            offer(is_awaited, &[Lose, TimeOut], index);
            offer(is_awaited && is_out, &[Repeat, TurnAway, PutOff], index);
            offer(is_awaited && is_answered, &[SwapAnswer], index);
        }

        let task = deal.tasks.first().map(|task| task.status);
        offer(task.is_some() && deal.push_token.is_some(), &[Push], 0);
        offer(task.is_some_and(Status::is_running), &[ThirdPartyCancel], 0);

        let poise = deal.executor.map(|executor| executor.poise);
        let is_fenced = deal.ledger.as_ref().is_some_and(|row| row.fenced == 1);
        let is_free = poise.is_some_and(|it| it != Poise::Waiting);
        offer(is_free, &[Execute, Fail], 0);
        offer(poise == Some(Poise::Waiting), &[GiveUp], 0);
        offer(poise == Some(Poise::Stumbled), &[Skip], 0);
        offer(
            poise.is_some() && is_fenced && self.has_extension,
            &[Stop],
            0,
        );
        for (index, attempt) in deal.attempts.iter().enumerate() {
            let is_in_flight = attempt.fate == Fate::InFlight;
            offer(is_in_flight, &[Land, Refuse], index);
            offer(!is_in_flight, &[Report], index);
            offer(attempt.waiting.is_some(), &[Raise], index);
        }
        offer(deal.last_lease_ends_at > now, &[EndLease], 0);

        if let Some(row) = deal.ledger.as_ref().filter(|_| self.has_extension) {
            let is_idle = deal.callbacks.is_empty();
            offer(is_due(row.due_at) && is_idle, &[WakeSupplier], 0);
            offer(is_due(row.due_at) && !is_idle, &[WakeTwin], 0);
            offer(row.finished == 1, &[Purge], 0);
            offer(row.attention == 1 && is_fenced, &[Repair], 0);
        }
        for (index, callback) in deal.callbacks.iter().enumerate() {
            offer(true, &[Work], index);
            offer(callback.result.is_none(), &[FailJob], index);
        }

        offer(true, &[CrashSupplier], 0);
        offer(
            self.has_extension,
            &[Backup, Restore, RollBack, RotateKey],
            0,
        );
        offer(self.has_extension, &[Restore], 1);
        let is_rolled_back = self.setting.cooperative && !self.has_extension;
        offer(is_rolled_back, &[RollForward], 0);
    }

    /// Makes a move, starts the jobs that it gives, and has the auditor judge what that leaves.
    pub fn make(&mut self, deal: usize, next: Move) {
        self.make_starting(deal, next, &mut |_| true);
    }

    /// As `make`. A job that is not `wanted` is lost, as in a crash.
    pub(crate) fn make_starting(
        &mut self,
        deal: usize,
        next: Move,
        wanted: &mut dyn FnMut(&Origin) -> bool,
    ) {
        let seconds = self.clock.read().wrapping_sub(START).cast_signed() as f64 / 1000.0;
        let id = self.deals[deal].id.clone();
        self.log(format_args!("{id} {:?} at {seconds:.3} s", next.kind));
        self.striking = Striking {
            ahead: next.mishap,
            has_struck: false,
        };
        self.begin(deal, next);
        self.start_jobs(wanted);
        for deal in 0..self.deals.len() {
            self.deals[deal].tidy();
            self.judge(self.deals[deal].auditor.check(self.truth(deal)));
        }
    }

    pub(crate) fn mishap_at_commit(&mut self) -> Option<Mishap> {
        let (mishap, commits) = self.striking.ahead.take()?;
        if commits > 0 {
            self.striking.ahead = Some((mishap, commits - 1));
            return None;
        }
        if !matches!(mishap, Mishap::Race { .. }) {
            self.log(format_args!("    at the commit: {mishap:?}"));
            self.striking.has_struck = true;
        }
        Some(mishap)
    }

    pub(crate) fn make_rival_move(&mut self, deal: usize, kind: Kind) {
        let mut moves = Vec::new();
        self.moves(deal, &mut moves);
        if let Some(rival) = moves.into_iter().find(|it| it.kind == kind) {
            let id = self.deals[deal].id.clone();
            self.log(format_args!("    before the commit, {id} {kind:?}:"));
            let patience = self.patience.take();
            self.begin(deal, rival);
            (self.patience, self.striking.has_struck) = (patience, true);
            self.log(format_args!("    and now the commit"));
        }
    }

    pub(crate) fn wake(&mut self, side: Side) {
        drop(self.run(side, None, Command::Work {}));
    }

    fn begin(&mut self, deal: usize, next: Move) {
        let Move { index, form, .. } = next;
        match next.kind {
            Kind::Delegate => self.delegate(deal),
            Kind::Reconnect => self.connect(),
            Kind::WakeBuyer => self.wake_buyer(),
            Kind::EndSleep => self.end_sleep(deal, index),
            Kind::Answer => self.answer(deal),
            Kind::Revoke => self.revoke(deal),
            Kind::Accept => self.accept(deal),
            Kind::TakeBack => self.take_back(deal),
            Kind::RevokeIdentity => self.revoke_identity(),
            Kind::Rule => self.rule(deal, form),
            Kind::ExpireToken => self.tokens.live += 1,
            Kind::CrashBuyer => self.crash_buyer(),
            Kind::Deliver => self.deliver(deal, index, form),
            Kind::Lose => drop(self.deals[deal].network.remove(index)),
            Kind::TimeOut => self.time_out(deal, index),
            Kind::Repeat => self.repeat(deal, index),
            Kind::TurnAway => self.turn_away(deal, index, form),
            Kind::PutOff => self.put_off(deal, index, form),
            Kind::SwapAnswer => self.swap_answer(deal, index, form),
            Kind::Push => self.push(deal),
            Kind::Forge => self.forge(deal, form),
            Kind::Execute => self.execute(deal),
            Kind::GiveUp => self.deals[deal].stop_waiting(),
            Kind::Skip => self.deals[deal].go_on(),
            Kind::Fail => self.end_short(deal, Status::Failed),
            Kind::Stop => self.watch_fence(deal),
            Kind::Land => self.land(deal, index),
            Kind::Refuse => self.conclude(deal, index, Fate::Refused),
            Kind::Raise => self.raise(deal, index),
            Kind::Report => self.report(deal, index),
            Kind::EndLease => self.end_lease(deal),
            Kind::WakeSupplier => self.wake(Side::Supplier),
            Kind::WakeTwin => self.wake_twin(deal),
            Kind::Work => self.work(deal, index),
            Kind::FailJob => self.fail_job(deal, index),
            Kind::ThirdPartyCancel => self.cancel_for_a_third_party(deal),
            Kind::Repair => self.repair(deal),
            Kind::CrashSupplier => self.restart_supplier(),
            Kind::Purge => self.purge(),
            Kind::Backup => self.back_up(),
            Kind::Restore => self.restore(index == 1),
            Kind::RollBack => self.deploy(false),
            Kind::RollForward => self.deploy(true),
            Kind::RotateKey => self.rotate_key(),
        }
    }
}
