-- The schema, for every SDK and both dialects. It is created in one transaction, which also stores
-- `schema_version` in holdback_meta. A store with a higher version than this one is refused.
-- Only `state` decides anything: the columns beside it are copies of its view, for queries.
-- version: 1

CREATE TABLE IF NOT EXISTS holdback_meta (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- The delegator's side.

CREATE TABLE IF NOT EXISTS holdback_budgets (
    name TEXT PRIMARY KEY,
    currency TEXT NOT NULL,
    amount BIGINT NOT NULL,
    held BIGINT NOT NULL DEFAULT 0,
    spent BIGINT NOT NULL DEFAULT 0,
    written_off BIGINT NOT NULL DEFAULT 0,
    CHECK (held >= 0 AND held + spent + written_off <= amount)
);

CREATE TABLE IF NOT EXISTS holdback_delegations (
    id TEXT PRIMARY KEY,
    revision BIGINT NOT NULL,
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
    wake_at BIGINT
);

CREATE INDEX IF NOT EXISTS holdback_delegations_due
ON holdback_delegations (delegator, wake_at) WHERE wake_at IS NOT NULL;

CREATE INDEX IF NOT EXISTS holdback_delegations_open
ON holdback_delegations (supplier, opened_at) WHERE reason IS NULL;

CREATE TABLE IF NOT EXISTS holdback_keys (
    delegator TEXT NOT NULL,
    business_key TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (delegator, business_key)
);

-- Apart from the state, so that a step does not rewrite them.
CREATE TABLE IF NOT EXISTS holdback_payloads (
    id TEXT PRIMARY KEY,
    request TEXT NOT NULL,
    result TEXT
);

CREATE TABLE IF NOT EXISTS holdback_records (
    id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (id, seq)
);

CREATE TABLE IF NOT EXISTS holdback_revoked_suppliers (
    supplier TEXT PRIMARY KEY,
    revoked_at BIGINT NOT NULL
);

-- The supplier's side.

CREATE TABLE IF NOT EXISTS holdback_home (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    ledger TEXT NOT NULL,
    purged_through BIGINT
);

CREATE TABLE IF NOT EXISTS holdback_ledgers (
    delegator TEXT NOT NULL,
    id TEXT NOT NULL,
    revision BIGINT NOT NULL,
    state TEXT NOT NULL,
    task_id TEXT,
    phase TEXT NOT NULL,
    fenced INTEGER NOT NULL,
    finished INTEGER NOT NULL,
    attention INTEGER NOT NULL,
    opened_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    last_error TEXT,
    wake_at BIGINT,
    PRIMARY KEY (delegator, id)
);

CREATE UNIQUE INDEX IF NOT EXISTS holdback_ledgers_task ON holdback_ledgers (task_id);

CREATE INDEX IF NOT EXISTS holdback_ledgers_due ON holdback_ledgers (wake_at) WHERE wake_at IS NOT NULL;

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
