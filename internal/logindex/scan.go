package logindex

import (
	"context"
	"iter"
	"slices"

	"porta/internal/audit"
	"porta/internal/store"
)

// Scan streams every line that matches, newest first, from the whole log and with no index.
// It reads in batches, so a slow reader holds neither a connection nor a snapshot of the database.
func Scan(ctx context.Context, db *store.DB, q Query) iter.Seq2[audit.Event, error] {
	return func(yield func(audit.Event, error) bool) {
		wanted := q.clauses()
		f := store.EventFilter{Workspace: q.Workspace, Account: q.Account, Tool: q.Tool, Decision: q.Decision, Since: q.Since, Until: q.Until}
		if len(q.Kinds) == 1 {
			f.Kind = q.Kinds[0]
		}
		for more := true; more; {
			var (
				batch []audit.Event
				err   error
			)
			if batch, more, err = newestInstants(ctx, db, f); err != nil {
				yield(audit.Event{}, err)
				return
			}
			for _, e := range slices.Backward(batch) {
				if f.Until = e.Time; wanted.match(&e) && !yield(e, nil) {
					return
				}
			}
		}
	}
}

// newestInstants returns some of the newest lines, oldest first, and of each instant all or none.
func newestInstants(ctx context.Context, db *store.DB, f store.EventFilter) (batch []audit.Event, more bool, err error) {
	for f.Last = segmentSize; ; f.Last *= 2 {
		if batch, err = store.Collect(db.Events(ctx, f)); err != nil || len(batch) < f.Last {
			return batch, false, err
		}
		if i := slices.IndexFunc(batch, func(e audit.Event) bool { return e.Time.After(batch[0].Time) }); i > 0 {
			return batch[i:], true, nil
		}
	}
}
