-- What rules may ask of the past. It outlives a conversation for as long as any of its requests is kept.

-- +goose Up
CREATE TABLE said (
    conversation TEXT PRIMARY KEY,
    account      TEXT NOT NULL,
    digests      BYTEA NOT NULL -- keyed, one for each word
);

CREATE TABLE tools_called (
    conversation TEXT NOT NULL,
    place        TEXT NOT NULL, -- with no conversation: the run, or else the workspace
    account      TEXT NOT NULL,
    tool         TEXT NOT NULL,
    PRIMARY KEY (conversation, place, tool)
);
