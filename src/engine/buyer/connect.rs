//! Connecting: from an address to a [`Connection`].

use serde::{Deserialize, Serialize};

use super::connection::{Connection, Offer};
use super::credentials::{Found, Need, Search};
use super::delegation::connection_key;
use super::discovery::{self, Discovery};
use super::transport::Progress;
use super::{Address, Connect, Reply, Updates, moved};
use crate::admission::{self, Options};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::{Answer, Level, Notice};
use crate::error::{Error, Result};
use crate::evidence::KeySet;
use crate::protocol::{Protocol, Route, http, mcp};
use crate::{json, limits};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stage {
    wishes: Box<Wishes>,
    waiting: Waiting,
}

/// What the user asked for, besides the address.
#[derive(Clone, Serialize, Deserialize)]
struct Wishes {
    keys: Option<String>,
    admission: Options,
    updates: Option<Updates>,
    moved_from: Option<String>,
    recipe: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Waiting {
    Offer(Box<Discovery>),
    /// To learn whether there is a credential that this offer would have sent in clear.
    Credentials(Box<Offer>, Box<Search>),
}

pub(super) fn start(cx: &mut Context, connect: Connect) -> Flow {
    if let Some(keys) = &connect.keys {
        KeySet::parse("the supplier's key set", keys)?;
    }
    if let Some(name) = &connect.recipe {
        super::recipe::for_new_work(cx, name, false)?;
    }
    let mut wishes = Wishes {
        keys: connect.keys,
        admission: json::options(connect.admission.as_deref().unwrap_or_default())?,
        updates: None,
        recipe: connect.recipe,
        moved_from: connect.moved_from.map(|it| it.trim().to_owned()),
    };
    let offer = match connect.to {
        Address::A2a { url, card, updates } => {
            wishes.updates = updates;
            match card {
                Some(card) => given_card(&card, url.trim())?,
                None => return wishes.discover(cx, Discovery::of_card(supplier_url(&url)?)),
            }
        }
        Address::Mcp {
            url,
            revision,
            resume_only,
        } => {
            let url = supplier_url(&url)?;
            let protocol = revision.as_deref().map(mcp::protocol_of).transpose()?;
            if !resume_only {
                return wishes.discover(cx, Discovery::of_tools(url, protocol));
            }
            let protocol = protocol.unwrap_or(Protocol::Mcp);
            Offer::plain(url.to_owned(), protocol, url.to_owned(), Route::default())
        }
        Address::Temporal {
            endpoint,
            namespace,
            task_queue,
            stop,
            extension,
        } => {
            let route = Route::of(&[
                ("namespace", Some(&namespace)),
                ("task_queue", Some(&task_queue)),
                ("stop", Some(stop.as_deref().unwrap_or("cancel"))),
            ])?;
            let supplier = format!("{endpoint}/{namespace}/{task_queue}");
            Offer::plain(supplier, Protocol::Temporal, endpoint, route)
                .declaring(extension.as_deref())?
        }
        Address::StepFunctions {
            endpoint,
            state_machine,
            compensation,
            extension,
        } => {
            let machine = state_machine.trim();
            let route = Route::of(&[
                ("state_machine", Some(machine)),
                ("compensation", compensation.as_deref().map(str::trim)),
            ])?;
            Offer::plain(machine.to_owned(), Protocol::StepFunctions, endpoint, route)
                .declaring(extension.as_deref())?
        }
    };
    wishes.connect(cx, offer)
}

pub(super) fn resume(cx: &mut Context, stage: Stage, answer: Answer) -> Flow {
    let Stage { wishes, waiting } = stage;
    match waiting {
        Waiting::Offer(mut discovery) => match discovery.resume(cx, answer)? {
            Progress::Pending(action) => {
                Ok(Then::act(action, wishes.waiting(Waiting::Offer(discovery))))
            }
            Progress::Ready(offer) if is_downgrade(&offer) => {
                let mut search = Box::new(Search::given(Need::Control));
                let Found::Ask(action) = search.ask(cx) else {
                    return Err(in_clear(&offer).into());
                };
                Ok(Then::act(
                    action,
                    wishes.waiting(Waiting::Credentials(Box::new(offer), search)),
                ))
            }
            Progress::Ready(offer) => wishes.connect(cx, offer),
        },
        Waiting::Credentials(offer, mut search) => {
            let has_callback =
                (cx.config.gate.as_ref()).is_some_and(|it| it.has_credentials_callback);
            let has_none = matches!(search.take(cx, answer)?, Found::These(it) if it.is_empty());
            if has_callback || !has_none {
                return Err(in_clear(&offer).into());
            }
            let endpoint = &offer.peer.endpoint;
            let warning =
                format!("the card came by https, and its work goes in clear to {endpoint}");
            cx.log(Level::Warning, warning);
            wishes.connect(cx, *offer)
        }
    }
}

impl Wishes {
    fn waiting(self, waiting: Waiting) -> super::Stage {
        let wishes = Box::new(self);
        super::Stage::Connect(Stage { wishes, waiting })
    }

    fn discover(self, cx: &mut Context, mut discovery: Discovery) -> Flow {
        let action = discovery.ask(cx)?;
        Ok(Then::act(
            action,
            self.waiting(Waiting::Offer(Box::new(discovery))),
        ))
    }

    fn connect(self, cx: &mut Context, offer: Offer) -> Flow {
        offer.peer.check()?;
        let connection = Connection {
            updates: choose_updates(cx, &offer, self.updates)?,
            offer,
            keys: self.keys,
            recipe: self.recipe,
            admission: self.admission,
            made_at: cx.now,
            is_stale: false,
        };
        let Offer { supplier, peer, .. } = &connection.offer;
        let text = json::write(&connection);
        // Work that is open under another name is found by its endpoint: a server that is down
        // cannot say its name, and one that has moved may have been named for its old address.
        let by_endpoint = peer.protocol.is_mcp() || self.moved_from.is_some();
        let other_name = Some(&peer.endpoint).filter(|it| by_endpoint && *it != supplier);
        for name in [supplier].into_iter().chain(other_name) {
            cx.remember(connection_key(name, &peer.endpoint), Some(text.clone()));
            cx.notify(Notice::Connected {
                supplier: name.clone(),
                endpoint: peer.endpoint.clone(),
            });
        }
        moved::announce(cx, &connection, self.moved_from.as_deref());
        Ok(Then::reply(Reply::Connected {
            connection: text,
            name: supplier.clone(),
            endpoint: peer.endpoint.clone(),
            protocol: peer.protocol.to_string(),
            cooperative: connection.offer.extension.is_some(),
            updates: connection.updates,
        }))
    }
}

pub(crate) fn supplier_url(url: &str) -> Result<&str> {
    let url = url.trim();
    limits::label("the supplier's URL", url, limits::TEXT)?;
    let origin = http::split_url(url).0.to_ascii_lowercase();
    let host = (origin.strip_prefix("https://")).or(origin.strip_prefix("http://"));
    Err(Error::invalid(match host {
        None | Some("") => "a supplier's URL starts with https:// or http://",
        Some(host) if host.contains('@') => {
            "the supplier's URL is stored, so it must hold no credential"
        }
        Some(_) if url.contains(char::is_whitespace) => "the supplier's URL has white space in it",
        Some(_) => return Ok(url),
    }))
}

/// The user vouches for every address in a card of their own. A relative one is the agent's.
fn given_card(card: &str, url: &str) -> Result<Offer> {
    let relative = |error| match supplier_url(url) {
        Ok(url) => discovery::from_card(card, Some(url)),
        Err(_) => Err(error),
    };
    let offer = discovery::from_card(card, None).or_else(relative)?;
    Ok(Offer {
        card_url: None,
        ..offer
    })
}

/// An agent behind a proxy that ends TLS often advertises the plain address that it listens on.
pub(crate) fn is_downgrade(offer: &Offer) -> bool {
    let is_secure = |url: &str| url.to_ascii_lowercase().starts_with("https:");
    let endpoint = &offer.peer.endpoint;
    offer.card_url.as_deref().is_some_and(is_secure)
        && !is_secure(endpoint)
        && !admission::is_local(endpoint)
}

fn in_clear(offer: &Offer) -> Error {
    Error::invalid(format!(
        "the card came by https and names {}, where a credential would go in clear. Nothing was \
         sent there. Give the card as `card`, with an https address or, if you mean it, as it is.",
        offer.peer.endpoint
    ))
}

fn choose_updates(cx: &Context, offer: &Offer, wanted: Option<Updates>) -> Result<Updates> {
    let has_webhook = (cx.config.gate.as_ref()).is_some_and(|it| it.webhook_url.is_some());
    let ways = [
        (Updates::Push, "push", offer.can_push && has_webhook),
        (Updates::Stream, "stream", offer.can_stream),
        (Updates::Poll, "poll", true),
    ];
    let possible = || ways.iter().filter(|(.., works)| *works);
    let chosen = possible().find(|(way, ..)| wanted.is_none_or(|it| it == *way));
    chosen.map(|(way, ..)| *way).ok_or_else(|| {
        let names: Vec<_> = possible().map(|(_, name, _)| *name).collect();
        Error::invalid(format!(
            "updates can be {} here: the card must offer it, and push needs the gate to have a webhook",
            names.join(" or ")
        ))
    })
}
