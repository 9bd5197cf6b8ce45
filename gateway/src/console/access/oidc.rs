//! Signing in with OpenID Connect: the authorization code flow, with PKCE.
//!
//! One random secret in a cookie gives the state, the nonce and the verifier. So a sign-in that is
//! never finished leaves nothing in the store, and any replica can finish one.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use bytes::Bytes;
use http::StatusCode;
use http::header::{AUTHORIZATION, CONTENT_TYPE, SET_COOKIE};
use ring::digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::form_urlencoded::Serializer;

use super::id_token::{self, Claims};
use super::{Holder, Person, derive, is_derived, random};
use crate::client;
use crate::console::Console;
use crate::console::frame::Problem;
use crate::console::settings::{Oidc, Who, private_url};
use crate::upstream::client_secret_basic;

const SIGN_IN_SECONDS: u64 = 600;
const ANSWER_WITHIN: Duration = Duration::from_secs(15);
const LARGEST_ANSWER: usize = 1 << 20;

/// Who the provider says that someone is.
#[derive(Serialize, Deserialize)]
pub struct Identity {
    issuer: String,
    subject: String,
    /// Only if the provider has verified it: some let a person type any address.
    email: Option<String>,
    groups: Vec<String>,
}

#[derive(Deserialize)]
struct Provider {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

pub async fn begin(
    State(console): State<Arc<Console>>,
    request: Request,
) -> Result<Response, Problem> {
    let oidc = (console.settings.oidc.as_ref()).ok_or_else(Problem::no_such_page)?;
    let fields = console.fields(request).await?;
    let provider = Provider::discover(oidc).await.map_err(failed)?;
    let secret = random()?;
    let challenge = digest::digest(&digest::SHA256, derive(&secret, "verifier").as_bytes());
    let mut url = private_url(&provider.authorization_endpoint).map_err(failed)?;
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", &oidc.client_id),
        ("redirect_uri", &console.address("/signed-in")),
        ("scope", &oidc.scope),
        ("state", &derive(&secret, "state")),
        ("nonce", &derive(&secret, "nonce")),
        ("code_challenge", &BASE64.encode(challenge)),
        ("code_challenge_method", "S256"),
    ]);
    let begun = format!("{secret}.{}", BASE64.encode(fields.exact("then")));
    let cookie = console.set_cookie("sign_in", &begun, SIGN_IN_SECONDS);
    Ok(([(SET_COOKIE, cookie)], Redirect::to(url.as_str())).into_response())
}

pub async fn finish(
    State(console): State<Arc<Console>>,
    request: Request,
) -> Result<Response, Problem> {
    let oidc = (console.settings.oidc.as_ref()).ok_or_else(Problem::no_such_page)?;
    let begun = console
        .cookie(request.headers(), "sign_in")
        .unwrap_or_default();
    let fields = console.fields(request).await?;
    let (secret, then) = (begun.split_once('.'))
        .filter(|(secret, _)| is_derived(fields.exact("state"), secret, "state"))
        .ok_or_else(|| {
            Problem::forbidden("That sign-in was not begun here, or took too long. Try again.")
        })?;
    if let Some(error) = fields.typed("error") {
        return Err(Problem::forbidden(format!(
            "Your organisation did not sign you in: {error}."
        )));
    }
    let redirect = console.address("/signed-in");
    let identity =
        (identify(oidc, fields.exact("code"), secret, &redirect).await).map_err(failed)?;
    if identity.person(oidc).is_none() {
        return Err(Problem::forbidden(format!(
            "You are signed in as {}, who is not among the people that this console admits. Ask \
             whoever runs it to add you.",
            identity.name()
        )));
    }
    // `then` is appended to the console's own origin, so even `//other.example` stays on it.
    let then = String::from_utf8(BASE64.decode(then).unwrap_or_default()).unwrap_or_default();
    let is_path = then.starts_with('/') && then.bytes().all(|it| it.is_ascii_graphic());
    let then = console.address(if is_path { &then } else { "/" });
    console.begin_session(&Holder::Oidc(identity), &then).await
}

async fn identify(oidc: &Oidc, code: &str, secret: &str, redirect: &str) -> Result<Identity> {
    let provider = Provider::discover(oidc).await?;
    let grant = [
        ("grant_type", "authorization_code"),
        ("code", code),
        ("redirect_uri", redirect),
        ("code_verifier", &derive(secret, "verifier")),
    ];
    let grant = Serializer::new(String::new()).extend_pairs(grant).finish();
    let client = client_secret_basic(&oidc.client_id, oidc.client_secret.expose());
    let request = http::Request::post(&provider.token_endpoint)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .header(AUTHORIZATION, client);
    let tokens: Tokens = ask(request, grant).await.context("redeeming the code")?;

    let keys = ask(http::Request::get(&provider.jwks_uri), "").await;
    let keys = keys.context("reading its keys")?;
    let mut claims = id_token::verify(&tokens.id_token, &keys, oidc, &derive(secret, "nonce"))?;
    // Some providers put the address and the groups in the token, and some only here.
    if let Some(endpoint) = &provider.userinfo_endpoint {
        let bearer = format!("Bearer {}", tokens.access_token);
        let request = http::Request::get(endpoint).header(AUTHORIZATION, bearer);
        let more: Claims = ask(request, "")
            .await
            .context("reading the person's details")?;
        ensure!(more.sub == claims.sub, "it gave another person's details");
        claims.add(more);
    }
    Ok(Identity {
        issuer: provider.issuer,
        email: claims.verified_email(),
        subject: claims.sub,
        groups: claims.groups,
    })
}

impl Provider {
    async fn discover(oidc: &Oidc) -> Result<Self> {
        let issuer = oidc.issuer.trim_end_matches('/');
        let request = http::Request::get(format!("{issuer}/.well-known/openid-configuration"));
        let provider: Self = ask(request, "")
            .await
            .context("reading its configuration")?;
        ensure!(
            provider.issuer == oidc.issuer,
            "it calls itself {:?}, and the console's `issuer` has to be exactly that",
            provider.issuer
        );
        Ok(provider)
    }
}

async fn ask<T: DeserializeOwned>(
    request: http::request::Builder,
    body: impl Into<Bytes>,
) -> Result<T> {
    let request = request.body(body.into())?;
    private_url(&request.uri().to_string())?;
    let (status, body) = client::within(ANSWER_WITHIN, async {
        let response = client::send(request).await?;
        Ok((
            response.status(),
            client::read(response.into_body(), LARGEST_ANSWER).await?,
        ))
    })
    .await?;
    ensure!(status.is_success(), "it answered {status}");
    // The parser's own message could quote a token.
    serde_json::from_slice(&body)
        .ok()
        .context("its answer is not what OpenID Connect describes")
}

fn failed(cause: anyhow::Error) -> Problem {
    tracing::warn!(error = format!("{cause:#}"), "a sign-in failed");
    let message = format!("Signing in with your organisation failed: {cause:#}.");
    Problem::new(
        StatusCode::BAD_GATEWAY,
        "You could not be signed in",
        message,
    )
}

impl Identity {
    pub(super) fn person(&self, oidc: &Oidc) -> Option<Person> {
        let is_in =
            |list: &[Who]| self.issuer == oidc.issuer && list.iter().any(|who| self.is(who));
        let (may_approve, may_rule) = (is_in(&oidc.approve), is_in(&oidc.rule));
        (may_approve || may_rule || is_in(&oidc.view)).then(|| Person {
            name: self.name().to_owned(),
            may_approve,
            may_rule,
        })
    }

    fn name(&self) -> &str {
        self.email.as_ref().unwrap_or(&self.subject)
    }

    fn is(&self, who: &Who) -> bool {
        match who {
            Who::Email(email) => self.email.as_ref() == Some(email),
            Who::Domain(domain) => self.email.as_ref().is_some_and(|it| it.ends_with(domain)),
            Who::Group(group) => self.groups.contains(group),
            Who::Subject(subject) => self.subject == *subject,
        }
    }
}
