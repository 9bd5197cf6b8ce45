//! The front for plain HTTP APIs.

use std::sync::Arc;

use axum::body::Body;
use futures_util::future::BoxFuture;
use http::{Response, StatusCode};

use crate::client::Failed;
use crate::front::{Answered, Front, Incoming, OwnCall};
use crate::gateway::Gateway;
use crate::upstream::Upstream;

struct Api(Arc<Upstream>);

pub fn front(upstream: Arc<Upstream>) -> Arc<dyn Front> {
    Arc::new(Api(upstream))
}

impl Front for Api {
    fn upstream(&self) -> &Arc<Upstream> {
        &self.0
    }

    fn serve(self: Arc<Self>, _: Gateway, _: Incoming) -> BoxFuture<'static, Response<Body>> {
        Box::pin(async { crate::server::error(StatusCode::NOT_IMPLEMENTED, "Not served yet.") })
    }

    fn step(&self, _: OwnCall) -> BoxFuture<'_, Result<Answered, Failed>> {
        Box::pin(async { Err(Failed::not_started("not served yet")) })
    }
}
