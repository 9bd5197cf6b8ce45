//! Finds delegations and suppliers by whatever name an operator has for them.

use std::collections::BTreeSet;

use crate::engine::context::{Context, Flow};
use crate::engine::store::{Row, column, record};
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::limits;

/// A key with an empty id names nothing: a chain has blocked it.
const KEY_HOLDERS: &str = "SELECT id FROM holdback_keys WHERE business_key = ? AND id <> ''";
const BY_COLUMN: &str =
    "SELECT id FROM holdback_delegations WHERE id = ? OR business_key = ? OR task_id = ?";
/// REPLACE finds text with no pattern to escape, in both dialects.
const RECEIPTS_THAT_QUOTE: &str = "SELECT id, line FROM holdback_records \
    WHERE REPLACE(line, CAST(? AS TEXT), '') <> line AND line LIKE '%\"receipt_accepted\"%' \
    LIMIT 1000";
const SUPPLIERS: &str = "SELECT DISTINCT supplier FROM holdback_delegations";
/// An error lists at most this many ids.
const LISTED: usize = 10;

record! {
    DelegationId in DELEGATIONS {
        id: String,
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
    if let Some(DelegationId { id }) = cx.store.get(&[name.into()])? {
        return Ok(id);
    }
    // Several attempts may have had one business key, and it names the newest.
    let holders = cx
        .store
        .query("key_holders", KEY_HOLDERS, vec![name.into()])?;
    let mut found = texts(&holders, "id")?;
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

/// The ids of the delegations with this id, business key or task id, or a receipt for this effect.
pub(super) fn search(cx: &mut Context, text: &str) -> Flow<BTreeSet<String>> {
    let text = typed(text)?;
    let by_column = (cx.store).query("search_delegations", BY_COLUMN, vec![text.into(); 3]);
    let quoted = vec![json::write(&text).into()];
    let receipts = (cx.store).query("search_receipts", RECEIPTS_THAT_QUOTE, quoted);
    let mut ids = texts(&by_column?, "id")?;
    for record in receipts? {
        // A damaged record is for `verify` to name.
        let line: String = column(&record, "line").unwrap_or_default();
        if effects_in(&line).is_some_and(|keys| keys.iter().any(|key| key == text)) {
            ids.insert(column(&record, "id")?);
        }
    }
    Ok(ids)
}

fn effects_in(line: &str) -> Option<Vec<String>> {
    let record = Json::parse("the record", line, limits::STATE).ok()?;
    record.get("detail")?.get("effects")?.read()
}

/// A mistyped name would match nothing, and look like success.
pub(super) fn check_supplier(cx: &mut Context, supplier: &str, advice: &str) -> Flow<()> {
    let suppliers = cx.store.query("suppliers", SUPPLIERS, Vec::new())?;
    let known = texts(&suppliers, "supplier")?;
    if known.contains(supplier) {
        return Ok(());
    }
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
