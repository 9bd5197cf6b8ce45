//! A tool call: judged, and then guarded, passed or refused.

use axum::body::Body;
use holdback::engine::guard::mcp::content_of;
use holdback::engine::guard::{
    self, AGAIN, Command, Ending, Judged, Plane, Reason, Refusal, Reply, Undo,
};
use http::Response;

use super::Visit;
use super::headers::STATEFUL;
use super::message::{Message, REVISION, new_id};
use super::object::{Object, Raw};
use super::own::{CAPABILITIES, arguments_of};
use super::refusal::{self, asks_for_task};
use super::reply::{Audience, Said};
use crate::config::Recipe;
use crate::guarded::{Asked, Turn};
use crate::json::Json;
use crate::judge::{Call, Verdict};

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
const ARGUMENTS: &[&str] = &["params", "arguments"];

/// How a command that may relay has ended.
enum Ended {
    Reply(Box<Reply>),
    /// The server does not know the agent's session, and said so in this way.
    NoSession(Said),
    Gone,
}

impl Visit {
    pub(super) async fn call(self, name: String, mut request: Message) -> Response<Body> {
        let written = request.get::<Raw>(ARGUMENTS);
        let args = Json::parse(written.as_ref().map_or("{}", |it| it.get()).as_bytes());
        let is_guardable = self.upstream().recipes_for(&name).next().is_some();
        let is_judged = self.upstream().reads_arguments(&name);
        let unreadable = args.as_ref().err().filter(|_| is_judged).map(|why| {
            Refusal::new(
                Reason::Invalid,
                format!("The gateway cannot judge the call: {why}."),
            )
        });
        let call = Call {
            name,
            args: args.unwrap_or_default(),
        };
        let observes = self.upstream().config.observes();
        let is_undo = !self.upstream().undo_of(&call).is_empty();
        let passes = unreadable.is_none() && matches!(self.upstream().judge(&call), Verdict::Pass);
        if (passes && !is_undo) || (observes && is_undo) {
            // The schema offers the argument for every call of the tool, guarded or not.
            if is_guardable && !observes && call.args.get(AGAIN).is_some() {
                let mut arguments: Object = request.get(ARGUMENTS).unwrap_or_default();
                arguments.remove(AGAIN);
                request = request.with(ARGUMENTS, &arguments);
            }
            return self.relay(request).await;
        }
        let work = move |visit: Self, request, audience| async move {
            let verdict = unreadable.map_or_else(|| visit.upstream().judge(&call), Verdict::Refuse);
            match observes {
                true => visit.observe(verdict, call, &request, &audience).await,
                false => visit.enforce(verdict, call, &request, &audience).await,
            }
        };
        self.respond(request, work).await
    }

    async fn enforce(
        &self,
        verdict: Verdict<'_>,
        mut call: Call,
        request: &Message,
        audience: &Audience,
    ) -> Option<Said> {
        let _session = self.mcp.sessions.keep(&self.seat);
        if !matches!(verdict, Verdict::Refuse(_)) {
            self.mcp.own.know_schema(&self.seat, &call.name).await;
        }
        for undo in self.upstream().undo_of(&call) {
            let command = Command::Undo(Box::new(Undo {
                route: self.route.clone(),
                plane: self.plane(request),
                recipe: undo.recipe.name.to_string(),
                reference: undo.reference,
                step: undo.step,
            }));
            let with_key = |key: &str| match &undo.key_place {
                Some(place) => {
                    let mut args = call.args.clone();
                    args.set_at(place, key.into());
                    request.clone().with(ARGUMENTS, &arguments_of(&args))
                }
                None => request.clone(),
            };
            match self.run(command, with_key, audience).await {
                Ended::Reply(reply) if matches!(*reply, Reply::Unguarded {}) => {}
                ended => return self.answer(request, ended),
            }
        }
        let recipe = match verdict {
            Verdict::Guard(recipe) => recipe,
            Verdict::Pass => return self.follow(request, audience).await,
            Verdict::Refuse(refusal) => {
                let refusal = self.gateway.refuse(&self.route, refusal);
                return Some(Said::of(&refusal::refuse(request, &refusal)));
            }
        };
        let command = Command::Call(self.prepare(recipe, &mut call, request).await);
        let with_key = |key: &str| {
            let mut args = call.args.clone();
            recipe.put_key(&mut args, key);
            request.clone().with(ARGUMENTS, &arguments_of(&args))
        };
        self.answer(request, self.run(command, with_key, audience).await)
    }

    /// Relays the call as it came, and records what would have been done.
    async fn observe(
        &self,
        verdict: Verdict<'_>,
        mut call: Call,
        request: &Message,
        audience: &Audience,
    ) -> Option<Said> {
        let tool = call.name.clone();
        let judging = async {
            match verdict {
                Verdict::Guard(it) => {
                    Some(Judged::Guarded(self.prepare(it, &mut call, request).await))
                }
                Verdict::Refuse(refusal) => Some(Judged::Refused(self.route.clone(), refusal)),
                Verdict::Pass => None,
            }
        };
        let (said, judged) = tokio::join!(biased; self.fetch(request, audience), judging);
        let result = said.as_ref().and_then(|it| it.as_ref().ok()?.result().ok());
        let ending = match (&said, &result) {
            (_, Some(result)) if result.read(&["isError"]) != Some(true) => Ending::Answered,
            (Some(Ok(_)), _) => Ending::Failed,
            (Some(Err(failed)), _) if failed.cause == holdback::engine::Cause::NotStarted => {
                Ending::Failed
            }
            _ => Ending::Lost,
        };
        // The rounds of a call are one call, which its last round ends.
        let kind = result.and_then(|it| it.read::<String>(&["resultType"]));
        if let Some(mut judged) = judged.filter(|_| kind.as_deref() != Some("input_required")) {
            if let Judged::Guarded(call) = &mut judged {
                call.is_round = false;
            }
            self.gateway.observe(tool, judged, ending).await;
        }
        Some(self.pass_back(request, said?).await)
    }

    /// Takes the agent's key and its `holdback_again` out of `call`, and says the rest to the engine.
    async fn prepare(
        &self,
        recipe: &Recipe,
        call: &mut Call,
        request: &Message,
    ) -> Box<guard::Call> {
        let again = call.args.remove(AGAIN);
        // A model that must give every argument gives null, or nothing between quotes.
        let again = again.as_ref().and_then(Json::as_text).map(str::trim);
        let has = |param| request.get::<Raw>(&["params", param]).is_some();
        let asked = Asked {
            route: self.route.clone(),
            plane: self.plane(request),
            key: recipe.take_key(&mut call.args),
            again: again.filter(|it| !it.is_empty()).map(String::from),
            is_round: has("requestState") || has("inputResponses"),
            request_state: request.get(&["params", "requestState"]),
            request: Json::object([
                ("name", call.name.as_str().into()),
                ("arguments", call.args.clone()),
            ])
            .to_string(),
        };
        self.gateway.prepare(recipe, call, asked).await
    }

    fn plane(&self, request: &Message) -> Plane {
        let revision = request.get::<String>(REVISION);
        let revision = revision.as_deref().or(self.seat.revision());
        Plane::Mcp {
            endpoint: self.upstream().endpoint.clone(),
            revision: revision.unwrap_or(STATEFUL).to_owned(),
            session: self.seat.session().map(String::from),
            may_make_task: asks_for_task(request) || offers_tasks(request),
        }
    }

    /// `request_for` gives the request to relay, with the gateway's key in it.
    async fn run(
        &self,
        command: Command,
        request_for: impl Fn(&str) -> Message,
        audience: &Audience,
    ) -> Ended {
        let mut guarded = self.gateway.guard(&self.route, command, &self.gone);
        let mut rejection = None;
        let ended = loop {
            let relaying = match guarded.turn().await {
                Turn::Relay(relaying) => relaying,
                Turn::Reply(reply) => break Ended::Reply(reply),
                Turn::Gone => break Ended::Gone,
            };
            // Under the agent's id, its cancel would cut the call, and the response to another of
            // its requests could be taken for this one's.
            let request = request_for(&relaying.relay.key).with(&["id"], &new_id());
            let seat = self.link().mirrored(&self.seat, &request);
            let exchange = async {
                let said = self.link().call(&seat, &request, audience).await?;
                if let Some(task) = said.message().and_then(|it| it.new_task()) {
                    self.mcp.sessions.note_task(task, &seat);
                }
                // Only the agent can begin another session, and it does so when it is told this.
                if seat.session().is_some() && said.rejects_session() {
                    rejection = Some(said.clone());
                }
                Ok(said.into())
            };
            relaying.send(exchange).await;
        };
        rejection.map_or(ended, Ended::NoSession)
    }

    fn answer(&self, request: &Message, ended: Ended) -> Option<Said> {
        let refuse = |it: &Refusal| Said::of(&refusal::refuse(request, it));
        let reply = match ended {
            Ended::Reply(reply) => *reply,
            Ended::NoSession(said) => return Some(said.answering(request)),
            Ended::Gone => return None,
        };
        Some(match reply {
            Reply::Answer {
                response,
                is_replay,
                task,
                note,
                ..
            } => {
                let said = Said::from(response).answering(request);
                match (said.message(), note, task) {
                    (Some(response), Some(note), _) => {
                        said.saying(&refusal::with_note(response, &note))
                    }
                    (None, Some(note), _) => refuse(&note),
                    (Some(response), _, Some(task))
                        if is_replay && !takes_task(request, &response) =>
                    {
                        refuse(&runs_as_task(&task))
                    }
                    // The first call may have been made in the other revision.
                    (Some(response), ..) if is_replay => {
                        match response.get::<Object>(&["result"]) {
                            Some(result)
                                if asks_for_task(request) && response.new_task().is_none() =>
                            {
                                let order = content_of(&result.to_string()).ok();
                                Said::of(&refusal::without_task(request, order))
                            }
                            Some(result) => said.saying(&refusal::complete(request, result)),
                            None => said,
                        }
                    }
                    _ => said,
                }
            }
            Reply::Order { order, .. } => Said::of(&refusal::found(request, &order)),
            Reply::Task { task, .. } => refuse(&runs_as_task(&task)),
            Reply::Refused(refusal) => refuse(&refusal),
            _ => refuse(&Refusal::failed(None, true)),
        })
    }
}

fn offers_tasks(request: &Message) -> bool {
    let path = [CAPABILITIES, &["extensions", TASKS_EXTENSION]].concat();
    request.get::<Raw>(&path).is_some()
}

/// Whether the request's client can read the task that a response has, if it has one.
fn takes_task(request: &Message, response: &Message) -> bool {
    match (
        response.new_task(),
        response.get::<Raw>(&["result", "task"]),
    ) {
        (None, _) => true,
        (_, Some(_)) => asks_for_task(request),
        (_, None) => offers_tasks(request),
    }
}

fn runs_as_task(task: &str) -> Refusal {
    let what = format!("The same call was made earlier, and became the task {task:?}.");
    Refusal::new(Reason::Unknown, what)
}
