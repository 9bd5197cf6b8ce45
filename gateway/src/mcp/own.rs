//! The gateway's own connection, which outlives any agent: for recipes' steps, and to list tools.

use std::time::Duration;

use bytes::Bytes;
use holdback::engine::Cause;
use holdback::engine::guard::mcp::content_of;
use http::Method;
use serde::Serialize;
use serde_json::json;
use tokio::sync::{Mutex, watch};

use super::headers::{self, SESSION, STATEFUL, STATELESS};
use super::link::{Link, Seat};
use super::message::{CALL, DISCOVER, INITIALIZE, INITIALIZED, LIST, Message, REVISION};
use super::object::{Object, Raw};
use super::reply::{Audience, Said};
use crate::client::{self, Failed};
use crate::json::Json;

/// How long a step waits for the agent's handshake, before it starts the server a second time.
const AGENTS_TURN: Duration = Duration::from_secs(10);
const LIST_WITHIN: Duration = Duration::from_secs(10);
const PAGES: usize = 1000;

pub const CAPABILITIES: &[&str] = &[
    "params",
    "_meta",
    "io.modelcontextprotocol/clientCapabilities",
];
const CLIENT: &[&str] = &["params", "_meta", "io.modelcontextprotocol/clientInfo"];

pub struct Connection {
    pub link: Link,
    seat: Mutex<Option<Seat>>,
    /// Under `stdio`, the agent's, once it has chosen a revision. Many servers cannot run twice.
    lent: watch::Sender<Option<Seat>>,
}

impl Connection {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            seat: Mutex::default(),
            lent: watch::Sender::default(),
        }
    }

    /// A tool's structured content, else its text as JSON, else the text.
    pub async fn call_tool(&self, name: &str, arguments: &Json) -> Result<Json, Failed> {
        self.know_schema(&self.seat().await?, name).await;
        let params = Object::default().with(&["name"], &name);
        let params = params.with(&["arguments"], &arguments_of(arguments));
        let result = self.request(CALL, &params).await?;
        let content = content_of(&result.to_string()).map_err(Failed::other)?;
        Ok(Json::or_text(&content))
    }

    pub async fn list_tools(&self) -> Result<Vec<Object>, Failed> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..PAGES {
            let page = self.request(LIST, &params).await?;
            let listed: Option<Vec<Object>> = page.read(&["tools"]);
            tools.extend(listed.ok_or_else(|| Failed::other("the answer lists no tools"))?);
            match page
                .read::<String>(&["nextCursor"])
                .filter(|it| !it.is_empty())
            {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => {
                    self.link.learn(&tools);
                    return Ok(tools);
                }
            }
        }
        Err(Failed::other(format!(
            "the tools fill more than {PAGES} pages"
        )))
    }

    /// If the tools cannot be listed, the call goes with the headers that it has.
    pub async fn know_schema(&self, seat: &Seat, tool: &str) {
        if self.link.lacks_schema(seat, tool) {
            drop(client::within(LIST_WITHIN, self.list_tools()).await);
        }
    }

    pub fn lend(&self, seat: &Seat) {
        if self.lent.borrow().is_none() {
            self.lent.send_replace(Some(seat.bare()));
        }
    }

    /// The agent's seat, as soon as it has one, if its process is the one to use.
    pub async fn agents_seat(&self) -> Option<Seat> {
        self.link.pool.as_ref().filter(|it| it.serves_an_agent())?;
        self.lent
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()?
            .clone()
    }

    pub async fn close(&self) {
        if let Some(pool) = &self.link.pool {
            return pool.stop().await;
        }
        let seat = self.seat.try_lock().ok().and_then(|mut it| it.take());
        if let Some(seat) = seat.filter(|it| it.session().is_some()) {
            let end = self.link.send(&seat, Method::DELETE, Bytes::new());
            drop(client::within(Duration::from_secs(1), end).await);
        }
    }

    async fn request(&self, method: &str, params: &impl Serialize) -> Result<Object, Failed> {
        let mut is_renewed = false;
        loop {
            let seat = self.seat().await?;
            let said = self.ask(&seat, Message::request(method, params)).await?;
            if !(seat.session().is_some() && said.rejects_session()) {
                // The server may have been replaced by one of the other revision.
                if said.status.is_client_error() && seat.session().is_none() {
                    self.forget(&seat).await;
                }
                return said.result();
            }
            // No handler ran, so even an undo can go again.
            self.forget(&seat).await;
            if std::mem::replace(&mut is_renewed, true) {
                return Err(Failed::not_started("the server rejects even a new session"));
            }
        }
    }

    /// One request of the gateway's own, in any seat.
    pub async fn ask(&self, seat: &Seat, mut request: Message) -> Result<Said, Failed> {
        if seat.is_stateless() {
            request = request
                .with(REVISION, &seat.revision())
                .with(CLIENT, &client_info());
            if request.get::<Raw>(CAPABILITIES).is_none() {
                request = request.with(CAPABILITIES, &json!({}));
            }
        }
        let seat = self.link.mirrored(seat, &request);
        self.link.call(&seat, &request, &Audience::nobody()).await
    }

    async fn forget(&self, stale: &Seat) {
        self.seat
            .lock()
            .await
            .take_if(|it| it.headers == stale.headers);
    }

    async fn seat(&self) -> Result<Seat, Failed> {
        let mut own = self.seat.lock().await;
        if let Some(seat) = &*own {
            return Ok(seat.clone());
        } else if let Ok(Some(seat)) = tokio::time::timeout(AGENTS_TURN, self.agents_seat()).await {
            return Ok(seat);
        }
        // Older servers on stdio exit at a method that they do not know.
        let seat = match self.link.pool {
            Some(_) => or_else(self.initialize().await, self.discover()).await,
            None => or_else(self.discover().await, self.initialize()).await,
        };
        let unsent = |failed| Failed::not_started(format!("the MCP handshake failed: {failed}"));
        Ok(own.insert(seat.map_err(unsent)?).clone())
    }

    async fn discover(&self) -> Result<Seat, Failed> {
        let seat = Seat::new(None, Some(STATELESS), None);
        let request = Message::request(DISCOVER, &json!({}));
        let result = self.ask(&seat, request).await?.result()?;
        let revisions: Vec<String> = result.read(&["supportedVersions"]).unwrap_or_default();
        match revisions.iter().any(|it| it == STATELESS) {
            true => Ok(seat),
            false => Err(Failed::other(format!("it does not speak {STATELESS}"))),
        }
    }

    async fn initialize(&self) -> Result<Seat, Failed> {
        let params = json!({
            "protocolVersion": STATEFUL,
            "capabilities": {},
            "clientInfo": client_info(),
        });
        let request = Message::request(INITIALIZE, &params);
        let said = self.ask(&Seat::new(None, None, None), request).await?;
        let revision: Option<String> = said.result()?.read(&["protocolVersion"]);
        let seat = Seat::new(
            None,
            revision.as_deref(),
            headers::get(&said.headers, SESSION),
        );
        self.link
            .post(&seat, &Message::notification(INITIALIZED))
            .await?;
        Ok(seat)
    }
}

/// Tries the other revision of a server that could be reached.
async fn or_else(
    first: Result<Seat, Failed>,
    second: impl Future<Output = Result<Seat, Failed>>,
) -> Result<Seat, Failed> {
    match first {
        Err(failed) if failed.cause != Cause::NotStarted => second.await.or(Err(failed)),
        first => first,
    }
}

/// Null stands for none.
pub fn arguments_of(arguments: &Json) -> Object {
    Object::parse(&arguments.to_string()).unwrap_or_default()
}

fn client_info() -> serde_json::Value {
    json!({ "name": "holdback-gateway", "version": env!("CARGO_PKG_VERSION") })
}
