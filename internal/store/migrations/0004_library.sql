-- +goose Up
-- A shelf is one collection of one workspace. Its full-text index is a table of its own, made with it.
CREATE TABLE shelves (
    id       TEXT PRIMARY KEY,
    version  TEXT NOT NULL, -- new at every change
    passages BIGINT NOT NULL, -- in search now
    words    BIGINT NOT NULL, -- in those passages
    numbered BIGINT NOT NULL -- passages, ever
);

CREATE TABLE documents (
    shelf    TEXT NOT NULL REFERENCES shelves (id),
    name     TEXT NOT NULL,
    title    TEXT NOT NULL,
    digest   TEXT NOT NULL, -- of text
    approved BIGINT NOT NULL,
    standing TEXT NOT NULL,
    text     TEXT NOT NULL,
    PRIMARY KEY (shelf, name)
);
CREATE INDEX documents_by_age ON documents (shelf, standing, approved);

-- Only what is approved and has not expired has passages.
CREATE TABLE passages (
    shelf    TEXT NOT NULL,
    id       BIGINT NOT NULL,
    document TEXT NOT NULL,
    heading  TEXT NOT NULL,
    text     TEXT NOT NULL,
    PRIMARY KEY (shelf, id)
);
CREATE INDEX passages_by_document ON passages (shelf, document, id);
