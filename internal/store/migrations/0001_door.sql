-- Every statement is read by both SQLite and PostgreSQL. Times are microseconds since 1970.
-- Forgetting an account deletes its rows from every table that has a column named account.

-- +goose Up
CREATE TABLE requests (
    id            TEXT PRIMARY KEY,
    state         TEXT NOT NULL,
    hash          TEXT NOT NULL,
    content       BYTEA NOT NULL, -- the bytes that hash is the digest of, until they are erased
    size          BIGINT NOT NULL, -- of content and files; 0 once erased
    workspace     TEXT NOT NULL,
    run           TEXT NOT NULL,
    account       TEXT NOT NULL,
    conversation  TEXT NOT NULL,
    trace_id      TEXT NOT NULL,
    subject_key   TEXT NOT NULL,
    approver      TEXT NOT NULL, -- empty if nobody had to be asked
    note          TEXT NOT NULL,
    created       BIGINT NOT NULL,
    expires       BIGINT NOT NULL,
    ended         BIGINT NOT NULL DEFAULT 0,
    approved_hash TEXT NOT NULL DEFAULT '',
    executor      TEXT NOT NULL DEFAULT '',
    result        BYTEA,
    reason        BYTEA
);
CREATE UNIQUE INDEX requests_one_open ON requests (hash) WHERE state IN ('waiting', 'approved');
CREATE INDEX requests_by_hash ON requests (hash, created);
CREATE INDEX requests_by_state ON requests (state, expires);
CREATE INDEX requests_by_end ON requests (workspace, ended);
CREATE INDEX requests_by_key ON requests (subject_key) WHERE subject_key <> '';
CREATE INDEX requests_by_run ON requests (run) WHERE run <> '';
CREATE INDEX requests_by_conversation ON requests (conversation, state) WHERE conversation <> '';
CREATE INDEX requests_kept ON requests (ended) WHERE size > 0;
CREATE INDEX requests_asked ON requests (workspace, account, ended, size) WHERE size > 0 AND approver <> '';

CREATE TABLE request_files (
    request TEXT NOT NULL REFERENCES requests (id) ON DELETE CASCADE,
    name    TEXT NOT NULL,
    data    BYTEA,
    PRIMARY KEY (request, name)
);

CREATE TABLE chains (
    writer    TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    seq       BIGINT NOT NULL DEFAULT 0,
    hash      TEXT NOT NULL DEFAULT '',
    review    BIGINT NOT NULL DEFAULT 0 -- when to look for lines that have expired
);

CREATE TABLE events (
    writer    TEXT NOT NULL,
    seq       BIGINT NOT NULL,
    at        BIGINT NOT NULL,
    trace_id  TEXT NOT NULL,
    kind      TEXT NOT NULL,
    workspace TEXT NOT NULL,
    run       TEXT NOT NULL,
    account   TEXT NOT NULL,
    tool      TEXT NOT NULL,
    request   TEXT NOT NULL,
    decision  TEXT NOT NULL,
    rule      TEXT NOT NULL,
    approver  TEXT NOT NULL,
    answerer  TEXT NOT NULL,
    subject   TEXT NOT NULL,
    detail    TEXT NOT NULL,
    hint      TEXT NOT NULL,
    call      TEXT NOT NULL, -- JSON, or empty
    gaps      TEXT NOT NULL, -- JSON, or empty
    hash      TEXT NOT NULL,
    PRIMARY KEY (writer, seq)
);
-- Every index is paid for by every call, and one on random keys most: account, tool and trace id have none.
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_run ON events (run) WHERE run <> '';
CREATE INDEX events_by_request ON events (request) WHERE request <> '';

-- The alerts that have fired, and stay quiet until their window ends.
CREATE TABLE alerts (
    workspace   TEXT NOT NULL,
    account     TEXT NOT NULL,
    kind        TEXT NOT NULL,
    subject     TEXT NOT NULL,
    quiet_until BIGINT NOT NULL,
    PRIMARY KEY (workspace, account, kind, subject)
);

CREATE TABLE outbox (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    receiver  TEXT NOT NULL,
    account   TEXT NOT NULL,
    notice    TEXT NOT NULL, -- JSON
    due       BIGINT NOT NULL,
    attempts  BIGINT NOT NULL DEFAULT 0,
    failure   TEXT NOT NULL DEFAULT ''
);
CREATE INDEX outbox_by_receiver ON outbox (workspace, receiver, due);

CREATE TABLE runs (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    started   BIGINT NOT NULL,
    ending    TEXT NOT NULL,
    record    TEXT NOT NULL -- JSON
);
CREATE INDEX runs_unended ON runs (started) WHERE ending = '';
CREATE INDEX runs_by_workspace ON runs (workspace, started);

CREATE TABLE tokens_spent (
    spender TEXT NOT NULL,
    minute  BIGINT NOT NULL,
    tokens  BIGINT NOT NULL,
    PRIMARY KEY (spender, minute)
);

-- A meter's used is always the sum of its charges.
CREATE TABLE meters (
    meter TEXT PRIMARY KEY,
    used  BIGINT NOT NULL
);

CREATE TABLE charges (
    meter  TEXT NOT NULL,
    lapses BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (meter, lapses)
);

CREATE TABLE keys (
    name  TEXT PRIMARY KEY,
    bytes BYTEA NOT NULL
);
