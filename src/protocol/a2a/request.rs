//! Writes each request, in the peer's dialect and binding.

use serde::Serialize;
use serde_json::{Value, json};

use super::spelling::{Message, Translation};
use super::{Dialect, SENDER};
use crate::error::{Error, Result};
use crate::extension::{Envelope, URI};
use crate::json::{self, Json};
use crate::protocol::edit::{Raw, patch, raw, without_nulls};
use crate::protocol::http::{self, Credential};
use crate::protocol::{Binding, Call, Peer, Protocol, Request, Subject};
use crate::wit::types::HttpRequest;
use crate::{id, limits};

/// The most that the specification lets a client ask for. Tasks come newest first.
const PAGE_SIZE: u32 = 100;

/// How the supplier is asked to tell of the task's progress. By default it is not.
#[derive(Clone, Debug, Default)]
pub(crate) struct Delivery {
    pub stream: bool,
    pub push: Option<Push>,
}

/// Where notifications go, and the token that they must carry.
#[derive(Clone, Debug)]
pub(crate) struct Push {
    pub url: String,
    pub token: String,
}

/// The name of the header that activates extensions.
pub(crate) fn extensions_header(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::A2a03 => "X-A2A-Extensions",
        _ => "A2A-Extensions",
    }
}

/// The send or an answer, as a whole request. `stored` is what `store` gave.
pub(crate) fn send(
    call: Call,
    subject: &Subject,
    envelope: Option<&Envelope>,
    attempt: u32,
    stored: Json,
    delivery: &Delivery,
) -> Result<HttpRequest> {
    let peer = subject.peer;
    let own = stored
        .get("message")
        .ok_or_else(|| Error::corrupt("the stored request has no message"))?;
    let mut message = in_dialect(peer, own);
    message.message_id = Some(message_id(call, subject, attempt));
    message.context_id.clone_from(&peer.context);
    message.task_id = subject
        .task
        .filter(|_| call == Call::Answer)
        .map(From::from);

    // A message that is passed on from further up a chain still has that delegation's envelope.
    let enclosed = envelope.filter(|_| call == Call::Send);
    // An id that the user chose may be another buyer's too, and a lost task is found by it.
    let needs_mark =
        call == Call::Send && envelope.is_none() && !id::looks_minted(subject.delegation);
    let mark = needs_mark.then(|| hex::encode(subject.mark()));
    let metadata = patch(own.get("metadata"), &json!({ URI: enclosed, SENDER: mark }));
    message.metadata = Some(metadata).filter(|it| it.get() != "{}");
    let mut extensions: Vec<String> =
        (own.get("extensions").and_then(Json::read)).unwrap_or_default();
    extensions.retain(|uri| uri != URI);
    for uri in &extensions {
        limits::label("an extension's URI", uri, limits::TEXT)?;
    }
    let activated = extensions.iter().map(String::as_str);
    let activated: Vec<_> = activated.chain(envelope.map(|_| URI)).collect();
    let headers = headers(peer, &activated);
    extensions.extend(enclosed.map(|_| URI.to_owned()));
    message.extensions = (!extensions.is_empty()).then(|| raw(&extensions));

    let operation = Operation::Send {
        message: raw(&message),
        configuration: Some(configuration(Dialect::of(peer), delivery)),
        stream: delivery.stream,
    };
    Ok(operation.request(peer, attempt, headers, Credential::Work))
}

/// The members to set in the metadata of an agent's own message: the envelope, and a recipe's key
/// with its place. An envelope or a mark of the agent's own would speak for another delegation.
#[cfg(feature = "guard")]
pub(crate) fn stamp(envelope: Option<&Envelope>, key: Option<(Option<&str>, &str)>) -> String {
    let mut members = json!({ URI: envelope, SENDER: null });
    if let (Some(members), Some((place, key))) = (members.as_object_mut(), key) {
        let place = place.unwrap_or(crate::protocol::order::A2A_KEY);
        members.insert(place.to_owned(), key.into());
    }
    json::write(&members)
}

/// Reads a task without the history, which echoes the request and may be what makes it too large.
pub(crate) fn get_without_history(subject: &Subject, is_cooperative: bool) -> HttpRequest {
    let headers = headers(subject.peer, is_cooperative.then_some(URI).as_slice());
    let operation = Operation::GetBriefly(subject.task.unwrap_or_default());
    operation.request(subject.peer, 1, headers, Credential::Control)
}

/// Opens a new stream for a task whose stream was cut. Over REST the prose says POST and the protos say
/// GET, and a server may take only one.
pub(crate) fn subscribe(subject: &Subject, is_cooperative: bool, by_get: bool) -> HttpRequest {
    let headers = headers(subject.peer, is_cooperative.then_some(URI).as_slice());
    let task = subject.task.unwrap_or_default();
    let operation = Operation::Subscribe { task, by_get };
    operation.request(subject.peer, 1, headers, Credential::Control)
}

pub(super) fn for_call(
    call: Call,
    subject: &Subject,
    envelope: Option<&Envelope>,
    attempt: u32,
) -> Request {
    let peer = subject.peer;
    let headers = headers(peer, envelope.map(|_| URI).as_slice());
    let task = subject.task.unwrap_or_default();
    let operation = match call {
        Call::Send | Call::Answer => {
            let message = fields_to_set(call, subject, envelope, attempt);
            let headers = headers.into_iter().map(|(name, it)| (name, json!(it)));
            let headers = Value::Object(headers.collect());
            return json!({ "message": message, "headers": headers }).into();
        }
        Call::Find => Operation::List,
        Call::Poll => Operation::Get(task),
        Call::Cancel => Operation::Cancel(task),
        Call::Compensate => Operation::Send {
            message: compensation(subject, envelope, attempt),
            configuration: None,
            stream: false,
        },
    };
    operation
        .request(peer, attempt, headers, Credential::Control)
        .into()
}

fn headers(peer: &Peer, extensions: &[&str]) -> Vec<(String, String)> {
    let version = (peer.protocol == Protocol::A2a).then(|| ("A2A-Version", "1.0".to_owned()));
    let activated = (extensions_header(peer.protocol), extensions.join(", "));
    let headers = version.into_iter().chain([activated]);
    let filled = headers.filter(|(_, value)| !value.is_empty());
    filled.map(|(name, it)| (name.to_owned(), it)).collect()
}

/// Each answer and each try at compensation has an id of its own, or a server that remembers ids
/// would repeat its first reply for ever.
pub(crate) fn message_id(call: Call, subject: &Subject, attempt: u32) -> String {
    let id = subject.delegation;
    match call {
        Call::Answer => format!("{id}-answer-{attempt}"),
        Call::Compensate => format!("{id}-undo-{attempt}"),
        _ => id.to_owned(),
    }
}

/// For a host that sends its own message through the official client.
fn fields_to_set(
    call: Call,
    subject: &Subject,
    envelope: Option<&Envelope>,
    attempt: u32,
) -> Value {
    let enclosed = envelope.filter(|_| call == Call::Send);
    json!({
        "messageId": message_id(call, subject, attempt),
        "contextId": subject.peer.context,
        "taskId": subject.task.filter(|_| call == Call::Answer),
        "extensions": enclosed.map(|_| [URI]),
        "metadata": enclosed.map(|envelope| json!({ URI: envelope })),
    })
}

/// A new message, since a task that has ended takes no more.
fn compensation(subject: &Subject, envelope: Option<&Envelope>, attempt: u32) -> Raw {
    let message = raw(&json!({
        "messageId": message_id(Call::Compensate, subject, attempt),
        "role": "ROLE_USER",
        "parts": [{ "text": format!("Undo the effects of delegation {}.", subject.delegation) }],
        "referenceTaskIds": subject.task.map(|task| [task]),
        "extensions": envelope.map(|_| [URI]),
        "metadata": envelope.map(|envelope| json!({ URI: envelope })),
    }));
    raw(&in_dialect(subject.peer, Json::from(&*message)))
}

fn in_dialect(peer: &Peer, message: Json) -> Message {
    let (from, into) = (Dialect::Current, Dialect::of(peer));
    Translation { from, into }.message(message)
}

/// The send asks for its task at once: until it has an id, the work cannot be cancelled.
fn configuration(dialect: Dialect, delivery: &Delivery) -> Value {
    // 1.0 has only `authentication`, but the official servers still send `token` in its own header.
    let push = delivery.push.as_ref().map(|Push { url, token }| {
        let authentication = match dialect {
            Dialect::Current => json!({ "scheme": "Bearer", "credentials": token }),
            _ => json!({ "schemes": ["Bearer"], "credentials": token }),
        };
        json!({ "url": url, "token": token, "authentication": authentication })
    });
    without_nulls(match dialect {
        Dialect::Current => {
            json!({ "returnImmediately": true, "taskPushNotificationConfig": push })
        }
        Dialect::LegacyRpc => json!({ "blocking": false, "pushNotificationConfig": push }),
        Dialect::LegacyRest => json!({ "blocking": false, "pushNotification": push }),
    })
}

enum Operation<'a> {
    Send {
        message: Raw,
        configuration: Option<Value>,
        stream: bool,
    },
    Get(&'a str),
    GetBriefly(&'a str),
    Cancel(&'a str),
    Subscribe {
        task: &'a str,
        by_get: bool,
    },
    List,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    configuration: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    history_length: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    page_size: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context_id: Option<&'a str>,
}

impl<'a> Operation<'a> {
    fn request(
        self,
        peer: &'a Peer,
        id: u32,
        headers: Vec<(String, String)>,
        credential: Credential,
    ) -> HttpRequest {
        let streams = matches!(
            self,
            Self::Subscribe { .. } | Self::Send { stream: true, .. }
        );
        let (url, body) = match peer.binding {
            Binding::JsonRpc => (peer.endpoint.clone(), Some(self.json_rpc(peer, id))),
            Binding::Rest => self.rest(peer),
        };
        let accept = streams.then_some(("Accept", http::EVENT_STREAM));
        let mut request = http::request(url, accept.as_slice(), body, credential);
        request.headers.splice(..0, headers);
        request
    }

    fn json_rpc(self, peer: &'a Peer, id: u32) -> String {
        let (current, legacy) = match self {
            Self::Send { stream: true, .. } => ("SendStreamingMessage", "message/stream"),
            Self::Send { .. } => ("SendMessage", "message/send"),
            Self::Get(_) | Self::GetBriefly(_) => ("GetTask", "tasks/get"),
            Self::Cancel(_) => ("CancelTask", "tasks/cancel"),
            Self::Subscribe { .. } => ("SubscribeToTask", "tasks/resubscribe"),
            Self::List => ("ListTasks", "tasks/list"),
        };
        let is_legacy = peer.protocol == Protocol::A2a03;
        let params = Params {
            tenant: peer.tenant.as_deref(),
            ..self.params(peer)
        };
        let method = if is_legacy { legacy } else { current };
        http::json_rpc(json!(id), method, &raw(&params))
    }

    fn params(self, peer: &'a Peer) -> Params<'a> {
        let mut params = Params::default();
        match self {
            Self::Send {
                message,
                configuration,
                ..
            } => (params.message, params.configuration) = (Some(message), configuration),
            Self::Get(task) | Self::Cancel(task) | Self::Subscribe { task, .. } => {
                params.id = Some(task)
            }
            Self::GetBriefly(task) => (params.id, params.history_length) = (Some(task), Some(0)),
            Self::List => {
                params.page_size = Some(PAGE_SIZE);
                params.context_id = peer.context.as_deref();
            }
        }
        params
    }

    fn rest(self, peer: &'a Peer) -> (String, Option<String>) {
        let about = |task, verb| format!("/tasks/{}{verb}", http::escape(task));
        let empty = || Some("{}".to_owned());
        let (path, body) = match self {
            Self::Send { stream, .. } => {
                let path = format!("/message:{}", if stream { "stream" } else { "send" });
                (path, Some(json::write(&self.params(peer))))
            }
            Self::Get(task) => (about(task, ""), None),
            Self::GetBriefly(task) => (about(task, "?historyLength=0"), None),
            Self::Cancel(task) => (about(task, ":cancel"), empty()),
            Self::Subscribe { task, by_get } => {
                (about(task, ":subscribe"), empty().filter(|_| !by_get))
            }
            Self::List => {
                let context = peer.context.as_deref().map(http::escape);
                let filter = context
                    .map(|id| format!("&contextId={id}"))
                    .unwrap_or_default();
                (format!("/tasks?pageSize={PAGE_SIZE}{filter}"), None)
            }
        };
        let prefix = match (peer.protocol, &peer.tenant) {
            (Protocol::A2a03, _) => "/v1".to_owned(),
            (_, Some(tenant)) => format!("/{}", http::escape(tenant)),
            (_, None) => String::new(),
        };
        (http::join(&peer.endpoint, &(prefix + &path)), body)
    }
}
