//! A2A as a gateway needs it: the agent speaks in a form of its own, and the supplier answers in it.

use serde_json::json;

use super::read::{self, TaskStatus};
use super::spelling::{self, Translation};
use super::{Dialect, Event, fields, identifier};
use crate::admission::Agent;
use crate::error::Result;
use crate::json::{self, Json};
use crate::limits;
use crate::protocol::edit::{Raw, patch, raw, text, wrap};
use crate::protocol::{Binding, Protocol, Status, order, sse};

/// The compensation extension's URI.
pub const EXTENSION: &str = crate::extension::URI;
/// The member of a message's metadata that has the key, unless the recipe names another.
pub const KEY: &str = order::A2A_KEY;

/// A version of A2A, and a binding of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// 0.3, and not 1.0.
    pub is_legacy: bool,
    /// REST, and not JSON-RPC.
    pub is_rest: bool,
}

impl Form {
    fn dialect(self) -> Dialect {
        match (self.is_legacy, self.is_rest) {
            (false, _) => Dialect::Current,
            (true, false) => Dialect::LegacyRpc,
            (true, true) => Dialect::LegacyRest,
        }
    }

    /// A message of this form, in 1.0's spelling.
    pub fn read_message(self, message: &str) -> Result<String> {
        let (from, into) = (self.dialect(), Dialect::Current);
        let message = Json::parse("the message", message, limits::MESSAGE)?;
        Ok(json::write(&Translation { from, into }.message(message)))
    }

    /// A message in 1.0's spelling, in this form.
    pub fn write_message(self, message: &str) -> Result<String> {
        let (from, into) = (Dialect::Current, self.dialect());
        let message = Json::parse("the message", message, limits::MESSAGE)?;
        Ok(json::write(&Translation { from, into }.message(message)))
    }

    /// The task or the message in a response of this form, untouched, as the result of a send.
    pub fn as_sent(self, response: &str) -> Option<String> {
        match Event::of(parse(response)?)? {
            Event::Task(task) => Some(self.wrap("task", raw(&task))),
            Event::Message(message) => Some(self.wrap("message", raw(&message))),
            Event::Status(_) | Event::Artifact(_) => None,
        }
    }

    /// As [`Self::as_sent`], of a response that may have come in another form.
    pub fn as_sent_again(self, response: &str) -> Option<String> {
        // Only 0.3's REST wraps its data, and only it has `content` for parts.
        self.translated(response, |task| match has_content(task) {
            true => Dialect::LegacyRest,
            false => Dialect::Current,
        })
    }

    /// A response of this form, for an engine that takes it to be of the form `engines`. It reads
    /// them all alike, except that 0.3's REST has each part's data inside another `data`.
    pub fn for_engine(self, engines: Self, response: &str) -> String {
        let wraps = |form: Self| form.dialect() == Dialect::LegacyRest;
        let differs = wraps(self) != wraps(engines);
        let translated = differs.then(|| engines.translated(response, |_| self.dialect()));
        translated.flatten().unwrap_or_else(|| response.to_owned())
    }

    fn translated(self, response: &str, from: impl Fn(Json) -> Dialect) -> Option<String> {
        let event = Event::of(parse(response)?)?;
        let (Event::Task(task) | Event::Message(task)) = event else {
            return None;
        };
        let (from, into) = (from(task), self.dialect());
        let translation = Translation { from, into };
        if let Event::Message(message) = event {
            return Some(self.wrap("message", raw(&translation.message(message))));
        }
        let given = TaskStatus::of(task.get("status"));
        let (state, _) = read::state_of(given.spelling.as_deref()?)?;
        let state = match into {
            Dialect::Current => state.to_owned(),
            Dialect::LegacyRest => state.replace("CANCELED", "CANCELLED"),
            Dialect::LegacyRpc => {
                (state.trim_start_matches("TASK_STATE_").to_lowercase()).replace('_', "-")
            }
        };
        let said = given.message.map(|it| translation.message(it));
        let status = patch(None, &json!({ "state": state, "message": said }));
        let kind = (into == Dialect::LegacyRpc).then_some("task");
        let task = translation.task(task, &status);
        let task = patch(Some(Json::from(&*task)), &json!({ "kind": kind }));
        Some(self.wrap("task", task))
    }

    /// The order in a response of this form: its data, else its text as JSON, else the text.
    pub fn content_of(self, response: &str) -> Option<String> {
        let stored = match Event::of(parse(response)?)? {
            Event::Task(task) => wrap("task", &task),
            Event::Message(message) => wrap("message", &message),
            Event::Status(_) | Event::Artifact(_) => return None,
        };
        let result = spelling::result(self.dialect(), Json::from(&*stored))?;
        order::content_of(Protocol::A2a, Json::from(&*result.value))
    }

    fn wrap(self, name: &str, value: Raw) -> String {
        match self.dialect() {
            Dialect::LegacyRpc => text(value),
            _ => text(wrap(name, &value)),
        }
    }
}

fn has_content(holder: Json) -> bool {
    let mut found = holder.get("content").is_some();
    if let Some(history) = holder.get("history") {
        history.each_item(&mut |message| found |= message.get("content").is_some());
    }
    found
}

/// What a response or an event says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Said {
    /// The task that it is about.
    pub task: Option<String>,
    /// Its context.
    pub context: Option<String>,
    /// It is a message, and no task or news of one.
    pub is_message: bool,
    /// It is a whole task.
    pub is_task: bool,
    /// The task asks for something.
    pub is_asking: bool,
    /// The task has ended.
    pub has_ended: bool,
    /// It ended well.
    pub has_completed: bool,
    /// It ended by a cancel.
    pub is_canceled: bool,
}

impl Said {
    /// `None` for an error, or anything else that is not A2A's.
    pub fn read(response: &str) -> Option<Self> {
        let event = Event::of(parse(response)?)?;
        let (Event::Task(it) | Event::Message(it) | Event::Status(it) | Event::Artifact(it)) =
            event;
        let [context] = fields(it, ["contextId"]);
        let status = event.status();
        Some(Self {
            task: event.task_id(),
            context: identifier(context),
            is_message: matches!(event, Event::Message(_)),
            is_task: matches!(event, Event::Task(_)),
            is_asking: status == Some(Status::Interrupted),
            has_ended: status
                .is_some_and(|it| !matches!(it, Status::Working | Status::Interrupted)),
            has_completed: status == Some(Status::Completed),
            is_canceled: status == Some(Status::Canceled),
        })
    }

    /// Whether a client that waits for the task would now be answered.
    pub fn has_stopped(&self) -> bool {
        self.is_asking || self.has_ended
    }
}

/// The data of each event in a stretch of a stream.
pub fn events(stretch: &str) -> Vec<String> {
    sse::read(stretch).data
}

/// A way to reach an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    /// Absolute.
    pub url: String,
    /// The URL's scheme, host and port.
    pub origin: String,
    /// What it speaks.
    pub form: Form,
    /// To be repeated in every request.
    pub tenant: Option<String>,
}

impl Interface {
    /// The one that the engine would choose of a card, which was served at `card_url`.
    pub fn best_of(card: &str, card_url: &str) -> Result<Self> {
        let best = Agent::read(card, Some(card_url))?.interface()?.clone();
        Ok(Self {
            url: best.url,
            origin: best.origin,
            form: Form {
                is_legacy: best.protocol == Protocol::A2a03,
                is_rest: best.binding == Binding::Rest,
            },
            tenant: best.tenant.filter(|it| !it.is_empty()),
        })
    }
}

fn parse(response: &str) -> Option<Json<'_>> {
    Json::parse("", response, limits::MESSAGE).ok()
}
