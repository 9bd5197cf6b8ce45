//! Refusals, in A2A's own error forms.
//!
//! The official clients show an error's words only if it is one that A2A defines. So each refusal
//! is given as the nearest of those, and its own reason goes in the details.

use axum::body::Body;
use holdback::engine::Cause;
use holdback::engine::guard::{Again, Reason, Refusal};
use http::{Response, StatusCode};
use serde_json::{Value, json};

use super::request::Voice;
use crate::client::Failed;
use crate::json::{Json, quote};
use crate::server;

#[derive(Clone, Debug)]
pub enum Fault {
    Refused(Box<Refusal>),
    /// An operation that A2A does not define. For all that the gateway knows, it spends money.
    Unknown(String),
    /// A version or a binding that the card does not offer.
    Version,
    /// A body that is not JSON, and why.
    Unparsed(String),
    /// JSON that is no JSON-RPC request, and why.
    NoRequest(&'static str),
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

/// JSON-RPC's code, 1.0's reason, and the name that 0.3's REST clients know.
type Kind = (i64, &'static str, &'static str);

const NOT_FOUND: Kind = (-32001, "TASK_NOT_FOUND", "TaskNotFoundError");
const UNSUPPORTED: Kind = (-32004, "UNSUPPORTED_OPERATION", "UnsupportedOperationError");
const VERSION: Kind = (-32009, "VERSION_NOT_SUPPORTED", "VersionNotSupportedError");
const UNPARSED: Kind = (-32700, "JSON_PARSE", "JSONParseError");
const NO_REQUEST: Kind = (-32600, "INVALID_REQUEST", "InvalidRequestError");
const NO_METHOD: Kind = (-32601, "METHOD_NOT_FOUND", "MethodNotFoundError");
const INVALID: Kind = (-32602, "INVALID_PARAMS", "InvalidParamsError");
const INTERNAL: Kind = (-32603, "INTERNAL_ERROR", "InternalError");

impl Fault {
    pub fn new(reason: Reason, what: impl Into<String>) -> Self {
        Refusal::new(reason, what).into()
    }

    /// `why` is a phrase about the request.
    pub fn invalid(why: impl AsRef<str>) -> Self {
        let why = why.as_ref();
        let what = format!("The gateway cannot take the request: {why}.");
        Self::new(Reason::Invalid, what)
    }

    pub fn no_streams() -> Self {
        let what = "The agent does not stream: send the message without a stream.";
        let mut refusal = Refusal::new(Reason::NotAllowed, what);
        refusal.again = Again::Changed;
        refusal.into()
    }

    /// The same words for a task that is another's as for one that does not exist.
    pub fn no_task(task: &str) -> Self {
        let what = format!("You have no task {}.", quote(task));
        Self::new(Reason::NotFound, what)
    }

    /// Of a request that spends nothing.
    pub fn unreachable(failed: &Failed) -> Self {
        let what = format!("The gateway cannot reach the agent: {failed}.");
        Self::new(Reason::Unavailable, what)
    }

    /// Of a message that may spend, and that nothing guards against being sent twice.
    pub fn unanswered(failed: &Failed) -> Self {
        if failed.cause == Cause::NotStarted {
            return Self::unreachable(failed);
        }
        let what = format!("The agent did not answer: {failed}.");
        let mut refusal = Refusal::new(Reason::Unknown, what);
        refusal.again = Again::No;
        refusal.into()
    }

    pub fn response(&self, voice: &Voice) -> Response<Body> {
        let (status, body) = self.spell(voice);
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        server::json(status, &Json::or_text(&body))
    }

    pub fn refusal(&self) -> Refusal {
        match self {
            Self::Refused(refusal) => (**refusal).clone(),
            Self::Unknown(name) => Refusal::new(
                Reason::NoRecipe,
                format!("The gateway relays only A2A's own operations, and {name} is not one."),
            ),
            Self::Unparsed(why) => Self::invalid(why).refusal(),
            Self::NoRequest(why) => Self::invalid(why).refusal(),
            Self::Version => Refusal::new(
                Reason::Invalid,
                "The card does not offer that version of A2A over that binding, or the \
                 A2A-Version header names another version than the request is written in.",
            ),
        }
    }

    /// The HTTP status and the body.
    pub fn spell(&self, voice: &Voice) -> (u16, String) {
        let refusal = self.refusal();
        // A2A fixes the statuses of its own errors, so they are not those of a plain API's refusal.
        let (status, rpc_status, (code, reason, name)) = match (self, refusal.reason) {
            (Self::Unknown(_), _) => (404, "NOT_FOUND", NO_METHOD),
            (Self::Version, _) => (400, "FAILED_PRECONDITION", VERSION),
            (Self::Unparsed(_), _) if !voice.form.is_rest => (400, "INVALID_ARGUMENT", UNPARSED),
            (Self::NoRequest(_), _) => (400, "INVALID_ARGUMENT", NO_REQUEST),
            (_, Reason::NotFound) => (404, "NOT_FOUND", NOT_FOUND),
            (_, Reason::Invalid | Reason::KeyReused) => (400, "INVALID_ARGUMENT", INVALID),
            (_, Reason::Unavailable | Reason::NotStarted) => (503, "UNAVAILABLE", INTERNAL),
            (_, Reason::Unknown) => (409, "ABORTED", INTERNAL),
            _ => (400, "FAILED_PRECONDITION", UNSUPPORTED),
        };
        let message = server::words_for_http(&refusal);
        let metadata = metadata(&refusal);
        let details = json!([{
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": reason,
            "domain": "a2a-protocol.org",
            "metadata": metadata,
        }]);
        let body = match (voice.form.is_rest, voice.form.is_legacy) {
            (true, true) => {
                json!({"code": code, "type": name, "message": message, "data": metadata})
            }
            (true, false) => json!({"error": {
                "code": status, "status": rpc_status, "message": message, "details": details,
            }}),
            (false, is_legacy) => {
                let data = if is_legacy { metadata } else { details };
                let (id, error) = (
                    &voice.id,
                    json!({"code": code, "message": message, "data": data}),
                );
                return (
                    200,
                    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#),
                );
            }
        };
        (status, body.to_string())
    }
}

/// An `ErrorInfo`'s metadata is all text.
fn metadata(refusal: &Refusal) -> Value {
    let Ok(Value::Object(members)) = serde_json::to_value(refusal) else {
        return json!({});
    };
    let as_text = |(name, value): (String, Value)| match value {
        Value::String(_) => (name, value),
        other => (name, other.to_string().into()),
    };
    Value::Object(members.into_iter().map(as_text).collect())
}
