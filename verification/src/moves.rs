//! Everything that can happen next to one delegation.

use holdback::gate;
use holdback::wit::gate::{Obligation, TaskState};

use crate::executor::{Fate, Poise};
use crate::wire::{Leg, Status};
use crate::world::{Deal, Scene};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    // The buyer's host.
    Submit,
    WakeGate,
    /// Of the actions that were handed out and saved, only the one at `index` is started. The rest
    /// are lost, as in a crash.
    WakeGateForOne,
    Answer,
    Revoke,
    Accept,
    RevokeIdentity,
    Rule,

    // The network. `index` names an exchange, on its way out or back.
    Deliver,
    /// Dropped, with no outcome. This is also a crash between the buyer's save and its action, or
    /// between the answer and its save.
    Lose,
    /// The buyer is told "no answer", and the message may still arrive.
    TimeOut,
    /// Delivered, with a copy left to arrive at any later time.
    Repeat,
    /// A gatekeeper answers 403.
    TurnAway,
    /// The supplier saves the ledger's step, and that process dies before it acts or answers.
    ServeAndCrash,
    Push,
    Forge,

    // The executor.
    Execute,
    /// It stops waiting for an attempt, which goes on.
    GiveUp,
    /// It goes on without an effect that failed.
    Skip,
    Fail,

    // The downstream system. `index` names an attempt.
    Land,
    Refuse,
    Report,
    /// The report is saved, and the store's answer is lost, so the host will report again.
    ReportUnheard,
    /// Time passes to the end of a lease.
    EndLease,

    // The ledger's worker. `index` names a job.
    WakeLedger,
    /// A second replica takes the row while the first one's jobs are still running.
    WakeTwin,
    Work,
    FailJob,

    // What else befalls the supplier.
    ThirdPartyCancel,
    Repair,
    Crash,
    Purge,
    Backup,
    /// `index` is 1 if the task store goes back with the ledger's.
    Restore,
    RotateKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub kind: Kind,
    pub index: usize,
}

impl Kind {
    /// What happens when all goes well.
    pub const ORDINARY: [Self; 10] = [
        Self::Submit,
        Self::WakeGate,
        Self::Answer,
        Self::Deliver,
        Self::Execute,
        Self::Land,
        Self::Report,
        Self::WakeLedger,
        Self::Work,
        Self::Skip,
    ];

    pub fn at(self, index: usize) -> Move {
        Move { kind: self, index }
    }
}

impl Deal {
    /// Every move that is possible at the time `now`.
    pub(crate) fn moves(&self, now: u64, moves: &mut Vec<Move>) {
        use Kind::*;
        let mut offer = |possible: bool, kinds: &[Kind], index| {
            if possible {
                moves.extend(kinds.iter().map(|kind| kind.at(index)));
            }
        };
        let is_due = |wake_at: Option<u64>| wake_at.is_some_and(|at| at <= now);

        let view = &self.gate.view;
        let is_open = view.obligation != Obligation::Closed;
        let is_wanted = is_open && !self.gate.owes_undo;
        let may_answer = view.task == TaskState::Interrupted && !self.awaits("answer");
        offer(is_wanted && view.task == TaskState::Unsent, &[Submit], 0);
        offer(is_due(self.gate.wake_at), &[WakeGate], 0);
        offer(is_wanted && may_answer, &[Answer], 0);
        offer(is_wanted, &[Revoke], 0);
        offer(is_open && view.task == TaskState::Completed, &[Accept], 0);
        offer(is_open, &[RevokeIdentity], 0);
        offer(is_open && !is_wanted, &[Rule], 0);
        offer(true, &[Forge, Crash, Backup, Restore, RotateKey], 0);
        offer(true, &[Restore], 1);

        for (index, exchange) in self.network.iter().enumerate() {
            let is_request = matches!(exchange.leg, Leg::Request(_));
            let writes = matches!(exchange.ticket, "send" | "answer" | "cancel" | "compensate");
            offer(true, &[Deliver], index);
            offer(!exchange.late, &[Lose, TimeOut, Repeat], index);
            offer(is_request && !exchange.late, &[TurnAway], index);
            offer(is_request && writes, &[ServeAndCrash], index);
        }

        let task = self.tasks.first().map(|task| task.status);
        offer(task.is_some() && view.task_id.is_some(), &[Push], 0);
        offer(task.is_some_and(Status::is_running), &[ThirdPartyCancel], 0);

        let poise = self.executor.map(|executor| executor.poise);
        offer(
            poise.is_some_and(|it| it != Poise::Waiting),
            &[Execute, Fail],
            0,
        );
        offer(poise == Some(Poise::Waiting), &[GiveUp], 0);
        offer(poise == Some(Poise::Stumbled), &[Skip], 0);
        for (index, attempt) in self.attempts.iter().enumerate() {
            offer(attempt.fate == Fate::InFlight, &[Land, Refuse], index);
            offer(
                attempt.fate != Fate::InFlight,
                &[Report, ReportUnheard],
                index,
            );
        }
        offer(self.last_lease_ends_at > now, &[EndLease], 0);

        if let Some(row) = &self.ledger {
            let wake = if self.jobs.is_empty() {
                WakeLedger
            } else {
                WakeTwin
            };
            offer(is_due(row.wake_at), &[wake], 0);
            offer(row.view.finished, &[Purge], 0);
            offer(row.view.attention && row.view.fenced, &[Repair], 0);
        }
        for (index, job) in self.jobs.iter().enumerate() {
            offer(true, &[Work], index);
            offer(job.finding.is_none(), &[FailJob], index);
        }
    }
}

impl Scene<'_> {
    /// Makes a move that concerns this delegation alone.
    pub(crate) fn make(&mut self, Move { kind, index }: Move) {
        match kind {
            Kind::Submit => self.call_gate(gate::submit),
            Kind::WakeGate => self.call_gate(gate::advance),
            Kind::WakeGateForOne => self.wake_gate_for_one(index),
            Kind::Answer => self.call_gate(gate::answer),
            Kind::Revoke => self.revoke(),
            Kind::Accept => self.accept(),
            Kind::RevokeIdentity => self.revoke_identity(),
            Kind::Rule => self.rule(index),
            Kind::Deliver => self.deliver(index),
            Kind::Lose => drop(self.deal.network.remove(index)),
            Kind::TimeOut => self.time_out(index),
            Kind::Repeat => self.repeat(index),
            Kind::TurnAway => self.turn_away(index),
            Kind::ServeAndCrash => self.serve_and_crash(index),
            Kind::Push => self.push(),
            Kind::Forge => self.forge(index),
            Kind::Execute => self.execute(),
            Kind::GiveUp => self.stop_waiting(),
            Kind::Skip => self.go_on(),
            Kind::Fail => self.end_short(Status::Failed),
            Kind::Land => self.land(index),
            Kind::Refuse => self.conclude(index, Fate::Refused),
            Kind::Report => self.report(index),
            Kind::ReportUnheard => drop(self.save_report(index)),
            Kind::EndLease => self.end_lease(),
            Kind::WakeLedger | Kind::WakeTwin => self.wake_ledger(),
            Kind::Work => self.work(index),
            Kind::FailJob => self.fail_job(index),
            Kind::ThirdPartyCancel => drop(self.cancel(self.deal.tasks[0].number, true)),
            Kind::Repair => self.repair(),
            Kind::Crash => self.crash(),
            Kind::Purge => self.purge(),
            Kind::Backup => self.back_up(),
            Kind::Restore => self.restore(index == 1),
            Kind::RotateKey => self.rotate_key(),
        }
    }
}
