//! What the workflow engines share: the work is one run, and each try at compensation is another.

use super::{Fault, Reading, Status, Subject};
use crate::extension::{Answer, Envelope};
use crate::json::{Json, Object};
use crate::limits;

/// The member of a run's input and result that is ours.
const MEMBER: &str = "holdback";

/// What the host adds to the run's input.
pub(super) fn input(envelope: Option<&Envelope>) -> Object {
    Object::new().nest(MEMBER, envelope.map(Envelope::to_json))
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
