//! What `connect` learned of a supplier. A host keeps it in a handle, and remembers the latest one
//! for each supplier and endpoint. It holds no credential.

use serde::{Deserialize, Serialize};

use super::Updates;
use super::delegation::connection_key;
use crate::admission::{Options, Requirements};
use crate::clock::{Millis, SECOND};
use crate::engine::context::{Context, Flow};
use crate::error::{Error, Result};
use crate::gate::{Gate, NewTerms};
use crate::json::{self, Json};
use crate::limits;
use crate::protocol::mcp::{Tool, Tools};
use crate::protocol::{Binding, Peer, Protocol, Route};

/// With a stream or a webhook, polling is only the safety net.
const SAFETY_NET: Millis = 5 * SECOND;
/// A description of an execution is eventually consistent, so the first look at one waits.
const STEP_FUNCTIONS_LAG: Millis = SECOND;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Connection {
    pub offer: Offer,
    /// The user's pinned keys, as a JWKS.
    pub keys: Option<String>,
    /// The name of the user's recipe.
    pub recipe: Option<String>,
    pub admission: Options,
    pub updates: Updates,
    pub made_at: Millis,
    /// The supplier has refused work in a way that its offer may explain.
    pub is_stale: bool,
}

/// What a supplier says of itself.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub supplier: String,
    pub peer: Peer,
    /// Present if it is cooperative.
    pub extension: Option<Declared>,
    /// The URL that served its card.
    pub card_url: Option<String>,
    pub requirements: Requirements,
    pub required_extensions: Vec<String>,
    pub can_stream: bool,
    pub can_push: bool,
    /// Of an MCP server, unless it was not asked.
    pub tools: Option<Tools>,
}

/// The extension's parameters.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Declared {
    pub ledger: Option<String>,
    /// A JWKS.
    pub keys: Option<String>,
}

impl Offer {
    pub fn plain(supplier: String, protocol: Protocol, endpoint: String, route: Route) -> Self {
        let peer = Peer {
            protocol,
            endpoint,
            binding: Binding::JsonRpc,
            tenant: None,
            context: None,
            route,
        };
        Self {
            supplier,
            peer,
            extension: None,
            card_url: None,
            requirements: Requirements::default(),
            required_extensions: Vec::new(),
            can_stream: false,
            can_push: false,
            tools: None,
        }
    }

    /// `extension` is the supplier's entry, or only its `params`.
    pub fn declaring(self, extension: Option<&str>) -> Result<Self> {
        let Some(extension) = extension else {
            return Ok(self);
        };
        let entry = Json::parse("the supplier's extension", extension, limits::CARD)?;
        let params = entry.get("params").unwrap_or(entry);
        let [issuer, ledger, keys] = params.members(["issuer", "ledger", "keys"]);
        let issuer = issuer.and_then(Json::str).ok_or_else(|| {
            Error::invalid("the supplier's extension has no issuer: see Ledger.extension")
        })?;
        Ok(Self {
            supplier: issuer.into_owned(),
            extension: Some(Declared {
                ledger: ledger.and_then(Json::str).map(String::from),
                keys: keys.map(|it| it.text().to_owned()),
            }),
            ..self
        })
    }

    pub fn ledger(&self) -> Option<&String> {
        self.extension.as_ref()?.ledger.as_ref()
    }

    /// Whether both were read from one place, so that the later can stand in for the earlier.
    pub fn has_source_of(&self, other: &Self) -> bool {
        let place = |it: &'_ Self| (it.peer.protocol, it.card_url.clone(), it.tools.is_some());
        self.can_be_read_again()
            && place(self) == place(other)
            && (&self.supplier, &self.peer.endpoint) == (&other.supplier, &other.peer.endpoint)
    }

    pub fn can_be_read_again(&self) -> bool {
        self.card_url.is_some() || self.tools.is_some()
    }

    /// Whether a request is known, before it is sent, to make no task.
    pub fn makes_no_task(&self, request: &str) -> bool {
        match self.peer.protocol {
            Protocol::McpCore => self.tool_for(request).is_some_and(|it| !it.runs_as_task),
            _ => self.tools.as_ref().is_some_and(|it| it.makes_no_tasks),
        }
    }

    /// The tool that a stored request calls.
    pub fn tool_for(&self, request: &str) -> Option<&Tool> {
        let tools = &self.tools.as_ref()?.by_name;
        let request = Json::parse("", request, limits::MESSAGE).ok()?;
        tools.get(&*request.get("name")?.str()?)
    }
}

impl Connection {
    pub fn decode(text: &str) -> Result<Self> {
        json::read(text)
            .map_err(|_| Error::invalid("the connection is not one that this engine gave"))
    }

    pub fn recall(cx: &mut Context, supplier: &str, endpoint: &str) -> Flow<Option<Self>> {
        Self::recall_under(cx, &connection_key(supplier, endpoint))
    }

    pub fn recall_under(cx: &mut Context, key: &str) -> Flow<Option<Self>> {
        Ok((cx.store.recall(key)?).and_then(|text| Self::decode(&text).ok()))
    }

    /// The latest connection to a delegation's supplier, by its name or else by its endpoint alone.
    pub fn of(cx: &mut Context, supplier: &str, endpoint: &str) -> Flow<Option<Self>> {
        let named = Self::recall(cx, supplier, endpoint);
        let unnamed = Self::recall(cx, endpoint, endpoint);
        Ok(named?.or(unnamed?))
    }

    pub fn remember(&self, cx: &mut Context) {
        let key = connection_key(&self.offer.supplier, &self.offer.peer.endpoint);
        cx.remember(key, Some(json::write(self)));
    }

    /// Has the next delegation read the offer again. A supplier that was redeployed with an empty
    /// ledger would otherwise reject every order, and each would need a ruling.
    pub fn doubt(cx: &mut Context, gate: &Gate) -> Flow<()> {
        if let Some(mut latest) = Self::recall(cx, &gate.terms.supplier, &gate.peer.endpoint)?
            && latest.offer.ledger() == gate.terms.ledger.as_ref()
            && latest.offer.can_be_read_again()
            && !latest.is_stale
        {
            latest.is_stale = true;
            latest.remember(cx);
        }
        Ok(())
    }

    /// The terms that follow from it, for work whose news will come by `updates`.
    pub fn terms(&self, cx: &Context, updates: Updates) -> NewTerms {
        let Offer {
            peer, extension, ..
        } = self.offer.clone();
        let config = cx.config.gate.clone().unwrap_or_default();
        let is_cooperative = extension.is_some();
        let (ledger, shown_keys) = extension.map_or((None, None), |it| (it.ledger, it.keys));
        NewTerms {
            protocol: Some(peer.protocol),
            endpoint: peer.endpoint,
            delegator: config.delegator,
            supplier: self.offer.supplier.clone(),
            binding: peer.binding,
            tenant: peer.tenant,
            route: peer.route,
            poll_after: match updates {
                Updates::Stream | Updates::Push => Some(SAFETY_NET),
                _ => (peer.protocol == Protocol::StepFunctions).then_some(STEP_FUNCTIONS_LAG),
            },
            cooperative: is_cooperative,
            ledger,
            supplier_keys: self.keys.clone().or(shown_keys),
            oversight_keys: config.oversight,
            card_url: (self.offer.card_url.clone())
                .filter(|_| is_cooperative && self.keys.is_none()),
            ..NewTerms::default()
        }
    }
}
