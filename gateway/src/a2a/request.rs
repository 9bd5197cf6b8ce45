//! What an agent's request asks for. It is read strictly, because the upstream must get the request
//! that was judged.

use holdback::engine::guard::a2a::Form;
use http::Method;
use percent_encoding::percent_decode_str;

use super::fault::Fault;
use crate::json::{Json, fold, quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Send,
    Stream,
    Get,
    Cancel,
    Subscribe,
    List,
    /// Sets, reads or deletes where a task's notifications go.
    Push,
    ExtendedCard,
}

/// Each JSON-RPC method's name in 1.0, and in 0.3.
#[rustfmt::skip]
const METHODS: [(Operation, &str, &str); 11] = [
    (Operation::Send, "SendMessage", "message/send"),
    (Operation::Stream, "SendStreamingMessage", "message/stream"),
    (Operation::Get, "GetTask", "tasks/get"),
    (Operation::Cancel, "CancelTask", "tasks/cancel"),
    (Operation::Subscribe, "SubscribeToTask", "tasks/resubscribe"),
    (Operation::List, "ListTasks", "tasks/list"),
    (Operation::Push, "CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set"),
    (Operation::Push, "GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"),
    (Operation::Push, "ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"),
    (Operation::Push, "DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete"),
    (Operation::ExtendedCard, "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"),
];

impl Operation {
    pub fn method(self, form: Form) -> &'static str {
        let row = METHODS.iter().find(|(it, ..)| *it == self);
        row.map_or("", |(_, new, old)| if form.is_legacy { old } else { new })
    }
}

/// How a request is answered, even if nothing more of it can be read.
#[derive(Clone, Debug)]
pub struct Voice {
    pub form: Form,
    /// JSON-RPC's.
    pub id: Json,
}

impl Voice {
    /// JSON-RPC is spoken at the upstream's own path, and REST beneath it.
    pub fn of(path: &str, version: Option<&str>, body: &[u8]) -> Self {
        let is_rest = !path.trim_matches('/').is_empty();
        let body = (!is_rest).then(|| Json::parse(body).ok());
        let body = body.flatten().unwrap_or_default();
        let is_legacy = match body.get("method").and_then(Json::as_str) {
            Some(method) => method.contains('/'),
            None if is_rest => path.starts_with("/v1/") && version.is_none_or(is_legacy),
            None => version.is_none_or(is_legacy),
        };
        Self {
            form: Form { is_legacy, is_rest },
            id: body.get("id").cloned().unwrap_or_default(),
        }
    }

    /// A successful response's body.
    pub fn result(&self, result: &str) -> String {
        match self.form.is_rest {
            true => result.to_owned(),
            false => format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, self.id),
        }
    }
}

/// Whether a request in this form may name that version. Of a later major one nothing is known.
pub fn is_version_of(form: Form, version: &str) -> bool {
    match form.is_legacy {
        true => is_legacy(version),
        false => version.trim().split('.').next() == Some("1"),
    }
}

fn is_legacy(version: &str) -> bool {
    version.trim().is_empty() || version.trim().starts_with("0.")
}

#[derive(Clone, Debug)]
pub struct Asked {
    pub operation: Operation,
    /// The task that it is about. A message names its own.
    pub task: Option<String>,
    /// The whole body, or null.
    pub body: Json,
    form: Form,
}

impl Asked {
    /// `tenant` is that of the interface: the gateway can follow a task under no other.
    pub fn read(
        form: Form,
        (method, path, query): (&Method, &str, &str),
        body: &[u8],
        tenant: Option<&str>,
    ) -> Result<Self, Fault> {
        let body = match body.trim_ascii() {
            [] => Json::Null,
            _ => Json::parse(body).map_err(Fault::Unparsed)?,
        };
        body.check_deeply().map_err(Fault::invalid)?;
        let query = url::form_urlencoded::parse(query.as_bytes());
        let query = query.map(|(name, value)| (name.into_owned(), Json::from(&*value)));
        let query = Json::Object(query.collect());
        query.check_members().map_err(Fault::invalid)?;

        let (operation, task) = match form.is_rest {
            true => read_path(form, method, path, tenant)?,
            false => (read_method(form, method, &body)?, None),
        };
        let has_query = (query.members().iter()).any(|(name, _)| fold(name) != "a2aversion");
        if has_query && method != Method::GET {
            return Err(Fault::invalid("only a GET may have a query"));
        }
        let mut asked = Self {
            operation,
            task,
            body,
            form,
        };
        let params = asked.params().clone();
        for named in [&params, &query] {
            let given = text(named, "tenant")?;
            if given != tenant && (given.is_some() || !form.is_rest && named == &params) {
                return Err(Fault::invalid("its tenant is not the one in the card"));
            }
            asked.note_task(named)?;
        }
        match (operation, &asked.task) {
            (Operation::Get | Operation::Cancel | Operation::Subscribe | Operation::Push, None) => {
                Err(Fault::invalid("it names no task"))
            }
            _ => Ok(asked),
        }
    }

    pub fn params(&self) -> &Json {
        match self.form.is_rest {
            true => &self.body,
            false => self.body.get("params").unwrap_or(&Json::Null),
        }
    }

    /// The whole body, with other parameters.
    pub fn with_params(&self, params: Json) -> Json {
        if self.form.is_rest {
            return params;
        }
        let mut body = self.body.clone();
        body.set("params", params);
        body
    }

    /// Servers differ in which name they believe, so all of them must give the same task.
    fn note_task(&mut self, named: &Json) -> Result<(), Fault> {
        use Operation::{Cancel, Get, Push, Subscribe};
        if !matches!(self.operation, Get | Cancel | Subscribe | Push) {
            return Ok(());
        }
        let id_is_the_task = self.operation != Push || self.form.is_legacy && !self.form.is_rest;
        let mut tasks = vec![text(named, "taskId")?];
        tasks.push(text(named, "id")?.filter(|_| id_is_the_task));
        for holder in [named, member(named, "config")?.unwrap_or(&Json::Null)] {
            for name in [text(holder, "name")?, text(holder, "parent")?] {
                let beneath = name.map(|it| it.strip_prefix("tasks/").unwrap_or(it));
                tasks.push(beneath.and_then(|it| it.split("/pushNotificationConfigs").next()));
            }
        }
        for task in tasks.into_iter().flatten() {
            if self.task.get_or_insert_with(|| task.to_owned()) != task {
                return Err(Fault::invalid("it names two different tasks"));
            }
        }
        Ok(())
    }
}

fn read_method(form: Form, method: &Method, body: &Json) -> Result<Operation, Fault> {
    if method != Method::POST {
        return Err(Fault::Unknown(format!("{method} at this path")));
    }
    if matches!(body, Json::Array(_)) {
        return Err(Fault::NoRequest("A2A has no batches"));
    }
    (body.check_spelling(&["jsonrpc", "id", "method", "params"])).map_err(Fault::invalid)?;
    let name = body.get("method").and_then(Json::as_str);
    let name = name.ok_or(Fault::NoRequest("it has no JSON-RPC method"))?;
    if body.get("id").and_then(Json::as_text).is_none() {
        return Err(Fault::NoRequest("it has no JSON-RPC id"));
    }
    if !matches!(body.get("params"), None | Some(Json::Object(_))) {
        return Err(Fault::invalid("its params are not an object"));
    }
    let known = |(_, new, old): &&(_, &str, &str)| name == if form.is_legacy { *old } else { *new };
    let known = METHODS.iter().find(known).map(|(operation, ..)| *operation);
    known.ok_or_else(|| Fault::Unknown(quote(name)))
}

fn read_path(
    form: Form,
    method: &Method,
    path: &str,
    tenant: Option<&str>,
) -> Result<(Operation, Option<String>), Fault> {
    let unknown = || Fault::Unknown(format!("{method} {}", quote(path)));
    let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
    let mut segments = path.split('/').skip(1);
    if let Some(prefix) = if form.is_legacy { Some("v1") } else { tenant }
        && segments.next().map(decode).as_deref() != Some(prefix)
    {
        return Err(unknown());
    }
    let segments: Vec<_> = segments.collect();
    let (operation, task) = match (method.as_str(), segments.as_slice()) {
        ("POST", ["message:send"]) => (Operation::Send, None),
        ("POST", ["message:stream"]) => (Operation::Stream, None),
        ("GET", ["extendedAgentCard" | "card"]) => (Operation::ExtendedCard, None),
        ("GET", ["tasks"]) => (Operation::List, None),
        (_, ["tasks", last]) => match (method.as_str(), last.rsplit_once(':')) {
            ("POST", Some((task, "cancel"))) => (Operation::Cancel, Some(task)),
            ("GET" | "POST", Some((task, "subscribe"))) => (Operation::Subscribe, Some(task)),
            ("GET", _) => (Operation::Get, Some(*last)),
            _ => return Err(unknown()),
        },
        ("GET" | "POST", ["tasks", task, "pushNotificationConfigs"])
        | ("GET" | "DELETE", ["tasks", task, "pushNotificationConfigs", _]) => {
            (Operation::Push, Some(*task))
        }
        _ => return Err(unknown()),
    };
    Ok((operation, task.map(decode)))
}

/// A member by its camelCase name or its snake_case one, which ProtoJSON also reads. Any other
/// spelling is refused: some servers would read it, and others not. Null counts as absent.
pub fn member<'a>(object: &'a Json, name: &str) -> Result<Option<&'a Json>, Fault> {
    let snake = snake_case(name);
    (object.check_spelling(&[name, &snake])).map_err(Fault::invalid)?;
    let found = object.get(name).or_else(|| object.get(&snake));
    Ok(found.filter(|it| !it.is_null()))
}

/// Sets a member, and takes away its other spelling.
pub fn set_member(object: &mut Json, name: &str, value: Json) {
    object.remove(&snake_case(name));
    object.set(name, value);
}

/// A member that is text. ProtoJSON may write an absent one as empty. JavaScript would make an id
/// of a list or a number, so those are refused.
pub fn text<'a>(object: &'a Json, name: &str) -> Result<Option<&'a str>, Fault> {
    match member(object, name)? {
        None => Ok(None),
        Some(Json::String(text)) => Ok(Some(text.as_str()).filter(|it| !it.is_empty())),
        Some(_) => Err(Fault::invalid(format!("its {name} is not text"))),
    }
}

fn snake_case(name: &str) -> String {
    let letters = name.chars().flat_map(|c| {
        let gap = c.is_ascii_uppercase().then_some('_');
        gap.into_iter().chain([c.to_ascii_lowercase()])
    });
    letters.collect()
}
