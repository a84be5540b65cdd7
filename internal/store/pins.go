package store

import (
	"context"
	"database/sql"
)

// Pin is an MCP tool's definition, as it was first seen or last reviewed.
type Pin struct {
	Workspace, Server, Tool string
	Definition              []byte
}

// Pins returns the pinned definitions of a server, by tool.
func (q Queries) Pins(ctx context.Context, workspace, server string) (map[string][]byte, error) {
	pins, err := Collect(each(ctx, q, func(rows *sql.Rows) (pin Pin, err error) {
		err = rows.Scan(&pin.Tool, &pin.Definition)
		return pin, err
	}, `SELECT tool, definition FROM pins WHERE workspace = $1 AND server = $2`, workspace, server))
	definitions := make(map[string][]byte, len(pins))
	for _, pin := range pins {
		definitions[pin.Tool] = pin.Definition
	}
	return definitions, err
}

// PinFirst pins a definition unless the tool has one, and returns the one that stands.
func (tx *Tx) PinFirst(ctx context.Context, pin Pin) (definition []byte, err error) {
	err = tx.one(ctx, []any{&definition}, `INSERT INTO pins VALUES ($1, $2, $3, $4)
		ON CONFLICT (workspace, server, tool) DO UPDATE SET definition = pins.definition RETURNING definition`,
		pin.Workspace, pin.Server, pin.Tool, pin.Definition)
	return definition, err
}

// Repin replaces a tool's pinned definition.
func (tx *Tx) Repin(ctx context.Context, pin Pin) error {
	_, err := tx.exec(ctx, `UPDATE pins SET definition = $4 WHERE workspace = $1 AND server = $2 AND tool = $3`,
		pin.Workspace, pin.Server, pin.Tool, pin.Definition)
	return err
}
