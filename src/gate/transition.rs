//! One step of a gate: time passes, events happen, and the money settles as soon as it can.

use super::balance::{Balance, Entry, Movement};
use super::event::{Event, Opening};
use super::state::{Cause, Gate, LastError, Undo};
use super::ticket::{Source, Ticket};
use crate::clock::{self, Millis};
use crate::error::Result;
use crate::wit::types::AuditRecord;

/// What to save in one transaction, and what to do once it is saved.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub gate: Gate,
    pub tickets: Vec<Ticket>,
    pub records: Vec<AuditRecord>,
    /// For the journal and the budgets, in order.
    pub movements: Vec<Movement>,
    /// The peer's whole task or answer, if an event carried a current one.
    pub result: Option<String>,
    /// When to `advance`, on the caller's clock. Absent if time alone will change nothing.
    pub wake_at: Option<Millis>,
}

/// A gate on its way from one saved state to the next: `open` or `resume` it, apply any number of
/// events, and `finish`. After an event that fails, drop it.
#[derive(Clone)]
pub(crate) struct Transition {
    pub(super) gate: Gate,
    pub(super) tickets: Vec<Ticket>,
    pub(super) movements: Vec<Movement>,
    /// Who gave the command that this step carries out, and why.
    pub(super) by: Option<String>,
    pub(super) reason: Option<String>,
    pub(super) result: Option<String>,
    records: Vec<AuditRecord>,
    /// What the budget had of this delegation when the step began.
    counted: Balance,
    /// The caller's time, which may be a little behind the gate's.
    now: Millis,
}

impl Transition {
    /// Holds the amount of a gate that is new.
    pub fn open(gate: Gate) -> Self {
        let terms = gate.terms.clone();
        let protocol = gate.peer.protocol.to_string();
        let mut transition = Self::new(gate.now, Balance::default(), gate);
        transition.by.clone_from(&terms.actor);
        transition.book(
            Entry::Hold,
            Balance::holding(terms.amount),
            terms.summary.clone(),
        );
        transition.record(Event::Opened(Opening {
            delegator: &terms.delegator,
            supplier: &terms.supplier,
            protocol: &protocol,
            class: &terms.class,
            amount: terms.amount,
            currency: &terms.currency,
            budget: terms.budget.as_deref(),
            key: terms.business_key.as_ref().map(|key| key.name.as_str()),
            exemption: terms.exemption,
            cooperative: terms.ledger.is_some(),
            policy_version: terms.policy_version.as_deref(),
            actor: terms.actor.as_deref(),
        }));
        transition.pass_time();
        transition
    }

    /// Lets time pass for a gate that was stored.
    pub fn resume(mut gate: Gate, now: Millis) -> Result<Self> {
        match clock::ahead_by(gate.now, now) {
            Some(by) => gate.set_back(by),
            None => clock::tick(&mut gate.now, now)?,
        }
        let mut transition = Self::new(now, gate.balance(), gate);
        transition.pass_time();
        Ok(transition)
    }

    fn new(now: Millis, counted: Balance, gate: Gate) -> Self {
        Self {
            gate,
            tickets: Vec::new(),
            movements: Vec::new(),
            by: None,
            reason: None,
            result: None,
            records: Vec::new(),
            counted,
            now,
        }
    }

    /// The gate, after the events so far.
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Ends the step. It fails, and nothing may be saved, if the money does not add up.
    pub fn finish(mut self) -> Result<Step> {
        self.settle();
        self.announce();
        self.announce_denial();
        self.gate.check_conserved(self.counted, &self.movements)?;
        // What is due already is due now, even for a caller whose clock is behind the gate's.
        let on_callers_clock = |at| if at <= self.gate.now { self.now } else { at };
        Ok(Step {
            wake_at: self.gate.wake_at().map(on_callers_clock),
            gate: self.gate,
            tickets: self.tickets,
            records: self.records,
            movements: self.movements,
            result: self.result,
        })
    }

    fn pass_time(&mut self) {
        if let Some(deadline) = self.gate.deadline().filter(|at| *at <= self.gate.now) {
            self.owe_undo_since(deadline, Cause::Deadline);
        }
        self.settle();
    }

    pub(super) fn owe_undo(&mut self, cause: Cause) {
        self.owe_undo_since(self.gate.now, cause);
    }

    fn owe_undo_since(&mut self, since: Millis, cause: Cause) {
        let gate = &mut self.gate;
        if gate.undo.is_none() && gate.closing().is_none() {
            gate.undo = Some(Undo {
                cause,
                since,
                was_in_flight: gate.may_have_started() && !gate.task.phase.is_final(),
                cancel_had_outcome: false,
                cancel_acknowledged_at: None,
                poll_first: false,
                went_unanswered: false,
                was_overdue: false,
            });
            // The trail may be folding repeated failures by now. The undo's own first ones must
            // show.
            gate.trail.unfold();
            self.record(Event::UndoOwed { cause });
        }
    }

    pub(super) fn record(&mut self, event: Event) {
        let Gate {
            trail, terms, now, ..
        } = &mut self.gate;
        let record = trail.append(&terms.id, *now, (&event).into(), &event);
        self.records.push(record);
    }

    /// Records an event that a dead or flapping peer could cause without end.
    pub(super) fn record_folded(&mut self, topic: &str, event: Event) {
        let Gate {
            trail, terms, now, ..
        } = &mut self.gate;
        let record = trail.append_folded(&terms.id, *now, (&event).into(), topic, &event);
        self.records.extend(record);
    }

    pub(super) fn note_failure(&mut self, source: &Source, error: String) {
        if self.set_error(source, &error) {
            let (source, error) = (&source.to_string(), &error);
            self.record_folded(source, Event::ActionFailed { source, error });
        }
    }

    pub(super) fn note_refused_evidence(&mut self, source: &Source, error: String) {
        if self.set_error(source, &error) {
            let (source, error) = (&source.to_string(), &error);
            self.record_folded(source, Event::EvidenceRefused { source, error });
        }
    }

    /// Returns false if this only repeats the last error.
    pub(super) fn set_error(&mut self, source: &Source, text: &str) -> bool {
        let error = LastError {
            source: source.clone(),
            text: text.to_owned(),
        };
        self.gate.last_error.replace(error) != self.gate.last_error
    }

    pub(super) fn clear_error(&mut self, source: &Source) {
        self.gate
            .last_error
            .take_if(|error| error.source == *source);
    }
}

impl Gate {
    /// The deadline, while it could still make an undo owed.
    pub(super) fn deadline(&self) -> Option<Millis> {
        let applies = self.undo.is_none() && !self.is_completed();
        self.terms.deadline.filter(|_| applies)
    }

    /// Takes the caller's time in place of one that was `by` ahead of it. Nothing that has happened
    /// can be later than now, and what was left of each wait is still left.
    ///
    /// A send's limit, a recipe's lease and a surface's cache window are not moved. It may be the
    /// caller's clock that is wrong, and they must never end early.
    fn set_back(&mut self, by: Millis) {
        let was_overdue = self.undo_is_overdue();
        self.now -= by;
        let now = self.now;
        for retry in self.retries() {
            retry.set_back(by);
        }
        self.recipe.iter_mut().for_each(|it| it.set_back(now));
        if self.closing().is_some() {
            return;
        }
        if let Some(approval) = &mut self.approval {
            approval.asked_at = approval.asked_at.min(now);
            approval.decided_at = approval.decided_at.min(now);
        }
        if self.recipe.is_none() || !self.task.phase.is_final() {
            self.task.since = self.task.since.min(now);
        }
        if let Some(sends) = &mut self.sends {
            sends.first_at = sends.first_at.min(now);
            sends.latest_at = sends.latest_at.min(now);
        }
        if let Some(undo) = &mut self.undo {
            undo.was_overdue = was_overdue;
            undo.since = undo.since.min(now);
            undo.cancel_acknowledged_at = undo.cancel_acknowledged_at.map(|at| at.min(now));
        }
    }
}
