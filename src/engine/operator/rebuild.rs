//! Rebuilds each budget's balances from the journal, on a store that cannot add up.
//!
//! The entries are read over many steps, so a worker's commit can come between and look like
//! damage. A difference is therefore believed only if the next reading finds the very same one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::totals::{self, TOTALS};
use super::{Checked, Finding, LARGEST_PAGE, Reply, Stage};
use crate::engine::books::{budgets, tags};
use crate::engine::context::{Context, Flow, Then};
use crate::engine::store::tables::{JOURNAL_BY_TAG, JournalEntry, Period};
use crate::engine::store::{Cursor, Scan};

/// A budget that moves during each of this many readings is left unchecked, and is not counted.
const READINGS: u8 = 5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Rebuilding {
    /// The last is being read.
    budgets: Vec<String>,
    readings: u8,
    after: Option<Cursor>,
    /// By the tag of the budget, or of one of its periods.
    sums: BTreeMap<String, [i64; 3]>,
    suspected: Vec<(String, String)>,
    checked: u64,
    findings: Vec<Finding>,
}

pub(super) fn start(cx: &mut Context) -> Flow {
    let (budgets, findings) = totals::terms(cx)?;
    Ok(Then::next(Stage::Rebuilding(Rebuilding {
        budgets,
        findings,
        ..Rebuilding::default()
    })))
}

impl Rebuilding {
    pub(super) fn run(mut self, cx: &mut Context) -> Flow {
        let Some(name) = self.budgets.last().cloned() else {
            return Ok(Then::reply(Reply::Verified {
                checked: Checked {
                    budgets: self.checked,
                    ..Checked::default()
                },
                findings: self.findings,
                after: None,
            }));
        };
        let page = cx.store.scan::<JournalEntry>(&Scan {
            index: Some(&JOURNAL_BY_TAG),
            prefix: vec![tags::budget(&name).into()],
            after: self.after.take(),
            limit: LARGEST_PAGE,
            ..Scan::default()
        })?;
        for entry in page.rows {
            let is_its_own = |tag: &&str| tags::account_of(tag).is_some_and(|it| it.0 == name);
            for tag in entry.tags.lines().filter(is_its_own) {
                let sums = self.sums.entry(tag.to_owned()).or_default();
                for (sum, by) in sums.iter_mut().zip(entry.totals()) {
                    *sum = sum.saturating_add(by);
                }
            }
        }
        self.after = page.next;
        if self.after.is_none() {
            let differences = self.differences(cx, &name)?;
            self.conclude(differences);
        }
        Ok(Then::next(Stage::Rebuilding(self)))
    }

    /// Each with the tag of its account.
    fn differences(&mut self, cx: &mut Context, name: &str) -> Flow<Vec<(String, String)>> {
        let periods = cx.store.all::<Period>(None, &[name.into()]);
        let whole = budgets::existing(cx, name)?.totals();
        let periods = periods?.into_iter();
        let mut stored = BTreeMap::from([(tags::budget(name), whole)]);
        stored.extend(periods.map(|it| (tags::period(name, &it.period), it.totals())));

        let mut sums = std::mem::take(&mut self.sums);
        for tag in stored.keys() {
            sums.entry(tag.clone()).or_default();
        }
        let mut differences = Vec::new();
        for (tag, booked) in sums {
            let own = stored.remove(&tag).unwrap_or_default();
            for ((total, own), booked) in TOTALS.into_iter().zip(own).zip(booked) {
                differences.extend((own.cast_signed() != booked).then(|| {
                    let problem = format!(
                        "its total {total} is {own} minor units, and its journal entries add up to {booked}"
                    );
                    (tag.clone(), problem)
                }));
            }
        }
        Ok(differences)
    }

    fn conclude(&mut self, differences: Vec<(String, String)>) {
        self.readings += 1;
        if differences.is_empty() || differences == self.suspected {
            self.checked += 1;
            let found = differences.into_iter();
            (self.findings).extend(found.map(|(tag, problem)| totals::about(&tag, problem)));
        } else if self.readings < READINGS {
            self.suspected = differences;
            return;
        }
        self.budgets.pop();
        (self.readings, self.suspected) = (0, Vec::new());
    }
}
