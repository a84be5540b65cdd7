package store

import (
	"context"
	"crypto/rand"
	"errors"
)

// Key returns 32 random bytes that are the same for everyone who uses this database.
func (db *DB) Key(ctx context.Context, name string) ([]byte, error) {
	if key, known := db.keys.Load(name); known {
		return key.([]byte), nil
	}
	fresh := make([]byte, 32)
	rand.Read(fresh)
	key, err := db.agreeOn(ctx, name, fresh)
	if err != nil {
		return nil, err
	}
	db.keys.Store(name, key)
	return key, nil
}

// agreeOn returns the first value that anyone proposed for a name.
func (db *DB) agreeOn(ctx context.Context, name string, proposed []byte) (agreed []byte, err error) {
	err = db.one(ctx, []any{&agreed}, `SELECT bytes FROM keys WHERE name = $1`, name)
	if errors.Is(err, ErrNotFound) {
		err = db.Update(ctx, func(tx *Tx) error {
			return tx.one(ctx, []any{&agreed}, `INSERT INTO keys VALUES ($1, $2)
				ON CONFLICT (name) DO UPDATE SET bytes = keys.bytes RETURNING bytes`, name, proposed)
		})
	}
	return agreed, err
}
