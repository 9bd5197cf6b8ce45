//! The supplier's agent, its attempts at effects, and the downstream system that they land in.

use std::sync::Arc;

use holdback::ledger;
use holdback::wit::ledger::Intent;

use crate::auditor::{Sight, Truth};
use crate::wire::Status;
use crate::world::{Act, Downstream, Effect, Flaw, Leases, Plan, START, Scene};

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

#[derive(Clone, Debug, Hash)]
pub struct Attempt {
    effect: usize,
    /// Absent once the process that could report it has died.
    ticket: Option<Arc<str>>,
    is_awaited: bool,
    pub lease_ends_at: u64,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    InFlight,
    Landed,
    Refused,
}

/// What the downstream system has under one effect's key.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Order {
    pub stands: bool,
    was_undone: bool,
    /// The executor was told that it had been placed, and went on.
    confirmed: bool,
}

impl Order {
    pub fn void(&mut self) {
        (self.stands, self.was_undone) = (false, true);
    }
}

impl Executor {
    pub fn new(task: u8, at: usize) -> Self {
        let poise = Poise::Ready;
        Self { task, at, poise }
    }
}

impl Plan {
    pub(crate) fn effects(&self) -> impl Iterator<Item = Effect> {
        self.script.iter().filter_map(|act| match act {
            Act::Effect(effect) => Some(*effect),
            Act::Ask => None,
        })
    }

    /// How many effects come before this place in the script.
    fn effects_before(&self, at: usize) -> usize {
        let before = self.script[..at].iter();
        before.filter(|act| matches!(act, Act::Effect(_))).count()
    }
}

impl Scene<'_> {
    pub fn execute(&mut self) {
        let Executor { task, at, .. } = self.deal.executor.expect("an executor runs");
        let script = &self.deal.plan.script;
        match script.get(at).copied() {
            Some(Act::Effect(effect)) => self.begin(self.deal.plan.effects_before(at), effect),
            Some(Act::Ask) => {
                self.deal.executor = None;
                self.set_status(task, Status::InputRequired);
                if let Some(task) = self.task(task) {
                    task.resume_at = at + 1;
                }
            }
            None if at == script.len() => match self.call_existing(ledger::complete) {
                Ok(saved) if saved.decision == "complete" => self.go_on(),
                Ok(_) => {}
                Err(_) => self.end_short(Status::Canceled),
            },
            None => {
                self.deal.executor = None;
                self.set_status(task, Status::Completed);
            }
        }
    }

    fn begin(&mut self, number: usize, effect: Effect) {
        let now = self.shared.clock();
        let lease_ends_at = match self.shared.setting.leases {
            Leases::Lasting(lease) => now + lease,
            Leases::InSlots(slot) => self.deal.last_lease_ends_at.max(START) + slot,
        };
        let intent = Intent {
            kind: format!("order{number}"),
            name: None,
            arguments: "40 chairs".to_owned(),
            lease_ms: lease_ends_at - now,
            options: format!(
                r#"{{"idempotent":{},"verifiable":{}}}"#,
                effect.idempotent, effect.verifiable
            ),
        };
        let ticket = match self
            .call_existing(|state, home, now| ledger::begin(state, home, &intent, now))
        {
            Ok(saved) if saved.decision == "replay" => return self.confirm(number),
            Ok(saved) => Some(saved.actions[0].ticket.as_str().into()),
            Err(error) if error.code() == "fenced" && self.shared.has(Flaw::IgnoresTheFence) => {
                None
            }
            Err(error) if error.code() == "fenced" => return self.end_short(Status::Canceled),
            Err(_) => return self.set_poise(Poise::Stumbled),
        };
        if self
            .deal
            .executor
            .is_some_and(|it| it.poise == Poise::Stumbled)
        {
            self.shared.reach("effect_retried");
        }
        self.show(Sight::EffectBegun);
        self.set_poise(Poise::Waiting);
        self.deal.last_lease_ends_at = lease_ends_at.max(self.deal.last_lease_ends_at);
        self.deal.attempts.push(Attempt {
            effect: number,
            ticket,
            is_awaited: true,
            lease_ends_at,
            fate: Fate::InFlight,
        });
    }

    pub fn land(&mut self, index: usize) {
        let attempt = &self.deal.attempts[index];
        let effect = attempt.effect;
        if attempt.lease_ends_at <= *self.shared.supplier_time {
            self.shared.reach("lease_outlived");
        }
        if self.is_blocked(effect) {
            return self.conclude(index, Fate::Refused);
        }
        self.deal.orders[effect].stands = true;
        self.conclude(index, Fate::Landed);
    }

    pub fn conclude(&mut self, index: usize, fate: Fate) {
        let attempt = &mut self.deal.attempts[index];
        attempt.fate = fate;
        self.shared
            .log(format_args!("    order {}: {fate:?}", attempt.effect));
        if attempt.ticket.is_none() {
            self.deal.attempts.remove(index);
        }
    }

    pub fn report(&mut self, index: usize) {
        let stands = self.save_report(index);
        let attempt = self.deal.attempts.remove(index);
        match (attempt.is_awaited, stands) {
            (true, true) => self.confirm(attempt.effect),
            (true, false) => self.set_poise(Poise::Stumbled),
            (false, _) => {}
        }
    }

    /// Whether the host may tell its executor that the effect was done.
    pub fn save_report(&mut self, index: usize) -> bool {
        let attempt = self.deal.attempts[index].clone();
        let ticket = attempt.ticket.expect("only a living process reports");
        let committed = attempt.fate == Fate::Landed;
        if committed {
            self.show(Sight::FactsChanged);
        }
        self.overtake_signing();
        let saved = self
            .call_existing(|state, home, now| ledger::report(state, home, &ticket, committed, now));
        let takes_any = self.shared.has(Flaw::TakesALateCommitAsDone);
        committed && saved.is_ok_and(|saved| saved.decision == "recorded" || takes_any)
    }

    fn confirm(&mut self, effect: usize) {
        self.deal.orders[effect].confirmed = true;
        self.go_on();
    }

    pub fn go_on(&mut self) {
        if let Some(executor) = &mut self.deal.executor {
            *executor = Executor::new(executor.task, executor.at + 1);
        }
    }

    pub fn stop_waiting(&mut self) {
        for attempt in &mut self.deal.attempts {
            attempt.is_awaited = false;
        }
        self.set_poise(Poise::Stumbled);
    }

    /// Work that does not complete is not paid for, so its host raises the fence.
    pub fn end_short(&mut self, status: Status) {
        self.stop_waiting();
        if let Some(executor) = self.deal.executor.take() {
            self.fence_task(executor.task);
            self.set_status(executor.task, status);
        }
    }

    fn set_poise(&mut self, poise: Poise) {
        if let Some(executor) = &mut self.deal.executor {
            executor.poise = poise;
        }
    }

    pub fn orphan_attempts(&mut self) {
        self.deal.attempts.retain_mut(|attempt| {
            (attempt.ticket, attempt.is_awaited) = (None, false);
            attempt.fate == Fate::InFlight
        });
    }

    pub fn end_lease(&mut self) {
        let ends_at = match self.shared.setting.leases {
            Leases::Lasting(_) => self.deal.last_lease_ends_at,
            Leases::InSlots(slot) => START + ((*self.shared.now - START) / slot + 1) * slot,
        };
        *self.shared.now = ends_at.max(*self.shared.now);
        *self.shared.supplier_time = ends_at.max(*self.shared.supplier_time);
    }

    /// A lease holds: when it has ended by any replica's clock, the attempt can no longer land.
    /// Where keys are blocked downstream, it need not hold.
    pub fn expire_attempts(&mut self) {
        if self.shared.setting.downstream == Downstream::BlocksKeys
            || self.shared.has(Flaw::EffectOutlivesLease)
        {
            return;
        }
        let now = *self.shared.supplier_time;
        let has_expired = |it: &Attempt| it.fate == Fate::InFlight && it.lease_ends_at <= now;
        if self
            .deal
            .attempts
            .iter()
            .any(|it| has_expired(it) && it.is_awaited)
        {
            self.set_poise(Poise::Stumbled);
        }
        self.deal.attempts.retain(|it| !has_expired(it));
    }

    fn is_blocked(&self, effect: usize) -> bool {
        self.shared.setting.downstream == Downstream::BlocksKeys
            && self.deal.orders[effect].was_undone
    }

    pub fn truth(&self) -> Truth {
        let (orders, attempts) = (&self.deal.orders, &self.deal.attempts);
        Truth {
            stands: orders.iter().any(|order| order.stands),
            can_land: attempts
                .iter()
                .any(|it| it.fate == Fate::InFlight && !self.is_blocked(it.effect)),
            confirmed_order_voided: orders.iter().any(|order| order.confirmed && !order.stands),
        }
    }
}
