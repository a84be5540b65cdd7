package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"porta/internal/audit"
)

// Alert is Tx.Alert in a transaction of its own, which an alert that is quiet does not need.
func (db *DB) Alert(ctx context.Context, a audit.Alert) error {
	err := db.one(ctx, []any{new(int64)}, `SELECT quiet_until FROM alerts
		WHERE workspace = $1 AND account = $2 AND kind = $3 AND subject = $4 AND quiet_until > $5`,
		a.Workspace, a.Account, a.Kind, a.Subject, time.Now().UnixMicro())
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	return db.Update(ctx, func(tx *Tx) error { return tx.Alert(ctx, a) })
}

// Alert logs an alert and queues it for its receivers, unless it has fired within its window, in any process.
func (tx *Tx) Alert(ctx context.Context, a audit.Alert) error {
	return tx.extend(ctx, a.Workspace, func(c *chain) error { return c.raise(ctx, a) })
}

func (c *chain) raise(ctx context.Context, a audit.Alert) error {
	now := time.Now()
	fires, err := c.tx.exec(ctx, `INSERT INTO alerts VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (workspace, account, kind, subject) DO UPDATE SET quiet_until = excluded.quiet_until WHERE alerts.quiet_until <= $6`,
		a.Workspace, a.Account, a.Kind, a.Subject, now.Add(cmp.Or(a.Window, c.settings().Window)).UnixMicro(), now.UnixMicro())
	if !fires {
		return err
	}
	return c.add(ctx, new(a.Event()))
}

// watch raises the alerts that refusals call for. A flood costs a few statements for each account in it, not for each refusal.
func (c *chain) watch(ctx context.Context, refusals []audit.Event) error {
	type cause struct{ account, detail string }
	var firsts []audit.Alert
	counts := map[cause]int64{}
	for _, refusal := range refusals {
		a, reached := audit.Reached(refusal)
		if !reached {
			a.Kind = audit.AlertRefusals
		}
		key := cause{a.Account, a.Detail}
		if counts[key]++; counts[key] == 1 {
			firsts = append(firsts, a)
		}
	}
	slices.SortFunc(firsts, func(a, b audit.Alert) int { // Replicas lock their rows in one order.
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject))
	})
	for _, a := range firsts {
		var err error
		if a.Kind == audit.AlertRefusals {
			err = c.countRefusals(ctx, a, counts[cause{a.Account, a.Detail}])
		} else {
			err = c.raise(ctx, a)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// countRefusals adds to an account's refusals, and raises a if they reach the threshold.
func (c *chain) countRefusals(ctx context.Context, a audit.Alert, more int64) error {
	s, now := c.settings(), time.Now()
	if s.Refusals == 0 {
		return nil
	}
	meter := OfAccount("refusals in "+strconv.Quote(a.Workspace), a.Account)
	earlier, err := c.tx.Used(ctx, meter, now)
	if err != nil {
		return err
	}
	// Rounding bounds the rows that one account can add.
	if err := c.tx.Charge(ctx, meter, more, now.Add(s.RefusalsPer).Round(s.RefusalsPer/100)); err != nil || earlier+more < s.Refusals {
		return err
	}
	a.Detail = fmt.Sprintf("%d calls were refused, which reaches the threshold", earlier+more)
	return c.raise(ctx, a)
}
