//! Who is asking, and what they may do. Only a session's cookie counts: a caller's token, or being
//! on this machine, opens nothing.

mod id_token;
pub mod link;
pub mod oidc;

use std::sync::Arc;

use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use holdback::engine::console::{Command, Reply};
use holdback::engine::operator;
use http::header::{COOKIE, HOST, ORIGIN, SET_COOKIE};
use http::{HeaderMap, Method, StatusCode};
use maud::{Markup, html};
use ring::hmac;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::Console;
use super::fields::Fields;
use super::frame::{self, Problem};
use crate::client;
use crate::host::{Given, Host};

const SESSION_SECONDS: u64 = 12 * 3600;
const LARGEST_FORM: usize = 256 << 10;

/// A request from someone who has signed in and, if it changes anything, that came from one of the
/// console's own pages.
pub struct Visit {
    pub(super) console: Arc<Console>,
    pub person: Person,
    pub path: String,
    /// The query's, or a posted form's.
    pub fields: Fields,
    session: String,
}

/// Anyone who gets in may view.
pub struct Person {
    /// For the journal.
    pub name: String,
    pub may_approve: bool,
    pub may_rule: bool,
}

/// What a pass stands for. Rights are not kept with it, so a new configuration applies to those who
/// have already signed in.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Holder {
    /// A link that nobody has opened yet.
    Link,
    Named(String),
    Oidc(oidc::Identity),
}

impl FromRequest<Arc<Console>> for Visit {
    type Rejection = Response;

    async fn from_request(request: Request, console: &Arc<Console>) -> Result<Self, Response> {
        let session = console
            .cookie(request.headers(), "session")
            .unwrap_or_default();
        let holder = console.holder(&session, false).await;
        let Some(person) = holder
            .map_err(Problem::into_response)?
            .and_then(|it| console.person(it))
        else {
            return Err(signed_out(console, &request));
        };
        let (path, changes) = (request.uri().path().to_owned(), is_post(&request));
        let fields = (console.fields(request).await).map_err(Problem::into_response)?;
        if changes && !is_derived(fields.exact("form"), &session, "form") {
            return Err(forged().into_response());
        }
        Ok(Self {
            console: Arc::clone(console),
            person,
            path,
            fields,
            session,
        })
    }
}

impl Visit {
    pub fn host(&self) -> &Host {
        &self.console.host
    }

    pub async fn operate(&self, command: operator::Command) -> Result<operator::Reply, Problem> {
        Ok(self.host().operate(command, Given::default()).await?)
    }

    /// Every form that posts has this in it.
    pub fn form_token(&self) -> Markup {
        html!(input type="hidden" name="form" value=(derive(&self.session, "form"));)
    }
}

pub async fn sign_out(visit: Visit) -> Result<Response, Problem> {
    visit.console.holder(&visit.session, true).await?;
    let cookie = visit.console.set_cookie("session", "", 0);
    Ok(([(SET_COOKIE, cookie)], Redirect::to("/")).into_response())
}

impl Console {
    fn person(&self, holder: Holder) -> Option<Person> {
        match (holder, &self.settings.oidc) {
            (Holder::Named(name), None) => Some(Person {
                name,
                may_approve: true,
                may_rule: true,
            }),
            (Holder::Oidc(identity), Some(oidc)) => identity.person(oidc),
            _ => None,
        }
    }

    /// Gives the pass's secret.
    async fn issue(&self, holder: &Holder, seconds: u64) -> Result<String, Problem> {
        let secret = random()?;
        let command = Command::IssuePass {
            secret: secret.clone(),
            holder: serde_json::to_string(holder).map_err(Problem::internal)?,
            lasts: seconds * 1000,
        };
        self.keep(command).await?;
        Ok(secret)
    }

    async fn holder(&self, secret: &str, spend: bool) -> Result<Option<Holder>, Problem> {
        let secret = secret.to_owned();
        Ok(
            match self.keep(Command::ShowPass { secret, spend }).await? {
                Some(Reply::Holder(Some(holder))) => serde_json::from_str(&holder).ok(),
                _ => None,
            },
        )
    }

    async fn begin_session(&self, holder: &Holder, path: &str) -> Result<Response, Problem> {
        let session = self.issue(holder, SESSION_SECONDS).await?;
        let cookie = self.set_cookie("session", &session, SESSION_SECONDS);
        Ok(([(SET_COOKIE, cookie)], Redirect::to(path)).into_response())
    }

    /// Refuses a form that a browser says came from another site, or another port of this one.
    async fn fields(&self, request: Request) -> Result<Fields, Problem> {
        if !is_post(&request) {
            return Ok(Fields::parse(
                request.uri().query().unwrap_or_default().as_bytes(),
            ));
        }
        if !self.is_same_origin(request.headers()) {
            return Err(forged());
        }
        let body = client::read(request.into_body(), LARGEST_FORM).await;
        let body =
            body.map_err(|failed| Problem::invalid(format!("The form was not read: {failed}.")))?;
        Ok(Fields::parse(&body))
    }

    fn is_same_origin(&self, headers: &HeaderMap) -> bool {
        let header = |name: &str| headers.get(name).map(|it| it.to_str().unwrap_or(""));
        // Through a forwarded port, the browser's address is not the console's own.
        let is_ours = |origin: &str| {
            let authority = origin.split_once("://").map(|(_, authority)| authority);
            origin == self.address("")
                || authority.is_some_and(|it| Some(it) == header(HOST.as_str()))
        };
        header("sec-fetch-site").is_none_or(|site| site == "same-origin")
            && header(ORIGIN.as_str()).is_none_or(is_ours)
    }

    /// Ports share cookies, so two consoles on one machine need two names.
    fn cookie_name(&self, kind: &str) -> String {
        let port = self.url.port_or_known_default().unwrap_or_default();
        let prefix = if self.is_https() { "__Host-" } else { "" };
        format!("{prefix}holdback_{kind}_{port}")
    }

    fn cookie(&self, headers: &HeaderMap, kind: &str) -> Option<String> {
        let name = self.cookie_name(kind);
        let lines = headers
            .get_all(COOKIE)
            .into_iter()
            .filter_map(|it| it.to_str().ok());
        let mut cookies = lines
            .flat_map(|it| it.split(';'))
            .filter_map(|it| it.trim().split_once('='));
        cookies
            .find(|(it, _)| *it == name)
            .map(|(_, value)| value.to_owned())
    }

    /// `Lax`, so that a link in an alert opens its page. No GET changes anything.
    fn set_cookie(&self, kind: &str, value: &str, seconds: u64) -> String {
        let name = self.cookie_name(kind);
        let secure = if self.is_https() { "; Secure" } else { "" };
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }

    fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }
}

fn signed_out(console: &Console, request: &Request) -> Response {
    let wanted = request.uri().path_and_query().filter(|_| !is_post(request));
    let link = super::fields::link("/sign-in", wanted.map(|it| ("then", it.as_str())));
    let body = html! {
        @if is_post(request) { p.bad { "Your session has ended, so nothing was changed." } }
        @if console.settings.oidc.is_some() {
            p { a.button.primary href=(link) { "Sign in with your organisation" } }
        } @else {
            p { "Open the link that the console printed when it started. A link works once." }
            p {
                "For a new one, run " code { "holdback-gateway console --link" }
                " with the same configuration or " code { "--store" } "."
            }
        }
    };
    frame::bare(StatusCode::UNAUTHORIZED, "Sign in", &body)
}

fn forged() -> Problem {
    Problem::forbidden(
        "That form did not come from this console, or is from an earlier session. Nothing was \
         changed. Open the page again.",
    )
}

fn is_post(request: &Request) -> bool {
    request.method() == Method::POST
}

fn random() -> Result<String, Problem> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Problem::internal)?;
    Ok(BASE64.encode(bytes))
}

/// A value that only the holder of `secret` can make, and that does not give the secret away.
fn derive(secret: &str, purpose: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    BASE64.encode(hmac::sign(&key, purpose.as_bytes()))
}

fn is_derived(shown: &str, secret: &str, purpose: &str) -> bool {
    shown
        .as_bytes()
        .ct_eq(derive(secret, purpose).as_bytes())
        .into()
}
