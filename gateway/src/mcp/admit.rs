//! Whether a request is what it seems and is its caller's to make, and where it goes next.

use axum::body::Body;
use bytes::Bytes;
use holdback::engine::guard::{Command, Reason, Refusal, Reply};
use http::{Method, Response, StatusCode};

use super::Visit;
use super::headers::{self, JSON, LAST_EVENT};
use super::message::{
    CALL, CANCELLED, DISCOVER, INITIALIZED, INTERNAL_ERROR, INVALID_REQUEST, Message, Rejection,
};
use super::reply::{Said, allowing_only, empty};
use crate::client;
use crate::front::Incoming;

impl Visit {
    pub(super) async fn serve(mut self, request: Incoming) -> Response<Body> {
        if !matches!(&*request.path, "" | "/") {
            let words = format!(
                "MCP is served at {}, with nothing after it.",
                request.base_url
            );
            return crate::server::error(StatusCode::NOT_FOUND, &words);
        } else if ![Method::POST, Method::GET, Method::DELETE].contains(&request.method) {
            return allowing_only("GET, POST, DELETE");
        }
        let message = (request.method == Method::POST).then(|| Message::read(&request.body));
        let checked = check(&request, message.as_ref(), self.is_on_stdio());
        let message = message.and_then(Result::ok);
        let error = |status, code, words: &str| {
            // A response's id is the server's, and the client may have a request with the same.
            let request = message.as_ref().filter(|it| !it.is_response());
            let error = Message::error(request.and_then(Message::id), code, words);
            Said::with_status(status, &error).into()
        };
        match checked {
            Ok(()) => {}
            // Observing refuses nothing, unless it might reach another caller's session or task.
            Err(_) if self.upstream().config.observes() && !self.has_rivals() => {
                return self.pipe(request.method, request.body, None).await;
            }
            Err(Rejection(code, words)) => {
                let what = format!("The gateway refused the message: {words}.");
                let refusal = self
                    .gateway
                    .refuse(&self.route, Refusal::new(Reason::Invalid, what));
                return error(StatusCode::BAD_REQUEST, code, &refusal.to_string());
            }
        }
        match self.owns_session().await {
            Ok(true) => {}
            Ok(false) => return error(StatusCode::NOT_FOUND, INVALID_REQUEST, "Session not found"),
            Err(refusal) => {
                return error(
                    StatusCode::SERVICE_UNAVAILABLE,
                    INTERNAL_ERROR,
                    &refusal.to_string(),
                );
            }
        }
        // An event's id is all that some servers ask for, to replay anyone's stream.
        if self.has_rivals() {
            self.seat.headers.remove(LAST_EVENT);
        }
        match message {
            Some(message) => self.post(message).await,
            None if request.method == Method::DELETE => self.end_session().await,
            None => self.pipe(Method::GET, Bytes::new(), None).await,
        }
    }

    async fn post(mut self, message: Message) -> Response<Body> {
        if self.is_on_stdio() {
            // A passed call needs its tool's headers too. A guarded one gets them when it is judged.
            if let Some(tool) = headers::name_of(&message).filter(|_| message.is(CALL))
                && self.upstream().recipes_for(&tool).next().is_none()
            {
                self.mcp.own.know_schema(&self.seat, &tool).await;
            }
            self.seat = self.link().mirrored(&self.seat, &message);
        }
        if message.is(CANCELLED)
            && let Some(id) = message.key_at(&["params", "requestId"])
        {
            self.mcp.sessions.cancel(&self.seat, id);
        }
        // A client may ask what a server speaks, and then choose the handshake after all.
        let has_chosen = self.seat.is_stateless() && !message.is(DISCOVER);
        if self.is_on_stdio() && has_chosen {
            self.mcp.own.lend(&self.seat);
        }
        match (message.method(), headers::name_of(&message)) {
            (Some(CALL), Some(tool)) => self.call(tool, message).await,
            (_, Some(task)) if message.is_request() => self.ask_of_task(task, message).await,
            (Some(INITIALIZED), _) if self.is_on_stdio() => {
                let response = self.clone().relay(message).await;
                self.mcp.own.lend(&self.seat);
                response
            }
            _ => self.relay(message).await,
        }
    }

    async fn owns_session(&self) -> Result<bool, Refusal> {
        match self.seat.session() {
            Some(session) if self.mcp.sessions.has_ended(session) => Ok(false),
            Some(session) => self.owns("session", session).await,
            None => Ok(true),
        }
    }

    /// Ending a session stops what runs in it, so the server is told only once that is over.
    async fn end_session(self) -> Response<Body> {
        let session = self.seat.session().map(String::from);
        let Some(session) = session.filter(|it| self.mcp.sessions.defer_end(it)) else {
            return self.pipe(Method::DELETE, Bytes::new(), None).await;
        };
        tokio::spawn(async move {
            self.mcp.sessions.released(&session).await;
            drop(
                self.link()
                    .send(&self.seat, Method::DELETE, Bytes::new())
                    .await,
            );
            self.mcp.sessions.forget(&session);
        });
        empty(StatusCode::OK)
    }

    pub(super) async fn owns(&self, kind: &str, id: &str) -> Result<bool, Refusal> {
        Ok(self.owned(kind, &[id]).await? == [true])
    }

    pub(super) async fn owned(&self, kind: &str, ids: &[&str]) -> Result<Vec<bool>, Refusal> {
        if !self.has_rivals() {
            return Ok(vec![true; ids.len()]);
        }
        let command = Command::Owns {
            route: self.route.clone(),
            names: ids.iter().map(|id| format!("{kind}:{id}")).collect(),
        };
        match self.gateway.ask(&self.route, command).await? {
            Reply::Owned { owned } => Ok(owned),
            _ => Ok(vec![false; ids.len()]),
        }
    }

    pub(super) async fn claim(&self, kind: &str, id: &str) -> Result<(), Refusal> {
        if self.has_rivals() {
            let (route, name) = (self.route.clone(), format!("{kind}:{id}"));
            self.gateway
                .ask(&self.route, Command::Claim { route, name })
                .await?;
        }
        Ok(())
    }
}

fn check(
    request: &Incoming,
    message: Option<&Result<Message, Rejection>>,
    is_on_stdio: bool,
) -> Result<(), Rejection> {
    let invalid = |words: &str| Rejection(INVALID_REQUEST, words.trim_end_matches('.').to_owned());
    request.check_plain().map_err(|it| invalid(&it.what))?;
    headers::check_single(&request.headers)?;
    let Some(message) = message else {
        return Ok(());
    };
    // A body can be both JSON and a form, with a different call in each.
    if client::media_type(&request.headers) != JSON {
        return Err(invalid("its Content-Type must be application/json"));
    }
    let message = message.as_ref().map_err(Rejection::clone)?;
    message.check()?;
    match is_on_stdio {
        true => Ok(()),
        false => headers::check_agreement(&request.headers, message),
    }
}
