//! One upstream, and the credentials that only the gateway holds for it.

mod oauth;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use axum::body::Body;
use bytes::Bytes;
use holdback::engine::{CredentialSource, Credentials, Secret, SecretText};
use http::header::{AUTHORIZATION, SET_COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, Version};

pub use self::oauth::client_secret_basic;
use crate::client::{self, Failed};
use crate::config::{self, Config, Protocol};

pub struct Upstream {
    pub name: String,
    pub config: config::Upstream,
    /// Its URL, which its holds keep. A command has one that leads nowhere.
    pub endpoint: String,
    /// The configuration's.
    pub directory: PathBuf,
    headers: HeaderMap,
    oauth: Option<oauth::Tokens>,
}

impl Upstream {
    pub fn new(name: &str, settings: &config::Upstream, config: &Config) -> Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in &settings.headers {
            headers.insert(HeaderName::try_from(name)?, sensitive(value.expose())?);
        }
        Ok(Self {
            name: name.to_owned(),
            endpoint: endpoint(name, settings),
            directory: config.directory.clone(),
            headers,
            oauth: (settings.oauth.as_ref()).map(|it| oauth::Tokens::new(it.value.clone())),
            config: settings.clone(),
        })
    }

    /// Sends a request to its absolute URI, once, with the upstream's credentials. An
    /// `Authorization` that it has already stays, since only the engine can have put it there.
    /// The response is fit to pass on to an agent.
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Body>, Failed> {
        let headers = request.headers_mut();
        if !headers.contains_key(AUTHORIZATION)
            && let Some(token) = self.token().await?
        {
            headers.insert(AUTHORIZATION, sensitive(&format!("Bearer {token}"))?);
        }
        headers.extend(self.headers.clone());
        let shown = headers.get(AUTHORIZATION).cloned();
        let mut response = client::send(request).await?;
        if let (StatusCode::UNAUTHORIZED, Some(oauth), Some(shown)) =
            (response.status(), &self.oauth, shown)
        {
            oauth.forget(&shown).await;
        }
        *response.version_mut() = Version::HTTP_11;
        client::strip_hop_by_hop(response.headers_mut());
        // A session that the gateway's credentials opened would let the agent go round it.
        response.headers_mut().remove(SET_COOKIE);
        // The upstream's own proxy takes this header off.
        if client::media_type(response.headers()) == "text/event-stream" {
            forbid_buffering(response.headers_mut());
        }
        Ok(response)
    }

    /// The bearer token, if there is one. Without one from the issuer, nothing is sent.
    pub async fn token(&self) -> Result<Option<String>, Failed> {
        match &self.oauth {
            Some(oauth) => Ok(Some(oauth.get().await?.text)),
            None => Ok((self.config.token.as_ref()).map(|it| it.expose().to_owned())),
        }
    }

    /// What the engine is told. It needs tokens only for A2A, to admit them and choose among them.
    pub async fn credentials(&self, source: CredentialSource) -> Result<Credentials, Failed> {
        let mut secrets = BTreeMap::new();
        if self.config.protocol() == Protocol::A2a {
            let control = self.config.control_token.as_ref();
            let control = control.map(|it| it.expose().to_owned());
            let (token, scopes) = match &self.oauth {
                Some(oauth) => oauth.get().await.map(|it| (Some(it.text), it.scope))?,
                None => (self.token().await?, None),
            };
            for (secret, text) in [
                (Secret::Token, token),
                (Secret::ControlToken, control),
                (Secret::Scopes, scopes),
            ] {
                let renewable = secret == Secret::Token && self.oauth.is_some();
                secrets.extend(text.map(|text| (secret, SecretText { text, renewable })));
            }
        }
        Ok(Credentials {
            source,
            secrets,
            client: None,
            headers: Vec::new(),
        })
    }
}

/// For a stream. A proxy before the gateway would keep back a question that the upstream waits on.
pub fn forbid_buffering(headers: &mut HeaderMap) {
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
}

fn endpoint(name: &str, settings: &config::Upstream) -> String {
    match settings.url() {
        Some(url) if settings.protocol() == Protocol::Mcp => url.to_string(),
        Some(url) => url.as_str().trim_end_matches('/').to_owned(),
        None => format!("http://stdio.invalid/{name}"),
    }
}

fn sensitive(text: &str) -> Result<HeaderValue, http::Error> {
    let mut value = HeaderValue::try_from(text)?;
    value.set_sensitive(true);
    Ok(value)
}
