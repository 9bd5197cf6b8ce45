-- The statements of the `holdback` command, in both dialects. A `page_` statement gives the rows
-- after a primary key, in its order, so that a store of any size is read a little at a time.

-- name: page_delegations
-- Those that are held or disputed, or with @closed all of them. @supplier may be null.
SELECT * FROM holdback_delegations
WHERE id > @after AND (reason IS NULL OR disputed = 1 OR @closed = 1)
  AND supplier = COALESCE(CAST(@supplier AS TEXT), supplier)
ORDER BY id LIMIT @limit;

-- name: read_delegation
SELECT * FROM holdback_delegations WHERE id = @id;

-- name: count_delegations
SELECT COUNT(*) AS delegations, COUNT(CASE WHEN reason IS NULL OR disputed = 1 THEN 1 END) AS unsettled
FROM holdback_delegations;

-- name: search_delegations
SELECT id FROM holdback_delegations WHERE id = @text OR business_key = @text OR task_id = @text;

-- name: find_key_holders
SELECT id FROM holdback_keys WHERE business_key = @text;

-- name: search_receipt_records
-- @quoted is a JSON string. REPLACE finds it with no pattern to escape, in both dialects.
SELECT id, line FROM holdback_records
WHERE REPLACE(line, CAST(@quoted AS TEXT), '') <> line AND line LIKE '%"receipt_accepted"%';

-- name: list_suppliers
SELECT DISTINCT supplier FROM holdback_delegations;

-- name: list_revoked_suppliers
SELECT supplier FROM holdback_revoked_suppliers;

-- name: list_budgets
SELECT name, currency, amount, held, spent, written_off FROM holdback_budgets ORDER BY name;

-- name: audit_budgets
-- Each budget beside the sums of its delegations. One statement, so that it sees one instant.
SELECT d.budget AS name, d.currency, b.currency AS budget_currency, b.held, b.spent, b.written_off,
    d.held AS sum_held, d.spent AS sum_spent, d.written_off AS sum_written_off
FROM (
    SELECT budget, currency, CAST(SUM(held) AS BIGINT) AS held, CAST(SUM(spent) AS BIGINT) AS spent,
        CAST(SUM(written_off) AS BIGINT) AS written_off
    FROM (
        SELECT budget, currency, held, spent, written_off FROM holdback_delegations WHERE budget IS NOT NULL
        UNION ALL SELECT name, currency, 0, 0, 0 FROM holdback_budgets) parts
    GROUP BY budget, currency) d
LEFT JOIN holdback_budgets b ON b.name = d.budget ORDER BY d.budget;

-- name: lost_delegations
-- Ids that have records, a request or a business key, and no state.
SELECT id FROM holdback_records UNION SELECT id FROM holdback_payloads UNION SELECT id FROM holdback_keys
EXCEPT SELECT id FROM holdback_delegations;

-- name: unclaimed_keys
-- Delegations whose business key is free again, so that the same call would order twice.
SELECT d.id FROM holdback_delegations d
WHERE d.business_key IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM holdback_keys k WHERE k.delegator = d.delegator AND k.business_key = d.business_key);

-- The supplier's side.

-- name: page_ledgers
-- Those that need attention, or with @everything all of them.
SELECT * FROM holdback_ledgers
WHERE (delegator, id) > (@after_delegator, @after) AND (attention = 1 OR @everything = 1)
ORDER BY delegator, id LIMIT @limit;

-- name: read_ledger
SELECT * FROM holdback_ledgers WHERE delegator = @delegator AND id = @id;

-- name: count_ledgers
SELECT COUNT(*) AS ledgers FROM holdback_ledgers;

-- name: search_ledgers
SELECT * FROM holdback_ledgers
WHERE id = @text OR task_id = @text
   OR (delegator, id) IN (SELECT delegator, id FROM holdback_effects WHERE effect_key = @text);

-- name: find_effect
SELECT delegator, id FROM holdback_effects WHERE effect_key = @effect_key;

-- name: list_effects
SELECT effect_key, arguments FROM holdback_effects WHERE delegator = @delegator AND id = @id;

-- name: lost_ledgers
SELECT delegator, id FROM holdback_ledger_records UNION SELECT delegator, id FROM holdback_effects
EXCEPT SELECT delegator, id FROM holdback_ledgers;

-- name: page_purgeable
SELECT delegator, id, revision, state, opened_at FROM holdback_ledgers
WHERE (delegator, id) > (@after_delegator, @after)
  AND finished = 1 AND opened_at < @before AND updated_at < @before
ORDER BY delegator, id LIMIT @limit;

-- name: raise_purged_through
-- In the transaction that deletes, so that no step finds a state gone and the mark not yet raised.
UPDATE holdback_home
SET purged_through = CASE WHEN purged_through > @opened_at THEN purged_through ELSE @opened_at END;

-- name: purge_ledger
-- No row: a step was saved since the state was judged finished.
DELETE FROM holdback_ledgers WHERE delegator = @delegator AND id = @id AND revision = @revision;

-- name: purge_effects
DELETE FROM holdback_effects WHERE delegator = @delegator AND id = @id;

-- name: purge_ledger_records
DELETE FROM holdback_ledger_records WHERE delegator = @delegator AND id = @id;

-- name: retire_ledger_id
-- A state's columns were written under the id that the store had then, so `verify` needs them all.
INSERT INTO holdback_meta (name, value)
SELECT 'former_ledger:' || ledger, ledger FROM holdback_home WHERE only_row = 1
ON CONFLICT (name) DO NOTHING;

-- name: set_ledger_id
UPDATE holdback_home SET ledger = @ledger;

-- name: former_ledger_ids
SELECT value FROM holdback_meta WHERE name LIKE 'former_ledger:%';
