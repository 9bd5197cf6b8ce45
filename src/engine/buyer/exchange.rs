//! One errand to a delegation's supplier: find the credential, make the call, save what was heard.
//!
//! Each step loads the gate afresh, so a request is built from the facts as they then stand.

use serde::{Deserialize, Serialize};

use super::access::Access;
use super::call::{self, Errand, InFlight};
use super::connection::Connection;
use super::credentials::{Found, Need, Search};
use super::delegation::{self, Advancing, Loaded, Saved};
use super::stream::{self, Following};
use super::transport::a2a::Reply;
use super::transport::{Heard, Progress};
use super::{Updates, due, moved, push, result};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::{Action, Answer, CredentialSource, worker};
use crate::gate::{Gate, Ticket, Transition};
use crate::protocol::Call;
use crate::protocol::mcp::Tool;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stage {
    exchange: Box<Exchange>,
    waiting: Waiting,
}

#[derive(Clone, Serialize, Deserialize)]
enum Waiting {
    /// For the job's turn.
    Turn,
    Credentials,
    PushToken,
    Call(Box<InFlight>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Exchange {
    id: String,
    errand: Errand,
    /// Absent for the first send, which goes with the credentials that were admitted, or not at all.
    search: Option<Search>,
    access: Access,
    /// The 401 that stands, unless another source's token is let in.
    refusal: Option<Heard>,
    /// The group in which it has a turn, if it is a job.
    group: Option<String>,
}

/// What a send or an answer needs to know of its connection.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sending {
    pub updates: Updates,
    pub tool: Option<Tool>,
}

/// The job that carries out a ticket.
pub(super) fn job(gate: &Gate, ticket: Ticket) -> super::Stage {
    let exchange = Exchange {
        group: Some(due::group(&gate.terms.supplier, gate.is_urgent())),
        ..Exchange::new(gate, Errand::Ticket(ticket))
    };
    exchange.waiting(Waiting::Turn)
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: Answer) -> Flow {
    let Stage {
        mut exchange,
        waiting,
    } = stage;
    if exchange.errand.carries_message() {
        // Only this command knows what came of it.
        cx.outlast_store_failure();
    }
    if let (Waiting::Turn, false) = (&waiting, exchange.errand.is_resend()) {
        return exchange.find_credentials(cx);
    }
    let connection = exchange.recall_connection(cx);
    let loaded = delegation::load(cx, &exchange.id)?;
    let connection = connection?;
    match waiting {
        Waiting::Turn => exchange.resend(cx, &loaded),
        Waiting::Credentials => {
            let search = exchange
                .search
                .as_mut()
                .ok_or_else(|| answer.unexpected())?;
            let found = search
                .take(cx, answer)
                .unwrap_or_else(|error| Found::Nothing(error.to_string()));
            exchange.take_credentials(cx, &loaded, connection.as_ref(), found)
        }
        Waiting::PushToken => {
            let token = push::token_from(&exchange.id, &answer);
            exchange.call(cx, &loaded, token)
        }
        Waiting::Call(mut call) => {
            match call.resume(cx, &loaded.gate, &exchange.errand, &exchange.access, answer)? {
                Progress::Pending(action) => {
                    Ok(Then::act(action, exchange.waiting(Waiting::Call(call))))
                }
                Progress::Ready(reply) => exchange.take_reply(cx, &loaded, reply),
            }
        }
    }
}

impl Exchange {
    pub(super) fn new(gate: &Gate, errand: Errand) -> Self {
        let mut search = Search::about(gate, errand.need(gate));
        // Once a delegation has finished, only a handle still has the credentials that sent it.
        if matches!(errand, Errand::Fetch { .. } | Errand::Answer { .. }) {
            search = search.or_else(CredentialSource::Given);
        }
        Self {
            id: gate.terms.id.clone(),
            errand,
            search: Some(search),
            access: Access::default(),
            refusal: None,
            group: None,
        }
    }

    /// Sends the work of a delegation that this step opens.
    pub(super) fn first_send(
        cx: &mut Context,
        gate: &Gate,
        ticket: Ticket,
        request: &str,
        sending: Sending,
        access: Access,
    ) -> Flow {
        let exchange = Self {
            id: gate.terms.id.clone(),
            errand: Errand::Send {
                ticket,
                sending: Some(sending),
            },
            search: None,
            access,
            refusal: None,
            group: None,
        };
        if exchange.errand.wants_push() {
            return Ok(exchange.ask_for_push_token());
        }
        let (call, action) = call::begin(
            cx,
            gate,
            &exchange.errand,
            Some(request),
            None,
            &exchange.access,
        )??;
        Ok(exchange.perform(cx, gate, call, action))
    }

    pub(super) fn find_credentials(mut self, cx: &mut Context) -> Flow {
        match self.search.as_mut().map(|search| search.ask(cx)) {
            Some(Found::Ask(action)) => Ok(Then::act(action, self.waiting(Waiting::Credentials))),
            _ => {
                let loaded = delegation::load(cx, &self.id)?;
                self.give_up(cx, &loaded, String::new())
            }
        }
    }

    fn waiting(self, waiting: Waiting) -> super::Stage {
        let exchange = Box::new(self);
        super::Stage::Exchange(Stage { exchange, waiting })
    }

    fn recall_connection(&self, cx: &mut Context) -> Flow<Option<Connection>> {
        match self.search.as_ref().and_then(|it| it.peer.as_ref()) {
            Some(peer) => Connection::of(cx, &peer.supplier, &peer.endpoint),
            None => Ok(None),
        }
    }

    /// If a reply or a revocation has come meanwhile, there is nothing to send again.
    fn resend(self, cx: &mut Context, loaded: &Loaded) -> Flow {
        let saved = attempt(delegation::apply_to(
            cx,
            loaded,
            Advancing::IfServed,
            &|it| it.submit(),
        ))?;
        let Ok(Saved {
            gate,
            own: Some(ticket),
            ..
        }) = saved
        else {
            self.end_turn(cx);
            return Ok(Then::done());
        };
        let exchange = Self {
            group: self.group,
            ..Self::new(
                &gate,
                Errand::Send {
                    ticket,
                    sending: None,
                },
            )
        };
        exchange.find_credentials(cx)
    }

    fn take_credentials(
        mut self,
        cx: &mut Context,
        loaded: &Loaded,
        connection: Option<&Connection>,
        found: Found,
    ) -> Flow {
        let gate = &loaded.gate;
        let credentials = match found {
            Found::Ask(action) => return Ok(Then::act(action, self.waiting(Waiting::Credentials))),
            Found::These(credentials) => credentials,
            // A card is public unless it says otherwise.
            Found::Nothing(_) if self.errand.reads_card() && self.refusal.is_none() => {
                self.access = Access::plain();
                return self.call(cx, loaded, None);
            }
            Found::Nothing(why) => return self.give_up(cx, loaded, why),
        };
        let mut extensions = credentials.extensions();
        extensions.extend(
            connection
                .iter()
                .flat_map(|it| it.offer.required_extensions.clone()),
        );
        self.access = match Access::of(&credentials, self.errand.need(gate)) {
            Ok(access) => access.activating(gate.peer.protocol, extensions),
            Err(error) => return self.give_up(cx, loaded, format!("no credential: {error}")),
        };

        if let Errand::Send {
            sending: unknown @ None,
            ..
        }
        | Errand::Answer {
            sending: unknown @ None,
            ..
        } = &mut self.errand
        {
            let has_tools = connection.filter(|it| it.offer.tools.is_some());
            let request = has_tools
                .map(|_| delegation::request(cx, &self.id))
                .transpose()?
                .flatten();
            *unknown = Some(Sending {
                updates: connection.map_or(Updates::Poll, |it| stream::within_cap(cx, it.updates)),
                tool: has_tools
                    .zip(request)
                    .and_then(|(it, request)| it.offer.tool_for(&request).cloned()),
            });
        }
        if self.errand.wants_push() {
            return Ok(self.ask_for_push_token());
        }
        self.call(cx, loaded, None)
    }

    fn ask_for_push_token(self) -> Then {
        let input = self.id.clone();
        Then::act(Action::Hmac { input }, self.waiting(Waiting::PushToken))
    }

    fn call(self, cx: &mut Context, loaded: &Loaded, push_token: Option<String>) -> Flow {
        let gate = &loaded.gate;
        // A callback can take any time, and work that was taken back meanwhile must not leave.
        if self.errand.carries_message() && (gate.undo.is_some() || gate.settlement.is_some()) {
            return self.give_up(cx, loaded, "it was taken back before it left".to_owned());
        }
        let request = match self.errand {
            Errand::Send { .. } => delegation::request(cx, &self.id)?,
            _ => None,
        };
        match call::begin(
            cx,
            gate,
            &self.errand,
            request.as_deref(),
            push_token,
            &self.access,
        )? {
            Ok((call, action)) => Ok(self.perform(cx, gate, call, action)),
            Err(error) => self.give_up(cx, loaded, error.to_string()),
        }
    }

    fn perform(self, cx: &mut Context, gate: &Gate, call: InFlight, action: Action) -> Then {
        if let Some(ticket) = self.errand.ticket() {
            let (id, supplier) = (self.id.as_str(), gate.terms.supplier.as_str());
            cx.trace(
                "action",
                &[
                    ("id", id),
                    ("supplier", supplier),
                    ("action", ticket.kind()),
                ],
            );
        }
        Then::act(action, self.waiting(Waiting::Call(Box::new(call))))
    }

    /// No request goes, or no further one.
    fn give_up(mut self, cx: &mut Context, loaded: &Loaded, why: String) -> Flow {
        // An approval may come while no process is connected, as just after a restart.
        let may_pass = loaded.gate.was_approved() && matches!(self.errand, Errand::Send { .. });
        let heard = (self.refusal.take()).unwrap_or(Heard::not_started(why, may_pass));
        self.finish(cx, loaded, heard.into())
    }

    fn take_reply(mut self, cx: &mut Context, loaded: &Loaded, reply: Reply) -> Flow {
        let gate = &loaded.gate;
        let status = reply.heard.status();
        if self.errand.reads_card() && self.refusal.is_none() && matches!(status, Some(401 | 403)) {
            self.search = Some(Search::about(gate, Need::Control));
        } else if status != Some(401) || self.search.is_none() || self.errand.is_about_the_token() {
            return self.finish(cx, loaded, reply);
        }
        self.refusal = Some(reply.heard);
        self.find_credentials(cx)
    }

    fn finish(self, cx: &mut Context, loaded: &Loaded, reply: Reply) -> Flow {
        match &self.errand {
            Errand::Fetch { for_caller } => {
                result::take_fetched(cx, loaded, &reply.heard, *for_caller)
            }
            Errand::Subscribe(following) => following.clone().take_subscription(cx, loaded, reply),
            Errand::Ticket(ticket)
            | Errand::Send { ticket, .. }
            | Errand::Answer { ticket, .. } => self.report(cx, loaded, ticket, reply),
        }
    }

    /// Saves the outcome, with whatever the stream brought along with it.
    fn report(&self, cx: &mut Context, loaded: &Loaded, ticket: &Ticket, reply: Reply) -> Flow {
        let gate = &loaded.gate;
        let heard = &reply.heard;
        let has_failed = !heard.is_success() || heard.is_not_found(&gate.subject());
        let may_have_moved = has_failed && ticket.call().is_some() && gate.closing().is_none();
        let successor = may_have_moved.then(|| moved::successor(cx, gate));
        let mut following = Following::after(cx, gate, &self.errand, &reply)?;
        let news = following
            .as_mut()
            .map(|it| it.take_in(&reply.events))
            .unwrap_or_default();
        let successor = successor.transpose()?.flatten();

        let event = |transition: &mut Transition| {
            transition.report(ticket, &heard.outcome())?;
            stream::observe_all(transition, &news);
            if let Some((peer, card_url)) = successor
                .clone()
                .filter(|_| transition.gate().closing().is_none())
            {
                transition.follow(peer)?;
                card_url
                    .map(|url| transition.follow_card(&url))
                    .transpose()?;
                transition.retry();
            }
            Ok(())
        };
        let saved = delegation::apply_to(cx, loaded, Advancing::IfServed, &event)?.gate;
        let was_refused = match ticket.call() {
            Some(Call::Send) => gate.undo.is_none() && saved.undo.is_some(),
            Some(Call::Compensate) => heard.status().is_some() && saved.last_error.is_some(),
            _ => false,
        };
        if was_refused {
            Connection::doubt(cx, gate)?;
        }
        self.end_turn(cx);

        match &self.errand {
            Errand::Answer { question, .. } => {
                match result::answer_outcome(&saved, heard, question.clone()) {
                    Ok(answered) => cx.reply_early(answered),
                    Err(unheard) => return Ok(Then::Fail(unheard)),
                }
            }
            _ => cx.reply_early(super::Reply::from(&saved)),
        }
        match following {
            Some(following) => following.go_on(cx, &saved, reply.is_open),
            None => Ok(Then::done()),
        }
    }

    fn end_turn(&self, cx: &mut Context) {
        if let Some(group) = &self.group {
            worker::make_room(cx, group);
        }
    }
}

impl Errand {
    fn need(&self, gate: &Gate) -> Need {
        match self {
            _ if gate.peer.protocol.workflow_service().is_some() => Need::Client,
            Self::Ticket(Ticket::FetchKeys) => Need::Client,
            Self::Ticket(ticket @ (Ticket::RevokeToken | Ticket::Probe(_))) => {
                let request = gate.request(ticket).http;
                match request.is_some_and(|it| it.credential == "client") {
                    true => Need::Issuer,
                    false => Need::SentToken,
                }
            }
            Self::Send { .. } | Self::Answer { .. } if gate.tracks_authority() => Need::SentToken,
            Self::Send { .. } | Self::Answer { .. } => Need::Work,
            _ => Need::Control,
        }
    }
}
