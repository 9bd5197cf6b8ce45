//! A server's command, made to look like a Streamable HTTP endpoint.
//!
//! A process knows only one client. So each session has its own, and requests that need no session
//! share one for each caller. Under `stdio` there is one agent, and one process for all it sends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt};
use http::{Method, Response, StatusCode};
use tokio::process::Command;
use tokio_util::sync::DropGuard;

use super::headers::{self, SESSION};
use super::link::{MESSAGE, Seat};
use super::message::{
    DISCOVER, INITIALIZE, INVALID_REQUEST, METHOD_NOT_FOUND, MISSING_CAPABILITY, Message, REVISION,
    UNSUPPORTED_REVISION, new_id,
};
use super::process::{Process, Replies, Unsent};
use super::reply::{Said, allowing_only, empty, events};
use super::sse;
use crate::client::Failed;
use crate::lock;
use crate::upstream::Upstream;

const EXITED: &str = "the server has exited";
/// How many processes agents may have. The gateway's own are besides, so that no undo waits.
const PROCESSES: usize = 64;
/// Clients often leave without ending their session.
const IDLE: Duration = Duration::from_secs(30 * 60);

pub struct Pool {
    upstream: Arc<Upstream>,
    processes: Mutex<HashMap<Tenant, Arc<Process>>>,
    /// Under `stdio`, the session of the agent's process.
    agents: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Tenant {
    Session(String),
    /// As [`Seat::caller`].
    Caller(Option<String>),
}

impl Pool {
    pub fn new(upstream: Arc<Upstream>) -> Self {
        Self {
            agents: upstream.config.stdio.is_some().then(new_id),
            upstream,
            processes: Mutex::default(),
        }
    }

    pub async fn send(
        &self,
        seat: &Seat,
        method: Method,
        body: Bytes,
    ) -> Result<Response<Body>, Failed> {
        let text = String::from_utf8_lossy(&body);
        let message = Message::parse(&text);
        let opens = message.as_ref().is_some_and(|it| it.is(INITIALIZE));
        let refuse = |status, words| {
            let id = (message.as_ref().filter(|it| it.is_request())).and_then(Message::id);
            Ok(Said::with_status(status, &Message::error(id, INVALID_REQUEST, words)).into())
        };
        let (tenant, may_start) = match (&self.agents, seat.session()) {
            (Some(agents), _) if seat.caller.is_some() => (Tenant::Session(agents.clone()), true),
            (_, Some(session)) => (Tenant::Session(session.to_owned()), false),
            _ if method != Method::POST => return Ok(allowing_only("POST")),
            _ if opens => (Tenant::Session(new_id()), true),
            _ if seat.is_stateless() => (self.stateless_tenant(seat, message.as_ref()), true),
            _ => return refuse(StatusCode::BAD_REQUEST, "Missing session ID"),
        };
        let Some(process) = self.process(seat, &tenant, may_start)? else {
            return refuse(StatusCode::NOT_FOUND, "Session not found");
        };

        match (method, message.as_ref().filter(|it| it.is_request())) {
            (Method::DELETE, _) => {
                process.stop();
                Ok(empty(StatusCode::OK))
            }
            (Method::GET, _) => {
                let mut heard = process.listen();
                let heard = stream::poll_fn(move |cx| heard.poll_recv(cx));
                Ok(events(heard.map(|it| sse::write(&it, None))))
            }
            (_, None) => match process.tell(text.replace(['\r', '\n'], " ")).await {
                Ok(()) => Ok(empty(StatusCode::ACCEPTED)),
                Err(_) => Err(Failed::not_started(EXITED)),
            },
            (_, Some(request)) => match (process.request(request.clone()).await, tenant) {
                (Ok(replies), Tenant::Session(id)) if opens => {
                    // Nobody could ever name a new session whose handshake failed or was cut.
                    let trial = (may_start && !self.is_agents(&id)).then(|| process.on_trial());
                    let (mut response, has_failed) = answer(request, replies).await?;
                    if !has_failed {
                        headers::set(response.headers_mut(), SESSION, Some(&id));
                        trial.map(DropGuard::disarm);
                    }
                    Ok(response)
                }
                (Ok(replies), _) => match answer(request, replies).await {
                    // Older servers exit at a method that they do not know.
                    Err(_) if request.is(DISCOVER) => refuse(StatusCode::BAD_REQUEST, EXITED),
                    answered => Ok(answered?.0),
                },
                (Err(Unsent::IdInUse), _) => {
                    refuse(StatusCode::BAD_REQUEST, "another request has that id")
                }
                (Err(Unsent::Ended), _) => Err(Failed::not_started(EXITED)),
            },
        }
    }

    /// Whether the agent under `stdio` has a process, or is about to.
    pub fn serves_an_agent(&self) -> bool {
        self.agents.clone().is_some_and(|id| {
            let processes = lock(&self.processes);
            processes
                .get(&Tenant::Session(id))
                .is_none_or(|it| !it.is_over())
        })
    }

    /// Stops the processes that nobody has used for long, for as long as it is awaited.
    pub async fn sweep(&self) {
        loop {
            tokio::time::sleep(IDLE / 30).await;
            let processes = lock(&self.processes);
            (processes.values().filter(|it| it.idle() > IDLE)).for_each(|it| it.stop());
        }
    }

    pub async fn stop(&self) {
        let processes: Vec<_> = lock(&self.processes).values().cloned().collect();
        processes.iter().for_each(|it| it.stop());
        join_all(processes.iter().map(|it| it.ended())).await;
    }

    /// The engine asks about a task with no word of whose it is.
    fn stateless_tenant(&self, seat: &Seat, request: Option<&Message>) -> Tenant {
        let task = request.and_then(|it| it.get::<String>(&["params", "taskId"]));
        let maker = task.filter(|_| seat.caller.is_none()).and_then(|task| {
            let processes = lock(&self.processes);
            let mut living = processes.iter().filter(|(_, it)| !it.is_over());
            Some(living.find(|(_, it)| it.has_made(&task))?.0.clone())
        });
        maker.unwrap_or_else(|| Tenant::Caller(seat.caller.clone()))
    }

    fn is_agents(&self, session: &str) -> bool {
        self.agents.as_deref() == Some(session)
    }

    fn process(
        &self,
        seat: &Seat,
        tenant: &Tenant,
        may_start: bool,
    ) -> Result<Option<Arc<Process>>, Failed> {
        let mut processes = lock(&self.processes);
        // The agent's is never started again: the new one would have missed the handshake.
        processes.retain(|tenant, process| {
            !process.is_over() || matches!(tenant, Tenant::Session(id) if self.is_agents(id))
        });
        if let Some(process) = processes.get(tenant) {
            return Ok(Some(process.clone()).filter(|it| may_start || !it.is_over()));
        } else if !may_start {
            return Ok(None);
        }
        if seat.caller.is_some() && processes.len() >= PROCESSES {
            let words = format!("the server already runs {PROCESSES} times, which is the limit");
            return Err(Failed::not_started(words));
        }
        let is_shared = matches!(tenant, Tenant::Caller(_));
        let command = self.command()?;
        let program = command.as_std().get_program().display().to_string();
        let process = Process::spawn(command, is_shared, MESSAGE)
            .map_err(|error| Failed::not_started(format!("cannot start {program}: {error}")))?;
        processes.insert(tenant.clone(), process.clone());
        Ok(Some(process))
    }

    /// A command in the file starts in the file's directory, and one on the command line here.
    fn command(&self) -> Result<Command, Failed> {
        let config = &self.upstream.config;
        let given = config.stdio.as_deref().filter(|it| !it.is_empty());
        let words = given.or(config.command.as_deref()).unwrap_or_default();
        let Some((program, arguments)) = words.split_first() else {
            return Err(Failed::not_started(
                "this gateway was given no command for it",
            ));
        };
        let mut command = Command::new(program);
        command.args(arguments);
        for variable in &config.withheld {
            command.env_remove(variable);
        }
        command.envs(config.env.iter().map(|(name, it)| (name, it.expose())));
        if given.is_none() {
            command.current_dir(&self.upstream.directory);
        }
        Ok(command)
    }
}

/// Over HTTP, 2026-07-28 gives some errors a status of their own.
fn status_of(request: &Message, response: &Message) -> StatusCode {
    let is_stateless =
        || (request.get::<String>(REVISION)).is_some_and(|it| headers::is_stateless(&it));
    match response.error_code().filter(|_| is_stateless()) {
        Some(MISSING_CAPABILITY | UNSUPPORTED_REVISION) => StatusCode::BAD_REQUEST,
        // Only an older server lacks it, and a 400 is what makes a client try the handshake.
        Some(_) if request.is(DISCOVER) => StatusCode::BAD_REQUEST,
        Some(METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}

/// The response to a request, and whether it begins with an error.
async fn answer(request: &Message, mut replies: Replies) -> Result<(Response<Body>, bool), Failed> {
    let first = replies.next().await.ok_or_else(|| Failed::other(EXITED))?;
    if first.is_response() {
        let said = Said::with_status(status_of(request, &first), &first);
        return Ok((said.into(), first.has("error")));
    }
    let rest = stream::unfold(replies, |mut replies| async {
        Some((replies.next().await?, replies))
    });
    let all = stream::iter([first]).chain(rest);
    Ok((events(all.map(|it| sse::write(&it, None))), false))
}
