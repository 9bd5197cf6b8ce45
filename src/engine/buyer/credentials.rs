//! Whose credentials go to which peer.
//!
//! A delegation is followed with the credentials that sent it; else with those of the supplier's
//! connection; else with the callback's. A source whose token is refused gives way to the next.

use serde::{Deserialize, Serialize};

use super::transport::EXCHANGE;
use crate::admission::bearer;
use crate::engine::CredentialSource::{self, Callback, Connection, Given, Sender};
use crate::engine::context::Context;
use crate::engine::{Action, Answer, Cause, Credentials, CredentialsWanted, Peer, Secret};
use crate::error::{Error, Kind, Result};
use crate::gate::Gate;
use crate::protocol::{Protocol, a2a};
use crate::{blob, json, limits};

const NO_CREDENTIAL: &str = "no credential for this supplier: connect to it, or give `credentials`";
const NO_SENT_TOKEN: &str =
    "the work's token is not known here: give it as Credentials.sent_token (sentToken, SentToken)";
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
    try_by_endpoint: bool,
    /// Why the best so far would not do.
    shortfall: Option<String>,
}

pub(crate) enum Found {
    Ask(Action),
    These(Credentials),
    /// With the reason, which holds no secret.
    Nothing(String),
}

impl Search {
    /// For a command that has no delegation yet.
    pub fn given(need: Need) -> Self {
        Self {
            peer: None,
            need,
            sources: vec![Given],
            anonymous: None,
            used: Vec::new(),
            try_by_endpoint: false,
            shortfall: None,
        }
    }

    /// A follow-up on a delegation that was looked up has no handle, and takes the connection's.
    pub fn for_new_work(peer: Peer, has_handle: bool) -> Self {
        Self {
            sources: vec![if has_handle { Given } else { Connection }, Callback],
            peer: Some(peer),
            ..Self::given(Need::Admission)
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
        Self {
            sources,
            try_by_endpoint: peer.supplier != peer.endpoint,
            peer: Some(peer),
            ..Self::given(need)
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
            && std::mem::take(&mut self.try_by_endpoint)
        {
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

    /// Fails if one of the user's callbacks did, and no other source may stand in for it.
    pub fn take(&mut self, cx: &Context, answer: Answer) -> Result<Found> {
        let found = match answer {
            Answer::Credentials(found) => found,
            Answer::Failed { cause, why } => {
                let why = format!(
                    "no credential: its callback failed ({})",
                    limits::excerpt(&why)
                );
                if self.is_for_new_work() || cause == Cause::TimedOut || self.sources.is_empty() {
                    return Err(Kind::CallbackFailed(why).into());
                }
                // The sender's token may no longer be renewable, and a cancel must still get through.
                match self.anonymous {
                    Some(_) => self.sources.retain(|it| *it != Callback),
                    None => drop(self.sources.remove(0)),
                }
                self.shortfall = Some(why);
                return Ok(self.ask(cx));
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
    pub(crate) fn none() -> Self {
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
