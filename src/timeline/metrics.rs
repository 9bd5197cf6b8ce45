//! Intervals and rates over many rows. An unresolved case stays in the denominator: it is never
//! dropped, and never counted as zero.

use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::limits;

/// A percentile is given only if this many cases lie beyond it.
const CASES_BEYOND: usize = 3;
const SURFACE_NAMES: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    one_clock: Option<bool>,
}

/// Percentiles and rates over `rows`, one JSON object a line.
pub fn metrics(rows: &str, options: &str) -> Result<String> {
    limits::bytes("the rows", rows, limits::MESSAGE)?;
    let options: Options = json::options(options)?;
    let mut tally = Tally::default();
    for (index, line) in rows
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty())
    {
        Json::parse("it", line, limits::MESSAGE)
            .and_then(|row| tally.add(row))
            .map_err(|cause| Error::invalid(format!("row {}: {cause}", index + 1)))?;
    }
    Ok(json::write(
        &tally.into_figures(options.one_clock != Some(true)),
    ))
}

#[derive(Default)]
struct Tally {
    rows: u64,
    revoked: u64,
    authority: Vec<(String, Interval)>,
    inflight: Interval,
    reconcile: Interval,
    rates: Rates,
}

#[derive(Default, Serialize)]
struct Rates {
    let_in: Rate,
    still_committed: Rate,
    stray_effects: Rate,
    compensated: Rate,
    restored: Rate,
}

#[derive(Serialize)]
struct Figures {
    rows: u64,
    revoked: u64,
    t_authority: Vec<Distribution>,
    t_inflight: Distribution,
    t_reconcile: Distribution,
    rates: Rates,
}

#[derive(Serialize)]
struct Distribution {
    of: usize,
    unresolved: usize,
    negative: usize,
    two_clocks: bool,
    p50: Option<i64>,
    p90: Option<i64>,
    p99: Option<i64>,
    samples: Vec<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    surface: Option<String>,
}

impl Tally {
    fn add(&mut self, row: Json) -> Result<()> {
        if !row.is_object() {
            return Err(Error::invalid("it is not an object"));
        }
        self.rows += 1;
        let Some(revoked) = number(row, "revoke_requested_at")? else {
            return Ok(());
        };
        self.revoked += 1;

        let [surfaces, effects, in_flight] = row.members(["surfaces", "effects", "in_flight"]);
        each(surfaces, |surface| self.add_surface(surface, revoked))?;

        let denied = number(row, "deny_effective_at")?;
        // Whether any effect committed after the revoke, unless that cannot be told.
        let mut committed_after = effects.map(|_| false);
        each(effects, |effect| {
            committed_after = match self.add_effect(effect, denied)? {
                Some(at) if at >= revoked => Some(true),
                None => committed_after.filter(|known| *known),
                Some(_) => committed_after,
            };
            Ok(())
        })?;
        if effects.is_none() {
            // There may be any number of effects. They count as one case, still open.
            self.reconcile.add(None, None);
            for rate in [
                &mut self.rates.stray_effects,
                &mut self.rates.compensated,
                &mut self.rates.restored,
            ] {
                rate.add(None);
            }
        }

        if in_flight.is_some_and(Json::is_true) {
            self.inflight
                .add(Some(revoked), number(row, "inflight_completed_at")?);
            self.rates.still_committed.add(committed_after);
        }
        Ok(())
    }

    fn add_surface(&mut self, surface: Json, revoked: Millis) -> Result<()> {
        let name = surface.get("name").and_then(Json::str).unwrap_or_default();
        if self.authority.iter().all(|(known, _)| *known != name) {
            self.authority.push((name.to_string(), Interval::default()));
            limits::count(
                "the report",
                self.authority.len(),
                SURFACE_NAMES,
                "surfaces",
            )?;
        }
        let denied = number(surface, "deny_effective_at")?;
        for (_, interval) in self
            .authority
            .iter_mut()
            .filter(|(known, _)| *known == name)
        {
            interval.add(Some(revoked), denied);
        }
        let count = |name| number(surface, name).map(Option::unwrap_or_default);
        self.rates.let_in.of = self.rates.let_in.of.saturating_add(count("calls")?);
        self.rates.let_in.count = self
            .rates
            .let_in
            .count
            .saturating_add(count("calls_let_in")?);
        Ok(())
    }

    /// Returns when the effect committed.
    fn add_effect(&mut self, effect: Json, denied: Option<Millis>) -> Result<Option<Millis>> {
        let [stands, duplicate] = effect
            .members(["stands", "duplicate"])
            .map(|it| it.is_some_and(Json::is_true));
        let committed = number(effect, "committed_at")?;
        let verified = number(effect, "verified_at")?.filter(|_| !stands);
        self.reconcile.add(committed, verified);
        self.rates
            .compensated
            .add(Some(!stands || number(effect, "compensated_at")?.is_some()));
        // With no read-back, nobody has seen what the undo left.
        self.rates
            .restored
            .add((stands || verified.is_some()).then_some(!stands));
        self.rates.stray_effects.add(match denied {
            Some(denied) if !duplicate => committed.map(|at| at > denied),
            _ => Some(duplicate),
        });
        Ok(committed)
    }

    fn into_figures(self, has_two_clocks: bool) -> Figures {
        let of_surface = |(name, interval): (String, Interval)| Distribution {
            surface: Some(name),
            ..interval.into_distribution(false)
        };
        Figures {
            rows: self.rows,
            revoked: self.revoked,
            t_authority: self.authority.into_iter().map(of_surface).collect(),
            t_inflight: self.inflight.into_distribution(has_two_clocks),
            t_reconcile: self.reconcile.into_distribution(false),
            rates: self.rates,
        }
    }
}

#[derive(Default)]
struct Interval {
    samples: Vec<i64>,
    unresolved: usize,
}

impl Interval {
    fn add(&mut self, from: Option<Millis>, to: Option<Millis>) {
        match from.zip(to) {
            Some((from, to)) => self.samples.push(to.cast_signed() - from.cast_signed()),
            None => self.unresolved += 1,
        }
    }

    /// By nearest rank. An unresolved case ranks above every sample, as it may yet take any time.
    fn percentile(&self, percent: usize) -> Option<i64> {
        let cases = self.samples.len() + self.unresolved;
        let rank = (cases * percent).div_ceil(100);
        let sample = self.samples.get(rank.checked_sub(1)?)?;
        (cases - rank >= CASES_BEYOND).then_some(*sample)
    }

    fn into_distribution(mut self, two_clocks: bool) -> Distribution {
        // A heap sorts with far less code than `sort_unstable` does.
        self.samples = BinaryHeap::from(self.samples).into_sorted_vec();
        Distribution {
            of: self.samples.len() + self.unresolved,
            unresolved: self.unresolved,
            negative: self.samples.partition_point(|sample| *sample < 0),
            two_clocks,
            p50: self.percentile(50),
            p90: self.percentile(90),
            p99: self.percentile(99),
            samples: self.samples,
            surface: None,
        }
    }
}

#[derive(Default, Serialize)]
struct Rate {
    count: u64,
    of: u64,
    unresolved: u64,
}

impl Rate {
    fn add(&mut self, case: Option<bool>) {
        self.of += 1;
        self.count += u64::from(case == Some(true));
        self.unresolved += u64::from(case.is_none());
    }
}

fn number(holder: Json, name: &str) -> Result<Option<u64>> {
    let read = |value: Json| {
        let number = value.read().filter(|number| *number <= limits::INTEGER);
        number.ok_or_else(|| Error::invalid(format!("{name} is neither null nor a whole number")))
    };
    holder.get(name).map(read).transpose()
}

fn each(list: Option<Json>, mut visit: impl FnMut(Json) -> Result<()>) -> Result<()> {
    let mut result = Ok(());
    if let Some(list) = list {
        if !list.is_array() {
            return Err(Error::invalid("effects and surfaces are lists"));
        }
        list.each_item(&mut |item| {
            if result.is_ok() {
                result = visit(item);
            }
        });
    }
    result
}
