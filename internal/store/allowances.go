package store

import (
	"context"
	"time"
)

// Allowance is how many bytes a day one account may make porta store. Another size of it starts afresh.
type Allowance struct {
	Workspace, Account string
	PerDay             int64
}

// UseAllowance adds a use to that of every other process, and returns the sum. Both are given as the time
// that they take to come back. A clock that is set back makes the sum no larger.
func (db *DB) UseAllowance(ctx context.Context, a Allowance, use time.Duration, now time.Time) (owed time.Duration, err error) {
	var micros int64
	err = db.Update(ctx, func(tx *Tx) error {
		return tx.one(ctx, []any{&micros}, `INSERT INTO allowances AS a VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (workspace, account, per_day) DO UPDATE SET at = $5,
				owed = $4 + CASE WHEN $5 < a.at THEN a.owed WHEN $5 < a.at + a.owed THEN a.at + a.owed - $5 ELSE 0 END
			RETURNING owed`, a.Workspace, a.Account, a.PerDay, use.Microseconds(), now.UnixMicro())
	})
	return time.Duration(micros) * time.Microsecond, err
}
