-- +goose Up
-- What each account has used of stored_per_day, in all processes together.
CREATE TABLE allowances (
    workspace TEXT NOT NULL,
    account   TEXT NOT NULL,
    per_day   BIGINT NOT NULL, -- the allowance, in bytes
    owed      BIGINT NOT NULL, -- how long it would take to come back,
    at        BIGINT NOT NULL, -- as of this time
    PRIMARY KEY (workspace, account, per_day)
);
