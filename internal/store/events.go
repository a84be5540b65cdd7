package store

import (
	"context"
	"database/sql"
	"iter"
	"slices"
	"time"

	"porta/internal/audit"
	"porta/internal/policy"
)

const (
	eventColumns = `writer, seq, at, trace_id, kind, workspace, run, account, tool, request,
		decision, rule, approver, answerer, subject, detail, hint, call, gaps, hash`
	textColumns  = 17
	selectEvents = `SELECT ` + eventColumns + ` FROM events`
)

// Record appends events to the log, durably.
func (db *DB) Record(ctx context.Context, events ...audit.Event) error {
	return db.Update(ctx, func(tx *Tx) error { return tx.Record(ctx, events...) })
}

// Record appends events to the log. They, the alerts that they raise and the
// notices that are queued for them all stand or fall with the transaction.
func (tx *Tx) Record(ctx context.Context, events ...audit.Event) error {
	var workspaces []string
	for i := range events {
		if !slices.Contains(workspaces, events[i].Workspace) {
			workspaces = append(workspaces, events[i].Workspace)
		}
	}
	slices.Sort(workspaces) // Chains are always locked in one order.
	for _, workspace := range workspaces {
		if err := tx.extend(ctx, workspace, func(c *chain) error { return c.record(ctx, events) }); err != nil {
			return err
		}
	}
	return nil
}

// record adds those of the events that are the chain's.
func (c *chain) record(ctx context.Context, events []audit.Event) error {
	var refusals []audit.Event
	for _, e := range events {
		if e.Workspace != c.head.Workspace {
			continue
		}
		if err := c.add(ctx, &e); err != nil {
			return err
		}
		if e.Kind == audit.CallRefused && e.Account != "" {
			refusals = append(refusals, e)
		}
	}
	return c.watch(ctx, refusals)
}

// texts returns e's values for eventColumns, from trace_id on.
func texts(e *audit.Event) [textColumns]string {
	return [...]string{
		e.TraceID, string(e.Kind), e.Workspace, e.Run, e.Account, e.Tool, e.Request, string(e.Decision), e.Rule,
		string(e.Approver), e.By, e.Subject, e.Detail, e.Hint, string(e.Call), string(e.Gaps), e.Hash,
	}
}

// insertEvent writes empty texts into the statement: about half are, and binding costs SQLite's driver more than storing.
func (tx *Tx) insertEvent(ctx context.Context, e *audit.Event) error {
	insert := append(make([]byte, 0, 320), `INSERT INTO events (`+eventColumns+`) VALUES (?, ?, ?`...)
	args := append(make([]any, 0, 3+textColumns), e.Writer, e.Seq, e.Time.UnixMicro())
	for _, text := range texts(e) {
		if text == "" {
			insert = append(insert, `, ''`...)
		} else {
			insert, args = append(insert, `, ?`...), append(args, text)
		}
	}
	_, err := tx.sql.ExecContext(ctx, string(append(insert, ')')), args...)
	return err
}

func scanEvent(rows *sql.Rows) (e audit.Event, err error) {
	err = rows.Scan(&e.Writer, &e.Seq, instant{&e.Time}, &e.TraceID, &e.Kind, &e.Workspace, &e.Run, &e.Account, &e.Tool, &e.Request,
		&e.Decision, &e.Rule, &e.Approver, &e.By, &e.Subject, &e.Detail, &e.Hint, &e.Call, &e.Gaps, &e.Hash)
	return e, err
}

// EventFilter selects events. What is left unset selects all.
type EventFilter struct {
	Workspace, Run, Request, TraceID, Account, Tool string
	Kind                                            audit.Kind
	Decision                                        policy.Verdict
	// Since is inclusive, and Until is not.
	Since, Until time.Time
	// Last keeps only so many of the newest.
	Last int
}

// Events streams the log, oldest first.
func (q Queries) Events(ctx context.Context, f EventFilter) iter.Seq2[audit.Event, error] {
	var w where
	w.equal("workspace", f.Workspace)
	w.equal("run", f.Run)
	w.equal("request", f.Request)
	w.equal("trace_id", f.TraceID)
	w.equal("account", f.Account)
	w.equal("tool", f.Tool)
	w.equal("kind", string(f.Kind))
	w.equal("decision", string(f.Decision))
	w.since("at", f.Since)
	if !f.Until.IsZero() {
		w.terms = append(w.terms, "at < "+w.param(f.Until.UnixMicro()))
	}
	query := selectEvents + w.String()
	if f.Last > 0 {
		// SQLite stops at a limit only if the index gives the whole order, so the time to start from is found by itself.
		limit := ` LIMIT ` + w.param(f.Last)
		w.terms = append(w.terms, `at >= (SELECT MIN(at) FROM (SELECT at FROM events`+w.String()+` ORDER BY at DESC`+limit+`) AS times)`)
		query = `SELECT * FROM (` + selectEvents + w.String() + ` ORDER BY at DESC, writer DESC, seq DESC` + limit + `) AS newest`
	}
	return each(ctx, q, scanEvent, query+` ORDER BY at, writer, seq`, w.args...)
}
