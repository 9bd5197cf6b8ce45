//! The seam between the gateway and a protocol. A *front* serves one upstream to agents, and makes
//! the gateway's own calls on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use holdback::engine::guard::Route;
use http::{HeaderMap, Method, Request, Response};
use tokio_util::sync::CancellationToken;

use crate::client::Failed;
use crate::config::{Config, Protocol, Recipe};
use crate::gateway::Gateway;
use crate::json::Json;
use crate::judge::Call;
use crate::upstream::Upstream;

pub trait Front: Send + Sync {
    fn upstream(&self) -> &Arc<Upstream>;

    /// Answers one request under `/NAME`. It runs in a task of its own, which a client that leaves
    /// does not cut, and for which a shutdown waits.
    fn serve(
        self: Arc<Self>,
        gateway: Gateway,
        request: Incoming,
    ) -> BoxFuture<'static, Response<Body>>;

    /// Makes one call of the gateway's own, once, and gives its answer. An error that the upstream
    /// answers with is a failure, and never `not_started`. The caller limits the time.
    fn step(&self, step: OwnCall) -> BoxFuture<'_, Result<Answered, Failed>>;

    /// One of the engine's own requests, such as a poll or a cancel.
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, Failed>> {
        Box::pin(self.upstream().send(request))
    }

    /// The call that a hold's stored `request` stands for, as it was judged.
    fn call_of(&self, request: &Json) -> Call {
        let name = request.get("name").and_then(Json::as_str);
        Call {
            name: name.unwrap_or_default().to_owned(),
            args: request.get("arguments").cloned().unwrap_or_default(),
        }
    }

    /// Runs in the background once the store is open, until it ends or the gateway stops.
    fn start(self: Arc<Self>, _gateway: Gateway) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    /// Runs last of all, when nothing is in flight any more.
    fn stop(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// An agent's request, from a caller who may use the upstream.
pub struct Incoming {
    pub route: Route,
    pub method: Method,
    /// What follows `/NAME`, as it was written: nothing, or text that begins with a slash. It has
    /// no `.` or `..` segment.
    pub path: String,
    pub query: Option<String>,
    /// Fit to pass on: less the caller's credentials, `Host`, `Origin`, `Content-Length`,
    /// `Accept-Encoding`, and those that are about one connection.
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Where the agent reaches this upstream, as in `http://127.0.0.1:7300/shop`.
    pub base_url: String,
    /// Cancelled if the client leaves before `serve` has given its response.
    pub gone: CancellationToken,
}

/// A step of a recipe, with its expressions evaluated.
#[derive(Clone, Debug)]
pub struct OwnCall {
    /// As [`Call::name`].
    pub name: String,
    /// The arguments, or for A2A the message: text, or else data. Null if the step has none.
    pub args: Json,
    /// For HTTP.
    pub headers: Vec<(String, String)>,
    /// For HTTP: the statuses besides 2xx whose body is an answer.
    pub accept: Vec<u16>,
    /// The same on every try of an undo. Empty for a step that only reads.
    pub key: String,
}

/// What a step's call gave.
#[derive(Clone, Debug)]
pub struct Answered {
    /// For MCP and A2A: the structured content, else the text as JSON, else the text.
    pub result: Json,
    /// 200 where there is none.
    pub status: u16,
}

/// Every upstream's front, by the upstream's name.
#[derive(Clone, Default)]
pub struct Fronts(Arc<BTreeMap<String, Arc<dyn Front>>>);

impl Fronts {
    /// Nothing is started or connected to yet.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let mut fronts = BTreeMap::new();
        for (name, settings) in &config.upstreams {
            let upstream = Arc::new(Upstream::new(name, settings, config)?);
            let front = match settings.protocol() {
                Protocol::Mcp => crate::mcp::front(upstream)?,
                Protocol::A2a => crate::a2a::front(upstream)?,
                Protocol::Http => crate::api::front(upstream),
            };
            fronts.insert(name.clone(), front);
        }
        Ok(Self(Arc::new(fronts)))
    }

    pub fn get(&self, name: &str) -> Option<&Arc<dyn Front>> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Front>> {
        self.0.values()
    }

    /// A recipe, and the front of the upstream that it guards.
    pub fn recipe(&self, name: &str) -> Option<(&Arc<dyn Front>, &Recipe)> {
        self.iter().find_map(|front| {
            let mut recipes = front.upstream().config.recipes.iter();
            Some((front, recipes.find(|it| *it.name == name)?))
        })
    }
}
