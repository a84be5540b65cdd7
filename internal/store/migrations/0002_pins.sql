-- +goose Up

-- An MCP tool's definition, as it was first seen or last reviewed.
CREATE TABLE pins (
    workspace  TEXT NOT NULL,
    server     TEXT NOT NULL,
    tool       TEXT NOT NULL,
    definition BYTEA NOT NULL,
    PRIMARY KEY (workspace, server, tool)
);
