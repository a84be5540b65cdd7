package store

import (
	"context"
	"errors"
	"strconv"
	"time"
)

// OfAccount names a meter or a spender of tokens that is one account's, and is forgotten with it.
func OfAccount(name, account string) string { return name + " account " + strconv.Quote(account) }

// Used returns how much of a meter is spent at a time, and locks the meter until
// the transaction ends. Its cost does not grow with the number of charges.
func (tx *Tx) Used(ctx context.Context, meter string, now time.Time) (used int64, err error) {
	err = tx.one(ctx, []any{&used}, `INSERT INTO meters VALUES ($1, 0)
		ON CONFLICT (meter) DO UPDATE SET used = meters.used RETURNING used`, meter)
	if err != nil {
		return 0, err
	}
	amounts, err := Collect(each(ctx, tx.Queries, column[int64], `DELETE FROM charges WHERE meter = $1 AND lapses <= $2 RETURNING amount`, meter, now.UnixMicro()))
	if err != nil || len(amounts) == 0 {
		return used, err
	}
	var lapsed int64
	for _, amount := range amounts {
		lapsed += amount
	}
	return used - lapsed, tx.addUsed(ctx, meter, -lapsed)
}

// Charge counts an amount against a meter until it lapses. A negative amount gives
// back part of the charge that lapses at the same time. Used must have locked the meter.
func (tx *Tx) Charge(ctx context.Context, meter string, amount int64, lapses time.Time) error {
	_, err := tx.exec(ctx, `INSERT INTO charges VALUES ($1, $2, $3)
		ON CONFLICT (meter, lapses) DO UPDATE SET amount = charges.amount + excluded.amount`, meter, lapses.UnixMicro(), amount)
	if err != nil {
		return err
	}
	return tx.addUsed(ctx, meter, amount)
}

func (tx *Tx) addUsed(ctx context.Context, meter string, amount int64) error {
	_, err := tx.exec(ctx, `UPDATE meters SET used = used + $2 WHERE meter = $1`, meter, amount)
	return err
}

// DeleteIdleMeters deletes the meters whose charges had all lapsed by a time. Otherwise every account that ever called would keep its rows.
func (db *DB) DeleteIdleMeters(ctx context.Context, by time.Time) error {
	for after := ""; ; {
		// The search may be long, so it holds no lock.
		idle, err := Collect(each(ctx, db.Queries, column[string],
			`SELECT meter FROM meters WHERE meter > $1 AND `+allLapsed+` ORDER BY meter LIMIT 64`, after, by.UnixMicro()))
		if err != nil || len(idle) == 0 {
			return err
		}
		err = db.Update(ctx, func(tx *Tx) (err error) {
			for i := 0; i < len(idle) && err == nil; i++ {
				err = tx.deleteIfIdle(ctx, idle[i], by)
			}
			return err
		})
		if err != nil {
			return err
		}
		after = idle[len(idle)-1]
	}
}

const allLapsed = `NOT EXISTS (SELECT 1 FROM charges WHERE charges.meter = meters.meter AND lapses > $2)`

// deleteIfIdle locks the meter in a statement of its own, so that the next sees every charge made before.
func (tx *Tx) deleteIfIdle(ctx context.Context, meter string, by time.Time) error {
	err := tx.one(ctx, []any{&meter}, `SELECT meter FROM meters WHERE meter = $1`+tx.db.skipLocked(), meter)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	deleted, err := tx.exec(ctx, `DELETE FROM meters WHERE meter = $1 AND `+allLapsed, meter, by.UnixMicro())
	if deleted {
		_, err = tx.exec(ctx, `DELETE FROM charges WHERE meter = $1`, meter)
	}
	return err
}
