-- What PostgreSQL says in its own way. Transactions run at READ COMMITTED, and apply the budget
-- delta last, so that the one contended row is locked briefly and always in the same order.

-- name: lock_schema
-- First in the transaction that creates the schema: IF NOT EXISTS is not safe under a race.
SELECT pg_advisory_xact_lock(hashtext('holdback_schema'));

-- name: lock_supplier_shared
-- Before insert_delegation, so that revoking an identity sees every delegation it did not stop.
SELECT pg_advisory_xact_lock_shared(hashtext('holdback_supplier'), hashtext(@supplier));

-- name: lock_supplier
-- Before revoke_supplier.
SELECT pg_advisory_xact_lock(hashtext('holdback_supplier'), hashtext(@supplier));

-- name: claim_due_delegations
-- As in sqlite.sql.
WITH due AS MATERIALIZED (
    SELECT id FROM holdback_delegations
    WHERE delegator = @delegator AND wake_at <= @now
      AND protocol IN (SELECT json_array_elements_text(CAST(CAST(@protocols AS TEXT) AS JSON)))
      AND supplier NOT IN (SELECT json_array_elements_text(CAST(CAST(@busy AS TEXT) AS JSON)))
    ORDER BY wake_at LIMIT @limit FOR UPDATE SKIP LOCKED)
UPDATE holdback_delegations d SET wake_at = @until FROM due WHERE d.id = due.id
RETURNING d.id, d.revision, d.state, d.budget, d.supplier;

-- name: claim_due_ledgers
WITH due AS MATERIALIZED (
    SELECT delegator, id FROM holdback_ledgers
    WHERE wake_at <= @now ORDER BY wake_at LIMIT @limit FOR UPDATE SKIP LOCKED)
UPDATE holdback_ledgers l SET wake_at = @until FROM due
WHERE l.delegator = due.delegator AND l.id = due.id
RETURNING l.delegator, l.id;

-- name: find_schema
SELECT 1 AS found WHERE to_regclass('holdback_meta') IS NOT NULL;
