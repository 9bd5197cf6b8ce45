//! Opening a delegation: its key, its budget, its request and its first send, in one transaction.

use super::delegation::{self, Loaded, Saved};
use super::{Terms, raise, recipe};
use crate::canonical::canonical;
use crate::engine::books;
use crate::engine::context::{Context, Flow, attempt};
use crate::engine::store::tables::{
    BARRED_SUPPLIERS, BarredSupplier, BusinessKey, Delegation, StoredRequest,
};
use crate::error::{Error, Result};
use crate::gate::{AuthorityTerms, Gate, NewTerms, SurfaceTerms, Transition};
use crate::{blob, limits, money};

pub(crate) enum Opened {
    /// Its `own` ticket is the send, unless that awaits approval.
    New(Saved),
    /// The business key names this delegation, which asked for the same. Nothing is saved.
    Repeated(Gate),
}

/// Holds the amount, and saves the send. `request` is canonical.
pub(crate) fn open(cx: &mut Context, mut terms: NewTerms, request: &str) -> Flow<Opened> {
    let limit = cx.config.store.largest_value.unwrap_or(limits::MESSAGE);
    limits::bytes("the message", request, limit.min(limits::MESSAGE))?;
    if terms.key.is_some() {
        terms.payload_digest = Some(hex::encode(blob::digest::<32>(request)));
    }
    books::check_labels(terms.actor.as_deref(), &terms.labels)?;
    let summary = terms
        .summary
        .as_deref()
        .map_or_else(|| books::summary(request), limits::excerpt);
    terms.summary = Some(summary).filter(|it| !it.trim().is_empty());
    let budgets = Vec::from_iter(terms.budget.iter().chain(&terms.budgets).cloned());
    let given_id = terms.id.clone();
    let mut gate = Gate::new(terms, cx.now)?;
    let terms = &gate.terms;
    gate.reader
        .as_ref()
        .map(|it| recipe::reader(cx, &it.name))
        .transpose()?;

    let barred = cx.store.get::<BarredSupplier>(&[(&terms.supplier).into()]);
    // A minted id differs each time that this step is run, and is not taken.
    let taken = given_id.map(|id| cx.store.get::<Delegation>(&[id.into()]));
    let accounts = attempt(books::accounts(
        cx,
        &budgets,
        &terms.supplier,
        &terms.currency,
    ))?;
    let is_taken = taken.transpose()?.flatten().is_some();

    // Only now, since reads are no snapshot: a racer with the same key may have just used up the
    // budget or taken the id, and then its delegation is the answer, and not a refusal.
    let key = terms.business_key.as_ref().map(|key| &key.name);
    let claimed = key.map(|key| {
        cx.store
            .get::<BusinessKey>(&[(&terms.delegator).into(), key.into()])
    });
    let claimed = claimed.transpose()?.flatten();
    if claimed.as_ref().is_some_and(BusinessKey::is_blocked) {
        let why = "the work that this is part of has been undone. Nothing was held or sent.";
        return Err(Error::not_allowed(why).into());
    }
    let holder = claimed
        .as_ref()
        .map(|it| delegation::load(cx, &it.id))
        .transpose()?;
    let is_same = holder
        .as_ref()
        .map(|holder| asks_the_same(cx, holder, &gate, request));
    let is_free = Gate::claim(
        holder.as_ref().map(|it| &it.gate),
        &gate,
        is_same.transpose()? == Some(true),
    )?;
    if let (false, Some(holder)) = (is_free, holder) {
        return Ok(Opened::Repeated(holder.at(cx.now)?));
    }
    if barred?.is_some() {
        let supplier = &terms.supplier;
        let why = format!("the identity of {supplier:?} is revoked. Nothing was held or sent.");
        return Err(Error::not_allowed(why).into());
    }
    if is_taken {
        let why = format!("the id {:?} is taken, and an id is never reused", terms.id);
        return Err(Error::invalid(why).into());
    }

    let id = terms.id.clone();
    if let Some(key) = key {
        let named = BusinessKey {
            delegator: terms.delegator.clone(),
            business_key: key.clone(),
            id: id.clone(),
        };
        match &claimed {
            Some(claimed) => cx.store.update(claimed, named),
            None => cx.store.insert(named),
        }
    }
    gate.terms.accounts = accounts?;
    let approvers = raise::approvers_for(cx, &gate, gate.terms.amount, gate.terms.amount)?;
    let mut transition = Transition::open(gate);
    match approvers.is_empty() {
        true => transition.submit()?,
        false => transition.await_approval(&approvers, request)?,
    }
    let saved = delegation::save(cx, None, transition.finish()?)?;
    let request = request.to_owned();
    cx.store.append(StoredRequest { id, request });
    Ok(Opened::New(saved))
}

pub(super) fn insert(cx: &mut Context, row: Delegation) {
    let supplier = (&row.supplier).into();
    cx.store.insert_unless(row, &BARRED_SUPPLIERS, supplier);
}

/// Format 1 kept a digest of each SDK's own spelling, in which `40.0` could differ from `40`.
fn asks_the_same(cx: &mut Context, holder: &Loaded, new: &Gate, request: &str) -> Flow<bool> {
    let digest = |gate: &Gate| gate.terms.business_key.as_ref().map(|key| key.payload);
    if digest(&holder.gate) == digest(new) {
        return Ok(true);
    }
    let stored = delegation::request(cx, &holder.row.id)?;
    Ok(
        stored
            .is_some_and(|stored| canonical("the request", &stored).is_ok_and(|it| it == request)),
    )
}

impl Terms {
    /// Puts the user's terms over those that follow from the connection. `second_credential`: the
    /// owner has a control token.
    pub(crate) fn over(
        &self,
        cx: &mut Context,
        connection: NewTerms,
        second_credential: bool,
    ) -> Flow<NewTerms> {
        let terms = self.clone();
        let hold = books::amount(cx, &terms.hold)?;
        let fee_cap = terms
            .fee_cap
            .map(|cap| money::parse_in(&cap, &hold.currency));
        Ok(NewTerms {
            id: terms.id,
            class: terms.class.unwrap_or_else(|| "procurement".to_owned()),
            amount: hold.minor_units,
            currency: hold.currency,
            context: terms.context.or(connection.context),
            poll_after: terms.poll_after.or(connection.poll_after),
            poll_every: terms.poll_every,
            exemption: choice("exemption", terms.exemption)?,
            settle: choice("settle", terms.settle)?.unwrap_or_default(),
            fee_cap: fee_cap.transpose()?.unwrap_or(0),
            send_within: terms.send_within,
            confirm_within: terms.confirm_within,
            stale_after: terms.stale_after,
            deadline: terms.deadline,
            policy_version: terms.policy_version,
            authority: terms.authority.map(|authority| AuthorityTerms {
                revocation_endpoint: authority.revocation_endpoint,
                second_credential: Some(second_credential),
                expires_at: authority.expires_at,
                probe_every: authority.probe_every,
                surfaces: (authority.surfaces.into_iter())
                    .map(|surface| SurfaceTerms {
                        name: surface.name,
                        introspection_endpoint: surface.introspection_endpoint,
                        probe_url: surface.probe_url,
                        cache_window: surface.cache_window,
                    })
                    .collect(),
            }),
            budget: terms.budget,
            budgets: terms.budgets,
            actor: terms.actor,
            labels: terms.labels,
            reference: terms.reference,
            summary: terms.summary,
            reader: terms.reader,
            approval_only_permits: terms.approval_only_permits,
            key: terms.key,
            supersedes: terms.supersedes,
            accept_duplicate: terms.accept_duplicate,
            ..connection
        })
    }
}

fn choice<T: serde::de::DeserializeOwned>(name: &str, text: Option<String>) -> Result<Option<T>> {
    use serde::de::value::{Error as Misfit, StringDeserializer};
    let read = text.map(|text| T::deserialize(StringDeserializer::<Misfit>::new(text)));
    (read.transpose())
        .map_err(|cause| Error::invalid(format!("{name}: {}", limits::excerpt(&cause.to_string()))))
}
