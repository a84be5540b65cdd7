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
	var key []byte
	err := db.one(ctx, []any{&key}, `SELECT bytes FROM keys WHERE name = $1`, name)
	if errors.Is(err, ErrNotFound) {
		fresh := make([]byte, 32)
		rand.Read(fresh)
		err = db.Update(ctx, func(tx *Tx) error {
			return tx.one(ctx, []any{&key}, `INSERT INTO keys VALUES ($1, $2)
				ON CONFLICT (name) DO UPDATE SET bytes = keys.bytes RETURNING bytes`, name, fresh)
		})
	}
	if err != nil {
		return nil, err
	}
	db.keys.Store(name, key)
	return key, nil
}
