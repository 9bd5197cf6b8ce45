//! A supplier's effects: listing them, and recording that one was undone by hand.

use super::{Effect, Reply, Skipped, ledger_identity, search};
use crate::engine::context::{Context, Flow, Then, attempt};
use crate::engine::store::tables::{EFFECTS_BY_KEY, LedgerRow};
use crate::engine::store::{Filter, Scan, record};
use crate::engine::supplier::{WorkId, ledgers};
use crate::error::Error;
use crate::ledger::{StoreIdentity, Transition};

record! {
    StoredKey in EFFECTS {
        delegator: String,
        id: String,
        effect_key: String,
    }
}

record! {
    StoredArguments in EFFECTS {
        delegator: String,
        id: String,
        effect_key: String,
        arguments: String,
    }
}

pub(super) fn list(cx: &mut Context, all: bool, search: Option<&str>, mut scan: Scan) -> Flow {
    ledger_identity(cx)?;
    let identity = ledgers::identity(cx)?;
    if let Some(text) = search {
        let text = search::typed(text)?;
        let filter = match owner_of(cx, text)? {
            Some(StoredKey { delegator, id, .. }) => {
                scan.prefix = vec![delegator.into()];
                Filter::Is("id", id.into())
            }
            None => Filter::Any(vec![
                Filter::Is("id", text.into()),
                Filter::Is("task_id", text.into()),
            ]),
        };
        scan.filters.push(filter);
    } else if !all {
        scan.filters.push(Filter::Is("attention", true.into()));
    }

    let page = cx.store.scan::<LedgerRow>(&scan)?;
    let all = all || search.is_some();
    let found: Vec<_> = (page.rows.iter())
        .map(|row| attempt(effects_of(cx, row, &identity, all)))
        .collect();
    let (mut effects, mut damaged) = (Vec::new(), Vec::new());
    for (row, found) in page.rows.into_iter().zip(found) {
        match found? {
            Ok(found) => effects.extend(found),
            Err(error) => damaged.push(Skipped::new(row.id, error)),
        }
    }
    Ok(Then::reply(Reply::Effects {
        effects,
        damaged,
        after: page.next,
    }))
}

fn effects_of(
    cx: &mut Context,
    row: &LedgerRow,
    identity: &StoreIdentity,
    all: bool,
) -> Flow<Vec<Effect>> {
    let transition = Transition::resume(ledgers::decode(row)?, identity, cx.now)?;
    let ledger = transition.ledger();
    let key = [(&row.delegator).into(), (&row.id).into()];
    let stored = cx.store.all::<StoredArguments>(None, &key)?;
    let views = match all {
        true => ledger.effect_views(),
        false => ledger.unsettled_effect_views(),
    };
    let effects = views.into_iter().map(|effect| Effect {
        delegator: row.delegator.clone(),
        id: row.id.clone(),
        task_id: ledger.task.clone(),
        last_error: ledger.last_error.clone(),
        arguments: (stored.iter().find(|it| it.effect_key == effect.key))
            .map(|it| it.arguments.clone()),
        effect,
    });
    Ok(effects.collect())
}

pub(super) fn repair(cx: &mut Context, key: &str, reason: &str, fee: Option<&str>) -> Flow {
    ledger_identity(cx)?;
    let key = search::typed(key)?;
    let StoredKey { delegator, id, .. } = owner_of(cx, key)?.ok_or_else(|| {
        Error::invalid(format!(
            "the store has no effect '{key}': see `holdback effects`"
        ))
    })?;
    let mut loaded = ledgers::load(cx, &WorkId { delegator, id })?;
    loaded.transition.repair(key.parse()?, reason, fee)?;
    let view = loaded.save(cx)?.view();
    Ok(Then::reply(Reply::Repaired { view }))
}

fn owner_of(cx: &mut Context, key: &str) -> Flow<Option<StoredKey>> {
    Ok(cx.store.all(Some(&EFFECTS_BY_KEY), &[key.into()])?.pop())
}
