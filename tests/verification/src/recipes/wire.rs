//! How the shop's requests and answers are spelt: as a recipe's step, or in HTTP, MCP or A2A.

use holdback::engine::buyer::{RecipeCall, RecipeStep};
use holdback::engine::supplier::Handled;
use holdback::engine::{Answer, Cause, Http, Response};
use serde_json::{Value, json};

use super::setting::{Flaw, Way};
use super::shop::{Ask, Order, Said, Task};
use super::world::World;
use crate::provider::Refund;
use crate::rows::parse;
use crate::setting::dollars;

pub const MCP_REVISION: &str = "2026-07-28";
/// The status by which the HTTP API refuses.
pub const SOLD_OUT: u16 = 409;

/// By what a request went, and so how its answer comes.
#[derive(Clone, Debug)]
pub enum Channel {
    Step,
    /// The gateway's relay of a request to the HTTP API.
    Api,
    /// JSON-RPC, with the request's id and whether it sends a message.
    Rpc {
        id: Value,
        is_message: bool,
    },
}

pub fn reference(id: usize) -> String {
    format!("ord-{id}")
}

/// The first order that a text names.
pub fn order_in(text: &str) -> Option<usize> {
    let digits = text.split_once("ord-")?.1;
    digits[..digits.find(|c: char| !c.is_ascii_digit())?]
        .parse()
        .ok()
}

impl Order {
    fn text(self) -> String {
        format!(
            r#"{{"id":"{}","paid":{}}}"#,
            reference(self.id),
            self.is_paid
        )
    }
}

fn returned(value: impl ToString) -> Answer {
    let value = Some(value.to_string());
    Answer::Handled(Handled::Returned { value })
}

fn response(status: u16, body: String) -> Answer {
    Answer::Response(Response {
        status,
        headers: Vec::new(),
        body,
        open: false,
        truncated: false,
    })
}

fn result(id: &Value, result: &str) -> Answer {
    let body = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
    response(200, body)
}

fn failed(cause: Cause) -> Answer {
    let why = "the connection failed".to_owned();
    Answer::Failed { cause, why }
}

/// What one of the engine's own requests asks of the shop, or the answer if it only asks what the
/// server is like.
pub fn read_rpc(http: &Http) -> Result<(Ask, Channel), Answer> {
    let mut request: Value = parse(http.body.as_deref().expect("it is JSON-RPC"));
    let (id, params) = (request["id"].take(), &request["params"]);
    let text = |key: &Value| key.as_str().expect("an order has its key").to_owned();
    let ask = match request["method"].as_str().expect("it has a method") {
        "server/discover" => {
            let server = json!({ "supportedVersions": [MCP_REVISION], "capabilities": {} });
            return Err(result(&id, &server.to_string()));
        }
        "tools/list" => return Err(result(&id, r#"{"tools":[{"name":"order"}]}"#)),
        "tools/call" => Ask::Order {
            key: text(&params["arguments"]["reference"]),
        },
        "SendMessage" => Ask::Message {
            key: text(&params["message"]["metadata"]["holdback/key"]),
        },
        "GetTask" => Ask::GetTask,
        "CancelTask" => Ask::CancelTask,
        "ListTasks" => Ask::ListTasks,
        other => panic!("the shop has no method {other}"),
    };
    let is_message = matches!(ask, Ask::Message { .. });
    Ok((ask, Channel::Rpc { id, is_message }))
}

impl World {
    /// What a step asks of the shop, or its answer if it needs no request.
    pub fn read_step(&self, call: RecipeCall) -> Result<Ask, Answer> {
        let RecipeCall { subject, key, .. } = call;
        let charge = || order_in(&subject).expect("the subject is an order");
        Err(match call.step {
            RecipeStep::Call => return Ok(Ask::Order { key }),
            RecipeStep::Find => return Ok(Ask::Find { key }),
            RecipeStep::Fence => return Ok(Ask::Fence { key }),
            RecipeStep::Verify => return Ok(Ask::Verify { charge: charge() }),
            RecipeStep::Undo => {
                let charge = charge();
                return Ok(Ask::Undo { charge, key });
            }
            RecipeStep::Done if self.has(Flaw::TakesPendingForDone) => returned(true),
            RecipeStep::Done => returned(subject.contains(r#""paid":true"#)),
            RecipeStep::Refused => returned(subject.contains("sold_out")),
            RecipeStep::Price => returned(json!(dollars(self.setting.price))),
            RecipeStep::Fee => {
                let charge = &self.shop.books.charges[charge()];
                let fee = (charge.refund == Refund::Made).then(|| dollars(charge.fee));
                returned(json!(fee))
            }
            RecipeStep::Ref => panic!("no ref was declared"),
        })
    }

    pub fn relay_channel(&self) -> Channel {
        match self.setting.way {
            Way::GatewayApi => Channel::Api,
            _ => Channel::Rpc {
                id: 1.into(),
                is_message: false,
            },
        }
    }

    pub fn spell(&self, life: usize, said: &Said, channel: &Channel) -> Answer {
        let content = match said {
            Said::NotStarted => return failed(Cause::NotStarted),
            Said::Silence if self.has(Flaw::CallsSilenceNotStarted) => {
                return failed(Cause::NotStarted);
            }
            Said::Silence => return failed(Cause::Other),
            Said::Order(order) => order.text(),
            Said::Orders(orders) => {
                let texts = Vec::from_iter(orders.iter().map(|it| it.text()));
                format!("[{}]", texts.join(","))
            }
            Said::Truth(truth) => truth.to_string(),
            Said::Task(task) => self.task_text(life, *task),
            Said::NoTasks => r#"{"tasks":[]}"#.to_owned(),
            Said::Declined => r#"{"error":"sold_out"}"#.to_owned(),
            Said::Error | Said::BadGateway => r#"{"error":"broken"}"#.to_owned(),
        };
        match (channel, said) {
            (Channel::Step, Said::Declined) => Answer::Handled(Handled::NotApplied {}),
            (Channel::Step, Said::Error | Said::BadGateway) => failed(Cause::Other),
            (Channel::Step, _) => returned(content),
            (_, Said::BadGateway) => response(502, content),
            (Channel::Api, Said::Declined) => response(SOLD_OUT, content),
            (Channel::Api, Said::Error) => response(400, content),
            (Channel::Api, _) => response(200, content),
            (Channel::Rpc { id, is_message }, Said::Task(_) | Said::NoTasks) => match is_message {
                true => result(id, &format!(r#"{{"task":{content}}}"#)),
                false => result(id, &content),
            },
            (Channel::Rpc { id, .. }, _) => {
                let is_error = matches!(said, Said::Error);
                let output = format!(
                    r#"{{"content":[],"isError":{is_error},"structuredContent":{content}}}"#
                );
                result(id, &output)
            }
        }
    }

    fn task_text(&self, life: usize, task: Task) -> String {
        let (state, part) = match task {
            Task::Working => ("WORKING", None),
            Task::Failed => ("FAILED", None),
            Task::Canceled => ("CANCELED", None),
            Task::Completed(order) if self.setting.names_its_order => {
                ("COMPLETED", Some(format!(r#"{{"data":{}}}"#, order.text())))
            }
            Task::Completed(_) => ("COMPLETED", Some(r#"{"text":"Ordered."}"#.to_owned())),
        };
        let artifact = part.map(|part| format!(r#"{{"artifactId":"a","parts":[{part}]}}"#));
        let artifact = artifact.unwrap_or_default();
        format!(
            r#"{{"id":"t{life}","status":{{"state":"TASK_STATE_{state}"}},"artifacts":[{artifact}]}}"#
        )
    }
}
