//! The events of a stream, and the whole task or answer that they add up to.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::read::TaskStatus;
use super::spelling::is_user;
use super::{fields, identifier};
use crate::json::Json;
use crate::protocol::Status;
use crate::protocol::edit::{Raw, map_items, patch, raw, text, wrap};
use crate::protocol::outline::outline;

/// An assembly is copied with each event, so a larger task is read from the peer once it is needed.
const LARGEST_ASSEMBLY: usize = 256 << 10;

/// What a reply, an event or a notification holds, without its wrappers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    Task(Json<'a>),
    Message(Json<'a>),
    Status(Json<'a>),
    Artifact(Json<'a>),
}

impl<'a> Event<'a> {
    pub fn of(body: Json<'a>) -> Option<Self> {
        // Each look at an object walks all of it, and a task's artifacts may be 16 MiB.
        const NAMES: [&str; 9] = [
            "result",
            "taskId",
            "status",
            "artifact",
            "task",
            "message",
            "msg",
            "statusUpdate",
            "artifactUpdate",
        ];
        let (event, members) = match fields(body, NAMES) {
            [Some(result), ..] => (result, fields(result, NAMES)),
            members => (body, members),
        };
        let [_, task_id, status, artifact, wrapped @ ..] = members;
        let [task, message, msg, status_update, artifact_update] =
            wrapped.map(|it| it.filter(|it| it.is_object()));
        // Beside a task, a message is only a remark on it.
        Some(if let Some(task) = task {
            Self::Task(task)
        } else if let Some(update) = status_update {
            Self::Status(update)
        } else if let Some(update) = artifact_update {
            Self::Artifact(update)
        } else if status.is_some() && task_id.is_none() && !is_message(event) {
            // It is not told by its `id`, which every JSON-RPC envelope has too.
            Self::Task(event)
        } else if let Some(message) = [message, msg, Some(event)]
            .into_iter()
            .flatten()
            .find(|it| is_message(*it))
        {
            Self::Message(message)
        } else if artifact.is_some() {
            task_id.map(|_| Self::Artifact(event))?
        } else {
            task_id.map(|_| Self::Status(event))?
        })
    }

    /// The task that the event is about.
    pub fn task_id(self) -> Option<String> {
        let [id] = match self {
            Self::Task(task) => fields(task, ["id"]),
            Self::Message(it) | Self::Status(it) | Self::Artifact(it) => fields(it, ["taskId"]),
        };
        identifier(id)
    }

    pub fn status(self) -> Option<Status> {
        match self {
            Self::Task(it) | Self::Status(it) => TaskStatus::of(it.get("status")).status(),
            Self::Message(_) | Self::Artifact(_) => None,
        }
    }

    /// Whether this is a message that has something in it.
    pub fn has_parts(self) -> bool {
        let Self::Message(message) = self else {
            return false;
        };
        let mut any = false;
        if let Some(parts) = message.get(parts_name(message)) {
            parts.each_item(&mut |_| any = true);
        }
        any
    }
}

/// A gateway's `{"message": "OK"}` must not pass for finished work. Some agents leave out the id.
fn is_message(value: Json) -> bool {
    let [id, role, parts] = fields(value, ["messageId", "role", "parts"]);
    id.is_some() || (role.is_some() && !is_user(role) && parts.is_some_and(Json::is_array))
}

fn parts_name(message: Json) -> &'static str {
    match message.members(["parts", "content"]) {
        [None, Some(_)] => "content",
        _ => "parts",
    }
}

/// `whole` with the parts of `more` after its own.
fn append(whole: Json, more: Json) -> Raw {
    let name = parts_name(more);
    let parts = map_items(&[whole.get(name), more.get(name)], &mut |it| Some(raw(&it)));
    patch(Some(whole), &wrap(name, &parts))
}

/// One message out of an answer that an agent streams as several.
pub(crate) fn join_messages(earlier: Option<Json>, message: Json) -> String {
    text(match earlier.and_then(|it| it.get("message")) {
        Some(earlier) => wrap("message", &append(earlier, message)),
        None => wrap("message", &message),
    })
}

/// The message as the answer that it is, given that its task does not exist.
pub(crate) fn without_task(message: Json) -> String {
    let message = patch(Some(message), &json!({ "taskId": null, "task_id": null }));
    text(wrap("message", &message))
}

/// From the `beginning` of a task that is too large or too deep to read, an event that says how it
/// stands, and nothing that could be taken for its result.
pub(crate) fn status_only(beginning: &str) -> Option<String> {
    let outline = outline(beginning);
    let event = Event::of(Json::parse("", &outline, LARGEST_ASSEMBLY).ok()?)?;
    let (Event::Task(holder) | Event::Status(holder)) = event else {
        return None;
    };
    let [context, status] = fields(holder, ["contextId", "status"]);
    let state = TaskStatus::of(status).spelling?;
    let update = json!({
        "taskId": event.task_id()?,
        "contextId": identifier(context),
        "status": { "state": state },
    });
    Some(text(wrap("statusUpdate", &update)))
}

/// The task as the events so far show it, in the peer's spelling. Empty if they do not show all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Assembly(Option<String>);

impl Assembly {
    /// For the stream of a new task, which need not begin with the task itself.
    pub fn of_new_task() -> Self {
        Self(Some("{}".to_owned()))
    }

    pub fn add(&mut self, event: Event) {
        let known = self.0.take();
        let known = (known.as_deref()).and_then(|it| Json::parse("", it, LARGEST_ASSEMBLY).ok());
        let task = match (event, known) {
            (Event::Task(it) | Event::Status(it) | Event::Artifact(it), _)
                if it.text().len() > LARGEST_ASSEMBLY =>
            {
                return;
            }
            (Event::Task(task), _) => raw(&task),
            (_, None) => return,
            (Event::Message(_), Some(task)) => raw(&task),
            (Event::Status(update), Some(task)) => with_status(task, update),
            (Event::Artifact(update), Some(task)) => with_artifact(task, update),
        };
        self.0 = Some(text(task)).filter(|it| it.len() <= LARGEST_ASSEMBLY);
    }

    /// `{"task": ..}`, once a status has been seen.
    pub fn whole(&self) -> Option<String> {
        let task = Json::parse("", self.0.as_deref()?, LARGEST_ASSEMBLY).ok()?;
        task.get("status").map(|_| text(wrap("task", &task)))
    }
}

fn with_status(task: Json, update: Json) -> Raw {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Changes<'a> {
        id: Option<Json<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        context_id: Option<Json<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<Json<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<Raw>,
    }
    let names = ["taskId", "contextId", "status", "metadata"];
    let [id, context_id, status, metadata] = fields(update, names);
    let changes = Changes {
        id,
        context_id: context_id.filter(|_| fields(task, ["contextId"]).iter().all(Option::is_none)),
        status,
        metadata: metadata.map(|more| patch(task.get("metadata"), &more)),
    };
    patch(Some(task), &changes)
}

fn with_artifact(task: Json, update: Json) -> Raw {
    let [Some(chunk), appends] = update.members(["artifact", "append"]) else {
        return raw(&task);
    };
    let id_of = |artifact| fields(artifact, ["artifactId"]).map(identifier);
    let id = id_of(chunk);
    let mut is_new = true;
    let known = map_items(&[task.get("artifacts")], &mut |artifact| {
        if fields(artifact, ["artifactId"]).map(identifier) != id {
            return Some(raw(&artifact));
        }
        is_new = false;
        Some(match appends.is_some_and(Json::is_true) {
            true => append(artifact, chunk),
            false => raw(&chunk),
        })
    });
    let added = is_new.then(|| raw(&[chunk]));
    let arrays = [&known, &added].map(|array| array.as_deref().map(Json::from));
    let artifacts = map_items(&arrays, &mut |artifact| Some(raw(&artifact)));
    patch(Some(task), &wrap("artifacts", &artifacts))
}
