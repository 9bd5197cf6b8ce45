//! The supplier's A2A server and its task store. It puts each request to the engine, and does as
//! the reply says. Without the extension, it takes every message for an order.

use std::sync::Arc;

use holdback::engine::supplier::{
    self, Admission, Command, Inbound, LedgerConfig, Refusal, Work, WorkId,
};
use holdback::engine::{self, Answer, Config};

use crate::a2a::{Call, Receipt, Reply, Request, Status, Task, task_id, task_number};
use crate::auditor::Sight;
use crate::clock::HOUR;
use crate::executor::Executor;
use crate::host::{Failure, Outcome, Side};
use crate::keys::{self, SUPPLIER_KEYS};
use crate::setting::{BUYER, Flaw, SUPPLIER};
use crate::world::{Deal, World, bare_config};

pub fn config(signer: usize) -> Config {
    let ledger = LedgerConfig {
        issuer: SUPPLIER.to_owned(),
        key: SUPPLIER_KEYS[signer].jwk.clone(),
        retired_keys: (signer > 0).then(|| keys::jwks(&SUPPLIER_KEYS[..signer])),
        ..LedgerConfig::default()
    };
    Config {
        ledger: Some(ledger),
        ..bare_config()
    }
}

impl Deal {
    pub fn work(&self) -> WorkId {
        WorkId {
            delegator: BUYER.to_owned(),
            id: self.work_id.to_string(),
        }
    }

    pub fn task(&self, number: u8) -> Option<Task> {
        self.tasks.iter().find(|it| it.number == number).copied()
    }

    /// An ended task stays as it ended.
    pub fn set_status(&mut self, number: u8, status: Status) -> Option<&mut Task> {
        let task = self.tasks.iter_mut().find(|it| it.number == number)?;
        task.status.is_running().then(|| {
            task.status = status;
            task
        })
    }

    fn add_task(&mut self, number: u8, status: Status) {
        self.tasks.push(Task {
            number,
            status,
            resume_at: 0,
        });
    }
}

impl World {
    pub(crate) fn ask_ledger(&mut self, deal: usize, command: Command) -> Outcome<supplier::Reply> {
        match self.run(
            Side::Supplier,
            Some(deal),
            engine::Command::Supplier(command),
        )? {
            engine::Reply::Supplier(reply) => Ok(reply),
            other => panic!("a supplier's command replies {other:?}"),
        }
    }

    pub(crate) fn uses_ledger(&self, deal: usize) -> bool {
        self.has_extension && self.deals[deal].is_cooperative
    }

    /// While it waits for an undo, `patience` decides how far that gets.
    pub(crate) fn serve(&mut self, deal: usize, request: &Request, patience: u16) -> Reply {
        self.patience = Some(patience % 8);
        let reply = match (request.call, request.task) {
            (Call::Card, _) => Ok(Reply::Card(self.card().into())),
            (Call::List, _) => {
                let newest_first = self.deals[deal].tasks.iter().rev();
                let tasks = newest_first.map(|it| (it.number, it.status));
                Ok(Reply::Tasks(tasks.collect()))
            }
            (Call::Get | Call::Subscribe, Some(task)) => self.read_task(deal, task),
            (Call::Cancel, Some(task)) => self.cancel(deal, task),
            _ if self.uses_ledger(deal) => self.take_message(deal, request),
            _ => self.take_order(deal, request),
        };
        self.patience = None;
        reply.unwrap_or_else(|failure| match failure {
            Failure::Died => Reply::Nothing,
            _ => Reply::INTERNAL,
        })
    }

    /// A command of the supplier's sleeps. The executor's are dropped, and given again later.
    pub(crate) fn wait_for_undo(&mut self, deal: usize) -> Option<Answer> {
        let patience = self.patience.take()?;
        let goes_on = patience > 0 && {
            self.start_jobs(&mut |_| true);
            !self.deals[deal].callbacks.is_empty()
        };
        if goes_on {
            self.work(deal, 0);
        }
        self.patience = Some(patience.saturating_sub(1));
        let slept = if goes_on { 1 } else { HOUR };
        Some(Answer::Woke { slept })
    }

    fn card(&mut self) -> String {
        let advertise = engine::Command::Supplier(Command::Advertise { scopes: None });
        let entry = match self
            .has_extension
            .then(|| self.run(Side::Supplier, None, advertise))
        {
            Some(Ok(engine::Reply::Supplier(supplier::Reply::Entry { entry }))) => entry,
            None => String::new(),
            other => panic!("the ledger gives no entry for the card: {other:?}"),
        };
        format!(
            r#"{{"name":"supplier","skills":[{{"id":"procure"}}],
            "supportedInterfaces":[{{"url":"{SUPPLIER}","protocolBinding":"JSONRPC","protocolVersion":"1.0"}}],
            "capabilities":{{"streaming":true,"pushNotifications":true,"extensions":[{entry}]}}}}"#
        )
    }

    /// The card, for a request that meets no fault.
    pub(crate) fn show_card(&mut self) -> Answer {
        let card = Reply::Card(self.card().into());
        Answer::Response(card.to_response("", &Request::bare(Call::Card)))
    }

    fn receive(&mut self, deal: usize, request: supplier::Request) -> Outcome<Inbound> {
        if !self.uses_ledger(deal) {
            return Ok(Inbound::Pass {});
        }
        if self.may_have_purged(deal) {
            self.show(deal, Sight::CauseForEscalation);
        }
        let caller = Some(BUYER.to_owned());
        match self.ask_ledger(deal, Command::Receive { caller, request })? {
            supplier::Reply::Inbound(inbound) => Ok(inbound),
            other => panic!("a request is answered with {other:?}"),
        }
    }

    fn take_message(&mut self, deal: usize, request: &Request) -> Outcome<Reply> {
        let message = supplier::Request::Message {
            envelope: request.envelope.as_deref().map(String::from),
            task_id: request.task.map(|it| task_id(&self.deals[deal].id, it)),
            context_id: None,
            reference_task_ids: Vec::new(),
        };
        let admits_any = self.has(Flaw::AdmitsAnswersToUnknownTasks);
        match (self.receive(deal, message)?, request.task) {
            (Inbound::Work { envelope, .. }, None) => self.start(deal, envelope, request),
            (Inbound::Work { .. }, Some(task)) => self.take_answer(deal, task),
            (Inbound::Refuse { .. }, Some(task)) if admits_any => self.take_answer(deal, task),
            (Inbound::Answer { answer, .. }, _) => {
                self.show(deal, Sight::FenceRaised);
                Ok(Reply::Message(self.offer(deal, Some(answer))))
            }
            (Inbound::Refuse { kind, .. }, _) => Ok(refusal(kind)),
            (other, _) => panic!("a message is answered with {other:?}"),
        }
    }

    fn admit(&mut self, deal: usize, envelope: Option<String>, task: u8) -> Outcome<Work> {
        let admit = Command::Admit {
            delegator: BUYER.to_owned(),
            envelope,
            task_id: Some(task_id(&self.deals[deal].id, task)),
        };
        match self.ask_ledger(deal, admit)? {
            supplier::Reply::Work(work) => {
                self.reach(&work.decision.to_string());
                self.deals[deal].work_id = work.work.id.as_str().into();
                Ok(work)
            }
            other => panic!("work is admitted with {other:?}"),
        }
    }

    fn start(
        &mut self,
        deal: usize,
        envelope: Option<String>,
        request: &Request,
    ) -> Outcome<Reply> {
        self.deals[deal].tasks_made += 1;
        let number = self.deals[deal].tasks_made;
        let work = self.admit(deal, envelope, number)?;
        let this = &mut self.deals[deal];
        match work.decision {
            Admission::Start | Admission::Resume => {
                this.add_task(number, Status::Working);
                this.executor = Some(Executor::new(number, 0));
                this.push_token.clone_from(&request.push_token);
            }
            Admission::Reject => this.add_task(number, Status::Rejected),
            Admission::Repeat => {
                // Nobody has heard of the id that it was to have.
                this.tasks_made -= u8::from(this.tasks_made == number);
                let first = task_number(&work.task_id.expect("a repeat has a first task"));
                let if_missing = work.if_missing.map(|it| Status::of(it.state));
                let status = this.task(first).map(|it| it.status).or(if_missing);
                let status = status.expect("a repeat says what to do without its task");
                return Ok(Reply::Task(first, status, self.offer(deal, work.answer)));
            }
        }
        let status = this.task(number).expect("it was just added").status;
        Ok(Reply::Task(number, status, self.offer(deal, work.answer)))
    }

    fn take_answer(&mut self, deal: usize, number: u8) -> Outcome<Reply> {
        let Some(task) = self.deals[deal].task(number) else {
            return Ok(Reply::NOT_FOUND);
        };
        if task.status != Status::InputRequired {
            return Ok(Reply::UNSUPPORTED);
        }
        let decision = self.admit(deal, None, number)?.decision;
        let this = &mut self.deals[deal];
        if decision == Admission::Reject {
            this.set_status(number, Status::Rejected);
        } else if this.set_status(number, Status::Working).is_some() {
            this.executor = Some(Executor::new(number, task.resume_at));
        }
        self.read_task(deal, number)
    }

    /// It orders at once, and all that is left to its executor is to say so.
    fn take_order(&mut self, deal: usize, request: &Request) -> Outcome<Reply> {
        if request.call == Call::Answer {
            return Ok(Reply::UNSUPPORTED);
        }
        let this = &mut self.deals[deal];
        this.tasks_made = this.tasks_made.saturating_add(1);
        let number = this.tasks_made;
        if request.call == Call::Send {
            this.add_task(number, Status::Working);
            this.executor = Some(Executor::new(number, this.plan.script.len() + 1));
            this.push_token.clone_from(&request.push_token);
            match this.is_cooperative {
                true => self.show(deal, Sight::LedgerBypassed),
                false => this.orders[0].stands = true,
            }
        }
        Ok(Reply::Task(number, Status::Working, None))
    }

    /// The executor may be on another replica, so it runs on until it meets the fence.
    fn cancel(&mut self, deal: usize, number: u8) -> Outcome<Reply> {
        let task_id = task_id(&self.deals[deal].id, number);
        let work = match self.receive(deal, supplier::Request::Cancel { task_id })? {
            Inbound::Fenced { work } => Some(work),
            Inbound::Refuse { kind, .. } => return Ok(self.refuse_cancel(deal, kind)),
            _ => None,
        };
        self.deals[deal].set_status(number, Status::Canceled);
        let answer = match work {
            Some(work) => {
                self.show(deal, Sight::FenceRaised);
                let within = None;
                match self.ask_ledger(deal, Command::Answer { work, within })? {
                    supplier::Reply::Answer { answer } => answer,
                    other => panic!("the answer is {other:?}"),
                }
            }
            None => None,
        };
        Ok(match self.deals[deal].task(number).map(|it| it.status) {
            Some(Status::Canceled) => {
                Reply::Task(number, Status::Canceled, self.offer(deal, answer))
            }
            Some(_) => Reply::NOT_CANCELABLE,
            None => Reply::NOT_FOUND,
        })
    }

    fn refuse_cancel(&mut self, deal: usize, kind: Refusal) -> Reply {
        if kind == Refusal::NotCancelable {
            self.reach("too_late");
            if self.has(Flaw::UndoesOnALateCancel) {
                self.deals[deal].orders.iter_mut().for_each(|it| it.void());
            }
        }
        refusal(kind)
    }

    pub(crate) fn cancel_for_a_third_party(&mut self, deal: usize) {
        let cancel = Request {
            task: Some(self.deals[deal].tasks[0].number),
            ..Request::bare(Call::Cancel)
        };
        self.serve(deal, &cancel, 0);
    }

    pub(crate) fn read_task(&mut self, deal: usize, number: u8) -> Outcome<Reply> {
        let Some(Task { status, .. }) = self.deals[deal].task(number) else {
            return Ok(Reply::NOT_FOUND);
        };
        let read = supplier::Request::Read {
            task_id: task_id(&self.deals[deal].id, number),
            state: status.state(),
        };
        let answer = match self.receive(deal, read)? {
            Inbound::Answer { answer, .. } => Some(answer),
            _ => None,
        };
        Ok(Reply::Task(number, status, self.offer(deal, answer)))
    }

    /// The receipt in the extension's value, which is about to go out.
    fn offer(&mut self, deal: usize, answer: Option<String>) -> Option<Arc<Receipt>> {
        let receipt = Receipt::in_answer(&answer?)?;
        self.show(deal, Sight::ReceiptOffered(&receipt.jws.0));
        if self.has(Flaw::SignsEachAnswerAfresh) {
            let jws = self.sign_receipt(&self.plausible_claims(deal));
            self.show(deal, Sight::ReceiptOffered(&jws));
        }
        Some(Arc::new(receipt))
    }
}

fn refusal(kind: Refusal) -> Reply {
    match kind {
        Refusal::Forbidden => Reply::Refusal(403),
        Refusal::TaskNotFound => Reply::NOT_FOUND,
        Refusal::NotCancelable => Reply::NOT_CANCELABLE,
        Refusal::Invalid => Reply::INVALID,
    }
}
