//! What differs between MCP, A2A and a plain API: the terms, and how a response is read.

use super::{Call, Plane, Relay, Stamp};
use crate::engine::buyer::connection::Connection;
use crate::engine::buyer::transport::Heard;
use crate::engine::buyer::transport::sessions::Slot;
use crate::engine::buyer::{Updates, delegate, queries, recipe};
use crate::engine::context::{Context, Flow};
use crate::engine::{Credentials, Response};
use crate::error::{Error, Result};
use crate::gate::{Gate, NewTerms, Settle};
use crate::json::{self, Json};
use crate::protocol::{self, Protocol, Purpose, Status, StoredRequest, a2a, mcp};
use crate::{blob, limits};

/// What a response, or its absence, shows.
pub(super) enum Shown {
    /// No handler ran.
    NotStarted {
        may_pass: bool,
    },
    /// The upstream wants the call made again, with more input.
    Question,
    /// The work's result, or its task.
    Result,
    /// An error, from a handler that may have run.
    Failure,
    Nothing,
}

impl Plane {
    fn protocol(&self) -> Protocol {
        match self {
            Self::Mcp { revision, .. } => mcp::protocol_spoken_in(revision),
            Self::A2a { .. } => Protocol::A2a,
            Self::Http { .. } => Protocol::Function,
        }
    }

    /// Who takes the orders of a recipe.
    pub(super) fn supplier(&self, cx: &Context, recipe: &str) -> Result<String> {
        let declared = recipe::declared(cx, recipe).and_then(|it| it.supplier.clone());
        match self {
            Self::A2a { connection, .. } => {
                let offer = Connection::decode(connection)?.offer;
                // A receipt has to name the issuer that the card does.
                let is_stock = offer.extension.is_none();
                Ok(declared.filter(|_| is_stock).unwrap_or(offer.supplier))
            }
            Self::Mcp { endpoint, .. } => Ok(declared.unwrap_or_else(|| endpoint.clone())),
            Self::Http { .. } => declared.ok_or_else(|| {
                Error::invalid(format!(
                    "there is no recipe {recipe:?} that names a supplier"
                ))
            }),
        }
    }

    pub(super) fn read(&self, gate: &Gate, heard: &Heard) -> Shown {
        if let (Self::Http { refusals }, Some(status)) = (self, heard.status()) {
            return match status {
                200..300 => Shown::Result,
                // Such an API's handlers answer 403, 404 and 429 too, after they have begun.
                _ if refusals.contains(&status)
                    || matches!(status, 301 | 307 | 308 | 401 | 405) =>
                {
                    let may_pass = status == 429;
                    Shown::NotStarted { may_pass }
                }
                _ if is_decline(status) => Shown::Failure,
                _ => Shown::Nothing,
            };
        }
        // Only the agent can begin another session.
        if self.rejects_session(heard) {
            return Shown::NotStarted { may_pass: false };
        }
        if !heard.is_success()
            && let Some(may_pass) = gate.did_not_start(&heard.outcome())
        {
            return Shown::NotStarted { may_pass };
        }
        let reading = heard.read(protocol::Call::Send, &gate.subject());
        let reading = reading.unwrap_or_default();
        let status = reading.task.as_ref().map(|it| it.status);
        match (status, reading.ended_without_task) {
            (None, Some(Status::Rejected)) => Shown::Question,
            (Some(Some(Status::Failed | Status::Rejected | Status::Canceled)), _)
            | (None, Some(Status::Failed)) => Shown::Failure,
            (Some(_), _) | (None, Some(_)) => Shown::Result,
            _ if reading.rpc_error.is_some() => Shown::Failure,
            _ if heard.status().is_some_and(is_decline) => Shown::Failure,
            _ => Shown::Nothing,
        }
    }

    /// Whether a client that is given this gate's first response has then heard of the work.
    pub(super) fn tells_of(&self, gate: &Gate) -> bool {
        let waits = matches!(
            self,
            Self::A2a {
                waits_for_task: true,
                ..
            }
        );
        !(waits && gate.task.id.is_some())
    }

    pub(super) fn rejects_session(&self, heard: &Heard) -> bool {
        match (self, heard) {
            (Self::Mcp { session, .. }, Heard::Answered { status, body, .. }) => {
                session.is_some() && mcp::rejects_session(*status, body)
            }
            _ => false,
        }
    }

    /// A server may show a task only to the session that made it.
    pub(super) fn remember_session(&self, cx: &mut Context, gate: &Gate) {
        if let Self::Mcp {
            endpoint,
            revision,
            session: Some(id),
            ..
        } = self
        {
            let session = mcp::Session::of(id, revision);
            Slot::of_task(endpoint, &gate.terms.id).remember(cx, Some(&session));
        }
    }
}

impl Call {
    pub(super) fn stored_request(&self) -> Result<StoredRequest> {
        self.plane.protocol().store(&self.request, Purpose::Work)
    }

    /// Equal for calls that are the same, from one caller to one upstream.
    pub(super) fn digest(&self, request: &StoredRequest) -> [u8; 16] {
        blob::digest(json::write(&(&request.text, &request.context)))
    }

    /// The terms of a new hold, if it passes admission. Nothing is paid until it is collected.
    pub(super) fn new_terms(&self, cx: &mut Context, request: &StoredRequest) -> Flow<NewTerms> {
        let supplier = self.plane.supplier(cx, &self.recipe)?;
        let (declared, is_plain) = match &self.plane {
            Plane::A2a {
                connection,
                credentials,
                ..
            } => {
                let mut connection = Connection::decode(connection)?;
                let credentials = credentials.clone().unwrap_or_else(Credentials::none);
                delegate::admit(cx, &connection, &request.text, &self.terms, &credentials)?;
                if connection.offer.supplier != supplier {
                    // Polls and cancels look for the card's extensions under the hold's supplier.
                    connection.offer.supplier = supplier;
                    connection.remember(cx);
                }
                (connection.terms(cx, Updates::Poll), false)
            }
            Plane::Mcp {
                endpoint,
                may_make_task,
                ..
            } => (self.plain(cx, supplier, endpoint)?, !may_make_task),
            Plane::Http { .. } => (self.plain(cx, supplier.clone(), &supplier)?, true),
        };
        let mut terms = self.terms.clone();
        let caller = Some(self.route.caller.clone()).filter(|it| !it.is_empty());
        terms.actor = terms.actor.or(caller);
        terms.context = request.context.clone();
        terms.approval_only_permits = true;
        Ok(NewTerms {
            settle: Settle::Manual,
            recipe: Some(recipe::for_new_work(cx, &self.recipe, is_plain)?),
            ..terms.over(cx, declared, false)?
        })
    }

    fn plain(&self, cx: &Context, supplier: String, endpoint: &str) -> Result<NewTerms> {
        Ok(NewTerms {
            protocol: Some(self.plane.protocol()),
            endpoint: endpoint.to_owned(),
            supplier,
            delegator: queries::delegator(cx)?.to_owned(),
            oversight_keys: cx.config.gate.as_ref().and_then(|it| it.oversight.clone()),
            ..NewTerms::default()
        })
    }
}

impl Relay {
    /// With `key`, and to be cut at `limit`.
    pub(super) fn of(cx: &Context, key: String, limit: u64) -> Self {
        Self {
            key,
            stamp: None,
            after: 0,
            timeout: limit.saturating_sub(cx.now).max(1),
            not_after: limit,
        }
    }

    /// The latest send of a gate.
    pub(super) fn send_of(cx: &Context, gate: &Gate) -> Self {
        let key = recipe::key_of(&gate.terms.delegator, &gate.terms.id);
        let is_a2a = gate.peer.protocol.is_a2a();
        let stamp = is_a2a.then(|| Stamp::of(gate, protocol::Call::Send));
        let limit = gate.send_limit().unwrap_or(cx.now);
        Self {
            stamp,
            ..Self::of(cx, key, limit)
        }
    }
}

impl Stamp {
    /// For the send, or the latest answer. An answer has the recipe's key too: an agent that orders
    /// on it files the order under that message's key.
    pub(super) fn of(gate: &Gate, call: protocol::Call) -> Self {
        let key = recipe::key_of(&gate.terms.delegator, &gate.terms.id);
        let keyed = (gate.recipe.as_ref()).map(|it| (it.key_place.as_deref(), key.as_str()));
        let envelope = gate.envelope(call);
        let enclosed = envelope.as_ref().filter(|_| call == protocol::Call::Send);
        Self {
            message_id: a2a::message_id(call, &gate.subject(), gate.schedule.answers),
            metadata: a2a::stamp(enclosed, keyed),
            extension: envelope.map(|_| crate::extension::URI.to_owned()),
        }
    }
}

fn is_decline(status: u16) -> bool {
    (400..500).contains(&status) && status != 408
}

/// A plain API's body as a recipe sees it: JSON if it is that, and otherwise a string.
pub(super) fn as_json(response: &Response) -> String {
    match Json::parse("", &response.body, limits::MESSAGE) {
        Ok(json) => json.text().to_owned(),
        Err(_) => json::write(&response.body),
    }
}
