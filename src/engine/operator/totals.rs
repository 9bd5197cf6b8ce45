//! The checks that span tables: budgets, the journal, and rows whose state is gone.
//!
//! Each sum is one SQL statement, so that it sees one instant while workers commit.

use super::{Finding, Subject};
use crate::engine::books::{journal, tags};
use crate::engine::context::{Context, Flow};
use crate::engine::store::tables::{Budget, JournalEntry};
use crate::engine::store::{Row, column};
use crate::error::Result;
use crate::json;

/// A business key with an empty id names nothing: a chain has blocked it.
const LOST_DELEGATIONS: &str = "SELECT id FROM holdback_records \
    UNION SELECT id FROM holdback_requests UNION SELECT id FROM holdback_results \
    UNION SELECT id FROM holdback_keys WHERE id <> '' \
    UNION SELECT delegation FROM holdback_journal WHERE delegation IS NOT NULL \
    EXCEPT SELECT id FROM holdback_delegations ORDER BY 1 LIMIT 10000";

const LOST_LEDGERS: &str = "SELECT delegator, id FROM holdback_ledger_records \
    UNION SELECT delegator, id FROM holdback_effects \
    EXCEPT SELECT delegator, id FROM holdback_ledgers ORDER BY 1, 2 LIMIT 10000";

/// Each budget and each period, by its tag and in each currency that names it, beside the sums of
/// its delegations and its entries.
const ACCOUNTS: &str = "SELECT s.*, a.currency AS own_currency, a.held, a.spent, a.written_off \
    FROM ( \
        SELECT tag, currency, \
            CAST(SUM(held * (1 - is_entry)) AS BIGINT) AS sum_held, \
            CAST(SUM(spent * (1 - is_entry)) AS BIGINT) AS sum_spent, \
            CAST(SUM(written_off * (1 - is_entry)) AS BIGINT) AS sum_written_off, \
            CAST(SUM(held * is_entry) AS BIGINT) AS journal_held, \
            CAST(SUM(spent * is_entry) AS BIGINT) AS journal_spent, \
            CAST(SUM(written_off * is_entry) AS BIGINT) AS journal_written_off \
        FROM ( \
            SELECT tag, currency, held, spent + charged AS spent, \
                written_off + written_off_since AS written_off, 0 AS is_entry \
            FROM holdback_delegation_tags JOIN holdback_delegations USING (opened_at, id) \
            UNION ALL SELECT tag, currency, held, spent, written_off, 1 \
            FROM holdback_journal_tags JOIN holdback_journal USING (at, id) \
            UNION ALL SELECT tag, currency, 0, 0, 0, 0 FROM (STORED) stored_accounts \
        ) parts WHERE tag LIKE 'budget:%' OR tag LIKE 'period:%' GROUP BY tag, currency \
    ) s LEFT JOIN (STORED) a ON a.tag = s.tag ORDER BY s.tag, s.currency";

const STORED: &str = "SELECT 'budget:' || name AS tag, currency, held, spent, written_off \
    FROM holdback_budgets \
    UNION ALL SELECT 'period:' || p.period || ':' || p.budget, b.currency, p.held, p.spent, p.written_off \
    FROM holdback_periods p JOIN holdback_budgets b ON b.name = p.budget";

pub(super) const TOTALS: [&str; 3] = ["held", "spent", "written_off"];

/// Gives the number of budgets that were checked, and the faults.
pub(super) fn check(cx: &mut Context) -> Flow<(u64, Vec<Finding>)> {
    let [lost, lost_ledgers, accounts] = [
        ("lost_delegations", LOST_DELEGATIONS),
        ("lost_ledgers", LOST_LEDGERS),
        ("account_totals", &ACCOUNTS.replace("STORED", STORED)),
    ]
    .map(|(name, text)| cx.store.query(name, text, Vec::new()));
    let (checked, changed) = terms(cx)?;

    let mut findings = Vec::new();
    for (kind, rows) in [
        (Subject::Delegation, lost?),
        (Subject::LedgerState, lost_ledgers?),
    ] {
        for row in &rows {
            findings.push(Finding {
                kind,
                id: column(row, "id")?,
                delegator: column(row, "delegator")?,
                problem: "its state is missing, and other rows name it".to_owned(),
            });
        }
    }
    for row in &accounts? {
        let tag: String = column(row, "tag")?;
        findings.extend(problems(row)?.into_iter().map(|it| about(&tag, it)));
    }
    findings.extend(changed);
    Ok((checked.len() as u64, findings))
}

/// Every budget's name, and a fault for each whose terms are not those of its latest entry. An
/// entry never changes, so these need not be read at one instant.
pub(super) fn terms(cx: &mut Context) -> Flow<(Vec<String>, Vec<Finding>)> {
    let budgets = cx.store.all::<Budget>(None, &[])?;
    let entries = (budgets.iter()).map(|it| cx.store.get::<JournalEntry>(&[it.entry_id().into()]));
    let mut findings = Vec::new();
    for (budget, entry) in budgets.iter().zip(Vec::from_iter(entries)) {
        let (limit, terms) = (budget.limit_amount, budget.terms().ok());
        let booked = entry?.map(journal::entry).and_then(Result::ok);
        let problem = match booked.and_then(|it| it.limit.zip(it.terms)) {
            None => "its limit has no entry in the journal".to_owned(),
            Some((booked, _)) if booked != limit => {
                format!("its limit is {limit} minor units, and the journal says {booked}")
            }
            Some((_, booked)) if Some(&booked) != terms.as_ref() => {
                let (terms, booked) = (json::write(&terms), json::write(&booked));
                format!("its terms are {terms}, and the journal says {booked}")
            }
            Some(_) => continue,
        };
        findings.push(about(&tags::budget(&budget.name), problem));
    }
    Ok((budgets.into_iter().map(|it| it.name).collect(), findings))
}

/// A fault in the budget or the period that has this tag.
pub(super) fn about(tag: &str, problem: String) -> Finding {
    let (name, period) = tags::account_of(tag).unwrap_or_default();
    Finding {
        kind: Subject::Budget,
        id: name,
        delegator: None,
        problem: match period.as_str() {
            "" => problem,
            _ => format!("in the period {period}, {problem}"),
        },
    }
}

fn problems(row: &Row) -> Result<Vec<String>> {
    let currency: String = column(row, "currency")?;
    match column::<Option<String>>(row, "own_currency")? {
        None => {
            return Ok(vec![
                "it is missing, and delegations or the journal name it".to_owned(),
            ]);
        }
        Some(own) if own != currency => {
            return Ok(vec![format!("it is in {own}, and has holds in {currency}")]);
        }
        Some(_) => {}
    }
    let mut problems = Vec::new();
    for total in TOTALS {
        let own: i64 = column(row, total)?;
        let summed: i64 = column(row, &format!("sum_{total}"))?;
        let booked: i64 = column(row, &format!("journal_{total}"))?;
        if (summed, booked) != (own, own) {
            problems.push(format!(
                "its total {total} is {own} minor units, and its delegations add up to {summed}, \
                 and its journal entries to {booked}"
            ));
        }
    }
    Ok(problems)
}
