-- From schema version 1, in both dialects.
--
-- Every transaction of the release that wrote it names a table or a column that is gone after this.
-- So a process of that release which is still running fails on its next write, and cannot move
-- money behind the journal's back.

DROP INDEX holdback_delegations_due;
DROP INDEX holdback_delegations_open;
ALTER TABLE holdback_delegations RENAME COLUMN revision TO version;
ALTER TABLE holdback_delegations RENAME COLUMN wake_at TO due_at;
ALTER TABLE holdback_delegations ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE holdback_delegations ADD COLUMN updated_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE holdback_delegations ADD COLUMN charged BIGINT NOT NULL DEFAULT 0;
UPDATE holdback_delegations SET urgent = 1 WHERE due_at IS NOT NULL AND obligation <> 'open';

DROP INDEX holdback_ledgers_due;
ALTER TABLE holdback_ledgers RENAME COLUMN revision TO version;
ALTER TABLE holdback_ledgers RENAME COLUMN wake_at TO due_at;

ALTER TABLE holdback_revoked_suppliers RENAME TO holdback_barred_suppliers;
ALTER TABLE holdback_home RENAME TO holdback_ledger_identity;

-- SQLite cannot drop a CHECK, and this table's forbids any total above the limit.
CREATE TABLE holdback_old_budgets AS SELECT * FROM holdback_budgets;
DROP TABLE holdback_budgets;

-- schema.sql runs here, and creates whatever is missing.

INSERT INTO holdback_budgets (name, version, currency, limit_amount, held, spent, written_off)
SELECT name, 1, currency, amount, held, spent, written_off FROM holdback_old_budgets;
DROP TABLE holdback_old_budgets;

INSERT INTO holdback_requests (id, request) SELECT id, request FROM holdback_payloads;
INSERT INTO holdback_results (id, result)
SELECT id, result FROM holdback_payloads WHERE result IS NOT NULL;
DROP TABLE holdback_payloads;

-- The journal opens with the old balances.
INSERT INTO holdback_journal (id, at, event, budget, currency, held, spent, written_off, limit_amount)
SELECT 'budget:' || name || ':1', CAST(? AS BIGINT), 'opening', name, currency, 0, 0, 0, limit_amount
FROM holdback_budgets;

INSERT INTO holdback_journal (id, at, event, delegation, budget, currency, held, spent, written_off)
SELECT 'delegation:' || id || ':' || version, CAST(? AS BIGINT), 'opening', id, budget, currency,
    held, spent, written_off
FROM holdback_delegations;
