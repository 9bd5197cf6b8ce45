//! Which protocol versions a card declares, and the best way that it offers to reach the agent.

use serde::{Deserialize, Serialize};

use super::address::Address;
use super::fields::Fields;
use crate::json::Json;
use crate::limits::excerpt;
use crate::protocol::{Binding, Protocol};

const BINDING_KEYS: [&str; 2] = ["protocolBinding", "protocol_binding"];
const LEGACY_BINDING_KEYS: [&str; 3] = ["transport", "preferredTransport", "preferred_transport"];

/// A way to reach an agent that Holdback speaks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Interface {
    /// Absolute.
    pub url: String,
    pub origin: String,
    pub protocol: Protocol,
    pub binding: Binding,
    pub tenant: Option<String>,
}

pub(super) struct Offer {
    /// The first usable interface of the best [`Version`], or why there is none.
    pub best: Result<Interface, String>,
    /// The card declares versions, and all of them are 0.x.
    pub only_legacy: bool,
}

/// What an interface speaks. The official clients prefer them in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Version {
    Current,
    /// An entry of `supportedInterfaces` that says 0.x.
    DeclaredLegacy,
    /// An entry of `supportedInterfaces` that says nothing, and is spoken to as 1.0.
    PresumedCurrent,
    /// The fields of a 0.x card.
    Legacy,
}

pub(super) fn read(card: &Fields, fetched_from: Option<&str>) -> Offer {
    let card_is_legacy = declares_only_legacy(card);
    let mut only_legacy = card_is_legacy;
    let mut best: Option<(Version, Interface)> = None;
    let mut causes = Causes::default();
    let mut consider = |entry: &Fields, in_current_field: bool| {
        let declared = declares_only_legacy(entry);
        only_legacy = both(only_legacy, declared);
        let version = match (declared, card_is_legacy) {
            (Some(false), _) | (None, Some(false)) => Version::Current,
            _ if !in_current_field => Version::Legacy,
            (Some(true), _) => Version::DeclaredLegacy,
            // Drafts of 1.0 had the field, with 0.3's `transport` in it.
            (None, Some(true)) if entry.get(&LEGACY_BINDING_KEYS).is_some() => Version::Legacy,
            // The official server adds "0.3" at the top of such a card for old clients, even when
            // it speaks only 1.0.
            (None, _) => Version::PresumedCurrent,
        };
        if best.as_ref().is_none_or(|(known, _)| version < *known)
            && let Some(interface) = usable(entry, version, fetched_from, &mut causes)
        {
            best = Some((version, interface));
        }
    };
    let supported = ["supportedInterfaces", "supported_interfaces"];
    let additional = ["additionalInterfaces", "additional_interfaces"];
    card.each_in(&supported, &mut |entry| consider(entry, true));
    consider(card, false);
    card.each_in(&additional, &mut |entry| consider(entry, false));
    Offer {
        best: best.map(|(_, best)| best).ok_or_else(|| causes.explain()),
        only_legacy: only_legacy == Some(true),
    }
}

/// `None` if the card or interface declares no version.
fn declares_only_legacy(owner: &Fields) -> Option<bool> {
    let mut only_legacy = None;
    let mut note = |version: Json| {
        let version = version.str().unwrap_or(version.text().into());
        let major = version.trim().trim_start_matches('v').split('.').next();
        only_legacy = both(
            only_legacy,
            major.filter(|m| !m.is_empty()).map(|m| m == "0"),
        );
    };
    let fields = owner.all(&[
        "protocolVersion",
        "protocol_version",
        "protocolVersions",
        "protocol_versions",
    ]);
    for field in fields {
        if field.is_array() {
            field.each_item(&mut note);
        } else {
            note(field);
        }
    }
    only_legacy
}

fn both(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    a.into_iter().chain(b).reduce(|a, b| a && b)
}

fn usable(
    entry: &Fields,
    version: Version,
    fetched_from: Option<&str>,
    causes: &mut Causes,
) -> Option<Interface> {
    let url = entry.text(&["url"])?;
    let named = (entry.text(&BINDING_KEYS)).or_else(|| entry.text(&LEGACY_BINDING_KEYS));
    let named = named.as_deref().unwrap_or("JSONRPC");
    let Some(binding) = binding(named) else {
        causes.binding.get_or_insert_with(|| excerpt(named));
        return None;
    };
    let address = Address::resolve(&url, fetched_from).inspect_err(|fault| {
        // What stands before an "@" may be a password.
        let shown = excerpt(url.rsplit('@').next().unwrap_or_default());
        (causes.address).get_or_insert_with(|| format!("its address \"{shown}\" {fault}"));
    });
    let Address { url, origin, .. } = address.ok()?;
    Some(Interface {
        url,
        origin,
        protocol: match version {
            Version::Current | Version::PresumedCurrent => Protocol::A2a,
            Version::DeclaredLegacy | Version::Legacy => Protocol::A2a03,
        },
        binding,
        tenant: entry.text(&["tenant"]).map(String::from),
    })
}

fn binding(name: &str) -> Option<Binding> {
    let mut name = name.to_ascii_uppercase();
    name.retain(|c| c.is_ascii_alphabetic());
    match name.trim_start_matches("TRANSPORTPROTOCOL") {
        "JSONRPC" => Some(Binding::JsonRpc),
        "HTTPJSON" | "REST" => Some(Binding::Rest),
        _ => None,
    }
}

/// The first interface that was passed over for each reason.
#[derive(Default)]
struct Causes {
    address: Option<String>,
    binding: Option<String>,
}

impl Causes {
    fn explain(self) -> String {
        let cause = match (self.address, self.binding) {
            (Some(address), _) => address,
            (None, Some(binding)) => format!("it offers only {binding}"),
            (None, None) => "it gives no URL".to_owned(),
        };
        format!("the card has no JSON-RPC or REST interface that can be called: {cause}")
    }
}
