//! The way to an upstream agent, and the requests that the gateway makes of it by itself.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use holdback::engine::Cause;
use holdback::engine::buyer::{self, Address, Connect, Updates};
use holdback::engine::guard::a2a::{Interface, KEY, Said};
use holdback::limits;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response};

use super::card::Offer;
use super::request::Operation;
use crate::client::{self, Failed};
use crate::config::{Recipe, read_text};
use crate::front::{Answered, OwnCall};
use crate::gateway::Gateway;
use crate::json::Json;
use crate::judge::Call;
use crate::upstream::Upstream;
use crate::urls;

pub const VERSION: &str = "a2a-version";
pub const WELL_KNOWN: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
/// For a request that only reads.
pub const READ_WITHIN: Duration = Duration::from_secs(30);

/// The name of a step whose `args` are a message, and not only its text or data.
const WHOLE_MESSAGE: &str = "message";

pub struct Link {
    pub upstream: Arc<Upstream>,
    pub offer: Offer,
    /// The engine's own reading of the card, with what admission is to require.
    pub connection: String,
}

impl Link {
    pub async fn make(gateway: &Gateway, upstream: &Arc<Upstream>) -> Result<Self, Failed> {
        let (offer, _) = discover(upstream).await?;
        let config = &upstream.config;
        let keys = config.keys.as_ref().map(|path| read_text(path)).transpose();
        let connect = Connect {
            to: Address::A2a {
                url: offer.card_url.clone(),
                card: None,
                updates: Some(Updates::Poll),
            },
            keys: keys.map_err(Failed::not_started)?,
            admission: Some(serde_json::json!({ "require": config.require }).to_string()),
            recipe: None,
            moved_from: None,
        };
        let connect = buyer::Command::Connect(Box::new(connect));
        let given = gateway.given(&upstream.name);
        match gateway.host.buyer(connect, given).await {
            Ok(buyer::Reply::Connected { connection, .. }) => Ok(Self {
                upstream: Arc::clone(upstream),
                offer,
                connection,
            }),
            Ok(_) => Err(Failed::not_started("the engine did not connect")),
            Err(error) => Err(Failed::not_started(error.to_string())),
        }
    }
}

/// Finds the card: the upstream's URL is its own, or the agent's.
pub async fn discover(upstream: &Upstream) -> Result<(Offer, Json), Failed> {
    let url = &upstream.endpoint;
    let beneath = WELL_KNOWN.map(|path| join(url, path, None));
    let is_named = url
        .split('?')
        .next()
        .is_some_and(|it| it.ends_with(".json"));
    let mut first_failure = None;
    for place in beneath.iter().filter(|_| !is_named).chain([url]) {
        // Without the version, the official servers give the card as 0.3 would.
        let version = HeaderValue::from_static("1.0");
        let read = fetch_card(upstream, place, Some(&version)).await;
        let offer = |card| Ok((Offer::read(&card, place).map_err(Failed::other)?, card));
        match read.and_then(offer) {
            Ok(found) => return Ok(found),
            Err(failed) if failed.cause == Cause::Other => first_failure.get_or_insert(failed),
            Err(failed) => return Err(Failed::not_started(failed.why)),
        };
    }
    let why = first_failure.map(|it| it.why);
    Err(Failed::not_started(why.unwrap_or_default()))
}

pub async fn fetch_card(
    upstream: &Upstream,
    url: &str,
    version: Option<&HeaderValue>,
) -> Result<Json, Failed> {
    let mut request = Request::get(url).header(ACCEPT, "application/json");
    if let Some(version) = version {
        request = request.header(VERSION, version);
    }
    let (status, card) = read(upstream, request.body(Bytes::new())?, limits::CARD).await?;
    match Json::or_text(&card) {
        card @ Json::Object(_) if status == 200 => Ok(card),
        _ => Err(Failed::other(format!(
            "the agent's card cannot be read: HTTP {status}, and no card"
        ))),
    }
}

/// The status and the text of the answer to a request that only reads.
pub async fn read(
    upstream: &Upstream,
    request: Request<Bytes>,
    limit: usize,
) -> Result<(u16, String), Failed> {
    let exchange = async { whole(upstream.send(request).await?, limit).await };
    client::within(READ_WITHIN, exchange).await
}

async fn whole(response: Response<Body>, limit: usize) -> Result<(u16, String), Failed> {
    let status = response.status().as_u16();
    let body = client::read(response.into_body(), limit).await?;
    Ok((status, String::from_utf8_lossy(&body).into_owned()))
}

/// A URL with a path beneath its own, and with both queries.
pub fn join(url: &str, path: &str, query: Option<&str>) -> String {
    let (base, own) = url.split_once('?').unwrap_or((url, ""));
    let base = match path {
        "" => base,
        _ => base.trim_end_matches('/'),
    };
    let queries = [own, query.unwrap_or_default()];
    let queries: Vec<_> = queries.into_iter().filter(|it| !it.is_empty()).collect();
    let mark = if queries.is_empty() { "" } else { "?" };
    format!("{base}{path}{mark}{}", queries.join("&"))
}

/// A request of the gateway's own, with this JSON-RPC `id`. `params` are as JSON-RPC has them.
pub fn own_request(
    to: &Interface,
    operation: Operation,
    id: &Json,
    mut params: Json,
) -> Result<Request<Bytes>, Failed> {
    let (method, url, body) = if to.form.is_rest {
        let task = params.remove("id");
        let task = urls::segment(task.as_ref().and_then(Json::as_str).unwrap_or_default());
        let history = (params.get("historyLength")).map(|it| format!("historyLength={it}"));
        let (method, path) = match operation {
            Operation::Send => (Method::POST, "message:send".to_owned()),
            Operation::Subscribe => (Method::POST, format!("tasks/{task}:subscribe")),
            _ => (Method::GET, format!("tasks/{task}")),
        };
        let path = match (to.form.is_legacy, &to.tenant) {
            (true, _) => format!("/v1/{path}"),
            (_, Some(tenant)) => format!("/{}/{path}", urls::segment(tenant)),
            (_, None) => format!("/{path}"),
        };
        let body = (method == Method::POST).then_some(params);
        (method, join(&to.url, &path, history.as_deref()), body)
    } else {
        if let Some(tenant) = &to.tenant {
            params.set("tenant", tenant.as_str().into());
        }
        let call = [
            ("jsonrpc", "2.0".into()),
            ("id", id.clone()),
            ("method", operation.method(to.form).into()),
            ("params", params),
        ];
        (Method::POST, to.url.clone(), Some(Json::object(call)))
    };
    let mut request = Request::builder().method(method).uri(url);
    if !to.form.is_legacy {
        request = request.header(VERSION, "1.0");
    }
    if operation == Operation::Subscribe {
        request = request.header(ACCEPT, "text/event-stream");
    }
    if body.is_some() {
        request = request.header(CONTENT_TYPE, "application/json");
    }
    Ok(request.body(body.map(|it| it.to_string()).unwrap_or_default().into())?)
}

/// The pauses between looks at a task that someone waits for.
pub fn pauses() -> impl Iterator<Item = Duration> {
    let longer = |it: &Duration| Some(it.mul_f32(1.5).min(Duration::from_secs(1)));
    std::iter::successors(Some(Duration::from_millis(10)), longer)
}

/// Sends a message of the gateway's own, and gives what the agent answers, or what its task came to.
pub async fn converse(upstream: &Upstream, step: OwnCall) -> Result<Answered, Failed> {
    let (Offer { best, .. }, _) = discover(upstream).await?;
    let request = |operation, params| own_request(&best, operation, &1.into(), params);
    let message = best.form.write_message(&own_message(step)?.to_string());
    let message = message.map_err(|error| Failed::not_started(error.to_string()))?;
    let params = Json::object([("message", Json::or_text(&message))]);
    let response = upstream.send(request(Operation::Send, params)?).await?;
    let mut answer = whole(response, limits::MESSAGE).await?;
    let mut pauses = pauses();
    loop {
        let (status, body) = &answer;
        let said = Said::read(body).filter(|_| (200..300).contains(status));
        let failed = |how: &str| Failed::other(format!("the agent {how}"));
        let said = said.ok_or_else(|| failed(&format!("gave an error (HTTP {status})")))?;
        if said.is_message || said.has_completed {
            let content = best.form.content_of(body);
            let result = content.map_or(Json::Null, |it| Json::or_text(&it));
            return Ok(Answered {
                result,
                status: 200,
            });
        }
        let task = said.task.clone().filter(|_| !said.has_stopped());
        let task = task.ok_or_else(|| failed("did not complete its task"))?;
        tokio::time::sleep(pauses.next().unwrap_or_default()).await;
        // The message has left, so a look that cannot leave is no send that did not start.
        let look = async {
            let get = request(Operation::Get, Json::object([("id", task.into())]))?;
            read(upstream, get, limits::MESSAGE).await
        };
        answer = look.await.map_err(|it| Failed::other(it.why))?;
    }
}

/// A guarded message as a step of the gateway's own, with a key in the recipe's place for one.
pub fn with_key(call: &Call, recipe: &Recipe, key: &str) -> OwnCall {
    let place = recipe.key.as_ref().map_or(KEY, |it| it.as_str());
    let mut message = call.args.clone();
    message.set("metadata", Json::object([(place, key.into())]));
    OwnCall {
        name: WHOLE_MESSAGE.to_owned(),
        args: message,
        headers: Vec::new(),
        accept: Vec::new(),
        key: key.to_owned(),
    }
}

/// Each try has an id of its own, or a server that remembers ids would repeat its first answer.
fn own_message(step: OwnCall) -> Result<Json, Failed> {
    let mut id = [0; 16];
    getrandom::fill(&mut id).map_err(|error| Failed::not_started(error.to_string()))?;
    let mut message = match step.name == WHOLE_MESSAGE {
        true => step.args,
        false => super::message::saying(step.args),
    };
    message.set("messageId", hex::encode(id).into());
    Ok(message)
}
