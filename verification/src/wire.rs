//! The network, and the A2A 1.0 JSON-RPC that the supplier writes on it.

use std::sync::Arc;

use serde::Deserialize;

use crate::keys;
use crate::world::{Aside, Deal, Flaw, Scene, hash_of};

pub const EXTENSION: &str = "urn:holdback:compensation:v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Working,
    InputRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

/// A record in the supplier's task store.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Task {
    pub number: u8,
    pub status: Status,
    /// Where in its script the executor goes on, once it has an answer.
    pub resume_at: usize,
}

/// A receipt, and what it says apart from its times.
#[derive(Clone, Debug, Default, Hash, Deserialize)]
pub struct Receipt {
    pub seq: u64,
    pub outcome: String,
    pub task: Option<String>,
    #[serde(default)]
    pub fee: u64,
    /// As encoded. It names the key, which the buyer may not have yet.
    #[serde(skip)]
    pub header: String,
    #[serde(skip)]
    pub jws: Aside<String>,
    #[serde(skip)]
    pub is_lie: bool,
}

/// What a reply says. Its JSON is written from this and from nothing else.
#[derive(Clone, Debug, Hash)]
pub enum Reply {
    Task(u8, Status, Option<Arc<Receipt>>),
    Tasks(Vec<(u8, Status)>),
    /// The answer to a request to compensate: a receipt, or "pending".
    Message(Option<Arc<Receipt>>),
    Card(Arc<str>),
    Error(i32),
    Forbidden,
}

#[derive(Clone, Debug, Hash)]
pub enum Leg {
    /// Requests of one kind differ only in their attempt's number.
    Request(Aside<Arc<str>>),
    Reply(Reply),
}

/// One action of the gate's, on its way to the supplier or back.
#[derive(Clone, Debug, Hash)]
pub struct Exchange {
    pub ticket: &'static str,
    pub leg: Leg,
    /// The buyer no longer waits for it, so its twin may start.
    pub late: bool,
}

impl Status {
    pub fn is_running(self) -> bool {
        matches!(self, Self::Working | Self::InputRequired)
    }

    fn spelling(self) -> &'static str {
        match self {
            Self::Working => "TASK_STATE_WORKING",
            Self::InputRequired => "TASK_STATE_INPUT_REQUIRED",
            Self::Completed => "TASK_STATE_COMPLETED",
            Self::Failed => "TASK_STATE_FAILED",
            Self::Canceled => "TASK_STATE_CANCELED",
            Self::Rejected => "TASK_STATE_REJECTED",
        }
    }
}

impl Receipt {
    pub fn read(jws: &str) -> Self {
        let claims = serde_json::from_slice(&keys::payload(jws)).expect("a receipt has claims");
        Self {
            header: jws.split('.').take(1).collect(),
            jws: Aside(jws.to_owned()),
            ..claims
        }
    }

    pub fn says_undone(&self) -> bool {
        matches!(&*self.outcome, "compensated" | "no_compensation_required")
    }
}

pub fn task_id(delegation: &str, number: u8) -> String {
    format!("{delegation}-t{number}")
}

impl Reply {
    pub const NOT_FOUND: Self = Self::Error(-32001);
    pub const NOT_CANCELABLE: Self = Self::Error(-32002);
    pub const UNSUPPORTED: Self = Self::Error(-32004);

    pub fn receipt(&self) -> Option<&Receipt> {
        match self {
            Self::Task(_, _, receipt) | Self::Message(receipt) => receipt.as_deref(),
            _ => None,
        }
    }

    pub fn says(&self, status: Status) -> bool {
        match self {
            Self::Task(_, said, _) => *said == status,
            Self::Tasks(tasks) => tasks.iter().any(|task| task.1 == status),
            _ => false,
        }
    }

    /// The HTTP status and body of this reply to the action `ticket`.
    pub fn to_http(&self, delegation: &str, ticket: &str) -> (u16, String) {
        let metadata = match self.receipt() {
            Some(it) => format!(
                r#","metadata":{{"{EXTENSION}":{{"receipt":"{}"}}}}"#,
                *it.jws
            ),
            None if matches!(self, Self::Message(_)) => {
                format!(r#","metadata":{{"{EXTENSION}":{{"pending":true}}}}"#)
            }
            None => String::new(),
        };
        let task = |number, status: Status| {
            format!(
                r#"{{"id":"{}","status":{{"state":"{}"}},"history":[{{"messageId":"{delegation}"}}]{metadata}}}"#,
                task_id(delegation, number),
                status.spelling(),
            )
        };
        let result = match self {
            Self::Task(number, status, _) if matches!(ticket, "poll" | "cancel") => {
                task(*number, *status)
            }
            Self::Task(number, status, _) => format!(r#"{{"task":{}}}"#, task(*number, *status)),
            Self::Tasks(tasks) => {
                let tasks: Vec<_> = tasks.iter().map(|it| task(it.0, it.1)).collect();
                format!(r#"{{"tasks":[{}]}}"#, tasks.join(","))
            }
            Self::Message(_) => {
                format!(r#"{{"message":{{"messageId":"m","role":"ROLE_AGENT"{metadata}}}}}"#)
            }
            Self::Card(card) => return (200, card.to_string()),
            Self::Error(code) => {
                let body = format!(r#"{{"jsonrpc":"2.0","id":1,"error":{{"code":{code}}}}}"#);
                return (200, body);
            }
            Self::Forbidden => return (403, r#"{"error":"forbidden"}"#.to_owned()),
        };
        (
            200,
            format!(r#"{{"jsonrpc":"2.0","id":1,"result":{result}}}"#),
        )
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Task(number, status, _) => write!(out, "task {number} is {status:?}")?,
            Self::Message(None) => write!(out, "pending")?,
            Self::Message(_) => write!(out, "a message")?,
            Self::Card(_) => write!(out, "the card")?,
            other => write!(out, "{other:?}")?,
        }
        match self.receipt() {
            Some(it) => write!(out, ", with receipt {}: {}", it.seq, it.outcome),
            None => Ok(()),
        }
    }
}

impl Exchange {
    /// Orders the network, which has no order of its own.
    pub fn gist(&self) -> (&'static str, bool, u64) {
        let said = match &self.leg {
            Leg::Reply(reply) if self.late => hash_of(reply),
            _ => 0,
        };
        (self.ticket, self.late, said)
    }
}

impl Deal {
    /// A host does not start an action whose twin it is still waiting for.
    pub fn awaits(&self, ticket: &str) -> bool {
        self.network
            .iter()
            .any(|it| it.ticket == ticket && !it.late)
    }
}

impl Scene<'_> {
    pub fn deliver(&mut self, index: usize) {
        let exchange = self.deal.network.remove(index);
        match &exchange.leg {
            Leg::Request(body) => {
                let reply = self.serve(body, true);
                let ticket = exchange.ticket;
                self.shared
                    .log(format_args!("    the supplier answers {ticket}: {reply}"));
                let leg = Leg::Reply(reply);
                self.deal.network.push(Exchange { leg, ..exchange });
            }
            Leg::Reply(reply) => self.take_reply(exchange.ticket, Some(reply)),
        }
    }

    pub fn time_out(&mut self, index: usize) {
        self.deal.network[index].late = true;
        self.take_reply(self.deal.network[index].ticket, None);
    }

    pub fn repeat(&mut self, index: usize) {
        let copy = Exchange {
            late: true,
            ..self.deal.network[index].clone()
        };
        self.deal.network.push(copy);
        self.deliver(index);
    }

    pub fn turn_away(&mut self, index: usize) {
        let leg = Leg::Reply(Reply::Forbidden);
        let request = std::mem::replace(&mut self.deal.network[index].leg, leg);
        if let (Leg::Request(body), true) = (request, self.shared.has(Flaw::TurnsAwayAfterOrdering))
        {
            self.serve(&body, true);
        }
    }

    pub fn serve_and_crash(&mut self, index: usize) {
        if let Leg::Request(body) = self.deal.network.remove(index).leg {
            self.serve(&body, false);
        }
    }

    pub fn push(&mut self) {
        let reply = self.read_task(self.deal.tasks[0].number);
        self.send_unasked(reply);
    }

    pub fn send_unasked(&mut self, reply: Reply) {
        self.deal.network.push(Exchange {
            ticket: "push",
            leg: Leg::Reply(reply),
            late: true,
        });
    }
}
