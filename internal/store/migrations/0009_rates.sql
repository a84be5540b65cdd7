-- +goose Up
-- Each account's rate, across replicas.
CREATE TABLE rates (
    account TEXT NOT NULL,
    step    BIGINT NOT NULL, -- between two requests
    full_at BIGINT NOT NULL, -- when a whole burst is allowed again
    wait    BIGINT NOT NULL, -- that the latest request was told; 0 if it was allowed
    PRIMARY KEY (account, step)
);
