//! A front's dealings with the engine: making a guarded call of an agent's, and running it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use holdback::engine::buyer::Terms;
use holdback::engine::guard::{self, Ending, Judged, Observed, Plane, Refusal, Reply, Route};
use holdback::engine::{self, Command};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::config::{Recipe, Uncollected};
use crate::gateway::Gateway;
use crate::host::{self, Given, Relaying};
use crate::judge::Call;
use crate::metrics;
use crate::steps::{Steps, texts};
use crate::{budgets, client};

/// What only a front can say of a call. The fields are those of [`guard::Call`].
pub struct Asked {
    pub route: Route,
    pub plane: Plane,
    pub request: String,
    pub key: Option<String>,
    pub again: Option<String>,
    pub is_round: bool,
    pub request_state: Option<String>,
}

/// A running command that may ask for relays. Take its turns until it has replied.
pub struct Guarded {
    route: Route,
    reply: BoxFuture<'static, Result<engine::Reply, host::Error>>,
    relays: mpsc::Receiver<Relaying>,
    gone: CancellationToken,
    was_relayed: bool,
}

pub enum Turn {
    /// Send the agent's request on, inside [`Relaying::send`].
    Relay(Relaying),
    /// The last turn. A failure of the engine or the store is a [`Reply::Refused`].
    Reply(Box<Reply>),
    /// The last turn: the client has left, and is to be told nothing.
    Gone,
}

impl Gateway {
    /// Evaluates the recipe's amounts, after its read if it has one. `call` is less the agent's key.
    pub async fn prepare(&self, recipe: &Recipe, call: &Call, asked: Asked) -> Box<guard::Call> {
        let mut terms = Terms {
            budgets: budgets::of_route(&self.config, &asked.route),
            skill: recipe.skill.clone(),
            any_skill: recipe.skill.is_none() && matches!(asked.plane, Plane::A2a { .. }),
            budget: recipe.budget.as_ref().map(|it| it.value.clone()),
            send_within: Some(recipe.timeout.millis),
            confirm_within: recipe.confirm_within.map(|it| it.millis),
            ..Terms::default()
        };
        let unreadable = self.read_amounts(recipe, call, &mut terms).await.err();
        Box::new(guard::Call {
            route: asked.route,
            plane: asked.plane,
            recipe: recipe.name.value.clone(),
            request: asked.request,
            key: asked.key,
            again: asked.again,
            is_round: asked.is_round,
            request_state: asked.request_state,
            terms,
            unreadable,
            repeat_within: recipe.repeat_within.millis,
            undo_uncollected: recipe.uncollected == Uncollected::Undo,
        })
    }

    async fn read_amounts(
        &self,
        it: &Recipe,
        call: &Call,
        terms: &mut Terms,
    ) -> Result<(), String> {
        let (front, _) = self.fronts.recipe(&it.name).ok_or("the recipe is gone")?;
        let steps = Steps::new(&self.fronts, front, it, call.clone(), "");
        let read = client::within(it.timeout.to_std(), steps.read()).await;
        let read = read.map_err(|failed| format!("the read before the call failed: {failed}"))?;
        let scope = steps.scope().with("read", &read);
        terms.hold = it.hold.amount(&scope)?;
        terms.fee_cap = it
            .fee_cap
            .as_ref()
            .map(|it| it.amount(&scope))
            .transpose()?;
        if let Some(labels) = &it.labels {
            let labels = texts(&labels.value(&scope)?).ok_or("`labels` is not a map of text")?;
            terms.labels.extend(labels);
        }
        Ok(())
    }

    /// Starts a [`guard::Command::Call`] or a [`guard::Command::Undo`]. Cancel `gone` when the client
    /// leaves, and take the turns in a task that this does not cut.
    pub fn guard(
        &self,
        route: &Route,
        command: guard::Command,
        gone: &CancellationToken,
    ) -> Guarded {
        let (sender, relays) = mpsc::channel(1);
        let given = Given {
            relays: Some(sender),
            gone: gone.clone(),
            ..self.given(&route.upstream)
        };
        Guarded {
            route: route.clone(),
            reply: Box::pin(self.host.run_with(Command::Guard(command), given)),
            relays,
            gone: gone.clone(),
            was_relayed: false,
        }
    }

    /// Runs a command that relays nothing. A refusal, or a failure of any kind, is the error.
    pub async fn ask(&self, route: &Route, command: guard::Command) -> Result<Reply, Refusal> {
        let refusal = match self.host.guard(command, self.given(&route.upstream)).await {
            Ok(Reply::Refused(refusal)) => refusal,
            Ok(reply) => return Ok(reply),
            Err(error) => refusal_for(&error, false),
        };
        Err(self.refuse(route, refusal))
    }

    /// Counts and logs a refusal that a front or the configuration has made, and gives it back.
    pub fn refuse(&self, route: &Route, refusal: Refusal) -> Refusal {
        metrics::get().refusal(route, &refusal);
        refusal
    }

    /// Records what would have been done with a call. A failure is logged, and changes nothing.
    pub async fn observe(&self, tool: String, judged: Judged, ending: Ending) {
        let observed = Observed {
            tool,
            judged,
            ending,
        };
        let command = guard::Command::Observe(Box::new(observed));
        if let Err(error) = self.host.guard(command, Given::default()).await {
            tracing::warn!(%error, "cannot record an observed call");
        }
    }

    /// For a command that uses an upstream's credentials.
    pub fn given(&self, upstream: &str) -> Given {
        Given {
            front: self.fronts.get(upstream).map(Arc::clone),
            ..Given::default()
        }
    }
}

impl Guarded {
    pub async fn turn(&mut self) -> Turn {
        let reply = tokio::select! {
            Some(relaying) = self.relays.recv() => {
                self.was_relayed = true;
                return Turn::Relay(relaying);
            }
            reply = &mut self.reply => reply,
        };
        let reply = match reply {
            Ok(engine::Reply::Guard(reply)) => reply,
            Ok(_) => return Turn::Gone,
            Err(host::Error::Dropped) if self.gone.is_cancelled() => return Turn::Gone,
            Err(error) => Box::new(Reply::Refused(refusal_for(&error, self.was_relayed))),
        };
        metrics::get().reply(&self.route, &reply);
        Turn::Reply(reply)
    }
}

fn refusal_for(error: &host::Error, was_relayed: bool) -> Refusal {
    match error {
        // It was waiting for an earlier call, or for a person, so an order may well exist.
        host::Error::Dropped => Refusal::new(
            guard::Reason::Unknown,
            "The gateway is stopping, and cannot wait for the outcome.",
        ),
        host::Error::Store(_) => {
            tracing::error!(%error, "the store failed");
            Refusal::failed(None, was_relayed)
        }
        host::Error::Refused(failure) => Refusal::failed(Some(failure), was_relayed),
    }
}
