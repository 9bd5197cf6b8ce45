//! What the workflow engines share: the work is one run, and each try at compensation is another.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::edit::{Raw, patch, without_nulls, wrap};
use super::{Call, Fault, Reading, Request, Status, Subject};
use crate::error::{Error, Result};
use crate::extension::{Answer, Envelope};
use crate::json::{self, Json};
use crate::limits;

/// The member of a run's input and result that is ours.
pub(super) const MEMBER: &str = "holdback";

/// One call on the vendor's client.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Invocation {
    pub method: String,
    pub params: Value,
    /// The run's input, for the client to encode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Raw>,
    /// If the call succeeds, a second one, whose outcome is the one that counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub then: Option<Box<Invocation>>,
    /// The call is repeated while its response has these members.
    #[serde(default, rename = "while", skip_serializing_if = "Option::is_none")]
    pub repeat_while: Option<Value>,
}

impl Invocation {
    pub(super) fn new(method: &str, params: Value) -> Self {
        Self {
            method: method.to_owned(),
            params: without_nulls(params),
            input: None,
            then: None,
            repeat_while: None,
        }
    }
}

impl From<Invocation> for Request {
    fn from(invocation: Invocation) -> Self {
        Self {
            http: None,
            detail: Some(json::write(&invocation)),
        }
    }
}

/// Whose run has the delegation's id. Callers choose their ids, and all share one namespace.
#[derive(Clone, Debug)]
pub(crate) enum Owner {
    Ours,
    Other,
    /// It does not say, as none did that the first release started.
    Unmarked,
    /// The response to this further call will tell.
    Ask(Invocation),
}

pub(crate) trait WorkflowService {
    /// Any call but for the user's input, which `start` adds to a send.
    fn invocation(
        &self,
        call: Call,
        subject: &Subject,
        envelope: Option<&Envelope>,
        attempt: u32,
    ) -> Invocation;

    /// The whole send, with its owner's mark. `stored` is what `store` gave.
    fn start(
        &self,
        subject: &Subject,
        envelope: Option<&Envelope>,
        stored: Json,
    ) -> Result<Invocation>;

    /// Whether an error in reply to a start says that a run has this id already.
    fn is_id_taken(&self, error: Json) -> bool;

    /// Reads the response to a find, a poll, or the call that `Owner::Ask` gave.
    fn owner(&self, subject: &Subject, response: Json) -> Option<Owner>;

    /// The call that gives the whole result, unless the poll's own `response` does.
    fn result_call(&self, subject: &Subject, response: Json) -> Option<Invocation>;
}

/// The user's input, with the envelope in it.
pub(super) fn input(own: Option<Json>, envelope: Option<&Envelope>) -> Option<Raw> {
    Some(patch(own, &wrap(MEMBER, &envelope)))
}

pub(super) fn check_input(input: Json) -> Result<()> {
    let mut is_fit = input.is_object();
    input.each_member(&mut |name, _| is_fit &= name != MEMBER);
    is_fit.then_some(()).ok_or_else(|| {
        Error::invalid(r#"a run's input is one JSON object, with no member named "holdback""#)
    })
}

/// A run keeps its first result, which may be "pending", so each attempt needs a run of its own.
pub(super) fn undo_name(subject: &Subject, attempt: u32) -> String {
    format!("{}-undo-{attempt}", subject.delegation)
}

pub(super) fn answer_in(result: Json) -> Option<Answer> {
    Answer::read(result.get(MEMBER)?)
}

/// The same, of a result that travels as text.
pub(super) fn answer_in_text(result: &str) -> Option<Answer> {
    answer_in(Json::parse("the result", result, limits::MESSAGE).ok()?)
}

/// Keeps only the answer of a compensation run. Its status and its errors are not the work's.
pub(super) fn as_compensation(run: Reading) -> Reading {
    let status = run.task.and_then(|run| run.status);
    let has_ended = status.is_some_and(|status| status != Status::Working);
    Reading {
        fault: (has_ended && run.answers.is_empty()).then_some(Fault::UndoFailed),
        answers: run.answers,
        ..Reading::default()
    }
}

/// Whether a history goes on in another page.
pub(super) fn is_truncated(token: Option<Json>) -> bool {
    token.is_some_and(|token| token.text() != "\"\"")
}

/// ProtoJSON writes a 64-bit number as a string.
pub(super) fn number(json: Json) -> Option<u64> {
    json.text().trim_matches('"').parse().ok()
}
