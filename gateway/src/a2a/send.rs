//! A message: new work that a recipe guards, an answer to its question, or one that is passed.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use holdback::engine::guard::a2a::{KEY, Said};
use holdback::engine::guard::{self, Act, Command, Plane, Reason, Refusal, Reply, Stamp};
use holdback::engine::{self, CredentialSource};
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};

use super::exchange::{AGAIN, Exchange, Heard, Outcome, copy_extensions};
use super::fault::Fault;
use super::link::{self, VERSION};
use super::message::{self, Message};
use super::request::{Asked, Operation, is_version_of};
use super::stream;
use crate::client::{self, Failed};
use crate::config::Recipe;
use crate::guarded::{self, Turn};
use crate::json::Json;
use crate::judge::Verdict;
use crate::server;

impl Exchange {
    pub async fn send(self: &Arc<Self>, asked: &Asked, message: &Message) -> Outcome {
        self.check_names(message).await?;
        if let Some(task) = &message.task
            && self.act(task, Act::Read).await?.is_some()
        {
            return self.answer(asked, message, task).await;
        }
        let judged = match self.link.upstream.judge(&message.call()) {
            Verdict::Pass => {
                let heard = self.relay().await.map_err(|it| Fault::unreachable(&it))?;
                return self.hand_over(heard, false).await;
            }
            Verdict::Guard(recipe) => self.prepare(recipe, asked, message).await,
            Verdict::Refuse(refusal) => Err(refusal.into()),
        };
        match judged {
            _ if self.observes() => self.watch(judged).await,
            Ok(call) => self.order(call, asked, message).await,
            Err(fault) => Err(self.refuse(fault)),
        }
    }

    /// Whatever the upstream is sure to refuse is refused here: its error would owe an undo.
    async fn prepare(
        &self,
        recipe: &Recipe,
        asked: &Asked,
        message: &Message,
    ) -> Result<Box<guard::Call>, Fault> {
        let headers = &self.request.headers;
        let mut versions = headers.get_all(VERSION).iter();
        if versions.any(|it| {
            !it.to_str()
                .is_ok_and(|it| is_version_of(self.voice.form, it))
        }) {
            return Err(Fault::Version);
        }
        if message.task.is_some() {
            return Err(Fault::invalid(
                "it may spend money, and its task has no hold. Send it without a taskId",
            ));
        }
        if asked.operation == Operation::Stream && !self.link.offer.can_stream {
            return Err(Fault::no_streams());
        }
        if !client::media_type(headers).ends_with("json") {
            return Err(Fault::invalid("its Content-Type is not JSON"));
        }
        let credentials = self.link.upstream.credentials(CredentialSource::Given);
        let mut credentials = credentials.await.map_err(|it| Fault::unreachable(&it))?;
        credentials.headers = client::header_texts(headers);
        (credentials.headers).retain(|(name, _)| name.ends_with("a2a-extensions"));

        let (request, key) = message.without_key(recipe.key.as_ref().map_or(KEY, |it| it.as_str()));
        let again = headers.get(AGAIN).and_then(|it| it.to_str().ok());
        let of_agent = guarded::Asked {
            route: self.request.route.clone(),
            plane: Plane::A2a {
                connection: self.link.connection.clone(),
                credentials: Some(credentials),
                waits_for_task: message.blocks && asked.operation == Operation::Send,
            },
            request: request.to_string(),
            key,
            again: again.map(String::from),
            is_round: false,
            request_state: None,
        };
        let call = message::call_of(&request);
        Ok(self.gateway.prepare(recipe, &call, of_agent).await)
    }

    async fn order(
        self: &Arc<Self>,
        call: Box<guard::Call>,
        asked: &Asked,
        message: &Message,
    ) -> Outcome {
        let (route, gone) = (&self.request.route, &self.request.gone);
        let mut guarded = self.gateway.guard(route, Command::Call(call), gone);
        let mut own = None;
        let reply = loop {
            match guarded.turn().await {
                Turn::Relay(relaying) => {
                    let stamp = relaying.relay.stamp.clone();
                    own = None;
                    let exchange = async {
                        let stamp = stamp.ok_or_else(|| Failed::not_started("it has no stamp"))?;
                        let params = message.stamped(&stamp, true);
                        let heard = self.relay_stamped(asked, params, &stamp).await?;
                        let body = self.respell(&heard.text);
                        Ok(for_engine(own.insert(heard), body))
                    };
                    relaying.send(exchange).await;
                }
                Turn::Reply(reply) => break *reply,
                Turn::Gone => {
                    drop(own.map(|heard| self.pass_on(heard, true)));
                    return Ok(Response::default());
                }
            }
        };
        match (reply, own) {
            (Reply::Refused(refusal), _) => Err(refusal.into()),
            (
                Reply::Answer {
                    note: Some(note),
                    is_replay: false,
                    ..
                },
                Some(heard),
            ) => with_note(heard, note),
            (
                Reply::Answer {
                    note: Some(note), ..
                },
                _,
            ) => Err(note.into()),
            (
                Reply::Answer {
                    task,
                    is_replay: false,
                    ..
                },
                Some(heard),
            ) => {
                let said = heard.said();
                let is_running = !said.as_ref().is_some_and(Said::has_stopped);
                let waits = message.blocks && asked.operation == Operation::Send;
                match task.filter(|_| waits) {
                    Some(task) if is_running => {
                        let known = Some(&*heard.text);
                        let mut response = self.with_task(asked, message, &task, known).await?;
                        // The agent said which extensions it activated when it took the message.
                        copy_extensions(&heard.head.headers, response.headers_mut());
                        Ok(response)
                    }
                    Some(_) => self.hand_over(heard, true).await,
                    None => {
                        if let Some(said) = &said {
                            self.note_context(said).await;
                        }
                        Ok(self.pass_on(heard, true))
                    }
                }
            }
            (
                Reply::Answer {
                    task: Some(task),
                    response,
                    ..
                },
                _,
            ) => (self.with_task(asked, message, &task, Some(&response.body))).await,
            (Reply::Answer { response, .. }, _) => self.with_stored(asked, &response.body).await,
            (Reply::Task { task, .. }, _) => self.with_task(asked, message, &task, None).await,
            (Reply::Order { delegation, order }, _) => {
                let mut found = message::saying(Json::or_text(&order));
                found.set("messageId", delegation.into());
                found.set("role", "ROLE_AGENT".into());
                self.with_stored(asked, &found.to_string()).await
            }
            _ => Err(unreadable()),
        }
    }

    /// The engine lets an answer by only while the task asks, so it is first told how that stands.
    async fn answer(self: &Arc<Self>, asked: &Asked, message: &Message, task: &str) -> Outcome {
        if let Some((read, said)) = self.look(task).await {
            self.tell(&read.text, &said).await?;
        }
        let Some(Reply::Stamp(stamp)) = self.act(task, Act::Answer).await? else {
            return Err(Fault::no_task(task));
        };
        let params = message.stamped(&stamp, false);
        let heard = self
            .relay_stamped(asked, params, &stamp)
            .await
            .map_err(|failed| {
                let what =
                    format!("The answer may not have reached the task: {failed}. Read the task.");
                Fault::new(Reason::Unknown, what)
            })?;
        self.hand_over(heard, true).await
    }

    async fn relay_stamped(
        &self,
        asked: &Asked,
        params: Json,
        stamp: &Stamp,
    ) -> Result<Heard, Failed> {
        let mut headers = self.request.headers.clone();
        let name = match self.voice.form.is_legacy {
            true => "x-a2a-extensions",
            false => {
                (headers.entry(VERSION)).or_insert(HeaderValue::from_static("1.0"));
                "a2a-extensions"
            }
        };
        if let Some(uri) = &stamp.extension {
            let own = headers.get_all(name).iter().map(HeaderValue::as_bytes);
            let all = own
                .chain([uri.as_bytes()])
                .collect::<Vec<_>>()
                .join(&b", "[..]);
            headers.insert(name, HeaderValue::try_from(all).map_err(http::Error::from)?);
        }
        (self.relay_as(headers, asked.with_params(params).to_string().into())).await
    }

    /// Answers a send with its task: at once, or when the task has stopped, as the agent asked.
    /// `known` is an earlier response, for when the task can no longer be read.
    async fn with_task(
        self: &Arc<Self>,
        asked: &Asked,
        message: &Message,
        task: &str,
        known: Option<&str>,
    ) -> Outcome {
        let streams = asked.operation == Operation::Stream;
        let mut params = Json::object([("id", task.into())]);
        if streams
            && self
                .look(task)
                .await
                .is_some_and(|(_, it)| !it.has_stopped())
            && let Ok(heard) = self.about(Operation::Subscribe, params.clone()).await
            && heard.said().is_some()
            && heard.rest.is_some()
        {
            return self.hand_over(heard, false).await;
        }
        if let Some(length) = message.history_length() {
            params.set("historyLength", i64::from(length).into());
        }
        let (stopping, mut read_at) = (&self.gateway.stopping, Instant::now());
        for pause in link::pauses() {
            let heard = self.about(Operation::Get, params.clone()).await.ok();
            if self.request.gone.is_cancelled() {
                return Ok(Response::default());
            }
            let waits = (message.blocks || streams) && !stopping.is_cancelled();
            match heard.map(|it| (it.said(), it)) {
                Some((Some(said), heard)) if said.has_stopped() || !waits => {
                    self.tell(&heard.text, &said).await?;
                    let result = self.voice.form.as_sent(&heard.text);
                    return Ok(self.with_result(asked, &result.ok_or_else(unreadable)?));
                }
                Some((Some(_), _)) => read_at = Instant::now(),
                Some((None, heard)) if !is_passing(heard.head.status) => break,
                _ if !waits || read_at.elapsed() > link::READ_WITHIN => break,
                _ => {}
            }
            stopping
                .run_until_cancelled(tokio::time::sleep(pause))
                .await;
        }
        let response = self
            .with_stored(asked, known.ok_or_else(unreadable)?)
            .await?;
        self.act(task, Act::Read).await?;
        Ok(response)
    }

    /// The response may have come for a request in another form.
    async fn with_stored(&self, asked: &Asked, response: &str) -> Outcome {
        if let Some(said) = Said::read(response) {
            self.note_context(&said).await;
        }
        let result = self.voice.form.as_sent_again(response);
        Ok(self.with_result(asked, &result.ok_or_else(unreadable)?))
    }

    fn with_result(&self, asked: &Asked, result: &str) -> Response<Body> {
        let body = self.voice.result(result);
        match asked.operation {
            Operation::Stream => stream::of_one(&body),
            _ => server::json(StatusCode::OK, &Json::or_text(&body)),
        }
    }
}

fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
}

fn unreadable() -> Fault {
    let what = "The agent took the message, and what it made of it cannot be read now.";
    Fault::new(Reason::Unknown, what)
}

fn for_engine(heard: &Heard, body: String) -> engine::Response {
    let mut headers = client::header_texts(&heard.head.headers);
    let is_kept = |name: &str| {
        name == RETRY_AFTER
            || name == WWW_AUTHENTICATE
            || name == CONTENT_TYPE && heard.rest.is_none()
    };
    headers.retain(|(name, _)| is_kept(name));
    engine::Response {
        status: heard.head.status.as_u16(),
        headers,
        body,
        open: false,
        truncated: false,
    }
}

/// The upstream's own error, with what it means for the order after its words.
fn with_note(heard: Heard, note: Refusal) -> Outcome {
    if heard.said().is_some() {
        return Ok(heard.unchanged());
    }
    let mut body = Json::or_text(&heard.text);
    let found = ["error.message", "message"].into_iter().find_map(|path| {
        let words = body.at(path)?.as_str()?;
        Some((path, format!("{words} [{note}]")))
    });
    let Some((path, words)) = found else {
        return Err(note.into());
    };
    body.set_at(path, words.into());
    Ok(match heard.rest {
        Some(_) => stream::of_one(&body.to_string()),
        None => heard.with_body(body.to_string()),
    })
}
