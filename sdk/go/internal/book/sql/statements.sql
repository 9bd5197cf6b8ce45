-- The statements that every SDK runs, in both dialects. Each follows its `-- name:` line, and
-- `@name` is a parameter. Flags are the integers 0 and 1. A write whose comment says "No row"
-- guards a transaction: if it changes no row, roll back.

-- name: read_meta
SELECT value FROM holdback_meta WHERE name = @name;

-- name: init_meta
INSERT INTO holdback_meta (name, value) VALUES (@name, @value) ON CONFLICT (name) DO NOTHING;

-- name: set_budget
-- No row: the budget is in another currency, or already uses more than the new limit.
INSERT INTO holdback_budgets (name, currency, amount) VALUES (@name, @currency, @amount)
ON CONFLICT (name) DO UPDATE SET amount = excluded.amount
WHERE holdback_budgets.currency = excluded.currency
  AND holdback_budgets.held + holdback_budgets.spent + holdback_budgets.written_off <= excluded.amount;

-- name: read_budget
SELECT name, currency, amount, held, spent, written_off FROM holdback_budgets WHERE name = @name;

-- name: apply_budget_delta
-- No row: the budget is missing, in another currency, or would go past its limit.
UPDATE holdback_budgets
SET held = held + @held, spent = spent + @spent, written_off = written_off + @written_off
WHERE name = @name AND currency = @currency
  AND held + @held + spent + @spent + written_off + @written_off <= amount;

-- name: insert_delegation
-- No row: the id is taken, or the supplier's identity is revoked.
INSERT INTO holdback_delegations (
    id, revision, state, protocol, delegator, supplier, business_key, budget, currency, amount,
    opened_at, task, task_id, obligation, authority, reason, disputed, held, spent, written_off,
    released, last_error, wake_at)
SELECT
    @id, 1, @state, @protocol, @delegator, CAST(@supplier AS TEXT), @business_key, @budget, @currency,
    @amount, @opened_at, @task, @task_id, @obligation, @authority, @reason, @disputed, @held, @spent,
    @written_off, @released, @last_error, @wake_at
WHERE NOT EXISTS (SELECT 1 FROM holdback_revoked_suppliers WHERE supplier = CAST(@supplier AS TEXT))
ON CONFLICT (id) DO NOTHING;

-- name: update_delegation
-- No row: another process saved first. Load again, and repeat the call.
UPDATE holdback_delegations
SET revision = revision + 1, state = @state, task = @task, task_id = @task_id,
    obligation = @obligation, authority = @authority, reason = @reason, disputed = @disputed,
    held = @held, spent = @spent, written_off = @written_off, released = @released,
    last_error = @last_error, wake_at = @wake_at
WHERE id = @id AND revision = @revision;

-- name: load_delegation
SELECT id, revision, state, budget FROM holdback_delegations WHERE id = @id;

-- name: load_delegation_by_key
SELECT d.id, d.revision, d.state, d.budget
FROM holdback_keys k JOIN holdback_delegations d ON d.id = k.id
WHERE k.delegator = @delegator AND k.business_key = @business_key;

-- name: claim_key
-- @holder is the id that the key named when `claim` was asked, or null.
-- No row: another process claimed the key first. Load its holder, and ask `claim` again.
INSERT INTO holdback_keys (delegator, business_key, id) VALUES (@delegator, @business_key, @id)
ON CONFLICT (delegator, business_key) DO UPDATE SET id = excluded.id WHERE holdback_keys.id = @holder;

-- name: insert_request
INSERT INTO holdback_payloads (id, request) VALUES (@id, @request);

-- name: save_result
UPDATE holdback_payloads SET result = @result WHERE id = @id;

-- name: load_payload
SELECT request, result FROM holdback_payloads WHERE id = @id;

-- name: insert_record
INSERT INTO holdback_records (id, seq, line) VALUES (@id, @seq, @line);

-- name: load_records
SELECT line FROM holdback_records WHERE id = @id ORDER BY seq;

-- name: next_delegation_wake
SELECT wake_at FROM holdback_delegations
WHERE delegator = @delegator AND wake_at > @now ORDER BY wake_at LIMIT 1;

-- name: revoke_supplier
INSERT INTO holdback_revoked_suppliers (supplier, revoked_at) VALUES (@supplier, @now)
ON CONFLICT (supplier) DO NOTHING;

-- name: is_supplier_revoked
SELECT revoked_at FROM holdback_revoked_suppliers WHERE supplier = @supplier;

-- name: open_delegations_of_supplier
SELECT id FROM holdback_delegations WHERE supplier = @supplier AND reason IS NULL ORDER BY opened_at;

-- name: open_delegations
-- @supplier may be null, for all of them.
SELECT id, revision, state, budget FROM holdback_delegations
WHERE delegator = @delegator AND reason IS NULL AND supplier = COALESCE(CAST(@supplier AS TEXT), supplier)
ORDER BY opened_at, id;

-- name: exposure
SELECT currency, obligation, COUNT(*) AS delegations, CAST(SUM(held) AS BIGINT) AS held,
    MIN(opened_at) AS oldest_opened_at
FROM holdback_delegations WHERE delegator = @delegator AND reason IS NULL
GROUP BY currency, obligation;

-- name: load_ledger
-- Always one row, so that the home is read with the state. With no state, its columns are null.
SELECT h.ledger, h.purged_through, l.revision, l.state
FROM holdback_home h LEFT JOIN holdback_ledgers l ON l.delegator = @delegator AND l.id = @id;

-- name: init_home
INSERT INTO holdback_home (only_row, ledger) VALUES (1, @ledger) ON CONFLICT (only_row) DO NOTHING;

-- name: read_home
SELECT ledger, purged_through FROM holdback_home;

-- name: find_ledger_by_task
SELECT delegator, id FROM holdback_ledgers WHERE task_id = @task_id;

-- name: is_fenced
SELECT fenced FROM holdback_ledgers WHERE delegator = @delegator AND id = @id;

-- name: insert_ledger
-- No row: another process saved first. Load again, and repeat the call.
INSERT INTO holdback_ledgers (
    delegator, id, revision, state, task_id, phase, fenced, finished, attention, opened_at,
    updated_at, last_error, wake_at)
VALUES (
    @delegator, @id, 1, @state, @task_id, @phase, @fenced, @finished, @attention, @opened_at,
    @now, @last_error, @wake_at)
ON CONFLICT (delegator, id) DO NOTHING;

-- name: update_ledger
-- No row: another process saved first. Load again, and repeat the call.
UPDATE holdback_ledgers
SET revision = revision + 1, state = @state, task_id = @task_id, phase = @phase, fenced = @fenced,
    finished = @finished, attention = @attention, updated_at = @now, last_error = @last_error,
    wake_at = @wake_at
WHERE delegator = @delegator AND id = @id AND revision = @revision;

-- name: insert_effect
INSERT INTO holdback_effects (delegator, id, effect_key, kind, arguments)
VALUES (@delegator, @id, @effect_key, @kind, @arguments)
ON CONFLICT (delegator, id, effect_key) DO NOTHING;

-- name: save_effect_result
UPDATE holdback_effects SET result = @result
WHERE delegator = @delegator AND id = @id AND effect_key = @effect_key AND result IS NULL;

-- name: load_effect
SELECT arguments, result FROM holdback_effects
WHERE delegator = @delegator AND id = @id AND effect_key = @effect_key;

-- name: insert_ledger_record
INSERT INTO holdback_ledger_records (delegator, id, seq, line) VALUES (@delegator, @id, @seq, @line);

-- name: load_ledger_records
SELECT line FROM holdback_ledger_records WHERE delegator = @delegator AND id = @id ORDER BY seq;

-- name: next_ledger_wake
SELECT wake_at FROM holdback_ledgers WHERE wake_at > @now ORDER BY wake_at LIMIT 1;

-- name: completed_children
-- In the gate's store: onward delegations, whose business key is 'onward:' and an effect's key.
SELECT id, business_key FROM holdback_delegations
WHERE delegator = @delegator AND reason IS NULL AND task = 'completed' AND opened_at <= @before
  AND business_key LIKE 'onward:%';

-- name: standing_parent
-- In the ledger's store: the work that has this effect, if it has stood completed since @before.
SELECT l.id FROM holdback_effects e JOIN holdback_ledgers l ON l.delegator = e.delegator AND l.id = e.id
WHERE e.effect_key = @effect_key AND l.phase = 'completed' AND l.updated_at <= @before;
