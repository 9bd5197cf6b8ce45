//! Finds delegations and suppliers by whatever name an operator has for them.

use std::collections::BTreeSet;

use crate::engine::books::tags;
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{
    BusinessKey, DELEGATIONS_BY_KEY, DELEGATIONS_BY_ORDER_KEY, DELEGATIONS_BY_SUPPLIER,
    DELEGATIONS_BY_TAG, DELEGATIONS_BY_TASK, Index,
};
use crate::engine::store::{Row, Scan, column, record};
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::limits;

/// REPLACE finds text with no pattern to escape, in both dialects.
const RECEIPTS_THAT_QUOTE: &str = "SELECT id, line FROM holdback_records \
    WHERE REPLACE(line, CAST(? AS TEXT), '') <> line AND line LIKE '%\"receipt_accepted\"%' \
    LIMIT 1000";
const SUPPLIERS: &str = "SELECT DISTINCT supplier FROM holdback_delegations";
/// An error lists at most this many ids.
const LISTED: usize = 10;
/// The most that are found by one kind of name.
const FOUND: usize = 1000;

record! {
    DelegationId in DELEGATIONS {
        id: String,
        delegator: String,
    }
}

/// What a person typed or pasted, fit to look up. PostgreSQL fails on a NUL.
pub(super) fn typed(text: &str) -> Result<&str> {
    limits::bytes("the name", text, limits::TEXT)?;
    if text.contains('\0') {
        return Err(Error::invalid("the name has a NUL character"));
    }
    Ok(text.trim())
}

/// The id of the one delegation that `name` names.
pub(super) fn resolve(cx: &mut Context, name: &str) -> Flow<String> {
    let name = typed(name)?;
    if let Some(DelegationId { id, .. }) = cx.store.get(&[name.into()])? {
        return Ok(id);
    }
    // Several attempts may have had one business key, and it names the newest.
    let attempts = by_index(cx, &DELEGATIONS_BY_KEY, name, FOUND)?.into_iter();
    let delegators = BTreeSet::from_iter(attempts.map(|it| it.delegator)).into_iter();
    let holders = delegators.map(|it| cx.store.get::<BusinessKey>(&[it.into(), name.into()]));
    let mut found = BTreeSet::new();
    for holder in Vec::from_iter(holders) {
        found.extend(holder?.filter(|it| !it.is_blocked()).map(|it| it.id));
    }
    if found.is_empty() {
        found = search(cx, name)?;
    }
    let found: Vec<_> = found.iter().map(String::as_str).collect();
    let refusal = match found.as_slice() {
        [id] => return Ok((*id).to_owned()),
        [] => format!("the store has no delegation '{name}': see `holdback list --all`"),
        ids => {
            let some = ids.get(..LISTED).unwrap_or(ids).join(", ");
            format!("'{name}' fits {} delegations: {some}", ids.len())
        }
    };
    Err(Error::invalid(refusal).into())
}

/// The ids of the delegations with this id, business key, task id, reference or recipe's key. If
/// there are none, those with a receipt for this effect, which no index has.
pub(super) fn search(cx: &mut Context, text: &str) -> Flow<BTreeSet<String>> {
    let text = typed(text)?;
    let by_id = cx.store.get::<DelegationId>(&[text.into()]);
    let by_name = [
        (&DELEGATIONS_BY_KEY, text),
        (&DELEGATIONS_BY_TASK, text),
        (&DELEGATIONS_BY_ORDER_KEY, text),
        (&DELEGATIONS_BY_TAG, &tags::reference(text)),
    ]
    .map(|(index, name)| by_index(cx, index, name, FOUND));
    let mut ids = BTreeSet::from_iter(by_id?.map(|it| it.id));
    for rows in by_name {
        ids.extend(rows?.into_iter().map(|it| it.id));
    }
    if !ids.is_empty() || !cx.store.is_sql() {
        return Ok(ids);
    }
    let quoted = vec![json::write(&text).into()];
    for record in (cx.store).query("search_receipts", RECEIPTS_THAT_QUOTE, quoted)? {
        // A damaged record is for `verify` to name.
        let line: String = column(&record, "line").unwrap_or_default();
        if effects_in(&line).is_some_and(|keys| keys.iter().any(|key| key == text)) {
            ids.insert(column(&record, "id")?);
        }
    }
    Ok(ids)
}

fn by_index(
    cx: &mut Context,
    index: &'static Index,
    name: &str,
    limit: usize,
) -> Flow<Vec<DelegationId>> {
    let scan = Scan {
        index: Some(index),
        prefix: vec![name.into()],
        limit,
        ..Scan::default()
    };
    Ok(cx.store.scan(&scan)?.rows)
}

fn effects_in(line: &str) -> Option<Vec<String>> {
    let record = Json::parse("the record", line, limits::STATE).ok()?;
    record.get("detail")?.get("effects")?.read()
}

/// A mistyped name would match nothing, and look like success.
pub(crate) fn check_supplier(cx: &mut Context, supplier: &str, advice: &str) -> Flow<()> {
    if !by_index(cx, &DELEGATIONS_BY_SUPPLIER, typed(supplier)?, 1)?.is_empty() {
        return Ok(());
    }
    let known = match cx.store.is_sql() {
        true => texts(
            &cx.store.query("suppliers", SUPPLIERS, Vec::new())?,
            "supplier",
        )?,
        false => BTreeSet::new(),
    };
    let nearest = known.iter().min_by_key(|name| difference(name, supplier));
    let hint = nearest
        .filter(|name| difference(name, supplier) * 2 < name.len())
        .map_or_else(String::new, |name| format!(" Did you mean '{name}'?"));
    let message = format!("no delegation went to '{supplier}'.{hint}{advice}");
    Err(Error::invalid(message).into())
}

/// How many bytes of the longer name lie between the start and the end that the two share.
fn difference(a: &str, b: &str) -> usize {
    let same = |(a, b): &(u8, u8)| a.eq_ignore_ascii_case(b);
    let start = a.bytes().zip(b.bytes()).take_while(same).count();
    let end = (a.bytes().rev().zip(b.bytes().rev())).take_while(same);
    a.len().max(b.len()).saturating_sub(start + end.count())
}

fn texts(rows: &[Row], name: &str) -> Result<BTreeSet<String>> {
    rows.iter().map(|row| column(row, name)).collect()
}
