-- Budgets, units and the journal, in both dialects. `book_tables.rs` must say the same.

CREATE TABLE IF NOT EXISTS holdback_budgets (
    name TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    currency TEXT NOT NULL,
    limit_amount BIGINT NOT NULL,
    held BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    written_off BIGINT NOT NULL,
    parent TEXT,
    period TEXT,
    per_call BIGINT,
    supplier TEXT,
    approval_over BIGINT,
    approval_keys TEXT,
    frozen INTEGER NOT NULL DEFAULT 0
);

CREATE INDEX IF NOT EXISTS holdback_budgets_supplier
ON holdback_budgets (supplier, name) WHERE supplier IS NOT NULL;

CREATE TABLE IF NOT EXISTS holdback_periods (
    budget TEXT NOT NULL,
    period TEXT NOT NULL,
    held BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    written_off BIGINT NOT NULL,
    PRIMARY KEY (budget, period)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdback_units (
    code TEXT PRIMARY KEY,
    currency TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS holdback_journal (
    id TEXT PRIMARY KEY,
    at BIGINT NOT NULL,
    event TEXT NOT NULL,
    delegation TEXT,
    number BIGINT,
    supplier TEXT,
    tags TEXT NOT NULL,
    currency TEXT NOT NULL,
    held BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    written_off BIGINT NOT NULL,
    limit_amount BIGINT,
    terms TEXT,
    made_by TEXT,
    reason TEXT
);

CREATE INDEX IF NOT EXISTS holdback_journal_time ON holdback_journal (at, id);

CREATE INDEX IF NOT EXISTS holdback_journal_delegation
ON holdback_journal (delegation, at, id) WHERE delegation IS NOT NULL;

CREATE TABLE IF NOT EXISTS holdback_journal_tags (
    tag TEXT NOT NULL,
    at BIGINT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (tag, at, id)
) WITHOUT ROWID;
