//! Following a task's event stream. Polling goes on beside it, so a stream may be dropped at any time.

use serde::{Deserialize, Serialize};

use super::call::Errand;
use super::delegation::{self, Advancing, Loaded};
use super::exchange::Exchange;
use super::transport::a2a::Reply;
use super::transport::events_in;
use super::{Stage, Updates};
use crate::clock::{HOUR, Millis, SECOND};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::{Action, Answer, Cause};
use crate::gate::{Gate, Transition};
use crate::json::Json;
use crate::limits::MESSAGE;
use crate::protocol::a2a::{Assembly, Event};
use crate::protocol::{Binding, Status};
use crate::wit::gate::TaskState;

/// Each stream takes a file descriptor, of which a process commonly has 1,024.
const STREAMS: usize = 256;
const LONGEST: Millis = HOUR;
/// The least time between two subscriptions, for a server that ends each at once.
const RESUBSCRIBE_EVERY: Millis = 10 * SECOND;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Following {
    id: String,
    task: Assembly,
    /// Whether the latest status was one of progress, after which more progress is no news.
    is_working: bool,
    /// The task has stopped, and whoever answers it opens the next stream.
    has_stopped: bool,
    until: Millis,
    subscribe_from: Millis,
    /// The server does not take a POST for a subscription.
    pub(super) by_get: bool,
}

/// How news of new work should come, given the streams that are open already.
pub(super) fn within_cap(cx: &Context, updates: Updates) -> Updates {
    match updates {
        Updates::Stream if cx.host.streams >= STREAMS => Updates::Poll,
        _ => updates,
    }
}

/// What cannot be taken, such as an event about another task, is left out.
pub(crate) fn observe_all(transition: &mut Transition, news: &[String]) {
    for message in news {
        let mut tried = transition.clone();
        if tried.observe(message).is_ok() {
            *transition = tried;
        }
    }
}

impl Following {
    /// Present if `reply` is the first event of a task's stream.
    pub(super) fn after(
        cx: &mut Context,
        gate: &Gate,
        errand: &Errand,
        reply: &Reply,
    ) -> Flow<Option<Self>> {
        let is_streamed =
            errand.updates() == Some(Updates::Stream) || reply.is_open || !reply.events.is_empty();
        let first = (errand.carries_message() && is_streamed && reply.heard.is_success())
            .then(|| reply.heard.json());
        let Some(first) = first
            .flatten()
            .and_then(Event::of)
            .filter(|it| it.task_id().is_some())
        else {
            return Ok(None);
        };
        let mut task = Assembly::of_new_task();
        if let (Errand::Answer { .. }, false) = (errand, matches!(first, Event::Task(_))) {
            let stored = delegation::result(cx, &gate.terms.id)?;
            task = Assembly::default();
            if let Some(stored) = stored.as_deref().and_then(event_of) {
                task.add(stored);
            }
        }
        task.add(first);
        let status = first.status();
        Ok(Some(Self {
            id: gate.terms.id.clone(),
            task,
            is_working: matches!(first, Event::Task(_)) && status == Some(Status::Working),
            // For a while after an answer, a task may still show the question.
            has_stopped: matches!(errand, Errand::Send { .. })
                && status.is_some_and(|it| it != Status::Working),
            until: cx.now + LONGEST,
            subscribe_from: cx.now,
            by_get: false,
        }))
    }

    /// The messages that these events give the gate. Progress is not worth a commit.
    pub(super) fn take_in(&mut self, events: &[String]) -> Vec<String> {
        let mut news = Vec::new();
        for data in events {
            let Some(event) = event_of(data) else {
                // It may have been a part of the result.
                self.task = Assembly::default();
                continue;
            };
            self.task.add(event);
            let Some(status) = event.status() else {
                continue;
            };
            let was_working = std::mem::replace(&mut self.is_working, status == Status::Working);
            self.has_stopped = !self.is_working;
            if !(was_working && self.is_working) {
                news.push(self.task.whole().unwrap_or_else(|| data.clone()));
            }
        }
        news
    }

    /// Reads on if the stream is open, and subscribes again if it was cut, as proxies do.
    pub(super) fn go_on(mut self, cx: &mut Context, gate: &Gate, is_open: bool) -> Flow {
        let state = TaskState::from(gate.task.phase);
        let is_running = gate.task.phase.is_running() && gate.settlement.is_none();
        if self.has_stopped || !is_running {
            // The assembly was given up, so what is stored lacks what was paid for.
            if self.has_stopped && self.task.whole().is_none() && state == TaskState::Completed {
                return Exchange::new(gate, Errand::Fetch { for_caller: false })
                    .find_credentials(cx);
            }
            return Ok(Then::done());
        }
        cx.watch(delegation::ended_topic(&self.id));
        if is_open || state != TaskState::Working || cx.now >= self.until {
            return Ok(self.receive(cx, is_open));
        }
        if cx.now < self.subscribe_from {
            let (until, at_most) = (Some(self.subscribe_from), RESUBSCRIBE_EVERY);
            return Ok(Then::act(
                Action::Sleep { until, at_most },
                Stage::Stream(self),
            ));
        }
        if within_cap(cx, Updates::Stream) != Updates::Stream {
            return Ok(Then::done());
        }
        self.subscribe_from = cx.now + RESUBSCRIBE_EVERY;
        // Events were missed, until one brings the whole task.
        self.task = Assembly::default();
        Exchange::new(gate, Errand::Subscribe(self)).find_credentials(cx)
    }

    fn receive(self, cx: &Context, is_open: bool) -> Then {
        // Sends that began together may each have seen room for one more.
        match self.until.checked_sub(cx.now) {
            Some(timeout @ 1..) if is_open && cx.host.streams <= STREAMS => {
                Then::act(Action::Receive { timeout }, Stage::Stream(self))
            }
            _ => Then::done(),
        }
    }

    pub(super) fn resume(mut self, cx: &mut Context, answer: Answer) -> Flow {
        let (news, is_open) = match answer {
            Answer::Events { body, open } => (self.take_in(&events_in(body).data), open),
            Answer::Woke { .. }
            | Answer::Failed {
                cause: Cause::Other,
                ..
            } => (Vec::new(), false),
            _ => return Ok(Then::done()),
        };
        if news.is_empty() && is_open {
            return Ok(self.receive(cx, is_open));
        }
        let loaded = delegation::load(cx, &self.id)?;
        self.save(cx, &loaded, &news, is_open)
    }

    /// A subscription that is refused leaves the task to polling.
    pub(super) fn take_subscription(
        mut self,
        cx: &mut Context,
        loaded: &Loaded,
        mut reply: Reply,
    ) -> Flow {
        let is_rest = loaded.gate.peer.binding == Binding::Rest;
        if is_rest && !self.by_get && reply.heard.status() == Some(405) {
            (self.by_get, self.subscribe_from) = (true, cx.now);
            return self.go_on(cx, &loaded.gate, false);
        }
        let first = reply
            .heard
            .json()
            .filter(|it| reply.heard.is_success() && Event::of(*it).is_some());
        let Some(first) = first else {
            return Ok(Then::done());
        };
        reply.events.insert(0, first.text().to_owned());
        let news = self.take_in(&reply.events);
        self.save(cx, loaded, &news, reply.is_open)
    }

    fn save(self, cx: &mut Context, loaded: &Loaded, news: &[String], is_open: bool) -> Flow {
        if news.is_empty() {
            return self.go_on(cx, &loaded.gate, is_open);
        }
        let saved = delegation::apply_to(cx, loaded, Advancing::IfServed, &|transition| {
            observe_all(transition, news);
            Ok(())
        })?;
        self.go_on(cx, &saved.gate, is_open)
    }
}

fn event_of(data: &str) -> Option<Event<'_>> {
    Event::of(Json::parse("", data, MESSAGE).ok()?)
}
