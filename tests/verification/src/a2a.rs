//! The A2A 1.0 JSON-RPC that the supplier's server reads and writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use holdback::engine::supplier::TaskState;
use holdback::engine::{Http, Response};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::fingerprint::Aside;
use crate::keys;
use crate::rows::parse;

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

/// What a request is for, by what it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Call {
    Send,
    Answer,
    Compensate,
    Get,
    List,
    Cancel,
    Subscribe,
    Card,
    /// The supplier's own request, to the buyer's webhook.
    Push,
}

/// Requests that are equal differ only in their attempt's number.
#[derive(Clone, Debug, Hash)]
pub struct Request {
    pub call: Call,
    pub task: Option<u8>,
    pub envelope: Option<Arc<str>>,
    /// The number of its bearer token.
    pub token: Option<u8>,
    pub push_token: Option<Arc<str>>,
    pub streams: bool,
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
    /// A status that shows that no handler ran.
    Refusal(u16),
    /// A proxy's own page, in place of whatever the supplier answered.
    Page(u16),
    /// The connection was cut.
    Nothing,
}

#[derive(Deserialize)]
struct Rpc<'a> {
    method: &'a str,
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    id: Option<&'a str>,
    #[serde(default)]
    message: Message<'a>,
    #[serde(default)]
    configuration: serde_json::Value,
}

#[derive(Default, Deserialize)]
struct Message<'a> {
    #[serde(rename = "taskId")]
    task_id: Option<&'a str>,
    #[serde(default, borrow)]
    metadata: BTreeMap<&'a str, &'a RawValue>,
}

pub fn task_id(delegation: &str, number: u8) -> String {
    format!("{delegation}-t{number}")
}

/// A buyer whose store has lost its task can take another's name from a signed lie. No task has
/// the number that stands for such a name.
pub fn task_number(task_id: &str) -> u8 {
    let number = task_id.rsplit_once("-t").and_then(|it| it.1.parse().ok());
    number.unwrap_or(u8::MAX)
}

impl Status {
    pub fn is_running(self) -> bool {
        matches!(self, Self::Working | Self::InputRequired)
    }

    pub fn state(self) -> TaskState {
        match self {
            Self::Working => TaskState::Working,
            Self::InputRequired => TaskState::InputRequired,
            Self::Completed => TaskState::Completed,
            Self::Failed => TaskState::Failed,
            Self::Canceled => TaskState::Canceled,
            Self::Rejected => TaskState::Rejected,
        }
    }

    pub fn of(state: TaskState) -> Self {
        match state {
            TaskState::InputRequired => Self::InputRequired,
            TaskState::Completed => Self::Completed,
            TaskState::Failed => Self::Failed,
            TaskState::Canceled => Self::Canceled,
            TaskState::Rejected => Self::Rejected,
            _ => Self::Working,
        }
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

impl Request {
    pub fn bare(call: Call) -> Self {
        Self {
            call,
            task: None,
            envelope: None,
            token: None,
            push_token: None,
            streams: false,
        }
    }

    pub fn read(http: &Http) -> Self {
        let Some(body) = &http.body else {
            return Self::bare(Call::Card);
        };
        let Rpc { method, params } = serde_json::from_str(body).expect("a request is JSON-RPC");
        let envelope = params.message.metadata.get(EXTENSION).map(|it| it.get());
        let call = match method {
            "GetTask" => Call::Get,
            "ListTasks" => Call::List,
            "CancelTask" => Call::Cancel,
            "SubscribeToTask" => Call::Subscribe,
            _ if params.message.task_id.is_some() => Call::Answer,
            _ if envelope.is_some_and(|it| it.contains(r#""compensate":true"#)) => Call::Compensate,
            "SendMessage" | "SendStreamingMessage" => Call::Send,
            _ => panic!("this is no A2A request: {body}"),
        };
        let mut values = http.headers.iter().map(|(_, value)| value);
        let push_token = params.configuration["taskPushNotificationConfig"]["token"].as_str();
        Self {
            call,
            task: params.id.or(params.message.task_id).map(task_number),
            envelope: envelope.map(Arc::from),
            token: values.find_map(|it| it.strip_prefix("Bearer token-")?.parse().ok()),
            push_token: push_token.map(Arc::from),
            streams: matches!(method, "SendStreamingMessage" | "SubscribeToTask"),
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

    /// The receipt in the extension's value, unless that says "pending".
    pub fn in_answer(answer: &str) -> Option<Self> {
        let answer: serde_json::Value = parse(answer);
        answer["receipt"].as_str().map(Self::read)
    }

    pub fn says_undone(&self) -> bool {
        matches!(&*self.outcome, "compensated" | "no_compensation_required")
    }
}

impl Reply {
    pub const NOT_FOUND: Self = Self::Error(-32001);
    pub const NOT_CANCELABLE: Self = Self::Error(-32002);
    pub const UNSUPPORTED: Self = Self::Error(-32004);
    pub const INVALID: Self = Self::Error(-32602);
    pub const INTERNAL: Self = Self::Error(-32603);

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

    /// The task that the stream goes on about, if `request` opened one.
    pub fn streams(&self, request: &Request) -> Option<(u8, Status)> {
        match *self {
            Self::Task(task, status, _) if request.streams && status == Status::Working => {
                Some((task, status))
            }
            _ => None,
        }
    }

    pub fn to_response(&self, delegation: &str, request: &Request) -> Response {
        let (status, media_type, body) = match self {
            Self::Card(card) => (200, "application/json", card.to_string()),
            Self::Refusal(status) => (*status, "text/plain", "Refused.".to_owned()),
            Self::Page(status) => (*status, "text/html", "<html>Denied</html>".to_owned()),
            Self::Task(..) if request.streams => {
                (200, "text/event-stream", self.to_event(delegation))
            }
            _ => (
                200,
                "application/json",
                self.to_rpc(delegation, request.call),
            ),
        };
        let mut headers = vec![("Content-Type", media_type)];
        headers.extend(match status {
            307 => Some(("Location", "https://elsewhere.example")),
            401 => Some(("WWW-Authenticate", r#"Bearer error="invalid_token""#)),
            429 => Some(("Retry-After", "5")),
            _ => None,
        });
        Response {
            status,
            headers: (headers.iter().map(|it| (it.0.into(), it.1.into()))).collect(),
            body,
            open: self.streams(request).is_some(),
            truncated: false,
        }
    }

    pub fn to_event(&self, delegation: &str) -> String {
        format!("data: {}\n\n", self.to_rpc(delegation, Call::Subscribe))
    }

    fn to_rpc(&self, delegation: &str, call: Call) -> String {
        let (member, value) = match self {
            Self::Error(code) => ("error", format!(r#"{{"code":{code},"message":"No."}}"#)),
            _ => ("result", self.to_json(delegation, call)),
        };
        format!(r#"{{"jsonrpc":"2.0","id":1,"{member}":{value}}}"#)
    }

    pub fn to_json(&self, delegation: &str, call: Call) -> String {
        let answer = match self.receipt() {
            Some(it) => Some(format!(r#"{{"receipt":"{}"}}"#, it.jws.0)),
            None => matches!(self, Self::Message(_)).then(|| r#"{"pending":true}"#.to_owned()),
        };
        let metadata = answer.map(|it| format!(r#","metadata":{{"{EXTENSION}":{it}}}"#));
        let metadata = metadata.unwrap_or_default();
        let task = |number, status: Status| {
            format!(
                r#"{{"id":"{}","status":{{"state":"{}"}},"history":[{{"messageId":"{delegation}"}}]{metadata}}}"#,
                task_id(delegation, number),
                status.spelling(),
            )
        };
        match self {
            Self::Task(number, status, _) if matches!(call, Call::Get | Call::Cancel) => {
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
            other => panic!("{other} has no result"),
        }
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
