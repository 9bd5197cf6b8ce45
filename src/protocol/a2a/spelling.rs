//! Writes a message or a task again, from any dialect into a given one.
//!
//! Only the members that the specification has are kept, and only if they have its types. So the
//! official SDKs can read the outcome, whatever else the peer put in.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use serde::Serialize;
use serde_json::json;

use super::{Dialect, fields, identifier, read};
use crate::clock;
use crate::json::Json;
use crate::protocol::edit::{Raw, map_items, patch, raw, wrap};
use crate::protocol::{Status, StoredResult};

/// Marks data that is no object, which 0.3 cannot carry except as the member `value` of one.
const WRAPPED: &str = "data_part_compat";

/// From which dialect, and into which. Most of the first is told by shape.
#[derive(Clone, Copy)]
pub(super) struct Translation {
    pub from: Dialect,
    pub into: Dialect,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Message {
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    pub role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parts: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extensions: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_task_ids: Option<Raw>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    raw: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Raw>,
}

impl Translation {
    pub fn message(self, message: Json) -> Message {
        let names = ["messageId", "contextId", "taskId", "role"];
        let [id, context, task, role] = fields(message, names);
        let [parts, content, metadata, extensions, references] = fields(
            message,
            [
                "parts",
                "content",
                "metadata",
                "extensions",
                "referenceTaskIds",
            ],
        );
        let from = match (parts, content) {
            (None, Some(_)) => Dialect::LegacyRest,
            _ => Dialect::Current,
        };
        let parts = Self { from, ..self }.parts(parts.or(content));
        let (parts, content) = match self.into {
            Dialect::LegacyRest => (None, parts),
            _ => (parts, None),
        };
        Message {
            kind: (self.into == Dialect::LegacyRpc).then_some("message"),
            message_id: identifier(id),
            context_id: identifier(context),
            task_id: identifier(task),
            role: match (self.into, is_user(role)) {
                (Dialect::LegacyRpc, true) => "user",
                (Dialect::LegacyRpc, false) => "agent",
                (_, true) => "ROLE_USER",
                (_, false) => "ROLE_AGENT",
            },
            parts,
            content,
            metadata: object(metadata),
            extensions: strings(extensions),
            reference_task_ids: strings(references),
        }
    }

    fn parts(self, parts: Option<Json>) -> Option<Raw> {
        map_items(&[parts], &mut |part| self.part(part))
    }

    /// `None` if the part has no content that can be read.
    pub fn part(self, part: Json) -> Option<Raw> {
        let part = Part::read(part, self.from)?;
        Some(match self.into {
            Dialect::Current => raw(&part),
            legacy => raw(&part.into_legacy(legacy)),
        })
    }

    fn artifact(self, artifact: Json) -> Raw {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Artifact<'a> {
            artifact_id: Option<String>,
            name: Option<Json<'a>>,
            description: Option<Json<'a>>,
            parts: Option<Raw>,
            metadata: Option<Raw>,
            extensions: Option<Raw>,
        }
        let [id, name, description] = fields(artifact, ["artifactId", "name", "description"]);
        let [parts, metadata, extensions] = artifact.members(["parts", "metadata", "extensions"]);
        let artifact = Artifact {
            artifact_id: identifier(id),
            name: string(name),
            description: string(description),
            parts: self.parts(parts),
            metadata: object(metadata),
            extensions: strings(extensions),
        };
        patch(None, &artifact)
    }

    pub fn task(self, task: Json, status: &impl Serialize) -> Raw {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Task {
            id: Option<String>,
            context_id: Option<String>,
            status: Raw,
            artifacts: Option<Raw>,
            history: Option<Raw>,
            metadata: Option<Raw>,
        }
        let names = ["id", "contextId", "artifacts", "history", "metadata"];
        let [id, context, artifacts, history, metadata] = fields(task, names);
        let task = Task {
            id: identifier(id),
            context_id: identifier(context),
            status: raw(status),
            artifacts: map_items(&[artifacts], &mut |it| {
                it.is_object().then(|| self.artifact(it))
            }),
            history: map_items(&[history], &mut |it| {
                it.is_object().then(|| raw(&self.message(it)))
            }),
            metadata: object(metadata),
        };
        patch(None, &task)
    }
}

#[derive(Serialize)]
struct TaskStatus {
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
}

/// A stored `{"task"}` or `{"message"}`, in 1.0's spelling.
pub(super) fn result(from: Dialect, stored: Json) -> Option<StoredResult> {
    let into = Dialect::Current;
    let translation = Translation { from, into };
    let [task, message] = stored.members(["task", "message"]);
    let Some(task) = task else {
        let message = translation.message(message?);
        return Some(StoredResult::of(wrap("message", &message)));
    };
    let given = read::TaskStatus::of(task.get("status"));
    let state = given.spelling.as_deref().and_then(read::state_of);
    let status = TaskStatus {
        state: state.map_or("TASK_STATE_UNSPECIFIED", |(name, _)| name),
        message: (given.message.filter(|it| it.is_object())).map(|it| translation.message(it)),
        timestamp: given.timestamp.and_then(timestamp),
    };
    let shown = state.map(|(_, status)| status);
    let asked = (status.message.as_ref()).and_then(|message| message.message_id.clone());
    Some(StoredResult {
        value: wrap("task", &translation.task(task, &status)),
        shows: shown,
        question: (asked.or(status.timestamp)).filter(|_| shown == Some(Status::Interrupted)),
    })
}

impl<'a> Part<'a> {
    fn read(part: Json<'a>, from: Dialect) -> Option<Self> {
        let [text, data, file, metadata] = part.members(["text", "data", "file", "metadata"]);
        let [bytes, url, name, media] = fields(part, ["raw", "url", "filename", "mediaType"]);
        let in_file = |name| fields(file?, [name]).into_iter().next()?;
        let mut read = Self {
            filename: string(name.or_else(|| in_file("name"))),
            media_type: string(media.or_else(|| in_file("mimeType"))),
            metadata: object(metadata),
            ..Self::default()
        };
        let url = url.or_else(|| in_file("uri").or_else(|| in_file("fileWithUri")));
        // Some servers write every member of the `oneof`, the unused ones empty.
        let filled = |value| string(value).filter(|it| it.text() != "\"\"");
        if let Some(text) = filled(text) {
            read.text = Some(text);
        } else if let Some(url) = filled(url) {
            read.url = Some(url);
        } else if let Some(bytes) = filled(bytes.or_else(|| in_file("bytes"))) {
            read.raw = Some(STANDARD.encode(decode(&bytes.str()?)?));
        } else if let Some(bytes) = in_file("fileWithBytes") {
            // The Python SDK puts base64 text in this `bytes` field, so it is encoded twice.
            let once = decode(&bytes.str()?)?;
            read.raw = Some(STANDARD.encode(STANDARD.decode(&once).unwrap_or(once)));
        } else if let Some(mut data) = data {
            if from == Dialect::LegacyRest && part.get("kind").is_none() {
                data = data.get("data").unwrap_or(data);
            }
            if metadata.and_then(|it| it.get(WRAPPED)).is_some() {
                data = data.get("value").unwrap_or(data);
                read.metadata =
                    object(Some(Json::from(&*patch(metadata, &json!({WRAPPED: null})))));
            }
            read.data = Some(raw(&data));
        } else if string(bytes).is_some() {
            read.raw = Some(String::new());
        } else {
            read.text = Some(string(text)?);
        }
        Some(read)
    }

    fn into_legacy(self, dialect: Dialect) -> Self {
        #[derive(Default, Serialize)]
        #[serde(rename_all = "camelCase")]
        struct File<'a> {
            name: Option<Json<'a>>,
            mime_type: Option<Json<'a>>,
            uri: Option<Json<'a>>,
            bytes: Option<String>,
            file_with_uri: Option<Json<'a>>,
            file_with_bytes: Option<String>,
        }
        let is_rest = dialect == Dialect::LegacyRest;
        let mut part = Self {
            text: self.text,
            metadata: self.metadata,
            ..Self::default()
        };
        let kind = if part.text.is_some() {
            "text"
        } else if let Some(mut data) = self.data {
            if !Json::from(&*data).is_object() {
                let metadata = part.metadata.as_deref().map(Json::from);
                part.metadata = Some(patch(metadata, &json!({ WRAPPED: true })));
                data = wrap("value", &data);
            }
            part.data = Some(if is_rest { wrap("data", &data) } else { data });
            "data"
        } else {
            let mut file = File {
                name: self.filename,
                mime_type: self.media_type,
                ..File::default()
            };
            if is_rest {
                file.file_with_uri = self.url;
                file.file_with_bytes = self.raw.map(|text| STANDARD.encode(text));
            } else {
                (file.uri, file.bytes) = (self.url, self.raw);
            }
            part.file = Some(patch(None, &file));
            "file"
        };
        part.kind = (!is_rest).then_some(kind);
        part
    }
}

pub(super) fn is_user(role: Option<Json>) -> bool {
    let name = role.map(|role| role.text().trim_matches('"').to_ascii_lowercase());
    matches!(name.as_deref(), Some("role_user" | "user" | "1"))
}

/// ProtoJSON takes either base64 alphabet, padded or not.
fn decode(text: &str) -> Option<Vec<u8>> {
    let mut text = text.replace('-', "+").replace('_', "/");
    text.retain(|c| !c.is_ascii_whitespace());
    STANDARD_PAD_INDIFFERENT.decode(text).ok()
}

/// A time with no zone is taken as UTC, which the specification asks of every server.
fn timestamp(value: Json) -> Option<String> {
    let text = value.str()?.to_ascii_uppercase().replace(' ', "T");
    let is_exact = text.ends_with('Z') && text.len() <= "2026-01-01T00:00:00.123456789Z".len();
    match clock::parse(&text) {
        Some(_) if is_exact && !text.contains(":60") => Some(text),
        at => clock::format(at.or_else(|| clock::parse(&format!("{text}Z")))?),
    }
}

fn string(value: Option<Json>) -> Option<Json> {
    value.filter(|value| value.text().starts_with('"'))
}

fn strings(values: Option<Json>) -> Option<Raw> {
    map_items(&[values], &mut |value| {
        string(Some(value)).map(|it| raw(&it))
    })
}

fn object(value: Option<Json>) -> Option<Raw> {
    let value = value.filter(|value| value.is_object() && value.text() != "{}");
    value.map(|value| raw(&value))
}
