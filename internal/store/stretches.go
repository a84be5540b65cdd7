package store

import (
	"context"
	"database/sql"
	"iter"
	"strings"

	"porta/internal/audit"
)

// Stretch is the lines of one chain from First to Last, less those that were erased.
type Stretch struct {
	Writer      string
	First, Last int64
}

// Stretches returns the whole of each chain. No line will ever be added within one of them.
func (q Queries) Stretches(ctx context.Context) ([]Stretch, error) {
	return Collect(each(ctx, q, func(rows *sql.Rows) (s Stretch, err error) {
		err = rows.Scan(&s.Writer, &s.First, &s.Last)
		return s, err
	}, `SELECT writer, COALESCE((SELECT MIN(seq) FROM events WHERE events.writer = chains.writer), seq), seq FROM chains WHERE seq > 0`))
}

// EventsIn streams the lines of a few stretches, in no order.
func (q Queries) EventsIn(ctx context.Context, stretches ...Stretch) iter.Seq2[audit.Event, error] {
	var w where
	selects := make([]string, len(stretches))
	for i, s := range stretches {
		selects[i] = "(writer = " + w.param(s.Writer) + " AND seq BETWEEN " + w.param(s.First) + " AND " + w.param(s.Last) + ")"
	}
	return each(ctx, q, scanEvent, selectEvents+` WHERE `+strings.Join(selects, " OR "), w.args...)
}
