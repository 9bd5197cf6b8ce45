//! What was agreed, and the checks that a delegation passes before anything is held.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::authority::{Authority, AuthorityTerms};
use super::balance::Books;
use super::card::Extension;
use super::collection::Relayed;
use super::price::Reader;
use super::recipe::Recipe;
use super::schedule::Schedule;
use super::state::{Gate, Trust};
use super::task::Task;
use crate::audit::Trail;
use crate::blob::Unknown;
use crate::clock::{self, HOUR, MINUTE, Millis, SECOND};
use crate::error::{Error, Result};
use crate::evidence::KeySet;
use crate::protocol::{Binding, Peer, Protocol, Route, http};
use crate::retry::LONGEST_WAIT;
use crate::{blob, id, limits, money};

/// How long a send may take, unless the terms say. Some agents answer only once the work is done.
pub(crate) const SEND_WITHIN: Millis = 5 * MINUTE;
const CLASSES_WITH_EFFECTS: [&str; 4] = ["procurement", "payment", "provisioning", "shipment"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    pub id: String,
    pub delegator: String,
    pub supplier: String,
    pub class: String,
    /// The hold, with any raises.
    pub amount: u64,
    pub currency: String,
    pub exemption: Option<Exemption>,
    /// The id of the supplier's store. Present exactly when the supplier is cooperative.
    pub ledger: Option<String>,
    pub settle: Settle,
    pub fee_cap: u64,
    pub confirm_within: Millis,
    pub stale_after: Millis,
    pub deadline: Option<Millis>,
    pub poll_after: Millis,
    pub poll_every: Millis,
    pub policy_version: Option<String>,
    pub budget: Option<String>,
    pub business_key: Option<BusinessKey>,
    pub send_within: Millis,
    /// Each budget that it counts against, and the period. Ask [`Gate::accounts`].
    pub accounts: Vec<(String, String)>,
    pub actor: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub summary: Option<String>,
    pub approval_only_permits: bool,
}

blob::record!(Terms {
    2: id,
    4: delegator,
    6: supplier,
    8: class,
    10: amount,
    12: currency,
    14: exemption,
    16: ledger,
    18: settle,
    20: fee_cap,
    22: confirm_within,
    24: stale_after,
    26: deadline,
    28: poll_after,
    30: poll_every,
    32: policy_version,
    34: budget,
    36: business_key,
    38: send_within,
    40: accounts,
    42: actor,
    44: labels,
    46: summary,
    48: approval_only_permits
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Exemption {
    ReadOnly,
    /// The user vouches that a common transaction coordinator rolls the work back.
    SharedCoordinator,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Settle {
    #[default]
    OnCompletion,
    Manual,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BusinessKey {
    pub name: String,
    pub payload: [u8; 16],
    pub supersedes: Option<String>,
    pub accept_duplicate: bool,
}

blob::record!(BusinessKey {
    2: name,
    4: payload,
    6: supersedes,
    8: accept_duplicate
});

/// What a delegation is opened with. `wit/gate.wit` describes each term, and gives its default.
#[derive(Clone, Debug, Default)]
pub(crate) struct NewTerms {
    pub id: Option<String>,
    /// Required.
    pub protocol: Option<Protocol>,
    pub endpoint: String,
    pub delegator: String,
    pub supplier: String,
    pub class: String,
    pub amount: u64,
    pub currency: String,
    pub binding: Binding,
    pub tenant: Option<String>,
    pub context: Option<String>,
    pub route: Route,
    pub poll_after: Option<Millis>,
    pub poll_every: Option<Millis>,
    pub cooperative: bool,
    pub ledger: Option<String>,
    pub exemption: Option<Exemption>,
    pub settle: Settle,
    pub fee_cap: u64,
    pub send_within: Option<Millis>,
    pub confirm_within: Option<Millis>,
    pub stale_after: Option<Millis>,
    pub deadline: Option<Millis>,
    pub policy_version: Option<String>,
    /// A JWKS, as text.
    pub supplier_keys: Option<String>,
    /// A JWKS, as text.
    pub oversight_keys: Option<String>,
    pub card_url: Option<String>,
    pub authority: Option<AuthorityTerms>,
    pub budget: Option<String>,
    pub key: Option<String>,
    pub payload_digest: Option<String>,
    pub supersedes: Option<String>,
    pub accept_duplicate: bool,
    pub recipe: Option<Recipe>,
    pub relayed: Option<Relayed>,
    /// As the engine's commands describe them.
    pub budgets: Vec<String>,
    pub actor: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub reference: Option<String>,
    pub summary: Option<String>,
    pub reader: Option<String>,
    pub approval_only_permits: bool,
}

impl Gate {
    /// Checks the terms. Nothing is held until `Transition::open`.
    pub fn new(options: NewTerms, now: Millis) -> Result<Self> {
        let now = clock::checked_time("now", now)?;
        // The receipt decides, wherever there is one to be had.
        let recipe = options.recipe.clone().filter(|_| !options.cooperative);
        let reader = optional_name("the reader", &options.reader)?.filter(|_| recipe.is_none());
        let gate = Gate {
            terms: Terms::read(&options, now)?,
            peer: Peer {
                protocol: options
                    .protocol
                    .ok_or_else(|| Error::invalid("the terms name no protocol"))?,
                endpoint: options.endpoint,
                binding: options.binding,
                tenant: optional_name("the tenant", &options.tenant)?,
                context: optional_name("the context", &options.context)?,
                route: options.route,
            },
            trust: Trust {
                supplier: keys("the supplier's key set", options.supplier_keys.as_deref())?
                    .unwrap_or_default(),
                oversight: keys("the oversight key set", options.oversight_keys.as_deref())?
                    .unwrap_or_default(),
                card_url: options.card_url,
                keys_are_stale: false,
                identity_revoked: false,
            },
            opened_at: now,
            now,
            sends: None,
            task: Task::unsent(now),
            undo: None,
            receipt: None,
            settlement: None,
            disputed: false,
            refusal: None,
            last_error: None,
            schedule: Schedule::default(),
            authority: options
                .authority
                .map(|it| Authority::read(it, now))
                .transpose()?,
            announced: None,
            trail: Trail::default(),
            extension: Extension::Working,
            recipe,
            books: Books::default(),
            reader: reader.map(|name| Reader {
                name,
                ..Reader::default()
            }),
            approval: None,
            returning: None,
            relayed: options.relayed,
            references: Vec::from_iter(optional_name("the reference", &options.reference)?),
            unknown: Unknown::default(),
        };
        if let Some(url) = &gate.trust.card_url {
            http::check_url("card_url", url)?;
        }
        gate.peer.protocol.plane().check(&gate.subject())?;
        gate.check_an_undo_could_end()?;
        Ok(gate)
    }

    /// Each budget that it counts against, and the period in which it was opened.
    pub fn accounts(&self) -> Vec<(String, String)> {
        match &self.terms.budget {
            // Format 1 had one budget, with no period.
            Some(budget) if self.terms.accounts.is_empty() => vec![(budget.clone(), String::new())],
            _ => self.terms.accounts.clone(),
        }
    }
}

impl Terms {
    fn read(options: &NewTerms, now: Millis) -> Result<Self> {
        let duration =
            |what, given: Option<Millis>, default| clock::checked(what, given.unwrap_or(default));
        money::check_currency(&options.currency)?;
        let terms = Self {
            id: optional_name("the id", &options.id)?.map_or_else(|| id::mint_at(now), Ok)?,
            delegator: name("the delegator", &options.delegator)?,
            supplier: name("the supplier", &options.supplier)?,
            class: name("the class", &options.class)?,
            amount: limits::integer("the amount", options.amount)?,
            currency: options.currency.clone(),
            exemption: options.exemption,
            ledger: options.ledger()?,
            settle: options.settle,
            fee_cap: options.fee_cap,
            send_within: duration("send_within", options.send_within, SEND_WITHIN)?,
            confirm_within: duration("confirm_within", options.confirm_within, 5 * MINUTE)?,
            stale_after: duration("stale_after", options.stale_after, 24 * HOUR)?,
            deadline: options
                .deadline
                .map(|at| clock::checked_beside(now, "the deadline", at))
                .transpose()?,
            poll_after: options.poll_after.unwrap_or(0).min(LONGEST_WAIT),
            poll_every: options
                .poll_every
                .unwrap_or(10 * SECOND)
                .clamp(1, LONGEST_WAIT),
            policy_version: optional_name("the policy version", &options.policy_version)?,
            budget: optional_name("the budget", &options.budget)?,
            business_key: options.business_key()?,
            accounts: Vec::new(),
            actor: optional_name("the actor", &options.actor)?,
            labels: options.labels.clone(),
            summary: options.summary.clone(),
            approval_only_permits: options.approval_only_permits,
        };
        if terms.fee_cap > terms.amount {
            return Err(Error::invalid(format!(
                "fee_cap is more than the amount: {} against {}",
                money::describe(terms.fee_cap, &terms.currency),
                money::describe(terms.amount, &terms.currency)
            )));
        }
        if terms.send_within == 0 {
            return Err(Error::invalid(
                "send_within is zero, so no send could begin",
            ));
        }
        let has_effects = |class: &&str| class.eq_ignore_ascii_case(terms.class.trim());
        if terms.exemption == Some(Exemption::ReadOnly)
            && CLASSES_WITH_EFFECTS.iter().any(has_effects)
        {
            return Err(Error::invalid(format!(
                "work of the class {:?} has effects, so it cannot be read_only",
                terms.class
            )));
        }
        Ok(terms)
    }
}

impl NewTerms {
    fn ledger(&self) -> Result<Option<String>> {
        match (self.cooperative, &self.ledger) {
            (true, Some(ledger)) => name("the ledger id", ledger).map(Some),
            (true, None) => Err(Error::invalid(
                "a cooperative supplier needs its ledger id, which its card gives",
            )),
            _ => Ok(None),
        }
    }

    fn business_key(&self) -> Result<Option<BusinessKey>> {
        let supersedes = optional_name("supersedes", &self.supersedes)?;
        match optional_name("the business key", &self.key)? {
            Some(name) => Ok(Some(BusinessKey {
                name,
                payload: blob::digest(self.payload_digest.as_deref().unwrap_or_default()),
                supersedes,
                accept_duplicate: self.accept_duplicate,
            })),
            None if supersedes.is_some() => Err(Error::invalid(
                "supersedes needs the business key of the delegation that it replaces",
            )),
            None => Ok(None),
        }
    }
}

impl Gate {
    pub(super) fn check_an_undo_could_end(&self) -> Result<()> {
        match &self.terms.ledger {
            _ if !self.is_gated() => Ok(()),
            None if self.trust.oversight.is_empty() => Err(Error::invalid(
                "this supplier signs no receipts, so only a ruling could end an undo: give an oversight key",
            )),
            Some(_) if self.trust.supplier.is_empty() => Err(Error::invalid(
                "a cooperative supplier needs a key to check its receipts with",
            )),
            _ => Ok(()),
        }
    }
}

pub(super) fn keys(what: &'static str, jwks: Option<&str>) -> Result<Option<KeySet>> {
    jwks.map(|jwks| KeySet::parse(what, jwks)).transpose()
}

fn name(what: &'static str, text: &str) -> Result<String> {
    limits::label(what, text, limits::NAME).map(|()| text.to_owned())
}

fn optional_name(what: &'static str, text: &Option<String>) -> Result<Option<String>> {
    text.as_deref().map(|text| name(what, text)).transpose()
}
