//! What `connect` would make of an agent's card. It is found and read by the same code, so that the
//! two cannot disagree, but a card that `connect` would refuse is still described.

use serde::{Deserialize, Serialize};

use super::{Card, Exposure, Reply, Stage};
use crate::admission::{self, Agent, Options};
use crate::engine::Answer;
use crate::engine::buyer::connection::{Connection, Offer};
use crate::engine::buyer::discovery::{self, Discovery};
use crate::engine::buyer::transport::Progress;
use crate::engine::buyer::{Updates, connect};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::error::{Error, Kind, Result};
use crate::gate::{Exemption, Gate, NewTerms};
use crate::wit;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fetching(Box<Discovery>);

pub(super) fn start(cx: &mut Context, url: Option<&str>, text: Option<&str>) -> Flow {
    match (url, text) {
        (Some(url), None) => {
            let mut discovery = Box::new(Discovery::of_card(connect::supplier_url(url)?));
            let action = discovery.ask(cx)?;
            Ok(Then::act(action, Stage::Fetching(Fetching(discovery))))
        }
        (None, Some(text)) => describe(cx, text, None),
        _ => Err(Error::invalid("give either the card's URL or its text").into()),
    }
}

impl Fetching {
    pub(super) fn resume(mut self, cx: &mut Context, answer: Answer) -> Flow {
        let place = self.0.place().map(String::from);
        let body = match &answer {
            Answer::Response(response) => Some(response.body.clone()),
            _ => None,
        };
        match (attempt(self.0.resume(cx, answer))?, body) {
            (Ok(Progress::Pending(action)), _) => Ok(Then::act(action, Stage::Fetching(self))),
            (Err(error), None) => Err(error.into()),
            (Err(error), _) if matches!(error.kind(), Kind::Unreachable(_)) => Err(error.into()),
            // The search has ended at a card, usable or not.
            (_, body) => describe(cx, &body.unwrap_or_default(), place.as_deref()),
        }
    }
}

fn describe(cx: &Context, text: &str, fetched_from: Option<&str>) -> Flow {
    let agent = wit::admission::Agent::from(Agent::read(text, fetched_from)?);
    let offer = discovery::from_card(text, fetched_from);
    let exposure = offer.as_ref().ok().map(exposure_of);
    let blocker = offer.and_then(|offer| try_opening(cx, offer)).err();
    Ok(Then::reply(Reply::Card(Card {
        agent,
        exposure,
        blocker: blocker.map(|error| error.to_string()),
    })))
}

fn exposure_of(offer: &Offer) -> Exposure {
    let endpoint = &offer.peer.endpoint;
    if admission::is_local(endpoint) {
        Exposure::Local
    } else if connect::is_downgrade(offer) {
        Exposure::Downgraded
    } else if endpoint.to_ascii_lowercase().starts_with("https:") {
        Exposure::Encrypted
    } else {
        Exposure::Clear
    }
}

/// Opens a gate that is thrown away. It holds nothing, so that only the card's terms can fail it.
fn try_opening(cx: &Context, offer: Offer) -> Result<()> {
    offer.peer.check()?;
    let connection = Connection {
        recipe: None,
        offer,
        keys: None,
        admission: Options::default(),
        updates: Updates::Poll,
        made_at: cx.now,
        is_stale: false,
    };
    let terms = NewTerms {
        delegator: "doctor".to_owned(),
        class: "lookup".to_owned(),
        currency: "USD".to_owned(),
        exemption: Some(Exemption::ReadOnly),
        ..connection.terms(cx, Updates::Poll)
    };
    Gate::new(terms, cx.now).map(drop)
}
