//! Puts credentials on a request.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::credentials::Need;
use super::transport::TimeLimit;
use crate::admission::bearer;
use crate::clock::Millis;
use crate::engine::{Action, Credentials, Http, OAuthClient, Secret, Via};
use crate::error::Result;
use crate::protocol::http::{self, Credential};
use crate::protocol::{Protocol, a2a};
use crate::wit::types::HttpRequest;
use crate::{blob, json};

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
    /// A digest of the token and the headers, which tells one caller from another.
    identity: [u8; 16],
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
        let token = token.map(|it| bearer(&it.text)).transpose()?;
        Ok(Self {
            identity: blob::digest(json::write(&(&token, &credentials.headers))),
            token,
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

    pub fn identity(&self) -> [u8; 16] {
        self.identity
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
        form.extend([
            "&token=",
            &http::escape(self.token.as_deref().unwrap_or_default()),
        ]);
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
