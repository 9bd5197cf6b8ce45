//! Whose credentials go to which peer, and how they are put on a request.
//!
//! A delegation is followed with the credentials that sent it; else with those of the supplier's
//! connection; else with the callback's. A source whose token is refused gives way to the next.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::transport::{EXCHANGE, TimeLimit};
use crate::admission::bearer;
use crate::clock::Millis;
use crate::engine::CredentialSource::{self, Callback, Connection, Given, Sender};
use crate::engine::context::Context;
use crate::engine::{
    Action, Answer, Credentials, CredentialsWanted, Http, OAuthClient, Peer, Secret, Via,
};
use crate::error::{Error, Kind, Result};
use crate::gate::Gate;
use crate::protocol::http::{self, Credential};
use crate::protocol::{Protocol, a2a};
use crate::wit::types::HttpRequest;
use crate::{blob, json, limits};

const NO_CREDENTIAL: &str = "no credential for this supplier: connect to it, or give `credentials`";
const NO_SENT_TOKEN: &str = "the work's token is not known here: give it as Credentials.sent_token";
const NO_CLIENT: &str = "no OAuth client for this supplier: give it as Credentials.client";

/// What the credentials are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Need {
    /// No token: only the client, which may be the user's own for HTTP, or a vendor's.
    Client,
    /// Every token, for admission to judge.
    Admission,
    Work,
    /// The very token that the work was sent with. Revoking or probing any other would show a
    /// denial while this one still lets calls in.
    SentToken,
    /// That token, and the OAuth client that it was issued to.
    Issuer,
    Control,
}

/// A search through the sources, which can be taken up again after a refusal.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Search {
    pub peer: Option<Peer>,
    need: Need,
    sources: Vec<CredentialSource>,
    /// Found, with nothing in them. They are used if the callback has nothing better.
    anonymous: Option<Credentials>,
    /// Digests of those that have been used.
    used: Vec<[u8; 16]>,
    /// A supplier that has moved, or was down when it was connected, is known only by its URL.
    by_endpoint: Lookup,
    /// Why the best so far would not do.
    shortfall: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Lookup {
    No,
    Last,
    Now,
}

pub(crate) enum Found {
    Ask(Action),
    These(Credentials),
    /// With the reason, which holds no secret.
    Nothing(String),
}

impl Search {
    /// For a command that has no delegation yet.
    pub fn given(need: Need, peer: Option<Peer>) -> Self {
        Self {
            peer,
            need,
            sources: vec![Given],
            anonymous: None,
            used: Vec::new(),
            by_endpoint: Lookup::No,
            shortfall: None,
        }
    }

    /// A follow-up on a delegation that was looked up has no handle, and takes the connection's.
    pub fn for_new_work(peer: Peer, has_handle: bool) -> Self {
        Self {
            sources: vec![if has_handle { Given } else { Connection }, Callback],
            ..Self::given(Need::Admission, Some(peer))
        }
    }

    pub fn about(gate: &Gate, need: Need) -> Self {
        let protocol = gate.peer.protocol;
        let peer = Peer {
            supplier: gate.terms.supplier.clone(),
            endpoint: gate.peer.endpoint.clone(),
            protocol: protocol.to_string(),
            delegation: gate.terms.id.clone(),
        };
        let sources = match gate.tracks_authority() {
            // No callback gives a vendor's client.
            _ if protocol.workflow_service().is_some() => vec![Sender, Connection],
            // The connection's token may be other work's, and revoked with it.
            true => vec![Sender, Callback, Connection],
            false => vec![Sender, Connection, Callback],
        };
        let is_named = peer.supplier != peer.endpoint;
        Self {
            sources,
            by_endpoint: if is_named { Lookup::Last } else { Lookup::No },
            ..Self::given(need, Some(peer))
        }
    }

    /// Tries `source` after the first.
    pub fn or_else(mut self, source: CredentialSource) -> Self {
        self.sources.insert(self.sources.len().min(1), source);
        self
    }

    pub fn ask(&mut self, cx: &Context) -> Found {
        let has_callback = (cx.config.gate.as_ref()).is_some_and(|it| it.has_credentials_callback);
        self.sources.retain(|it| has_callback || *it != Callback);
        let mut peer = self.peer.clone();
        let mut sources = self.sources.clone();
        if self.anonymous.is_some() {
            // Not another caller's connection: to the supplier, this work is not that caller's.
            sources.retain(|it| *it == Callback);
        } else if let (Some(peer), true) = (&mut peer, sources.is_empty())
            && self.by_endpoint == Lookup::Last
        {
            self.by_endpoint = Lookup::Now;
            peer.supplier.clone_from(&peer.endpoint);
            sources.push(Connection);
        }
        if sources.is_empty() {
            return match self.anonymous.take() {
                Some(anonymous) => self.settle_on(anonymous),
                None => Found::Nothing(self.shortfall.take().unwrap_or(NO_CREDENTIAL.to_owned())),
            };
        }
        let secrets: &[_] = match self.need {
            Need::Client => &[],
            Need::Admission => &[Secret::Token, Secret::ControlToken, Secret::Scopes],
            Need::Work => &[Secret::SentToken, Secret::Token],
            Need::SentToken | Need::Issuer => &[Secret::SentToken],
            Need::Control => &[Secret::ControlToken, Secret::SentToken, Secret::Token],
        };
        Found::Ask(Action::Credentials(CredentialsWanted {
            peer,
            sources,
            secrets: secrets.to_vec(),
            first_only: self.need != Need::Admission,
            timeout: EXCHANGE,
        }))
    }

    /// Fails if one of the user's callbacks did.
    pub fn take(&mut self, cx: &Context, answer: Answer) -> Result<Found> {
        let found = match answer {
            Answer::Credentials(found) => found,
            Answer::Failed { why, .. } => {
                let why = format!(
                    "no credential: its callback failed ({})",
                    limits::excerpt(&why)
                );
                return Err(Kind::CallbackFailed(why).into());
            }
            other => return Err(other.unexpected()),
        };
        let Some(found) = found else {
            // A host need not tell a command with no credentials from one with empty ones.
            if self.sources.first() == Some(&Given) && self.is_for_new_work() {
                self.sources.retain(|it| *it != Given);
                self.anonymous = Some(Credentials::none());
            } else {
                let only_callback = self.anonymous.is_some();
                self.sources.retain(|it| only_callback && *it != Callback);
            }
            return Ok(self.ask(cx));
        };
        let passed = self.sources.iter().position(|it| *it == found.source);
        match passed.filter(|_| self.anonymous.is_none()) {
            Some(last) => drop(self.sources.drain(..=last)),
            None => self.sources.retain(|it| *it != found.source),
        }

        let has = |secret| found.secrets.contains_key(&secret);
        let is_empty = found.is_empty();
        let shortfall = match self.need {
            Need::SentToken | Need::Issuer if !has(Secret::SentToken) => NO_SENT_TOKEN,
            Need::Issuer if found.client.is_none() => NO_CLIENT,
            _ if self.used.contains(&digest(&found)) => NO_CREDENTIAL,
            Need::Client => return Ok(self.settle_on(found)),
            _ if is_empty && found.source == Given && !self.is_for_new_work() => NO_CREDENTIAL,
            _ if is_empty && found.source != Callback => {
                self.anonymous = Some(found);
                return Ok(self.ask(cx));
            }
            _ => return Ok(self.settle_on(found)),
        };
        self.shortfall.get_or_insert(shortfall.to_owned());
        Ok(self.ask(cx))
    }

    fn is_for_new_work(&self) -> bool {
        self.peer.is_none() || self.need == Need::Admission
    }

    fn settle_on(&mut self, mut found: Credentials) -> Found {
        // A connection may say what the callback's token holds.
        for (name, secret) in self.anonymous.take().into_iter().flat_map(|it| it.secrets) {
            found.secrets.entry(name).or_insert(secret);
        }
        self.used.push(digest(&found));
        Found::These(found)
    }
}

fn digest(credentials: &Credentials) -> [u8; 16] {
    let tokens: Vec<_> = credentials.secrets.values().map(|it| &it.text).collect();
    blob::digest(json::write(&(tokens, &credentials.headers)))
}

impl Credentials {
    pub(super) fn none() -> Self {
        Self {
            source: Given,
            secrets: Default::default(),
            client: None,
            headers: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.secrets.keys().all(|it| *it == Secret::Scopes) && self.headers.is_empty()
    }

    /// The callback gave them just now, and can give newer ones.
    pub(super) fn is_fresh(&self) -> bool {
        self.source == Callback
    }

    /// The extensions that the user's own headers activate.
    pub(super) fn extensions(&self) -> Vec<String> {
        let names = [Protocol::A2a, Protocol::A2a03].map(a2a::extensions_header);
        let is_list = |name: &str| names.iter().any(|it| it.eq_ignore_ascii_case(name));
        let lists = self.headers.iter().filter(|(name, _)| is_list(name));
        let uris = lists.flat_map(|(_, list)| list.split(',')).map(str::trim);
        uris.filter(|it| !it.is_empty()).map(String::from).collect()
    }
}

/// What a command puts on its requests.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Access {
    /// Bare, and fit for a header.
    token: Option<String>,
    client: Option<OAuthClient>,
    /// A2A extensions to activate besides the request's own, and the header that does so.
    extensions: Option<(String, Vec<String>)>,
    /// No credentials were found, so there is no client of the user's either.
    is_plain: bool,
}

impl Access {
    /// With the first of the tokens that `need` asked for.
    pub fn of(credentials: &Credentials, need: Need) -> Result<Self> {
        let token = match need {
            Need::Admission => credentials.secrets.get(&Secret::Token),
            _ => [Secret::ControlToken, Secret::SentToken, Secret::Token]
                .iter()
                .find_map(|secret| credentials.secrets.get(secret)),
        };
        Ok(Self {
            token: token.map(|it| bearer(&it.text)).transpose()?,
            client: credentials.client.clone().filter(|_| need == Need::Issuer),
            ..Self::default()
        })
    }

    pub fn plain() -> Self {
        Self {
            is_plain: true,
            ..Self::default()
        }
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    pub fn activating(self, protocol: Protocol, uris: Vec<String>) -> Self {
        let header = a2a::extensions_header(protocol).to_owned();
        let extensions = (protocol.is_a2a() && !uris.is_empty()).then_some((header, uris));
        Self { extensions, ..self }
    }

    /// The action that sends `request` with the credential that it names.
    pub fn http(&self, request: HttpRequest, limit: usize, time: TimeLimit, now: Millis) -> Action {
        let credential = request.credential.parse().unwrap_or(Credential::None);
        let mut http = Http {
            method: request.method,
            url: request.url,
            headers: request.headers,
            body: request.body,
            via: if self.is_plain {
                Via::Plain
            } else {
                Via::Supplier
            },
            limit,
            timeout: time.timeout(now),
            not_after: time.not_after(),
        };
        match (credential, &self.token) {
            (Credential::Client, _) => self.authenticate_client(&mut http),
            (Credential::Work | Credential::Control, Some(token)) => {
                http.headers.push(authorization("Bearer", token));
            }
            _ => {}
        }
        if let Some((name, uris)) = self.extensions.as_ref().filter(|_| http.via != Via::Issuer) {
            merge_list(&mut http.headers, name, uris);
        }
        Action::Http(http)
    }

    fn authenticate_client(&self, http: &mut Http) {
        http.via = Via::Issuer;
        let form = http.body.get_or_insert_default();
        form.extend(["&token=", &http::escape(self.token().unwrap_or_default())]);
        let Some(OAuthClient { id, secret }) = &self.client else {
            return;
        };
        // RFC 6749 has each half percent-encoded first.
        let id = http::escape(id.trim());
        match secret {
            None => form.extend(["&client_id=", &id]),
            Some(secret) => {
                let pair = STANDARD.encode(format!("{id}:{}", http::escape(secret.trim())));
                http.headers.push(authorization("Basic", &pair));
            }
        }
    }
}

fn authorization(scheme: &str, value: &str) -> (String, String) {
    ("Authorization".to_owned(), format!("{scheme} {value}"))
}

/// A request's header replaces the user's, so it must name the user's extensions too.
fn merge_list(headers: &mut Vec<(String, String)>, name: &str, more: &[String]) {
    let own = http::header(headers, name).unwrap_or_default().split(',');
    let mut all: Vec<&str> = Vec::new();
    for uri in more.iter().map(String::as_str).chain(own.map(str::trim)) {
        if !uri.is_empty() && !all.contains(&uri) {
            all.push(uri);
        }
    }
    let merged = all.join(", ");
    headers.retain(|(it, _)| it != name);
    headers.push((name.to_owned(), merged));
}

/// Fixes the work's token as the one to revoke, having seen that it can be revoked on its own.
pub(super) fn revocable(credentials: &Credentials) -> Result<String> {
    let bare = |secret| credentials.secrets.get(&secret).map(|it| bearer(&it.text));
    let (Some(token), Some(_)) = (bare(Secret::Token).transpose()?, &credentials.client) else {
        return Err(Error::invalid(
            "to revoke the work's token, connect with token= and client=, over A2A or MCP",
        ));
    };
    if bare(Secret::ControlToken).transpose()?.as_ref() == Some(&token) {
        return Err(Error::invalid(
            "the control token is the work's token, and would be revoked with it",
        ));
    }
    Ok(token)
}
