//! The front for A2A agents: 1.0 and 0.3, over JSON-RPC and REST.
//!
//! An agent has one address for all four. A request goes on to the upstream's interface of the same
//! form, and is never translated.

mod card;
mod draft;
mod exchange;
mod fault;
mod link;
mod message;
mod observe;
mod request;
mod send;
mod stream;
mod tasks;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use futures_util::future::BoxFuture;
use http::{Method, Response, StatusCode};

pub use draft::draft;
pub use link::with_key;
pub use message::call_saying;

use self::card::Face;
use self::exchange::Exchange;
use self::fault::Fault;
use self::link::{Link, VERSION};
use self::request::Voice;
use crate::client::Failed;
use crate::front::{Answered, Front, Incoming, OwnCall};
use crate::gateway::Gateway;
use crate::json::Json;
use crate::judge::Call;
use crate::server;
use crate::upstream::Upstream;

/// How often the card is read again, once it has been read.
const REFRESH: Duration = Duration::from_secs(60);

struct A2a {
    upstream: Arc<Upstream>,
    link: Mutex<Option<Arc<Link>>>,
}

pub fn front(upstream: Arc<Upstream>) -> anyhow::Result<Arc<dyn Front>> {
    let link = Mutex::default();
    Ok(Arc::new(A2a { upstream, link }))
}

impl Front for A2a {
    fn upstream(&self) -> &Arc<Upstream> {
        &self.upstream
    }

    fn serve(
        self: Arc<Self>,
        gateway: Gateway,
        request: Incoming,
    ) -> BoxFuture<'static, Response<Body>> {
        Box::pin(async move {
            if request.method == Method::GET && link::WELL_KNOWN.contains(&&*request.path) {
                return match self.card(&gateway, &request).await {
                    Ok(card) => server::json(StatusCode::OK, &card),
                    Err(failed) => server::error(StatusCode::BAD_GATEWAY, &failed.why),
                };
            }
            let version = request.headers.get(VERSION).and_then(|it| it.to_str().ok());
            let voice = Voice::of(&request.path, version, &request.body);
            match self.link(&gateway).await {
                Ok(link) => Exchange::new(gateway, link, request, voice).serve().await,
                Err(failed) => Fault::unreachable(&failed).response(&voice),
            }
        })
    }

    fn step(&self, step: OwnCall) -> BoxFuture<'_, Result<Answered, Failed>> {
        Box::pin(link::converse(&self.upstream, step))
    }

    fn call_of(&self, request: &Json) -> Call {
        message::call_of(request.get("message").unwrap_or(request))
    }

    /// Open holds are polled and cancelled only once their endpoint is known to be this upstream's.
    fn start(self: Arc<Self>, gateway: Gateway) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let mut pause = Duration::from_millis(250);
            loop {
                pause = match self.connect(&gateway).await {
                    Ok(_) => REFRESH,
                    Err(failed) => {
                        let upstream = &self.upstream.name;
                        tracing::warn!(upstream, why = failed.why, "cannot read the agent's card");
                        REFRESH.min(pause * 2)
                    }
                };
                tokio::time::sleep(pause).await;
            }
        })
    }
}

impl A2a {
    async fn link(&self, gateway: &Gateway) -> Result<Arc<Link>, Failed> {
        let known = crate::lock(&self.link).clone();
        match known {
            Some(link) => Ok(link),
            None => self.connect(gateway).await,
        }
    }

    async fn connect(&self, gateway: &Gateway) -> Result<Arc<Link>, Failed> {
        let link = Arc::new(Link::make(gateway, &self.upstream).await?);
        *crate::lock(&self.link) = Some(Arc::clone(&link));
        Ok(link)
    }

    /// A server may have a card for each version, so it is asked in the agent's.
    async fn card(&self, gateway: &Gateway, request: &Incoming) -> Result<Json, Failed> {
        let offer = &self.link(gateway).await?.offer;
        let version = request.headers.get(VERSION);
        let card = link::fetch_card(&self.upstream, &offer.card_url, version).await?;
        Ok(offer.rewrite(&card, &Face::of(gateway, &self.upstream, request)))
    }
}
