//! One request to an HTTP API: judged, and then guarded, passed or refused.

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use holdback::engine::guard::{
    self, AGAIN, Command, Ending, Judged, Plane, Reason, Refusal, Reply, Undo,
};
use holdback::engine::{self, Cause};
use http::{HeaderMap, Method, Request, Response, StatusCode};

use super::read::{self, Arguments};
use super::{query_names, reply};
use crate::client::{self, Failed};
use crate::config::{Recipe, Uncollected};
use crate::front::Incoming;
use crate::gateway::Gateway;
use crate::guarded::{Asked, Turn};
use crate::json::Json;
use crate::judge::{Call, Verdict};
use crate::server;
use crate::upstream::Upstream;

/// How much of a passed answer is searched for the references of orders.
const SEARCHED: usize = 1 << 20;

struct Exchange<'a> {
    gateway: &'a Gateway,
    upstream: &'a Upstream,
    request: Incoming,
    /// The method and the path.
    name: String,
    /// Or why they cannot be read, which matters only if something has to judge them.
    arguments: Result<(Arguments, Json), String>,
}

pub async fn serve(gateway: &Gateway, upstream: &Upstream, request: Incoming) -> Response<Body> {
    let name = read::name_of(&request);
    let arguments = Arguments::read(&request, upstream.config.encoding).and_then(|it| {
        let args = it.to_json(&request.method, &query_names(upstream, &name))?;
        Ok((it, args))
    });
    let exchange = Exchange {
        gateway,
        upstream,
        request,
        name,
        arguments,
    };
    match upstream.config.observes() {
        true => exchange.observe().await,
        false => (exchange.enforce().await)
            .unwrap_or_else(|it| reply::refused(&gateway.refuse(&exchange.request.route, it))),
    }
}

impl<'a> Exchange<'a> {
    async fn enforce(&self) -> Result<Response<Body>, Refusal> {
        self.check_plain()?;
        if let Some(response) = self.agents_undo().await? {
            return Ok(response);
        }
        let Some(recipe) = self.judge()? else {
            return Ok(self.pass().await);
        };
        let (call, headers) = self.prepare(recipe).await?;
        let place = recipe.key.as_ref().map(|it| it.as_str());
        let (reply, fresh) = self.run(Command::Call(call), recipe, place, &headers).await;
        Ok(reply::to_response(reply, fresh))
    }

    /// The request is relayed as it came, whatever is made of it.
    async fn observe(&self) -> Response<Body> {
        let route = &self.request.route;
        let undos = self.upstream.undo_of(&self.call());
        let (tool, judged) = match self.check_plain().and_then(|()| self.judge()) {
            Ok(Some(recipe)) => (recipe.target().to_owned(), self.prepare(recipe).await),
            Err(refusal) if undos.is_empty() => (self.name_without_ids(), Err(refusal)),
            _ => return self.pass().await,
        };
        let judged = match judged {
            Ok((call, _)) => Judged::Guarded(call),
            Err(refusal) => Judged::Refused(route.clone(), refusal),
        };
        let outcome = self.relay().await;
        let ending = match &outcome {
            Ok(it) if it.status().is_client_error() || it.status().is_redirection() => {
                Ending::Failed
            }
            Ok(it) if it.status().is_success() && !self.request.gone.is_cancelled() => {
                Ending::Answered
            }
            Err(failed) if failed.cause == Cause::NotStarted => Ending::Failed,
            _ => Ending::Lost,
        };
        self.gateway.observe(tool, judged, ending).await;
        outcome.unwrap_or_else(|failed| unanswered(&failed))
    }

    fn check_plain(&self) -> Result<(), Refusal> {
        self.request.check_plain()?;
        match read::overrides_method(&self.request) {
            true => Err(invalid("its body overrides its method".to_owned())),
            false => Ok(()),
        }
    }

    fn call(&self) -> Call {
        let args = self.arguments.as_ref().map(|(_, args)| args.clone());
        Call {
            name: self.name.clone(),
            args: args.unwrap_or_default(),
        }
    }

    /// The recipe that guards it. With none, it passes.
    fn judge(&self) -> Result<Option<&'a Recipe>, Refusal> {
        if let (Err(why), true) = (&self.arguments, self.upstream.reads_arguments(&self.name)) {
            return Err(invalid(why.clone()));
        }
        let only_reads = [Method::GET, Method::HEAD, Method::OPTIONS]
            .contains(&self.request.method)
            && self.upstream.recipes_for(&self.name).next().is_none();
        match self.upstream.judge(&self.call()) {
            Verdict::Guard(recipe) => Ok(Some(recipe)),
            Verdict::Pass => Ok(None),
            Verdict::Refuse(it) if it.reason == Reason::NoRecipe && only_reads => Ok(None),
            Verdict::Refuse(refusal) => Err(refusal),
        }
    }

    /// The engine's call, and the headers that go on, less the agent's key and its token.
    async fn prepare(&self, recipe: &Recipe) -> Result<(Box<guard::Call>, HeaderMap), Refusal> {
        let mut call = self.call();
        if recipe.key.is_some() && !matches!(call.args, Json::Object(_)) {
            return Err(invalid("its body is not an object".to_owned()));
        }
        // In the body, the token would make this a different call, which would order again without
        // the token being checked.
        if call.args.get(AGAIN).is_some() {
            return Err(invalid(format!(
                "{AGAIN} goes in the header Holdback-Again"
            )));
        }
        let (mut headers, key) = self.headers_for(recipe).map_err(invalid)?;
        let asked = Asked {
            route: self.request.route.clone(),
            plane: plane(recipe),
            key: key.or(recipe.take_key(&mut call.args)),
            again: read::take_header(&mut headers, AGAIN).map_err(invalid)?,
            request: Json::object([
                ("name", call.name.as_str().into()),
                ("arguments", call.args.clone()),
            ])
            .to_string(),
            is_round: false,
            request_state: None,
        };
        Ok((self.gateway.prepare(recipe, &call, asked).await, headers))
    }

    fn headers_for(&self, recipe: &Recipe) -> Result<(HeaderMap, Option<String>), String> {
        let mut headers = self.request.headers.clone();
        read::check_headers(recipe, &headers)?;
        let key = match &recipe.key_header {
            Some(name) => read::take_header(&mut headers, name)?,
            None => None,
        };
        Ok((headers, key.filter(|it| !it.is_empty())))
    }

    /// The answer, if the request is the undo of an order that the engine knows.
    async fn agents_undo(&self) -> Result<Option<Response<Body>>, Refusal> {
        if self.arguments.is_err() {
            return Ok(None);
        }
        for undo in self.upstream.undo_of(&self.call()) {
            let (headers, _) = self.headers_for(undo.recipe).map_err(invalid)?;
            let command = Command::Undo(Box::new(Undo {
                route: self.request.route.clone(),
                plane: plane(undo.recipe),
                recipe: undo.recipe.name.to_string(),
                reference: undo.reference,
                step: undo.step,
            }));
            let key_place = undo.key_place.as_deref();
            match self.run(command, undo.recipe, key_place, &headers).await {
                (Reply::Unguarded {}, _) => {}
                (reply, fresh) => return Ok(Some(reply::to_response(reply, fresh))),
            }
        }
        Ok(None)
    }

    /// The command's reply, and what the upstream gave its last relay.
    async fn run(
        &self,
        command: Command,
        recipe: &Recipe,
        key_place: Option<&str>,
        headers: &HeaderMap,
    ) -> (Reply, Option<Response<Body>>) {
        let Incoming { route, gone, .. } = &self.request;
        let mut guarded = self.gateway.guard(route, command, gone);
        let mut fresh = None;
        loop {
            let relaying = match guarded.turn().await {
                Turn::Relay(relaying) => relaying,
                Turn::Reply(reply) => return (*reply, fresh),
                Turn::Gone => return (Reply::Allowed {}, None),
            };
            let request = self.keyed(recipe, key_place, &relaying.relay.key, headers.clone());
            let exchange = async {
                let (head, body) = self.upstream.send(request?).await?.into_parts();
                let body = client::read(body, holdback::limits::MESSAGE).await?;
                let told = engine::Response {
                    status: head.status.as_u16(),
                    headers: reply::kept_headers(&head.headers),
                    body: String::from_utf8_lossy(&body).into_owned(),
                    open: false,
                    truncated: false,
                };
                fresh = Some(Response::from_parts(head, body.into()));
                Ok(told)
            };
            relaying.send(exchange).await;
        }
    }

    fn keyed(
        &self,
        recipe: &Recipe,
        place: Option<&str>,
        key: &str,
        mut headers: HeaderMap,
    ) -> Result<Request<Bytes>, Failed> {
        let method = &self.request.method;
        let (mut arguments, _) = self.arguments.clone().map_err(Failed::not_started)?;
        if let Some(path) = place {
            arguments.put_key(path, key, method, self.upstream.config.encoding);
        }
        if recipe.key_lasts.is_some() {
            arguments.normalise();
        }
        if let Some(name) = &recipe.key_header {
            read::set_header(&mut headers, name, key)?;
        }
        arguments.into_request(method, self.url(), headers)
    }

    async fn pass(&self) -> Response<Body> {
        let Incoming { route, gone, .. } = &self.request;
        let response = match gone.run_until_cancelled(self.relay()).await {
            Some(Ok(response)) => response,
            Some(Err(failed)) => return unanswered(&failed),
            None => return Response::default(),
        };
        let config = &self.upstream.config;
        if client::media_type(response.headers()) == "text/event-stream" {
            let stopping = self.gateway.stopping.clone().cancelled_owned();
            return response
                .map(|it| Body::from_stream(it.into_data_stream().take_until(stopping)));
        }
        if config.observes() || config.recipes.is_empty() {
            return response;
        }
        let (head, body) = response.into_parts();
        let (answer, body) = peek(body).await;
        if head.status.is_success() && !gone.is_cancelled() {
            let collect = Command::Collect {
                route: route.clone(),
                answer,
            };
            // An order that the agent has seen must not be undone as one that it never did.
            if let Err(refusal) = self.gateway.ask(route, collect).await
                && (config.recipes.iter()).any(|it| it.uncollected == Uncollected::Undo)
            {
                return reply::refused(&refusal);
            }
        }
        Response::from_parts(head, body)
    }

    /// As it came, unless a `when` has judged its arguments: then as they were read.
    async fn relay(&self) -> Result<Response<Body>, Failed> {
        let Incoming { method, .. } = &self.request;
        let (url, headers) = (self.url(), self.request.headers.clone());
        let is_judged =
            !self.upstream.config.observes() && self.upstream.reads_arguments(&self.name);
        let request = match &self.arguments {
            Ok((it, _)) if is_judged => it.clone().into_request(method, url, headers),
            _ => {
                let (query, body) = (self.request.query.as_deref(), self.request.body.clone());
                read::request(method, url, query, headers, body)
            }
        };
        self.upstream.send(request?).await
    }

    fn url(&self) -> String {
        format!("{}{}", self.upstream.endpoint, self.request.path)
    }

    /// So that calls about different orders are counted together, and no argument is recorded.
    fn name_without_ids(&self) -> String {
        let is_word = |it: &str| {
            let is_version = it.len() <= 3 && it.starts_with('v');
            is_version || (it.chars()).all(|c| c.is_ascii_lowercase() || matches!(c, '_' | '-'))
        };
        let segments = self.request.path.split('/').take(12);
        let segments = segments.map(|it| {
            if it.len() <= 32 && is_word(it) {
                it
            } else {
                "{id}"
            }
        });
        format!(
            "{} {}",
            self.request.method,
            Vec::from_iter(segments).join("/")
        )
    }
}

/// The beginning of a body as text, and the whole body.
async fn peek(body: Body) -> (String, Body) {
    let mut rest = body.into_data_stream().fuse();
    let (mut seen, mut failure) = (Vec::new(), None);
    while seen.len() < SEARCHED && failure.is_none() {
        match rest.next().await {
            Some(Ok(chunk)) => seen.extend(chunk),
            Some(Err(error)) => failure = Some(Err(error)),
            None => return (String::from_utf8_lossy(&seen).into_owned(), seen.into()),
        }
    }
    let text = String::from_utf8_lossy(&seen).into_owned();
    let read = std::iter::once(Ok(Bytes::from(seen))).chain(failure);
    (text, Body::from_stream(stream::iter(read).chain(rest)))
}

fn plane(recipe: &Recipe) -> Plane {
    let refusals = recipe.refused_statuses.clone();
    Plane::Http { refusals }
}

fn invalid(why: String) -> Refusal {
    let what = format!("The gateway cannot judge the request: {why}.");
    Refusal::new(Reason::Invalid, what)
}

fn unanswered(failed: &Failed) -> Response<Body> {
    let message = format!("The upstream did not answer: {failed}.");
    server::error(StatusCode::BAD_GATEWAY, &message)
}
