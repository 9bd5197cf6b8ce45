-- The schema, in both dialects. `tables.rs` describes each table, and must say the same.
-- A table of short rows is WITHOUT ROWID, or SQLite would store its key twice. PostgreSQL is not
-- given those words.

CREATE TABLE IF NOT EXISTS holdback_meta (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- The delegator's side.

CREATE TABLE IF NOT EXISTS holdback_delegations (
    id TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    state TEXT NOT NULL,
    protocol TEXT NOT NULL,
    delegator TEXT NOT NULL,
    supplier TEXT NOT NULL,
    business_key TEXT,
    budget TEXT,
    currency TEXT NOT NULL,
    amount BIGINT NOT NULL,
    opened_at BIGINT NOT NULL,
    task TEXT NOT NULL,
    task_id TEXT,
    obligation TEXT NOT NULL,
    authority TEXT NOT NULL,
    reason TEXT,
    disputed INTEGER NOT NULL,
    held BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    written_off BIGINT NOT NULL,
    released BIGINT NOT NULL,
    last_error TEXT,
    due_at BIGINT,
    urgent INTEGER NOT NULL DEFAULT 0,
    updated_at BIGINT NOT NULL DEFAULT 0,
    charged BIGINT NOT NULL DEFAULT 0,
    written_off_since BIGINT NOT NULL DEFAULT 0,
    closed_at BIGINT,
    order_key TEXT,
    tags TEXT NOT NULL DEFAULT '',
    summary TEXT,
    unsettled INTEGER NOT NULL DEFAULT 0,
    attention_at BIGINT,
    at_risk BIGINT
);

CREATE INDEX IF NOT EXISTS holdback_delegations_due
ON holdback_delegations (delegator, urgent, due_at, id) WHERE due_at IS NOT NULL;

CREATE INDEX IF NOT EXISTS holdback_delegations_open
ON holdback_delegations (opened_at, id) WHERE reason IS NULL;

CREATE INDEX IF NOT EXISTS holdback_delegations_task
ON holdback_delegations (task_id, id) WHERE task_id IS NOT NULL;

CREATE INDEX IF NOT EXISTS holdback_delegations_key
ON holdback_delegations (business_key, id) WHERE business_key IS NOT NULL;

CREATE INDEX IF NOT EXISTS holdback_delegations_order_key
ON holdback_delegations (order_key, id) WHERE order_key IS NOT NULL;

CREATE INDEX IF NOT EXISTS holdback_delegations_age ON holdback_delegations (opened_at, id);

CREATE INDEX IF NOT EXISTS holdback_delegations_supplier
ON holdback_delegations (supplier, opened_at, id);

CREATE INDEX IF NOT EXISTS holdback_delegations_unsettled
ON holdback_delegations (opened_at, id) WHERE unsettled = 1;

CREATE INDEX IF NOT EXISTS holdback_delegations_disputed
ON holdback_delegations (opened_at, id) WHERE disputed = 1;

CREATE INDEX IF NOT EXISTS holdback_delegations_attention
ON holdback_delegations (attention_at, id) WHERE attention_at IS NOT NULL;

CREATE INDEX IF NOT EXISTS holdback_delegations_at_risk
ON holdback_delegations (at_risk, id) WHERE at_risk IS NOT NULL;

CREATE TABLE IF NOT EXISTS holdback_delegation_tags (
    tag TEXT NOT NULL,
    opened_at BIGINT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (tag, opened_at, id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdback_keys (
    delegator TEXT NOT NULL,
    business_key TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (delegator, business_key)
);

CREATE TABLE IF NOT EXISTS holdback_requests (
    id TEXT PRIMARY KEY,
    request TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS holdback_results (
    id TEXT PRIMARY KEY,
    result TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS holdback_records (
    id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (id, seq)
);

CREATE TABLE IF NOT EXISTS holdback_barred_suppliers (
    supplier TEXT PRIMARY KEY,
    revoked_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS holdback_orders (
    recipe TEXT NOT NULL,
    supplier TEXT NOT NULL,
    reference TEXT NOT NULL,
    id TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (recipe, supplier, reference)
);

CREATE TABLE IF NOT EXISTS holdback_done_calls (
    recipe TEXT NOT NULL,
    supplier TEXT NOT NULL,
    recency BIGINT NOT NULL,
    id TEXT NOT NULL,
    reference TEXT,
    PRIMARY KEY (recipe, supplier, recency, id)
) WITHOUT ROWID;

-- The supplier's side.

CREATE TABLE IF NOT EXISTS holdback_ledger_identity (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    ledger TEXT NOT NULL,
    purged_through BIGINT
);

CREATE TABLE IF NOT EXISTS holdback_ledgers (
    delegator TEXT NOT NULL,
    id TEXT NOT NULL,
    version BIGINT NOT NULL,
    state TEXT NOT NULL,
    task_id TEXT,
    phase TEXT NOT NULL,
    fenced INTEGER NOT NULL,
    finished INTEGER NOT NULL,
    attention INTEGER NOT NULL,
    opened_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    last_error TEXT,
    due_at BIGINT,
    PRIMARY KEY (delegator, id)
);

CREATE UNIQUE INDEX IF NOT EXISTS holdback_ledgers_task ON holdback_ledgers (task_id);

CREATE INDEX IF NOT EXISTS holdback_ledgers_due
ON holdback_ledgers (due_at, delegator, id) WHERE due_at IS NOT NULL;

CREATE TABLE IF NOT EXISTS holdback_effects (
    delegator TEXT NOT NULL,
    id TEXT NOT NULL,
    effect_key TEXT NOT NULL,
    kind TEXT NOT NULL,
    arguments TEXT NOT NULL,
    result TEXT,
    PRIMARY KEY (delegator, id, effect_key)
);

CREATE INDEX IF NOT EXISTS holdback_effects_key ON holdback_effects (effect_key);

CREATE TABLE IF NOT EXISTS holdback_ledger_records (
    delegator TEXT NOT NULL,
    id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (delegator, id, seq)
);
