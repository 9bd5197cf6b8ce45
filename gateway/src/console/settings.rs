//! The `[console]` table. `docs/console.md` says what each key means.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use holdback::engine::console::AlertRules;
use ring::hmac;
use serde::Deserialize;
use url::Url;

use crate::config::{Address, Duration, Secret};
use crate::key::SigningKey;
use crate::urls;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub(super) listen: SocketAddr,
    /// Where people reach it, if that is not where it listens.
    pub(super) public_url: Option<Address>,
    /// A private key for approvals. By default, the oversight key signs those too.
    pub(super) approval_signing_key: Option<PathBuf>,
    pub(super) oidc: Option<Oidc>,
    pub(super) alerts: Option<Alerts>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Oidc {
    /// Exactly as the provider writes it, since its tokens are compared with this.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Secret,
    #[serde(default = "default_scope")]
    pub scope: String,
    #[serde(default)]
    pub view: Vec<Who>,
    #[serde(default)]
    pub approve: Vec<Who>,
    #[serde(default)]
    pub rule: Vec<Who>,
}

/// One person, or several.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Who {
    Email(String),
    /// With its `@`.
    Domain(String),
    Group(String),
    Subject(String),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Alerts {
    /// A secret, since Slack's is.
    pub url: Secret,
    pub secret: Secret,
    #[serde(default = "default_every")]
    pub every: Duration,
    #[serde(default = "default_budget_percent")]
    pub budget_percent: u8,
}

impl Settings {
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let alerts = self.alerts.iter().flat_map(|it| [&it.url, &it.secret]);
        self.oidc.iter().map(|it| &it.client_secret).chain(alerts)
    }

    /// Resolves its secrets and paths, which start from `directory`, and checks the rest.
    pub fn check(&mut self, directory: &Path) -> Result<()> {
        let resolve = |secret: &mut Secret| secret.resolve(directory).map_err(|why| anyhow!(why));
        let resolve_credential = |secret: &mut Secret| {
            ensure!(
                !matches!(secret, Secret::Text(_)),
                "keep secrets out of this file: write {{ env = \"NAME\" }} or {{ file = \"PATH\" }}"
            );
            resolve(secret)
        };
        if let Some(path) = &mut self.approval_signing_key {
            *path = directory.join(&path);
            SigningKey::load(path)?;
        }
        if let Some(oidc) = &mut self.oidc {
            resolve_credential(&mut oidc.client_secret)?;
            private_url(&oidc.issuer).context("the console's `issuer`")?;
            ensure!(
                oidc.scope.split(' ').any(|it| it == "openid"),
                "the console's `scope` has to include openid, as in \"openid email groups\""
            );
            ensure!(
                [&oidc.view, &oidc.approve, &oidc.rule]
                    .iter()
                    .any(|it| !it.is_empty()),
                "nobody could sign in: name someone in `view`, `approve` or `rule`"
            );
        }
        if let Some(alerts) = &mut self.alerts {
            resolve(&mut alerts.url)?;
            resolve_credential(&mut alerts.secret)?;
            private_url(alerts.url.expose()).context("the alerts' `url`")?;
            alerts.key()?;
            ensure!(alerts.every.millis > 0, "`every` cannot be zero");
            ensure!(
                (1..=100).contains(&alerts.budget_percent),
                "`budget_percent` is from 1 to 100"
            );
        }
        self.check_address()
    }

    pub(super) fn check_address(&self) -> Result<()> {
        let Some(url) = &self.public_url else {
            ensure!(
                self.listen.ip().is_loopback(),
                "the console speaks no TLS. To listen beyond loopback, put it behind a proxy that \
                 does, and give that https address as `public_url` in a [console] table"
            );
            return Ok(());
        };
        private_url(url.as_str()).context("the console's `public_url`")?;
        ensure!(
            url.path() == "/",
            "the console's `public_url` can have no path"
        );
        Ok(())
    }
}

/// A URL at which a secret does not travel in clear.
pub(super) fn private_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).context("it is not a URL")?;
    ensure!(
        url.scheme() == "https" || (url.scheme() == "http" && urls::is_loopback(&url)),
        "it has to be https, or on loopback"
    );
    Ok(url)
}

impl Alerts {
    /// Base64, after an optional `whsec_`, which is how a receiver's library will read it.
    pub fn key(&self) -> Result<hmac::Key> {
        let text = self.secret.expose();
        let encoded = text.strip_prefix("whsec_").unwrap_or(text);
        let key = (BASE64.decode(encoded.trim_end_matches('=')).ok())
            .context("the alerts' `secret` is not base64: `openssl rand -base64 32` makes one")?;
        ensure!(
            key.len() >= 24,
            "the alerts' `secret` needs at least 24 bytes"
        );
        Ok(hmac::Key::new(hmac::HMAC_SHA256, &key))
    }

    pub fn rules(&self) -> AlertRules {
        AlertRules {
            every: self.every.millis,
            budget_percent: self.budget_percent,
        }
    }
}

impl TryFrom<String> for Who {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        match (text.split_once(':'), lower.split_once('@')) {
            (Some(("group", name)), _) => Ok(Self::Group(name.to_owned())),
            (Some(("sub", subject)), _) => Ok(Self::Subject(subject.to_owned())),
            (None, Some(("*", domain))) => Ok(Self::Domain(format!("@{domain}"))),
            (None, Some((name, _))) if !name.is_empty() => Ok(Self::Email(lower)),
            _ => Err(format!(
                "{text:?} is none of \"ann@example.com\", \"*@example.com\", \"group:NAME\" and \"sub:ID\""
            )),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 7301)),
            public_url: None,
            approval_signing_key: None,
            oidc: None,
            alerts: None,
        }
    }
}

fn default_scope() -> String {
    "openid email".to_owned()
}

fn default_every() -> Duration {
    Duration::seconds(60)
}

fn default_budget_percent() -> u8 {
    80
}
