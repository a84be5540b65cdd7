package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"porta/internal/audit"
	"porta/internal/hint"
)

// One statement of a copy to PostgreSQL ends at either bound.
const (
	rowsAtOnce  = 200
	bytesAtOnce = 4 << 20
)

// Gateway is what one workspace's gateway has in a SQLite database that other workspaces use too.
type Gateway struct {
	Workspace   string
	Collections []string
}

// Copied counts what a copy holds.
type Copied struct {
	Rows int64 `json:"rows"`
	// Open counts the requests that wait or are approved.
	Open int64 `json:"open_requests"`
}

// MoveTo copies a gateway from SQLite to an unused PostgreSQL database, whole or not at all. A backup of PostgreSQL is
// all one gateway's. The open requests are then deleted here, so that none can execute in both places.
func (db *DB) MoveTo(ctx context.Context, to *DB, g Gateway) (copied Copied, err error) {
	const open = ` FROM requests WHERE state IN ('waiting', 'approved')`
	var arrived bool
	err = db.Update(ctx, func(from *Tx) error { // Nothing changes here meanwhile.
		c, err := from.plan(ctx, to, g)
		if err != nil {
			return err
		}
		err = to.Update(ctx, func(tx *Tx) error {
			if err := tx.checkUnused(ctx); err != nil {
				return err
			}
			if err := c.into(ctx, tx); err != nil {
				return err
			}
			copied.Rows = c.rows
			if _, err := tx.exec(ctx, `INSERT INTO keys VALUES ($1, $2) ON CONFLICT (name) DO NOTHING`, homeKey, []byte(g.Workspace)); err != nil {
				return err
			}
			return tx.one(ctx, []any{&copied.Open}, `SELECT COUNT(*)`+open)
		})
		if err != nil {
			return err
		}
		arrived = true
		if _, err := from.exec(ctx, `DELETE`+open+` AND run = '' AND workspace = $1`, g.Workspace); err != nil {
			return err
		}
		return from.Record(ctx, audit.Event{
			Kind: audit.DatabaseCopied, Workspace: g.Workspace, Detail: fmt.Sprintf("to PostgreSQL, where its %d open requests are now", copied.Open),
		})
	})
	if err != nil && arrived {
		err = hint.With(fmt.Errorf("the copy is whole, but its open requests are still in SQLite too: %w", err), "deny them there, from another folder")
	}
	return copied, err
}

func (tx *Tx) checkUnused(ctx context.Context) error {
	if _, err := tx.exec(ctx, noStallLimit+`; LOCK TABLE events`); err != nil {
		return err
	}
	var logged, served bool
	err := tx.one(ctx, []any{&logged, &served}, `SELECT EXISTS (SELECT FROM events), EXISTS (SELECT FROM keys WHERE name = $1)`, peersKey)
	if err == nil && (logged || served) {
		err = hint.With(errors.New("that database has been used already, and porta merges none"), "copy to an empty database or schema, before any server starts on it")
	}
	return err
}

// noStallLimit lets a transaction on PostgreSQL wait while the other database of a copy works.
const noStallLimit = `SET LOCAL idle_in_transaction_session_timeout = 0`

// copier copies between the two kinds of database, in either direction.
type copier struct {
	from   Queries
	index  fullText // The source's.
	tables []table
	// only has the condition on each table of which not all is wanted.
	only map[string]string
	// shelves has the new id of each shelf that is wanted.
	shelves map[string]string
	rows    int64
}

func (db *DB) copierOfAll(ctx context.Context, from, schema Queries) (c *copier, err error) {
	c = &copier{from: from, index: db.fullText(), only: map[string]string{}, shelves: map[string]string{}}
	if c.tables, err = schema.tables(ctx); err != nil {
		return nil, err
	}
	ids, err := Collect(each(ctx, from, column[string], `SELECT id FROM shelves`))
	for _, id := range ids {
		c.shelves[id] = id
	}
	return c, err
}

// plan leaves out other workspaces, and runs, which keep to their machine.
func (tx *Tx) plan(ctx context.Context, to *DB, g Gateway) (*copier, error) {
	c, err := tx.db.copierOfAll(ctx, tx.Queries, tx.Queries)
	if err != nil {
		return nil, err
	}
	var wasShared, known bool
	err = tx.one(ctx, []any{&wasShared, &known}, `SELECT EXISTS (SELECT 1 FROM keys WHERE name = $1), EXISTS (SELECT 1 FROM chains WHERE workspace = $2)`,
		homeKey, g.Workspace)
	if err != nil || wasShared {
		return c, err
	}
	if !known {
		return nil, hint.With(fmt.Errorf("the database holds nothing of %s", g.Workspace), "run this in the gateway's folder, at the path where it was served")
	}

	all := maps.Clone(c.shelves)
	clear(c.shelves)
	shelves := []string{"''"}
	for _, collection := range g.Collections {
		if id := tx.db.shelf(g.Workspace, collection, tx.Queries).id; all[id] != "" {
			c.shelves[id], shelves = to.shelf(g.Workspace, collection, tx.Queries).id, append(shelves, literal(id))
		}
	}
	ours := `workspace NOT IN (SELECT workspace FROM chains WHERE workspace NOT IN ('', ` + literal(g.Workspace) + `))`
	for _, t := range c.tables {
		switch {
		case t.name == "runs":
			c.only[t.name] = "FALSE"
		case t.name == "requests":
			c.only[t.name] = ours + ` AND run = ''`
		case t.shelfColumn() >= 0:
			c.only[t.name] = t.columns[t.shelfColumn()].name + ` IN (` + strings.Join(shelves, ", ") + `)`
		case t.has("workspace"):
			c.only[t.name] = ours
		case c.only[t.parent] != "":
			c.only[t.name] = fmt.Sprintf(`%s IN (SELECT %s FROM %s WHERE %s)`, t.child, t.key, t.parent, c.only[t.parent])
		}
	}
	return c, nil
}

// literal quotes text for SQLite.
func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// shelfColumn returns which column holds the id of a shelf, or -1.
func (t table) shelfColumn() int {
	return slices.IndexFunc(t.columns, func(f field) bool { return f.name == "shelf" || t.name == "shelves" && f.name == "id" })
}

func (c *copier) into(ctx context.Context, to *Tx) error {
	for _, t := range c.tables {
		if err := c.copyTable(ctx, to, t); err != nil {
			return fmt.Errorf("copying the table %s: %w", t.name, err)
		}
	}
	for id, newID := range c.shelves {
		if err := c.copyIndex(ctx, Shelving{&Shelf{id: newID, dialect: to.db.fullText()}, to}, &Shelf{id: id}); err != nil {
			return fmt.Errorf("copying a collection's index: %w", err)
		}
	}
	return nil
}

func (c *copier) copyTable(ctx context.Context, to *Tx, t table) error {
	if _, err := to.exec(ctx, `DELETE FROM `+t.name); err != nil { // A migration may have put a row there.
		return err
	}
	var (
		batch []any
		size  int
	)
	statements := map[int]string{}
	send := func() (err error) {
		if rows := len(batch) / len(t.columns); rows > 0 {
			if statements[rows] == "" {
				statements[rows] = t.insert(rows)
			}
			_, err = to.exec(ctx, statements[rows], batch...)
			batch, size, c.rows = nil, 0, c.rows+int64(rows)
		}
		return err
	}
	shelf := t.shelfColumn()
	for row, err := range each(ctx, c.from, t.scan, `SELECT `+t.columnNames()+` FROM `+t.name+` WHERE `+cmp.Or(c.only[t.name], "TRUE")) {
		if err != nil {
			return err
		}
		if shelf >= 0 {
			row[shelf] = c.shelves[row[shelf].(string)]
		}
		batch, size = append(batch, row...), size+sizeOf(row)
		if !to.db.Shared() || len(batch) == rowsAtOnce*len(row) || size > bytesAtOnce { // SQLite is quickest with one row at a time.
			if err := send(); err != nil {
				return err
			}
		}
	}
	return send()
}

func sizeOf(row []any) (size int) {
	for _, value := range row {
		switch value := value.(type) {
		case string:
			size += len(value)
		case []byte:
			size += len(value)
		}
	}
	return size
}

// copyIndex builds a full-text index from the tokens of another, so that search ranks as it did.
func (c *copier) copyIndex(ctx context.Context, to Shelving, from *Shelf) error {
	if err := to.createIndex(ctx); err != nil {
		return err
	}
	if c.index.expose != "" {
		if _, err := c.from.sql.ExecContext(ctx, from.onIndex(c.index.expose)); err != nil {
			return err
		}
	}
	insert := to.onIndex(to.dialect.insert)
	for passage, err := range each(ctx, c.from, func(rows *sql.Rows) (passage []any, err error) {
		var id int64
		var tokens string
		err = rows.Scan(&id, &tokens)
		return []any{id, tokens}, err
	}, from.onIndex(c.index.list)) {
		if err == nil {
			_, err = to.Tx.exec(ctx, insert, passage...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
