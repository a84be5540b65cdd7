package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"porta/internal/audit"
	"porta/internal/request"
)

// writerFor names a workspace's chain. Every porta process takes turns at its
// head. Workspaces share no chain, so that what expires is always the start of one.
func writerFor(workspace string) string { return request.Digest([]byte(workspace))[:12] }

// chain is one workspace's part of the log, locked until the transaction ends.
type chain struct {
	tx    *Tx
	head  audit.Head
	asked *audit.Settings
}

// extend lets change add lines to a workspace's chain.
func (tx *Tx) extend(ctx context.Context, workspace string, change func(*chain) error) error {
	c := &chain{tx: tx, head: audit.Head{Writer: writerFor(workspace), Workspace: workspace}}
	// The upsert takes the lock.
	err := tx.one(ctx, []any{&c.head.Seq, &c.head.Hash}, `INSERT INTO chains (writer, workspace) VALUES ($1, $2)
		ON CONFLICT (writer) DO UPDATE SET seq = chains.seq RETURNING seq, hash`, c.head.Writer, workspace)
	if err == nil {
		err = change(c)
	}
	if err == nil {
		_, err = tx.exec(ctx, `UPDATE chains SET seq = $2, hash = $3 WHERE writer = $1`, c.head.Writer, c.head.Seq, c.head.Hash)
	}
	return err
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
	if err := c.tx.insertEvent(ctx, e); err != nil {
		return err
	}
	if notice, news := e.Notice(); news {
		return c.tx.enqueue(ctx, notice, c.settings().Receivers[notice.Topic])
	}
	return nil
}

func (q Queries) heads(ctx context.Context, condition string, args ...any) ([]audit.Head, error) {
	return Collect(each(ctx, q, func(rows *sql.Rows) (h audit.Head, err error) {
		err = rows.Scan(&h.Writer, &h.Workspace, &h.Seq, &h.Hash)
		return h, err
	}, `SELECT writer, workspace, seq, hash FROM chains `+condition+` ORDER BY workspace`, args...))
}

// VerifyLog checks every chain of the log, also while others write to it. See audit.Verify.
func (db *DB) VerifyLog(ctx context.Context) (events int64, heads []audit.Head, err error) {
	snapshot, err := db.pool.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return 0, nil, err
	}
	q := Queries{snapshot}
	if heads, err = q.heads(ctx, ""); err == nil {
		events, err = audit.Verify(
			each(ctx, q, scanEvent, selectEvents+` ORDER BY writer, seq`),
			each(ctx, q, scanEvent, selectEvents+` WHERE gaps <> ''`), heads)
	}
	return events, heads, errors.Join(err, snapshot.Rollback())
}
