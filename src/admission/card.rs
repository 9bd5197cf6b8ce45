//! Reads an agent card of any version. A field that is not needed may hold anything.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::fields::Fields;
use super::interface::{self, Interface};
use super::requirements::Requirements;
use super::security;
use crate::error::{Error, Result};
use crate::extension::URI;
use crate::json::{self, Json};
use crate::limits;
use crate::protocol::Binding;
use crate::wit;

const OTHER_CARD_KEYS: [&str; 6] = [
    "name",
    "url",
    "skills",
    "capabilities",
    "supportedInterfaces",
    "supported_interfaces",
];

/// An agent, as its card describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Agent {
    /// Empty if the card gives none.
    pub name: String,
    /// Who the agent is: the extension's issuer, else the origin of its interface.
    pub supplier: String,
    pub streaming: bool,
    pub push: bool,
    /// The URIs of the extensions that the agent requires and Holdback does not itself speak to it.
    pub required_extensions: Vec<String>,
    /// Present if the supplier is cooperative.
    pub extension: Option<Extension>,
    pub requirements: Requirements,
    /// The best interface, or why none can be used.
    interface: Result<Interface, String>,
}

/// What a cooperative supplier's card declares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extension {
    pub issuer: String,
    /// The JWKS that its receipts are checked against.
    pub keys: String,
    pub ledger: String,
}

/// What a user is told of an agent. `wit/admission.wit` describes each field.
#[derive(Serialize)]
pub(crate) struct Detail<'a> {
    pub name: &'a str,
    pub skills: Vec<&'a str>,
    pub streaming: bool,
    pub push: bool,
    pub advisory: bool,
    pub declares_scopes: bool,
    pub operation_scopes: &'a BTreeMap<String, BTreeSet<String>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub required_extensions: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unusable: Option<&'a str>,
}

/// The gate's terms that follow from a card.
#[derive(Serialize)]
struct Terms<'a> {
    protocol: String,
    endpoint: &'a str,
    binding: Binding,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
    supplier: &'a str,
    cooperative: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    ledger: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    supplier_keys: Option<&'a RawValue>,
}

/// Reads a card once, for [`check`](super::check) and its kin.
pub fn prepare(card: &str) -> Result<wit::admission::Agent> {
    Agent::read(card, None).map(Into::into)
}

impl From<Agent> for wit::admission::Agent {
    fn from(agent: Agent) -> Self {
        Self {
            prepared: agent.requirements.encode(),
            terms: agent.terms().as_ref().map(json::write),
            detail: json::write(&agent.detail()),
        }
    }
}

/// The extension's issuer and its JWKS, if the card gives both.
pub(crate) fn declared_keys(card: &str) -> Result<Option<(String, String)>> {
    let declared = Declared::read(&Fields::of(parse(card)?.get(&["capabilities"])));
    let keys = declared.keys.map(|keys| keys.text().to_owned());
    Ok(declared.issuer.map(Cow::into_owned).zip(keys))
}

impl Agent {
    /// `fetched_from` is the URL that served the card, against which its addresses are read.
    pub fn read(card: &str, fetched_from: Option<&str>) -> Result<Self> {
        let card = parse(card)?;
        let name = card.text(&["name"]);
        let capabilities = Fields::of(card.get(&["capabilities"]));
        let can = |names: &[&str]| capabilities.get(names).is_some_and(Json::is_true);
        let declared = Declared::read(&capabilities);
        let offer = interface::read(&card, fetched_from);
        let supplier = (declared.issuer.as_deref())
            .or(offer.best.as_ref().ok().map(|best| best.origin.as_str()))
            .or(name.as_deref())
            .unwrap_or("an unnamed agent")
            .to_owned();

        let extension = declared.extension();
        let mut required_extensions = declared.required;
        required_extensions.retain(|uri| uri != URI || extension.is_none());
        Ok(Self {
            name: name.unwrap_or_default().into_owned(),
            streaming: can(&["streaming"]),
            push: can(&["pushNotifications", "push_notifications"]),
            required_extensions,
            extension,
            requirements: Requirements {
                label: limits::excerpt(&supplier),
                advisory: offer.only_legacy,
                ..security::read(&card, &declared.tables)?
            },
            supplier,
            interface: offer.best,
        })
    }

    /// The best way that the card offers to reach the agent. The error says why there is none.
    pub fn interface(&self) -> Result<&Interface> {
        self.interface.as_ref().map_err(Error::invalid)
    }

    pub fn detail(&self) -> Detail<'_> {
        Detail {
            name: &self.name,
            skills: self.requirements.skill_ids(),
            streaming: self.streaming,
            push: self.push,
            advisory: self.requirements.advisory,
            declares_scopes: self.requirements.scopes().next().is_some(),
            operation_scopes: &self.requirements.operations,
            required_extensions: &self.required_extensions,
            unusable: self.interface.as_ref().err().map(String::as_str),
        }
    }

    fn terms(&self) -> Option<Terms<'_>> {
        let (interface, extension) = (self.interface.as_ref().ok()?, self.extension.as_ref());
        Some(Terms {
            protocol: interface.protocol.to_string(),
            endpoint: &interface.url,
            binding: interface.binding,
            tenant: interface.tenant.as_deref(),
            supplier: &self.supplier,
            cooperative: extension.is_some(),
            ledger: extension.map(|extension| extension.ledger.as_str()),
            supplier_keys: extension.and_then(|it| serde_json::from_str(&it.keys).ok()),
        })
    }
}

fn parse(card: &str) -> Result<Fields<'_>> {
    let card = Fields::of(Some(Json::parse("the card", card, limits::CARD)?));
    // A server's JSON error page must not pass for an agent that requires nothing.
    if card.get(&OTHER_CARD_KEYS).is_none() && card.get(&security::KEYS).is_none() {
        return Err(Error::invalid(
            "this is not an agent card: expected a JSON object with a name, a URL or skills",
        ));
    }
    Ok(card)
}

/// What the card's list of extensions says.
#[derive(Default)]
struct Declared<'a> {
    required: Vec<String>,
    issuer: Option<Cow<'a, str>>,
    keys: Option<Json<'a>>,
    ledger: Option<Cow<'a, str>>,
    /// The scopes of each operation. If Holdback's extension is declared twice, both tables count.
    tables: Vec<Json<'a>>,
}

impl<'a> Declared<'a> {
    fn read(capabilities: &Fields<'a>) -> Self {
        let mut declared = Self::default();
        let mut required = BTreeSet::new();
        capabilities.each_in(&["extensions"], &mut |extension| {
            let Some(uri) = extension.text(&["uri"]) else {
                return;
            };
            if uri == URI {
                let params = Fields::of(extension.get(&["params"]));
                declared.issuer = params.text(&["issuer"]);
                declared.keys = params.get(&["keys"]).filter(|keys| keys.is_object());
                declared.ledger = params.text(&["ledger"]);
                declared.tables.extend(params.all(&["scopes"]));
            }
            if extension.get(&["required"]).is_some_and(Json::is_true) {
                required.insert(uri.into_owned());
            }
        });
        declared.required.extend(required);
        declared
    }

    fn extension(&self) -> Option<Extension> {
        Some(Extension {
            issuer: self.issuer.as_deref()?.to_owned(),
            keys: self.keys?.text().to_owned(),
            ledger: self.ledger.as_deref()?.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_declared_only_with_an_issuer() {
        let declared = |params| {
            let extension = format!(r#"{{"uri": "{URI}", "params": {params}}}"#);
            declared_keys(&format!(
                r#"{{"capabilities": {{"extensions": [{extension}]}}}}"#
            ))
        };
        assert_eq!(
            declared(r#"{"issuer": "urn:acme", "keys": {"keys": []}}"#),
            Ok(Some(("urn:acme".into(), r#"{"keys": []}"#.into())))
        );
        assert_eq!(declared(r#"{"keys": {"keys": []}}"#), Ok(None));
        assert!(declared_keys("<html>").is_err());
    }
}
