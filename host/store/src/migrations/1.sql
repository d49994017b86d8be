CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO meta VALUES ('store_id', lower(hex(randomblob(16))));

-- Every transaction that changes a record or a row takes the next `version`.
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    goal_id TEXT,
    actor TEXT NOT NULL,
    kind TEXT NOT NULL,
    summary TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX journal_by_kind ON journal (kind, seq);

-- Todos, gates, turns, intents and the like, as JSON. `n` is the order of creation.
CREATE TABLE records (
    n INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    scope TEXT NOT NULL,
    live INTEGER NOT NULL,
    version INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (kind, id)
);
CREATE INDEX records_by_scope ON records (kind, scope, live, version);

-- Each earlier body, which held from `version` until just before `replaced`.
CREATE TABLE record_history (
    record INTEGER NOT NULL REFERENCES records,
    version INTEGER NOT NULL,
    replaced INTEGER NOT NULL,
    live INTEGER NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE spends (id TEXT PRIMARY KEY, goal_id TEXT NOT NULL, at INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX spends_by_time ON spends (goal_id, at);

-- One collection of one pack in one goal. It is dirty while `version` is past `projected`.
CREATE TABLE ledgers (
    id INTEGER PRIMARY KEY,
    goal_id TEXT NOT NULL,
    pack TEXT NOT NULL,
    collection TEXT NOT NULL,
    indexes TEXT NOT NULL DEFAULT '[]',
    row_count INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 0,
    projected INTEGER NOT NULL DEFAULT 0,
    projected_last INTEGER NOT NULL DEFAULT 0,
    projected_bytes INTEGER NOT NULL DEFAULT 0,
    stamp TEXT NOT NULL DEFAULT '',
    UNIQUE (goal_id, pack, collection)
);

CREATE TABLE domain_rows (
    n INTEGER PRIMARY KEY,
    ledger INTEGER NOT NULL REFERENCES ledgers,
    key TEXT NOT NULL,
    schema_id TEXT NOT NULL,
    version INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (ledger, key)
);
CREATE INDEX rows_in_order ON domain_rows (ledger);
CREATE INDEX rows_by_version ON domain_rows (ledger, version);

CREATE TABLE row_history (
    row INTEGER NOT NULL REFERENCES domain_rows,
    version INTEGER NOT NULL,
    replaced INTEGER NOT NULL,
    schema_id TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX row_history_by_row ON row_history (row, replaced);

-- `position` is the index's sort bytes, then the row's `n`.
CREATE TABLE row_index (
    ledger INTEGER NOT NULL,
    name TEXT NOT NULL,
    position BLOB NOT NULL,
    row INTEGER NOT NULL,
    PRIMARY KEY (ledger, name, position)
) WITHOUT ROWID;

-- A goal's ACTIVE_GOAL_STATE.md. It is dirty while `version` is past `projected`.
CREATE TABLE goal_pages (
    goal_id TEXT PRIMARY KEY,
    version INTEGER NOT NULL DEFAULT 0,
    projected INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
