//! The supplier's A2A server, as the SDKs wrap one: it reads each request, and asks the ledger.

use std::collections::BTreeMap;
use std::sync::Arc;

use holdback::ledger;
use holdback::wit::ledger::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::auditor::Sight;
use crate::executor::Executor;
use crate::keys;
use crate::wire::{EXTENSION, Receipt, Reply, Status, Task, task_id};
use crate::world::{BUYER, Flaw, SUPPLIER, Scene};

#[derive(Deserialize)]
struct Request<'a> {
    method: &'a str,
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    id: Option<&'a str>,
    message: Option<Sent<'a>>,
}

#[derive(Deserialize)]
struct Sent<'a> {
    #[serde(rename = "taskId")]
    task_id: Option<&'a str>,
    #[serde(default, borrow)]
    metadata: BTreeMap<&'a str, &'a RawValue>,
}

fn message(envelope: Option<&str>, task_id: Option<String>) -> Message {
    Message {
        delegator: BUYER.to_owned(),
        envelope: envelope.map(String::from),
        task_id,
    }
}

fn number_of(task_id: &str) -> u8 {
    let number = task_id.rsplit_once("-t").and_then(|it| it.1.parse().ok());
    number.expect("the buyer names only tasks that it was told of")
}

impl Scene<'_> {
    /// Unless it `survives`, the process dies as soon as the ledger's step is saved.
    pub fn serve(&mut self, body: &str, survives: bool) -> Reply {
        if body.is_empty() {
            return self.card();
        }
        let Request { method, params } = serde_json::from_str(body).expect("a request is JSON-RPC");
        match (method, params.id, params.message) {
            ("GetTask", Some(id), _) => self.read_task(number_of(id)),
            ("CancelTask", Some(id), _) => self.cancel(number_of(id), survives),
            ("ListTasks", ..) => {
                let newest_first = self.deal.tasks.iter().rev();
                Reply::Tasks(newest_first.map(|it| (it.number, it.status)).collect())
            }
            ("SendMessage", _, Some(sent)) => match sent.task_id {
                Some(id) => self.take_answer(number_of(id), survives),
                None => self.take_send(sent.metadata[EXTENSION].get(), survives),
            },
            _ => panic!("this is no A2A request: {body}"),
        }
    }

    fn card(&self) -> Reply {
        let keys = keys::supplier_jwks(self.shared.signer);
        let entry = ledger::advertise(&self.shared.home, SUPPLIER, &keys, "");
        let entry = entry.expect("the keys are sound");
        let card = format!(r#"{{"name":"supplier","capabilities":{{"extensions":[{entry}]}}}}"#);
        Reply::Card(card.into())
    }

    fn take_send(&mut self, envelope: &str, survives: bool) -> Reply {
        let request = message(Some(envelope), None);
        let address = ledger::locate(&request).expect("the envelope is sound");
        if address.compensate {
            self.raise_fence(&request);
            return Reply::Message(self.receipt());
        }

        let number = self.deal.tasks_made + 1;
        let work = message(Some(envelope), Some(self.task_id(number)));
        let saved = self.call_ledger(|state, home, now| ledger::admit(state, home, &work, now));
        let status = match &*saved.expect("work is admitted or rejected").decision {
            "start" => Status::Working,
            "reject" => Status::Rejected,
            _ => return self.first_task(),
        };
        self.deal.tasks_made = number;
        if survives {
            let resume_at = 0;
            self.deal.tasks.push(Task {
                number,
                status,
                resume_at,
            });
            if status == Status::Working {
                self.deal.executor = Some(Executor::new(number, resume_at));
            }
        }
        self.read_task(number)
    }

    /// If the task store has lost it, its id still lets the buyer find that out.
    fn first_task(&mut self) -> Reply {
        let owner = self
            .deal
            .ledger
            .as_ref()
            .and_then(|row| row.view.task_id.as_deref());
        let number = number_of(owner.expect("a repeat has a first task"));
        match self.task(number) {
            Some(_) => self.read_task(number),
            None => Reply::Task(number, Status::Working, None),
        }
    }

    fn take_answer(&mut self, number: u8, survives: bool) -> Reply {
        let Some(task) = self.task(number).copied() else {
            return Reply::NOT_FOUND;
        };
        if task.status != Status::InputRequired {
            return Reply::UNSUPPORTED;
        }
        let admits_any = self.shared.has(Flaw::AdmitsAnswersToUnknownTasks);
        if !(self.owns(number) || admits_any && self.deal.ledger.is_none()) {
            return Reply::NOT_FOUND;
        }
        let answer = message(None, Some(self.task_id(number)));
        let saved = self.call_ledger(|state, home, now| ledger::admit(state, home, &answer, now));
        match &*saved.expect("an answer is admitted or rejected").decision {
            _ if !survives => {}
            "reject" => self.set_status(number, Status::Rejected),
            _ => {
                self.set_status(number, Status::Working);
                self.deal.executor = Some(Executor::new(number, task.resume_at));
            }
        }
        self.read_task(number)
    }

    /// The executor may be on another replica, so it runs on until it meets the fence.
    pub fn cancel(&mut self, number: u8, survives: bool) -> Reply {
        if !self.fence_task(number) {
            if self.shared.has(Flaw::UndoesOnALateCancel) {
                self.deal.orders.iter_mut().for_each(|order| order.void());
            }
            return Reply::NOT_CANCELABLE;
        }
        if survives {
            self.set_status(number, Status::Canceled);
        }
        match self.task(number).map(|task| task.status) {
            Some(Status::Canceled) | None => self.read_task(number),
            Some(_) => Reply::NOT_CANCELABLE,
        }
    }

    /// False if it is too late.
    pub fn fence_task(&mut self, number: u8) -> bool {
        !self.owns(number) || self.raise_fence(&message(None, Some(self.task_id(number))))
    }

    fn raise_fence(&mut self, request: &Message) -> bool {
        let saved = self.call_ledger(|state, home, now| ledger::fence(state, home, request, now));
        let is_raised = saved.is_ok_and(|saved| saved.decision == "fenced");
        if is_raised {
            self.show(Sight::FenceRaised);
        }
        is_raised
    }

    pub fn read_task(&mut self, number: u8) -> Reply {
        let Some(status) = self.task(number).map(|task| task.status) else {
            return Reply::NOT_FOUND;
        };
        let ended_short = !status.is_running() && status != Status::Completed;
        let receipt = (ended_short && self.owns(number)).then(|| self.receipt());
        Reply::Task(number, status, receipt.flatten())
    }

    fn receipt(&mut self) -> Option<Arc<Receipt>> {
        let receipt = self.deal.ledger.as_ref()?.receipt.clone()?;
        if self.shared.has(Flaw::SignsEachAnswerAfresh) {
            let jws = self.sign_receipt(self.shared.signer, &self.plausible_claims());
            self.show(Sight::ReceiptOffered(&jws));
        }
        Some(receipt)
    }

    /// An ended task stays as it ended.
    pub fn set_status(&mut self, number: u8, status: Status) {
        if let Some(task) = self.task(number).filter(|task| task.status.is_running()) {
            task.status = status;
        }
    }

    pub fn task(&mut self, number: u8) -> Option<&mut Task> {
        self.deal
            .tasks
            .iter_mut()
            .find(|task| task.number == number)
    }

    fn task_id(&self, number: u8) -> String {
        task_id(&self.deal.gate.view.id, number)
    }

    fn owns(&self, number: u8) -> bool {
        let owned = self
            .deal
            .ledger
            .as_ref()
            .and_then(|row| row.view.task_id.as_deref());
        owned.is_some_and(|id| number_of(id) == number)
    }
}
