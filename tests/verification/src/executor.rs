//! The supplier's agent, which follows its script through the engine's commands.

use holdback::engine::supplier::{self, Command, Reply};

use crate::a2a::Status;
use crate::auditor::Sight;
use crate::host::{Failure, Outcome};
use crate::setting::{Act, Effect, Flaw};
use crate::world::{Deal, World};

#[derive(Clone, Copy, Debug, Hash)]
pub struct Executor {
    task: u8,
    /// Its place in the script. Past the end, it completes in the ledger, and then in the task store.
    at: usize,
    pub poise: Poise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Poise {
    Ready,
    Waiting,
    /// The effect failed or timed out. It may try again, go on without it, or fail the task.
    Stumbled,
}

impl Executor {
    pub fn new(task: u8, at: usize) -> Self {
        let poise = Poise::Ready;
        Self { task, at, poise }
    }
}

impl Deal {
    pub fn go_on(&mut self) {
        if let Some(executor) = &mut self.executor {
            *executor = Executor::new(executor.task, executor.at + 1);
        }
    }

    pub fn stop_waiting(&mut self) {
        for attempt in &mut self.attempts {
            attempt.is_awaited = false;
        }
        self.set_poise(Poise::Stumbled);
    }

    fn set_poise(&mut self, poise: Poise) {
        if let Some(executor) = &mut self.executor {
            executor.poise = poise;
        }
    }
}

impl World {
    pub(crate) fn execute(&mut self, deal: usize) {
        let this = &mut self.deals[deal];
        let Executor { task, at, poise } = this.executor.expect("an executor runs");
        match this.plan.script.get(at).copied() {
            Some(Act::Effect(effect)) => {
                let number = this.plan.effects_before(at);
                let has_begun = self.begin_effect(deal, number, effect);
                if has_begun && poise == Poise::Stumbled {
                    self.reach("effect_retried");
                }
            }
            Some(Act::Ask) => {
                if let Some(status) = self.publish(deal, Status::InputRequired) {
                    self.deals[deal].executor = None;
                    if let Some(task) = self.deals[deal].set_status(task, status) {
                        task.resume_at = at + 1;
                    }
                }
            }
            None if at == this.plan.script.len() => {
                if self.publish(deal, Status::Completed).is_some() {
                    self.deals[deal].go_on();
                }
            }
            None => {
                this.executor = None;
                this.set_status(task, Status::Completed);
            }
        }
    }

    /// The status that may go out. With none, the executor has ended or will ask again.
    fn publish(&mut self, deal: usize, status: Status) -> Option<Status> {
        let publish = Command::Publish {
            work: self.deals[deal].work(),
            state: status.state(),
            asked: None,
        };
        self.deals[deal].set_poise(Poise::Waiting);
        let outcome = self.ask_ledger(deal, publish);
        self.deals[deal].set_poise(Poise::Ready);
        match outcome {
            Ok(Reply::Publication(it)) if it.state == status.state() => return Some(status),
            Ok(Reply::Publication(it)) => self.end_short(deal, Status::of(it.state)),
            Ok(other) => panic!("a status is answered with {other:?}"),
            Err(Failure::Unfinished) => {}
            Err(Failure::Died) => self.deals[deal].executor = None,
            Err(failure) if failure.is("fenced") => self.end_short(deal, Status::Canceled),
            Err(_) => self.end_short(deal, Status::Failed),
        }
        None
    }

    /// Whether an attempt is now in flight.
    fn begin_effect(&mut self, deal: usize, number: usize, effect: Effect) -> bool {
        let effect = supplier::Effect {
            work: self.deals[deal].work(),
            kind: format!("order{number}"),
            name: None,
            arguments: r#"{"chairs":40}"#.to_owned(),
            lease: self.next_lease(deal),
            idempotent: effect.idempotent,
            verifiable: effect.verifiable,
        };
        self.deals[deal].set_poise(Poise::Waiting);
        match self.ask_ledger(deal, Command::Effect(effect)) {
            Err(Failure::Unfinished) => return true,
            Err(failure) if failure.is("fenced") && self.has(Flaw::IgnoresTheFence) => {
                self.show(deal, Sight::EffectBegun);
            }
            outcome => self.end_effect(deal, number, outcome.map(drop)),
        }
        false
    }

    /// The executor hears what came of the effect that it was waiting for.
    pub(crate) fn end_effect(&mut self, deal: usize, number: usize, outcome: Outcome<()>) {
        let this = &mut self.deals[deal];
        match outcome {
            Ok(()) => {
                this.orders[number].confirmed = true;
                this.go_on();
            }
            Err(Failure::Died) => this.executor = None,
            Err(failure) if failure.is("fenced") => self.end_short(deal, Status::Canceled),
            Err(_) => this.set_poise(Poise::Stumbled),
        }
    }

    pub(crate) fn watch_fence(&mut self, deal: usize) {
        let work = self.deals[deal].work();
        if self.ask_ledger(deal, Command::WatchFence { work }).is_ok() {
            self.end_short(deal, Status::Canceled);
        }
    }

    /// Work that does not complete is not paid for, so its server raises the fence.
    pub(crate) fn end_short(&mut self, deal: usize, status: Status) {
        let this = &mut self.deals[deal];
        this.stop_waiting();
        let Some(executor) = this.executor.take() else {
            return;
        };
        this.set_status(executor.task, status);
        let work = this.work();
        if self.uses_ledger(deal)
            && let Ok(Reply::Fenced { fenced: true }) =
                self.ask_ledger(deal, Command::Cancel { work })
        {
            self.show(deal, Sight::FenceRaised);
        }
    }
}
