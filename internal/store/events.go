package store

import (
	"context"
	"database/sql"
	"iter"
	"time"

	"porta/internal/audit"
)

// localWriter is the chain of every porta process on one machine. They take turns at its head.
const localWriter = "local"

const eventColumns = `writer, seq, at, trace_id, kind, workspace, run, account, tool, request, decision, rule, subject, detail, hint, call, hash`

// Record appends events to the log, durably.
func (db *DB) Record(ctx context.Context, events ...audit.Event) error {
	return db.Update(ctx, func(tx *Tx) error { return tx.Record(ctx, events...) })
}

// Record appends events to the log, so that they stand or fall with the transaction.
func (tx *Tx) Record(ctx context.Context, events ...audit.Event) error {
	head := audit.Head{Writer: localWriter}
	// The upsert locks the head until the transaction ends.
	err := tx.one(ctx, []any{&head.Seq, &head.Hash}, `INSERT INTO chains VALUES ($1, 0, '')
		ON CONFLICT (writer) DO UPDATE SET seq = chains.seq RETURNING seq, hash`, head.Writer)
	if err != nil {
		return err
	}
	for _, e := range events {
		if e.Time.IsZero() {
			e.Time = time.Now()
		}
		if err := head.Seal(&e); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `INSERT INTO events (`+eventColumns+`)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)`,
			e.Writer, e.Seq, e.Time.UnixMicro(), e.TraceID, e.Kind, e.Workspace, e.Run, e.Account,
			e.Tool, e.Request, e.Decision, e.Rule, e.Subject, e.Detail, e.Hint, string(e.Call), e.Hash)
		if err != nil {
			return err
		}
	}
	_, err = tx.exec(ctx, `UPDATE chains SET seq = $2, hash = $3 WHERE writer = $1`, head.Writer, head.Seq, head.Hash)
	return err
}

// EventFilter selects events. What is left unset selects all.
type EventFilter struct {
	Workspace, Run, Request, TraceID string
	Kind                             audit.Kind
	// Last keeps only so many of the newest.
	Last  int
	Since time.Time
}

// Events streams the log, oldest first.
func (q Queries) Events(ctx context.Context, f EventFilter) iter.Seq2[audit.Event, error] {
	var w where
	w.equal("workspace", f.Workspace)
	w.equal("run", f.Run)
	w.equal("request", f.Request)
	w.equal("trace_id", f.TraceID)
	w.equal("kind", string(f.Kind))
	w.since("at", f.Since)
	query := `SELECT ` + eventColumns + ` FROM events` + w.String()
	if f.Last > 0 {
		query = `SELECT * FROM (` + query + ` ORDER BY at DESC, writer DESC, seq DESC LIMIT ` + w.param(f.Last) + `) AS newest`
	}
	return each(ctx, q, scanEvent, query+` ORDER BY at, writer, seq`, w.args...)
}

func scanEvent(rows *sql.Rows) (e audit.Event, err error) {
	var call string
	err = rows.Scan(&e.Writer, &e.Seq, instant{&e.Time}, &e.TraceID, &e.Kind, &e.Workspace, &e.Run, &e.Account,
		&e.Tool, &e.Request, &e.Decision, &e.Rule, &e.Subject, &e.Detail, &e.Hint, &call, &e.Hash)
	if call != "" {
		e.Call = audit.Encoded(call)
	}
	return e, err
}

// VerifyLog checks every chain of the log, also while others write to it. See audit.Verify.
func (q Queries) VerifyLog(ctx context.Context) (events int64, heads []audit.Head, err error) {
	heads, err = Collect(each(ctx, q, func(rows *sql.Rows) (h audit.Head, err error) {
		err = rows.Scan(&h.Writer, &h.Seq, &h.Hash)
		return h, err
	}, `SELECT writer, seq, hash FROM chains ORDER BY writer`))
	if err != nil {
		return 0, nil, err
	}
	events, err = audit.Verify(each(ctx, q, scanEvent, `SELECT `+eventColumns+` FROM events ORDER BY writer, seq`), heads)
	return events, heads, err
}
