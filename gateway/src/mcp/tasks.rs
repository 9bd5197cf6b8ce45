//! What an agent asks about a task, and the tasks that a shutdown would cut.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures_util::StreamExt;
use holdback::engine::guard::{Act, Command, Reason, Refusal, Reply, Route};
use http::Response;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::call::TASKS_EXTENSION;
use super::link::Seat;
use super::message::{Message, new_id};
use super::object::Raw;
use super::own::CAPABILITIES;
use super::relay::unreachable;
use super::reply::{Audience, Said};
use super::{Mcp, Visit, refusal};
use crate::client::Failed;
use crate::gateway::Gateway;

const POLL_AT_SHUTDOWN: Duration = Duration::from_millis(200);

impl Visit {
    pub(super) async fn ask_of_task(self, task: String, request: Message) -> Response<Body> {
        let act = match request.method() {
            Some("tasks/get" | "tasks/result") => Act::Read,
            Some("tasks/cancel") => Act::Cancel,
            _ => Act::Answer,
        };
        let is_own = match self.tell_engine(&task, act).await {
            Ok(Reply::Allowed {}) => {
                let work = |visit: Self, request, audience| async move {
                    visit.follow_guarded(&task, &request, &audience).await
                };
                return self.respond(request, work).await;
            }
            Ok(_) => self.owns("task", &task).await,
            Err(refusal) => Err(refusal),
        };
        let refusal = match is_own {
            Ok(true) => return self.relay(request).await,
            Ok(false) => self.gateway.refuse(&self.route, no_such_task()),
            Err(refusal) => refusal,
        };
        Said::of(&refusal::error(&request, &refusal)).into()
    }

    /// Replies [`Reply::Allowed`] if a guarded call made the task, and otherwise [`Reply::Unguarded`].
    pub(super) async fn tell_engine(&self, task: &str, act: Act) -> Result<Reply, Refusal> {
        if !self.guards() {
            return Ok(Reply::Unguarded {});
        }
        let (route, task) = (self.route.clone(), task.to_owned());
        self.gateway
            .ask(&self.route, Command::Task { route, task, act })
            .await
    }

    /// The engine hears the response before the agent does.
    async fn follow_guarded(
        &self,
        task: &str,
        request: &Message,
        audience: &Audience,
    ) -> Option<Said> {
        // A client that was given the task in a replay is in another session than its maker.
        let home = self.mcp.sessions.home_of(task, &self.seat);
        let home = home.filter(|it| it.session().is_some() && it.session() != self.seat.session());
        let asking = self.ask_in(home.as_ref().unwrap_or(&self.seat), request, audience);
        let mut said = match self.gone.run_until_cancelled(asking).await? {
            Ok(said) if home.is_some() && said.rejects_session() => {
                return Some(Said::of(&refusal::error(request, &no_such_task())));
            }
            Ok(said) => said.answering(request),
            Err(failed) => return Some(unreachable(Some(request), &failed)),
        };
        if home.is_some() {
            said.headers.remove(super::headers::SESSION);
        }
        if let Some(response) = said.message().filter(|it| it.has("result"))
            && let Err(refusal) = self.hear(task, request, response).await
        {
            return Some(Said::of(&refusal::error(request, &refusal)));
        }
        Some(said)
    }

    async fn ask_in(
        &self,
        seat: &Seat,
        request: &Message,
        audience: &Audience,
    ) -> Result<Said, Failed> {
        let own = |request: Message| request.with(&["id"], &new_id());
        let said = self
            .link()
            .call(seat, &own(request.clone()), audience)
            .await?;
        if !request.is("tasks/cancel") || seat.is_stateless() || said.result().is_ok() {
            return Ok(said);
        }
        // The engine's own cancel may have come first, and 2025-11-25 calls a second one an error.
        let read = own(request.clone().with(&["method"], &"tasks/get"));
        let read = self.link().call(&seat.bare(), &read, audience).await?;
        let status = read
            .result()
            .ok()
            .and_then(|it| it.read::<String>(&["status"]));
        Ok(if status.as_deref() == Some("cancelled") {
            read
        } else {
            said
        })
    }

    async fn hear(
        &self,
        task: &str,
        request: &Message,
        mut response: Message,
    ) -> Result<(), Refusal> {
        let is_result = request.is("tasks/result");
        if is_result {
            // Not every server says in a result whose it is.
            let related = [
                "result",
                "_meta",
                "io.modelcontextprotocol/related-task",
                "taskId",
            ];
            response = response.with(&related, &task);
        }
        self.tell_engine(task, Act::Heard(response.text().to_owned()))
            .await?;
        if is_result || response.get::<Raw>(&["result", "result"]).is_some() {
            self.mcp.sessions.note_result(task);
        }
        Ok(())
    }

    /// Waits until a task stops working, and tells the engine how it ended.
    async fn see_out(&self, task: &str) -> Option<()> {
        let ask = async |method| {
            let mut request = Message::request(method, &json!({ "taskId": task }));
            if self.seat.is_stateless() {
                request = request.with(
                    CAPABILITIES,
                    &json!({ "extensions": { TASKS_EXTENSION: {} } }),
                );
            }
            let said = self.mcp.own.ask(&self.seat, request.clone()).await.ok()?;
            let response = said.message().filter(|it| it.has("result"))?;
            self.hear(task, &request, response.clone()).await.ok()?;
            response.get::<String>(&["result", "status"])
        };
        loop {
            match ask("tasks/get").await?.as_str() {
                "working" => tokio::time::sleep(POLL_AT_SHUTDOWN).await,
                "completed" if !self.seat.is_stateless() => {
                    return ask("tasks/result").await.map(drop);
                }
                _ => return None,
            }
        }
    }
}

/// A task in a child process ends with it, so a shutdown waits for it as for a call in flight.
pub(super) async fn finish_at_shutdown(mcp: Arc<Mcp>, gateway: Gateway) {
    gateway.stopping.cancelled().await;
    let finish = |home: super::sessions::Home| {
        let visit = Visit {
            mcp: mcp.clone(),
            gateway: gateway.clone(),
            route: Route {
                caller: home.seat.caller.clone().unwrap_or_default(),
                upstream: mcp.own.link.upstream.name.clone(),
            },
            seat: home.seat,
            gone: CancellationToken::new(),
        };
        async move {
            visit.see_out(&home.task).await;
        }
    };
    let open = futures_util::stream::iter(mcp.sessions.open_tasks());
    open.for_each_concurrent(64, finish).await;
}

fn no_such_task() -> Refusal {
    Refusal::new(Reason::NotFound, "There is no such task.")
}
