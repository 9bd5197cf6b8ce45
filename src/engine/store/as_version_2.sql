-- Goes before a query, and shows it a store of schema version 1 as `from_version_1.sql` would leave
-- it. In PostgreSQL, `main.` is left out: only SQLite would take such a name for the view itself.
-- With NOT MATERIALIZED, a view that is named twice still uses the indexes beneath it.

WITH holdback_delegations AS NOT MATERIALIZED (
    SELECT *, revision AS version, wake_at AS due_at, 0 AS urgent, 0 AS updated_at, 0 AS charged,
        0 AS written_off_since, CAST(NULL AS BIGINT) AS closed_at, CAST(NULL AS TEXT) AS order_key,
        COALESCE('budget:' || budget, '') AS tags, CAST(NULL AS TEXT) AS summary,
        CASE WHEN reason IS NULL OR disputed = 1 THEN 1 ELSE 0 END AS unsettled,
        CASE WHEN reason IS NULL OR disputed = 1 THEN opened_at END AS attention_at,
        CASE WHEN disputed = 1 OR obligation IN ('escalated', 'compensation_unconfirmed')
            THEN amount END AS at_risk
    FROM main.holdback_delegations
), holdback_delegation_tags AS NOT MATERIALIZED (
    SELECT tags AS tag, opened_at, id FROM holdback_delegations WHERE tags <> ''
), holdback_budgets AS NOT MATERIALIZED (
    SELECT *, 1 AS version, amount AS limit_amount, CAST(NULL AS TEXT) AS parent,
        CAST(NULL AS TEXT) AS period, CAST(NULL AS BIGINT) AS per_call, CAST(NULL AS TEXT) AS supplier,
        CAST(NULL AS BIGINT) AS approval_over, CAST(NULL AS TEXT) AS approval_keys, 0 AS frozen
    FROM main.holdback_budgets
), holdback_periods AS NOT MATERIALIZED (
    SELECT name AS budget, name AS period, held, spent, written_off FROM holdback_budgets WHERE 1 = 0
), holdback_units AS NOT MATERIALIZED (
    SELECT currency AS code, currency FROM holdback_budgets WHERE 1 = 0
), holdback_journal AS NOT MATERIALIZED (
    SELECT 'budget:' || name || ':00000001' AS id, CAST(0 AS BIGINT) AS at, 'opening' AS event,
        CAST(NULL AS TEXT) AS delegation, CAST(NULL AS BIGINT) AS number, supplier,
        'budget:' || name AS tags, currency,
        CAST(0 AS BIGINT) AS held, CAST(0 AS BIGINT) AS spent, CAST(0 AS BIGINT) AS written_off,
        limit_amount, '{}' AS terms, CAST(NULL AS TEXT) AS made_by, CAST(NULL AS TEXT) AS reason
    FROM holdback_budgets
    UNION ALL
    SELECT 'delegation:' || id || ':00000000:00', opened_at, 'opening', id, NULL, supplier, tags, currency,
        held, spent, written_off, NULL, NULL, NULL, NULL
    FROM holdback_delegations
), holdback_journal_tags AS NOT MATERIALIZED (
    SELECT tags AS tag, at, id FROM holdback_journal WHERE tags <> ''
), holdback_requests AS (
    SELECT id, request FROM holdback_payloads
), holdback_results AS (
    SELECT id, result FROM holdback_payloads WHERE result IS NOT NULL
), holdback_barred_suppliers AS (
    SELECT * FROM holdback_revoked_suppliers
), holdback_ledger_identity AS (
    SELECT * FROM holdback_home
), holdback_ledgers AS (
    SELECT *, revision AS version, wake_at AS due_at FROM main.holdback_ledgers
)
