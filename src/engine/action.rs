//! The I/O that a host performs, and what it says came of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::supplier::{Handled, Handler};
use crate::clock::Millis;
use crate::wit::types::Failure;

/// One piece of I/O. Any of them may be answered with [`Answer::Failed`].
///
/// A `timeout` is real time, for the action as a whole. A `not_after` is on the host's clock: from
/// then the action is not begun, which is [`Cause::NotStarted`], and at that time it is cut.
#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Finds credentials, which the command then uses for its requests and calls.
    /// Answer: [`Answer::Credentials`].
    Credentials(CredentialsWanted),
    /// Sends a request, once, and follows no redirect. Answer: [`Answer::Response`].
    Http(Http),
    /// Reads on in the command's open event stream. Answer: [`Answer::Events`]. A signal on the
    /// watched topic ends it as [`Cause::Interrupted`], after which the stream is not read again.
    Receive {
        /// How long to wait for an event.
        timeout: Millis,
    },
    /// One call on a vendor's client, with no retry. Answer: [`Answer::Returned`] or
    /// [`Answer::Refused`].
    Call(ClientCall),
    /// HMAC-SHA-256 under the webhook's secret. Answer: [`Answer::Signed`].
    Hmac {
        /// What to sign, as UTF-8.
        input: String,
    },
    /// Signs with the ledger's key, or with the oversight key that was given with the command.
    /// Answer: [`Answer::Signed`].
    Sign {
        /// What to sign, as UTF-8.
        input: String,
        /// How long the signer may take.
        timeout: Millis,
    },
    /// Runs one of the user's handlers for an effect. Answer: [`Answer::Handled`].
    Handler(Handler),
    /// Runs one step of a buyer's recipe. Answer: [`Answer::Handled`].
    Recipe(super::buyer::RecipeCall),
    /// Sends on the request that an agent made of a gateway. Answer: [`Answer::Response`].
    #[cfg(feature = "guard")]
    Relay(super::guard::Relay),
    /// Runs a command on the gate of the ledger's chain, with the credentials that were given with
    /// this command. Answer: [`Answer::Returned`] with its reply as JSON text, or [`Answer::Raised`].
    OnGate {
        /// Pass it on unread.
        command: Box<super::Command>,
    },
    /// Waits for the first of three things: `until`, `at_most`, and a signal on the watched topic.
    /// Answer: [`Answer::Woke`]. If the caller goes away before it has had a reply, or the host is
    /// stopping, the command may be dropped here.
    Sleep {
        /// A time on the host's clock, which a test may have replaced.
        until: Option<Millis>,
        /// Real time: signals do not tell what other processes wrote.
        at_most: Millis,
    },
}

/// What came of an action.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Answer {
    /// There was no action.
    Done {},
    /// The action gave nothing.
    Failed {
        /// Of what kind the failure was.
        cause: Cause,
        /// A few words, which are stored. The text of anyone else's exception may quote a token, so
        /// its type's name will do.
        why: String,
    },
    /// Null if none of the sources has any.
    Credentials(Option<Credentials>),
    /// A response, of any status.
    Response(Response),
    /// More of an event stream.
    Events {
        /// As a response's `body`.
        body: String,
        /// The stream has not ended.
        open: bool,
    },
    /// The client's call succeeded.
    Returned {
        /// The response, as the JSON text of the vendor's API.
        body: String,
    },
    /// The client raised an error of the vendor's API.
    Refused {
        /// The HTTP status, if the API has one.
        status: Option<u16>,
        /// JSON text: `{"code", "message"}` with gRPC's number, or AWS's error response.
        body: String,
    },
    /// A signature or a MAC.
    Signed {
        /// In base64url, with no padding. An ES256 signature may be raw or DER.
        signature: String,
    },
    /// A handler has ended in one of the ways that mean something. Any other exception is `failed`.
    Handled(Handled),
    /// A command on the gate gave an `error`: this is it. If its store failed, answer `failed`.
    Raised(Failure),
    /// A sleep has ended.
    Woke {
        /// How much real time it took.
        slept: Millis,
    },
}

/// Why an action gave nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// No byte of it left: the name, the connection or TLS failed, or its time had passed. A host
    /// that cannot be sure says `other`.
    NotStarted,
    /// Its time ran out after it had begun.
    TimedOut,
    /// An event is over the request's limit, or an answer is too large to pass to the engine.
    TooLarge,
    /// A signal ended a [`Action::Receive`].
    Interrupted,
    /// Anything else, such as a cut connection or an exception from the user's code.
    Other,
}

/// A whole request, with its credential.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Http {
    /// `GET`, `POST` or `DELETE`.
    pub method: String,
    /// An http or https URL.
    pub url: String,
    /// They replace any of the same name that the user's client would add.
    pub headers: Vec<(String, String)>,
    /// To send as UTF-8.
    pub body: Option<String>,
    /// Which of the user's HTTP clients, or sets of headers, goes with it.
    pub via: Via,
    /// The most bytes of a body, or of one event, after decompression.
    pub limit: usize,
    /// Until the body has been read or, of an event stream, its first event.
    pub timeout: Millis,
    /// See [`Action`].
    pub not_after: Option<Millis>,
}

/// Whom a request is for. What the user set up for one must never reach another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    /// The client or headers of the command's credentials: those that it last found, or else those
    /// that were given with it.
    Supplier,
    /// The HTTP client of those credentials' OAuth client.
    Issuer,
    /// The host's own client.
    Plain,
}

/// A response. If its media type is `text/event-stream`, the host keeps it open for the command,
/// until that ends or opens another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Response {
    /// The HTTP status.
    pub status: u16,
    /// All of them, in any case.
    pub headers: Vec<(String, String)>,
    /// Decoded as UTF-8, with replacement. Of an event stream, wait until a blank line has come or
    /// the stream has ended, and give everything up to the last blank line, or to that end.
    pub body: String,
    /// It is an event stream, and has not ended.
    #[serde(default)]
    pub open: bool,
    /// There was more than the request's `limit`, and `body` is only its beginning.
    #[serde(default)]
    pub truncated: bool,
}

/// A call on the client that the command's credentials hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ClientCall {
    /// `temporal` or `step-functions`.
    pub protocol: String,
    /// The API's name for it, such as `StartExecution`.
    pub method: String,
    /// The JSON text of its request.
    pub params: String,
    /// The JSON text of a Temporal run's input, which the client encodes. It also decodes the
    /// `result` of a completed event in a history, into a list of values.
    pub input: Option<String>,
    /// See [`Action`].
    pub timeout: Millis,
    /// See [`Action`].
    pub not_after: Option<Millis>,
}

/// Which credentials to look for, and what to read of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CredentialsWanted {
    /// For whom. Absent if the only source is `given`.
    pub peer: Option<Peer>,
    /// Take the first of these that has any.
    pub sources: Vec<CredentialSource>,
    /// Read those of these that are set, calling the user's callbacks.
    pub secrets: Vec<Secret>,
    /// Stop after the first that is set.
    pub first_only: bool,
    /// How long the callbacks may take.
    pub timeout: Millis,
}

/// Where a delegation's requests go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// The supplier's name.
    pub supplier: String,
    /// Its URL.
    pub endpoint: String,
    /// As in a view.
    pub protocol: String,
    /// The delegation's id. Empty if it has yet to be opened, and the user gave none.
    pub delegation: String,
}

/// Where a host keeps credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CredentialSource {
    /// Those that were given with the command: the arguments of `connect`, or a supplier handle's.
    Given,
    /// Those that this delegation was sent with: see [`super::Notice::Sent`].
    Sender,
    /// Those of the latest connection to the peer: see [`super::Notice::Connected`].
    Connection,
    /// What the user's callback gives for the peer.
    Callback,
}

/// One member of a set of credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Secret {
    /// The token that sends the work.
    Token,
    /// The same owner's second token, for reading, cancelling and compensating.
    ControlToken,
    /// For work with an authority: the very token that it was sent with.
    SentToken,
    /// What an opaque token holds: scopes separated by spaces, or an introspection response.
    Scopes,
}

/// The credentials that were found.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credentials {
    /// Which source had them.
    pub source: CredentialSource,
    /// Those that were read.
    #[serde(default)]
    pub secrets: BTreeMap<Secret, SecretText>,
    /// The OAuth client that the work's token was issued to.
    pub client: Option<OAuthClient>,
    /// The headers that the user's client adds, so that a list among them can be merged.
    #[serde(default)]
    pub headers: Vec<(String, String)>,
}

/// A secret as the user gave it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretText {
    /// Unread. A token response is given as its JSON text.
    pub text: String,
    /// It came from a callback, which can give a fresh one.
    #[serde(default)]
    pub renewable: bool,
}

/// The client that revokes and introspects a token.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuthClient {
    /// Its `client_id`.
    pub id: String,
    /// Without one, the client only names itself.
    pub secret: Option<String>,
}
