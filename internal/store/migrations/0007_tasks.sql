-- A relay's tasks, and what it knows of its worker.

-- +goose Up
CREATE TABLE tasks (
    seq         BIGINT PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    idempotency BYTEA NOT NULL UNIQUE,
    digest      TEXT NOT NULL, -- of what was asked, which it outlives
    workspace   TEXT NOT NULL, -- an id
    timeout     BIGINT NOT NULL, -- in seconds
    previous_id TEXT NOT NULL,
    created     BIGINT NOT NULL,
    updated     BIGINT NOT NULL,
    erased      BOOLEAN NOT NULL,
    state       TEXT NOT NULL,
    attempt     TEXT NOT NULL,
    reported    BIGINT NOT NULL, -- the seq of the worker's latest report
    thread_id   TEXT NOT NULL,
    turn_id     TEXT NOT NULL,
    link        TEXT NOT NULL,
    history     TEXT NOT NULL, -- JSON
    error       BYTEA NOT NULL,
    instruction BYTEA NOT NULL,
    result      BYTEA NOT NULL
);
CREATE INDEX tasks_by_state ON tasks (state, seq);
CREATE INDEX tasks_by_age ON tasks (erased, updated);
CREATE INDEX tasks_by_attempt ON tasks (attempt);

CREATE TABLE task_events (
    task    TEXT NOT NULL REFERENCES tasks (id),
    seq     BIGINT NOT NULL,
    report  BIGINT NOT NULL,
    payload TEXT NOT NULL, -- JSON
    created BIGINT NOT NULL,
    PRIMARY KEY (task, seq)
);

-- One row.
CREATE TABLE relay_worker (
    status TEXT NOT NULL, -- JSON
    seen   BIGINT NOT NULL
);
INSERT INTO relay_worker VALUES ('{}', 0);
