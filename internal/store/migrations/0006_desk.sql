-- +goose Up
ALTER TABLE conversations ADD COLUMN language TEXT NOT NULL DEFAULT '';

-- Tokens over time, for the desk. An hour's use is the sum of its lanes.
CREATE TABLE token_use (
    source TEXT NOT NULL,
    hour   BIGINT NOT NULL, -- since 1970
    lane   BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (source, hour, lane)
);
INSERT INTO token_use SELECT 'runs', minute / 60, 0, SUM(tokens) FROM tokens_spent GROUP BY minute / 60;
