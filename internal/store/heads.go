package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"porta/internal/audit"
)

// ExportHeads returns the head of each chain, to be kept out of the database's reach. Each is a line that
// only retention can erase: a chain that ends in an account's line, which could be forgotten, gets another first.
func (db *DB) ExportHeads(ctx context.Context) (exported []audit.Head, err error) {
	heads, err := db.heads(ctx, `WHERE seq > 0`)
	if err != nil {
		return nil, err
	}
	for i := range heads {
		err := db.changeChain(ctx, heads[i], func(c *chain) error {
			last, err := c.tx.lineAt(ctx, c.head)
			if err == nil && last.Account != "" {
				last = audit.Event{Kind: audit.LogAnchored, Detail: "the chain's head was exported"}
				err = c.add(ctx, &last)
			}
			heads[i] = c.head
			heads[i].Time = last.Time.UTC()
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("the end of the chain %q: %w", heads[i].Writer, err)
		}
	}
	return heads, nil
}

func (q Queries) lineAt(ctx context.Context, head audit.Head) (audit.Event, error) {
	return first(each(ctx, q, scanEvent, selectEvents+` WHERE writer = $1 AND seq = $2`, head.Writer, head.Seq))
}

// checkKept fails unless a chain still passes through a head that was kept elsewhere, or all up to it has expired.
func (db *DB) checkKept(ctx context.Context, q Queries, kept audit.Head) error {
	switch line, err := q.lineAt(ctx, kept); {
	case err == nil && line.Hash != kept.Hash:
		return fmt.Errorf("the chain %q has been rewritten: its line %d is not the one that was exported", kept.Writer, kept.Seq)
	case kept.Seq == 0:
		return nil
	case !errors.Is(err, ErrNotFound):
		return err
	}
	var reached, earlier int64
	err := q.one(ctx, []any{&reached, &earlier}, `SELECT COALESCE((SELECT seq FROM chains WHERE writer = $1), 0),
		(SELECT COUNT(*) FROM events WHERE writer = $1 AND seq < $2)`, kept.Writer, kept.Seq)
	keep := db.Settings(kept.Workspace).Keep
	switch expired := keep > 0 && !kept.Time.IsZero() && db.Now().Sub(kept.Time) > keep; {
	case err != nil:
		return err
	case reached < kept.Seq:
		return fmt.Errorf("the chain %q has been truncated: it had reached line %d, and ends at %d", kept.Writer, kept.Seq, reached)
	case earlier > 0 || !expired:
		return fmt.Errorf("line %d of the chain %q was exported, and has been erased before it expired", kept.Seq, kept.Writer)
	}
	return nil
}

// ErasedUnder returns the lines that declare an erasure from the midst of a chain, made after a kept head had covered
// it. The hashes are broken off there, so that head no longer vouches for the lines before the gap.
func (q Queries) ErasedUnder(ctx context.Context, kept []audit.Head) ([]audit.Event, error) {
	if len(kept) == 0 {
		return nil, nil
	}
	erasures, err := Collect(each(ctx, q, scanEvent, selectEvents+` WHERE gaps <> '' ORDER BY at`))
	return slices.DeleteFunc(erasures, func(e audit.Event) bool {
		return !slices.ContainsFunc(kept, func(head audit.Head) bool { return head.CutOffBy(e) })
	}), err
}
