//! Everything but a send, and whose task is whose.
//!
//! The upstream sees one client, the gateway, so it cannot keep callers apart. The engine knows who
//! made each guarded task, and the others are claimed for whoever is first told of them.

use std::sync::Arc;

use holdback::engine::guard::a2a::Said;
use holdback::engine::guard::{Act, Command, Reason, Reply};

use super::card::Face;
use super::exchange::{Exchange, Heard, Outcome};
use super::fault::Fault;
use super::message::Message;
use super::request::{Asked, Operation, set_member};
use crate::json::{Json, quote};

impl Exchange {
    pub async fn manage(self: &Arc<Self>, asked: &Asked) -> Outcome {
        let task = asked.task.as_deref();
        if let (Operation::Cancel, Some(task)) = (asked.operation, task) {
            return self.cancel(task).await;
        }
        if let Some(task) = task {
            self.act(task, Act::Read).await?;
        }
        let heard = self.relay_control().await?;
        match asked.operation {
            Operation::List => self.own_tasks_of(heard).await,
            Operation::ExtendedCard => {
                let face = Face::of(&self.gateway, &self.link.upstream, &self.request);
                let rewrite = async |card: &Json| Ok(self.link.offer.rewrite(card, &face));
                self.changed(heard, rewrite).await
            }
            Operation::Push => Ok(heard.unchanged()),
            _ => self.hand_over(heard, false).await,
        }
    }

    /// Gives the agent a response, once the engine has had its news.
    pub async fn hand_over(self: &Arc<Self>, heard: Heard, is_guarded_call: bool) -> Outcome {
        if let Some(said) = heard.said() {
            self.tell(&heard.text, &said).await?;
        }
        Ok(self.pass_on(heard, is_guarded_call))
    }

    /// What the agent is about to be told. That collects it, and it may be refused.
    pub async fn tell(&self, text: &str, said: &Said) -> Result<(), Fault> {
        let route = self.request.route.clone();
        let mut is_guarded = false;
        if let Some(task) = &said.task {
            // The order and its price are in the whole task, and not in the event that ends it.
            let whole = match said.has_stopped() && !said.is_task {
                true => self.look(task).await.filter(|(_, it)| it.has_stopped()),
                false => None,
            };
            let news = self.respell(whole.as_ref().map_or(text, |(heard, _)| &heard.text));
            is_guarded = self.ask_about(task, Act::Heard(news)).await?.is_some();
            if !is_guarded {
                self.claim("task", task).await?;
            }
        }
        let has_recipes = !self.link.upstream.config.recipes.is_empty();
        if !is_guarded && has_recipes && !self.observes() {
            let answer = text.to_owned();
            (self.gateway.ask(
                &route,
                Command::Collect {
                    route: route.clone(),
                    answer,
                },
            ))
            .await?;
        }
        self.note_context(said).await;
        Ok(())
    }

    /// An upstream that puts everyone in one context has not made this answer another caller's.
    pub async fn note_context(&self, said: &Said) {
        if let Some(context) = &said.context {
            drop(self.claim("context", context).await);
        }
    }

    /// Refuses a message that names another caller's context, or refers to another's task.
    pub async fn check_names(&self, message: &Message) -> Result<(), Fault> {
        let tasks: Vec<_> = message.refers_to.iter().map(String::as_str).collect();
        let owned = self.owns(&tasks).await?;
        if let Some((task, _)) = tasks.iter().zip(owned).find(|(_, is_own)| !is_own) {
            return Err(self.refuse(Fault::no_task(task)));
        }
        match &message.context {
            Some(context) => self.claim("context", context).await,
            None => Ok(()),
        }
    }

    /// Refuses a task that is not the caller's. The engine replies only of one that is guarded.
    pub async fn act(&self, task: &str, act: Act) -> Result<Option<Reply>, Fault> {
        let reply = self.ask_about(task, act).await?;
        if reply.is_none() && self.owns(&[task]).await? != [true] {
            return Err(self.refuse(Fault::no_task(task)));
        }
        Ok(reply)
    }

    async fn ask_about(&self, task: &str, act: Act) -> Result<Option<Reply>, Fault> {
        let command = Command::Task {
            route: self.request.route.clone(),
            task: task.to_owned(),
            act,
        };
        match self.gateway.ask(&self.request.route, command).await {
            Ok(Reply::Unguarded {}) => Ok(None),
            Ok(reply) => Ok(Some(reply)),
            Err(refusal) if refusal.reason == Reason::NotFound => Err(Fault::no_task(task)),
            Err(refusal) => Err(refusal.into()),
        }
    }

    async fn owns(&self, tasks: &[&str]) -> Result<Vec<bool>, Fault> {
        if !self.has_callers() || tasks.is_empty() {
            return Ok(vec![true; tasks.len()]);
        }
        let route = self.request.route.clone();
        let names = tasks.iter().map(|it| format!("task:{it}")).collect();
        let command = Command::Owns { route, names };
        match self.gateway.ask(&self.request.route, command).await? {
            Reply::Owned { owned } => Ok(owned),
            _ => Ok(vec![false; tasks.len()]),
        }
    }

    async fn claim(&self, kind: &str, id: &str) -> Result<(), Fault> {
        if !self.has_callers() {
            return Ok(());
        }
        let (route, name) = (self.request.route.clone(), format!("{kind}:{id}"));
        let command = Command::Claim { route, name };
        match self.gateway.ask(&self.request.route, command).await {
            Ok(_) => Ok(()),
            Err(refusal) if refusal.reason == Reason::NotFound => {
                let what = format!("You have no {kind} {}.", quote(id));
                Err(Fault::new(Reason::NotFound, what))
            }
            Err(refusal) => Err(refusal.into()),
        }
    }

    async fn cancel(self: &Arc<Self>, task: &str) -> Outcome {
        let is_guarded = self.act(task, Act::Cancel).await?.is_some();
        let heard = self.relay_control().await?;
        // The engine cancels too, and a server may refuse whichever cancel comes second.
        if is_guarded
            && heard.said().is_none()
            && let Some((read, said)) = self.look(task).await
        {
            self.tell(&read.text, &said).await?;
            if said.is_canceled {
                return Ok(read.unchanged());
            }
        }
        self.hand_over(heard, false).await
    }

    async fn own_tasks_of(&self, heard: Heard) -> Outcome {
        let filter = async |page: &Json| {
            let listed = page.get("tasks").unwrap_or(page).items();
            let mut shown = Vec::new();
            for task in listed {
                let id = task.get("id").and_then(Json::as_text).unwrap_or_default();
                let is_shown = match self.ask_about(id, Act::Read).await {
                    Ok(reply) => reply.is_some() || self.owns(&[id]).await? == [true],
                    Err(fault) if fault.refusal().reason == Reason::NotFound => false,
                    Err(fault) => return Err(fault),
                };
                shown.extend(is_shown.then(|| task.clone()));
            }
            let mut page = page.clone();
            match page {
                _ if !self.has_callers() => {}
                Json::Array(_) => page = Json::Array(shown),
                // The upstream's total counts everyone's.
                _ => {
                    set_member(
                        &mut page,
                        "totalSize",
                        Json::Number(shown.len().to_string()),
                    );
                    page.set("tasks", Json::Array(shown));
                }
            }
            Ok(page)
        };
        self.changed(heard, filter).await
    }

    /// A response with another result. An error goes as it is, and a success that cannot be read
    /// does not go at all.
    async fn changed(
        &self,
        heard: Heard,
        change: impl AsyncFnOnce(&Json) -> Result<Json, Fault>,
    ) -> Outcome {
        let mut body = Json::or_text(&heard.text);
        let is_error = body.get("error").is_some() && body.get("result").is_none();
        if !heard.head.status.is_success() || is_error {
            return Ok(heard.unchanged());
        }
        let result = match self.voice.form.is_rest {
            true => Some(&mut body),
            false => body.get_mut("result"),
        };
        let result = result.filter(|it| matches!(it, Json::Object(_) | Json::Array(_)));
        let unreadable = || Fault::new(Reason::Unavailable, "The agent's answer cannot be read.");
        let result = (result.filter(|_| heard.rest.is_none())).ok_or_else(unreadable)?;
        let new = change(result).await?;
        if new == *result {
            return Ok(heard.unchanged());
        }
        *result = new;
        Ok(heard.with_body(body.to_string()))
    }
}
