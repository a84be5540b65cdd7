package store

import (
	"context"
	"math"
	"time"
)

// withoutFlush, among a statement's sources, lets it commit before the disk has it.
const withoutFlush = `set_config('synchronous_commit', 'off', true)`

// TakeRate counts one request of an account's and returns 0, or counts nothing and returns how long it must wait.
// One is allowed at each interval, and up to burst at once. Another interval starts afresh.
// It is only for a shared database: a server on SQLite is alone, and counts in memory.
func (db *DB) TakeRate(ctx context.Context, account string, interval time.Duration, burst int64) (wait time.Duration, err error) {
	step := max(interval.Microseconds(), 1)
	spare := min(burst-1, math.MaxInt64/4/step) * step
	var micros int64
	err = db.one(ctx, []any{&micros}, `INSERT INTO rates SELECT $1, $2::bigint, `+clockMicros+` + $2, 0 FROM `+withoutFlush+`
		ON CONFLICT (account, step) DO UPDATE SET (full_at, wait) = (
			SELECT CASE WHEN owed > $3 THEN rates.full_at ELSE now + owed + $2 END, GREATEST(owed - $3, 0)
			FROM (SELECT now, GREATEST(rates.full_at - now, 0) AS owed FROM `+clockMicros+` AS now) AS bucket)
		RETURNING wait`, account, step, spare)
	return time.Duration(micros) * time.Microsecond, err
}

// DeleteFullRates deletes the rows of the accounts that could again send a whole burst.
func (db *DB) DeleteFullRates(ctx context.Context) error {
	_, err := db.pool.ExecContext(ctx, `DELETE FROM rates WHERE (account, step) IN
		(SELECT account, step FROM rates WHERE full_at < `+clockMicros+` FOR UPDATE SKIP LOCKED)`)
	return err
}
