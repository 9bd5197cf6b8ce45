-- What SQLite says in its own way. Connections use WAL and synchronous=FULL, and a transaction
-- that writes starts with BEGIN IMMEDIATE.

-- name: claim_due_delegations
-- Moves the wake-up to @until, so that workers share the work and a state that cannot be read does
-- not come first for ever. @protocols, which this worker can perform, and @busy, the suppliers that
-- have their share of it, are JSON arrays.
UPDATE holdback_delegations SET wake_at = @until
WHERE id IN (
    SELECT id FROM holdback_delegations
    WHERE delegator = @delegator AND wake_at <= @now
      AND protocol IN (SELECT value FROM json_each(@protocols))
      AND supplier NOT IN (SELECT value FROM json_each(@busy))
    ORDER BY wake_at LIMIT @limit)
RETURNING id, revision, state, budget, supplier;

-- name: claim_due_ledgers
UPDATE holdback_ledgers SET wake_at = @until
WHERE (delegator, id) IN (
    SELECT delegator, id FROM holdback_ledgers WHERE wake_at <= @now ORDER BY wake_at LIMIT @limit)
RETURNING delegator, id;

-- name: find_schema
-- A row if the schema exists, so that opening a store need not wait for its writers.
SELECT name FROM sqlite_master WHERE name = 'holdback_meta';
