//! The card that agents are given, which leads nowhere but through the gateway.

use holdback::engine::guard::a2a::{EXTENSION, Form, Interface};

use crate::front::Incoming;
use crate::gateway::Gateway;
use crate::json::{Json, fold};
use crate::upstream::Upstream;

const CURRENT: &str = "supportedInterfaces";
const ADDITIONAL: &str = "additionalInterfaces";

/// What an upstream's card offers that the gateway can guard.
#[derive(Clone, Debug)]
pub struct Offer {
    /// Where the card was served.
    pub card_url: String,
    /// The engine follows every task here.
    pub best: Interface,
    /// One for each form.
    interfaces: Vec<Interface>,
    pub can_stream: bool,
}

/// How the gateway shows itself in a card.
pub struct Face<'a> {
    url: &'a str,
    needs_token: bool,
    /// Messages go as they came, so an agent may speak the extension itself.
    observes: bool,
}

impl<'a> Face<'a> {
    pub fn of(gateway: &Gateway, upstream: &Upstream, request: &'a Incoming) -> Self {
        Self {
            url: &request.base_url,
            needs_token: !gateway.config.callers.is_empty(),
            observes: upstream.config.observes(),
        }
    }
}

impl Offer {
    pub fn read(card: &Json, card_url: &str) -> Result<Self, String> {
        let best = Interface::best_of(&card.to_string(), card_url).map_err(|it| it.to_string())?;
        if card_url.starts_with("https:") && !best.origin.starts_with("https:") {
            return Err("the card came by https, and would have credentials go in clear".into());
        }
        let mut offer = Self {
            card_url: card_url.to_owned(),
            interfaces: vec![best.clone()],
            best,
            can_stream: card.at("capabilities.streaming").is_some_and(Json::is_true),
        };
        let listed = |list| entries(card, list).iter().map(move |it| (list, it));
        let all = listed(CURRENT)
            .chain([("", card)])
            .chain(listed(ADDITIONAL));
        for (list, entry) in all {
            // On another host the credentials would go astray, and under another tenant the
            // engine could not follow the task.
            if let Some(it) = offer.interface_of(card, list, entry)
                && (&it.origin, &it.tenant) == (&offer.best.origin, &offer.best.tenant)
                && offer.interface(it.form).is_none()
            {
                offer.interfaces.push(it);
            }
        }
        Ok(offer)
    }

    pub fn interface(&self, form: Form) -> Option<&Interface> {
        self.interfaces.iter().find(|it| it.form == form)
    }

    /// In `observe` mode a request goes on even if the card does not offer its version.
    pub fn nearest(&self, form: Form) -> &Interface {
        let of_binding = || {
            self.interfaces
                .iter()
                .find(|it| it.form.is_rest == form.is_rest)
        };
        self.interface(form)
            .or_else(of_binding)
            .unwrap_or(&self.best)
    }

    /// A public card or an extended one, of any version, as agents are to have it.
    pub fn rewrite(&self, card: &Json, face: &Face) -> Json {
        let is_served = |list: &str, entry: &Json| {
            let interface = self.interface_of(card, list, entry);
            interface.is_some_and(|it| self.interfaces.contains(&it))
        };
        let mut shown = card.clone();
        remove(&mut shown, &["signatures", CURRENT, ADDITIONAL]);
        for list in [CURRENT, ADDITIONAL] {
            let kept = entries(card, list).iter().filter(|it| is_served(list, it));
            let mut kept: Vec<_> = kept.cloned().collect();
            (kept.iter_mut()).for_each(|it| it.set("url", face.url.into()));
            if !kept.is_empty() {
                shown.set(list, Json::Array(kept));
            }
        }
        if card.get("url").is_some() {
            shown.set("url", face.url.into());
            if !is_served("", card) {
                let legacy = self.interfaces.iter().find(|it| it.form.is_legacy);
                let is_rest = legacy.unwrap_or(&self.best).form.is_rest;
                let binding = if is_rest { "HTTP+JSON" } else { "JSONRPC" };
                remove(&mut shown, &["preferredTransport"]);
                shown.set("preferredTransport", binding.into());
            }
        }
        secure(&mut shown, face.needs_token);
        let capabilities = shown.get_mut("capabilities").filter(|_| !face.observes);
        if let Some(Json::Array(list)) = capabilities.and_then(|it| it.get_mut("extensions")) {
            list.retain(|it| it.get("uri").and_then(Json::as_str) != Some(EXTENSION));
        }
        shown
    }

    /// What the engine makes of one entry of a list, or with no list, of the card's own `url`.
    fn interface_of(&self, card: &Json, list: &str, entry: &Json) -> Option<Interface> {
        let is_needed = |name: &str| match fold(name).as_str() {
            "protocolversion" | "protocolversions" => true,
            "url" | "preferredtransport" | "transport" => list.is_empty(),
            _ => false,
        };
        let members = card.members().iter().filter(|(name, _)| is_needed(name));
        let mut alone = Json::Object(members.cloned().collect());
        alone.set("name", "".into());
        if !list.is_empty() {
            alone.set(list, Json::Array(vec![entry.clone()]));
        }
        Interface::best_of(&alone.to_string(), &self.card_url).ok()
    }
}

/// The gateway holds the upstream's credentials, so an agent needs only the gateway's own, if any.
fn secure(card: &mut Json, needs_token: bool) {
    const DEMANDS: [&str; 4] = [
        "security",
        "securityRequirements",
        "securitySchemes",
        "authentication",
    ];
    remove(card, &DEMANDS);
    if let Some(Json::Array(skills)) = card.get_mut("skills") {
        skills.iter_mut().for_each(|skill| remove(skill, &DEMANDS));
    }
    if !needs_token {
        return;
    }
    let mut scheme = Json::object([]);
    if card.get(CURRENT).is_some() {
        scheme.set_at("httpAuthSecurityScheme.scheme", "Bearer".into());
        let demand = Json::or_text(r#"[{"schemes": {"gateway": {"list": []}}}]"#);
        card.set("securityRequirements", demand);
    }
    if card.get("url").is_some() {
        scheme.set("type", "http".into());
        scheme.set("scheme", "Bearer".into());
        card.set("security", Json::or_text(r#"[{"gateway": []}]"#));
    }
    card.set_at("securitySchemes.gateway", scheme);
}

/// Clients read a card's members in snake_case too.
fn entries<'a>(card: &'a Json, list: &str) -> &'a [Json] {
    let found = card.members().iter().find(|(it, _)| fold(it) == fold(list));
    found.map_or(&[], |(_, list)| list.items())
}

fn remove(object: &mut Json, names: &[&str]) {
    if let Json::Object(members) = object {
        members.retain(|(given, _)| names.iter().all(|name| fold(name) != fold(given)));
    }
}
