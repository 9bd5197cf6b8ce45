//! A store's own units, such as `USDC`. Once declared, a unit's decimals never change.

use super::Unit;
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables;
use crate::error::{Error, Result};
use crate::money;
use crate::wit::money::Amount;

/// Reads an amount in any currency, or in a unit that the store has declared.
pub(crate) fn amount(cx: &mut Context, text: &str) -> Flow<Amount> {
    let Some(code) = money::unit_in(text) else {
        return Ok(money::parse(text)?);
    };
    let Some(tables::Unit { currency, .. }) = cx.store.get(&[(&code).into()])? else {
        let fault = money::parse(text).err();
        let fault = fault.map_or_else(|| format!("{code} is no currency"), |it| it.to_string());
        let advice = format!("If {code} is a unit of your own, declare it first.");
        return Err(Error::invalid(format!("{fault}. {advice}")).into());
    };
    let amount = money::parse_knowing(text, Some(&currency))?;
    if amount.currency != currency {
        return Err(differs(&currency, &amount.currency)?.into());
    }
    Ok(amount)
}

pub(crate) fn declare(cx: &mut Context, code: &str, decimals: usize) -> Flow<Unit> {
    let currency = money::unit(code.trim(), decimals)?;
    let code = money::code(&currency).to_owned();
    let unit = tables::Unit { code, currency };
    match cx.store.get::<tables::Unit>(&[(&unit.code).into()])? {
        Some(declared) if declared == unit => {}
        Some(declared) => return Err(differs(&declared.currency, &unit.currency)?.into()),
        None => cx.store.insert(unit.clone()),
    }
    Ok(describe(unit)?)
}

pub(crate) fn all(cx: &mut Context) -> Flow<Vec<Unit>> {
    let units = cx.store.all(None, &[])?.into_iter();
    Ok(units.map(describe).collect::<Result<_>>()?)
}

fn describe(tables::Unit { code, currency }: tables::Unit) -> Result<Unit> {
    Ok(Unit {
        code,
        decimals: money::exponent(&currency)?,
        currency,
    })
}

fn differs(declared: &str, other: &str) -> Result<Error> {
    Ok(Error::invalid(format!(
        "{} has {} decimals in this store, not {}, and a unit's decimals never change",
        money::code(declared),
        money::exponent(declared)?,
        money::exponent(other)?,
    )))
}
