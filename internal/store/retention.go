package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"porta/internal/audit"
)

const (
	// eraseAtOnce bounds the lines that one transaction erases, and so how long other writers wait.
	eraseAtOnce = 2000
	// reviewEvery is the longest that a chain goes unreviewed, and that a line outlives its keep.
	reviewEvery = time.Hour
)

// Expire deletes the lines that are older than their own workspace keeps them,
// and what remains of requests as old. While nothing is due it costs one query.
func (db *DB) Expire(ctx context.Context, now time.Time) error {
	for {
		due, err := db.heads(ctx, `WHERE review <= $1`, now.UnixMicro())
		if err != nil || len(due) == 0 {
			return err
		}
		for _, head := range due {
			if !strings.HasPrefix(head.Writer, writerFor(head.Workspace)) {
				err = fmt.Errorf("the head of the chain %q has been altered", head.Writer)
			} else {
				err = db.changeChain(ctx, head, func(c *chain) error { return c.expire(ctx, now) })
			}
			if err != nil {
				return fmt.Errorf("old lines of the log cannot be deleted: %w", err)
			}
		}
	}
}

// changeChain is a transaction on one chain.
func (db *DB) changeChain(ctx context.Context, head audit.Head, change func(*chain) error) error {
	return db.Update(ctx, func(tx *Tx) error { return tx.extendChain(ctx, head, change) })
}

// ReviewRetention has the next Expire look at every chain, as it must when settings have changed.
func (db *DB) ReviewRetention(ctx context.Context) error {
	return db.Update(ctx, func(tx *Tx) error {
		_, err := tx.exec(ctx, `UPDATE chains SET review = 0`)
		return err
	})
}

// expire erases some of what is too old, and sets the chain's next review: at once, if more is.
func (c *chain) expire(ctx context.Context, now time.Time) error {
	review := now.Add(reviewEvery)
	if keep := c.settings().Keep; keep > 0 {
		oldest, err := c.eraseBefore(ctx, now.Add(-keep))
		if err != nil {
			return err
		}
		// Lines go in batches, so that a busy log is not forever declaring gaps.
		switch next := oldest.Add(keep); {
		case oldest.IsZero():
			review = now.Add(min(keep, reviewEvery))
		case next.Before(now):
			review = now
		case next.Add(keep / 100).Before(review):
			review = next.Add(keep/100 + time.Microsecond)
		}
		_, err = c.tx.exec(ctx, `DELETE FROM requests WHERE workspace = $1 AND ended > 0 AND ended < $2 AND size = 0`,
			c.head.Workspace, now.Add(-keep).UnixMicro())
		if err != nil {
			return err
		}
	}
	for _, lapsed := range []string{
		`DELETE FROM alerts WHERE (workspace, account, kind, subject) IN
			(SELECT workspace, account, kind, subject FROM alerts WHERE workspace = $1 AND quiet_until <= $2`,
		`DELETE FROM allowances WHERE (workspace, account, per_day) IN
			(SELECT workspace, account, per_day FROM allowances WHERE workspace = $1 AND at + owed <= $2`,
	} {
		if _, err := c.tx.exec(ctx, lapsed+c.tx.db.skipLocked()+`)`, c.head.Workspace, now.UnixMicro()); err != nil {
			return err
		}
	}
	_, err := c.tx.exec(ctx, `UPDATE chains SET review = $2 WHERE writer = $1`, c.head.Writer, review.UnixMicro())
	return err
}

// eraseBefore erases the start of the chain, and returns the time of the oldest line left to expire, if any.
func (c *chain) eraseBefore(ctx context.Context, cutoff time.Time) (oldest time.Time, err error) {
	gap, lines := audit.Gap{First: 1}, 0
	// A line that only declares a gap goes with the next that expires, or it would forever beget another.
	const start = selectEvents + ` WHERE writer = $1 AND kind <> $2 ORDER BY seq LIMIT $3`
	for e, err := range each(ctx, c.tx.Queries, scanEvent, start, c.head.Writer, audit.LogExpired, eraseAtOnce+1) {
		if err != nil {
			return oldest, err
		}
		if lines == eraseAtOnce || !e.Time.Before(cutoff) {
			oldest = e.Time
			break
		}
		gap.Last, gap.After, lines = e.Seq, e.Hash, lines+1
	}
	if lines == 0 {
		return oldest, nil
	}
	_, err = c.tx.exec(ctx, `DELETE FROM events WHERE writer = $1 AND seq <= $2`, c.head.Writer, gap.Last)
	return oldest, errors.Join(err, c.add(ctx, &audit.Event{
		Kind: audit.LogExpired, Gaps: audit.Declare(gap), Detail: "lines from before " + cutoff.UTC().Format(time.RFC3339) + " were deleted",
	}))
}
