package store

import (
	"context"
	"time"
)

const (
	clockMicros = `CAST(extract(epoch FROM clock_timestamp()) * 1e6 AS BIGINT)`
	// maxSkew is how far a machine's clock may be from that of a shared database, and still be used.
	maxSkew = time.Second
)

// A reading is what a shared database's clock said, between two moments of this process's.
type reading struct{ said, asked, heard time.Time }

// Now is the time by which quotas lapse and things expire. All users of a shared database go by its
// clock, so that a machine whose own is wrong, or jumps, frees and ends nothing early. It costs no query.
func (db *DB) Now() time.Time {
	now := time.Now()
	if !db.Shared() {
		return now
	}
	r := db.pg.clock.Load()
	if skew := r.said.Add(now.Sub(r.heard)).Sub(now); skew.Abs() > maxSkew+r.heard.Sub(r.asked) {
		return now.Add(skew)
	}
	return now
}

// Probe fails unless the database answers. Of a shared one it reads the clock again.
func (db *DB) Probe(ctx context.Context) error {
	if !db.Shared() {
		_, err := db.Revocations(ctx)
		return err
	}
	r := reading{asked: time.Now()}
	if err := db.one(ctx, []any{instant{&r.said}}, `SELECT `+clockMicros); err != nil {
		return err
	}
	r.heard = time.Now()
	db.pg.clock.Store(&r)
	return nil
}
