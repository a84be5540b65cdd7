-- +goose Up
-- The one-time codes with which the owner passes the consent page.
CREATE TABLE oauth_consents (
    hash    BYTEA PRIMARY KEY,
    expires BIGINT NOT NULL
);

-- What the owner consented to. Each is listed, and revoked, as a row of access_tokens.
CREATE TABLE oauth_grants (
    id        BYTEA PRIMARY KEY REFERENCES access_tokens (hash) ON DELETE CASCADE,
    client    TEXT NOT NULL,
    resource  TEXT NOT NULL,
    redirect  TEXT NOT NULL,
    challenge TEXT NOT NULL
);

-- A grant's code, access tokens and refresh tokens. A spent one stays until it expires, so that a replay is noticed.
CREATE TABLE oauth_tokens (
    hash     BYTEA PRIMARY KEY,
    grant_id BYTEA NOT NULL REFERENCES oauth_grants (id) ON DELETE CASCADE,
    expires  BIGINT NOT NULL,
    spent    BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX oauth_tokens_by_grant ON oauth_tokens (grant_id, expires);
