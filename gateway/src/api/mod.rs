//! The front for plain HTTP APIs, JSON or form-encoded, for a client whose base URL points here.

mod form;
mod read;
mod reply;
mod serve;

use std::sync::Arc;

use axum::body::Body;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Method, Response};

use crate::client::{self, Failed};
use crate::front::{Answered, Front, Incoming, OwnCall};
use crate::gateway::Gateway;
use crate::json::Json;
use crate::upstream::Upstream;

struct Api(Arc<Upstream>);

pub fn front(upstream: Arc<Upstream>) -> Arc<dyn Front> {
    Arc::new(Api(upstream))
}

impl Front for Api {
    fn upstream(&self) -> &Arc<Upstream> {
        &self.0
    }

    fn serve(
        self: Arc<Self>,
        gateway: Gateway,
        request: Incoming,
    ) -> BoxFuture<'static, Response<Body>> {
        Box::pin(async move { serve::serve(&gateway, &self.0, request).await })
    }

    fn step(&self, call: OwnCall) -> BoxFuture<'_, Result<Answered, Failed>> {
        Box::pin(own_call(&self.0, call))
    }
}

async fn own_call(upstream: &Upstream, call: OwnCall) -> Result<Answered, Failed> {
    let target = call.name.split_once(' ');
    let (method, path) = target
        .and_then(|(method, path)| Some((method.parse::<Method>().ok()?, path)))
        .ok_or_else(|| Failed::not_started("the call has no method and path"))?;
    let mut headers = HeaderMap::new();
    read::set_header(&mut headers, "accept", read::JSON)?;
    read::set_header(&mut headers, "user-agent", "holdback-gateway")?;
    for (name, value) in &call.headers {
        read::set_header(&mut headers, name, value)?;
    }
    let in_query = query_names(upstream, &call.name);
    let mut arguments =
        read::Arguments::of(&method, call.args, upstream.config.encoding, &in_query);
    arguments.normalise();
    let url = format!("{}{path}", upstream.endpoint);
    let response = (upstream.send(arguments.into_request(&method, url, headers)?)).await?;
    let status = response.status();
    if !status.is_success() && !call.accept.contains(&status.as_u16()) {
        return Err(Failed::other(format!("the upstream answered {status}")));
    }
    let body = client::read(response.into_body(), holdback::limits::MESSAGE).await?;
    Ok(Answered {
        result: Json::or_text(&String::from_utf8_lossy(&body)),
        status: status.as_u16(),
    })
}

/// What a guarded write of this name may have in its query.
fn query_names<'a>(upstream: &'a Upstream, name: &'a str) -> Vec<&'a String> {
    (upstream.recipes_for(name).flat_map(|it| &it.allowed_query)).collect()
}
