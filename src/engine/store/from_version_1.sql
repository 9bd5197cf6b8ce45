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
ALTER TABLE holdback_delegations ADD COLUMN written_off_since BIGINT NOT NULL DEFAULT 0;
ALTER TABLE holdback_delegations ADD COLUMN closed_at BIGINT;
ALTER TABLE holdback_delegations ADD COLUMN order_key TEXT;
ALTER TABLE holdback_delegations ADD COLUMN tags TEXT NOT NULL DEFAULT '';
ALTER TABLE holdback_delegations ADD COLUMN summary TEXT;
ALTER TABLE holdback_delegations ADD COLUMN unsettled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE holdback_delegations ADD COLUMN attention_at BIGINT;
ALTER TABLE holdback_delegations ADD COLUMN at_risk BIGINT;
UPDATE holdback_delegations SET urgent = 1 WHERE due_at IS NOT NULL AND obligation <> 'open';
UPDATE holdback_delegations SET tags = 'budget:' || budget WHERE budget IS NOT NULL;
-- Only a state knows when it needs a person. Too early a time is safe, since a list asks the state.
UPDATE holdback_delegations SET unsettled = 1, attention_at = opened_at
WHERE reason IS NULL OR disputed = 1;
UPDATE holdback_delegations SET at_risk = amount
WHERE disputed = 1 OR obligation IN ('escalated', 'compensation_unconfirmed');

DROP INDEX holdback_ledgers_due;
ALTER TABLE holdback_ledgers RENAME COLUMN revision TO version;
ALTER TABLE holdback_ledgers RENAME COLUMN wake_at TO due_at;

ALTER TABLE holdback_revoked_suppliers RENAME TO holdback_barred_suppliers;
ALTER TABLE holdback_home RENAME TO holdback_ledger_identity;

-- SQLite cannot drop a CHECK, and this table's forbids any total above the limit.
CREATE TABLE holdback_old_budgets AS SELECT * FROM holdback_budgets;
DROP TABLE holdback_budgets;

-- The schema runs here, and creates whatever is missing.

INSERT INTO holdback_budgets (name, version, currency, limit_amount, held, spent, written_off)
SELECT name, 1, currency, amount, held, spent, written_off FROM holdback_old_budgets;
DROP TABLE holdback_old_budgets;

INSERT INTO holdback_requests (id, request) SELECT id, request FROM holdback_payloads;
INSERT INTO holdback_results (id, result)
SELECT id, result FROM holdback_payloads WHERE result IS NOT NULL;
DROP TABLE holdback_payloads;

INSERT INTO holdback_delegation_tags (tag, opened_at, id)
SELECT tags, opened_at, id FROM holdback_delegations WHERE tags <> '';

-- The journal opens with the old balances.
INSERT INTO holdback_journal (id, at, event, tags, currency, held, spent, written_off, limit_amount, terms)
SELECT 'budget:' || name || ':00000001', CAST(? AS BIGINT), 'opening', 'budget:' || name, currency,
    0, 0, 0, limit_amount, '{}'
FROM holdback_budgets;

INSERT INTO holdback_journal (id, at, event, delegation, supplier, tags, currency, held, spent, written_off)
SELECT 'delegation:' || id || ':00000000:00', CAST(? AS BIGINT), 'opening', id, supplier, tags, currency,
    held, spent, written_off
FROM holdback_delegations;

INSERT INTO holdback_journal_tags (tag, at, id)
SELECT tags, at, id FROM holdback_journal WHERE tags <> '';
