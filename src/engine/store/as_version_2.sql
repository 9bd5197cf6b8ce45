-- Goes before a query, and shows it a store of schema version 1 as `from_version_1.sql` would leave
-- it. In PostgreSQL, `main.` is left out: only SQLite would take such a name for the view itself.

WITH holdback_delegations AS (
    SELECT *, revision AS version, wake_at AS due_at, 0 AS urgent, 0 AS updated_at, 0 AS charged
    FROM main.holdback_delegations
), holdback_budgets AS (
    SELECT *, 1 AS version, amount AS limit_amount FROM main.holdback_budgets
), holdback_journal AS (
    SELECT 'budget:' || name || ':1' AS id, CAST(NULL AS TEXT) AS delegation, name AS budget, currency,
        0 AS held, 0 AS spent, 0 AS written_off, limit_amount
    FROM holdback_budgets
    UNION ALL
    SELECT 'delegation:' || id || ':' || version, id, budget, currency, held, spent, written_off, NULL
    FROM holdback_delegations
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
