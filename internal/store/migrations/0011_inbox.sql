-- +goose Up
-- The inbox is counted and paged without reading a request that it does not show.
CREATE INDEX requests_waiting ON requests (state, created, id, approver, workspace, run, account) WHERE state = 'waiting' AND approver <> '';
CREATE INDEX requests_answered ON requests (ended, id) WHERE ended > 0 AND approver <> '';

-- Where approved requests have gone.
CREATE TABLE destinations (
    digest  TEXT NOT NULL,
    account TEXT NOT NULL,
    PRIMARY KEY (digest, account)
);
