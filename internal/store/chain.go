package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"
	"time"

	"porta/internal/audit"
	"porta/internal/request"
)

// writerFor starts the names of a workspace's chains. Workspaces share no chain, so that what expires is always the start of one.
func writerFor(workspace string) string { return request.Digest([]byte(workspace))[:12] }

// chain is a part of one workspace's log, locked until the transaction ends.
type chain struct {
	tx    *Tx
	head  audit.Head
	asked *audit.Settings
	// unsent are the lines that go to a shared database with the new head, in one statement.
	unsent []audit.Event
}

// extend lets change add lines to a workspace's log. On SQLite that is one chain. On PostgreSQL a
// transaction takes any chain that is free, or starts another: there are as many as ever wrote at once, and none waits.
func (tx *Tx) extend(ctx context.Context, workspace string, change func(*chain) error) error {
	c := &chain{tx: tx, head: audit.Head{Writer: writerFor(workspace), Workspace: workspace}}
	if tx.db.Shared() {
		err := tx.one(ctx, []any{&c.head.Writer, &c.head.Seq, &c.head.Hash},
			`SELECT writer, seq, hash FROM chains WHERE workspace = $1 LIMIT 1 FOR UPDATE SKIP LOCKED`, workspace)
		if err == nil {
			return c.apply(ctx, change)
		} else if !errors.Is(err, ErrNotFound) {
			return err
		}
		c.head.Writer += "." + strings.ToLower(rand.Text()[:8])
	}
	return tx.extendChain(ctx, c.head, change)
}

// extendChain is extend for one chain, for which it waits.
func (tx *Tx) extendChain(ctx context.Context, head audit.Head, change func(*chain) error) error {
	c := &chain{tx: tx, head: head}
	// The upsert takes the lock.
	err := tx.one(ctx, []any{&c.head.Seq, &c.head.Hash}, `INSERT INTO chains (writer, workspace) VALUES ($1, $2)
		ON CONFLICT (writer) DO UPDATE SET seq = chains.seq RETURNING seq, hash`, head.Writer, head.Workspace)
	if err != nil {
		return err
	}
	return c.apply(ctx, change)
}

func (c *chain) apply(ctx context.Context, change func(*chain) error) error {
	if err := change(c); err != nil {
		return err
	}
	statement, args := `UPDATE chains SET seq = $2, hash = $3 WHERE writer = $1`, []any{c.head.Writer, c.head.Seq, c.head.Hash}
	if len(c.unsent) > 0 {
		statement, args = `WITH head AS (`+statement+`) `+insertUnsent, append(args, columnsOf(c.unsent)...)
	}
	_, err := c.tx.exec(ctx, statement, args...)
	return err
}

const insertUnsent = `INSERT INTO events (` + eventColumns + `) SELECT $1, * FROM unnest($4::bigint[], $5::bigint[],
	$6::text[], $7::text[], $8::text[], $9::text[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[],
	$15::text[], $16::text[], $17::text[], $18::text[], $19::text[], $20::text[], $21::text[], $22::text[])`

// columnsOf returns an array for each of eventColumns but the writer.
func columnsOf(events []audit.Event) []any {
	var (
		seqs, times []int64
		rest        [textColumns][]string
	)
	for _, e := range events {
		seqs, times = append(seqs, e.Seq), append(times, e.Time.UnixMicro())
		for i, text := range texts(&e) {
			rest[i] = append(rest[i], text)
		}
	}
	columns := []any{seqs, times}
	for _, column := range rest {
		columns = append(columns, column)
	}
	return columns
}

// settings looks them up only for the few lines that need them.
func (c *chain) settings() *audit.Settings {
	if c.asked == nil {
		c.asked = new(c.tx.db.Settings(c.head.Workspace))
	}
	return c.asked
}

// add seals e, stores it, and queues it for whoever asked to be told.
func (c *chain) add(ctx context.Context, e *audit.Event) error {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	e.Workspace = c.head.Workspace
	c.head.Seal(e)
	if c.tx.db.Shared() {
		c.unsent = append(c.unsent, *e)
	} else if err := c.tx.insertEvent(ctx, e); err != nil {
		return err
	}
	if notice, news := e.Notice(); news {
		return c.enqueue(ctx, notice)
	}
	return nil
}

func (q Queries) heads(ctx context.Context, condition string, args ...any) ([]audit.Head, error) {
	return Collect(each(ctx, q, func(rows *sql.Rows) (h audit.Head, err error) {
		err = rows.Scan(&h.Writer, &h.Workspace, &h.Seq, &h.Hash)
		return h, err
	}, `SELECT writer, workspace, seq, hash FROM chains `+condition+` ORDER BY workspace, writer`, args...))
}

// VerifyLog checks every chain of the log, also while others write to it, and holds it to any heads that were kept elsewhere. See audit.Verify.
func (db *DB) VerifyLog(ctx context.Context, kept ...audit.Head) (events int64, heads []audit.Head, err error) {
	err = db.inSnapshot(ctx, func(q Queries) (err error) {
		if heads, err = q.heads(ctx, ""); err == nil {
			events, err = audit.Verify(
				each(ctx, q, scanEvent, selectEvents+` ORDER BY writer, seq`),
				each(ctx, q, scanEvent, selectEvents+` WHERE gaps <> ''`), heads)
		}
		for i := 0; i < len(kept) && err == nil; i++ {
			err = db.checkKept(ctx, q, kept[i])
		}
		return err
	})
	return events, heads, err
}
