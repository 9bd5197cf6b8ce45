//! The front for MCP servers, in 2025-11-25 and the revisions before it, and in 2026-07-28.
//!
//! Everything here has the shape of Streamable HTTP. [`stdio`] turns an agent's lines into such
//! requests, and [`pool`] turns them into lines for a server's process.
//!
//! A request is [`admit`]ted, and then is a tool [`call`], is about [`tasks`], or is just
//! [`relay`]ed. Each message for the agent is looked at on its way [`out`].

mod admit;
mod call;
mod draft;
mod headers;
mod link;
mod message;
mod object;
mod out;
mod own;
mod pool;
mod process;
mod refusal;
mod relay;
mod reply;
mod sessions;
pub mod sse;
pub mod stdio;
mod tasks;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use holdback::engine::guard::Route;
use http::{Request, Response};
use tokio_util::sync::CancellationToken;

pub use self::draft::draft;
use self::link::{Link, Seat};
use self::own::Connection;
use self::sessions::Sessions;
use crate::client::{self, Failed};
use crate::front::{Answered, Front, Incoming, OwnCall};
use crate::gateway::Gateway;
use crate::upstream::Upstream;

const ANNOUNCE_WITHIN: Duration = Duration::from_secs(60);

pub fn front(upstream: Arc<Upstream>) -> anyhow::Result<Arc<dyn Front>> {
    Ok(Arc::new(Mcp {
        own: Connection::new(Link::new(upstream)),
        sessions: Sessions::default(),
    }))
}

struct Mcp {
    own: Connection,
    sessions: Sessions,
}

/// One HTTP request of an agent's, less its body.
#[derive(Clone)]
struct Visit {
    mcp: Arc<Mcp>,
    gateway: Gateway,
    route: Route,
    seat: Seat,
    /// Cancelled when the client leaves, or cancels the request.
    gone: CancellationToken,
}

impl Visit {
    fn link(&self) -> &Link {
        &self.mcp.own.link
    }

    fn upstream(&self) -> &Upstream {
        &self.link().upstream
    }

    /// Callers have tokens, so what is one's must be kept from the others.
    fn has_rivals(&self) -> bool {
        !self.route.caller.is_empty()
    }

    fn is_on_stdio(&self) -> bool {
        self.upstream().config.stdio.is_some()
    }

    /// Whether there can be orders and tasks that the engine must hear of.
    fn guards(&self) -> bool {
        let config = &self.upstream().config;
        !config.observes() && !config.recipes.is_empty()
    }
}

impl Front for Mcp {
    fn upstream(&self) -> &Arc<Upstream> {
        &self.own.link.upstream
    }

    fn serve(
        self: Arc<Self>,
        gateway: Gateway,
        request: Incoming,
    ) -> BoxFuture<'static, Response<Body>> {
        let visit = Visit {
            mcp: self,
            gateway,
            route: request.route.clone(),
            seat: Seat {
                caller: Some(request.route.caller.clone()),
                headers: request.headers.clone(),
            },
            gone: request.gone.clone(),
        };
        Box::pin(visit.serve(request))
    }

    fn step(&self, step: OwnCall) -> BoxFuture<'_, Result<Answered, Failed>> {
        Box::pin(async move {
            let result = self.own.call_tool(&step.name, &step.args).await?;
            Ok(Answered {
                result,
                status: 200,
            })
        })
    }

    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, Failed>> {
        let (head, body) = request.into_parts();
        let seat = Seat {
            caller: None,
            headers: head.headers,
        };
        if let Some(session) = seat.session() {
            self.sessions.note_poll(session);
        }
        Box::pin(async move { self.own.link.send(&seat, head.method, body).await })
    }

    fn start(self: Arc<Self>, gateway: Gateway) -> BoxFuture<'static, ()> {
        if self.own.link.pool.is_some() {
            gateway.spawn(tasks::finish_at_shutdown(self.clone(), gateway.clone()));
            let Upstream { name, config, .. } = &**self.upstream();
            if !config.withheld.is_empty() {
                tracing::info!(
                    upstream = name,
                    variables = Vec::from_iter(config.withheld.iter().cloned()).join(", "),
                    "the command does not get these variables, unless its `env` names them"
                );
            }
        }
        Box::pin(async move {
            let config = &self.upstream().config;
            // A process on stdio does not start the servers that it was not asked to serve.
            let mut upstreams = gateway.config.upstreams.values();
            if config.stdio.is_some() || upstreams.all(|it| it.stdio.is_none()) {
                self.own.agents_seat().await;
                self.announce().await;
            }
            if let Some(pool) = &self.own.link.pool {
                pool.sweep().await;
            }
        })
    }

    fn stop(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.own.close())
    }
}

impl Mcp {
    /// Logs the tools that would be refused, and those that a recipe names and the server lacks.
    async fn announce(&self) {
        let (settings, upstream) = (self.upstream(), &self.upstream().name);
        let names: Vec<String> = match client::within(ANNOUNCE_WITHIN, self.own.list_tools()).await
        {
            Ok(tools) => tools.iter().filter_map(|it| it.read(&["name"])).collect(),
            Err(error) => return tracing::warn!(upstream, %error, "cannot list the tools"),
        };
        let refused = names.iter().filter(|it| settings.refuses_tool(it));
        let refused = refused.map(String::as_str).collect::<Vec<_>>().join(", ");
        tracing::info!(upstream, tools = names.len(), "listed the tools");
        if !refused.is_empty() {
            tracing::warn!(
                upstream,
                tools = refused,
                "these tools would be refused: give each a recipe, or list it in `pass`"
            );
        }
        for recipe in &settings.config.recipes {
            let steps = [&recipe.read, &recipe.find, &recipe.fence, &recipe.verify];
            let steps = steps.into_iter().flatten().chain(&recipe.undo);
            let steps = steps.filter(|it| it.upstream.as_ref().is_none_or(|it| it == upstream));
            let tools = recipe.tool.iter().chain(steps.flat_map(|it| &it.tool));
            for tool in tools.filter(|it| !names.contains(it)) {
                let recipe = recipe.name.as_str();
                tracing::warn!(
                    upstream,
                    recipe,
                    tool,
                    "a recipe names a tool that is not listed"
                );
            }
        }
    }
}
