//! The network, and the gatekeepers and proxies on it.

use std::sync::Arc;

use holdback::engine::{Answer, Cause, Http, buyer};

use crate::a2a::{Call, EXTENSION, Reply, Request, Status};
use crate::auditor::Sight;
use crate::clock::Limit;
use crate::fingerprint::hash_of;
use crate::host::Waiting;
use crate::setting::{Flaw, Time};
use crate::world::{Deal, World};

/// A request, on its way to the supplier or back.
#[derive(Clone)]
pub struct Exchange {
    pub request: Arc<Request>,
    pub leg: Leg,
    /// None once the buyer no longer waits for it.
    pub waiting: Option<Waiting>,
    pub limit: Limit,
}

#[derive(Clone, Debug, Hash)]
pub enum Leg {
    Out,
    Back(Reply),
    /// An open stream, whose last event showed this.
    Streaming(u8, Status),
}

pub fn failed(cause: Cause) -> Answer {
    let why = format!("{cause:?}");
    Answer::Failed { cause, why }
}

impl Deal {
    pub fn awaits(&self, call: Call) -> bool {
        (self.network.iter()).any(|it| it.request.call == call && it.is_awaited())
    }

    /// A send that the buyer still waits for, and whose time limit has not passed.
    pub fn has_send_in_flight(&self) -> bool {
        let is_send = |it: &&Exchange| it.request.call == Call::Send && it.is_awaited();
        (self.network.iter().filter(is_send)).any(|it| !it.limit.has_passed)
    }

    /// A stream has something to deliver only once its task has moved.
    pub fn can_deliver(&self, exchange: &Exchange) -> bool {
        match exchange.leg {
            Leg::Streaming(task, shown) => self.task(task).is_none_or(|it| it.status != shown),
            Leg::Out | Leg::Back(_) => true,
        }
    }

    /// Drops what can reach nobody, and orders the network, which has no order of its own.
    pub fn tidy_network(&mut self) {
        self.network.retain(|it| match it.leg {
            _ if it.waiting.is_some() || it.request.call == Call::Push => true,
            Leg::Out => !matches!(it.request.call, Call::Get | Call::List | Call::Card),
            Leg::Back(_) | Leg::Streaming(..) => false,
        });
        if self.network.len() > 1 {
            self.network
                .sort_by_cached_key(|it| (it.request.call, it.waiting.is_none(), hash_of(&it.leg)));
        }
    }
}

impl Exchange {
    /// Whether the buyer waits for its response.
    pub fn is_awaited(&self) -> bool {
        self.waiting.is_some() && !matches!(self.leg, Leg::Streaming(..))
    }

    fn unawaited(request: Arc<Request>, leg: Leg) -> Self {
        Self {
            request,
            leg,
            waiting: None,
            limit: Limit::new(0, 0),
        }
    }
}

impl World {
    pub(crate) fn send(&mut self, deal: usize, http: &Http, waiting: Waiting) -> Option<Answer> {
        let now = self.clock.read();
        let left = http.not_after.map(|at| at.saturating_sub(now));
        if left == Some(0) {
            return Some(failed(Cause::NotStarted));
        }
        let request = Request::read(http);
        self.log(format_args!("    the buyer starts {:?}", request.call));
        if request.call == Call::Send {
            self.show(deal, Sight::WorkSent);
            if waiting.origin.job.is_some() {
                self.reach("sent_again");
            }
        }
        if request.call == Call::Compensate && self.has(Flaw::NeverSendsCompensate) {
            return None;
        }
        self.deals[deal].network.push(Exchange {
            request: Arc::new(request),
            leg: Leg::Out,
            waiting: Some(waiting),
            limit: Limit::new(now, left.unwrap_or(u64::MAX).min(http.timeout)),
        });
        None
    }

    /// The command reads on in the stream that it has just been answered on.
    pub(crate) fn listen(&mut self, deal: usize, waiting: Waiting) {
        let is_left = |it: &&mut Exchange| it.waiting.is_none() && it.request.streams;
        let mut streams = self.deals[deal].network.iter_mut().rev().filter(is_left);
        if let Some(stream) = streams.find(|it| matches!(it.leg, Leg::Streaming(..))) {
            stream.waiting = Some(waiting);
        }
    }

    pub(crate) fn note_for_requests(&mut self, reading: u64) {
        if !self.has(Flaw::IgnoresTheSendLimit) {
            let exchanges = self.deals.iter_mut().flat_map(|deal| &mut deal.network);
            exchanges.for_each(|exchange| exchange.limit.note(reading));
        }
    }

    pub(crate) fn deliver(&mut self, deal: usize, index: usize, form: u16) {
        let mut exchange = self.deals[deal].network.remove(index);
        match exchange.leg.clone() {
            Leg::Out => {
                let reply = self.pass_gatekeeper(deal, &exchange.request, form);
                let call = exchange.request.call;
                self.log(format_args!("    the answer to {call:?} is: {reply}"));
                exchange.leg = Leg::Back(reply);
                self.deals[deal].network.push(exchange);
            }
            Leg::Back(reply) if exchange.request.call == Call::Push => self.take_push(deal, &reply),
            Leg::Back(_) if self.is_cut(&mut exchange) => {
                self.give_up_on(exchange, Cause::TimedOut)
            }
            Leg::Back(Reply::Nothing) => self.give_up_on(exchange, Cause::Other),
            Leg::Back(reply) => self.respond(deal, exchange, &reply),
            Leg::Streaming(task, _) => self.stream_on(deal, exchange, task),
        }
    }

    fn is_cut(&self, exchange: &mut Exchange) -> bool {
        exchange.limit.note(self.clock.read());
        let has_limits = matches!(self.setting.time, Time::Real { .. });
        has_limits && exchange.limit.has_passed && !self.has(Flaw::IgnoresTheSendLimit)
    }

    fn pass_gatekeeper(&mut self, deal: usize, request: &Request, patience: u16) -> Reply {
        match request.token {
            _ if request.call == Call::Card => {}
            Some(token) if token == self.tokens.live => {}
            _ => return Reply::Refusal(401),
        }
        self.serve(deal, request, patience)
    }

    fn respond(&mut self, deal: usize, exchange: Exchange, reply: &Reply) {
        let Exchange { request, .. } = exchange;
        let Some(waiting) = exchange.waiting else {
            return;
        };
        let call = request.call;
        let is_undo_as_work = call == Call::Compensate && matches!(reply, Reply::Task(_, _, None));
        match reply {
            Reply::Refusal(_) if call == Call::Send => self.show(deal, Sight::SendDidNotStart),
            Reply::Refusal(_) if call == Call::Subscribe => self.reach("later_request_refused"),
            Reply::Card(card) => {
                let has_extension = card.contains(EXTENSION);
                self.show(deal, Sight::ShownCard { has_extension });
            }
            _ if is_undo_as_work => {
                self.reach("undo_ran_as_work");
                let is_saved = !self.striking.may_disturb();
                self.show(deal, Sight::ToldUndoRanAsWork { is_saved });
            }
            _ => {}
        }
        if let Some((task, status)) = reply.streams(&request) {
            let stream = Exchange::unawaited(request.clone(), Leg::Streaming(task, status));
            self.deals[deal].network.push(stream);
        }
        let response = reply.to_response(&self.deals[deal].id, &request);
        let is_dropped = is_undo_as_work && self.has(Flaw::DropsAnswersWithoutTheExtension);
        self.tell_buyer(deal, call, reply, |world| {
            if !is_dropped {
                drop(world.resume(waiting, Answer::Response(response)));
            }
        });
    }

    fn stream_on(&mut self, deal: usize, exchange: Exchange, task: u8) {
        let reply = self.read_task(deal, task);
        let (Some(waiting), Ok(reply @ Reply::Task(..))) = (exchange.waiting.clone(), reply) else {
            return self.give_up_on(exchange, Cause::Other);
        };
        let goes_on = reply.streams(&exchange.request);
        let stream = goes_on.map(|(task, status)| Leg::Streaming(task, status));
        let stream = stream.map(|leg| Exchange::unawaited(exchange.request, leg));
        self.deals[deal].network.extend(stream);
        let events = Answer::Events {
            body: reply.to_event(&self.deals[deal].id),
            open: goes_on.is_some(),
        };
        self.reach("streamed");
        self.tell_buyer(deal, Call::Subscribe, &reply, |world| {
            drop(world.resume(waiting, events));
        });
    }

    fn take_push(&mut self, deal: usize, reply: &Reply) {
        let Deal { id, push_token, .. } = &self.deals[deal];
        let token = push_token.as_deref().unwrap_or_default();
        let push = buyer::Command::ReceivePush {
            headers: vec![("X-A2A-Notification-Token".to_owned(), token.to_owned())],
            body: reply.to_json(id, Call::Push),
        };
        self.tell_buyer(deal, Call::Push, reply, |world| {
            drop(world.ask_gate(deal, push));
        });
    }

    /// Shows the auditor what the buyer is about to be told by `tell`, and what comes of it.
    fn tell_buyer(&mut self, deal: usize, call: Call, reply: &Reply, tell: impl FnOnce(&mut Self)) {
        self.log(format_args!("    the buyer hears of {call:?}: {reply}"));
        let hold = self.deals[deal].hold();
        let is_about_the_work = call != Call::Compensate;
        let says_completed = is_about_the_work && reply.says(Status::Completed);
        let is_news_after_ruling = hold.reason.as_deref() == Some("ruled_undone")
            && !hold.task_is_final()
            && matches!((reply, &hold.task_id), (Reply::Task(task, ..), Some(known))
                if *task == crate::a2a::task_number(known));
        let is_dropped = !hold.is_open() && self.has(Flaw::DropsAnswersAfterTheClose);
        if says_completed {
            self.show(deal, Sight::ToldCompleted);
        }
        if let Some(receipt) = reply.receipt().filter(|it| it.says_undone()) {
            let (fee, honestly) = (receipt.fee, !receipt.is_lie);
            self.show(deal, Sight::ToldUndone { fee, honestly });
        }
        if !is_dropped {
            tell(self);
        }
        if says_completed && is_news_after_ruling && !self.striking.has_struck {
            let is_disputed = self.deals[deal].hold().disputed == 1;
            self.show(deal, Sight::CompletedAfterRuling { is_disputed });
        }
    }

    fn give_up_on(&mut self, exchange: Exchange, cause: Cause) {
        let cause = match self.has(Flaw::CallsSilenceNotStarted) {
            true => Cause::NotStarted,
            false => cause,
        };
        if let Some(waiting) = exchange.waiting {
            let call = exchange.request.call;
            self.log(format_args!("    the buyer has no answer to {call:?}"));
            drop(self.resume(waiting, failed(cause)));
        }
    }

    pub(crate) fn time_out(&mut self, deal: usize, index: usize) {
        let exchange = self.deals[deal].network[index].clone();
        self.deals[deal].network[index].waiting = None;
        match exchange.leg {
            Leg::Streaming(..) => self.give_up_on(exchange, Cause::Other),
            Leg::Out | Leg::Back(_) => self.give_up_on(exchange, Cause::TimedOut),
        }
    }

    pub(crate) fn repeat(&mut self, deal: usize, index: usize) {
        let request = self.deals[deal].network[index].request.clone();
        // A gatekeeper that refuses the request refuses its copy too.
        let is_let_through = request.token == Some(self.tokens.live);
        let copy = is_let_through.then(|| Exchange::unawaited(request, Leg::Out));
        self.deals[deal].network.extend(copy);
        self.deliver(deal, index, 0);
    }

    pub(crate) fn turn_away(&mut self, deal: usize, index: usize, form: u16) {
        let exchange = &mut self.deals[deal].network[index];
        exchange.leg = Leg::Back(Reply::Refusal([403, 404, 307][usize::from(form % 3)]));
        let request = exchange.request.clone();
        if self.has(Flaw::TurnsAwayAfterOrdering) {
            self.serve(deal, &request, 0);
        }
    }

    pub(crate) fn put_off(&mut self, deal: usize, index: usize, form: u16) {
        if form % 2 == 1 {
            self.deals[deal].network[index].leg = Leg::Back(Reply::Refusal(429));
            return;
        }
        let exchange = self.deals[deal].network.remove(index);
        if exchange.request.call == Call::Send {
            self.show(deal, Sight::SendDidNotStart);
        }
        self.give_up_on(exchange, Cause::NotStarted);
    }

    pub(crate) fn swap_answer(&mut self, deal: usize, index: usize, form: u16) {
        let page = Reply::Page([403, 502][usize::from(form % 2)]);
        self.deals[deal].network[index].leg = Leg::Back(page);
    }

    pub(crate) fn push(&mut self, deal: usize) {
        if let Ok(task) = self.read_task(deal, self.deals[deal].tasks[0].number) {
            self.send_unasked(deal, task);
        }
    }

    pub(crate) fn send_unasked(&mut self, deal: usize, reply: Reply) {
        let request = Arc::new(Request::bare(Call::Push));
        (self.deals[deal].network).push(Exchange::unawaited(request, Leg::Back(reply)));
    }
}
