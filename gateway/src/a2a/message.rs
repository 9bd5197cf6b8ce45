//! The agent's message: what a recipe sees of it, and what the gateway puts on it.

use holdback::engine::guard::Stamp;
use holdback::engine::guard::a2a::{EXTENSION, Form};

use super::fault::Fault;
use super::request::{member, set_member, text};
use crate::json::{Json, fold};
use crate::judge::Call;

/// A part has one of these.
const CONTENTS: [&str; 5] = ["text", "data", "raw", "url", "file"];

#[derive(Clone, Debug)]
pub struct Message {
    form: Form,
    /// Of the send, as the agent wrote them.
    params: Json,
    /// In 1.0's spelling, without its id.
    current: Json,
    pub id: Option<String>,
    pub task: Option<String>,
    pub context: Option<String>,
    /// The other tasks that it names.
    pub refers_to: Vec<String>,
    /// The agent wants no answer until the task has ended, or asks for something.
    pub blocks: bool,
}

impl Message {
    pub fn read(form: Form, params: &Json) -> Result<Self, Fault> {
        // 0.3's proto calls the message `request`, and ProtoJSON reads either name.
        if member(params, "request")?.is_some() {
            return Err(Fault::invalid("its message must be named \"message\""));
        }
        let given = object(params, "message")?;
        let count = count_parts(form, given)?;
        if object(given, "metadata")?.get(EXTENSION).is_some() {
            // With one, an agent could have the supplier undo, or sign for, anyone's order.
            return Err(Fault::invalid(
                "only the gateway may put Holdback's envelope on a message",
            ));
        }
        let current = form.read_message(&given.to_string());
        let current = current.map_err(|it| Fault::invalid(it.to_string()))?;
        let mut current = Json::parse(current.as_bytes()).map_err(Fault::invalid)?;
        if current.get("parts").map_or(0, |it| it.items().len()) != count {
            return Err(Fault::invalid("a part of its message cannot be read"));
        }
        current.remove("messageId");

        let configuration = object(params, "configuration")?;
        let push = object(configuration, "taskPushNotificationConfig")?;
        let mut refers_to = texts(given, "referenceTaskIds")?;
        refers_to.extend(text(push, "taskId")?.map(String::from));
        texts(given, "extensions")?;
        object(params, "metadata")?;
        let blocking = member(configuration, "blocking")?;
        let at_once = member(configuration, "returnImmediately")?;
        Ok(Self {
            id: text(given, "messageId")?.map(String::from),
            task: text(given, "taskId")?.map(String::from),
            context: text(given, "contextId")?.map(String::from),
            refers_to,
            blocks: match (form.is_legacy, blocking) {
                (false, _) => !at_once.is_some_and(Json::is_true),
                (true, Some(blocking)) => blocking.is_true(),
                // ProtoJSON leaves out what is false.
                (true, None) => !form.is_rest || configuration.is_null(),
            },
            form,
            params: params.clone(),
            current,
        })
    }

    pub fn call(&self) -> Call {
        call_of(&self.current)
    }

    /// The message for the engine, and the agent's own key. That is what it has in the recipe's
    /// `place` for one, and otherwise its id.
    pub fn without_key(&self, place: &str) -> (Json, Option<String>) {
        let mut message = self.current.clone();
        let metadata = message.get_mut("metadata");
        let own = metadata.and_then(|it| it.remove(place));
        if message
            .get("metadata")
            .is_some_and(|it| it.members().is_empty())
        {
            message.remove("metadata");
        }
        let own = own.as_ref().and_then(Json::as_text).map(String::from);
        (message, own.filter(|it| !it.is_empty()).or(self.id.clone()))
    }

    /// The send's parameters as they go upstream. New work asks for its task `at_once`: until it has
    /// an id, it can be neither followed nor cancelled.
    pub fn stamped(&self, stamp: &Stamp, at_once: bool) -> Json {
        let mut params = self.params.clone();
        let mut message = params.get("message").cloned().unwrap_or_default();
        set_member(&mut message, "messageId", stamp.message_id.as_str().into());
        let mut metadata = message.remove("metadata").unwrap_or_default();
        for (name, value) in Json::or_text(&stamp.metadata).members() {
            // A server that folds case must not find the agent's value beside the gateway's.
            if let Json::Object(members) = &mut metadata {
                members.retain(|(it, _)| fold(it) != fold(name));
            }
            if !value.is_null() {
                metadata.set(name, value.clone());
            }
        }
        if !metadata.is_null() {
            message.set("metadata", metadata);
        }
        if let Some(uri) = &stamp.extension {
            let own = message.get("extensions").map_or(&[][..], Json::items);
            let others = own.iter().filter(|it| it.as_str() != Some(uri)).cloned();
            let all = others.chain([uri.as_str().into()]).collect();
            message.set("extensions", Json::Array(all));
        }
        params.set("message", message);
        if !at_once {
            return params;
        }

        let mut configuration = params.get("configuration").cloned().unwrap_or_default();
        match self.form.is_legacy {
            true => configuration.set("blocking", false.into()),
            false => set_member(&mut configuration, "returnImmediately", true.into()),
        }
        params.set("configuration", configuration);
        params
    }

    /// How much of a task's history the agent asked for.
    pub fn history_length(&self) -> Option<u32> {
        let configuration = self.params.get("configuration")?;
        let length = member(configuration, "historyLength").ok()??;
        length.as_text()?.parse().ok()
    }
}

/// What expressions have as `args`: a message in 1.0's spelling, with its `text`, and the `data` of
/// its data part. Of several, no one can stand for the rest.
pub fn call_of(message: &Json) -> Call {
    let parts = message.get("parts").map_or(&[][..], Json::items);
    let texts = parts.iter().filter_map(|it| it.get("text")?.as_str());
    let data: Vec<_> = parts.iter().filter_map(|it| it.get("data")).collect();
    let mut args = message.clone();
    args.set("text", texts.collect::<Vec<_>>().join("\n").into());
    if let [data] = data[..] {
        args.set("data", data.clone());
    }
    if args.get("metadata").is_none() {
        args.set("metadata", Json::object([]));
    }
    let name = String::new();
    Call { name, args }
}

/// The call of a message whose one part is this text or data.
pub fn call_saying(content: Json) -> Call {
    call_of(&saying(content))
}

/// A user's message in 1.0's spelling, whose one part is this text or data.
pub fn saying(content: Json) -> Json {
    let kind = if content.as_str().is_some() {
        "text"
    } else {
        "data"
    };
    let parts = Json::Array(vec![Json::object([(kind, content)])]);
    Json::object([("role", "ROLE_USER".into()), ("parts", parts)])
}

/// The parts must be where this form has them, and each must be one thing: a recipe and the
/// upstream could each take another.
fn count_parts(form: Form, message: &Json) -> Result<usize, Fault> {
    let (name, other) = match form.is_legacy && form.is_rest {
        true => ("content", "parts"),
        false => ("parts", "content"),
    };
    let parts = member(message, name)?.map_or(&[][..], Json::items);
    if parts.is_empty() || member(message, other)?.is_some() {
        return Err(Fault::invalid(format!(
            "its message must have {name:?}, and no {other:?}"
        )));
    }
    for part in parts {
        let mut held = Vec::new();
        for content in CONTENTS {
            held.extend(member(part, content)?.map(|_| content));
        }
        let kind = text(part, "kind")?.or(held.first().copied());
        if held.len() != 1 || kind != held.first().copied() {
            return Err(Fault::invalid(
                "each part of its message must be one of text, data and a file",
            ));
        }
    }
    Ok(parts.len())
}

/// Null if it is absent.
fn object<'a>(holder: &'a Json, name: &str) -> Result<&'a Json, Fault> {
    match member(holder, name)? {
        None => Ok(&Json::Null),
        Some(object @ Json::Object(_)) => Ok(object),
        Some(_) => Err(Fault::invalid(format!("its {name} is not an object"))),
    }
}

fn texts(holder: &Json, name: &str) -> Result<Vec<String>, Fault> {
    let texts = match member(holder, name)? {
        None => Some(Vec::new()),
        Some(Json::Array(items)) => {
            (items.iter().map(|it| it.as_str().map(String::from))).collect()
        }
        Some(_) => None,
    };
    texts.ok_or_else(|| Fault::invalid(format!("its {name} are not a list of texts")))
}
