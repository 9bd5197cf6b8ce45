//! The one way in which a request leaves: sent once, with no redirect followed.

use std::error::Error;
use std::sync::LazyLock;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use holdback::engine::{Answer, Cause};
use http::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// Servers drop an idle connection after as little as two seconds, and a request that meets that
/// moment has an unknown outcome.
const IDLE: Duration = Duration::from_millis(1500);

/// hyper tries another connection only for a request of which it has written nothing.
static CLIENT: LazyLock<Client<HttpsConnector<HttpConnector>, Full<Bytes>>> = LazyLock::new(|| {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_WITHIN));
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    let tls = tls().with_root_certificates(system_roots());
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls.with_no_client_auth())
        .https_or_http()
        .enable_http1()
        .wrap_connector(tcp);
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE)
        .build(connector)
});

/// Why there is no answer. `why` holds no secret and no argument, since it is stored and logged.
#[derive(Clone, Debug)]
pub struct Failed {
    pub cause: Cause,
    pub why: String,
}

impl Failed {
    pub fn new(cause: Cause, why: impl Into<String>) -> Self {
        let why = why.into();
        Self { cause, why }
    }

    /// This can free money, so it must be certain that no byte of the request left.
    pub fn not_started(why: impl Into<String>) -> Self {
        Self::new(Cause::NotStarted, why)
    }

    pub fn other(why: impl Into<String>) -> Self {
        Self::new(Cause::Other, why)
    }
}

impl From<Failed> for Answer {
    fn from(Failed { cause, why }: Failed) -> Self {
        Self::Failed { cause, why }
    }
}

impl From<http::Error> for Failed {
    fn from(error: http::Error) -> Self {
        Self::not_started(format!("the request cannot be written: {error}"))
    }
}

impl std::fmt::Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.why)
    }
}

impl Error for Failed {}

/// Sends a request to its absolute URI. The response's body streams.
pub async fn send(mut request: Request<Bytes>) -> Result<Response<Body>, Failed> {
    // Without the header a server may use any coding, and the gateway can read none.
    let identity = HeaderValue::from_static("identity");
    (request.headers_mut().entry(ACCEPT_ENCODING)).or_insert(identity);
    match CLIENT.request(request.map(Full::new)).await {
        Ok(response) => Ok(response.map(Body::new)),
        Err(error) => {
            let causes = std::iter::successors(error.source(), |it| Error::source(*it));
            let why = causes.last().unwrap_or(&error);
            Err(match error.is_connect() {
                true => Failed::not_started(format!("cannot connect: {why}")),
                false => Failed::other(format!("no answer came: {why}")),
            })
        }
    }
}

/// A whole body, of at most `limit` bytes.
pub async fn read(body: Body, limit: usize) -> Result<Bytes, Failed> {
    match Limited::new(body, limit).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Failed::new(
            Cause::TooLarge,
            format!("the body is over the limit of {limit} bytes"),
        )),
        Err(_) => Err(Failed::other("the body was cut")),
    }
}

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failed>>,
) -> Result<T, Failed> {
    let late = |_| Err(Failed::new(Cause::TimedOut, "no answer came in time"));
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}

/// In lower case, without its parameters. It is empty if there is none.
pub fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let media_type = value.and_then(|it| it.split(';').next());
    media_type.unwrap_or_default().trim().to_ascii_lowercase()
}

/// As the engine takes them.
pub fn header_texts(headers: &HeaderMap) -> Vec<(String, String)> {
    let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
    (headers.iter())
        .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
        .collect()
}

/// Removes the headers that are about one connection, and so are never passed on.
pub fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(CONNECTION).iter();
    let listed = listed.flat_map(|it| it.to_str().unwrap_or_default().split(','));
    let listed: Vec<_> = listed.map(|it| it.trim().to_owned()).collect();
    let always = [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ];
    for name in listed.iter().map(String::as_str).chain(always) {
        headers.remove(name);
    }
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn tls() -> rustls::ConfigBuilder<rustls::ClientConfig, rustls::WantsVerifier> {
    rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("the default provider has the default versions")
}

/// Those of the system, or of `SSL_CERT_FILE`.
pub fn system_roots() -> rustls::RootCertStore {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}
