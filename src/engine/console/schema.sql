-- The console's tables. `passes.rs` and `alerts.rs` describe them.

CREATE TABLE IF NOT EXISTS holdback_passes (
    digest TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    holder TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS holdback_alerts (
    subject TEXT PRIMARY KEY,
    occasion BIGINT NOT NULL,
    noticed_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS holdback_outbox (
    name TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    notification TEXT,
    attempts BIGINT NOT NULL,
    next_at BIGINT NOT NULL
);
