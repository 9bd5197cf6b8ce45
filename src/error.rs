//! Every way in which a call can be refused. An error changes nothing.

use crate::wit::types::Failure;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that `?` passes on one word, which takes the least code.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Kind>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// The token cannot cover the task's lifecycle. `detail` is a JSON object.
    #[error("{message}")]
    CapabilityScopeDivergence { message: String, detail: String },
    #[error("{0}")]
    CompensationUnconfirmed(String),
    #[error("the evidence was refused: {0}")]
    EvidenceRefused(String),
    /// The state forbids the event.
    #[error("{0}")]
    NotAllowed(String),
    /// The delegation is no longer as the person who gave the command saw it.
    #[error("{0}")]
    Changed(String),
    /// A raise has been asked for, and what depends on it has to wait for its approval.
    #[error("{0}")]
    ApprovalRequired(String),
    #[error("{0}")]
    Fenced(String),
    /// A budget does not admit the hold. `detail` is a JSON object.
    #[error("{message}")]
    BudgetExceeded { message: String, detail: String },
    /// The store has nothing of that name.
    #[error("{0}")]
    NotFound(String),
    /// A peer could not be reached, or was not heard to answer.
    #[error("{0}")]
    Unreachable(String),
    /// A wait ran out. The work goes on.
    #[error("{0}")]
    TimedOut(String),
    /// An effect was definitely refused, or was not begun.
    #[error("{0}")]
    NotApplied(String),
    /// The user's own code failed: a host raises the exception that it caught.
    #[error("{0}")]
    CallbackFailed(String),
    #[error("{0}")]
    InvalidInput(String),
    #[error("the stored state cannot be used: {0}")]
    CorruptState(String),
    #[error("{what} is over the limit of {limit} {unit}")]
    TooLarge {
        what: &'static str,
        limit: usize,
        unit: &'static str,
    },
}

impl Error {
    pub fn kind(&self) -> &Kind {
        &self.0
    }

    pub fn code(&self) -> &'static str {
        self.kind().into()
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Kind::InvalidInput(message.into()).into()
    }

    pub(crate) fn not_allowed(message: impl Into<String>) -> Self {
        Kind::NotAllowed(message.into()).into()
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Kind::NotFound(message.into()).into()
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Kind::EvidenceRefused(message.into()).into()
    }

    pub(crate) fn corrupt(message: impl Into<String>) -> Self {
        Kind::CorruptState(message.into()).into()
    }
}

impl From<Kind> for Error {
    fn from(kind: Kind) -> Self {
        Self(Box::new(kind))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            code: error.code().to_owned(),
            message: error.to_string(),
            detail: match *error.0 {
                Kind::CapabilityScopeDivergence { detail, .. }
                | Kind::BudgetExceeded { detail, .. } => detail,
                _ => "{}".to_owned(),
            },
        }
    }
}
