//! The supplier's handlers and its signer, and the downstream system in which orders land.

use std::sync::Arc;

use holdback::engine::supplier::{Handled, Handler, Role};
use holdback::engine::{Answer, Cause};

use crate::auditor::{Sight, Truth};
use crate::clock::{Limit, START};
use crate::fingerprint::Aside;
use crate::host::{Failure, Side, Waiting};
use crate::keys::SUPPLIER_KEYS;
use crate::network::failed;
use crate::setting::{Downstream, Flaw, Time, Undo, dollars};
use crate::world::{Deal, World};

/// One call of an effect's `apply`.
#[derive(Clone)]
pub struct Attempt {
    pub effect: usize,
    /// None once the handler has raised, or its process has died.
    pub waiting: Option<Waiting>,
    /// The executor has not stopped waiting for it.
    pub is_awaited: bool,
    pub lease: Limit,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    InFlight,
    Landed,
    Refused,
    /// Its lease ended first, and it will never land.
    Expired,
}

/// A call of an undo, a read-back or the signer.
#[derive(Clone, Hash)]
pub struct Callback {
    purpose: Purpose,
    pub waiting: Waiting,
    /// It has been performed, with this result, which the engine has yet to be told.
    pub result: Option<Finding>,
    /// How often the ledger has since been told something that may have made it stale.
    overtaken: u8,
}

#[derive(Clone, Debug, Hash)]
enum Purpose {
    Undo(usize),
    Verify(usize),
    Sign { input: Aside<Arc<str>>, key: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finding {
    Undone { fee: u64 },
    Irreversible,
    IsGone(bool),
}

/// What the downstream system has under one effect's key.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Order {
    pub stands: bool,
    was_undone: bool,
    /// The executor was told that it had been placed, and went on.
    pub confirmed: bool,
}

impl Order {
    pub fn void(&mut self) {
        (self.stands, self.was_undone) = (false, true);
    }
}

pub fn effect_number(kind: &str) -> usize {
    let number = kind.strip_prefix("order").and_then(|it| it.parse().ok());
    number.expect("the ledger names only effects that began")
}

fn returned(value: &str) -> Handled {
    let value = Some(value.to_owned());
    Handled::Returned { value }
}

impl Deal {
    /// Drops what can no longer change anything.
    pub fn tidy(&mut self) {
        self.tidy_network();
        (self.attempts).retain(|it| it.waiting.is_some() || it.fate == Fate::InFlight);
    }

    fn overtake_callbacks(&mut self) {
        for callback in &mut self.callbacks {
            callback.overtaken = callback.overtaken.saturating_add(1);
        }
    }
}

impl World {
    pub(crate) fn next_lease(&self, deal: usize) -> u64 {
        match self.setting.time {
            Time::Real { lease } => lease,
            Time::InSlots { slot } => {
                let began = START + (self.clock.now - START) / slot * slot;
                self.deals[deal].last_lease_ends_at.max(began) + slot - self.clock.read()
            }
        }
    }

    pub(crate) fn call(&mut self, deal: usize, handler: &Handler, waiting: Waiting) {
        let effect = effect_number(&handler.kind);
        match handler.role {
            Role::Undo => self.add_callback(deal, Purpose::Undo(effect), waiting),
            Role::Verify => self.add_callback(deal, Purpose::Verify(effect), waiting),
            Role::Apply => {
                self.show(deal, Sight::EffectBegun);
                let lease = Limit::new(self.clock.read(), self.next_lease(deal));
                let this = &mut self.deals[deal];
                this.last_lease_ends_at = lease.ends_at.max(this.last_lease_ends_at);
                this.attempts.push(Attempt {
                    effect,
                    waiting: Some(waiting),
                    is_awaited: this.executor.is_some(),
                    lease,
                    fate: Fate::InFlight,
                });
            }
        }
    }

    pub(crate) fn ask_signer(&mut self, deal: usize, input: String, waiting: Waiting) {
        let (input, key) = (Aside(input.into()), self.signer);
        self.add_callback(deal, Purpose::Sign { input, key }, waiting);
    }

    fn add_callback(&mut self, deal: usize, purpose: Purpose, waiting: Waiting) {
        match purpose {
            Purpose::Sign { .. } => self.log(format_args!("    the supplier starts to sign")),
            _ => self.log(format_args!("    the supplier starts {purpose:?}")),
        }
        self.deals[deal].callbacks.push(Callback {
            purpose,
            waiting,
            result: None,
            overtaken: 0,
        });
    }

    pub(crate) fn land(&mut self, deal: usize, index: usize) {
        let Attempt { effect, lease, .. } = self.deals[deal].attempts[index];
        if lease.has_passed {
            self.reach("lease_outlived");
        }
        if self.is_blocked(deal, effect) {
            return self.conclude(deal, index, Fate::Refused);
        }
        self.deals[deal].orders[effect].stands = true;
        self.conclude(deal, index, Fate::Landed);
    }

    pub(crate) fn conclude(&mut self, deal: usize, index: usize, fate: Fate) {
        let attempt = &mut self.deals[deal].attempts[index];
        attempt.fate = fate;
        let effect = attempt.effect;
        self.log(format_args!("    order {effect}: {fate:?}"));
    }

    pub(crate) fn report(&mut self, deal: usize, index: usize) {
        let attempt = self.deals[deal].attempts.remove(index);
        let answer = match attempt.fate {
            Fate::Landed => Answer::Handled(returned(r#"{"order":7}"#)),
            Fate::Refused => Answer::Handled(Handled::NotApplied {}),
            Fate::InFlight | Fate::Expired => failed(Cause::TimedOut),
        };
        match attempt.fate {
            Fate::Landed => self.change_facts(deal, |it| it.end_attempt(deal, attempt, answer)),
            _ => self.end_attempt(deal, attempt, answer),
        }
    }

    pub(crate) fn raise(&mut self, deal: usize, index: usize) {
        let left = &mut self.deals[deal].attempts[index];
        let attempt = left.clone();
        (left.waiting, left.is_awaited) = (None, false);
        self.end_attempt(deal, attempt, failed(Cause::Other));
    }

    fn end_attempt(&mut self, deal: usize, attempt: Attempt, answer: Answer) {
        let Some(waiting) = attempt.waiting else {
            return;
        };
        let outcome = match self.resume(waiting, answer) {
            Err(Failure::Refused(code))
                if code == "not_allowed" && self.has(Flaw::TakesALateCommitAsDone) =>
            {
                Ok(())
            }
            outcome => outcome.map(drop),
        };
        if attempt.is_awaited && self.deals[deal].executor.is_some() {
            self.end_effect(deal, attempt.effect, outcome);
        }
    }

    /// A receipt that a rival is given in the middle of the change may be the old one.
    pub(crate) fn change_facts(&mut self, deal: usize, change: impl FnOnce(&mut Self)) {
        self.deals[deal].overtake_callbacks();
        self.show(deal, Sight::FactsChanged);
        change(self);
        self.show(deal, Sight::FactsChanged);
    }

    pub(crate) fn end_lease(&mut self, deal: usize) {
        self.clock.pass_to(match self.setting.time {
            Time::Real { .. } => self.deals[deal].last_lease_ends_at,
            Time::InSlots { slot } => START + ((self.clock.now - START) / slot + 1) * slot,
        });
        self.read_clock(Side::Supplier);
    }

    /// A lease holds: once it has passed, the attempt can no longer land. Where keys are blocked
    /// downstream, it need not hold.
    pub(crate) fn note_for_leases(&mut self, reading: u64) {
        let holds = self.setting.downstream == Downstream::ForgetsKeys
            && !self.has(Flaw::EffectOutlivesLease);
        for attempt in self.deals.iter_mut().flat_map(|deal| &mut deal.attempts) {
            attempt.lease.note(reading);
            if holds && attempt.lease.has_passed && attempt.fate == Fate::InFlight {
                attempt.fate = Fate::Expired;
            }
        }
    }

    /// The jobs that are running are another replica's, so their keys hold back no twin.
    pub(crate) fn wake_twin(&mut self, deal: usize) {
        for callback in &mut self.deals[deal].callbacks {
            callback.waiting.origin.job = None;
        }
        self.wake(Side::Supplier);
    }

    /// What touches the downstream system takes two moves, so that anything can come between.
    pub(crate) fn work(&mut self, deal: usize, index: usize) {
        let callback = &self.deals[deal].callbacks[index];
        let finding = match (callback.result, &callback.purpose) {
            (Some(finding), _) => return self.tell_finding(deal, index, finding),
            (None, Purpose::Sign { input, key }) => {
                let signature = SUPPLIER_KEYS[*key].answer(&input.0);
                return self.end_callback(deal, index, signature);
            }
            (None, &Purpose::Undo(effect)) => self.undo(deal, effect),
            (None, &Purpose::Verify(effect)) => {
                Finding::IsGone(!self.deals[deal].orders[effect].stands)
            }
        };
        self.log(format_args!("    the handler finds {finding:?}"));
        self.deals[deal].callbacks[index].result = Some(finding);
    }

    fn undo(&mut self, deal: usize, effect: usize) -> Finding {
        let planned = self.deals[deal].plan.effects().nth(effect);
        let fee = match planned.expect("only a planned effect begins").undo {
            Undo::Free => 0,
            Undo::Fee(fee) => fee,
            Undo::Impossible => {
                self.show(deal, Sight::CauseForEscalation);
                return Finding::Irreversible;
            }
        };
        if !self.has(Flaw::UndoDoesNothing) {
            self.deals[deal].orders[effect].void();
        }
        Finding::Undone { fee }
    }

    fn tell_finding(&mut self, deal: usize, index: usize, finding: Finding) {
        let handled = match finding {
            Finding::Undone { fee: 0 } => returned("null"),
            Finding::Undone { fee } => Handled::Fee {
                amount: dollars(fee),
            },
            Finding::Irreversible => Handled::Irreversible {},
            Finding::IsGone(true) => returned("true"),
            Finding::IsGone(false) => {
                self.deals[deal].overtake_callbacks();
                returned("false")
            }
        };
        self.end_callback(deal, index, Answer::Handled(handled));
    }

    pub(crate) fn fail_job(&mut self, deal: usize, index: usize) {
        self.end_callback(deal, index, failed(Cause::Other));
    }

    fn end_callback(&mut self, deal: usize, index: usize, answer: Answer) {
        let callback = self.deals[deal].callbacks.remove(index);
        drop(self.resume(callback.waiting, answer));
    }

    fn is_blocked(&self, deal: usize, effect: usize) -> bool {
        self.setting.downstream == Downstream::BlocksKeys
            && self.deals[deal].orders[effect].was_undone
    }

    pub(crate) fn truth(&self, deal: usize) -> Truth {
        let Deal {
            orders, attempts, ..
        } = &self.deals[deal];
        let can_land =
            |it: &Attempt| it.fate == Fate::InFlight && !self.is_blocked(deal, it.effect);
        Truth {
            stands: orders.iter().any(|order| order.stands),
            can_land: attempts.iter().any(can_land),
            confirmed_order_voided: orders.iter().any(|order| order.confirmed && !order.stands),
        }
    }
}
