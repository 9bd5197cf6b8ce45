//! Delegating: everything that could refuse the work comes first, then the hold, then the send.

use serde::{Deserialize, Serialize};

use super::access::Access;
use super::connection::{Connection, Offer};
use super::credentials::{self, Found, Need, Search};
use super::discovery::Discovery;
use super::exchange::{Exchange, Sending};
use super::open::{self, Opened};
use super::transport::Progress;
use super::transport::sessions::Slot;
use super::{Delegate, Reply, Terms, delegation, recipe, result, stream};
use crate::admission::{Grant, Options};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::{Answer, Credentials, Level, Notice, Peer, Secret, SecretText};
use crate::error::{Error, Result};
use crate::gate::{Gate, NewTerms};
use crate::json::{self, Json};
use crate::protocol::{Protocol, Purpose};
use crate::{blob, limits};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stage {
    work: Box<Work>,
    waiting: Waiting,
}

#[derive(Clone, Serialize, Deserialize)]
struct Work {
    connection: Connection,
    request: String,
    terms: Terms,
}

#[derive(Clone, Serialize, Deserialize)]
enum Waiting {
    Credentials(Box<Search>),
    Offer(Box<Discovery>, Credentials),
    Opening(Credentials),
}

pub(super) fn start(cx: &mut Context, delegate: Delegate) -> Flow {
    let Delegate {
        connection,
        message,
        mut terms,
        follows,
    } = delegate;
    if cx.config.gate.is_none() {
        return Err(Error::not_allowed("only a gate, which has a delegator, can delegate").into());
    }
    let followed = follows.map(|id| delegation::load(cx, &id)).transpose()?;
    let followed = followed.as_ref().map(|it| &it.gate);
    let has_handle = connection.is_some();
    let connection = current_connection(cx, connection.as_deref(), followed)?;
    let Offer {
        supplier,
        peer,
        tools,
        ..
    } = &connection.offer;
    if peer.protocol.is_mcp() && tools.is_none() {
        let why = "this connection only resumes open work: connect to the server to delegate more";
        return Err(Error::not_allowed(why).into());
    }

    let task = followed.and_then(|it| it.task.id.as_deref());
    let request = (peer.protocol).store(&message, task.map_or(Purpose::Work, Purpose::FollowUp))?;
    let context = followed.map(|it| result::context_of(cx, it)).transpose()?;
    terms.context = terms.context.or(context.flatten()).or(request.context);
    // Bad terms are refused before any of the user's callbacks is called.
    terms.over(cx, NewTerms::default(), false)?;

    let for_whom = Peer {
        supplier: supplier.clone(),
        endpoint: peer.endpoint.clone(),
        protocol: peer.protocol.to_string(),
        delegation: terms.id.clone().unwrap_or_default(),
    };
    let has_own_client = peer.protocol.workflow_service().is_some();
    let request = request.text;
    let work = Work {
        connection,
        request,
        terms,
    };
    if has_own_client && has_handle {
        return work.open(cx, &Credentials::none());
    }
    let mut search = Search::for_new_work(for_whom, has_handle);
    let found = search.ask(cx);
    work.take_credentials(cx, search, found)
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: Answer) -> Flow {
    let Stage { mut work, waiting } = stage;
    match waiting {
        Waiting::Credentials(mut search) => {
            let found = search.take(cx, answer)?;
            work.take_credentials(cx, *search, found)
        }
        Waiting::Offer(mut discovery, credentials) => {
            let offer = match attempt(discovery.resume(cx, answer))? {
                Ok(Progress::Pending(action)) => {
                    return Ok(Then::act(
                        action,
                        work.waiting(Waiting::Offer(discovery, credentials)),
                    ));
                }
                Ok(Progress::Ready(offer)) => Some(offer),
                Err(error) => {
                    cx.log(Level::Info, error.to_string());
                    None
                }
            };
            work.renew_offer(cx, offer)?;
            // In a step of its own, so that a refusal does not take the new offer with it.
            Ok(Then::next(work.waiting(Waiting::Opening(credentials))))
        }
        Waiting::Opening(credentials) => work.open(cx, &credentials),
    }
}

/// A handle's connection, with the offer that this host has since read from the same place.
fn current_connection(
    cx: &mut Context,
    given: Option<&str>,
    followed: Option<&Gate>,
) -> Flow<Connection> {
    let Some(given) = given else {
        let gate =
            followed.ok_or_else(|| Error::invalid("give the connection to delegate over"))?;
        let supplier = &gate.terms.supplier;
        let why = format!("connect to {supplier:?} first: a follow-up needs to know its offer");
        return Ok(
            Connection::of(cx, supplier, &gate.peer.endpoint)?.ok_or(Error::not_allowed(why))?
        );
    };
    let own = Connection::decode(given)?;
    if !own.offer.can_be_read_again() {
        return Ok(own);
    }
    Ok(
        match Connection::recall(cx, &own.offer.supplier, &own.offer.peer.endpoint)? {
            Some(Connection {
                offer, is_stale, ..
            }) if offer.has_source_of(&own.offer) => Connection {
                offer,
                is_stale,
                ..own
            },
            _ => own,
        },
    )
}

impl Work {
    fn waiting(self, waiting: Waiting) -> super::Stage {
        let work = Box::new(self);
        super::Stage::Delegate(Stage { work, waiting })
    }

    fn take_credentials(self, cx: &mut Context, search: Search, found: Found) -> Flow {
        let credentials = match found {
            Found::Ask(action) => {
                return Ok(Then::act(
                    action,
                    self.waiting(Waiting::Credentials(Box::new(search))),
                ));
            }
            Found::These(credentials) => credentials,
            Found::Nothing(why) => return Err(Error::not_allowed(why).into()),
        };
        if !self.connection.is_stale && self.check_tool().is_ok() {
            return self.open(cx, &credentials);
        }
        let access = Access::of(&credentials, Need::Admission)?;
        let mut discovery = Box::new(Discovery::again(&self.connection.offer, access));
        let action = discovery.ask(cx)?;
        Ok(Then::act(
            action,
            self.waiting(Waiting::Offer(discovery, credentials)),
        ))
    }

    /// An offer under another name, or from another endpoint, is for the user to connect to.
    fn renew_offer(&mut self, cx: &mut Context, offer: Option<Offer>) -> Flow<()> {
        let known = &mut self.connection.offer;
        let latest = Connection::recall(cx, &known.supplier, &known.peer.endpoint)?;
        if let Some(offer) = offer.filter(|it| it.has_source_of(known)) {
            *known = offer;
        }
        if let Some(latest) = latest.filter(|it| it.offer.has_source_of(known)) {
            let (offer, is_stale) = (known.clone(), false);
            Connection {
                offer,
                is_stale,
                ..latest
            }
            .remember(cx);
        }
        Ok(())
    }

    fn open(self, cx: &mut Context, credentials: &Credentials) -> Flow {
        let offer = &self.connection.offer;
        self.check_tool()?;
        let extensions = self.extensions(credentials)?;
        let access = Access::of(credentials, Need::Admission)?;
        let warnings = self.admit(cx, credentials)?;
        let pins = self
            .terms
            .authority
            .as_ref()
            .map(|_| credentials::revocable(credentials));
        let sent_token = pins.transpose()?;
        warn_once(cx, &offer.supplier, warnings)?;

        let updates = stream::within_cap(cx, self.connection.updates);
        let has_control_token = credentials.secrets.contains_key(&Secret::ControlToken);
        let agreed = self.connection.terms(cx, updates);
        let mut terms = self.terms.over(cx, agreed, has_control_token)?;
        if let Some(name) = &self.connection.recipe {
            terms.recipe = Some(recipe::for_new_work(
                cx,
                name,
                offer.makes_no_task(&self.request),
            )?);
        }
        // Nothing after the open may ask for a read: the step would run again, with another id.
        if offer.peer.protocol == Protocol::McpCore {
            Slot::of_caller(&offer.peer.endpoint, &access).recall(cx)?;
        }
        let saved = match open::open(cx, terms, &self.request)? {
            Opened::New(saved) => saved,
            Opened::Repeated(holder) => return Ok(Then::reply(Reply::from(&holder))),
        };
        let id = saved.gate.terms.id.clone();
        cx.notify(Notice::Sent { id, sent_token });
        let Some(ticket) = saved.own else {
            return Ok(Then::reply(Reply::from(&saved.gate)));
        };
        let sending = Sending {
            updates,
            tool: offer.tool_for(&self.request).cloned(),
        };
        let access = access.activating(offer.peer.protocol, extensions);
        Exchange::first_send(cx, &saved.gate, ticket, &self.request, sending, access)
    }

    /// The server would answer with an error, after which only a ruling could free the hold.
    fn check_tool(&self) -> Result<()> {
        let offer = &self.connection.offer;
        match &offer.tools {
            Some(tools) if offer.tool_for(&self.request).is_none() => {
                let names: Vec<_> = tools.by_name.keys().collect();
                let names = limits::excerpt(&json::write(&names));
                Err(Error::invalid(format!(
                    "`name` must be a tool that the server lists: {names}"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The extensions that the user's headers activate. Each that the card requires must be among
    /// them, or among the message's own.
    fn extensions(&self, credentials: &Credentials) -> Result<Vec<String>> {
        let activated = credentials.extensions();
        let required = &self.connection.offer.required_extensions;
        if required.is_empty() {
            return Ok(activated);
        }
        let message = Json::parse("the message", &self.request, limits::MESSAGE)?.get("message");
        let own: Option<Vec<String>> = message.and_then(|it| it.get("extensions")?.read());
        let is_named = |uri| activated.contains(uri) || own.iter().flatten().any(|it| it == uri);
        match required.iter().find(|uri| !is_named(uri)) {
            None => Ok(activated),
            Some(uri) => Err(Error::invalid(format!(
                "the agent requires the extension {}. If you speak it, name it in the message's \
                 extensions or in an A2A-Extensions header. Nothing was held or sent.",
                limits::excerpt(uri)
            ))),
        }
    }

    /// Refuses work whose whole life the tokens would not cover. Gives any warnings.
    fn admit(&self, cx: &Context, credentials: &Credentials) -> Result<Vec<String>> {
        let Connection {
            offer,
            admission,
            updates,
            made_at,
            ..
        } = &self.connection;
        let secret = |name| credentials.secrets.get(&name);
        let judge = |token: Option<&SecretText>, options: Options| {
            let grant = match (secret(Secret::Scopes), token) {
                (Some(scopes), _) => Grant::told(scopes.text.clone()),
                (None, Some(token)) => Grant::Token(token.text.clone()),
                (None, None) => Grant::Scopes(String::new()),
            };
            let is_fixed = token.is_some_and(|it| !it.renewable);
            let options = Options {
                uses: Vec::from_iter((*updates == super::Updates::Push).then(|| "push".to_owned())),
                horizon: self.terms.deadline,
                // What the callback gave just now did not come with the connection.
                received_at: (is_fixed && !credentials.is_fresh()).then_some(*made_at),
                ..options
            };
            let judgement = offer.requirements.admit(&grant, &options, cx.now)?;
            Ok::<_, Error>(judgement.notices())
        };
        let is_renewable = |token: &SecretText| token.renewable || credentials.is_fresh();

        let token = secret(Secret::Token);
        let for_work = Options {
            skill: self.terms.skill.clone(),
            any_skill: self.terms.any_skill,
            // With an authority, the token is fixed so that it can be revoked.
            refreshable: token.is_some_and(is_renewable) && self.terms.authority.is_none(),
            ..admission.clone()
        };
        let mut warnings = judge(token, for_work)?;
        if let Some(token) = secret(Secret::ControlToken) {
            crate::admission::bearer(&token.text)?;
            // It starts no skill and came down no chain, but it reads, cancels and compensates.
            let for_control = Options {
                any_skill: true,
                hops: Vec::new(),
                refreshable: is_renewable(token),
                ..admission.clone()
            };
            warnings.extend(judge(Some(token), for_control)?);
        }
        Ok(warnings)
    }
}

/// Refuses work for a gateway's upstream that lacks an extension which the card requires, or whose
/// whole life the credentials would not cover.
#[cfg(feature = "guard")]
pub(crate) fn admit(
    cx: &mut Context,
    connection: &Connection,
    request: &str,
    terms: &Terms,
    credentials: &Credentials,
) -> Flow<()> {
    let work = Work {
        connection: Connection {
            updates: super::Updates::Poll,
            ..connection.clone()
        },
        request: request.to_owned(),
        terms: terms.clone(),
    };
    work.extensions(credentials)?;
    let warnings = work.admit(cx, credentials)?;
    warn_once(cx, &connection.offer.supplier, warnings)
}

fn warn_once(cx: &mut Context, supplier: &str, mut warnings: Vec<String>) -> Flow<()> {
    warnings.dedup();
    for warning in warnings {
        let key = json::write(&[
            "warned",
            supplier,
            &hex::encode(blob::digest::<8>(&warning)),
        ]);
        if cx.store.recall(&key)?.is_none() {
            cx.log(
                Level::Warning,
                format!("admitted with a warning: {warning}"),
            );
            cx.remember(key, Some(String::new()));
        }
    }
    Ok(())
}
