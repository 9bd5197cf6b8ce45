-- A gateway's tables, in both dialects. `stored.rs` describes each, and must say the same.

CREATE TABLE IF NOT EXISTS holdback_names (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdback_responses (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    response TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS holdback_uncollected (
    route TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (route, id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdback_observations (
    recency BIGINT NOT NULL,
    id TEXT NOT NULL,
    upstream TEXT NOT NULL,
    caller TEXT NOT NULL,
    tool TEXT NOT NULL,
    recipe TEXT,
    would TEXT NOT NULL,
    reason TEXT,
    why TEXT,
    amount BIGINT,
    currency TEXT,
    PRIMARY KEY (recency, id)
);
