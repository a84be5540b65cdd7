-- +goose Up
CREATE TABLE passkeys (
    id         TEXT PRIMARY KEY, -- a short digest of the credential
    credential BYTEA NOT NULL,
    host       TEXT NOT NULL, -- the name that it belongs to
    name       TEXT NOT NULL,
    public_key BYTEA NOT NULL, -- COSE
    signatures BIGINT NOT NULL, -- the authenticator's own count; 0 if it keeps none
    created    BIGINT NOT NULL,
    used       BIGINT NOT NULL
);

-- Links, challenges and sign-ins under way: each is good once.
CREATE TABLE tickets (
    hash    BYTEA PRIMARY KEY,
    note    TEXT NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX tickets_by_expiry ON tickets (expires);

CREATE TABLE browser_sessions (
    cookie   BYTEA PRIMARY KEY, -- hashed
    form_key BYTEA NOT NULL, -- hashed
    passkey  TEXT REFERENCES passkeys (id) ON DELETE CASCADE, -- NULL for staff
    name     TEXT NOT NULL,
    identity TEXT NOT NULL, -- JSON: what the provider said of a member of staff
    expires  BIGINT NOT NULL
);

-- Where each workspace's pages were last served, for the links in notices.
CREATE TABLE page_addresses (
    workspace TEXT PRIMARY KEY,
    url       TEXT NOT NULL,
    started   BIGINT NOT NULL
);
