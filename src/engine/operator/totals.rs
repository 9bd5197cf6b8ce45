//! The checks that span tables: budgets, the journal, and rows whose state is gone.
//!
//! Each is one SQL statement, so that it sees one instant while workers commit.

use super::{Finding, Subject};
use crate::engine::context::{Context, Flow};
use crate::engine::store::{Row, column};
use crate::error::Result;

/// A business key with an empty id names nothing: a chain has blocked it.
const LOST_DELEGATIONS: &str = "SELECT id FROM holdback_records \
    UNION SELECT id FROM holdback_requests UNION SELECT id FROM holdback_results \
    UNION SELECT id FROM holdback_keys WHERE id <> '' \
    UNION SELECT delegation FROM holdback_journal WHERE delegation IS NOT NULL \
    EXCEPT SELECT id FROM holdback_delegations ORDER BY 1 LIMIT 10000";

const LOST_LEDGERS: &str = "SELECT delegator, id FROM holdback_ledger_records \
    UNION SELECT delegator, id FROM holdback_effects \
    EXCEPT SELECT delegator, id FROM holdback_ledgers ORDER BY 1, 2 LIMIT 10000";

/// Delegations whose entries do not add up to their columns. With no entry, the sums are null.
const MISBOOKED_DELEGATIONS: &str = "SELECT d.id, d.delegator, d.held, d.spent + d.charged AS spent, d.written_off, \
        j.held AS journal_held, j.spent AS journal_spent, j.written_off AS journal_written_off \
    FROM holdback_delegations d LEFT JOIN ( \
        SELECT delegation, CAST(SUM(held) AS BIGINT) AS held, CAST(SUM(spent) AS BIGINT) AS spent, \
            CAST(SUM(written_off) AS BIGINT) AS written_off \
        FROM holdback_journal WHERE delegation IS NOT NULL GROUP BY delegation \
    ) j ON j.delegation = d.id \
    WHERE j.delegation IS NULL \
        OR (j.held, j.spent, j.written_off) <> (d.held, d.spent + d.charged, d.written_off) \
    ORDER BY d.id LIMIT 10000";

/// Each budget, in each currency that names it, beside the sums of its delegations and its entries.
const BUDGETS: &str = "SELECT s.*, b.currency AS own_currency, b.held, b.spent, b.written_off, \
        b.limit_amount, l.limit_amount AS journal_limit \
    FROM ( \
        SELECT budget, currency, \
            CAST(SUM(held * (1 - is_entry)) AS BIGINT) AS sum_held, \
            CAST(SUM(spent * (1 - is_entry)) AS BIGINT) AS sum_spent, \
            CAST(SUM(written_off * (1 - is_entry)) AS BIGINT) AS sum_written_off, \
            CAST(SUM(held * is_entry) AS BIGINT) AS journal_held, \
            CAST(SUM(spent * is_entry) AS BIGINT) AS journal_spent, \
            CAST(SUM(written_off * is_entry) AS BIGINT) AS journal_written_off \
        FROM ( \
            SELECT budget, currency, held, spent + charged AS spent, written_off, 0 AS is_entry \
            FROM holdback_delegations \
            UNION ALL SELECT budget, currency, held, spent, written_off, 1 FROM holdback_journal \
            UNION ALL SELECT name, currency, 0, 0, 0, 0 FROM holdback_budgets \
        ) parts WHERE budget IS NOT NULL GROUP BY budget, currency \
    ) s \
    LEFT JOIN holdback_budgets b ON b.name = s.budget \
    LEFT JOIN holdback_journal l ON l.id = 'budget:' || b.name || ':' || b.version \
    ORDER BY s.budget, s.currency";

const TOTALS: [&str; 3] = ["held", "spent", "written_off"];

/// Gives the number of budgets that were checked, and the faults.
pub(super) fn check(cx: &mut Context) -> Flow<(u64, Vec<Finding>)> {
    let [lost, lost_ledgers, misbooked, budgets] = [
        ("lost_delegations", LOST_DELEGATIONS),
        ("lost_ledgers", LOST_LEDGERS),
        ("misbooked_delegations", MISBOOKED_DELEGATIONS),
        ("budget_totals", BUDGETS),
    ]
    .map(|(name, text)| cx.store.query(name, text, Vec::new()));
    let (lost, lost_ledgers, misbooked, budgets) = (lost?, lost_ledgers?, misbooked?, budgets?);

    let mut findings = Vec::new();
    let mut found = |kind, row: &Row, id, problem| {
        findings.push(Finding {
            kind,
            id: column(row, id)?,
            delegator: column(row, "delegator")?,
            problem,
        });
        Result::<()>::Ok(())
    };
    for (kind, rows) in [
        (Subject::Delegation, lost),
        (Subject::LedgerState, lost_ledgers),
    ] {
        for row in &rows {
            let problem = "its state is missing, and other rows name it";
            found(kind, row, "id", problem.to_owned())?;
        }
    }
    for row in &misbooked {
        found(Subject::Delegation, row, "id", misbooking(row)?)?;
    }
    let mut checked = 0;
    for row in &budgets {
        let currency: String = column(row, "currency")?;
        let problems = match column::<Option<String>>(row, "own_currency")? {
            None => vec!["it is missing, and delegations or the journal name it".to_owned()],
            Some(own) if own != currency => {
                vec![format!("it is in {own}, and has holds in {currency}")]
            }
            Some(_) => {
                checked += 1;
                budget_problems(row)?
            }
        };
        for problem in problems {
            found(Subject::Budget, row, "budget", problem)?;
        }
    }
    Ok((checked, findings))
}

fn misbooking(row: &Row) -> Result<String> {
    for total in TOTALS {
        let own: i64 = column(row, total)?;
        if let Some(booked) = column::<Option<i64>>(row, &format!("journal_{total}"))?
            && booked != own
        {
            return Ok(format!(
                "its {total} is {own} minor units, and its journal entries add up to {booked}"
            ));
        }
    }
    Ok("it has no entry in the journal".to_owned())
}

fn budget_problems(row: &Row) -> Result<Vec<String>> {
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
    let limit: i64 = column(row, "limit_amount")?;
    match column::<Option<i64>>(row, "journal_limit")? {
        Some(booked) if booked == limit => {}
        Some(booked) => problems.push(format!(
            "its limit is {limit} minor units, and the journal says {booked}"
        )),
        None => problems.push("its limit has no entry in the journal".to_owned()),
    }
    Ok(problems)
}
