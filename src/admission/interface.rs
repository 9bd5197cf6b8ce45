//! Which protocol versions a card declares, and the best way that it offers to reach the agent.

use std::borrow::Cow;

use super::fields::Fields;
use crate::json::Json;
use crate::limits;

pub(super) struct Offer<'a> {
    /// The first usable 1.0 interface, else the first usable 0.x one.
    pub best: Option<Interface<'a>>,
    /// The card declares versions, and all of them are 0.x.
    pub only_legacy: bool,
}

pub(super) struct Interface<'a> {
    pub url: Cow<'a, str>,
    pub origin: String,
    pub binding: &'static str,
    pub tenant: Option<Cow<'a, str>>,
    pub legacy: bool,
}

pub(super) fn read<'a>(card: &Fields<'a>) -> Offer<'a> {
    let card_is_legacy = declares_only_legacy(card);
    let mut only_legacy = card_is_legacy;
    let mut best: Option<Interface> = None;
    // With no version anywhere, the field that an interface stands in tells its generation.
    let mut consider = |entry: &Fields<'a>, field_is_legacy| {
        let declared = declares_only_legacy(entry);
        only_legacy = both(only_legacy, declared);
        let legacy = declared.or(card_is_legacy).unwrap_or(field_is_legacy);
        if best.as_ref().is_none_or(|best| best.legacy && !legacy) {
            best = Interface::read(entry, legacy).or(best.take());
        }
    };
    let supported = ["supportedInterfaces", "supported_interfaces"];
    let additional = ["additionalInterfaces", "additional_interfaces"];
    card.each_in(&supported, &mut |entry| consider(entry, false));
    consider(card, true);
    card.each_in(&additional, &mut |entry| consider(entry, true));
    Offer {
        best,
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

impl<'a> Interface<'a> {
    fn read(entry: &Fields<'a>, legacy: bool) -> Option<Self> {
        let url = entry.text(&["url"])?;
        let named = entry.text(&[
            "protocolBinding",
            "protocol_binding",
            "transport",
            "preferredTransport",
            "preferred_transport",
        ]);
        Some(Self {
            origin: origin(&url)?,
            binding: binding(named.as_deref().unwrap_or("JSONRPC"))?,
            tenant: entry.text(&["tenant"]),
            url,
            legacy,
        })
    }
}

fn binding(name: &str) -> Option<&'static str> {
    let mut name = name.to_ascii_uppercase();
    name.retain(|c| c.is_ascii_alphabetic());
    match name.trim_start_matches("TRANSPORTPROTOCOL") {
        "JSONRPC" => Some("JSONRPC"),
        "HTTPJSON" | "REST" => Some("HTTP+JSON"),
        _ => None,
    }
}

/// `None` unless this is an HTTP URL with a host, and with no credentials in it.
fn origin(url: &str) -> Option<String> {
    if url.len() > limits::TEXT || url.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return None;
    }
    let url = url.to_ascii_lowercase();
    let (scheme, rest) = url.split_once("://")?;
    let default_port = match scheme {
        "http" => ":80",
        "https" => ":443",
        _ => return None,
    };
    let authority = rest.split(['/', '?', '#']).next()?;
    let host = authority.strip_suffix(default_port).unwrap_or(authority);
    let is_host = !host.is_empty() && !host.contains(['@', '\\', '{']);
    is_host.then(|| format!("{scheme}://{host}"))
}
