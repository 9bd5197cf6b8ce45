//! Access tokens by the client credentials grant.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request};
use tokio::sync::Mutex;
use url::form_urlencoded::{Serializer, byte_serialize};

use crate::client::{self, Failed};
use crate::config::OAuth;
use crate::json::{Json, quote};

const ANSWER_WITHIN: Duration = Duration::from_secs(15);
/// For a token whose issuer does not say how long it lasts.
const ASSUMED_SECONDS: u32 = 300;

pub struct Tokens {
    client: OAuth,
    /// Calls that need one wait for the same request.
    current: Mutex<Option<Token>>,
}

#[derive(Clone)]
pub struct Token {
    pub text: String,
    /// What was granted, which may be less than was asked for.
    pub scope: Option<String>,
    renew_at: Instant,
}

impl Tokens {
    pub fn new(client: OAuth) -> Self {
        let current = Mutex::default();
        Self { client, current }
    }

    pub async fn get(&self) -> Result<Token, Failed> {
        let current = async {
            let mut current = self.current.lock().await;
            match &*current {
                Some(token) if Instant::now() < token.renew_at => Ok(token.clone()),
                _ => Ok(current.insert(self.request().await?).clone()),
            }
        };
        (client::within(ANSWER_WITHIN, current).await)
            .map_err(|failed| Failed::not_started(format!("the issuer gave no token: {failed}")))
    }

    /// The upstream has refused this `Authorization`.
    pub async fn forget(&self, shown: &HeaderValue) {
        let mut current = self.current.lock().await;
        current.take_if(|token| shown.as_bytes().ends_with(token.text.as_bytes()));
    }

    async fn request(&self) -> Result<Token, Failed> {
        let asked_at = Instant::now();
        let response = client::send(self.grant()?).await?;
        let status = response.status();
        let body = client::read(response.into_body(), holdback::limits::OPTIONS).await?;
        let answer = Json::parse(&body).unwrap_or_default();
        let text = |name| answer.get(name).and_then(Json::as_text);
        let Some(token) = text("access_token").filter(|_| status.is_success()) else {
            let code = text("error").map(quote).unwrap_or_default();
            return Err(Failed::other(format!("it answered {status} {code}")));
        };
        // The type is required, but an issuer that leaves it out means a bearer token.
        if let Some(kind) = text("token_type").filter(|it| !it.eq_ignore_ascii_case("bearer")) {
            let why = format!("its token's type is {}, and not Bearer", quote(kind));
            return Err(Failed::other(why));
        }
        let seconds = text("expires_in").and_then(|it| it.parse().ok());
        let lasts = Duration::from_secs(seconds.unwrap_or(ASSUMED_SECONDS).into());
        let granted = text("scope").filter(|it| !it.is_empty());
        Ok(Token {
            text: token.to_owned(),
            scope: granted.or(self.client.scope.as_deref()).map(String::from),
            renew_at: asked_at + lasts.mul_f32(0.8),
        })
    }

    fn grant(&self) -> Result<Request<Bytes>, http::Error> {
        let client = &self.client;
        let (id, secret) = (&*client.client_id, client.client_secret.expose());
        let mut request = Request::post(client.token_url.as_str())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        let mut form = Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        let optional = [
            ("scope", &client.scope),
            ("resource", &client.resource),
            ("audience", &client.audience),
        ];
        form.extend_pairs((optional.iter()).filter_map(|(name, it)| Some((name, it.as_ref()?))));
        if client.secret_in_body {
            form.extend_pairs([("client_id", id), ("client_secret", secret)]);
        } else {
            request = request.header(AUTHORIZATION, client_secret_basic(id, secret));
        }
        request.body(form.finish().into())
    }
}

/// A client's `Authorization` at a token endpoint. RFC 6749 has each half form-encoded first.
pub fn client_secret_basic(id: &str, secret: &str) -> String {
    let halves = [id, secret].map(|it| String::from_iter(byte_serialize(it.as_bytes())));
    format!("Basic {}", BASE64.encode(halves.join(":")))
}
