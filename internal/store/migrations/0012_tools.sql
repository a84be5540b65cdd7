-- +goose Up
-- Open requests are counted, and piled in the inbox, by tool: a flood of one kind crowds out no other.
ALTER TABLE requests ADD COLUMN tool TEXT NOT NULL DEFAULT '';
UPDATE requests SET tool = COALESCE((SELECT MIN(tool) FROM events WHERE request = requests.id AND request <> ''), '');

DROP INDEX requests_asked;
CREATE INDEX requests_asked ON requests (workspace, account, ended, size, tool) WHERE size > 0 AND approver <> '';
DROP INDEX requests_waiting;
CREATE INDEX requests_waiting ON requests (state, created, id, approver, workspace, run, account, tool) WHERE state = 'waiting' AND approver <> '';
