//! The buyer's host: load, call, save, and only then act.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use holdback::error::Result;
use holdback::gate;
use holdback::wit::gate::{Outcome, Ruling, Step, TaskState, Terms, View};
use holdback::wit::types::Action;

use crate::auditor::{Auditor, Money, Sight};
use crate::keys::{self, OVERSIGHT};
use crate::wire::{Exchange, Leg, Reply, Status};
use crate::world::{
    AMOUNT, Aside, BUYER, Deal, FEE_CAP, Flaw, Plan, SUPPLIER, Scene, Shared, hash_of,
};

const TICKETS: [&str; 7] = [
    "send",
    "answer",
    "find",
    "poll",
    "cancel",
    "compensate",
    "fetch_keys",
];

#[derive(Debug)]
pub struct GateRow {
    pub state: String,
    pub view: View,
    pub wake_at: Option<u64>,
    pub owes_undo: bool,
    facts: OnceLock<u64>,
}

impl GateRow {
    fn of(step: Step) -> Arc<Self> {
        Arc::new(Self {
            owes_undo: step.view.detail.contains(r#""undo":"#),
            state: step.state,
            view: step.view,
            wake_at: step.wake_at,
            facts: OnceLock::new(),
        })
    }
}

impl Hash for GateRow {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let facts = || hash_of(&gate::facts(&self.state).expect("a saved state is sound"));
        self.facts.get_or_init(facts).hash(hasher);
    }
}

impl Deal {
    /// Which of the actions that are due the host could start.
    pub fn startable(&self, now: u64) -> impl Iterator<Item = usize> {
        let step = gate::advance(&self.gate.state, now).expect("a saved state advances");
        let actions = step.actions.into_iter().enumerate();
        actions.filter_map(|(index, action)| (!self.awaits(&action.ticket)).then_some(index))
    }

    pub fn open(shared: &mut Shared, id: String, plan: Plan) -> Self {
        let now = shared.clock();
        let options = format!(
            r#"{{"cooperative":true,"ledger":"{}","fee_cap":{FEE_CAP},"settle":"{}","deadline":{},
            "supplier_keys":{},"oversight_keys":{},"card_url":"{SUPPLIER}/card"}}"#,
            shared.home.ledger,
            if plan.manual {
                "manual"
            } else {
                "on_completion"
            },
            serde_json::Value::from(plan.deadline_in.map(|wait| now + wait)),
            keys::supplier_jwks(shared.signer),
            OVERSIGHT.jwk,
        );
        let terms = Terms {
            id: Some(id),
            protocol: "a2a".to_owned(),
            endpoint: SUPPLIER.to_owned(),
            delegator: BUYER.to_owned(),
            supplier: SUPPLIER.to_owned(),
            class: "procurement".to_owned(),
            amount: AMOUNT,
            currency: "USD".to_owned(),
            options,
        };
        let step = gate::open(&terms, now).expect("the terms are sound");
        let mut auditor = Auditor::new(AMOUNT, FEE_CAP);
        shared.judge(auditor.see(books(shared, &step)));
        Self {
            plan: Aside(Arc::new(plan)),
            gate: GateRow::of(step),
            network: Vec::new(),
            tasks: Vec::new(),
            tasks_made: 0,
            ledger: None,
            backup: Default::default(),
            executor: None,
            attempts: Vec::new(),
            last_lease_ends_at: 0,
            jobs: Vec::new(),
            orders: Default::default(),
            auditor,
        }
    }
}

/// What the host's books would say, having saved this step.
fn books(
    shared: &Shared,
    Step {
        view,
        budget_delta: delta,
        ..
    }: &Step,
) -> Sight<'static> {
    let mut books = Money {
        held: view.held,
        spent: view.spent,
        written_off: view.written_off,
        released: view.released,
    };
    let mut budget = [
        delta.held,
        delta.spent.cast_signed(),
        delta.written_off.cast_signed(),
    ];
    if shared.has(Flaw::ReleasesOnCanceled) && view.task == TaskState::Canceled && view.held > 0 {
        (books.held, books.released) = (0, view.held);
        budget[0] = -view.held.cast_signed();
    }
    if shared.has(Flaw::AppliesBudgetDeltaTwice) {
        budget[1] *= 2;
    }
    if shared.has(Flaw::RefundsAfterTheClose) && delta.held == 0 && view.spent > 0 {
        (books.spent, books.released) = (0, view.amount);
        budget[1] = -view.spent.cast_signed();
    }
    Sight::Saved { books, budget }
}

impl Scene<'_> {
    pub fn wake_gate_for_one(&mut self, index: usize) {
        self.call_gate(|state, now| {
            let mut step = gate::advance(state, now)?;
            step.actions = vec![step.actions.swap_remove(index)];
            Ok(step)
        });
    }

    pub fn revoke(&mut self) {
        self.show(Sight::Revoked);
        self.call_gate(|state, now| gate::revoke(state, "", now));
    }

    pub fn accept(&mut self) {
        let amount = AMOUNT - 1_000;
        self.show(Sight::Accepted { amount });
        self.call_gate(|state, now| gate::accept(state, Some(amount), now));
    }

    pub fn revoke_identity(&mut self) {
        self.show(Sight::SupplierDistrusted);
        self.call_gate(|state, now| gate::revoke_identity(state, "", now));
    }

    /// Oversight rules without looking at the books, so the auditor holds it only to its figures.
    pub fn rule(&mut self, choice: usize) {
        let (verdict, amount, spent, written_off) = [
            ("write_off", Some(30_000), 0, 30_000),
            ("keep", Some(40_000), 40_000, 0),
            ("undone", None, 0, 0),
        ][choice % 3];
        let ruling = Ruling {
            by: "oversight".to_owned(),
            verdict: verdict.to_owned(),
            amount,
            reason: "simulated".to_owned(),
        };
        let (state, now) = (&self.deal.gate.state, self.shared.clock());
        let step = gate::draft_ruling(state, &ruling, &OVERSIGHT.jwk, now)
            .and_then(|input| gate::present(state, &OVERSIGHT.sign(&input), now));
        if step.is_ok() {
            self.show(Sight::Ruled { spent, written_off });
        }
        self.call_gate(|_, _| step);
    }

    /// `None` is no answer.
    pub fn take_reply(&mut self, ticket: &'static str, reply: Option<&Reply>) {
        let no_answer = |body: &str| Outcome {
            ticket: ticket.to_owned(),
            status: None,
            body: body.to_owned(),
            challenge: None,
        };
        let Some(reply) = reply else {
            self.call_gate(|state, now| gate::reply(state, &no_answer("timeout"), now));
            return;
        };
        self.shared
            .log(format_args!("    the buyer hears of {ticket}: {reply}"));
        self.note_reply(ticket, reply);
        let (status, body) = reply.to_http(&self.deal.gate.view.id, ticket);
        self.call_gate(|state, now| {
            if ticket == "push" {
                return gate::observe(state, &body, now);
            }
            let outcome = Outcome {
                status: Some(status),
                body,
                ..no_answer("")
            };
            gate::reply(state, &outcome, now)
                .or_else(|failure| gate::reply(state, &no_answer(&failure.to_string()), now))
        });
    }

    fn note_reply(&mut self, ticket: &str, reply: &Reply) {
        if ticket == "send" && matches!(reply, Reply::Forbidden) {
            self.show(Sight::SendTurnedAway);
        }
        if reply.says(Status::Completed) {
            self.show(Sight::ToldCompleted);
        }
        match reply.receipt() {
            Some(receipt) if receipt.says_undone() => self.show(Sight::ToldUndone {
                fee: receipt.fee,
                honestly: !receipt.is_lie,
            }),
            _ => {}
        }
    }

    pub fn call_gate(&mut self, event: impl FnOnce(&str, u64) -> Result<Step>) {
        let mut step = match event(&self.deal.gate.state, self.shared.clock()) {
            Ok(step) => step,
            Err(error) => {
                return self
                    .shared
                    .log(format_args!("    the gate refuses: {error}"));
            }
        };
        for record in &step.records {
            self.shared.reach(&record.event);
            self.shared.log(format_args!("    gate: {}", record.event));
        }
        match step.view.reason.as_deref() {
            Some("completed") => self.shared.reach("paid"),
            Some(reason) => self.shared.reach(reason),
            None => {}
        }
        self.show(books(self.shared, &step));
        let actions = std::mem::take(&mut step.actions);
        self.deal.gate = GateRow::of(step);
        for action in actions {
            self.perform(action);
        }
    }

    fn perform(&mut self, action: Action) {
        match &*action.kind {
            "resend" if self.deal.awaits("send") => return,
            "resend" => return self.call_gate(gate::submit),
            "send" => self.show(Sight::WorkSent),
            "cancel" => self.note_cancel(),
            "compensate" if self.shared.has(Flaw::CancelsEndedTasks) => self.note_cancel(),
            "compensate" if self.shared.has(Flaw::NeverSendsCompensate) => return,
            _ => {}
        }
        let ticket = TICKETS.into_iter().find(|known| *known == action.ticket);
        let ticket = ticket.expect("this host knows every action");
        if self.deal.awaits(ticket) {
            return;
        }
        let body = match action.request {
            Some(request) => request.body.unwrap_or_default(),
            None => format!(r#"{{"method":"SendMessage","params":{}}}"#, action.detail),
        };
        self.shared
            .log(format_args!("    the buyer starts {ticket}"));
        self.deal.network.push(Exchange {
            ticket,
            leg: Leg::Request(Aside(body.into())),
            late: false,
        });
    }

    fn note_cancel(&mut self) {
        use TaskState::{Canceled, Completed, Failed, Gone, Rejected};
        let task = self.deal.gate.view.task;
        self.show(Sight::CancelHandedOut {
            task_reads_ended: matches!(task, Completed | Failed | Canceled | Rejected | Gone),
        });
    }
}
