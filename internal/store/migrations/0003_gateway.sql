-- +goose Up
CREATE TABLE access_tokens (
    hash     BYTEA PRIMARY KEY,
    role     TEXT NOT NULL,
    name     TEXT NOT NULL,
    profiles TEXT NOT NULL, -- separated by spaces; empty for all
    created  BIGINT NOT NULL,
    UNIQUE (name, role)
);

-- One row, which counts the times that conversations were ended behind a server's back.
CREATE TABLE revocations (
    total BIGINT NOT NULL
);
INSERT INTO revocations VALUES (0);

CREATE TABLE conversations (
    id        TEXT PRIMARY KEY,
    app       BYTEA NOT NULL REFERENCES access_tokens (hash) ON DELETE CASCADE,
    agent     BYTEA NOT NULL UNIQUE,
    confirm   BYTEA NOT NULL UNIQUE,
    workspace TEXT NOT NULL,
    account   TEXT NOT NULL,
    profile   TEXT NOT NULL,
    actor     TEXT NOT NULL,
    personal  BYTEA NOT NULL, -- sealed
    expires   BIGINT NOT NULL,
    tainted   BOOLEAN NOT NULL DEFAULT FALSE,
    turn      BIGINT NOT NULL DEFAULT 0,
    calls     BIGINT NOT NULL DEFAULT 0 -- in this turn
);
CREATE INDEX conversations_by_expiry ON conversations (expires);

CREATE TABLE receipts (
    conversation TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    call         TEXT NOT NULL, -- the id that the caller gave it
    trace_id     TEXT NOT NULL, -- of the first attempt
    alive        BIGINT NOT NULL, -- when that attempt last showed life
    reply        BYTEA, -- sealed; NULL until it has one
    PRIMARY KEY (conversation, call)
);
